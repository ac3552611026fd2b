//! Waits a moment, sends each request's body to a backend, and answers with what that gives.

#![cfg(target_family = "wasm")]

use wasip3::http::types::{ErrorCode, Fields, Method, Request, Response, Scheme};
use wasip3::{wit_future, wit_stream};

struct Relay;

impl wasip3::exports::http::handler::Guest for Relay {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        wasip3::clocks::monotonic_clock::wait_for(1_000_000).await;
        let (mut log, logged) = wit_stream::new();
        let written = wasip3::cli::stdout::write_via_stream(logged);
        log.write_all(request.get_path_with_query().unwrap_or_default().into_bytes()).await;
        drop(log);
        _ = written.await;

        let (body, trailers) = Request::consume_body(request, wit_future::new(|| Ok(())).1);
        let (onward, _) = Request::new(Fields::new(), Some(body), trailers, None);
        onward.set_method(&Method::Post).unwrap();
        onward.set_scheme(Some(&Scheme::Https)).unwrap();
        onward.set_authority(Some("backend.example")).unwrap();
        onward.set_path_with_query(Some("/")).unwrap();
        let answer = wasip3::http::client::send(onward).await?;

        let status = answer.get_status_code();
        let (body, trailers) = Response::consume_body(answer, wit_future::new(|| Ok(())).1);
        let (response, _) = Response::new(Fields::new(), Some(body), trailers);
        response.set_status_code(status).unwrap();
        Ok(response)
    }
}

wasip3::http::service::export!(Relay);
