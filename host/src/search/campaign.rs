//! The whole search: rounds of batches side by side, taken in order so that the number of threads never shows.

use super::batch::{Batch, BatchResult, add_counts, cases_in};
use super::pool::Pool;
use super::sequence::{CaseCounts, Execution, PlannedCall, RunSettings};
use super::steer::Corpus;
use super::stored::StoredCorpus;
use super::tape::Tape;
use super::targets::Kind;
use super::{Finding, Fuzzer};
use crate::diagnostic::Diagnostic;
use crate::run::threads::{in_order, on_deep_stack};
use crate::runtime::Random;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Rounds start small, so that an easy failure is found at once and early news is shared soon.
const FIRST_ROUND: (usize, u64) = (2, 64);
const MOST_BATCHES: usize = 64;
const BATCH_CASES: u64 = 4096;
/// How many of the spec's literals are tried whole, for each text that a target takes.
const LITERAL_SEEDS: usize = 64;
/// How often a corpus on disk is brought up to date.
const STORING_PERIOD: Duration = Duration::from_secs(60);
const STATELESS_BATCH_CASES: u64 = 32_768;
/// How many more cases look for other failures after one is found.
const CASES_AFTER_FAILURE: u64 = 10_000;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub cases: u64,
    pub time: Option<Duration>,
    pub threads: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub cases: u64,
    pub failures: usize,
    /// How many of the guest's edges have been taken, how many it has, and when the last was first taken.
    pub edges: Option<(usize, usize, Instant)>,
}

#[derive(Default)]
pub(crate) struct Summary {
    pub progress: Progress,

    pub findings: Vec<Finding>,
    pub warnings: Vec<Diagnostic>,
    /// Each function and scenario, with how many cases it ran and how many inputs were discarded.
    pub driven: Vec<(String, u64, u64)>,
}

impl Fuzzer {
    /// Runs a scenario's own number of cases, on this thread, which is one of `run::threads`. `recorder` is a new fork.
    pub(crate) fn test(self: &Arc<Self>, seed: u64, cases: u64, recorder: &RunRecorder) -> Summary {
        let (corpus, pool) = (&Corpus::default(), &Pool::default());
        let batch = Batch { seed, cases, sequences: usize::MAX, until: None, corpus, pool, seeds: &[], targets: &[0] };
        recorder.hold();
        let result = self.run_batch(batch, &self.setting(recorder.clone()));
        let mut summary = Summary::default();
        let ran = cases_in(&result.counts);
        match result.failed {
            Some(failed) => {
                // The log gets the cases that passed, and then the shrunk failure.
                recorder.restart();
                self.run_batch(Batch { sequences: result.sequences, ..batch }, &self.setting(recorder.clone()));
                summary.findings.extend(self.minimal(failed, recorder.clone(), &[]));
            }
            None if (1..cases).contains(&ran) => {
                let message = format!("`where` accepted only {ran} of the {cases} cases of `{}`", self.targets[0].name);
                summary.warnings.push(Diagnostic::new(message).warning());
            }
            None => {}
        }
        self.summarise(summary, &result.counts)
    }

