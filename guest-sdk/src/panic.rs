//! A panic ends in a bare `unreachable`. These tell the host its message and place first.

use core::fmt::{Display, Write};
use core::panic::{Location, PanicInfo};

use crate::host;
use crate::json::Text;

/// Makes a panic show its message and place under Proviso. The hook that was there runs afterwards.
///
/// Only the first call has an effect, so a guest without a `main` can call this from every export.
#[cfg(feature = "std")]
#[inline]
pub fn install_panic_hook() {
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    // A panicking thread may not change the hook.
    if host::ACTIVE && !INSTALLED.is_completed() && !std::thread::panicking() {
        INSTALLED.call_once(|| {
            let previous = std::panic::take_hook();
            std::panic::set_hook(std::boxed::Box::new(move |info| {
                send(info.location(), &info.payload_as_str().unwrap_or("a value that is not text"));
                previous(info);
            }));
        });
    }
}

/// Shows a panic's message and place under Proviso. Call it from the `#[panic_handler]` of a `no_std` guest.
#[inline]
pub fn report_panic(info: &PanicInfo) {
    if host::ACTIVE {
        send(info.location(), &info.message());
    }
}

fn send(location: Option<&Location>, message: &dyn Display) {
    let mut text = Text::new();
    // Without an allocator a long message is cut, so the place goes first.
    let _ = match location {
        Some(location) => write!(text, "{location}: {message}"),
        None => write!(text, "{message}"),
    };
    host::panic(text.as_str());
}
