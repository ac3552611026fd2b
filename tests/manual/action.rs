//! The GitHub Action's own scripts.

use proviso_tests::{Folder, Ran, root};

/// The action's steps as those of a reusable workflow, since actionlint reads the steps of workflows alone.
pub fn as_workflow() -> String {
    let action = std::fs::read_to_string(root().join("action.yml")).unwrap();
    let (inputs, steps) = action.split_once("inputs:\n").unwrap().1.split_once("runs:\n  using: composite\n").unwrap();
    let indented = |text: &str, by: &str| text.lines().map(|line| format!("{by}{line}\n")).collect::<String>();
    let inputs = indented(&inputs.replace("    description:", "    type: string\n    description:"), "    ");
    let steps = indented(steps, "  ");
    format!("on:\n  workflow_call:\n    inputs:\n{inputs}jobs:\n  action:\n    runs-on: ubuntu-latest\n{steps}")
}

#[test]
fn the_gate_passes_its_inputs_on_as_they_are() {
    let folder = Folder::new();
    Ran::of(&mut folder.shell(r#"cp -R "$ROOT"/specs './-my specs'"#)).exits(0);
    let gate = |inputs: &[(&str, &str)]| {
        Ran::of(folder.shell(r#""$ROOT"/.github/action/gate"#).env("SPECS", "-my specs/max.toml").envs(inputs.to_vec()))
    };
    gate(&[("SPECS", "-my specs/max.toml\n -my specs/sqrt.toml\n\n"), ("HTML", "$(a) b.html")]).exits(0);
    assert!(folder.read("$(a) b.html").contains("sqrt/checked_sqrt"));
    gate(&[("GUEST", "-my specs/max_buggy.wat"), ("JUNIT", "junit.xml")]).exits(1);
    assert!(folder.read("junit.xml").contains("<failure"));
    gate(&[("PARTIAL", "true")]).exits(0).prints("a partial run");
    gate(&[("SPECS", "-my specs/sqrt.toml"), ("SHARD", "1/2")]).exits(0).prints("scenarios: 1 pending, 1 passed");
    gate(&[("BASELINE", "missing")]).exits(2);
    gate(&[("SPECS", "")]).exits(2);
    gate(&[("INSTALL_ONLY", "yes")]).exits(2).complains("true or false");
    assert_eq!(gate(&[("INSTALL_ONLY", "true")]).exits(0).stdout, "");
}

#[test]
fn a_release_is_used_only_for_its_own_commit_and_if_it_is_intact() {
    let (folder, version) = (Folder::new(), env!("CARGO_PKG_VERSION"));
    folder.write("proviso", "#!/bin/sh\necho released\n");
    folder.write("fake/gh", "#!/bin/sh\n[ $1 = api ] && echo abc && exit\nfor last; do :; done\ncp assets/* $last\n");
    let name = "proviso-x86_64-unknown-linux-gnu";
    let release = format!("tar -czf {name}.tar.gz -C .. proviso && sha256sum {name}.tar.gz >{name}.sha256");
    Ran::of(&mut folder.shell(&format!("chmod +x proviso fake/gh && mkdir assets && cd assets && {release}"))).exits(0);
    let download = |reference: &str| {
        let mut shell = folder.shell(r#"rm -rf out; PATH=$PWD/fake:$PATH "$ROOT"/.github/action/download out"#);
        Ran::of(shell.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64"), ("REPOSITORY", "a/b"), ("REF", reference)]))
    };
    for reference in ["abc", &format!("v{version}")] {
        download(reference).exits(0).prints("found=true");
        assert!(folder.read("out/bin/proviso").contains("released"));
    }
    download("def").exits(0).prints("found=false");
    folder.write(&format!("assets/{name}.tar.gz"), "damaged");
    download("abc").exits(1).complains("FAILED");
    assert!(!folder.path("out").exists());
}
