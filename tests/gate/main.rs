//! `proviso catalog` and `proviso report`, end to end.

mod catalog;
mod formats;
mod logs;
mod page;
mod peers;
mod source;
mod support;
mod verdicts;
