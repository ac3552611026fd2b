//! `plain_host.rs`, with every call checked against a spec.

use wasmtime::{Engine, Linker, Result, Store};

const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../specs/max.wat");

pub fn main() -> Result<()> {
    let engine = Engine::default();
    let (mut store, linker) = (Store::new(&engine, ()), Linker::new(&engine));
    let spec = proviso::Spec::load(std::path::Path::new(GUEST).with_extension("toml"))?;
    let module = proviso::CheckedModule::from_file(&engine, GUEST, &spec)?;
    let instance = module.instantiate(&mut store, &linker)?;
    let max = instance.get_typed_func::<(i32, i32), i32>(&mut store, "max_int")?;
    assert_eq!(max.call(&mut store, (3, 4))?, 4);
    Ok(())
}
