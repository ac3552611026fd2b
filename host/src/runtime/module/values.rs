//! Between the values of expressions and a core function's values, as a signature says.

use crate::abi::Layout;
use crate::abi::ValueType;
use crate::diagnostic::{Span, Text};
use crate::expr::eval::{Reason, Refusal, Stop, memory};
use crate::expr::tree::Slot;
use crate::expr::{IntType, Value, nan};
use crate::runtime::judge::Mistyped;
use std::sync::Arc;
use wasmtime::{Ref, Val, ValType};

/// A source of core values: a hook's words, or wasmtime's `Val`s.
pub(super) trait CoreValues {
    /// The bits of the next number, with zeros above them.
    fn bits(&mut self) -> u64;
    fn vector(&mut self) -> u128;
    fn reference(&mut self) -> Value;
}

impl CoreValues for std::slice::Iter<'_, u64> {
    fn bits(&mut self) -> u64 {
        self.next().copied().unwrap_or_default()
    }

    fn vector(&mut self) -> u128 {
        u128::from(self.bits()) | u128::from(self.bits()) << 64
    }

    fn reference(&mut self) -> Value {
        if self.bits() == 1 { Value::Null } else { Value::Ref(Arc::new(())) }
    }
}

impl CoreValues for std::slice::Iter<'_, Val> {
    fn bits(&mut self) -> u64 {
        match self.next() {
            Some(&Val::I32(n)) => (n as u32).into(),
            Some(&Val::I64(n)) => n as u64,
            Some(&Val::F32(bits)) => bits.into(),
            Some(&Val::F64(bits)) => bits,
            _ => 0,
        }
    }

    fn vector(&mut self) -> u128 {
        self.next().and_then(Val::v128).map_or(0, |vector| vector.as_u128())
    }

    fn reference(&mut self) -> Value {
        self.next()
            .and_then(|val| val.ref_())
            .filter(Ref::is_non_null)
            .map_or(Value::Null, |reference| Value::Ref(Arc::new(reference)))
    }
}

/// With integers read as signed.
pub(crate) fn plain_value(val: &Val) -> Value {
    let ty = match val {
        Val::I32(_) => ValueType::Undeclared { bits: 32 },
        Val::I64(_) => ValueType::Undeclared { bits: 64 },
        Val::F32(_) => ValueType::F32,
        Val::F64(_) => ValueType::F64,
        Val::V128(_) => ValueType::V128,
        _ => ValueType::Ref,
    };
    scalar(ty, &mut std::slice::from_ref(val).iter()).0
}

/// Also why it is not of the type, if it is not.
fn scalar(ty: ValueType, core: &mut impl CoreValues) -> (Value, Option<String>) {
    let value = match ty {
        ValueType::Int(int) => {
            let n = IntType { bits: int.bits.max(32), ..int }.wrap(core.bits().into());
            return (Value::Int(n), (!int.holds(n)).then(|| memory::out_of_range(&Value::Int(n), int)));
        }
        ValueType::Low(int) => Value::Int(int.wrap(core.bits().into())),
        ValueType::Bool => match core.bits() as i32 {
            n @ (0 | 1) => Value::Bool(n == 1),
            n => return (Value::Int(n.into()), Some(format!("{n} is not a bool, which is 0 or 1"))),
        },
        ValueType::Char => {
            let n = core.bits() as u32;
            return (
                Value::Int(n.into()),
                char::from_u32(n).is_none().then(|| format!("{n} is not a Unicode scalar value")),
            );
        }
        ValueType::Undeclared { bits } => Value::Int(IntType { signed: true, bits }.wrap(core.bits().into())),
        ValueType::F32 => Value::Double(nan::widen(f32::from_bits(core.bits() as u32))),
        ValueType::F64 => Value::Double(f64::from_bits(core.bits())),
        ValueType::V128 => Value::Bytes(core.vector().to_le_bytes().into()),
        ValueType::Ref => core.reference(),
        ValueType::Pointer | ValueType::Bytes | ValueType::String | ValueType::CString => {
            Value::Int(core.bits().into())
        }
    };
    (value, None)
}

pub(super) struct Lifter<'a> {
    pub memory: &'a [u8],
    /// Where the use of an unreadable buffer points.
    pub span: Option<&'a Span>,
    /// The buffers are known to be sound, and nothing will read them.
    pub needs_only_excerpts: bool,
    /// The buffers that memory may no longer hold.
    pub known: &'a [(Slot, Value)],
}

struct Lifted {
    value: Value,
    address: i128,
    fault: Option<String>,
}

