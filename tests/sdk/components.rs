//! A guest becomes a component with nothing but what the SDK embeds.

use proviso_tests::root;
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

use crate::inspect::catalog;
use crate::toolchain::{BARE, rust};

#[test]
fn the_embedded_world_makes_a_component() {
    // Given the WIT file too, the linker refuses a world that disagrees with it.
    let wit = format!("-Clink-arg=--component-type={}", root().join("guest-sdk/wit/guest.wit").display());
    for (profile, extra) in [("--profile=dev", "-g"), ("--release", "-g"), ("--release", wit.as_str())] {
        let flags = [profile, "--features=component", "--", "-Clinker=wasm-component-ld", extra];
        let Some(guest) = rust("bare", BARE, &flags) else { return };
        assert!(catalog(&guest.path).contains_key("bare: short"));

        let engine = Engine::default();
        let component = Component::new(&engine, guest.bytes()).unwrap();
        let mut linker = Linker::new(&engine);
        let mut host = linker.instance("proviso:guest/host@1.0.0").unwrap();
        host.func_wrap("hit", |_, _: (Vec<u8>, bool, String)| Ok(())).unwrap();
        host.func_wrap("guide", |_, _: (Vec<u8>, String)| Ok(())).unwrap();
        host.func_wrap("event", |_, _: (String, String)| Ok(())).unwrap();
        host.func_wrap("panic", |_, _: (String,)| Ok(())).unwrap();
        linker.instantiate(Store::new(&engine, ()), &component).unwrap();

        let unlinked = Linker::new(&engine).instantiate(Store::new(&engine, ()), &component).err().unwrap();
        assert!(unlinked.to_string().contains("proviso:guest/host@1.0.0"), "{unlinked}");
    }
}
