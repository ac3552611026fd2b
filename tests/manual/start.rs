//! The pages for newcomers, each followed from an empty folder.

use std::path::{Path, PathBuf};

use proviso_tests::{Folder, Ran, root, tool};

use super::follow;
use crate::sdk::toolchain::{BARE, WASI, guests, has_target, output_folder, rust_tool};

const PAGES: [&str; 6] = ["tutorial", "start/package", "start/c", "start/rust", "start/component", "start/javascript"];

fn page(name: &str) -> PathBuf {
    root().join(format!("docs/{name}.md"))
}

/// Whether a test here follows this page.
pub fn has(path: &Path) -> bool {
    PAGES.iter().any(|name| page(name) == path)
}

fn follow_alone(name: &str) {
    let folder = Folder::new();
    follow(&page(name), &folder, |line| folder.shell(line));
}

/// The page's crate shares the versions, profile and target folder of the SDK's test guests, so that the dependencies
/// are built once for all of them.
fn follow_with_cargo(name: &str, triple: &str) {
    if !has_target(triple) {
        return;
    }
    let folder = Folder::new();
    std::fs::create_dir_all(output_folder()).unwrap();
    std::fs::copy(guests().join("Cargo.lock"), folder.path("Cargo.lock")).unwrap();
    Ran::of(folder.shell(r#"ln -s "$SHARED" target"#).env("SHARED", output_folder())).exits(0);
    follow(&page(name), &folder, |line| {
        if !line.contains("; cargo ") {
            return folder.shell(line);
        }
        // The SDK turns on features of `syn`. Without it, even unused, all of wit-bindgen would be built a second time.
        let manifest = folder.read("Cargo.toml");
        if !manifest.contains("wasm-proviso-guest") {
            let sdk = root().join("guest-sdk");
            folder.write("Cargo.toml", format!("{manifest}wasm-proviso-guest.path = '{}'\n", sdk.display()));
        }
        let mut shell = rust_tool("/bin/sh");
        shell.args(["-c", line]).current_dir(folder.path(""));
        shell.env("CARGO_PROFILE_DEV_DEBUG", "line-tables-only").env("CARGO_PROFILE_DEV_BUILD_OVERRIDE_DEBUG", "false");
        shell
    });
}

#[test]
fn the_tutorial() {
    follow_alone("tutorial");
}

#[test]
fn a_published_package() {
    follow_alone("start/package");
}

#[test]
fn a_c_library() {
    if crate::sdk::toolchain::c(&[]).is_some() {
        follow_alone("start/c");
    }
}

#[test]
fn a_rust_crate() {
    follow_with_cargo("start/rust", BARE);
}

#[test]
fn a_component() {
    follow_with_cargo("start/component", WASI);
}

#[test]
fn a_javascript_project() {
    if tool("node").is_some() {
        follow_alone("start/javascript");
    }
}
