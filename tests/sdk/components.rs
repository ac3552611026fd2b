//! A guest becomes a component with nothing but what the SDK embeds.

use proviso_tests::{Ran, proviso, root};
use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

use crate::sdk::inspect::{catalog, statuses};
use crate::sdk::toolchain::{BARE, WASI, guests, rust};

#[test]
fn a_rust_component_with_a_resource_gets_a_full_verdict() {
    let assertions = ["an item is unknown", "a discount is at most the price", "carts are merged"];
    let overdrawn = ["a discount is at most the price", "shop/[method]cart.total: ret"];
    for (features, code, failures) in [("--features=", 0, &[][..]), ("--features=bug", 1, &overdrawn)] {
        let Some(guest) = rust("shop", WASI, &[features, "--", "-Clinker=wasm-component-ld"]) else { return };
        let mut test = proviso();
        test.arg("test").arg(guests().join("shop/shop.toml")).args(["--format", "json", "--guest"]).arg(&guest.path);
        let statuses = statuses(&Ran::of(&mut test).exits(code));
        let failed: Vec<_> = statuses.iter().filter(|(_, status)| *status == "failed").map(|(id, _)| id).collect();
        assert_eq!(failed, failures);
        let clauses = [
            "shop/[method]cart.add: fn",
            "shop/[constructor]cart: raises",
            "shop/import example:shop/prices#price-of: requires",
        ];
        for id in assertions.iter().chain(&clauses).filter(|id| !failures.contains(id)) {
            assert_eq!(statuses.get(*id).map(String::as_str), Some("passed"), "{id}: {statuses:?}");
        }
        let declared = catalog(&guest.path);
        assert!(assertions.iter().all(|id| declared.contains_key(*id)));
    }
}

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
