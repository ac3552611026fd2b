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

#[test]
fn memory_is_checked_by_a_gate_and_refused_in_an_embedders_store() -> proviso::wasmtime::Result<()> {
    let (folder, guest) = (Folder::new(), root().join("tests/memory/guests/pool.wat"));
    let memory = "memory = { alloc = 'take(size)', free = 'give(ptr)', checks = ['bounds'] }";
    folder.write("s.toml", format!("{memory}\n[[scenario]]\nname = 'one past'\nsteps = 'poke(8)'"));
    let verdict = Gate::new(folder.path("s.toml")).guest(&guest).run()?;
    assert!(verdict.failed().any(|id| id == "s/memory: bounds"));

    let (engine, spec) = (proviso::wasmtime::Engine::default(), proviso::Spec::parse("s", memory)?);
    let error = proviso::CheckedModule::from_file(&engine, guest, &spec).err().unwrap();
    assert!(error.to_string().starts_with("`s/memory: bounds` cannot be checked in an embedder's store"), "{error}");
    Ok(())
}
