//! Core values, and the scalars that they carry.

use crate::abi::{Part, ValueType};
use crate::expr::eval::memory;
use crate::expr::{IntType, Value, nan};
use smallvec::SmallVec;
use std::sync::Arc;
use wasmtime::{Ref, Val, ValType};

/// A core value, wherever it came from: a hook's words, wasmtime, or memory.
#[derive(Clone)]
pub(super) enum CoreValue {
    /// A number, with zeros above it.
    Bits(u64),
    Vector(u128),
    /// What it refers to.
    Reference(Value),
}

pub(super) type CoreValues = SmallVec<[CoreValue; 6]>;

impl crate::expr::Reference for Ref {}

impl CoreValue {
    pub(super) fn bits(&self) -> u64 {
        if let CoreValue::Bits(bits) = self { *bits } else { 0 }
    }

    pub(super) fn of(val: &Val) -> CoreValue {
        match *val {
            Val::I32(n) => CoreValue::Bits((n as u32).into()),
            Val::I64(n) => CoreValue::Bits(n as u64),
            Val::F32(bits) => CoreValue::Bits(bits.into()),
            Val::F64(bits) => CoreValue::Bits(bits),
            Val::V128(vector) => CoreValue::Vector(vector.as_u128()),
            _ => CoreValue::Reference(
                val.ref_().filter(Ref::is_non_null).map_or(Value::Null, |it| Value::Ref(Arc::new(it))),
            ),
        }
    }

