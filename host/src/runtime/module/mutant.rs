//! Chooses which of a module's mutants an instance is.

use super::ModuleMachine;
use crate::weave::hooks::SharedGlobal::{Mutant, TurnsLeft};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// For all the instances of one run of a scenario.
pub(crate) struct Selection {
    /// With 0, the guest is as it was.
    mutant: u32,
    /// How often the loops of an instance may turn. Unlike a time, this gives the same verdict on every machine.
    allowed_turns: u32,
    most_turns: AtomicU32,
}

impl Selection {
    pub(crate) fn new(mutant: u32, allowed_turns: u32) -> Selection {
        Selection { mutant, allowed_turns, most_turns: 0.into() }
    }

    /// Of any one instance.
    pub(crate) fn most_turns(&self) -> u32 {
        self.most_turns.load(Relaxed)
    }

    pub(crate) fn has_hung(&self) -> bool {
        self.most_turns() >= self.allowed_turns
    }
}

impl<T> ModuleMachine<'_, T> {
    pub(super) fn select_mutant(&mut self) {
        let Some(selection) = &self.checked.judge.context.selection else { return };
        self.set_flag(Mutant, selection.mutant as i32);
        self.set_flag(TurnsLeft, selection.allowed_turns as i32);
    }

    pub(crate) fn count_turns(&mut self) {
        if let Some((selection, left)) = self.checked.judge.context.selection.as_ref().zip(self.flag(TurnsLeft)) {
            selection.most_turns.fetch_max(selection.allowed_turns.wrapping_sub(left as u32), Relaxed);
        }
    }
}
