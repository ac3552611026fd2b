//! The JSON Schema of a spec, with which editors complete and check one.

use super::keys::{self, Key, Shape};
use crate::expr::TrapKind;
use serde_json::{Map, Value, json};

pub(crate) fn json_schema() -> Value {
    let mut schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "Proviso spec" });
    extend(&mut schema, table(keys::TOP.iter()));
    let text = json!({ "type": "string" });
    let kind = json!({ "anyOf": [{ "enum": TrapKind::ALL.map(|kind| kind.keyword()) }, text] });
    let one_list_or_table = |one: &Value| json!({ "anyOf": [one, { "type": "array", "items": one }, { "type": "object", "additionalProperties": text }] });
    schema["properties"]["scenario"]["items"]["required"] = json!(["name", "steps"]);
    schema["definitions"] = json!({ "clauses": one_list_or_table(&text), "raises": one_list_or_table(&kind) });
    schema
}

fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

fn table<'a>(keys: impl Iterator<Item = &'a Key>) -> Value {
    let property = |key: &Key| {
        let mut property = json!({ "description": key.meaning });
        extend(&mut property, of(key.shape));
        (key.name.to_owned(), property)
    };
    json!({ "type": "object", "properties": keys.map(property).collect::<Map<_, _>>(), "additionalProperties": false })
}

fn of(shape: Shape) -> Value {
    // In this draft a `$ref` hides its siblings, the description among them.
    let defined = |name: &str| json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] });
    match shape {
        Shape::Version => json!({ "const": 1 }),
        Shape::Text => json!({ "type": "string" }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Count => json!({ "type": "integer", "minimum": 0 }),
        Shape::Number => json!({ "type": "number" }),
        Shape::Duration => json!({ "type": "string", "pattern": r"^[0-9.]+ *(ms|s|m)$" }),
        Shape::Size => json!({ "type": ["integer", "string"], "minimum": 0, "pattern": r"^[0-9.]+ *([KMG]iB)?$" }),
        Shape::OneOf(words) => json!({ "enum": words }),
        Shape::Clauses => defined("clauses"),
        Shape::Raises => defined("raises"),
        Shape::ListOf(item) => json!({ "type": "array", "items": of(*item) }),
        Shape::Named(value) => json!({ "type": "object", "additionalProperties": of(*value) }),
        Shape::Table(keys) => table(keys.iter()),
        Shape::Folder => json!({ "anyOf": [of(Shape::Text), table(keys::FOLDER.iter())] }),
        Shape::Type => json!({ "anyOf": [of(Shape::Text), table(keys::TYPE.iter())] }),
        Shape::Contracts(section) => {
            json!({ "type": "object", "additionalProperties": table(keys::contract(section)) })
        }
    }
}
