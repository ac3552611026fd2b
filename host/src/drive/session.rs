//! One instance, from its start function to its last step.

use super::outcome::{Ending, Outcome};
use super::sandbox::{Resources, Sandbox};
use super::watcher::{Console, Watcher};
use crate::catalog::Recorder;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::eval::{Call, Evaluator, Flow, Machine, Stop};
use crate::expr::tree::{Op, Step, Stream};
use crate::expr::{TrapKind, Value};
use crate::limits::CAPTURED_OUTPUT;
use crate::plan::Script;
use crate::runtime::module::{Checked, InstanceMachine};
use crate::runtime::{Deadline, LimitReached, MissingImport, Random, Surroundings, Violation, describe_trap, lock};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use wasmtime::{AsContextMut, Instance};

/// Room for the guest's stack, and for the evaluator's above it at each level of re-entry.
const THREAD_STACK: usize = 256 << 20;
/// How long after the timeout a session is given to notice it by itself.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) enum Work {
    /// The one at this position, then `teardown`.
    Scenario(usize),
    Invoked,
    /// The guest's `_start`.
    Command(usize),
}

pub(crate) struct Session {
    pub sandbox: Arc<Sandbox>,
    pub script: Arc<Script>,
    pub work: Work,
    pub recorder: Recorder,
    /// Of the guest's `random` import.
    pub seed: u64,
    pub replay: String,
    /// With none, standard input is empty and the output is only captured.
    pub console: Option<Arc<dyn Console>>,
    pub traces: bool,
}

impl Session {
    /// Runs on a thread of its own. Nothing can interrupt a guest that is blocked in WASI, so past the
    /// timeout the thread is left behind.
    pub(crate) fn run(self) -> Outcome {
        let reads_output = self
            .sandbox
            .plan()
            .steps_of(&self.script)
            .any(|step| step.nodes().any(|node| matches!(node.op, Op::Output(_))));
        let watcher = Arc::new(Watcher::new(self.replay.clone(), self.console.clone(), reads_output));
        let deadline = self.sandbox.limits.timeout.map(|timeout| Deadline { started: Instant::now(), timeout });
        let (sender, receiver) = mpsc::channel();
        let own_watcher = watcher.clone();
        let spawned = std::thread::Builder::new()
            .stack_size(THREAD_STACK)
            .spawn(move || sender.send(self.instantiate_and_run(&own_watcher, deadline)));
        let patience = deadline.map_or(Duration::MAX, |deadline| deadline.timeout.saturating_add(GRACE));
        let mut ending = match (spawned, receiver.recv_timeout(patience), deadline) {
            (Err(error), ..) => Ending::Stopped(Diagnostic::new(format!("cannot start a thread: {error}"))),
            (_, Ok(ending), _) => ending,
            (_, Err(mpsc::RecvTimeoutError::Timeout), Some(deadline)) => {
                Ending::Stopped(watcher.at_step(limit(deadline.limit()), None))
            }
            _ => Ending::Stopped(Diagnostic::new("Proviso itself failed while running this; please report it")),
        };
        watcher.pass_output_on();
        let output = [Stream::Stdout, Stream::Stderr].map(|stream| watcher.captured(stream, 0));
        // The guest was refused the rest, so whatever it did next says nothing of it.
        if output.iter().any(|bytes| bytes.len() + 4096 > CAPTURED_OUTPUT) {
            ending =
                Ending::Stopped(limit(LimitReached(format!("the guest wrote {CAPTURED_OUTPUT} bytes to one stream"))));
        }
        Outcome { ending, violations: watcher.violations(), output }
    }

    fn instantiate_and_run(&self, watcher: &Arc<Watcher>, deadline: Option<Deadline>) -> Ending {
        let compiled = &self.sandbox.compiled;
        let observer = watcher.clone();
        let seed = Random::new(self.seed ^ u64::MAX).next();
        let checked = Checked::new(
            compiled,
            Surroundings { recorder: self.recorder.clone(), observer, deadline, seed, traces: self.traces },
        );
        let instantiated = self.sandbox.store(&watcher.streams, deadline).and_then(|mut store| {
            let mut context = store.as_context_mut();
            let imports = checked.imports(&mut context, |store, import| self.sandbox.provide(store, import))?;
            let instance = Instance::new(&mut context, &compiled.module, &imports)?;
            checked.attach(&mut context, instance)?;
            Ok(store)
        });
        match instantiated {
            Ok(mut store) => {
                self.run_steps(&mut checked.machine(store.as_context_mut()), watcher).err().unwrap_or(Ending::Completed)
            }
            Err(error) if error.is::<wasmtime::Trap>() || error.is::<LimitReached>() => {
                self.ending(compiled.classify(error), watcher, None)
            }
            Err(error) => {
                Ending::Unusable(Diagnostic::new(format!("cannot instantiate {}: {error:#}", compiled.plan.guest.name)))
            }
        }
    }

