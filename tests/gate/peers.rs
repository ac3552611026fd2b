//! We read the Antithesis SDKs' files, and they read ours.

use crate::gate::support::{Folder, ask_python, guest};
use proviso::catalog::{self, Assertion, Guidance};
use serde_json::{Value, json};
use std::path::PathBuf;

fn samples() -> Option<PathBuf> {
    let samples = proviso_tests::shared().map(|shared| shared.join("samples"));
    if samples.is_none() {
        proviso_tests::skip("the Antithesis samples are not beside the checkout");
    }
    samples
}

/// As `oracles/load_catalog.py` prints it.
fn described(assertion: &Assertion) -> Value {
    let place = &assertion.location;
    let guidance = assertion.guidance.map(|guidance| match guidance {
        Guidance::Numeric { maximize } => ("numeric", maximize),
        Guidance::Boolean { maximize } => ("boolean", maximize),
        _ => unreachable!(),
    });
    let place = json!([place.file, place.function, place.class, place.begin_line, place.begin_column]);
    json!([assertion.id, assertion.message, assertion.kind.to_string(), place, guidance])
}

#[test]
fn the_python_sdk_loads_our_catalog_with_no_line_skipped() {
    let wat = guest(&[
        "1|Always|numeric:min|café 😀 \"q\" \u{2028}\t|a.rs|1|2|app|f",
        "1|AlwaysOrUnreachable||b|a.rs|2|2||",
        "1|Sometimes|boolean:max|c|a.rs|3|2||",
        "1|Reachable||d|a.rs|4|2||",
        "1|Unreachable||e|a.rs|5|2||",
    ]);
    let folder = Folder::new();
    folder.write("g.wat", &wat).run("catalog g.wat -o catalog.jsonl").exits(0);
    let Some(theirs) = ask_python("load_catalog.py", &[folder.path("catalog.jsonl")]) else { return };
    let ours: Vec<_> = catalog::extract(wat.as_bytes()).unwrap().iter().map(described).collect();
    assert_eq!(ours.len(), 5);
    assert_eq!((&theirs["entries"], &theirs["complaints"]), (&json!(ours), &json!("")));
    // That SDK does not keep the one field that we add.
    let known = folder.read("catalog.jsonl").replace(r#","guest":"g.wat""#, "");
    let lines: Vec<Value> = known.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(theirs["rewritten"], json!(lines));
}

#[test]
fn we_load_every_sample_as_the_python_sdk_does() {
    let Some(samples) = samples() else { return };
    let files: Vec<_> = samples.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let ours = catalog::load(&file).unwrap();
        assert_eq!(ours.skipped, [], "{}", file.display());
        let Some(theirs) = ask_python("load_catalog.py", &[file]) else { return };
        assert_eq!(Value::from_iter(ours.assertions.iter().map(described)), theirs["entries"]);
    }
}

#[test]
fn the_sample_logs_get_their_verdicts() {
    let Some(samples) = samples() else { return };
    for language in ["python", "rust"] {
        let log = std::fs::read_to_string(samples.join(format!("antithesis-{language}-log.jsonl"))).unwrap();
        let folder = Folder::new();
        folder.write("log", &log).run("report log").exits(2).complains("`dup kind` has two kinds");

        let usable: String = log.split_inclusive('\n').filter(|line| !line.contains("dup kind")).collect();
        let report = folder.write("log", usable).run("report log --format json").exits(1).json();
        let property = |id: &str| report["properties"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        for (id, status) in [
            ("balance ok", "failed"),
            ("dup site", "failed"),
            ("unreach", "failed"),
            ("never café 😀 \"q\" / \x7f\t", "never_hit"),
            ("aou", "passed"),
            ("some", "passed"),
            ("reach", "passed"),
        ] {
            assert_eq!(property(id)["status"], status, "{language}: {id}");
        }
        assert_eq!(property("balance ok")["first_failure"]["details"], json!({"n": -1}));
        if language == "python" {
            assert_eq!(property("truthy")["status"], "passed");
        }
    }
}
