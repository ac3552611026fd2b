//! Between the values of expressions and a component's.

use super::made::made_handle;
use crate::abi::Wit;
use crate::expr::eval::memory::out_of_range;
use crate::expr::{IntType, Key, Reference, Value, nan};
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wasmtime::component::Val;

/// A resource, a stream or a future. The engine reuses a handle's index once it is gone, so a stale
/// one is caught here, before it could stand for another.
#[derive(Debug)]
pub(super) struct Handle {
    val: Val,
    is_gone: AtomicBool,
}

impl Reference for Handle {
    /// The engine's own text for a handle has its index, and a count of how often that has been reused.
    fn identity(&self) -> Option<String> {
        Some(format!("{:?}", self.val))
    }
}

/// What crosses a component's boundary: the engine's values, or for HTTP, those of expressions.
pub(super) trait Passed {
    fn lift(&self, ty: &Wit, owned: &mut Vec<Arc<Handle>>) -> Option<Value>;
}

impl Passed for Val {
    #[inline]
    fn lift(&self, ty: &Wit, owned: &mut Vec<Arc<Handle>>) -> Option<Value> {
        lift(ty, self, owned)
    }
}

impl Passed for Value {
    fn lift(&self, _: &Wit, _: &mut Vec<Arc<Handle>>) -> Option<Value> {
        Some(self.clone())
    }
}

impl Handle {
    pub(super) fn of(value: &Value) -> Result<Arc<Handle>, String> {
        let handle = match value {
            Value::Ref(reference) => (reference.clone() as Arc<dyn Any + Send + Sync>).downcast::<Handle>().ok(),
            _ => None,
        };
        match handle {
            Some(handle) if handle.is_gone.load(Relaxed) => {
                Err("this handle has been dropped or given away".to_owned())
            }
            handle => handle.ok_or_else(|| format!("{} is not a handle", value.brief())),
        }
    }

    pub(super) fn give_away(&self) -> &Val {
        self.is_gone.store(true, Relaxed);
        &self.val
    }
}

fn case(name: &str, payload: Option<Value>) -> Value {
    match payload {
        Some(payload) => Value::Map(Arc::new([(Key::String(name.into()), payload)].into())),
        None => Value::String(name.into()),
    }
}

/// Its value and its type, if it is an integer.
#[inline]
pub(super) fn integer_of(val: &Val) -> Option<(i128, IntType)> {
    let (n, signed, bits) = match *val {
        Val::S8(n) => (n.into(), true, 8),
        Val::S16(n) => (n.into(), true, 16),
        Val::S32(n) => (n.into(), true, 32),
        Val::S64(n) => (n.into(), true, 64),
        Val::U8(n) => (n.into(), false, 8),
        Val::U16(n) => (n.into(), false, 16),
        Val::U32(n) => (n.into(), false, 32),
        Val::U64(n) => (n.into(), false, 64),
        _ => return None,
    };
    Some((n, IntType { signed, bits }))
}

/// `None` if `val` is not of the type. The handles that it owns are added to `owned`.
#[inline]
pub(super) fn lift(ty: &Wit, val: &Val, owned: &mut Vec<Arc<Handle>>) -> Option<Value> {
    let Wit::Int(int) = ty else { return lift_other(ty, val, owned) };
    let (n, own) = integer_of(val)?;
    if own == *int { Some(Value::Int(n)) } else { None }
}

