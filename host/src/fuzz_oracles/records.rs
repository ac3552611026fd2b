//! The readers of a guest's records and of logs.

use super::assert_is_plain;
use crate::catalog::{self, Assertion, parse_record, record_of};
use crate::report::{Extent, Report, json, summary};
use crate::verdict::{Baseline, LogReader};
use std::path::Path;
use wasm_encoder::{CustomSection, Module};

/// A record is the same from an import and from a section, and once it has been written and read again.
pub fn record(data: &[u8]) -> bool {
    // As a whole guest, it tries the walk over sections.
    _ = catalog::extract(data);
    let mut guest = Module::new();
    guest.section(&CustomSection { name: "proviso.catalog".into(), data: data.into() });
    let in_section = catalog::extract(&guest.finish()).map_err(|error| error.to_string());
    let Ok(assertion) = parse_record(data) else { return false };
    assert_eq!(in_section, Ok(vec![assertion.clone()]));
    assert_eq!(parse_record(&record_of(&assertion)).ok(), Some(Assertion { guidance: None, ..assertion }));
    true
}

/// A log is refused or judged. Without its last line, one that has ended every run of ours does not pass.
pub fn log(data: &[u8]) -> bool {
    let Some(report) = judge(data) else { return false };
    assert_is_plain(&summary::render(&report, false));
    let printed: serde_json::Value = serde_json::from_str(&json::render(&report)).expect("the report is JSON");
    assert_eq!(printed["passed"], report.passed());

    let mut lines = data.trim_ascii_end().rsplitn(2, |&byte| byte == b'\n');
    let last: serde_json::Value = serde_json::from_slice(lines.next().unwrap_or_default()).unwrap_or_default();
    if last.as_object().is_some_and(|last| last.len() == 1 && last.contains_key("proviso_end")) {
        assert!(!judge(lines.next().unwrap_or_default()).is_some_and(|cut| cut.passed()));
    }
    true
}

fn judge(log: &[u8]) -> Option<Report> {
    let mut reader = LogReader::default();
    reader.read_from(Path::new("input"), log).ok()?;
    Some(Report::new(reader.into_verdict(), &Baseline::default(), Extent::Whole))
}
