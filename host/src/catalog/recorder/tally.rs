//! One count that stands for a true hit of several properties.

use super::{Property, Recorder, RunRecorder};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};

/// It has one writer at a time, as an instance has, so a hit needs no atomic addition.
pub(crate) struct Tally {
    hits: AtomicU64,
    /// How many of them the properties have been given.
    told: AtomicU64,
    properties: Vec<Property>,
}

impl Tally {
    #[inline]
    pub(crate) fn hit(&self) {
        self.hits.store(self.hits.load(Relaxed) + 1, Relaxed);
    }

    fn settle(&self) {
        let hits = self.hits.load(Relaxed);
        let fresh = hits.saturating_sub(self.told.fetch_max(hits, Relaxed));
        self.properties.iter().for_each(|property| property.add(true, fresh));
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.settle();
    }
}

impl RunRecorder {
    /// Each of `properties` must have had its first true hit, which a tally would report late.
    pub(crate) fn tally(&self, properties: Vec<Property>) -> Arc<Tally> {
        let tally = Arc::new(Tally { hits: AtomicU64::new(0), told: AtomicU64::new(0), properties });
        let mut tallies = self.whole.tallies.lock().unwrap_or_else(PoisonError::into_inner);
        if tallies.len() == tallies.capacity() {
            tallies.retain(|tally| tally.strong_count() > 0);
            let live = tallies.len();
            tallies.reserve(live);
        }
        tallies.push(Arc::downgrade(&tally));
        tally
    }
}

impl Recorder {
    pub(super) fn settle_tallies(&self) {
        let mut tallies = self.tallies.lock().unwrap_or_else(PoisonError::into_inner);
        tallies.retain(|tally| tally.upgrade().inspect(|tally| tally.settle()).is_some());
    }
}
