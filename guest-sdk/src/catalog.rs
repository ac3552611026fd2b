//! The kinds of assertion.
//!
//! The catalog is a custom section, which a guest cannot read: list it with `proviso catalog`. The rest of this module
//! is here so that source written for `antithesis_sdk` builds, and warns where it is used.

/// What must be so for an assertion to pass.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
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
    /// The kind's name in catalogs and logs.
    pub const fn display_type(self) -> &'static str {
        match self {
            Self::Always => "Always",
            Self::AlwaysOrUnreachable => "AlwaysOrUnreachable",
            Self::Sometimes => "Sometimes",
            Self::Reachable => "Reachable",
            Self::Unreachable => "Unreachable",
        }
    }
}

#[doc(hidden)]
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct SourceLocation {
    pub file: &'static str,
    pub begin_line: u32,
    pub begin_column: u32,
    pub class: &'static str,
    pub function: &'static str,
}

#[doc(hidden)]
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Assertion {
    pub id: &'static str,
    pub message: &'static str,
    pub kind: AssertionKind,
    pub location: SourceLocation,
}

#[doc(hidden)]
#[deprecated(note = "always empty, since a guest cannot read its own catalog: use `proviso catalog`")]
pub fn assertions() -> impl Iterator<Item = Assertion> {
    core::iter::empty()
}

#[cfg(feature = "std")]
#[doc(hidden)]
#[deprecated(note = "always fails, since a guest cannot read its own catalog: use `proviso catalog`")]
pub fn write<W: std::io::Write>(_out: W) -> std::io::Result<()> {
    use std::io::{Error, ErrorKind};
    Err(Error::new(ErrorKind::Unsupported, "a guest cannot read its own catalog: use `proviso catalog`"))
}
