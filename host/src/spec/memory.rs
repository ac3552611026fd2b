//! The checks that `[memory]` can ask for.

use super::keys::MEMORY_CHECKS;
use super::reader::{Reader, Toml};
use crate::diagnostic::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryCheck {
    Bounds,
    Free,
    Leak,
    Stack,
    Stale,
}

impl MemoryCheck {
    pub(crate) const ALL: [MemoryCheck; 5] =
        [MemoryCheck::Bounds, MemoryCheck::Free, MemoryCheck::Leak, MemoryCheck::Stack, MemoryCheck::Stale];

    pub(crate) fn name(self) -> &'static str {
        MEMORY_CHECKS[self as usize]
    }

    /// What it holds the guest to, as a catalog says it.
    pub(crate) fn claim(self) -> &'static str {
        match self {
            MemoryCheck::Bounds => "the heap is used only within live blocks",
            MemoryCheck::Free => "only live blocks are freed",
            MemoryCheck::Leak => "no block is lost, and the heap does not grow without end",
            MemoryCheck::Stack => "each call restores the stack pointer, and the stack stays clear of static data",
            MemoryCheck::Stale => "no result depends on freed or unwritten memory",
        }
    }
}

impl Reader {
    pub(super) fn memory_checks(&mut self, value: &Toml) -> Vec<(MemoryCheck, Place)> {
        let written = self.list(value, "checks", "a list, as in [\"bounds\", \"leak\"]");
        let check = |it| Some((self.choice(it, "checks", MEMORY_CHECKS, &MemoryCheck::ALL)?, self.place(it)));
        written.iter().filter_map(check).collect()
    }
}
