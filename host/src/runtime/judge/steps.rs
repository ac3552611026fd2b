//! The steps of a contract: `before`, `after` and stubs.

use super::{Call, Judge, Subject};
use crate::diagnostic::Diagnostic;
use crate::expr::eval::{Evaluator, Flow, Machine, Stop};
use crate::expr::tree::Step;
use crate::expr::{TrapKind, Value};
use crate::plan::Contract;
use crate::runtime::describe_trap;
use crate::runtime::fault::HostTrap;

impl Judge {
    /// Steps run for a broken call too, so that the state keeps up with the guest. Its values may be
    /// unusable, and that has been reported already.
    pub(super) fn steps(&self, subject: &mut dyn Subject, call: &mut Call, steps: &[Step]) -> Result<(), Stop> {
        if steps.is_empty() {
            return Ok(());
        }
        let outcome = match run_steps(subject, &mut call.slots, steps) {
            Err(Stop::NoValue(_)) if call.is_broken => Ok(()),
            // A clause's call must not take a failed step for a missing value.
            Err(Stop::NoValue(reason)) => Err(Stop::failed(reason.step_failure())),
            // Nor may its trap pass for the function's own, which `raises` or `expect trap` would accept.
            Err(Stop::Trap(trap)) => {
                let place = Some(steps[0].span.to(&steps[steps.len() - 1].span).place());
                Err(Stop::failed(
                    Diagnostic { place, ..describe_trap(&self.plan.guest, &trap) }.label("in these steps"),
                ))
            }
            other => other.map(drop),
        };
        outcome.map_err(|stop| self.noted(&self.plan.contracts[call.contract], stop))
    }

    /// What the guest gets from a stub that did not return.
    pub(crate) fn stub_error(&self, contract: &Contract, stop: Stop) -> wasmtime::Error {
        match stop {
            Stop::Aborted(diagnostic) => wasmtime::Error::new(HostTrap(TrapKind::Abort, diagnostic.summary())),
            other => self.noted(contract, other).into(),
        }
    }

    /// An embedder may go on after the error, and its verdict must still fail.
    fn noted(&self, contract: &Contract, stop: Stop) -> Stop {
        let why = match &stop {
            _ if self.surroundings.observer.judges_failed_steps() => return stop,
            Stop::NoValue(reason) => reason.step_failure().summary(),
            Stop::Failed(diagnostic) | Stop::Aborted(diagnostic) => diagnostic.summary(),
            _ => return stop,
        };
        self.surroundings.recorder.scenario(&format!("{}: steps", contract.id), Some(&why), None);
        stop
    }
}

/// Runs steps that are no part of a scenario, and gives what they return.
pub(crate) fn run_steps(machine: &mut dyn Machine, slots: &mut [Value], steps: &[Step]) -> Result<Value, Stop> {
    let mut evaluator = Evaluator::new(machine, slots);
    match evaluator.steps(steps)? {
        Flow::Next => Ok(Value::Nothing),
        Flow::Return(value) => Ok(value),
        Flow::Exited(status) => {
            let diagnostic = Diagnostic::new(format!("the command exited with status {status}"));
            Err(Stop::failed(Diagnostic { place: evaluator.step.map(|span| span.place()), ..diagnostic }))
        }
    }
}
