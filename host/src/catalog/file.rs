//! Catalogs as files of JSON lines.

use super::line::Line;
use super::lines::{for_each_line, open};
use super::{Assertion, CatalogError, Entry, Event};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) const VARIABLE: &str = "ANTITHESIS_ASSERTION_CATALOG";
const CATALOG_IN_FOLDER: &str = "assertion_catalog.json";

/// What [`load`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Loaded {
    /// Every declaration, as it is and in the file's order.
    pub assertions: Vec<Assertion>,
    /// The lines that were not understood, each with its place and cause.
    pub skipped: Vec<CatalogError>,
    pub(crate) entries: Vec<Entry>,
}

/// Reads the declarations of a catalog or a log, ours or an Antithesis SDK's.
///
/// A folder means its `assertion_catalog.json`, or that of its only subfolder with one.
///
/// # Errors
///
/// If there is no such catalog, or it cannot be read. A line that does not parse is only [`Loaded::skipped`].
///
/// ```no_run
/// let catalog = proviso::catalog::load("catalog.jsonl")?;
/// assert!(catalog.skipped.is_empty());
/// # Ok::<(), proviso::catalog::CatalogError>(())
/// ```
pub fn load(path: impl AsRef<Path>) -> Result<Loaded, CatalogError> {
    let path = catalog_file(path.as_ref())?;
    let mut loaded = Loaded::default();
    // By id, the declarations that have no guidance yet. The Rust SDK writes all guidance after all assertions.
    let mut unguided = HashMap::<String, Vec<usize>>::new();
    for_each_line(&path, open(&path)?, |number, line| {
        let taken = line.and_then(|line| match line {
            Line::Declaration(entry) => {
                if let Some(assertion) = &entry.assertion {
                    unguided.entry(assertion.id.clone()).or_default().push(loaded.entries.len());
                }
                loaded.entries.push(entry);
                Ok(())
            }
            Line::GuidanceDeclaration(declared) => {
                let (id, guidance) = declared.ok_or_else(|| CatalogError::new("the guidance is damaged"))?;
                let sites = unguided.get_mut(&id).ok_or_else(|| CatalogError::new("the guidance has no assertion"))?;
                if let Some(assertion) = sites.pop().and_then(|index| loaded.entries[index].assertion.as_mut()) {
                    assertion.guidance = Some(guidance);
                }
                Ok(())
            }
            _ => Ok(()),
        });
        loaded.skipped.extend(taken.err().map(|error| error.at(format_args!("{}:{number}", path.display()))));
        Ok(())
    })?;
    loaded.assertions = loaded.entries.iter().filter_map(|entry| entry.assertion.clone()).collect();
    Ok(loaded)
}

/// Writes assertions as JSON lines, in the order given. [`load`] reads them back.
///
/// # Errors
///
/// If `out` does.
///
/// ```
/// use proviso::catalog::{Assertion, AssertionKind, SourceLocation, write};
///
/// let mut out = Vec::new();
/// write(&[Assertion::new("retried", AssertionKind::Reachable, SourceLocation::default())], &mut out)?;
/// assert!(out.starts_with(br#"{"antithesis_assert":{"hit":false"#));
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn write(assertions: &[Assertion], out: impl io::Write) -> io::Result<()> {
    write_entries(&assertions.iter().cloned().map(Entry::of).collect::<Vec<_>>(), out)
}

pub(crate) fn write_entries(entries: &[Entry], mut out: impl io::Write) -> io::Result<()> {
    for event in entries.iter().flat_map(Event::declarations) {
        out.write_all(event.line().as_bytes())?;
    }
    out.flush()
}

/// The catalog that `ANTITHESIS_ASSERTION_CATALOG` names, or an empty one if it is not set.
///
/// # Errors
///
/// As [`load`].
///
/// ```no_run
/// let declared = proviso::catalog::assertions()?.assertions;
/// # Ok::<(), proviso::catalog::CatalogError>(())
/// ```
pub fn assertions() -> Result<Loaded, CatalogError> {
    match std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => load(path).map_err(|error| error.at(VARIABLE)),
        None => Ok(Loaded::default()),
    }
}

pub(crate) fn catalog_file(path: &Path) -> Result<PathBuf, CatalogError> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let direct = path.join(CATALOG_IN_FOLDER);
    if direct.is_file() {
        return Ok(direct);
    }
    let entries = path.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| CatalogError::in_file(path, error))?;
    let mut nested: Vec<_> = entries.iter().map(|entry| entry.path().join(CATALOG_IN_FOLDER)).collect();
    nested.retain(|file| file.is_file());
    match nested.len() {
        1 => Ok(nested.remove(0)),
        0 => Err(CatalogError::in_file(path, format_args!("the folder has no {CATALOG_IN_FOLDER}"))),
        many => {
            Err(CatalogError::in_file(path, format_args!("{many} subfolders have an {CATALOG_IN_FOLDER}; name one")))
        }
    }
}
