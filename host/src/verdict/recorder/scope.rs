//! The counters of one recorder or fork.

use super::journal::Occurrence;
use crate::catalog::{Assertion, CatalogError};
use crate::limits::KEPT_BYTES;
use crate::units::size_text;
use crate::verdict::guidance::GuidanceFilter;
use indexmap::IndexMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// The hits of one property in one scope, as `[true, false]`.
pub(super) struct Counter {
    pub(super) site: Arc<Assertion>,
    pub(super) counts: [AtomicU64; 2],
    /// Whether the left side of a `==>` clause has been true, and whether it has been false.
    pub(super) premises: [AtomicBool; 2],
}

#[derive(Default)]
pub(super) struct HitCounts {
    /// By message.
    pub(super) declared: IndexMap<String, Arc<Counter>>,
    /// The sites at which an unwaived property has failed.
    pub(super) broken: Vec<Arc<Assertion>>,
    pub(super) guidance: GuidanceFilter,
    pub(super) expects: u64,
    kept_bytes: usize,
}

impl HitCounts {
    /// Counts bytes of the guest's that may stay in memory.
    pub(super) fn keep(&mut self, bytes: usize) -> Result<(), CatalogError> {
        self.kept_bytes = self.kept_bytes.saturating_add(bytes);
        if self.kept_bytes > KEPT_BYTES {
            let cause =
                format!("the guest's assertions and events are over the limit of {}", size_text(KEPT_BYTES as u64));
            return Err(CatalogError::limit(cause));
        }
        Ok(())
    }

    /// The counts so far.
    pub(super) fn totals(&self) -> Vec<Occurrence> {
        let mut entries = vec![Occurrence::Expects(self.expects)];
        for counter in self.declared.values() {
            let counts = [0, 1].map(|side| counter.counts[side].load(Ordering::Relaxed));
            if counts != [0, 0] {
                let [was_true, was_false] = [0, 1].map(|side| counter.premises[side].load(Ordering::Relaxed));
                let premise = (was_true || was_false).then_some(was_true);
                entries.push(Occurrence::Totals { site: counter.site.clone(), counts, premise });
            }
        }
        entries
    }
}
