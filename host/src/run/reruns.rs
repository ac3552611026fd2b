//! The memory checks that take more than one run. Only the first run counts for any other property.

use super::transcript::{Source, Transcript, difference};
use super::watcher::Watcher;
use super::{Ending, Running, Session, SessionResult, StopCause};
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::Retained;
use crate::runtime::{Judge, MemoryFailure, lock, origin_text};
use crate::spec::MemoryCheck;
use crate::units::size_text;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Unlike zero in its truth, its sign and its lowest bit.
const FILLER: u8 = 0xa5;
/// A heap that is no larger than at a sixteenth of the rounds has stopped growing. A vector doubles in fewer.
const QUIET_DOUBLINGS: usize = 4;
/// It is twice the size of any cache that is not taken for a leak.
const MOST_ROUNDS: usize = 4096;

/// How a run differs from an ordinary one, and what is kept of it.
#[derive(Default)]
pub(super) struct Trial {
    pub filler: Option<u8>,
    pub repeats: bool,
    pub rounds: usize,
    /// What the guest had kept after 1, 2, 4, ... rounds.
    pub retained: Vec<Vec<Retained>>,
    /// Set if `stale` is checked.
    pub transcript: Option<Transcript>,
}

fn total(retained: &[Retained]) -> u64 {
    retained.iter().map(|it| it.bytes).sum()
}

impl Running<'_> {
    /// Ends a round of steps that should leave the heap no larger, however often they are run. Gives whether to run
    /// them again, which only a trial does.
    pub(crate) fn goes_again(&mut self) -> bool {
        if !self.judge.plan.memory.has(MemoryCheck::Leak) {
            return false;
        }
        let trial = &mut *lock(&self.watcher.trial);
        trial.rounds += 1;
        let mut is_quiet = false;
        if trial.rounds.is_power_of_two() {
            let (retained, earlier) = (self.machine.retained(), trial.retained.iter().rev().nth(QUIET_DOUBLINGS - 1));
            is_quiet = earlier.is_some_and(|earlier| total(&retained) <= total(earlier));
            trial.retained.push(retained);
        }
        trial.repeats && !is_quiet && trial.rounds < MOST_ROUNDS
    }
}

impl Session {
    /// `outcome` is that of the run that `watcher` saw, and `again` does the same.
    pub(super) fn rerun_for_memory(
        &self,
        watcher: &Arc<Watcher>,
        outcome: SessionResult,
        again: impl Fn(&mut Running) -> Result<(), Ending> + Clone + Send + 'static,
    ) -> SessionResult {
        let first = std::mem::take(&mut *lock(&watcher.trial));
        let has_retained = first.retained.first().is_some_and(|it| !it.is_empty()) && !self.sandbox.grants.lets_write();
        if (first.transcript.is_none() && !has_retained) || outcome.failure("").is_some() {
            return outcome;
        }
        let mut failures = Vec::new();
        if has_retained {
            failures.extend(self.endless_growth(again.clone()));
        }
        let stale = first.transcript.map(|transcript| self.stale_results(transcript, again)).transpose();
        if self.cancellations.iter().any(|flag| flag.load(Relaxed)) {
            return outcome;
        }
        let judge = Judge::new(self.sandbox.shared_plan(), self.context(watcher, None));
        match stale {
            Ok(Some(stale)) if stale.is_empty() => judge.count_memory(MemoryCheck::Stale),
            Ok(stale) => failures.extend(stale.into_iter().flatten()),
            Err(why) => {
                let error = Diagnostic::new(format!("`stale` cannot be checked, because {why}"));
                return SessionResult { ending: Ending::StepFailed(error), ..outcome };
            }
        }
        let has_stopped = failures.into_iter().any(|failure| judge.fail_memory(failure).is_err());
        let ending = if has_stopped { Ending::Violated } else { outcome.ending };
        SessionResult { ending, violations: watcher.violations(), ..outcome }
    }

    /// Also gives why it failed, if it did.
    fn try_out(
        &self,
        trial: Trial,
        work: impl FnOnce(&mut Running) -> Result<(), Ending> + Send + 'static,
    ) -> (Trial, Ending, Option<String>) {
        let recorder = RunRecorder::trial();
        let session =
            Session { recorder: recorder.clone(), console: None, traces: false, is_counted: false, ..self.clone() };
        let watcher = session.watcher();
        *lock(&watcher.trial) = trial;
        let outcome = session.run_watched(watcher.clone(), work);
        let why = self.why_trial_failed(&outcome, &recorder);
        (std::mem::take(&mut *lock(&watcher.trial)), outcome.ending, why)
    }

