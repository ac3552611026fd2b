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
    /// An int that a string of one character can also stand for.
    Char,
    /// Its value is a map from the names of its fields.
    Record(Arc<[(Arc<str>, Type)]>),
    /// Its value is the name of a case, or a map from that name to the payload.
    Variant(Arc<[(Arc<str>, Option<Type>)]>),
    Enum(Arc<[Arc<str>]>),
    /// Its value is `null` or one of the inner type.
    Option(Arc<Type>),
    /// Of a resource, a stream or a future, by name.
    Handle(Arc<str>),
    /// An opaque pointer of a core module, by its kind.
    CoreHandle(Arc<str>),
    /// Data whose type is known only when it is there, such as parsed JSON.
    Any,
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
            (Type::Any, other) | (other, Type::Any) if *other != Type::Nothing => Type::Any,
            (Type::Ref, Type::Null) | (Type::Null, Type::Ref) => Type::Ref,
            (option @ Type::Option(_), Type::Null) | (Type::Null, option @ Type::Option(_)) => option.clone(),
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

    /// Whether a value of the type `given` may be one of this type too, though the two differ.
    pub(crate) fn admits(&self, given: &Type) -> bool {
        let is_optional = |ty: &Type| matches!(ty, Type::Option(_));
        match (self, given) {
            _ if self.fits(given) => true,
            (Type::String, Type::Enum(_)) | (Type::Enum(_) | Type::Variant(_), Type::String) => true,
            (Type::Int, Type::Char) | (Type::Char, Type::Int) => true,
            // So that a step can try one that is none.
            (Type::CoreHandle(_), Type::Int | Type::Null) => true,
            (Type::Option(wanted), Type::Option(given)) | (Type::List(wanted), Type::List(given)) => {
                wanted.admits(given)
            }
            (Type::Option(wanted), given) => wanted.admits(given),
            (Type::List(wanted), Type::Tuple(parts)) => parts.iter().all(|part| wanted.admits(part)),
            (Type::Tuple(parts), Type::List(given)) => parts.iter().all(|part| part.admits(given)),
            (Type::Tuple(wanted), Type::Tuple(given)) => {
                wanted.len() == given.len() && wanted.iter().zip(given.iter()).all(|(a, b)| a.admits(b))
            }
            (Type::Record(fields), Type::Map(key, value)) => {
                key.fits(&Type::String) && fields.iter().all(|(_, ty)| is_optional(ty) || ty.admits(value))
            }
            (Type::Record(wanted), Type::Record(given)) => {
                let found = |name: &Arc<str>| given.iter().find(|(known, _)| known == name);
                wanted.iter().filter_map(|(name, _)| found(name)).count() == given.len()
                    && wanted
                        .iter()
                        .all(|(name, ty)| found(name).map_or(is_optional(ty), |(_, given)| ty.admits(given)))
            }
            (Type::Variant(cases), Type::Map(key, value)) => {
                key.fits(&Type::String) && cases.iter().flat_map(|(_, payload)| payload).any(|ty| ty.admits(value))
            }
            _ => false,
        }
    }

    /// Whether a literal that meets this type must be fitted to it.
    pub(crate) fn is_of_component(&self) -> bool {
        match self {
            Type::Char | Type::Record(_) | Type::Variant(_) | Type::Enum(_) | Type::Option(_) => true,
            Type::List(item) => item.is_of_component(),
            Type::Tuple(parts) => parts.iter().any(Type::is_of_component),
            _ => false,
        }
    }

    /// Whether it, or a type inside it, passes `test`.
    pub(crate) fn any(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::List(inner) | Type::Option(inner) => inner.any(test),
                Type::Map(key, value) => key.any(test) || value.any(test),
                Type::Tuple(parts) => parts.iter().any(|part| part.any(test)),
                Type::Record(fields) => fields.iter().any(|(_, ty)| ty.any(test)),
                Type::Variant(cases) => cases.iter().flat_map(|(_, payload)| payload).any(|ty| ty.any(test)),
                _ => false,
            }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::Double | Type::Any | Type::Unknown)
    }

    fn is_ordered(&self) -> bool {
        matches!(self, Type::Bool | Type::Int | Type::String | Type::Bytes | Type::Any | Type::Unknown)
    }

    pub(crate) fn is_key(&self) -> bool {
        self.is_ordered() || matches!(self, Type::Handle(_) | Type::CoreHandle(_) | Type::Enum(_))
    }

    pub(crate) fn has_order_with(&self, other: &Type) -> bool {
        (self.is_number() && other.is_number()) || (self.is_ordered() && other.is_ordered() && self.fits(other))
    }

    pub(crate) fn has_equality_with(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Nothing, _) | (_, Type::Nothing) | (Type::Ref, Type::Ref) => false,
            (Type::Option(_), Type::Null) | (Type::Null, Type::Option(_)) => true,
            // They would never be equal.
            (Type::CoreHandle(_), Type::Int | Type::Null) | (Type::Int | Type::Null, Type::CoreHandle(_)) => false,
            (Type::Option(inner), other) | (other, Type::Option(inner)) => inner.has_equality_with(other),
            (Type::List(a), Type::List(b)) => a.has_equality_with(b),
            (Type::Map(a_key, a), Type::Map(b_key, b)) => a_key.fits(b_key) && a.has_equality_with(b),
            (Type::Tuple(a), Type::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.has_equality_with(b))
            }
            (Type::Tuple(parts), Type::List(item)) | (Type::List(item), Type::Tuple(parts)) => {
                parts.iter().all(|part| part.has_equality_with(item))
            }
            (a, b) => (a.is_number() && b.is_number()) || a.admits(b) || b.admits(a),
        }
    }

    /// The type of what a quantifier, a loop or `in` runs over.
    pub(crate) fn item(&self) -> Option<Type> {
        match self {
            Type::List(item) | Type::Map(item, _) => Some((**item).clone()),
            Type::Bytes => Some(Type::Int),
            Type::Tuple(parts) => parts.iter().try_fold(Type::Unknown, |all, part| all.join(part)),
            Type::Any | Type::Unknown => Some(self.clone()),
            _ => None,
        }
    }

    pub(crate) fn depth(&self) -> usize {
        match self {
            Type::List(inner) | Type::Map(_, inner) | Type::Option(inner) => 1 + inner.depth(),
            Type::Tuple(parts) => 1 + parts.iter().map(Type::depth).max().unwrap_or(0),
            Type::Record(fields) => 1 + fields.iter().map(|(_, ty)| ty.depth()).max().unwrap_or(0),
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
            Type::Char => f.write_str("char"),
            Type::Record(fields) => {
                write!(f, "record {{{}}}", fields.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", "))
            }
            Type::Variant(cases) => {
                write!(f, "variant {{{}}}", cases.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", "))
            }
            Type::Enum(cases) => write!(f, "enum {{{}}}", cases.join(", ")),
            Type::Option(inner) => write!(f, "option<{inner}>"),
            Type::Handle(name) => write!(f, "handle<{}>", name.rsplit('#').next().unwrap_or(name)),
            Type::CoreHandle(name) => write!(f, "handle<{name}>"),
            Type::Any => f.write_str("any"),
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
