//! Narrow preconditions are met by construction.

use crate::fuzz::support::{Project, guest, property};

const CASES: u64 = 300;

/// Fails if more inputs were discarded than used.
fn is_met_by_construction(project: &Project) {
    let (_, said) = project.holds(&format!("--cases {CASES} --seed 1"));
    let tally =
        said.lines().find_map(|line| line.strip_suffix(" discarded")?.split_once(&format!(": {CASES} cases, ")));
    let discarded: u64 = tally.unwrap_or_else(|| panic!("{said}")).1.replace(',', "").parse().unwrap();
    assert!(discarded < CASES, "{}\n{said}", std::fs::read_to_string(project.path("s.toml")).unwrap());
}

fn sink(function: &str, signature: &str, rest: &str) -> Project {
    let memory = "[memory]\nalloc = 'malloc(size)'\nfree = 'free(ptr)'";
    Project::new(&guest("sink.wat"), &format!("{memory}\n[functions.{function}]\nsignature = '{signature}'\n{rest}"))
}

#[test]
fn the_preconditions_of_core_functions() {
    let (two, three, wide) =
        (("two", "(a: u32, b: u32)"), ("three", "(a: u32, b: u32, c: u32)"), ("wide", "(a: s64, b: s64)"));
    let (text, data) = (("two", "(s: string)"), ("three", "(n: u32, d: bytes)"));
    for ((function, signature), condition) in [
        (two, "a > 1000 * 1000 * 7 && a <= 1000 * 1000 * 7 + 3 && b in [12345678, 87654321]"),
        (two, "a + 5 == b && b in range(3000000, 3000010)"),
        (two, "a % 4099 == 17 && (b & 4095) == 0 && b > 0"),
        (two, "a > 1300000 && b > 0 && a + b <= mem.size"),
        (two, "a > 100 && a < 1000 && b > 100 && a * b <= 200000"),
        (two, "(a == 123456 || a == 654321) && (a == 123456 ==> b == a * 3)"),
        (two, "a > 1200000 && size(mem.bytes(a, b)) >= 0"),
        (three, "a <= b && b <= c && c - a < 3 && a > 99999"),
        (wide, "abs(a) < 5 && !(b < -9000000000 || b > -8999999990)"),
        (("real", "(x: f64, y: f32)"), "x > 1e10 && x < 1.0001e10 && y >= -0.26 && y < -0.25"),
        (text, r"s.matches('^[A-Z]{3}-\\d{4}(x|yz)?$')"),
        (text, "s.matches('^[a-f]+$') && size(s) == 40"),
        (text, "s.startsWith('GET /') && s.endsWith('.html') && s.contains('?q=') && size(s) < 20 && ascii(s)"),
        (text, "s in ['north', 'south']"),
        (data, "n == crc32(d) && size(d) > 3"),
        (data, "n == size(d) && size(d) % 16 == 0 && n > 1000 && n < 2000"),
        (data, "size(d) == 30 && d.all(b, b >= 48 && b <= 57 || b == 200)"),
        (data, "size(d) == 20 && sorted(d) && unique(d)"),
        (data, "size(d) > 30 && utf8(d) && d[0] == 35 && d.ptr >= 64"),
    ] {
        is_met_by_construction(&sink(function, signature, &format!("requires = '''{condition}'''")));
    }
}

#[test]
fn the_preconditions_of_a_component() {
    let spec = r#"[functions.take.args]
        span = "it.low_end > 5000000 && it.high_end == it.low_end + 9"
        shape = "has(it.line) && it.line == 4242"
        colour = "it == 'dark-blue'"
        limit = "it != null && it > 250"
        names = "size(it) == 5 && it.all(name, name.matches('^[a-z]{3}$'))"
        pair = "it[0] == 955 && it[1]""#;
    is_met_by_construction(&Project::new(&guest("shapes.wat"), spec));
}

#[test]
fn boundaries_constants_and_sometimes_clauses_are_aimed_at() {
    let goals = "sometimes = { least = 'a + 1 == -2147483647', most = 'a / 2 == 1073741823', \
        named = '(a ^ 918273645) == 0', related = 'b == a + 1234567 && a > 5' }";
    let (report, _) = sink("two", "(a: s32, b: s32)", goals).holds("--cases 3000 --seed 1");
    for goal in ["least", "most", "named", "related"] {
        assert_eq!(property(&report, &format!("s/two: sometimes.{goal}"))["status"], "passed", "{goal}");
    }
}

#[test]
fn a_buffer_is_no_size_that_the_allocator_refuses() {
    let project = sink("two", "(d: bytes)", "[functions.malloc]\nargs.size = 'it > 0 && it < 12'");
    let (report, said) = project.holds("--cases 500 --seed 1");
    assert_eq!(property(&report, "s/malloc: args.size")["status"], "passed");
    assert!(said.contains("`malloc` cannot be driven"), "{said}");
}
