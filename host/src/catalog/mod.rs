//! The properties that a guest declares, whether or not it ever reaches them.
//!
//! [`extract`] reads them from a guest, and [`scan_tree`] from its source.
//! [`write()`] and [`load`] keep them in the JSON lines of the Antithesis SDKs.

mod assertion;
pub(crate) mod details;
mod entry;
mod error;
mod event;
mod extract;
mod file;
pub(crate) mod line;
pub(crate) mod lines;
mod python_json;
mod record;
pub(crate) mod run;
mod sections;
#[cfg(feature = "source")]
mod source;

pub use assertion::{Assertion, AssertionKind, Guidance, SourceLocation};
pub use error::CatalogError;
pub use event::{Event, Sink};
pub use extract::extract;
pub use file::{Loaded, assertions, load, write};
// These belong to `verdict`, and are public under this name.
pub use crate::verdict::{Recorder, register};
#[cfg(feature = "source")]
pub use source::{scan_ast, scan_source, scan_tree};

pub(crate) use assertion::{ClauseText, merge};
pub(crate) use entry::Entry;
pub(crate) use error::too_many_properties;
pub(crate) use event::location_json;
pub(crate) use extract::{COUNT_EXPORT, GUEST_API, SDK_MARKER, Survey, survey, survey_file};
pub(crate) use file::{VARIABLE, catalog_file, write_entries};
pub(crate) use record::{as_field, parse_record, record_of};
pub(crate) use run::{GuestId, Run, ScenarioFailure, ScenarioId, short_digest};
#[cfg(feature = "source")]
pub(crate) use source::Scan;

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
