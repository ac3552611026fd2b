//! The escapes of CEL's string and bytes literals.

use std::ops::Range;

/// The bytes that `body` spells, or the bad escape's extent and what is wrong with it.
pub(super) fn unescape(body: &str, is_bytes: bool) -> Result<Vec<u8>, (Range<usize>, &'static str)> {
    let mut spelled = Vec::with_capacity(body.len());
    let mut at = 0;
    while let Some(found) = body[at..].find('\\') {
        let start = at + found;
        spelled.extend(&body.as_bytes()[at..start]);
        let letter = body[start + 1..].chars().next().unwrap_or('\\');
        let head = start..(start + 1 + letter.len_utf8()).min(body.len());
        let (digits, radix) = match letter {
            'x' | 'X' => (start + 2..start + 4, 16),
            '0'..='3' => (start + 1..start + 4, 8),
            'u' | 'U' if is_bytes => return Err((head, "bytes cannot hold a Unicode escape; use `\\x`")),
            'u' => (start + 2..start + 6, 16),
            'U' => (start + 2..start + 10, 16),
            _ => {
                let hint = "unknown escape; a raw string such as r'\\d' takes backslashes as they are";
                spelled.push(simple_escape(letter).ok_or((head.clone(), hint))?);
                at = head.end;
                continue;
            }
        };
        let code = body
            .get(digits.clone())
            .and_then(|digits| digits.chars().try_fold(0, |code, digit| Some(code * radix + digit.to_digit(radix)?)))
            .ok_or((head, "this escape lacks digits"))?;
        if is_bytes {
            spelled.push(code as u8);
        } else {
            let c = char::from_u32(code).ok_or((start..digits.end, "this is not a Unicode scalar value"))?;
            spelled.extend(c.encode_utf8(&mut [0; 4]).as_bytes());
        }
        at = digits.end;
    }
    spelled.extend(&body.as_bytes()[at..]);
    Ok(spelled)
}

fn simple_escape(letter: char) -> Option<u8> {
    Some(match letter {
        'a' => 0x07,
        'b' => 0x08,
        'f' => 0x0c,
        'n' => b'\n',
        'r' => b'\r',
        't' => b'\t',
        'v' => 0x0b,
        '\\' | '?' | '"' | '\'' | '`' => letter as u8,
        _ => return None,
    })
}
