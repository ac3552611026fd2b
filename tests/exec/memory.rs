//! The replay has every byte that JavaScript wrote, wherever the guest or a check reads it.

use super::{check, exec, project};
use std::fmt::Write;

/// The guest never reads these bytes, so only the checks' own reads can have them recorded.
#[test]
fn a_check_sees_what_the_guest_never_reads() {
    let write = "const words = new Uint32Array(guest.memory.buffer); words.set([30000, 3], 5000); \
        bytes().set([1, 2, 3], 30000); bytes()[40000] = 7; guest.ignore(20000, 1);";
    for (signature, clause) in [
        ("(data: bytes)", "data[0] != 0x30"),
        ("(text: cstr, n: u32)", "size(text) != 2"),
        ("(texts: list<bytes>)", "size(texts[0]) != 3 || texts[0][2] != 3"),
        ("(p: *pair, n: u32)", "size(p.data) != 3 || p.data[2] != 3"),
        ("(p: ptr, n: u32)", "mem.u8(mem.u32(p) + 2 * n) != 3"),
        ("(p: ptr, n: u32)", "!leads_to(p, 3)"),
        ("(p: ptr, n: u32)", "range(0, n).all(i, mem.u8(40000 + i) != 7)"),
        ("(p: ptr, n: u32)", "first() != 7"),
    ] {
        for key in ["requires", "fn"] {
            let spec = format!(
                "[types]\npair = '{{ data: bytes }}'\n[predicates]\n'leads_to(q, b)' = 'mem.u8(mem.u32(q) + 2) == b'\n\
                [functions.first]\npure = true\n[functions.ignore]\nsignature = '{signature}'\n{key} = '{clause}'"
            );
            let Some(ran) = check(&spec, write) else { return };
            ran.exits(1).prints(&format!("failed: s/ignore: {key}"));
        }
    }
    check("invariant = 'mem.u8(40000) != 7'", write).unwrap().exits(1).prints("failed: s/invariant");
    let spec = "[functions.divide]\nraises = { integer_divide_by_zero = 'mem.u8(arg0) == 0' }";
    check(spec, "bytes()[900] = 1; assert.throws(() => guest.divide(900, 0));")
        .unwrap()
        .exits(1)
        .prints("failed: s/divide: raises");
}

struct Generator {
    state: u64,
    text: String,
}

impl Generator {
    fn below(&mut self, bound: u64) -> u64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) % bound
    }

    fn address(&mut self) -> String {
        let (local, near) = (self.below(2), self.below(300));
        match self.below(4) {
            0 => format!("(i32.const {})", near * 9),
            1 => format!("(i32.add (local.get {local}) (i32.const {}))", near as i64 - 150),
            _ => format!("(local.get {local})"),
        }
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..2 + self.below(7) {
            let (at, other, offset, local) = (self.address(), self.address(), self.below(400), self.below(2));
            let mix =
                |value: String| format!("(local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31)) {value}))");
            let pointer = "(i32.add (i32.const 200) (i32.and (i32.wrap_i64 (local.get $sum)) (i32.const 4095)))";
            let odd = "(i32.and (i32.wrap_i64 (local.get $sum)) (i32.const 4))";
            let statement = match self.below(if depth < 2 { 15 } else { 12 }) {
                0..=2 => mix(format!("(i64.load offset={offset} {at})")),
                3 => mix(format!("(i64x2.extract_lane 1 (v128.load offset={offset} {at}))")),
                4 => mix(format!(
                    "(i64x2.extract_lane 0 (v128.load64_lane offset={offset} 0 {at} (v128.const i64x2 0 0)))"
                )),
                5 => format!("(i64.store offset={offset} {at} (local.get $sum))"),
                6 => format!("(i64.store8 offset={offset} {at} (i64.load (local.tee {local} {pointer})))"),
                7 => format!("(local.set {local} {pointer})"),
                8 => format!("(memory.copy {at} {other} (i32.const {}))", 2 * offset),
                9 => format!("(memory.fill {at} (i32.const 1) (i32.const {offset}))"),
                10 => "(call $scribble)".to_owned(),
                11 => format!("(br_if {} {odd})", if depth == 0 { "$out" } else { "$inner" }),
                kind => {
                    match kind {
                        12 => write!(self.text, "{odd} if $inner "),
                        13 => write!(self.text, "block $inner "),
                        _ => write!(self.text, "(local.set $left{depth} (i32.const 3)) loop $again block $inner "),
                    }
                    .unwrap();
                    self.statements(depth + 1);
                    if kind == 12 {
                        self.text += "else ";
                        self.statements(depth + 1);
                    }
                    let again = format!("(local.tee $left{depth} (i32.sub (local.get $left{depth}) (i32.const 1)))");
                    if kind == 14 { format!("end (br_if $again {again}) end") } else { "end".to_owned() }
                }
            };
            writeln!(self.text, "{statement}").unwrap();
        }
    }
}

/// Each function gives a sum of all that it read, so a byte that the recorder missed makes the replay diverge.
#[test]
fn generated_guests_replay_while_javascript_overwrites_their_memory() {
    let mut generator = Generator { state: 1, text: String::new() };
    for number in 0..200 {
        let locals = "(local $sum i64) (local $left0 i32) (local $left1 i32)";
        write!(generator.text, "(func (export \"f{number}\") (param i32 i32) (result i64) {locals} block $out ")
            .unwrap();
        generator.statements(0);
        generator.text += "end (local.get $sum))\n";
    }
    let guest = format!(
        r#"(module (import "env" "scribble" (func $scribble)) (import "env" "memory" (memory 1)) {})"#,
        generator.text
    );
    let script = r#"
        let state = 1;
        const below = (bound) => (state = (Math.imul(state, 1103515245) + 12345) >>> 0, (state >>> 8) % bound);
        const memory = new WebAssembly.Memory({ initial: 1 });
        const scribble = () => new Uint8Array(memory.buffer, 0, 6000).forEach((_, at, all) => { all[at] = below(256); });
        scribble();
        const compiled = new WebAssembly.Module(require("node:fs").readFileSync("guest.wasm"));
        const functions = Object.values(new WebAssembly.Instance(compiled, { env: { memory, scribble } }).exports);
        let total = 0n;
        for (let call = 0; call < 3000; call++) {
          if (call % 3) scribble();
          total ^= functions[call % functions.length](200 + below(4000), 200 + below(4000));
        }
        console.log(total);"#;
    let Some(folder) = project("[functions.'*']\nraises = []", "") else { return };
    folder.write("guest.wasm", wat::parse_str(guest).unwrap()).write("t.cjs", script);
    let plain = proviso_tests::Ran::of(&mut folder.shell("node t.cjs")).exits(0).stdout;
    exec(&folder, "--spec s.toml -- node t.cjs").exits(0).prints(&plain).prints("properties: 200 passed");
}
