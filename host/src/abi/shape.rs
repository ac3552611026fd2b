//! A core type as expressions see it, and as the generator does.

use super::{Resource, ValueType, Wit};
use crate::expr::{IntType, Type};
use std::sync::Arc;

impl ValueType {
    /// Its type in expressions.
    pub(crate) fn ty(&self) -> Type {
        use ValueType::*;
        match self {
            Int(_) | Low(_) | Undeclared { .. } | Pointer | Enum(_) => Type::Int,
            Char => Type::Char,
            F32 | F64 => Type::Double,
            Bool => Type::Bool,
            Bytes | V128 => Type::Bytes,
            String | CString => Type::String,
            Ref => Type::Ref,
            Array(item, _) if **item == ValueType::BYTE => Type::Bytes,
            List(item) | Array(item, _) => Type::list(item.ty()),
            Sized(inner, _) | PointerTo(inner) | Json { shape: inner, .. } | Js { shape: inner, .. } => inner.ty(),
            Struct(own) => Type::Record(own.fields.iter().map(|field| (field.name.clone(), field.ty.ty())).collect()),
            Handle(name) => Type::CoreHandle(name.clone()),
            Option(inner, _) => match inner.ty() {
                nullable @ (Type::Option(_) | Type::Any) => nullable,
                other => Type::Option(other.into()),
            },
            Result(ok, error) => {
                Type::Variant([("ok".into(), ok.as_ref().map(|ok| ok.ty())), ("err".into(), Some(error.ty()))].into())
            }
            Custom(own) => own.value.ty(),
            Map(value) => Type::map(Type::String, value.ty()),
            Any => Type::Any,
            Component(_, wit) => wit.ty(),
        }
    }

    /// The type that it only says how to pass, if it is such.
    pub(crate) fn carried(&self) -> Option<&ValueType> {
        match self {
            ValueType::PointerTo(inner) | ValueType::Json { shape: inner, .. } | ValueType::Js { shape: inner, .. } => {
                Some(inner)
            }
            ValueType::Custom(own) => Some(&own.value),
            _ => None,
        }
    }

    /// The type of a component from whose values its own are made. `is_owned` is for the handles in it.
    pub(crate) fn shape(&self, address_bits: u32, is_owned: bool) -> Wit {
        use ValueType::*;
        let shape = |ty: &ValueType| ty.shape(address_bits, is_owned);
        match self {
            Int(int) | Low(int) => Wit::Int(*int),
            Enum(own) => Wit::Int(own.repr),
            Undeclared { bits } => Wit::Int(IntType { signed: true, bits: *bits }),
            Pointer => Wit::Int(IntType { signed: false, bits: address_bits }),
            F32 => Wit::F32,
            F64 => Wit::F64,
            Bool => Wit::Bool,
            Char => Wit::Char,
            Bytes | V128 => Wit::List(Arc::new(Wit::BYTE)),
            String | CString => Wit::String,
            Ref => Wit::CORE_REFERENCE,
            List(item) | Array(item, _) => Wit::List(shape(item).into()),
            Sized(inner, _) | PointerTo(inner) | Json { shape: inner, .. } | Js { shape: inner, .. } => shape(inner),
            Struct(own) => Wit::Record(own.fields.iter().map(|field| (field.name.clone(), shape(&field.ty))).collect()),
            Handle(name) => Wit::Handle {
                resource: Arc::new(Resource { interface: None, name: name.to_string(), is_imported: false }),
                is_owned,
            },
            Option(inner, _) => match shape(inner) {
                nullable @ Wit::Option(_) => nullable,
                other => Wit::Option(other.into()),
            },
            Result(ok, error) => {
                Wit::Result([("ok".into(), ok.as_deref().map(shape)), ("err".into(), Some(shape(error)))].into())
            }
            Custom(own) => shape(&own.value),
            Map(value) => Wit::List(Wit::Tuple([Wit::String, shape(value)].into()).into()),
            Component(_, wit) => wit.clone(),
            // Only null is known to be valid where the shape is not.
            Any => Wit::Tuple([].into()),
        }
    }
}
