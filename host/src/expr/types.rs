//! The static types of expressions.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Bool,
    Int,
    Double,
    String,
    Bytes,
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    /// The results of a function that has several.
    Tuple(Arc<[Type]>),
    /// A wasm reference: it can be passed on, and compared with `null`.
    Ref,
    Null,
    /// What a call with no result gives.
    Nothing,
    /// The items of an empty list, or an expression whose error is already reported. It fits anywhere.
    Unknown,
}

impl Type {
    pub(crate) fn list(item: Type) -> Type {
        Type::List(Arc::new(item))
    }

    pub(crate) fn map(key: Type, value: Type) -> Type {
        Type::Map(Arc::new(key), Arc::new(value))
    }

    /// The type that values of both have, if there is one.
    pub(crate) fn join(&self, other: &Type) -> Option<Type> {
        Some(match (self, other) {
            (Type::Unknown, known) | (known, Type::Unknown) => known.clone(),
            (Type::Ref, Type::Null) | (Type::Null, Type::Ref) => Type::Ref,
            (Type::List(a), Type::List(b)) => Type::list(a.join(b)?),
            (Type::Map(a_key, a), Type::Map(b_key, b)) => Type::map(a_key.join(b_key)?, a.join(b)?),
            (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
                Type::Tuple(a.iter().zip(b.iter()).map(|(a, b)| a.join(b)).collect::<Option<_>>()?)
            }
            (a, b) if a == b => a.clone(),
            _ => return None,
        })
    }

    pub(crate) fn fits(&self, other: &Type) -> bool {
        self.join(other).is_some()
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::Double | Type::Unknown)
    }

    pub(crate) fn is_key(&self) -> bool {
        matches!(self, Type::Bool | Type::Int | Type::String | Type::Bytes | Type::Unknown)
    }

    pub(crate) fn has_order_with(&self, other: &Type) -> bool {
        (self.is_number() && other.is_number()) || (self.is_key() && other.is_key() && self.fits(other))
    }

    pub(crate) fn has_equality_with(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Nothing, _) | (_, Type::Nothing) | (Type::Ref, Type::Ref) => false,
            (Type::List(a), Type::List(b)) => a.has_equality_with(b),
            (Type::Map(a_key, a), Type::Map(b_key, b)) => a_key.fits(b_key) && a.has_equality_with(b),
            (Type::Tuple(a), Type::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.has_equality_with(b))
            }
            (Type::Tuple(parts), Type::List(item)) | (Type::List(item), Type::Tuple(parts)) => {
                parts.iter().all(|part| part.has_equality_with(item))
            }
            (a, b) => (a.is_number() && b.is_number()) || a.fits(b),
        }
    }

    /// The type of what a quantifier, a loop or `in` runs over.
    pub(crate) fn item(&self) -> Option<Type> {
        match self {
            Type::List(item) | Type::Map(item, _) => Some((**item).clone()),
            Type::Bytes => Some(Type::Int),
            Type::Tuple(parts) => parts.iter().try_fold(Type::Unknown, |all, part| all.join(part)),
            Type::Unknown => Some(Type::Unknown),
            _ => None,
        }
    }

    pub(crate) fn depth(&self) -> usize {
        match self {
            Type::List(inner) | Type::Map(_, inner) => 1 + inner.depth(),
            _ => 1,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Bool => f.write_str("bool"),
            Type::Int => f.write_str("int"),
            Type::Double => f.write_str("double"),
            Type::String => f.write_str("string"),
            Type::Bytes => f.write_str("bytes"),
            Type::List(item) => write!(f, "list<{item}>"),
            Type::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Type::Tuple(parts) => write!(f, "({})", parts.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")),
            Type::Ref => f.write_str("ref"),
            Type::Null => f.write_str("null"),
            Type::Nothing => f.write_str("no value"),
            Type::Unknown => f.write_str("_"),
        }
    }
}

/// A fixed-width integer type: `s8` to `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IntType {
    pub signed: bool,
    pub bits: u32,
}

impl IntType {
    pub(crate) const NAMES: [&str; 8] = ["s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"];

    pub(crate) fn named(name: &str) -> Option<IntType> {
        let position = IntType::NAMES.iter().position(|known| *known == name)?;
        Some(IntType { signed: position < 4, bits: 8 << (position % 4) })
    }

    pub(crate) fn min(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub(crate) fn max(self) -> i128 {
        (1 << (self.bits - u32::from(self.signed))) - 1
    }

    pub(crate) fn holds(self, n: i128) -> bool {
        (self.min()..=self.max()).contains(&n)
    }

    /// The value of this type that has the same low bits as `n`.
    pub(crate) fn wrap(self, n: i128) -> i128 {
        let spare = 128 - self.bits;
        if self.signed { (n << spare) >> spare } else { ((n as u128) << spare >> spare) as i128 }
    }
}

impl fmt::Display for IntType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.signed { 's' } else { 'u' }, self.bits)
    }
}
