//! The host's part in the memory checks: what it does around a call, and when the woven code turns to it.

mod allocations;
mod describe;
mod heap;
mod leaks;
mod maps;
mod stack;

use super::ModuleMachine;
use crate::expr::eval::{Machine, Stop, Trap};
use crate::expr::{TrapKind, Value};
use crate::ids::CalleeId;
use crate::runtime::judge::lock;
use crate::spec::MemoryCheck;
use crate::weave::MemoryEvent;
use crate::weave::hooks::HOOK_WORDS;
use crate::weave::hooks::SharedGlobal::{CallDepth, InAllocator, LowestStack};
use heap::{Calls, Heap, Holder};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// How much of the stack is filled before each call of a run for `stale`.
const REFILLED_STACK: u64 = 64 << 10;

/// What is known of one instance's memory.
#[derive(Default)]
pub(super) struct Watch {
    /// Unlike the judge, it does not count procedures.
    open_calls: usize,
    heap: Heap,
    request: Option<allocations::Request>,
    /// For each entry that frees.
    quarantines: HashMap<usize, allocations::Quarantine>,
    call_paths: HashSet<Calls>,
    /// From the lowest that the pointer has been to where it began.
    used_stack: Range<u32>,
    /// A call that was cut off may have had the only pointers to the blocks with a lower number.
    excused_until: u64,
    has_exited_midway: bool,
    /// The accesses that have failed and been let go on, by the offset of each call on their way.
    passed_over: HashSet<Vec<(u32, Option<usize>)>>,
}

/// How things stood as a call from the host began.
pub(super) struct WatchedCall {
    callee: Option<CalleeId>,
    /// It is the outermost, and not `pure`.
    is_judged: bool,
    is_pure: bool,
    /// The judge has forgotten this by the time that the stack is looked at.
    expects_lost_stack: bool,
    stack_pointer: Option<u32>,
    flags: [i32; 2],
    /// Set if the guest itself trapped, which `raises` may then turn into a violation.
    trap: Option<Trap>,
}

impl WatchedCall {
    pub(super) fn note_ending<R>(watched: &mut Option<WatchedCall>, outcome: &Result<R, Stop>) {
        if let (Some(watched), Err(Stop::Trap(trap))) = (watched, outcome) {
            let (kind, description, frames) = (trap.kind.clone(), trap.description.clone(), trap.frames.clone());
            watched.trap = Some(Trap { kind, description, frames, status: trap.status, cause: Box::new(()) });
        }
    }
}

