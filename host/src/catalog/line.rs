//! Understands one line of a catalog or a log, ours or another SDK's.

use super::event::WRITER;
use super::{Assertion, AssertionKind, CatalogError, Guidance, SourceLocation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

pub(super) enum Line {
    Declaration(Assertion),
    Hit {
        site: Assertion,
        condition: bool,
        details: Option<Value>,
    },
    /// A declaration of guidance, unless it is too damaged to say which.
    GuidanceDeclaration(Option<(String, Guidance)>),
    /// The header of a log of ours.
    Header,
    Start(Start),
    Scenario(Scenario),
    End(End),
    /// An event that has no bearing on a verdict.
    Other,
}

#[derive(Deserialize)]
pub(super) struct Start {
    pub(super) run: Value,
    #[serde(default)]
    pub(super) waivers: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Scenario {
    pub(super) name: String,
    pub(super) passed: bool,
    pub(super) reason: Option<String>,
    pub(super) replay: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct End {
    pub(super) run: Value,
    #[serde(default)]
    pub(super) counts: BTreeMap<String, [u64; 2]>,
    #[serde(default)]
    pub(super) expects: u64,
}

pub(super) fn parse_line(bytes: &[u8]) -> Result<Line, CatalogError> {
    let Value::Object(mut object) = serde_json::from_slice(bytes).map_err(not_json)? else {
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
        "antithesis_sdk" if body["language"]["name"] == WRITER => Line::Header,
        "antithesis_guidance" if body["hit"] != true => Line::GuidanceDeclaration(guidance(&body)),
        "proviso_start" => Line::Start(fields(&name, body)?),
        "proviso_scenario" => Line::Scenario(fields(&name, body)?),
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
    let message = text("message")
        .ok_or_else(|| CatalogError::new("the line is neither an event nor an assertion with a `message`"))?;
    let kind = kind(&body)?;
    let place = ["location", "location_info"].iter().find_map(|name| body.get(*name).filter(|it| it.is_object()));
    let mut site = Assertion::new(message, kind, place.map(location).unwrap_or_default());
    if let Some(id) = text("id") {
        site.id = id.to_owned();
    }
    if !flag(&body, "hit")?.unwrap_or(false) {
        return Ok(Line::Declaration(site));
    }
    let condition = match (kind, body.get("condition")) {
        (AssertionKind::Unreachable, _) => false,
        (_, Some(condition)) => is_truthy(condition),
        (AssertionKind::Reachable, None) => true,
        (_, None) => return Err(CatalogError::new("the hit has no `condition`")),
    };
    Ok(Line::Hit { site, condition, details: body.swap_remove("details").filter(|details| !details.is_null()) })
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
