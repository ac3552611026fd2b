use super::Assertion;
use crate::terminal::printable;
use std::fmt::{self, Display};
use std::path::Path;

/// Why a guest, a catalog, a log or a source file cannot be used. Its text names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogError {
    message: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Stripped,
    Limit,
    Other,
}

impl CatalogError {
    pub(super) fn new(message: impl Display) -> Self {
        let lines: Vec<_> = message.to_string().split('\n').map(|line| printable(line).into_owned()).collect();
        CatalogError { message: lines.join("\n"), kind: Kind::Other }
    }

    pub(super) fn limit(message: impl Display) -> Self {
        CatalogError { kind: Kind::Limit, ..CatalogError::new(message) }
    }

    pub(super) fn stripped() -> Self {
        let message = "the guest imports `hit` but has no `proviso.catalog` section, so it has been stripped and \
                       its unreached assertions are unknown; use the guest as it was before stripping";
        CatalogError { message: message.to_owned(), kind: Kind::Stripped }
    }

    pub(super) fn two_kinds(first: &Assertion, second: &Assertion) -> Self {
        CatalogError::new(format_args!(
            "`{}` has two kinds: {} at {} and {} at {}; give each its own message",
            printable(&first.message),
            first.kind,
            printable(&first.location.to_string()),
            second.kind,
            printable(&second.location.to_string()),
        ))
    }

    pub(super) fn in_file(path: &Path, cause: impl Display) -> Self {
        CatalogError::new(cause).at(path.display())
    }

    /// The same error, with `place` in front.
    pub(crate) fn at(mut self, place: impl Display) -> Self {
        self.message = format!("{}: {}", printable(&place.to_string()), self.message);
        self
    }

    /// Whether the only fault is that the guest's catalog section was removed.
    pub(crate) fn is_stripped(&self) -> bool {
        self.kind == Kind::Stripped
    }

    /// Whether it is ours to answer for, and so no trap of the guest's.
    pub(crate) fn is_limit(&self) -> bool {
        self.kind == Kind::Limit
    }
}

impl Display for CatalogError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for CatalogError {}
