//! Guests whose functions call each other, trap and throw, with whole contracts that are false now and then.

use super::Random;
use std::fmt::Write;

pub(super) const FUNCTIONS: usize = 5;
pub(super) const MEMORY_BYTES: usize = 1 << 16;

/// Each function takes a number, how many calls may still be nested, and a buffer.
const TYPE: &str = "(param $a i32) (param $d i32) (param $p i32) (param $n i32) (result i32)";
const NESTED_ARGUMENTS: &str =
    "(i32.add (local.get $a) (i32.const 3)) (i32.sub (local.get $d) (i32.const 1)) (local.get $p) (local.get $n)";

const RESULTS: [&str; 4] = [
    "(i32.add (local.get $a) (local.get $r))",
    "(i32.and (i32.add (local.get $n) (local.get $r)) (i32.const 255))",
    "(i32.rem_u (i32.mul (local.get $a) (i32.const 7)) (i32.const 270))",
    "(return (local.get $a)) (i32.const 0)",
];
const TRAPS: [&str; 3] =
    ["(unreachable)", "(drop (i32.div_u (local.get $a) (i32.const 0)))", "(drop (i32.load (i32.const -4)))"];

/// The keys of a contract, each with what it can say. Those after the `|` cannot be woven, or not always.
const KEYS: [(&str, &[&str]); 6] = [
    (
        "requires",
        &[
            "'a % 23 != 5'",
            "['d >= 0', 'a + d != 40']",
            "'total % 31 != 30'",
            "'100 / (a - 9) != 77'",
            "|",
            "'string(a) != \"17\"'",
        ],
    ),
    (
        "fn",
        &[
            "'ret % 19 != 4'",
            "['ret >= 0 || a < 0', 'total >= old(total)', 'ret != 12']",
            "'mem.u8(64) == old(mem.u8(64)) || a % 3 != 0'",
            "'old(100 / (a - 11)) != ret'",
            "|",
            "'size(data) != ret'",
            "'size(data) == 0 || a % 4 != 1 || data != data.slice(0, 1)'",
            "['ret != 21', 'string(ret) != \"33\"', 'ret != 34']",
        ],
    ),
    ("sometimes", &["'ret > a'", "{ odd = 'odd(ret)', rare = 'a == 50', none = 'ret / (a - 2) > 1' }"]),
    (
        "before",
        &[
            "'total = total + 1'",
            "'let was = total; if a % 2 == 0 { total = total + d; flag = !flag }'",
            "'total = total + 2; expect total % 37 != 0'",
            "|",
            "'seen[a % 4] = d; total = total + size(seen)'",
        ],
    ),
    (
        "after",
        &[
            "'total = total + ret % 3; mean = (mean + double(ret)) / 2.0'",
            "'flag = !flag; total = total + 1; expect ret % 29 != 7 || flag'",
            "'total = total + 1; total = total + 10 / (ret - 8) * 0'",
        ],
    ),
    (
        "raises",
        &[
            "[]",
            "[]",
            "|",
            "['unreachable', 'exception']",
            "{ unreachable = 'a % 2 == 0', integer_divide_by_zero = 'size(data) > 3' }",
        ],
    ),
];

pub(super) struct Generator {
    random: Random,
    is_weavable: bool,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Generator {
        Generator { random: Random(seed), is_weavable: seed.is_multiple_of(2) }
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.random.next() % bound as u64) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(super) fn guest(&mut self) -> String {
        let (throws, tail_calls) = (self.below(3) == 0, self.below(6) == 0);
        let mut guest =
            format!("(module (type $t (func {TYPE})) (import \"env\" \"echo\" (func $f{FUNCTIONS} (type $t)))\n");
        guest += "(memory (export \"memory\") 1) (table funcref (elem $f0 $f1 $f2 $f3 $f4 $f5))\n";
        guest += if throws { "(tag $oops (export \"oops\"))\n" } else { "" };
        for index in 0..FUNCTIONS {
            let body: String = (0..self.below(4)).map(|_| self.statement(throws, tail_calls)).collect();
            // Past this size, a body is called and not inlined.
            let padding = "nop ".repeat(self.pick(&[0, 0, 300]));
            let result = self.pick(&RESULTS);
            _ = writeln!(
                guest,
                "(func $f{index} (export \"f{index}\") {TYPE} (local $r i32) {padding}{body} {result})"
            );
        }
        guest + ")"
    }

