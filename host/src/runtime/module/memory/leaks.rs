//! Finds the blocks that nothing reaches. As in a conservative collector, any aligned word may be a pointer.

use super::describe;
use super::heap::{Block, Calls, Heap, Holder};
use crate::diagnostic::counted;
use crate::expr::Value;
use crate::expr::eval::{Machine, Retained, Stop};
use crate::runtime::MemoryFailure;
use crate::runtime::judge::lock;
use crate::runtime::module::ModuleMachine;
use crate::spec::MemoryCheck;
use indexmap::IndexMap;
use std::ops::Range;

/// The live blocks in order of address, with those that have been reached so far.
struct Marking<'a> {
    memory: &'a [u8],
    blocks: Vec<&'a Block>,
    is_reached: Vec<bool>,
    unreached: usize,
    unscanned: Vec<usize>,
}

impl<'a> Marking<'a> {
    fn new(heap: &'a Heap, memory: &'a [u8], is_root: impl Fn(&Block) -> bool) -> Marking<'a> {
        let blocks: Vec<_> = heap.blocks.values().filter(|block| block.is_live()).collect();
        let is_reached: Vec<_> = blocks.iter().map(|block| is_root(block)).collect();
        let unscanned: Vec<_> = (0..blocks.len()).filter(|&at| is_reached[at]).collect();
        Marking { memory, unreached: blocks.len() - unscanned.len(), blocks, is_reached, unscanned }
    }

    fn reach(&mut self, address: u64) {
        let after = self.blocks.partition_point(|block| block.start <= address);
        if let Some(at) = after.checked_sub(1).filter(|&at| !self.is_reached[at] && self.blocks[at].contains(address)) {
            self.is_reached[at] = true;
            self.unreached -= 1;
            self.unscanned.push(at);
        }
    }

    fn scan(&mut self, bytes: Range<u64>) {
        let memory = self.memory.get(bytes.start.next_multiple_of(4) as usize..bytes.end as usize).unwrap_or_default();
        let lowest = self.blocks.first().map_or(u64::MAX, |block| block.start);
        for page in memory.chunks(4096) {
            if self.unreached == 0 {
                return;
            }
            if *page == [0; 4096][..page.len()] {
                continue;
            }
            let words = page.as_chunks().0.iter().map(|word| u64::from(u32::from_le_bytes(*word)));
            words.filter(|&word| word >= lowest).for_each(|word| self.reach(word));
        }
    }

    /// Gives the blocks that stay unreached.
    fn finish(mut self) -> Vec<&'a Block> {
        while let Some(at) = self.unscanned.pop() {
            self.scan(self.blocks[at].start..self.blocks[at].end());
        }
        self.blocks.into_iter().zip(self.is_reached).filter(|(_, is_reached)| !is_reached).map(|(it, _)| it).collect()
    }
}

/// How many blocks and bytes were allocated by each path of calls, the most bytes first.
fn by_origin<'b>(blocks: impl Iterator<Item = &'b Block>) -> Vec<(&'b Block, usize, u64)> {
    let mut origins = IndexMap::<&Calls, (&Block, usize, u64)>::new();
    for block in blocks {
        let (_, count, bytes) = origins.entry(&block.allocated).or_insert((block, 0, 0));
        (*count, *bytes) = (*count + 1, *bytes + block.size);
    }
    origins.sort_by_cached_key(|_, (_, _, bytes)| std::cmp::Reverse(*bytes));
    origins.into_values().collect()
}

