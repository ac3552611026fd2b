//! The properties that a guest declares, whether or not it ever reaches them.
//!
//! [`extract`] reads them from a guest, and [`scan_tree`] from its source.
//! [`write()`] and [`load`] keep them in the JSON lines of the Antithesis SDKs.

mod assertion;
mod baseline;
mod details;
mod disputed;
mod entry;
mod error;
mod event;
mod extract;
mod file;
mod guidance;
mod identity;
mod judging;
mod ledger;
mod line;
mod lines;
mod logs;
mod matching;
mod python_json;
mod record;
mod recorder;
mod redact;
mod run;
mod sections;
#[cfg(feature = "source")]
mod source;
mod verdict;

pub use assertion::{Assertion, AssertionKind, Guidance, SourceLocation};
pub use error::CatalogError;
pub use event::{Event, Sink};
pub use extract::extract;
pub use file::{Loaded, assertions, load, register, write};
pub use recorder::Recorder;
#[cfg(feature = "source")]
pub use source::{scan_ast, scan_source, scan_tree};

pub(crate) use assertion::{ClauseText, merge};
pub(crate) use baseline::{Baseline, Change, Dropped};
pub(crate) use entry::Entry;
pub(crate) use event::location_json;
pub(crate) use extract::{COUNT_EXPORT, GUEST_API, SDK_MARKER, Survey, survey, survey_file};
pub(crate) use file::{VARIABLE, catalog_file, write_entries};
pub(crate) use ledger::{Ledger, too_many_properties};
pub(crate) use logs::LogReader;
pub(crate) use record::{as_field, parse_record, record_of};
pub(crate) use recorder::{Property, RunRecorder, Signal};
pub(crate) use run::{GuestId, Run, ScenarioId, short_digest};
#[cfg(feature = "source")]
pub(crate) use source::Scan;
pub(crate) use verdict::{DeadRun, Outcome, PropertyResult, ScenarioFailure, ScenarioResult, Verdict};

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
