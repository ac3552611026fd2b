//! The whole search: rounds of batches side by side, taken in order so that the number of threads never shows.

use super::batch::{Batch, BatchResult, add_counts, cases_in};
use super::pool::Pool;
use super::sequence::{CaseCounts, Execution, FailureGroup, RunSettings, Sequence};
use super::steer::Corpus;
use super::{Finding, Fuzzer, StoredCorpus, Summary};
use crate::diagnostic::Diagnostic;
use crate::generate::Random;
use crate::run::threads::{in_order, on_deep_stack};
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Rounds start small, so that an easy failure is found at once and early news is shared soon.
const FIRST_ROUND: (usize, u64) = (2, 64);
/// The batches of a round cannot build on each other, so a search that is climbing keeps to rounds of this size.
const CLIMBING_ROUND: (usize, u64) = (12, 1024);
const MOST_BATCHES: usize = 64;
const BATCH_CASES: u64 = 4096;
const STATELESS_BATCH_CASES: u64 = 32_768;
const SHORTEST_SHRINK: Duration = Duration::from_secs(1);
const LONGEST_SHRINK: Duration = Duration::from_secs(20);
/// How often a corpus on disk is brought up to date.
const STORING_PERIOD: Duration = Duration::from_secs(60);
/// After a failure, a search with no time of its own ends once this many cases have found nothing new.
const CASES_AFTER_FAILURE: u64 = 10_000;
/// There, a failure that is met again counts as this many, since it costs an instance.
const CASES_OF_REPEAT: u64 = 50;
/// A target is left alone if this many of its cases have failed, and hardly any has not.
const HOPELESS_REPEATS: u64 = 100;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub cases: u64,
    pub time: Option<Duration>,
    pub failures: usize,
    /// A case that ends at an import which nothing answers is then not one of the failures.
    pub excuses_missing_imports: bool,
    /// Whether it goes on after a failure even while it finds nothing new.
    pub is_spent_whole: bool,
    pub runs_only_corpus: bool,
    pub threads: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub cases: u64,
    pub failures: usize,
    pub first_failure: Option<Instant>,
    /// How many of the guest's edges have been taken, how many it has, and when the last was first taken.
    pub edges: Option<(usize, usize, Instant)>,
}

/// Hears of a search while it goes on.
pub(crate) trait Listener: Sync {
    fn progress(&self, progress: Progress);
    fn found(&self, finding: &Finding);
}

struct Campaign<'a> {
    fuzzer: &'a Arc<Fuzzer>,
    budget: Budget,
    until: Option<Instant>,
    recorder: &'a RunRecorder,
    listener: &'a dyn Listener,
    random: Random,
    pool: Pool,
    corpus: Corpus,
    counts: Vec<CaseCounts>,
    /// Those that are still driven.
    targets: Vec<usize>,
    known: Vec<FailureGroup>,
    /// What had been spent when the last failure or edge was found.
    spent_at_news: u64,
    summary: Summary,
}

impl Fuzzer {
    /// Runs a scenario's own number of cases, on this thread, which is one of `run::threads`. `recorder` is a new fork.
    pub(crate) fn test(self: &Arc<Self>, seed: u64, cases: u64, recorder: &RunRecorder) -> Summary {
        let (corpus, pool) = (&Corpus::default(), &Pool::default());
        let batch = Batch::of_scenario(seed, cases, corpus, pool);
        recorder.hold();
        let result = self.run_batch(batch, &self.setting(recorder.clone()));
        let mut summary = Summary::default();
        let ran = cases_in(&result.counts);
        match result.failed {
            Some(failed) => {
                // The log gets the cases that passed, and then the shrunk failure.
                recorder.restart();
                self.run_batch(Batch { sequences: result.sequences, ..batch }, &self.setting(recorder.clone()));
                summary.findings.extend(self.minimal(failed, LONGEST_SHRINK, recorder.clone(), &[]));
            }
            None if (1..cases).contains(&ran) && !result.is_fixed => {
                let message = format!("`where` accepted only {ran} of the {cases} cases of `{}`", self.targets[0].name);
                summary.warnings.push(Diagnostic::new(message).warning());
            }
            None => {}
        }
        self.summarise(summary, &result.counts)
    }

    /// `stored` gives seeds, and gets the inputs that are kept.
    pub(crate) fn search(
        self: &Arc<Self>,
        seed: u64,
        budget: Budget,
        recorder: &RunRecorder,
        stored: Option<&mut StoredCorpus>,
        listener: &dyn Listener,
    ) -> anyhow::Result<Summary> {
        let mut seeds = Vec::from_iter(stored.iter().flat_map(|it| &it.inputs).map(|it| it.sequence.clone()));
        if !budget.runs_only_corpus {
            seeds.extend(self.seeds_from_files()?);
        }
        let campaign = Campaign {
            fuzzer: self,
            budget,
            until: budget.time.and_then(|time| Instant::now().checked_add(time)),
            recorder,
            listener,
            random: Random::new(seed),
            pool: Pool::new(self),
            corpus: Corpus::default(),
            counts: vec![CaseCounts::default(); self.targets.len()],
            targets: (0..self.targets.len()).collect(),
            known: Vec::new(),
            spent_at_news: 0,
            summary: Summary::default(),
        };
        on_deep_stack(|| campaign.run(seeds, stored))?
    }