    /// `references` are the JavaScript values that were sent ahead of the words.
    pub(super) fn from_words(parts: &[Part], words: &mut std::slice::Iter<u64>, references: &[Value]) -> CoreValues {
        let (mut word, mut references) = (|| words.next().copied().unwrap_or_default(), references.iter());
        let value = |part: &Part| match (part, word()) {
            (Part::Number(wasmparser::ValType::V128), low) => {
                CoreValue::Vector(u128::from(low) | u128::from(word()) << 64)
            }
            (Part::JsReference, _) => CoreValue::Reference(references.next().cloned().unwrap_or(Value::Null)),
            (Part::Reference, 1) => CoreValue::Reference(Value::Null),
            (Part::Reference, _) => CoreValue::Reference(Value::Ref(Arc::new(()))),
            (_, bits) => CoreValue::Bits(bits),
        };
        parts.iter().map(value).collect()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> CoreValue {
        let mut all = [0; 16];
        all[..bytes.len()].copy_from_slice(bytes);
        let bits = u128::from_le_bytes(all);
        if bytes.len() == 16 { CoreValue::Vector(bits) } else { CoreValue::Bits(bits as u64) }
    }

    pub(super) fn write_to(&self, bytes: &mut [u8]) {
        let bits = if let CoreValue::Vector(bits) = self { *bits } else { self.bits().into() };
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }

    pub(super) fn to_val(&self, ty: &ValType) -> Result<Val, String> {
        Ok(match (self, ty) {
            (CoreValue::Vector(bits), _) => Val::V128((*bits).into()),
            (CoreValue::Bits(bits), ValType::I32) => Val::I32(*bits as i32),
            (CoreValue::Bits(bits), ValType::I64) => Val::I64(*bits as i64),
            (CoreValue::Bits(bits), ValType::F32) => Val::F32(*bits as u32),
            (CoreValue::Bits(bits), ValType::F64) => Val::F64(*bits),
            (CoreValue::Reference(Value::Ref(reference)), _) => {
                let reference = (&**reference as &dyn std::any::Any).downcast_ref::<Ref>();
                reference.ok_or("a contract can test a reference for null, but not pass it on")?.clone().into()
            }
            _ => Val::default_for_ty(ty).ok_or(format!("a {ty} cannot be null"))?,
        })
    }
}

/// With integers read as signed.
pub(crate) fn plain_value(val: &Val) -> Value {
    let ty = match val {
        Val::I32(_) => ValueType::Undeclared { bits: 32 },
        Val::I64(_) => ValueType::Undeclared { bits: 64 },
        Val::F32(_) => ValueType::F32,
        Val::F64(_) => ValueType::F64,
        _ => ValueType::Ref,
    };
    lift_scalar(&ty, &CoreValue::of(val)).0
}

/// Also why it is not of the type, if it is not.
pub(super) fn lift_scalar(ty: &ValueType, core: &CoreValue) -> (Value, Option<String>) {
    let bits = match core {
        CoreValue::Bits(bits) => *bits,
        CoreValue::Vector(lanes) => return (Value::Bytes(lanes.to_le_bytes().into()), None),
        CoreValue::Reference(value) => return (value.clone(), None),
    };
    let value = match *ty {
        ValueType::Int(int) => {
            let n = IntType { bits: int.bits.max(32), ..int }.wrap(bits.into());
            return (Value::Int(n), (!int.holds(n)).then(|| memory::out_of_range(&Value::Int(n), int)));
        }
        ValueType::Low(int) => Value::Int(int.wrap(bits.into())),
        ValueType::Enum(ref own) => Value::Int(own.repr.wrap(bits.into())),
        ValueType::Bool => match bits as i32 {
            n @ (0 | 1) => Value::Bool(n == 1),
            n => return (Value::Int(n.into()), Some(format!("{n} is not a bool, which is 0 or 1"))),
        },
        ValueType::Char => {
            let n = bits as u32;
            let fault = char::from_u32(n).is_none().then(|| format!("{n} is not a Unicode scalar value"));
            return (Value::Int(n.into()), fault);
        }
        ValueType::Undeclared { bits: width } => Value::Int(IntType { signed: true, bits: width }.wrap(bits.into())),
        ValueType::F32 => Value::Double(nan::widen(f32::from_bits(bits as u32))),
        ValueType::F64 => Value::Double(f64::from_bits(bits)),
        _ => Value::Int(bits.into()),
    };
    (value, None)
}

/// The core value of a scalar, and why it does not stand for `value`, if it does not.
pub(super) fn lower_scalar(
    ty: &ValueType,
    value: &Value,
    address_bits: u32,
) -> Result<(CoreValue, Option<String>), String> {
    let ranged =
        |n: i128, int: IntType| (CoreValue::Bits(n as u64), (!int.holds(n)).then(|| memory::out_of_range(value, int)));
    Ok(match (ty, value) {
        (ValueType::Int(int) | ValueType::Low(int), &Value::Int(n)) => ranged(n, *int),
        (ValueType::Enum(own), &Value::Int(n)) => ranged(n, own.repr),
        (&ValueType::Undeclared { bits }, &Value::Int(n)) => {
            let range = IntType { signed: true, bits }.min()..=IntType { signed: false, bits }.max();
            let why = || format!("{n} is not in the range of i{bits}, {} to {}", range.start(), range.end());
            (CoreValue::Bits(n as u64), (!range.contains(&n)).then(why))
        }
        (ValueType::Char, &Value::Int(n)) => ranged(n, IntType { signed: false, bits: 32 }),
        (ValueType::Pointer, &Value::Int(n)) => ranged(n, IntType { signed: false, bits: address_bits }),
        (ValueType::Bool, &Value::Bool(b)) => (CoreValue::Bits(b.into()), None),
        (ValueType::F32 | ValueType::F64, &Value::Int(n)) => {
            return lower_scalar(ty, &Value::Double(n as f64), address_bits);
        }
        (ValueType::F32, &Value::Double(x)) => (
            CoreValue::Bits(nan::narrow(x).to_bits().into()),
            (x.is_finite() && (x as f32).is_infinite()).then(|| format!("{value} is not in the range of f32")),
        ),
        (ValueType::F64, Value::Double(x)) => (CoreValue::Bits(x.to_bits()), None),
        (ValueType::V128, Value::Bytes(bytes)) if bytes.len() == 16 => (CoreValue::from_bytes(bytes), None),
        (ValueType::V128, Value::Bytes(bytes)) => return Err(format!("a v128 is 16 bytes, not {}", bytes.len())),
        (ValueType::Ref, Value::Null | Value::Ref(_)) => (CoreValue::Reference(value.clone()), None),
        _ => return Err(format!("{} is not of the type {ty}", value.brief())),
    })
}
