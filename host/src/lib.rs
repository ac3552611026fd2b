//! Contracts for WebAssembly: write a module's rules in a TOML spec, and have every call checked.
//!
//! Start at [`CheckedModule`] to check calls in a wasmtime host of your own, or at [`catalog`] to read
//! the properties that a guest declares.

#![deny(missing_docs)]
#![forbid(unsafe_code)]

// Each module uses only those above it.
mod confine;
mod limits;
mod terminal;

mod diagnostic;

mod expr;

pub mod catalog;

mod guest;

mod spec;

mod plan;

mod weave;

mod runtime;

mod embed;

mod drive;

mod report;

#[doc(hidden)]
pub mod cli;

pub use embed::{CheckedFunc, CheckedInstance, CheckedModule, Spec};
pub use runtime::{Blame, Violation};
