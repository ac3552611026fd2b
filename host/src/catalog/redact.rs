//! Keeps the values of `--env` out of a log, even where the guest repeats them.

use serde_json::Value;

/// Shorter ones, such as `1`, are no secrets, and are part of all sorts of text.
const SHORTEST_SECRET: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    pub(super) fn add(&mut self, value: &str) {
        // A message shows text as a literal, and output line by line.
        let literal = Value::from(value).to_string();
        let forms = [value, &literal[1..literal.len() - 1]].into_iter().chain(value.lines());
        self.0.extend(forms.filter(|form| form.len() >= SHORTEST_SECRET).map(str::to_owned));
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub(super) fn hide(&self, text: &mut String) {
        for secret in &self.0 {
            *text = text.replace(secret, "***");
        }
    }

    pub(super) fn hide_in(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.hide(text),
            Value::Number(number) if self.0.contains(&number.to_string()) => *value = "***".into(),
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
