//! The expression and step language: text becomes syntax, syntax becomes a typed tree, and the
//! evaluator gives a tree's value or the reason that it is false.

pub(crate) mod builtin;
pub(crate) mod check;
pub(crate) mod eval;
pub(crate) mod json;
mod literal;
pub(crate) mod message;
pub(crate) mod nan;
mod pattern;
pub(crate) mod syntax;
mod trap_kind;
pub(crate) mod tree;
mod types;
mod value;

pub(crate) use builtin::Builtin;
pub(crate) use literal::double_text;
pub(crate) use trap_kind::TrapKind;
pub(crate) use types::{IntType, Type};
pub(crate) use value::{Handle, Key, Reference, Value};

#[cfg(test)]
mod tests;
