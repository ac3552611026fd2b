//! A fault of each kind, in each language and at each level of optimisation.

use std::path::PathBuf;

use proviso_tests::{Folder, Ran, root};

use super::{clang, failures, scenario};
use crate::sdk::toolchain::{BARE, has_target, rust_tool};

/// A step, the check that it breaks, and what is said of it.
const FAULTS: [(&str, &str, &str); 12] = [
    ("writes_one_past(13)", "bounds", "up to 1 byte past the end of a block of 13 bytes"),
    ("fills_one_past(100)", "bounds", "up to 1 byte past the end of a block of 100 bytes"),
    ("stores_a_vector_past(40)", "bounds", "up to 1 byte past the end of a block of 40 bytes"),
    ("reads_after_free(24)", "bounds", "at offset 1 of a freed block of 24 bytes"),
    ("reads_past_input(b'abcde')", "bounds", "up to 1 byte past the end of a block of 5 bytes"),
    ("frees_twice(24)", "free", "is freed a second time"),
    ("frees_the_middle(32)", "free", "at offset 8 of a block of 32 bytes"),
    ("loses_a_block(24)", "leak", "nothing reaches the block of 24 bytes"),
    ("keeps_everything(24)", "leak", "the heap grows as these steps repeat"),
    ("expect trap traps_in_a_frame(1)", "stack", "bytes of the stack are lost"),
    ("recurses(1000)", "stack", "the stack runs"),
    ("returns_unwritten(40)", "stale", "depends on freed or unwritten memory"),
];

fn source(name: &str) -> PathBuf {
    root().join("tests/memory/guests").join(name)
}

/// `trapping` is a step whose fault the guest's own assertion meets first.
#[track_caller]
fn names_every_fault(folder: &Folder, trapping: Option<&str>) {
    let mut spec = std::fs::read_to_string(source("faults.toml")).unwrap();
    spec.extend(FAULTS.map(|(step, ..)| scenario(step, step)));
    spec += &scenario("sound", "for n in range(0, 40) { expect is_sound(repeat(b'a', n)) == n }");
    let ran = folder.write("faults.toml", spec).run("test faults.toml --guest guest.wasm --format json").exits(1);
    let failures = failures(&ran);
    let said = |name| &failures.iter().find(|(own, _)| own == name).unwrap().1;
    assert_eq!(said("sound"), "");
    for (step, check, message) in FAULTS {
        let message = if trapping == Some(step) { "the guest trapped" } else { message };
        let function = step.trim_start_matches("expect trap ").split('(').next().unwrap();
        let is_named = [format!(": {function} "), format!("`{function}`")].iter().any(|it| said(step).contains(it));
        assert!(said(step).contains(message) && is_named, "{step}: {}", said(step));
        assert_eq!(ran.property(&format!("faults/memory: {check}"))["status"], "failed");
    }
    for step in ["reads_after_free(24)", "frees_twice(24)"] {
        assert!(said(step).contains("\"allocated\":") && said(step).contains("\"freed\":"), "{}", said(step));
    }
}

/// It is linked apart, since clang would otherwise run whatever `wasm-opt` it finds.
fn with_clang(language: &str, compiling: &str, linking: &str) {
    let folder = Folder::new();
    let Some((mut compile, mut link)) = clang(&folder).zip(clang(&folder)) else { return };
    compile.args(["-x", language, "-fno-exceptions", "-msimd128", "-w", "-c", "-o", "guest.o"]);
    Ran::of(compile.args(compiling.split(' ')).arg(source("faults.c"))).exits(0);
    Ran::of(link.args(["guest.o", "-o", "guest.wasm"]).args(linking.split_whitespace())).exits(0);
    names_every_fault(&folder, None);
}

fn with_rustc(flags: &str, trapping: Option<&str>) {
    if has_target(BARE) {
        let (folder, mut rustc) = (Folder::new(), rust_tool("rustc"));
        rustc.args(["--edition=2024", "--crate-type=cdylib", "-Ctarget-feature=+simd128", "--target", BARE]);
        Ran::of(rustc.args(flags.split(' ')).arg(source("faults.rs")).arg("-o").arg(folder.path("guest.wasm")))
            .exits(0);
        names_every_fault(&folder, trapping);
    }
}

#[test]
fn c() {
    with_clang("c", "-O0 -g", "");
    with_clang("c", "-O2 -mbulk-memory", "");
}

#[test]
fn c_with_no_names() {
    with_clang("c", "-O2", "-Wl,--strip-all");
}

#[test]
fn cpp() {
    with_clang("c++", "-O0", "");
    with_clang("c++", "-O2 -g", "");
}

#[test]
fn rust() {
    with_rustc("-Copt-level=0", None);
    with_rustc("-Copt-level=2", None);
}

#[test]
fn rust_with_no_names() {
    with_rustc("-Copt-level=2 -Clto -Cstrip=symbols", Some("frees_the_middle(32)"));
}

#[test]
fn what_rust_exports_under_the_names_of_c_is_not_its_allocator() {
    if !has_target(BARE) {
        return;
    }
    let (folder, mut rustc) = (Folder::new(), rust_tool("rustc"));
    let source = r#"
        #[no_mangle] extern "C" fn malloc(size: usize) -> *mut u8 { vec![1; size].leak().as_mut_ptr() }
        #[no_mangle] extern "C" fn free(seat: usize) { std::hint::black_box(seat); }
        #[no_mangle] unsafe extern "C" fn poke(at: *mut u8) { *at = 1 }"#;
    folder.write("g.rs", source).write("s.toml", "memory.checks = ['bounds', 'free']");
    Ran::of(rustc.current_dir(folder.path("")).args(["-O", "--crate-type=cdylib", "--target", BARE, "g.rs"])).exits(0);
    folder.run("run g.wasm --spec s.toml --invoke free(7) --invoke poke(malloc(0)+1)").exits(0);
    folder
        .run("run g.wasm --spec s.toml --invoke poke(malloc(3)+3)")
        .exits(1)
        .complains("past the end of a block of 3");
}

#[test]
fn the_arguments_of_a_command_are_no_leak() {
    let folder = Folder::new();
    let Some(mut clang) = clang(&folder) else { return };
    let program = "#include <stdlib.h>\nint main(int count, char **words) { return count > 2 && !malloc(*words[2]); }";
    folder.write("main.c", program).write("main.toml", "memory.checks = ['leak']");
    Ran::of(clang.args(["-mexec-model=command", "main.c", "-o", "main.wasm"])).exits(0);
    folder.run("run main.wasm --spec main.toml -- one").exits(0);
    folder.run("run main.wasm --spec main.toml -- one A").exits(1).complains("nothing reaches the block of 65 bytes");
}
