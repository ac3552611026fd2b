//! The details of a hit or an event: always an object, and always small enough to be read back.

use crate::limits::{DETAILS_BYTES, DETAILS_DEPTH};
use crate::units::size_text;
use serde_json::{Map, Value, json};

/// What a guest passed as details: JSON, or nothing, or other text.
pub(crate) fn from_guest(text: &str) -> Option<Value> {
    if text.len() > DETAILS_BYTES {
        return Some(json!({"omitted": over_limit()}));
    }
    let parsed = serde_json::from_str(text).ok().filter(|value| depth(value) <= DETAILS_DEPTH);
    match parsed {
        _ if text.is_empty() => None,
        Some(Value::Null) => None,
        Some(value) => Some(as_object(value)),
        None => Some(as_object(text.into())),
    }
}

/// Cuts details down to their short texts if they are over a limit: the hit itself must never be lost.
pub(crate) fn bounded(details: Value) -> Value {
    const SHORT_TEXTS: usize = 16;
    const SHORT: usize = DETAILS_BYTES / SHORT_TEXTS;
    let details = as_object(details);
    if depth(&details) <= DETAILS_DEPTH + 1 && details.to_string().len() <= DETAILS_BYTES {
        return details;
    }
    let mut kept: Map<_, _> = (details.as_object().into_iter().flatten())
        .filter(|(name, value)| value.as_str().is_some_and(|text| name.len() + text.len() < SHORT))
        .take(SHORT_TEXTS)
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    kept.insert("omitted".to_owned(), over_limit().into());
    Value::Object(kept)
}

/// Roughly what a value takes in memory, which can be many times its text.
pub(crate) fn bytes_kept(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(bytes_kept).sum(),
            Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + bytes_kept(field)).sum(),
            _ => 0,
        }
}

pub(crate) fn over_limit() -> String {
    format!("the details are over the limit of {} or {DETAILS_DEPTH} levels", size_text(DETAILS_BYTES as u64))
}

fn as_object(value: Value) -> Value {
    if value.is_object() { value } else { json!({"value": value}) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guests_details_become_an_object() {
        assert_eq!(from_guest(""), None);
        assert_eq!(from_guest("null"), None);
        assert_eq!(from_guest("{}"), Some(json!({})));
        assert_eq!(from_guest("[7]"), Some(json!({"value": [7]})));
        assert_eq!(from_guest("not json"), Some(json!({"value": "not json"})));
    }

    #[test]
    fn details_too_deep_to_read_back_are_kept_as_text() {
        let deep = format!("{}{}", "[".repeat(127), "]".repeat(127));
        assert_eq!(from_guest(&deep), Some(json!({"value": deep})));
    }

    #[test]
    fn huge_details_keep_their_reason() {
        let details = bounded(json!({"reason": "too long", "arguments": {"data": "x".repeat(DETAILS_BYTES)}}));
        assert_eq!(details, json!({"reason": "too long", "omitted": over_limit()}));
    }
}
