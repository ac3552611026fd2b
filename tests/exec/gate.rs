//! What fails the gate besides a property, and what a failure leaves behind.

use super::{DOUBLE, check, exec, project};
use base64::Engine;
use proviso_tests::{Folder, Ran};

#[test]
fn a_failure_has_its_stack_and_replays_with_no_node() {
    let Some(folder) = project(DOUBLE, "function unlucky() { guest.double(13); }\nunlucky(); console.log('went on');")
    else {
        return;
    };
    let ran = exec(&folder, "--spec s.toml --junit junit.xml -- node t.cjs").exits(1).prints("went on");
    ran.complains("x=13, ret=0").complains("at unlucky (").complains("--spec s.toml --replay .proviso/s-1.recording");
    assert!(folder.read("junit.xml").contains("at unlucky ("));
    assert_eq!(folder.read(".proviso/.gitignore"), "*\n");
    let replay = |file: &str| Ran::of(folder.command(&format!("exec --spec s.toml --replay {file}")).env("PATH", ""));
    replay(".proviso/s-1.recording").exits(1).complains("x=13, ret=0").complains("at unlucky (");

    let whole = std::fs::read(folder.path(".proviso/s-1.recording")).unwrap();
    folder.write("short", &whole[..whole.len() - 2]);
    replay("short").exits(1).complains("ends inside a call");
    folder.write("other", [&whole[..whole.len() - 4], &[7, 0, 0, 0]].concat());
    replay("other").exits(1).complains("the replay diverged: the call gave 0, and in Node 7");
    replay("s.toml").exits(2).complains("it is not a recording");
    folder.write("s.toml", "guest = 'guest.wasm'\n[functions.double]\nrequires = 'mem.u8(0) == 0'");
    replay(".proviso/s-1.recording").exits(2).complains("reads memory that was not recorded");
}

#[test]
fn a_late_call_has_a_stack_if_all_are_asked_for() {
    let script = "for (let n = 0; n < 500; n++) guest.double(1);\nfunction late() { guest.double(13); }\nlate();";
    let Some(folder) = project(DOUBLE, script) else { return };
    exec(&folder, "--spec s.toml --all-stacks -- node t.cjs").exits(1).complains("at late (");
}

#[test]
fn a_failed_command_and_an_unused_guest_fail_the_gate_and_its_log() {
    let Some(folder) = project(DOUBLE, "guest.double(1); process.exitCode = 3;") else { return };
    exec(&folder, "--spec s.toml --events log -- node t.cjs").exits(1).complains("node failed (exit status: 3)");
    folder.run("report log").exits(1).prints("node failed");
    exec(&folder, "--spec s.toml --partial -- node -e 0").exits(1).complains("guest.wasm was never loaded");
    exec(&folder, "--spec s.toml -- no-such-program").exits(2).complains("cannot run no-such-program");
    assert!(!folder.path(".proviso").exists());
}

#[test]
fn a_killed_process_fails_the_gate_though_the_command_passes() {
    let kill = "process.kill(process.pid, 'SIGKILL')";
    for (script, complaint) in [
        (format!("guest.double(1); setTimeout(() => {{ guest.double(13); {kill}; }});"), "a process was killed"),
        (format!("guest.double(1); setTimeout(() => {kill});"), "did not end: killed, or still running"),
    ] {
        let Some(folder) = project(DOUBLE, &script) else { return };
        exec(&folder, "--spec s.toml -- sh -c 'node t.cjs; true'").exits(1).complains(complaint);
    }
}

#[test]
fn an_interrupt_leaves_no_recording() {
    let Some(ran) =
        check(DOUBLE, "guest.double(13); process.kill(process.ppid, 'SIGTERM'); setTimeout(() => {}, 200);")
    else {
        return;
    };
    ran.exits(2).complains("interrupted");
}

#[test]
fn a_replay_that_diverges_fails_the_gate() {
    // Node has less stack than Proviso has.
    let Some(ran) = check(DOUBLE, "guest.double(1); assert.throws(() => guest.recurse(40000), RangeError);") else {
        return;
    };
    ran.exits(1).complains("the replay diverged: the call returned, and in Node it trapped, or ran out of stack");
}

#[test]
fn what_cannot_be_recorded_is_refused_before_the_command_runs() {
    for (guest, why) in [
        ("(module (memory 1 1 shared))", "threads cannot be recorded"),
        ("(module (memory 1) (memory 1))", "more than one memory"),
        ("(module (memory i64 1))", "64-bit memory"),
        ("(module (func (export \"f\") (param funcref)))", "no externref"),
        ("(component)", "it is a component"),
    ] {
        let folder = Folder::new();
        exec(folder.write("g.wat", guest), "--guest g.wat -- touch ran").exits(2).complains(why);
        assert!(!folder.path("ran").exists());
    }
}

#[test]
fn calls_give_coverage_and_seed_a_corpus() {
    let spec = "[globals]\n'env.base' = 0\n[memory]\nalloc = '1024'\n[functions.ignore]\nsignature = '(text: string)'\nfn = \"text != 'rarely guessed'\"";
    let script = "bytes().set(Buffer.from('rarely guessed'), 300); guest.ignore(300, 14); guest.ignore(300, 14);";
    let Some(folder) = project(spec, script) else { return };
    exec(&folder, "--spec s.toml --corpus corpus --coverage lcov.info -- node t.cjs")
        .exits(1)
        .complains("corpus: 1 input");
    let coverage = folder.read("lcov.info");
    assert!(coverage.contains("FNDA:2,") && coverage.contains("FNDA:0,double"), "{coverage}");
    let kept = folder.path("corpus/ignore").read_dir().unwrap().map(|it| std::fs::read(it.unwrap().path()).unwrap());
    assert_eq!(kept.collect::<Vec<_>>(), [b"rarely guessed"]);
    folder.run("fuzz s.toml --corpus corpus --cases 1").exits(1).says("rarely guessed");
}

#[test]
fn a_guest_can_be_base64_in_a_script() {
    let packed = |name: &str| {
        base64::prelude::BASE64_STANDARD.encode(wat::parse_str(format!("(module (func (export \"{name}\")))")).unwrap())
    };
    let folder = Folder::new();
    folder.write("one.js", format!("load('data:application/wasm;base64,{}')", packed("alpha"))).write("none.js", "0");
    folder.write("two.mjs", format!("[`{}`, \"{}\"]", packed("alpha"), packed("beta")));
    folder.run("init one.js").exits(0).prints("guest = \"one.js\"").prints("[functions.alpha]");
    folder.run("init none.js").exits(2).complains("has no module in base64");
    let listed = folder.run("init two.mjs").exits(2).complains("has 2 modules").stderr;
    let digest = listed.lines().find(|line| line.contains("beta")).unwrap().split_whitespace().next().unwrap();
    folder.write("s.toml", folder.run(&format!("init two.mjs --sha256 {digest}")).exits(0).stdout);
    folder.run("run --spec s.toml --invoke 'beta()'").exits(0);
}

#[test]
fn a_replay_command_is_quoted_for_the_shell() {
    let Some(folder) = project(DOUBLE, "guest.double(13);") else { return };
    folder.write("it's $a\\.toml", folder.read("s.toml"));
    for (shell, quoted) in [("/usr/bin/fish", r"'it\'s $a\\.toml'"), ("pwsh", r#""it's `$a\.toml""#)] {
        let mut command = folder.command("exec --spec");
        Ran::of(command.args(["it's $a\\.toml", "--", "node", "t.cjs"]).env("SHELL", shell))
            .complains(&format!("--spec {quoted} "));
    }
}
