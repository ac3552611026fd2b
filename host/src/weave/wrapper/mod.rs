//! Compiles a contract's list of checks into a wrapper. What a false check does is left to a policy: `hosted` hands
//! the call to the host, and `standalone` counts and traps.

pub(super) mod allocator;
mod body;
pub(super) mod counters;
mod frame;
pub(super) mod host_path;
mod hosted;
mod standalone;

pub(super) use body::WrappedBody;
pub(super) use hosted::Hosted;
pub(super) use standalone::Standalone;

use super::compile::{Compilation, Core, Emitter, Unsupported};
use crate::expr::tree::{Node, Slot, Step};
use crate::ids::PropertyId;
use crate::plan::{Check, Clause, Contract, Plan};

/// Something that must hold.
pub(super) struct Requirement<'a> {
    pub property: Option<PropertyId>,
    /// The variable that it sets, if it holds.
    pub binds: Option<Slot>,
    pub node: Option<&'a Node>,
}

pub(super) trait Policy {
    /// The code that `write` writes comes through only if the requirement holds.
    fn require(
        &mut self,
        emitter: &mut Emitter,
        requirement: Requirement,
        write: impl FnOnce(&mut Emitter) -> Compilation<()>,
    );
    fn keep(&mut self, emitter: &mut Emitter, slot: Slot, node: &Node);
    fn steps(&mut self, emitter: &mut Emitter, property: PropertyId, steps: &[Step]);
    fn observe(&mut self, emitter: &mut Emitter, clause: &Clause);
    /// Gives the locals that hold the results, unless it has ended the wrapper.
    fn body(&mut self, emitter: &mut Emitter, body: &mut WrappedBody, arguments: &[Core]) -> Option<Vec<Core>>;
    fn finish(&mut self, emitter: &mut Emitter, results: &[Core]);
}

pub(super) fn write(emitter: &mut Emitter, contract: &Contract, policy: &mut impl Policy, body: &mut WrappedBody) {
    let (layout, arguments) = (&contract.layout, emitter.arguments(contract.function));
    let mut results = Vec::new();
    for check in contract.checks.all() {
        match check {
            &Check::Type { slot, property } => {
                policy.require(emitter, Requirement { property, binds: Some(slot), node: None }, |emitter| {
                    match slot == layout.result {
                        true => emitter.bind_result(layout, &results),
                        false => emitter.bind_parameter(layout, slot, &arguments),
                    }
                    Ok(())
                })
            }
            Check::Clause(Clause { property, node, .. }) => {
                let requirement = Requirement { property: Some(*property), binds: None, node: Some(node) };
                policy.require(emitter, requirement, |emitter| emitter.require(node))
            }
            Check::Old { slot, node } => policy.keep(emitter, *slot, node),
            Check::Steps { property, steps } => policy.steps(emitter, *property, steps),
            Check::Sometimes(clause) => policy.observe(emitter, clause),
            Check::Body(_) => {
                let Some(kept) = policy.body(emitter, body, &arguments) else { return };
                results = kept;
                if !body.keeps_memory {
                    emitter.forget_buffers();
                }
            }
        }
    }
    policy.finish(emitter, &results);
}

/// Why none of a contract is compiled, if so.
fn check_compilable(plan: &Plan, contract: &Contract) -> Compilation<()> {
    if !contract.layout.signature().is_plain() {
        return Err(Unsupported("only a host can read the types of its signature".to_owned()));
    }
    for check in contract.checks.all() {
        if let Check::Type { property: Some(property), .. } = check
            && plan.properties[*property].is_waived
        {
            let why = "the check of a type is waived, so the clauses can meet values outside it";
            return Err(Unsupported(why.to_owned()));
        }
    }
    Ok(())
}
