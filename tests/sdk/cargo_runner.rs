//! `cargo test` for wasm32-wasip1 with `proviso run --` as the runner, ending in one report.

use std::path::Path;

use proviso_tests::{Ran, binary, proviso};

use crate::sdk::inspect::statuses;
use crate::sdk::toolchain::{WASI, cargo};

fn cargo_test(log: &Path, arguments: &[&str]) -> Option<Ran> {
    let mut command = cargo("test", "suite", WASI)?;
    let runner = serde_json::json!([binary(), "run", "--"]);
    command.arg("--config").arg(format!("target.{WASI}.runner={runner}")).args(arguments);
    Some(Ran::of(command.env("ANTITHESIS_SDK_LOCAL_OUTPUT", log)))
}

#[test]
fn test_binaries_share_a_log_and_one_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let (part, whole) = (folder.path().join("part.jsonl"), folder.path().join("whole.jsonl"));

    let Some(unit_tests) = cargo_test(&part, &["--lib"]) else { return };
    unit_tests.exits(0).says("test even ... ok");
    Ran::of(proviso().arg("report").arg(&part)).exits(1).says("a share is empty");

    let Some(all_tests) = cargo_test(&whole, &[]) else { return };
    all_tests.exits(0).says("test even ... ok").says("test empty ... ok");
    let statuses = statuses(&Ran::of(proviso().arg("report").arg(&whole).args(["--format", "json"])).exits(0));
    let expected = ["a share is at most the total", "a share is empty", "a total divides evenly"];
    assert_eq!(Vec::from_iter(statuses.keys()), expected);
}

/// With an old wasi-libc the linker exports a wrapper, `share.command_export`, which the test does not go through.
#[test]
fn a_test_that_breaks_a_contract_fails() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--features=contract", "--test=empty"];
    let Some(tests) = cargo_test(&folder.path().join("events.jsonl"), &arguments) else { return };
    tests.exits(1).says("Return predicate for function share failed.");
}
