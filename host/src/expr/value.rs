//! Run-time values, and how they compare.

use super::Type;
use super::eval::Reason;
use std::any::Any;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    #[default]
    Nothing,
    Null,
    Bool(bool),
    Int(i128),
    Double(f64),
    String(Arc<str>),
    Bytes(Arc<[u8]>),
    List(Arc<Vec<Value>>),
    Map(Arc<BTreeMap<Key, Value>>),
    /// A reference that only the runtime can look into.
    Ref(Arc<dyn Reference>),
    Handle(Arc<Handle>),
    /// The start of a long buffer and its whole length, where only messages and `size` will need it.
    Excerpt(Arc<(Value, usize)>),
    /// Stands in a variable that has no value, which matters only if the variable is read.
    Missing(Arc<Reason>),
}

pub(crate) trait Reference: Any + Send + Sync + fmt::Debug {
    /// The same for two that stand for one thing. With none, it equals nothing.
    fn identity(&self) -> Option<String> {
        None
    }

    /// Its resource and its number, if the spec made it.
    fn made(&self) -> Option<(&str, u32)> {
        None
    }
}

impl Reference for () {}

/// An opaque pointer that a core module has given out. An address that is given out again is another handle.
#[derive(Debug)]
pub(crate) struct Handle {
    pub kind: Arc<str>,
    pub address: u64,
    is_live: AtomicBool,
    serial: u64,
}

impl Handle {
    pub(crate) fn new(kind: Arc<str>, address: u64) -> Arc<Handle> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Arc::new(Handle { kind, address, is_live: true.into(), serial: MADE.fetch_add(1, Relaxed) })
    }

    pub(crate) fn is_live(&self) -> bool {
        self.is_live.load(Relaxed)
    }

    /// Gives whether it was live.
    pub(crate) fn end(&self) -> bool {
        self.is_live.swap(false, Relaxed)
    }
}

/// The values that can be a map's keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Bool(bool),
    Int(i128),
    String(Arc<str>),
    Bytes(Arc<[u8]>),
    Handle(Arc<HandleKey>),
}

/// A handle, with the identity that orders it.
#[derive(Debug)]
pub(crate) struct HandleKey(String, Value);

impl Ord for HandleKey {
    fn cmp(&self, other: &HandleKey) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for HandleKey {
    fn partial_cmp(&self, other: &HandleKey) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for HandleKey {
    fn eq(&self, other: &HandleKey) -> bool {
        self.0 == other.0
    }
}

impl Eq for HandleKey {}

impl From<Key> for Value {
    fn from(key: Key) -> Value {
        match key {
            Key::Bool(b) => Value::Bool(b),
            Key::Int(n) => Value::Int(n),
            Key::String(s) => Value::String(s),
            Key::Bytes(b) => Value::Bytes(b),
            Key::Handle(key) => key.1.clone(),
        }
    }
}

impl Value {
    pub(crate) fn list(items: Vec<Value>) -> Value {
        Value::List(Arc::new(items))
    }

    /// Zero, false or empty.
    pub(crate) fn zero(ty: &Type) -> Value {
        match ty {
            Type::Bool => Value::Bool(false),
            Type::Int => Value::Int(0),
            Type::Double => Value::Double(0.0),
            Type::String => Value::String("".into()),
            Type::Bytes => Value::Bytes([].into()),
            Type::List(_) => Value::List(Arc::default()),
            Type::Map(..) => Value::Map(Arc::default()),
            Type::Option(_) => Value::Null,
            _ => Value::Nothing,
        }
    }

    /// A whole double counts as the integer that it equals.
    pub(crate) fn key(&self) -> Option<Key> {
        Some(match self {
            Value::Bool(b) => Key::Bool(*b),
            Value::Int(n) => Key::Int(*n),
            Value::Double(x) if compare_exactly(*x as i128, *x) == Some(Ordering::Equal) => Key::Int(*x as i128),
            Value::String(s) => Key::String(s.clone()),
            Value::Bytes(b) => Key::Bytes(b.clone()),
            Value::Handle(handle) => Key::Handle(HandleKey(format!("{:020}", handle.serial), self.clone()).into()),
            Value::Ref(reference) => Key::Handle(HandleKey(reference.identity()?, self.clone()).into()),
            _ => return None,
        })
    }

    /// As a value of a variant or an enum: its case, and its payload if it has one.
    pub(crate) fn as_case(&self) -> Option<(&Arc<str>, Option<&Value>)> {
        match self {
            Value::String(name) => Some((name, None)),
            Value::Map(entries) if entries.len() == 1 => match entries.first_key_value()? {
                (Key::String(name), payload) => Some((name, Some(payload))),
                _ => None,
            },
            _ => None,
        }
    }

    /// The content of bytes or of a string.
    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Value::Bytes(bytes) => Some(bytes),
            Value::String(text) => Some(text.as_bytes()),
            _ => None,
        }
    }

    /// How many items a list has, or how many bytes bytes or a string have.
    pub(crate) fn item_count(&self) -> Option<usize> {
        if let Value::List(items) = self { Some(items.len()) } else { self.as_bytes().map(<[u8]>::len) }
    }

    /// Whether it, or a value inside it, passes `test`.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Value) -> bool) -> bool {
        test(self)
            || match self {
                Value::List(items) => items.iter().any(|item| item.any(test)),
                Value::Map(entries) => entries.values().any(|item| item.any(test)),
                _ => false,
            }
    }

    /// A variant's case with a payload.
    pub(crate) fn case(name: &str, payload: Value) -> Value {
        Value::Map(Arc::new([(Key::String(name.into()), payload)].into()))
    }

    /// `None` if either is NaN, or if they have no order.
    pub(crate) fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Double(a), Value::Double(b)) => a.partial_cmp(b),
            (Value::Int(a), Value::Double(b)) => compare_exactly(*a, *b),
            (Value::Double(a), Value::Int(b)) => compare_exactly(*b, *a).map(Ordering::reverse),
            (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
            (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    pub(crate) fn equals(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Handle(a), Value::Handle(b)) => Arc::ptr_eq(a, b),
            (Value::Ref(a), Value::Ref(b)) => a.identity().is_some_and(|own| b.identity() == Some(own)),
            (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.equals(b)),
            (Value::Map(a), Value::Map(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && a.1.equals(b.1))
            }
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

/// Compares without rounding the integer to a double.
fn compare_exactly(n: i128, x: f64) -> Option<Ordering> {
    if x >= -(i128::MIN as f64) {
        Some(Ordering::Less)
    } else if x < i128::MIN as f64 {
        Some(Ordering::Greater)
    } else {
        Some(n.cmp(&(x as i128)).then(0.0.partial_cmp(&x.fract())?))
    }
}
