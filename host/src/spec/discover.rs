//! Finds the spec files under a folder.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::limits;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// Other tools' files, which stand beside the source of a guest. Any other `.toml` file is taken for a spec.
const OTHER_TOOLS: [&str; 8] = [
    "Cross.toml",
    "clippy.toml",
    "deny.toml",
    "pyproject.toml",
    "rust-toolchain.toml",
    "rustfmt.toml",
    "spin.toml",
    "taplo.toml",
];
const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

/// A spec may have such a name too, as that of `spin.wasm` does.
fn is_of_another_tool(path: &Path) -> bool {
    let has_no_key_of_ours = |table: toml::Table| {
        !["guest", "functions", "internal", "imports", "invariant", "scenario"]
            .iter()
            .any(|key| table.contains_key(*key))
    };
    let is_no_spec = || limits::read_source(path).is_ok_and(|text| text.parse().is_ok_and(has_no_key_of_ours));
    path.ends_with("Cargo.toml") || (OTHER_TOOLS.iter().any(|name| path.ends_with(name)) && is_no_spec())
}

/// The spec files among these files and under these folders, each once.
pub(crate) fn spec_paths(given: &[PathBuf], errors: &mut Diagnostics) -> Vec<PathBuf> {
    let is_passed_over = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with('.') || BUILD_FOLDERS.contains(&&*name) || is_of_another_tool(path)
    };
    let is_searched = |entry: &DirEntry| entry.depth() == 0 || !is_passed_over(entry.path());
    let mut paths = Vec::new();
    for root in given {
        if !root.is_dir() {
            paths.push(root.clone());
            continue;
        }
        let found_before = paths.len();
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_searched) {
            // A broken link, such as an editor's lock, is an error before the filter sees it.
            if entry.as_ref().is_err_and(|error| error.depth() > 0 && error.path().is_some_and(is_passed_over)) {
                continue;
            }
            let path = errors.keep(entry.map_err(|error| Diagnostic::new(error.to_string()))).map(DirEntry::into_path);
            paths.extend(path.filter(|path| {
                path.is_file() && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            }));
        }
        if paths.len() == found_before {
            errors.push(Diagnostic::new(format!("there is no spec under {}", root.display())));
        }
    }
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    paths
}
