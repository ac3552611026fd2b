//! The library, as an embedder uses it.

mod async_calls;
mod bindings;
mod components;
mod concurrency;
mod examples;
mod frames;
mod gate;
mod hosting;
mod metering;
mod modules;
mod scan;
mod support;
mod wit_values;
