//! Weighs values, so that many which are each within the limit cannot exhaust the host together.

use super::{Refusal, within_bytes};
use crate::expr::Value;
use crate::expr::value::Key;
use std::collections::HashSet;
use std::sync::Arc;

const ENTRY_BYTES: usize = size_of::<Key>() + size_of::<Value>();

/// The bytes that nothing but this value keeps alive. Counting them takes no longer than making them did.
fn own_bytes(value: &Value) -> usize {
    fn if_own<T: ?Sized>(content: &Arc<T>, weigh: impl FnOnce(&T) -> usize) -> usize {
        if Arc::strong_count(content) == 1 { weigh(content) } else { 0 }
    }
    let key = |key: &Key| match key {
        Key::String(text) => if_own(text, str::len),
        Key::Bytes(bytes) => if_own(bytes, <[u8]>::len),
        Key::Bool(_) | Key::Int(_) | Key::Handle(_) => 0,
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
}

/// What keeping these would add to the host's memory.
pub(crate) fn own_bytes_of<'v>(values: impl Iterator<Item = &'v Value>) -> usize {
    values.map(|value| size_of::<Value>() + own_bytes(value)).sum()
}

/// A collection that is shared is copied when a step changes a part of it.
pub(super) fn copied_by_change(whole: &Value) -> usize {
    match whole {
        Value::List(items) if Arc::strong_count(items) > 1 => items.len() * size_of::<Value>(),
        Value::Map(entries) if Arc::strong_count(entries) > 1 => entries.len() * ENTRY_BYTES,
        _ => 0,
    }
}

/// The bytes that these keep alive, with what they share counted once.
pub(crate) fn total_bytes<'v>(values: impl Iterator<Item = &'v Value>) -> usize {
    fn is_new<T: ?Sized>(content: &Arc<T>, seen: &mut HashSet<usize>) -> bool {
        Arc::strong_count(content) == 1 || seen.insert(Arc::as_ptr(content).addr())
    }
    fn weigh(value: &Value, seen: &mut HashSet<usize>) -> usize {
        let key = |key: &Key, seen: &mut _| match key {
            Key::String(text) if is_new(text, seen) => text.len(),
            Key::Bytes(bytes) if is_new(bytes, seen) => bytes.len(),
            _ => 0,
        };
        match value {
            Value::String(text) if is_new(text, seen) => text.len(),
            Value::Bytes(bytes) if is_new(bytes, seen) => bytes.len(),
            Value::List(items) if is_new(items, seen) => {
                items.iter().map(|item| size_of::<Value>() + weigh(item, seen)).sum()
            }
            Value::Map(entries) if is_new(entries, seen) => {
                entries.iter().map(|(k, item)| ENTRY_BYTES + key(k, seen) + weigh(item, seen)).sum()
            }
            _ => 0,
        }
    }
    let mut seen = HashSet::new();
    values.map(|value| weigh(value, &mut seen)).sum()
}
