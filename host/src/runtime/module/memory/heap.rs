//! The blocks of a guest's heap, and the bytes around them that it may not touch.

use super::maps::Maps;
use crate::expr::Handle;
use crate::guest::module::HeapAllocator;
use crate::limits::{GUARDED_BYTES, HEAP_BLOCKS, Limit, LimitReached};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// What is added to each request, if the allocator leaves no room between blocks.
pub(super) const PADDING: u32 = 16;
/// dlmalloc has this much of its own before any block, of which code that was inlined reads the last word.
const HEADER: u64 = 8;
const HEADER_READ: u64 = 4;
/// And at least this much after its last.
const FOOTER: u64 = 32;
/// How far past a block writes are watched, where nothing but the allocator can have that memory.
const WIDE_MARGIN: u64 = 4096;
const PAGE: u64 = 1 << 16;

/// The offset of each call that was running, innermost first.
pub(super) type Calls = Arc<[u32]>;

#[derive(Clone)]
pub(super) struct Block {
    pub start: u64,
    pub size: u64,
    pub allocated: Calls,
    pub freed: Option<Calls>,
    pub holder: Holder,
    /// The host has asked for it, in order to pass a buffer.
    pub is_passed: bool,
    pub is_of_setup: bool,
    /// Blocks are numbered as they are allocated.
    pub number: u64,
}

/// Who outside the guest has a block's address.
#[derive(Clone)]
pub(super) enum Holder {
    Nobody,
    Host,
    /// The host does until it gives the handle back.
    Handle(Arc<Handle>),
}

#[derive(Default)]
pub(super) struct Heap {
    /// By address. A freed one stays until its memory is used again.
    pub blocks: BTreeMap<u64, Block>,
    pub maps: Maps,
    pub next_number: u64,
}

/// The shadow memory, and what decides the margins in it.
pub(super) struct Surroundings<'a> {
    pub shadow: &'a mut [u8],
    pub allocator: &'a HeapAllocator,
    pub memory_size: u64,
}

impl Block {
    pub(super) fn end(&self) -> u64 {
        self.start + self.size
    }

    pub(super) fn is_live(&self) -> bool {
        self.freed.is_none()
    }

    pub(super) fn is_held(&self) -> bool {
        match &self.holder {
            Holder::Nobody => false,
            Holder::Host => true,
            Holder::Handle(handle) => handle.is_live(),
        }
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        (self.start..self.end().max(self.start + 1)).contains(&address)
    }
}

impl Heap {
    /// Live or freed.
    pub(super) fn around(&self, address: u64) -> Option<&Block> {
        self.blocks.range(..=address).next_back().map(|(_, block)| block).filter(|block| block.contains(address))
    }

    pub(super) fn live_around(&mut self, address: u64) -> Option<&mut Block> {
        let (_, block) = self.blocks.range_mut(..=address).next_back()?;
        (block.is_live() && block.contains(address)).then_some(block)
    }

    /// The one that an access at this address was most likely meant for.
    pub(super) fn nearest(&self, address: u64) -> Option<&Block> {
        let (before, after) = (self.blocks.range(..=address).next_back(), self.blocks.range(address + 1..).next());
        let distance = |block: &&Block| match address.checked_sub(block.start) {
            Some(_) => (!block.contains(address), address.saturating_sub(block.end())),
            None => (true, block.start - address - 1),
        };
        before.into_iter().chain(after).map(|(_, block)| block).min_by_key(distance)
    }

    /// Its first `kept` bytes are usable already, as when it grows in place.
    pub(super) fn add(&mut self, block: Block, kept: u64, around: &mut Surroundings) -> Result<(), LimitReached> {
        let (start, end) = (block.start, block.end());
        let mut previous_end = 0;
        while let Some((&other, old)) = self.blocks.range(..end.max(start + 1)).next_back() {
            if other < start && old.end() <= start {
                previous_end = old.end();
                break;
            }
            self.blocks.remove(&other);
        }
        if self.blocks.len() == HEAP_BLOCKS {
            return Err(LimitReached(
                Limit::Blocks,
                format!("the heap has more than the {HEAP_BLOCKS} blocks that can be checked"),
            ));
        }
        let Surroundings { shadow, allocator, .. } = around;
        let (before, after) = match (allocator.is_dlmalloc, allocator.grows_alone) {
            (false, _) => (0, PADDING.into()),
            (true, false) => (HEADER, FOOTER),
            (true, true) => (HEADER, (PAGE - end % PAGE).clamp(FOOTER, WIDE_MARGIN)),
        };
        let header = start.saturating_sub(before).max(previous_end)..start;
        let margin = self.margin(end, after, around.memory_size);
        self.maps.unwritable.allow(shadow, start + kept..end);
        self.maps.unwritable.forbid(shadow, header);
        self.maps.unwritable.forbid(shadow, margin.clone());
        // What an earlier block left here would make a read past this one fail only by chance.
        self.maps.unreadable.allow(shadow, start + kept..margin.end.min(end + FOOTER));
        if allocator.may_be_inlined {
            self.maps.unreadable.allow(shadow, start.saturating_sub(HEADER_READ)..start);
        }
        self.blocks.insert(start, block);
        self.next_number += 1;
        Ok(())
    }

    /// Up to `length` bytes from the end of a block, short of the next.
    fn margin(&self, end: u64, length: u64, memory_size: u64) -> Range<u64> {
        let next = self.blocks.range(end..).map(|(start, _)| *start).next();
        end..(end + length).min(memory_size).min(next.unwrap_or(u64::MAX)).max(end)
    }

    pub(super) fn free(&mut self, start: u64, calls: Calls, shadow: &mut [u8]) {
        let Some(block) = self.blocks.get_mut(&start) else { return };
        block.freed = Some(calls);
        let guarded = start..start + block.size.min(GUARDED_BYTES as u64);
        self.maps.unwritable.forbid(shadow, guarded.clone());
        self.maps.unreadable.forbid(shadow, guarded);
    }

    /// From now on, a read past the block at this address fails too.
    pub(super) fn pass(&mut self, address: u64, around: &mut Surroundings) {
        let Some(block) = self.live_around(address) else { return };
        block.is_passed = true;
        let (start, end) = (block.start, block.end());
        let length = if around.allocator.is_dlmalloc { FOOTER } else { PADDING.into() };
        let next = self.blocks.range(start + 1..).next().map_or(u64::MAX, |(_, next)| match next.is_live() {
            true if around.allocator.may_be_inlined => next.start.saturating_sub(HEADER_READ),
            _ => next.start,
        });
        self.maps.unreadable.forbid(around.shadow, end..(end + length).min(next).min(around.memory_size));
    }
}
