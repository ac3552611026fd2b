//! The C header, under clang and wasi-libc.

use proviso_tests::{Ran, proviso};
use serde_json::json;
use wasmparser::{Validator, WasmFeatures};

use crate::sdk::inspect::{assert_catalog, hits, sections};
use crate::sdk::toolchain::c;

const ASSERTIONS: &[(&str, &str)] = &[
    ("main runs", "Reachable"),
    ("a value is \"in range\"", "Always"),
    ("a constant branch is taken", "Unreachable"),
    ("code after a return runs", "Unreachable"),
    ("a value is zero", "Sometimes"),
    ("an unused function holds", "AlwaysOrUnreachable"),
];

#[test]
fn every_build_holds_every_assertion() {
    for build in [&["-O0", "-g"][..], &["-O2", "-g"], &["-O2", "-flto"], &["-O2", "-flto=thin"], &["-Oz", "-s"]] {
        let Some(guest) = c(build) else { return };
        assert_catalog(&guest.path, ASSERTIONS, build);
    }
}

#[test]
fn a_flag_keeps_the_assertions_of_an_unused_static_function() {
    let build = ["-O2", "-DWITH_UNUSED_STATIC", "-Wno-unused-function", "-femit-all-decls"];
    let Some(guest) = c(&build) else { return };
    assert_catalog(&guest.path, &[ASSERTIONS, &[("an unused static function runs", "Unreachable")]].concat(), &build);
}

#[test]
fn templates_and_inline_functions_keep_their_assertions() {
    let more = [("a template's value is small", "Always"), ("a method's pool overflows", "Reachable")];
    for build in [&["inline.cpp", "-O0"][..], &["inline.cpp", "-O2", "-flto"]] {
        let Some(guest) = c(build) else { return };
        assert_catalog(&guest.path, &[ASSERTIONS, &more].concat(), build);
    }
}

#[test]
fn only_the_first_true_and_false_hits_are_reported() {
    let Some(guest) = c(&["-O2"]) else { return };
    let mut command = proviso();
    command.arg("run").arg(&guest.path).arg("--events").arg(guest.beside("events.jsonl"));
    let details_built = Ran::of(command.args(["--", "1", "2", "101", "102", "3"])).exits(1).says("main.c:").stdout;
    assert_eq!(details_built, "2\n");
    let expected = [(true, json!({ "value": 1 })), (false, json!({ "value": 101 }))];
    assert_eq!(hits(&guest, "a value is \"in range\""), expected);
}

#[test]
fn it_needs_no_wasm_feature() {
    let Some(guest) = c(&["-O2", "-mcpu=mvp", "-nostdlib", "-Wl,--no-entry,--export=main,--allow-undefined"]) else {
        return;
    };
    Validator::new_with_features(WasmFeatures::MVP).validate_all(&guest.bytes()).unwrap();
}

#[test]
fn disabled_it_leaves_no_trace() {
    let Some(guest) = c(&["-O2", "-s", "-DPROVISO_DISABLED"]) else { return };
    assert!(!sections(&guest.bytes()).contains_key("proviso.catalog"));
    assert!(!String::from_utf8_lossy(&guest.bytes()).contains("proviso"));
    assert_eq!(Ran::of(proviso().arg("run").arg(&guest.path).args(["--", "101"])).exits(0).stdout, "0\n");
}
