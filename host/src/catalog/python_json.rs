//! Python's `json` writes some things that serde_json refuses. They are in a hit's details far more often than not,
//! and the hit must not be lost for them.

use crate::limits::DETAILS_DEPTH;
use regex::bytes::{Captures, Regex};
use std::sync::LazyLock;

/// A string, a bracket, or a bare word or number.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|[\[\]{}]|[\w.+-]+"#).expect("the pattern is valid"));
/// A surrogate pair, half of one, or any other escape.
static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is-u)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.").expect("the pattern is valid"));

/// The same line, with lone surrogates and numbers that no double holds as text, and `"..."` for what is too deep.
pub(super) fn to_plain(line: &[u8]) -> Vec<u8> {
    let (mut plain, mut copied, mut depth) = (Vec::with_capacity(line.len()), 0, 0usize);
    for found in TOKEN.find_iter(line) {
        let token = found.as_bytes();
        let was_hidden = depth > DETAILS_DEPTH;
        match token[0] {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let before = &line[std::mem::replace(&mut copied, found.end())..found.start()];
        if was_hidden {
            continue;
        }
        plain.extend(before);
        let is_unbounded = str::from_utf8(token).is_ok_and(|text| text.parse::<f64>().is_ok_and(|x| !x.is_finite()));
        if depth > DETAILS_DEPTH {
            plain.extend(b"\"...\"");
        } else if is_unbounded {
            plain.extend([b"\"", token, b"\""].concat());
        } else {
            let spell = |escape: &Captures| [escape.get(1).map_or(&b""[..], |_| b"\\"), &escape[0]].concat();
            plain.extend(&*ESCAPE.replace_all(token, spell));
        }
    }
    plain.extend(&line[copied..]);
    plain
}
