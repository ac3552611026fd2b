//! Bugs that must be found, shrunk, and printed as a scenario that fails in the same way.

use crate::fuzz::support::{Project, guest, property};
use proviso_tests::{corpus, root};
use std::fs;

const ALLOCATOR: &str = "[memory]\nalloc = 'malloc(size)'\nfree = 'free(ptr)'\n";

#[test]
fn the_max_bug_shrinks_to_the_smallest_pair_from_any_seed() {
    let buggy = root().join("specs/max_buggy.wat");
    for spec in ["specs/max.toml", "specs/max_buggy.toml"] {
        let project = Project::new(&buggy, &fs::read_to_string(root().join(spec)).unwrap());
        for seed in 0..5 {
            assert_eq!(project.finds(&format!("--cases 1000 --seed {seed}"), "x=0, y=1, ret=0"), "max_int(0, 1)");
        }
    }
}

/// A spec of the corpus without its scenarios, and so with no chosen input, after one change.
fn weakened(module: &str, spec: &str, right: &str, wrong: &str) -> Option<Project> {
    let spec = fs::read_to_string(root().join("tests/corpus").join(spec)).unwrap();
    let contracts = spec.split("[[scenario]]").next().unwrap();
    assert!(contracts.contains(right));
    Some(Project::new(&corpus::module(module)?, &contracts.replace(right, wrong)))
}

#[test]
fn hash_wasm_gives_a_wrong_digest_past_its_buffer() {
    let Some(project) = weakened("hashwasm_sha256", "hashwasm.toml", "it <= 16384", "it <= 65000") else { return };
    let steps = project.finds("--cases 2000 --seed 1", "fn constraint for function Hash_Final failed");
    let ["Hash_Init(256)", update, "Hash_Final()"] = steps.lines().collect::<Vec<_>>()[..] else { panic!("{steps}") };
    let length: u32 = update.trim_start_matches("Hash_Update(").trim_end_matches(')').parse().unwrap();
    assert!((16385..20000).contains(&length), "{steps}");
}

