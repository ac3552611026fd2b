//! Keeps the values of `--env` out of a log, even where the guest repeats them.

use crate::expr;
use serde_json::Value;
use std::collections::HashSet;

/// Shorter ones, such as `1`, are no secrets, and are part of all sorts of text.
const SHORTEST_SECRET: usize = 4;
/// A message may show only the start or the end of a long value, so any part of this many bytes is hidden too.
const PART: usize = 12;

/// Short secrets whole, and every part of the others.
#[derive(Clone, Default)]
pub(super) struct Secrets(HashSet<Vec<u8>>);

impl Secrets {
    pub(super) fn add(&mut self, value: &str) {
        // A message shows text as a literal of one kind or another, and output line by line.
        let literals = [
            Value::from(value).to_string(),
            expr::Value::String(value.into()).to_string(),
            expr::Value::Bytes(value.as_bytes().into()).to_string().split_off(1),
        ];
        let unquoted = literals.iter().map(|literal| &literal[1..literal.len() - 1]);
        for form in unquoted.chain([value]).chain(value.lines()).filter(|form| form.len() >= SHORTEST_SECRET) {
            self.0.extend(form.as_bytes().windows(form.len().min(PART)).map(<[u8]>::to_vec));
        }
    }

    pub(super) fn hide(&self, text: &mut String) {
        if self.0.is_empty() {
            return;
        }
        let mut is_secret = vec![false; text.len()];
        for length in self.0.iter().map(Vec::len).collect::<HashSet<_>>() {
            for (start, part) in text.as_bytes().windows(length).enumerate() {
                if self.0.contains(part) {
                    is_secret[start..start + length].fill(true);
                }
            }
        }
        let mut was_secret = false;
        for (start, character) in std::mem::take(text).char_indices() {
            match is_secret[start] {
                false => text.push(character),
                true if !was_secret => text.push_str("***"),
                true => {}
            }
            was_secret = is_secret[start];
        }
    }

    pub(super) fn hide_in(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.hide(text),
            Value::Number(number)
                if self.0.contains(number.to_string().bytes().take(PART).collect::<Vec<_>>().as_slice()) =>
            {
                *value = "***".into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => {
                for (mut name, mut field) in std::mem::take(fields) {
                    // A replay has only what was typed, and must still run.
                    if name != "replay" {
                        self.hide(&mut name);
                        self.hide_in(&mut field);
                    }
                    fields.insert(name, field);
                }
            }
            _ => {}
        }
    }
}
