//! A result that cannot be written is never exit 0, and never spoils what was there.

use crate::faults::{SPAMMER, sh, with_examples};
use proviso_tests::{Folder, Ran};
use std::process::Stdio;

/// Each writes a result to the path that follows it.
const TO_A_FILE: [&str; 10] = [
    "catalog --spec max.toml -o",
    "weave --spec max.toml --skip-unweavable -o",
    "test max.toml --junit",
    "test max.toml --html",
    "report log --junit",
    "report log --html",
    "fuzz max.toml --cases 50 --html",
    "test max.toml --events",
    "fuzz max.toml --cases 50 --events",
    "run --spec max.toml --invoke 'max_int(1, 2)' --events",
];

const TO_STANDARD_OUTPUT: [&str; 14] = [
    "run --spec max.toml --invoke 'max_int(1, 2)'",
    "test max.toml",
    "test max.toml --format json",
    "fuzz max.toml --cases 50",
    "report log",
    "catalog --spec max.toml",
    "check max.toml",
    "init max.wat",
    "eval 1",
    "schema",
    "completions bash",
    "man",
    "--help",
    "--version",
];

fn project() -> Folder {
    let folder = with_examples(&["max.wat", "max.toml"]);
    folder.run("test max.toml --events log").exits(0);
    folder
}

#[test]
fn a_full_disk_or_an_unwritable_path_is_named() {
    let folder = project();
    for command in TO_A_FILE {
        folder.run(&format!("{command} result")).exits(0);
        for path in ["/dev/full", "max.wat/inside", "."] {
            let ran = folder.run(&format!("{command} {path}")).exits(2);
            ran.complains("cannot write").complains(&format!(" {path}: "));
        }
    }
    for variable in ["ANTITHESIS_SDK_LOCAL_OUTPUT=/dev/full", "ANTITHESIS_OUTPUT_DIR=max.wat", "GITHUB_STEP_SUMMARY=."]
    {
        sh(&folder, &format!("{variable} proviso test max.toml")).exits(2).complains("cannot write");
    }
}

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file_whole() {
    let folder = project();
    // Past its first 512 bytes, a write to any file fails.
    let limited = |command: &str| sh(&folder, &format!("trap '' XFSZ; ulimit -f 1; proviso {command} out/result"));
    for command in TO_A_FILE.iter().filter(|command| !command.ends_with("--events")) {
        folder.write("out/result", "as it was");
        limited(command).exits(2).complains("cannot write out/result");
        assert_eq!(folder.read("out/result"), "as it was");
        assert_eq!(folder.path("out").read_dir().unwrap().count(), 1, "`{command}` left a draft behind");
    }
    limited("test max.toml --events").exits(2).complains("cannot write the event log");
    assert_ne!(folder.run("report out/result").code, 0);
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn full_disk() -> Stdio {
    std::fs::File::create("/dev/full").unwrap().into()
}

#[test]
fn output_that_is_lost_is_an_error() {
    let folder = project();
    for command in TO_STANDARD_OUTPUT {
        for sink in [closed_pipe, full_disk] {
            Ran::of(folder.command(command).stdout(sink())).exits(2).complains("cannot write to standard output");
        }
    }
}

#[test]
fn a_commands_own_output_that_is_lost_is_an_error_though_it_ignores_that() {
    let guest = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\10\00\00\00\03\00\00\00" "\00\00\00\00\00\00\00\00" "ok\n")
        (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;
    let folder = Folder::new();
    assert_eq!(folder.write("g.wat", guest).run("run g.wat").exits(0).stdout, "ok\n");
    for sink in [closed_pipe, full_disk] {
        Ran::of(folder.command("run g.wat").stdout(sink())).exits(2).complains("cannot write to standard output");
    }
}

#[test]
fn with_nowhere_to_complain_the_status_still_tells() {
    let folder = project();
    folder.write("gone.jsonl", r#"{"message": "gone", "display_type": "Always"}"#);
    folder.write("bad.jsonl", "?\n{\"message\": \"never\", \"display_type\": \"Unreachable\"}");
    for (command, code) in [
        ("run --spec max.toml --trace --invoke 'max_int(-1, 0)'", 1),
        ("catalog max.wat --check gone.jsonl", 1),
        ("report log --catalog bad.jsonl", 0),
        ("check missing.toml", 2),
        ("unknown", 2),
    ] {
        for sink in [closed_pipe, full_disk] {
            Ran::of(folder.command(command).stderr(sink())).exits(code);
        }
    }
}

#[test]
fn eight_processes_append_to_one_log_with_no_torn_line() {
    let folder = Folder::new();
    folder.write("g.wat", SPAMMER).write("s.toml", "[functions.spam]\nargs.times = 'it > 0'");
    let spawn = |number| {
        let mut run = folder.command(&format!("run g.wat --spec s.toml --invoke 'spam(100, {})'", 100 << number));
        run.env("ANTITHESIS_SDK_LOCAL_OUTPUT", "log").spawn().unwrap()
    };
    let children: Vec<_> = (4..12).map(spawn).collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    let lines: Vec<serde_json::Value> = folder.read("log").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines.iter().filter(|line| line.get("x").is_some()).count(), 800);
    assert_eq!(folder.run("report log --format json").exits(0).property("s/spam: args.times")["counts"]["true"], 8);
}
