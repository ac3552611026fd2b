//! Keeps text from a guest, a spec or a log from steering the terminal that shows it.

use std::borrow::Cow;

/// Whether a terminal or an editor would act on this character instead of showing it.
pub(crate) fn is_invisible(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with control characters written as escapes.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// Source for the renderer of snippets, which itself replaces only some of these. No offset changes.
pub(crate) fn quotable(source: &str) -> String {
    let stand_in = |c: char| match c.len_utf8() {
        2 if is_invisible(c) => '¿',
        3 if is_invisible(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    source.chars().map(stand_in).collect()
}

/// The same JSON, with escapes for what a terminal or a CI runner would act on. All of that is inside strings.
pub(crate) fn inert_json(json: String) -> String {
    if json.is_ascii() && !json.contains('\x7f') && !json.contains("##[") {
        return json;
    }
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if (is_invisible(c) && c != '\n') || (c == '[' && out.ends_with("##")) {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// A line that GitHub's runner takes for no command. Those start with `::` after any spaces, or have `##[` anywhere.
pub(crate) fn without_runner_commands(line: &str) -> String {
    let line = line.replace("##[", r"##\[");
    if line.trim_start().starts_with("::") { line.replacen("::", r"\::", 1) } else { line }
}
