//! Assertions and contracts for WebAssembly guests, checked by Proviso.
//!
//! ```
//! use wasm_proviso_guest::{assert_always, assert_sometimes, contract};
//!
//! #[contract(args = { amount = "it > 0" }, fn = "ret <= balance")]
//! #[unsafe(no_mangle)]
//! pub extern "C" fn withdraw(balance: u32, amount: u32) -> u32 {
//!     assert_sometimes!(amount > balance, "a withdrawal is refused");
//!     let rest = balance.checked_sub(amount).unwrap_or(balance);
//!     assert_always!(rest <= balance, "no money appears", &[balance, rest]);
//!     rest
//! }
//! # assert_eq!(withdraw(5, 3), 2);
//! ```
//!
//! Each assertion is recorded in the binary, so the host also knows the ones that never ran. A false assertion is
//! reported and the guest goes on. Source written for `antithesis_sdk` 0.4 builds against this crate once the
//! dependency is renamed.
//!
//! # Features
//!
//! | Feature | Gives |
//! |---|---|
//! | `enabled` | The catalog, the contracts and the reports. Without it, and natively, all compile to nothing. |
//! | `std` | Details of any length, `register`, `assert_raw` and the panic hook. Without it no allocator is needed. |
//! | `full` (default) | Both. |
//! | `rand_v0_8` (default), `rand_v0_9`, `rand_v0_10` | [`random::AntithesisRng`] as a generator for that `rand`. |

#![no_std]
#![deny(missing_docs)]

#[cfg(any(feature = "std", test))]
extern crate std;

pub mod assert;
pub mod catalog;
mod host;
mod json;
pub mod lifecycle;
mod panic;
pub mod random;

#[cfg(feature = "std")]
pub use assert::dynamic::{Property, register};
#[cfg(feature = "std")]
pub use panic::install_panic_hook;
pub use panic::report_panic;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use serde_json;
pub use wasm_proviso_guest_macros::contract;

/// The variable that names the log. The host reads it; a guest has no use for it.
pub const LOCAL_OUTPUT: &str = "ANTITHESIS_SDK_LOCAL_OUTPUT";

/// Installs the panic hook, given the `std` feature. Assertions work without this call.
pub fn antithesis_init() {
    #[cfg(feature = "std")]
    install_panic_hook();
}

/// The macros, and what is commonly used with them.
pub mod prelude {
    pub use crate::assert::AssertType;
    #[cfg(feature = "std")]
    pub use crate::assert::assert_raw;
    pub use crate::{
        antithesis_init, assert_always, assert_always_greater_than, assert_always_greater_than_or_equal_to,
        assert_always_less_than, assert_always_less_than_or_equal_to, assert_always_or_unreachable, assert_always_some,
        assert_reachable, assert_sometimes, assert_sometimes_all, assert_sometimes_greater_than,
        assert_sometimes_greater_than_or_equal_to, assert_sometimes_less_than, assert_sometimes_less_than_or_equal_to,
        assert_unreachable, contract, lifecycle, random,
    };
}

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::assert::guidance::{Booleans, Extreme, Latest, Numbers};
    pub use crate::assert::record::{encode, encoded_len};
    pub use crate::assert::site::Site;
    pub use crate::host::ACTIVE;
    pub use wasm_proviso_guest_macros::keep;
}
