//! The spec under which a guest that has none is searched.

use super::starter::string;
use super::{first_spec, memory};
use crate::abi::ValueType;
use crate::guest::Guest;
use crate::guest::module::Module;
use crate::plan::{self, Contract, Plan, Request, infer_signature};
use crate::spec::{Document, MemoryCheck};
use anyhow::Result;
use std::path::Path;
use std::sync::Arc;

pub(crate) struct Audit {
    pub spec: Arc<Document>,
    /// The exports that are not driven, each with why.
    pub left_out: Vec<(String, &'static str)>,
    pub refused_checks: Vec<(MemoryCheck, String)>,
}

/// What `init` prints, less the functions for which nothing says what a valid input is. `bare` has no spec.
pub(crate) fn audit(bare: &Plan, guest: &Path) -> Result<Audit> {
    let name = guest.file_stem().unwrap_or_default().to_string_lossy();
    let text = match &*bare.guest {
        // A harness has a contract already, unless a spec writes one.
        Guest::Module(module) if module.is_harness() => memory::with_checks("version = 1\n".to_owned(), bare),
        _ => first_spec(bare, guest, None)?,
    };
    let specs = [Arc::new(Document::parse(&name, &text))];
    let plan = plan::build(Ok(bare.guest.clone()), &Request { specs: &specs, ..Request::default() })?;
    let mut left_out = Vec::new();
    if let Guest::Module(module) = &*plan.guest {
        let is_embedded = |function| bare.contracts.iter().any(|it| it.function == function);
        let written = plan.contracts.iter().filter(|it| it.callee.is_some() && it.span.is_some() && !it.is_bundled);
        for contract in written.filter(|it| !is_embedded(it.function) && !it.layout.is_procedure()) {
            left_out
                .extend(doubt(module, contract, specs[0].toolchain.is_some()).map(|why| (contract.label.clone(), why)));
        }
    }
    let skipped: Vec<_> = left_out.iter().map(|(name, _)| string(name)).collect();
    let spec = Arc::new(Document::parse(&name, &format!("{text}\n[fuzz]\nskip = [{}]\n", skipped.join(", "))));
    let refused = plan.possible_memory_checks().into_iter().filter_map(|(check, why)| Some((check, why?)));
    Ok(Audit { spec, left_out, refused_checks: refused.collect() })
}

/// Why a value of the function's types might not be a valid input. `has_glue` if a toolchain gave those types.
fn doubt(module: &Module, contract: &Contract, has_glue: bool) -> Option<&'static str> {
    let (signature, function) = (contract.layout.signature(), module.behind_shim(contract.function));
    let takes = |test: fn(&ValueType) -> bool| signature.parameter_types().any(|ty| has_part(ty, test));
    let is_core = signature.to_string() == infer_signature(module, contract.function).to_string();
    if module.address_type.is_none()
        || (signature.parameters.iter().all(|it| it.ty.is_scalar())
            && module.only_computes(function)
            && !module.moves_the_stack(function))
    {
        None
    } else if is_core && (module.is_from_text || module.source_signature(function).is_none()) {
        Some("only the wasm types are known, and a number may be an address")
    } else if takes(|ty| matches!(ty, ValueType::Pointer))
        || (!has_glue && takes(|ty| matches!(ty, ValueType::PointerTo(_))))
    {
        Some("nothing says how much a pointer must point to")
    } else if takes(|ty| matches!(ty, ValueType::Js { .. })) {
        Some("nothing says which JavaScript values are meant")
    } else if !has_glue && takes(|ty| matches!(ty, ValueType::Int(_))) {
        Some("a number may be an index or a length, whose range nothing gives")
    } else if !has_glue && signature.parameters.is_empty() && signature.results.is_empty() {
        Some("nothing says when it may be called")
    } else {
        None
    }
}

/// The items of a list are data, and so are not looked into for numbers.
fn has_part(ty: &ValueType, test: fn(&ValueType) -> bool) -> bool {
    let is_data = matches!(ty, ValueType::List(item) if matches!(**item, ValueType::Int(_)));
    test(ty)
        || (!is_data
            && !matches!(ty, ValueType::Bytes | ValueType::String | ValueType::CString)
            && ty.parts().iter().any(|part| has_part(part, test)))
}
