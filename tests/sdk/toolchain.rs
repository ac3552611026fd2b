//! Builds guests with what `tests/toolchains` provides. Where a tool is missing, the test is skipped.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use proviso_tests::{Ran, isolate, root, skip, target};
use tempfile::TempDir;

pub const BARE: &str = "wasm32-unknown-unknown";
pub const WASI: &str = "wasm32-wasip1";

/// A built guest, in a folder of its own that also takes a test's other files.
pub struct Guest {
    pub path: PathBuf,
    folder: TempDir,
}

impl Guest {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join("guest.wasm"), folder }
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

pub fn guests() -> PathBuf {
    root().join("tests/sdk/guests")
}

pub fn output_folder() -> PathBuf {
    target().join("guests")
}

/// A tool of the Rust toolchain for guests, shielded from settings that are meant for the host's build.
pub fn rust_tool(name: &str) -> Command {
    let own = target().join("toolchains/rust/bin");
    let mut command = Command::new(if own.is_dir() { own.join(name) } else { name.into() });
    let path = std::env::var_os("PATH").unwrap_or_default();
    command.env("PATH", std::env::join_paths([own].into_iter().chain(std::env::split_paths(&path))).unwrap());
    for name in ["RUSTC", "RUSTDOC", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_INCREMENTAL", "CARGO_TERM_COLOR"] {
        command.env_remove(name);
    }
    isolate(&mut command);
    command.current_dir(guests()).env("CARGO_TARGET_DIR", output_folder());
    command
}

/// If not, the test is skipped.
pub fn has_target(triple: &str) -> bool {
    let printed = rust_tool("rustc").args(["--print", "target-libdir", "--target", triple]).output().unwrap();
    let libraries = std::fs::read_dir(String::from_utf8_lossy(&printed.stdout).trim()).into_iter().flatten();
    let has_it = libraries.flatten().any(|entry| entry.file_name().to_string_lossy().starts_with("libstd-"));
    if !has_it {
        skip(format_args!("no Rust for {triple}: run tests/toolchains"));
    }
    has_it
}

/// `cargo SUBCOMMAND` for one package and target.
pub fn cargo(subcommand: &str, package: &str, triple: &str) -> Option<Command> {
    if !has_target(triple) {
        return None;
    }
    let mut command = rust_tool("cargo");
    command.args([subcommand, "--locked", "--package", package, "--target", triple]);
    Some(command)
}

/// Builds a package of `guests/`. The flags go to `cargo rustc`.
pub fn rust(package: &str, triple: &str, flags: &[&str]) -> Option<Guest> {
    let mut command = cargo("rustc", package, triple)?;
    // Builds with other flags write the same file, so the lock is held until it is copied.
    std::fs::create_dir_all(output_folder()).unwrap();
    let lock = File::create(output_folder().join("tests.lock")).unwrap();
    lock.lock().unwrap();
    Ran::of(command.args(flags)).exits(0);

    let profile = if flags.contains(&"--release") { "release" } else { "debug" };
    let guest = Guest::new();
    std::fs::copy(output_folder().join(triple).join(profile).join(format!("{package}.wasm")), &guest.path).unwrap();
    Some(guest)
}

/// Builds the C guest, with warnings denied.
pub fn c(flags: &[&str]) -> Option<Guest> {
    let guest = Guest::new();
    let clang = |sources: &[&Path]| {
        let mut command = Command::new("clang");
        command.current_dir(guests().join("c")).arg("--target=wasm32-wasi").args(sources).arg("-o").arg(&guest.path);
        command
    };
    let probe = guest.beside("probe.c");
    std::fs::write(&probe, "int main(void) { return 0; }").unwrap();
    if !clang(&[&probe]).output().is_ok_and(|output| output.status.success()) {
        skip("no clang with wasi-libc: run tests/toolchains");
        return None;
    }
    let mut command = clang(&["main.c".as_ref(), "clamp.c".as_ref()]);
    Ran::of(command.args(["-Wall", "-Wextra", "-Werror", "-I"]).arg(root().join("guest-sdk/c")).args(flags)).exits(0);
    Some(guest)
}
