//! The judge's part in a memory check: the violation, its waivers, and whether the guest goes on.

use super::failure::CallValues;
use super::{Judge, lock};
use crate::diagnostic::Diagnostic;
use crate::expr::eval::{Backtrace, Stop};
use crate::runtime::fault::backtrace_text;
use crate::runtime::{Blame, Violation};
use crate::spec::MemoryCheck;

pub(crate) struct MemoryFailure {
    pub check: MemoryCheck,
    pub message: String,
    /// They say where it is, for a waiver.
    pub frames: Backtrace,
    pub shows_frames: bool,
    pub is_overflow: bool,
    pub is_by_caller: bool,
    pub notes: Vec<(&'static str, String)>,
}

impl MemoryFailure {
    pub(crate) fn new(check: MemoryCheck, message: String, frames: Backtrace) -> MemoryFailure {
        let (shows_frames, is_overflow, is_by_caller, notes) = Default::default();
        MemoryFailure { check, message, frames, shows_frames, is_overflow, is_by_caller, notes }
    }

    pub(crate) fn with_backtrace(check: MemoryCheck, message: String, frames: Backtrace) -> MemoryFailure {
        MemoryFailure { shows_frames: true, ..MemoryFailure::new(check, message, frames) }
    }
}

impl Judge {
    pub(crate) fn count_memory(&self, check: MemoryCheck) {
        self.plan.memory.of(check).for_each(|asked| self.count(asked.property, true));
    }

    /// Whether the step's call that is running waits for this check to fail.
    pub(crate) fn expects_to_fail(&self, check: MemoryCheck) -> bool {
        let mut ids = self.plan.memory.of(check).map(|asked| &self.plan.properties[asked.property].assertion.id);
        ids.any(|id| lock(&self.host_calls).expects(&self.plan, id, None))
    }

    /// Gives whether it is waived. Nothing happens if no spec has asked for its check.
    pub(crate) fn fail_memory(&self, failure: MemoryFailure) -> Result<bool, Stop> {
        if self.expects_to_fail(failure.check) {
            return Err(Stop::ExpectedViolation);
        }
        let (guest, mut is_waived) = (&self.plan.guest, true);
        for asked in self.plan.memory.of(failure.check) {
            let broken = &self.plan.properties[asked.property];
            let place = guest.failure_place(&failure.frames, failure.is_overflow);
            let property = place.as_ref().and_then(|place| broken.waived_at(place)).unwrap_or(asked.property);
            let mut diagnostic = Diagnostic::at(&broken.place, &failure.message).label(failure.check.claim());
            let backtrace = failure.shows_frames.then(|| backtrace_text(guest, &failure.frames)).flatten();
            diagnostic.notes.extend(backtrace.map(|text| ("backtrace", text)).into_iter().chain(failure.notes.clone()));
            let blame = if failure.is_by_caller { Blame::Caller } else { Blame::Guest };
            let call = self.step_call();
            let violation = Violation {
                function: call.map(|call| self.plan.callees[call.callee].name.clone()).unwrap_or_default(),
                reason: failure.message.clone(),
                place: place.map(|place| place.name),
                ..self.violation(None, CallValues::default(), property, blame, diagnostic)
            };
            is_waived &= self.record(violation, property, asked.on_error)?;
        }
        Ok(is_waived)
    }
}
