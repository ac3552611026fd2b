//! The files that a release wrote, in `tests/released`, still open whole.

use crate::gate::support::{Folder, Ran};
use serde_json::Value;

fn released() -> Folder {
    let folder = Folder::new();
    Ran::of(&mut folder.shell(r#"cp "$ROOT"/tests/released/* ."#)).exits(0);
    folder
}

fn json_lines(text: &str) -> Value {
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// Objects may have gained fields. All else must be equal.
#[track_caller]
fn assert_keeps(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, field) in fields {
                let kept = new.get(name).unwrap_or_else(|| panic!("{path}.{name} is gone"));
                assert_keeps(kept, field, &format!("{path}.{name}"));
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_keeps(new, old, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "at {path}"),
    }
}

#[test]
fn guests_and_specs_have_the_catalogs_that_they_had() {
    let folder = released();
    for (subject, file) in
        [("guest.wasm", "catalog.jsonl"), ("--spec bill.toml", "baseline.jsonl"), ("woven.wasm", "woven.jsonl")]
    {
        let ran = folder.run(&format!("catalog {subject} --check {file}")).exits(0);
        assert_eq!(ran.stderr, "");
        assert_keeps(&json_lines(&ran.stdout), &json_lines(&folder.read(file)), file);
    }
}

#[test]
fn the_log_gives_the_report_that_it_gave() {
    let folder = released();
    let ran = folder.run("report log.jsonl --catalog catalog.jsonl --baseline baseline.jsonl --format json").exits(0);
    assert_eq!(ran.stderr, "");
    assert_keeps(&ran.json(), &serde_json::from_str(&folder.read("report.json")).unwrap(), "report");
    folder.run("report log.jsonl failed.jsonl").exits(1).prints("failed: share: requires").prints("cents=1, people=0");
}

#[test]
fn the_spec_gives_the_outcomes_that_it_gave() {
    let folder = released();
    let old: Value = serde_json::from_str(&folder.read("report.json")).unwrap();
    folder.run("test bill.toml --baseline baseline.jsonl --events new.jsonl").exits(0);
    let ran = folder.run("report new.jsonl --format json").exits(0);
    assert_keeps(&ran.json()["scenarios"], &old["scenarios"], "scenarios");
    for property in old["properties"].as_array().unwrap() {
        let now = ran.property(property["id"].as_str().unwrap());
        assert_eq!((&now["outcome"], &now["counts"]), (&property["outcome"], &property["counts"]), "{now}");
    }
    folder.run("report new.jsonl log.jsonl --baseline baseline.jsonl").exits(0);
    folder.run("report new.jsonl failed.jsonl").exits(1);
}

#[test]
fn the_baseline_guards_what_it_did() {
    let folder = released();
    let spec = folder.read("bill.toml");
    for (old, new, dropped) in [
        ("raises = []", "", "dropped: bill/tip: raises"),
        ("sometimes.generous", "sometimes.kind", "dropped: bill/tip: sometimes.generous"),
        ("raises = []", "raises = []\noptional = true", "Always in the baseline, and now AlwaysOrUnreachable"),
    ] {
        folder.write("bill.toml", spec.replace(old, new));
        folder.run("test bill.toml --baseline baseline.jsonl --events new.jsonl").exits(1).prints(dropped);
        folder.run("report new.jsonl --baseline baseline.jsonl").exits(1).prints(dropped);
    }
    folder.write("empty.wat", "(module)").run("catalog empty.wat --check catalog.jsonl").exits(1).complains("is small");
}

#[test]
fn the_guest_and_the_woven_module_still_check_themselves() {
    let folder = released();
    for guest in ["guest.wasm", "woven.wasm"] {
        let run = |step: &str| folder.run(&format!("run {guest} --invoke '{step}'"));
        run("share(9, 3)").exits(0).prints("3\n");
        run("share(9, 1000)").exits(1).complains("the party is small");
        run("expect trap share(9, 0)").exits(1);
    }
    folder.run("run woven.wasm --invoke 'tip(500, 101)'").exits(1).complains("bill/tip: args.percent");
    // A waived clause did not trap, and its failure is no failure now.
    folder.run("run woven.wasm --invoke 'tip(3, 10)'").exits(0).prints("0\n");
}
