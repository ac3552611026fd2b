//! What earlier calls on an instance gave and took, for later ones to use.

use crate::abi::Wit;
use crate::expr::syntax::spell;
use crate::expr::{Key, Value};
use std::collections::VecDeque;
use std::sync::Arc;

const KEPT_RESULTS: usize = 32;
const KEPT_INTEGERS: usize = 16;
const KEPT_TEXTS: usize = 8;
/// A longer text is seldom a name or a key.
const LONGEST_TEXT: usize = 128;
/// How many items of a list are looked into.
const SEARCHED_ITEMS: usize = 8;

/// A result, or something inside one.
#[derive(Clone)]
pub(crate) struct Produced {
    /// The position of the call in its sequence. `None` for a variable of `setup`.
    pub step: Option<usize>,
    /// What leads from the result to it, such as `.ok[0]`, or else the variable's name.
    pub path: String,
    pub ty: Wit,
    pub value: Value,
}

impl Produced {
    pub(crate) fn is_handle(&self, other: &Value) -> bool {
        match (&self.value, other) {
            (Value::Ref(own), Value::Ref(other)) => Arc::ptr_eq(own, other),
            (own, other) => own.equals(other),
        }
    }
}

#[derive(Default, Clone)]
pub(crate) struct History {
    /// False where calls cannot affect each other.
    pub feeds_results: bool,
    pub results: VecDeque<Produced>,
    /// Those that are still live.
    pub handles: Vec<Produced>,
    /// The latest bytes and strings that were passed, each once.
    pub texts: VecDeque<Arc<[u8]>>,
    integers: [i128; KEPT_INTEGERS],
    integers_seen: usize,
}

impl History {
    pub(crate) fn new(feeds_results: bool) -> History {
        History { feeds_results, ..History::default() }
    }

    pub(crate) fn remember(&mut self, n: i128) {
        self.integers[self.integers_seen % KEPT_INTEGERS] = n;
        self.integers_seen += 1;
    }

    pub(crate) fn remember_text(&mut self, text: &[u8]) {
        if self.feeds_results && (1..=LONGEST_TEXT).contains(&text.len()) && self.texts.iter().all(|it| **it != *text) {
            self.texts.push_front(text.into());
            self.texts.truncate(KEPT_TEXTS);
        }
    }

    pub(crate) fn recent(&self) -> &[i128] {
        &self.integers[..self.integers_seen.min(KEPT_INTEGERS)]
    }

    pub(crate) fn keep(&mut self, step: Option<usize>, path: String, ty: &Wit, value: &Value) {
        let member = |name: &str| format!("{path}.{}", spell(&name.replace('-', "_")));
        if matches!(value, Value::Handle(_)) && self.handles.iter().any(|live| live.is_handle(value)) {
            return;
        }
        match (ty, value) {
            (Wit::Handle { .. } | Wit::Opaque(_), Value::Ref(_) | Value::Handle(_)) => {
                return self.handles.push(Produced { step, path, ty: ty.clone(), value: value.clone() });
            }
            (Wit::Option(inner), _) if !matches!((&**inner, value), (Wit::Option(_), _) | (_, Value::Null)) => {
                return self.keep(step, path, inner, value);
            }
            (Wit::Variant(cases) | Wit::Result(cases), _) => {
                if let Some((name, Some(payload))) = value.as_case()
                    && let Some((_, Some(ty))) = cases.iter().find(|(case, _)| case == name)
                {
                    self.keep(step, member(name), ty, payload);
                }
                return;
            }
            (Wit::Record(fields), Value::Map(entries)) => {
                for (name, ty) in fields.iter() {
                    entries.get(&Key::String(name.clone())).inspect(|field| self.keep(step, member(name), ty, field));
                }
            }
            (Wit::Tuple(_) | Wit::List(_), Value::List(items)) => {
                let types = ty.parts().into_iter().cycle();
                for (index, (item, ty)) in items.iter().zip(types).take(SEARCHED_ITEMS).enumerate() {
                    self.keep(step, format!("{path}[{index}]"), ty, item);
                }
            }
            (Wit::Int(_), Value::Int(n)) => self.remember(*n),
            (Wit::String, Value::String(_)) | (Wit::List(_), Value::Bytes(_)) => {}
            _ => return,
        }
        let is_whole = !value.any(&mut |part| matches!(part, Value::Missing(_)));
        if is_whole && !ty.any(&|part| matches!(part, Wit::Handle { .. } | Wit::Opaque(_))) {
            self.results.push_front(Produced { step, path, ty: ty.clone(), value: value.clone() });
            self.results.truncate(KEPT_RESULTS);
        }
    }
}
