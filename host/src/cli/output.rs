//! Writes results so that a failure is never silent and never spoils what was there.

use anyhow::Context;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Prints a result. Unlike `print!`, it reports a closed pipe or a full disk as an error.
pub(crate) fn print(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).context("cannot write to standard output")
}

/// Replaces a file with `bytes`, or leaves it whole.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe must be written to, not renamed over.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    create_folder_of(path)?;
    let target = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let folder = target.parent().unwrap_or(&target);
    // Made by `File`, since a temporary file's own permissions would hide the result from other users.
    let mut draft = tempfile::Builder::new().make_in(folder, |name| fs::File::create_new(name))?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&target)?;
    Ok(())
}

pub(super) fn create_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Whether two paths name one ordinary file, which need not exist yet.
pub(super) fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    (a.is_file() || !a.exists()) && identity(a) == identity(b)
}

/// Refuses to write a result over one of the command's own inputs, or over another result.
pub(super) fn keep_apart<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = PathBuf>,
) -> anyhow::Result<()> {
    let mut taken: Vec<_> = inputs.into_iter().collect();
    for output in outputs {
        let is_taken = taken.iter().any(|other| is_same_file(output, other));
        anyhow::ensure!(!is_taken, "cannot write {}: the command uses that file for something else", output.display());
        taken.push(output.clone());
    }
    Ok(())
}
