//! Runs commands, and reads what they and the compilers wrote.

use std::collections::BTreeMap;
use std::path::Path;

use proviso_tests::{Ran, proviso};
use serde_json::Value;
use wasmparser::{Parser, Payload};

use crate::sdk::toolchain::Guest;

/// `proviso run` with these steps. The log is `events.jsonl` beside the guest.
pub fn invoke(guest: &Guest, steps: &[&str]) -> Ran {
    let mut command = proviso();
    command.arg("run").arg(&guest.path).arg("--events").arg(guest.beside("events.jsonl"));
    Ran::of(command.args(steps.iter().flat_map(|step| ["--invoke", step])))
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn events(guest: &Guest) -> Vec<Value> {
    json_lines(&std::fs::read_to_string(guest.beside("events.jsonl")).unwrap())
}

/// The condition and details of each logged hit of a property.
pub fn hits(guest: &Guest, id: &str) -> Vec<(bool, Value)> {
    let events = events(guest);
    let assertions = events.iter().map(|event| &event["antithesis_assert"]);
    let hits = assertions.filter(|assertion| assertion["id"] == id && assertion["hit"] == true);
    hits.map(|hit| (hit["condition"] == true, hit["details"].clone())).collect()
}

/// The entries of `proviso catalog`, by id.
pub fn catalog(guest: &Path) -> BTreeMap<String, Value> {
    let lines = json_lines(&Ran::of(proviso().arg("catalog").arg(guest)).exits(0).stdout);
    let entries = lines.iter().filter_map(|line| line.get("antithesis_assert"));
    entries.map(|entry| (entry["id"].as_str().unwrap().to_owned(), entry.clone())).collect()
}

/// Compares ids and kinds, leaving out the checks that the host derives from types.
#[track_caller]
pub fn assert_catalog(guest: &Path, expected: &[(&str, &str)], build: &[&str]) {
    let mut catalog = catalog(guest);
    catalog.retain(|id, _| !id.contains(": type."));
    let kinds = catalog.iter().map(|(id, entry)| (id.as_str(), entry["display_type"].as_str().unwrap()));
    assert_eq!(BTreeMap::from_iter(kinds), BTreeMap::from_iter(expected.iter().copied()), "built with {build:?}");
}

/// The status of each property in a JSON report.
pub fn statuses(report: &Ran) -> BTreeMap<String, String> {
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    report["properties"].as_array().unwrap().iter().map(|it| (text(&it["id"]), text(&it["status"]))).collect()
}

/// The custom sections of a module, with those of one name joined.
pub fn sections(bytes: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let mut sections = BTreeMap::<_, Vec<u8>>::new();
    for payload in Parser::new(0).parse_all(bytes) {
        if let Payload::CustomSection(section) = payload.unwrap() {
            sections.entry(section.name().to_owned()).or_default().extend(section.data());
        }
    }
    sections
}
