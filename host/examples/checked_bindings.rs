//! `plain_bindings.rs`, with contracts.

use wasmtime::component::{Linker, bindgen};
use wasmtime::{Engine, Result, Store};

const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../host/examples/tally/tally.wat");

bindgen!("tally" in "../host/examples/tally");

pub fn main() -> Result<()> {
    let engine = Engine::default();
    let (mut store, linker) = (Store::new(&engine, ()), Linker::new(&engine));
    let spec = proviso::Spec::load(std::path::Path::new(GUEST).with_extension("toml"))?;
    let component = proviso::component::CheckedComponent::from_file(&engine, GUEST, &spec)?;
    let world = component.instantiate_for_bindings(&mut store, &linker).and_then(|it| Tally::new(&mut store, &it))?;
    let counters = world.example_tally_counters().counter();
    let counter = counters.call_constructor(&mut store, 40)?;
    assert_eq!(counters.call_add(&mut store, counter, 2)?, 42);
    counter.resource_drop(&mut store)
}
