//! HTTP for WASI 0.2. Everything happens within the guest's own calls, so a run repeats exactly.

use super::message::{abort, request_of, request_value, response_value, too_long};
use super::{Traffic, answer};
use crate::abi::ComponentFunction;
use crate::expr::Value;
use crate::limits::HTTP_BYTES;
use crate::run::sandbox::Resources;
use crate::runtime::{CallMode, lock};
use http::header::{CONTENT_LENGTH, HeaderMap};
use http_body_util::BodyExt;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use wasmtime::component::{Func, Linker, Resource, Val};
use wasmtime::{AsContextMut, Result, StoreContextMut};
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;
use wasmtime_wasi_http::p2::bindings::http::types::{
    ErrorCode, HostFutureIncomingResponse as _, HostOutgoingBody as _, Scheme,
};
use wasmtime_wasi_http::p2::types::HostFutureIncomingResponse;
use wasmtime_wasi_http::{Error, WasiBody, WasiHttpView};

/// A body that the guest is writing.
pub(super) struct Reading {
    /// With none, it has ended.
    body: Option<WasiBody>,
    bytes: Vec<u8>,
    /// What `content-length` says.
    length: Option<usize>,
    is_broken: bool,
}

impl Reading {
    fn new(headers: &HeaderMap, body: WasiBody) -> Reading {
        let length = headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        Reading { body: Some(body), bytes: Vec::new(), length, is_broken: false }
    }

    /// Takes what has been written. Past `room`, the guest finds its stream closed.
    fn pump(&mut self, room: &mut Option<usize>) {
        *room = room.and_then(|room| room.checked_sub(self.bytes.len()));
        while let Some(body) = self.body.as_mut().filter(|_| room.is_some()) {
            match pin!(body.frame()).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Pending => return,
                Poll::Ready(Some(Ok(frame))) => {
                    let data = frame.into_data().unwrap_or_default();
                    *room = room.and_then(|room| room.checked_sub(data.len()));
                    self.bytes.extend(data);
                }
                Poll::Ready(end) => (self.body, self.is_broken) = (None, end.is_some()),
            }
        }
        self.body = None;
    }

    /// A peer that has been told the length does not wait for the end.
    fn is_complete(&self) -> bool {
        self.body.is_none() || self.length == Some(self.bytes.len())
    }

    fn is_whole(&self) -> bool {
        self.length.map_or(self.body.is_none() && !self.is_broken, |length| length == self.bytes.len())
    }
}

pub(super) struct Outgoing {
    head: http::request::Parts,
    body: Reading,
    /// Where the guest looks for the response. With none, it has stopped looking.
    future: Option<u32>,
}

type Response = Result<(http::response::Parts, Reading), ErrorCode>;
pub(super) type Outparam = Arc<Mutex<Option<Response>>>;

impl Traffic {
    /// A guest that writes a body waits for someone to read it, so this comes before each of its calls of WASI.
    pub(in crate::run) fn pump(&mut self) -> Result<()> {
        let mut room = Some(HTTP_BYTES);
        self.requests.iter_mut().for_each(|request| request.body.pump(&mut room));
        if let Some(Ok((_, body))) = &mut *lock(&self.response) {
            body.pump(&mut room);
        }
        room.map(drop).ok_or_else(too_long)
    }
}

