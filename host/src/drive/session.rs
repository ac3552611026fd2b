//! One instance, from its start function to its last step.

use super::linked::NotStarted;
use super::outcome::{Ending, Outcome};
use super::sandbox::Sandbox;
use super::watcher::{Console, Watcher};
use crate::catalog::RunRecorder;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::eval::{Call, Evaluator, Flow, Machine, Stop};
use crate::expr::tree::{Node, Op, Step};
use crate::expr::{Type, Value};
use crate::runtime::{
    Deadline, Judge, LimitReached, MissingImport, Random, StepCall, Surroundings, Violation, describe_trap, lock,
};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use wasmtime::AsContextMut;

/// Room for the guest's stack, and for the evaluator's above it at each level of re-entry.
pub(super) const THREAD_STACK: usize = 256 << 20;
/// How long after the timeout a session is given to notice it by itself.
pub(super) const GRACE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(crate) enum Work {
    /// The one at this position, then `teardown`.
    Scenario(usize),
    Invoked,
    /// One call of a scenario's, alone.
    Call(StepCall),
    /// The guest as a WASI command.
    Command(usize),
}

pub(crate) struct Session {
    pub sandbox: Arc<Sandbox>,
    pub work: Work,
    pub recorder: RunRecorder,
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
            .steps_of(&self.sandbox.plan().script)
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
        let output = watcher.with_output(Diagnostic::new("")).notes;
        // The guest was refused the rest, so whatever it did next says nothing of it.
        if let Err(full) = watcher.streams.check_room() {
            ending = Ending::Stopped(watcher.at_step(limit(full), None));
        }
        Outcome { ending, violations: watcher.violations(), output }
    }

    fn instantiate_and_run(&self, watcher: &Arc<Watcher>, deadline: Option<Deadline>) -> Ending {
        let surroundings = self.surroundings(watcher, deadline);
        let store = self.sandbox.store(&watcher.streams, deadline).map_err(NotStarted::Unlinkable);
        let work = |machine: &mut dyn Machine, judge: &Judge| self.run_steps(machine, judge, watcher);
        let ran =
            store.and_then(|mut store| self.sandbox.linked.with_instance(store.as_context_mut(), surroundings, work));
        self.conclude(ran, watcher)
    }

    pub(super) fn surroundings(&self, watcher: &Arc<Watcher>, deadline: Option<Deadline>) -> Surroundings {
        let seed = Random::new(self.seed ^ u64::MAX).next();
        Surroundings { recorder: self.recorder.clone(), observer: watcher.clone(), deadline, seed, traces: self.traces }
    }

    pub(super) fn conclude(&self, ran: Result<Result<(), Ending>, NotStarted>, watcher: &Watcher) -> Ending {
        match ran {
            Ok(ran) => ran.err().unwrap_or(Ending::Completed),
            Err(NotStarted::Stopped(stop)) => self.ending(stop, watcher, None),
            Err(NotStarted::Unlinkable(error)) => Ending::Unusable(Diagnostic::new(format!(
                "cannot instantiate {}: {error:#}",
                self.sandbox.plan().guest.name()
            ))),
        }
    }

    fn run_steps(&self, machine: &mut dyn Machine, judge: &Judge, watcher: &Watcher) -> Result<(), Ending> {
        let script = &self.sandbox.plan().script;
        let mut slots = vec![Value::Nothing; script.slots];
        let mut run = |machine: &mut dyn Machine, steps: &[Step], shows_results: bool| {
            steps.iter().try_for_each(|step| self.run_step(machine, &mut slots, step, watcher, shows_results))
        };
        run(machine, &script.setup, false)?;
        judge.finish_setup();
        match self.work.clone() {
            Work::Scenario(index) => {
                run(machine, &script.scenarios[index].steps, false).and_then(|()| run(machine, &script.teardown, false))
            }
            Work::Invoked => run(machine, &script.invoked, true),
            Work::Call(StepCall { callee, arguments, .. }) => {
                let span = Span::whole(&crate::diagnostic::Text::standalone("a call", ""));
                let call =
                    Call { callee, arguments: &arguments, is_pure: false, expected: None, span: &span, step: None };
                machine.call(call).map(drop).map_err(|stop| self.ending(stop, watcher, None))
            }
            Work::Command(callee) => {
                let span = Span::whole(&crate::diagnostic::Text::standalone("the command", "start()"));
                let start = Node { op: Op::Start(callee), operands: Vec::new(), ty: Type::Int, span };
                match Evaluator::new(machine, &mut []).value(&start).map_err(|stop| self.ending(stop, watcher, None))? {
                    Value::Int(status) if status != 0 => Err(exited(status as i32, watcher, None)),
                    _ => Ok(()),
                }
            }
        }
    }

    pub(super) fn run_step(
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

    pub(super) fn ending(&self, stop: Stop, watcher: &Watcher, step: Option<Span>) -> Ending {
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
