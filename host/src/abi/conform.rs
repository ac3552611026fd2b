//! Whether a value is one of a type, which its type in expressions does not settle.

use super::{Formula, ValueType};
use crate::expr::eval::{Machine, Refusal, Stop, memory};
use crate::expr::syntax::spell;
use crate::expr::{IntType, Key, Value};
use crate::limits::{Limit, LimitReached};

pub(crate) enum Unfit {
    /// `path` leads from the whole value to the part, as in `.lines[0]`.
    At { path: String, why: String },
    /// It could not be told.
    Stopped(Stop),
}

impl Unfit {
    pub(crate) fn new(why: impl Into<String>) -> Unfit {
        Unfit::At { path: String::new(), why: why.into() }
    }

    fn inside(mut self, step: String) -> Unfit {
        if let Unfit::At { path, .. } = &mut self {
            path.insert_str(0, &step);
        }
        self
    }

    pub(crate) fn in_field(self, name: &str) -> Unfit {
        self.inside(format!(".{}", spell(name)))
    }

    pub(crate) fn in_item(self, index: impl std::fmt::Display) -> Unfit {
        self.inside(format!("[{index}]"))
    }

    /// The sentence for a value of this name and type.
    pub(crate) fn explain(self, name: &str, ty: &ValueType) -> Result<String, Stop> {
        match self {
            Unfit::At { why, .. } if ty.is_plain() => Ok(why),
            Unfit::At { path, why } => Ok(format!("{}{path}: {why}", spell(name))),
            Unfit::Stopped(stop) => Err(stop),
        }
    }
}

impl From<Refusal> for Unfit {
    fn from(refusal: Refusal) -> Unfit {
        match refusal {
            Refusal::NoValue(why) => Unfit::new(why),
            Refusal::TooLarge(limit) => Unfit::Stopped(
                LimitReached(Limit::Value, format!("a value that is passed would pass the limit of {limit}")).into(),
            ),
        }
    }
}

impl From<Stop> for Unfit {
    fn from(stop: Stop) -> Unfit {
        match stop {
            Stop::NoValue(reason) => Unfit::new(&reason.why),
            other => Unfit::Stopped(other),
        }
    }
}

impl Formula {
    /// Its value as a length.
    pub(crate) fn length(&self, machine: &mut dyn Machine, seen: &[Value]) -> Result<i128, Unfit> {
        match self.value(machine, seen) {
            Ok(Value::Int(length)) if length >= 0 => Ok(length),
            Ok(other) => Err(Unfit::new(format!("its length, `{self:?}`, is {other}"))),
            Err(Stop::NoValue(reason)) => {
                Err(Unfit::new(format!("its length, `{self:?}`, has no value: {}", reason.why)))
            }
            Err(other) => Err(Unfit::Stopped(other)),
        }
    }
}

impl super::Struct {
    /// The values of its fields in a record, in order.
    pub(crate) fn values_in(&self, record: &Value) -> Option<Vec<Value>> {
        let Value::Map(entries) = record else { return None };
        let value =
            |field: &super::Field| entries.get(&Key::String(field.name.clone())).cloned().unwrap_or(Value::Null);
        Some(self.fields.iter().map(value).collect())
    }

    pub(crate) fn record_of(&self, values: Vec<Value>) -> Value {
        let names = self.fields.iter().map(|field| Key::String(field.name.clone()));
        Value::Map(std::sync::Arc::new(names.zip(values).collect()))
    }
}

pub(super) fn in_range(int: IntType, n: i128) -> Result<(), Unfit> {
    if int.holds(n) { Ok(()) } else { Err(Unfit::new(memory::out_of_range(&Value::Int(n), int))) }
}

