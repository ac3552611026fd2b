//! A wasmtime host with no contracts. `checked_host.rs` is the same with them.

use wasmtime::{Engine, Linker, Result, Store};

const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../specs/max.wat");

pub fn main() -> Result<()> {
    let engine = Engine::default();
    let (mut store, linker) = (Store::new(&engine, ()), Linker::new(&engine));
    let module = wasmtime::Module::new(&engine, wat::parse_file(GUEST)?)?;
    let instance = linker.instantiate(&mut store, &module)?;
    let max = instance.get_typed_func::<(i32, i32), i32>(&mut store, "max_int")?;
    assert_eq!(max.call(&mut store, (3, 4))?, 4);
    Ok(())
}
