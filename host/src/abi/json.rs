//! JSON of a declared shape.

use super::conform::in_range;
use super::{Unfit, ValueType};
use crate::expr::{Key, Value, json};
use std::sync::Arc;

/// Parsed JSON as a value of a shape. A field that the shape lacks is passed over.
pub(crate) fn from_json(shape: &ValueType, value: &Value) -> Result<Value, Unfit> {
    use ValueType as T;
    let items_of = |item: &ValueType, items: &[Value]| -> Result<Vec<Value>, Unfit> {
        items
            .iter()
            .enumerate()
            .map(|(index, own)| from_json(item, own).map_err(|unfit| unfit.in_item(index)))
            .collect()
    };
    Ok(match (shape, value) {
        (T::Any, _) | (T::Bool, Value::Bool(_)) | (T::String, Value::String(_)) | (T::Bytes, Value::Bytes(_)) => {
            value.clone()
        }
        (T::Option(..), Value::Null) | (T::F32 | T::F64, Value::Double(_)) => value.clone(),
        (T::Option(inner, _), _) => from_json(inner, value)?,
        (T::F32 | T::F64, Value::Int(n)) => Value::Double(*n as f64),
        // JavaScript has one kind of number, so `3.0` is an integer.
        (T::Int(int), Value::Int(_) | Value::Double(_)) if let Some(Key::Int(n)) = value.key() => {
            in_range(*int, n).map(|()| Value::Int(n))?
        }
        (T::Enum(own), _) => from_json(&T::Int(own.repr), value)?,
        (T::Array(_, count), Value::List(items)) if items.len() != *count => {
            return Err(Unfit::new(format!("its length is {}, and must be {count}", items.len())));
        }
        (T::List(item) | T::Array(item, _), Value::List(items)) if **item != T::BYTE => {
            Value::list(items_of(item, items)?)
        }
        (T::Bytes | T::Array(..), Value::List(items)) => {
            let bytes = items_of(&T::BYTE, items)?.into_iter();
            Value::Bytes(bytes.map(|byte| if let Value::Int(n) = byte { n as u8 } else { 0 }).collect())
        }
        (T::Struct(own), Value::Map(entries)) => {
            let field = |field: &super::Field| match entries.get(&Key::String(field.name.clone())) {
                None if matches!(field.ty, T::Option(..) | T::Any) => Ok(Value::Null),
                None => Err(Unfit::new("this field is missing").in_field(&field.name)),
                Some(found) => from_json(&field.ty, found).map_err(|unfit| unfit.in_field(&field.name)),
            };
            own.record_of(own.fields.iter().map(field).collect::<Result<_, _>>()?)
        }
        (T::Map(item), Value::Map(entries)) => {
            let entry = |(key, own): (&Key, &Value)| {
                Ok((key.clone(), from_json(item, own).map_err(|unfit| unfit.in_item(Value::from(key.clone())))?))
            };
            Value::Map(Arc::new(entries.iter().map(entry).collect::<Result<_, Unfit>>()?))
        }
        _ => return Err(Unfit::new(format!("{} is not of the type {shape}", value.brief()))),
    })
}

/// A struct's fields come in their order, and those that are null are left out.
pub(crate) fn to_json(shape: &ValueType, value: &Value) -> Result<serde_json::Value, Unfit> {
    Ok(match (shape, value) {
        (ValueType::Option(inner, _), _) => to_json(inner, value)?,
        (ValueType::List(item) | ValueType::Array(item, _), Value::List(items)) => {
            items.iter().map(|own| to_json(item, own)).collect::<Result<_, _>>()?
        }
        (ValueType::Struct(own), _) if let Some(values) = own.values_in(value) => {
            let present = own.fields.iter().zip(&values).filter(|(_, own)| !matches!(own, Value::Null));
            let fields = present.map(|(field, own)| Ok((field.name.to_string(), to_json(&field.ty, own)?)));
            serde_json::Value::Object(fields.collect::<Result<_, Unfit>>()?)
        }
        _ => json::of(value)?,
    })
}
