//! What is said of a fault in the heap.

use super::heap::Block;
use crate::diagnostic::counted;
use crate::expr::eval::Backtrace;
use crate::plan::Plan;
use crate::runtime::MemoryFailure;
use crate::runtime::origin_text;
use crate::spec::MemoryCheck;
use std::ops::Range;

pub(super) fn bytes(count: u64) -> String {
    counted(count as usize, "byte")
}

pub(super) fn frames(plan: &Plan, calls: &[u32]) -> Backtrace {
    let frame = |&offset: &u32| Some((plan.module().function_at(offset as usize)?, Some(offset as usize)));
    calls.iter().filter_map(frame).collect()
}

/// Where a block was allocated, and freed if it was.
pub(super) fn history(plan: &Plan, block: Option<&Block>) -> Vec<(&'static str, String)> {
    let text = |calls: &[u32]| origin_text(&plan.guest, &frames(plan, calls));
    let Some(block) = block else { return Vec::new() };
    let allocated = if block.is_passed { "by the host, to pass a buffer".to_owned() } else { text(&block.allocated) };
    [("allocated", allocated)].into_iter().chain(block.freed.as_ref().map(|calls| ("freed", text(calls)))).collect()
}

/// `forbidden` is the first byte of the access that was.
pub(super) fn bad_access(
    plan: &Plan,
    verb: &str,
    access: Range<u64>,
    forbidden: u64,
    block: Option<&Block>,
    frames: Backtrace,
) -> MemoryFailure {
    let place = match block {
        Some(block) => {
            let name = format!("a {}block of {}", if block.is_live() { "" } else { "freed " }, bytes(block.size));
            if access.start < block.start {
                format!("{} before the start of {name}", bytes(block.start - access.start))
            } else if forbidden < block.end() {
                format!("at offset {} of {name}", access.start - block.start)
            } else {
                format!("up to {} past the end of {name}", bytes(access.end - block.end()))
            }
        }
        None => "outside any block".to_owned(),
    };
    let message = format!("the guest {verb} {} at {:#x}, {place}", bytes(access.end - access.start), access.start);
    MemoryFailure { notes: history(plan, block), ..MemoryFailure::with_backtrace(MemoryCheck::Bounds, message, frames) }
}

pub(super) fn bad_free(plan: &Plan, address: u64, block: Option<&Block>, frames: Backtrace) -> MemoryFailure {
    let message = match block {
        Some(block) if block.start == address => {
            format!("the block of {} at {address:#x} is freed a second time", bytes(block.size))
        }
        Some(block) => {
            format!(
                "{address:#x} is freed, which is at offset {} of a block of {}",
                address - block.start,
                bytes(block.size)
            )
        }
        None => format!("{address:#x} is freed, which was never allocated"),
    };
    let is_by_caller = frames.is_empty();
    MemoryFailure {
        notes: history(plan, block),
        is_by_caller,
        ..MemoryFailure::with_backtrace(MemoryCheck::Free, message, frames)
    }
}
