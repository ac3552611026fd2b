//! HTTP for WASI 0.3, where bodies are streams of the component model.

use super::answer;
use super::message::{abort, request_of, request_value, response_value, too_long};
use crate::abi::ComponentFunction;
use crate::expr::Value;
use crate::limits::HTTP_BYTES;
use crate::run::sandbox::Resources;
use crate::run::waiting::wait_for;
use http_body_util::BodyExt;
use std::future::ready;
use std::sync::Arc;
use wasmtime::component::{Accessor, Func, Linker, Resource};
use wasmtime::{AsContextMut, Result, StoreContextMut};
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::p3::{Request, Response};
use wasmtime_wasi_http::{WasiBody, WasiHttpView};

type Outcome = (Result<Resource<Response>, ErrorCode>,);

/// `None` if the guest broke it off.
async fn read(mut body: WasiBody) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(frame) = frame else { return Ok(None) };
        bytes.extend(frame.into_data().unwrap_or_default());
        if bytes.len() > HTTP_BYTES {
            return Err(too_long());
        }
    }
    Ok(Some(bytes))
}

pub(super) fn request(handler: Func, mut store: StoreContextMut<Resources>, request: &Value) -> Result<Value> {
    let (handler, view) = (handler.typed::<(Resource<Request>,), Outcome>(&store)?, store.data_mut().http());
    let request = view.table.push(Request::from_http(view.hooks, request_of(request)?).0)?;
    wait_for(store.run_concurrent(async |accessor| {
        let (response,) = handler.call_concurrent(accessor, (request,)).await?;
        let response =
            response.map_err(|code| abort(format!("the handler gave an error in place of a response: {code}")))?;
        let response = accessor.with(|mut store| {
            let response = store.data_mut().http().table.delete(response)?;
            response.into_http(store, ready(Ok(())))
        })?;
        let (head, body) = response.into_parts();
        let body = read(body).await?.ok_or_else(|| abort("the handler did not finish the body of its response"))?;
        Ok(response_value(&head, body))
    }))?
}

pub(super) fn define_sending(
    linker: &mut Linker<Resources>,
    interface: &str,
    function: Arc<ComponentFunction>,
) -> Result<()> {
    let name = function.name.clone();
    linker
        .instance(interface)?
        .func_wrap_concurrent(&name, move |accessor, (request,)| Box::pin(send(accessor, function.clone(), request)))
}

async fn send(
    accessor: &Accessor<Resources>,
    function: Arc<ComponentFunction>,
    request: Resource<Request>,
) -> Result<Outcome> {
    let request = accessor.with(|mut store| {
        let request = store.data_mut().http().table.delete(request)?;
        wasmtime::error::Ok(request.into_http(store, ready(Ok(()))))
    })?;
    let (head, body) = match request {
        Ok((request, _)) => request.into_parts(),
        Err(error) => return Ok((Err(error.downcast()?),)),
    };
    let Some(body) = read(body).await? else { return Ok((Err(ErrorCode::HttpProtocolError),)) };
    accessor.with(|mut store| match answer(store.as_context_mut(), &function, request_value(&head, body))? {
        Ok(response) => {
            let view = store.data_mut().http();
            Ok((Ok(view.table.push(Response::from_http(view.hooks, response).0)?),))
        }
        Err(code) => Ok((Err(code),)),
    })
}
