//! What can be driven, and why the rest cannot.

use super::inputs::Inputs;
use crate::abi::Abi;
use crate::abi::ValueType;
use crate::abi::Wit;
use crate::diagnostic::Diagnostic;
use crate::expr::tree::{Node, Op};
use crate::guest::Guest;
use crate::ids::{CalleeId, ContractId};
use crate::plan::{Contract, Plan};
use std::sync::Arc;
use wasmparser::ValType;

pub(super) const CORE_REFERENCE: Wit = Wit::Opaque("ref");

pub(super) struct FuzzTarget {
    pub name: String,
    pub kind: Kind,
    pub inputs: Inputs,
    pub result: Option<Wit>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Call {
        callee: CalleeId,
        contract: ContractId,
        /// Some precondition can be judged only once the call has begun.
        may_refuse: bool,
    },
    Drop,
    /// By its position in the script.
    Scenario(usize),
}

impl FuzzTarget {
    pub(super) fn of_scenario(plan: &Plan, index: usize) -> Option<FuzzTarget> {
        let scenario = &plan.script.scenarios[index];
        let (given, mut inputs) = (scenario.given.as_ref()?, Inputs::default());
        given.variables.iter().for_each(|variable| inputs.declare(variable.slot, &variable.ty, variable.core));
        inputs.constrain(given.conditions.iter(), [].into_iter());
        Some(FuzzTarget { name: scenario.id.name.clone(), kind: Kind::Scenario(index), inputs, result: None })
    }

    fn of_export(plan: &Plan, index: ContractId, callee: CalleeId) -> FuzzTarget {
        let (contract, mut inputs) = (&plan.contracts[index], Inputs::default());
        let result = match &contract.layout.abi {
            Abi::Core(signature) => {
                let is_wide = plan.module().address_type == Some(ValType::I64);
                let shape = |ty: ValueType| crate::plan::shape_of(ty, if is_wide { 64 } else { 32 });
                signature
                    .parameter_types()
                    .enumerate()
                    .for_each(|(slot, ty)| inputs.declare(slot, &shape(ty), Some(ty)));
                match signature.results[..] {
                    [] => None,
                    [only] => Some(shape(only)),
                    _ => Some(Wit::Tuple(signature.results.iter().copied().map(shape).collect())),
                }
            }
            Abi::Component(function) => {
                function.parameters.iter().enumerate().for_each(|(slot, (_, ty))| inputs.declare(slot, ty, None));
                function.result.clone()
            }
        };
        let alike = || contracts_like(plan, callee, contract);
        let required = alike().flat_map(|contract| contract.checks.preconditions()).map(|clause| &clause.node);
        inputs.constrain(required, alike().flat_map(|contract| contract.checks.sometimes()).map(|clause| &clause.node));
        let mut required = contract.checks.preconditions().map(|clause| &clause.node);
        let may_refuse = plan.callees[callee].contracts.len() > 1 || required.any(|node| needs_address(contract, node));
        FuzzTarget {
            name: contract.label.clone(),
            kind: Kind::Call { callee, contract: index, may_refuse },
            inputs,
            result,
        }
    }

    fn of_drop(ty: &Wit) -> FuzzTarget {
        let mut inputs = Inputs::default();
        inputs.declare(0, ty, None);
        FuzzTarget { name: format!("drop of {ty}"), kind: Kind::Drop, inputs, result: None }
    }

    pub(super) fn is_scenario(&self) -> bool {
        matches!(self.kind, Kind::Scenario(_))
    }
}

/// The contracts of a callee that name the same values as this one, whose conditions can aim its inputs too.
fn contracts_like<'p>(plan: &'p Plan, callee: CalleeId, own: &'p Contract) -> impl Iterator<Item = &'p Contract> {
    let declared = |contract: &'p Contract| contract.layout.parameters.iter().map(|parameter| &parameter.declared);
    let all = plan.callees[callee].contracts.iter().map(|&index| &plan.contracts[index]);
    all.filter(move |other| declared(other).eq(declared(own)))
}

/// Whether it reads where a buffer is, which is known only once that has been allocated.
pub(super) fn needs_address(contract: &Contract, node: &Node) -> bool {
    let addresses = contract.layout.parameters.len()..contract.layout.result;
    !addresses.is_empty() && node.walk().any(|node| matches!(node.op, Op::Variable(slot) if addresses.contains(&slot)))
}

fn passes_buffers(contract: &Contract) -> bool {
    contract.layout.parameters.iter().any(|parameter| parameter.buffer.is_some())
}

