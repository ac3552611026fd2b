//! A run of sequences on one thread. What it does depends only on its seed and on what was known before it.

use super::Fuzzer;
use super::pool::Pool;
use super::sequence::{CaseCounts, ExecutedCall, Execution, FailureGroup, RunSettings, Sequence};
use super::steer::Corpus;
use crate::generate::Random;
use crate::spec::MemoryCheck;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// How many instances in a row may accept no input before the batch is given up.
const PATIENCE: usize = 30;
/// How many cases are mutants of kept inputs for each that is not. Fresh text soon stops finding anything.
/// With that, the most that share an instance. Beside other targets, a long burst would take their turns.
const TEXT_MUTANTS: (usize, usize) = (64, 4096);
const STATELESS_MUTANTS: (usize, usize) = (1, 1024);
const OTHER_MUTANTS: (usize, usize) = (1, 32);

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub seed: u64,
    pub cases: u64,
    pub sequences: usize,
    pub until: Option<Instant>,
    pub corpus: &'a Corpus,
    pub pool: &'a Pool,
    /// These are run first, as they are.
    pub seeds: &'a [Sequence],
    /// Those that are still driven.
    pub targets: &'a [usize],
    /// It goes on past these.
    pub known: &'a [FailureGroup],
}

impl<'a> Batch<'a> {
    /// For a fuzzer whose one target is a scenario.
    pub(super) fn of_scenario(seed: u64, cases: u64, corpus: &'a Corpus, pool: &'a Pool) -> Batch<'a> {
        Batch { seed, cases, sequences: usize::MAX, until: None, corpus, pool, seeds: &[], targets: &[0], known: &[] }
    }
}

pub(super) struct BatchResult {
    pub corpus: Corpus,
    pub pool: Pool,
    pub counts: Vec<CaseCounts>,
    /// How many ran before the one that failed.
    pub sequences: usize,
    pub failed: Option<Execution>,
    /// Some scenario had only one case to run.
    pub is_fixed: bool,
}

pub(super) fn add_counts(totals: &mut [CaseCounts], more: &[CaseCounts]) {
    for (total, more) in totals.iter_mut().zip(more) {
        total.accepted += more.accepted;
        total.refused += more.refused;
        total.repeats += more.repeats;
        total.unanswered += more.unanswered;
        if total.unpassed.is_none() {
            total.unpassed.clone_from(&more.unpassed);
        }
        let rank = |count: &CaseCounts| count.obstacle.as_ref().map(|obstacle| obstacle.rank);
        if rank(more) > rank(total) {
            total.obstacle.clone_from(&more.obstacle);
        }
    }
}

pub(super) fn cases_in(counts: &[CaseCounts]) -> u64 {
    counts.iter().map(|count| count.accepted).sum()
}

impl Fuzzer {
    pub(super) fn run_batch(self: &Arc<Self>, batch: Batch, setting: &RunSettings) -> BatchResult {
        let (mut scenarios, calls): (Vec<usize>, Vec<usize>) =
            batch.targets.iter().partition(|&&it| self.targets[it].is_scenario());
        let counts = vec![CaseCounts::default(); self.targets.len()];
        let mut result = BatchResult {
            corpus: batch.corpus.clone(),
            pool: batch.pool.clone(),
            counts,
            sequences: 0,
            failed: None,
            is_fixed: false,
        };
        let (mut random, mut barren) = (Random::new(batch.seed), 0);
        // In cases, with a barren instance as one.
        let [mut on_varied, mut on_scenarios, mut on_calls, mut on_mutants] = [0; 4];
        let (mut seeds, mut patched) = (batch.seeds, Vec::new());
        let takes_only_texts = batch.targets.iter().all(|&it| self.targets[it].inputs.only_text().is_some());
        let (mutants_share, burst) = match takes_only_texts {
            true => TEXT_MUTANTS,
            false if self.is_stateless => STATELESS_MUTANTS,
            false => OTHER_MUTANTS,
        };
        let is_steered = self.is_steered(batch.corpus);
        while (barren < PATIENCE || !seeds.is_empty()) && result.sequences < batch.sequences {
            let room = (batch.cases - cases_in(&result.counts)) as usize;
            let is_over = batch.until.is_some_and(|until| result.sequences > 0 && Instant::now() > until);
            let is_exhausted = scenarios.is_empty() && calls.is_empty() && seeds.is_empty();
            if room == 0 || is_over || is_exhausted || self.is_interrupted() || setting.cancelled.load(Relaxed) {
                break;
            }
            let share = if is_steered || result.corpus.has_guidance() { 1 } else { 4 };
            let may_vary = (is_steered || !self.is_stateless) && on_varied * share < on_scenarios + on_calls;
            let may_mutate = !result.pool.entries.is_empty() && on_mutants < mutants_share * (on_scenarios + on_calls);
            let is_mutant = !seeds.is_empty() || !patched.is_empty() || may_mutate;
            let varied = match seeds.split_off_first() {
                Some(seed) => Some(Sequence { seed: Some(random.next()), ..seed.clone() }),
                None if !patched.is_empty() => patched.pop(),
                None if may_mutate => Some(self.mutants(&result.pool, &calls, burst, &mut random)),
                None => may_vary.then(|| self.vary(&result.corpus, &calls, &mut random)).flatten(),
            };
            let varied = varied.filter(|sequence| sequence.planned.iter().all(|it| batch.targets.contains(&it.target)));
            let (mut sequence, spent) = match varied {
                Some(sequence) if is_mutant => (sequence, &mut on_mutants),
                Some(sequence) => (sequence, &mut on_varied),
                None if calls.is_empty() || (!scenarios.is_empty() && on_scenarios * 2 <= on_calls) => {
                    let next = scenarios[(batch.seed as usize % scenarios.len() + on_scenarios) % scenarios.len()];
                    (self.fresh(vec![next], 1, &mut random), &mut on_scenarios)
                }
                None => (self.fresh_sequence(&calls, batch.cases, &mut random), &mut on_calls),
            };
            sequence.length = sequence.length.min(room);
            sequence.pool = Some(result.pool.clone());
            let mut execution = self.run_fairly(sequence, setting);
            let cases = cases_in(&execution.trace.counts) as usize;
            *spent += cases.max(1);
            barren = if cases == 0 { barren + 1 } else { 0 };
            add_counts(&mut result.counts, &execution.trace.counts);
            if let Some(group) = execution.failure_group() {
                if let Some(culprit) = execution.culprit().filter(|_| group.0.lacks_import()) {
                    result.counts[culprit].unanswered += 1;
                }
                if !batch.known.contains(&group) {
                    result.failed = Some(execution);
                    break;
                }
                // Its input is not kept, since most of its mutants would fail in the same way.
                execution.trace.executed.pop().inspect(|last| result.counts[last.planned.target].repeats += 1);
                result.failed = self.hidden_failure(&execution, setting, batch.known);
                if result.failed.is_some() {
                    break;
                }
            }
            // With no input and no answer, it would do the same every time.
            if let Some(fixed) = execution.trace.executed.last().filter(|it| self.is_fixed(it)) {
                scenarios.retain(|scenario| *scenario != fixed.planned.target);
                result.is_fixed = true;
                execution.trace.executed.clear();
            }
            result.corpus.learn(&execution, self.is_stateless);
            let kept = result.pool.entries.len();
            result.failed = self.learn_simplest(&mut result.pool, &execution, setting, &batch);
            if result.failed.is_some() {
                break;
            }
            let news = result.pool.entries[kept..].iter().filter(|entry| entry.is_progress());
            patched.extend(news.flat_map(|entry| self.patched(entry)));
            result.sequences += 1;
        }
        result
    }

