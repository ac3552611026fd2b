//! Finds specs and guests on disk, and plans them.

use crate::catalog::Assertion;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::limits;
use crate::plan::{self, Plan, Request};
use crate::spec::Document;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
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
pub(super) fn spec_paths(given: &[PathBuf], errors: &mut Diagnostics) -> Vec<PathBuf> {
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

pub(super) fn documents(paths: &[PathBuf], errors: &mut Diagnostics) -> Vec<Arc<Document>> {
    let documents: Vec<_> = paths.iter().filter_map(|path| errors.keep(Document::load(path))).map(Arc::new).collect();
    let mut named = HashMap::new();
    for (name, path) in documents.iter().filter_map(|document| document.name.as_ref().zip(document.path.as_ref())) {
        if let Some(other) = named.insert(name, path) {
            let message =
                format!("{} and {} are both named `{name}`, so their ids would clash", other.display(), path.display());
            errors.push(Diagnostic::new(message).help("give one a `name` of its own"));
        }
    }
    documents
}

/// The guest of the command line, or else the one that the specs name.
pub(super) fn guest_path(given: Option<&Path>, specs: &[Arc<Document>]) -> Result<PathBuf, Diagnostic> {
    if let Some(given) = given {
        return Ok(given.to_owned());
    }
    let mut named = specs.iter().filter_map(|spec| spec.guest_path().zip(spec.guest.as_ref()));
    let Some((path, text)) = named.next() else {
        let spec = specs.first().and_then(|spec| spec.path.as_ref());
        let message = spec.map_or("no guest is given".to_owned(), |spec| format!("{} names no guest", spec.display()));
        return Err(
            Diagnostic::new(message).help("write `guest = \"FILE\"` in the spec, or give one on the command line")
        );
    };
    if let Some((_, other)) = named.find(|(other, _)| other.canonicalize().ok() != path.canonicalize().ok()) {
        return Err(Diagnostic::at(&other.place, format!("this guest differs from the one at {}", text.place)));
    }
    if !path.is_file() {
        let siblings = Path::new(".")
            .join(&path)
            .parent()
            .and_then(|folder| folder.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        let guests = siblings
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|name| name.ends_with(".wasm") || name.ends_with(".wat"));
        let mut guests: Vec<_> = guests.collect();
        guests.sort();
        let error =
            Diagnostic::at(&text.place, format!("cannot read the guest {}: there is no such file", path.display()));
        return Err(error.suggest(&path.file_name().unwrap_or_default().to_string_lossy(), guests));
    }
    Ok(path)
}

pub(super) fn guest(given: Option<&Path>, specs: &[Arc<Document>]) -> Result<Arc<Guest>, Diagnostics> {
    let path = guest_path(given, specs)?;
    let content = limits::read(&path, limits::GUEST_BYTES)
        .map_err(|error| Diagnostic::new(format!("cannot read the guest {}: {error}", path.display())))?;
    plan::read_guest(&path.display().to_string(), &content, specs)
}

pub(super) fn plan(given: Option<&Path>, request: &Request) -> Result<Plan, Diagnostics> {
    plan_for(guest(given, request.specs), request)
}

pub(super) fn plan_for(guest: Result<Arc<Guest>, Diagnostics>, request: &Request) -> Result<Plan, Diagnostics> {
    // A spec that is not TOML may well name a guest.
    if let Some(unreadable) = request.specs.iter().find(|spec| spec.is_unreadable).filter(|_| guest.is_err()) {
        return Err(unreadable.errors.clone());
    }
    plan::build(guest, request)
}

/// Each spec with its own guest, or with `guest`. The error holds all that is wrong with any of them.
pub(super) fn plan_each(given: &[PathBuf], guest: Option<&Path>) -> Result<Vec<(Arc<Document>, Plan)>, Diagnostics> {
    let mut errors = Diagnostics::default();
    let paths = spec_paths(given, &mut errors);
    let mut plans = Vec::new();
    for spec in documents(&paths, &mut errors) {
        match plan(guest, &Request { specs: std::slice::from_ref(&spec), ..Request::default() }) {
            Ok(plan) => plans.push((spec, plan)),
            Err(more) => errors.extend(more),
        }
    }
    errors.extend(stray_waivers(&plans));
    if errors.has_errors() { Err(errors) } else { Ok(plans) }
}

/// Assertions with one message are one property, so a waiver that is meant for one guest would cover another's too.
fn stray_waivers(plans: &[(Arc<Document>, Plan)]) -> Vec<Diagnostic> {
    let guests_that_waive = |id: &str| -> Vec<&Guest> {
        plans.iter().filter(|(_, plan)| plan.waivers.contains_key(id)).map(|(_, plan)| &*plan.guest).collect()
    };
    let waived: HashSet<_> = plans.iter().flat_map(|(_, plan)| plan.waivers.keys()).collect();
    let mut errors = Vec::new();
    for (_, plan) in plans {
        let declared = plan.assertions.iter().chain(plan.listed_properties()).map(|assertion| &assertion.id);
        for id in declared.filter(|id| waived.contains(id) && !plan.waivers.contains_key(*id)) {
            let guests = guests_that_waive(id);
            if guests.iter().all(|guest| guest.bytes() != plan.guest.bytes()) {
                let message = format!(
                    "`{id}` is waived for {}, which would waive it for {} too",
                    guests[0].name(),
                    plan.guest.name()
                );
                errors.push(
                    Diagnostic::new(message).help("waive it for both, give one another message, or test them apart"),
                );
            }
        }
    }
    errors
}

/// The clauses that these specs, and the guest's own, put on a guest.
pub(super) fn clause_properties(guest: &Path, specs: &[PathBuf]) -> Result<Vec<Assertion>, Diagnostics> {
    let mut errors = Diagnostics::default();
    let specs = documents(specs, &mut errors);
    let plan = errors.with(plan(Some(guest), &Request { specs: &specs, ..Request::default() }))?;
    Ok(plan.listed_properties().cloned().collect())
}
