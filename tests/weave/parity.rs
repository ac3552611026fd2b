//! The same calls give the same results and counts in our host, compiled or interpreted, and woven under Node.

use crate::weave::{folder_with, node};
use proviso_tests::Folder;
use serde_json::{Value, json};

/// Each property's id, status and counts, from the folder's log.
fn verdict(folder: &Folder) -> Vec<Value> {
    let report = folder.run("report log --format json").json();
    std::fs::remove_file(folder.path("log")).unwrap();
    let summary = |property: &Value| json!([property["id"], property["status"], property["counts"]]);
    // A step that fails stops our host's run, and so only a woven module has a property for that.
    let is_step = |property: &&Value| property["id"].as_str().unwrap().ends_with(": after");
    report["properties"].as_array().unwrap().iter().filter(|property| !is_step(property)).map(summary).collect()
}

#[test]
fn generated_calls_are_judged_alike_everywhere() {
    let folder = folder_with(&[("pool.wat", "tests/weave/pool.wat"), ("pool.toml", "tests/weave/pool.toml")]);
    folder.run("weave --spec pool.toml -o woven.wasm").exits(0);
    let mut state = 1u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 33) % bound) as i64
    };
    let call = |_| match below(4) {
        0 => ("take", vec![below(40)]),
        1 => ("give", vec![below(40)]),
        2 => ("put", vec![below(16), [0, 65, 97, 200][below(4) as usize]]),
        _ => ("count", vec![below(16), below(6)]),
    };
    let calls: Vec<_> = (0..400).map(call).collect();

    let as_json = |(name, values): &(&str, Vec<i64>)| format!(r#"["{name}", {}"#, &format!("{values:?}")[1..]);
    let listed = format!("[{}]", calls.iter().map(as_json).collect::<Vec<_>>().join(","));
    let Some(results) = node(&folder, "calls.mjs", &["woven.wasm", &listed]) else { return };
    let results: String = results.as_array().unwrap().iter().map(|result| format!("{result}\n")).collect();
    let under_node = verdict(&folder);
    for status in ["passed", "failed"] {
        assert!(under_node.iter().filter(|property| property[1] == status).count() >= 4, "{under_node:#?}");
    }

    for way in ["--spec pool.toml", "--spec pool.toml --interpret", "woven.wasm"] {
        let as_step = |(name, values): &(&str, Vec<i64>)| {
            let values = format!("{values:?}").trim_matches(['[', ']']).to_owned();
            // A woven module has no signatures.
            let is_buffer = *name == "count" && way != "woven.wasm";
            format!(" --invoke '{name}({})'", if is_buffer { format!("at({values})") } else { values })
        };
        let steps: String = calls.iter().map(as_step).collect();
        let ran = folder.run(&format!("run {way} --events log {steps}")).exits(1);
        assert_eq!(ran.stdout, results, "{way}");
        assert_eq!(verdict(&folder), under_node, "{way}");
    }
}

#[test]
fn a_guests_own_assertions_are_logged_alike() {
    let guest = std::fs::read_to_string(proviso_tests::root().join("specs/bank.wat")).unwrap();
    let folder = Folder::new();
    folder.write("bank.wasm", wat::parse_str(guest.replace("(memory 1)", r#"(memory (export "m") 1)"#)).unwrap());
    let calls = r#"[["withdraw", 60], ["withdraw", 60], ["charge", 9]]"#;
    let Some(_) = node(&folder, "calls.mjs", &["bank.wasm", calls]) else { return };
    let under_node = verdict(&folder);
    folder
        .run("run bank.wasm --events log --invoke 'withdraw(60)' --invoke 'withdraw(60)' --invoke 'charge(9)'")
        .exits(1);
    assert_eq!(verdict(&folder), under_node);
}
