//! Writes values as literals that read back as the same value.

use super::Value;
use crate::terminal::is_invisible;
use std::fmt::{self, Write};

/// How many characters of a value a message shows.
const BRIEF: usize = 160;
/// No message or event shows the whole of a buffer that is longer than this.
const LONGEST_SHOWN: usize = 4096;

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Nothing => f.write_str("()"),
            Value::Null => f.write_str("null"),
            Value::Bool(b) => write!(f, "{b}"),
            Value::Int(n) => write!(f, "{n}"),
            Value::Double(x) if x.is_finite() => write!(f, "{x:?}"),
            Value::Double(x) if x.is_nan() => write!(f, "double(\"{}\")", super::nan::text(*x)),
            Value::Double(x) => write!(f, "double(\"{}\")", double_text(*x)),
            Value::String(text) => {
                f.write_char('"')?;
                for c in text.chars() {
                    match short_escape(c) {
                        Some(escape) => f.write_str(escape)?,
                        None if is_invisible(c) => write!(f, "\\u{:04x}", u32::from(c))?,
                        None => f.write_char(c)?,
                    }
                }
                f.write_char('"')
            }
            Value::Bytes(bytes) => {
                f.write_str("b\"")?;
                for &byte in bytes.iter() {
                    match short_escape(byte.into()) {
                        Some(escape) => f.write_str(escape)?,
                        None if (b' '..=b'~').contains(&byte) => f.write_char(byte.into())?,
                        None => write!(f, "\\x{byte:02x}")?,
                    }
                }
                f.write_char('"')
            }
            Value::List(items) => {
                f.write_char('[')?;
                for (i, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if i == 0 { "" } else { ", " })?;
                }
                f.write_char(']')
            }
            Value::Map(entries) => {
                f.write_char('{')?;
                for (i, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{}: {value}", if i == 0 { "" } else { ", " }, Value::from(key.clone()))?;
                }
                f.write_char('}')
            }
            Value::Handle(handle) => write!(f, "<{} at {}>", handle.kind, handle.address),
            Value::Ref(reference) => match reference.made() {
                Some((resource, number)) => write!(f, "<{} {number}>", resource.rsplit('#').next().unwrap_or_default()),
                None => f.write_str("<ref>"),
            },
            Value::Excerpt(excerpt) => excerpt.0.fmt(f),
            Value::Missing(_) => f.write_str("<no value>"),
        }
    }
}

fn short_escape(c: char) -> Option<&'static str> {
    Some(match c {
        '"' => "\\\"",
        '\\' => "\\\\",
        '\n' => "\\n",
        '\r' => "\\r",
        '\t' => "\\t",
        _ => return None,
    })
}

/// What `string(x)` gives.
pub(crate) fn double_text(x: f64) -> String {
    if x.is_infinite() {
        format!("{}Infinity", if x < 0.0 { "-" } else { "" })
    } else {
        format!("{x:?}").trim_end_matches(".0").to_owned()
    }
}

/// Stops a long value from being written in full only to be cut.
struct Capped {
    text: String,
    room: usize,
}

impl Write for Capped {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let taken = piece.floor_char_boundary(self.room);
        self.text.push_str(&piece[..taken]);
        self.room -= taken;
        if taken == piece.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Value {
    /// How much of a buffer a message can need.
    pub(crate) const EXCERPT_BYTES: usize = BRIEF + 4;

    /// Whether an excerpt is all that any message or event would show of a buffer of this length.
    pub(crate) fn is_only_shown_in_part(length: usize) -> bool {
        length > LONGEST_SHOWN
    }

    /// A buffer of this length, from at least its first `EXCERPT_BYTES`.
    pub(crate) fn excerpt(start: &[u8], length: usize, is_text: bool) -> Value {
        let start = &start[..length.min(Value::EXCERPT_BYTES)];
        let value = match is_text {
            true => Value::String(start.utf8_chunks().next().map_or("", |chunk| chunk.valid()).into()),
            false => Value::Bytes(start.into()),
        };
        if start.len() == length { value } else { Value::Excerpt(std::sync::Arc::new((value, length))) }
    }

    /// The literal, or as an error its first `room` bytes.
    pub(crate) fn literal_within(&self, room: usize) -> Result<String, String> {
        let mut capped = Capped { text: String::new(), room };
        match write!(capped, "{self}") {
            Ok(()) if !matches!(self, Value::Excerpt(_)) => Ok(capped.text),
            _ => Err(capped.text),
        }
    }

    /// The literal, unless it is too long for an event.
    pub(crate) fn literal_for_event(&self) -> Option<String> {
        self.literal_within(LONGEST_SHOWN).ok()
    }

    /// The literal, cut to a length that suits a message.
    pub(crate) fn brief(&self) -> String {
        self.literal_within(BRIEF).unwrap_or_else(|start| match self {
            Value::List(items) => format!("{start}... ({} items)", items.len()),
            Value::Map(entries) => format!("{start}... ({} entries)", entries.len()),
            Value::Excerpt(excerpt) => format!("{start}... ({} bytes)", excerpt.1),
            other => format!("{start}... ({} bytes)", other.as_bytes().map_or(0, <[u8]>::len)),
        })
    }
}
