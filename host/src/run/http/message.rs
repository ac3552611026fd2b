//! Between HTTP's messages and the values that stand for them.

use super::errors::error_named;
use crate::diagnostic::Diagnostic;
use crate::expr::{Key, TrapKind, Value};
use crate::limits::{HTTP_BYTES, Limit, LimitReached};
use crate::runtime::{HostTrap, StepFailed};
use crate::units::size_text;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use http_body_util::{BodyExt, Full};
use std::collections::BTreeMap;
use std::sync::Arc;
use wasmtime::{Error, Result};
use wasmtime_wasi_http::WasiBody;
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;

pub(super) type Answer = Result<http::Response<WasiBody>, ErrorCode>;

/// A handler that gives no whole response has failed as one that traps has, and `raises` judges it.
pub(super) fn abort(why: impl Into<String>) -> Error {
    HostTrap(TrapKind::Abort, why.into()).into()
}

pub(super) fn too_long() -> Error {
    let limit = size_text(HTTP_BYTES as u64);
    LimitReached(Limit::Value, format!("the guest's HTTP bodies are over the limit of {limit}")).into()
}

/// `message` has been completed, so it has every field.
fn field<'v>(message: &'v Value, name: &str) -> &'v Value {
    let Value::Map(fields) = message else { unreachable!("a completed message is a map") };
    &fields[&Key::String(name.into())]
}

fn bytes<'v>(message: &'v Value, name: &str) -> &'v [u8] {
    field(message, name).as_bytes().unwrap_or_default()
}

fn refused(what: &str, why: impl std::fmt::Display) -> Error {
    StepFailed(Diagnostic::new(format!("HTTP cannot carry this {what}: {why}"))).into()
}

/// The body's length is told as a server would tell it, unless the message says otherwise.
fn headers_and_body(message: &Value) -> Result<(HeaderMap, WasiBody)> {
    let (mut headers, body) = (HeaderMap::new(), Bytes::copy_from_slice(bytes(message, "body")));
    let Value::Map(given) = field(message, "headers") else { unreachable!("completed headers are a map") };
    for (name, value) in given.iter() {
        let (name, value) = (Value::from(name.clone()), value.as_bytes().unwrap_or_default());
        let what = format!("header {name}");
        let name = HeaderName::from_bytes(name.as_bytes().unwrap_or_default()).map_err(|why| refused(&what, why))?;
        for line in value.split(|&byte| byte == b'\n') {
            let line = HeaderValue::from_bytes(line).map_err(|why| refused(&what, why))?;
            headers.try_append(&name, line).map_err(|why| refused(&what, why))?;
        }
    }
    if !body.is_empty() && !headers.contains_key(CONTENT_LENGTH) {
        headers.try_insert(CONTENT_LENGTH, body.len().into()).map_err(|why| refused("message", why))?;
    }
    Ok((headers, Full::new(body).map_err(Into::into).boxed_unsync()))
}

pub(super) fn request_of(value: &Value) -> Result<http::Request<WasiBody>> {
    let uri = http::Uri::builder().scheme(bytes(value, "scheme")).authority(bytes(value, "authority"));
    let uri = uri.path_and_query(bytes(value, "path")).build().map_err(|why| refused("request", why))?;
    let (headers, body) = headers_and_body(value)?;
    let request = http::Request::builder().method(bytes(value, "method")).uri(uri).body(body);
    let mut request = request.map_err(|why| refused("request", why))?;
    *request.headers_mut() = headers;
    Ok(request)
}

pub(super) fn answer_of(value: &Value) -> Result<Answer> {
    match value.as_case() {
        Some((_, Some(Value::String(name)))) => Ok(Err(error_named(name).expect("the runtime has checked the name"))),
        Some((_, Some(message))) => {
            let Value::Int(status) = field(message, "status") else { unreachable!("a completed status is an integer") };
            let (headers, body) = headers_and_body(message)?;
            let response = http::Response::builder().status(*status as u16).body(body);
            let mut response = response.map_err(|why| refused("response", why))?;
            *response.headers_mut() = headers;
            Ok(Ok(response))
        }
        _ => unreachable!("a completed answer is a result"),
    }
}

/// A header that is repeated has a line for each value.
fn message<const N: usize>(head: [(&str, Value); N], headers: &HeaderMap, body: Vec<u8>) -> Value {
    let lines = |name| Vec::from_iter(headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes())));
    let header =
        |name: &HeaderName| (Key::String(name.as_str().into()), Value::String(lines(name.clone()).join("\n").into()));
    let headers = Value::Map(Arc::new(headers.keys().map(header).collect()));
    let fields = head.into_iter().chain([("headers", headers), ("body", Value::Bytes(body.into()))]);
    Value::Map(Arc::new(fields.map(|(name, value)| (Key::String(name.into()), value)).collect::<BTreeMap<_, _>>()))
}

pub(super) fn request_value(head: &http::request::Parts, body: Vec<u8>) -> Value {
    let text = |text: Option<&str>| Value::String(text.unwrap_or_default().into());
    let fields = [
        ("method", text(Some(head.method.as_str()))),
        ("scheme", text(head.uri.scheme_str())),
        ("authority", text(head.uri.authority().map(|it| it.as_str()))),
        ("path", text(head.uri.path_and_query().map(|it| it.as_str()))),
    ];
    message(fields, &head.headers, body)
}

pub(super) fn response_value(head: &http::response::Parts, body: Vec<u8>) -> Value {
    message([("status", Value::Int(head.status.as_u16().into()))], &head.headers, body)
}
