//! A linker does not hand out the functions that it defines. To put a contract around one, a small
//! component is made that imports the function and exports it again, so that the host can call it.

use super::trampolines::Trampolines;
use crate::abi::{ComponentFunction, Wit};

/// The name of its one exported function.
pub(crate) const FORWARDED_EXPORT: &str = "call";

/// Why a function cannot be passed on by a component of our own, if it cannot.
pub(crate) fn forwarding_obstacle(function: &ComponentFunction) -> Option<&'static str> {
    if function.is_http {
        None
    } else if function.is_async || function.types().any(|ty| ty.any(&|ty| matches!(ty, Wit::Opaque(_)))) {
        Some("it is async, or passes a stream or a future")
    } else if function.path.len() > 1 {
        Some("it is in a nested instance")
    } else {
        None
    }
}

/// The forwarder, as text.
pub(crate) fn forwarder(function: &ComponentFunction) -> String {
    let interface = function.path.first().map(String::as_str);
    let Trampolines { text, .. } = Trampolines::new(interface, &[(function.name.clone(), function)]);
    format!("(component {text} (export {FORWARDED_EXPORT:?} (func $f0)))")
}
