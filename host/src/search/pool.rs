//! The inputs that are kept for the code that they reach, and the sequences that are made from them.

use super::Fuzzer;
use super::feedback::{Feature, News, Seen};
use super::sequence::{ExecutedCall, Execution, PlannedCall, Sequence};
use crate::generate::Random;
use crate::generate::tape::Tape;
use std::sync::Arc;

const KEPT_INPUTS: usize = 1 << 15;
/// The most calls that are kept to reach a state.
const LONGEST_PREFIX: usize = 64;
/// In units of one edge taken: what any call costs, and what is spent on the mutants of one input at a time.
const CALL_EXPENSE: u64 = 1000;
const TURN_EXPENSE: u64 = 16 * CALL_EXPENSE;
/// Where calls build on each other, the inputs take shorter turns, so that they mix.
const MIXED_TURN_EXPENSE: u64 = 4 * CALL_EXPENSE;
/// One in this many mutants of a sequence keeps it whole, and goes on with up to so many calls of other inputs.
const MIXED_ODDS: usize = 2;
const MIXED_BURST: usize = 16;
/// A batch may end before it has patched an input, so one in this many mutants of a sequence does that again.
const PATCHING_ODDS: usize = 16;
const SHORT_SEQUENCE: usize = 6;
const MOST_PICKS: usize = 32;

pub(super) struct Entry {
    /// The last is the one that is kept. The others lead up to it.
    pub calls: Vec<PlannedCall>,
    pub guest_seed: u64,
    pub news: News,
    /// It was the first to take some edge.
    has_new_edge: bool,
    pub scope: Scope,
}

/// Where a feature has been seen. What a scenario has reached is still new to calls, which can go on from there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Calls,
    Scenarios,
    Rival,
}

#[derive(Clone, Default)]
pub(super) struct Pool {
    seen: [Arc<Seen>; 3],
    pub entries: Arc<Vec<Arc<Entry>>>,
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
        self.news.cost + 4 * self.size() as u64 + CALL_EXPENSE * self.calls.len() as u64
    }

    /// Whether it came further than any other, and did not only go round a loop more often.
    pub(super) fn is_progress(&self) -> bool {
        self.has_new_edge || self.news.features.iter().any(|feature| matches!(feature, Feature::Distance(..)))
    }
}

impl Pool {
    pub(super) fn new(fuzzer: &Fuzzer) -> Pool {
        let nothing =
            |fuzzer: &Fuzzer| fuzzer.feedback.as_ref().map(|it| Arc::new(it.nothing_seen())).unwrap_or_default();
        Pool {
            seen: [nothing(fuzzer), nothing(fuzzer), fuzzer.rival.as_deref().map(nothing).unwrap_or_default()],
            entries: Arc::default(),
        }
    }

    /// For the rival to read its own probes against.
    pub(super) fn of_rival(&self) -> Pool {
        Pool { seen: [(); 3].map(|()| self.seen(Scope::Rival).clone()), entries: Arc::default() }
    }

    pub(super) fn seen(&self, scope: Scope) -> &Arc<Seen> {
        &self.seen[scope as usize]
    }

    /// How many of the guest's edges have been taken.
    pub(super) fn edges(&self) -> usize {
        self.seen(Scope::Calls).edges_with(self.seen(Scope::Scenarios))
    }

    pub(super) fn learn(&mut self, fuzzer: &Fuzzer, execution: &Execution) {
        for of_rival in [false, true] {
            for position in 0..execution.trace.executed.len() {
                self.learn_last(fuzzer, &execution.trace.executed[..=position], execution.guest_seed, of_rival);
            }
        }
    }

    pub(super) fn learn_last(
        &mut self,
        fuzzer: &Fuzzer,
        executed: &[ExecutedCall],
        guest_seed: u64,
        is_for_rival: bool,
    ) {
        let Some(made) = executed.last() else { return };
        let Some(news) = (if is_for_rival { &made.news_of_rival } else { &made.news }).as_deref() else { return };
        let first = executed.len().saturating_sub(1 + if fuzzer.stands_alone(made) { 0 } else { LONGEST_PREFIX });
        let calls = executed[first..].iter().map(ExecutedCall::with_raw_texts).collect();
        let scope = if is_for_rival { Scope::Rival } else { fuzzer.scope(made.planned.target) };
        let entry = Entry { calls, guest_seed, news: news.clone(), has_new_edge: false, scope };
        match made.parent {
            Some(parent) if news.features.is_empty() => self.replace(parent, entry),
            _ => _ = self.add(entry),
        }
    }

    /// Gives whether it has a feature that none before it has.
    fn add(&mut self, mut entry: Entry) -> bool {
        let seen = &mut self.seen[entry.scope as usize];
        entry.news.features.retain(|feature| seen.lacks(*feature));
        if entry.news.features.is_empty() {
            return false;
        }
        let (edges, seen) = (seen.edges, Arc::make_mut(seen));
        entry.news.features.iter().for_each(|feature| seen.add(*feature));
        entry.has_new_edge = seen.edges > edges;
        if self.entries.len() < KEPT_INPUTS || entry.has_new_edge {
            Arc::make_mut(&mut self.entries).push(Arc::new(entry));
        }
        true
    }

    /// A shorter input takes over what a longer was kept for.
    fn replace(&mut self, index: usize, mut entry: Entry) {
        let kept = &self.entries[index];
        if entry.size() < kept.size() {
            (entry.news.features, entry.has_new_edge) = (kept.news.features.clone(), kept.has_new_edge);
            Arc::make_mut(&mut self.entries)[index] = Arc::new(entry);
        }
    }