pub(super) fn request(
    handler: Func,
    mut store: StoreContextMut<Resources>,
    mode: &CallMode<Resources>,
    request: &Value,
) -> Result<Value> {
    let request = request_of(request)?;
    let scheme = match request.uri().scheme_str() {
        Some("http") => Scheme::Http,
        Some("https") => Scheme::Https,
        other => Scheme::Other(other.unwrap_or_default().to_owned()),
    };
    // An earlier call's handle must not answer this one.
    let slot = Outparam::default();
    store.data_mut().http.traffic.response = slot.clone();
    let (request, given) = (store.data_mut().http().new_incoming_request(scheme, request)?, slot.clone());
    let outparam = store.data_mut().http().new_response_outparam_from_callback(move |response| {
        *lock(&given) = Some(response.map(|response| {
            let (head, body) = response.into_parts();
            let body = Reading::new(&head.headers, body);
            (head, body)
        }));
    })?;
    let arguments = [request.try_into_resource_any(&mut store)?, outparam.try_into_resource_any(&mut store)?];
    let outcome = (mode.component)(handler, store.as_context_mut(), &arguments.map(Val::Resource), &mut []);
    // A guest whose stream was closed may well have trapped for that.
    store.data_mut().http.traffic.pump().and(outcome)?;
    match lock(&slot).take() {
        None => Err(abort("the handler returned without a response")),
        Some(Err(code)) => Err(abort(format!("the handler gave an error in place of a response: {code}"))),
        Some(Ok((_, body))) if !body.is_whole() => Err(abort("the handler did not finish the body of its response")),
        Some(Ok((head, body))) => Ok(response_value(&head, body.bytes)),
    }
}

/// Has the stub answer each request that is complete.
fn settle(mut store: StoreContextMut<Resources>, function: &Arc<ComponentFunction>) -> Result<()> {
    store.data_mut().http.traffic.pump()?;
    let requests = &mut store.data_mut().http.traffic.requests;
    for Outgoing { head, body, future } in Vec::from_iter(requests.extract_if(.., |it| it.body.is_complete())) {
        let response = match body.is_whole() {
            true => answer(store.as_context_mut(), function, request_value(&head, body.bytes))?.map_err(Error::from),
            false => Err(Error::HttpProtocolError),
        };
        let table = store.data_mut().http().table;
        if let Some(future) = future.and_then(|number| table.get_mut(&Resource::new_borrow(number)).ok()) {
            let connection = || wasmtime_wasi::runtime::spawn(async {});
            *future = HostFutureIncomingResponse::Ready(response.map(|response| (response, connection())));
        }
    }
    Ok(())
}

/// A request is complete when it is sent, or when its body is finished, or at the latest when the guest waits for it.
pub(super) fn define_sending(
    linker: &mut Linker<Resources>,
    interface: &str,
    function: Arc<ComponentFunction>,
) -> Result<()> {
    let [sending, finishing, waiting] = [(); 3].map(|()| function.clone());
    linker.instance(interface)?.func_wrap(
        "handle",
        move |mut store: StoreContextMut<Resources>, (request, options)| {
            let future = match store.data_mut().http().handle(request, options) {
                Ok(future) => future,
                Err(error) => return Ok((Err(error.downcast()?),)),
            };
            let traffic = &mut store.data_mut().http.traffic;
            let (head, body) = traffic.sent.take().expect("a request that is accepted is sent").into_parts();
            traffic.requests.iter_mut().filter(|it| it.future == Some(future.rep())).for_each(|it| it.future = None);
            traffic.requests.push(Outgoing {
                body: Reading::new(&head.headers, body),
                head,
                future: Some(future.rep()),
            });
            settle(store, &sending).map(|()| (Ok(future),))
        },
    )?;
    let mut types = linker.instance(&interface.replace("outgoing-handler", "types"))?;
    types.func_wrap(
        "[static]outgoing-body.finish",
        move |mut store: StoreContextMut<Resources>, (body, trailers)| {
            let outcome = match store.data_mut().http().finish(body, trailers) {
                Ok(()) => Ok(()),
                Err(error) => Err(error.downcast()?),
            };
            settle(store, &finishing).map(|()| (outcome,))
        },
    )?;
    types.func_wrap(
        "[method]future-incoming-response.subscribe",
        move |mut store: StoreContextMut<Resources>, (future,)| {
            settle(store.as_context_mut(), &waiting)?;
            Ok((store.data_mut().http().subscribe(future)?,))
        },
    )
}
