//! The commands of the gate, end to end, where a transcript under `cases/` would not do.

mod c_guest;
mod c_types;
mod catalog;
mod coverage;
mod formats;
mod layouts;
mod logs;
mod ownership;
mod page;
mod peers;
mod progress;
mod released;
mod renamed;
mod schema;
mod source;
mod support;
mod verdicts;
