//! Collects the hits and events of a run, for its log and its verdict.

mod journal;
mod scope;
mod state;
mod tally;
#[cfg(test)]
mod tests;

pub(crate) use tally::Tally;

use super::ledger::side;
use super::{Assertion, AssertionKind, CatalogError, Event, Sink, Verdict, details};
use crate::limits::{DETAILS_BYTES, RECORD_BYTES};
use crate::terminal::printable;
use crate::units::size_text;
use journal::{Entry, Journal};
use scope::Counter;
use serde_json::{Value, json};
use state::{ScopeId, State};
use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Where the properties of a run are declared and hit. Clones share one record.
#[derive(Clone)]
pub struct Recorder {
    state: Arc<Mutex<State>>,
    scope: ScopeId,
    tallies: Arc<Mutex<Vec<Weak<Tally>>>>,
    listener: Option<Arc<dyn Fn(Signal) + Send + Sync>>,
}

/// What is news to a scope: the first true or false hit of a property, or better guidance.
pub(crate) enum Signal {
    Hit { site: Arc<Assertion>, condition: bool, is_failure: bool },
    Guidance { site: Arc<Assertion>, data: Value },
}

impl Default for Recorder {
    fn default() -> Self {
        Recorder::over(Journal::default())
    }
}

impl Recorder {
    /// A recorder that keeps a verdict and writes no log.
    pub fn new() -> Self {
        Recorder::default()
    }

    /// A recorder that also gives `sink` each event as it happens.
    pub fn with_sink(sink: impl Sink + 'static) -> Self {
        Recorder::over(Journal::with_sink(Box::new(sink)))
    }

    fn over(journal: Journal) -> Self {
        Recorder {
            state: Arc::new(Mutex::new(State::new(journal))),
            scope: ScopeId::Root,
            tallies: Arc::default(),
            listener: None,
        }
    }

    /// Writes the header and `proviso_start`. Any earlier event writes them too, without these waivers.
    pub(crate) fn start(&self, waivers: &BTreeMap<String, String>) {
        let mut state = self.lock();
        state.journal.ledger.waivers.extend(waivers.clone());
        state.journal.start();
    }

    /// Waives a property. The log shows it only if nothing has been written yet.
    pub(crate) fn waive(&self, id: &str, reason: &str) {
        self.lock().journal.ledger.waivers.insert(id.to_owned(), reason.to_owned());
    }

    /// Declares a guest's assertion, once however often it is called.
    pub(crate) fn declare(&self, site: &Assertion) -> Result<Property, CatalogError> {
        let counter = self.lock().declare(self.scope, site, false)?;
        Ok(Property { counter, recorder: self.clone() })
    }

    /// Declares a clause, whose counts are exact and go into `proviso_end`.
    pub(crate) fn declare_clause(&self, site: &Assertion) -> Result<Property, CatalogError> {
        let counter = self.lock().declare(self.scope, site, true)?;
        Ok(Property { counter, recorder: self.clone() })
    }

