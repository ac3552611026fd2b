//! Keeps users' text as text in markup and in a CI log.

use crate::terminal::{printable, without_runner_commands};

/// One line that HTML shows as it is, in an element or a quoted attribute.
pub(crate) fn html(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The same for XML, which cannot hold every character.
pub(super) fn xml(text: &str) -> String {
    html(text).replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

/// One line for a terminal or a CI log.
pub(crate) fn console(text: &str) -> String {
    without_runner_commands(&printable(text))
}

/// The start of a text that may be too long to read.
pub(super) fn clipped(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}... ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}