    fn statement(&mut self, throws: bool, tail_calls: bool) -> String {
        let (modulus, callee) = (5 + self.below(12), self.below(FUNCTIONS + 1));
        let sometimes =
            |what: &str| format!("(if (i32.eqz (i32.rem_u (local.get $a) (i32.const {modulus}))) (then {what}))");
        let nested = |what: String| format!("(if (i32.gt_s (local.get $d) (i32.const 0)) (then {what}))");
        let call = format!("(local.set $r (call $f{callee} {NESTED_ARGUMENTS}))");
        match self.below(10) {
            0 => sometimes(self.pick(&TRAPS)),
            1 if throws => sometimes("(throw $oops)"),
            2 if throws => nested(format!("(block $caught (try_table (catch_all $caught) {call}))")),
            3 | 4 if tail_calls => nested(format!("(return_call $f{callee} {NESTED_ARGUMENTS})")),
            1 | 3 => "(if (local.get $n) (then (i32.store8 (i32.add (local.get $p) (i32.shr_u (local.get $n) (i32.const 1))) (i32.add (i32.const 65) (i32.and (local.get $a) (i32.const 15))))))".to_owned(),
            4 => "(i32.store8 (i32.const 64) (i32.and (local.get $a) (i32.const 127)))".to_owned(),
            5 => "(local.set $a (i32.add (local.get $a) (i32.const 1)))".to_owned(),
            6 => nested(format!("(local.set $r (call_indirect (type $t) {NESTED_ARGUMENTS} (i32.const {callee})))")),
            _ => nested(call),
        }
    }

    pub(super) fn spec(&mut self) -> String {
        let mut spec = format!("on_error = '{}'\n", self.pick(&["fail", "record"]));
        spec += "[state]\ntotal = 'int'\nflag = 'bool'\nmean = 'double'\nseen = 'map<int, int>'\n";
        let mut waivers = String::from("[waive]\n");
        for index in 0..=FUNCTIONS {
            let (table, label) = match index {
                FUNCTIONS => ("imports.'env.echo'".to_owned(), "import env.echo".to_owned()),
                _ => (format!("functions.f{index}"), format!("f{index}")),
            };
            let (a, data) =
                (self.pick(&["s32", "s32", "u8", "s16", "low u8"]), self.pick(&["bytes", "bytes", "string"]));
            let result = self.pick(&["s32", "s32", "u32", "u8"]);
            _ = writeln!(spec, "[{table}]\nsignature = '(a: {a}, d: s32, data: {data}) -> {result}'");
            spec += self.pick(&["", "", "", "", "on_error = 'record'\n"]);
            if index < FUNCTIONS && self.below(8) == 0 {
                spec += "calls = 'boundary'\n";
            }
            for (key, texts) in KEYS {
                let weavable = texts.iter().position(|text| *text == "|").filter(|_| self.is_weavable);
                let text = self.pick(&texts[..weavable.unwrap_or(texts.len())]);
                if text == "|" || self.below(5) < 2 || (text.contains("slice") && data == "string") {
                    continue;
                }
                _ = writeln!(spec, "{key} = {text}");
                if (text.starts_with('\'') || key == "raises") && self.below(8) == 0 {
                    _ = writeln!(waivers, "'{label}: {key}' = 'known'");
                }
            }
        }
        spec + &waivers
    }

    /// A function, and its arguments.
    pub(super) fn call(&mut self) -> (usize, [i32; 4]) {
        let a = if self.below(30) == 0 { self.pick(&[-1, 256, 40_000, i32::MAX]) } else { self.below(64) as i32 };
        let length = self.pick(&[0, 1, 4, 16, 17, 33, 160, 164, 165, 400, 5000]);
        let address = match self.below(20) {
            0 => MEMORY_BYTES - length + self.pick(&[0, 0, 1]),
            _ => 128 + self.below(512),
        };
        (self.below(FUNCTIONS), [a, self.below(4) as i32, address as i32, length as i32])
    }
}
