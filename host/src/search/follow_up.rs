//! What is tried as soon as a call does something new: the same with fewer calls and smaller numbers, and then with
//! each comparison that it made turned the other way.

use super::Fuzzer;
use super::batch::Batch;
use super::feedback::Operands;
use super::mutate::{encoded, narrowest};
use super::pool::{Entry, Pool, Scope};
use super::sequence::{ExecutedCall, Execution, PlannedCall, RunSettings, Sequence};
use crate::abi::Wit;
use crate::expr::IntType;
use crate::generate::tape::Tape;
use crate::verdict::RunRecorder;
use indexmap::IndexSet;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

const MOST_PATCHES: usize = 48;
/// Each case of a scenario takes an instance.
const MOST_SCENARIO_PATCHES: usize = 16;
const LONGEST_RESIZED: u64 = 64;
/// How many of the latest calls are tried, in case the state that mattered is not in a handle.
const RECENT_CALLS: usize = 4;
const LONGEST_SLICE: usize = 24;
/// How many of a call's numbers are tried at zero.
const MOST_LOWERED: usize = 6;

/// One change to a tape.
#[derive(PartialEq, Eq, Hash)]
enum Patch {
    /// The position of a text, and its new content.
    Text(usize, Vec<u8>),
    Choice(usize, i128),
}

impl Fuzzer {
    /// Keeps the calls that did something new. A simpler way to the same is learned first, and so is kept in place of the
    /// one that was found. Gives such a way if it met a failure that is not known.
    pub(super) fn learn_simplest(
        self: &Arc<Self>,
        pool: &mut Pool,
        execution: &Execution,
        setting: &RunSettings,
        batch: &Batch,
    ) -> Option<Execution> {
        let setting = RunSettings { recorder: RunRecorder::trial(), ..setting.clone() };
        let moves = &execution.trace.executed;
        for (last, made) in moves.iter().enumerate() {
            let Some(news) = made.news.as_deref().filter(|_| !self.stands_alone(made)) else { continue };
            let is_news = |pool: &Pool| news.features.iter().any(|feature| pool.seen(Scope::Calls).lacks(*feature));
            if !is_news(pool) || self.is_interrupted() || batch.until.is_some_and(|until| Instant::now() > until) {
                continue;
            }
            let mut failed = None;
            // The pool as these calls leave it, if they do all that was new.
            let mut learned = |planned: &[PlannedCall]| {
                let (guest_seed, length, mut pool) = (execution.guest_seed, planned.len(), pool.clone());
                let (planned, seen) = (planned.to_vec(), Some(pool.clone()));
                let trial =
                    self.run(Sequence { guest_seed, length, planned, pool: seen, ..Sequence::default() }, &setting);
                match trial.failure_group() {
                    None => pool.learn(self, &trial),
                    Some(group) if batch.known.contains(&group) => {}
                    Some(_) => _ = failed.get_or_insert(trial),
                }
                (!is_news(&pool)).then_some(pool)
            };
            let mut ways = slices(&moves[..=last]).into_iter().map(|steps| renumbered(moves, &steps));
            if let Some((mut best, mut planned)) = ways.find_map(|planned| Some((learned(&planned)?, planned))) {
                // An id or an amount that is zero is likelier to suit the calls that it is later mixed with.
                let choices = made.planned.tape.choices.iter().enumerate();
                for (at, choice) in
                    choices.filter(|(_, it)| it.is_number() && it.value != it.simplest()).take(MOST_LOWERED)
                {
                    let mut lower = planned.clone();
                    lower.last_mut().into_iter().for_each(|last| last.tape.choices[at].value = choice.simplest());
                    if let Some(pool) = learned(&lower) {
                        (best, planned) = (pool, lower);
                    }
                }
                *pool = best;
            }
            if failed.is_some() {
                return failed;
            }
        }
        pool.learn(self, execution);
        None
    }

    /// Wherever its last call holds one side of a comparison, that call with the other side in its place.
    pub(super) fn patched(&self, entry: &Entry) -> Vec<Sequence> {
        let (last, operands) = (entry.last(), &entry.news.operands);
        let is_scenario = self.targets[last.target].is_scenario();
        let (mut all, most) = (IndexSet::new(), if is_scenario { MOST_SCENARIO_PATCHES } else { MOST_PATCHES });
        for operands in operands {
            if all.len() < most {
                all.extend(patches(&last.tape, operands));
            }
        }
        let calls = all.into_iter().take(most).map(|patch| {
            let mut call = last.clone();
            match patch {
                Patch::Text(at, text) => call.tape.texts[at].1 = text.into(),
                Patch::Choice(at, value) => call.tape.choices[at].value = value,
            }
            call
        });
        let before = &entry.calls[..entry.calls.len() - 1];
        let sequence = |calls: &[PlannedCall]| {
            let planned = [before, calls].concat();
            Sequence { guest_seed: entry.guest_seed, length: planned.len(), planned, ..Sequence::default() }
        };
        Vec::from_iter(calls).chunks(if is_scenario { 1 } else { most }).map(sequence).collect()
    }
}

