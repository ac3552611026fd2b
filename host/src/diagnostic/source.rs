//! Where a piece of text was written.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A file, or text from the command line.
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
    /// How many characters come before each stride, so that a column costs the same in a line of any length.
    characters: Vec<usize>,
}

const STRIDE: usize = 256;

fn count_characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count()
}

impl Source {
    pub(crate) fn new(name: impl Into<String>, text: &str) -> Arc<Source> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut characters = vec![0];
        for stride in text.as_bytes().chunks(STRIDE) {
            characters.push(characters[characters.len() - 1] + count_characters(stride));
        }
        Arc::new(Source { name: name.into(), text, line_starts, characters })
    }

    fn characters_before(&self, offset: usize) -> usize {
        self.characters[offset / STRIDE] + count_characters(&self.text.as_bytes()[offset - offset % STRIDE..offset])
    }

    /// The one-based number of the line that holds `offset`, and the line's extent without its newline.
    pub(super) fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let number = self.line_starts.partition_point(|&start| start <= offset);
        let end = self.line_starts.get(number).map_or(self.text.len(), |next| next - 1);
        (number, self.line_starts[number - 1]..end)
    }
}

/// A stretch of a source.
#[derive(Clone)]
pub(crate) struct Place {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Place {
    pub(crate) fn new(source: &Arc<Source>, range: Range<usize>) -> Place {
        let start = source.text.floor_char_boundary(range.start);
        let end = source.text.ceil_char_boundary(range.end).max(start);
        Place { source: source.clone(), range: start..end }
    }

    /// One-based, with columns counted in characters.
    pub(crate) fn line_and_column(&self) -> (usize, usize) {
        let (line, extent) = self.source.line_at(self.range.start);
        (line, self.source.characters_before(self.range.start) - self.source.characters_before(extent.start) + 1)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (line, column) = self.line_and_column();
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A string's value, and the place that spells it, perhaps with TOML's quotes and escapes.
#[derive(Debug)]
pub(crate) struct Text {
    pub value: String,
    pub place: Place,
    /// Pairs of an offset in the value and in the spelling, for the start and for the end of each escape.
    shifts: OnceLock<Vec<(usize, usize)>>,
}

impl Text {
    pub(crate) fn new(value: String, place: Place) -> Arc<Text> {
        Arc::new(Text { value, place, shifts: OnceLock::new() })
    }

    /// Text that is a source of its own, such as an argument.
    pub(crate) fn standalone(name: impl Into<String>, text: &str) -> Arc<Text> {
        let source = Source::new(name, text);
        Text::new(source.text.clone(), Place::new(&source, 0..source.text.len()))
    }

    /// Where the byte at `offset` of the value stands in the source.
    fn locate(&self, offset: usize) -> usize {
        let shifts = self.shifts.get_or_init(|| self.find_shifts());
        let (from, at) = shifts[shifts.partition_point(|(from, _)| *from <= offset) - 1];
        (self.place.range.start + at + (offset - from)).min(self.place.range.end)
    }

    fn find_shifts(&self) -> Vec<(usize, usize)> {
        let spelling = &self.place.source.text[self.place.range.clone()];
        if spelling.len() == self.value.len() {
            return vec![(0, 0)];
        }
        let is_multiline = spelling.starts_with("'''") || spelling.starts_with("\"\"\"");
        let has_escapes = spelling.starts_with('"');
        let mut at = if is_multiline { 3 + usize::from(spelling[3..].starts_with('\n')) } else { 1 };
        // Every escape is longer than what it stands for, so here there is none.
        if at + self.value.len() + if is_multiline { 3 } else { 1 } == spelling.len() {
            return vec![(0, at)];
        }
        let rest = |at: usize| spelling.get(at..).unwrap_or("");
        // A backslash at the end of a line swallows the white space after it.
        let skip_continuations = |mut at: usize| {
            while let Some(after) =
                rest(at).strip_prefix('\\').filter(|s| has_escapes && s.starts_with([' ', '\t', '\n']))
            {
                at = spelling.len() - after.trim_start_matches([' ', '\t', '\n']).len();
            }
            at
        };
        let mut shifts = vec![(0, at)];
        // The closing quote stands for the end.
        for (offset, c) in self.value.char_indices().chain([(self.value.len(), '"')]) {
            at = skip_continuations(at);
            if shifts.last().is_some_and(|(from, start)| start + (offset - from) != at) {
                shifts.push((offset, at));
            }
            at += match rest(at).as_bytes() {
                [b'\\', b'x', ..] if has_escapes => 4,
                [b'\\', b'u', ..] if has_escapes => 6,
                [b'\\', b'U', ..] if has_escapes => 10,
                [b'\\', ..] if has_escapes => 2,
                _ => c.len_utf8(),
            };
        }
        shifts
    }
}

/// A stretch of a text's value. It is turned into a place only when something is reported.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    text: Arc<Text>,
    start: usize,
    end: usize,
}

impl Span {
    pub(crate) fn new(text: &Arc<Text>, range: Range<usize>) -> Span {
        Span { text: text.clone(), start: range.start, end: range.end }
    }

    pub(crate) fn whole(text: &Arc<Text>) -> Span {
        Span::new(text, 0..text.value.len())
    }

    /// From the start of this span to the end of a later one in the same text.
    pub(crate) fn to(&self, last: &Span) -> Span {
        Span::new(&self.text, self.start..last.end)
    }

    pub(crate) fn without_first(&self, bytes: usize) -> Span {
        Span::new(&self.text, self.start + bytes..self.end)
    }

    pub(crate) fn contains(&self, other: &Span) -> bool {
        Arc::ptr_eq(&self.text, &other.text) && self.start <= other.start && other.end <= self.end
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text.value[self.start..self.end]
    }

    /// The text with each run of white space as one space.
    pub(crate) fn one_line(&self) -> String {
        self.as_str().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn place(&self) -> Place {
        Place::new(&self.text.place.source, self.text.locate(self.start)..self.text.locate(self.end))
    }
}

impl From<&Span> for Place {
    fn from(span: &Span) -> Place {
        span.place()
    }
}

impl From<&Place> for Place {
    fn from(place: &Place) -> Place {
        place.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_find_their_way_through_every_spelling_of_a_string() {
        for spelling in [
            r#""é > 'a' && zed""#,
            r#""\u00e9 > \u0027a' && zed""#,
            "\"\"\"\n\\U000000e9 > \\\n    'a' && zed\"\"\"",
            "'''\né > 'a' && zed'''",
        ] {
            let source = Source::new("f", &format!("k = {spelling}"));
            let value = "é > 'a' && zed".to_owned();
            let zed = value.find("zed").unwrap();
            let text = Text::new(value, Place::new(&source, 4..source.text.len()));
            assert_eq!(&source.text[Span::new(&text, zed..zed + 3).place().range], "zed", "in {spelling}");
        }
    }
}
