//! The nine-field records that a guest embeds in `proviso.catalog` and passes to its imports.

use super::{Assertion, AssertionKind, CatalogError, Guidance, SourceLocation};
use crate::limits::RECORD_BYTES;
use crate::terminal::printable;
use crate::units::size_text;

const FIELDS: [&str; 9] = ["version", "kind", "guidance", "message", "file", "line", "column", "class", "function"];

/// Text as a record can hold it.
pub(crate) fn as_field(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The record of an assertion that has no guidance.
pub(crate) fn record_of(assertion: &Assertion) -> Vec<u8> {
    let SourceLocation { file, function, class, begin_line, begin_column } = &assertion.location;
    let fields = [
        "1",
        assertion.kind.name(),
        "",
        &assertion.message,
        file,
        &begin_line.to_string(),
        &begin_column.to_string(),
        class,
        function,
    ];
    fields.iter().flat_map(|field| as_field(field).into_bytes().into_iter().chain([0])).collect()
}

/// Reads exactly one record.
pub(crate) fn parse_record(mut entry: &[u8]) -> Result<Assertion, CatalogError> {
    let assertion = take_record(&mut entry)?;
    match entry.len() {
        0 => Ok(assertion),
        extra => Err(CatalogError::new(format_args!("the record has {extra} more bytes after its nine fields"))),
    }
}

/// Reads the record at the front of `bytes`, and moves past it.
pub(super) fn take_record(bytes: &mut &[u8]) -> Result<Assertion, CatalogError> {
    let window = &bytes[..bytes.len().min(RECORD_BYTES)];
    let mut fields = [""; FIELDS.len()];
    let mut taken = 0;
    for (field, name) in fields.iter_mut().zip(FIELDS) {
        let Some(length) = memchr::memchr(0, &window[taken..]) else {
            return Err(if window.len() < bytes.len() {
                CatalogError::limit(format_args!("the record is over the limit of {}", size_text(RECORD_BYTES as u64)))
            } else {
                CatalogError::new(format_args!("the record is cut short in its {name} field"))
            });
        };
        *field = str::from_utf8(&window[taken..taken + length])
            .map_err(|_| CatalogError::new(format_args!("the record's {name} field is not UTF-8")))?;
        // Another version may have other fields, so nothing after this one means anything.
        if taken == 0 && *field != "1" {
            return Err(bad_field("version", field, "1"));
        }
        taken += length + 1;
    }
    *bytes = &bytes[taken..];

    let [_, kind, guidance, message, file, line, column, class, function] = fields;
    let kind = AssertionKind::named(kind)
        .ok_or_else(|| bad_field("kind", kind, &AssertionKind::ALL.map(AssertionKind::name).join(", ")))?;
    let location = SourceLocation {
        file: file.to_owned(),
        function: function.to_owned(),
        class: class.to_owned(),
        begin_line: position("line", line)?,
        begin_column: position("column", column)?,
    };
    Ok(Assertion { guidance: parse_guidance(guidance)?, ..Assertion::new(message, kind, location) })
}

fn parse_guidance(text: &str) -> Result<Option<Guidance>, CatalogError> {
    Ok(Some(match text {
        "" => return Ok(None),
        "numeric:min" => Guidance::Numeric { maximize: false },
        "numeric:max" => Guidance::Numeric { maximize: true },
        "boolean:min" => Guidance::Boolean { maximize: false },
        "boolean:max" => Guidance::Boolean { maximize: true },
        _ => return Err(bad_field("guidance", text, "nothing, numeric:min, numeric:max, boolean:min, boolean:max")),
    }))
}

fn position(name: &str, text: &str) -> Result<u32, CatalogError> {
    if text.is_empty() { Ok(0) } else { text.parse().map_err(|_| bad_field(name, text, "a decimal number")) }
}

fn bad_field(name: &str, found: &str, expected: &str) -> CatalogError {
    let found: String = found.chars().take(40).collect();
    CatalogError::new(format_args!("the record has the unknown {name} `{}` (expected {expected})", printable(&found)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(fields: &str) -> Vec<u8> {
        format!("{fields}|").replace('|', "\0").into_bytes()
    }

    const WHOLE: &str = "1|Sometimes|numeric:max|café|a.rs|6|5|app|app::f";

    #[test]
    fn every_field_lands_in_its_place() {
        let assertion = parse_record(&record(WHOLE)).unwrap();
        assert_eq!((assertion.id.as_str(), assertion.message.as_str()), ("café", "café"));
        assert_eq!(assertion.kind, AssertionKind::Sometimes);
        assert_eq!(assertion.guidance, Some(Guidance::Numeric { maximize: true }));
        assert_eq!(assertion.location.to_string(), "a.rs:6:5");
        assert_eq!((assertion.location.class.as_str(), assertion.location.function.as_str()), ("app", "app::f"));
    }

    #[test]
    fn a_record_cut_at_any_byte_is_refused() {
        let whole = record(WHOLE);
        for length in 0..whole.len() {
            assert!(parse_record(&whole[..length]).unwrap_err().to_string().contains("cut short"), "{length}");
        }
    }

    #[test]
    fn a_bad_field_is_named() {
        let long = format!("1|Always||{}|a|1|1||", "m".repeat(RECORD_BYTES));
        for (fields, cause) in [
            ("2|x", "unknown version `2`"),
            ("1|always||m|a|1|1||", "unknown kind `always`"),
            ("1|Always|max|m|a|1|1||", "unknown guidance `max`"),
            ("1|Always||m|a|-1|1||", "unknown line `-1`"),
            ("1|Always||m|a|1|1|||", "1 more bytes"),
            (&long, "over the limit"),
        ] {
            let error = parse_record(&record(fields)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert!(parse_record(b"1\0Always\0\0\xff\0").unwrap_err().to_string().contains("message field is not UTF-8"));
    }
}
