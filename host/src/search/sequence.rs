//! Runs one sequence of generated calls, or one case of a scenario, on a fresh instance.

use super::Fuzzer;
use super::executor::Executor;
use super::feedback::News;
use super::pool::Pool;
use crate::catalog::Assertion;
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::Argument;
use crate::generate::draw::{DrawnText, Fed};
use crate::generate::tape::Tape;
use crate::ids::PropertyId;
use crate::limits::Limit;
use crate::run::{Ending, Exchanges, Running, Session, SessionResult, StopCause, false_assertion};
use crate::runtime::lock;
use crate::runtime::module::Selection;
use crate::verdict::{RunRecorder, Signal};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A call or a case that is yet to be drawn. One that its preconditions refuse is left out.
#[derive(Clone)]
pub(super) struct PlannedCall {
    pub target: usize,
    pub tape: Tape,
}

#[derive(Clone, Default)]
pub(super) struct Sequence {
    /// Of the guest's clocks and randomness.
    pub guest_seed: u64,
    pub planned: Vec<PlannedCall>,
    /// Seeds the choices that the planned leave open. With none, they are the simplest.
    pub seed: Option<u64>,
    /// After the planned, calls of these targets follow until there are `length` in all.
    pub targets: Vec<usize>,
    pub length: usize,
    /// The calls that follow the planned are mutants of the pool's inputs, starting with this one.
    pub burst: Option<usize>,
    /// With none, the probes are not read.
    pub pool: Option<Pool>,
}

/// A call or a case that was begun.
pub(super) struct ExecutedCall {
    pub planned: PlannedCall,
    pub arguments: Arc<[Argument]>,
    pub fed: Vec<Fed>,
    /// What a step must expect of it in order to go on: `trap` or `violation`.
    pub expected: Option<&'static str>,
    pub texts: Vec<DrawnText>,
    /// What `any()` gave, each with the label of its stub.
    pub answers: Vec<(Arc<str>, Value)>,
    pub news: Option<Box<News>>,
    pub news_of_rival: Option<Box<News>>,
    /// The position of the kept input that it is a mutant of.
    pub parent: Option<usize>,
}

impl ExecutedCall {
    /// The same call, with its bytes and strings on the tape as they are.
    pub(super) fn with_raw_texts(&self) -> PlannedCall {
        let mut planned = self.planned.clone();
        for text in self.texts.iter().rev() {
            planned.tape.choices.drain(text.choices.clone());
            planned.tape.items.clear();
            planned.tape.texts.push((text.part, text.value.as_bytes().unwrap_or_default().into()));
        }
        planned
    }
}

/// Why an input was not used.
#[derive(Clone)]
pub(super) struct Obstacle {
    /// How many conditions the input met before this one.
    pub rank: usize,
    pub property: Option<PropertyId>,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Default)]
pub(super) struct CaseCounts {
    pub accepted: u64,
    pub refused: u64,
    /// How many met a failure that had been found before.
    pub repeats: u64,
    /// How many of the accepted ended at an import that nothing answers.
    pub unanswered: u64,
    /// The furthest that a refused input got.
    pub obstacle: Option<Obstacle>,
    /// Why the first valid input that could not be passed was not.
    pub unpassed: Option<Diagnostic>,
}

/// What has happened so far. It is shared, so that it outlives a thread that is left behind.
#[derive(Default)]
pub(super) struct Trace {
    pub executed: Vec<ExecutedCall>,
    /// Each with the number of moves that had begun.
    pub signals: Vec<(usize, Signal)>,
    pub broken: Option<Arc<Assertion>>,
    /// By target.
    pub counts: Vec<CaseCounts>,
}

impl Trace {
    fn sequence(&self, guest_seed: u64) -> Sequence {
        let planned: Vec<_> = self.executed.iter().map(|made| made.planned.clone()).collect();
        Sequence { guest_seed, length: planned.len(), planned, ..Sequence::default() }
    }
}

/// Equal for failures that are the same but for their values.
#[derive(Clone, PartialEq)]
pub(crate) enum FailureKey {
    /// With its place in the guest.
    Property(String, Option<String>),
    /// By its line.
    Step(Option<usize>),
    Stopped(StopCause),
    Unusable,
}

impl FailureKey {
    pub(super) fn lacks_import(&self) -> bool {
        matches!(self, FailureKey::Stopped(StopCause::MissingImport(_)))
    }
}

#[derive(Clone)]
pub(crate) struct CaseFailure {
    pub key: FailureKey,
    pub diagnostic: Diagnostic,
}

impl CaseFailure {
    pub(super) fn place(&self) -> Option<&str> {
        match &self.key {
            FailureKey::Property(_, place) | FailureKey::Stopped(StopCause::Trap(_, place)) => place.as_deref(),
            _ => None,
        }
    }

    pub(super) fn is_timeout(&self) -> bool {
        self.key == FailureKey::Stopped(StopCause::Limit(Limit::Time))
    }
}

pub(super) struct Execution {
    pub guest_seed: u64,
    pub trace: Trace,
    pub failure: Option<CaseFailure>,
}

/// Failures that are reported as one. What breaks no property is known also by the target that was being driven.
pub(super) type FailureGroup = (FailureKey, Option<usize>);

