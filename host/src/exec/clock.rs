//! When the command has ended, and when the replays should have.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

pub(super) const POLL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Clock {
    /// No recording will grow any more.
    pub has_ended: Arc<AtomicBool>,
    pub is_overdue: Arc<AtomicBool>,
}

impl Clock {
    /// From now, the replays have `timeout`.
    pub(super) fn end(&self, timeout: Duration) {
        self.has_ended.store(true, SeqCst);
        let is_overdue = self.is_overdue.clone();
        thread::spawn(move || {
            thread::sleep(timeout);
            is_overdue.store(true, SeqCst);
        });
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    pub(super) fn wait_for_end(&self) {
        while !self.has_ended() {
            thread::sleep(POLL);
        }
    }
}
