//! Between values and JSON.

use super::eval::Refusal;
use super::{Key, Value};
use crate::limits::JSON_BYTES;
use crate::units::size_text;
use serde_json::Value as Json;
use std::sync::Arc;

pub(crate) fn parse(text: &[u8]) -> Result<Value, Refusal> {
    if text.len() > JSON_BYTES {
        return Err(Refusal::TooLarge(format!("{} of JSON", size_text(JSON_BYTES as u64))));
    }
    serde_json::from_slice(text).map(value_of).map_err(|error| format!("it is not JSON: {error}").into())
}

fn value_of(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(b) => Value::Bool(b),
        Json::Number(n) => n.as_i128().map_or(Value::Double(n.as_f64().unwrap_or(f64::NAN)), Value::Int),
        Json::String(text) => Value::String(text.into()),
        Json::Array(items) => Value::list(items.into_iter().map(value_of).collect()),
        Json::Object(fields) => Value::Map(Arc::new(
            fields.into_iter().map(|(name, it)| (Key::String(name.into()), value_of(it))).collect(),
        )),
    }
}

/// Bytes are a list of numbers.
pub(crate) fn of(value: &Value) -> Result<Json, Refusal> {
    build(value, &mut { JSON_BYTES })
}

/// A value may hold one part many times, so what is built is counted.
fn build(value: &Value, room: &mut usize) -> Result<Json, Refusal> {
    let too_large = || Refusal::TooLarge(format!("{} of JSON", size_text(JSON_BYTES as u64)));
    *room = room.checked_sub(2 + value.as_bytes().map_or(0, <[u8]>::len)).ok_or_else(too_large)?;
    let number = |number: Option<serde_json::Number>| number.ok_or_else(|| format!("JSON has no number {value}"));
    Ok(match value {
        Value::Null | Value::Nothing => Json::Null,
        Value::Bool(b) => Json::Bool(*b),
        Value::Int(n) => number(serde_json::Number::from_i128(*n))?.into(),
        Value::Double(x) => number(serde_json::Number::from_f64(*x))?.into(),
        Value::String(text) => Json::from(&**text),
        Value::Bytes(bytes) => bytes.iter().copied().collect(),
        Value::List(items) => items.iter().map(|item| build(item, room)).collect::<Result<_, _>>()?,
        Value::Map(entries) => {
            let mut fields = serde_json::Map::new();
            for (key, item) in entries.iter() {
                let name =
                    if let Key::String(name) = key { name.to_string() } else { Value::from(key.clone()).to_string() };
                *room = room.checked_sub(name.len()).ok_or_else(too_large)?;
                fields.insert(name, build(item, room)?);
            }
            Json::Object(fields)
        }
        other => return Err(format!("JSON cannot hold {}", other.brief()).into()),
    })
}