    /// `other` began as a copy of this pool when that had `shared` entries. Gives whether it had any news.
    pub(super) fn merge(&mut self, other: Pool, shared: usize) -> bool {
        let mut is_news = false;
        for (index, entry) in Arc::unwrap_or_clone(other.entries).into_iter().enumerate() {
            if index >= shared {
                is_news |= Arc::into_inner(entry).is_some_and(|entry| self.add(entry));
            } else if entry.size() < self.entries[index].size() {
                Arc::make_mut(&mut self.entries)[index] = entry;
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

    /// A text that has mattered to some call, such as a name that the guest knows.
    pub(super) fn telling_text(&self, random: &mut Random) -> Option<&[u8]> {
        let entry = &self.entries[(!self.entries.is_empty()).then(|| self.pick(random))?];
        random.pick(&entry.last().tape.texts).map(|(_, text)| &**text)
    }

    /// The text of some kept input, to splice with.
    pub(super) fn any_text(&self, random: &mut Random) -> Option<&[u8]> {
        let entry = random.pick(&self.entries)?;
        random.pick(&entry.last().tape.texts).map(|(_, text)| &**text)
    }
}

/// Mutants of the last calls of kept inputs, on one instance. Each is made when its turn comes, so it can build on the last.
pub(super) struct Burst {
    pub pool: Pool,
    parent: usize,
    /// What is left of its turn.
    allowance: u64,
}

impl Burst {
    pub(super) fn new(pool: Pool, parent: usize) -> Burst {
        Burst { pool, parent, allowance: 0 }
    }

    /// Also gives the position of its parent.
    pub(super) fn next(&mut self, fuzzer: &Fuzzer, calls: &[usize], random: &mut Random) -> (PlannedCall, usize) {
        // Each input gets the same time, so one that is slower than a whole turn has only a chance of a mutant.
        for _ in 0..MOST_PICKS {
            if random.below(self.pool.entries[self.parent].expense() as usize) < self.allowance as usize {
                break;
            }
            // An input that only came closer to a branch has little to add to a sequence.
            let picks = [self.pool.pick(random), self.pool.pick(random)];
            let first = &self.pool.entries[picks[0]];
            let next = Some(picks[usize::from(!first.has_new_edge && !fuzzer.is_independent(first))])
                .filter(|&it| calls.contains(&self.pool.entries[it].last().target));
            self.parent = next.unwrap_or(self.parent);
            self.allowance =
                if fuzzer.is_independent(&self.pool.entries[self.parent]) { TURN_EXPENSE } else { MIXED_TURN_EXPENSE };
        }
        let parent = &self.pool.entries[self.parent];
        self.allowance = self.allowance.saturating_sub(parent.expense());
        let mut call = parent.last().clone();
        // In another state, the same call may do something else.
        match if fuzzer.is_independent(parent) { 0 } else { random.below(4) } {
            0 => fuzzer.mutate(&mut call, 0, Some((&self.pool, &parent.news)), random),
            1 => {}
            _ => raise_zeros(&mut call.tape, random),
        }
        (call, self.parent)
    }
}

/// An input is kept with its numbers at zero where it can be, but an amount of zero changes no state.
fn raise_zeros(tape: &mut Tape, random: &mut Random) {
    for choice in tape.choices.iter_mut().filter(|it| it.is_number() && it.value == 0) {
        choice.value = [0, 0, 1, random.within(1, 100)][random.below(4)];
    }
}

impl Fuzzer {
    pub(super) fn scope(&self, target: usize) -> Scope {
        if self.targets[target].is_scenario() { Scope::Scenarios } else { Scope::Calls }
    }

    /// Whether it would do the same with no call before it.
    pub(super) fn stands_alone(&self, made: &ExecutedCall) -> bool {
        made.fed.is_empty() && (self.is_stateless || self.targets[made.planned.target].is_independent)
    }

    /// Whether its call neither needs the others nor gives them a handle.
    fn is_independent(&self, entry: &Entry) -> bool {
        let target = &self.targets[entry.last().target];
        self.is_stateless || (entry.calls.len() == 1 && target.is_independent && !target.gives_handle())
    }

    /// Mutants of kept inputs. `calls` are the targets that may be added to a sequence, and `burst`
    /// is how many independent cases share an instance.
    pub(super) fn mutants(&self, pool: &Pool, calls: &[usize], burst: usize, random: &mut Random) -> Sequence {
        // A long sequence takes many cases, so it gets fewer turns.
        let mut index = pool.pick(random);
        while random.below(pool.entries[index].calls.len()) >= SHORT_SEQUENCE {
            index = pool.pick(random);
        }
        let first = &pool.entries[index];
        let sequence = Sequence { guest_seed: first.guest_seed, ..Sequence::default() };
        let is_independent = self.is_independent(first);
        if !is_independent
            && random.one_in(PATCHING_ODDS)
            && let Some(patched) = self.patched(first).pop()
        {
            return patched;
        }
        if !calls.contains(&first.last().target) || (!is_independent && !random.one_in(MIXED_ODDS)) {
            let sequence = Sequence { planned: first.calls.clone(), ..sequence };
            return self.vary_sequence(sequence, 0, Some((pool, &first.news)), calls, random);
        }
        let (planned, length) = match is_independent {
            true => (Vec::new(), burst),
            false => (first.calls.clone(), first.calls.len() + 1 + random.below(MIXED_BURST)),
        };
        Sequence { seed: Some(random.next()), burst: Some(index), targets: calls.to_vec(), planned, length, ..sequence }
    }
}
