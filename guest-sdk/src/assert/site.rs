//! What one assertion remembers, so that only its first true and first false hit reach the host.

use core::mem::ManuallyDrop;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::Serialize;

use crate::{host, json};

const UNSEEN: u8 = 0;
/// Details are being built. They are the guest's code, which may come back to this assertion, or trap.
const STARTED: u8 = 1;
const REPORTED: u8 = 2;

/// One assertion. A race between threads can repeat a report, which the host filters, but cannot lose one.
#[derive(Debug)]
pub struct Site<Record = &'static [u8]> {
    pub(super) record: Record,
    /// Indexed by the condition.
    outcomes: [AtomicU8; 2],
}

impl<Record: AsRef<[u8]>> Site<Record> {
    /// An assertion that has not been hit.
    pub const fn new(record: Record) -> Self {
        Self { record, outcomes: [AtomicU8::new(UNSEEN), AtomicU8::new(UNSEEN)] }
    }

    /// Notes a hit, and returns it if it waits for its details.
    #[inline(always)]
    pub fn hit(&self, condition: bool) -> Option<Hit<'_>> {
        let state = &self.outcomes[condition as usize];
        if state.load(Relaxed) == REPORTED {
            return None;
        }
        let hit = Hit { record: self.record.as_ref(), state, condition };
        hit.start()
    }
}

/// A hit that the host has not heard of. If its details return early or unwind, it is reported without them.
pub struct Hit<'a> {
    record: &'a [u8],
    state: &'a AtomicU8,
    condition: bool,
}

impl Hit<'_> {
    #[cold]
    fn start(self) -> Option<Self> {
        (self.state.load(Relaxed) == UNSEEN).then(|| {
            self.state.store(STARTED, Relaxed);
            self
        })
    }

    /// Reports the hit.
    #[cold]
    pub fn report<T: Serialize + ?Sized>(self, details: &T) {
        let details = json::details(details);
        ManuallyDrop::new(self).send(details.as_str());
    }

    /// Reports the hit, with its operands joined to the details.
    #[cold]
    pub fn report_with<T: Serialize + ?Sized>(self, operands: &impl Serialize, details: &T) {
        let details = json::join(json::details(details).as_str(), json::details(operands).as_str());
        ManuallyDrop::new(self).send(details.as_str());
    }

    fn send(&self, details: &str) {
        host::hit(self.record, self.condition, details);
        self.state.store(REPORTED, Relaxed);
    }
}

impl Drop for Hit<'_> {
    fn drop(&mut self) {
        self.send("");
    }
}
