//! One source, built against `antithesis_sdk` natively and against ours for wasm, logs the same events.

use proviso_tests::{Ran, proviso};
use serde_json::Value;

use crate::sdk::inspect::{events, json_lines};
use crate::sdk::toolchain::{Guest, WASI, rust, rust_tool};

fn run_ported(guest: &Guest, seed: &str) -> String {
    let mut command = proviso();
    command.arg("run").arg(&guest.path).args(["--seed", seed, "--events"]).arg(guest.beside("events.jsonl"));
    Ran::of(&mut command).exits(1).stdout
}

/// The declarations of assertions, sorted, and then all else that the program caused, in order.
fn comparable(log: Vec<Value>) -> (Vec<Value>, Vec<Value>) {
    let (mut declarations, mut caused) = (Vec::new(), Vec::<Value>::new());
    for mut event in log {
        let (name, body) = event.as_object_mut().unwrap().iter_mut().next().unwrap();
        if let Some(location) = body.get_mut("location") {
            // The two crates have other names and reach the file by other paths, and we know no function.
            location.as_object_mut().unwrap().retain(|key, _| key.starts_with("begin_"));
        }
        // Only our lines name their run.
        body.as_object_mut().unwrap().remove("run");
        let body = body.clone();
        match name.as_str() {
            "antithesis_sdk" | "antithesis_warning" | "proviso_start" | "proviso_end" => {}
            "antithesis_assert" if body["hit"] == false => declarations.push(event),
            "antithesis_guidance" if body["hit"] == false => {}
            // The Rust SDK repeats boolean guidance that did not change.
            "antithesis_guidance" if latest_guidance(&caused, &body["id"]) == Some(&body) => {}
            _ => caused.push(event),
        }
    }
    declarations.sort_by_key(|event| event["antithesis_assert"]["id"].to_string());
    (declarations, caused)
}

fn latest_guidance<'a>(events: &'a [Value], id: &Value) -> Option<&'a Value> {
    events.iter().rev().map(|event| &event["antithesis_guidance"]).find(|guidance| guidance["id"] == *id)
}

#[test]
fn the_log_is_that_of_antithesis_sdk() {
    let Some(guest) = rust("ported", WASI, &[]) else { return };
    run_ported(&guest, "1");
    let (declarations, caused) = comparable(events(&guest));

    let log = guest.beside("peer.jsonl");
    Ran::of(rust_tool("cargo").args(["run", "--locked", "--package", "peer"]).env("ANTITHESIS_SDK_LOCAL_OUTPUT", &log))
        .exits(0);
    let (their_declarations, they_caused) = comparable(json_lines(&std::fs::read_to_string(log).unwrap()));

    assert_eq!(declarations.len(), 17);
    assert_eq!(declarations, their_declarations);
    for (ours, theirs) in caused.iter().zip(&they_caused) {
        assert_eq!(ours, theirs);
    }
    assert_eq!(caused.len(), they_caused.len());
}

#[test]
fn randomness_follows_the_seed() {
    let Some(guest) = rust("ported", WASI, &[]) else { return };
    assert_eq!(run_ported(&guest, "1"), run_ported(&guest, "1"));
    assert_ne!(run_ported(&guest, "1"), run_ported(&guest, "2"));
}