impl Execution {
    /// The target of its last move.
    pub(super) fn culprit(&self) -> Option<usize> {
        self.trace.executed.last().map(|last| last.planned.target)
    }

    pub(super) fn failure_group(&self) -> Option<FailureGroup> {
        let key = self.failure.as_ref()?.key.clone();
        let is_named = matches!(key, FailureKey::Property(..) | FailureKey::Stopped(StopCause::Difference(_)));
        let culprit = self.culprit().filter(|_| !is_named);
        Some((key, culprit))
    }

    /// What does the same again.
    pub(super) fn sequence(&self) -> Sequence {
        self.trace.sequence(self.guest_seed)
    }
}

/// What one instance may spend, and who hears of it.
#[derive(Clone)]
pub(super) struct RunSettings {
    pub recorder: RunRecorder,
    pub timeout: Option<Duration>,
    /// Set once its result is no longer wanted.
    pub cancelled: Arc<AtomicBool>,
    pub selection: Option<Arc<Selection>>,
    pub exchanges: Option<Arc<Exchanges>>,
}

impl Fuzzer {
    pub(super) fn setting(&self, recorder: RunRecorder) -> RunSettings {
        RunSettings {
            recorder,
            timeout: self.sandbox.limits.timeout,
            cancelled: Arc::default(),
            selection: None,
            exchanges: None,
        }
    }

    /// The calling thread must be one of `run::threads`.
    pub(super) fn run(self: &Arc<Self>, sequence: Sequence, setting: &RunSettings) -> Execution {
        match &self.rival {
            Some(rival) => self.run_against(rival, sequence, setting),
            None => self.run_alone(sequence, setting),
        }
    }

    pub(super) fn run_alone(self: &Arc<Self>, sequence: Sequence, setting: &RunSettings) -> Execution {
        let counts = vec![CaseCounts::default(); self.targets.len()];
        let trace = Arc::new(Mutex::new(Trace { counts, ..Trace::default() }));
        let (sandbox, heard) = (self.sandbox.clone(), trace.clone());
        let recorder = setting.recorder.with_listener(move |signal| {
            let trace = &mut *lock(&heard);
            if let Signal::Hit { site, is_failure: true, .. } = &signal
                && !sandbox.plan().waivers.contains_key(&site.id)
            {
                trace.broken.get_or_insert(site.clone());
            }
            trace.signals.push((trace.executed.len(), signal));
        });
        let guest_seed = sequence.guest_seed;
        let session = Session {
            timeout: setting.timeout,
            selection: setting.selection.clone(),
            exchanges: setting.exchanges.clone(),
            cancellations: vec![self.interrupted.clone(), setting.cancelled.clone()],
            ..Session::new(self.sandbox.clone(), recorder, self.replay.clone(), guest_seed)
        };
        let (fuzzer, first) = (self.clone(), trace.clone());
        let work = move |running: &mut Running| Executor::new(&fuzzer, running, &first, &sequence).execute(&sequence);
        // What is drawn can depend on what the guest compares, so another run is given the very calls of the first.
        let (fuzzer, first) = (self.clone(), trace.clone());
        let again = move |running: &mut Running| {
            let sequence = lock(&first).sequence(guest_seed);
            Executor::new(&fuzzer, running, &Mutex::default(), &sequence).execute(&sequence)
        };
        let mut outcome = session.run_with_control(work, again);
        let trace = std::mem::take(&mut *lock(&trace));
        if matches!(outcome.ending, Ending::Stopped(..)) && (self.is_interrupted() || setting.cancelled.load(Relaxed)) {
            outcome.ending = Ending::Completed;
        }
        Execution { guest_seed, failure: failure(outcome, &trace), trace }
    }
}

pub(super) fn failure(
    SessionResult { ending, violations, output }: SessionResult,
    trace: &Trace,
) -> Option<CaseFailure> {
    let is_first = |id: &str| trace.broken.as_ref().is_none_or(|site| site.id == id);
    let violation = violations.into_iter().find(|it| !it.is_waived() && is_first(it.property()));
    let (key, mut diagnostic) = match (violation, &trace.broken, ending) {
        (Some(violation), ..) => {
            (FailureKey::Property(violation.property().to_owned(), violation.place), violation.diagnostic)
        }
        (_, Some(site), _) => {
            (FailureKey::Property(site.id.clone(), None), false_assertion(site).note("at", site.location.to_string()))
        }
        (.., Ending::Completed) => return None,
        (.., Ending::Violated) => (FailureKey::Stopped(StopCause::Other), Diagnostic::new("a contract was broken")),
        (.., Ending::StepFailed(diagnostic) | Ending::Exited(_, diagnostic)) => {
            (FailureKey::Step(diagnostic.place.as_ref().map(|place| place.line_and_column().0)), diagnostic)
        }
        (.., Ending::Stopped(cause, diagnostic)) => (FailureKey::Stopped(cause), *diagnostic),
        (.., Ending::Unusable(diagnostic)) => (FailureKey::Unusable, diagnostic),
    };
    diagnostic.notes.extend(output);
    Some(CaseFailure { key, diagnostic })
}
