//! The suites that are written in Rust, as one binary, since each takes long to link.

mod corpus;
mod differential;
mod exec;
mod faults;
mod fuzz;
mod gate;
mod library;
mod manual;
mod memory;
mod mutate;
mod sdk;
mod weave;
