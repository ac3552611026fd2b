//! How much a catalog, a log or a guest's events may hold.

const MIB: usize = 1 << 20;

/// Bytes in one record of a `proviso.catalog` section.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 10;
/// Bytes in one line of a catalog or a log.
pub(crate) const MAX_LINE_BYTES: usize = 64 * MIB;
/// Bytes in the details of one hit or event.
pub(crate) const MAX_DETAILS_BYTES: usize = 4 * MIB;
/// Nesting of details. The JSON reader stops at 128, and a log line and a report wrap them in a few more.
pub(crate) const MAX_DETAILS_DEPTH: usize = 100;
/// Properties in one verdict.
pub(crate) const MAX_PROPERTIES: usize = 500_000;
/// Bytes of a guest's declarations, details and events that one run or scenario may keep in memory.
pub(crate) const MAX_KEPT_BYTES: usize = 256 * MIB;
