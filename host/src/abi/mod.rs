//! The types that functions take and give. How they are lifted and lowered is the runtime's business.

mod component;
mod conform;
pub(crate) mod http;
mod json;
mod layout;
mod parse;
mod shape;
mod signature;
mod types;
mod wit;

pub(crate) use component::{ComponentFunction, qualified};
pub(crate) use conform::{Unfit, check_value};
pub(crate) use json::{from_json, to_json};
pub(crate) use layout::{Abi, Layout};
pub(crate) use parse::{Declaration, GuestTypes, TypeScope, is_type_word};
pub(crate) use signature::{Direction, Parameter, Signature};
pub(crate) use types::{Custom, Enum, Field, Formula, Part, Struct, ValueType, offsets};
pub(crate) use wit::{Resource, Wit};
