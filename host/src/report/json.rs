//! The report for programs. `docs/report.schema.json` describes it.

use super::{Report, Status};
use crate::catalog::{DeadRun, Dropped, PropertyResult, ScenarioResult, location_json};
use crate::terminal::inert_json;
use serde_json::{Map, Value, json};

pub(crate) fn render(report: &Report) -> String {
    let verdict = &report.verdict;
    let summary: Map<_, _> =
        Status::ALL.into_iter().map(|status| (status.key(), report.with_status(status).count().into())).collect();
    let document = json!({
        "version": 1,
        "passed": report.passed(),
        "partial": report.partial,
        "summary": summary,
        "nothing_checked": verdict.checked_nothing(),
        "expects": verdict.expects,
        "errors": Value::from_iter(verdict.errors.iter().map(ToString::to_string)),
        "dead_runs": Value::from_iter(verdict.dead_runs.iter().map(dead_run)),
        "dropped": Value::from_iter(report.dropped.iter().map(dropped)),
        "scenarios": Value::from_iter(verdict.scenarios.iter().map(scenario)),
        "properties": Value::from_iter(verdict.properties.iter().map(|it| property(it, report.status(it)))),
    });
    inert_json(format!("{document:#}\n"))
}

fn property(property: &PropertyResult, status: Status) -> Value {
    let assertion = &property.assertion;
    let first_failure = (property.first_failure.as_ref())
        .map(|failure| json!({"location": location_json(&failure.location), "details": failure.details}));
    json!({
        "id": assertion.id,
        "message": assertion.message,
        "kind": assertion.kind.name(),
        "status": status.key(),
        "outcome": Status::of(property.outcome()).key(),
        "location": location_json(&assertion.location),
        "counts": {"true": property.trues, "false": property.falses, "exact": property.exact},
        "first_failure": first_failure,
        "waiver": property.waiver,
    })
}

fn scenario(scenario: &ScenarioResult) -> Value {
    json!({
        "name": scenario.name,
        "passed": scenario.failure.is_none(),
        "runs": scenario.runs,
        "reason": scenario.failure,
        "replay": scenario.replay,
    })
}

fn dropped(dropped: &Dropped) -> Value {
    json!({
        "id": dropped.expected.id,
        "kind": dropped.expected.kind.name(),
        "now": dropped.now.map(|kind| kind.name()),
        "location": location_json(&dropped.expected.location),
    })
}

fn dead_run(dead: &DeadRun) -> Value {
    json!({"run": dead.run, "log": dead.location.file, "line": dead.location.begin_line})
}
