//! Validates a module and reads its sections.

use super::{Export, Function, Import, Module, WOVEN_SECTION, WovenSection};
use crate::catalog::COUNT_EXPORT;
use crate::guest::embedded::EmbeddedSpecs;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use wasmparser::{
    Data, DataKind, ExternalKind, FunctionBody, Operator, Parser, Payload, SubType, TypeRef, ValType, Validator,
};

impl Module {
    pub(in crate::guest) fn read(name: &str, bytes: Vec<u8>) -> Result<Module> {
        read(name, bytes)
    }
}

fn read(name: &str, bytes: Vec<u8>) -> Result<Module> {
    let mut validator = Validator::new_with_features(crate::guest::FEATURES);
    let types = validator.validate_all(&bytes).context("this is not a valid module")?;
    let types = types.as_ref();
    let shared_memories = (0..types.memory_count()).filter(|&index| types.memory_at(index).shared);
    let shared_memories: HashMap<_, _> = shared_memories.map(|it| (it, types.memory_at(it).index_type())).collect();
    let mut guest = Module {
        name: name.to_owned(),
        digest: String::new(),
        bytes: Vec::new(),
        functions: Vec::new(),
        imports: Vec::new(),
        exports: Vec::new(),
        globals: (0..types.global_count()).map(|index| types.global_at(index).content_type).collect(),
        address_type: (types.memory_count() > 0).then(|| types.memory_at(0).index_type()),
        memory_count: types.memory_count(),
        shared_memories,
        imports_shared_memory: false,
        type_count: types.core_type_count_in_module(),
        start: None,
        has_exceptions: types.tag_count() > 0,
        has_tables: types.table_count() > 0,
        has_tail_calls: false,
        has_legacy_exceptions: false,
        shares_functions: false,
        embedded_specs: Vec::new(),
        woven: None,
        is_from_text: false,
        custom_sections: Default::default(),
        data: Vec::new(),
        code_start: 0,
        names: Default::default(),
        frames: Default::default(),
        source_signatures: Default::default(),
        declarations: Default::default(),
        shims: Default::default(),
        usage: Default::default(),
        outlines: Default::default(),
        memory_layout: Default::default(),
    };
    // The validator's types name one another by its own ids, which mean nothing to an encoder.
    let mut declared_types = Vec::new();
    let function = |declared_types: &[SubType], type_index| {
        let ty = declared_types[type_index as usize].unwrap_func();
        Function { type_index, parameters: ty.params().to_vec(), results: ty.results().to_vec(), body: None }
    };
    let (mut next_body, mut specs) = (0, EmbeddedSpecs::default());
    for payload in Parser::new(0).parse_all(&bytes) {
        let payload = payload?;
        specs.visit(&payload)?;
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups {
                    declared_types.extend(group?.into_types());
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    let kind = match import.ty {
                        TypeRef::Func(type_index) | TypeRef::FuncExact(type_index) => {
                            guest.functions.push(function(&declared_types, type_index));
                            ExternalKind::Func
                        }
                        TypeRef::Table(_) => ExternalKind::Table,
                        TypeRef::Memory(memory) => {
                            guest.imports_shared_memory |= memory.shared;
                            ExternalKind::Memory
                        }
                        TypeRef::Global(_) => ExternalKind::Global,
                        TypeRef::Tag(_) => ExternalKind::Tag,
                    };
                    let function = (kind == ExternalKind::Func).then(|| guest.functions.len() as u32 - 1);
                    guest.imports.push(Import {
                        module: import.module.into(),
                        name: import.name.into(),
                        kind,
                        function,
                    });
                }
                next_body = guest.functions.len();
            }
            Payload::FunctionSection(type_indices) => {
                for type_index in type_indices {
                    guest.functions.push(function(&declared_types, type_index?));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    guest.exports.push(Export { name: export.name.into(), kind: export.kind, index: export.index });
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    if let Data { kind: DataKind::Active { offset_expr, .. }, data, range } = segment?
                        && let Operator::I32Const { value } = offset_expr.get_operators_reader().read()?
                    {
                        guest.data.push((value as u32, range.end - data.len()..range.end));
                    }
                }
            }
            Payload::StartSection { func, .. } => guest.start = Some(func),
            Payload::CodeSectionStart { range, .. } => guest.code_start = range.start,
            Payload::CodeSectionEntry(body) => {
                guest.functions[next_body].body = Some(body.range());
                note_features(&mut guest, &body)?;
                next_body += 1;
            }
            Payload::CustomSection(section) if section.name() == WOVEN_SECTION => {
                guest.woven =
                    Some(WovenSection::read(section.data()).with_context(|| format!("section `{WOVEN_SECTION}`"))?);
            }
            Payload::CustomSection(section) => {
                let extent = section.data_offset()..section.data_offset() + section.data().len();
                guest.custom_sections.insert(section.name().to_owned(), extent);
            }
            _ => {}
        }
    }
    guest.shares_functions = shares_functions(&guest);
    // Without it, the violations that the module only counts would go unheard.
    let has_counts = guest.exports.iter().any(|export| export.name == COUNT_EXPORT);
    ensure!(guest.woven.is_none() || has_counts, "it was woven, and its export `{COUNT_EXPORT}` has been stripped");
    guest.embedded_specs = specs.documents();
    guest.bytes = bytes;
    guest.export_allocator_of_harness();
    Ok(guest)
}

fn note_features(guest: &mut Module, body: &FunctionBody) -> wasmparser::Result<()> {
    for operator in body.get_operators_reader()? {
        match operator? {
            Operator::ReturnCall { .. } | Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. } => {
                guest.has_tail_calls = true
            }
            Operator::Try { .. } => guest.has_legacy_exceptions = true,
            Operator::TryTable { .. } => guest.has_exceptions = true,
            _ => {}
        }
    }
    Ok(())
}

fn shares_functions(guest: &Module) -> bool {
    let imported = guest.imports.iter().map(|import| (import.kind, import.function));
    let exported = guest.exports.iter().map(|export| (export.kind, Some(export.index)));
    imported.chain(exported).any(|(kind, index)| match (kind, index) {
        (ExternalKind::Func, Some(index)) => {
            let function = guest.function(index);
            function.parameters.iter().chain(&function.results).any(ValType::is_reference_type)
        }
        (ExternalKind::Memory, _) => false,
        (ExternalKind::Global, _) => guest.globals.iter().any(ValType::is_reference_type),
        _ => true,
    })
}
