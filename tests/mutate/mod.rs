//! `proviso mutate` against modules that have only one change, and `--against` on builds of one library.

use proviso_tests::corpus::module;
use proviso_tests::{Folder, Ran, root, skip};
use serde_json::Value;

/// Each instruction has a line, so that a mutant can be made again by editing the text.
const GUEST: &str = r#"(module (memory (export "memory") 1)
(func (export "sum") (param $n i32) (result i32) (local $sum i32)
block
loop
local.get $n
i32.const 0
i32.le_s
br_if 1
local.get $sum
local.get $n
i32.add
local.set $sum
local.get $n
i32.const 1
i32.sub
local.set $n
br 0
end
end
i32.const 64
local.get $sum
i32.store
local.get $sum
i32.const 50
i32.gt_u
if
i32.const 50
return
end
local.get $sum
i32.const 3
i32.div_u
))"#;

const SPEC: &str = "guest = 'g.wat'
limits.fuel = 100000
functions.sum = { ret = 'it <= 50', sometimes = 'ret == 5' }
scenario = [{ name = 'a', steps = 'expect sum(4) == 3; sum(5)' }, { name = 'b', steps = 'sum(20); sum(0)' }]
";

fn edited(line: &str, description: &str) -> String {
    let replacement = description.rsplit(' ').next().unwrap();
    match (description, line) {
        ("negate the comparison", _) => format!("{line} i32.eqz"),
        ("negate the condition", _) => format!("i32.eqz {line}"),
        ("return 0 at once", _) => format!("i32.const 0 return {line}"),
        ("drop the store", _) => "drop drop".to_owned(),
        (_, "i32.le_s") => "i32.lt_s".to_owned(),
        (_, "i32.gt_u") => "i32.ge_u".to_owned(),
        _ if line.starts_with("i32.const") => format!("i32.const {replacement}"),
        _ => ["`+`", "`-`", "`*`"]
            .iter()
            .zip(["i32.add", "i32.sub", "i32.mul"])
            .find(|it| *it.0 == replacement)
            .unwrap()
            .1
            .to_owned(),
    }
}

#[test]
fn each_verdict_is_that_of_a_module_with_only_that_change() {
    let folder = Folder::new();
    folder.write("g.wat", GUEST).write("fuel.toml", SPEC).write("s.toml", SPEC.replace("limits.fuel = 100000", ""));
    folder.run("mutate s.toml --json m.json").exits(0);
    let report: Value = serde_json::from_str(&folder.read("m.json")).unwrap();
    let mut statuses = Vec::new();
    for mutant in report["files"]["g.wat"]["mutants"].as_array().unwrap() {
        let (line, status) =
            (mutant["location"]["start"]["line"].as_u64().unwrap() as usize - 1, mutant["status"].as_str().unwrap());
        let mut lines: Vec<_> = GUEST.lines().map(str::to_owned).collect();
        lines[line] = edited(&lines[line], mutant["description"].as_str().unwrap());
        let ran = folder.write("one.wat", lines.join("\n")).run("test fuel.toml --guest one.wat");
        assert_eq!(ran.code, i32::from(status != "Survived"), "{mutant}\n{}", ran.stderr);
        // A mutant's run stops at the first scenario that notices it.
        let hung_first = ran.stderr.starts_with("error: limit reached: the fuel limit");
        assert_eq!(hung_first, status == "Timeout", "{mutant}\n{}", ran.stderr);
        statuses.push(status);
    }
    assert!(
        statuses.len() >= 12 && ["Killed", "Survived", "Timeout"].iter().all(|it| statuses.contains(it)),
        "{statuses:?}"
    );
}

#[test]
fn known_digests_score_above_ninety_and_bounds_do_not() {
    let Some(xxhash) = module("xxhash") else { return };
    let mutate = |spec: &str, least: u32| {
        let mut command = Folder::new().command(&format!("mutate --shard 1/8 --min-score {least} --guest"));
        Ran::of(command.current_dir(root()).arg(&xxhash).arg(format!("benches/mutants/{spec}.toml")))
    };
    mutate("digests", 90).exits(0);
    mutate("bounds", 10).exits(1).complains("below the minimum of 10%");
}

/// A folder with `lib.toml`, and `lib.c` built in each of these ways. `None` if the test is skipped.
fn built(builds: &[(&str, &str)]) -> Option<Folder> {
    let folder = Folder::new();
    for name in ["lib.c", "lib.toml"] {
        folder.write(name, std::fs::read(root().join("tests/mutate").join(name)).unwrap());
    }
    if Ran::of(&mut folder.shell("clang --target=wasm32-wasi -fsyntax-only lib.c")).code != 0 {
        skip("no clang with wasi-libc: run tests/toolchains");
        return None;
    }
    let exports = "malloc free rle_encode trim span_new span_length is_leap parse_int".replace(' ', ",--export=");
    for (name, flags) in builds {
        let clang =
            format!("clang --target=wasm32-wasi -mexec-model=reactor {flags} lib.c -o {name} -Wl,--export={exports}");
        Ran::of(&mut folder.shell(&clang)).exits(0);
    }
    Some(folder)
}

#[test]
fn a_survivor_in_c_has_its_line_and_a_call_that_it_changes() {
    let Some(folder) = built(&[("lib.wasm", "-O0 -g")]) else { return };
    let ran = folder.run("mutate lib.toml").exits(0).says("survived: drop the store, in rle_encode at lib.c:12:20");
    let ran = ran.says("| out[written++] = run;\n  = `rle_encode(b\"aaab\")` differs in");
    // Neither the C library nor the widening of a `char` is the programmer's.
    assert!(!ran.stdout.contains("dlmalloc") && !ran.stdout.contains("`<<`"), "{}", ran.stdout);
}

#[test]
fn two_builds_differ_only_where_their_source_does() {
    let builds = [("lib.wasm", "-O0"), ("fast.wasm", "-O2 -Wl,--global-base=9000"), ("planted.wasm", "-O2 -DPLANTED")];
    let Some(folder) = built(&builds) else { return };
    folder.run("fuzz lib.toml --against fast.wasm --cases 2000 --seed 1").exits(0);
    let found = folder.run("fuzz lib.toml --against planted.wasm --cases 20000 --seed 1 --failures 1 --save").exits(1);
    found.says("is_leap(1234567)");
    folder.run("test lib.toml --against fast.wasm").exits(0);
    folder.run("test lib.toml --against planted.wasm").exits(1).complains("`is_leap(1234567)` differs in ret");
}
