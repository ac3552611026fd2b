//! The stack that C, C++ and Rust keep in linear memory, and what else is laid out there before the heap.

use super::Module;
use super::outline::Variable;
use std::collections::HashMap;
use std::ops::Range;
use wasmparser::Operator::*;
use wasmparser::{ConstExpr, DataKind, ExternalKind, Parser, Payload, TypeRef, ValType};

#[derive(Clone, Copy)]
pub(crate) struct Stack {
    /// The global that holds its pointer.
    pub pointer: u32,
    /// It grows down, and must not pass this address.
    pub limit: u32,
}

#[derive(Default)]
pub(crate) struct MemoryLayout {
    pub stack: Option<Stack>,
    /// The mutable globals that can hold an address.
    pub address_globals: Vec<u32>,
    /// All below this is the stack, or static data.
    pub static_end: u32,
    /// The most bytes that the memory can have.
    pub capacity: u64,
}

#[derive(Default)]
struct Declared {
    layout: MemoryLayout,
    /// The value that each global starts with, if that is a constant.
    initial: HashMap<u32, u32>,
    segments: Vec<Range<u32>>,
}

impl Module {
    pub(crate) fn memory_layout(&self) -> &MemoryLayout {
        self.memory_layout.get_or_init(|| {
            // The module is valid, so reading it again cannot fail.
            let declared = self.read_declared().unwrap_or_default();
            let pointer = self.stack_pointer(&declared);
            let stack = pointer.map(|pointer| Stack { pointer, limit: self.stack_limit(pointer, &declared) });
            let top = pointer.and_then(|pointer| declared.initial.get(&pointer).copied());
            let static_end = declared.segments.iter().map(|it| it.end).chain(top).max().unwrap_or(0);
            MemoryLayout { stack, static_end, ..declared.layout }
        })
    }

    /// Whether it exists to move the stack pointer, as `stackAlloc` and `__wbindgen_add_to_stack_pointer` do.
    pub(crate) fn moves_the_stack(&self, function: u32) -> bool {
        let Some(Stack { pointer, .. }) = self.memory_layout().stack else { return false };
        let function = self.behind_shim(function);
        let sets = self.operators(function).filter(|it| *it == GlobalSet { global_index: pointer });
        let outline = self.outline(function);
        outline.callees.is_empty() && !outline.calls_indirectly && !outline.uses_memory && sets.count() == 1
    }

    fn read_declared(&self) -> wasmparser::Result<Declared> {
        let (mut declared, mut globals, mut memories) = (Declared::default(), Vec::new(), Vec::new());
        let constant = |expression: &ConstExpr| match expression.get_operators_reader().read() {
            Ok(I32Const { value }) => Some(value as u32),
            _ => None,
        };
        for payload in Parser::new(0).parse_all(&self.bytes) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Global(ty) => globals.push(ty),
                            TypeRef::Memory(ty) => memories.push(ty),
                            _ => {}
                        }
                    }
                }
                Payload::MemorySection(section) => memories.extend(section.into_iter().flatten()),
                Payload::GlobalSection(section) => {
                    for global in section.into_iter().flatten() {
                        declared.initial.extend(constant(&global.init_expr).map(|it| (globals.len() as u32, it)));
                        globals.push(global.ty);
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments.into_iter().flatten() {
                        if let DataKind::Active { memory_index: 0, offset_expr } = &segment.kind
                            && let Some(start) = constant(offset_expr)
                        {
                            declared.segments.push(start..start.saturating_add(segment.data.len() as u32));
                        }
                    }
                }
                _ => {}
            }
        }
        let holds_addresses = (0..).zip(globals).filter(|(_, ty)| ty.mutable && ty.content_type == ValType::I32);
        declared.layout.address_globals = holds_addresses.map(|(index, _)| index).collect();
        declared.layout.capacity = memories.first().and_then(|it| it.maximum).unwrap_or(1 << 16).min(1 << 16) << 16;
        Ok(declared)
    }

    fn global_named(&self, name: &str) -> Option<u32> {
        let exported = self.exports_of(ExternalKind::Global).find(|export| export.name == name);
        let mut imported = self.imports.iter().filter(|import| import.kind == ExternalKind::Global);
        let imported = imported.position(|import| import.name == name).map(|index| index as u32);
        exported.map(|export| export.index).or(imported).or(self.global_in_names(name))
    }

    /// With no name, it is the first global, if some function lowers that and later sets it again.
    fn stack_pointer(&self, declared: &Declared) -> Option<u32> {
        let candidates = &declared.layout.address_globals;
        if let Some(named) = self.global_named("__stack_pointer").filter(|it| candidates.contains(it)) {
            return Some(named);
        }
        let first = *candidates.first()?;
        declared.initial.get(&first).filter(|&&top| top > 0 && top % 16 == 0)?;
        let has_frame = |function| {
            let (get, set) = (GlobalGet { global_index: first }, GlobalSet { global_index: first });
            let mut rest = self.operators(function).skip_while(|it| *it != get);
            rest.by_ref().take(8).take_while(|it| *it != set).any(|it| it == I32Sub)
                && rest.filter(|it| *it == set).count() > 1
        };
        self.defined_functions().any(has_frame).then_some(first)
    }

    /// Data that starts as zeros is in no segment, so without a symbol its end is known only by the code's use of it.
    fn stack_limit(&self, pointer: u32, declared: &Declared) -> u32 {
        let Some(&top) = declared.initial.get(&pointer) else { return 0 };
        let symbol = |name| declared.initial.get(&self.global_named(name)?).copied().filter(|&it| it <= top);
        if let Some(limit) = symbol("__stack_low").or(symbol("__data_end")) {
            return limit;
        }
        let changed = self.defined_functions().flat_map(|function| &self.outline(function).changed);
        let ends = changed.filter_map(|it| if let Variable::At(address) = it { address.checked_add(4) } else { None });
        ends.chain(declared.segments.iter().map(|it| it.end)).filter(|&end| end <= top).max().unwrap_or(0)
    }
}
