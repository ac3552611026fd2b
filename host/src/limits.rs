//! Every bound on input, so that a hostile or runaway spec, guest or log is refused and cannot exhaust the host.
//! `docs/limits.md` has the same table.

use crate::units::size_text;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MIB: usize = 1 << 20;

/// Bytes in a guest. Browsers take no more.
pub(crate) const GUEST_BYTES: usize = 1024 * MIB;
/// Bytes in a guest in the text format, which takes many times its size to parse.
const GUEST_TEXT_BYTES: usize = 256 * MIB;
/// Bytes in a spec, in all the specs that a guest carries, or in a file of Rust source.
pub(crate) const SOURCE_BYTES: usize = 16 * MIB;
/// Bytes in a file of JavaScript or TypeScript that `init` reads.
pub(crate) const GLUE_BYTES: usize = 16 * MIB;
/// Files beside a guest that `init` looks into for its glue.
pub(crate) const GLUE_FILES: usize = 32;
/// Bytes in a guest's source map.
pub(crate) const SOURCE_MAP_BYTES: usize = 256 * MIB;
/// Bytes of source that one HTML page shows.
pub(crate) const LISTED_BYTES: usize = 16 * MIB;
/// Depth of an expression or of nested blocks, with predicates expanded.
pub(crate) const NESTING: usize = 200;
/// Parts of one expression, with predicates expanded.
pub(crate) const EXPANSION: usize = 200_000;
/// Parts of all the expressions that apply to one guest, with predicates and patterns expanded.
pub(crate) const PLAN_PARTS: usize = 4_000_000;
/// Depth of a type in a signature, and its parts, with names expanded.
pub(crate) const TYPE_NESTING: usize = 64;
pub(crate) const TYPE_PARTS: usize = 10_000;
/// Properties in one plan or verdict.
pub(crate) const PROPERTIES: usize = 500_000;
/// Types and their fields in a guest's DWARF, where a spec uses any.
pub(crate) const DWARF_ENTRIES: usize = 2_000_000;
/// Bytes in the name of one.
pub(crate) const DWARF_NAME_BYTES: usize = 256;
/// Steps in reading those that are used.
pub(crate) const DWARF_VISITS: usize = 10_000_000;

/// Bytes in one record of a `proviso.catalog` section, or in an event's name.
pub(crate) const RECORD_BYTES: usize = 64 << 10;
/// Bytes in one line of a catalog or a log.
pub(crate) const LINE_BYTES: usize = 64 * MIB;
/// Bytes in the details of one hit or event.
pub(crate) const DETAILS_BYTES: usize = 4 * MIB;
/// Nesting of details. The JSON reader stops at 128, and a log line and a report wrap them in a few more.
pub(crate) const DETAILS_DEPTH: usize = 100;
/// Bytes of a guest's declarations, details and events that one run or scenario may keep in memory.
pub(crate) const KEPT_BYTES: usize = 256 * MIB;
/// Bytes captured from each of a guest's `stdout` and `stderr`.
pub(crate) const CAPTURED_OUTPUT: usize = 256 * MIB;

