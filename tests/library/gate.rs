//! A spec's scenarios, run from a Rust test.

use proviso::Gate;
use proviso_tests::{Folder, root};

#[test]
fn a_gate_gives_the_report_of_the_command() -> proviso::wasmtime::Result<()> {
    let (spec, buggy) = (root().join("specs/max.toml"), root().join("specs/max_buggy.wat"));
    assert!(Gate::new(&spec).run()?.passed());

    let verdict = Gate::new(&spec).guest(&buggy).run()?;
    assert_eq!(verdict.failed().collect::<Vec<_>>(), ["max/max_int: fn"]);
    let command = Folder::new().run(&format!("test {} --guest {} --format json", spec.display(), buggy.display()));
    let own: serde_json::Value = verdict.to_json().parse()?;
    assert_eq!(own["summary"], command.exits(1).json()["summary"]);
    Ok(())
}

#[test]
fn a_gate_refuses_what_the_command_does() {
    let folder = Folder::new();
    folder.write("g.wat", "(module)").write("s.toml", "guest = 'g.wat'\n[functions.missing]");
    let error = Gate::new(folder.path("s.toml")).run().unwrap_err();
    assert!(error.to_string().contains("missing"), "{error}");
}
