//! Keeps the sequences that hit something new or came closest to a guided assertion, and varies them.

use super::Fuzzer;
use super::feedback::{News, Operands};
use super::mutate::Mutator;
use super::pool::Pool;
use super::sequence::{Execution, PlannedCall, Sequence};
use crate::catalog::Guidance;
use crate::expr::IntType;
use crate::generate::Random;
use crate::generate::tape::{Choice, Tape};
use crate::verdict::Signal;
use indexmap::IndexMap;
use std::sync::Arc;

const KEPT_SEQUENCES: usize = 4096;
const LONGEST_KEPT: usize = 512;

/// What a sequence is kept for, besides the property's message.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Feature {
    Hit(bool),
    Closest,
    /// One combination of named conditions.
    Conditions(String),
}

#[derive(Clone)]
struct Kept {
    score: f64,
    sequence: Arc<Sequence>,
}

#[derive(Clone, Default)]
pub(super) struct Corpus(IndexMap<(String, Feature), Kept>);

fn feature_of(signal: &Signal) -> Option<((String, Feature), f64)> {
    let (site, feature, score) = match signal {
        Signal::Hit { site, condition, .. } => (site, Feature::Hit(*condition), 0.0),
        Signal::Guidance { site, data } => match site.guidance? {
            Guidance::Boolean { .. } => (site, Feature::Conditions(data.to_string()), 0.0),
            Guidance::Numeric { maximize } => {
                let (left, right) = (data.get("left")?.as_number()?, data.get("right")?.as_number()?);
                let exact = left.as_i128().zip(right.as_i128()).map(|(left, right)| (left - right) as f64);
                let gap = exact.or(Some(left.as_f64()? - right.as_f64()?))?;
                (site, Feature::Closest, if maximize { gap } else { -gap })
            }
        },
    };
    Some(((site.message.clone(), feature), score))
}

impl Corpus {
    fn wants(&self, key: &(String, Feature), score: f64) -> bool {
        self.0.get(key).map_or(self.0.len() < KEPT_SEQUENCES, |kept| score > kept.score)
    }

    pub(super) fn learn(&mut self, execution: &Execution, is_stateless: bool) {
        // The latest guidance is the best, so the earlier need not be copied.
        for (moves, signal) in execution.trace.signals.iter().rev().filter(|(moves, _)| *moves > 0) {
            let Some((key, score)) = feature_of(signal).filter(|(key, score)| self.wants(key, *score)) else {
                continue;
            };
            let first = moves.saturating_sub(if is_stateless { 1 } else { LONGEST_KEPT });
            let planned: Vec<_> =
                execution.trace.executed.iter().take(*moves).skip(first).map(|made| made.planned.clone()).collect();
            if !planned.is_empty() {
                let sequence = Arc::new(Sequence { guest_seed: execution.guest_seed, planned, ..Sequence::default() });
                self.0.insert(key, Kept { score, sequence });
            }
        }
    }

    /// Gives whether that was any news.
    pub(super) fn merge(&mut self, other: Corpus) -> bool {
        let mut is_news = false;
        for (key, kept) in other.0 {
            if self.wants(&key, kept.score) {
                self.0.insert(key, kept);
                is_news = true;
            }
        }
        is_news
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_met(&self, message: &str) -> bool {
        self.0.contains_key(&(message.to_owned(), Feature::Hit(true)))
    }

    pub(super) fn has_guidance(&self) -> bool {
        self.0.keys().any(|(_, feature)| !matches!(feature, Feature::Hit(_)))
    }

    /// Guidance towards what has not happened yet comes first, and then the latest news.
    fn pick(&self, random: &mut Random) -> Option<&Kept> {
        let is_open = |(message, feature): &(String, Feature)| {
            let has_seen = |condition| self.0.contains_key(&(message.clone(), Feature::Hit(condition)));
            let is_settled = has_seen(true) && has_seen(false);
            !is_settled && !matches!(feature, Feature::Hit(_))
        };
        let open: Vec<_> = self.0.iter().filter(|(key, _)| is_open(key)).map(|(_, kept)| kept).collect();
        let guided = random.pick(&open).copied().filter(|_| !random.one_in(4));
        let index = random.below(self.0.len()).max(random.below(self.0.len()));
        guided.or(self.0.get_index(index).map(|(_, kept)| kept))
    }
}

impl Fuzzer {
    /// A kept sequence with a few changes. `calls` are the targets that may be added to it.
    pub(super) fn vary(&self, corpus: &Corpus, calls: &[usize], random: &mut Random) -> Option<Sequence> {
        let kept = corpus.pick(random)?;
        let gap = kept.score.abs().min(u64::MAX as f64) as i128;
        Some(self.vary_sequence((*kept.sequence).clone(), gap, None, calls, random))
    }

