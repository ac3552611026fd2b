//! The custom sections of a module that checks itself.

use super::additions::Extra;
use super::functions::Functions;
use super::routes::Role;
use super::wrapper::counters::Counted;
use crate::catalog::{as_field, record_of};
use crate::guest::module::{COUNT_EXPORT, WOVEN_SECTION, WovenProperty, WovenSection};
use crate::limits::{RECORD_BYTES, check_size};
use anyhow::{Context, Result};
use std::collections::HashMap;
use wasm_encoder::{CustomSection, IndirectNameMap, NameMap, NameSection};
use wasmparser::{BinaryReader, Name, NameSectionReader};

/// Whether a section holds offsets into the code, which weaving moves.
pub(super) fn is_made_stale(name: &str) -> bool {
    [".debug_", "metadata.code.", "reloc."].iter().any(|prefix| name.starts_with(prefix))
        || matches!(name, "sourceMappingURL" | "external_debug_info" | "linking")
}

/// The catalog of the woven clauses, and the key to their counts.
pub(super) fn properties(functions: &Functions) -> Result<[CustomSection<'static>; 2]> {
    let (plan, counted) = (functions.plan, &functions.counters.counted);
    let mut records = Vec::new();
    for Counted { assertion, .. } in counted.values() {
        let record = record_of(assertion);
        check_size(record.len() as u64, RECORD_BYTES).with_context(|| {
            format!("{}: the clause's record cannot be written; give it a short name", assertion.location)
        })?;
        records.extend(record);
    }
    let key = WovenSection {
        version: WovenSection::VERSION,
        properties: counted
            .iter()
            .map(|(id, counted)| WovenProperty {
                id: as_field(id),
                traps: counted.traps,
                text: counted.assertion.text().to_owned(),
                raises: counted.is_raises,
                vacuous: counted.assertion.is_vacuous(),
            })
            .collect(),
        waivers: plan.waivers.iter().map(|(id, reason)| (as_field(id), reason.clone())).collect(),
    };
    Ok([("proviso.catalog", records), (WOVEN_SECTION, serde_json::to_vec(&key)?)]
        .map(|(name, data)| CustomSection { name: name.into(), data: data.into() }))
}

/// The original's names, which a moved body keeps, and names for what was added.
pub(super) fn names(functions: &Functions, original: &[u8]) -> NameSection {
    let (mut section, mut own_names, mut locals) = (NameSection::new(), HashMap::new(), HashMap::new());
    for subsection in NameSectionReader::new(BinaryReader::new(original, 0)).map_while(Result::ok) {
        match subsection {
            Name::Module { name, .. } => section.module(name),
            Name::Function(map) => {
                own_names.extend(map.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name)))
            }
            Name::Local(map) => {
                locals.extend(map.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.names)))
            }
            _ => {}
        }
    }
    let (plan, mut names, mut local_names) = (functions.plan, NameMap::new(), IndirectNameMap::new());
    let name_of = |function: &u32| own_names.get(function).map(|name| (*name).to_owned());
    for (index, role) in (0..).zip(&functions.routes.roles) {
        let (function, fallback) = match *role {
            Role::Body(function) | Role::Thunk { import: function, .. } => (function, None),
            Role::Wrapper { contract, .. } => {
                (plan.contracts[contract].function, Some(plan.contracts[contract].label.clone()))
            }
            Role::Import | Role::Allocator { .. } => (index, None),
        };
        name_of(&function).or(fallback).iter().for_each(|name| names.append(index, name));
        let shared =
            if matches!(role, Role::Body(_)) { usize::MAX } else { plan.module().function(function).parameters.len() };
        if let Some(own) = locals.get(&function) {
            let mut map = NameMap::new();
            own.clone()
                .into_iter()
                .map_while(Result::ok)
                .filter(|naming| (naming.index as usize) < shared)
                .for_each(|naming| map.append(naming.index, naming.name));
            local_names.append(index, &map);
        }
    }
    let extras = functions.additions.functions.iter().map(|extra| match extra {
        Extra::Trap { name, .. } => Some(name.clone()),
        Extra::Unchecked(function) => name_of(function),
        _ => None,
    });
    for (index, name) in (functions.additions.first_function..).zip(extras.chain([Some(COUNT_EXPORT.to_owned())])) {
        name.iter().for_each(|name| names.append(index, name));
    }
    section.functions(&names);
    section.locals(&local_names);
    copy_later_subsections(original, &mut section);
    section
}

/// Those after the labels name types, globals and the like, whose indices have not changed.
fn copy_later_subsections(original: &[u8], section: &mut NameSection) -> Option<()> {
    const LABELS: u8 = 3;
    let mut reader = BinaryReader::new(original, 0);
    loop {
        let (id, size) = (reader.read_u8().ok()?, reader.read_var_u32().ok()?);
        let content = reader.read_bytes(size as usize).ok()?;
        if id > LABELS {
            section.raw(id, content);
        }
    }
}
