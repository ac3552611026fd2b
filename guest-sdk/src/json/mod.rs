//! Details as JSON text.
//!
//! `serde_json` will not do: it needs an allocator, and writes `null` where the log format names a non-finite number.

mod serializer;
#[cfg(test)]
mod tests;
mod text;

use core::fmt::Write;

use serde::Serialize;
use serializer::{Error, Json};
pub(crate) use text::Text;

/// The value as JSON, or nothing for `null`. A value that cannot be written must not cost its event, so it becomes
/// an object that says why.
pub(crate) fn details<T: Serialize + ?Sized>(value: &T) -> Text {
    let mut text = Text::new();
    match value.serialize(Json::new(&mut text)) {
        Ok(()) if text.as_str() == "null" => Text::new(),
        Ok(()) => text,
        Err(error) => explain(&error),
    }
}

/// The details as an object, with the members of the object `operands` last, so that they win.
pub(crate) fn join(details: &str, operands: &str) -> Text {
    let mut text = Text::new();
    let members = operands.strip_prefix('{').unwrap_or("}");
    let comma = if members == "}" { "" } else { "," };
    let written = match details.strip_suffix('}') {
        _ if matches!(details, "" | "{}") => text.write_str(operands),
        Some(open) => write!(text, "{open}{comma}{members}"),
        None => write!(text, "{{\"value\":{details}{comma}{members}"),
    };
    written.map_or_else(|error| explain(&error.into()), |()| text)
}

fn explain(error: &Error) -> Text {
    let mut text = Text::new();
    // Should even this not fit, the host keeps what there is as a string.
    let _ = serde::Serializer::collect_map(Json::new(&mut text), [("details_error", format_args!("{error}"))]);
    text
}
