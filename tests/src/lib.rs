//! What the end-to-end tests share: the binary under test and the folders around it.

pub mod browser;
pub mod corpus;
mod folder;

pub use folder::{Folder, Ran};

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The checkout.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests crate is inside the workspace").to_owned()
}

/// The `proviso` binary that `cargo build` made, or the one that `PROVISO_BINARY` names.
pub fn binary() -> PathBuf {
    let built = || profile_folder().join(format!("proviso{}", std::env::consts::EXE_SUFFIX));
    let binary = std::env::var_os("PROVISO_BINARY").map_or_else(built, PathBuf::from);
    assert!(binary.exists(), "{} is missing: use tests/run", binary.display());
    binary
}

fn profile_folder() -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    test.ancestors().nth(2).expect("a test runs from TARGET/PROFILE/deps").to_owned()
}

/// Cargo's target folder, where fetched and built things go.
pub fn target() -> PathBuf {
    profile_folder().parent().expect("a profile's folder is in TARGET").to_owned()
}

/// The binary, shielded from the variables that change what it writes.
pub fn proviso() -> Command {
    let mut command = Command::new(binary());
    isolate(&mut command);
    command
}

/// Shields a command that runs the binary itself, such as a shell or cargo.
pub fn isolate(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if ["ANTITHESIS_", "GITHUB_", "CLICOLOR"].iter().any(|prefix| text.starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.env("SHELL", "/bin/sh").env("XDG_CACHE_HOME", target().join("cache"));
}

/// The conformance data and samples, which are kept beside the checkout.
pub fn shared() -> Option<PathBuf> {
    Some(root().join("../shared")).filter(|folder| folder.join("conformance").is_dir())
}

/// A command for a program, or `None` if it is not installed, and the test is skipped.
pub fn tool(program: impl AsRef<std::ffi::OsStr>) -> Option<Command> {
    let found = Command::new(&program).arg("--version").output();
    found.inspect_err(|error| skip(format_args!("no {}: {error}", program.as_ref().display()))).ok()?;
    Some(Command::new(program))
}

/// Says that a test did not run. Under `PROVISO_NO_SKIP`, which CI sets, that is a failure.
pub fn skip(reason: impl std::fmt::Display) {
    assert!(std::env::var_os("PROVISO_NO_SKIP").is_none(), "this test cannot be skipped here: {reason}");
    // Straight to the stream, since the harness hides what a passing test prints.
    writeln!(std::io::stderr(), "SKIPPED: {reason}").expect("stderr is open");
}