    pub(crate) fn search(
        self: &Arc<Self>,
        seed: u64,
        budget: Budget,
        recorder: &RunRecorder,
        stored: Option<&mut StoredCorpus>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> anyhow::Result<Summary> {
        on_deep_stack(|| self.run_rounds(seed, budget, recorder, stored, progress))?
    }

    /// Each literal of the spec, as each text that a target takes.
    fn literal_seeds(&self) -> Vec<PlannedCall> {
        let parts = self
            .targets
            .iter()
            .enumerate()
            .flat_map(|(target, own)| own.inputs.texts().map(move |part| (target, part)));
        let seeds = |(target, part)| {
            self.constants
                .literals()
                .take(LITERAL_SEEDS)
                .map(move |text| PlannedCall { target, tape: Tape::of_text(part, text.into()) })
        };
        parts.flat_map(seeds).collect()
    }

    fn run_rounds(
        self: &Arc<Self>,
        seed: u64,
        mut budget: Budget,
        recorder: &RunRecorder,
        mut stored: Option<&mut StoredCorpus>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> anyhow::Result<Summary> {
        let (mut pool, mut stored_at) = (Pool::new(self), Instant::now());
        let mut untried = stored.as_mut().map(|stored| std::mem::take(&mut stored.seeds)).unwrap_or_default();
        let mut literals = self.literal_seeds();
        let until = budget.time.and_then(|time| Instant::now().checked_add(time));
        let (mut seeds, mut corpus, mut summary) = (Random::new(seed), Corpus::default(), Summary::default());
        let (mut counts, mut keys) = (vec![CaseCounts::default(); self.targets.len()], Vec::new());
        let mut targets: Vec<_> = (0..self.targets.len()).collect();
        let ((mut width, mut size), mut done) = (FIRST_ROUND, 0);
        while done < budget.cases && !targets.is_empty() && !self.is_interrupted() {
            let shares = (0..width as u64).map(|index| (budget.cases - done).saturating_sub(index * size).min(size));
            let (known, kept, active) = (corpus.clone(), pool.clone(), targets.clone());
            // The first round gives every target a turn.
            if done > 0 {
                untried.append(&mut literals);
            }
            let batch = |cases| Batch {
                seed: seeds.next(),
                cases,
                sequences: usize::MAX,
                until,
                corpus: &known,
                pool: &kept,
                seeds: &[],
                targets: &active,
            };
            let mut batches: Vec<_> = shares.filter(|cases| *cases > 0).map(batch).collect();
            let first = std::mem::take(&mut untried);
            if !first.is_empty() {
                batches =
                    vec![Batch { seeds: &first, cases: (first.len() as u64).min(budget.cases - done), ..batches[0] }];
            }
            let so_far = summary.progress;
            let results = self.run_round(&batches, budget.threads, recorder, &|cases| {
                progress(Progress { cases: done + cases, ..so_far })
            })?;
            let (mut has_failed, mut has_learned) = (false, false);
            for result in results {
                add_counts(&mut counts, &result.counts);
                has_learned |= corpus.merge(result.corpus) | pool.merge(result.pool, kept.entries.len());
                let Some(failed) = result.failed else { continue };
                has_failed = true;
                budget.cases = budget.cases.min(cases_in(&counts) + CASES_AFTER_FAILURE);
                // With no move, the instance itself fails, and so would every other.
                let culprit = failed.trace.executed.last().map(|last| last.planned.target);
                targets.retain(|target| culprit.is_some_and(|culprit| culprit != *target));
                let key = failed.failure.as_ref().map(|failure| (failure.key.clone(), culprit));
                if !keys.contains(&key) {
                    keys.push(key);
                    summary.progress.failures += 1;
                    progress(Progress { cases: cases_in(&counts), ..summary.progress });
                    let fork = recorder.fork();
                    summary.findings.extend(self.minimal(failed, fork.clone(), &summary.findings));
                    fork.close();
                }
            }
            if let Some(feedback) = self.feedback.as_ref().filter(|_| pool.seen.edges > kept.seen.edges) {
                summary.progress.edges = Some((pool.seen.edges, feedback.all_edges(), Instant::now()));
            }
            if let Some(stored) = stored.as_mut().filter(|_| stored_at.elapsed() > STORING_PERIOD) {
                stored.extend(self, &pool)?;
                stored_at = Instant::now();
            }
            let is_barren = std::mem::replace(&mut done, cases_in(&counts)) == done && !has_failed && first.is_empty();
            if is_barren || until.is_some_and(|until| Instant::now() > until) {
                break;
            }
            // The batches of a round cannot build on each other, so a search that is climbing stays narrow.
            width = (if has_learned { width / 2 } else { width * 2 }).clamp(FIRST_ROUND.0, MOST_BATCHES);
            size = (size * 2).min(if self.is_stateless { STATELESS_BATCH_CASES } else { BATCH_CASES });
        }
        stored.map_or(Ok(()), |stored| stored.extend(self, &pool))?;
        Ok(self.summarise(summary, &counts))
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
    fn minimal(self: &Arc<Self>, failed: Execution, recorder: RunRecorder, earlier: &[Finding]) -> Option<Finding> {
        let failure = failed.failure.clone()?;
        let shrunk = self.run(self.shrink(&failed), &self.setting(recorder));
        Some(match shrunk.failure.clone().filter(|again| again.key == failure.key) {
            Some(again) => self.finding(&shrunk, again, earlier),
            None => self.finding(&failed, failure, earlier),
        })
    }

    /// A function or scenario that no input got through to has failed: it must not pass as zero cases.
    fn summarise(&self, mut summary: Summary, counts: &[CaseCounts]) -> Summary {
        // A search that was cut short proves nothing of what it did not reach.
        let is_cut_short = self.is_interrupted() || !summary.findings.is_empty();
        for (target, count) in self.targets.iter().zip(counts).filter(|(target, _)| target.kind != Kind::Drop) {
            summary.driven.push((target.name.clone(), count.accepted, count.refused));
            if count.accepted > 0 {
                summary.warnings.extend(count.unpassed.iter().map(|why| {
                    let message =
                        format!("some valid inputs of `{}` could not be passed, and were discarded", target.name);
                    Diagnostic { message, ..why.clone() }.warning()
                }));
                continue;
            }
            let name = &target.name;
            let Some(obstacle) = &count.obstacle else {
                summary
                    .warnings
                    .push(Diagnostic::new(format!("the search ended before `{name}` had a turn")).warning());
                continue;
            };
            let message = format!("`{name}` never ran: {}", obstacle.diagnostic.message);
            let diagnostic = Diagnostic { message, ..obstacle.diagnostic.clone() }
                .note("note", format!("all {} of its inputs were discarded", count.refused));
            if is_cut_short || obstacle.property.is_some_and(|it| self.sandbox.plan().properties[it].is_waived) {
                summary.warnings.push(diagnostic.warning());
            } else {
                summary.findings.push(Finding { target: name.clone(), diagnostic, scenario: None, is_unusable: false });
            }
        }
        summary
    }
}
