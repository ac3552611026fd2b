//! What the built-in functions compute.

use super::arithmetic::{self, OVERFLOW};
use super::items::Items;
use super::{Refusal, memory, text, within_bytes, within_items};
use crate::expr::Value;
use crate::expr::builtin::Builtin;
use crate::expr::literal::double_text;
use crate::expr::nan;
use crate::expr::syntax::Arithmetic;
use crate::expr::value::Key;
use sha2::{Digest, Sha256};
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

pub(super) fn apply(function: Builtin, arguments: &[Value]) -> Result<Value, Refusal> {
    use Builtin as B;
    use Value::{Bool, Bytes, Double, Int};
    Ok(match (function, arguments) {
        (B::Size, [value]) => Int(size(value)? as i128),
        (B::Contains, [whole, part]) => Bool(memchr::memmem::find(content(whole)?, content(part)?).is_some()),
        (B::StartsWith, [whole, part]) => Bool(content(whole)?.starts_with(content(part)?)),
        (B::EndsWith, [whole, part]) => Bool(content(whole)?.ends_with(content(part)?)),
        (B::IndexOf, [whole, part]) => text::index_of(whole, part, 0)?,
        (B::IndexOf, [whole, part, Int(from)]) => text::index_of(whole, part, *from)?,
        (B::Split, [whole, separator]) => text::split(whole, content(separator)?, -1)?,
        (B::Split, [whole, separator, Int(most)]) => text::split(whole, content(separator)?, *most)?,
        (B::Join, [Value::List(items)]) => text::join(items, "")?,
        (B::Join, [Value::List(items), Value::String(separator)]) => text::join(items, separator)?,
        (B::Int, [value]) => Int(to_int(value).ok_or_else(|| format!("{} cannot be an int", value.brief()))?),
        (B::Double, [Value::String(text)]) if let Some(nan) = nan::parse(text) => Double(nan),
        (B::Double, [value]) => Double(to_double(value)?),
        (B::String, [value]) => to_string(value)?,
        (B::Bytes, [Value::List(items)]) => Bytes(items.iter().map(to_byte).collect::<Result<_, _>>()?),
        (B::Bytes, [value]) => Bytes(content(value)?.into()),
        (B::Abs, [Int(n)]) => Int(n.checked_abs().ok_or(OVERFLOW)?),
        (B::Abs, [Double(x)]) => Double(x.abs()),
        (B::Min, [a, b]) => extreme(a, b, Ordering::Less),
        (B::Max, [a, b]) => extreme(a, b, Ordering::Greater),
        (B::Sum, [list]) => sum(list, Int(0))?,
        (B::Wrap(int), [Int(n)]) => Int(int.wrap(*n)),
        (B::Even, [Int(n)]) => Bool(n & 1 == 0),
        (B::Odd, [Int(n)]) => Bool(n & 1 == 1),
        (B::Finite, [x]) => Bool(to_double(x)?.is_finite()),
        (B::Nan, [x]) => Bool(to_double(x)?.is_nan()),
        (B::Close, [x, y, relative]) => Bool(close(to_double(x)?, to_double(y)?, to_double(relative)?)),
        (B::Utf8, [value]) => Bool(str::from_utf8(content(value)?).is_ok()),
        (B::Ascii, [value]) => Bool(content(value)?.is_ascii()),
        (B::Sorted, [list]) => Bool(Items::of(list)?.is_sorted_by(|a, b| a.compare(b).is_some_and(Ordering::is_le))),
        (B::Unique, [list]) => {
            let mut seen = ValueSet::default();
            Bool(Items::of(list)?.all(|item| seen.insert(item)))
        }
        (B::Subset, [part, whole]) => {
            let mut members = ValueSet::default();
            Items::of(whole)?.for_each(|item| _ = members.insert(item));
            Bool(Items::of(part)?.all(|item| members.contains(&item)))
        }
        (B::Range, [Int(start), Int(end)]) => {
            within_items(end.saturating_sub(*start).max(0).try_into().unwrap_or(usize::MAX))?;
            Value::list((*start..*end).map(Int).collect())
        }
        (B::Slice, [whole, Int(start), Int(end)]) => slice(whole, *start..*end)?,
        (B::Repeat, [value, Int(times)]) => repeat(value, *times)?,
        (B::Hex, [value]) => {
            within_bytes(content(value)?.len() * 2)?;
            Value::String(hex::encode(content(value)?).into())
        }
        (B::Unhex, [Value::String(digits)]) => Bytes(
            hex::decode(&**digits).map_err(|error| format!("{} is not hex: {error}", arguments[0].brief()))?.into(),
        ),
        (B::Sha256, [value]) => Bytes(Sha256::digest(content(value)?)[..].into()),
        (B::Kind, [value]) => Value::String(kind(value)?.into()),
        (B::Crc32, [value]) => Int(crc32fast::hash(content(value)?).into()),
        _ => return Err(Refusal::mistyped()),
    })
}

pub(super) fn content(value: &Value) -> Result<&[u8], Refusal> {
    value.as_bytes().ok_or_else(Refusal::mistyped)
}

