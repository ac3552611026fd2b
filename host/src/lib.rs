//! Contracts for WebAssembly.

#![deny(missing_docs)]
#![forbid(unsafe_code)]

pub mod catalog;
mod report;
mod terminal;

#[doc(hidden)]
pub mod cli;
