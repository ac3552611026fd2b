//! Reads specs and guests, and plans them.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::limits;
use crate::plan::{self, Plan, Request, packed};
use crate::spec::Document;
use crate::spec::discover::spec_paths;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) fn documents(paths: &[PathBuf], errors: &mut Diagnostics) -> Vec<Arc<Document>> {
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
pub(crate) fn guest_path(given: Option<&Path>, specs: &[Arc<Document>]) -> Result<PathBuf, Diagnostic> {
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

pub(crate) fn guest(given: Option<&Path>, specs: &[Arc<Document>]) -> Result<Arc<Guest>, Diagnostics> {
    let path = guest_path(given, specs)?;
    let content = limits::read(&path, limits::GUEST_BYTES)
        .map_err(|error| Diagnostic::new(format!("cannot read the guest {}: {error}", path.display())))?;
    let content = if packed::is_script(&path) { packed::unpack(&path, &content, specs)? } else { content };
    let mut guest = plan::read_guest(&path.display().to_string(), &content, specs)?;
    if let Some(Guest::Component(component)) = Arc::get_mut(&mut guest) {
        component.show_http_as_values();
    }
    Ok(guest)
}

/// Another build under the same specs, whatever digest they pin.
pub(crate) fn rival(path: &Path, request: &Request) -> Result<Plan, Diagnostics> {
    let plan = plan_for(Ok(guest(Some(path), &[])?), request).map_err(|errors| {
        let mut noted = Diagnostics::default();
        noted.extend(errors.into_iter().map(|error| error.note("against", path.display().to_string())));
        noted
    })?;
    if plan.wasi.lets_write() {
        let why =
            "two builds cannot be compared while they may write to a folder, since each would see the other's files";
        return Err(Diagnostic::new(why).into());
    }
    Ok(plan)
}

pub(crate) fn plan(given: Option<&Path>, request: &Request) -> Result<Plan, Diagnostics> {
    plan_for(guest(given, request.specs), request)
}

pub(crate) fn plan_for(guest: Result<Arc<Guest>, Diagnostics>, request: &Request) -> Result<Plan, Diagnostics> {
    // A spec that is not TOML may well name a guest.
    if let Some(unreadable) = request.specs.iter().find(|spec| spec.is_unreadable).filter(|_| guest.is_err()) {
        return Err(unreadable.errors.clone());
    }
    plan::build(guest, request)
}

/// Each spec with its own guest, or with `guest`. The error holds all that is wrong with any of them.
pub(crate) fn plan_each(given: &[PathBuf], guest: Option<&Path>) -> Result<Vec<(Arc<Document>, Plan)>, Diagnostics> {
    let (plans, errors) = plan_sound(given, guest);
    if errors.has_errors() { Err(errors) } else { Ok(plans) }
}

/// The plans of those that have no error, and the errors of the rest.
pub(crate) fn plan_sound(given: &[PathBuf], guest: Option<&Path>) -> (Vec<(Arc<Document>, Plan)>, Diagnostics) {
    let mut errors = Diagnostics::default();
    let paths = spec_paths(given, &mut errors);
    let mut plans = Vec::new();
    for spec in documents(&paths, &mut errors) {
        match plan(guest, &Request { specs: std::slice::from_ref(&spec), ..Request::default() }) {
            Ok(plan) => plans.push((spec, plan)),
            Err(more) => errors.extend(more),
        }
    }
    (plans, errors)
}

/// What these specs, and the guest's own, put on a guest.
pub(crate) fn plan_of_files(guest: &Path, specs: &[PathBuf]) -> Result<Plan, Diagnostics> {
    let mut errors = Diagnostics::default();
    let specs = documents(specs, &mut errors);
    errors.with(plan(Some(guest), &Request { specs: &specs, ..Request::default() }))
}
