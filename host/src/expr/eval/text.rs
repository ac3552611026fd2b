//! `indexOf`, `split` and `join`, as CEL's string extension has them.

use super::builtin::{content, size};
use super::{Refusal, memory, within_bytes, within_items};
use crate::expr::Value;
use memchr::memmem;

/// A string's positions count code points.
pub(super) fn index_of(whole: &Value, part: &Value, from: i128) -> Result<Value, Refusal> {
    let length = size(whole)?;
    if from < 0 || from > length as i128 {
        return Err(format!("the index {from} is out of bounds for a size of {length}").into());
    }
    let skipped = from as usize;
    let found = match whole {
        Value::List(items) => items[skipped..].iter().position(|item| item.equals(part)),
        Value::String(text) => {
            let start = text.char_indices().nth(skipped).map_or(text.len(), |(offset, _)| offset);
            let rest = &text[start..];
            let offset = memmem::find(rest.as_bytes(), content(part)?);
            offset.map(|offset| rest.char_indices().take_while(|(at, _)| *at < offset).count())
        }
        _ => memmem::find(&content(whole)?[skipped..], content(part)?),
    };
    Ok(Value::Int(found.map_or(-1, |position| from + position as i128)))
}

/// Into at most `most` pieces, unless that is negative. An empty separator stands between all code points or bytes.
pub(super) fn split(whole: &Value, separator: &[u8], most: i128) -> Result<Value, Refusal> {
    let (bytes, is_string) = (content(whole)?, matches!(whole, Value::String(_)));
    if most == 0 || (bytes.is_empty() && separator.is_empty()) {
        return Ok(Value::list(Vec::new()));
    }
    let is_boundary = |offset: &usize| match whole {
        Value::String(text) => text.is_char_boundary(*offset),
        _ => true,
    };
    let cuts = || -> Box<dyn Iterator<Item = usize>> {
        let limit = usize::try_from(most.saturating_sub(1)).unwrap_or(usize::MAX);
        match separator {
            [] => Box::new((1..bytes.len()).filter(is_boundary).take(limit)),
            _ => Box::new(memmem::find_iter(bytes, separator).take(limit)),
        }
    };
    let count = within_items(cuts().count() + 1)?;
    within_bytes((bytes.len() - (count - 1) * separator.len()).saturating_add(count * size_of::<Value>()))?;
    let (mut pieces, mut start) = (Vec::with_capacity(count), 0);
    for end in cuts().chain([bytes.len()]) {
        let piece = &bytes[start..end];
        pieces.push(if is_string { memory::utf8(piece)? } else { Value::Bytes(piece.into()) });
        start = end + separator.len();
    }
    Ok(Value::list(pieces))
}

pub(super) fn join(items: &[Value], separator: &str) -> Result<Value, Refusal> {
    let (mut pieces, mut length) = (Vec::new(), separator.len().saturating_mul(items.len().saturating_sub(1)));
    for item in items {
        let Value::String(piece) = item else { return Err(Refusal::mistyped()) };
        pieces.push(&**piece);
        length = length.saturating_add(piece.len());
    }
    within_bytes(length)?;
    Ok(Value::String(pieces.join(separator).into()))
}
