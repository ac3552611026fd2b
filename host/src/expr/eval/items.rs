//! Walking and indexing collections.

use super::Refusal;
use crate::expr::Value;
use crate::expr::value::Key;
use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

/// The items of a list, bytes or a range, or the keys of a map, from some point on.
pub(super) enum Items {
    Range(Range<i128>),
    Bytes(Arc<[u8]>, usize),
    List(Arc<Vec<Value>>, usize),
    Keys(Arc<BTreeMap<Key, Value>>, Bound<Key>),
}

impl Items {
    pub(super) fn of(collection: &Value) -> Result<Items, Refusal> {
        match collection {
            Value::Bytes(bytes) => Ok(Items::Bytes(bytes.clone(), 0)),
            Value::List(items) => Ok(Items::List(items.clone(), 0)),
            Value::Map(entries) => Ok(Items::Keys(entries.clone(), Bound::Unbounded)),
            _ => Err(Refusal::mistyped()),
        }
    }

    /// Whether `wanted` is anywhere in the collection.
    pub(super) fn holds(&self, wanted: &Value) -> bool {
        match (self, wanted.key()) {
            (Items::List(items, _), _) => items.iter().any(|item| item.equals(wanted)),
            (Items::Range(range), Some(Key::Int(n))) => range.contains(&n),
            (Items::Bytes(bytes, _), Some(Key::Int(n))) => u8::try_from(n).is_ok_and(|byte| bytes.contains(&byte)),
            (Items::Keys(entries, _), Some(key)) => entries.contains_key(&key),
            _ => false,
        }
    }

    /// The collection, as a message names it.
    pub(super) fn describe(&self) -> String {
        match self {
            Items::Range(range) => format!("range({}, {})", range.start, range.end),
            Items::Bytes(bytes, _) => Value::Bytes(bytes.clone()).brief(),
            Items::List(items, _) => Value::List(items.clone()).brief(),
            Items::Keys(entries, _) => Value::Map(entries.clone()).brief(),
        }
    }
}

impl Iterator for Items {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let advance = |at: &mut usize| std::mem::replace(at, *at + 1);
        match self {
            Items::Range(range) => range.next().map(Value::Int),
            Items::Bytes(bytes, at) => bytes.get(advance(at)).map(|&byte| Value::Int(byte.into())),
            Items::List(items, at) => items.get(advance(at)).cloned(),
            Items::Keys(entries, after) => {
                let key = entries.range((after.clone(), Bound::Unbounded)).next()?.0.clone();
                *after = Bound::Excluded(key.clone());
                Some(key.into())
            }
        }
    }
}

pub(super) fn position(index: &Value, length: usize) -> Result<usize, Refusal> {
    match index {
        Value::Int(n) if (0..length as i128).contains(n) => Ok(*n as usize),
        _ => Err(format!("the index {index} is out of bounds for a size of {length}").into()),
    }
}

pub(super) fn no_such_key(key: &Value) -> Refusal {
    format!("the map has no key {}", key.brief()).into()
}

pub(super) fn index(collection: &Value, index: &Value) -> Result<Value, Refusal> {
    match collection {
        Value::List(items) => Ok(items[position(index, items.len())?].clone()),
        Value::Bytes(bytes) => Ok(Value::Int(bytes[position(index, bytes.len())?].into())),
        Value::Map(entries) => index.key().and_then(|key| entries.get(&key)).cloned().ok_or_else(|| no_such_key(index)),
        _ => Err(Refusal::mistyped()),
    }
}
