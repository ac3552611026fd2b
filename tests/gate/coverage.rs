//! `--coverage` on guests in binary, against gcov and LCOV's own tools, and on the page.

use crate::gate::support::{Folder, Ran};
use proviso_tests::{root, skip, tool};
use std::collections::BTreeMap;
use std::process::Command;

/// The count of each line of one file.
fn lines(lcov: &str, path: &str) -> BTreeMap<u32, u64> {
    let record = lcov.lines().skip_while(|line| *line != format!("SF:{path}"));
    let counts = record.take_while(|line| *line != "end_of_record").filter_map(|line| line.strip_prefix("DA:"));
    counts.map(|text| text.split_once(',').map(|(a, b)| (a.parse().unwrap(), b.parse().unwrap())).unwrap()).collect()
}

fn fields<'a>(lcov: &'a str, key: &str) -> Vec<&'a str> {
    lcov.lines().filter_map(|line| line.strip_prefix(key)).collect()
}

/// A folder with `covered.c` and `covered.wasm` in it. `None` if the test is skipped.
fn built(flag: &str) -> Option<Folder> {
    let folder = Folder::new();
    folder.write("covered.c", std::fs::read(root().join("tests/gate/guests/covered.c")).unwrap());
    folder.write("empty.c", "int main(void) { return 0; }");
    let clang = |name: &str| folder.shell(&format!("clang --target=wasm32-wasi {flag} {name}.c -o {name}.wasm"));
    if Ran::of(&mut clang("empty")).code != 0 {
        skip("no clang with wasi-libc: run tests/toolchains");
        return None;
    }
    Ran::of(&mut clang("covered")).exits(0);
    Some(folder)
}

#[test]
fn the_lines_that_ran_are_those_of_a_native_build() {
    let (Some(folder), Some(_), Some(_)) = (built("-g"), tool("gcc"), tool("gcov")) else { return };
    folder.run("run covered.wasm --coverage out.info").exits(0);
    let lcov = folder.read("out.info");
    assert_eq!(fields(&lcov, "SF:"), ["covered.c"]);
    assert!(fields(&lcov, "FNDA:").contains(&"13,factorial"), "{lcov}");

    let native = "gcc --coverage -c covered.c && gcc --coverage covered.o && ./a.out && gcov covered.c";
    Ran::of(&mut folder.shell(native)).exits(0);
    let (ours, listing) = (lines(&lcov, "covered.c"), folder.read("covered.c.gcov"));
    let mut compared = [0, 0];
    for row in listing.lines() {
        let [count, line] = [0, 1].map(|field| row.split(':').nth(field).unwrap().trim());
        // Only gcov counts a label, and only we a closing brace.
        if let Some(own) = ours.get(&line.parse().unwrap()).filter(|_| count != "-") {
            let ran = count != "#####";
            assert_eq!(*own > 0, ran, "{row}\n{lcov}");
            compared[usize::from(ran)] += 1;
        }
    }
    assert!(compared[0] >= 8 && compared[1] >= 25, "{compared:?}");
}

#[test]
fn a_guest_with_no_lines_is_covered_by_function() {
    let Some(folder) = built("-g0") else { return };
    folder.run("run covered.wasm --coverage out.info").exits(0).complains("its coverage is by function");
    let lcov = folder.read("out.info");
    assert_eq!(fields(&lcov, "SF:"), ["covered.wasm"]);
    let calls = fields(&lcov, "FNDA:");
    assert!(calls.contains(&"0,never") && calls.contains(&"13,factorial") && !calls.contains(&"1,printf"), "{lcov}");
    assert!(calls.iter().any(|call| call.starts_with("1,") && call.ends_with("main")), "{lcov}");

    folder.run("run covered.wasm --coverage out.info --coverage-std").exits(0);
    assert!(fields(&folder.read("out.info"), "FNDA:").contains(&"1,printf"));
}

#[test]
fn lcov_merges_shards_and_genhtml_reads_them() {
    let (Some(folder), Some(_), Some(_)) = (built("-g"), tool("lcov"), tool("genhtml")) else { return };
    let run = |program: &str, arguments: &str| {
        Ran::of(Command::new(program).args(arguments.split(' ')).current_dir(folder.path(""))).exits(0)
    };
    folder.run("run covered.wasm --coverage one.info").exits(0);
    let once = lines(&folder.read("one.info"), "covered.c");
    folder.write("both.info", folder.read("one.info").repeat(2));
    run("lcov", "-a both.info -a one.info -o all.info");
    let merged = folder.read("all.info");
    assert_eq!(lines(&merged, fields(&merged, "SF:")[0]), once.iter().map(|(line, n)| (*line, 3 * n)).collect());

    let ran = once.values().filter(|count| **count > 0).count();
    run("genhtml", "--branch-coverage both.info -o pages").prints(&format!("({ran} of {} lines)", once.len()));
}

/// Its `nop` is at offset 30, its `return` at 31, and its `unreachable` at 32.
const MAPPED: &[u8] =
    b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x05\x01\x01f\0\0\x0a\x07\x01\x05\0\x01\x0f\0\x0b";

