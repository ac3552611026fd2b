//! Judges a verdict, and renders it for people and for CI. Nothing here prints.

mod escape;
mod finding;
#[cfg(feature = "cli")]
pub(crate) mod github;
#[cfg(feature = "cli")]
pub(crate) mod html;
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod junit;
pub(crate) mod summary;

use crate::catalog::{self, Assertion, Dropped, Outcome, PropertyResult, Verdict};
pub(crate) use finding::describe_dropped;

/// A verdict, with what the gate makes of it.
pub(crate) struct Report {
    verdict: Verdict,
    dropped: Vec<Dropped>,
    /// Whether must-hit is left to a later report.
    partial: bool,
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
}

impl Status {
    const ALL: [Status; 6] = [Self::Failed, Self::NeverHit, Self::NeverTrue, Self::Pending, Self::Waived, Self::Passed];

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
    pub(crate) fn new(verdict: Verdict, baseline: &[Assertion], partial: bool) -> Self {
        let dropped = catalog::dropped(baseline, verdict.properties.iter().map(|property| &property.assertion));
        Report { verdict, dropped, partial }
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
        match property.outcome() {
            _ if property.waiver.is_some() => Status::Waived,
            Outcome::NeverHit | Outcome::NeverTrue if self.partial => Status::Pending,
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
        counts.insert(1, (self.dropped.len(), "dropped"));
        let mut lines = vec![line("properties", counts)];
        let scenarios = &self.verdict.scenarios;
        let failed = scenarios.iter().filter(|scenario| scenario.failure.is_some()).count();
        if !scenarios.is_empty() {
            lines.push(line("scenarios", vec![(failed, "failed"), (scenarios.len() - failed, "passed")]));
        }
        lines
    }

    fn conclusion(&self) -> &'static str {
        match (self.passed(), self.partial) {
            (false, _) => "failed",
            (true, true) => "passed so far; must-hit is left to `proviso report`",
            (true, false) => "passed",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{AssertionKind, Recorder};

    fn site(message: &str, kind: AssertionKind) -> Assertion {
        Assertion::new(message, kind, Default::default())
    }

    #[test]
    fn a_partial_run_defers_must_hit_and_nothing_else() {
        let recorder = Recorder::new();
        let passes = |baseline: &[Assertion], partial| Report::new(recorder.verdict(), baseline, partial).passed();
        recorder.declare(&site("later", AssertionKind::Reachable)).unwrap();
        assert!(!passes(&[], true), "nothing was checked");
        recorder.guest_hit(&site("rare", AssertionKind::Sometimes), false, "").unwrap();
        assert!(passes(&[], true) && !passes(&[], false));
        assert_eq!(Report::new(recorder.verdict(), &[], true).totals(), ["properties: 2 pending, 0 passed"]);
        assert!(!passes(&[site("gone", AssertionKind::Always)], true));
        recorder.guest_hit(&site("broken", AssertionKind::Always), false, "").unwrap();
        assert!(!passes(&[], true));
    }

    #[test]
    fn two_kinds_at_run_time_are_shown_and_unusable() {
        let recorder = Recorder::new();
        recorder.guest_hit(&site("m", AssertionKind::Always), true, "").unwrap();
        recorder.guest_hit(&site("m", AssertionKind::Sometimes), true, "").unwrap_err();
        let report = Report::new(recorder.verdict(), &[], false);
        assert!(!report.is_usable() && !report.passed());
        assert!(summary::render(&report, false).contains("`m` has two kinds"));
    }
}
