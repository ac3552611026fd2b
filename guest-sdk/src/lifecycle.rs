//! Events for the log. Details are anything `Serialize`; `&()` is none.

use serde::Serialize;

use crate::{host, json};

/// Logs that the guest is ready for its workload.
#[inline]
pub fn setup_complete<T: Serialize + ?Sized>(details: &T) {
    if host::ACTIVE {
        host::setup_complete(json::details(details).as_str());
    }
}

/// Logs a named event. Names that start with `antithesis_` or `proviso_` belong to the host.
#[inline]
pub fn send_event<T: Serialize + ?Sized>(name: &str, details: &T) {
    if host::ACTIVE {
        host::event(name, json::details(details).as_str());
    }
}