pub(super) fn size(value: &Value) -> Result<usize, Refusal> {
    match value {
        Value::String(text) => Ok(text.chars().count()),
        Value::List(items) => Ok(items.len()),
        Value::Map(entries) => Ok(entries.len()),
        Value::Excerpt(excerpt) => Ok(excerpt.1),
        other => Ok(content(other)?.len()),
    }
}

fn to_int(value: &Value) -> Option<i128> {
    match value {
        Value::Bool(b) => Some((*b).into()),
        Value::String(text) => text.parse().ok(),
        Value::Double(x) => match Value::Double(x.trunc()).key()? {
            Key::Int(n) => Some(n),
            _ => None,
        },
        Value::Int(n) => Some(*n),
        _ => None,
    }
}

fn to_double(value: &Value) -> Result<f64, Refusal> {
    match value {
        Value::Double(x) => Ok(*x),
        Value::Int(n) => Ok(*n as f64),
        Value::String(text) => text.parse().map_err(|_| format!("{} cannot be a double", value.brief()).into()),
        _ => Err(Refusal::mistyped()),
    }
}

fn to_string(value: &Value) -> Result<Value, Refusal> {
    Ok(match value {
        Value::String(_) => value.clone(),
        Value::Bytes(bytes) => memory::utf8(bytes)?,
        Value::Double(x) => Value::String(double_text(*x).into()),
        _ => Value::String(value.to_string().into()),
    })
}

fn to_byte(item: &Value) -> Result<u8, Refusal> {
    to_int(item).and_then(|n| n.try_into().ok()).ok_or_else(|| format!("{item} is not a byte").into())
}

/// As in wasm, a NaN wins and -0.0 is below 0.0.
fn extreme(a: &Value, b: &Value, wanted: Ordering) -> Value {
    let order = match (a, b) {
        (Value::Double(x), Value::Double(y)) if x.is_nan() || y.is_nan() => return Value::Double(f64::NAN),
        (Value::Double(x), Value::Double(y)) => Some(x.total_cmp(y)),
        _ => a.compare(b),
    };
    if order == Some(wanted) { a.clone() } else { b.clone() }
}

pub(super) fn sum(list: &Value, zero: Value) -> Result<Value, Refusal> {
    Items::of(list)?.try_fold(zero, |total, item| arithmetic::binary(Arithmetic::Add, &total, &item))
}

fn close(x: f64, y: f64, relative: f64) -> bool {
    x == y || (x.is_finite() && y.is_finite() && (x - y).abs() <= relative * x.abs().max(y.abs()))
}

fn slice(whole: &Value, Range { start, end }: Range<i128>) -> Result<Value, Refusal> {
    let length = size(whole)?;
    if start < 0 || start > end || end > length as i128 {
        return Err(format!("the slice from {start} to {end} is out of bounds for a size of {length}").into());
    }
    let range = start as usize..end as usize;
    Ok(match whole {
        Value::List(items) => Value::list(items[range].to_vec()),
        Value::String(text) => {
            Value::String(text.chars().skip(range.start).take(range.len()).collect::<String>().into())
        }
        other => Value::Bytes(content(other)?[range].into()),
    })
}

fn repeat(value: &Value, times: i128) -> Result<Value, Refusal> {
    if times < 0 {
        return Err(format!("nothing can be repeated {times} times").into());
    }
    let times = times.try_into().unwrap_or(usize::MAX);
    if let Some(bytes) = value.as_bytes() {
        within_bytes(bytes.len().saturating_mul(times))?;
    }
    Ok(match value {
        Value::String(text) => Value::String(text.repeat(times).into()),
        Value::Bytes(bytes) => Value::Bytes(bytes.repeat(times).into()),
        Value::List(items) => {
            Value::list(items.iter().cycle().take(within_items(items.len().saturating_mul(times))?).cloned().collect())
        }
        item => Value::list(vec![item.clone(); within_items(times)?]),
    })
}

/// A set under the language's own equality, in which `1 == 1.0` and NaN equals nothing.
#[derive(Default)]
struct ValueSet {
    keys: BTreeSet<Key>,
    fractions: BTreeSet<u64>,
    compound: Vec<Value>,
}

impl ValueSet {
    fn contains(&self, value: &Value) -> bool {
        match (value.key(), value) {
            (Some(key), _) => self.keys.contains(&key),
            (None, Value::Double(x)) => !x.is_nan() && self.fractions.contains(&x.to_bits()),
            (None, _) => self.compound.iter().any(|member| member.equals(value)),
        }
    }

    /// Whether it was new.
    fn insert(&mut self, value: Value) -> bool {
        let is_new = !self.contains(&value);
        match (value.key(), value) {
            (Some(key), _) => _ = self.keys.insert(key),
            (None, Value::Double(x)) => _ = self.fractions.insert(x.to_bits()),
            (None, value) => self.compound.push(value),
        }
        is_new
    }
}

fn kind(value: &Value) -> Result<&'static str, Refusal> {
    Ok(match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Double(_) => "double",
        Value::String(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        other => return Err(format!("{} is not data, so it has no kind", other.brief()).into()),
    })
}
