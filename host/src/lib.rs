//! Contracts for WebAssembly: write a module's rules in a TOML spec, and have every call checked.
//!
//! Start at [`CheckedModule`] or [`component::CheckedComponent`] to check calls in a wasmtime host of
//! your own, or at [`catalog`] to read the properties that a guest declares. The library prints nothing
//! and never exits. Turn off the default `cli` feature to leave the binary's dependencies out.

#![deny(missing_docs)]
#![forbid(unsafe_code)]
// Some of what the shared modules offer serves only the binary. The build with it finds what is truly dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each module uses only those above it.
mod confine;
mod terminal;
mod units;

mod limits;

mod diagnostic;

mod expr;

pub mod catalog;

mod guest;

mod spec;

mod plan;

mod weave;

mod runtime;

#[cfg(feature = "cli")]
mod drive;

mod report;

mod embed;

// Public only under `cargo fuzz`, and so no part of the library.
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use embed::{CheckedFunc, CheckedInstance, CheckedModule, CheckedTypedFunc, Decision, Spec, Verdict, component};
pub use runtime::{Blame, Violation};
