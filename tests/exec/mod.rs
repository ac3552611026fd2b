//! `proviso exec`, on Node scripts of our own. `packages/run` tries published ones.

mod boundary;
mod gate;
mod memory;
mod npm;

use proviso_tests::{Folder, Ran, tool};

const DOUBLE: &str = "[functions.double]\nsignature = '(x: s32) -> s32'\nfn = 'ret == 2 * x'\n";

/// Gives a script `guest`, the exports of an instance whose import calls `ask`, and `bytes()`, its memory.
const PRELUDE: &str = r#"const assert = require("node:assert");
let ask = (n) => n;
const compiled = new WebAssembly.Module(require("node:fs").readFileSync("guest.wasm"));
const imports = { env: { ask: (n) => ask(n), base: 100 } };
const guest = new WebAssembly.Instance(compiled, imports).exports;
const bytes = () => new Uint8Array(guest.memory.buffer);
"#;

/// With `guest.wasm`, `s.toml` and `t.cjs`. `None` if the test is skipped.
fn project(spec: &str, script: &str) -> Option<Folder> {
    tool("node")?;
    let folder = Folder::new();
    folder.write("guest.wasm", wat::parse_str(include_str!("guest.wat")).unwrap());
    folder.write("s.toml", format!("guest = 'guest.wasm'\n{spec}")).write("t.cjs", format!("{PRELUDE}{script}"));
    Some(folder)
}

/// It also sees that no recording is left in the temporary folder.
fn exec(folder: &Folder, arguments: &str) -> Ran {
    let temporary = folder.path("temporary files");
    std::fs::create_dir_all(&temporary).unwrap();
    let ran = Ran::of(folder.command(&format!("exec {arguments}")).env("TMPDIR", &temporary));
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
    ran
}

fn check(spec: &str, script: &str) -> Option<Ran> {
    Some(exec(&project(spec, script)?, "--spec s.toml -- node t.cjs"))
}