#[test]
fn xxhash_does_not_reset_used_state() {
    let Some(project) = weakened("xxhash", "xxhash.toml", "it.total == 0 && ", "") else { return };
    let steps = project.finds("--cases 2000 --seed 1", "fn constraint for function init64 failed");
    assert!(steps.starts_with("init64({") && steps.contains(r#""total": 1}"#), "{steps}");
}

#[test]
fn a_bug_that_takes_four_calls_in_order() {
    for seed in 0..3 {
        let steps =
            Project::beside(&guest("vault.toml")).finds(&format!("--cases 30000 --seed {seed}"), "close failed");
        assert_eq!(steps, "open()\ndeposit(501)\nfreeze()\nclose()");
    }
}

#[test]
fn guidance_meets_what_a_million_uniform_inputs_miss() {
    let project = Project::beside(&guest("guided.toml"));
    let (report, _) = project.holds("--cases 12000 --seed 1");
    assert_eq!(property(&report, "on target")["status"], "passed");

    let (engine, mut state) = (wasmtime::Engine::default(), 1u64);
    let (mut store, mut linker) = (wasmtime::Store::new(&engine, ()), wasmtime::Linker::new(&engine));
    linker.func_wrap("proviso:guest/host@1.0.0", "hit", |_: i32, _: i32, _: i32, _: i32, _: i32| {}).unwrap();
    linker.func_wrap("proviso:guest/host@1.0.0", "guide", |_: i32, _: i32, _: i32, _: i32| {}).unwrap();
    let module = wasmtime::Module::new(&engine, wat::parse_file(guest("guided.wat")).unwrap()).unwrap();
    let aim = linker.instantiate(&mut store, &module).unwrap().get_typed_func::<u32, u32>(&mut store, "aim").unwrap();
    for _ in 0..1_000_000 {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        assert_eq!(aim.call(&mut store, (state >> 32) as u32).unwrap(), 0);
    }
}

#[test]
fn results_are_fed_to_later_calls() {
    let guest = r#"(module (global $next (mut i32) (i32.const 1)) (memory 1)
        (func (export "ticket") (result i32)
          (global.set $next (i32.add (i32.mul (global.get $next) (i32.const 1103515245)) (i32.const 12345)))
          (global.get $next))
        (func (export "redeem") (param $t i32) (result i32)
          (i32.and (i32.ne (local.get $t) (i32.const 1)) (i32.eq (local.get $t) (global.get $next)))))"#;
    let project = Project::of_text(guest, "[functions]\nticket = {}\nredeem.ret = 'it == 0'");
    let steps = project.finds("--cases 2000 --seed 1", "Return predicate for function redeem");
    assert_eq!(steps, "let result1 = ticket()\nredeem(result1)");
}

#[test]
fn handles_are_made_passed_on_and_dropped() {
    let spec = r#"[functions]
        live.pure = true
        "*]stack*" = {}
        "[method]stack.pop".raises = "unreachable"
        "[static]stack.remove".fn = "old(live()) < 3""#;
    let project = Project::new(&root().join("tests/cases/components/stack.wat"), spec);
    let steps = project.finds("--cases 3000 --seed 1", "fn constraint for function [static]stack.remove");
    assert_eq!(steps.lines().count(), 4, "{steps}");
    assert!(steps.contains("remove`(result"), "{steps}");
}

#[test]
fn every_kind_of_component_value_is_shrunk_and_printed() {
    let spec = "[functions.take]\nfn = '''!(span.high_end > 7 && has(shape.line) && colour == 'dark-blue'
        && 'write' in modes && limit != null && size(names) == 2 && pair[1] && has(outcome.err))'''";
    let steps = Project::new(&guest("shapes.wat"), spec).finds("--cases 20000 --seed 1", "fn constraint");
    let expected = r#"take({"high-end": 8, "low-end": 0}, {"line": 0}, "dark-blue", ["write"], 0, ["", ""], [0, true], {"err": 0})"#;
    assert_eq!(steps, expected);
}

#[test]
fn buffers_and_floats_shrink() {
    for (contract, expected) in [
        ("two]\nsignature = '(b: bytes)'\nfn = '!b.exists(x, x > 200)'", r#"two(b"\xc9")"#),
        ("two]\nsignature = '(b: bytes)'\nfn = 'size(b) < 900'", r#"two(std.repeat(b"\x00", 900))"#),
        ("one]\nsignature = '(s: cstr)'\nfn = 'size(s) < 100'", r#"one(std.repeat("a", 100))"#),
        (
            "two]\nsignature = '(s: string)'\nargs.s = 'it.matches(\"^id-[0-9]+$\")'\nfn = 'size(s) < 6'",
            r#"two("id-000")"#,
        ),
        ("two]\nsignature = '(s: string)'\nfn = \"!s.contains(\\\"'''\\u001b\\\")\"", r#"two("'''\u001b")"#),
        ("real]\nsignature = '(x: f64, y: f32)'\nargs.x = 'finite(it)'\nfn = 'x < 99.5'", "real(100.0, 0.0)"),
        ("real]\nsignature = '(x: f64, y: f32)'\nfn = '!nan(y)'", r#"real(0.0, double("NaN"))"#),
        ("two]\nsignature = '(lo: s32, hi: s32)'\nrequires = 'lo <= hi'\nfn = 'hi - lo < 1000'", "two(0, 1000)"),
    ] {
        let project = Project::new(&guest("sink.wat"), &format!("{ALLOCATOR}[functions.{contract}"));
        assert_eq!(project.finds("--cases 5000 --seed 1", "fn constraint"), expected);
    }
}

const DIVIDER: &str = r#"(module (global $traps (export "traps") (mut i32) (i32.const 0))
    (func $div (export "div") (param $a i32) (param $b i32) (result i32)
      (global.set $traps (i32.add (global.get $traps) (i32.eqz (local.get $b))))
      (i32.div_u (local.get $a) (local.get $b)))
    (func (export "third") (param $n i32) (result i32) (call $div (i32.const 3) (local.get $n))))"#;

