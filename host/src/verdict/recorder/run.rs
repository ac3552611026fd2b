//! Records what happens in one run, or in a fork of it.

use super::Recorder;
use super::journal::Occurrence;
use super::scope::Counter;
use super::state::ScopeId;
use crate::catalog::{Assertion, AssertionKind, CatalogError, Run, ScenarioFailure, ScenarioId, details};
use crate::limits::{DETAILS_BYTES, RECORD_BYTES};
use crate::terminal::printable;
use crate::units::size_text;
use crate::verdict::ledger::side;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::Ordering;

#[derive(Clone)]
pub(crate) struct RunRecorder {
    pub(super) whole: Recorder,
    scope: ScopeId,
    listener: Option<Arc<dyn Fn(Signal) + Send + Sync>>,
}

/// What is news to a scope: the first true or false hit of a property, or better guidance.
pub(crate) enum Signal {
    Hit { site: Arc<Assertion>, condition: bool, is_failure: bool },
    Guidance { site: Arc<Assertion>, data: Value },
}

impl RunRecorder {
    pub(super) fn new(whole: Recorder, scope: ScopeId) -> RunRecorder {
        RunRecorder { whole, scope, listener: None }
    }

    /// For a run that counts towards no verdict.
    pub(crate) fn trial() -> RunRecorder {
        Recorder::new().begin(Run::default())
    }

    /// Declares a property, once however often it is called.
    pub(crate) fn declare(&self, site: &Assertion) -> Result<PropertyCounter, CatalogError> {
        let counter = self.whole.lock().declare(self.scope, site)?;
        Ok(PropertyCounter { counter, recorder: self.clone() })
    }