fn lift_other(ty: &Wit, val: &Val, owned: &mut Vec<Arc<Handle>>) -> Option<Value> {
    let mut lift_case = |cases: &[(Arc<str>, Option<Wit>)], name: &str, payload: Option<&Val>| match (
        &cases.iter().find(|(known, _)| **known == *name)?.1,
        payload,
    ) {
        (Some(ty), Some(payload)) => Some(case(name, Some(lift(ty, payload, owned)?))),
        (None, None) => Some(case(name, None)),
        _ => None,
    };
    Some(match (val, ty) {
        (Val::Bool(b), Wit::Bool) => Value::Bool(*b),
        (Val::Float32(x), Wit::F32) => Value::Double(nan::widen(*x)),
        (Val::Float64(x), Wit::F64) => Value::Double(*x),
        (Val::Char(c), Wit::Char) => Value::Int(u32::from(*c).into()),
        (Val::String(text), Wit::String) => Value::String(text.as_str().into()),
        (Val::Enum(name), Wit::Enum(cases)) => Value::String(cases.iter().find(|known| ***known == **name)?.clone()),
        (Val::Variant(name, payload), Wit::Variant(cases)) => lift_case(cases, name, payload.as_deref())?,
        (Val::Result(Ok(payload)), Wit::Result(cases)) => lift_case(cases, "ok", payload.as_deref())?,
        (Val::Result(Err(payload)), Wit::Result(cases)) => lift_case(cases, "err", payload.as_deref())?,
        (Val::List(items), Wit::List(item)) if **item == Wit::BYTE => Value::Bytes(
            items
                .iter()
                .map(|item| if let Val::U8(byte) = item { Some(*byte) } else { None })
                .collect::<Option<_>>()?,
        ),
        (Val::List(items), Wit::List(item)) => {
            Value::list(items.iter().map(|val| lift(item, val, owned)).collect::<Option<_>>()?)
        }
        (Val::Tuple(vals), Wit::Tuple(types)) if vals.len() == types.len() => {
            Value::list(types.iter().zip(vals).map(|(ty, val)| lift(ty, val, owned)).collect::<Option<_>>()?)
        }
        (Val::Record(vals), Wit::Record(fields)) if vals.len() == fields.len() => {
            let field = |((name, ty), (given, val)): (&(Arc<str>, Wit), &(String, Val))| {
                Some((Key::String(name.clone()), lift(ty, val, owned).filter(|_| **name == **given)?))
            };
            Value::Map(Arc::new(fields.iter().zip(vals).map(field).collect::<Option<_>>()?))
        }
        (Val::Flags(set), Wit::Flags(names)) => Value::list(
            names.iter().filter(|name| set.iter().any(|flag| **flag == ***name)).cloned().map(Value::String).collect(),
        ),
        (Val::Option(None), Wit::Option(_)) => Value::Null,
        (Val::Option(Some(val)), Wit::Option(inner)) if matches!(**inner, Wit::Option(_)) => {
            case("some", Some(lift(inner, val, owned)?))
        }
        (Val::Option(Some(val)), Wit::Option(inner)) => lift(inner, val, owned)?,
        (Val::U32(number), Wit::Handle { resource, .. }) if resource.is_imported => {
            made_handle(resource.full_name().into(), *number)
        }
        (Val::Resource(_), Wit::Handle { .. }) | (Val::Future(_) | Val::Stream(_), Wit::Opaque(_)) => {
            let handle = Arc::new(Handle { val: val.clone(), is_gone: AtomicBool::new(false) });
            owned.extend((!matches!(ty, Wit::Handle { is_owned: false, .. })).then(|| handle.clone()));
            Value::Ref(handle)
        }
        _ => return None,
    })
}

#[derive(Default)]
pub(crate) struct Lowering {
    /// Why a number is not of its type, if one is not. It is passed with its low bits.
    pub(super) fault: Option<String>,
    /// The handles that the call gives away, if it is made.
    pub(super) moved: Vec<Arc<Handle>>,
    lent: Vec<Arc<Handle>>,
}

