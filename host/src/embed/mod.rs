//! The library: contracts in an embedder's own engine, store and linker.

pub mod component;
mod func;
#[cfg(feature = "run")]
mod gate;
mod module;
mod settings;
mod spec;
mod verdict;

pub use func::{CheckedFunc, CheckedTypedFunc};
#[cfg(feature = "run")]
pub use gate::Gate;
pub use module::{CheckedInstance, CheckedModule};
pub use settings::Decision;
pub use spec::Spec;
pub use verdict::Verdict;
