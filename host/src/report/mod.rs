//! Judges a verdict, and renders it for people and for CI. Nothing here prints.

pub(crate) mod escape;
mod finding;
#[cfg(feature = "cli")]
pub(crate) mod github;
#[cfg(feature = "cli")]
pub(crate) mod html;
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod junit;
#[cfg(feature = "cli")]
pub(crate) mod listing;
pub(crate) mod summary;
mod untested;

use crate::verdict::{Baseline, Change, Dropped, Outcome, PropertyResult, ScenarioResult, Verdict};
pub(crate) use finding::describe_dropped;
use std::collections::HashSet;

const NEVER_RUN: &str = "never run";

/// A verdict, with what the gate makes of it.
pub(crate) struct Report {
    verdict: Verdict,
    dropped: Vec<Dropped>,
    extent: Extent,
    /// The ids and names that several guests have, which must be shown with the guest.
    shared_names: HashSet<String>,
}

/// How much of the gate's work a verdict covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// Must-hit, and the scenarios that did not run, are left to a later report.
    Partial,
    /// As `Partial`, and its share of the scenarios may be none.
    Shard,
}

/// What the gate makes of one property, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Failed,
    NeverHit,
    NeverTrue,
    Pending,
    Waived,
    Passed,
    /// It could not have failed, so it is not counted.
    Vacuous,
}

impl Status {
    const ALL: [Status; 7] =
        [Self::Failed, Self::NeverHit, Self::NeverTrue, Self::Pending, Self::Waived, Self::Passed, Self::Vacuous];

    fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Failed => Self::Failed,
            Outcome::NeverHit => Self::NeverHit,
            Outcome::NeverTrue => Self::NeverTrue,
            Outcome::Passed => Self::Passed,
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::NeverHit => "never hit",
            Self::NeverTrue => "never true",
            Self::Pending => "pending",
            Self::Waived => "waived",
            Self::Passed => "passed",
            Self::Vacuous => "vacuous",
        }
    }

    /// Its name in JSON and in the page's markup.
    fn key(self) -> String {
        self.label().replace(' ', "_")
    }

    fn fails_the_gate(self) -> bool {
        matches!(self, Self::Failed | Self::NeverHit | Self::NeverTrue)
    }
}

impl Report {
    pub(crate) fn new(mut verdict: Verdict, baseline: &Baseline, extent: Extent) -> Self {
        let dropped = baseline.compare(&mut verdict);
        let ids = verdict.properties.iter().map(|property| &property.assertion.id);
        let names = ids
            .chain(verdict.scenarios.iter().map(|it| &it.name))
            .chain(dropped.iter().filter(|it| it.change == Change::Gone).map(|it| &it.id));
        let mut seen = HashSet::new();
        let shared_names = names.filter(|name| !seen.insert(*name)).cloned().collect();
        Report { verdict, dropped, extent, shared_names }
    }

    fn is_partial(&self) -> bool {
        self.extent != Extent::Whole
    }

    /// A property's id or a scenario's name, with its guest if that is needed to tell it from another.
    fn subject(&self, name: &str, guest: Option<&str>) -> String {
        match guest {
            Some(guest) if self.shared_names.contains(name) => format!("{name} (in {guest})"),
            _ => name.to_owned(),
        }
    }

    /// Those that ran, and those that should have.
    fn scenarios(&self) -> impl Iterator<Item = (&ScenarioResult, Status)> {
        self.verdict.scenarios.iter().filter_map(|scenario| {
            let status = match scenario {
                ScenarioResult { failure: Some(_), .. } => Status::Failed,
                ScenarioResult { runs: 1.., .. } => Status::Passed,
                ScenarioResult { is_due: false, .. } => return None,
                _ if self.is_partial() => Status::Pending,
                _ => Status::NeverHit,
            };
            Some((scenario, status))
        })
    }

    /// The gate passes exactly when there is nothing to fix, so no format can disagree with the exit code.
    pub(crate) fn passed(&self) -> bool {
        self.to_fix().is_empty()
    }

    pub(crate) fn is_usable(&self) -> bool {
        self.verdict.errors.is_empty()
    }

    pub(crate) fn failed_ids(&self) -> impl Iterator<Item = &str> {
        self.with_status(Status::Failed).map(|property| property.assertion.id.as_str())
    }

    pub(crate) fn unmet_ids(&self) -> impl Iterator<Item = &str> {
        self.with_status(Status::NeverHit)
            .chain(self.with_status(Status::NeverTrue))
            .map(|property| property.assertion.id.as_str())
    }

    fn status(&self, property: &PropertyResult) -> Status {
        match property.outcome {
            _ if property.waiver.is_some() => Status::Waived,
            Outcome::NeverHit | Outcome::NeverTrue if self.is_partial() => Status::Pending,
            Outcome::Passed if property.assertion.is_vacuous() => Status::Vacuous,
            outcome => Status::of(outcome),
        }
    }

    fn with_status(&self, status: Status) -> impl Iterator<Item = &PropertyResult> {
        self.verdict.properties.iter().filter(move |property| self.status(property) == status)
    }

    /// Such as "properties: 1 failed, 4 passed", and the same for scenarios if there are any.
    fn totals(&self) -> Vec<String> {
        let line = |subject: &str, counts: Vec<(usize, &str)>| {
            let shown = counts.into_iter().filter(|&(count, label)| count > 0 || label == "passed");
            format!(
                "{subject}: {}",
                shown.map(|(count, label)| format!("{count} {label}")).collect::<Vec<_>>().join(", ")
            )
        };
        let mut counts = Status::ALL.map(|status| (self.with_status(status).count(), status.label())).to_vec();
        counts.retain(|(_, label)| *label != Status::Vacuous.label());
        for label in ["changed", "dropped"] {
            counts.insert(1, (self.dropped.iter().filter(|it| it.change.label() == label).count(), label));
        }
        let mut lines = vec![line("properties", counts)];
        let count = |wanted| self.scenarios().filter(|(_, status)| *status == wanted).count();
        let labels = [
            (Status::Failed, "failed"),
            (Status::NeverHit, NEVER_RUN),
            (Status::Pending, "pending"),
            (Status::Passed, "passed"),
        ];
        if self.scenarios().next().is_some() {
            lines.push(line("scenarios", labels.map(|(status, label)| (count(status), label)).to_vec()));
        }
        lines
    }

    fn conclusion(&self) -> &'static str {
        match (self.passed(), self.is_partial()) {
            (false, _) => "failed",
            (true, true) => "passed so far; a partial run does not fail on what it never reached",
            (true, false) => "passed",
        }
    }
}
