//! Understands one line of a catalog or a log, ours or another SDK's.

use super::event::{LOG_VERSION, WRITER};
use super::{Assertion, AssertionKind, CatalogError, ClauseText, Entry, Guidance, Run, ScenarioFailure, ScenarioId};
use super::{SourceLocation, python_json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

pub(crate) enum Line {
    Declaration(Entry),
    Hit {
        run: Option<String>,
        site: Assertion,
        condition: bool,
        details: Option<Value>,
    },
    /// A declaration of guidance, unless it is too damaged to say which.
    GuidanceDeclaration(Option<(String, Guidance)>),
    /// The header of a log of ours, with the run that follows it.
    Header(Option<String>),
    ForeignHeader,
    Start(Start),
    Scenario {
        run: String,
        id: ScenarioId,
        failure: Option<ScenarioFailure>,
    },
    End(End),
    Refused {
        run: String,
        reason: String,
    },
    /// An event that has no bearing on a verdict.
    Other,
}

#[derive(Deserialize)]
pub(crate) struct Start {
    #[serde(rename = "run", deserialize_with = "run_id")]
    pub(crate) id: String,
    #[serde(default)]
    pub(crate) version: u32,
    #[serde(flatten)]
    pub(crate) run: Run,
}

#[derive(Deserialize)]
struct Scenario {
    #[serde(default, deserialize_with = "run_id")]
    run: String,
    name: String,
    scenario: Option<ScenarioId>,
    passed: bool,
    reason: Option<String>,
    replay: Option<String>,
    #[serde(default)]
    notes: Map<String, Value>,
}

#[derive(Deserialize)]
pub(crate) struct End {
    #[serde(rename = "run", deserialize_with = "run_id")]
    pub(crate) id: String,
    #[serde(default)]
    pub(crate) counts: BTreeMap<String, [u64; 2]>,
    #[serde(default)]
    pub(crate) premises: BTreeMap<String, bool>,
    #[serde(default)]
    pub(crate) expects: u64,
}

fn run_id<'de, D: Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    Value::deserialize(field).map(|id| as_text(&id))
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(crate) fn parse_line(bytes: &[u8]) -> Result<Line, CatalogError> {
    let parsed = serde_json::from_slice(bytes)
        .or_else(|error| serde_json::from_slice(&python_json::to_plain(bytes)).map_err(|_| not_json(error)));
    let Value::Object(mut object) = parsed? else {
        return Err(CatalogError::new("the line is not a JSON object"));
    };
    match object.swap_remove("antithesis_assert") {
        Some(Value::Object(body)) => return assertion(body),
        Some(_) => return Err(CatalogError::new("`antithesis_assert` is not an object")),
        None => {}
    }
    if object.len() != 1 || object.get("message").is_some_and(Value::is_string) {
        return assertion(object);
    }
    let Some((name, body)) = object.into_iter().next() else { return Ok(Line::Other) };
    Ok(match name.as_str() {
        "antithesis_sdk" if body["language"]["name"] == WRITER => Line::Header(body.get("run").map(as_text)),
        "antithesis_sdk" => Line::ForeignHeader,
        "antithesis_guidance" if body["hit"] != true => Line::GuidanceDeclaration(guidance(&body)),
        "proviso_start" => start(fields(&name, body)?)?,
        "proviso_scenario" => scenario(fields(&name, body)?),
        "proviso_scenarios" => Line::Declaration(fields(&name, body)?),
        "proviso_refused" => Line::Refused { run: as_text(&body["run"]), reason: as_text(&body["reason"]) },
        "proviso_end" => Line::End(fields(&name, body)?),
        _ if name.starts_with("proviso_") => {
            return Err(CatalogError::new(format_args!("`{name}` is not an event that this version knows")));
        }
        _ if name.starts_with("antithesis_") && body.get("assert_type").or(body.get("display_type")).is_some() => {
            return Err(CatalogError::new(format_args!("an assertion stands under `{name}`, not `antithesis_assert`")));
        }
        _ => Line::Other,
    })
}

fn start(start: Start) -> Result<Line, CatalogError> {
    if start.version > LOG_VERSION {
        let cause = format!("the log is of version {}, and this Proviso reads up to {LOG_VERSION}", start.version);
        return Err(CatalogError::new(cause));
    }
    Ok(Line::Start(start))
}

fn scenario(Scenario { run, name, scenario, passed, reason, replay, notes }: Scenario) -> Line {
    let reason = reason.unwrap_or_else(|| "no reason given".to_owned());
    let notes = notes.into_iter().map(|(name, text)| (name, as_text(&text))).collect();
    let failure = (!passed).then_some(ScenarioFailure { reason, notes, replay });
    Line::Scenario { run, id: scenario.unwrap_or_else(|| ScenarioId::named(name)), failure }
}

fn not_json(error: serde_json::Error) -> CatalogError {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    CatalogError::new(format_args!(
        "the line is not JSON in UTF-8, one object to a line: {cause} at column {}",
        error.column()
    ))
}

fn fields<T: DeserializeOwned>(name: &str, body: Value) -> Result<T, CatalogError> {
    serde_json::from_value(body).map_err(|error| CatalogError::new(format_args!("`{name}` is damaged: {error}")))
}

fn assertion(mut body: Map<String, Value>) -> Result<Line, CatalogError> {
    let text = |name| body.get(name).and_then(Value::as_str);
    let message = (body.get("message").filter(|message| !message.is_null()).map(as_text))
        .ok_or_else(|| CatalogError::new("the line is neither an event nor an assertion with a `message`"))?;
    let kind = kind(&body)?;
    let place = ["location", "location_info"].iter().find_map(|name| body.get(*name).filter(|it| it.is_object()));
    let mut site = Assertion::new(message, kind, place.map(location).unwrap_or_default());
    if let Some(id) = text("id") {
        site.id = id.to_owned();
    }
    if !flag(&body, "hit")?.unwrap_or(false) {
        let is_vacuous = flag(&body, "vacuous")?.unwrap_or(false);
        site.clause = text("text").map(|text| ClauseText { text: text.to_owned(), is_vacuous });
        let entry: Entry = fields("antithesis_assert", Value::Object(body))?;
        return Ok(Line::Declaration(Entry { assertion: Some(site), ..entry }));
    }
    let condition = match (kind, body.get("condition")) {
        (AssertionKind::Unreachable, _) => false,
        (_, Some(condition)) => is_truthy(condition),
        (AssertionKind::Reachable, None) => true,
        (_, None) => return Err(CatalogError::new("the hit has no `condition`")),
    };
    let details = body.swap_remove("details").filter(|details| !details.is_null());
    Ok(Line::Hit { run: body.get("run").map(as_text), site, condition, details })
}

fn kind(body: &Map<String, Value>) -> Result<AssertionKind, CatalogError> {
    if let Some(kind) = body.get("display_type").and_then(Value::as_str).and_then(AssertionKind::named) {
        return Ok(kind);
    }
    Ok(match (body.get("assert_type").and_then(Value::as_str), flag(body, "must_hit")?.unwrap_or(true)) {
        (Some("always"), true) => AssertionKind::Always,
        (Some("always"), false) => AssertionKind::AlwaysOrUnreachable,
        (Some("sometimes"), _) => AssertionKind::Sometimes,
        (Some("reachability"), true) => AssertionKind::Reachable,
        (Some("reachability"), false) => AssertionKind::Unreachable,
        _ => return Err(CatalogError::new("the assertion has no known `display_type` or `assert_type`")),
    })
}

fn flag(body: &Map<String, Value>, name: &str) -> Result<Option<bool>, CatalogError> {
    let not_a_flag = || CatalogError::new(format_args!("`{name}` is neither true nor false"));
    body.get(name).map(|value| value.as_bool().ok_or_else(not_a_flag)).transpose()
}

/// The Python SDK writes a condition as it was given, so `5` is true and `[]` is false.
fn is_truthy(condition: &Value) -> bool {
    match condition {
        Value::Null => false,
        Value::Bool(condition) => *condition,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn location(place: &Value) -> SourceLocation {
    let text = |name: &str| place[name].as_str().unwrap_or_default().to_owned();
    // The cast saturates, so the -1 that other SDKs write for an unknown line becomes our 0.
    let number = |name: &str| place[name].as_f64().or_else(|| text(name).parse().ok()).unwrap_or(0.0) as u32;
    SourceLocation {
        file: text("file"),
        function: text("function"),
        class: text("class"),
        begin_line: number("begin_line"),
        begin_column: number("begin_column"),
    }
}

fn guidance(body: &Value) -> Option<(String, Guidance)> {
    let maximize = body["maximize"].as_bool()?;
    let guidance = match body["guidance_type"].as_str()? {
        "numeric" => Guidance::Numeric { maximize },
        "boolean" => Guidance::Boolean { maximize },
        _ => return None,
    };
    Some((body["id"].as_str().or(body["message"].as_str())?.to_owned(), guidance))
}
