//! Makes values of a type that meet conditions, from a tape of choices.

pub(crate) mod answers;
pub(crate) mod constants;
pub(crate) mod draw;
pub(crate) mod history;
pub(crate) mod inputs;
mod random;
pub(crate) mod rules;
pub(crate) mod tape;

pub(crate) use random::Random;
