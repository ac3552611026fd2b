//! The library: contracts in an embedder's own engine, store and linker.

mod module;
mod spec;

pub use module::{CheckedFunc, CheckedInstance, CheckedModule};
pub use spec::Spec;
