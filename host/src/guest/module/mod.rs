//! What a core module's bytes say about it: functions, types, names and sections.

mod access;
mod dwarf;
mod frames;
mod harness;
mod heap;
mod names;
mod outline;
mod read;
mod shims;
mod stack;
mod usage;
mod woven;

pub(crate) use crate::catalog::COUNT_EXPORT;
pub(crate) use access::{Access, access};
pub(crate) use dwarf::{Passing, Pointee, SourceParameter, SourceSignature, SourceType, SourceTypes, TypeId};
pub(crate) use harness::HARNESS;
pub(crate) use heap::{ENTRY_PARAMETERS, Entry, HeapAllocator, Service};
pub(crate) use names::shorter_names;
pub(crate) use stack::Stack;
pub(crate) use woven::{WOVEN_SECTION, WovenProperty, WovenSection};

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;
use wasmparser::{BinaryReader, ExternalKind, ValType};

/// A valid core module.
pub(crate) struct Module {
    /// How messages call it: usually its path.
    pub name: String,
    /// Of its file.
    pub digest: String,
    /// Always the binary format.
    pub bytes: Vec<u8>,
    /// By index, so imports come first.
    pub functions: Vec<Function>,
    pub imports: Vec<Import>,
    pub exports: Vec<Export>,
    pub globals: Vec<ValType>,
    pub has_tables: bool,
    pub memory_count: u32,
    /// The type of memory 0's addresses, if there is a memory.
    pub address_type: Option<ValType>,
    /// By index, the type of the addresses of each memory that is shared.
    pub shared_memories: HashMap<u32, ValType>,
    pub imports_shared_memory: bool,
    pub type_count: u32,
    pub start: Option<u32>,
    /// Whether it can throw or catch.
    pub has_exceptions: bool,
    pub has_tail_calls: bool,
    /// `try` and `catch`, which `try_table` has replaced, and which wasmtime cannot compile.
    pub has_legacy_exceptions: bool,
    /// Whether a table or a reference can carry a function across the module's boundary.
    pub shares_functions: bool,
    /// The TOML documents of its `proviso.spec` sections.
    pub embedded_specs: Vec<String>,
    /// Set if it checks itself.
    pub woven: Option<WovenSection>,
    pub is_from_text: bool,
    custom_sections: HashMap<String, Range<usize>>,
    /// The address of each data segment, and where its content lies in `bytes`.
    data: Vec<(u32, Range<usize>)>,
    /// DWARF's addresses count from here.
    code_start: usize,
    names: OnceLock<names::Names>,
    frames: frames::KnownFrames,
    source_signatures: OnceLock<HashMap<u32, SourceSignature>>,
    declarations: OnceLock<dwarf::Declarations>,
    shims: OnceLock<HashMap<u32, u32>>,
    usage: OnceLock<usage::Usage>,
    outlines: OnceLock<Vec<outline::Outline>>,
    memory_layout: OnceLock<stack::MemoryLayout>,
}

pub(crate) struct Function {
    pub type_index: u32,
    pub parameters: Vec<ValType>,
    pub results: Vec<ValType>,
    /// Its locals and code in the module's bytes. An import has none.
    pub body: Option<Range<usize>>,
}

pub(crate) struct Import {
    pub module: String,
    pub name: String,
    pub kind: ExternalKind,
    /// Its index, if it is a function.
    pub function: Option<u32>,
}

pub(crate) struct Export {
    pub name: String,
    pub kind: ExternalKind,
    pub index: u32,
}

impl Import {
    /// As a spec names it.
    pub(crate) fn dotted_name(&self) -> String {
        format!("{}.{}", self.module, self.name)
    }
}

impl Module {
    /// Each with its address.
    pub(crate) fn data_segments(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.data.iter().map(|(address, extent)| (*address, &self.bytes[extent.clone()]))
    }

    pub(crate) fn function(&self, index: u32) -> &Function {
        &self.functions[index as usize]
    }

    /// The function whose code has this offset.
    pub(crate) fn function_at(&self, offset: usize) -> Option<u32> {
        let index = self.functions.partition_point(|it| it.body.as_ref().is_none_or(|body| body.end <= offset));
        self.functions.get(index).map(|_| index as u32)
    }

    pub(crate) fn is_data_address(&self, address: u32) -> bool {
        address > 0
            && self
                .data_segments()
                .any(|(start, bytes)| address.checked_sub(start).is_some_and(|at| (at as usize) < bytes.len()))
    }

    pub(crate) fn has_shared_memory(&self) -> bool {
        !self.shared_memories.is_empty()
    }

    pub(crate) fn exports_of(&self, kind: ExternalKind) -> impl Iterator<Item = &Export> {
        self.exports.iter().filter(move |export| export.kind == kind)
    }

    pub(crate) fn exported_function(&self, name: &str) -> Option<u32> {
        self.exports_of(ExternalKind::Func).find(|export| export.name == name).map(|export| export.index)
    }

    pub(crate) fn defined_functions(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.functions).filter(|(_, function)| function.body.is_some()).map(|(index, _)| index)
    }

    /// The first name under which each function is exported.
    pub(crate) fn export_names(&self) -> HashMap<u32, &str> {
        let functions = self.exports.iter().rev().filter(|export| export.kind == ExternalKind::Func);
        functions.map(|export| (export.index, export.name.as_str())).collect()
    }

    pub(crate) fn source_map_url(&self) -> Option<&str> {
        BinaryReader::new(self.custom_section("sourceMappingURL")?, 0).read_string().ok()
    }

    fn custom_section(&self, name: &str) -> Option<&[u8]> {
        self.custom_sections.get(name).map(|range| &self.bytes[range.clone()])
    }
}
