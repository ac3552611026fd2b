//! The memory checks: planted faults, generated programs against AddressSanitizer, and published modules.

mod planted;
mod published;
mod sanitizer;

use std::process::Command;

use proviso_tests::{Folder, Ran, skip};
use serde_json::Value;

/// A command that compiles a library for WASI in the folder, or `None` if the test is skipped.
fn clang(folder: &Folder) -> Option<Command> {
    let command = || {
        let mut command = Command::new("clang");
        command.current_dir(folder.path("")).args(["--target=wasm32-wasi", "-mexec-model=reactor"]);
        command
    };
    folder.write("probe.c", "#include <stdlib.h>");
    if !command().args(["probe.c", "-o", "probe.wasm"]).output().is_ok_and(|output| output.status.success()) {
        skip("no clang with wasi-libc: run tests/toolchains");
        return None;
    }
    Some(command())
}

/// Each scenario of a report, with all that is said of its failure. That is empty if it passed.
fn failures(ran: &Ran) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let report = ran.json();
    let scenarios = report["scenarios"].as_array().unwrap().iter();
    let said = |it: &Value| if it["passed"] == true { String::new() } else { it.to_string() };
    scenarios.map(|scenario| (text(&scenario["name"]), said(scenario))).collect()
}

fn scenario(name: &str, steps: &str) -> String {
    format!("\n[[scenario]]\nname = \"{name}\"\nsteps = '''\n{steps}\n'''\n")
}
