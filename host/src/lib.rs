//! Contracts for WebAssembly.

#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod terminal;

#[doc(hidden)]
pub mod cli;
