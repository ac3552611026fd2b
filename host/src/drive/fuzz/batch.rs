//! A run of sequences on one thread. What it does depends only on its seed and on what was known before it.

use super::Fuzzer;
use super::sequence::{Ran, Recipe, Setting, Tally};
use super::steer::Corpus;
use crate::catalog::RunRecorder;
use crate::runtime::Random;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// How many instances in a row may accept no input before the batch is given up.
const PATIENCE: usize = 30;

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub seed: u64,
    pub cases: u64,
    pub sequences: usize,
    pub until: Option<Instant>,
    pub corpus: &'a Corpus,
    /// Those that have not failed yet.
    pub targets: &'a [usize],
}

pub(super) struct Harvest {
    pub corpus: Corpus,
    pub tallies: Vec<Tally>,
    /// How many ran before the one that failed.
    pub sequences: usize,
    pub failed: Option<Ran>,
}

pub(super) fn add_tallies(totals: &mut [Tally], more: &[Tally]) {
    for (total, more) in totals.iter_mut().zip(more) {
        total.accepted += more.accepted;
        total.refused += more.refused;
        if total.unpassed.is_none() {
            total.unpassed.clone_from(&more.unpassed);
        }
        let rank = |tally: &Tally| tally.obstacle.as_ref().map(|obstacle| obstacle.rank);
        if rank(more) > rank(total) {
            total.obstacle.clone_from(&more.obstacle);
        }
    }
}

pub(super) fn cases_in(tallies: &[Tally]) -> u64 {
    tallies.iter().map(|tally| tally.accepted).sum()
}

impl Fuzzer {
    pub(super) fn run_batch(self: &Arc<Self>, batch: Batch, setting: &Setting) -> Harvest {
        let (scenarios, calls): (Vec<_>, Vec<_>) =
            batch.targets.iter().partition(|&&it| self.targets[it].is_scenario());
        let tallies = vec![Tally::default(); self.targets.len()];
        let mut harvest = Harvest { corpus: batch.corpus.clone(), tallies, sequences: 0, failed: None };
        let (mut random, mut barren) = (Random::new(batch.seed), 0);
        // In cases, with a barren instance as one.
        let [mut on_varied, mut on_scenarios, mut on_calls] = [0; 3];
        let is_steered = self.is_steered(batch.corpus);
        while barren < PATIENCE && harvest.sequences < batch.sequences {
            let room = (batch.cases - cases_in(&harvest.tallies)) as usize;
            let is_over = batch.until.is_some_and(|until| harvest.sequences > 0 && Instant::now() > until);
            if room == 0 || is_over || self.is_interrupted() || setting.cancelled.load(Relaxed) {
                break;
            }
            let share = if is_steered || harvest.corpus.has_guidance() { 1 } else { 4 };
            let may_vary = (is_steered || !self.is_stateless) && on_varied * share < on_scenarios + on_calls;
            let varied = may_vary.then(|| self.vary(&harvest.corpus, &calls, &mut random)).flatten();
            let varied = varied.filter(|recipe| recipe.intents.iter().all(|it| batch.targets.contains(&it.target)));
            let (mut recipe, spent) = match varied {
                Some(recipe) => (recipe, &mut on_varied),
                None if calls.is_empty() || (!scenarios.is_empty() && on_scenarios * 2 <= on_calls) => {
                    let next = scenarios[(batch.seed as usize % scenarios.len() + on_scenarios) % scenarios.len()];
                    (self.fresh(vec![next], 1, &mut random), &mut on_scenarios)
                }
                None => (self.fresh_sequence(&calls, batch.cases, &mut random), &mut on_calls),
            };
            recipe.length = recipe.length.min(room);
            recipe.may_burst = self.is_stateless && !is_steered && !batch.corpus.is_empty();
            let ran = self.run_fairly(recipe, setting);
            let cases = cases_in(&ran.trail.tallies) as usize;
            *spent += cases.max(1);
            barren = if cases == 0 { barren + 1 } else { 0 };
            add_tallies(&mut harvest.tallies, &ran.trail.tallies);
            if ran.failure.is_some() {
                harvest.failed = Some(ran);
                break;
            }
            harvest.corpus.learn(&ran, self.is_stateless);
            harvest.sequences += 1;
        }
        harvest
    }

    /// Whether a property that must be met has not been.
    fn is_steered(&self, corpus: &Corpus) -> bool {
        let plan = self.sandbox.plan();
        let mut properties = plan.listed_properties().chain(&plan.assertions);
        !corpus.is_empty() && properties.any(|it| it.kind.must_hit() && !corpus.has_met(&it.message))
    }

    fn fresh(&self, targets: Vec<usize>, length: usize, random: &mut Random) -> Recipe {
        let guest_seed = if self.varies_seed { random.next() >> 32 } else { self.sandbox.seed.unwrap_or(0) };
        Recipe { guest_seed, intents: Vec::new(), seed: Some(random.next()), targets, length, may_burst: false }
    }

    fn fresh_sequence(&self, calls: &[usize], cases: u64, random: &mut Random) -> Recipe {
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
    fn run_fairly(self: &Arc<Self>, recipe: Recipe, setting: &Setting) -> Ran {
        let ran = self.run(recipe, setting);
        if cases_in(&ran.trail.tallies) < 2 || !ran.failure.as_ref().is_some_and(|it| it.is_timeout()) {
            return ran;
        }
        let trial = Setting { recorder: RunRecorder::trial(), ..setting.clone() };
        let mut last = ran.recipe();
        last.intents.drain(..last.intents.len().saturating_sub(1));
        let mut alone = self.run(last, &trial);
        if alone.failure.is_some() {
            alone.trail.tallies = ran.trail.tallies;
            return alone;
        }
        let timeout = trial.timeout.map(|it| it.saturating_mul(2));
        match self.run(ran.recipe(), &Setting { timeout, ..trial }) {
            Ran { failure: Some(again), .. } if again.is_timeout() => ran,
            mut again => {
                again.trail.tallies = ran.trail.tallies;
                again
            }
        }
    }
}
