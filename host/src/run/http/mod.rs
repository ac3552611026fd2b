//! `wasi:http` in memory. Steps send the guest requests, stubs answer its own, and no socket is opened.

mod errors;
mod message;
mod p2;
mod p3;

use super::sandbox::Resources;
use crate::abi::ComponentFunction;
use crate::expr::Value;
use crate::guest::component::Component;
use crate::runtime::component::{ComponentInstance, define_missing, held_as};
use crate::runtime::{CallMode, MissingImport};
use std::sync::{Arc, Weak};
use wasmtime::component::{Func, Linker};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi_http::{RequestOptions, WasiBody, WasiHttpCtx, WasiHttpHooks};

/// Of one store.
#[derive(Default)]
pub(super) struct Http {
    pub context: WasiHttpCtx,
    pub traffic: Traffic,
    /// Whose stubs answer. It is set once the instance is made.
    pub checked: Weak<ComponentInstance>,
}

/// The messages that a guest of WASI 0.2 is writing.
#[derive(Default)]
pub(super) struct Traffic {
    /// Between `wasmtime-wasi-http` making it and our `handle` taking it.
    sent: Option<http::Request<WasiBody>>,
    requests: Vec<p2::Outgoing>,
    response: p2::Outparam,
}

type Later<T> = Box<dyn Future<Output = wasmtime_wasi_http::Result<T>> + Send>;

impl WasiHttpHooks for Traffic {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Later<()>,
    ) -> Later<(http::Response<WasiBody>, Later<()>)> {
        self.sent = Some(request);
        Box::new(std::future::pending())
    }

    fn set_host_header(&mut self) -> bool {
        false
    }

    /// A guest may hold many bodies that nothing reads yet, so each buffers little.
    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        3
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }
}

pub(super) fn add_to_linker(
    linker: &mut Linker<Resources>,
    guest: &Component,
    is_stubbed: impl Fn(&ComponentFunction) -> bool,
) -> Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_sync(linker)?;
    if guest.is_concurrent {
        wasmtime_wasi_http::p3::add_to_linker(linker)?;
    }
    linker.allow_shadowing(true);
    for function in guest.imports.iter().filter(|function| function.is_http) {
        let interface = held_as(linker, &function.path[0]);
        match (is_stubbed(function), function.is_async) {
            (false, _) => define_missing(&mut linker.instance(&interface)?, function)?,
            (true, false) => p2::define_sending(linker, &interface, function.clone())?,
            (true, true) => p3::define_sending(linker, &interface, function.clone())?,
        }
    }
    Ok(())
}

/// Calls a handler. A call's function has to wait only if the store is concurrent.
pub(super) fn request(
    handler: Func,
    store: StoreContextMut<Resources>,
    mode: &CallMode<Resources>,
    request: &Value,
) -> Result<Value> {
    match handler.ty(&store).params().len() {
        1 => p3::request(handler, store, request),
        _ => p2::request(handler, store, mode, request),
    }
}

/// What the stub of `function` gives for a request.
fn answer(
    store: StoreContextMut<Resources>,
    function: &Arc<ComponentFunction>,
    request: Value,
) -> Result<message::Answer> {
    let checked = store.data().http.checked.upgrade().ok_or_else(|| MissingImport(function.full_name()))?;
    message::answer_of(&checked.machine(store, CallMode::CLOSED).answer_request(function, request)?)
}
