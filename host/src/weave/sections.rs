//! Puts a woven module's sections together.

use super::functions::Functions;
use super::routes::Routes;
use super::{Mode, Shadow, custom};
use crate::guest::module::COUNT_EXPORT;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Error, Reencode};
use wasm_encoder::{
    ConstExpr, CustomSection, ElementSection, ExportKind, ExportSection, GlobalSection, GlobalType, ImportSection,
    MemorySection, MemoryType, Module, RawSection, RefType, SectionId, StartSection, TableSection, TypeSection,
    ValType,
};
use wasmparser::{ExternalKind, Parser, Payload};

struct Redirect<'a>(&'a Routes);

impl Reencode for Redirect<'_> {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, Error> {
        Ok(self.0.entry(function))
    }
}

/// With one thread, a shared memory differs from another only in its waits, and the host can read it as bytes.
struct Unshare;

impl Reencode for Unshare {
    type Error = Infallible;

    fn memory_type(&mut self, ty: wasmparser::MemoryType) -> Result<MemoryType, Error> {
        Ok(MemoryType { shared: false, ..reencode::utils::memory_type(self, ty) })
    }
}

/// Also gives the names of the custom sections that weaving made stale. A module for our own host gets
/// no custom section, since its backtraces are read against the original.
pub(super) fn encode(functions: &Functions) -> Result<(Vec<u8>, Vec<String>)> {
    let (guest, is_standalone) = (functions.plan.module(), functions.mode == Mode::Standalone);
    let mut redirect = Redirect(functions.routes);
    let (mut types, mut tables, mut globals, mut elements) =
        (TypeSection::new(), TableSection::new(), GlobalSection::new(), ElementSection::new());
    let (mut module, mut unchanged, mut customs, mut stale, mut names) =
        (Module::new(), HashMap::new(), Vec::new(), Vec::new(), &[][..]);
    let adds_memories = functions.routes.probes.is_some() || functions.routes.shadow.is_some();
    let (mut imports, mut memories) = (ImportSection::new(), MemorySection::new());
    for payload in Parser::new(0).parse_all(&guest.bytes) {
        match payload? {
            Payload::TypeSection(section) => redirect.parse_type_section(&mut types, section)?,
            Payload::ImportSection(section) if guest.imports_shared_memory => {
                Unshare.parse_import_section(&mut imports, section)?
            }
            Payload::MemorySection(section) if guest.has_shared_memory() || adds_memories => {
                Unshare.parse_memory_section(&mut memories, section)?
            }
            Payload::TableSection(section) => redirect.parse_table_section(&mut tables, section)?,
            Payload::GlobalSection(section) => redirect.parse_global_section(&mut globals, section)?,
            Payload::ElementSection(section) => redirect.parse_element_section(&mut elements, section)?,
            Payload::CustomSection(section) if is_standalone => {
                let copy = CustomSection { name: section.name().into(), data: section.data().into() };
                match section.name() {
                    "name" => names = section.data(),
                    // Its contracts are in the code now.
                    "proviso.spec" => {}
                    // A loader looks for this one first.
                    "dylink.0" => _ = module.section(&copy),
                    name if custom::is_made_stale(name) => stale.push(name.to_owned()),
                    _ => customs.push(copy),
                }
            }
            other => unchanged.extend(other.as_section()),
        }
    }
    append(functions, &mut types, &mut globals);
    if let Some(probes) = &functions.routes.probes {
        memories.memory(probes.memory_type());
    }
    if functions.routes.shadow.is_some() {
        memories.memory(Shadow::memory_type());
    }
    let copy = |module: &mut Module, id: SectionId| {
        if let Some(range) = unchanged.get(&id.into()) {
            module.section(&RawSection { id: id.into(), data: &guest.bytes[range.clone()] });
        }
    };
    module.section(&types);
    copy(&mut module, SectionId::Import);
    if !imports.is_empty() {
        module.section(&imports);
    }
    module.section(&functions.types).section(&tables);
    copy(&mut module, SectionId::Memory);
    if !memories.is_empty() {
        module.section(&memories);
    }
    copy(&mut module, SectionId::Tag);
    module.section(&globals).section(&exports(functions)?);
    if let Some(start) = guest.start.filter(|_| is_standalone) {
        module.section(&StartSection { function_index: functions.routes.entry(start) });
    }
    module.section(&elements);
    copy(&mut module, SectionId::DataCount);
    module.section(&functions.code);
    copy(&mut module, SectionId::Data);
    if is_standalone {
        module.section(&custom::names(functions, names));
        customs.iter().chain(&custom::properties(functions)?).for_each(|section| _ = module.section(section));
    }
    Ok((module.finish(), stale))
}

fn append(functions: &Functions, types: &mut TypeSection, globals: &mut GlobalSection) {
    functions.additions.types.iter().for_each(|ty| types.ty().func_type(ty));
    for &(val_type, initial) in &functions.additions.globals {
        let initial = match val_type {
            ValType::Ref(RefType { heap_type, .. }) => ConstExpr::ref_null(heap_type),
            ValType::I64 => ConstExpr::i64_const(0),
            ValType::F64 => ConstExpr::f64_const(0.0.into()),
            ValType::V128 => ConstExpr::v128_const(0),
            _ => ConstExpr::i32_const(initial),
        };
        globals.global(GlobalType { val_type, mutable: true, shared: false }, &initial);
    }
}

fn exports(functions: &Functions) -> Result<ExportSection> {
    let Functions { plan, routes, map, additions, .. } = functions;
    let (guest, mut exports) = (plan.module(), ExportSection::new());
    let mut reachable = BTreeSet::new();
    for export in &guest.exports {
        let index = match routes.boundary.get(&export.name) {
            Some(&wrapper) => {
                // Being exported may be all that allowed a `ref.func` of it.
                reachable.extend(
                    (functions.mode != Mode::Standalone || guest.is_used_inside(export.index)).then_some(export.index),
                );
                wrapper
            }
            None if export.kind == ExternalKind::Func => routes.entry(export.index),
            None => export.index,
        };
        exports.export(&export.name, Redirect(routes).export_kind(export.kind)?, index);
    }
    if functions.mode == Mode::Standalone {
        exports.export(COUNT_EXPORT, ExportKind::Func, map.origins.len() as u32 - 1);
    } else {
        // Clauses call pure internal functions.
        reachable.extend(
            plan.callees
                .iter()
                .filter(|callee| callee.export.is_none() && !callee.layout.is_procedure())
                .map(|callee| callee.function),
        );
        if let Some(start) = guest.start {
            exports.export(&map.start(), ExportKind::Func, routes.entry(start));
        }
        if routes.probes.is_some() {
            exports.export(&map.probe_memory(), ExportKind::Memory, guest.memory_count);
        }
        if let Some(shadow) = &routes.shadow {
            exports.export(&map.shadow_memory(), ExportKind::Memory, shadow.memory);
        }
        if guest.address_type.is_some() {
            exports.export(&map.memory(), ExportKind::Memory, 0);
        }
        let mut read = routes.undone.globals_set.clone();
        if !plan.memory.all().is_empty() {
            read.extend(&guest.memory_layout().address_globals);
        }
        for global in read.into_iter().chain(additions.first_global..additions.next_global()) {
            exports.export(&map.global(global), ExportKind::Global, global);
        }
    }
    for function in reachable {
        exports.export(&map.function(function), ExportKind::Func, routes.entry(function));
    }
    Ok(exports)
}