    /// Gives the results up to the first that failed. The log gets what they did, but for the failing sequence.
    fn run_round(
        self: &Arc<Self>,
        batches: &[Batch],
        threads: usize,
        recorder: &RunRecorder,
        progress: &(dyn Fn(u64) + Sync),
    ) -> std::io::Result<Vec<BatchResult>> {
        // While this is open, the forks after it write nothing, and can still be discarded.
        let gate = recorder.fork();
        let settings: Vec<RunSettings> = batches.iter().map(|_| self.setting(recorder.fork())).collect();
        let (mut results, mut cases) = (Vec::<BatchResult>::new(), 0);
        let run = |&index: &usize| {
            let is_late = index > 0 && batches[index].until.is_some_and(|until| Instant::now() > until);
            let batch = if is_late { Batch { sequences: 0, ..batches[index] } } else { batches[index] };
            let result = self.run_batch(batch, &settings[index]);
            if result.failed.is_some() {
                settings[index + 1..].iter().for_each(|later| later.cancelled.store(true, Relaxed));
            }
            result
        };
        in_order(&Vec::from_iter(0..batches.len()), threads, run, |result| {
            cases += cases_in(&result.counts);
            progress(cases);
            results.push(result);
        })?;
        let failed = results.iter().position(|result| result.failed.is_some());
        settings[failed.unwrap_or(batches.len())..].iter().for_each(|setting| setting.recorder.discard());
        gate.close();
        settings.iter().for_each(|setting| setting.recorder.close());
        if let Some(index) = failed {
            results.truncate(index + 1);
            let fork = recorder.fork();
            let before_failure = Batch { sequences: results[index].sequences, until: None, ..batches[index] };
            self.run_batch(before_failure, &self.setting(fork.clone()));
            fork.close();
        }
        Ok(results)
    }

    /// Shrinks a failure, and runs the result once more for `recorder`.
    fn minimal(
        self: &Arc<Self>,
        failed: Execution,
        time: Duration,
        recorder: RunRecorder,
        earlier: &[Finding],
    ) -> Option<Finding> {
        let failure = failed.failure.clone()?;
        let shrunk = self.run(self.shrink(&failed, time), &self.setting(recorder));
        Some(match shrunk.failure.clone().filter(|again| again.key == failure.key) {
            Some(again) => self.finding(&shrunk, again, earlier),
            None => self.finding(&failed, failure, earlier),
        })
    }
}

