//! What a spec does in a host's place: the handles that it makes, and the answers that it leaves to the search.

use super::{Contract, Plan};
use crate::abi::{Abi, Resource, Wit};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expr::tree::{Node, Op};
use crate::expr::{Builtin, Type};
use crate::guest::Guest;
use crate::guest::component::is_wasi;
use std::collections::HashSet;
use std::sync::Arc;

fn is_of_wasi(resource: &Resource) -> bool {
    resource.interface.as_deref().is_some_and(is_wasi)
}

fn imported_resources(plan: &Plan) -> &[Arc<Resource>] {
    if let Guest::Component(component) = &*plan.guest { &component.imported_resources } else { &[] }
}

/// The type of what `any()` gives in a contract's stub, if it uses that.
fn generated(plan: &Plan, contract: &Contract) -> Option<Wit> {
    match &contract.layout.abi {
        _ if !contract.uses_any() => None,
        Abi::Component(function) => function.result.clone(),
        Abi::Core(signature) | Abi::Procedure(signature) => {
            Some(Wit::Tuple(signature.results.iter().map(|ty| ty.shape(plan.address_bits(), true)).collect()))
        }
    }
}

pub(super) fn made_resources(plan: &Plan) -> Vec<Arc<Resource>> {
    if imported_resources(plan).is_empty() {
        return Vec::new();
    }
    let named: HashSet<_> =
        plan.nodes().filter_map(|node| if let Op::New(name) = &node.op { Some(&**name) } else { None }).collect();
    let answers: Vec<_> = plan.contracts.iter().filter_map(|contract| generated(plan, contract)).collect();
    let is_made = |own: &&Arc<Resource>| {
        let is_own = |part: &Wit| matches!(part, Wit::Handle { resource, .. } if resource == *own);
        named.contains(&*own.full_name()) || answers.iter().any(|ty| ty.any(&is_own))
    };
    imported_resources(plan).iter().filter(|resource| !is_of_wasi(resource)).filter(is_made).cloned().collect()
}

pub(super) fn check(plan: &Plan) -> Diagnostics {
    let mut errors = Diagnostics::default();
    errors.extend(plan.contracts.iter().filter_map(|contract| ungenerated(plan, contract)));
    let answered: HashSet<_> = plan.contracts.iter().filter(|it| it.uses_any()).map(|it| &*it.label).collect();
    // The engine gives such a handle a new number each time that it is passed.
    let foreign = imported_resources(plan).iter().filter(|resource| !plan.made_resources.contains(resource));
    let foreign: HashSet<_> = foreign.map(|it| it.full_name()).chain(["stream", "future"].map(str::to_owned)).collect();
    let is_foreign = |ty: &Type| matches!(ty, Type::Handle(name) if foreign.contains(&**name));
    for node in plan.nodes() {
        let error = |message: &str| Diagnostic::at(&node.span, message);
        errors.extend(match &node.op {
            Op::New(_) if is_foreign(&node.ty) => Some(error("only WASI itself can make a handle of this resource")),
            Op::Answer(label) if !answered.contains(&**label) => {
                Some(error("the stub of this import does not use `any()`, so nothing would take the answer"))
            }
            _ if matches!(*plan.guest, Guest::Component(_)) && compares(node, &is_foreign) => Some(
                error("these handles are the host's own, so they cannot be compared or be keys")
                    .help("those of the guest's resources can, and so can those that a stub makes with `new`"),
            ),
            _ => None,
        });
    }
    errors
}

/// Whether it has to tell apart two values of a type that passes `test`.
fn compares(node: &Node, test: &impl Fn(&Type) -> bool) -> bool {
    let is_comparison =
        matches!(node.op, Op::Compare(_) | Op::In | Op::Builtin(Builtin::IndexOf | Builtin::Unique | Builtin::Subset));
    let is_keyed = |ty: &Type| matches!(ty, Type::Map(key, _) if test(key));
    node.ty.any(&is_keyed) || (is_comparison && node.operands.iter().take(2).all(|operand| operand.ty.any(test)))
}

fn ungenerated(plan: &Plan, contract: &Contract) -> Option<Diagnostic> {
    let is_obstacle = |part: &Wit| match part {
        Wit::Handle { resource, .. } => !plan.made_resources.contains(resource),
        other => matches!(other, Wit::Opaque(_)) && *other != Wit::CORE_REFERENCE,
    };
    let place = contract.stub.as_ref()?.any.as_ref()?;
    let message =
        "`any` cannot make a stream, a future, or a handle of WASI or of a core module, and this result has one";
    generated(plan, contract)?.any(&is_obstacle).then(|| Diagnostic::at(place, message))
}
