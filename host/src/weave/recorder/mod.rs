//! Rewrites a module so that Node can record all that JavaScript does to it. No index changes.

mod boundary;
pub(crate) mod lines;
mod reads;
mod thunks;

pub(crate) use boundary::{Boundary, Entry, Way, check_recordable, type_letter};
pub(crate) use reads::Reads;

use super::additions::Additions;
use super::passes::{self, NewBody, Pass, touch::Touches};
use crate::guest::module::Module;
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::convert::Infallible;
use thunks::Thunks;
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, ElementSection, Elements, ExportKind, ExportSection, FunctionSection, GlobalSection,
    GlobalType, InstructionSink, RawSection, RefType, SectionId, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{DataKind, ExternalKind, Operator, Parser, Payload, TypeRef};

/// Memory is compared, and recorded, in lines of this size.
pub(crate) const LINE_BYTES: u32 = 256;

/// The first entries of the table of hooks. One for each type of entry follows, and then the entries themselves.
#[derive(Clone, Copy)]
pub(super) enum Hook {
    TouchLine,
    TouchRange,
    Grown,
    /// The position and the value of a word for `Read`.
    Word,
    Read,
}

impl Hook {
    const COUNT: usize = 5;
}

/// More globals would slow the making of an instance, so the tests of a large guest share these.
const CACHES: u32 = 1 << 15;

/// The indices of what is appended.
#[derive(Clone, Copy)]
pub(super) struct Appended {
    tags: u32,
    hooks: u32,
    /// The global that is 1 while the guest runs, and 0 while JavaScript does.
    inside: u32,
    /// The global whose upper half changes whenever tags are cleared. The caches follow it.
    pub turn: u32,
    /// The function that has a line compared, unless its tag is set.
    pub test_tag: u32,
}

impl Appended {
    fn new(guest: &Module, survey: &Survey, additions: &mut Additions) -> Appended {
        let (tags, test_tag) = (survey.tables.len() as u32, guest.functions.len() as u32);
        Appended { tags, hooks: tags + 1, inside: additions.flag(0), turn: additions.global(ValType::I64), test_tag }
    }

    pub(super) fn cache(self, body: &mut NewBody) -> u32 {
        if body.additions.next_global() <= self.turn + CACHES {
            return body.additions.global(ValType::I64);
        }
        self.turn + 1 + body.code.len() as u32 % CACHES
    }

    /// Its arguments must be on the stack.
    pub(super) fn call(self, hook: Hook, code: &mut Vec<u8>, additions: &mut Additions) {
        let count = match hook {
            Hook::Grown => 0,
            Hook::TouchLine | Hook::Read => 1,
            Hook::TouchRange | Hook::Word => 2,
        };
        let ty = additions.function_type(vec![ValType::I32; count], []);
        InstructionSink::new(code).i32_const(hook as i32).call_indirect(self.hooks, ty);
    }
}

pub(crate) struct Recordable {
    pub bytes: Vec<u8>,
    /// What the recorder in Node must know of it.
    pub manifest: Value,
}

impl Reencode for &Thunks {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, Error> {
        Ok(self.reference(function))
    }
}

/// What `Module` does not keep.
#[derive(Default)]
struct Survey {
    /// Whether each table holds functions.
    tables: Vec<bool>,
    /// Past the last byte that instantiation may write.
    data_end: u32,
}

impl Survey {
    fn of(guest: &Module) -> Result<Survey> {
        let mut survey = Survey::default();
        for payload in Parser::new(0).parse_all(&guest.bytes) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        if let TypeRef::Table(table) = import?.ty {
                            survey.tables.push(!table.element_type.is_extern_ref());
                        }
                    }
                }
                Payload::TableSection(tables) => {
                    for table in tables {
                        survey.tables.push(!table?.ty.element_type.is_extern_ref());
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let DataKind::Active { offset_expr, .. } = segment.kind else { continue };
                        let end = match offset_expr.get_operators_reader().into_iter().collect::<Result<Vec<_>, _>>()?[..]
                        {
                            [Operator::I32Const { value }, Operator::End] => {
                                (value as u32).saturating_add(segment.data.len() as u32)
                            }
                            _ => u32::MAX,
                        };
                        survey.data_end = survey.data_end.max(end);
                    }
                }
                _ => {}
            }
        }
        Ok(survey)
    }
}

pub(crate) fn make_recordable(guest: &Module, reads: &Reads) -> Result<Recordable> {
    let (boundary, survey) = (Boundary::of(guest)?, Survey::of(guest)?);
    let mut additions = Additions::new(false, guest.type_count, guest.globals.len() as u32, 0);
    let appended = Appended::new(guest, &survey, &mut additions);
    let thunks = Thunks::new(guest, &boundary, reads, appended, &mut additions)?;
    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    for function in guest.defined_functions() {
        let mut passes: [Box<dyn Pass>; 2] = [Box::new(Touches::new(guest, appended)), Box::new(&thunks)];
        code.function(&passes::edit(guest, function, &mut additions, &mut passes)?.to_function().0);
        functions.function(guest.function(function).type_index);
    }
    for (ty, thunk) in &thunks.functions {
        functions.function(*ty);
        code.function(thunk);
    }
    let exports = exports(guest, &boundary, &thunks, appended)?;
    let bytes = encode(guest, &thunks, appended, &additions, (&functions, &exports, &code))?;
    Ok(Recordable { bytes, manifest: manifest(guest, &boundary, &survey, &thunks, reads)? })
}