impl Campaign<'_> {
    fn run(mut self, seeds: Vec<Sequence>, mut stored: Option<&mut StoredCorpus>) -> anyhow::Result<Summary> {
        let ((mut width, mut size), mut stored_at) = (FIRST_ROUND, Instant::now());
        let most = if self.fuzzer.is_stateless { STATELESS_BATCH_CASES } else { BATCH_CASES };
        self.run_seeds(&seeds)?;
        let mut literals = self.fuzzer.literal_seeds();
        while !self.is_over() && !self.budget.runs_only_corpus {
            let (before, left) = ((self.cases(), self.known.len()), self.budget.cases - self.cases());
            let shares = (0..width as u64).map(|index| left.saturating_sub(index * size).min(size));
            let (has_learned, _) = self.round(shares.filter(|cases| *cases > 0).collect(), &[])?;
            if (self.cases(), self.known.len()) == before {
                break;
            }
            // They follow the first round, which gives every target a turn.
            self.run_seeds(&std::mem::take(&mut literals))?;
            if let Some(stored) = stored.as_mut().filter(|_| stored_at.elapsed() > STORING_PERIOD) {
                stored.extend(self.fuzzer, &self.pool)?;
                stored_at = Instant::now();
            }
            let (widest, longest) = match has_learned {
                _ if self.failures() > 0 && !self.budget.is_spent_whole => (FIRST_ROUND.0, CLIMBING_ROUND.1 / 2),
                true => CLIMBING_ROUND,
                false => (MOST_BATCHES, most),
            };
            // It widens only once its batches are long enough to learn from themselves.
            width = (if size >= CLIMBING_ROUND.1 { width * 2 } else { width }).min(widest);
            size = (size * 2).min(longest);
        }
        stored
            .filter(|_| !self.budget.runs_only_corpus)
            .map_or(Ok(()), |stored| stored.extend(self.fuzzer, &self.pool))?;
        let told = self.summary.findings.len();
        let summary = self.fuzzer.summarise(self.summary, &self.counts);
        summary.findings[told..].iter().for_each(|finding| self.listener.found(finding));
        Ok(summary)
    }

    fn cases(&self) -> u64 {
        cases_in(&self.counts)
    }

    fn spent(&self) -> u64 {
        self.counts.iter().map(|count| count.accepted + count.repeats * CASES_OF_REPEAT).sum()
    }

    fn failures(&self) -> usize {
        self.known.iter().filter(|(key, _)| !(self.budget.excuses_missing_imports && key.lacks_import())).count()
    }

    fn is_over(&self) -> bool {
        let is_quiet = self.failures() > 0 && self.spent() >= self.spent_at_news + CASES_AFTER_FAILURE;
        self.cases() >= self.budget.cases
            || self.failures() >= self.budget.failures
            || (is_quiet && !self.budget.is_spent_whole)
            || self.until.is_some_and(|until| Instant::now() > until)
            || self.targets.is_empty()
            || self.fuzzer.is_interrupted()
    }

    fn run_seeds(&mut self, mut seeds: &[Sequence]) -> std::io::Result<()> {
        while !seeds.is_empty() && !self.is_over() {
            let some = &seeds[..seeds.len().min(BATCH_CASES as usize)];
            let (_, ran) = self.round(vec![self.budget.cases - self.cases()], some)?;
            seeds = &seeds[ran.clamp(1, some.len())..];
            // Any seed may be the one that meets another failure.
            self.spent_at_news = self.spent();
        }
        Ok(())
    }

    /// Runs a batch for each share of cases. Gives whether they learned anything, and how many sequences they ran.
    fn round(&mut self, shares: Vec<u64>, seeds: &[Sequence]) -> std::io::Result<(bool, usize)> {
        let (corpus, pool, targets, known, until) = (&self.corpus, &self.pool, &self.targets, &self.known, self.until);
        let sequences = if seeds.is_empty() { usize::MAX } else { seeds.len() };
        let batch =
            |cases| Batch { seed: self.random.next(), cases, sequences, until, corpus, pool, seeds, targets, known };
        let batches: Vec<_> = shares.into_iter().map(batch).collect();
        let (so_far, listener) = (self.summary.progress, self.listener);
        let show = |cases| listener.progress(Progress { cases: so_far.cases + cases, ..so_far });
        let results = self.fuzzer.run_round(&batches, self.budget.threads, self.recorder, &show)?;

        let (shared, edges, mut has_learned, mut ran) = (pool.entries.len(), pool.edges(), false, 0);
        for result in results {
            add_counts(&mut self.counts, &result.counts);
            self.summary.progress.cases = self.cases();
            has_learned |= self.corpus.merge(result.corpus) | self.pool.merge(result.pool, shared);
            ran += result.sequences + usize::from(result.failed.is_some());
            result.failed.into_iter().for_each(|failed| self.report(failed));
        }
        if let Some(feedback) = self.fuzzer.feedback.as_ref().filter(|_| self.pool.edges() > edges) {
            self.summary.progress.edges = Some((self.pool.edges(), feedback.all_edges(), Instant::now()));
            self.spent_at_news = self.spent();
        }
        let is_hopeless = |it: &CaseCounts| it.repeats >= HOPELESS_REPEATS && it.accepted <= it.repeats + 1;
        self.targets.retain(|&target| !is_hopeless(&self.counts[target]));
        Ok((has_learned, ran))
    }

    fn report(&mut self, failed: Execution) {
        self.known.extend(failed.failure_group());
        self.spent_at_news = self.spent();
        match failed.culprit() {
            // The instance itself fails, and so would every other.
            None => self.targets.clear(),
            // Each further hang would take a whole timeout.
            Some(culprit) if failed.failure.as_ref().is_some_and(|it| it.is_timeout()) => {
                self.targets.retain(|target| *target != culprit)
            }
            Some(_) => {}
        }
        let failures = self.failures();
        let progress = &mut self.summary.progress;
        progress.failures = failures;
        progress.first_failure = progress.first_failure.or((failures > 0).then(Instant::now));
        self.listener.progress(*progress);
        let fork = self.recorder.fork();
        // A search that was given a time keeps most of it for searching.
        let time = self.budget.time.filter(|_| self.budget.is_spent_whole).map(|time| (time / 10).max(SHORTEST_SHRINK));
        let finding = self.fuzzer.minimal(
            failed,
            time.unwrap_or(LONGEST_SHRINK).min(LONGEST_SHRINK),
            fork.clone(),
            &self.summary.findings,
        );
        fork.close();
        self.summary.findings.extend(finding.inspect(|finding| self.listener.found(finding)));
    }
}
