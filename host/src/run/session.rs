//! One instance, from its start function to its last step.

use super::comparison::Exchanges;
use super::guests::FurtherGuests;
use super::linked::NotStarted;
use super::outcome::{Ending, SessionResult, StopCause};
use super::sandbox::Sandbox;
use super::threads;
use super::watcher::{Console, Watcher};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Value;
use crate::expr::eval::{Evaluator, Flow, Host, Machine, Stop};
use crate::expr::tree::Step;
use crate::generate::Random;
use crate::limits::{Limit, LimitReached};
use crate::runtime::module::Selection;
use crate::runtime::{Deadline, InstanceContext, Judge, MissingImport, Violation, describe_trap, lock, place_of_trap};
use crate::spec::MemoryCheck;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use wasmtime::AsContextMut;

#[derive(Clone)]
pub(crate) struct Session {
    pub sandbox: Arc<Sandbox>,
    pub recorder: RunRecorder,
    pub replay: String,
    /// Of the guest's `random` import, and of its clocks and WASI's randomness if the sandbox is seeded.
    pub seed: u64,
    pub timeout: Option<Duration>,
    /// Any of these ends it, once set.
    pub cancellations: Vec<Arc<AtomicBool>>,
    /// With none, standard input is empty and the output is only captured.
    pub console: Option<Arc<dyn Console>>,
    pub traces: bool,
    /// Whether what it runs adds to the sandbox's coverage.
    pub is_counted: bool,
    /// For a guest that has mutants.
    pub selection: Option<Arc<Selection>>,
    /// Set if it is to be compared with a run of another build.
    pub exchanges: Option<Arc<Exchanges>>,
}

type CheckRunning = Box<dyn Fn() -> Result<(), LimitReached> + Send + Sync>;

/// A session's instance, ready for steps.
pub(crate) struct Running<'a> {
    pub machine: &'a mut dyn Machine,
    pub judge: &'a Judge,
    session: &'a Session,
    pub(super) watcher: &'a Watcher,
}

impl Session {
    pub(crate) fn new(sandbox: Arc<Sandbox>, recorder: RunRecorder, replay: String, seed: u64) -> Session {
        let timeout = sandbox.limits.timeout;
        Session {
            sandbox,
            recorder,
            replay,
            seed,
            timeout,
            cancellations: Vec::new(),
            console: None,
            traces: false,
            is_counted: true,
            selection: None,
            exchanges: None,
        }
    }

    pub(super) fn watcher(&self) -> Arc<Watcher> {
        let is_compared = self.sandbox.plan().memory.has(MemoryCheck::Stale);
        let reads_output = self.console.is_none() || is_compared || self.sandbox.plan().reads_output();
        let watcher = Watcher::new(self.replay.clone(), self.console.clone(), reads_output, FurtherGuests::of(self));
        lock(&watcher.trial).transcript = is_compared.then(Default::default);
        Arc::new(watcher)
    }

    pub(super) fn context(&self, watcher: &Arc<Watcher>, deadline: Option<Deadline>) -> InstanceContext {
        let (recorder, seed) = (self.recorder.clone(), Random::new(self.seed ^ u64::MAX).next());
        InstanceContext {
            recorder,
            observer: watcher.clone(),
            deadline,
            seed,
            traces: self.traces,
            is_metered: false,
            selection: self.selection.clone(),
        }
    }

    /// The calling thread must be one of `threads`, unless there is a console.
    pub(super) fn run_watched(
        self,
        watcher: Arc<Watcher>,
        work: impl FnOnce(&mut Running) -> Result<(), Ending> + Send + 'static,
    ) -> SessionResult {
        let may_block = self.console.is_some() || self.sandbox.may_block();
        self.supervise(watcher, may_block, |session, watcher, deadline, check_running| {
            session.instantiate_and_run(watcher, deadline, check_running, work)
        })
    }

    /// Gives `run` what it must ask now and then. If it `may_block`, it is left behind when that fails.
    pub(super) fn supervise(
        self,
        watcher: Arc<Watcher>,
        may_block: bool,
        run: impl FnOnce(&Session, &Arc<Watcher>, Option<Deadline>, CheckRunning) -> Ending + Send + 'static,
    ) -> SessionResult {
        let deadline = self.timeout.map(|timeout| Deadline { started: Instant::now(), timeout });
        let (cancellations, streams) = (self.cancellations.clone(), watcher.streams.clone());
        let check_running = move || {
            if cancellations.iter().any(|flag| flag.load(Relaxed)) {
                return Err(LimitReached(Limit::Time, "the search has ended".to_owned()));
            }
            streams.check_room().and(deadline.map_or(Ok(()), Deadline::check))
        };
        let (own_watcher, own_check) = (watcher.clone(), check_running.clone());
        let run = move || run(&self, &own_watcher, deadline, Box::new(own_check));
        let ended = match may_block {
            true => threads::or_leave_behind(run, || check_running().is_err()),
            false => Ok(Some(run())),
        };
        let mut ending = match ended {
            Ok(Some(ending)) => ending,
            Ok(None) => limit(check_running().expect_err("it was left behind for this"), &watcher, None),
            Err(error) => {
                Ending::Stopped(StopCause::Other, Diagnostic::new(format!("cannot run this: {error}")).into())
            }
        };
        watcher.pass_output_on();
        watcher.transcribe_output();
        // The guest was refused the rest, so whatever it did next says nothing of it.
        if let Err(full) = watcher.streams.check_room() {
            ending = limit(full, &watcher, None);
        }
        SessionResult { ending, violations: watcher.violations(), output: watcher.last_output() }
    }

