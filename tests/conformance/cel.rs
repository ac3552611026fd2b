//! The cases of google/cel-spec that fall inside the expression language, through `proviso eval`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use serde_json::Value;

const CASES: usize = 292;

pub fn trials(file: &Path) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for line in std::fs::read_to_string(file)?.lines() {
        let case: Value = serde_json::from_str(line)?;
        let name = format!("cel/{}", case["name"].as_str().context("a case has a name")?);
        trials.push(Trial::test(name, move || check(&case).map_err(crate::conformance::failed)));
    }
    ensure!(trials.len() == CASES, "{} has {} cases, not {CASES}", file.display(), trials.len());
    Ok(trials)
}

fn check(case: &Value) -> Result<()> {
    let expression = case["expr"].as_str().context("a case has an expression")?;
    let actual = eval(expression)?;
    let Some(literal) = case["value"].as_str() else {
        ensure!(case["error"] == true, "the case has neither a value nor an error");
        ensure!(actual == (Some(1), String::new()), "`{expression}` should have no value, but gave {actual:?}");
        return Ok(());
    };
    // One value has many spellings, so the expected one is printed by the same printer.
    let expected = eval(literal)?;
    ensure!(expected.0 == Some(0), "the literal `{literal}` was refused");
    ensure!(actual == expected, "`{expression}` should be `{literal}`, but gave {actual:?}");
    // That would hide a misread literal, so where JSON spells the value too, its reader has a say.
    if let (Ok(ours), Ok(theirs)) = (serde_json::from_str::<Value>(&actual.1), serde_json::from_str::<Value>(literal)) {
        ensure!(ours == theirs, "`{expression}` should be {theirs}, but gave {ours}");
    }
    Ok(())
}

fn eval(expression: &str) -> Result<(Option<i32>, String)> {
    let output = proviso_tests::proviso().args(["eval", expression]).output()?;
    Ok((output.status.code(), String::from_utf8(output.stdout)?))
}
