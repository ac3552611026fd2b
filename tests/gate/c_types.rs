//! The types that a C guest's DWARF gives to signatures, and to `init`.

use crate::gate::support::{Folder, Ran};
use std::process::Command;

/// Builds `guest.wasm` from `STEM.c` for each stem, with no libc. `None` if the test is skipped.
pub(super) fn compile(folder: &Folder, target: &str, flags: &str, stems: &[&str]) -> Option<()> {
    let clang = |arguments: &str| {
        let mut clang = Command::new("clang");
        clang.arg(format!("--target={target}")).args(arguments.split_whitespace()).current_dir(folder.path(""));
        clang
    };
    let link = "-nostdlib -Wl,--no-entry -o guest.wasm";
    folder.write("empty.c", "");
    if !clang(&format!("{link} empty.c")).output().is_ok_and(|output| output.status.success()) {
        proviso_tests::skip("no clang for wasm: run tests/toolchains");
        return None;
    }
    let files = |extension: &str| stems.iter().map(|stem| format!(" {stem}.{extension}")).collect::<String>();
    // Asked to optimise as it links, clang runs any wasm-opt that is installed, which drops the DWARF.
    Ran::of(&mut clang(&format!("-c -mbulk-memory -fno-builtin {flags} {}", files("c")))).exits(0);
    Ran::of(&mut clang(&format!("{link} {}", files("o")))).exits(0);
    Some(())
}

fn shapes(flags: &str) -> Option<Folder> {
    let folder = Folder::new();
    folder.write("shapes.c", include_str!("guests/shapes.c"));
    compile(&folder, "wasm32", flags, &["shapes"]).map(|()| folder)
}

const BY_NAME: &str = r#"
guest = "guest.wasm"
memory.alloc = "malloc(size)"
functions.area = { signature = "(r: *rect) -> s32", fn = "r.corner != NONE ==> ret == r.w * r.h" }
functions.flip = { signature = "(p: point) -> `struct point`", fn = "ret.x == p.y" }
functions.first.signature = "(l: *`struct list`) -> s32"

[[scenario]]
name = "values"
steps = '''
expect area({'at': {'x': 0, 'y': 0}, 'w': 2, 'h': 3, 'corner': ROUND, 'tag': b'abc'}) == 6
expect flip({'x': 1, 'y': 2}) == {'x': 2, 'y': 1}
expect first({'head': {'value': 7, 'next': 0}, 'name': 0, 'user': 0, 'count': 1}) == 8
expect first({'head': null, 'name': 0, 'user': 0, 'count': 1}) == -1
expect [SQUARE, ROUND, NONE] == [0, 5, -1]
'''
"#;

#[test]
fn a_signature_names_the_guest_s_types() {
    for flags in ["-gdwarf-4 -O0", "-gdwarf-5 -O2"] {
        let Some(folder) = shapes(flags) else { return };
        folder.write("spec.toml", BY_NAME).run("test spec.toml").exits(0);
        // With no signature, a pointer is still a number.
        folder.run("run guest.wasm --invoke 'area(0)'").exits(0).prints("0\n");
    }
}

#[test]
fn what_cannot_be_read_exactly_is_refused_by_name() {
    let Some(folder) = shapes("-g") else { return };
    for (name, why) in [
        ("flags", "has a field `low` that is a bit-field"),
        ("either", "is a union"),
        ("tagged", "has a field `value` that is a union"),
        ("tail", "has a field `items` that is an array of no fixed length"),
        ("wide", "has a field `x` that is `long double`"),
        ("padded", "holds one number, and is not passed as that number"),
        ("hidden", "is declared and never defined"),
    ] {
        folder.write("spec.toml", format!("guest = 'guest.wasm'\nfunctions.area.signature = '(p: *{name}) -> s32'"));
        folder.run("check spec.toml").exits(2).complains(&format!("the guest's `{name}` cannot be used: it {why}"));
    }
}

#[test]
fn files_that_disagree_on_a_name_leave_it_unusable() {
    let folder = Folder::new();
    let file = |field: &str, value: u8, function: &str| {
        format!(
            "struct own {{ {field} x, y; }}; struct same {{ int x, y; }}; enum kind {{ KIND = {value} }};
            __attribute__((export_name(\"{function}\"))) int {function}(struct own *a, struct same *b, enum kind c) {{ return 0; }}"
        )
    };
    folder.write("a.c", file("int", 1, "f")).write("b.c", file("char", 2, "g"));
    let Some(()) = compile(&folder, "wasm32", "-g", &["a", "b"]) else { return };
    let check = |contract: &str| {
        folder.write("spec.toml", format!("guest = 'guest.wasm'\n[functions.f]\n{contract}")).run("check spec.toml")
    };
    check("signature = '(a: ptr, b: *same, c: u32) -> s32'").exits(0);
    check("signature = '(a: *own, b: ptr, c: u32) -> s32'").exits(2).complains("several different types");
    check("requires = 'c == KIND'").exits(2).complains("`KIND`");
}

#[test]
fn init_gives_value_signatures_and_says_what_it_guessed() {
    let Some(folder) = shapes("-g -O1") else { return };
    let mut starter = folder.run("init guest.wasm").exits(0);
    for expected in [
        "(r: *rect) -> s32",
        "(p: point) -> point",
        "(r: inout rect, to: corner)",
        "(l: *`struct list`) -> s32",
        "(items: list<s32>) -> s32",
        "`count` is taken for the number of items in `items`",
        "(text: cstr) -> s32",
        "(w: s32) -> handle<image>",
        "(i: owned handle<image>)",
        "(h: handle<hidden>) -> s32",
        "(a: ptr, b: ptr, c: ptr, d: ptr, e: ptr) -> s32",
    ] {
        starter = starter.prints(expected);
    }
    let steps = "let i = image_open(3); image_width(i); image_close(i); total([1, 2]); flip({\"x\": 1, \"y\": 2}).x";
    folder.write("starter.toml", starter.stdout).run("check starter.toml").exits(0);
    folder.run(&format!("run --spec starter.toml --invoke '{steps}'")).exits(0).prints("3\n3\n2\n");
}
