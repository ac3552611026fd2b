//! Drives guests in a host of our own: a sandbox, the steps that run in it, and how they ended.

mod limiter;
mod outcome;
mod parallel;
pub(crate) mod replay;
mod sandbox;
mod seeded;
mod session;
mod watcher;

pub(crate) use outcome::{Ending, Outcome};
pub(crate) use parallel::in_order;
pub(crate) use sandbox::{Engines, Sandbox, check_imports};
pub(crate) use session::{Session, Work};
pub(crate) use watcher::Console;
