//! The library, as an embedder uses it.

mod async_calls;
mod components;
mod concurrency;
mod examples;
mod frames;
mod gate;
mod hosting;
mod modules;
mod scan;
mod support;
mod wit_values;
