//! Logs as they arrive: cut short, interleaved, damaged and saved again.

use crate::gate::support::{Folder, declared, end, hit, log, mixed_log, start};
use serde_json::json;

fn whole_run(run: &str) -> String {
    let header = json!({"antithesis_sdk": {"language": {"name": "Proviso"}}});
    log(&[header, start(run), declared("Always", "m"), hit("Always", "m", true), end(run)])
}

#[test]
fn a_run_killed_at_any_byte_never_passes() {
    let folder = Folder::new();
    let killed = whole_run("killed");
    folder.write("good", whole_run("good")).write("cut", &killed).run("report good cut").exits(0);
    let line_ends = killed.match_indices('\n').flat_map(|(index, _)| [index - 1, index, index + 1]);
    for length in (0..killed.len()).step_by(23).chain(line_ends).filter(|&length| length < killed.len() - 1) {
        let cut = &killed[..length];
        let is_torn = !(cut.is_empty() || cut.ends_with('\n') || killed[length..].starts_with('\n'));
        let ran = folder.write("cut", cut).run("report good cut");
        if is_torn {
            ran.exits(2).complains("cut:")
        } else {
            ran.exits(1).prints("died: ")
        };
    }
}

#[test]
fn interleaved_runs_are_paired_by_id() {
    let folder = Folder::new();
    let lines = [start("a"), start("b"), hit("Always", "m", true), end("a"), end("b")];
    folder.write("log", log(&lines)).run("report log").exits(0);
    folder.write("log", log(&lines[..4])).run("report log").exits(1).prints("died: run b\n --> log:2");
    folder.write("log", log(&lines[1..])).run("report log").exits(2).complains("log:3: run a ends but never started");
}

#[test]
fn a_line_that_may_hide_a_failure_is_unusable() {
    for (line, cause) in [
        (&b"[1]"[..], "not a JSON object"),
        (b"{}", "neither an event nor an assertion"),
        (b"{\"ev\": \"\xff\"}", "not JSON in UTF-8"),
        (b"\0\0\0\0", "not JSON"),
        (br#"{"antithesis_assert": 1}"#, "not an object"),
        (br#"{"antithesis_assert": {"message": "x", "hit": true, "condition": false}}"#, "no known `display_type`"),
        (br#"{"message": "x", "assert_type": "always", "hit": true}"#, "no `condition`"),
        (br#"{"message": "x", "assert_type": "always", "hit": "true"}"#, "`hit` is neither"),
        (br#"{"message": "m", "assert_type": "sometimes"}"#, "two kinds"),
        (br#"{"proviso_scenario": {"name": "s"}}"#, "missing field `passed`"),
        (br#"{"proviso_verdict": {}}"#, "not an event that this version knows"),
    ] {
        let ran = Folder::new().write("log", [whole_run("r").as_bytes(), line].concat()).run("report log");
        assert_eq!(ran.exits(2).complains("log:6: ").complains(cause).stdout, "");
    }
}

#[test]
fn a_log_saved_on_windows_reads_as_the_clean_one() {
    let folder = Folder::new();
    let clean = folder.write("log", mixed_log()).run("report log --format json").exits(1);
    let saved = format!("\u{feff}{}", mixed_log().trim_end().replace('\n', "\r\n \r\n"));
    assert_eq!(folder.write("my log", saved).run("report 'my log' --format json").stdout, clean.stdout);
}

#[test]
fn a_line_over_the_limit_is_refused_by_name() {
    let folder = Folder::new();
    std::fs::File::create(folder.path("log")).unwrap().set_len(1 << 32).unwrap();
    folder.run("report log").exits(2).complains("log:1: the line is over the limit");
}

#[test]
fn a_missing_log_is_unusable() {
    Folder::new().write("good", whole_run("r")).run("report good shard-*.jsonl").exits(2).complains("shard-*.jsonl");
}
