//! Strings and bytes that match a regular expression.

use super::Drawer;
use crate::generate::inputs::LONGEST_TEXT;
use crate::generate::rules::{Bounds, Demand};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// How many turns a repetition usually takes beyond its least.
const EXTRA_TURNS: i128 = 8;

impl Drawer<'_> {
    /// `None` if no pattern is demanded. For bytes, each character stands for one.
    pub(super) fn matching(&mut self, part: usize, demands: &[&Demand], is_bytes: bool) -> Option<Vec<char>> {
        let patterns: Vec<_> = demands
            .iter()
            .filter_map(|demand| if let Demand::Pattern(hir) = demand { Some(hir) } else { None })
            .collect();
        if patterns.is_empty() {
            return None;
        }
        let pattern = patterns[self.chooser.index(patterns.len())];
        let (sizes, properties, mut text) = (self.bounds_of(part), pattern.properties(), Vec::new());
        if !properties.look_set_prefix().contains(Look::Start) {
            self.pad(&mut text, 0, demands);
        }
        self.follow(pattern, sizes, is_bytes, &mut text);
        if !properties.look_set_suffix().contains(Look::End) {
            let lacking = (sizes.0 - text.len() as i128).max(0);
            self.pad(&mut text, lacking, demands);
        }
        self.bounds[part] = (text.len() as i128, text.len() as i128);
        Some(text)
    }

    fn pad(&mut self, text: &mut Vec<char>, least: i128, demands: &[&Demand]) {
        let position = self.chooser.position();
        let length =
            self.chooser.choose((least, least + EXTRA_TURNS), |random| random.within(-EXTRA_TURNS, EXTRA_TURNS));
        text.extend(self.characters((length as usize, position), demands));
    }

    /// `sizes` are those of the whole string.
    fn follow(&mut self, pattern: &Hir, sizes: Bounds, is_bytes: bool, text: &mut Vec<char>) {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) if is_bytes => text.extend(literal.0.iter().copied().map(char::from)),
            HirKind::Literal(literal) => text.extend(String::from_utf8_lossy(&literal.0).chars()),
            HirKind::Capture(capture) => self.follow(&capture.sub, sizes, is_bytes, text),
            HirKind::Concat(pieces) => pieces.iter().for_each(|piece| self.follow(piece, sizes, is_bytes, text)),
            HirKind::Alternation(branches) => {
                let branch = self.chooser.index(branches.len());
                self.follow(&branches[branch], sizes, is_bytes, text);
            }
            HirKind::Class(class) => text.extend(self.member(class)),
            HirKind::Repetition(repetition) => {
                let (least, written) = (i128::from(repetition.min), text.len() as i128);
                let room = (sizes.1 - written).min(LONGEST_TEXT / 256).max(sizes.0 - written);
                let most = repetition.max.map_or(room, i128::from).min(room).max(least);
                let position = self.chooser.position();
                let turns = self.chooser.choose((least, most), |random| match random.below(8) {
                    0 if sizes.1 < LONGEST_TEXT || repetition.max.is_some() => most - random.below(3) as i128,
                    1..=6 if sizes.0 > written => sizes.0 - written + random.within(-2, EXTRA_TURNS),
                    _ => least + random.within(0, EXTRA_TURNS),
                });
                for _ in 0..turns {
                    let start = self.chooser.position();
                    self.follow(&repetition.sub, sizes, is_bytes, text);
                    self.chooser.end_item(position, start);
                }
            }
        }
    }

    fn member(&mut self, class: &Class) -> Option<char> {
        let ranges: Vec<Bounds> = match class {
            Class::Unicode(class) => {
                class.iter().map(|range| (u32::from(range.start()).into(), u32::from(range.end()).into())).collect()
            }
            Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
        };
        let count_below = |end: i128| ranges.iter().map(|(low, high)| (end.min(high + 1) - low).max(0)).sum::<i128>();
        let (ascii, all) = (count_below(128), count_below(i128::MAX));
        let mut index = self.chooser.choose((0, (all - 1).max(0)), |random| {
            let count = if ascii == 0 || random.one_in(8) { all } else { ascii };
            random.below(count as usize) as i128
        });
        for (low, high) in ranges {
            if index <= high - low {
                return Some(char::from_u32((low + index) as u32).unwrap_or('\u{e000}'));
            }
            index -= high - low + 1;
        }
        None
    }
}
