//! Keeps a spec to the files under its own folder.

use std::io;
use std::path::{Path, PathBuf};

/// The real path of `name` in `folder`. It is an error if `..`, a root or a link leads out.
pub(crate) fn inside(folder: &Path, name: &Path) -> io::Result<PathBuf> {
    let folder = Path::new(".").join(folder).canonicalize()?;
    let path = folder.join(name).canonicalize()?;
    if path.starts_with(&folder) {
        Ok(path)
    } else {
        Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is outside the spec's folder"))
    }
}
