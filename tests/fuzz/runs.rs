//! Whole runs: seeds, threads, logs, limits and Ctrl-C.

use crate::fuzz::support::{Project, guest};
use proviso_tests::root;
use serde_json::Value;
use std::fs;

/// Without the run's own id.
fn log(project: &Project) -> Vec<Value> {
    let event = |line| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        event
            .as_object_mut()
            .unwrap()
            .values_mut()
            .flat_map(Value::as_object_mut)
            .for_each(|body| _ = body.remove("run"));
        event
    };
    fs::read_to_string(project.path("log.jsonl")).unwrap().lines().map(event).collect()
}

#[test]
fn the_correct_examples_hold() {
    for name in ["adder", "bank", "max", "sqrt"] {
        Project::beside(&root().join(format!("specs/{name}.toml"))).holds("--cases 5000 --seed 1");
    }
}

#[test]
fn a_seed_gives_the_same_run_on_any_number_of_threads() {
    for spec in [guest("vault.toml"), guest("guided.toml"), root().join("specs/bank.toml")] {
        let project = Project::beside(&spec);
        let run = |flags: &str| {
            let run = project.run("fuzz", &format!("--cases 3000 --events log.jsonl {flags}"));
            let untimed: Vec<_> = run
                .stderr
                .lines()
                .filter(|line| !line.contains(" cases in ") && !line.starts_with("speed: "))
                .map(str::to_owned)
                .collect();
            (run.stdout, untimed, log(&project))
        };
        let alone = run("--seed 5 -j 1");
        assert_eq!(alone, run("--seed 5 -j 7"));
        assert!((6..12).any(|seed| alone.2 != run(&format!("--seed {seed} -j 1")).2));
    }
}

#[test]
fn the_log_counts_each_case_once_and_no_discard_or_trial() {
    let counts = |project: &Project, flags| {
        project.run("fuzz", &format!("--cases 700 --seed 1 --events log.jsonl {flags}"));
        log(project).pop().unwrap()["proviso_end"]["counts"].clone()
    };
    let spec = "[functions.max_int]\nrequires = '(x ^ y) % 3 == 0'\nfn = 'ret >= x && ret >= y'";
    for flags in ["", "--interpret"] {
        let counts = counts(&Project::new(&root().join("specs/max.wat"), spec), flags);
        assert_eq!([&counts["s/max_int: requires"], &counts["s/max_int: fn"]], [&serde_json::json!([700, 0]); 2]);
    }
    let buggy = Project::new(&root().join("specs/max_buggy.wat"), spec);
    assert_eq!(counts(&buggy, "--failures 1")["s/max_int: fn"][1], 1);
}

#[test]
fn fuel_is_for_one_call_and_not_for_a_sequence() {
    let (_, said) = Project::beside(&root().join("specs/max.toml")).holds("--cases 500 --seed 1 --fuel 400");
    assert!(said.contains("max_int: 500 cases"), "{said}");
}

#[test]
fn a_guest_that_is_blocked_in_wasi_meets_the_timeout() {
    let guest = r#"(module
        (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (func (export "sleep")
          (i32.store (i32.const 16) (i32.const 1))
          (i64.store (i32.const 24) (i64.const 1000000000000))
          (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))))"#;
    let (found, pasted, steps) =
        Project::of_text(guest, "[functions.sleep]").paste("--cases 5 --seed 1", "--timeout 300ms");
    assert!(found.contains("the timeout of 300ms ran out"), "{found}");
    assert_eq!((pasted, &*steps), (found, "sleep()"));
}

#[test]
#[cfg(unix)]
fn ctrl_c_ends_the_search_with_a_report() {
    let project = Project::beside(&root().join("specs/max.toml"));
    let mut command = project.command("fuzz", "--cases 1000000000000 --seed 1 -j 1 --events log.jsonl");
    let mut search = command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    while !fs::read_to_string(project.path("log.jsonl")).is_ok_and(|log| log.contains(r#""hit":true"#)) {
        assert!(search.try_wait().unwrap().is_none(), "it ended by itself");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let signal = format!("kill -INT {}", search.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    let output = search.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("; interrupted"));
    assert!(log(&project).pop().unwrap().get("proviso_end").is_some());
}
