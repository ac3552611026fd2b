//! What a guest gave the host in one run, kept so that another run can be compared with it.

use crate::diagnostic::counted;
use crate::expr::Value;
use crate::limits::VALUE_ITEMS;
use indexmap::IndexMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

/// How many of the bytes that differ a message shows.
const SHOWN_BYTES: usize = 16;

/// Where values came from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// An export gave them, or an import was given them.
    Function(u32),
    Stream(&'static str),
    /// They say so themselves, since two builds number their functions differently.
    Named,
}

#[derive(Default)]
pub(super) struct Transcript {
    /// Past the limit, the last stands for all the rest.
    pub digests: Vec<(Source, u64)>,
    /// Those of the run that this one is compared with.
    pub other: Arc<[(Source, u64)]>,
    /// For each source, the first values that differed.
    pub differences: IndexMap<Source, Vec<Value>>,
}

impl Transcript {
    pub(super) fn add(&mut self, source: Source, values: &[Value]) {
        let mut hasher = DefaultHasher::new();
        if self.digests.len() == VALUE_ITEMS {
            self.digests.pop().hash(&mut hasher);
        }
        values.iter().for_each(|value| digest(value, &mut hasher));
        let digest = hasher.finish();
        if self.other.get(self.digests.len()).is_some_and(|other| other.0 == source && other.1 != digest) {
            self.differences.entry(source).or_insert_with(|| values.to_vec());
        }
        self.digests.push((source, digest));
    }
}

fn digest(value: &Value, hasher: &mut DefaultHasher) {
    std::mem::discriminant(value).hash(hasher);
    match value {
        Value::Bool(b) => b.hash(hasher),
        Value::Int(n) => n.hash(hasher),
        Value::Double(x) => x.to_bits().hash(hasher),
        Value::String(_) | Value::Bytes(_) => value.as_bytes().hash(hasher),
        Value::List(items) => {
            items.len().hash(hasher);
            items.iter().for_each(|item| digest(item, hasher));
        }
        Value::Map(entries) => {
            for (key, item) in entries.iter() {
                digest(&key.clone().into(), hasher);
                digest(item, hasher);
            }
        }
        Value::Handle(handle) => handle.address.hash(hasher),
        Value::Nothing | Value::Null | Value::Ref(_) | Value::Excerpt(_) | Value::Missing(_) => {}
    }
}

fn differ(a: &Value, b: &Value) -> bool {
    let [a, b] = [a, b].map(|value| {
        let mut hasher = DefaultHasher::new();
        digest(value, &mut hasher);
        hasher.finish()
    });
    a != b
}

/// The first part in which two values differ: what it is, and each side of it.
pub(super) fn difference(path: &str, a: &Value, b: &Value) -> Option<(String, [String; 2])> {
    match (a, b) {
        _ if !differ(a, b) => None,
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            let (at, (a, b)) = a.iter().zip(b.iter()).enumerate().find(|(_, (a, b))| differ(a, b))?;
            difference(&format!("{path}[{at}]"), a, b)
        }
        (Value::Map(a), Value::Map(b)) if a.keys().eq(b.keys()) => {
            let ((key, a), b) = a.iter().zip(b.values()).find(|((_, a), b)| differ(a, b))?;
            match Value::from(key.clone()) {
                Value::String(name) => difference(&format!("{path}.{name}"), a, b),
                key => difference(&format!("{path}[{key}]"), a, b),
            }
        }
        _ if let Some((a, b)) = a.as_bytes().zip(b.as_bytes()).filter(|(a, b)| a.len() == b.len()) => {
            let differing = || (0..a.len()).filter(|&at| a[at] != b[at]);
            let (first, last) = (differing().next()?, differing().next_back()?);
            let shown = |bytes: &[u8]| {
                let end = (last + 1).min(first + SHOWN_BYTES);
                hex::encode(&bytes[first..end]) + if end <= last { "..." } else { "" }
            };
            let what =
                format!("{} of the {} in {path}, from offset {first}", differing().count(), counted(a.len(), "byte"));
            Some((what, [shown(a), shown(b)]))
        }
        _ => Some((path.to_owned(), [a.brief(), b.brief()])),
    }
}
