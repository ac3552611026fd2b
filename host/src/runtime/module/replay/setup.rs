//! What `setup` means where JavaScript drives the guest.
//!
//! The glue makes the calls that start the guest, so they are not made again. Only the steps that lead up to a value of
//! the state run. Invariants wait, as they do for `setup`, while the glue's first calls are the ones that were left out.

use crate::expr::Value;
use crate::expr::eval::{Evaluator, Stop};
use crate::expr::tree::{Assignee, Op, Step};
use crate::ids::CalleeId;
use crate::plan::Plan;
use crate::runtime::module::ModuleMachine;

pub(super) struct Setup<'a> {
    /// Until they have run.
    steps: Vec<&'a Step>,
    awaited: Vec<CalleeId>,
}

impl Setup<'_> {
    pub(super) fn new(plan: &Plan) -> Setup<'_> {
        let all = &plan.script.setup;
        let sets_state = |step: &Step| step.targets().iter().any(|target| matches!(target, Assignee::State(_)));
        let last = all.iter().rposition(sets_state);
        let mut setup = Setup { steps: Vec::new(), awaited: plan.initializer().into_iter().collect() };
        for (position, step) in all.iter().enumerate() {
            if Some(position) <= last && !step.targets().is_empty() {
                setup.steps.push(step);
            } else {
                setup
                    .awaited
                    .extend(step.nodes().filter_map(|node| if let Op::Call(it) = node.op { Some(it) } else { None }));
            }
        }
        setup
    }

    /// `callee` is `None` for the start function.
    pub(super) fn before_call<T>(
        &mut self,
        machine: &mut ModuleMachine<T>,
        callee: Option<CalleeId>,
    ) -> Result<(), Stop> {
        let Some(callee) = callee else { return Ok(()) };
        if let Some(position) = self.awaited.iter().position(|it| *it == callee) {
            self.awaited.remove(position);
            // The state's steps come after those that start the guest, and so after this call.
            return Ok(());
        }
        self.awaited.clear();
        if !self.steps.is_empty() {
            let slots = &mut vec![Value::Nothing; machine.checked.compiled.plan.script.slots];
            for step in std::mem::take(&mut self.steps) {
                Evaluator::new(machine, slots).step(step)?;
            }
        }
        machine.checked.judge.finish_setup();
        Ok(())
    }
}
