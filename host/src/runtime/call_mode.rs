//! How the host enters a guest on behalf of a clause or a step.
//!
//! The evaluator is synchronous, and an async store has only async calls. A call that computes is
//! ready as soon as it is polled often enough, so it is run on the spot. One that waits for something
//! outside cannot be, and is refused.

use std::future::Future;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use wasmtime::{Result, StoreContextMut, component};

use super::fault::StepFailed;
use crate::diagnostic::Diagnostic;
use crate::expr::Value;

type CallFn<T, F, V> = fn(F, StoreContextMut<T>, &[V], &mut [V]) -> Result<()>;

pub(crate) struct CallMode<T: 'static> {
    pub is_sync: bool,
    pub core: CallFn<T, wasmtime::Func, wasmtime::Val>,
    pub grow: fn(wasmtime::Memory, StoreContextMut<T>, u64) -> Result<u64>,
    pub component: CallFn<T, component::Func, component::Val>,
    pub drop: fn(component::ResourceAny, StoreContextMut<T>) -> Result<()>,
    /// Sends an HTTP handler a request, and gives its response.
    pub request: fn(component::Func, StoreContextMut<T>, &CallMode<T>, &Value) -> Result<Value>,
}

impl<T> CallMode<T> {
    pub(crate) const SYNC: &'static CallMode<T> = &CallMode {
        is_sync: true,
        core: |function, store, arguments, results| function.call(store, arguments, results),
        grow: |memory, store, pages| memory.grow(store, pages),
        component: |function, store, arguments, results| function.call(store, arguments, results),
        drop: |resource, store| resource.resource_drop(store),
        request: no_http,
    };

    /// For a store that is running concurrent calls, whose event loop cannot be entered again.
    pub(crate) const CLOSED: &'static CallMode<T> = &CallMode {
        is_sync: false,
        core: |_, _, _, _| Err(refusal("during a concurrent call")),
        grow: |_, _, _| Err(refusal("during a concurrent call")),
        component: |_, _, _, _| Err(refusal("during a concurrent call")),
        drop: |_, _| Err(refusal("during a concurrent call")),
        request: no_http,
    };
}

impl<T: Send> CallMode<T> {
    pub(crate) const ASYNC: &'static CallMode<T> = &CallMode {
        is_sync: false,
        core: |function, store, arguments, results| on_the_spot(function.call_async(store, arguments, results)),
        grow: |memory, store, pages| on_the_spot(memory.grow_async(store, pages)),
        component: |function, store, arguments, results| on_the_spot(function.call_async(store, arguments, results)),
        drop: |resource, store| on_the_spot(resource.resource_drop_async(store)),
        request: no_http,
    };
}

fn no_http<T>(_: component::Func, _: StoreContextMut<T>, _: &CallMode<T>, _: &Value) -> Result<Value> {
    Err(refusal("with an HTTP request from here"))
}

fn refusal(when: &str) -> wasmtime::Error {
    StepFailed(Diagnostic::new(format!("a clause or a step cannot call the guest {when}"))).into()
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

pub(crate) fn on_the_spot<R>(future: impl Future<Output = Result<R>>) -> Result<R> {
    let woken = Arc::new(Woken(AtomicBool::new(true)));
    let (waker, mut future) = (Waker::from(woken.clone()), pin!(future));
    while woken.0.swap(false, SeqCst) {
        if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return outcome;
        }
    }
    Err(refusal("where the call has to wait, as for an async import"))
}
