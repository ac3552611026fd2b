//! Bounds on input, so that a hostile or runaway spec or guest is refused and cannot exhaust the host.

/// Depth of an expression or of nested blocks, with predicates expanded.
pub(crate) const NESTING: usize = 200;
/// Parts of one expression, with predicates expanded.
pub(crate) const EXPANSION: usize = 200_000;
/// Bytes in one `bytes` or `string` value.
pub(crate) const VALUE_BYTES: usize = 1 << 30;
/// Items in one list or map.
pub(crate) const VALUE_ITEMS: usize = 1 << 24;
/// Checked calls that have begun and not ended. Only a chain of tail calls gets near it.
pub(crate) const RUNNING_CALLS: usize = 1 << 24;
/// Calls from steps or clauses that are running inside one another, as when a stub calls back.
pub(crate) const REENTRY: usize = 100;
/// Bytes captured from each of a guest's `stdout` and `stderr`.
pub(crate) const CAPTURED_OUTPUT: usize = 1 << 28;