impl<'a> Lifter<'a> {
    pub(super) fn new(memory: &'a [u8], span: Option<&'a Span>) -> Lifter<'a> {
        Lifter { memory, span, needs_only_excerpts: false, known: &[] }
    }

    fn lift(&self, ty: ValueType, known: Option<&Value>, core: &mut impl CoreValues) -> Result<Lifted, Stop> {
        if !ty.is_buffer() {
            let (value, fault) = scalar(ty, core);
            return Ok(Lifted { value, address: 0, fault });
        }
        let address = core.bits().into();
        let length = if ty.has_length() { core.bits().into() } else { 0 };
        let content = match ty {
            _ if let Some(known) = known => Ok(known.clone()),
            // Nothing is read of an empty buffer, and some allocators give it an address outside memory.
            ValueType::Bytes if length == 0 => memory::bytes(self.memory, 0, 0),
            ValueType::String if length == 0 => memory::string(self.memory, 0, 0),
            _ if self.needs_only_excerpts && Value::is_only_shown_in_part(length as usize) => {
                memory::extent(self.memory, address, length)
                    .map(|extent| Value::excerpt(&self.memory[extent], length as usize, ty == ValueType::String))
            }
            ValueType::Bytes => memory::bytes(self.memory, address, length),
            ValueType::String => memory::string(self.memory, address, length),
            _ => memory::c_string(self.memory, address),
        };
        let span =
            || self.span.cloned().unwrap_or_else(|| Span::whole(&Text::standalone("signature", &ty.to_string())));
        match content {
            Ok(value) => Ok(Lifted { value, address, fault: None }),
            Err(Refusal::NoValue(why)) => {
                Ok(Lifted { value: Value::Missing(Arc::new(Reason::new(&span(), &why))), address, fault: Some(why) })
            }
            Err(too_large) => Err(too_large.at(&span())),
        }
    }

    pub(super) fn parameters(
        &self,
        layout: &Layout,
        core: &mut impl CoreValues,
        slots: &mut [Value],
    ) -> Result<Mistyped, Stop> {
        let mut mistyped = Vec::new();
        for (position, ty) in layout.signature().parameter_types().enumerate() {
            let known = self.known.iter().find(|(slot, _)| *slot == position).map(|(_, value)| value);
            let Lifted { value, address, fault } = self.lift(ty, known, core)?;
            slots[position] = value;
            if let Some(slot) = layout.address(position) {
                slots[slot] = Value::Int(address);
            }
            mistyped.extend(fault.map(|why| (position, why)));
        }
        Ok(mistyped)
    }

    /// The value of `ret`, its address if it is a buffer, and why it is not of its type.
    pub(super) fn result(
        &self,
        layout: &Layout,
        core: &mut impl CoreValues,
    ) -> Result<(Value, i128, Option<String>), Stop> {
        match &layout.signature().results[..] {
            [] => Ok((Value::Nothing, 0, None)),
            [only] => self.lift(*only, None, core).map(|Lifted { value, address, fault }| (value, address, fault)),
            several => {
                let parts: Vec<_> = several.iter().map(|ty| self.lift(*ty, None, core)).collect::<Result<_, _>>()?;
                let fault = parts.iter().find_map(|part| part.fault.clone());
                Ok((Value::list(parts.into_iter().map(|part| part.value).collect()), 0, fault))
            }
        }
    }
}

/// The core value of a scalar, and why it does not stand for `value`, if it does not.
pub(super) fn lower(ty: ValueType, value: &Value, core: &ValType) -> Result<(Val, Option<String>), String> {
    let is_wide = matches!(core, ValType::I64);
    let bits = if is_wide { 64 } else { 32 };
    let integer = |n: i128| if is_wide { Val::I64(n as i64) } else { Val::I32(n as i32) };
    let ranged = |n: i128, int: IntType| (integer(n), (!int.holds(n)).then(|| memory::out_of_range(value, int)));
    Ok(match (ty, value) {
        (ValueType::Int(int) | ValueType::Low(int), &Value::Int(n)) => ranged(n, int),
        (ValueType::Undeclared { .. }, &Value::Int(n)) => {
            let range = IntType { signed: true, bits }.min()..=IntType { signed: false, bits }.max();
            (
                integer(n),
                (!range.contains(&n))
                    .then(|| format!("{n} is not in the range of i{bits}, {} to {}", range.start(), range.end())),
            )
        }
        (ValueType::Char | ValueType::Pointer, &Value::Int(n)) => ranged(n, IntType { signed: false, bits }),
        (ValueType::Bool, &Value::Bool(b)) => (Val::I32(b.into()), None),
        (ValueType::F32, &Value::Double(x)) => (
            Val::F32(nan::narrow(x).to_bits()),
            (x.is_finite() && (x as f32).is_infinite()).then(|| format!("{value} is not in the range of f32")),
        ),
        (ValueType::F64, Value::Double(x)) => (Val::F64(x.to_bits()), None),
        (ValueType::V128, Value::Bytes(bytes)) => {
            let lanes = bytes[..].try_into().map_err(|_| format!("a v128 is 16 bytes, not {}", bytes.len()))?;
            (Val::V128(u128::from_le_bytes(lanes).into()), None)
        }
        (ValueType::Ref, Value::Null) => (Val::default_for_ty(core).ok_or(format!("a {core} cannot be null"))?, None),
        (ValueType::Ref, Value::Ref(reference)) => {
            let reference = reference
                .downcast_ref::<Ref>()
                .ok_or("a contract can test a reference for null, but not pass it on")?;
            (reference.clone().into(), None)
        }
        _ => return Err(format!("{} is not of the type {ty}", value.brief())),
    })
}
