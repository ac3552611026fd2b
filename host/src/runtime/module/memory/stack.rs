//! Watches the stack that a guest keeps in its memory.

use super::{Watch, describe};
use crate::expr::eval::{Machine, Stop, Trap};
use crate::guest::module::Stack;
use crate::ids::CalleeId;
use crate::runtime::MemoryFailure;
use crate::runtime::judge::lock;
use crate::runtime::module::ModuleMachine;
use crate::spec::MemoryCheck;
use crate::weave::hooks::SharedGlobal::LowestStack;
use std::ops::Range;

/// A function that calls nothing may use this much below the pointer without moving it.
const RED_ZONE: u32 = 128;

impl<T> ModuleMachine<'_, T> {
    pub(super) fn stack_pointer(&mut self) -> Option<u32> {
        Some(self.get(self.checked.judge.plan.memory.stack?.pointer).unwrap_i32() as u32)
    }

    /// The part below the pointer that has been in use.
    pub(super) fn unused_stack(&mut self, watch: &Watch) -> Range<u64> {
        let (Some(stack), Some(pointer)) = (self.checked.judge.plan.memory.stack, self.stack_pointer()) else {
            return 0..0;
        };
        let Range { start, end } = watch.used_stack;
        // Elsewhere, it is on a stack that the guest made for itself.
        if !(start..=end).contains(&pointer) {
            return 0..0;
        }
        start.saturating_sub(RED_ZONE).max(stack.limit).min(pointer).into()..pointer.into()
    }

    pub(super) fn stack_deepens(&mut self, old: u32, new: u32) -> Result<(), Stop> {
        let (judge, watch) = (&self.checked.judge, &mut *lock(&self.checked.watch));
        let Some(Stack { limit, .. }) = judge.plan.memory.stack.filter(|_| old >= watch.used_stack.start) else {
            return Ok(());
        };
        let excess = i64::from(limit) - i64::from(new as i32);
        if excess > 0 {
            let excess = describe::bytes(excess as u64);
            let message = match limit {
                0 => format!("the stack runs {excess} past the start of memory"),
                _ => format!("the stack runs {excess} into static data, which ends at {limit:#x}"),
            };
            let failure = MemoryFailure::with_backtrace(MemoryCheck::Stack, message, self.backtrace());
            return judge.fail_memory(MemoryFailure { is_overflow: true, ..failure }).map(drop);
        }
        let [from, to] = [new, watch.used_stack.start].map(|it| it.saturating_sub(RED_ZONE).max(limit));
        self.fill(from.into(), to.saturating_sub(from).into());
        watch.used_stack.start = new;
        self.set_flag(LowestStack, new as i32);
        Ok(())
    }

    /// `callee` is `None` for an entry of a table, and `trap` is what ended the call if it did not return.
    pub(super) fn unrestored_stack(
        &mut self,
        callee: Option<CalleeId>,
        before: u32,
        trap: Option<&Trap>,
    ) -> Option<MemoryFailure> {
        let (judge, after) = (&self.checked.judge, self.stack_pointer().unwrap_or(before));
        let callee = callee.map(|callee| &judge.plan.callees[callee]);
        if after == before || callee.is_some_and(|callee| judge.plan.memory.stack_movers.contains(&callee.function)) {
            return None;
        }
        let name = callee.map_or("the call".to_owned(), |callee| format!("`{}`", callee.name));
        let (ending, bytes) =
            (if trap.is_some() { "trapped" } else { "returned" }, describe::bytes(before.abs_diff(after).into()));
        let message = match after < before {
            true => format!("{name} {ending}, and {bytes} of the stack are lost"),
            false => format!("{name} {ending}, and left the stack pointer {bytes} too high"),
        };
        let own = callee.map(|callee| (judge.plan.module().behind_shim(callee.function), None));
        let mut failure = MemoryFailure::new(MemoryCheck::Stack, message, own.into_iter().collect());
        if let Some(trap) = trap {
            let why = "a trap unwinds nothing, so enough of them leave no stack for a valid call";
            failure.notes = vec![
                ("cause", trap.description.lines().next().unwrap_or_default().to_owned()),
                ("note", why.to_owned()),
            ];
        }
        Some(failure)
    }
}
