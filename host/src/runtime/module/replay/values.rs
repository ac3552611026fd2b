//! The values of a recording, as wasmtime has them.

use super::recording::{Recording, malformed};
use crate::expr::Value;
use crate::runtime::module::js::unrecorded;
use smallvec::SmallVec;
use wasmparser::ValType;
use wasmtime::{AsContextMut, ExternRef, Result, Val};

pub(super) type Values = SmallVec<[Val; 6]>;

/// JavaScript has one kind of number, and up to this every integer is one.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

impl Recording {
    pub(super) fn values(&mut self, mut store: impl AsContextMut, types: &[ValType]) -> Result<Values> {
        let mut values = Values::new();
        for ty in types {
            values.push(self.value(&mut store, *ty)?);
        }
        Ok(values)
    }

    pub(super) fn value(&mut self, store: impl AsContextMut, ty: ValType) -> Result<Val> {
        Ok(match ty {
            ValType::I32 => Val::I32(self.word()? as i32),
            ValType::I64 => Val::I64(i64::from_le_bytes(self.bytes()?)),
            ValType::F32 => Val::F32(self.word()?),
            ValType::F64 => Val::F64(u64::from_le_bytes(self.bytes()?)),
            ValType::EXTERNREF => {
                Val::ExternRef(self.referent()?.map(|value| ExternRef::new(store, value)).transpose()?)
            }
            _ => return Err(malformed("it has a value of a type that cannot be recorded").into()),
        })
    }

    fn referent(&mut self) -> Result<Option<Value>> {
        Ok(Some(match self.bytes()? {
            [0] => return Ok(None),
            [1] => Value::Null,
            [kind @ (2 | 3)] => Value::Bool(kind == 3),
            [4] => match f64::from_le_bytes(self.bytes()?) {
                x if x.fract() == 0.0 && x.abs() < LARGEST_EXACT => Value::Int(x as i128),
                x => Value::Double(x),
            },
            [5] => Value::String(self.text()?.into()),
            [6] => unrecorded(),
            _ => return Err(malformed("it has a reference of no known kind").into()),
        }))
    }
}

/// Engines may differ in the bits of a NaN, and a guest can tell of a reference only whether it is null.
pub(super) fn agree(ours: &[Val], theirs: &[Val]) -> bool {
    ours.iter().zip(theirs).all(|pair| match pair {
        (Val::I32(a), Val::I32(b)) => a == b,
        (Val::I64(a), Val::I64(b)) => a == b,
        (&Val::F32(a), &Val::F32(b)) => a == b || (f32::from_bits(a).is_nan() && f32::from_bits(b).is_nan()),
        (&Val::F64(a), &Val::F64(b)) => a == b || (f64::from_bits(a).is_nan() && f64::from_bits(b).is_nan()),
        (Val::ExternRef(a), Val::ExternRef(b)) => a.is_some() == b.is_some(),
        _ => false,
    })
}

pub(super) fn listed(values: &[Val]) -> String {
    let text = |value: &Val| match value {
        Val::ExternRef(Some(_)) => "<reference>".to_owned(),
        other => crate::runtime::module::values::plain_value(other).brief(),
    };
    values.iter().map(text).collect::<Vec<_>>().join(", ")
}