impl Lowering {
    /// The error says why `value` has the wrong shape.
    pub(crate) fn lower(&mut self, ty: &Wit, value: &Value) -> Result<Val, String> {
        let mismatch = || format!("{} is not of the type {ty}", value.brief());
        Ok(match (ty, value) {
            (Wit::Bool, Value::Bool(b)) => Val::Bool(*b),
            (Wit::Int(int), Value::Int(n)) => {
                self.note((!int.holds(*n)).then(|| out_of_range(value, *int)));
                integer(*int, *n)
            }
            (Wit::F32 | Wit::F64, Value::Int(n)) => self.lower(ty, &Value::Double(*n as f64))?,
            (Wit::F32, Value::Double(x)) => {
                self.note(
                    (x.is_finite() && (*x as f32).is_infinite()).then(|| format!("{value} is not in the range of f32")),
                );
                Val::Float32(nan::narrow(*x))
            }
            (Wit::F64, Value::Double(x)) => Val::Float64(*x),
            (Wit::Char, Value::Int(n)) => {
                let c = u32::try_from(*n).ok().and_then(char::from_u32);
                self.note(c.is_none().then(|| format!("{n} is not a Unicode scalar value")));
                Val::Char(c.unwrap_or(char::REPLACEMENT_CHARACTER))
            }
            (Wit::Char, Value::String(text)) => Val::Char(text.parse().map_err(|_| mismatch())?),
            (Wit::String, Value::String(text)) => Val::String(text.to_string()),
            (Wit::Enum(cases), Value::String(name)) if cases.contains(name) => Val::Enum(name.to_string()),
            (Wit::List(item), Value::Bytes(bytes)) if **item == Wit::BYTE => {
                Val::List(bytes.iter().copied().map(Val::U8).collect())
            }
            (Wit::List(item), Value::List(items)) => {
                Val::List(items.iter().map(|value| self.lower(item, value)).collect::<Result<_, _>>()?)
            }
            (Wit::Tuple(types), Value::List(items)) if types.len() == items.len() => Val::Tuple(
                types.iter().zip(items.iter()).map(|(ty, value)| self.lower(ty, value)).collect::<Result<_, _>>()?,
            ),
            (Wit::Flags(names), Value::List(set)) => {
                let flag = |flag: &Value| match flag {
                    Value::String(name) if names.contains(name) => Ok(name.to_string()),
                    _ => Err(mismatch()),
                };
                Val::Flags(set.iter().map(flag).collect::<Result<_, _>>()?)
            }
            (Wit::Record(fields), Value::Map(entries)) => {
                let given = |name: &Arc<str>| entries.get(&Key::String(name.clone()));
                if fields.iter().filter(|(name, _)| given(name).is_some()).count() != entries.len() {
                    return Err(mismatch());
                }
                let field = |(name, ty): &(Arc<str>, Wit)| match given(name) {
                    None if !matches!(ty, Wit::Option(_)) => Err(format!("{} lacks the field `{name}`", value.brief())),
                    found => Ok((name.to_string(), self.lower(ty, found.unwrap_or(&Value::Null))?)),
                };
                Val::Record(fields.iter().map(field).collect::<Result<_, _>>()?)
            }
            (Wit::Variant(cases) | Wit::Result(cases), _) => {
                let (name, payload) = value.as_case().ok_or_else(mismatch)?;
                let payload = match (cases.iter().find(|(known, _)| known == name), payload) {
                    (Some((_, Some(ty))), Some(payload)) => Some(Box::new(self.lower(ty, payload)?)),
                    (Some((_, None)), None | Some(Value::Null)) => None,
                    _ => return Err(mismatch()),
                };
                match ty {
                    Wit::Result(_) => Val::Result(if &**name == "ok" { Ok(payload) } else { Err(payload) }),
                    _ => Val::Variant(name.to_string(), payload),
                }
            }
            (Wit::Option(_), Value::Null) => Val::Option(None),
            (Wit::Option(inner), _) => {
                let some = match value.as_case() {
                    _ if !matches!(**inner, Wit::Option(_)) => value,
                    Some((name, Some(payload))) if &**name == "some" => payload,
                    _ => return Err(mismatch()),
                };
                Val::Option(Some(Box::new(self.lower(inner, some)?)))
            }
            (Wit::Handle { resource, .. }, Value::Ref(reference)) if let Some((own, number)) = reference.made() => {
                if own != resource.full_name() {
                    return Err(mismatch());
                }
                Val::U32(number)
            }
            (Wit::Handle { .. } | Wit::Opaque(_), _) => {
                let handle = Handle::of(value)?;
                let is_lent = matches!(ty, Wit::Handle { is_owned: false, .. });
                let is_among = |others: &[Arc<Handle>]| others.iter().any(|other| Arc::ptr_eq(other, &handle));
                if is_among(&self.moved) || (!is_lent && is_among(&self.lent)) {
                    return Err("this call gives one handle away and uses it again".to_owned());
                }
                if is_lent { &mut self.lent } else { &mut self.moved }.push(handle.clone());
                handle.val.clone()
            }
            _ => return Err(mismatch()),
        })
    }

    fn note(&mut self, fault: Option<String>) {
        self.fault = self.fault.take().or(fault);
    }
}

fn integer(int: IntType, n: i128) -> Val {
    match (int.signed, int.bits) {
        (true, 8) => Val::S8(n as i8),
        (true, 16) => Val::S16(n as i16),
        (true, 32) => Val::S32(n as i32),
        (true, _) => Val::S64(n as i64),
        (false, 8) => Val::U8(n as u8),
        (false, 16) => Val::U16(n as u16),
        (false, 32) => Val::U32(n as u32),
        (false, _) => Val::U64(n as u64),
    }
}
