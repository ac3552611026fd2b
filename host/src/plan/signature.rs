//! Where a function's signature comes from, and the slots that it gives a call.

use super::select::{Subject, Written};
use crate::abi::{Parameter, Signature, TypeScope, ValueType};
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::IntType;
use crate::expr::syntax::is_identifier;
use crate::guest::module::{Module, Passing, SourceSignature, SourceType};
use std::sync::Arc;
use wasmparser::ValType;

/// The contract's own, or else one embedded in the guest, or else what the guest reveals. `None` if
/// the one that is written cannot be read.
pub(super) fn resolve(
    guest: &Module,
    types: &TypeScope,
    subject: &Subject,
    written: Option<Written>,
    errors: &mut Diagnostics,
) -> Option<Signature> {
    let embedded = subject.winners.iter().chain(&subject.matches).filter(|other| other.is_embedded);
    let Some(text) = written.iter().chain(embedded).find_map(|written| written.contract.signature.as_ref()) else {
        return Some(infer_signature(guest, subject.function));
    };
    let mut signature = errors.keep(types.parse_signature(text, true))?;
    errors.keep(check_fit(&mut signature, text, guest, subject));
    if guest.has_rust_symbol(subject.function) {
        signature.leave_upper_bits_open();
    }
    Some(signature)
}

/// Whether a signature could be a function's.
pub(super) fn fits(guest: &Module, types: &TypeScope, text: &Arc<Text>, function: u32) -> bool {
    let (function, address) = (guest.function(function), guest.address_type.unwrap_or(ValType::I32));
    types.parse_signature(text, true).is_ok_and(|mut it| it.fit_to(&function.parameters, &function.results, address))
}

fn is_carried_by(ty: &ValueType, core: &[ValType], guest: &Module) -> bool {
    matches!((&ty.flat()[..], core), ([part], [core]) if part.is(*core, guest.address_type.unwrap_or(ValType::I32)))
}

fn check_fit(signature: &mut Signature, text: &Arc<Text>, guest: &Module, subject: &Subject) -> Result<(), Diagnostic> {
    let function = guest.function(subject.function);
    if !signature.fit_to(&function.parameters, &function.results, guest.address_type.unwrap_or(ValType::I32)) {
        let message = format!("this signature does not fit `{}`", subject.name);
        let wasm_type = format!("its wasm type is {}", bare_signature(guest, subject.function));
        return Err(Diagnostic::at(&text.place, message).label(wasm_type).note(
            "note",
            "`bytes`, `string`, `list` and `json` are an address and a length; other values in memory are an address",
        ));
    }
    match signature.types().find(|ty| ty.is_buffer()) {
        Some(buffer) if guest.address_type.is_none() => {
            Err(Diagnostic::at(&text.place, format!("`{buffer}` needs a memory, and the guest has none")))
        }
        _ => Ok(()),
    }
}

/// From DWARF, then the name section, then the wasm type alone.
pub(crate) fn infer_signature(guest: &Module, function: u32) -> Signature {
    let function = guest.behind_shim(function);
    let mut signature = bare_signature(guest, function);
    let core = guest.function(function);
    let source = guest.source_signature(function).filter(|source| lines_up(source, guest, function));
    for position in 0..signature.parameters.len() {
        let declared = source.filter(|source| is_certain(source, position)).map(|it| &it.parameters[position]);
        let candidates =
            [declared.and_then(|declared| declared.name.as_deref()), guest.parameter_name(function, position)];
        // A name that clauses need, or that could be another parameter's, stays `argN`.
        let is_free = |name: &&str| {
            !matches!(*name, "" | "it" | "ret") && signature.parameters.iter().all(|other| other.name != *name)
        };
        let is_plain =
            |name: &&str| is_identifier(name) || !name.contains(|c: char| c.is_control() || c.is_ascii_digit());
        if let Some(name) = candidates.into_iter().flatten().filter(is_plain).find(is_free) {
            signature.parameters[position].name = name.to_owned();
        }
        if let Some(ty) = declared.and_then(|declared| value_type(declared.ty)) {
            // A caller may pass anything for a parameter that is never used.
            let is_dead = declared.is_some_and(|declared| declared.passing == Passing::Unused);
            signature.parameters[position].ty = match ty {
                ValueType::Bool | ValueType::Char if is_dead && guest.is_used_inside(function) => continue,
                ty if is_dead && guest.is_used_inside(function) => ty.with_open_upper_bits(),
                ty => ty,
            };
        }
    }
    if let Some(result) =
        source.and_then(|source| value_type(source.result?)).filter(|ty| is_carried_by(ty, &core.results, guest))
    {
        signature.results = vec![result];
    }
    // DWARF does not say which of its ABIs a Rust function has.
    if source.is_some_and(|source| source.is_rust) {
        signature.leave_upper_bits_open();
    }
    signature
}

/// Where it sees every call, the optimiser may pass what a pointer points to in its place, or several such values,
/// and leave DWARF as it was.
fn is_certain(source: &SourceSignature, position: usize) -> bool {
    let is_confirmed = |position: usize| match source.parameters[position].passing {
        Passing::Local(local) => local as usize == position,
        other => other == Passing::Spilled,
    };
    let is_replaceable =
        |position: usize| matches!(source.parameters[position].ty, SourceType::Pointer | SourceType::Other);
    let doubtful: Vec<_> = (0..source.parameters.len()).filter(|&position| !is_confirmed(position)).collect();
    source.is_exported
        || is_confirmed(position)
        || (doubtful.len() == 1 && !is_replaceable(position))
        || !doubtful.into_iter().any(is_replaceable)
}

/// Whether each source parameter is one wasm parameter. An ABI may split, drop or add some.
fn lines_up(source: &SourceSignature, guest: &Module, function: u32) -> bool {
    let core = guest.function(function);
    let returns_through_memory = source.result.is_some() && core.results.is_empty();
    let others = source.parameters.iter().filter(|parameter| value_type(parameter.ty).is_none()).count();
    // With two aggregates, one that is split and one that is dropped would cancel out.
    source.parameters.len() == core.parameters.len()
        && others + usize::from(returns_through_memory) <= 1
        && source
            .parameters
            .iter()
            .zip(&core.parameters)
            .all(|(parameter, core)| value_type(parameter.ty).is_none_or(|ty| is_carried_by(&ty, &[*core], guest)))
}

fn value_type(source: SourceType) -> Option<ValueType> {
    Some(match source {
        SourceType::Int { signed, bytes: bytes @ (1 | 2 | 4 | 8) } => {
            ValueType::Int(IntType { signed, bits: bytes as u32 * 8 })
        }
        SourceType::Float { bytes: 4 } => ValueType::F32,
        SourceType::Float { bytes: 8 } => ValueType::F64,
        SourceType::Bool => ValueType::Bool,
        SourceType::Char => ValueType::Char,
        SourceType::Pointer => ValueType::Pointer,
        _ => return None,
    })
}

fn bare_signature(guest: &Module, function: u32) -> Signature {
    let function = guest.function(function);
    let parameter =
        |(position, core): (usize, &ValType)| Parameter::new(format!("arg{position}"), ValueType::of_core(*core));
    Signature {
        parameters: function.parameters.iter().enumerate().map(parameter).collect(),
        results: function.results.iter().copied().map(ValueType::of_core).collect(),
        ..Signature::default()
    }
}
