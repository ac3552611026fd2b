//! The counters of all of a guest's instances, added up.

use crate::runtime::lock;
use crate::weave::Probes;
use std::sync::{Arc, Mutex};

pub(crate) struct Totals {
    pub probes: Arc<Probes>,
    counts: Mutex<Vec<u64>>,
}

impl Totals {
    pub(crate) fn new(probes: Arc<Probes>) -> Totals {
        Totals { counts: Mutex::new(vec![0; probes.counters]), probes }
    }

    /// Adds the probes' memory of an instance that has ended.
    pub(crate) fn add(&self, memory: &[u8]) {
        for (total, count) in lock(&self.counts).iter_mut().zip(self.probes.counts(memory)) {
            *total = total.saturating_add(count.into());
        }
    }

    pub(crate) fn counts(&self) -> Vec<u64> {
        lock(&self.counts).clone()
    }
}
