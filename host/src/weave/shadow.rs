//! The memory that is appended for the heap's checks, which the host and the woven code share.
//!
//! It has two maps, with a bit for each byte of the guest's. A set bit forbids, so memory that was never a part of the
//! heap costs nothing.

use crate::guest::module::{Module, Service};
use crate::plan::Plan;
use std::collections::BTreeSet;
use wasm_encoder::{MemArg, MemoryType};

const PAGE: usize = 1 << 16;
/// One page more than the bits, since the last of them are read in a word.
const MAP_BYTES: usize = (1 << 29) + PAGE;

/// The tag of a `Memory` hook is one of these, and its words follow.
#[derive(Clone, Copy)]
pub(crate) enum MemoryEvent {
    /// An address and a length.
    Read,
    Write,
    /// The stack pointer as it is, and as it is about to be.
    StackDeepens,
    /// The arguments of the entry that the rest of the tag numbers. The hook gives how often to call that, and leaves
    /// the arguments for each time in the mailbox.
    AllocatorEntered,
    /// Its result. The hook gives the one that the caller gets.
    AllocatorLeft,
    /// The two addresses that `args_get` is given.
    ArgumentsAsked,
}

impl MemoryEvent {
    pub(crate) const ALL: [MemoryEvent; 6] = [
        MemoryEvent::Read,
        MemoryEvent::Write,
        MemoryEvent::StackDeepens,
        MemoryEvent::AllocatorEntered,
        MemoryEvent::AllocatorLeft,
        MemoryEvent::ArgumentsAsked,
    ];
    pub(crate) const ENTRY_SHIFT: u32 = 8;
}

pub(crate) struct Shadow {
    /// Its index.
    pub memory: u32,
    /// The functions that a block can be allocated or freed beneath.
    pub(super) above_allocator: BTreeSet<u32>,
}

impl Shadow {
    /// A ring with the offset of each call that is running, by depth. It stands in for a backtrace, which takes many
    /// times as long as an allocation.
    pub(crate) const CALLS: usize = 0;
    pub(crate) const CALL_SLOTS: usize = 1024;
    pub(crate) const MAILBOX: usize = Shadow::CALLS + 4 * Shadow::CALL_SLOTS;
    pub(crate) const MAILBOX_CALLS: usize = 2;
    pub(crate) const UNREADABLE: usize = PAGE;
    pub(crate) const UNWRITABLE: usize = Shadow::UNREADABLE + MAP_BYTES;
    pub(crate) const BYTES: usize = Shadow::UNWRITABLE + MAP_BYTES;

    pub(super) fn new(plan: &Plan, memory: u32) -> Option<Shadow> {
        let (module, heap) = (plan.module(), plan.memory.heap.as_ref()?);
        let entries = heap.entries.iter().filter(|entry| entry.service != Service::Housekeeping).map(|it| it.function);
        let unknown = (0..module.functions.len() as u32).filter(|&function| may_call_anything(module, function));
        Some(Shadow { memory, above_allocator: module.above(entries.chain(unknown)) })
    }

    pub(super) fn memory_type() -> MemoryType {
        let pages = (Shadow::BYTES / PAGE) as u64;
        MemoryType { minimum: pages, maximum: Some(pages), memory64: false, shared: false, page_size_log2: None }
    }

    pub(super) fn at(&self, offset: usize) -> MemArg {
        MemArg { offset: offset as u64, align: 0, memory_index: self.memory }
    }
}

/// An import's stub can call the guest again.
fn may_call_anything(module: &Module, function: u32) -> bool {
    module.function(function).body.is_none() || module.outline(function).calls_indirectly
}
