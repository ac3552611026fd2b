use super::Assertion;
use crate::limits::PROPERTIES;
use crate::terminal::printable;
use std::fmt::{self, Display};
use std::path::Path;

/// Why a guest, a catalog, a log or a source file cannot be used. Its text names the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogError {
    message: String,
    is_limit: bool,
}

impl CatalogError {
    pub(crate) fn new(message: impl Display) -> Self {
        let lines: Vec<_> = message.to_string().split('\n').map(|line| printable(line).into_owned()).collect();
        CatalogError { message: lines.join("\n"), is_limit: false }
    }

    pub(crate) fn limit(message: impl Display) -> Self {
        CatalogError { is_limit: true, ..CatalogError::new(message) }
    }

    pub(crate) fn stripped(section: &str) -> Self {
        CatalogError::new(format_args!(
            "the guest was built with a `{section}` section, which has been stripped, so some of its checks are \
             unknown; use the guest as it was before stripping"
        ))
    }

    pub(crate) fn two_kinds(first: &Assertion, second: &Assertion) -> Self {
        CatalogError::new(format_args!(
            "`{}` has two kinds: {} at {} and {} at {}; give each its own message",
            printable(&first.message),
            first.kind,
            printable(&first.location.to_string()),
            second.kind,
            printable(&second.location.to_string()),
        ))
    }

    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Self {
        CatalogError::new(cause).at(path.display())
    }

    /// The same error, with `place` in front.
    pub(crate) fn at(mut self, place: impl Display) -> Self {
        self.message = format!("{}: {}", printable(&place.to_string()), self.message);
        self
    }

    /// Whether it is ours to answer for, and so no trap of the guest's.
    pub(crate) fn is_limit(&self) -> bool {
        self.is_limit
    }
}

impl Display for CatalogError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for CatalogError {}

pub(crate) fn too_many_properties() -> CatalogError {
    CatalogError::limit(format_args!("there are more properties than the limit of {PROPERTIES}"))
}
