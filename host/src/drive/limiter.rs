//! The memory limit. It ends the call, since a refused `memory.grow` would look like the guest's own failure.

use crate::runtime::LimitReached;
use crate::spec::units::size_text;
use wasmtime::{ResourceLimiter, Result};

pub(super) const DEFAULT_MEMORY: u64 = 4 << 30;

/// Covers all of an instance's memories, its tables and its garbage-collected heap together.
pub(super) struct Limiter {
    limit: u64,
    used: u64,
    last_growth: u64,
}

impl Limiter {
    pub(super) fn new(limit: u64) -> Limiter {
        Limiter { limit, used: 0, last_growth: 0 }
    }

    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> Result<bool> {
        self.last_growth = 0;
        // Past its own maximum, growth fails in every host, and the guest must see that.
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let growth = desired.saturating_sub(current).saturating_mul(unit) as u64;
        let total = self.used.saturating_add(growth);
        if total > self.limit {
            let (total, limit) = (size_text(total), size_text(self.limit));
            return Err(LimitReached(format!("memory would grow to {total}, past the memory limit of {limit}")).into());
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
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.take_back()
    }

    fn table_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.take_back()
    }
}