    fn is_fixed(&self, case: &ExecutedCall) -> bool {
        self.targets[case.planned.target].is_scenario() && case.arguments.is_empty() && !case.planned.tape.has_answers()
    }

    /// `leak` and `stale` are judged as a sequence ends, so one that a known failure cut short is run again without it.
    fn hidden_failure(
        self: &Arc<Self>,
        rest: &Execution,
        setting: &RunSettings,
        known: &[FailureGroup],
    ) -> Option<Execution> {
        let checks = &self.sandbox.plan().memory;
        if rest.trace.executed.is_empty() || !(checks.has(MemoryCheck::Leak) || checks.has(MemoryCheck::Stale)) {
            return None;
        }
        let again = self.run(rest.sequence(), &RunSettings { recorder: RunRecorder::trial(), ..setting.clone() });
        again.failure_group().is_some_and(|group| !known.contains(&group)).then_some(again)
    }

    /// Whether a property that must be met has not been.
    fn is_steered(&self, corpus: &Corpus) -> bool {
        let plan = self.sandbox.plan();
        let mut properties = plan.listed_properties().chain(&plan.assertions);
        !corpus.is_empty() && properties.any(|it| it.kind.must_hit() && !corpus.has_met(&it.message))
    }

    fn fresh(&self, targets: Vec<usize>, length: usize, random: &mut Random) -> Sequence {
        let guest_seed = if self.varies_seed { random.next() >> 32 } else { self.sandbox.seed.unwrap_or(0) };
        Sequence { guest_seed, seed: Some(random.next()), targets, length, ..Sequence::default() }
    }

    fn fresh_sequence(&self, calls: &[usize], cases: u64, random: &mut Random) -> Sequence {
        let longest = match random.below(64) {
            _ if self.is_stateless => return self.fresh(calls.to_vec(), (cases as usize).div_ceil(4), random),
            0 => 1024,
            1..=8 => 128,
            9..=32 => 32,
            _ => 8,
        };
        // Some states are reached only if certain functions are left alone.
        let some: Vec<_> = calls.iter().copied().filter(|_| !random.one_in(3)).collect();
        let targets = if some.is_empty() || random.one_in(2) { calls.to_vec() } else { some };
        self.fresh(targets, 1 + random.below(longest), random)
    }

    /// The timeout is for a case, and a sequence is many. One that runs out has failed only if its last call
    /// does so alone, or still does with twice as much, of which the others cannot have used more than half.
    fn run_fairly(self: &Arc<Self>, sequence: Sequence, setting: &RunSettings) -> Execution {
        let execution = self.run(sequence, setting);
        if cases_in(&execution.trace.counts) < 2 || !execution.failure.as_ref().is_some_and(|it| it.is_timeout()) {
            return execution;
        }
        let trial = RunSettings { recorder: RunRecorder::trial(), ..setting.clone() };
        let mut last = execution.sequence();
        last.planned.drain(..last.planned.len().saturating_sub(1));
        let mut alone = self.run(last, &trial);
        if alone.failure.is_some() {
            alone.trace.counts = execution.trace.counts;
            return alone;
        }
        let timeout = trial.timeout.map(|it| it.saturating_mul(2));
        match self.run(execution.sequence(), &RunSettings { timeout, ..trial }) {
            Execution { failure: Some(again), .. } if again.is_timeout() => execution,
            mut again => {
                again.trace.counts = execution.trace.counts;
                again
            }
        }
    }
}
