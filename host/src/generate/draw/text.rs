//! Bytes and strings whose content the tape holds as it is, for mutation and a corpus to work on.

use super::Drawer;
use crate::abi::Wit;
use crate::expr::Value;
use crate::generate::rules::Demand;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// Bytes or a string that was drawn choice by choice.
pub(crate) struct DrawnText {
    pub part: usize,
    pub choices: Range<usize>,
    pub value: Value,
}

/// Each byte that is no part of a character loses its top bit.
fn repaired(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| char::from(byte & 0x7f)));
    }
    text.into()
}

impl Drawer<'_> {
    pub(super) fn text(&mut self, part: usize, demands: &[&Demand]) -> Value {
        self.tidied_text(part, demands, |text| text)
    }

    /// The tape holds the text as `tidy` leaves it, since that is what the guest compares.
    pub(super) fn tidied_text(&mut self, part: usize, demands: &[&Demand], tidy: impl Fn(Value) -> Value) -> Value {
        let about = &self.inputs.parts[part];
        let (is_string, start) = (about.ty == Wit::String, self.chooser.position());
        let raw = self.chooser.old_text(part).cloned().or_else(|| self.known_text(part, is_string, demands));
        let value = tidy(match &raw {
            Some(raw) => self.fitted(part, raw, is_string, demands),
            None if is_string => self.string(part, demands),
            None => self.bytes(part, demands),
        });
        match (&value, raw) {
            (Value::String(text), Some(_)) => self.chooser.tape.texts.push((part, text.clone().into())),
            (Value::Bytes(bytes), Some(_)) => self.chooser.tape.texts.push((part, bytes.clone())),
            _ if !about.is_in_list && self.can_be_fitted(part, demands) => {
                self.texts.push(DrawnText { part, choices: start..self.chooser.position(), value: value.clone() })
            }
            _ => {}
        }
        self.history.remember_text(value.as_bytes().unwrap_or_default());
        value
    }

    /// Now and then a new call has a text of an earlier one, as a key would be, or a string is one whole constant.
    fn known_text(&mut self, part: usize, is_string: bool, demands: &[&Demand]) -> Option<Arc<[u8]>> {
        let (earlier, random) = (&self.history.texts, self.chooser.for_new_tape()?);
        let known = match !earlier.is_empty() && random.one_in(3) {
            true => earlier[random.below(earlier.len()).min(random.below(earlier.len()))].clone(),
            false => (is_string && random.one_in(8)).then(|| self.constants.word(random))??.into(),
        };
        (!self.inputs.parts[part].is_in_list && self.can_be_fitted(part, demands)).then_some(known)
    }

    /// Any other text is mutated through its choices, since few mutants of its bytes would meet its rules.
    fn can_be_fitted(&mut self, part: usize, demands: &[&Demand]) -> bool {
        let is_strict = |demand: &&Demand| {
            matches!(demand, Demand::Pattern(_) | Demand::Contains(_) | Demand::Sorted | Demand::Unique)
        };
        let items = &self.inputs.parts[part].children;
        let is_free = |item| {
            self.bounds_of(item) == (0, 255) && self.demands(item).is_empty() && self.choices_of_item(item).is_empty()
        };
        !demands.iter().any(is_strict) && items.iter().copied().all(is_free)
    }

    /// The nearest to `raw` that has a length, ends and characters that are allowed. The conditions test the rest.
    fn fitted(&mut self, part: usize, raw: &Arc<[u8]>, is_string: bool, demands: &[&Demand]) -> Value {
        let has = |test: fn(&Demand) -> bool| demands.iter().any(|demand| test(demand));
        let mut content = raw.clone();
        if has(|it| matches!(it, Demand::StartsWith(_) | Demand::EndsWith(_) | Demand::ItemAt(..))) {
            let (low, high) = self.bounds_of(part);
            let length = (content.len() as i128).clamp(low, high) as usize;
            content = self.with_fixed_bytes(content.to_vec(), length, demands).into();
        }
        if has(|it| matches!(it, Demand::Ascii)) && !content.is_ascii() {
            content = content.iter().map(|byte| byte & 0x7f).collect();
        }
        if !is_string && has(|it| matches!(it, Demand::Utf8)) {
            content = repaired(&content).as_bytes().into();
        }
        if has(|it| matches!(it, Demand::NoNul)) {
            // Repairing a string can make a NUL, so that comes first.
            let text = is_string.then(|| repaired(&content));
            let bytes = text.as_ref().map_or(&*content, |text| text.as_bytes());
            content = bytes.iter().map(|&byte| if byte == 0 { b' ' } else { byte }).collect();
        }
        let text = is_string.then(|| repaired(&content));
        let text = text.as_deref();
        let (had, (low, high)) = (text.map_or(content.len(), |text| text.chars().count()), self.bounds_of(part));
        let length = self.congruent((had as i128).clamp(low, high), (low, high), demands);
        self.bounds[part] = (length, length);
        match (text, length as usize) {
            (Some(text), length) if length == had => Value::String(text.into()),
            (Some(text), length) => {
                Value::String(String::from_iter(text.chars().chain(std::iter::repeat('a')).take(length)).into())
            }
            (None, length) if length == had => Value::Bytes(content),
            (None, length) => Value::Bytes(content.iter().copied().chain(std::iter::repeat(0)).take(length).collect()),
        }
    }
}
