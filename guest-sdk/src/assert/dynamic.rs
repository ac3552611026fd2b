//! Assertions that are declared at run time.

use core::panic::Location;
use std::collections::BTreeMap;
use std::string::{String, ToString};
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

use serde::Serialize;

use super::AssertType;
use super::site::Site;
use crate::catalog::AssertionKind;
use crate::host;

/// An assertion that [`register`] declared.
#[derive(Clone, Debug)]
pub struct Property {
    kind: AssertionKind,
    /// Absent where the SDK is inactive.
    site: Option<Arc<Site<Vec<u8>>>>,
}

/// Declares an assertion whose message is only known at run time.
///
/// It counts from this call on, so register at start-up: a run that never gets here cannot miss the assertion.
///
/// ```
/// use wasm_proviso_guest::{catalog::AssertionKind, register};
///
/// let codecs = ["gzip", "zstd"].map(|name| register(AssertionKind::Always, &format!("{name} round-trips")));
/// codecs[0].hit(true, &());
/// ```
#[track_caller]
pub fn register(kind: AssertionKind, message: &str) -> Property {
    let place = Location::caller();
    Property::declare(
        kind,
        message,
        Place { file: place.file(), line: place.line(), column: place.column(), class: "", function: "" },
    )
}

struct Place<'a> {
    file: &'a str,
    line: u32,
    column: u32,
    class: &'a str,
    function: &'a str,
}

impl Property {
    /// Evaluates the assertion; `&()` is no details. Any hit of an `Unreachable` fails, whatever the condition.
    pub fn hit<T: Serialize + ?Sized>(&self, condition: bool, details: &T) {
        if host::ACTIVE
            && let Some(site) = &self.site
            && let Some(hit) = site.hit(condition && self.kind != AssertionKind::Unreachable)
        {
            hit.report(details);
        }
    }

    fn declare(kind: AssertionKind, message: &str, place: Place) -> Self {
        // Kinds are kept apart, so that the host sees, and refuses, a message that has two.
        type Sites = BTreeMap<String, Arc<Site<Vec<u8>>>>;
        static DECLARED: Mutex<BTreeMap<AssertionKind, Sites>> = Mutex::new(BTreeMap::new());

        if !host::ACTIVE {
            return Self { kind, site: None };
        }
        let mut declared = DECLARED.lock().unwrap_or_else(PoisonError::into_inner);
        let sites = declared.entry(kind).or_default();
        let site = sites.get(message).cloned().unwrap_or_else(|| {
            let site = Arc::new(Site::new(record(kind, message, place)));
            host::declare(&site.record);
            sites.insert(message.into(), site.clone());
            site
        });
        Self { kind, site: Some(site) }
    }
}

fn record(kind: AssertionKind, message: &str, place: Place) -> Vec<u8> {
    let (line, column) = (place.line.to_string(), place.column.to_string());
    let fields = ["1", kind.display_type(), "", message, place.file, &line, &column, place.class, place.function];
    fields.iter().flat_map(|field| field.replace('\0', "\u{2400}").into_bytes().into_iter().chain([0])).collect()
}

/// Declares an assertion and, if `hit`, evaluates it: the entry point for adapters of other assertion libraries.
///
/// A known `display_type` decides the kind; otherwise `assert_type` and `must_hit` do. A property's id is its
/// message, so `_id` is not used.
#[allow(clippy::too_many_arguments)]
pub fn assert_raw<T: Serialize + ?Sized>(
    condition: bool,
    message: String,
    details: &T,
    class: String,
    function: String,
    file: String,
    begin_line: u32,
    begin_column: u32,
    hit: bool,
    must_hit: bool,
    assert_type: AssertType,
    display_type: String,
    _id: String,
) {
    let place = Place { file: &file, line: begin_line, column: begin_column, class: &class, function: &function };
    let property = Property::declare(kind(&display_type, assert_type, must_hit), &message, place);
    if hit {
        property.hit(condition, details);
    }
}

fn kind(display_type: &str, assert_type: AssertType, must_hit: bool) -> AssertionKind {
    use AssertionKind::*;
    let kinds = [Always, AlwaysOrUnreachable, Sometimes, Reachable, Unreachable];
    kinds.into_iter().find(|kind| kind.display_type() == display_type).unwrap_or(match (assert_type, must_hit) {
        (AssertType::Always, true) => Always,
        (AssertType::Always, false) => AlwaysOrUnreachable,
        (AssertType::Sometimes, _) => Sometimes,
        (AssertType::Reachability, true) => Reachable,
        (AssertType::Reachability, false) => Unreachable,
    })
}
