//! Bounds what a list or a map holds in all, since each of its items could be as large as a value may be.

use super::{Refusal, within_bytes};
use crate::expr::Value;
use crate::expr::value::Key;
use crate::limits::VALUE_BYTES;
use std::sync::Arc;

/// How much may be stored in a collection before the whole of it is weighed again.
const BETWEEN_WEIGHINGS: usize = VALUE_BYTES / 8;

/// The bytes that nothing but this value keeps alive. Counting them takes no longer than making them did.
fn own_bytes(value: &Value) -> usize {
    fn if_own<T: ?Sized>(content: &Arc<T>, weigh: impl FnOnce(&T) -> usize) -> usize {
        if Arc::strong_count(content) == 1 { weigh(content) } else { 0 }
    }
    let key = |key: &Key| match key {
        Key::String(text) => if_own(text, str::len),
        Key::Bytes(bytes) => if_own(bytes, <[u8]>::len),
        Key::Bool(_) | Key::Int(_) => 0,
    };
    let item = |item| size_of::<Value>() + own_bytes(item);
    match value {
        Value::String(text) => if_own(text, str::len),
        Value::Bytes(bytes) => if_own(bytes, <[u8]>::len),
        Value::List(items) if Arc::strong_count(items) == 1 => items.iter().map(item).sum(),
        Value::Map(entries) if Arc::strong_count(entries) == 1 => entries.iter().map(|(k, v)| key(k) + item(v)).sum(),
        _ => 0,
    }
}

/// The bytes that have gone into a collection.
#[derive(Default)]
pub(super) struct Weight(usize);

impl Weight {
    /// For a collection that is being built.
    pub(super) fn add(&mut self, item: &Value) -> Result<(), Refusal> {
        self.0 = within_bytes(self.0 + own_bytes(item))?;
        Ok(())
    }

    /// For what a step is about to store in a variable or the state.
    pub(super) fn of<'v>(parts: impl Iterator<Item = &'v Value>) -> Weight {
        Weight(parts.map(own_bytes).sum())
    }

    /// A collection that steps change may lose items too, so it is weighed whole: after much has been stored, and,
    /// for one that gains a little in every call, each time that it has doubled.
    pub(super) fn check_change(&mut self, stored: &Weight, whole: &Value, length_before: usize) -> Result<(), Refusal> {
        self.0 += stored.0;
        let has_doubled = stored.0 > 0 && length(whole) > length_before && length(whole).is_power_of_two();
        if has_doubled || self.0 > BETWEEN_WEIGHINGS {
            self.0 = 0;
            within_bytes(own_bytes(whole))?;
        }
        Ok(())
    }
}

pub(super) fn length(value: &Value) -> usize {
    match value {
        Value::List(items) => items.len(),
        Value::Map(entries) => entries.len(),
        _ => 0,
    }
}
