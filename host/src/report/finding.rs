//! Puts each thing to fix into words, once for all the formats.

use super::escape::clipped;
use super::{Extent, NEVER_RUN, Report, Status};
use crate::catalog::{AssertionKind, SourceLocation};
use crate::verdict::{Change, DeadRun, Dropped, Outcome, PropertyResult, ScenarioResult};
use serde_json::Value;
use std::collections::HashMap;

/// The JSON report has every value whole.
const LONGEST_NOTE: usize = 2000;

/// Something to tell the reader. Its text is not escaped yet.
pub(super) struct ReportItem {
    pub(super) label: &'static str,
    pub(super) subject: String,
    pub(super) location: Option<SourceLocation>,
    /// One sentence or more, on what is wrong.
    pub(super) message: String,
    /// Names and values, such as the arguments and the replay.
    pub(super) notes: Vec<(String, String)>,
    /// The subject of an earlier finding that says all that this one does.
    pub(super) told_by: Option<String>,
}

impl ReportItem {
    pub(super) fn new(label: &'static str, subject: &str, location: Option<&SourceLocation>, message: &str) -> Self {
        let location = location.filter(|location| !location.file.is_empty()).cloned();
        let message = clipped(message, LONGEST_NOTE);
        ReportItem { label, subject: subject.to_owned(), location, message, notes: Vec::new(), told_by: None }
    }

    fn note(&mut self, name: &str, value: &str) {
        // Half of what is there to be pasted is of no use.
        let value = if matches!(name, "replay" | "case") { value.to_owned() } else { clipped(value, LONGEST_NOTE) };
        self.notes.push((name.to_owned(), value));
    }

    fn replay(&self) -> Option<&str> {
        self.notes.iter().find(|(name, _)| name == "replay").map(|(_, replay)| replay.as_str())
    }

    /// The message and the notes, a line each.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let notes = self.notes.iter().flat_map(|(name, value)| {
            let note = format!("{name}: {value}");
            note.lines().map(str::to_owned).collect::<Vec<_>>()
        });
        self.message.lines().map(str::to_owned).chain(notes)
    }

    /// The details of a violation, but for what its sentence says already.
    fn note_violation(&mut self, details: &Value) {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if !self.message.contains(" Arguments: ") || self.message.contains(" Reason: ") {
            // A log of version 1 has the values only as JSON.
            let literal = |name: &str, value: &Value| {
                details["literals"][name].as_str().map_or_else(|| value.to_string(), str::to_owned)
            };
            let arguments = details["arguments"].as_object().into_iter().flatten();
            let pairs: Vec<_> = arguments.map(|(name, value)| format!("{name}={}", literal(name, value))).collect();
            if !pairs.is_empty() {
                self.note("arguments", &pairs.join(", "));
            }
            details.get("result").inspect(|result| self.note("result", &literal("ret", result)));
        }
        for (name, value) in details.as_object().into_iter().flatten() {
            match name.as_str() {
                "message" | "arguments" | "result" | "literals" => {}
                "reason" if self.message.ends_with(&text(value)) => {}
                "blame" => self.note(name, &format!("the {}", text(value))),
                _ => self.note(name, &text(value)),
            }
        }
    }

    fn of_dead_run(dead: &DeadRun) -> Self {
        let subject = dead.run.as_ref().map_or("a run".to_owned(), |run| format!("run {run}"));
        let (label, message) = match (&dead.refusal, &dead.run) {
            (Some(reason), _) => ("refused", format!("Its command gave up: {reason}")),
            (None, Some(_)) => ("died", "It started and never ended, so some results may be missing.".to_owned()),
            (None, None) => ("died", "It opened this log and never started, so its results are missing.".to_owned()),
        };
        ReportItem::new(label, &subject, Some(&dead.location), &message)
    }
}

/// Completes "It is ...", and gives what to show beneath that.
pub(crate) fn describe_dropped(dropped: &Dropped) -> (String, Vec<(&'static str, &str)>) {
    let was = dropped.kind.map_or("", AssertionKind::name);
    match &dropped.change {
        Change::Gone => ("in the baseline, and now gone".to_owned(), Vec::new()),
        Change::Disputed => {
            let note = ("note", "the logs are of different builds of its guest or its spec");
            ("in the baseline, and gone from some of the runs".to_owned(), vec![note])
        }
        Change::Kind(now) => (format!("{was} in the baseline, and now {now}"), Vec::new()),
        Change::Text { old, new } => ("not as the baseline has it".to_owned(), vec![("old", old), ("new", new)]),
        Change::Waived(reason) => ("waived, and the baseline has no such waiver".to_owned(), vec![("waiver", reason)]),
    }
}

fn explain(property: &PropertyResult) -> &'static str {
    match (property.outcome, property.assertion.kind) {
        (Outcome::Failed, AssertionKind::Unreachable) => "It must never be reached, and it was.",
        (Outcome::Failed, _) => "It must always be true, and it was false.",
        (Outcome::NeverHit, _) if property.falses > 0 => "It was reached only in runs that waive it.",
        (Outcome::NeverHit, _) => "No run reached it.",
        (Outcome::NeverTrue, _) => "It must be true at least once, and it was only ever false.",
        (Outcome::Passed, _) => "It passed.",
    }
}

