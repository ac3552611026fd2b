//! The records that stand for HTTP's requests and responses. A literal of one may leave out any field.

use super::{Key, Type, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) fn is_message(fields: &[(Arc<str>, Type)]) -> bool {
    matches!(fields, [.., (headers, Type::Map(..)), (body, Type::Bytes)] if &**headers == "headers" && &**body == "body")
}

/// What a field is if it is left out.
pub(crate) fn default_of(field: &str, ty: &Type) -> Value {
    match field {
        "method" => Value::String("GET".into()),
        "scheme" => Value::String("http".into()),
        "authority" => Value::String("localhost".into()),
        "path" => Value::String("/".into()),
        "status" => Value::Int(200),
        _ => Value::zero(ty),
    }
}

/// Whether a literal of this record need not have one of its fields.
pub(crate) fn is_left_out(record: &BTreeMap<Key, Value>, field: &Key, value: &Value) -> bool {
    let get = |name: &str| record.get(&Key::String(name.into()));
    let is_message = matches!((get("headers"), get("body")), (Some(Value::Map(_)), Some(Value::Bytes(_))))
        && matches!((record.len(), get("status"), get("authority")), (3, Some(_), _) | (6, _, Some(_)));
    match (field, value) {
        _ if !is_message => false,
        (_, Value::Map(headers)) => headers.is_empty(),
        (_, Value::Bytes(body)) => body.is_empty(),
        (Key::String(name), _) => {
            matches!(&**name, "scheme" | "authority") && default_of(name, &Type::String).equals(value)
        }
        _ => false,
    }
}
