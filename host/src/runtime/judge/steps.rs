//! The steps of a contract: `before`, `after` and stubs.

use super::{ActiveCall, Judge, lock};
use crate::catalog::ScenarioFailure;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::eval::{Evaluator, Flow, Machine, Stop};
use crate::expr::tree::{Assignee, Node, Step};
use crate::expr::{TrapKind, Value};
use crate::generate::answers::keep_olds;
use crate::ids::PropertyId;
use crate::plan::Contract;
use crate::runtime::fault::HostTrap;
use crate::runtime::{Blame, describe_trap};

/// Why a clause's call cannot be left to stand. `deed` completes "it ...".
pub(crate) fn impure(call: &Span, deed: &str) -> Stop {
    let error = Diagnostic::at(call, format!("this call must not change the guest, but it {deed}"));
    Stop::failed(error.help("a clause can call only a function that is truly `pure`; a step can call any"))
}

impl Judge {
    /// Steps run for a broken call too, so that the state keeps up with the guest. Its values may be
    /// unusable, and that has been reported already.
    pub(super) fn steps(
        &self,
        machine: &mut dyn Machine,
        call: &mut ActiveCall,
        property: PropertyId,
        steps: &[Step],
        blame: Blame,
    ) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        let outcome = match run_steps(&mut Evaluator::new(machine, &mut call.slots), steps) {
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
        match outcome {
            Ok(()) => self.count(property, true),
            Err(Stop::Failed(diagnostic) | Stop::Aborted(diagnostic)) => {
                self.fail_steps(contract, &call.slots, property, *diagnostic, blame)?
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// Runs the spec's `setup` for an embedder.
    pub(crate) fn set_up(&self, machine: &mut dyn Machine) -> Result<(), Stop> {
        let mut slots = vec![Value::Nothing; self.plan.script.slots];
        let mut evaluator = Evaluator::new(machine, &mut slots);
        run_steps(&mut evaluator, &self.plan.script.setup)?;
        self.recorder().expects_held(evaluator.expectations_held);
        self.finish_setup();
        Ok(())
    }

    /// Gives what the stub returns.
    pub(crate) fn run_stub(
        &self,
        machine: &mut dyn Machine,
        contract: &Contract,
        slots: &mut [Value],
    ) -> Result<Value, Stop> {
        let stub = contract.stub.as_ref().expect("only a contract with a stub is answered");
        if !contract.layout.is_procedure() && !contract.is_bundled && !self.is_muted() {
            self.context.observer.stub_called(contract, &slots[..contract.layout.parameters.len()]);
        }
        let changes = |step: &Step| {
            step.nodes().any(Node::is_effect) || step.targets().iter().any(|it| matches!(it, Assignee::State(_)))
        };
        if self.is_muted() {
            return match stub.steps.iter().find(|step| changes(step)) {
                Some(step) => Err(Stop::failed(Diagnostic::at(
                    &step.span,
                    "a `pure` call reached this step, which cannot be undone",
                ))),
                None => run_steps(&mut Evaluator::new(machine, slots), &stub.steps),
            };
        }
        if stub.any.is_some() {
            keep_olds(machine, contract, slots)?;
        }
        let outcome = run_steps(&mut Evaluator::new(machine, slots), &stub.steps);
        match (&outcome, stub.property) {
            (Ok(_) | Err(Stop::Aborted(_)), Some(property)) => self.count(property, true),
            (Err(Stop::Failed(diagnostic)), Some(property)) => {
                let blame = if contract.layout.is_procedure() { Blame::Callee } else { Blame::Caller };
                self.fail_steps(contract, slots, property, (**diagnostic).clone(), blame)?
            }
            _ => {}
        }
        outcome
    }

    /// What `any()` gives in the stub of an import. The postconditions that it must meet may call the guest.
    pub(crate) fn any(
        &self,
        machine: &mut dyn Machine,
        import: u32,
        slots: &[Value],
        span: &Span,
    ) -> Result<Value, Stop> {
        let mut answers = std::mem::take(&mut *lock(&self.answers));
        let answer = answers.next(&self.plan, import, machine, slots, span);
        *lock(&self.answers) = answers;
        answer
    }

    /// What the guest gets from a stub that did not return.
    pub(crate) fn stub_error(&self, contract: &Contract, stop: Stop) -> wasmtime::Error {
        match stop {
            Stop::Aborted(diagnostic) => wasmtime::Error::new(HostTrap(TrapKind::Abort, diagnostic.summary())),
            Stop::NoValue(reason) => self.stub_error(contract, Stop::failed(reason.step_failure())),
            Stop::Failed(diagnostic) => {
                self.note_for_embedder(&format!("{}: steps", contract.id), diagnostic.summary());
                Stop::Failed(diagnostic).into()
            }
            other => other.into(),
        }
    }

    /// An embedder may go on after an error, and its verdict must still fail.
    pub(super) fn note_for_embedder(&self, name: &str, reason: String) {
        if !self.context.observer.judges_failed_steps() {
            self.recorder().result(name, Some(ScenarioFailure { reason, ..ScenarioFailure::default() }));
        }
    }
}

/// Runs steps that are no part of a scenario, and gives what they return.
fn run_steps(evaluator: &mut Evaluator, steps: &[Step]) -> Result<Value, Stop> {
    match evaluator.steps(steps)? {
        Flow::Next => Ok(Value::Nothing),
        Flow::Return(value) => Ok(value),
        Flow::Exited(status) => {
            let diagnostic = Diagnostic::new(format!("the command exited with status {status}"));
            Err(Stop::failed(Diagnostic { place: evaluator.step.as_ref().map(|span| span.place()), ..diagnostic }))
        }
    }
}
