//! All that JavaScript can do to an instance is replayed, and JavaScript sees no difference.

use super::{DOUBLE, check, exec, project};

#[test]
fn every_way_across_the_boundary_replays() {
    let script = r#"
        assert.deepEqual(Object.keys(guest), WebAssembly.Module.exports(compiled).map((it) => it.name));
        assert.equal(guest.double("4"), 8);
        assert.equal(guest.load(16), 5);
        bytes()[16] = 0;
        assert.equal(guest.load(16), 0);
        guest.bias.value = 20;
        assert.equal(guest.settings(), 121);
        assert.deepEqual(guest.mix(-1n, 0.5, NaN), [NaN, 0.5, -1n]);
        guest.memory.grow(2);
        bytes()[150000] = 9;
        assert.equal(guest.load(150000), 9);
        assert.throws(() => guest.load(3 << 16), /memory access out of bounds/);

        ask = (n) => { bytes()[n] = guest.double(3); return { valueOf: () => 1 }; };
        assert.equal(guest.relay(500), 7);
        ask = () => { assert.throws(() => guest.divide(1, 0), WebAssembly.RuntimeError); throw new RangeError("no"); };
        assert.throws(() => guest.relay(500), RangeError);

        assert.equal(guest.functions.get(0)(10), 5);
        const other = new WebAssembly.Instance(compiled, imports).exports;
        guest.functions.set(1, other.double);
        assert.equal(guest.functions.get(1), other.double);
        guest.functions.grow(1, guest.quadruple);
        assert.deepEqual([0, 1, 2].map((index) => guest.apply(index, 8)), [4, 16, 32]);
        for (const value of [null, undefined, 1.5, "é", {}]) {
          assert.equal(guest.same(value), value);
          guest.objects.set(0, value);
          assert.equal(guest.is_empty(0), value === null);
        }
        ask = () => process.exit(0);
        guest.relay(0);
    "#;
    let Some(folder) = project(DOUBLE, script) else { return };
    let ran = exec(&folder, "--spec s.toml --format json -- node t.cjs").exits(0);
    assert_eq!(ran.property("s/double: fn")["counts"]["true"], 5);
    assert!(!folder.path(".proviso").exists());
}

#[test]
fn every_kind_of_check_is_made() {
    let spec = format!(
        "invariant = 'global.bias < 10'\n{DOUBLE}
        [functions.divide]\nraises = []
        [internal.halve]\nargs.arg0 = 'even(it)'
        [imports.'env.ask']\nret = 'it >= 0'\nstub = 'return 0'
        [functions.same]\nsignature = '(value: js) -> js'\nrequires = \"value != 'secret'\""
    );
    let script = r#"guest.quadruple(13); assert.throws(() => guest.divide(1, 0)); guest.functions.get(0)(3);
        ask = () => -1; guest.relay(0); guest.same("secret"); guest.bias.value = 10; guest.settings();"#;
    let Some(mut ran) = check(&spec, script) else { return };
    for id in [
        "double: fn",
        "divide: raises",
        "internal halve: args.arg0",
        "import env.ask: ret",
        "same: requires",
        "invariant",
    ] {
        ran = ran.exits(1).prints(&format!("failed: s/{id}\n"));
    }
    assert!(!ran.complains("call: quadruple(13)").stderr.contains("diverged"));
}

#[test]
fn a_dynamic_library_can_share_the_table_the_memory_and_a_global() {
    let library = r#"(module
        (import "main" "functions" (table 2 funcref)) (import "main" "memory" (memory 1))
        (import "main" "bias" (global (mut i32))) (import "main" "settings" (func $settings (result i32)))
        (elem (i32.const 1) func $plug)
        (func $plug (param i32) (result i32)
          (global.set 0 (local.get 0)) (i32.store8 (i32.const 70) (local.get 0)) (call $settings)))"#;
    let script = r#"new WebAssembly.Instance(new WebAssembly.Module(require("node:fs").readFileSync("library.wasm")), { main: guest });
        assert.deepEqual([guest.apply(1, 3), guest.load(70), guest.double(1)], [104, 3, 2]);"#;
    let Some(folder) = project(DOUBLE, script) else { return };
    exec(folder.write("library.wasm", wat::parse_str(library).unwrap()), "--spec s.toml -- node t.cjs").exits(0);
}

