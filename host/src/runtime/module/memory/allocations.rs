//! Hears each call of the guest's allocator.

use super::heap::{Block, Calls, Holder, PADDING, Surroundings};
use super::{Watch, describe};
use crate::expr::eval::{Machine, Stop};
use crate::guest::module::{ENTRY_PARAMETERS, HeapAllocator, Service};
use crate::limits::{BLOCK_CALLS, CALL_PATHS, FILLED_BYTES};
use crate::runtime::judge::lock;
use crate::runtime::module::ModuleMachine;
use crate::spec::MemoryCheck;
use crate::weave::Shadow;
use crate::weave::hooks::SharedGlobal::CallDepth;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// A guest whose memory cannot grow to this needs each block back at once.
const ROOMY: u64 = 16 << 20;
/// What a block costs the allocator besides its size, roughly.
const OVERHEAD: u64 = 16;

type Arguments = [u32; ENTRY_PARAMETERS];
/// The calls that the wrapper is to make of the allocator itself.
type Orders = SmallVec<[Arguments; Shadow::MAILBOX_CALLS]>;

/// Freed blocks that are kept from the allocator for a while, so that a late use finds them still free.
#[derive(Default)]
pub(super) struct Quarantine {
    waiting: VecDeque<(Arguments, u64)>,
    bytes: u64,
}

/// A call that has not yet given its result.
pub(super) struct Request {
    arguments: Arguments,
    calls: Calls,
}

impl Quarantine {
    /// Gives the blocks that are to be freed now.
    fn admit(&mut self, arguments: Arguments, size: u64, room: u64) -> Orders {
        if size + OVERHEAD > room {
            return Orders::from_elem(arguments, 1);
        }
        self.waiting.push_back((arguments, size + OVERHEAD));
        self.bytes += size + OVERHEAD;
        let mut released = Orders::new();
        while self.bytes > room && released.len() < Shadow::MAILBOX_CALLS {
            // Many small blocks can be ahead of a large one, which must not then stay past the limit.
            let is_last = released.len() + 1 == Shadow::MAILBOX_CALLS;
            let next =
                if is_last && self.bytes > 2 * room { self.waiting.pop_back() } else { self.waiting.pop_front() };
            let Some((arguments, size)) = next else { break };
            self.bytes -= size;
            released.push(arguments);
        }
        released
    }
}