/// `seen` are the values beside it, which its length may depend on.
pub(crate) fn check_value(
    machine: &mut dyn Machine,
    ty: &ValueType,
    value: &Value,
    seen: &[Value],
) -> Result<(), Unfit> {
    use ValueType as T;
    let has_length = |wanted: i128| match value.item_count() {
        Some(count) if count as i128 != wanted => {
            Err(Unfit::new(format!("its length is {count}, and must be {wanted}")))
        }
        _ => Ok(()),
    };
    match (ty, value) {
        (T::Int(int) | T::Low(int), Value::Int(n)) => in_range(*int, *n),
        (T::Enum(own), Value::Int(n)) => in_range(own.repr, *n),
        (T::Pointer | T::Handle(_), Value::Int(n)) => in_range(IntType { signed: false, bits: 64 }, *n),
        (T::Char, Value::Int(n)) if u32::try_from(*n).ok().and_then(char::from_u32).is_none() => {
            Err(Unfit::new(format!("{n} is not a Unicode scalar value")))
        }
        (T::F32, Value::Double(x)) if x.is_finite() && (*x as f32).is_infinite() => {
            Err(Unfit::new(format!("{value} is not in the range of f32")))
        }
        (T::CString, Value::String(text)) if text.contains('\0') => Err(Unfit::new("a cstr cannot hold a NUL")),
        (T::V128, Value::Bytes(_)) => has_length(16),
        (T::Char | T::Undeclared { .. }, Value::Int(_))
        | (T::F32 | T::F64, Value::Double(_) | Value::Int(_))
        | (T::Bool, Value::Bool(_))
        | (T::Bytes, Value::Bytes(_))
        | (T::String | T::CString, Value::String(_))
        | (T::Option(..), Value::Null)
        | (T::Js { .. }, Value::Null)
        // A component's value is checked when it is passed to the component.
        | (T::Ref | T::Any | T::Component(..), _) => Ok(()),
        (T::Array(_, count), Value::Bytes(_)) => has_length(*count as i128),
        (T::List(item) | T::Array(item, _), Value::List(items)) => {
            if let T::Array(_, count) = ty {
                has_length(*count as i128)?;
            }
            let mut items = items.iter().enumerate();
            items.try_for_each(|(index, own)| {
                check_value(machine, item, own, seen).map_err(|unfit| unfit.in_item(index))
            })
        }
        (T::Sized(inner, length), _) => {
            check_value(machine, inner, value, seen)?;
            has_length(length.length(machine, seen)?)
        }
        (T::Option(_, Some(null)), Value::Int(n)) if n == null => Err(Unfit::new(format!("{n} stands for null here"))),
        (T::PointerTo(inner) | T::Option(inner, _) | T::Json { shape: inner, .. } | T::Js { shape: inner, .. }, _) => {
            check_value(machine, inner, value, seen)
        }
        (T::Custom(own), _) => check_value(machine, &own.value, value, &[]),
        (T::Struct(own), _) if let Some(values) = own.values_in(value) => {
            own.fields.iter().zip(&values).try_for_each(|(field, own)| {
                check_value(machine, &field.ty, own, &values).map_err(|unfit| unfit.in_field(&field.name))
            })
        }
        (T::Map(item), Value::Map(entries)) => entries.iter().try_for_each(|(key, own)| {
            check_value(machine, item, own, seen).map_err(|unfit| unfit.in_item(Value::from(key.clone())))
        }),
        (T::Handle(_), Value::Handle(handle)) if !handle.is_live() => {
            Err(Unfit::new(format!("{value} is no longer live: a call has taken it as `owned`")))
        }
        (T::Handle(_), Value::Handle(_)) => Ok(()),
        (T::Result(ok, error), _) if let Some((case, payload)) = value.as_case() => {
            match (if &**case == "ok" { ok.as_ref() } else { Some(error) }).zip(payload) {
                Some((ty, payload)) => check_value(machine, ty, payload, seen).map_err(|unfit| unfit.in_field(case)),
                None => Ok(()),
            }
        }
        _ => Err(Unfit::new(format!("{} is not of the type {ty}", value.brief()))),
    }
}
