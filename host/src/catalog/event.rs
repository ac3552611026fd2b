//! The lines that Proviso writes to a catalog or a log, and where they go.

use super::{Assertion, Entry, Guidance, Run, ScenarioFailure, ScenarioId, SourceLocation};
use crate::terminal::inert_json;
use serde_json::{Map, Value, json};
use std::io;

/// The `language.name` of our header, by which a reader knows that a `proviso_start` must follow.
pub(crate) const WRITER: &str = "Proviso";
/// Of our own lines. In version 1, a declaration or a hit does not name its run, nor a run its guest.
pub(crate) const LOG_VERSION: u32 = 2;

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

    pub(crate) fn named(name: &str, body: Value) -> Self {
        Event { line: inert_json(format!("{}\n", Value::Object(Map::from_iter([(name.to_owned(), body)])))) }
    }

    pub(crate) fn header(run: &str) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        let language = json!({"name": WRITER, "version": version});
        let body = json!({"language": language, "sdk_version": version, "protocol_version": "1.1.0", "run": run});
        Event::named("antithesis_sdk", body)
    }

    pub(crate) fn start(id: &str, run: &Run) -> Self {
        let mut body = json!({"run": id, "version": LOG_VERSION});
        extend(&mut body, json!(run));
        Event::named("proviso_start", body)
    }

    /// The assertion's line, then its guidance's if it has any.
    pub(crate) fn declarations(entry: &Entry) -> impl Iterator<Item = Self> + use<> {
        let declaration = match &entry.assertion {
            Some(assertion) => {
                let mut body = assertion_body(assertion, false, false);
                if let Some(clause) = &assertion.clause {
                    body["text"] = clause.text.as_str().into();
                }
                if assertion.is_vacuous() {
                    body["vacuous"] = true.into();
                }
                extend(&mut body, json!(entry));
                Event::named("antithesis_assert", body)
            }
            None => Event::named("proviso_scenarios", json!(entry)),
        };
        let guidance = entry.assertion.as_ref().and_then(|assertion| Event::guidance(assertion, None));
        [Some(declaration), guidance].into_iter().flatten()
    }

    pub(crate) fn hit(run: &str, site: &Assertion, condition: bool, details: Option<&Value>) -> Self {
        let mut body = assertion_body(site, true, condition);
        body["run"] = run.into();
        if let Some(details) = details {
            body["details"] = details.clone();
        }
        Event::named("antithesis_assert", body)
    }

    pub(crate) fn guidance(site: &Assertion, data: Option<&Value>) -> Option<Self> {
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

    pub(crate) fn scenario(run: &str, id: &ScenarioId, shown: &str, failure: Option<&ScenarioFailure>) -> Self {
        let reason = failure.map(|failure| &failure.reason);
        let mut body = json!({"run": run, "name": shown, "passed": failure.is_none(), "reason": reason});
        if !id.spec.is_empty() {
            body["scenario"] = json!(id);
        }
        if let Some(replay) = failure.and_then(|failure| failure.replay.as_deref()) {
            body["replay"] = replay.into();
        }
        if let Some(failure) = failure.filter(|failure| !failure.notes.is_empty()) {
            body["notes"] = failure.notes.iter().cloned().collect();
        }
        Event::named("proviso_scenario", body)
    }

    pub(crate) fn refusal(run: &str, reason: &str) -> Self {
        Event::named("proviso_refused", json!({"run": run, "reason": reason}))
    }

    pub(crate) fn end(run: &str, clauses: &[(&str, [u64; 2], Option<bool>)], expects: u64) -> Self {
        let premises: Map<_, _> =
            clauses.iter().filter_map(|&(id, _, premise)| Some((id.to_owned(), premise?.into()))).collect();
        let counts: Map<_, _> = clauses.iter().map(|(id, counts, _)| ((*id).to_owned(), json!(counts))).collect();
        let mut body = json!({"run": run, "counts": counts});
        if !premises.is_empty() {
            body["premises"] = premises.into();
        }
        if expects > 0 {
            body["expects"] = expects.into();
        }
        Event::named("proviso_end", body)
    }
}

fn extend(body: &mut Value, more: Value) {
    if let (Value::Object(body), Value::Object(more)) = (body, more) {
        body.extend(more);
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