/// The three instructions are at line 1 of the second source, and at lines 3 and 4 of the first.
fn map(first: &str) -> String {
    format!(r#"{{"version": 3, "sources": ["{first}", "~lib/rt.ts"], "mappings": "8BCAA,CDEA,CACA"}}"#)
}

fn naming_its_map(url: &str) -> Vec<u8> {
    [MAPPED, &[0, url.len() as u8 + 18, 16], b"sourceMappingURL", &[url.len() as u8], url.as_bytes()].concat()
}

#[test]
fn a_source_map_gives_the_lines() {
    let (folder, command) = (Folder::new(), "run build/g.wasm --invoke f() --coverage out.info");
    let expected = BTreeMap::from([(3, 1), (4, 0)]);
    folder.write("build/g.wasm", MAPPED).write("build/g.wasm.map", map("../src/a.ts")).run(command).exits(0);
    assert_eq!(fields(&folder.read("out.info"), "SF:"), ["src/a.ts"]);
    assert_eq!(lines(&folder.read("out.info"), "src/a.ts"), expected);

    folder.write("build/g.wasm", naming_its_map("maps/own.map")).write("build/maps/own.map", map("b.ts"));
    folder.run(command).exits(0);
    assert_eq!(lines(&folder.read("out.info"), "build/maps/b.ts"), expected);
    folder.run("run build/g.wasm --invoke f() --coverage build/maps/own.map").exits(2).complains("for something else");
}

#[test]
fn a_source_map_outside_the_folder_is_not_read() {
    let folder = Folder::new();
    folder.write("build/g.wasm", naming_its_map("../other.map")).write("other.map", map("a.ts"));
    folder.run("run build/g.wasm --invoke f() --coverage out.info").exits(0).complains("by function");
    assert_eq!(fields(&folder.read("out.info"), "SF:"), ["build/g.wasm"]);
}

#[test]
fn a_damaged_source_map_is_refused() {
    let folder = Folder::new();
    let damaged = ["8BEAA", "D", "AA", "!", "g", "////////////////A"].map(|it| map("a.ts").replace("8BCAA", it));
    for text in damaged.iter().map(String::as_str).chain(["", "{}"]) {
        folder.write("g.wasm", MAPPED).write("g.wasm.map", text);
        let ran = folder.run("run g.wasm --invoke f() --coverage out.info");
        ran.exits(2).complains("cannot read the source map g.wasm.map");
    }
}

const SPEC: &str = "guest = 'g.wasm'\n[[scenario]]\nname = 's'\nsteps = 'f()'";

#[test]
fn the_page_lists_source_as_text() {
    let folder = Folder::new();
    folder.write("g.wasm", MAPPED).write("g.wasm.map", map("<b>.ts")).write("g.toml", SPEC);
    folder.write("<b>.ts", "<script>one\n\nthree\nfour").run("test g.toml --coverage out.info --html page.html");
    let page = folder.read("page.html");
    for part in [
        "&lt;b&gt;.ts</code>",
        "1 of 2 lines ran",
        "<div><i>1</i><i></i>&lt;script&gt;one</div>",
        r#"<div class="ran"><i>3</i><i>1</i>three</div>"#,
        r#"<div class="missed"><i>4</i><i>0</i>four</div>"#,
        "exports with no contract:</p><ul><li><code>f</code>",
    ] {
        assert!(page.contains(part), "no `{part}` in: {page}");
    }
}

#[test]
fn the_page_lists_no_hidden_file_and_none_from_outside() {
    let folder = Folder::new();
    folder.write("work/g.wasm", MAPPED).write("work/g.toml", SPEC);
    for path in [".env", "../notes.txt"] {
        folder.write("work/g.wasm.map", map(path)).write(&format!("work/{path}"), "private");
        Ran::of(folder.command("test g.toml --coverage out.info --html page.html").current_dir(folder.path("work")));
        let page = folder.read("work/page.html");
        assert!(page.contains("1 of 2 lines ran") && !page.contains("private"), "{page}");
    }
}

#[test]
fn the_page_has_a_failures_clause_backtrace_and_case() {
    let folder = Folder::new();
    let guest = r#"(module (func $inner (param i32) (result i32) (i32.div_u (i32.const 1) (local.get 0)))
        (func (export "f") (param $n i32) (result i32) (call $inner (local.get $n))))"#;
    folder.write("g.wat", guest).write("g.toml", "guest = 'g.wat'\n[functions.f]\nraises = ['unreachable']");
    folder.run("fuzz g.toml --seed 1 --cases 500 --html page.html").exits(1);
    let page = folder.read("page.html");
    let row = page.split("<tr ").find(|row| row.contains(r#"subject">g/f: raises<"#)).expect(&page);
    for part in ["<dt>clause</dt>", "<dt>backtrace</dt> <dd>", "inner at g.wat:1", "<dt>case</dt>", "f(0)"] {
        assert!(row.contains(part), "no `{part}` in: {row}");
    }
}
