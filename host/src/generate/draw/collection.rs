//! Strings, bytes and lists.

use super::{Drawer, Drawn};
use crate::abi::Wit;
use crate::expr::Value;
use crate::generate::Random;
use crate::generate::constants::Constants;
use crate::generate::inputs::LONGEST_TEXT;
use crate::generate::rules::{Bounds, Demand, Rule};
use std::cmp::Ordering;
use std::collections::HashSet;

/// Longer text repeats after this many characters or bytes, which keeps it cheap to draw and to shrink.
const PERIOD: usize = 512;
const ODD_CHARACTERS: [char; 10] = ['\0', '\n', ' ', '"', '\\', '\u{7f}', 'é', '\u{20ac}', '😀', char::MAX];

/// What the rules fix of a collection's content.
struct Fixed<T> {
    /// By position.
    placed: Vec<(usize, T)>,
    inside: Vec<T>,
    end: Vec<T>,
}

impl<T: Clone> Fixed<T> {
    fn head(&self) -> usize {
        self.placed.iter().map(|(position, _)| position.saturating_add(1)).max().unwrap_or(0)
    }

    fn length(&self) -> usize {
        self.head().saturating_add(self.inside.len() + self.end.len())
    }
}

fn bytes_of(piece: Value) -> Option<Vec<u8>> {
    match piece {
        Value::Int(byte) => Some(vec![byte.try_into().ok()?]),
        other => other.as_bytes().map(<[u8]>::to_vec),
    }
}

