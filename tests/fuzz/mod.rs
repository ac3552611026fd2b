//! `proviso fuzz`, and scenarios with `given`. Every search is seeded and bounded by its number of cases.

mod findings;
mod generators;
mod runs;
mod support;
