//! The commands of the gate, end to end, where a transcript under `cases/` would not do.

mod c_guest;
mod catalog;
mod formats;
mod logs;
mod page;
mod peers;
mod progress;
mod schema;
mod source;
mod support;
mod verdicts;
