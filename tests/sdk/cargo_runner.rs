//! `cargo test` for wasm32-wasip1 with `proviso run --` as the runner, ending in one report.

use std::path::Path;

use proviso_tests::{binary, proviso};

use crate::inspect::{run, statuses};
use crate::toolchain::{WASI, cargo};

fn cargo_test(log: &Path, selection: &[&str]) -> Option<()> {
    let mut command = cargo("test", "suite", WASI)?;
    let runner = serde_json::json!([binary(), "run", "--"]);
    command.arg("--config").arg(format!("target.{WASI}.runner={runner}")).args(selection);
    run(command.env("ANTITHESIS_SDK_LOCAL_OUTPUT", log)).exits(0).says("1 passed");
    Some(())
}

#[test]
fn test_binaries_share_a_log_and_one_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let (part, whole) = (folder.path().join("part.jsonl"), folder.path().join("whole.jsonl"));

    let Some(()) = cargo_test(&part, &["--lib"]) else { return };
    run(proviso().arg("report").arg(&part)).exits(1).says("a share is empty");

    let Some(()) = cargo_test(&whole, &[]) else { return };
    let statuses = statuses(&run(proviso().arg("report").arg(&whole).args(["--format", "json"])).exits(0));
    let expected = [
        "a share is at most the total",
        "a share is empty",
        "a total divides evenly",
        "share: args.parts",
        "share: fn",
    ];
    assert_eq!(Vec::from_iter(statuses.keys()), expected);
}
