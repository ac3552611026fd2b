//! What is particular to a component's plan: its own types, and the parts of a spec that cannot apply to it.

use super::select::{Subject, Written};
use crate::abi::{Layout, TypeScope};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::component::{Component, forwarding_obstacle};
use crate::spec::{Calls, Document, Section};

/// A `signature` can only rename the parameters, since the types are the component's.
pub(super) fn layout(
    component: &Component,
    types: &TypeScope,
    subject: &Subject,
    written: Option<Written>,
    errors: &mut Diagnostics,
) -> Layout {
    let function = component.function(subject.function);
    let mut layout = Layout::of_component(function);
    let Some(contract) = written.map(|won| won.contract) else { return layout };
    let is_stubbed = subject.winners.iter().any(|won| won.contract.stub.is_some());
    if let Some(why) = forwarding_obstacle(function).filter(|_| subject.section == Section::Imports && !is_stubbed) {
        let message = format!("the calls of `{}` cannot be checked unless a `stub` answers them: {why}", subject.name);
        errors.push(Diagnostic::at(&contract.name.place, message));
    }
    let Some((text, written)) =
        contract.signature.as_ref().and_then(|text| Some((text, errors.keep(types.parse_signature(text, true))?)))
    else {
        return layout;
    };
    let as_wit = |ty: &crate::abi::ValueType| ty.to_string().replace("bytes", "list<u8>");
    let written_types =
        written.parameter_types().map(as_wit).chain(["->".to_owned()]).chain(written.results.iter().map(as_wit));
    let own_types = layout
        .parameters
        .iter()
        .map(|p| p.declared.clone())
        .chain(["->".to_owned()])
        .chain(function.result.iter().map(ToString::to_string));
    if written_types.eq(own_types) {
        layout.parameters.iter_mut().zip(written.parameters).for_each(|(own, written)| own.name = written.name);
    } else {
        let error = Diagnostic::at(&text.place, format!("this signature does not fit `{}`", subject.name));
        errors.push(
            error.label(format!("it is {function}")).help("a component has its own types, so it needs no `signature`"),
        );
    }
    layout
}

pub(super) fn refuse_what_cannot_apply(documents: &[&Document], errors: &mut Diagnostics) {
    let inner_calls =
        "`calls = \"all\"` cannot be kept for a component: only the calls across its boundary can be checked";
    for document in documents {
        if let Some(alloc) = document.alloc.as_ref().or(document.stack.as_ref()) {
            errors.push(Diagnostic::at(
                &alloc.place,
                "`[memory]` is for core modules: a component allocates its own arguments",
            ));
        }
        let contracts = document.contracts.iter().filter(|contract| contract.section == Section::Functions);
        for (_, place) in contracts
            .map(|contract| &contract.calls)
            .chain([&document.calls])
            .flatten()
            .filter(|(calls, _)| *calls == Calls::All)
        {
            errors.push(Diagnostic::at(place, inner_calls));
        }
    }
}
