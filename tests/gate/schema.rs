//! The JSON Schema of specs, judged by another project's validator.

use crate::gate::support::{Folder, ask_python};
use proviso_tests::root;
use serde_json::Value;
use std::path::PathBuf;

fn committed() -> PathBuf {
    root().join("docs/spec.schema.json")
}

/// For each spec, what the validator has against it.
fn complaints(specs: &[String]) -> Option<Vec<Value>> {
    let folder = Folder::new();
    let documents: Vec<Value> = specs.iter().map(|spec| toml::from_str(spec).unwrap()).collect();
    folder.write("specs.json", Value::from(documents).to_string());
    Some(ask_python("validate_specs.py", &[committed(), folder.path("specs.json")])?.as_array().unwrap().clone())
}

#[test]
fn the_committed_schema_is_the_generated_one() {
    let is_fresh = Folder::new().run("schema").exits(0).stdout == std::fs::read_to_string(committed()).unwrap();
    assert!(is_fresh, "run `proviso schema > docs/spec.schema.json`");
}

#[test]
fn our_specs_fit_the_schema() {
    let files = ["specs", "tests/corpus"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root().join(folder)));
    let mut paths: Vec<_> = files.map(|entry| entry.unwrap().into_path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    assert!(paths.len() > 6);
    let specs: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let Some(complaints) = complaints(&specs) else { return };
    for (path, complaints) in paths.iter().zip(complaints) {
        assert_eq!(complaints, Value::Array(Vec::new()), "{}", path.display());
    }
}

#[test]
fn the_schema_and_check_refuse_the_same_mistakes() {
    let mistakes = [
        "version = 2",
        "gest = 'g.wat'",
        "on_error = 'ignore'",
        "functions.f.require = 'true'",
        "functions.f.requires = true",
        "functions.f.stub = ''",
        "functions.f.optional = 'yes'",
        "scenario = [{ name = 'no steps' }]",
        "limits.timeout = '5'",
        "limits.memory = '1MB'",
        "limits.memory = -1",
        "limits.fuel = -1",
        "wasi.args = 'one'",
    ];
    let Some(complaints) = complaints(&mistakes.map(str::to_owned)) else { return };
    let folder = Folder::new();
    folder.write("g.wat", r#"(module (func (export "f")))"#);
    folder.write("g.toml", "functions.f = {}").run("check g.toml --guest g.wat").exits(0);
    for (mistake, complaints) in mistakes.iter().zip(complaints) {
        assert_ne!(complaints, Value::Array(Vec::new()), "{mistake}");
        folder.write("g.toml", mistake).run("check g.toml --guest g.wat").exits(2);
    }
}
