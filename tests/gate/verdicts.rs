//! When `report` passes.

use crate::gate::support::{Folder, declared, end, hit, log, start};
use serde_json::json;

#[test]
fn each_kind_passes_as_the_table_says() {
    // The status after no hit, a true one, a false one, and both.
    for (kind, statuses) in [
        ("Always", ["never_hit", "passed", "failed", "failed"]),
        ("AlwaysOrUnreachable", ["passed", "passed", "failed", "failed"]),
        ("Sometimes", ["never_hit", "passed", "never_true", "passed"]),
        ("Reachable", ["never_hit", "passed", "never_true", "passed"]),
        ("Unreachable", ["passed", "failed", "failed", "failed"]),
    ] {
        for (conditions, status) in [&[][..], &[true], &[false], &[false, true]].into_iter().zip(statuses) {
            let mut lines = vec![declared(kind, "m"), hit("Reachable", "other", true)];
            lines.extend(conditions.iter().map(|&condition| hit(kind, "m", condition)));
            let ran = Folder::new().write("log", log(&lines)).run("report log --format json");
            assert_eq!(ran.json()["properties"][0]["status"], status, "{kind} {conditions:?}");
            ran.exits(i32::from(status != "passed"));
        }
    }
}

#[test]
fn shards_make_one_verdict() {
    let shard = |run, condition, counts: [u64; 2]| {
        let end = json!({"proviso_end": {"run": run, "counts": {"m": counts}}});
        log(&[start(run), declared("Sometimes", "m"), hit("Sometimes", "m", condition), end])
    };
    let folder = Folder::new();
    folder.write("1", shard("one", false, [0, 5])).write("2", shard("two", true, [3, 0]));
    folder.run("report 1").exits(1).prints("never true: m");
    let counts = &folder.run("report 1 2 --format json").exits(0).json()["properties"][0]["counts"];
    assert_eq!(*counts, json!({"true": 3, "false": 5, "exact": true}));
}

#[test]
fn a_false_count_fails_even_with_no_line_for_it() {
    let end = json!({"proviso_end": {"run": "r", "counts": {"m": [1, 1]}}});
    Folder::new().write("log", log(&[start("r"), hit("Always", "m", true), end])).run("report log").exits(1);
}

#[test]
fn checking_nothing_fails() {
    let folder = Folder::new();
    let unreached = declared("Unreachable", "m");
    folder.write("log", log(&[start("r"), unreached.clone(), end("r")]));
    folder.run("report log").exits(1).prints("nothing was checked");
    folder
        .write("log", log(&[start("r"), unreached, json!({"proviso_end": {"run": "r", "counts": {}, "expects": 1}})]));
    folder.run("report log").exits(0);
}

#[test]
fn a_waived_property_is_shown_and_fails_nothing() {
    let start = json!({"proviso_start": {"run": "r", "waivers": {"bug": "known", "rare": "needs a big input"}}});
    let lines = [start, hit("Always", "bug", false), declared("Reachable", "rare"), end("r")];
    let ran = Folder::new().write("log", log(&lines)).run("report log").exits(0);
    ran.prints("waived: bug").prints("waiver: needs a big input").prints("2 waived");
}

#[test]
fn a_scenario_that_failed_once_fails() {
    let scenario = |passed| json!({"proviso_scenario": {"run": "r", "name": "s", "passed": passed}});
    let lines = [start("r"), hit("Always", "m", true), scenario(false), scenario(true), end("r")];
    Folder::new().write("log", log(&lines)).run("report log").exits(1).prints("failed: scenario s");
}

#[test]
fn a_catalog_adds_what_no_log_mentions_and_a_baseline_misses_it() {
    let folder = Folder::new();
    folder.write("log", log(&[hit("Always", "m", true)]));
    let catalog = log(&[declared("Always", "m"), declared("Reachable", "lost")]);
    folder.write("catalog", &catalog).run("report log --baseline catalog").exits(1).prints("dropped: lost");
    folder.write("catalog", format!("oops\n{catalog}"));
    folder.run("report log --catalog catalog").exits(1).prints("never hit: lost").complains("warning: catalog:1:");
    folder.run("report log --baseline catalog").exits(2).complains("error: catalog:1:");
    folder.run("report log --baseline log").exits(2).complains("empty");
}