    /// Steps that fail when they are repeated are not the same sequence, so they show nothing.
    fn endless_growth(
        &self,
        again: impl FnOnce(&mut Running) -> Result<(), Ending> + Send + 'static,
    ) -> Vec<MemoryFailure> {
        let (trial, ending, _) = self.try_out(Trial { repeats: true, ..Trial::default() }, again);
        let rounds = 1 << trial.retained.len() >> 1;
        let met_a_limit = matches!(ending, Ending::Stopped(StopCause::Limit(_), _)) && rounds >= 1 << QUIET_DOUBLINGS;
        let [.., earlier, last] = &trial.retained[..] else { return Vec::new() };
        if (rounds < MOST_ROUNDS && !met_a_limit) || total(last) <= total(earlier) {
            return Vec::new();
        }
        let has_grown =
            |now: &&Retained| earlier.iter().all(|it| it.allocated != now.allocated || it.bytes < now.bytes);
        let failure = |grown: &Retained| {
            let (before, after) = (size_text(total(earlier)), size_text(total(last)));
            let message = format!(
                "the heap grows as these steps repeat: the guest keeps {before} after {} rounds, and {after} after {rounds}",
                rounds / 2
            );
            let place = origin_text(&self.sandbox.plan().guest, &grown.allocated);
            MemoryFailure {
                notes: vec![("allocated", place)],
                ..MemoryFailure::new(MemoryCheck::Leak, message, grown.allocated.clone())
            }
        };
        last.iter().filter(has_grown).map(failure).collect()
    }

    /// The error says why the runs cannot be compared.
    fn stale_results(
        &self,
        first: Transcript,
        again: impl Fn(&mut Running) -> Result<(), Ending> + Clone + Send + 'static,
    ) -> Result<Vec<MemoryFailure>, &'static str> {
        if self.sandbox.grants.lets_write() {
            return Err("it takes a second run, and the guest may write to a folder");
        }
        let compared = |filler, other: &Transcript| {
            let transcript = Some(Transcript { other: other.digests[..].into(), ..Transcript::default() });
            let (trial, _, why) = self.try_out(Trial { filler, transcript, ..Trial::default() }, again.clone());
            (trial.transcript.unwrap_or_default(), why)
        };
        let (filled, why_failed) = compared(Some(FILLER), &first);
        if filled.digests == first.digests && why_failed.is_none() {
            return Ok(Vec::new());
        }
        // A third run shows that the filling made the difference, and keeps the other side of it.
        let (plain, why_plain_failed) = compared(None, &filled);
        if plain.digests != first.digests || why_plain_failed.is_some() {
            return Err("two runs differ even with the same memory; give `--seed`, and give input in `[wasi]`");
        }
        let differences = plain
            .differences
            .iter()
            .filter_map(|(source, own)| self.stale_value(*source, own, filled.differences.get(source)?));
        let mut failures: Vec<_> = differences.collect();
        if failures.is_empty() {
            let why = why_failed.unwrap_or("the guest makes other calls".to_owned());
            let message = format!("the run depends on freed or unwritten memory: with that set to {FILLER:#x}, {why}");
            let agreed = first.digests.iter().zip(&filled.digests).take_while(|(a, b)| a == b).count();
            failures.push(MemoryFailure::new(
                MemoryCheck::Stale,
                message,
                self.frames_of(first.digests.get(agreed).map(|it| it.0)),
            ));
        }
        Ok(failures)
    }

    fn stale_value(&self, source: Source, own: &[Value], filled: &[Value]) -> Option<MemoryFailure> {
        let plan = self.sandbox.plan();
        let (subject, part) = match source {
            Source::Named => return None,
            Source::Stream(name) => (format!("what the guest writes to {name}"), "it"),
            Source::Function(function) => match plan.callees.iter().find(|callee| callee.function == function) {
                Some(callee) => (format!("the result of `{}`", callee.name), "ret"),
                None => {
                    let import = plan.module().imports.iter().find(|import| import.function == Some(function))?;
                    (format!("what the guest passes to `{}`", import.dotted_name()), "argument")
                }
            },
        };
        let (what, [own, filled]) = own.iter().zip(filled).find_map(|(own, filled)| difference(part, own, filled))?;
        let notes = vec![
            ("differs", what),
            ("as run", own),
            ("filled", format!("{filled}, with that memory set to {FILLER:#x}")),
        ];
        let message = format!("{subject} depends on freed or unwritten memory");
        Some(MemoryFailure { notes, ..MemoryFailure::new(MemoryCheck::Stale, message, self.frames_of(Some(source))) })
    }

    fn frames_of(&self, source: Option<Source>) -> Vec<(u32, Option<usize>)> {
        let Some(Source::Function(function)) = source else { return Vec::new() };
        vec![(self.sandbox.plan().module().behind_shim(function), None)]
    }
}
