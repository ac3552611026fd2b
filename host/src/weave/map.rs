//! How the host finds things in a module that was woven for it.

use super::Added;
use crate::plan::{Plan, PropertyIndex};

pub(crate) struct WovenMap {
    /// Starts the name of every export that was added, and of none that was there.
    prefix: String,
    /// For each function of the woven module. `None` for one that holds none of the guest's code.
    pub(super) origins: Vec<Option<Origin>>,
    pub counters: Vec<Counter>,
    /// The guest's globals that a pure call may set.
    pub undone_globals: Vec<u32>,
    /// For each contract that has a quick wrapper, where its counters begin.
    pub first_counters: Vec<Option<usize>>,
}

/// A global that counts hits which the host did not see.
pub(crate) struct Counter {
    pub properties: Vec<PropertyIndex>,
    pub condition: bool,
}

pub(super) struct Origin {
    function: u32,
    original_start: usize,
    pub woven_start: usize,
    /// From each of these offsets in the woven body on, the original is at the second.
    pub shifts: Vec<(usize, usize)>,
}

impl Origin {
    pub(super) fn of(function: u32, original_start: usize, mut shifts: Vec<(usize, usize)>) -> Origin {
        shifts.insert(0, (0, 0));
        Origin { function, original_start, woven_start: 0, shifts }
    }
}

impl WovenMap {
    pub(super) fn new(plan: &Plan) -> WovenMap {
        let mut prefix = "proviso:".to_owned();
        while plan.module().exports.iter().any(|export| export.name.starts_with(&prefix)) {
            prefix = format!("{prefix}{}:", prefix.len());
        }
        WovenMap {
            prefix,
            origins: Vec::new(),
            counters: Vec::new(),
            undone_globals: Vec::new(),
            first_counters: vec![None; plan.contracts.len()],
        }
    }

    pub(crate) fn is_added(&self, export: &str) -> bool {
        export.starts_with(&self.prefix)
    }

    pub(super) fn added(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.prefix)
    }

    pub(crate) fn global(&self, added: Added) -> String {
        self.added(&format!("{added:?}"))
    }

    pub(crate) fn memory(&self) -> String {
        self.added("memory")
    }

    /// The start function runs too early to be checked, so it is exported for the host to call.
    pub(crate) fn start(&self) -> String {
        self.added("start")
    }

    pub(crate) fn function(&self, index: u32) -> String {
        self.added(&format!("function {index}"))
    }

    pub(crate) fn own_global(&self, index: u32) -> String {
        self.added(&format!("global {index}"))
    }

    pub(super) fn counter_suffix(index: usize) -> String {
        format!("counter {index}")
    }

    pub(crate) fn counter(&self, index: usize) -> String {
        self.added(&WovenMap::counter_suffix(index))
    }

    pub(super) fn state_suffix(index: usize, word: usize) -> String {
        format!("state {index} {word}")
    }

    /// Where clauses are compiled, scalar state lives in globals.
    pub(crate) fn state(&self, index: usize, word: usize) -> String {
        self.added(&WovenMap::state_suffix(index, word))
    }

    /// A frame of the woven module as one of the original. A wrapper has none.
    pub(crate) fn original_frame(&self, function: u32, offset: Option<usize>) -> Option<(u32, Option<usize>)> {
        let origin = self.origins.get(function as usize)?.as_ref()?;
        let original = |offset: usize| {
            let offset = offset.saturating_sub(origin.woven_start);
            // Before an inlined body come only the checks at its entry.
            origin.original_start
                + origin
                    .shifts
                    .iter()
                    .rfind(|(from, _)| *from <= offset)
                    .map_or(0, |(woven, original)| original + (offset - woven))
        };
        Some((origin.function, offset.map(original)))
    }
}
