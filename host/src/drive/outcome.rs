//! How a session ended.

use crate::diagnostic::Diagnostic;
use crate::runtime::Violation;

pub(crate) enum Ending {
    Completed,
    /// A command's status was not 0.
    Exited(i32, Diagnostic),
    /// The violation that stopped it is among the outcome's.
    Violated,
    StepFailed(Diagnostic),
    /// By a trap, a limit or a missing import.
    Stopped(Diagnostic),
    /// The guest could not be linked, so nothing ran.
    Unusable(Diagnostic),
}

pub(crate) struct Outcome {
    pub ending: Ending,
    /// The first of each property.
    pub violations: Vec<Violation>,
    /// What the guest wrote to `stdout` and `stderr`, if it was captured.
    pub output: [Vec<u8>; 2],
}

impl Outcome {
    /// What ended it early, unless that was a violation.
    pub(crate) fn diagnostic(&self) -> Option<&Diagnostic> {
        match &self.ending {
            Ending::Completed | Ending::Violated => None,
            Ending::Exited(_, diagnostic)
            | Ending::StepFailed(diagnostic)
            | Ending::Stopped(diagnostic)
            | Ending::Unusable(diagnostic) => Some(diagnostic),
        }
    }

    /// Why it failed as a scenario, on one line.
    pub(crate) fn failure(&self) -> Option<String> {
        let violated = self.violations.iter().find(|violation| !violation.is_waived());
        let ended = self.diagnostic().map(|diagnostic| {
            let details = diagnostic.notes.iter().filter(|(name, _)| matches!(*name, "cause" | "where"));
            details.fold(diagnostic.summary(), |text, (name, detail)| format!("{text} ({name}: {detail})"))
        });
        ended.or(violated.map(|violation| violation.diagnostic.summary()))
    }
}
