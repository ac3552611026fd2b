//! The types that functions take and give. How they are lifted and lowered is the runtime's business.

mod component;
mod layout;
mod signature;
mod wit;

pub(crate) use component::{ComponentFunction, qualified};
pub(crate) use layout::{Abi, Layout};
pub(crate) use signature::{Parameter, Signature, ValueType, value_type};
pub(crate) use wit::{Resource, Wit};