    /// The guest's `hit` import.
    pub(crate) fn guest_hit(&self, site: &Assertion, condition: bool, details: &str) -> Result<(), CatalogError> {
        let condition = match site.kind {
            AssertionKind::Reachable => true,
            AssertionKind::Unreachable => false,
            _ => condition,
        };
        let mut state = self.lock();
        if state.is_clause(self.scope, &site.message) {
            return Err(CatalogError::new(format_args!(
                "`{}` is the id of a clause, which a guest cannot hit",
                site.message
            )));
        }
        let counter = state.declare(self.scope, site, false)?;
        drop(state);
        if counter.counts[side(condition)].fetch_add(1, Ordering::Relaxed) > 0 {
            return Ok(());
        }
        self.submit(Entry::Hit { site: Arc::new(site.clone()), condition, details: details::from_guest(details) });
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
        if self.lock().scope(self.scope).is_some_and(|scope| scope.guidance.admit(site, &operands)) {
            self.keep_if_held(site.message.len() + data.len())?;
            self.submit(Entry::Guidance { site: Arc::new(site.clone()), data: operands });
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
        self.guest_line(Event::named(name, details::from_guest(details).unwrap_or_else(|| json!({}))))
    }

    /// The guest's `setup-complete` import.
    pub(crate) fn setup_complete(&self, details: &str) -> Result<(), CatalogError> {
        self.guest_line(Event::setup_complete(details::from_guest(details)))
    }

    /// Counts an `expect` step that held.
    pub(crate) fn expect_held(&self) {
        if let Some(scope) = self.lock().scope(self.scope) {
            scope.expects += 1;
        }
    }

    /// Records how a scenario ended. On a fork, call it before `close`.
    pub(crate) fn scenario(&self, name: &str, failure: Option<&str>, replay: Option<&str>) {
        let failure = failure.map(|why| why[..why.floor_char_boundary(DETAILS_BYTES)].to_owned());
        let replay = replay.map(str::to_owned);
        self.submit(Entry::Scenario { name: name.to_owned(), failure, replay });
    }

    /// A recorder whose events follow those of all earlier forks, whichever thread is the faster.
    pub(crate) fn fork(&self) -> Recorder {
        Recorder { scope: self.lock().fork(), listener: None, ..self.clone() }
    }

    /// The same recorder, which also tells `listener` of the news that comes through this handle.
    pub(crate) fn with_listener(&self, listener: impl Fn(Signal) + Send + Sync + 'static) -> Recorder {
        Recorder { listener: Some(Arc::new(listener)), ..self.clone() }
    }

    /// Ends a fork as if nothing had reached it. An earlier fork must have been open all along.
    pub(crate) fn discard(&self) {
        self.lock().discard(self.scope);
    }

    /// Ends a fork. Whatever reaches it later is ignored.
    pub(crate) fn close(&self) {
        self.settle_tallies();
        self.lock().close(self.scope);
    }

    /// Closes every fork and writes `proviso_end`. Fails if any line of the run could not be written.
    pub fn finish(&self) -> io::Result<()> {
        self.settle_tallies();
        let mut state = self.lock();
        state.end();
        state.journal.written()
    }

    /// The verdict of the whole run so far, open forks included.
    pub(crate) fn verdict(&self) -> Verdict {
        self.settle_tallies();
        let draft = self.lock().draft();
        draft.into_verdict()
    }

    /// Where unwaived properties have failed in this scope alone, in order.
    pub(crate) fn broken_sites(&self) -> Vec<Arc<Assertion>> {
        self.lock().broken.get(&self.scope).cloned().unwrap_or_default()
    }

    fn guest_line(&self, event: Event) -> Result<(), CatalogError> {
        self.keep_if_held(event.line().len())?;
        self.submit(Entry::Line(event));
        Ok(())
    }

    fn keep(&self, bytes: usize) -> Result<(), CatalogError> {
        self.lock().scope(self.scope).map_or(Ok(()), |scope| scope.keep(bytes))
    }

    /// Every fork is charged, held back or not, so that a limit is met at the same step on every run.
    fn keep_if_held(&self, bytes: usize) -> Result<(), CatalogError> {
        if self.scope == ScopeId::Root { Ok(()) } else { self.keep(bytes) }
    }

    fn submit(&self, entry: Entry) {
        match (&self.listener, &entry) {
            (Some(listener), &Entry::Hit { ref site, condition, .. }) => {
                listener(Signal::Hit { site: site.clone(), condition, is_failure: site.kind.is_broken_by(condition) });
            }
            (Some(listener), Entry::Guidance { site, data }) => {
                listener(Signal::Guidance { site: site.clone(), data: data.clone() });
            }
            _ => {}
        }
        self.lock().submit(self.scope, entry);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        // Only a sink can panic under the lock, and the ledger is up to date before a sink is called.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A declared property, ready to be hit.
#[derive(Clone)]
pub(crate) struct Property {
    counter: Arc<Counter>,
    recorder: Recorder,
}

impl Property {
    /// Counts a hit. `details` is called only for the first with this condition.
    #[inline]
    pub(crate) fn hit(&self, condition: bool, details: impl FnOnce() -> Option<Value>) {
        if self.counter.counts[side(condition)].fetch_add(1, Ordering::Relaxed) == 0 {
            self.first_hit(condition, details());
        }
    }

    /// Adds hits that were counted elsewhere, and so have no details.
    pub(crate) fn add(&self, condition: bool, hits: u64) {
        if hits > 0 && self.counter.counts[side(condition)].fetch_add(hits, Ordering::Relaxed) == 0 {
            self.first_hit(condition, None);
        }
    }

    #[cold]
    fn first_hit(&self, condition: bool, details: Option<Value>) {
        let site = self.counter.site.clone();
        self.recorder.submit(Entry::Hit { site, condition, details: details.map(details::bounded) });
    }
}
