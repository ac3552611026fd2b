//! The types that DWARF gives must not blame correct code.

use proviso_tests::{Folder, Ran, tool};

use crate::sdk::toolchain::{BARE, cargo, guests, rust_tool};

/// A folder with `narrow.wasm` in it. `None` if the test is skipped.
fn narrow(optimisation: &str) -> Option<Folder> {
    cargo("build", "bare", BARE)?;
    let (folder, mut rustc) = (Folder::new(), rust_tool("rustc"));
    rustc.args(["abi/narrow.rs", "--edition=2024", "--crate-type=cdylib", "-g", optimisation, "--target", BARE]);
    Ran::of(rustc.arg("-o").arg(folder.path("narrow.wasm"))).exits(0);
    Some(folder)
}

#[test]
fn the_upper_bits_of_a_small_rust_integer_are_not_read() {
    for optimisation in ["-Copt-level=0", "-Copt-level=3"] {
        let Some(folder) = narrow(optimisation) else { return };
        let contracts = "internal.'narrow::blend'.fn = 'ret == (low * 257 + high) % 65536'\n\
                         internal.'narrow::tilt'.fn = 'ret == by * 99991'";
        folder.write("s.toml", contracts);
        folder.run("run narrow.wasm --spec s.toml --invoke 'drive(0x7654f321)' --events log").exits(0);
        let report = folder.run("report log --format json").exits(0);
        assert_eq!(report.property("s/internal narrow::tilt: fn")["counts"]["true"], 1);
    }
}

#[test]
fn a_reference_that_is_passed_by_value_is_not_taken_for_an_address() {
    let check = |optimisation| {
        let folder = narrow(optimisation)?;
        folder.write("s.toml", "internal.'narrow::gap'.requires = 'mem.u32(to) == mem.u32(from) / 2'");
        Some(folder.run("run narrow.wasm --spec s.toml --invoke 'drive(0x7654f321)'"))
    };
    let Some((plain, optimised)) = check("-Copt-level=0").zip(check("-Copt-level=3")) else { return };
    plain.exits(0);
    optimised.exits(2).complains("`from`");
}

#[test]
fn a_char32_t_is_any_32_bits() {
    let (Some(mut clang), Some(_)) = (tool("clang"), tool("wasm-ld")) else { return };
    let folder = Folder::new();
    clang.args(["--target=wasm32", "-nostdlib", "-g", "-Wl,--no-entry,--export=following"]);
    Ran::of(clang.arg(guests().join("abi/units.cpp")).arg("-o").arg(folder.path("units.wasm"))).exits(0);
    folder.write("s.toml", "functions.following.fn = 'ret == unit + 1'");
    let steps = "--invoke 'following(0xdbff)' --invoke 'following(0xfffffff0)'";
    assert_eq!(folder.run(&format!("run units.wasm --spec s.toml {steps}")).exits(0).stdout, "56320\n4294967281\n");
}
