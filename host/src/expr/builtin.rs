//! The built-in functions that depend on their arguments alone: their names and types.

use super::{IntType, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Size,
    Contains,
    StartsWith,
    EndsWith,
    IndexOf,
    Split,
    Join,
    Int,
    Double,
    String,
    Bytes,
    Abs,
    Min,
    Max,
    Sum,
    Wrap(IntType),
    Even,
    Odd,
    Finite,
    Nan,
    Close,
    Utf8,
    Ascii,
    Sorted,
    Unique,
    Subset,
    Range,
    Slice,
    Repeat,
    Hex,
    Unhex,
    Sha256,
    Crc32,
    Kind,
}

/// Each one's name, and what it takes, for messages.
const TABLE: &[(&str, Builtin, &str)] = &[
    ("size", Builtin::Size, "a string, bytes, a list or a map"),
    ("contains", Builtin::Contains, "two strings or two bytes"),
    ("startsWith", Builtin::StartsWith, "two strings or two bytes"),
    ("endsWith", Builtin::EndsWith, "two strings or two bytes"),
    ("indexOf", Builtin::IndexOf, "two strings, two bytes or a list and an item, and perhaps an int"),
    ("split", Builtin::Split, "two strings or two bytes, and perhaps an int"),
    ("join", Builtin::Join, "a list of strings, and perhaps a string"),
    ("int", Builtin::Int, "a number, a bool or a string"),
    ("double", Builtin::Double, "a number or a string"),
    ("string", Builtin::String, "a number, a bool, bytes or a string"),
    ("bytes", Builtin::Bytes, "a string, bytes or a list of ints"),
    ("abs", Builtin::Abs, "a number"),
    ("min", Builtin::Min, "two ints or two doubles"),
    ("max", Builtin::Max, "two ints or two doubles"),
    ("sum", Builtin::Sum, "a list of numbers, or bytes"),
    ("even", Builtin::Even, "an int"),
    ("odd", Builtin::Odd, "an int"),
    ("finite", Builtin::Finite, "a number"),
    ("nan", Builtin::Nan, "a number"),
    ("close", Builtin::Close, "two numbers and a relative tolerance"),
    ("utf8", Builtin::Utf8, "bytes"),
    ("ascii", Builtin::Ascii, "bytes or a string"),
    ("sorted", Builtin::Sorted, "a list of values that have an order, or bytes"),
    ("unique", Builtin::Unique, "a list or bytes"),
    ("subset", Builtin::Subset, "two lists of the same type"),
    ("range", Builtin::Range, "two ints"),
    ("slice", Builtin::Slice, "a list, bytes or a string, and two ints"),
    ("repeat", Builtin::Repeat, "a value and an int"),
    ("hex", Builtin::Hex, "bytes"),
    ("unhex", Builtin::Unhex, "a string"),
    ("sha256", Builtin::Sha256, "bytes or a string"),
    ("kind", Builtin::Kind, "a value"),
    ("crc32", Builtin::Crc32, "bytes or a string"),
];

impl Builtin {
    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|(name, ..)| *name).chain(IntType::NAMES)
    }

    /// The function, and what it takes.
    pub(super) fn named(name: &str) -> Option<(Builtin, &'static str)> {
        let listed = TABLE.iter().find(|(known, ..)| *known == name).map(|&(_, builtin, takes)| (builtin, takes));
        listed.or_else(|| Some((Builtin::Wrap(IntType::named(name)?), "an int")))
    }

    /// `None` if it does not take such arguments.
    pub(super) fn result(self, arguments: &[Type]) -> Option<Type> {
        use Builtin as B;
        let is_int = |ty: &Type| ty.fits(&Type::Int);
        let is_text = |ty: &Type| matches!(ty, Type::String | Type::Bytes | Type::Unknown);
        let is_scalar = |ty: &Type| ty.is_number() || matches!(ty, Type::String | Type::Bool);
        Some(match (self, arguments) {
            (B::Size, [x]) if is_text(x) || matches!(x, Type::List(_) | Type::Map(..) | Type::Tuple(_)) => Type::Int,
            (B::Contains | B::StartsWith | B::EndsWith, [a, b]) if is_text(&a.join(b)?) => Type::Bool,
            (B::IndexOf | B::Split, [_, _, n]) if is_int(n) => self.result(&arguments[..2])?,
            (B::IndexOf, [Type::List(item), x]) if item.has_equality_with(x) => Type::Int,
            (B::IndexOf, [Type::Unknown, _]) => Type::Int,
            (B::IndexOf, [a, b]) if is_text(&a.join(b)?) => Type::Int,
            (B::Split, [a, b]) => Type::list(a.join(b).filter(is_text)?),
            (B::Join, [x]) if Type::list(Type::String).admits(x) => Type::String,
            (B::Join, [_, separator]) if separator.fits(&Type::String) => self.result(&arguments[..1])?,
            (B::Int, [x]) if is_scalar(x) => Type::Int,
            (B::Double, [x]) if x.is_number() || *x == Type::String => Type::Double,
            (B::String, [x]) if is_scalar(x) || is_text(x) => Type::String,
            (B::Bytes, [x]) if is_text(x) || x.fits(&Type::list(Type::Int)) => Type::Bytes,
            (B::Abs, [x]) if x.is_number() => x.clone(),
            (B::Min | B::Max, [a, b]) => a.join(b).filter(Type::is_number)?,
            (B::Sum, [x]) => x.item().filter(|item| item.is_number() && !matches!(x, Type::Map(..)))?,
            (B::Wrap(_), [n]) if is_int(n) => Type::Int,
            (B::Even | B::Odd, [n]) if is_int(n) => Type::Bool,
            (B::Finite | B::Nan, [x]) if x.is_number() => Type::Bool,
            (B::Close, [_, _, _]) if arguments.iter().all(Type::is_number) => Type::Bool,
            (B::Utf8 | B::Ascii, [x]) if is_text(x) => Type::Bool,
            (B::Sorted, [x]) if x.item().is_some_and(|i| i.has_order_with(&i)) && !matches!(x, Type::Map(..)) => {
                Type::Bool
            }
            (B::Unique, [x]) if x.item().is_some_and(|i| i.has_equality_with(&i)) && !matches!(x, Type::Map(..)) => {
                Type::Bool
            }
            (B::Subset, [a, b]) if a.item()?.has_equality_with(&b.item()?) => Type::Bool,
            (B::Range, [a, b]) if is_int(a) && is_int(b) => Type::list(Type::Int),
            (B::Slice, [x, a, b]) if (is_text(x) || matches!(x, Type::List(_))) && is_int(a) && is_int(b) => x.clone(),
            (B::Repeat, [x, n]) if is_int(n) && (is_text(x) || matches!(x, Type::List(_))) => x.clone(),
            (B::Repeat, [x, n]) if is_int(n) => Type::list(x.clone()),
            (B::Hex, [b]) if is_text(b) => Type::String,
            (B::Unhex, [s]) if s.fits(&Type::String) => Type::Bytes,
            (B::Sha256, [b]) if is_text(b) => Type::Bytes,
            (B::Kind, [_]) => Type::String,
            (B::Crc32, [b]) if is_text(b) => Type::Int,
            _ => return None,
        })
    }
}