    fn run_steps(&self, machine: &mut InstanceMachine<Resources>, watcher: &Watcher) -> Result<(), Ending> {
        let script = &self.script;
        let mut slots = vec![Value::Nothing; script.slots];
        let mut run = |machine: &mut InstanceMachine<Resources>, steps: &[Step], shows_results: bool| {
            steps.iter().try_for_each(|step| self.run_step(machine, &mut slots, step, watcher, shows_results))
        };
        machine
            .run_start_function()
            .and_then(|()| machine.initialize())
            .map_err(|stop| self.ending(stop, watcher, None))?;
        run(machine, &script.setup, false)?;
        machine.finish_setup();
        match self.work {
            Work::Scenario(index) => {
                run(machine, &script.scenarios[index].steps, false).and_then(|()| run(machine, &script.teardown, false))
            }
            Work::Invoked => run(machine, &script.invoked, true),
            Work::Command(callee) => {
                let span = Span::whole(&crate::diagnostic::Text::standalone("the command", "start()"));
                match machine.call(Call { callee, arguments: &[], is_pure: false, expected: None, span: &span }) {
                    Err(Stop::Trap(trap)) if trap.kind == TrapKind::Exit && trap.status == Some(0) => Ok(()),
                    Err(Stop::Trap(trap)) if trap.kind == TrapKind::Exit => {
                        Err(exited(trap.status.unwrap_or(-1), watcher, None))
                    }
                    outcome => outcome.map(drop).map_err(|stop| self.ending(stop, watcher, None)),
                }
            }
        }
    }

    fn run_step(
        &self,
        machine: &mut dyn Machine,
        slots: &mut [Value],
        step: &Step,
        watcher: &Watcher,
        shows_results: bool,
    ) -> Result<(), Ending> {
        *lock(&watcher.step) = Some(step.span.clone());
        let show = |value: &Value| {
            if let Some(console) = self.console.as_ref().filter(|_| shows_results) {
                watcher.pass_output_on();
                console.result(value);
            }
        };
        let mut evaluator = Evaluator::new(machine, slots);
        evaluator.show = &show;
        let flow = evaluator.step(step);
        let innermost = evaluator.step;
        watcher.pass_output_on();
        match flow.and_then(|flow| machine.check_deadline().map(|()| flow)) {
            Ok(Flow::Exited(status)) => Err(exited(status, watcher, innermost)),
            Ok(_) => {
                *lock(&watcher.step) = None;
                Ok(())
            }
            Err(stop) => Err(self.ending(stop, watcher, innermost)),
        }
    }

    fn ending(&self, stop: Stop, watcher: &Watcher, step: Option<Span>) -> Ending {
        let at_step = |diagnostic| watcher.at_step(diagnostic, step);
        match stop {
            Stop::NoValue(reason) => Ending::StepFailed(at_step(reason.step_failure())),
            Stop::Failed(diagnostic) | Stop::Aborted(diagnostic) => Ending::StepFailed(at_step(*diagnostic)),
            Stop::Limit(which) => Ending::Stopped(at_step(limit(LimitReached(which)))),
            Stop::Trap(trap) => Ending::Stopped(at_step(describe_trap(&self.sandbox.plan().guest, &trap))),
            halt @ (Stop::Halt(_) | Stop::ExpectedViolation) => {
                let error = wasmtime::Error::from(halt);
                let diagnostic = match error.downcast_ref::<MissingImport>() {
                    _ if error.is::<Violation>() => return Ending::Violated,
                    Some(missing) => Diagnostic::new(missing.to_string())
                        .help(format!("give it a `stub` under `[imports.\"{}\"]`", missing.0)),
                    None if error.downcast_ref() == Some(&wasmtime::Trap::OutOfFuel) => limit(LimitReached(format!(
                        "the fuel limit of {} ran out",
                        self.sandbox.limits.fuel.unwrap_or_default()
                    ))),
                    None => Diagnostic::new(error.root_cause().to_string()),
                };
                Ending::Stopped(at_step(diagnostic))
            }
        }
    }
}

fn limit(limit: LimitReached) -> Diagnostic {
    Diagnostic::new(limit.to_string())
}

fn exited(status: i32, watcher: &Watcher, step: Option<Span>) -> Ending {
    Ending::Exited(status, watcher.at_step(Diagnostic::new(format!("the command exited with status {status}")), step))
}
