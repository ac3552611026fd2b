//! A run that is killed keeps the hits that it has written, and its log fails.

use crate::faults::with_examples;
use proviso_tests::Folder;
use std::process::Stdio;
use std::time::Duration;

/// Kills the command once the log has this text.
fn kill_at(folder: &Folder, arguments: &str, text: &str) {
    let mut child = folder.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !std::fs::read_to_string(folder.path("log")).is_ok_and(|log| log.contains(text)) {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before its log had `{text}`");
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
}

const ENDLESS: &str = "for i in range(0, 1 << 60) { max_int(4, 3) }";

#[test]
fn a_killed_run_keeps_its_hits_and_fails_the_report() {
    for command in [
        format!("run --spec max.toml --invoke 'max_int(3, 4)' --invoke '{ENDLESS}'"),
        "test max.toml".to_owned(),
        "fuzz max.toml --time 10m".to_owned(),
    ] {
        let folder = with_examples(&["max.wat", "max.toml"]);
        let endless = format!("[[scenario]]\nname = 'endless'\nsteps = '{ENDLESS}'");
        folder.write("max.toml", folder.read("max.toml") + &endless);
        let last_hit = r#""hit":true,"condition":true,"must_hit":true,"id":"max/max_int: sometimes.y wins""#;
        kill_at(&folder, &format!("{command} --events log"), last_hit);
        let report = folder.run("report log --format json").exits(1);
        assert_eq!(report.json()["dead_runs"].as_array().unwrap().len(), 1, "{command}");
        assert_eq!(report.json()["summary"]["passed"], 5, "{command}");
    }
}

#[test]
fn a_log_that_is_cut_at_any_byte_fails() {
    let folder = with_examples(&["max.wat", "max.toml"]);
    folder.run("test max.toml --events log").exits(0);
    let log = folder.read("log");
    let around_line_ends = log.match_indices('\n').flat_map(|(at, _)| [at - 1, at, at + 1, at + 2]);
    for length in around_line_ends.chain([0, 1]).filter(|&length| length < log.len() - 1) {
        // Beside a whole log, so that the loss of no hit gives it away.
        assert_ne!(folder.write("cut", &log[..length]).run("report log cut").code, 0, "at {length}");
    }
}

#[test]
fn a_run_that_is_killed_while_it_compiles_has_begun_its_log() {
    let Some(esbuild) = proviso_tests::corpus::module("esbuild") else { return };
    let folder = with_examples(&["max.wat", "max.toml"]);
    folder.run("test max.toml --events log").exits(0);
    let passing = folder.read("log");
    let run = format!("run {} --no-cache --invoke 'getsp()' --events log", esbuild.display());
    let mut child = folder.command(&run).stdout(Stdio::piped()).spawn().unwrap();
    let is_compiling = |id: u32| std::fs::read_dir(format!("/proc/{id}/task")).unwrap().count() > 1;
    while !is_compiling(child.id()) {
        assert_eq!(child.try_wait().unwrap(), None, "it ended with no thread that compiles");
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_ne!(folder.read("log"), passing);
    folder.run("report log").exits(1).prints("died");
}