/// ASCII is turned round on the tape, so that the simplest character is `a`.
fn character(choice: i128) -> char {
    let code = if choice < 128 { (choice + i128::from(b'a')) % 128 } else { choice };
    char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn choice_for(c: char) -> i128 {
    let code = i128::from(u32::from(c));
    if code < 128 { (code + 128 - i128::from(b'a')) % 128 } else { code }
}

/// The next few bytes of fresh content, last first.
fn fresh_piece(random: &mut Random, constants: &Constants, style: usize) -> Vec<u8> {
    let piece = match (style, random.below(8)) {
        (0, _) => None,
        (_, 0) => constants.word(random).map(<[u8]>::to_vec),
        (_, 1 | 2) => constants.integer(random).map(|n| {
            let width = [1, 2, 4].into_iter().find(|width| n.unsigned_abs() >> (8 * width) == 0).unwrap_or(8);
            n.to_le_bytes()[..width].to_vec()
        }),
        (1, _) => Some(vec![[0, 1, 0x7f, 0x80, 0xff][random.below(5)]]),
        _ => Some(vec![random.within(0x20, 0x7e) as u8]),
    };
    piece.unwrap_or_else(|| vec![random.next() as u8]).into_iter().rev().collect()
}

impl<'a> Drawer<'a> {
    /// Also the position of its choice.
    fn length(&mut self, part: usize, at_least: usize, demands: &[&Demand]) -> (usize, usize) {
        let (low, high) = self.bounds_of(part);
        let low = (at_least as i128).clamp(low, high);
        let (constants, about) = (self.constants, &self.inputs.parts[part]);
        let is_text = about.ty == Wit::String || about.ty.ty() == crate::expr::Type::Bytes;
        let (usual, rare) = match (about.is_in_list, is_text) {
            (true, _) => (4, 16),
            (_, true) => (16, 300),
            _ => (8, 70),
        };
        let is_bounded = high < if is_text { LONGEST_TEXT } else { 1 << 12 };
        let position = self.chooser.position();
        let mut length = self.chooser.choose((low, high), |random| match random.below(32) {
            0 | 1 if is_bounded => high - random.below(2) as i128,
            2 if is_bounded => random.within(low, high),
            3 => constants.integer(random).filter(|n| *n <= rare * 16).unwrap_or(0) + random.within(-1, 1),
            4..=8 => random.within(low, high.min(low + rare)),
            _ => random.within(low, high.min(low + usual)),
        });
        length = self.congruent(length, (low, high), demands);
        self.bounds[part] = (length, length);
        (length as usize, position)
    }

    /// `items` takes apart a value that the collection must hold.
    fn fixed<T>(&mut self, demands: &[&Demand], items: fn(Value) -> Option<Vec<T>>) -> Fixed<T> {
        let mut fixed = Fixed { placed: Vec::new(), inside: Vec::new(), end: Vec::new() };
        for demand in demands {
            let mut items_of = |node| self.evaluate(node).and_then(items).unwrap_or_default();
            match demand {
                Demand::StartsWith(start) => fixed.placed.extend(items_of(start).into_iter().enumerate()),
                Demand::ItemAt(position, item) => fixed.placed.extend(items_of(item).pop().map(|it| (*position, it))),
                Demand::Contains(piece) => fixed.inside.extend(items_of(piece)),
                Demand::EndsWith(end) => fixed.end = items_of(end),
                _ => {}
            }
        }
        fixed
    }

    fn overlay<T: Clone>(&mut self, items: &mut [T], fixed: Fixed<T>) {
        let Some(slack) = items.len().checked_sub(fixed.length()) else { return };
        if !fixed.inside.is_empty() {
            let start = fixed.head() + self.chooser.index(slack + 1);
            items[start..][..fixed.inside.len()].clone_from_slice(&fixed.inside);
        }
        let start = items.len() - fixed.end.len();
        items[start..].clone_from_slice(&fixed.end);
        fixed.placed.into_iter().for_each(|(position, item)| items[position] = item);
    }

    /// Draws up to a period of items, and repeats them to the length.
    fn repeating<T: Clone>(
        &mut self,
        (length, position): (usize, usize),
        mut item: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        let mut items = Vec::with_capacity(length);
        for _ in 0..length.min(PERIOD) {
            let start = self.chooser.position();
            items.push(item(self));
            self.chooser.end_item(position, start);
        }
        while items.len() < length {
            items.extend_from_within(..items.len().min(length - items.len()));
        }
        items
    }

    pub(super) fn characters(&mut self, length: (usize, usize), demands: &[&Demand]) -> Vec<char> {
        let is_ascii = demands.iter().any(|demand| matches!(demand, Demand::Ascii));
        let refuses_nul = demands.iter().any(|demand| matches!(demand, Demand::NoNul));
        let high = if is_ascii { 127 } else { u32::from(char::MAX).into() };
        let (constants, mut pending) = (self.constants, Vec::new());
        let style = self.chooser.random.as_deref_mut().map_or(0, |random| random.below(4));
        self.repeating(length, |drawer| {
            let choice = drawer.chooser.choose((0, high), |random| {
                if pending.is_empty() {
                    pending = match (style, random.below(8)) {
                        (0, _) => vec![char::from(b"abc012 "[random.below(7)])],
                        (1, 0 | 1) => vec![ODD_CHARACTERS[random.below(ODD_CHARACTERS.len())]],
                        (1, 2) => vec![character(random.within(0, high))],
                        _ => String::from_utf8_lossy(&fresh_piece(random, constants, 2)).chars().collect(),
                    };
                }
                pending.pop().map_or(0, choice_for)
            });
            Some(character(choice)).filter(|c| !(refuses_nul && *c == '\0')).unwrap_or('a')
        })
    }

    pub(super) fn string(&mut self, part: usize, demands: &[&Demand]) -> Value {
        if let Some(text) = self.matching(part, demands, false) {
            return Value::String(String::from_iter(text).into());
        }
        let fixed = self.fixed(demands, |text| Some(str::from_utf8(text.as_bytes()?).ok()?.chars().collect()));
        let length = self.length(part, fixed.length(), demands);
        let mut characters = self.characters(length, demands);
        self.overlay(&mut characters, fixed);
        Value::String(String::from_iter(characters).into())
    }

    pub(super) fn bytes(&mut self, part: usize, demands: &[&Demand]) -> Value {
        if let Some(text) = self.matching(part, demands, true) {
            return Value::Bytes(text.into_iter().map(|character| character as u8).collect());
        }
        let fixed = self.fixed(demands, bytes_of);
        let length = self.length(part, fixed.length(), demands);
        let item = self.inputs.parts[part].children[0];
        let (mut bounds, item_demands) = (self.bounds_of(item), self.demands(item));
        if demands.iter().any(|demand| matches!(demand, Demand::Ascii)) {
            bounds = (bounds.0.min(127), bounds.1.min(127));
        }
        let (constants, mut pending) = (self.constants, Vec::new());
        let style = self.chooser.random.as_deref_mut().map_or(0, |random| random.below(3));
        let mut bytes = if demands.iter().any(|demand| matches!(demand, Demand::Utf8)) {
            let text = String::from_iter(self.characters(length, demands));
            let mut bytes = text.as_bytes()[..text.floor_char_boundary(length.0)].to_vec();
            bytes.resize(length.0, b'a');
            bytes
        } else if item_demands.is_empty() && self.choices_of_item(item).is_empty() {
            self.repeating(length, |drawer| {
                drawer.chooser.choose(bounds, |random| {
                    if pending.is_empty() {
                        pending = fresh_piece(random, constants, style);
                    }
                    let byte = pending.pop().map(i128::from).filter(|byte| (bounds.0..=bounds.1).contains(byte));
                    byte.unwrap_or_else(|| random.within(bounds.0, bounds.1))
                }) as u8
            })
        } else {
            self.repeating(length, |drawer| if let Ok(Value::Int(byte)) = drawer.item(item) { byte as u8 } else { 0 })
        };
        if demands.iter().any(|demand| matches!(demand, Demand::Sorted | Demand::Unique)) {
            let mut items: Vec<_> = bytes.iter().map(|&byte| Value::Int(byte.into())).collect();
            arrange(&mut items, bounds, demands);
            bytes = items.iter().map(|item| if let Value::Int(byte) = item { *byte as u8 } else { 0 }).collect();
        }
        self.overlay(&mut bytes, fixed);
        Value::Bytes(bytes.into())
    }

    /// At least `length` bytes, with what the rules fix of them.
    pub(super) fn with_fixed_bytes(&mut self, mut bytes: Vec<u8>, length: usize, demands: &[&Demand]) -> Vec<u8> {
        let fixed = self.fixed(demands, bytes_of);
        bytes.resize(length.max(fixed.length().min(LONGEST_TEXT as usize)), b'a');
        self.overlay(&mut bytes, fixed);
        bytes
    }

    pub(super) fn list(&mut self, part: usize, demands: &[&Demand]) -> Drawn<'a> {
        let fixed = self.fixed(demands, |item| Some(vec![item]));
        let (length, position) = self.length(part, fixed.length(), demands);
        let item = self.inputs.parts[part].children[0];
        let (bounds, mut items) = (self.bounds_of(item), Vec::new());
        for _ in 0..length {
            let start = self.chooser.position();
            items.push(self.item(item)?);
            self.chooser.end_item(position, start);
        }
        self.overlay(&mut items, fixed);
        arrange(&mut items, bounds, demands);
        Ok(Value::list(items))
    }

    pub(super) fn choices_of_item(&self, part: usize) -> Vec<&'a [Vec<Rule>]> {
        let of_item = |rule: &&'a Rule| match rule {
            Rule::EachOneOf(item, branches) if *item == part => Some(&branches[..]),
            _ => None,
        };
        self.rules.iter().filter_map(of_item).collect()
    }

    /// What one item settles does not bind the next.
    pub(super) fn item(&mut self, part: usize) -> Drawn<'a> {
        let (bounds, rules) = (self.bounds.clone(), self.rules.len());
        self.choices_of_item(part).into_iter().for_each(|branches| self.activate_one_of(branches));
        let item = self.value(part);
        self.rules.truncate(rules);
        *self.bounds = bounds;
        item
    }
}

fn arrange(items: &mut [Value], (low, high): Bounds, demands: &[&Demand]) {
    if demands.iter().any(|demand| matches!(demand, Demand::Unique)) {
        let mut taken = HashSet::new();
        for item in &mut *items {
            if let Value::Int(n) = item {
                *n = (*n..=high).chain(low..*n).find(|free| taken.insert(*free)).unwrap_or(*n);
            }
        }
    }
    // NaN has no place in an order, and such a list is refused anyway.
    if demands.iter().any(|demand| matches!(demand, Demand::Sorted)) && items.iter().all(|item| item.equals(item)) {
        items.sort_by(|a, b| a.compare(b).unwrap_or(Ordering::Equal));
    }
}
