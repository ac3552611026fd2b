//! The choices that made one input. Replaying changed choices gives another input that meets the same
//! rules, so mutation and shrinking need to know nothing of types.

use crate::runtime::Random;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub value: i128,
    pub low: i128,
    pub high: i128,
    /// Each parameter reads only its own choices, so a change in one does not shift the others.
    pub section: usize,
}

impl Choice {
    pub(super) fn simplest(&self) -> i128 {
        0.clamp(self.low, self.high)
    }
}

#[derive(Clone, Default)]
pub(super) struct Tape {
    pub choices: Vec<Choice>,
    /// For each item of a collection: the position of the length's choice, and those of the item's own.
    pub items: Vec<(usize, Range<usize>)>,
    /// By part, the bytes and strings that are held as they are, in place of choices.
    pub texts: Texts,
}

pub(super) type Texts = SmallVec<[(usize, Arc<[u8]>); 1]>;

impl Tape {
    pub(super) fn of_text(part: usize, text: Arc<[u8]>) -> Tape {
        Tape { texts: smallvec![(part, text)], ..Tape::default() }
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.texts.iter().map(|(_, text)| text.len()).sum()
    }

    pub(super) fn remove_item(&mut self, item: usize) {
        let (length, choices) = self.items[item].clone();
        self.choices[length].value -= 1;
        self.choices.drain(choices);
        self.items.clear();
    }
}

/// Follows an old tape as far as it goes. Past that it chooses at random, or with no `random` the simplest.
pub(super) struct Chooser<'a> {
    old: &'a [Choice],
    old_texts: &'a Texts,
    unread: &'a [Choice],
    section: usize,
    pub random: Option<&'a mut Random>,
    pub tape: Tape,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(old: &'a Tape, random: Option<&'a mut Random>) -> Chooser<'a> {
        Chooser {
            old: &old.choices,
            old_texts: &old.texts,
            unread: &old.choices,
            section: 0,
            random,
            tape: Tape::default(),
        }
    }

    pub(super) fn begin_section(&mut self, section: usize) {
        self.section = section;
        self.unread = &self.old[self.old.iter().position(|old| old.section == section).unwrap_or(self.old.len())..];
    }

    pub(super) fn choose(&mut self, (low, high): (i128, i128), fresh: impl FnOnce(&mut Random) -> i128) -> i128 {
        let wanted = match self.unread {
            [old, rest @ ..] if old.section == self.section => {
                self.unread = rest;
                old.value
            }
            _ => self.random.as_deref_mut().map_or(0, fresh),
        };
        let value = wanted.clamp(low, high);
        self.tape.choices.push(Choice { value, low, high, section: self.section });
        value
    }

    pub(super) fn old_text(&self, part: usize) -> Option<&'a Arc<[u8]>> {
        self.old_texts.iter().find(|(own, _)| *own == part).map(|(_, text)| text)
    }

    /// One of `count`, which is not 0.
    pub(super) fn index(&mut self, count: usize) -> usize {
        self.choose((0, count as i128 - 1), |random| random.below(count) as i128) as usize
    }

    /// True for about one fresh choice in `odds`.
    pub(super) fn rarely(&mut self, odds: usize) -> bool {
        self.choose((0, 1), |random| random.one_in(odds).into()) == 1
    }

    /// Where the next choice will stand.
    pub(super) fn position(&self) -> usize {
        self.tape.choices.len()
    }

    /// Replaces the choices from `start` on. Each new one is a value and its highest.
    pub(super) fn rewrite(&mut self, start: usize, choices: [(i128, i128); 2]) {
        self.tape.choices.truncate(start);
        self.tape.choices.extend(choices.map(|(value, high)| Choice { value, low: 0, high, section: self.section }));
    }

    pub(super) fn end_item(&mut self, length: usize, start: usize) {
        self.tape.items.push((length, start..self.position()));
    }
}

impl Random {
    pub(super) fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.next()) * count as u128) >> 64) as usize
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    /// The range is at most 64 bits wide.
    pub(super) fn within(&mut self, low: i128, high: i128) -> i128 {
        let count = (high.abs_diff(low) + 1).min(1 << 64);
        low + ((u128::from(self.next()) * count) >> 64) as i128
    }

    pub(super) fn pick<'t, T>(&mut self, items: &'t [T]) -> Option<&'t T> {
        items.get(self.below(items.len()))
    }

    pub(super) fn sign(&mut self) -> i128 {
        if self.one_in(2) { 1 } else { -1 }
    }
}
