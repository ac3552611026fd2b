//! Writes results so that a failure is never silent and never spoils what was there.

use super::files;
use anyhow::Context;
use same_file::Handle;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::path::Path;

/// How many links are followed. It also ends a cycle.
const LINKS: usize = 40;

/// Prints a result. Unlike `print!`, it reports a closed pipe or a full disk as an error.
pub(crate) fn print(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).context("cannot write to standard output")
}

/// Standard output or error, if that is redirected to this file.
fn standard_stream(path: &Path) -> Option<Handle> {
    let file = files::handle(path)?;
    [Handle::stdout(), Handle::stderr()].into_iter().flatten().find(|stream| *stream == file)
}

/// Whether it is a device, a pipe, or a file that the shell has opened for the command. Those are added to.
pub(super) fn is_stream(path: &Path) -> bool {
    let mut links = std::iter::successors(Some(path.to_owned()), |link| link.read_link().ok()).take(LINKS);
    let is_descriptor = links.any(|link| link.starts_with("/dev/fd") || link.starts_with("/proc"));
    path.metadata().is_ok_and(|it| !it.is_file() || is_descriptor || standard_stream(path).is_some())
}

/// Opens a file or a stream at its end.
pub(super) fn append_to(path: &Path) -> io::Result<File> {
    match standard_stream(path) {
        // Opened afresh it would have a position of its own, and the two would overwrite each other.
        Some(stream) => stream.as_file().try_clone(),
        None if is_stream(path) => OpenOptions::new().append(true).open(path),
        None => {
            let path = files::resolve(path);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            OpenOptions::new().create(true).append(true).open(path)
        }
    }
}

/// Replaces a file with `bytes`, or leaves it whole. `permissions` are for one that does not exist.
pub(crate) fn replace_file(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> anyhow::Result<()> {
    replace(path, bytes, permissions).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    if is_stream(path) {
        return append_to(path)?.write_all(bytes);
    }
    let target = files::resolve(path);
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder)?;
    // Made by `File`, since a temporary file's own permissions would hide the result from other users.
    let mut draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Some(permissions) = target.metadata().map(|existing| existing.permissions()).ok().or(permissions) {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&target)?;
    Ok(())
}
