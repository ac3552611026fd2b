//! Puts each thing to fix into words, once for all the formats.

use super::escape::clipped;
use super::{Report, Status};
use crate::catalog::{AssertionKind, DeadRun, Dropped, Outcome, PropertyResult, ScenarioResult, SourceLocation};
use serde_json::Value;

/// The JSON report has every value whole.
const LONGEST_NOTE: usize = 2000;

/// Something to tell the reader. Its text is not escaped yet.
pub(super) struct Finding {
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

impl Finding {
    pub(super) fn new(label: &'static str, subject: &str, location: Option<&SourceLocation>, message: &str) -> Self {
        let location = location.filter(|location| !location.file.is_empty()).cloned();
        let message = clipped(message, LONGEST_NOTE);
        Finding { label, subject: subject.to_owned(), location, message, notes: Vec::new(), told_by: None }
    }

    fn note(&mut self, name: &str, value: &str) {
        // Half a command is of no use.
        let value = if name == "replay" { value.to_owned() } else { clipped(value, LONGEST_NOTE) };
        self.notes.push((name.to_owned(), value));
    }

    /// The message and the notes, a line each.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let notes = self.notes.iter().map(|(name, value)| format!("{name}: {value}"));
        self.message.lines().map(str::to_owned).chain(notes)
    }

    /// Whether `scenario` failed by this very violation, and has the same replay.
    fn tells_all_of(&self, scenario: &Finding) -> bool {
        let has_its_notes = !scenario.notes.is_empty() && scenario.notes.iter().all(|note| self.notes.contains(note));
        has_its_notes && scenario.message.contains(&self.message)
    }

    pub(super) fn of_property(property: &PropertyResult, status: Status) -> Self {
        let assertion = &property.assertion;
        let failure = property.first_failure.as_ref();
        let details = failure.and_then(|failure| failure.details.as_ref());
        let violation = details.filter(|details| details["blame"].is_string() && details["message"].is_string());
        let message = violation.and_then(|violation| violation["message"].as_str()).unwrap_or(explain(property));
        let location = failure.map_or(&assertion.location, |failure| &failure.location);
        let mut finding = Finding::new(status.label(), &assertion.id, Some(location), message);
        if let Some(reason) = &property.waiver {
            finding.note("waiver", reason);
        }
        match (violation.and_then(Value::as_object), details) {
            (Some(violation), _) => {
                // The sentence ends with the arguments and the result, or else with the reason.
                let lists_values = message.contains(" Arguments: ") && !message.contains(" Reason: ");
                let is_said = |name: &str, value: &Value| match name {
                    "arguments" | "result" => lists_values,
                    "reason" => value.as_str().is_some_and(|reason| message.ends_with(&format!("Reason: {reason}"))),
                    _ => name == "message",
                };
                for (name, value) in violation.iter().filter(|(name, value)| !is_said(name, value)) {
                    match value.as_object().filter(|_| name == "arguments") {
                        Some(arguments) if arguments.is_empty() => {}
                        Some(arguments) => {
                            let pairs: Vec<_> =
                                arguments.iter().map(|(name, value)| format!("{name}={value}")).collect();
                            finding.note(name, &pairs.join(", "));
                        }
                        None => match value.as_str().filter(|_| name != "result") {
                            Some(text) => finding.note(name, text),
                            None => finding.note(name, &value.to_string()),
                        },
                    }
                }
            }
            (None, Some(details)) => finding.note("details", &details.to_string()),
            (None, None) => {}
        }
        finding
    }

    pub(super) fn of_scenario(scenario: &ScenarioResult) -> Option<Self> {
        let subject = format!("scenario {}", scenario.name);
        let mut finding = Finding::new("failed", &subject, None, scenario.failure.as_ref()?);
        if let Some(replay) = &scenario.replay {
            finding.note("replay", replay);
        }
        Some(finding)
    }

    fn of_dead_run(dead: &DeadRun) -> Self {
        let (subject, message) = match &dead.run {
            Some(run) => (format!("run {run}"), "It started and never ended, so some results may be missing."),
            None => ("a run".to_owned(), "It opened this log and never started, so its results are missing."),
        };
        Finding::new("died", &subject, Some(&dead.location), message)
    }

    fn of_dropped(dropped: &Dropped) -> Self {
        let message = format!("It is {}. If that is meant, write the baseline again.", describe_dropped(dropped));
        Finding::new("dropped", &dropped.expected.id, Some(&dropped.expected.location), &message)
    }
}

/// Completes "It is ...".
pub(crate) fn describe_dropped(dropped: &Dropped) -> String {
    match dropped.now {
        Some(now) => format!("{} in the baseline, and now {now}", dropped.expected.kind),
        None => "in the baseline, and now gone".to_owned(),
    }
}

fn explain(property: &PropertyResult) -> &'static str {
    match (property.outcome(), property.assertion.kind) {
        (Outcome::Failed, AssertionKind::Unreachable) => "It must never be reached, and it was.",
        (Outcome::Failed, _) => "It must always be true, and it was false.",
        (Outcome::NeverHit, _) => "No run reached it.",
        (Outcome::NeverTrue, _) => "It must be true at least once, and it was only ever false.",
        (Outcome::Passed, _) => "It passed.",
    }
}

impl Report {
    /// Everything that fails the gate, in the order in which to read it.
    pub(super) fn to_fix(&self) -> Vec<Finding> {
        let mut findings: Vec<_> = self.findings(Status::Failed).collect();
        let mut scenarios: Vec<_> = self.verdict.scenarios.iter().filter_map(Finding::of_scenario).collect();
        for scenario in &mut scenarios {
            let cause = findings.iter().find(|property| property.tells_all_of(scenario));
            scenario.told_by = cause.map(|property| property.subject.clone());
        }
        findings.extend(scenarios);
        findings.extend(self.run_findings());
        findings.extend(self.findings(Status::NeverHit).chain(self.findings(Status::NeverTrue)));
        findings
    }

    pub(super) fn findings(&self, status: Status) -> impl Iterator<Item = Finding> {
        self.with_status(status).map(move |property| Finding::of_property(property, status))
    }

    /// What fails the gate and is the result of no property or scenario.
    pub(super) fn run_findings(&self) -> Vec<Finding> {
        let errors = self.verdict.errors.iter();
        let mut findings: Vec<_> =
            errors.map(|error| Finding::new("unusable", "the properties", None, &error.to_string())).collect();
        findings.extend(self.verdict.dead_runs.iter().map(Finding::of_dead_run));
        findings.extend(self.dropped.iter().map(Finding::of_dropped));
        // A scenario that failed early has checked nothing too, and that is no second thing to fix.
        if self.verdict.checked_nothing() && self.verdict.scenarios.iter().all(|scenario| scenario.failure.is_none()) {
            let message = "No property was hit and no `expect` held, so a pass would mean nothing.";
            findings.push(Finding::new("failed", "nothing was checked", None, message));
        }
        findings
    }
}
