//! Past each limit comes a refusal that names it, under a cap on memory and on processor time.

use crate::faults::{SPAMMER, sh, with_examples};
use proviso_tests::{Folder, Ran};

/// Guards against a runaway, with room for a slow machine and an unoptimised build.
fn capped(folder: &Folder, mebibytes: u64, line: &str) -> Ran {
    sh(folder, &format!("ulimit -d {}; ulimit -t 120; {line}", mebibytes << 10))
}

fn sparse(folder: &Folder, name: &str, start: &[u8], length: u64) {
    folder.write(name, start);
    std::fs::File::options().write(true).open(folder.path(name)).unwrap().set_len(length).unwrap();
}

#[test]
fn a_file_that_is_too_large_is_refused_unread() {
    let folder = with_examples(&["max.wat", "max.toml"]);
    sparse(&folder, "huge.wasm", b"\0asm\x01\0\0\0", 50 << 30);
    sparse(&folder, "huge.toml", b"", 50 << 30);
    sparse(&folder, "src/huge.rs", b"", 50 << 30);
    sparse(&folder, "huge.jsonl", b"", 50 << 30);
    for (command, limit) in [
        ("run huge.wasm", "size limit of 1GiB"),
        ("init huge.wasm", "size limit of 1GiB"),
        ("catalog huge.wasm", "size limit of 1GiB"),
        ("test max.toml --guest huge.wasm", "size limit of 1GiB"),
        ("check huge.toml", "size limit of 16MiB"),
        ("check /dev/zero", "size limit of 16MiB"),
        ("catalog --source src", "size limit of 16MiB"),
        ("report huge.jsonl", "huge.jsonl:1: the line is over the limit of 64MiB"),
        ("test max.toml --baseline /dev/zero", "the line is over the limit of 64MiB"),
    ] {
        capped(&folder, 300, &format!("proviso {command}")).exits(2).complains(limit);
    }
    sparse(&folder, "huge.wat", b"(module", 300 << 20);
    for command in ["run", "catalog"] {
        capped(&folder, 600, &format!("proviso {command} huge.wat")).exits(2).complains("size limit of 256MiB");
    }
}

fn with_section(name: &str, content: &[u8]) -> Vec<u8> {
    let mut module = wasm_encoder::Module::new();
    module.section(&wasm_encoder::CustomSection { name: name.into(), data: content.into() });
    module.finish()
}

#[test]
fn what_a_guest_carries_is_bounded() {
    let record = |message: String| format!("1\0Always\0\0{message}\0\0\0\0\0\0");
    let many: String = (0..=500_000).map(|number| record(number.to_string())).collect();
    for (section, content, limit) in [
        ("proviso.catalog", record("m".repeat(70_000)), "the record is over the limit of 64KiB"),
        ("proviso.catalog", many, "more properties than the limit of 500000"),
        ("proviso.spec", "#\0".repeat(9 << 20), "size limit of 16MiB"),
    ] {
        let folder = Folder::new();
        folder.write("guest.wasm", with_section(section, content.as_bytes()));
        capped(&folder, 500, "proviso catalog guest.wasm").exits(2).complains(limit);
    }
}

#[test]
fn a_small_spec_cannot_expand_without_end() {
    let doubling = |levels: usize| -> String {
        let level = |n: usize| format!("p{} = 'p{n}(it) && p{n}(it)'\n", n + 1);
        format!("[predicates]\np0 = 'it > 0'\n{}", (0..levels).map(level).collect::<String>())
    };
    let clauses = |count: usize, clause: &str| (0..count).map(|n| format!("c{n} = '{clause}'\n")).collect::<String>();
    let everywhere = "[functions.'*'.requires]\n";
    let exports: String = (0..2000).map(|n| format!("(func (export \"f{n}\"))")).collect();
    for (spec, limit) in [
        (format!("invariant = '{}true'", "!".repeat(100_000)), "nested more than 200 deep"),
        (format!("setup = '{}'", "if true { ".repeat(100_000)), "nested more than 200 deep"),
        (format!("[state]\nx = '{}'", "list<".repeat(100_000)), "nested more than 200 deep"),
        (format!("x = {}", "[".repeat(100_000)), "recurs"),
        (doubling(60), "more than 200000 parts"),
        (doubling(12) + everywhere + &clauses(100, "p12(1)"), "past 4000000 parts"),
        (everywhere.to_owned() + &clauses(5000, "true"), "more properties than the limit of 500000"),
    ] {
        let folder = Folder::new();
        folder.write("guest.wat", format!("(module {exports})")).write("s.toml", spec);
        capped(&folder, 1500, "proviso check s.toml --guest guest.wat").exits(2).complains(limit);
    }
}

#[test]
fn a_value_is_bounded_with_all_that_is_inside_it() {
    let folder = with_examples(&["max.wat"]);
    let large = "repeat(b\"x\", 100000000)";
    for (step, limit) in [
        ("repeat(b\"x\", 1 << 40)".to_owned(), "limit of 1GiB"),
        ("range(0, 1 << 40)".to_owned(), "limit of 16777216 items"),
        (format!("range(0, 1000).map(i, [{large}])"), "limit of 1GiB"),
        (format!("[{}]", [large; 50].join(", ")), "limit of 1GiB"),
        (format!("let all = [b\"\"]; for i in range(0, 1000) {{ all.push({large}) }}"), "limit of 1GiB"),
    ] {
        capped(&folder, 2000, &format!("proviso run max.wat --invoke '{step}'")).exits(3).complains(limit);
    }
}

const PRINTER: &str = r#"(module
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 17)
    (data (i32.const 0) "\10\00\00\00\00\00\10\00")
    (func (export "print_for_ever")
      (loop $again (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))) (br $again))))"#;

#[test]
fn a_guest_that_floods_its_output_or_the_log_fails_its_scenario() {
    for (guest, step, limit) in [
        (PRINTER, "print_for_ever()", "output to one stream is over the limit of 256MiB"),
        (SPAMMER, "spam(-1, 1000000)", "assertions and events are over the limit of 256MiB"),
        (SPAMMER, "expect trap spam(-1, 1000000)", "assertions and events are over the limit of 256MiB"),
    ] {
        let folder = Folder::new();
        let spec = format!("guest = 'g.wat'\n[[scenario]]\nname = 'flood'\nsteps = '{step}'");
        folder.write("g.wat", guest).write("s.toml", spec);
        capped(&folder, 1500, "proviso test s.toml --timeout 20m").exits(1).complains(limit);
    }
}

#[test]
fn details_past_their_limit_are_left_out_and_the_event_is_kept() {
    let folder = Folder::new();
    capped(folder.write("g.wat", SPAMMER), 500, "proviso run g.wat --invoke 'spam(1, 5000000)' --events log").exits(0);
    assert!(folder.read("log").contains(r#"{"x":{"omitted":"the details are over the limit of 4MiB"#));
}