/// Sets of steps that may be enough for the last to do the same, smallest first.
fn slices(moves: &[ExecutedCall]) -> IndexSet<BTreeSet<usize>> {
    let last = moves.len() - 1;
    let makers = |step: usize| moves[step].fed.iter().filter_map(|fed| fed.produced.step);
    let with_makers = |mut steps: BTreeSet<usize>| {
        for step in (0..=last).rev() {
            if steps.contains(&step) {
                steps.extend(makers(step));
            }
        }
        steps
    };
    let shares_a_handle = |&step: &usize| step == last || makers(step).any(|maker| makers(last).any(|it| it == maker));
    let all = [
        with_makers(BTreeSet::from([last])),
        with_makers((last.saturating_sub(RECENT_CALLS - 1)..=last).collect()),
        with_makers((0..=last).filter(shares_a_handle).collect()),
    ];
    all.into_iter().filter(|steps| steps.len() <= LONGEST_SLICE).collect()
}

/// The calls of these steps, with each handle picked from among those that are left.
fn renumbered(moves: &[ExecutedCall], steps: &BTreeSet<usize>) -> Vec<PlannedCall> {
    let handles = |step: usize| moves[step].fed.iter().filter(|fed| matches!(fed.produced.ty, Wit::Handle { .. }));
    let call = |&step: &usize| {
        let mut call = moves[step].planned.clone();
        for fed in handles(step).filter(|fed| fed.produced.step.is_some()) {
            let like =
                steps.iter().flat_map(|&step| handles(step)).filter(|it| it.produced.ty.ty() == fed.produced.ty.ty());
            let older = BTreeSet::from_iter(like.map(|it| it.produced.step).filter(|it| *it < fed.produced.step));
            call.tape.choices.get_mut(fed.choice).into_iter().for_each(|choice| choice.value = older.len() as i128);
        }
        call
    };
    steps.iter().map(call).collect()
}

fn patches(tape: &Tape, operands: &Operands) -> Vec<Patch> {
    let mut found = Vec::new();
    for (at, (_, text)) in tape.texts.iter().enumerate() {
        let texts = match operands {
            Operands::Memory([left, right]) => [replaced(text, left, right), replaced(text, right, left)].concat(),
            &Operands::Integers { sides: [had, wanted], bytes } => {
                let is_length = had == text.len() as u64 && wanted <= LONGEST_RESIZED;
                let padded = text.iter().copied().chain(std::iter::repeat(b'a'));
                let mut texts = Vec::from_iter(is_length.then(|| padded.take(wanted as usize).collect()));
                let width = narrowest(had, wanted, bytes);
                for is_big_endian in [false, true] {
                    let [had, wanted] = [had, wanted].map(|n| encoded(n, width, is_big_endian));
                    texts.extend(replaced(text, &had, &wanted));
                }
                texts
            }
        };
        found.extend(texts.into_iter().map(|text| Patch::Text(at, text)));
    }
    if let &Operands::Integers { sides: [had, wanted], bytes } = operands {
        let int = |signed| IntType { signed, bits: 8 * bytes as u32 };
        for (at, choice) in tape.choices.iter().enumerate() {
            // The comparison may be of order.
            let near = [0, 1, -1].map(|step| int(choice.low < 0).wrap(wanted.into()) + step);
            if choice.high - choice.low > 1 && int(false).wrap(choice.value) == had.into() {
                let allowed = near.into_iter().filter(|it| (choice.low..=choice.high).contains(it));
                found.extend(allowed.map(|value| Patch::Choice(at, value)));
            }
        }
    }
    found
}

/// With `wanted` for the first `had`, and for the last. An empty side is one that could not be read, and may be all of the text.
fn replaced(text: &[u8], had: &[u8], wanted: &[u8]) -> Vec<Vec<u8>> {
    if had.is_empty() || wanted.is_empty() {
        return Vec::from_iter((!wanted.is_empty()).then(|| wanted.to_vec()));
    }
    let places = [memchr::memmem::find(text, had), memchr::memmem::rfind(text, had)];
    places.into_iter().flatten().map(|at| [&text[..at], wanted, &text[at + had.len()..]].concat()).collect()
}
