//! The memory limit. It ends the call, since a refused `memory.grow` would look like the guest's own failure.

use crate::limits::{Limit, LimitReached};
use crate::units::size_text;
use wasmtime::{ResourceLimiter, Result};

pub(super) const DEFAULT_MEMORY: u64 = 4 << 30;

/// Tables have an allowance of their own, so that a guest with one can still use all of the memory limit.
pub(super) struct Limiter {
    /// With the garbage-collected heap.
    memories: Allowance,
    tables: Allowance,
    /// The size of each memory that was added to the guest, until it has been made.
    own_memories: Vec<usize>,
}

struct Allowance {
    subject: &'static str,
    bytes_per_unit: usize,
    limit: u64,
    used: u64,
    last_growth: u64,
}

impl Limiter {
    pub(super) fn new(limit: u64, own_memories: Vec<usize>) -> Limiter {
        let allowance = |subject, bytes_per_unit| Allowance { subject, bytes_per_unit, limit, used: 0, last_growth: 0 };
        Limiter { memories: allowance("memory", 1), tables: allowance("tables", size_of::<usize>()), own_memories }
    }
}

impl Allowance {
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.last_growth = 0;
        let bytes = |units: usize| units.saturating_mul(self.bytes_per_unit) as u64;
        // The tighter bound decides. Past its own maximum, growth fails in every host, and the guest must see that.
        if maximum.is_some_and(|maximum| desired > maximum && bytes(maximum) <= self.limit) {
            return Ok(false);
        }
        let growth = bytes(desired.saturating_sub(current));
        let total = self.used.saturating_add(growth);
        if total > self.limit {
            let (subject, total, limit) = (self.subject, size_text(total), size_text(self.limit));
            let excess = format!("{subject} would grow to {total}, past the memory limit of {limit}");
            return Err(LimitReached(Limit::Memory, excess).into());
        }
        (self.used, self.last_growth) = (total, growth);
        Ok(true)
    }

    fn take_back(&mut self) -> Result<()> {
        self.used -= std::mem::take(&mut self.last_growth);
        Ok(())
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if let Some(own) = self.own_memories.iter().position(|&it| (current, desired, maximum) == (0, it, Some(it))) {
            self.own_memories.swap_remove(own);
            return Ok(true);
        }
        self.memories.grow(current, desired, maximum)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.tables.grow(current, desired, maximum)
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.memories.take_back()
    }

    fn table_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.tables.take_back()
    }
}
