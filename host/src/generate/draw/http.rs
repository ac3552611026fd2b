//! The parts of a request or a response, as HTTP allows them.

use super::Drawer;
use crate::abi::{Wit, http};
use crate::expr::Value;
use crate::generate::inputs::Inputs;
use crate::generate::rules::Demand;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS"];
const STATUSES: [i128; 16] = [200, 200, 200, 201, 204, 301, 304, 400, 401, 403, 404, 409, 429, 500, 502, 503];
const HEADERS: [&str; 8] =
    ["content-type", "authorization", "accept", "cookie", "cache-control", "etag", "location", "retry-after"];
/// A host sets these itself, or does not pass them on.
const RESERVED_HEADERS: [&str; 10] = [
    "connection",
    "content-length",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];
/// In characters. Servers take little more.
const LONGEST_LINE: i128 = 2048;
const MOST_HEADERS: i128 = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Method,
    Scheme,
    Authority,
    Path,
    Status,
    HeaderName,
    HeaderValue,
}

impl Inputs {
    /// Marks the fields of a record, if it is a message.
    pub(in crate::generate) fn mark_http(&mut self, record: usize) {
        let (ty, fields) = (&self.parts[record].ty, self.parts[record].children.clone());
        let head: &[_] = match ty {
            _ if *ty == *http::REQUEST => &[Syntax::Method, Syntax::Scheme, Syntax::Authority, Syntax::Path],
            _ if *ty == *http::RESPONSE => &[Syntax::Status],
            _ => return,
        };
        let headers = fields[head.len()];
        let entry = self.parts[self.parts[headers].children[0]].children.clone();
        self.bounds[headers] = (0, MOST_HEADERS);
        for (&part, &syntax) in
            fields.iter().zip(head).chain(entry.iter().zip(&[Syntax::HeaderName, Syntax::HeaderValue]))
        {
            self.parts[part].syntax = Some(syntax);
            self.bounds[part] = if self.parts[part].ty == Wit::String { (0, LONGEST_LINE) } else { (200, 599) };
        }
    }
}

fn escaped_path(text: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/?%".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let path = text.strip_prefix(b"/").unwrap_or(text);
    format!("/{}", String::from_iter(path.iter().map(escaped)))
}

/// The nearest to `text` that HTTP allows.
fn allowed(syntax: Syntax, text: &[u8]) -> Value {
    let kept = |is_kept: fn(&u8) -> bool| String::from_iter(text.iter().copied().filter(is_kept).map(char::from));
    let word = || kept(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte));
    let text = match syntax {
        Syntax::Path => escaped_path(text),
        Syntax::HeaderValue => kept(|byte| (b' '..=b'~').contains(byte)).trim().to_owned(),
        Syntax::HeaderName => word().to_ascii_lowercase(),
        _ => word(),
    };
    let is_refused = syntax != Syntax::HeaderValue && (text.is_empty() || RESERVED_HEADERS.contains(&&*text));
    Value::String(if is_refused { format!("x{text}") } else { text }.into())
}

impl Drawer<'_> {
    pub(super) fn http_value(&mut self, part: usize, syntax: Syntax, demands: &[&Demand]) -> Value {
        let usual: &[&str] = match syntax {
            Syntax::Status => return Value::Int(self.status(part)),
            Syntax::Method if demands.is_empty() => &METHODS,
            Syntax::Scheme => &["http", "https"],
            Syntax::Authority if demands.is_empty() => &["localhost"],
            Syntax::HeaderName if !self.chooser.rarely(2) => &HEADERS,
            _ => &[],
        };
        if !usual.is_empty() {
            return Value::String(usual[self.chooser.index(usual.len())].into());
        }
        self.tidied_text(part, demands, |text| allowed(syntax, text.as_bytes().unwrap_or_default()))
    }

    fn status(&mut self, part: usize) -> i128 {
        let (low, high) = self.bounds_of(part);
        let status = self.chooser.choose((low, high), |random| {
            let usual = random.pick(&STATUSES).copied().filter(|it| (low..=high).contains(it) && !random.one_in(8));
            usual.unwrap_or_else(|| random.within(low, high))
        });
        self.bounds[part] = (status, status);
        status
    }
}