impl Report {
    pub(super) fn property_finding(&self, property: &PropertyResult, status: Status) -> ReportItem {
        let assertion = &property.assertion;
        let failure = property.first_failure.as_ref();
        let details = failure.and_then(|failure| failure.details.as_ref());
        let violation = details.filter(|details| details["blame"].is_string() && details["message"].is_string());
        let message = violation.and_then(|violation| violation["message"].as_str()).unwrap_or(explain(property));
        let location = failure.map_or(&assertion.location, |failure| &failure.location);
        let subject = self.subject(&assertion.id, property.holders.guest());
        let mut finding = ReportItem::new(status.label(), &subject, Some(location), message);
        if let Some(reason) = &property.waiver {
            finding.note("waiver", reason);
        }
        match (violation, details) {
            (Some(violation), _) => finding.note_violation(violation),
            (None, Some(details)) => finding.note("details", &details.to_string()),
            (None, None) => {}
        }
        finding
    }

    /// Its subject is the bare name.
    pub(super) fn scenario_finding(&self, scenario: &ScenarioResult, status: Status) -> ReportItem {
        let subject = self.subject(&scenario.name, scenario.holders.guest());
        let Some(failure) = &scenario.failure else {
            return match status {
                Status::NeverHit => ReportItem::new(NEVER_RUN, &subject, None, "None of the logs has a run of it."),
                _ => ReportItem::new(status.label(), &subject, None, ""),
            };
        };
        let mut finding = ReportItem::new("failed", &subject, None, &failure.reason);
        failure.notes.iter().for_each(|(name, text)| finding.note(name, text));
        failure.replay.iter().for_each(|replay| finding.note("replay", replay));
        finding
    }

    /// Everything that fails the gate, in the order in which to read it.
    pub(super) fn to_fix(&self) -> Vec<ReportItem> {
        let mut findings: Vec<_> = self.findings(Status::Failed).collect();
        let mut by_replay = HashMap::<String, Vec<usize>>::new();
        for (position, finding) in findings.iter().enumerate() {
            finding.replay().inspect(|&replay| by_replay.entry(replay.to_owned()).or_default().push(position));
        }
        for (scenario, status) in self.scenarios().filter(|(_, status)| status.fails_the_gate()) {
            let mut finding = self.scenario_finding(scenario, status);
            finding.subject.insert_str(0, "scenario ");
            let mut alike = finding.replay().and_then(|replay| by_replay.get(replay)).into_iter().flatten();
            if let Some(&position) = alike.find(|&&position| finding.message.contains(&findings[position].message)) {
                // The scenario failed by this very violation, which is told once, with all that is known of it.
                let cause = &mut findings[position];
                if cause.notes.iter().all(|(name, _)| name != "step" && name != "case") {
                    cause.notes.retain(|(name, _)| name != "replay");
                    cause.notes.extend(finding.notes.clone());
                    finding.told_by = Some(cause.subject.clone());
                }
            }
            findings.push(finding);
        }
        findings.extend(self.run_findings());
        findings.extend(self.findings(Status::NeverHit).chain(self.findings(Status::NeverTrue)));
        findings
    }

    pub(super) fn findings(&self, status: Status) -> impl Iterator<Item = ReportItem> {
        self.with_status(status).map(move |property| self.property_finding(property, status))
    }

    /// What fails the gate and is the result of no property or scenario.
    pub(super) fn run_findings(&self) -> Vec<ReportItem> {
        let errors = self.verdict.errors.iter();
        let mut findings: Vec<_> =
            errors.map(|error| ReportItem::new("unusable", "the properties", None, &error.to_string())).collect();
        findings.extend(self.verdict.dead_runs.iter().map(ReportItem::of_dead_run));
        findings.extend(self.dropped.iter().map(|dropped| self.dropped_finding(dropped)));
        let message = "No check that could fail was made, and no `expect` held, so a pass would mean nothing.";
        // A scenario that failed early has checked nothing too, and that is no second thing to fix.
        if self.verdict.checked_nothing() && self.verdict.scenarios.iter().all(|scenario| scenario.failure.is_none()) {
            if self.extent != Extent::Shard {
                findings.push(ReportItem::new("failed", "nothing was checked", None, message));
            }
        } else {
            let subjects = self.unchecked().iter().map(|subject| format!("nothing was checked of {subject}"));
            findings.extend(subjects.map(|subject| ReportItem::new("failed", &subject, None, message)));
        }
        findings
    }

    /// In a partial run, a later log may still check them.
    pub(super) fn unchecked(&self) -> &[String] {
        if self.is_partial() { &[] } else { &self.verdict.unchecked }
    }

    fn dropped_finding(&self, dropped: &Dropped) -> ReportItem {
        let (state, notes) = describe_dropped(dropped);
        let message = format!("It is {state}. If that is meant, write the baseline again.");
        let subject = self.subject(&dropped.id, dropped.guest.as_deref());
        let mut finding = ReportItem::new(dropped.change.label(), &subject, Some(&dropped.location), &message);
        notes.into_iter().for_each(|(name, text)| finding.note(name, text));
        finding
    }
}
