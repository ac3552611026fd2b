//! Drives guests in a host of our own: a sandbox, the steps that run in it, and how they ended.

mod engines;
pub(crate) mod fuzz;
mod limiter;
mod linked;
mod outcome;
mod parallel;
pub(crate) mod replay;
mod sandbox;
mod seeded;
mod session;
mod starter;
mod streams;
mod watcher;
pub(crate) mod wave;

pub(crate) use engines::Engines;
pub(crate) use linked::check_imports;
pub(crate) use outcome::{Ending, Outcome, as_failure};
pub(crate) use parallel::in_order;
pub(crate) use sandbox::Sandbox;
pub(crate) use session::{Session, Work};
pub(crate) use starter::starter_spec;
pub(crate) use watcher::Console;
