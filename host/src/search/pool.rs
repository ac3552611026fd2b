//! The inputs that are kept for the code that they reach, and the sequences that are made from them.

use super::Fuzzer;
use super::feedback::{News, Seen};
use super::sequence::{ExecutedCall, Execution, PlannedCall, Sequence};
use crate::runtime::Random;
use std::sync::Arc;

const KEPT_INPUTS: usize = 1 << 15;
/// The most calls that are kept to reach a state.
const LONGEST_PREFIX: usize = 64;
/// How many independent cases share an instance, and how many in a row come from one input.
const BURST: usize = 512;
const FROM_ONE_INPUT: usize = 8;

pub(super) struct Entry {
    /// The last is the one that is kept. The others lead up to it.
    pub calls: Vec<PlannedCall>,
    pub guest_seed: u64,
    pub news: News,
    /// It was the first to take some edge.
    has_new_edge: bool,
}

#[derive(Clone, Default)]
pub(super) struct Pool {
    pub seen: Arc<Seen>,
    pub entries: Vec<Arc<Entry>>,
}

impl Entry {
    pub(super) fn last(&self) -> &PlannedCall {
        &self.calls[self.calls.len() - 1]
    }

    pub(super) fn size(&self) -> usize {
        self.last().tape.text_bytes()
    }

    /// About how long it takes to run again.
    fn expense(&self) -> u64 {
        self.news.cost + 4 * self.size() as u64 + 200 * self.calls.len() as u64
    }
}

impl Pool {
    pub(super) fn new(fuzzer: &Fuzzer) -> Pool {
        Pool {
            seen: fuzzer.feedback.as_ref().map(|it| Arc::new(it.nothing_seen())).unwrap_or_default(),
            entries: Vec::new(),
        }
    }

    pub(super) fn learn(&mut self, fuzzer: &Fuzzer, execution: &Execution) {
        let executed = &execution.trace.executed;
        for (position, made) in executed.iter().enumerate() {
            let Some(news) = &made.news else { continue };
            let is_alone = made.fed.is_empty() && fuzzer.targets[made.planned.target].is_independent;
            let first = if is_alone { position } else { position.saturating_sub(LONGEST_PREFIX) };
            let calls = executed[first..=position].iter().map(ExecutedCall::with_raw_texts).collect();
            let entry = Entry { calls, guest_seed: execution.guest_seed, news: (**news).clone(), has_new_edge: false };
            match made.parent {
                Some(parent) if news.features.is_empty() => self.replace(parent, entry),
                _ => _ = self.add(entry),
            }
        }
    }

    /// Gives whether it has a feature that none before it has.
    fn add(&mut self, mut entry: Entry) -> bool {
        entry.news.features.retain(|feature| self.seen.lacks(*feature));
        if entry.news.features.is_empty() {
            return false;
        }
        let (edges, seen) = (self.seen.edges, Arc::make_mut(&mut self.seen));
        entry.news.features.iter().for_each(|feature| seen.add(*feature));
        entry.has_new_edge = seen.edges > edges;
        if self.entries.len() < KEPT_INPUTS || entry.has_new_edge {
            self.entries.push(Arc::new(entry));
        }
        true
    }

    /// A shorter input takes over what a longer was kept for.
    fn replace(&mut self, index: usize, mut entry: Entry) {
        let kept = &mut self.entries[index];
        if entry.size() < kept.size() {
            (entry.news.features, entry.has_new_edge) = (kept.news.features.clone(), kept.has_new_edge);
            *kept = Arc::new(entry);
        }
    }

    /// `other` began as a copy of this pool when that had `shared` entries. Gives whether it had any news.
    pub(super) fn merge(&mut self, other: Pool, shared: usize) -> bool {
        let mut is_news = false;
        for (index, entry) in other.entries.into_iter().enumerate() {
            if index >= shared {
                is_news |= Arc::into_inner(entry).is_some_and(|entry| self.add(entry));
            } else if entry.size() < self.entries[index].size() {
                self.entries[index] = entry;
            }
        }
        is_news
    }

    /// It favours the latest, those that found an edge, and those that are small and fast.
    fn pick(&self, random: &mut Random) -> usize {
        let count = self.entries.len();
        let mut candidate = || match random.below(8) {
            0 => count - 1 - random.below(count.min(8)),
            1..=3 => random.below(count).max(random.below(count)),
            _ => random.below(count),
        };
        let (first, second) = (candidate(), candidate());
        match random.below(4) {
            0 => first,
            1 => std::cmp::min_by_key(first, second, |&it| self.entries[it].expense()),
            _ => std::cmp::min_by_key(first, second, |&it| {
                (!self.entries[it].has_new_edge, self.entries[it].expense() >> 14)
            }),
        }
    }

    /// The text of some kept input, to splice with.
    pub(super) fn any_text(&self, random: &mut Random) -> Option<&[u8]> {
        let entry = random.pick(&self.entries)?;
        random.pick(&entry.last().tape.texts).map(|(_, text)| &**text)
    }
}

impl Fuzzer {
    /// Mutants of kept inputs, in at most `room` cases. `calls` are the targets that may be added to a sequence.
    pub(super) fn mutants(&self, pool: &Pool, calls: &[usize], room: usize, random: &mut Random) -> Sequence {
        let is_burst = |entry: &Entry| {
            entry.calls.len() == 1
                && self.targets[entry.last().target].is_independent
                && calls.contains(&entry.last().target)
        };
        let mut index = pool.pick(random);
        let first = &pool.entries[index];
        let mut sequence = Sequence { guest_seed: first.guest_seed, ..Sequence::default() };
        if !is_burst(first) {
            sequence.planned.clone_from(&first.calls);
            return self.vary_sequence(sequence, 0, Some((pool, &first.news)), calls, random);
        }
        while sequence.planned.len() < BURST.min(room) {
            let entry = &pool.entries[index];
            for _ in 0..FROM_ONE_INPUT {
                let mut call = entry.last().clone();
                self.mutate(&mut call, 0, Some((pool, &entry.news)), random);
                sequence.planned.push(call);
                sequence.parents.push((index, entry.clone()));
            }
            index = Some(pool.pick(random)).filter(|next| is_burst(&pool.entries[*next])).unwrap_or(index);
        }
        Sequence { seed: Some(random.next()), length: sequence.planned.len(), ..sequence }
    }
}
