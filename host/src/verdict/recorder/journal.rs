//! Takes what happened in its final order, and turns it into a ledger and a log.

use crate::catalog::{Assertion, CatalogError, Entry, Event, Run, ScenarioFailure, ScenarioId, Sink};
use crate::verdict::Verdict;
use crate::verdict::guidance::GuidanceFilter;
use crate::verdict::ledger::{Ledger, RunIndex};
use crate::verdict::redact::Secrets;
use indexmap::IndexMap;
use serde_json::Value;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

/// Something that happened in a run.
#[derive(Clone)]
pub(super) enum Occurrence {
    Declared(Arc<Assertion>),
    Hit { site: Arc<Assertion>, condition: bool, details: Option<Value> },
    Totals { site: Arc<Assertion>, counts: [u64; 2], premise: Option<bool> },
    Guidance { site: Arc<Assertion>, data: Value },
    Scenario { id: ScenarioId, shown: String, failure: Option<ScenarioFailure> },
    Expects(u64),
    Event { name: String, body: Value },
}

#[derive(Default)]
pub(super) struct Journal {
    pub(super) ledger: Ledger,
    pub(super) secrets: Secrets,
    /// The id of each run in the log, and its guidance so far.
    runs: IndexMap<RunIndex, (String, GuidanceFilter)>,
    /// The first one only: it already makes the verdict unusable.
    error: Option<CatalogError>,
    /// The first run's id, which the others extend.
    id: String,
    sink: Option<Box<dyn Sink>>,
    sink_error: Option<io::Error>,
    has_header: bool,
}

impl Journal {
    pub(super) fn with_sink(sink: Box<dyn Sink>) -> Self {
        let id = format!("{:016x}", RandomState::new().hash_one((std::process::id(), SystemTime::now())));
        Journal { id, sink: Some(sink), ..Default::default() }
    }

    /// A copy that writes nothing, for working out a verdict while the run goes on.
    pub(super) fn draft(&self) -> Self {
        let (ledger, secrets, error) = (self.ledger.clone(), self.secrets.clone(), self.error.clone());
        Journal { ledger, secrets, error, ..Default::default() }
    }

    pub(super) fn write_header(&mut self) {
        if !std::mem::replace(&mut self.has_header, true) {
            self.write(|journal| [Event::header(&journal.id)]);
        }
    }

    pub(super) fn begin(&mut self, run: Run) -> RunIndex {
        let id = if self.runs.is_empty() { self.id.clone() } else { format!("{}-{}", self.id, self.runs.len() + 1) };
        self.write(|_| [Event::start(&id, &run)]);
        let index = self.ledger.begin(run);
        self.runs.insert(index, (id, GuidanceFilter::default()));
        index
    }

    pub(super) fn list(&mut self, entry: &Entry) -> Result<(), CatalogError> {
        if self.ledger.list(entry)? {
            self.write(|_| Event::declarations(entry));
        }
        Ok(())
    }

    pub(super) fn record(&mut self, run: RunIndex, occurrence: Occurrence) {
        match occurrence {
            Occurrence::Declared(site) => self.declare(run, &site),
            Occurrence::Hit { site, condition, mut details } => {
                details.iter_mut().for_each(|details| self.secrets.hide_in(details));
                let Ok(account) = self.ledger.open(run, &site) else { return };
                if self.ledger.account(account).hit(&site, condition, details.as_ref()) {
                    self.write(|journal| [Event::hit(journal.id_of(run), &site, condition, details.as_ref())]);
                }
            }
            Occurrence::Totals { site, counts, premise } => {
                let Ok(account) = self.ledger.open(run, &site) else { return };
                self.ledger.account(account).add_totals(counts, premise);
                // A thread that was abandoned while it built its details has counted a hit, but not told of it.
                for condition in self.ledger.account(account).untold() {
                    self.record(run, Occurrence::Hit { site: site.clone(), condition, details: None });
                }
            }
            Occurrence::Guidance { site, mut data } => {
                if self.runs.get_mut(&run).is_some_and(|(_, guidance)| guidance.admit(&site, &data)) {
                    self.secrets.hide_in(&mut data);
                    self.write(|_| Event::guidance(&site, Some(&data)));
                }
            }
            Occurrence::Scenario { id, shown, mut failure } => {
                if let Some(ScenarioFailure { reason, notes, .. }) = &mut failure {
                    notes.iter_mut().map(|(_, text)| text).chain([reason]).for_each(|text| self.secrets.hide(text));
                }
                self.write(|journal| [Event::scenario(journal.id_of(run), &id, &shown, failure.as_ref())]);
                self.ledger.scenario(run, id, failure);
            }
            Occurrence::Expects(held) => self.ledger.run_mut(run).expects += held,
            Occurrence::Event { mut name, mut body } => {
                if !name.starts_with("antithesis_") {
                    self.secrets.hide(&mut name);
                }
                self.secrets.hide_in(&mut body);
                self.write(|_| [Event::named(&name, body)]);
            }
        }
    }

    fn id_of(&self, run: RunIndex) -> &str {
        &self.runs[&run].0
    }

    fn declare(&mut self, run: RunIndex, site: &Assertion) {
        // A refused declaration is written all the same, so that a reader of the log meets the same error.
        let is_news = self.ledger.declare(run, site).unwrap_or_else(|error| {
            let is_first = self.error.is_none();
            self.error.get_or_insert(error);
            is_first
        });
        if is_news {
            self.write(|journal| {
                let run = Some(journal.id_of(run).to_owned());
                Event::declarations(&Entry { run, ..Entry::of(site.clone()) })
            });
        }
    }

    /// Writes the last line of each run, from the ledger that includes every count.
    pub(super) fn end(&mut self, whole: &Ledger) {
        let mut counts: IndexMap<_, Vec<_>> = self.runs.keys().map(|run| (*run, Vec::new())).collect();
        for account in whole.accounts.iter().filter(|account| account.is_exact) {
            counts
                .entry(account.run)
                .and_modify(|own| own.push((account.assertion.id.as_str(), account.counts(), account.premise)));
        }
        for (run, counts) in counts {
            self.write(|journal| [Event::end(journal.id_of(run), &counts, whole.run(run).expects)]);
        }
    }

    pub(super) fn refuse(&mut self, mut reason: String) {
        self.secrets.hide(&mut reason);
        self.write(|journal| [Event::refusal(&journal.id, &reason)]);
    }

    pub(super) fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    pub(super) fn error(&self) -> Result<(), CatalogError> {
        self.error.clone().map_or(Ok(()), Err)
    }

    pub(super) fn written(&self) -> io::Result<()> {
        self.sink_error.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    pub(super) fn into_verdict(self) -> Verdict {
        Verdict { errors: self.error.into_iter().collect(), ..self.ledger.verdict() }
    }

    /// Builds the events only if there is a sink to take them.
    fn write<E: IntoIterator<Item = Event>>(&mut self, events: impl FnOnce(&Self) -> E) {
        if self.sink.is_none() {
            return;
        }
        self.write_header();
        let events = events(self);
        let Some(sink) = &mut self.sink else { return };
        if let Err(error) = events.into_iter().try_for_each(|event| sink.write(&event)) {
            // A log with a hole must not get its end, or it would pass for whole.
            self.sink = None;
            self.sink_error = Some(error);
        }
    }
}
