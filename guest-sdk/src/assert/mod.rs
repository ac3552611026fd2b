//! Assertions whose message is only known at run time. The macros are at the root of the crate.

#[cfg(feature = "std")]
pub(crate) mod dynamic;
pub(crate) mod guidance;
mod macros;
pub(crate) mod record;
pub(crate) mod site;

#[cfg(feature = "std")]
pub use dynamic::assert_raw;

/// The `assert_type` of the log format. With `must_hit` it makes an [`AssertionKind`](crate::catalog::AssertionKind).
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub enum AssertType {
    /// The condition is never false.
    Always,
    /// The condition is true at least once.
    Sometimes,
    /// The place is reached, or is not.
    Reachability,
}

impl serde::Serialize for AssertType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Always => "always",
            Self::Sometimes => "sometimes",
            Self::Reachability => "reachability",
        })
    }
}

/// Two counters that `antithesis_sdk` makes public. They are here so that source which names them builds.
#[cfg(target_has_atomic = "64")]
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct TrackingInfo {
    pub pass_count: core::sync::atomic::AtomicU64,
    pub fail_count: core::sync::atomic::AtomicU64,
}

#[cfg(target_has_atomic = "64")]
impl TrackingInfo {
    pub const fn new() -> Self {
        Self { pass_count: core::sync::atomic::AtomicU64::new(0), fail_count: core::sync::atomic::AtomicU64::new(0) }
    }
}