#[test]
fn an_absent_raises_allows_no_trap() {
    let (found, pasted, steps) = Project::of_text(DIVIDER, "[functions.div]").paste("--cases 500 --seed 1", "");
    assert!(found.contains("Unexpected exception integer_divide_by_zero for function div."), "{found}");
    assert_eq!((&*pasted, &*steps), ("error: the guest trapped: integer_divide_by_zero", "div(0, 0)"));
}

#[test]
fn an_allowed_trap_is_expected_in_the_scenario() {
    let project =
        Project::of_text(DIVIDER, "[functions.div]\nraises = 'integer_divide_by_zero'\nfn = 'global.traps == 0'");
    assert_eq!(project.finds("--cases 500 --seed 1", "fn constraint"), "expect trap div(0, 0)\ndiv(0, 1)");
}

#[test]
fn a_precondition_that_the_guest_itself_breaks_is_a_failure() {
    for on_error in ["fail", "record"] {
        let spec =
            format!("on_error = '{on_error}'\n[functions]\ndiv.args.b = 'it != 7 && it != 0'\nthird.args.n = 'it > 0'");
        let steps =
            Project::of_text(DIVIDER, &spec).finds("--cases 2000 --seed 1", "Parameter predicate for function div");
        assert_eq!(steps, "third(7)");
    }
}

#[test]
fn a_false_assertion_of_the_guest_is_found() {
    let project = Project::new(&root().join("specs/bank.wat"), "[functions.charge]\nargs.fee = 'it >= 0'");
    assert_eq!(project.finds("--cases 500 --seed 1", "assertion failed: a fee is small"), "charge(6)");
}

#[test]
fn a_failure_that_needs_the_guests_randomness_names_its_seed() {
    let guest = r#"(module (import "proviso:guest/host@1.0.0" "random" (func $random (result i64)))
        (func (export "roll") (result i64) (i64.rem_u (call $random) (i64.const 200))))"#;
    Project::of_text(guest, "[functions.roll]\nret = 'it != 13'").finds("--cases 5000 --seed 1", "Return predicate");
}

#[test]
fn a_hang_is_a_limit_with_its_input() {
    let guest =
        r#"(module (func (export "spin") (param $n i32) (loop (br_if 0 (i32.eq (local.get $n) (i32.const 77))))))"#;
    for (limit, error) in
        [("--fuel 1000", "the fuel limit of 1000 ran out"), ("--timeout 1s", "the timeout of 1s ran out")]
    {
        let (found, pasted, steps) = Project::of_text(guest, "[functions.spin]").paste("--cases 2000 --seed 1", limit);
        assert_eq!(found, format!("error: limit reached: {error}"));
        assert_eq!((pasted, &*steps), (found, "spin(77)"));
    }
}

#[test]
fn a_failed_case_of_a_scenario_is_printed_with_its_values() {
    let spec = "[[scenario]]\nname = 'short'\ngiven = { xs = 'list<s16>', n = 'u8' }\nwhere = 'n > 3'\n\
        steps = 'expect sum(xs) < 100 + n'";
    let project = Project::new(&guest("sink.wat"), spec);
    let steps = project.finds("--cases 500 --seed 1", "expect failed");
    assert_eq!(steps, "let xs = [104]\nlet n = 4\nexpect sum(xs) < 100 + n");
    let test = project.run("test", "");
    assert!(test.code == 1 && test.stderr.contains("let xs = [104]"), "{}", test.stderr);
    assert_eq!(test, project.run("test", ""));
}

#[test]
fn a_rare_failure_keeps_its_input() {
    let guest = r#"(module (func (export "mix") (param $n i32) (result i32)
        (i32.rem_u (i32.mul (local.get $n) (local.get $n)) (i32.const 3001))))"#;
    for on_error in ["fail", "record"] {
        let spec = format!("on_error = '{on_error}'\n[functions.mix]\nret = 'it * 3 + 1 != 3748'");
        let steps =
            Project::of_text(guest, &spec).finds("--cases 2000000 --seed 1", "Return predicate for function mix");
        assert_eq!(steps.lines().count(), 1);
    }
}