#[test]
fn a_clause_on_an_object_does_not_pass() {
    let spec = "[functions.same]\nsignature = '(value: js) -> js'\nrequires = \"kind(value) != 'map'\"";
    let Some(ran) = check(spec, "guest.same({});") else { return };
    ran.exits(1).complains("does not record objects");
}

#[test]
fn setup_gives_the_state_and_drives_nothing() {
    let spec = "setup = '''\ndivide(1, 0)\nlet one = double(1)\nlimit = 2 * one\n'''\n[state]\nlimit = 'int'\n\
        [functions.quadruple]\nrequires = 'arg0 <= limit'";
    let Some(ran) = check(spec, "guest.quadruple(4);") else { return };
    ran.exits(0);
    check(spec, "guest.quadruple(5);").unwrap().exits(1).complains("5 is not less or equal to 4");
}

#[test]
fn no_worker_child_context_or_way_to_compile_goes_unchecked() {
    let script = r#"
        const { Worker } = require("node:worker_threads");
        const { execFileSync, spawn } = require("node:child_process");
        const use = "new WebAssembly.Instance(compiled, { env: { ask() {}, base: 0 } }).exports.double(1)";
        const read = "const compiled = new WebAssembly.Module(require('fs').readFileSync('guest.wasm'));";
        const inWorker = `const compiled = require("node:worker_threads").workerData; ${use}`;
        for (const more of [{}, { env: {} }, { execArgv: [] }]) new Worker(inWorker, { eval: true, workerData: compiled, ...more });
        execFileSync(process.execPath, ["-e", read + use], { env: {} });
        spawn(process.execPath, ["-e", read + use], { env: { NODE_OPTIONS: "--no-warnings" } });
        require("node:vm").runInNewContext(read + use, { require });
        const source = require("node:fs").readFileSync("guest.wasm");
        const response = () => new Response(source, { headers: { "content-type": "application/wasm" } });
        const ways = [
          WebAssembly.instantiate(source, imports).then((it) => it.instance),
          WebAssembly.instantiateStreaming(response(), imports).then((it) => it.instance),
          WebAssembly.compile(source).then((it) => WebAssembly.instantiate(it, imports)),
          WebAssembly.compileStreaming(response()).then((it) => new WebAssembly.Instance(it, imports)),
        ];
        for (const way of ways) way.then((instance) => instance instanceof WebAssembly.Instance && instance.exports.double(1));
        process.on("exit", () => new WebAssembly.Instance(compiled, imports).exports.double(1));
    "#;
    let Some(folder) = project(DOUBLE, script) else { return };
    let ran = exec(&folder, "--spec s.toml --format json -- node t.cjs").exits(0);
    assert_eq!(ran.property("s/double: fn")["counts"]["true"], 11);
}

#[test]
fn what_a_guest_carries_is_checked_with_no_spec() {
    let guest = r#"(module
        (import "proviso:guest/host@1.0.0" "hit" (func $hit (param i32 i32 i32 i32 i32)))
        (import "proviso:guest/host@1.0.0" "random" (func $random (result i64)))
        (memory 1)
        (@custom "proviso.catalog" "1\00Always\00\00m\00\00\00\00\00\00")
        (data (i32.const 0) "1\00Always\00\00m\00\00\00\00\00\00")
        (func (export "f") (param i32) (result i64)
          (call $hit (i32.const 0) (i32.const 17) (local.get 0) (i32.const 0) (i32.const 0)) (call $random)))"#;
    let script = r#"import { readFileSync } from "node:fs"; import { createRequire } from "node:module";
        import * as host from "proviso:guest/host@1.0.0";
        const name = "proviso:guest/host@1.0.0";
        for (const imports of [{ [name]: host }, { [name]: createRequire(import.meta.url)(name) }, undefined]) {
          (await WebAssembly.instantiate(readFileSync("g.wasm"), imports)).instance.exports.f(process.argv[2]);
        }"#;
    let Some(folder) = project("", "") else { return };
    folder.write("g.wasm", wat::parse_str(guest).unwrap()).write("t.mjs", script);
    exec(&folder, "-- node t.mjs 1").exits(0).prints("properties: 1 passed");
    let ran = exec(&folder, "-- node t.mjs 0").exits(1).complains("Always assertion failed: m").complains("t.mjs:5");
    let replay = ran.stderr.lines().find_map(|line| line.split_once("replay: proviso exec ")).unwrap().1;
    exec(&folder, replay).exits(1).prints("failed: m");
    exec(&folder, "-- node t.cjs").exits(1).complains("no guest that carries assertions or contracts was loaded");
}