impl<T> ModuleMachine<'_, T> {
    fn shadow(&mut self) -> &mut [u8] {
        self.checked.handles().shadow.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    pub(super) fn begin_watching(&mut self) {
        if let Some(pointer) = self.stack_pointer() {
            lock(&self.checked.watch).used_stack = pointer..pointer;
            self.set_flag(LowestStack, pointer as i32);
        }
    }

    /// The judge must know of the call already. `None` if nothing is checked.
    pub(super) fn watch_call(&mut self, callee: Option<CalleeId>) -> Option<WatchedCall> {
        let judge = &self.checked.judge;
        judge.plan.memory.all().first()?;
        let flags = [InAllocator, CallDepth].map(|flag| self.flag(flag).unwrap_or_default());
        // What a pure call does to the heap is undone, so the allocator must act as it would unwatched.
        if judge.is_muted() {
            self.set_flag(InAllocator, 1);
        }
        let watch = &mut *lock(&self.checked.watch);
        watch.open_calls += 1;
        let is_judged = watch.open_calls == 1 && !judge.is_muted();
        if is_judged && judge.context.observer.filler().is_some() {
            let Range { start, end } = self.unused_stack(watch);
            let length = (end - start).min(REFILLED_STACK);
            self.fill(end - length, length);
        }
        Some(WatchedCall {
            callee,
            is_judged,
            is_pure: judge.is_muted(),
            expects_lost_stack: judge.expects_to_fail(MemoryCheck::Stack),
            stack_pointer: self.stack_pointer(),
            flags,
            trap: None,
        })
    }

    /// `outcome` is the call's once its contracts have been judged.
    pub(super) fn end_watched_call<R>(
        &mut self,
        watched: Option<WatchedCall>,
        outcome: Result<R, Stop>,
    ) -> Result<R, Stop> {
        let Some(WatchedCall { callee, is_judged, is_pure, expects_lost_stack, stack_pointer, flags, trap }) = watched
        else {
            return outcome;
        };
        let judge = &self.checked.judge;
        lock(&self.checked.watch).open_calls -= 1;
        self.set_flag(InAllocator, flags[0]);
        self.set_flag(CallDepth, flags[1]);
        let exit = trap.as_ref().filter(|trap| trap.kind == TrapKind::Exit);
        // Once `main` has returned, only the C library is running.
        let is_library = |trap: &Trap| {
            judge.plan.guest.frames(&trap.frames).iter().all(|it| it.is_standard || it.function.starts_with("_start"))
        };
        let is_clean_exit = exit.is_some_and(is_library) && self.stack_pointer() == stack_pointer;
        if outcome.is_err() && !is_clean_exit && !is_pure {
            let watch = &mut *lock(&self.checked.watch);
            watch.excused_until = watch.heap.next_number;
            watch.has_exited_midway |= exit.is_some();
        }
        let has_ended_itself =
            outcome.is_ok() || (trap.is_some() && matches!(outcome, Err(Stop::Trap(_) | Stop::ExpectedViolation)));
        if !is_judged || !has_ended_itself {
            return outcome;
        }
        judge.count_memory(MemoryCheck::Bounds);
        judge.count_memory(MemoryCheck::Free);
        let unrestored =
            stack_pointer.filter(|_| exit.is_none()).and_then(|it| self.unrestored_stack(callee, it, trap.as_ref()));
        match unrestored {
            None => judge.count_memory(MemoryCheck::Stack),
            Some(_) if expects_lost_stack => return Err(Stop::ExpectedViolation),
            // The trap may be the worse news, so it is still what ends the call.
            Some(failure) if matches!(outcome, Err(Stop::Trap(_))) => _ = judge.fail_memory(failure),
            Some(failure) => _ = judge.fail_memory(failure)?,
        }
        outcome
    }

    /// A step's call has given this value, by way of these core results.
    pub(super) fn note_result(&mut self, callee: CalleeId, value: &Value, results: &[wasmtime::Val]) {
        let judge = &self.checked.judge;
        let Some(allocator) = judge.plan.memory.heap.as_ref().filter(|_| !judge.is_muted()) else { return };
        let function = judge.plan.callees[callee].function;
        judge.context.observer.guest_gave(function, std::slice::from_ref(value));
        self.hold_addresses(std::slice::from_ref(value));
        // A buffer's address is no part of its value.
        if let [wasmtime::Val::I32(address)] = *results
            && !value.any(&mut |part| matches!(part, Value::Handle(_)))
        {
            self.hold_addresses(&[Value::Int(address.into())]);
            let function = judge.plan.module().behind_shim(function);
            if allocator.entries.iter().any(|entry| entry.function == function && entry.service.allocates()) {
                lock(&self.checked.watch).heap.pass((address as u32).into(), &mut self.surroundings());
            }
        }
    }

    /// The guest has called a stub with these.
    pub(super) fn note_arguments(&mut self, import: u32, arguments: &[Value]) {
        let judge = &self.checked.judge;
        if judge.plan.memory.heap.is_some() && !judge.is_muted() {
            judge.context.observer.guest_gave(import, arguments);
            self.hold_addresses(arguments);
        }
    }

    /// The host has put a buffer at this address, and will either free it or give it away.
    pub(super) fn note_passed(&mut self, address: u64) {
        if self.checked.judge.plan.memory.heap.is_some() && !self.checked.judge.is_muted() {
            let heap = &mut lock(&self.checked.watch).heap;
            heap.pass(address, &mut self.surroundings());
            heap.live_around(address).into_iter().for_each(|block| block.holder = Holder::Nobody);
        }
    }

    pub(super) fn memory_event(&mut self, tag: i64, words: [u64; HOOK_WORDS]) -> Result<u32, Stop> {
        let entry = (tag >> MemoryEvent::ENTRY_SHIFT) as usize;
        match MemoryEvent::ALL[tag as u8 as usize] {
            MemoryEvent::Read => self.accessed(false, words[0]..words[0] + words[1])?,
            MemoryEvent::Write => self.accessed(true, words[0]..words[0] + words[1])?,
            MemoryEvent::StackDeepens => self.stack_deepens(words[0] as u32, words[1] as u32)?,
            MemoryEvent::ArgumentsAsked => self.hold_addresses(&[words[0], words[1]].map(|it| Value::Int(it.into()))),
            MemoryEvent::AllocatorEntered => return self.allocator_entered(entry, words.map(|word| word as u32)),
            MemoryEvent::AllocatorLeft => return self.allocator_left(entry, words[0] as u32),
        }
        Ok(0)
    }

    fn accessed(&mut self, is_write: bool, access: Range<u64>) -> Result<(), Stop> {
        let (judge, watch) = (&self.checked.judge, &mut *lock(&self.checked.watch));
        let heap = &watch.heap;
        let (map, verb) = if is_write { (&heap.maps.unwritable, "wrote") } else { (&heap.maps.unreadable, "read") };
        let Some(forbidden) = map.first_forbidden(self.shadow(), access.clone()) else { return Ok(()) };
        let frames = self.backtrace();
        // A loop that is let go on may fail at every turn.
        if watch.passed_over.contains(&frames) {
            return Ok(());
        }
        let block = heap.around(access.start).or(heap.nearest(forbidden));
        judge.fail_memory(describe::bad_access(&judge.plan, verb, access, forbidden, block, frames.clone()))?;
        if watch.passed_over.len() < crate::limits::CALL_PATHS {
            watch.passed_over.insert(frames);
        }
        Ok(())
    }
}
