//! What a catalog lists.

use super::CatalogError;
use indexmap::IndexMap;
use indexmap::map::Entry;
use std::cmp::Ordering;
use std::fmt::{self, Display};

/// A declared property: a guest's assertion or a contract's clause.
///
/// ```
/// use proviso::catalog::{Assertion, AssertionKind, SourceLocation};
///
/// let assertion = Assertion::new("cache is hit", AssertionKind::Sometimes, SourceLocation::default());
/// assert_eq!(assertion.id, "cache is hit");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assertion {
    /// What baselines and waivers call it. The message, unless another SDK's file says otherwise.
    pub id: String,
    /// What it claims. All sites of one message make one property.
    pub message: String,
    /// When it passes.
    pub kind: AssertionKind,
    /// Where it is written.
    pub location: SourceLocation,
    /// The hint that it gives a fuzzer, if any.
    pub guidance: Option<Guidance>,
    /// Set if it is a contract's, and not a guest's own.
    pub(crate) clause: Option<ClauseText>,
}

/// What a clause says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClauseText {
    /// On one line, with all that its meaning depends on. Empty if that is not known.
    pub text: String,
    /// No guest could make it false.
    pub is_vacuous: bool,
}

impl Assertion {
    /// An assertion whose id is its message, with no guidance.
    pub fn new(message: impl Into<String>, kind: AssertionKind, location: SourceLocation) -> Self {
        let message = message.into();
        Assertion { id: message.clone(), message, kind, location, guidance: None, clause: None }
    }

    pub(crate) fn text(&self) -> &str {
        self.clause.as_ref().map_or("", |clause| &clause.text)
    }

    pub(crate) fn is_vacuous(&self) -> bool {
        self.clause.as_ref().is_some_and(|clause| clause.is_vacuous)
    }

    /// By file, line and message. The other keys settle ties, so that the linker's order of records never shows.
    pub(crate) fn catalog_order(&self, other: &Self) -> Ordering {
        fn key(site: &Assertion) -> impl Ord {
            let place = &site.location;
            (&place.file, place.begin_line, &site.message, place.begin_column, &place.class, &place.function)
        }
        key(self).cmp(&key(other))
    }
}

/// When a property passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AssertionKind {
    /// Hit, and never false.
    Always,
    /// Never false.
    AlwaysOrUnreachable,
    /// True at least once.
    Sometimes,
    /// Hit.
    Reachable,
    /// Never hit.
    Unreachable,
}

impl AssertionKind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Always, Self::AlwaysOrUnreachable, Self::Sometimes, Self::Reachable, Self::Unreachable];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Always => "Always",
            Self::AlwaysOrUnreachable => "AlwaysOrUnreachable",
            Self::Sometimes => "Sometimes",
            Self::Reachable => "Reachable",
            Self::Unreachable => "Unreachable",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub(crate) fn assert_type(self) -> &'static str {
        match self {
            Self::Always | Self::AlwaysOrUnreachable => "always",
            Self::Sometimes => "sometimes",
            Self::Reachable | Self::Unreachable => "reachability",
        }
    }

    pub(crate) fn must_hit(self) -> bool {
        matches!(self, Self::Always | Self::Sometimes | Self::Reachable)
    }

    /// Whether one hit with this condition fails the property for good.
    pub(crate) fn is_broken_by(self, condition: bool) -> bool {
        match self {
            Self::Always | Self::AlwaysOrUnreachable => !condition,
            Self::Sometimes | Self::Reachable => false,
            Self::Unreachable => true,
        }
    }
}

impl Display for AssertionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Which way a fuzzer should push an assertion's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guidance {
    /// The operands are two numbers.
    Numeric {
        /// Whether a greater `left - right` is the more interesting.
        maximize: bool,
    },
    /// The operands are named conditions.
    Boolean {
        /// Whether more true conditions are the more interesting.
        maximize: bool,
    },
}

/// Where an assertion is written. What is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The source file or spec.
    pub file: String,
    /// The enclosing function, or the one under contract.
    pub function: String,
    /// The enclosing module or class.
    pub class: String,
    /// The line, from 1.
    pub begin_line: u32,
    /// The column, from 1.
    pub begin_column: u32,
}

impl SourceLocation {
    /// The narrowest known thing that holds it: its function, class or file.
    pub(crate) fn owner(&self) -> &str {
        [&self.function, &self.class, &self.file]
            .into_iter()
            .find(|name| !name.is_empty())
            .map_or("<unknown>", |name| name)
    }
}

impl Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = if self.file.is_empty() { "<unknown>" } else { &self.file };
        match (self.begin_line, self.begin_column) {
            (0, _) => f.write_str(file),
            (line, 0) => write!(f, "{file}:{line}"),
            (line, column) => write!(f, "{file}:{line}:{column}"),
        }
    }
}

/// Orders sites by file, line and message, and keeps the first of each message.
pub(crate) fn merge(mut sites: Vec<Assertion>) -> Result<Vec<Assertion>, CatalogError> {
    sites.sort_by(Assertion::catalog_order);
    let mut properties = IndexMap::<String, Assertion>::with_capacity(sites.len());
    for site in sites {
        match properties.entry(site.message.clone()) {
            Entry::Vacant(slot) => drop(slot.insert(site)),
            Entry::Occupied(first) if first.get().kind != site.kind => {
                return Err(CatalogError::two_kinds(first.get(), &site));
            }
            Entry::Occupied(first) => {
                let first = first.into_mut();
                first.guidance = first.guidance.or(site.guidance);
            }
        }
    }
    Ok(properties.into_values().collect())
}
