//! What can be driven, and why the rest cannot.

use crate::abi::{Abi, Layout, Parameter, ValueType, Wit};
use crate::diagnostic::Diagnostic;
use crate::expr::Type;
use crate::expr::tree::Slot;
use crate::expr::tree::{Node, Op};
use crate::generate::inputs::Inputs;
use crate::guest::Guest;
use crate::ids::{CalleeId, ContractId};
use crate::plan::{Contract, Plan};
use std::sync::Arc;

pub(super) struct FuzzTarget {
    pub name: String,
    pub kind: Kind,
    pub inputs: Inputs,
    pub result: Option<Wit>,
    /// What a call of it does is taken not to depend on the calls before it.
    pub is_independent: bool,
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
        for variable in &given.variables {
            inputs.declare_core(
                variable.slot,
                &Parameter::new(variable.name.clone(), variable.ty.clone()),
                plan.address_bits(),
            );
        }
        inputs.constrain(given.conditions.iter(), [].into_iter());
        Some(FuzzTarget {
            name: scenario.id.name.clone(),
            kind: Kind::Scenario(index),
            inputs,
            result: None,
            is_independent: true,
        })
    }

    fn of_export(plan: &Plan, index: ContractId, callee: CalleeId) -> FuzzTarget {
        let (contract, mut inputs) = (&plan.contracts[index], Inputs::default());
        let result = match &contract.layout.abi {
            Abi::Core(signature) | Abi::Procedure(signature) => {
                let parameters = signature.parameters.iter().enumerate();
                parameters.for_each(|(slot, parameter)| inputs.declare_core(slot, parameter, plan.address_bits()));
                shape_of_call(&contract.layout, plan.address_bits())
            }
            Abi::Component(function) => {
                function.parameters.iter().enumerate().for_each(|(slot, (_, ty))| inputs.declare(slot, ty));
                function.result.clone()
            }
        };
        let alike = || contracts_like(plan, callee, contract);
        let required = alike().flat_map(|contract| contract.checks.preconditions()).map(|clause| &clause.node);
        inputs.constrain(required, alike().flat_map(|contract| contract.checks.sometimes()).map(|clause| &clause.node));
        let mut required = contract.checks.preconditions().map(|clause| &clause.node);
        let may_refuse = plan.callees[callee].contracts.len() > 1 || required.any(|node| needs_address(contract, node));
        let takes_handles = inputs.parts.iter().any(|part| matches!(part.ty, Wit::Handle { .. }));
        FuzzTarget {
            is_independent: !plan.has_own_state && !takes_handles && inputs.texts().next().is_some(),
            name: contract.label.clone(),
            kind: Kind::Call { callee, contract: index, may_refuse },
            inputs,
            result,
        }
    }

    fn of_drop(ty: &Wit) -> FuzzTarget {
        let mut inputs = Inputs::default();
        inputs.declare(0, ty);
        FuzzTarget { name: format!("drop of {ty}"), kind: Kind::Drop, inputs, result: None, is_independent: false }
    }

    pub(super) fn gives_handle(&self) -> bool {
        self.result.as_ref().is_some_and(|ty| ty.any(&|it| matches!(it, Wit::Handle { .. })))
    }

    /// Whether a text on its tape is likely to be a string, which those of answers are.
    pub(super) fn takes_string(&self, part: usize) -> bool {
        self.inputs.parts.get(part).is_none_or(|part| part.ty == Wit::String)
    }

    pub(super) fn is_scenario(&self) -> bool {
        matches!(self.kind, Kind::Scenario(_))
    }
}

/// The shape of what a call gives.
fn shape_of_call(layout: &Layout, address_bits: u32) -> Option<Wit> {
    let (signature, shape) = (layout.signature(), |ty: &ValueType| ty.shape(address_bits, true));
    let result = match &signature.results[..] {
        [] => None,
        [only] => Some(shape(only)),
        several => Some(Wit::Tuple(several.iter().map(shape).collect())),
    };
    let written: Vec<_> = layout
        .outputs()
        .map(|at| &signature.parameters[at])
        .map(|it| (it.name.as_str().into(), shape(&it.ty)))
        .collect();
    if written.is_empty() {
        result
    } else {
        Some(Wit::Record(result.map(|ty| ("ret".into(), ty)).into_iter().chain(written).collect()))
    }
}

/// The variables of `setup` that hold a handle.
pub(super) fn handles_of_setup(plan: &Plan) -> impl Iterator<Item = (&String, Slot, Wit)> {
    let named = if let Guest::Component(component) = &*plan.guest { &component.named_types[..] } else { &[] };
    plan.script.variables.iter().filter_map(|(name, slot, ty)| {
        let shape = match if let Type::Option(inner) = ty { inner } else { ty } {
            Type::CoreHandle(kind) => ValueType::Handle(kind.clone()).shape(0, true),
            handle @ Type::Handle(_) => named.iter().find(|(_, own)| own.ty() == *handle)?.1.clone(),
            _ => return None,
        };
        Some((name, *slot, shape))
    })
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
    contract.layout.parameters.iter().any(|parameter| parameter.buffer.is_some_and(|buffer| buffer.needs_allocator))
}

fn handles_in(ty: &Wit) -> Vec<&Wit> {
    if matches!(ty, Wit::Handle { .. }) { vec![ty] } else { ty.parts().into_iter().flat_map(handles_in).collect() }
}

/// The first thing in every value of `ty` that is neither generated nor among `made`.
fn lacking<'t>(ty: &'t Wit, made: &[Wit]) -> Option<&'t Wit> {
    match ty {
        Wit::Handle { .. } => (!made.iter().any(|made| made.ty() == ty.ty())).then_some(ty),
        Wit::Opaque(_) => (*ty != Wit::CORE_REFERENCE).then_some(ty),
        Wit::Record(_) | Wit::Tuple(_) => ty.parts().into_iter().find_map(|part| lacking(part, made)),
        _ => None,
    }
}

/// Every target of a plan, and a warning for each contracted export that is none, if it is wanted.
pub(super) fn of(plan: &Plan, is_wanted: impl Fn(&String) -> bool) -> (Vec<FuzzTarget>, Vec<Diagnostic>) {
    let contracted = plan.contracts.iter_enumerated().filter(|(_, contract)| {
        // Of a spec's contract and the guest's own, the one by whose signature a step calls.
        contract.span.is_some()
            && !contract.is_bundled
            && contract.callee.is_some_and(|it| Arc::ptr_eq(&plan.callees[it].layout, &contract.layout))
    });
    let exports: Vec<_> =
        contracted.filter_map(|(index, contract)| Some((index, contract, contract.callee?))).collect();
    let allocator =
        plan.allocator.iter().flat_map(|allocator| [&allocator.alloc, &allocator.free, &allocator.stack]).flatten();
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
        } else if passes_buffers(contract) && plan.allocator.as_ref().is_none_or(|it| it.alloc.is_none()) {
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
    let (mut targets, mut made) = (Vec::new(), Vec::from_iter(handles_of_setup(plan).map(|(.., ty)| ty)));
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
    let is_dropped = |ty: &&Wit| {
        let is_given = |target: &FuzzTarget| target.result.iter().flat_map(handles_in).any(|own| own == *ty);
        matches!(*plan.guest, Guest::Component(_)) && targets.iter().any(is_given)
    };
    let drops: Vec<_> = made.iter().filter(is_dropped).map(FuzzTarget::of_drop).collect();
    targets.extend(drops);
    targets.extend((0..plan.script.scenarios.len()).filter_map(|index| FuzzTarget::of_scenario(plan, index)));
    (targets, warnings)
}
