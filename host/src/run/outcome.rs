//! How a session ended.

use crate::catalog::{Assertion, ScenarioFailure};
use crate::diagnostic::Diagnostic;
use crate::expr::TrapKind;
use crate::limits::Limit;
use crate::runtime::Violation;

pub(crate) enum Ending {
    Completed,
    /// A command's status was not 0.
    Exited(i32, Diagnostic),
    /// The violation that stopped it is among the outcome's.
    Violated,
    StepFailed(Diagnostic),
    Stopped(StopCause, Box<Diagnostic>),
    /// The guest could not be linked, so nothing ran.
    Unusable(Diagnostic),
}

#[derive(Clone, PartialEq)]
pub(crate) enum StopCause {
    /// With its place in the guest.
    Trap(TrapKind, Option<String>),
    Limit(Limit),
    MissingImport(String),
    /// From another build, in this function or stream.
    Difference(String),
    Other,
}

pub(crate) struct SessionResult {
    pub ending: Ending,
    /// The first of each property.
    pub violations: Vec<Violation>,
    /// The last of the guest's `stdout` and `stderr`, as notes.
    pub output: Vec<(&'static str, String)>,
}

impl SessionResult {
    /// What ended it early, unless that was a violation.
    pub(crate) fn diagnostic(&self) -> Option<&Diagnostic> {
        match &self.ending {
            Ending::Completed | Ending::Violated => None,
            Ending::Exited(_, diagnostic) | Ending::StepFailed(diagnostic) | Ending::Unusable(diagnostic) => {
                Some(diagnostic)
            }
            Ending::Stopped(_, diagnostic) => Some(diagnostic),
        }
    }

    /// Why it failed as a scenario.
    pub(crate) fn failure(&self, replay: &str) -> Option<ScenarioFailure> {
        let violated = self.violations.iter().find(|violation| !violation.is_waived());
        let mut diagnostic = self.diagnostic().or(violated.map(|violation| &violation.diagnostic))?.clone();
        diagnostic.notes.extend(self.output.clone());
        Some(as_failure(&diagnostic, replay))
    }
}

/// What the log and the reports say of a failure that the terminal shows as this.
pub(crate) fn as_failure(diagnostic: &Diagnostic, replay: &str) -> ScenarioFailure {
    let mut failure =
        ScenarioFailure { reason: diagnostic.summary(), notes: Vec::new(), replay: Some(replay.to_owned()) };
    for (name, text) in &diagnostic.notes {
        match *name {
            "cause" | "where" | "input" | "this build" | "the other" => failure.reason += &format!(" ({name}: {text})"),
            "step" | "backtrace" | "allocated" | "freed" | "differs" | "as run" | "filled" | "stdout" | "stderr"
            | "case" => failure.notes.push(((*name).to_owned(), text.clone())),
            _ => {}
        }
    }
    failure
}

pub(crate) fn false_assertion(site: &Assertion) -> Diagnostic {
    Diagnostic::new(format!("the guest's {} assertion failed: {}", site.kind, site.message))
}
