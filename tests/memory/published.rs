//! Published modules under all the checks that `init` turns on for them.

use proviso_tests::corpus::module;
use proviso_tests::{Folder, Ran, root};

use super::failures;

const ALL: &str = r#"checks = ["bounds", "free", "leak", "stack", "stale"]"#;
const STACK: &str = r#"checks = ["stack"]"#;

/// Runs the scenarios of the module's spec in `tests/corpus`. Each of `faults` is a part of the name of a scenario that
/// fails, and what is said of it. The rest must raise no alarm.
#[track_caller]
fn scenarios(name: &str, checks: &str, faults: &[(&str, &str)]) {
    let Some(guest) = module(name) else { return };
    let path = |stem: &str| root().join(format!("tests/corpus/{stem}.toml"));
    let read = |stem| std::fs::read_to_string(path(stem));
    let spec = read(name).or_else(|_| read(name.split('_').next().unwrap())).unwrap();
    let (folder, spec) = (
        Folder::new(),
        match spec.split_once("memory = { ").or(spec.split_once("[memory]\n")) {
            Some((before, after)) if spec.contains("memory = { ") => format!("{before}memory = {{ {checks}, {after}"),
            Some((before, after)) => format!("{before}[memory]\n{checks}\n{after}"),
            None => format!("{spec}\n[memory]\n{checks}\n"),
        },
    );
    let ran = Ran::of(folder.write("spec.toml", spec).command("test spec.toml --format json --guest").arg(guest));
    let failures = failures(&ran.exits(i32::from(!faults.is_empty())));
    for (scenario, said) in &failures {
        match faults.iter().find(|(part, _)| scenario.contains(part)) {
            Some((_, message)) => assert!(said.contains(message), "{name}: {scenario}: {said}"),
            None => assert_eq!(said, "", "{name}: {scenario}"),
        }
    }
    assert!(faults.iter().all(|(part, _)| failures.iter().any(|(scenario, _)| scenario.contains(part))));
}

#[test]
fn sound_modules_raise_no_alarm() {
    for name in ["zstddec", "llhttp_simd", "nsgif", "markdown", "qoi_dec", "qoi_enc"] {
        scenarios(name, ALL, &[]);
    }
    for name in ["hashwasm_sha256", "hysnappy_compress", "hysnappy_uncompress"] {
        scenarios(name, STACK, &[]);
    }
}

#[test]
fn a_trap_that_loses_stack_is_the_only_alarm() {
    scenarios("lz4", ALL, &[("2 GiB", "`decompress` trapped, and 240 bytes of the stack are lost")]);
    scenarios("gofmt", STACK, &[("many errors", "`format` trapped, and")]);
    scenarios("lzo", STACK, &[("too little room", "`decompress` trapped, and 16 bytes of the stack are lost")]);
}

#[test]
fn known_stack_leaks_are_named() {
    scenarios("tiktoken", STACK, &[("decodes", "`Tiktoken.decode` trapped, and 192 bytes of the stack are lost")]);
    scenarios("brotli", STACK, &[("known fault", "`compress` trapped, and")]);
}

/// These take long to compile with every access checked.
#[test]
#[ignore = "slow"]
fn large_modules_raise_no_other_alarm() {
    scenarios("boolector", ALL, &[]);
    scenarios("prism", ALL, &[("deep nesting", "the stack runs")]);
    scenarios("tiktoken", ALL, &[("decodes", "192 bytes of the stack are lost")]);
    // One scenario expects an exact size of memory, and under the checks the heap takes a page more.
    let grown = ("grow memory once", "expect failed: 36175872 is not equal to 36110336");
    scenarios("brotli", ALL, &[("known fault", "`compress` trapped, and"), grown]);
}

#[test]
fn a_collected_heap_is_refused() {
    for (name, language) in [("gofmt", "TinyGo"), ("rabin", "AssemblyScript")] {
        let Some(guest) = module(name) else { return };
        let folder = Folder::new();
        let ran = Ran::of(
            folder.write("spec.toml", "memory.checks = ['leak']").command("check spec.toml --guest").arg(guest),
        );
        ran.exits(2).complains("`leak` cannot be checked").complains(&format!("{language}'s garbage collector"));
    }
}