fn exports(guest: &Module, boundary: &Boundary, thunks: &Thunks, appended: Appended) -> Result<ExportSection> {
    let mut indices: Vec<_> = guest.exports.iter().map(|export| export.index).collect();
    for (entry, &thunk) in boundary.entries.iter().zip(&thunks.entries) {
        if let Way::Export(position) = entry.way {
            indices[position] = thunk;
        }
    }
    let mut exports = ExportSection::new();
    for (export, index) in guest.exports.iter().zip(indices) {
        exports.export(&export.name, RoundtripReencoder.export_kind(export.kind)?, index);
    }
    exports.export("proviso-exec:tags", ExportKind::Table, appended.tags);
    exports.export("proviso-exec:hooks", ExportKind::Table, appended.hooks);
    exports.export("proviso-exec:inside", ExportKind::Global, appended.inside);
    exports.export("proviso-exec:turn", ExportKind::Global, appended.turn);
    if guest.memory_count > 0 {
        exports.export("proviso-exec:memory", ExportKind::Memory, 0);
    }
    Ok(exports)
}

/// The start function is left for the recorder to call, once the hooks are set.
fn encode(
    guest: &Module,
    mut thunks: &Thunks,
    appended: Appended,
    additions: &Additions,
    (functions, exports, code): (&FunctionSection, &ExportSection, &CodeSection),
) -> Result<Vec<u8>> {
    let (mut types, mut tables, mut globals, mut elements) =
        (TypeSection::new(), TableSection::new(), GlobalSection::new(), ElementSection::new());
    let mut unchanged = HashMap::new();
    for payload in Parser::new(0).parse_all(&guest.bytes) {
        match payload? {
            Payload::TypeSection(section) => thunks.parse_type_section(&mut types, section)?,
            Payload::TableSection(section) => thunks.parse_table_section(&mut tables, section)?,
            Payload::GlobalSection(section) => thunks.parse_global_section(&mut globals, section)?,
            Payload::ElementSection(section) => thunks.parse_element_section(&mut elements, section)?,
            Payload::CustomSection(section) if section.name() != "name" => {}
            other => unchanged.extend(other.as_section()),
        }
    }
    additions.types.iter().for_each(|ty| types.ty().func_type(ty));
    let first_entry = Hook::COUNT + thunks.entry_types.len();
    for (element_type, size) in [(RefType::EXTERNREF, 1), (RefType::FUNCREF, first_entry + thunks.entries.len())] {
        tables.table(TableType { element_type, table64: false, minimum: size as u64, maximum: None, shared: false });
    }
    for &(val_type, _) in &additions.globals {
        let zero = if val_type == ValType::I32 { ConstExpr::i32_const(0) } else { ConstExpr::i64_const(0) };
        globals.global(GlobalType { val_type, mutable: true, shared: false }, &zero);
    }
    elements.active(
        Some(appended.hooks),
        &ConstExpr::i32_const(first_entry as i32),
        Elements::Functions((&thunks.entries).into()),
    );
    // Being exported may be all that allowed a `ref.func`.
    let exported = guest.exports_of(ExternalKind::Func).map(|export| thunks.reference(export.index));
    elements.declared(Elements::Functions(exported.collect()));
    let mut module = wasm_encoder::Module::new();
    let copy = |module: &mut wasm_encoder::Module, ids: &[SectionId]| {
        for (id, extent) in ids.iter().filter_map(|&id| unchanged.get_key_value(&id.into())) {
            module.section(&RawSection { id: *id, data: &guest.bytes[extent.clone()] });
        }
    };
    copy(module.section(&types), &[SectionId::Import]);
    copy(module.section(functions).section(&tables), &[SectionId::Memory, SectionId::Tag]);
    copy(module.section(&globals).section(exports).section(&elements), &[SectionId::DataCount]);
    copy(module.section(code), &[SectionId::Data, SectionId::Custom]);
    Ok(module.finish())
}

fn manifest(guest: &Module, boundary: &Boundary, survey: &Survey, thunks: &Thunks, reads: &Reads) -> Result<Value> {
    let item = |kind, index: u32| {
        Ok(match kind {
            ExternalKind::Table => json!(if survey.tables[index as usize] { "r" } else { "e" }),
            ExternalKind::Global => json!(type_letter(guest.globals[index as usize])),
            _ => Value::Null,
        })
    };
    let (mut imports, mut counts) = (Vec::new(), HashMap::new());
    for import in &guest.imports {
        let count = counts.entry(import.kind as u8).or_insert(0);
        let ty = import
            .function
            .map_or_else(|| item(import.kind, *count), |it| boundary::function_type_text(guest, it).map(Value::from));
        imports.push(ty?);
        *count += 1;
    }
    let exports = guest.exports.iter().map(|export| item(export.kind, export.index)).collect::<Result<Vec<_>>>()?;
    let reads_at = |moment| reads.0.iter().filter(|(at, _)| *at == moment).map(|(_, read)| read).collect::<Vec<_>>();
    Ok(json!({
        "imports": imports,
        "exports": exports,
        "entryTypes": Vec::from_iter(&thunks.entry_types),
        "entries": thunks.entries.len(),
        "start": boundary.entries.iter().position(|entry| entry.way == Way::Start),
        "callbackTypes": boundary.callback_types,
        "dataLines": survey.data_end.div_ceil(LINE_BYTES),
        "lineBytes": LINE_BYTES,
        "bufferBytes": lines::BUFFER_BYTES,
        "blockBytes": lines::BLOCK_BYTES,
        "reads": thunks.moments.iter().map(|moment| reads_at(*moment)).collect::<Vec<_>>(),
        "readsOnReturn": reads_at(reads::Moment::Return),
        "readsOnTrap": reads_at(reads::Moment::Trap),
    }))
}