    fn instantiate_and_run(
        &self,
        watcher: &Arc<Watcher>,
        deadline: Option<Deadline>,
        check_running: impl Fn() -> Result<(), LimitReached> + Send + Sync + 'static,
        work: impl FnOnce(&mut Running) -> Result<(), Ending>,
    ) -> Ending {
        let (sandbox, context) = (&self.sandbox, self.context(watcher, deadline));
        let store = sandbox.store(&watcher.streams, sandbox.seed.and(Some(self.seed)), check_running);
        let ran = store.map_err(NotStarted::Unlinkable).and_then(|mut store| {
            let totals = sandbox.totals.as_ref().filter(|_| self.is_counted);
            sandbox.linked.with_instance(store.as_context_mut(), context, totals, |machine, judge| {
                let running = &mut Running { machine, judge, session: self, watcher };
                work(running).and_then(|()| running.machine.find_leaks().map_err(|stop| running.ending(stop)))
            })
        });
        match ran {
            Ok(ran) => ran.err().unwrap_or(Ending::Completed),
            Err(NotStarted::Stopped(stop)) => self.ending(stop, watcher, None),
            Err(NotStarted::Unlinkable(error)) => Ending::Unusable(Diagnostic::new(format!(
                "cannot instantiate {}: {error:#}",
                sandbox.plan().guest.name()
            ))),
        }
    }

    pub(super) fn ending(&self, stop: Stop, watcher: &Watcher, step: Option<Span>) -> Ending {
        let (cause, diagnostic) = match stop {
            Stop::NoValue(reason) => return Ending::StepFailed(watcher.at_step(reason.step_failure(), step)),
            Stop::Failed(diagnostic) | Stop::Aborted(diagnostic) => {
                return Ending::StepFailed(watcher.at_step(*diagnostic, step));
            }
            Stop::Limit(reached) => return limit(reached, watcher, step),
            Stop::Trap(trap) => {
                let guest = &self.sandbox.plan().guest;
                let place = place_of_trap(guest, &trap).map(|place| place.name);
                (StopCause::Trap(trap.kind.clone(), place), describe_trap(guest, &trap))
            }
            halt @ (Stop::Halt(_) | Stop::ExpectedViolation) => {
                let error = wasmtime::Error::from(halt);
                match error.downcast_ref::<MissingImport>() {
                    _ if error.is::<Violation>() => return Ending::Violated,
                    Some(missing @ MissingImport(name)) => {
                        let help = format!("give it a `stub` under `[imports.\"{name}\"]`");
                        (StopCause::MissingImport(name.clone()), Diagnostic::new(missing.to_string()).help(help))
                    }
                    None if error.downcast_ref() == Some(&wasmtime::Trap::OutOfFuel) => {
                        let message =
                            format!("the fuel limit of {} ran out", self.sandbox.limits.fuel.unwrap_or_default());
                        return limit(LimitReached(Limit::Fuel, message), watcher, step);
                    }
                    None => (StopCause::Other, Diagnostic::new(error.root_cause().to_string())),
                }
            }
        };
        Ending::Stopped(cause, watcher.at_step(diagnostic, step).into())
    }
}

impl Running<'_> {
    pub(crate) fn steps(&mut self, slots: &mut [Value], steps: &[Step]) -> Result<(), Ending> {
        steps.iter().try_for_each(|step| self.step(slots, step, false))?;
        self.machine.hold(slots);
        Ok(())
    }

    pub(super) fn step(&mut self, slots: &mut [Value], step: &Step, shows_results: bool) -> Result<(), Ending> {
        let (session, watcher) = (self.session, self.watcher);
        *lock(&watcher.step) = Some(step.span.clone());
        let show = |value: &Value| {
            if shows_results && let Some(console) = &session.console {
                watcher.pass_output_on();
                console.result(value);
            }
        };
        let mut evaluator = Evaluator::new(self.machine, slots);
        evaluator.show = &show;
        let flow = evaluator.step(step);
        session.recorder.expects_held(evaluator.expectations_held);
        let innermost = evaluator.step;
        watcher.pass_output_on();
        match flow.and_then(|flow| Ok(self.judge.check_deadline().map(|()| flow)?)) {
            Ok(Flow::Exited(status)) => Err(self.exited(status, innermost)),
            Ok(_) => {
                *lock(&watcher.step) = None;
                Ok(())
            }
            Err(stop) => Err(session.ending(stop, watcher, innermost)),
        }
    }

    pub(crate) fn ending(&self, stop: Stop) -> Ending {
        self.session.ending(stop, self.watcher, None)
    }

    pub(super) fn exited(&self, status: i32, step: Option<Span>) -> Ending {
        let diagnostic = Diagnostic::new(format!("the command exited with status {status}"));
        Ending::Exited(status, self.watcher.at_step(diagnostic, step))
    }
}

fn limit(reached: LimitReached, watcher: &Watcher, step: Option<Span>) -> Ending {
    Ending::Stopped(StopCause::Limit(reached.0), watcher.at_step(Diagnostic::new(reached.to_string()), step).into())
}