impl<'a, T> ModuleMachine<'a, T> {
    fn heap_allocator(&self) -> &'a HeapAllocator {
        self.checked.judge.plan.memory.heap.as_ref().expect("only a heap that is checked has entries")
    }

    pub(super) fn surroundings(&mut self) -> Surroundings<'_> {
        let (memory_size, allocator) = (self.memory().len() as u64, self.heap_allocator());
        Surroundings { shadow: self.shadow(), allocator, memory_size }
    }

    /// Gives how many calls it has left in the mailbox.
    pub(super) fn allocator_entered(&mut self, entry: usize, arguments: Arguments) -> Result<u32, Stop> {
        let (service, watch) = (self.heap_allocator().entries[entry].service, &mut *lock(&self.checked.watch));
        let (calls, padded) = (self.running_calls(watch), self.padded(service, arguments));
        let orders = match service {
            Service::Free { block, .. } | Service::Reallocate { block, .. }
                if arguments[block] != 0
                    && !is_empty_and_sized(service, arguments)
                    && !watch.heap.blocks.get(&arguments[block].into()).is_some_and(Block::is_live) =>
            {
                let (judge, address) = (&self.checked.judge, arguments[block].into());
                let failure = describe::bad_free(&judge.plan, address, watch.heap.around(address), self.backtrace());
                judge.fail_memory(failure)?;
                // The allocator is spared what would corrupt it, unless nobody asked.
                let is_spared = judge.plan.memory.has(MemoryCheck::Free) || watch.heap.blocks.contains_key(&address);
                Orders::from_elem(padded, usize::from(!is_spared))
            }
            Service::Free { block, .. }
                if let Some(size) = watch.heap.blocks.get(&arguments[block].into()).map(|it| it.size) =>
            {
                watch.heap.free(arguments[block].into(), calls.clone(), self.shadow());
                self.fill(arguments[block].into(), size);
                let room = self.quarantine_room();
                watch.quarantines.entry(entry).or_default().admit(padded, size, room)
            }
            _ => Orders::from_elem(padded, 1),
        };
        watch.request = Some(Request { arguments, calls });
        let mailbox = self.shadow()[Shadow::MAILBOX..].as_chunks_mut().0;
        mailbox.iter_mut().zip(orders.iter().flatten()).for_each(|(place, word)| *place = word.to_le_bytes());
        Ok(orders.len() as u32)
    }

    /// Gives the result that the caller gets.
    pub(super) fn allocator_left(&mut self, entry: usize, result: u32) -> Result<u32, Stop> {
        let (service, watch) = (self.heap_allocator().entries[entry].service, &mut *lock(&self.checked.watch));
        let Some(Request { arguments, calls }) = watch.request.take() else { return Ok(result) };
        let argument = |position: usize| u64::from(arguments[position]);
        // Its address, its size, and how much of it has been written.
        let (start, size, written) = match service {
            Service::Allocate { size, count, is_zeroed } => {
                let size = argument(size) * count.map_or(1, argument);
                (result, size, if is_zeroed { size } else { 0 })
            }
            Service::AllocateInto if result == 0 => {
                let place = self.memory().get(arguments[0] as usize..).and_then(<[u8]>::first_chunk);
                (place.map_or(0, |word| u32::from_le_bytes(*word)), argument(2), 0)
            }
            Service::Reallocate { block, size, .. } => {
                (result, argument(size), watch.heap.blocks.get(&argument(block)).map_or(0, |old| old.size))
            }
            // The rest of it is not the guest's to write.
            Service::UsableSize => return Ok(watch.heap.blocks.get(&argument(0)).map_or(result, |it| it.size as u32)),
            _ => return Ok(result),
        };
        let start = u64::from(start);
        let is_dangling = size == 0 && self.takes_sizes_back();
        if start == 0 || is_dangling || start + size > self.memory().len() as u64 {
            return Ok(result);
        }
        let mut kept = 0;
        match service {
            Service::Reallocate { block, .. } if argument(block) == start && written <= size => kept = written,
            Service::Reallocate { block, .. } => watch.heap.free(argument(block), calls.clone(), self.shadow()),
            _ => {}
        }
        self.fill(start + written, size.saturating_sub(written));
        let (number, is_of_setup) = (watch.heap.next_number, !self.checked.judge.is_set_up());
        let block = Block {
            start,
            size,
            allocated: calls,
            freed: None,
            holder: Holder::Nobody,
            is_passed: false,
            is_of_setup,
            number,
        };
        watch.heap.add(block, kept, &mut self.surroundings())?;
        Ok(result)
    }

    /// Such an allocator answers a request for nothing with an address that is no block's.
    fn takes_sizes_back(&self) -> bool {
        let allocator = self.heap_allocator();
        !allocator.is_dlmalloc
            && allocator.entries.iter().any(|it| matches!(it.service, Service::Free { size: Some(_), .. }))
    }

    fn padded(&self, service: Service, mut arguments: Arguments) -> Arguments {
        if self.heap_allocator().is_dlmalloc {
            return arguments;
        }
        let sizes = match service {
            Service::Allocate { size, count: Some(count), .. } => {
                (arguments[size], arguments[count]) = (arguments[size].saturating_mul(arguments[count]), 1);
                [Some(size), None]
            }
            Service::Allocate { size, .. } => [Some(size), None],
            Service::AllocateInto => [Some(2), None],
            Service::Reallocate { old_size, size, .. } => [old_size, Some(size)],
            Service::Free { size, .. } => [size, None],
            Service::UsableSize | Service::Housekeeping => [None, None],
        };
        for position in sizes.into_iter().flatten() {
            if arguments[position] > 0 || !self.takes_sizes_back() {
                arguments[position] = arguments[position].saturating_add(PADDING);
            }
        }
        arguments
    }

    fn quarantine_room(&mut self) -> u64 {
        let plan = &self.checked.judge.plan;
        let is_wanted = plan.memory.has(MemoryCheck::Bounds) || plan.memory.has(MemoryCheck::Free);
        if !is_wanted || !self.heap_allocator().grows || plan.module().memory_layout().capacity < ROOMY {
            return 0;
        }
        (self.memory().len() as u64 / 16).clamp(16 << 10, 1 << 20)
    }

    /// In a run for `stale`, overwrites what nothing may depend on.
    pub(super) fn fill(&mut self, start: u64, length: u64) {
        if let Some(byte) = self.checked.judge.context.observer.filler()
            && let Some(bytes) =
                self.memory().get_mut(start as usize..(start + length.min(FILLED_BYTES as u64)) as usize)
        {
            bytes.fill(byte);
        }
    }

    fn running_calls(&mut self, watch: &mut Watch) -> Calls {
        let depth = self.flag(CallDepth).unwrap_or_default() as u32 as usize;
        let ring = self.shadow()[Shadow::CALLS..].as_chunks().0;
        let offsets = (0..depth).rev().take(BLOCK_CALLS).map(|at| u32::from_le_bytes(ring[at % Shadow::CALL_SLOTS]));
        let offsets: SmallVec<[u32; BLOCK_CALLS]> = offsets.collect();
        if let Some(known) = watch.call_paths.get(&offsets[..]) {
            return known.clone();
        }
        // Past the limit, a path is cut to its innermost call, of which there are only so many.
        let kept = if watch.call_paths.len() < CALL_PATHS { offsets.len() } else { offsets.len().min(1) };
        let calls = watch.call_paths.get(&offsets[..kept]).cloned().unwrap_or_else(|| offsets[..kept].into());
        watch.call_paths.insert(calls.clone());
        calls
    }
}

fn is_empty_and_sized(service: Service, arguments: Arguments) -> bool {
    matches!(service, Service::Free { size: Some(size), .. } | Service::Reallocate { old_size: Some(size), .. } if arguments[size] == 0)
}
