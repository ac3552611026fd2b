//! Collects the hits and events of runs, for their log and their verdict.

mod journal;
mod run;
mod scope;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use run::{PropertyCounter, RunRecorder, Signal};

use crate::catalog::{Assertion, CatalogError, Entry, Run, Sink};
use crate::verdict::Verdict;
use journal::Journal;
use state::State;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

/// Where properties are declared and hit. Clones share one record, in which each guest's evidence is its own.
#[derive(Clone, Default)]
pub struct Recorder {
    state: Arc<Mutex<State>>,
}

impl Recorder {
    /// A recorder that keeps a verdict and writes no log.
    pub fn new() -> Self {
        Recorder::default()
    }

    /// A recorder that also gives `sink` each event as it happens.
    pub fn with_sink(sink: impl Sink + 'static) -> Self {
        Recorder { state: Arc::new(Mutex::new(State::new(Journal::with_sink(Box::new(sink))))) }
    }

    /// From here on, the log reads as that of a run that died, until it is finished.
    pub(crate) fn write_header(&self) {
        self.lock().journal.write_header();
    }

    /// Keeps a text out of all that is recorded.
    pub(crate) fn hide(&self, secret: &str) {
        self.lock().journal.secrets.add(secret);
    }

    /// Writes `proviso_start`, and gives the recorder of that run.
    pub(crate) fn begin(&self, run: Run) -> RunRecorder {
        let scope = self.lock().begin(run);
        RunRecorder::new(self.clone(), scope)
    }

    /// Asks for a catalog's property to be met, by whichever run has it.
    pub(crate) fn list(&self, entry: &Entry) -> Result<(), CatalogError> {
        let entry = Entry { guest: entry.guest.clone(), assertion: entry.assertion.clone(), ..Entry::default() };
        self.lock().journal.list(&Entry { is_listed: true, ..entry })
    }

    /// Says in the log that its command gave up.
    pub(crate) fn refuse(&self, reason: String) {
        self.lock().journal.refuse(reason);
    }

    /// Ends every run.
    ///
    /// # Errors
    ///
    /// If any line could not be written.
    pub fn finish(&self) -> io::Result<()> {
        let mut state = self.lock();
        state.end();
        state.journal.written()
    }

    /// The verdict so far, open forks included.
    pub(crate) fn verdict(&self) -> Verdict {
        let draft = self.lock().draft();
        draft.into_verdict()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        // Only a sink can panic under the lock, and the ledger is up to date before a sink is called.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// Declares assertions to a recorder, so that those that no guest reaches are in its log and its verdict.
///
/// # Errors
///
/// If a message is already declared with another kind.
///
/// ```
/// use proviso::catalog::{Assertion, AssertionKind, Recorder, SourceLocation, register};
///
/// let retried = Assertion::new("retried", AssertionKind::Reachable, SourceLocation::default());
/// register(&Recorder::new(), &[retried])?;
/// # Ok::<(), proviso::catalog::CatalogError>(())
/// ```
pub fn register(recorder: &Recorder, assertions: &[Assertion]) -> Result<(), CatalogError> {
    assertions.iter().try_for_each(|assertion| recorder.list(&Entry::of(assertion.clone())))
}
