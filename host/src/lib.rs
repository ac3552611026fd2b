//! Contracts for WebAssembly: write a module's rules in a TOML spec, and have every call checked.
//!
//! Start at [`CheckedModule`] or [`component::CheckedComponent`] to check calls in a wasmtime host of
//! your own, at `Gate` to run a spec's scenarios from a Rust test, or at [`catalog`] to read the properties
//! that a guest declares. The library prints nothing and never exits.
//!
//! The default feature, `cli`, builds the binary. Without it, `run` gives `Gate`, and `source` the scan of Rust source.

#![deny(missing_docs, missing_debug_implementations)]
#![forbid(unsafe_code)]
// Some of what the shared modules offer serves only the binary. The build with it finds what is truly dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each module uses only those above it.
mod confine;
mod ids;
mod terminal;
mod units;

mod limits;

mod diagnostic;

mod expr;

pub mod catalog;

mod verdict;

mod abi;

mod guest;

mod spec;

mod plan;

mod generate;

mod weave;

mod runtime;

#[cfg(feature = "run")]
mod coverage;

#[cfg(feature = "run")]
mod run;

#[cfg(feature = "run")]
mod search;

mod report;

#[cfg(feature = "run")]
mod gate;

#[cfg(feature = "cli")]
mod mutate;

#[cfg(feature = "cli")]
mod exec;

mod embed;

#[cfg(feature = "cli")]
mod init;

// Public only for the targets in `fuzz/`, and so no part of the library.
#[cfg(any(test, feature = "fuzz-oracles"))]
#[doc(hidden)]
pub mod fuzz_oracles;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "run")]
pub use embed::Gate;
pub use embed::{CheckedFunc, CheckedInstance, CheckedModule, CheckedTypedFunc, Decision, Spec, Verdict, component};
pub use runtime::{Blame, Violation};
/// The version of wasmtime whose types this library takes and gives.
pub use wasmtime;