fn handles_in(ty: &Wit) -> Vec<&Wit> {
    if matches!(ty, Wit::Handle { .. }) { vec![ty] } else { ty.parts().into_iter().flat_map(handles_in).collect() }
}

/// The first thing in every value of `ty` that is neither generated nor among `made`.
fn lacking<'t>(ty: &'t Wit, made: &[Wit]) -> Option<&'t Wit> {
    match ty {
        Wit::Handle { .. } => (!made.iter().any(|made| made.ty() == ty.ty())).then_some(ty),
        Wit::Opaque(_) => (*ty != CORE_REFERENCE).then_some(ty),
        Wit::Record(_) | Wit::Tuple(_) => ty.parts().into_iter().find_map(|part| lacking(part, made)),
        _ => None,
    }
}

/// Every target of a plan, and a warning for each contracted export that is none, if it is wanted.
pub(super) fn of(plan: &Plan, is_wanted: impl Fn(&String) -> bool) -> (Vec<FuzzTarget>, Vec<Diagnostic>) {
    let contracted = plan.contracts.iter_enumerated().filter(|(_, contract)| {
        // Of a spec's contract and the guest's own, the one by whose signature a step calls.
        contract.span.is_some()
            && contract.callee.is_some_and(|it| Arc::ptr_eq(&plan.callees[it].layout, &contract.layout))
    });
    let exports: Vec<_> =
        contracted.filter_map(|(index, contract)| Some((index, contract, contract.callee?))).collect();
    let allocator = plan.allocator.iter().flat_map(|allocator| allocator.free.iter().chain([&allocator.alloc]));
    let is_allocator_in_use = exports.iter().any(|(_, contract, _)| passes_buffers(contract));
    let serves_buffers = |callee| {
        is_allocator_in_use
            && allocator.clone().flat_map(Node::walk).any(|node| matches!(node.op, Op::Call(c) if c == callee))
    };
    let mut warnings = Vec::new();
    let mut warn = |contract: &Contract, why: &str, help: &str| {
        let warning = Diagnostic::new(format!("`{}` cannot be driven: {why}", contract.label)).warning().help(help);
        if is_wanted(&contract.label) {
            warnings.push(Diagnostic { place: contract.span.as_ref().map(|span| span.place()), ..warning });
        }
    };
    let mut waiting = Vec::new();
    for &(index, contract, callee) in &exports {
        if plan.command == Some(callee)
            || (matches!(*plan.guest, Guest::Module(_)) && plan.initializer() == Some(callee))
        {
            warn(contract, "it runs once in the life of an instance", "its contract is checked whenever it does run");
        } else if passes_buffers(contract) && plan.allocator.is_none() {
            let help = "add `[memory]`, or write a scenario with `given` that passes `at(p, n)`";
            warn(contract, "it takes a buffer, and the spec has no `[memory]` to allocate one", help);
        } else if serves_buffers(callee) {
            warn(
                contract,
                "`[memory]` needs it in working order",
                "its contract is checked whenever a buffer is passed",
            );
        } else {
            waiting.push((contract, FuzzTarget::of_export(plan, index, callee)));
        }
    }
    let (mut targets, mut made) = (Vec::new(), Vec::<Wit>::new());
    let lacks = |target: &FuzzTarget, made: &[Wit]| {
        target.inputs.all.iter().find_map(|input| lacking(&target.inputs.parts[input.part].ty, made).cloned())
    };
    while let Some(ready) = waiting.iter().position(|(_, target)| lacks(target, &made).is_none()) {
        let (_, target) = waiting.remove(ready);
        for handle in target.result.iter().flat_map(handles_in) {
            made.extend((!made.contains(handle)).then(|| handle.clone()));
        }
        targets.push(target);
    }
    for (contract, target) in &waiting {
        match lacks(target, &made) {
            Some(Wit::Handle { resource, .. }) => {
                let why = format!("it takes a `{}`, and no function that is driven gives one", resource.name);
                warn(contract, &why, "put a contract on a function that does; an empty table will do");
            }
            Some(ty) => warn(contract, &format!("a {ty} cannot be generated"), "call it from a scenario"),
            None => {}
        }
    }
    targets.extend(made.iter().map(FuzzTarget::of_drop));
    targets.extend((0..plan.script.scenarios.len()).filter_map(|index| FuzzTarget::of_scenario(plan, index)));
    (targets, warnings)
}