    /// `kept` says what its last call compared.
    pub(super) fn vary_sequence(
        &self,
        mut sequence: Sequence,
        gap: i128,
        kept: Option<(&Pool, &News)>,
        calls: &[usize],
        random: &mut Random,
    ) -> Sequence {
        let planned = &mut sequence.planned;
        let is_sequence = !self.is_stateless && !self.targets[planned[0].target].is_scenario();
        // Often the last calls do all the work, and then the rest only slows the search.
        if random.one_in(3) {
            planned.drain(..planned.len().saturating_sub(1 + random.below(3)));
        }
        let mut added = 0;
        for _ in 0..[1, 1, 2, 3][random.below(4)] {
            let at = if random.one_in(2) { planned.len() - 1 } else { random.below(planned.len()) };
            match (random.below(if is_sequence { 12 } else { 1 }), random.pick(calls)) {
                (7, Some(&target)) => planned.insert(at, PlannedCall { target, tape: Tape::default() }),
                (8, _) if planned.len() > 1 => _ = planned.remove(at),
                (9, _) => planned.push(planned[at].clone()),
                (10 | 11, Some(_)) => added += 1 + random.below(4),
                _ => self.mutate(&mut planned[at], gap, kept, random),
            }
        }
        if self.varies_seed && random.one_in(8) {
            sequence.guest_seed = random.next() >> 32;
        }
        let targets = if added > 0 { calls.to_vec() } else { Vec::new() };
        Sequence { seed: Some(random.next()), targets, length: sequence.planned.len() + added, ..sequence }
    }

    pub(super) fn mutate(&self, call: &mut PlannedCall, gap: i128, kept: Option<(&Pool, &News)>, random: &mut Random) {
        let tape = &mut call.tape;
        let has_choices = tape.choices.iter().any(|choice| choice.low < choice.high)
            && (self.targets[call.target].inputs.only_text().is_none() || tape.has_answers());
        if tape.texts.is_empty() || (has_choices && random.one_in(3)) {
            let operands = kept.and_then(|(_, news)| news.pick_operands(random).filter(|_| random.one_in(2)));
            if operands.and_then(|operands| follow_comparison(tape, operands, random)).is_none() {
                self.vary_tape(tape, gap, random);
            }
            return;
        }
        let at = random.below(tape.texts.len());
        let (part, text) = &mut tape.texts[at];
        let is_string = self.targets[call.target].takes_string(*part);
        let count = [1, 1, 1, 2, 2, 3, 4, 8][random.below(8)];
        let mut mutator =
            Mutator { text: Vec::with_capacity(text.len() + 32), is_string, random, constants: &self.constants, kept };
        mutator.text.extend_from_slice(text);
        (0..count).for_each(|_| mutator.mutate());
        *text = mutator.text.into();
    }

    /// `gap` is how far apart the operands of a guided assertion still are.
    fn vary_tape(&self, tape: &mut Tape, gap: i128, random: &mut Random) {
        if !tape.items.is_empty() && random.one_in(16) {
            return tape.remove_item(random.below(tape.items.len()));
        }
        let open: Vec<_> = (0..tape.choices.len()).filter(|&at| tape.choices[at].low < tape.choices[at].high).collect();
        let Some(&at) = random.pick(&open) else { return };
        let is_length = tape.items.iter().any(|(length, _)| *length == at);
        let choice = &mut tape.choices[at];
        let width = if is_length { 4 } else { 128 - choice.high.abs_diff(choice.low).leading_zeros() };
        let power = 1 << random.below(width as usize);
        choice.value = match random.below(if is_length { 6 } else { 12 }) {
            // The operands often move with an input, at some small ratio.
            _ if gap > 0 && (!is_length || gap < 1 << 12) && random.one_in(2) => {
                let ratio = [1, random.within(2, 10), power][random.below(3)];
                choice.value + random.sign() * (gap / ratio).max(1)
            }
            0..=2 => choice.value + random.sign() * power,
            3 => choice.value + random.sign() * random.within(1, power),
            4 => choice.value + random.sign(),
            5 | 6 => choice.value ^ power,
            7 => self.constants.integer(random).unwrap_or(0),
            8 if choice.high - choice.low < 256 => random.within(choice.low, choice.high),
            // Ids and amounts are valid more often if they are small.
            10 | 11 => choice.simplest() + [0, 0, 1, 2][random.below(4)],
            _ => {
                // What is cut off is drawn afresh.
                let section = choice.section;
                let end = at + tape.choices[at..].iter().take_while(|later| later.section == section).count();
                tape.choices.drain(at..end);
                return tape.items.clear();
            }
        };
    }
}

/// A choice that is one side of a comparison becomes the other.
fn follow_comparison(tape: &mut Tape, operands: &Operands, random: &mut Random) -> Option<()> {
    let &Operands::Integers { sides, bytes } = operands else { return None };
    let int = |signed| IntType { signed, bits: 8 * bytes as u32 };
    let side_of = |choice: &Choice| sides.iter().position(|side| int(false).wrap(choice.value) == i128::from(*side));
    let found: Vec<_> = (0..tape.choices.len())
        .filter(|&at| tape.choices[at].low < tape.choices[at].high && side_of(&tape.choices[at]).is_some())
        .collect();
    let choice = &mut tape.choices[*random.pick(&found)?];
    choice.value = int(choice.low < 0).wrap(sides[1 - side_of(choice)?].into()) + [0, 0, 1, -1][random.below(4)];
    Some(())
}
