//! The choices that made one input. Replaying changed choices gives another input that meets the same
//! rules, so mutation and shrinking need to know nothing of types.

use crate::generate::Random;
use smallvec::{SmallVec, smallvec};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub value: i128,
    pub low: i128,
    pub high: i128,
    /// Each parameter reads only its own choices, so a change in one does not shift the others.
    pub section: usize,
}

impl Choice {
    pub(crate) fn simplest(&self) -> i128 {
        0.clamp(self.low, self.high)
    }

    /// Whether it has more values than a case, an index or a byte would.
    pub(crate) fn is_number(&self) -> bool {
        self.high - self.low > 256
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tape {
    pub choices: Vec<Choice>,
    /// For each item of a collection: the position of the length's choice, and those of the item's own.
    pub items: Vec<(usize, Range<usize>)>,
    /// By part, the bytes and strings that are held as they are, in place of choices.
    pub texts: Texts,
}

pub(crate) type Texts = SmallVec<[(usize, Arc<[u8]>); 1]>;

/// The sections and the parts of a case's inputs are below this. Each answer that the case is given has as many of its own.
pub(crate) const ANSWER_STRIDE: usize = 1 << 32;

impl Tape {
    /// The tapes of its answers, by the number that their sections start at.
    pub(crate) fn answers(&self) -> HashMap<usize, Tape> {
        let mut tapes = HashMap::<usize, Tape>::new();
        let split = |number: usize| (number - number % ANSWER_STRIDE, number % ANSWER_STRIDE);
        for choice in self.choices.iter().filter(|choice| choice.section >= ANSWER_STRIDE) {
            let (start, section) = split(choice.section);
            tapes.entry(start).or_default().choices.push(Choice { section, ..*choice });
        }
        for (part, text) in self.texts.iter().filter(|(part, _)| *part >= ANSWER_STRIDE) {
            let (start, part) = split(*part);
            tapes.entry(start).or_default().texts.push((part, text.clone()));
        }
        tapes
    }

    pub(crate) fn has_answers(&self) -> bool {
        self.choices.iter().map(|it| it.section).chain(self.texts.iter().map(|it| it.0)).any(|it| it >= ANSWER_STRIDE)
    }

    /// Adds another, whose sections and parts are to start at `start`.
    pub(crate) fn append(&mut self, other: Tape, start: usize) {
        let end = self.choices.len();
        self.choices.extend(other.choices.into_iter().map(|it| Choice { section: start + it.section, ..it }));
        self.items.extend(other.items.into_iter().map(|(length, own)| (end + length, end + own.start..end + own.end)));
        self.texts.extend(other.texts.into_iter().map(|(part, text)| (start + part, text)));
    }

    pub(crate) fn of_text(part: usize, text: Arc<[u8]>) -> Tape {
        Tape { texts: smallvec![(part, text)], ..Tape::default() }
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.texts.iter().map(|(_, text)| text.len()).sum()
    }

    pub(crate) fn remove_item(&mut self, item: usize) {
        let (length, choices) = self.items[item].clone();
        self.choices[length].value -= 1;
        self.choices.drain(choices);
        self.items.clear();
    }
}

/// Follows an old tape as far as it goes. Past that it chooses at random, or with no `random` the simplest.
pub(crate) struct Chooser<'a> {
    old: &'a [Choice],
    old_texts: &'a Texts,
    unread: &'a [Choice],
    section: usize,
    pub random: Option<&'a mut Random>,
    pub tape: Tape,
}

impl<'a> Chooser<'a> {
    pub(crate) fn new(old: &'a Tape, random: Option<&'a mut Random>) -> Chooser<'a> {
        Chooser {
            old: &old.choices,
            old_texts: &old.texts,
            unread: &old.choices,
            section: 0,
            random,
            tape: Tape::default(),
        }
    }

    pub(crate) fn begin_section(&mut self, section: usize) {
        self.section = section;
        self.unread = &self.old[self.old.iter().position(|old| old.section == section).unwrap_or(self.old.len())..];
    }

    pub(crate) fn choose(&mut self, (low, high): (i128, i128), fresh: impl FnOnce(&mut Random) -> i128) -> i128 {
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

    pub(crate) fn old_text(&self, part: usize) -> Option<&'a Arc<[u8]>> {
        self.old_texts.iter().find(|(own, _)| *own == part).map(|(_, text)| text)
    }

    /// The source of its choices, if it follows no old tape.
    pub(crate) fn for_new_tape(&mut self) -> Option<&mut Random> {
        self.random.as_deref_mut().filter(|_| self.old.is_empty() && self.old_texts.is_empty())
    }

    /// One of `count`, which is not 0.
    pub(crate) fn index(&mut self, count: usize) -> usize {
        self.choose((0, count as i128 - 1), |random| random.below(count) as i128) as usize
    }

    /// True for about one fresh choice in `odds`.
    pub(crate) fn rarely(&mut self, odds: usize) -> bool {
        self.choose((0, 1), |random| random.one_in(odds).into()) == 1
    }

    /// Where the next choice will stand.
    pub(crate) fn position(&self) -> usize {
        self.tape.choices.len()
    }

    /// Replaces the choices from `start` on. Each new one is a value and its highest.
    pub(crate) fn rewrite(&mut self, start: usize, choices: [(i128, i128); 2]) {
        self.tape.choices.truncate(start);
        self.tape.choices.extend(choices.map(|(value, high)| Choice { value, low: 0, high, section: self.section }));
    }

    pub(crate) fn end_item(&mut self, length: usize, start: usize) {
        self.tape.items.push((length, start..self.position()));
    }
}

impl Random {
    pub(crate) fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.next()) * count as u128) >> 64) as usize
    }

    pub(crate) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    /// The range is at most 64 bits wide.
    pub(crate) fn within(&mut self, low: i128, high: i128) -> i128 {
        let count = (high.abs_diff(low) + 1).min(1 << 64);
        low + ((u128::from(self.next()) * count) >> 64) as i128
    }

    pub(crate) fn pick<'t, T>(&mut self, items: &'t [T]) -> Option<&'t T> {
        items.get(self.below(items.len()))
    }

    pub(crate) fn sign(&mut self) -> i128 {
        if self.one_in(2) { 1 } else { -1 }
    }
}
