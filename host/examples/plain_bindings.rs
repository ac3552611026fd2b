//! A host that calls a component through `bindgen!`. `checked_bindings.rs` is the same with contracts.

use wasmtime::component::{Linker, bindgen};
use wasmtime::{Engine, Result, Store};

const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../host/examples/tally/tally.wat");

bindgen!("tally" in "../host/examples/tally");

pub fn main() -> Result<()> {
    let engine = Engine::default();
    let (mut store, linker) = (Store::new(&engine, ()), Linker::new(&engine));
    let component = wasmtime::component::Component::new(&engine, wat::parse_file(GUEST)?)?;
    let world = Tally::instantiate(&mut store, &component, &linker)?;
    let counters = world.example_tally_counters().counter();
    let counter = counters.call_constructor(&mut store, 40)?;
    assert_eq!(counters.call_add(&mut store, counter, 2)?, 42);
    counter.resource_drop(&mut store)
}
