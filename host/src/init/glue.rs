//! Finds the JavaScript and the declarations that were published with a guest.

use super::script::Script;
use crate::limits::{self, GLUE_BYTES, GLUE_FILES};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

const SCRIPTS: &[&str] = &[".js", ".mjs", ".cjs"];
const DECLARATIONS: &[&str] = &[".d.ts", ".d.mts", ".d.cts"];

/// The files that may be a guest's glue, likeliest first.
pub(super) struct Candidates {
    guest: PathBuf,
    given: Option<PathBuf>,
    /// Why each file that could not be read was passed over.
    pub skipped: Vec<String>,
}

impl Candidates {
    pub(super) fn new(guest: &Path, given: Option<&Path>) -> Candidates {
        Candidates { guest: guest.to_owned(), given: given.map(Path::to_owned), skipped: Vec::new() }
    }

    /// The first script whose text `is_likely` and in which `read` finds something. A file that the user named is the
    /// only candidate, and it is an error if it will not do.
    pub(super) fn find<T>(
        &mut self,
        is_likely: impl Fn(&str) -> bool,
        read: impl Fn(&Script) -> Option<T>,
    ) -> Result<Option<(Script, T)>> {
        if let Some(path) = &self.given {
            let script = Script::parse(path, text(path)?)?;
            return Ok(read(&script).map(|found| (script, found)));
        }
        for path in beside(&self.guest, SCRIPTS) {
            match text(&path) {
                Ok(text) if is_likely(&text) => {
                    let script = Script::parse(&path, text)?;
                    if let Some(found) = read(&script) {
                        return Ok(Some((script, found)));
                    }
                }
                Ok(_) => {}
                Err(error) => self.skipped.push(format!("{error:#}")),
            }
        }
        Ok(None)
    }

    /// The declarations whose name is that of the glue or of the guest.
    pub(super) fn declarations(&mut self, glue: Option<&Path>) -> Vec<Script> {
        let named = glue.or(self.given.as_deref()).unwrap_or(&self.guest);
        let mut scripts = Vec::new();
        for path in beside(named, DECLARATIONS) {
            // The declarations of the raw exports say no more than the guest does.
            if stem(&path).starts_with(&stem(named)) && !path.to_string_lossy().ends_with(".wasm.d.ts") {
                match text(&path).and_then(|text| Script::parse(&path, text)) {
                    Ok(script) => scripts.push(script),
                    Err(error) => self.skipped.push(format!("{error:#}")),
                }
            }
        }
        scripts
    }
}

pub(super) fn text(path: &Path) -> Result<String> {
    let bytes = limits::read(path, GLUE_BYTES).with_context(|| format!("cannot read the glue {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `brotli` for `brotli_bg.wasm` and for `brotli.d.ts`.
fn stem(path: &Path) -> String {
    file_name(path).split('.').next().unwrap_or_default().trim_end_matches("_bg").to_owned()
}

/// The files in the same folder with one of these endings. Those whose names begin most like this one's come first.
fn beside(path: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| folder.join(entry.file_name())).collect();
    paths.retain(|it| endings.iter().any(|ending| file_name(it).ends_with(ending)) && it.is_file());
    let own = file_name(path);
    paths.sort_by_cached_key(|it| {
        let name = file_name(it);
        let shared = own.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
        (stem(it) != stem(path), std::cmp::Reverse(shared), name.len(), name)
    });
    paths.truncate(GLUE_FILES);
    paths
}
