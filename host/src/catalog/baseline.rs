//! Finds the properties that a change has lost.

use super::{Assertion, AssertionKind, CatalogError, load, merge};
use std::collections::HashMap;
use std::path::Path;

/// A property that should be there and is not, or is of another kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dropped {
    pub(crate) expected: Assertion,
    /// The kind that its id has now, if it is still there.
    pub(crate) now: Option<AssertionKind>,
}

/// Reads a baseline. A line skipped here would be a property no longer guarded, so none is.
pub(crate) fn load_baseline(path: &Path) -> Result<Vec<Assertion>, CatalogError> {
    let loaded = load(path)?;
    if let Some(error) = loaded.skipped.into_iter().next() {
        return Err(error);
    }
    if loaded.assertions.is_empty() {
        return Err(CatalogError::in_file(path, "the baseline is empty, so it would guard nothing"));
    }
    merge(loaded.assertions).map_err(|error| error.at(path.display()))
}

/// Those of `expected` whose id is not in `present` with the same kind.
pub(crate) fn dropped<'a>(expected: &[Assertion], present: impl IntoIterator<Item = &'a Assertion>) -> Vec<Dropped> {
    let kinds: HashMap<_, _> = present.into_iter().map(|assertion| (assertion.id.as_str(), assertion.kind)).collect();
    let check = |expected: &Assertion| {
        let now = kinds.get(expected.id.as_str()).copied();
        (now != Some(expected.kind)).then(|| Dropped { expected: expected.clone(), now })
    };
    expected.iter().filter_map(check).collect()
}