impl<T> ModuleMachine<'_, T> {
    /// The host may keep any address that it is given, so such a block is its own to free.
    pub(in crate::runtime::module) fn hold_addresses(&mut self, values: &[Value]) {
        if !self.checked.judge.plan.memory.has(MemoryCheck::Leak) {
            return;
        }
        let heap = &mut lock(&self.checked.watch).heap;
        let mut hold = |value: &Value| {
            let (address, holder) = match value {
                Value::Int(address) => ((*address as u32).into(), Holder::Host),
                Value::Handle(handle) if handle.is_live() => (handle.address, Holder::Handle(handle.clone())),
                _ => return false,
            };
            if let Some(block) = heap.live_around(address).filter(|block| !block.is_held()) {
                block.holder = holder;
            }
            false
        };
        values.iter().for_each(|value| _ = value.any(&mut hold));
    }

    pub(in crate::runtime::module) fn check_leaks(&mut self) -> Result<(), Stop> {
        let (judge, watch) = (&self.checked.judge, &*lock(&self.checked.watch));
        let (plan, heap) = (&judge.plan, &watch.heap);
        let Some(allocator) = plan.memory.heap.as_ref().filter(|_| plan.memory.has(MemoryCheck::Leak)) else {
            return Ok(());
        };
        let globals = plan.module().memory_layout().address_globals.iter();
        let globals: Vec<_> = globals.map(|&global| self.get(global).unwrap_i32() as u32).collect();
        let (unused_stack, memory) = (self.unused_stack(watch), &*self.memory());

        let mut marking = Marking::new(heap, memory, |block| block.is_held() || block.number < watch.excused_until);
        globals.into_iter().for_each(|value| marking.reach(value.into()));
        let state = u64::from(allocator.state.start)..allocator.state.end.into();
        let mut skipped = vec![state, unused_stack, memory.len() as u64..u64::MAX];
        // All that lies above dlmalloc's first block is heap, unless the guest has other ways to get memory.
        match heap.blocks.keys().next().filter(|_| allocator.grows_alone) {
            Some(&first) => skipped.push(first..u64::MAX),
            None => skipped.extend(heap.blocks.values().map(|block| block.start..block.end())),
        }
        skipped.sort_by_key(|range| range.start);
        let mut from = 0;
        for range in skipped {
            marking.scan(from.min(range.start)..range.start);
            from = from.max(range.end);
        }
        let lost = marking.finish();

        // The blocks that a lost one points to were lost with it, so they come last.
        let mut inner = Marking::new(heap, memory, |_| false);
        lost.iter().for_each(|block| inner.scan(block.start..block.end()));
        let is_inner = |it: &Block| inner.is_reached[inner.blocks.partition_point(|block| block.start < it.start)];
        let mut origins = by_origin(lost.iter().copied());
        origins.sort_by_key(|(block, ..)| is_inner(block));
        for (block, count, bytes) in origins {
            let mut message = match count {
                1 => format!("nothing reaches the block of {} at {:#x}", describe::bytes(bytes), block.start),
                _ => format!("nothing reaches {count} blocks, of {} in all", describe::bytes(bytes)),
            };
            if count < lost.len() {
                message += &format!(", nor {} allocated elsewhere", counted(lost.len() - count, "block"));
            }
            let failure = MemoryFailure::new(MemoryCheck::Leak, message, describe::frames(plan, &block.allocated));
            if !judge.fail_memory(MemoryFailure { notes: describe::history(plan, Some(block)), ..failure })? {
                return Ok(());
            }
        }
        // After an exit, the calls that were running may have had the only pointers.
        if !watch.has_exited_midway {
            judge.count_memory(MemoryCheck::Leak);
        }
        Ok(())
    }

    /// What the guest has allocated since `setup` and keeps for itself, by origin.
    pub(in crate::runtime::module) fn retained_blocks(&mut self) -> Vec<Retained> {
        let (plan, watch) = (&self.checked.judge.plan, &*lock(&self.checked.watch));
        let is_new = |block: &Block| !block.is_of_setup && block.number >= watch.excused_until;
        let kept = Marking::new(&watch.heap, self.memory(), Block::is_held).finish();
        let origins = by_origin(kept.into_iter().filter(|block| is_new(block)));
        origins
            .into_iter()
            .map(|(block, _, bytes)| Retained { bytes, allocated: describe::frames(plan, &block.allocated) })
            .collect()
    }
}
