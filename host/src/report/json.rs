//! The report for programs. `docs/report.schema.json` describes it.

use super::{Report, Status};
use crate::catalog::{AssertionKind, location_json};
use crate::terminal::inert_json;
use crate::verdict::{Change, DeadRun, Dropped, PropertyResult, ScenarioResult};
use serde_json::{Map, Value, json};

pub(crate) fn render(report: &Report) -> String {
    let verdict = &report.verdict;
    let summary: Map<_, _> =
        Status::ALL.into_iter().map(|status| (status.key(), report.with_status(status).count().into())).collect();
    let document = json!({
        "version": 1,
        "passed": report.passed(),
        "partial": report.is_partial(),
        "summary": summary,
        "nothing_checked": verdict.checked_nothing(),
        "unchecked": report.unchecked(),
        "exports_without_contract": Value::from_iter(verdict.bare_exports.iter().map(|it| json!({"guest": it.guest, "name": it.name}))),
        "expects": verdict.expects,
        "errors": Value::from_iter(verdict.errors.iter().map(ToString::to_string)),
        "dead_runs": Value::from_iter(verdict.dead_runs.iter().map(dead_run)),
        "dropped": Value::from_iter(report.dropped.iter().map(dropped)),
        "scenarios": Value::from_iter(report.scenarios().filter(|(it, _)| it.runs > 0).map(|(it, _)| scenario(it))),
        "scenarios_not_run": Value::from_iter(report.scenarios().filter(|(it, _)| it.runs == 0).map(|(it, _)| it.name.clone())),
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
        "guest": property.holders.guest(),
        "kind": assertion.kind.name(),
        "status": status.key(),
        "outcome": Status::of(property.outcome).key(),
        "location": location_json(&assertion.location),
        "counts": {"true": property.trues, "false": property.falses, "exact": property.exact},
        "first_failure": first_failure,
        "waiver": property.waiver,
        "premise_never_true": property.is_idle,
    })
}

fn scenario(scenario: &ScenarioResult) -> Value {
    let failure = scenario.failure.as_ref();
    json!({
        "name": scenario.name,
        "guest": scenario.holders.guest(),
        "passed": scenario.failure.is_none(),
        "runs": scenario.runs,
        "reason": failure.map(|failure| &failure.reason),
        "notes": Value::from_iter(failure.iter().flat_map(|failure| failure.notes.clone())),
        "replay": failure.and_then(|failure| failure.replay.as_ref()),
    })
}

fn dropped(dropped: &Dropped) -> Value {
    let (change, now, old, new) = match &dropped.change {
        Change::Gone | Change::Disputed => ("gone", None, None, None),
        Change::Kind(now) => ("kind", Some(*now), None, None),
        Change::Text { old, new } => ("text", dropped.kind, Some(old), Some(new)),
        Change::Waived(reason) => ("waived", dropped.kind, None, Some(reason)),
    };
    json!({
        "id": dropped.id,
        "guest": dropped.guest,
        "kind": dropped.kind.map(AssertionKind::name),
        "now": now.map(AssertionKind::name),
        "location": location_json(&dropped.location),
        "change": change,
        "old": old,
        "new": new,
    })
}

fn dead_run(dead: &DeadRun) -> Value {
    json!({"run": dead.run, "log": dead.location.file, "line": dead.location.begin_line, "refusal": dead.refusal})
}
