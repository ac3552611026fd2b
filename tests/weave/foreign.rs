//! Woven modules under Node and Chromium.

use crate::weave::{folder_with, node};
use proviso_tests::{Folder, browser, corpus, root};
use serde_json::{Value, json};

const FRAME: &str = "28b52ffd242f6500003068656c6c6f2001000295225ab1761b";
const GARBAGE: &str = "00112233445566778899";

#[track_caller]
fn assert_names(outcome: &Value, id: &str) {
    let innermost = outcome["stack"].as_str().and_then(|stack| stack.lines().nth(1));
    assert!(innermost.is_some_and(|frame| frame.contains(id)), "{outcome}");
}

#[test]
fn zstddecs_own_javascript_stops_on_garbage_instead_of_returning_its_heap() {
    let Some(module) = corpus::module("zstddec") else { return };
    let folder = folder_with(&[("zstddec.toml", "tests/weave/zstddec.toml")]);
    corpus::glue("zstddec", &folder.path("zstddec.mjs"));
    folder.write("zstddec.wasm", std::fs::read(module).unwrap());
    folder.run("weave zstddec.wasm --spec zstddec.toml -o woven.wasm").exits(0);

    let Some(unchecked) = node(&folder, "zstddec.mjs", &["-", GARBAGE]) else { return };
    assert!(unchecked[0]["length"].as_u64().unwrap() > 16_000_000, "{unchecked}");

    let outcomes = node(&folder, "zstddec.mjs", &["woven.wasm", FRAME, GARBAGE, FRAME]).unwrap();
    assert_eq!(outcomes[0], json!({"length": 47, "start": "hello hello"}));
    assert_names(&outcomes[1], "zstddec/malloc: args.size");
    assert_eq!(outcomes[2], outcomes[0]);

    let report = folder.run("report log --format json").exits(1);
    assert_eq!(report.property("zstddec/malloc: args.size")["status"], "failed");
    assert_eq!(report.property("zstddec/ZSTD_decompress: fn")["status"], "passed");
    assert_eq!(report.property("zstddec/ZSTD_findDecompressedSize: sometimes.a bad frame")["status"], "passed");
}

fn woven_max(guest: &str, flags: &str) -> Folder {
    let folder = folder_with(&[("max.wat", guest), ("max.toml", "specs/max.toml")]);
    folder.run(&format!("weave --spec max.toml --skip-unweavable -o woven.wasm {flags}")).exits(0);
    folder
}

#[test]
fn a_woven_module_runs_in_chromium() {
    let folder = woven_max("specs/max.wat", "");
    let module = hex::encode(std::fs::read(folder.path("woven.wasm")).unwrap());
    let script = root().join("tests/weave/drivers/page.mjs");
    let script = format!(r#"<script type="module" src="file://{}"></script>"#, script.display());
    folder.write("page.html", format!(r#"<body data-module="{module}">{script}"#));
    let Some(seen) = browser::seen_on(&folder, "page.html") else { return };
    assert_eq!(seen["result"], 4);
    assert_names(&seen, "max/max_int: args.x");
    let report = folder.write("log", seen["log"].as_str().unwrap()).run("report log --format json").exits(1);
    assert_eq!(report.property("max/max_int: args.x")["status"], "failed");
    assert_eq!(report.property("max/max_int: fn")["status"], "passed");
}

#[test]
fn a_log_passes_only_if_all_was_hit_and_held() {
    for (guest, calls, code) in [
        ("specs/max.wat", r#"[["max_int", 3, 4]]"#, 0),
        ("specs/max.wat", r#"[["max_int", 4, 3]]"#, 1),
        ("specs/max.wat", "[]", 1),
        ("specs/max_buggy.wat", r#"[["max_int", 3, 4]]"#, 1),
    ] {
        let folder = woven_max(guest, "");
        let Some(_) = node(&folder, "calls.mjs", &["woven.wasm", calls]) else { return };
        folder.run("report log").exits(code);
    }
}

#[test]
fn under_record_the_call_goes_on_and_the_log_fails() {
    let folder = woven_max("specs/max_buggy.wat", "--on-error record");
    let Some(outcomes) = node(&folder, "calls.mjs", &["woven.wasm", r#"[["max_int", 3, 4]]"#]) else { return };
    assert_eq!(outcomes, json!([3]));
    folder.run("report log").exits(1).prints("max/max_int: fn");
}

#[test]
fn a_module_whose_checks_would_go_unheard_is_refused() {
    let hit = r#"(import "proviso:guest/host@1.0.0" "hit" (func (param i32 i32 i32 i32 i32)))"#;
    for (inside, cause) in [
        (r#"(func (export "f")) (@custom "proviso.spec" "[functions.f]\00")"#, "use `proviso weave` first"),
        (hit, "it has been stripped"),
        (r#"(func (export "proviso:count") (param i32) (result f64) (f64.const 0))"#, "it has been stripped"),
    ] {
        let folder = Folder::new();
        folder.write("guest.wasm", wat::parse_str(format!("(module {inside})")).unwrap());
        let Some(outcome) = node(&folder, "calls.mjs", &["guest.wasm", "[]"]) else { return };
        assert!(outcome["refused"].as_str().is_some_and(|error| error.contains(cause)), "{outcome}");
    }
}
