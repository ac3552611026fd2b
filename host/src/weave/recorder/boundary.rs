//! The ways into a module, numbered alike for the recorder and for the replay.

use crate::guest::module::Module;
use anyhow::{Result, bail, ensure};
use std::collections::HashMap;
use wasmparser::{ExternalKind, Operator, Parser, Payload, ValType};

/// A function that JavaScript can call.
pub(crate) struct Entry {
    pub function: u32,
    pub way: Way,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    /// With its position among the exports. A table may hold it too.
    Export(usize),
    Table,
    Start,
}

pub(crate) struct Boundary {
    pub entries: Vec<Entry>,
    /// By function, the entry that a reference to it leads to.
    pub references: HashMap<u32, usize>,
    /// The types of what JavaScript may put in a table for the guest to call, as `type_text` has them.
    pub callback_types: Vec<String>,
}

/// A letter for each parameter, a colon, and one for each result. `None` if a recording cannot hold such values.
pub(crate) fn type_text(parameters: &[ValType], results: &[ValType]) -> Option<String> {
    let letters = |types: &[ValType]| types.iter().map(|ty| type_letter(*ty)).collect::<Option<String>>();
    Some(format!("{}:{}", letters(parameters)?, letters(results)?))
}

pub(crate) fn type_letter(ty: ValType) -> Option<char> {
    match ty {
        ValType::I32 => Some('i'),
        ValType::I64 => Some('j'),
        ValType::F32 => Some('f'),
        ValType::F64 => Some('d'),
        ValType::EXTERNREF => Some('e'),
        _ => None,
    }
}

pub(super) fn function_type_text(guest: &Module, function: u32) -> Result<String> {
    let own = guest.function(function);
    match type_text(&own.parameters, &own.results) {
        Some(text) => Ok(text),
        None => {
            bail!("its function {function} passes a vector, or a reference that is no externref, to or from its host")
        }
    }
}

impl Boundary {
    pub(crate) fn of(guest: &Module) -> Result<Boundary> {
        let (mut entries, mut names) = (Vec::new(), HashMap::<u32, Vec<usize>>::new());
        // JavaScript cannot call such a function.
        let has_vectors = |function: u32| {
            let own = guest.function(function);
            own.parameters.iter().chain(&own.results).any(|ty| *ty == ValType::V128)
        };
        for (position, export) in guest.exports.iter().enumerate() {
            if export.kind == ExternalKind::Func && !has_vectors(export.index) {
                names.entry(export.index).or_default().push(entries.len());
                entries.push(Entry { function: export.index, way: Way::Export(position) });
            }
        }
        let mut references = HashMap::new();
        for &function in guest.referenced_functions().iter().filter(|&&it| guest.shares_functions && !has_vectors(it)) {
            if let Some(&[only]) = names.get(&function).map(Vec::as_slice) {
                references.insert(function, only);
            } else {
                references.insert(function, entries.len());
                entries.push(Entry { function, way: Way::Table });
            }
        }
        entries.extend(guest.start.map(|function| Entry { function, way: Way::Start }));
        let mut callback_types = Vec::new();
        for payload in Parser::new(0).parse_all(&guest.bytes) {
            let Payload::TypeSection(groups) = payload? else { continue };
            for group in groups {
                for ty in group?.into_types() {
                    if let wasmparser::CompositeInnerType::Func(ty) = &ty.composite_type.inner {
                        callback_types.extend(type_text(ty.params(), ty.results()));
                    }
                }
            }
        }
        Ok(Boundary { entries, references, callback_types })
    }
}

/// The error says why a recording could not hold all that the guest is given.
pub(crate) fn check_recordable(guest: &Module) -> Result<()> {
    ensure!(
        !guest.has_shared_memory(),
        "it has a shared memory, and threads cannot be recorded; build it without threads"
    );
    ensure!(guest.memory_count <= 1, "it has more than one memory");
    ensure!(guest.address_type != Some(ValType::I64), "it has a 64-bit memory");
    let is_atomic = |operator: Operator| super::super::purity::is_atomic_write(&operator);
    ensure!(
        !guest.defined_functions().any(|function| guest.operators(function).any(is_atomic)),
        "it makes atomic writes, and threads cannot be recorded; build it without threads"
    );
    // JavaScript gives both the same function, which could not tell how it was called.
    let mut types = HashMap::new();
    for import in &guest.imports {
        let Some(function) = import.function else { continue };
        let text = function_type_text(guest, function)?;
        let first = types.entry((&import.module, &import.name)).or_insert(text.clone());
        ensure!(*first == text, "it imports `{}` with two types", import.dotted_name());
    }
    for entry in Boundary::of(guest)?.entries {
        function_type_text(guest, entry.function)?;
    }
    let imported_globals = guest.imports.iter().filter(|import| import.kind == ExternalKind::Global).count();
    ensure!(
        guest.globals[..imported_globals].iter().all(|ty| type_letter(*ty).is_some()),
        "it imports a global that is a vector, or a reference that is no externref"
    );
    Ok(())
}
