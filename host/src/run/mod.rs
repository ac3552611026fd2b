//! Runs guests in a host of our own: a sandbox, the steps that run in it, and how they ended.

mod comparison;
mod engines;
mod guests;
mod http;
mod input;
mod limiter;
mod linked;
mod outcome;
#[cfg(feature = "cli")]
mod recorded;
pub(crate) mod replay;
mod reruns;
mod sandbox;
mod seeded;
mod session;
mod streams;
pub(crate) mod threads;
mod transcript;
mod waiting;
mod watcher;
mod work;

pub(crate) use comparison::Exchanges;
pub(crate) use engines::Engines;
pub(crate) use linked::{check_imports, check_replayed_imports, is_provided};
pub(crate) use outcome::{Ending, SessionResult, StopCause, as_failure, false_assertion};
pub(crate) use sandbox::{DEFAULT_TIMEOUT, Sandbox};
pub(crate) use session::{Running, Session};
pub(crate) use watcher::Console;
pub(crate) use work::Work;