/// Bytes in one value, with all that is inside it. A fuzzer would spend its time on filling them.
pub(crate) const VALUE_BYTES: usize = if cfg!(fuzzing) { 1 << 14 } else { 1024 * MIB };
/// Items in one list or map.
pub(crate) const VALUE_ITEMS: usize = if cfg!(fuzzing) { 1 << 8 } else { 1 << 24 };
/// Files in a corpus or in a spec's seeds, and the bytes in them.
pub(crate) const CORPUS_FILES: usize = 1_000_000;
pub(crate) const CORPUS_BYTES: usize = 1024 * MIB;
/// Bytes in a text of JSON, which takes many times its size once it is parsed.
pub(crate) const JSON_BYTES: usize = 16 * MIB;
/// Bytes in the variables of some steps and in the state, together.
pub(crate) const VARIABLE_BYTES: usize = VALUE_BYTES;
/// Bytes kept for the checked calls that wait for another to end, as in a recursion or a chain of tail calls.
pub(crate) const WAITING_BYTES: usize = 512 * MIB;
/// Bytes of a guest's that one `pure` call may overwrite, with what it takes to note each write.
pub(crate) const UNDONE_BYTES: usize = 256 * MIB;
/// Bytes that a guest may hand to the host in one call. In a component, wasmtime counts 48 for each item of a list.
pub(crate) const HOSTCALL_BYTES: usize = 1024 * MIB;
/// Live handles of a component, of WASI, of a module, or of JavaScript values.
pub(crate) const HANDLES: usize = 1 << 22;
/// Answers that wait for one stub's `any()`, or that one case is given.
pub(crate) const ANSWERS: usize = 100_000;
/// Bytes in the bodies of the HTTP messages that a guest is writing.
pub(crate) const HTTP_BYTES: usize = 64 * MIB;
/// Live handles of WASI in a guest that uses HTTP, where each may hold a buffer.
pub(crate) const HTTP_HANDLES: usize = 1 << 13;
/// Operations of the checks on one side of a call, where they are metered by epochs and cannot yield.
pub(crate) const UNYIELDING_WORK: u64 = 1 << 24;
/// Mutants of one guest.
pub(crate) const MUTANTS: usize = 1_000_000;
/// Frames of a backtrace.
pub(crate) const BACKTRACE_FRAMES: usize = 64;
/// Blocks of a guest's heap that the memory checks know of, live or freed.
pub(crate) const HEAP_BLOCKS: usize = 1 << 23;
/// Calls that are kept of where a block was allocated or freed, and how many such paths are kept whole.
pub(crate) const BLOCK_CALLS: usize = 24;
pub(crate) const CALL_PATHS: usize = 1 << 18;
/// Bytes at the start of a freed block whose use is caught, and of any block that are filled for `stale`.
/// A search meets blocks of a gigabyte, of which the guest touches little.
pub(crate) const GUARDED_BYTES: usize = 4 * MIB;
pub(crate) const FILLED_BYTES: usize = MIB;
/// Calls from steps or clauses that are running inside one another, as when a stub calls back.
pub(crate) const REENTRY: usize = 100;
/// The same for calls from JavaScript, under `exec`.
pub(crate) const REPLAYED_REENTRY: usize = 1000;

/// Bytes in the recording of one instance.
pub(crate) const RECORDING_BYTES: u64 = 64 << 30;
/// Bytes in a stack, a message or a string there.
pub(crate) const RECORDED_TEXT_BYTES: usize = 64 << 10;
/// Bytes in a memory that is recorded. A table in Node has room for no more tags.
pub(crate) const RECORDED_MEMORY_BYTES: u64 = 2 << 30;
/// Inputs of one function that `exec` adds to a corpus, and the bytes in one.
pub(crate) const RECORDED_INPUTS: usize = 1000;
pub(crate) const RECORDED_INPUT_BYTES: usize = MIB;

/// What a running guest can use up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Time,
    Fuel,
    Memory,
    Value,
    Variables,
    WaitingCalls,
    Undo,
    Handles,
    Blocks,
    Reentry,
    Output,
    Events,
    /// One of wasmtime's own caps.
    Engine,
}

/// With what to tell the user.
#[derive(Clone, Debug)]
pub(crate) struct LimitReached(pub Limit, pub String);

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "limit reached: {}", self.1)
    }
}

impl std::error::Error for LimitReached {}

/// An error that names the limit, if `length` bytes are past it.
pub(crate) fn check_size(length: u64, limit: usize) -> io::Result<()> {
    if length <= limit as u64 {
        return Ok(());
    }
    Err(io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("it is over the size limit of {}", size_text(limit as u64)),
    ))
}

/// The same for a guest, as a binary or as text.
pub(crate) fn check_guest_size(content: &[u8]) -> io::Result<()> {
    check_size(content.len() as u64, if content.starts_with(b"\0asm") { GUEST_BYTES } else { GUEST_TEXT_BYTES })
}

/// A file's bytes. A pipe or a device has no length, so the reading itself is bounded too.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    check_size(length, limit)?;
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limit).map(|()| bytes)
}

/// A spec or a file of source.
pub(crate) fn read_source(path: &Path) -> io::Result<String> {
    String::from_utf8(read(path, SOURCE_BYTES)?).map_err(|error| io::Error::other(format!("it is not UTF-8: {error}")))
}
