//! What one or many runs came to.

use super::disputed::Disputed;
use crate::catalog::{Assertion, CatalogError, ScenarioFailure, ScenarioId, SourceLocation};
use indexmap::IndexSet;
use serde_json::Value;

/// Every property and scenario, with what became of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Verdict {
    /// Ordered by file, line and message.
    pub(crate) properties: Vec<PropertyResult>,
    /// In the order they were first met.
    pub(crate) scenarios: Vec<ScenarioResult>,
    /// The names of the guests that ran.
    pub(crate) guests: IndexSet<String>,
    /// The specs, guests and logs of which nothing was checked.
    pub(crate) unchecked: Vec<String>,
    /// The exports on which no run of their guest had a contract.
    pub(crate) bare_exports: Vec<BareExport>,
    pub(crate) disputed: Disputed,
    pub(crate) dead_runs: Vec<DeadRun>,
    /// Faults that make the verdict unusable, such as one message with two kinds.
    pub(crate) errors: Vec<CatalogError>,
    /// How many `expect` steps held.
    pub(crate) expects: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BareExport {
    pub(crate) guest: String,
    pub(crate) name: String,
}

impl Verdict {
    pub(crate) fn any_failed(&self) -> bool {
        self.properties.iter().any(|property| property.waiver.is_none() && property.outcome == Outcome::Failed)
    }

    pub(crate) fn checked_nothing(&self) -> bool {
        self.expects == 0 && !self.properties.iter().any(PropertyResult::was_checked)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PropertyResult {
    pub(crate) assertion: Assertion,
    pub(crate) holders: Holders,
    pub(crate) outcome: Outcome,
    pub(crate) trues: u64,
    pub(crate) falses: u64,
    /// False where the counts are lower bounds: a guest need report only its first true and first false hit.
    pub(crate) exact: bool,
    /// It is a `==>` clause that held only because its left side was never true.
    pub(crate) is_idle: bool,
    pub(crate) first_failure: Option<Failure>,
    /// Set unless the property fails a run that does not waive it.
    pub(crate) waiver: Option<String>,
    /// The specs of each run that waives it, with the reason.
    pub(crate) waived_by: Vec<(Vec<String>, String)>,
}

/// Where a property or a scenario was found.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Holders {
    /// The names of the guests. That of an unknown one is empty.
    pub(crate) guests: IndexSet<String>,
    /// The names of its source files, without their folders.
    pub(crate) files: IndexSet<String>,
    /// False if only a catalog lists it.
    pub(crate) is_in_build: bool,
}

impl Holders {
    pub(crate) fn guest(&self) -> Option<&str> {
        self.guests.iter().map(String::as_str).find(|name| !name.is_empty())
    }
}

/// What the hits of a property amount to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Failed,
    NeverHit,
    NeverTrue,
    Passed,
}

impl PropertyResult {
    /// Whether it was put to a test that it could have failed.
    pub(crate) fn was_checked(&self) -> bool {
        self.falses > 0 || (self.trues > 0 && !self.assertion.is_vacuous())
    }
}

/// The hit that broke a property.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    /// Of the site that was hit, since a message may have several.
    pub(crate) location: SourceLocation,
    pub(crate) details: Option<Value>,
}

/// All the runs of one scenario.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ScenarioResult {
    pub(crate) id: ScenarioId,
    /// With its spec's, where there are several specs.
    pub(crate) name: String,
    pub(crate) holders: Holders,
    pub(crate) runs: u64,
    /// Whether some run must run it.
    pub(crate) is_due: bool,
    /// Of the first run that failed.
    pub(crate) failure: Option<ScenarioFailure>,
}

/// A run that left a log but no end, so that some of its results may be missing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DeadRun {
    /// `None` if it died before it named itself.
    pub(crate) run: Option<String>,
    /// The log, and the line at which the run began.
    pub(crate) location: SourceLocation,
    /// Why its command gave up, if it did so by itself.
    pub(crate) refusal: Option<String>,
}