    /// Declares every site of a guest, before it runs.
    pub(crate) fn declare_all<'a>(&self, sites: impl Iterator<Item = &'a Assertion>) -> Result<(), CatalogError> {
        let mut state = self.whole.lock();
        for site in sites {
            state.declare(self.scope, site)?;
            state.submit(self.scope, Occurrence::Declared(Arc::new(site.clone())));
        }
        state.journal.error()
    }

    /// The guest's `hit` import.
    pub(crate) fn guest_hit(&self, site: &Assertion, condition: bool, details: &str) -> Result<(), CatalogError> {
        let condition = match site.kind {
            AssertionKind::Reachable => true,
            AssertionKind::Unreachable => false,
            _ => condition,
        };
        let counter = self.whole.lock().declare(self.scope, site)?;
        if counter.counts[side(condition)].fetch_add(1, Ordering::Relaxed) > 0 {
            return Ok(());
        }
        self.submit(Occurrence::Hit { site: Arc::new(site.clone()), condition, details: details::from_guest(details) });
        self.keep(details.len().min(DETAILS_BYTES))
    }

    /// The guest's `guide` import.
    pub(crate) fn guide(&self, site: &Assertion, data: &str) -> Result<(), CatalogError> {
        self.declare(site)?;
        let refuse = |cause: &str| CatalogError::new(cause).at(format_args!("guidance for `{}`", site.message));
        if site.guidance.is_none() {
            return Err(refuse("its record has an empty guidance field"));
        }
        if data.len() > DETAILS_BYTES {
            return Err(refuse(&details::over_limit()));
        }
        let operands = serde_json::from_str(data).ok().filter(Value::is_object).map(details::bounded);
        let operands = operands.ok_or_else(|| refuse("the data is not a JSON object"))?;
        if self.whole.lock().scope(self.scope).is_some_and(|scope| scope.guidance.admit(site, &operands)) {
            self.keep_if_held(site.message.len() + data.len())?;
            self.submit(Occurrence::Guidance { site: Arc::new(site.clone()), data: operands });
        }
        Ok(())
    }

    /// The guest's `event` import.
    pub(crate) fn event(&self, name: &str, details: &str) -> Result<(), CatalogError> {
        if name.len() > RECORD_BYTES {
            let cause = format!("an event's name is over the limit of {}", size_text(RECORD_BYTES as u64));
            return Err(CatalogError::limit(cause));
        }
        if let Some(prefix) = ["antithesis_", "proviso_"].iter().find(|prefix| name.starts_with(**prefix)) {
            let cause = format!("the event name `{}` is reserved: it starts with `{prefix}`", printable(name));
            return Err(CatalogError::new(cause));
        }
        self.guest_event(name, details::from_guest(details).unwrap_or_else(|| json!({})))
    }

    /// The guest's `setup-complete` import.
    pub(crate) fn setup_complete(&self, details: &str) -> Result<(), CatalogError> {
        let mut body = json!({"status": "complete"});
        if let Some(details) = details::from_guest(details) {
            body["details"] = details;
        }
        self.guest_event("antithesis_setup", body)
    }

    /// Counts `expect` steps that held.
    pub(crate) fn expects_held(&self, count: u64) {
        if count > 0
            && let Some(scope) = self.whole.lock().scope(self.scope)
        {
            scope.expects += count;
        }
    }

    /// Records how a scenario ended, which the log calls `shown`. On a fork, call it before `close`.
    pub(crate) fn scenario(&self, id: &ScenarioId, shown: &str, mut failure: Option<ScenarioFailure>) {
        if let Some(ScenarioFailure { reason, notes, .. }) = &mut failure {
            let texts = notes.iter_mut().map(|(_, text)| text).chain([reason]);
            texts.for_each(|text| text.truncate(text.floor_char_boundary(DETAILS_BYTES)));
        }
        self.submit(Occurrence::Scenario { id: id.clone(), shown: shown.to_owned(), failure });
    }

    /// Records how something ended that is no scenario of a spec's, and fails a gate as one does.
    pub(crate) fn result(&self, name: &str, failure: Option<ScenarioFailure>) {
        self.scenario(&ScenarioId::named(name), name, failure);
    }

    /// A recorder whose events follow those of all earlier forks, whichever thread is the faster.
    pub(crate) fn fork(&self) -> RunRecorder {
        RunRecorder::new(self.whole.clone(), self.whole.lock().fork(self.scope))
    }

    /// The same recorder, which also tells `listener` of the news that comes through this handle.
    pub(crate) fn with_listener(&self, listener: impl Fn(Signal) + Send + Sync + 'static) -> RunRecorder {
        RunRecorder { listener: Some(Arc::new(listener)), ..self.clone() }
    }

    /// Keeps what reaches a fork out of the log until it is closed, so that it can still be restarted.
    pub(crate) fn hold(&self) {
        self.whole.lock().restart(self.scope, true);
    }

    /// Forgets all that has reached a fork since it was held.
    pub(crate) fn restart(&self) {
        self.whole.lock().restart(self.scope, false);
    }

    /// Ends a fork as if nothing had reached it. An earlier fork must have been open all along.
    pub(crate) fn discard(&self) {
        self.whole.lock().discard(self.scope);
    }

    /// Ends a fork. Whatever reaches it later is ignored.
    pub(crate) fn close(&self) {
        self.whole.lock().close(self.scope);
    }

    /// Where unwaived properties have failed in this scope alone, in order.
    pub(crate) fn broken_sites(&self) -> Vec<Arc<Assertion>> {
        self.whole.lock().scope(self.scope).map(|scope| scope.broken.clone()).unwrap_or_default()
    }

    fn guest_event(&self, name: &str, body: Value) -> Result<(), CatalogError> {
        self.keep_if_held(size_of::<Occurrence>() + name.len() + details::bytes_kept(&body))?;
        self.submit(Occurrence::Event { name: name.to_owned(), body });
        Ok(())
    }

    fn keep(&self, bytes: usize) -> Result<(), CatalogError> {
        self.whole.lock().scope(self.scope).map_or(Ok(()), |scope| scope.keep(bytes))
    }

    /// Every fork is charged, held back or not, so that a limit is met at the same step on every run.
    fn keep_if_held(&self, bytes: usize) -> Result<(), CatalogError> {
        if self.scope.fork.is_none() { Ok(()) } else { self.keep(bytes) }
    }

    fn submit(&self, occurrence: Occurrence) {
        match (&self.listener, &occurrence) {
            (Some(listener), &Occurrence::Hit { ref site, condition, .. }) => {
                listener(Signal::Hit { site: site.clone(), condition, is_failure: site.kind.is_broken_by(condition) });
            }
            (Some(listener), Occurrence::Guidance { site, data }) => {
                listener(Signal::Guidance { site: site.clone(), data: data.clone() });
            }
            _ => {}
        }
        self.whole.lock().submit(self.scope, occurrence);
    }
}

/// A declared property, ready to be hit.
#[derive(Clone)]
pub(crate) struct PropertyCounter {
    counter: Arc<Counter>,
    recorder: RunRecorder,
}

impl PropertyCounter {
    /// Counts a hit. `details` is called only for the first with this condition.
    #[inline]
    pub(crate) fn hit(&self, condition: bool, details: impl FnOnce() -> Option<Value>) {
        if self.counter.counts[side(condition)].fetch_add(1, Ordering::Relaxed) == 0 {
            self.first_hit(condition, details());
        }
    }

    /// Adds hits that were counted elsewhere, and so have no details.
    #[inline]
    pub(crate) fn add(&self, condition: bool, hits: u64) {
        if hits > 0 && self.counter.counts[side(condition)].fetch_add(hits, Ordering::Relaxed) == 0 {
            self.first_hit(condition, None);
        }
    }

    /// Notes what the left side of a `==>` clause was.
    pub(crate) fn note_premise(&self, is_true: bool) {
        self.counter.premises[side(is_true)].store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_seen_premise(&self) -> bool {
        self.counter.premises[side(true)].load(Ordering::Relaxed)
    }

    #[cold]
    fn first_hit(&self, condition: bool, details: Option<Value>) {
        let site = self.counter.site.clone();
        self.recorder.submit(Occurrence::Hit { site, condition, details: details.map(details::bounded) });
    }
}
