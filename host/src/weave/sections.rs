//! Writes the woven module's sections. Custom sections are left out: what they say of indices and
//! offsets is stale, and backtraces are read against the original.

use super::routes::{Role, Routes};
use super::{Added, HOOK_WORDS, Origin, WovenMap, body, wrapper};
use crate::plan::Plan;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType,
    HeapType, Module, RawSection, RefType, SectionId, TableSection, TypeSection, ValType,
};
use wasmparser::{ExternalKind, Parser, Payload};

struct Redirect<'a>(&'a Routes);

impl Reencode for Redirect<'_> {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, Error> {
        Ok(self.0.entry(function))
    }
}

pub(super) fn encode(plan: &Plan, routes: &Routes, map: &mut WovenMap) -> Result<Vec<u8>> {
    let original = &plan.module().bytes;
    let mut redirect = Redirect(routes);
    let (mut types, mut tables, mut globals, mut elements) =
        (TypeSection::new(), TableSection::new(), GlobalSection::new(), ElementSection::new());
    let mut unchanged = HashMap::new();
    for payload in Parser::new(0).parse_all(original) {
        match payload? {
            Payload::TypeSection(section) => redirect.parse_type_section(&mut types, section)?,
            Payload::TableSection(section) => redirect.parse_table_section(&mut tables, section)?,
            Payload::GlobalSection(section) => redirect.parse_global_section(&mut globals, section)?,
            Payload::ElementSection(section) => redirect.parse_element_section(&mut elements, section)?,
            other => unchanged.extend(other.as_section()),
        }
    }
    add_hooks(plan.module().type_count, routes, &mut types, &mut globals);
    let (functions, code) = functions(plan, routes, map)?;
    let copy = |module: &mut Module, id: SectionId| {
        if let Some(range) = unchanged.get(&id.into()) {
            module.section(&RawSection { id: id.into(), data: &original[range.clone()] });
        }
    };
    let mut module = Module::new();
    module.section(&types);
    copy(&mut module, SectionId::Import);
    module.section(&functions).section(&tables);
    copy(&mut module, SectionId::Memory);
    copy(&mut module, SectionId::Tag);
    module.section(&globals).section(&exports(plan, routes, map)?).section(&elements);
    copy(&mut module, SectionId::DataCount);
    module.section(&code);
    copy(&mut module, SectionId::Data);
    Ok(module.finish())
}

fn add_hooks(first_type: u32, routes: &Routes, types: &mut TypeSection, globals: &mut GlobalSection) {
    for added in &routes.added {
        match added {
            Added::Spill => {
                types.ty().function([&[ValType::I32][..], &[ValType::I64; HOOK_WORDS]].concat(), [ValType::I32])
            }
            Added::Threw => types.ty().function([ValType::I32, ValType::EXNREF], []),
            _ => {}
        }
        let heap_type = HeapType::Concrete(first_type + u32::from(*added == Added::Threw));
        let (val_type, initial) = match added {
            Added::ReturnsToWrapper => (ValType::I32, ConstExpr::i32_const(0)),
            _ => (ValType::Ref(RefType { nullable: true, heap_type }), ConstExpr::ref_null(heap_type)),
        };
        globals.global(GlobalType { val_type, mutable: true, shared: false }, &initial);
    }
}

fn functions(plan: &Plan, routes: &Routes, map: &mut WovenMap) -> Result<(FunctionSection, CodeSection)> {
    let guest = plan.module();
    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    for role in &routes.roles {
        let mut origin = None;
        match *role {
            Role::Import => {}
            Role::Body(index) => {
                let function = guest.function(index);
                let extent = function.body.clone().unwrap_or_default();
                let edited = body::edit(routes, function.parameters.len(), &guest.bytes[extent.clone()])?;
                functions.function(function.type_index);
                code.raw(&edited.bytes);
                origin = Some(Origin {
                    function: index,
                    original_start: extent.start,
                    woven_start: 0,
                    shifts: edited.shifts,
                });
            }
            Role::Wrapper { contract, target } => {
                let function = guest.function(plan.contracts[contract].function);
                functions.function(function.type_index);
                code.function(&wrapper::wrapper(guest, routes, function, contract, target)?);
            }
            Role::Thunk(import) => {
                functions.function(guest.function(import).type_index);
                code.function(&wrapper::thunk(guest, routes, import));
            }
        }
        map.origins.push(origin);
    }
    Ok((functions, code))
}

fn exports(plan: &Plan, routes: &Routes, map: &WovenMap) -> Result<ExportSection> {
    let mut exports = ExportSection::new();
    // Clauses call pure internal functions. And being exported may be all that allowed a `ref.func`.
    let mut reachable: BTreeSet<_> =
        plan.callees.iter().filter(|callee| callee.export.is_none()).map(|callee| callee.function).collect();
    for export in &plan.module().exports {
        let index = match routes.boundary.get(&export.name) {
            Some(&wrapper) => {
                reachable.insert(export.index);
                wrapper
            }
            None if export.kind == ExternalKind::Func => routes.entry(export.index),
            None => export.index,
        };
        exports.export(&export.name, Redirect(routes).export_kind(export.kind)?, index);
    }
    for function in reachable {
        exports.export(&map.function(function), ExportKind::Func, routes.entry(function));
    }
    if let Some(start) = plan.module().start {
        exports.export(&map.start(), ExportKind::Func, routes.entry(start));
    }
    if plan.module().address_type.is_some() {
        exports.export(&map.memory(), ExportKind::Memory, 0);
    }
    for (added, index) in routes.added.iter().filter_map(|added| Some((*added, routes.global(*added)?))) {
        exports.export(&map.global(added), ExportKind::Global, index);
    }
    Ok(exports)
}
