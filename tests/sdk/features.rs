//! The SDK without the standard library, switched off, and on a native target.

use serde_json::json;
use wasmparser::{Validator, WasmFeatures};
use wasmtime::{Engine, Module};

use proviso_tests::Ran;

use crate::sdk::host_calls::CountingHost;
use crate::sdk::inspect::{hits, invoke, sections};
use crate::sdk::toolchain::{BARE, rust, rust_tool};

#[test]
fn without_an_allocator_details_and_panics_are_reported() {
    let Some(guest) = rust("bare", BARE, &["--features", "enabled"]) else { return };
    invoke(&guest, &["measure(3)", "measure(600)"]).exits(1);
    let too_long = json!({ "details_error": "the details do not fit their buffer" });
    assert_eq!(hits(&guest, "bare: short"), [(true, json!({ "value": [7, 7, 7] })), (false, too_long)]);
    assert_eq!(hits(&guest, "bare: not tiny"), [(true, json!({ "value": "NaN", "left": 3, "right": 2 }))]);

    invoke(&guest, &["measure(1)", "crash()"]).exits(3).says("out of luck").says("bare/src/lib.rs:");
}

#[test]
fn switched_off_it_leaves_no_trace_but_evaluates_conditions() {
    for build in [&[][..], &["--release"]] {
        let Some(guest) = rust("bare", BARE, build) else { return };
        let module = Module::new(&Engine::default(), guest.bytes()).unwrap();
        assert_eq!(module.imports().len(), 0);
        assert!(!module.exports().any(|export| export.name().contains("proviso")));
        assert!(!sections(&guest.bytes()).keys().any(|name| name.contains("proviso")));
        if build.contains(&"--release") {
            assert!(!String::from_utf8_lossy(&guest.bytes()).contains("bare: "), "a message is left");
        }
        // Evaluating the details of this call would panic.
        assert_eq!(CountingHost::new(&guest).call("measure", 9999), (2, String::new()));
    }
}

#[test]
fn it_needs_no_wasm_feature_beyond_those_of_the_target() {
    let Some(guest) = rust("ledger", BARE, &["--release"]) else { return };
    Validator::new_with_features(WasmFeatures::WASM2 - WasmFeatures::SIMD).validate_all(&guest.bytes()).unwrap();
}

#[test]
fn natively_it_builds_and_logs_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("events.jsonl");
    let mut cargo = rust_tool("cargo");
    cargo.args(["run", "--locked", "--package", "ported"]).env("ANTITHESIS_SDK_LOCAL_OUTPUT", &log);
    Ran::of(&mut cargo).exits(0).says("ANTITHESIS_SDK_LOCAL_OUTPUT");
    assert!(!log.exists());
}
