//! A broken contract.

use super::StepCall;
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use serde_json::json;
use std::fmt;

/// A clause that was false for a call. The error of a call that a contract stopped downcasts to this.
///
/// It displays as one sentence; with `{:#}`, as a compiler's error that quotes the spec.
#[derive(Clone, Debug)]
pub struct Violation {
    pub(super) function: String,
    pub(super) property: String,
    pub(super) arguments: Vec<(String, Value)>,
    pub(super) result: Option<Value>,
    pub(super) reason: String,
    pub(super) blame: Blame,
    /// The word that every message and report has for the blame.
    pub(super) culprit: &'static str,
    pub(super) is_waived: bool,
    pub(crate) diagnostic: Diagnostic,
    /// Where in the guest it happened, as a waiver would name that.
    pub(crate) place: Option<String>,
    /// The step's call during which it happened.
    pub(crate) step_call: Option<StepCall>,
}

/// Whose fault a violation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blame {
    /// A precondition was false.
    Caller,
    /// The function trapped, or a postcondition was false. For an import, the callee is the host.
    Callee,
    /// An invariant was false.
    Guest,
}

impl Violation {
    /// The function as property ids name it: `max`, `import env.log` or `internal parse`.
    pub fn function(&self) -> &str {
        &self.function
    }

    /// The id of the clause.
    pub fn property(&self) -> &str {
        &self.property
    }

    /// Each parameter's name, and its value as a literal. A long value is cut short.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, String)> {
        self.arguments.iter().map(|(name, value)| (name.as_str(), value.brief()))
    }

    /// The result as a literal, if the call got so far and has one.
    pub fn result(&self) -> Option<String> {
        self.result.as_ref().map(Value::brief)
    }

    /// Why the clause is false.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Whose fault it is.
    pub fn blame(&self) -> Blame {
        self.blame
    }

    /// Whether the spec waives it, so that it stops no call and fails no gate.
    pub fn is_waived(&self) -> bool {
        self.is_waived
    }

    /// For a terminal: a waived one is only a warning.
    pub(crate) fn with_replay(&self, replay: &str) -> Diagnostic {
        let diagnostic = self.diagnostic.clone();
        if self.is_waived {
            diagnostic.warning().note("waived", &self.property)
        } else {
            diagnostic.note("replay", replay)
        }
    }

    pub(super) fn details(&self, replay: Option<String>) -> serde_json::Value {
        let arguments: serde_json::Map<_, _> =
            self.arguments.iter().map(|(name, value)| (name.clone(), to_json(value))).collect();
        let values = self.arguments.iter().map(|(name, value)| (name.as_str(), value));
        let literals: serde_json::Map<_, _> = (values.chain(self.result.iter().map(|result| ("ret", result))))
            .map(|(name, value)| (name.to_owned(), value.literal_for_event().unwrap_or_else(|| value.brief()).into()))
            .collect();
        let mut details = json!({ "message": self.diagnostic.message, "arguments": arguments });
        let rest = [
            ("result", self.result.as_ref().map(to_json)),
            ("literals", Some(literals.into())),
            ("reason", Some(json!(self.reason))),
            ("blame", Some(json!(self.culprit))),
            ("replay", replay.map(Into::into)),
        ];
        for (key, value) in rest.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            details[key] = value;
        }
        details
    }
}

fn to_json(value: &Value) -> serde_json::Value {
    let literal = value.literal_for_event();
    match value {
        _ if literal.is_none() => json!(value.brief()),
        Value::Null => json!(null),
        Value::Bool(b) => json!(b),
        Value::Int(n) => serde_json::Number::from_i128(*n).map_or_else(|| json!(n.to_string()), Into::into),
        Value::Double(x) if x.is_finite() => json!(x),
        Value::Double(x) if x.is_nan() => json!(crate::expr::nan::text(*x)),
        Value::Double(x) => json!(crate::expr::double_text(*x)),
        Value::String(text) => json!(**text),
        Value::List(items) => items.iter().map(to_json).collect(),
        _ => json!(literal.unwrap_or_default()),
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if f.alternate() { write!(f, "{}", self.diagnostic) } else { f.write_str(&self.diagnostic.message) }
    }
}

impl std::error::Error for Violation {}
