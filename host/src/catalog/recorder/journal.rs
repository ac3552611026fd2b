//! Takes what happened in its final order, and turns it into a ledger and a log.

use crate::catalog::guidance::GuidanceFilter;
use crate::catalog::ledger::Ledger;
use crate::catalog::{Assertion, CatalogError, Event, Sink, Verdict};
use serde_json::Value;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

/// Something that happened.
#[derive(Clone)]
pub(super) enum Entry {
    Declared { site: Arc<Assertion>, is_clause: bool },
    Hit { site: Arc<Assertion>, condition: bool, details: Option<Value> },
    Totals { site: Arc<Assertion>, counts: [u64; 2] },
    Guidance { site: Arc<Assertion>, data: Value },
    Scenario { name: String, failure: Option<String>, replay: Option<String> },
    Expects(u64),
    Line(Event),
}

#[derive(Default)]
pub(super) struct Journal {
    pub(super) ledger: Ledger,
    guidance: GuidanceFilter,
    /// The first one only: it already makes the verdict unusable.
    error: Option<CatalogError>,
    run: String,
    sink: Option<Box<dyn Sink>>,
    sink_error: Option<io::Error>,
    started: bool,
}

impl Journal {
    pub(super) fn with_sink(sink: Box<dyn Sink>) -> Self {
        let run = format!("{:016x}", RandomState::new().hash_one((std::process::id(), SystemTime::now())));
        Journal { run, sink: Some(sink), ..Default::default() }
    }

    /// A copy that writes nothing, for working out a verdict while the run goes on.
    pub(super) fn draft(&self) -> Self {
        Journal { ledger: self.ledger.clone(), error: self.error.clone(), ..Default::default() }
    }

    pub(super) fn start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.write(|_| [Event::header()]);
            self.write(|journal| [Event::start(&journal.run, &journal.ledger.waivers)]);
        }
    }

    pub(super) fn record(&mut self, entry: Entry) {
        match entry {
            Entry::Declared { site, is_clause } => self.declare(&site, is_clause),
            Entry::Hit { site, condition, details } => {
                if self.ledger.declare(&site).is_ok_and(|account| account.hit(&site, condition, details.as_ref())) {
                    self.write(|_| [Event::hit(&site, condition, details.as_ref())]);
                }
            }
            Entry::Totals { site, counts } => {
                let Ok(account) = self.ledger.declare(&site) else { return };
                account.add_totals(counts);
                // A thread that was abandoned while it built its details has counted a hit, but not told of it.
                for condition in account.untold() {
                    self.record(Entry::Hit { site: site.clone(), condition, details: None });
                }
            }
            Entry::Guidance { site, data } => {
                if self.guidance.admit(&site, &data) {
                    self.write(|_| Event::guidance(&site, Some(&data)));
                }
            }
            Entry::Scenario { name, failure, replay } => {
                let (failure, replay) = (failure.as_deref(), replay.as_deref());
                self.ledger.scenario(&name, failure, replay);
                self.write(|journal| [Event::scenario(&journal.run, &name, failure, replay)]);
            }
            Entry::Expects(held) => self.ledger.expects += held,
            Entry::Line(event) => self.write(|_| [event]),
        }
    }

    fn declare(&mut self, site: &Assertion, is_clause: bool) {
        let mut is_news = self.ledger.find(&site.message).is_none();
        match self.ledger.declare(site) {
            Ok(account) => account.is_clause |= is_clause,
            // The declaration is written all the same, so that a reader of the log meets the same error.
            Err(error) => {
                is_news = self.error.is_none();
                self.error.get_or_insert(error);
            }
        }
        if is_news {
            self.write(|_| Event::declarations(site));
        }
    }

    /// Writes the last line, from the ledger that includes every count.
    pub(super) fn end(&mut self, whole: &Ledger) {
        self.write(|journal| [Event::end(&journal.run, whole.clause_counts(), whole.expects)]);
    }

    pub(super) fn written(&self) -> io::Result<()> {
        self.sink_error.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    pub(super) fn into_verdict(self) -> Verdict {
        Verdict { errors: self.error.into_iter().collect(), ..self.ledger.into_verdict() }
    }

    /// Builds the events only if there is a sink to take them.
    fn write<E: IntoIterator<Item = Event>>(&mut self, events: impl FnOnce(&Self) -> E) {
        if self.sink.is_none() {
            return;
        }
        self.start();
        let events = events(self);
        let Some(sink) = &mut self.sink else { return };
        if let Err(error) = events.into_iter().try_for_each(|event| sink.write(&event)) {
            // A log with a hole must not get its end, or it would pass for whole.
            self.sink = None;
            self.sink_error = Some(error);
        }
    }
}
