//! How this host calls a component, which may have to wait for WASI 0.3.

use super::http;
use super::sandbox::Resources;
use crate::runtime::CallMode;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;

pub(super) const SYNC: &CallMode<Resources> = &CallMode { request: http::request, ..*CallMode::SYNC };

pub(super) const WAITING: &CallMode<Resources> = &CallMode {
    request: http::request,
    component: |function, store, arguments, results| wait_for(function.call_async(store, arguments, results)),
    drop: |resource, store| wait_for(resource.resource_drop_async(store)),
    ..*CallMode::ASYNC
};

struct Parked(Thread);

impl Wake for Parked {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Tokio's own `block_on` would not do: WASI 0.2 blocks on it within the call, and it cannot be nested.
pub(super) fn wait_for<R>(future: impl Future<Output = R>) -> R {
    let (waker, mut future) = (Waker::from(Arc::new(Parked(std::thread::current()))), pin!(future));
    wasmtime_wasi::runtime::with_ambient_tokio_runtime(|| {
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => std::thread::park(),
            }
        }
    })
}
