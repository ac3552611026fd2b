//! The lines that Proviso writes to a catalog or a log, and where they go.

use super::{Assertion, Guidance, SourceLocation};
use crate::terminal::inert_json;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::io;

/// The `language.name` of our header, by which a reader knows that a `proviso_start` must follow.
pub(super) const WRITER: &str = "Proviso";

/// Takes the events of a run, in order.
pub trait Sink: Send {
    /// Stores one event. It must not call back into the recorder.
    ///
    /// # Errors
    ///
    /// After an error the sink gets no more events, so its log has no end and reads as a run that died.
    fn write(&mut self, event: &Event) -> io::Result<()>;
}

/// One line of an event log.
#[derive(Clone, Debug)]
pub struct Event {
    line: String,
}

impl Event {
    /// The event as one line of JSON, with its newline.
    pub fn line(&self) -> &str {
        &self.line
    }

    pub(super) fn named(name: &str, body: Value) -> Self {
        Event { line: inert_json(format!("{}\n", Value::Object(Map::from_iter([(name.to_owned(), body)])))) }
    }

    pub(super) fn header() -> Self {
        let version = env!("CARGO_PKG_VERSION");
        let language = json!({"name": WRITER, "version": version});
        let body = json!({"language": language, "sdk_version": version, "protocol_version": "1.1.0"});
        Event::named("antithesis_sdk", body)
    }

    pub(super) fn start(run: &str, waivers: &BTreeMap<String, String>) -> Self {
        Event::named("proviso_start", json!({"run": run, "waivers": waivers}))
    }

    /// The assertion's line, then its guidance's if it has any.
    pub(super) fn declarations(assertion: &Assertion) -> impl Iterator<Item = Self> {
        let declaration = Event::named("antithesis_assert", assertion_body(assertion, false, false));
        [Some(declaration), Event::guidance(assertion, None)].into_iter().flatten()
    }

    pub(super) fn hit(site: &Assertion, condition: bool, details: Option<&Value>) -> Self {
        let mut body = assertion_body(site, true, condition);
        if let Some(details) = details {
            body["details"] = details.clone();
        }
        Event::named("antithesis_assert", body)
    }

    pub(super) fn guidance(site: &Assertion, data: Option<&Value>) -> Option<Self> {
        let (guidance_type, maximize) = match site.guidance? {
            Guidance::Numeric { maximize } => ("numeric", maximize),
            Guidance::Boolean { maximize } => ("boolean", maximize),
        };
        let mut body = json!({
            "guidance_type": guidance_type,
            "id": site.id,
            "message": site.message,
            "location": location_json(&site.location),
            "maximize": maximize,
            "hit": data.is_some(),
        });
        if let Some(data) = data {
            body["guidance_data"] = data.clone();
        }
        Some(Event::named("antithesis_guidance", body))
    }

    pub(super) fn setup_complete(details: Option<Value>) -> Self {
        let mut body = json!({"status": "complete"});
        if let Some(details) = details {
            body["details"] = details;
        }
        Event::named("antithesis_setup", body)
    }

    pub(super) fn scenario(run: &str, name: &str, failure: Option<&str>, replay: Option<&str>) -> Self {
        let mut body = json!({"run": run, "name": name, "passed": failure.is_none(), "reason": failure});
        if let Some(replay) = failure.and(replay) {
            body["replay"] = replay.into();
        }
        Event::named("proviso_scenario", body)
    }

    pub(super) fn end<'a>(run: &str, counts: impl Iterator<Item = (&'a str, [u64; 2])>, expects: u64) -> Self {
        let counts: Map<_, _> = counts.map(|(id, counts)| (id.to_owned(), json!(counts))).collect();
        let mut body = json!({"run": run, "counts": counts});
        if expects > 0 {
            body["expects"] = expects.into();
        }
        Event::named("proviso_end", body)
    }
}

fn assertion_body(assertion: &Assertion, hit: bool, condition: bool) -> Value {
    json!({
        "hit": hit,
        "condition": condition,
        "must_hit": assertion.kind.must_hit(),
        "id": assertion.id,
        "message": assertion.message,
        "display_type": assertion.kind.name(),
        "assert_type": assertion.kind.assert_type(),
        "location": location_json(&assertion.location),
    })
}

/// A location as logs and JSON reports spell it.
pub(crate) fn location_json(location: &SourceLocation) -> Value {
    json!({
        "file": location.file,
        "function": location.function,
        "class": location.class,
        "begin_line": location.begin_line,
        "begin_column": location.begin_column,
    })
}
