//! What one or many runs came to.

use super::{Assertion, AssertionKind, CatalogError, SourceLocation};
use serde_json::Value;

/// Every property and scenario, with what became of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Verdict {
    /// Ordered by file, line and message.
    pub(crate) properties: Vec<PropertyResult>,
    /// In the order they were first met.
    pub(crate) scenarios: Vec<ScenarioResult>,
    pub(crate) dead_runs: Vec<DeadRun>,
    /// Faults that make the verdict unusable, such as one message with two kinds.
    pub(crate) errors: Vec<CatalogError>,
    /// How many `expect` steps held.
    pub(crate) expects: u64,
}

impl Verdict {
    pub(crate) fn any_failed(&self) -> bool {
        self.properties.iter().any(|property| property.waiver.is_none() && property.outcome() == Outcome::Failed)
    }

    pub(crate) fn checked_nothing(&self) -> bool {
        self.expects == 0 && !self.properties.iter().any(PropertyResult::was_hit)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PropertyResult {
    pub(crate) assertion: Assertion,
    pub(crate) trues: u64,
    pub(crate) falses: u64,
    /// False where the counts are lower bounds: a guest need report only its first true and first false hit.
    pub(crate) exact: bool,
    pub(crate) first_failure: Option<Failure>,
    pub(crate) waiver: Option<String>,
}

/// What the hits of a property amount to, whether or not it is waived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Failed,
    NeverHit,
    NeverTrue,
    Passed,
}

impl PropertyResult {
    pub(crate) fn was_hit(&self) -> bool {
        self.trues > 0 || self.falses > 0
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let kind = self.assertion.kind;
        match kind {
            AssertionKind::Always | AssertionKind::AlwaysOrUnreachable if self.falses > 0 => Outcome::Failed,
            AssertionKind::Unreachable if self.was_hit() => Outcome::Failed,
            _ if !kind.must_hit() || self.trues > 0 => Outcome::Passed,
            _ if self.was_hit() => Outcome::NeverTrue,
            _ => Outcome::NeverHit,
        }
    }
}

/// The hit that broke a property.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    /// Of the site that was hit, since a message may have several.
    pub(crate) location: SourceLocation,
    pub(crate) details: Option<Value>,
}

/// All the runs of the scenarios with one name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ScenarioResult {
    pub(crate) name: String,
    pub(crate) runs: u64,
    /// Why the first run that failed did.
    pub(crate) failure: Option<String>,
    pub(crate) replay: Option<String>,
}

/// A run that left a log but no end, so that some of its results may be missing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DeadRun {
    /// `None` if it died before it named itself.
    pub(crate) run: Option<String>,
    /// The log, and the line at which the run began.
    pub(crate) location: SourceLocation,
}
