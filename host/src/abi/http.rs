//! The values that stand for the requests and responses of `wasi:http`.

use super::{ComponentFunction, Wit};
use crate::expr::message::default_of;
use crate::expr::{IntType, Key, Value};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

/// The cases of `error-code`, without their payloads. The first is the one that a failure shrinks to.
const ERRORS: &str = "\
    connection-refused DNS-timeout DNS-error destination-not-found destination-unavailable \
    destination-IP-prohibited destination-IP-unroutable connection-terminated connection-timeout \
    connection-read-timeout connection-write-timeout connection-limit-reached TLS-protocol-error \
    TLS-certificate-error TLS-alert-received HTTP-request-denied HTTP-request-length-required \
    HTTP-request-body-size HTTP-request-method-invalid HTTP-request-URI-invalid HTTP-request-URI-too-long \
    HTTP-request-header-section-size HTTP-request-header-size HTTP-request-trailer-section-size \
    HTTP-request-trailer-size HTTP-response-incomplete HTTP-response-header-section-size \
    HTTP-response-header-size HTTP-response-body-size HTTP-response-trailer-section-size \
    HTTP-response-trailer-size HTTP-response-transfer-coding HTTP-response-content-coding HTTP-response-timeout \
    HTTP-upgrade-failed HTTP-protocol-error loop-detected configuration-error internal-error";

pub(crate) static REQUEST: LazyLock<Wit> =
    LazyLock::new(|| message(["method", "scheme", "authority", "path"].map(|name| (name, Wit::String))));
pub(crate) static RESPONSE: LazyLock<Wit> =
    LazyLock::new(|| message([("status", Wit::Int(IntType { signed: false, bits: 16 }))]));
pub(crate) static ERROR: LazyLock<Wit> = LazyLock::new(|| Wit::Enum(ERRORS.split(' ').map(Arc::from).collect()));

fn message<const N: usize>(head: [(&str, Wit); N]) -> Wit {
    let headers = Wit::Map(Wit::Tuple([Wit::String, Wit::String].into()).into());
    let fields = head.into_iter().chain([("headers", headers), ("body", Wit::List(Wit::BYTE.into()))]);
    Wit::Record(fields.map(|(name, ty)| (name.into(), ty)).collect())
}

pub(crate) fn named_types() -> [(&'static str, &'static Wit); 3] {
    [("http-request", &REQUEST), ("http-response", &RESPONSE), ("http-error", &ERROR)]
}

pub(crate) fn name_of(ty: &Wit) -> Option<&'static str> {
    named_types().into_iter().find(|(_, own)| *own == ty).map(|(name, _)| name)
}

/// The same function over values, if it takes a request and leads to a response.
pub(crate) fn over_values(function: &ComponentFunction, is_export: bool) -> Option<ComponentFunction> {
    let [interface] = &function.path[..] else { return None };
    let (interface, version) = interface.strip_prefix("wasi:http/")?.split_once('@')?;
    let takes_request = match (interface, function.name.as_str(), version.get(..4)?) {
        ("incoming-handler", "handle", "0.2.") => is_export,
        ("outgoing-handler", "handle", "0.2.") | ("client", "send", "0.3.") => !is_export,
        ("handler", "handle", "0.3.") => true,
        _ => false,
    };
    let outcome = || Wit::Result([("ok".into(), Some(RESPONSE.clone())), ("err".into(), Some(ERROR.clone()))].into());
    (takes_request && !version.contains('-')).then(|| ComponentFunction {
        path: function.path.clone(),
        name: function.name.clone(),
        parameters: vec![("request".to_owned(), REQUEST.clone())],
        result: Some(if is_export { RESPONSE.clone() } else { outcome() }),
        is_async: function.is_async,
        is_http: true,
    })
}

/// `value` with all the fields of its type, and its headers' names as the other side will see them.
/// The error says why it is not of the type.
pub(crate) fn complete(ty: &Wit, value: &Value) -> Result<Value, String> {
    let mismatch = || format!("{} is not of the type {ty}", value.brief());
    Ok(match (ty, value) {
        (Wit::Record(fields), Value::Map(given)) => {
            let key = |name: &Arc<str>| Key::String(name.clone());
            if let Some(extra) = given.keys().find(|own| fields.iter().all(|(name, _)| key(name) != **own)) {
                return Err(format!("{ty} has no field {}", Value::from(extra.clone())));
            }
            let field = |(name, ty): &(Arc<str>, Wit)| {
                Ok((
                    key(name),
                    given
                        .get(&key(name))
                        .map_or_else(|| Ok(default_of(name, &ty.ty())), |value| complete(ty, value))?,
                ))
            };
            Value::Map(Arc::new(fields.iter().map(field).collect::<Result<_, String>>()?))
        }
        (Wit::Map(_), Value::Map(given)) => {
            let header = |entry: (&Key, &Value)| match entry {
                (Key::String(name), Value::String(_)) => {
                    Some((Key::String(name.to_ascii_lowercase().into()), entry.1.clone()))
                }
                _ => None,
            };
            let headers: BTreeMap<_, _> = given.iter().map(header).collect::<Option<_>>().ok_or_else(mismatch)?;
            if headers.len() < given.len() {
                return Err("two of these headers have one name; give it once, with a line for each value".to_owned());
            }
            Value::Map(Arc::new(headers))
        }
        (Wit::Result(cases), _) => {
            let Some((name, Some(payload))) = value.as_case() else { return Err(mismatch()) };
            let ty = cases.iter().find(|case| case.0 == *name).and_then(|case| case.1.as_ref()).ok_or_else(mismatch)?;
            Value::case(name, complete(ty, payload)?)
        }
        (Wit::List(_), Value::String(text)) => Value::Bytes(text.as_bytes().into()),
        (Wit::List(_), Value::List(items)) if items.is_empty() => Value::Bytes(Arc::default()),
        (Wit::Enum(names), Value::String(name)) if names.contains(name) => value.clone(),
        (Wit::Int(_), Value::Int(100..=999)) | (Wit::String, Value::String(_)) | (Wit::List(_), Value::Bytes(_)) => {
            value.clone()
        }
        (Wit::Int(_), Value::Int(_)) => return Err(format!("{value} is not an HTTP status")),
        _ => return Err(mismatch()),
    })
}
