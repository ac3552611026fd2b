//! Finds what a catalog lists among what was run.

use super::results::Holders;
use indexmap::IndexSet;

/// Where a catalog says that a property or a scenario is.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub guest: Option<&'a str>,
    /// The name of its source file, or nothing.
    pub file: &'a str,
}

/// The names of the guests on either side.
pub(super) struct Matcher<'a> {
    pub ran: &'a IndexSet<String>,
    pub listed: &'a IndexSet<String>,
}

impl Matcher<'_> {
    /// Whether what was found under the same id is the thing that is listed.
    ///
    /// A guest answers for what is listed under its name. If none has the name, as when the catalog is of another
    /// profile's build, then one that the catalog does not know can, if it is from the same source.
    pub(super) fn matches(&self, listing: Listing, found: &Holders) -> bool {
        let is_same_source = listing.file.is_empty() || found.files.contains(listing.file) || found.files.contains("");
        match listing.guest {
            Some(guest) if self.ran.contains(guest) => found.guests.contains(guest),
            Some(_) => is_same_source && found.guests.iter().any(|guest| !self.listed.contains(guest)),
            None => is_same_source,
        }
    }
}
