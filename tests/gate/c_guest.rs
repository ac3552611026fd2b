//! A guest built by clang: what WASI gives it, and what its DWARF tells.

use crate::gate::support::{Folder, Ran};
use std::process::Command;

/// A folder with `probe.wasm` in it. `None` if the test is skipped.
fn built(flag: &str) -> Option<Folder> {
    let folder = Folder::new();
    let clang = |flags: &[&str], source, output| {
        let mut clang = Command::new("clang");
        clang.args(["--target=wasm32-wasi", "-g"]).args(flags).arg(source).arg("-o").arg(folder.path(output));
        clang
    };
    folder.write("empty.c", "int main(void) { return 0; }");
    if !clang(&[], folder.path("empty.c"), "empty.wasm").output().is_ok_and(|output| output.status.success()) {
        proviso_tests::skip("no clang with wasi-libc: run tests/toolchains");
        return None;
    }
    Ran::of(&mut clang(&["-c", flag], proviso_tests::root().join("tests/gate/guests/probe.c"), "probe.o")).exits(0);
    // Asked to optimise as it links, clang runs any wasm-opt that is installed, which drops the names and the DWARF.
    let flags: &[_] = if flag.starts_with("-O") { &[] } else { &[flag] };
    Ran::of(&mut clang(flags, folder.path("probe.o"), "probe.wasm")).exits(0);
    Some(folder)
}

fn spec(wasi: &str, output: &str) -> String {
    let steps = format!("start()\nexpect stdout == {output:?}\nexpect stderr == 'done\\n'");
    format!("guest = 'probe.wasm'\n[wasi]\n{wasi}\n[[scenario]]\nname = 'prints'\nsteps = {steps:?}")
}

#[test]
#[cfg(unix)]
fn a_guest_gets_what_is_granted_and_nothing_else() {
    let Some(folder) = built("-O1") else { return };
    folder.write("data/in.txt", "inside").write("secret.txt", "secret");
    std::os::unix::fs::symlink("../secret.txt", folder.path("data/link.txt")).unwrap();
    let with_surroundings = |arguments| {
        let stdin = std::fs::File::open(folder.path("secret.txt")).unwrap();
        Ran::of(folder.command(arguments).env("OWN", "mine").stdin(stdin)).exits(0)
    };

    folder.write("nothing.toml", spec("", ""));
    with_surroundings("test nothing.toml");
    assert_eq!(with_surroundings("run probe.wasm").stdout, "stdin secret\n");

    let grants = "args = ['a b']\nenv = { K = 'v' }\nstdin = 'typed'\ndirs = { '/data' = 'data' }";
    let files = "file /data/in.txt inside\nfile data/in.txt inside\n";
    folder.write("all.toml", spec(grants, &format!("arg a b\nenv K=v\n{files}stdin typed\n")));
    with_surroundings("test all.toml");

    let flags = with_surroundings("run probe.wasm --dir data::/data --env K=v=w --env OWN -- --x");
    assert_eq!(flags.stdout, format!("arg --x\nenv K=v=w\nenv OWN=mine\n{files}stdin secret\n"));
}

#[test]
fn clocks_and_randomness_follow_the_seed() {
    let Some(folder) = built("-O1") else { return };
    let chance = |flags: &str| folder.run(&format!("run probe.wasm {flags} -- chance")).exits(0).stdout;
    let seeded = chance("--seed 0");
    assert_eq!(seeded, chance("--seed 0"));
    assert_ne!(chance(""), chance(""));

    let other = chance("--seed 1");
    let [own, other] = [&seeded, &other].map(|line| line.split_whitespace().collect::<Vec<_>>());
    assert!(own[0] != other[0] && own[1] != other[1]);
    assert!(own[2].parse::<u32>().unwrap() >= 50, "sleeping moves the seeded clock on: {seeded}");

    folder.write("chance.toml", spec("args = ['chance']", &seeded).replace(r"'done\\n'", "''"));
    folder.run("test chance.toml").exits(0);
    folder.run("test chance.toml --seed 1").exits(1).complains("--seed 1 --scenario prints");
}

#[test]
fn dwarf_names_and_types_a_contract_and_the_starter_spec() {
    for optimisation in ["-O0", "-O2"] {
        let Some(folder) = built(optimisation) else { return };
        let starter = folder.run("init probe.wasm").exits(0);
        let starter = starter.prints(r#"signature = "(by: u8, amount: s64, negate: bool, unit: ptr) -> u16""#);
        // The struct comes back through a hidden first parameter, which must not be taken for `value`.
        assert!(!starter.stdout.contains("(value:"), "{}", starter.stdout);
        folder.write("starter.toml", starter.stdout).run("check starter.toml").exits(0);

        folder.write("scale.toml", "guest = 'probe.wasm'\nfunctions.scale.fn = 'negate || ret == by * amount'");
        let run = |call: &str| folder.run(&format!("run --spec scale.toml --invoke '{call}'"));
        run("scale(2, 3, false, 0)").exits(0).prints("6\n");
        run("scale(2, 3, false, 8)").exits(1).complains("by=2, amount=3, negate=false, unit=8, ret=7");
        run("scale(256, 3, false, 0)").exits(1).complains("Parameter predicate for function scale failed");
    }
}

#[test]
fn a_command_s_own_calls_of_its_exports_are_checked() {
    let Some(folder) = built("-O1") else { return };
    let contracts = "functions.half.requires = 'even % 2 == 0'\ninternal.__wasm_call_ctors = {}";
    folder.write("half.toml", format!("guest = 'probe.wasm'\n{contracts}"));
    let run = |step: &str| folder.run(&format!("run --spec half.toml --invoke '{step}'"));
    run("quarter(8)").exits(0).prints("2\n");
    run("quarter(6)").exits(1).complains("even=3").complains("0: quarter at").complains("blame: the caller");
    run("expect violation half(3)").exits(0);
    run("half(0x100000000)").exits(1).complains("Parameter predicate for function half failed");
}

#[test]
fn a_stripped_command_s_own_calls_are_checked_too() {
    let Some(folder) = built("-Wl,--strip-all") else { return };
    folder.write("half.toml", "guest = 'probe.wasm'\nfunctions.half.requires = 'arg0 % 2 == 0'");
    folder.run("run --spec half.toml --invoke 'quarter(8)'").exits(0);
    folder.run("run --spec half.toml --invoke 'quarter(6)'").exits(1).complains("arg0=3");
}
