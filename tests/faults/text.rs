//! Text from a guest or a spec stays text on a terminal and in a replay. `tests/gate` has the reports.

use crate::faults::sh;
use proviso_tests::Folder;

/// Sets the title, clears the screen, turns the text around, and would run a command if it were pasted.
const HOSTILE: &str = "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\r'\"$(touch owned)";

fn hostile_project() -> Folder {
    let in_wat: String = HOSTILE.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let in_toml: String = HOSTILE.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect();
    let record = format!("1\\00Always\\00\\00{in_wat}\\00{in_wat}\\001\\001\\00\\00{in_wat}\\00");
    let length = 17 + 3 * HOSTILE.len() + 1;
    let guest = format!(
        r#"(module
        (import "proviso:guest/host@1.0.0" "hit" (func $hit (param i32 i32 i32 i32 i32)))
        (import "proviso:guest/host@1.0.0" "panic" (func $panic (param i32 i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "{in_wat}" "{in_wat}" (func $missing))
        (memory (export "memory") 1)
        (@custom "proviso.catalog" "{record}")
        (data (i32.const 0) "{record}")
        (data (i32.const 1024) "\0a\00\00\00\{size:02x}\00\00\00")
        (func (export "{in_wat}") (param $"{in_wat}" i32) (result i32) (i32.const 0))
        (func (export "text") (result i32) (i32.const 10))
        (func (export "missing") (call $missing))
        (func $"crash {in_wat}" (export "crash")
          (drop (call $write (i32.const 1) (i32.const 1024) (i32.const 1) (i32.const 1040)))
          (call $panic (i32.const 10) (i32.const {size}))
          (unreachable))
        (func (export "assert")
          (call $hit (i32.const 0) (i32.const {length}) (i32.const 0) (i32.const 10) (i32.const {size}))))"#,
        size = HOSTILE.len()
    );
    let scenario = |name: &str, steps: &str| format!("[[scenario]]\nname = \"{name}{in_toml}\"\nsteps = \"{steps}\"\n");
    let spec = format!(
        "guest = 'g.wat'\n[functions.\"{in_toml}\"]\nret = {{ \"{in_toml}\" = 'it > 0' }} # \u{9b}2J\u{202e}\n\
         [functions.text]\nsignature = '() -> cstr'\nret = 'it == \"\"'\n"
    ) + &scenario("clause", &format!("`{}`(1)", in_toml))
        + &scenario("value", "text()")
        + &scenario("missing", "missing()")
        + &scenario("crash", "crash()")
        + &scenario("assert", "assert()")
        + &scenario("fail", "fail(mem.cstr(10))");
    let folder = Folder::new();
    folder.write("g.wat", guest).write("s.toml", &spec).write(&format!("{HOSTILE}/s.toml"), &spec);
    folder
        .write("unknown.toml", format!("\"{in_toml}\" = 1\n# \u{1b}[2J"))
        .write("bad.wat", format!("(module {HOSTILE}"));
    folder
}

#[test]
fn no_command_lets_text_steer_the_terminal() {
    let folder = hostile_project();
    for (command, code) in [
        ("test s.toml --events log", 1),
        ("test s.toml --format json", 1),
        ("report log", 1),
        ("fuzz s.toml --cases 50", 1),
        ("run --spec s.toml --trace --invoke 'text()'", 1),
        ("run g.wat --invoke 'mem.cstr(10)' --invoke 'assert()' --invoke 'missing()'", 1),
        ("run g.wat --invoke 'near()'", 2),
        ("check s.toml --compiled", 0),
        ("check . --guest g.wat", 2),
        ("run bad.wat", 2),
        ("catalog bad.wat", 2),
        ("init g.wat", 0),
        ("catalog --spec s.toml", 0),
        ("catalog g.wat --check log", 1),
    ] {
        // Otherwise escape sequences are stripped from what is not a terminal, the hostile ones too.
        let ran = sh(&folder, &format!("CLICOLOR_FORCE=1 proviso {command}")).exits(code);
        let shown = ran.stdout + &ran.stderr;
        let is_colour = |rest: &str| rest.trim_start_matches(|c: char| "[;0123456789".contains(c)).starts_with('m');
        assert!(shown.split('\u{1b}').skip(1).all(is_colour), "`{command}` showed {shown:?}");
        assert!(!shown.contains(['\u{7}', '\u{9b}', '\u{202e}', '\r']), "`{command}` showed {shown:?}");
    }
}

#[test]
fn a_replay_reproduces_its_failure_and_runs_nothing_else() {
    let folder = hostile_project();
    let failures = folder.run("test s.toml").exits(1).stderr;
    let failures: Vec<_> = failures.split("\n\n").filter_map(|failure| failure.split_once("= replay: ")).collect();
    assert_eq!(failures.len(), 6);
    for (failure, replay) in failures {
        sh(&folder, replay).exits(1).complains(failure.lines().next().unwrap());
    }
    assert!(!folder.path("owned").exists());
}

#[test]
fn a_failed_scenarios_output_forges_no_command_of_githubs_runner() {
    let guest = r#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\08\00\00\00\1d\00\00\00" "a\n::warning::x\nb ##[warning]x")
        (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 100)))))"#;
    let spec = "guest = 'g.wat'\nscenario = [{ name = 's', steps = 'expect start() == 1' }]";
    let folder = Folder::new();
    let ran = sh(folder.write("g.wat", guest).write("s.toml", spec), "GITHUB_ACTIONS=true proviso test s.toml");
    let shown = ran.exits(1).complains("warning]x").stderr;
    assert!(!shown.lines().any(|line| line.trim_start().starts_with("::") || line.contains("##[")), "{shown}");
}
