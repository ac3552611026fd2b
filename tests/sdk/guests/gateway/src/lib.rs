//! Answers `GET /price/ITEM` from a cache, or else from a backend.

#![cfg(target_family = "wasm")]

use example::gateway::store;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    Fields, IncomingRequest, Method, OutgoingBody, OutgoingRequest, OutgoingResponse, ResponseOutparam, Scheme,
};

wit_bindgen::generate!({ world: "gateway" });

struct Gateway;

impl wasip2::exports::http::incoming_handler::Guest for Gateway {
    fn handle(request: IncomingRequest, outparam: ResponseOutparam) {
        let path = request.path_with_query().unwrap_or_default();
        let (status, bytes) = match (request.method(), path.strip_prefix("/price/")) {
            (Method::Get, Some(item)) => price(item).map_or_else(|status| (status, Vec::new()), |price| (200, price)),
            (Method::Post, _) if path == "/echo" => (200, read(&request.consume().unwrap())),
            (_, Some(_)) => (405, Vec::new()),
            (_, None) => (404, Vec::new()),
        };
        let response =
            OutgoingResponse::new(Fields::from_list(&[("content-type".into(), "text/plain".into())]).unwrap());
        response.set_status_code(status).unwrap();
        let body = response.body().unwrap();
        ResponseOutparam::set(outparam, Ok(response));
        write(body, &bytes);
    }
}

/// The error is the status to answer with.
fn price(item: &str) -> Result<Vec<u8>, u16> {
    let cache = store::open("prices").map_err(|_| 503_u16)?;
    if let Ok(Some(price)) = cache.get(item) {
        return Ok(price);
    }
    let (status, body) = ask_backend(item).ok_or(502_u16)?;
    if status == 200 || (cfg!(feature = "bug") && status >= 500) {
        _ = cache.set(item, &body);
    }
    if status == 200 { Ok(body) } else { Err(502) }
}

fn ask_backend(item: &str) -> Option<(u16, Vec<u8>)> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_method(&Method::Post).ok()?;
    request.set_scheme(Some(&Scheme::Https)).ok()?;
    request.set_authority(Some("backend.example")).ok()?;
    request.set_path_with_query(Some("/quote")).ok()?;
    let body = request.body().ok()?;
    let future = outgoing_handler::handle(request, None).ok()?;
    write(body, item.as_bytes());
    future.subscribe().block();
    let response = future.get()?.ok()?.ok()?;
    Some((response.status(), read(&response.consume().ok()?)))
}

fn read(body: &wasip2::http::types::IncomingBody) -> Vec<u8> {
    let stream = body.stream().unwrap();
    std::iter::from_fn(|| stream.blocking_read(1 << 16).ok()).flatten().collect()
}

fn write(body: OutgoingBody, bytes: &[u8]) {
    let stream = body.write().unwrap();
    bytes.chunks(4096).for_each(|chunk| stream.blocking_write_and_flush(chunk).unwrap());
    drop(stream);
    OutgoingBody::finish(body, None).unwrap();
}

wasip2::http::proxy::export!(Gateway);
