//! Counts the calls that leave a guest, in a host that does nothing else.

use std::collections::BTreeMap;

use wasmtime::{Engine, Instance, Linker, Module, Store, WasmParams, WasmResults};

use crate::sdk::toolchain::{BARE, Guest, rust};

pub struct CountingHost {
    store: Store<BTreeMap<String, u32>>,
    instance: Instance,
}

impl CountingHost {
    pub fn new(guest: &Guest) -> Self {
        let engine = Engine::default();
        let module = Module::new(&engine, guest.bytes()).unwrap();
        let mut linker = Linker::<BTreeMap<String, u32>>::new(&engine);
        for import in module.imports().filter(|import| import.module() == "proviso:guest/host@1.0.0") {
            let (name, signature) = (import.name().to_owned(), import.ty().unwrap_func().clone());
            let count = move |mut caller: wasmtime::Caller<BTreeMap<String, u32>>, _: &[_], _: &mut [_]| {
                *caller.data_mut().entry(name.clone()).or_default() += 1;
                Ok(())
            };
            linker.func_new(import.module(), import.name(), signature, count).unwrap();
        }
        let mut store = Store::new(&engine, BTreeMap::new());
        let instance = linker.instantiate(&mut store, &module).unwrap();
        Self { store, instance }
    }

    /// The export's result, and how often it called each import.
    pub fn call<R: WasmResults>(&mut self, export: &str, arguments: impl WasmParams) -> (R, String) {
        let function = self.instance.get_typed_func(&mut self.store, export).unwrap();
        let result = function.call(&mut self.store, arguments).unwrap();
        let calls = std::mem::take(self.store.data_mut()).into_iter().map(|(name, count)| format!("{count} {name}"));
        (result, calls.collect::<Vec<_>>().join(", "))
    }
}

#[test]
fn a_repeated_hit_makes_no_call_and_builds_no_details() {
    for build in [&[][..], &["--release"]] {
        let Some(guest) = rust("ledger", BARE, build) else { return };
        let mut host = CountingHost::new(&guest);
        for (level, details_built, calls) in [
            (4, 3, "2 guide, 3 hit"),
            (4, 0, ""),
            // No closer to the limit, and still even.
            (2, 0, ""),
            (6, 0, "1 guide"),
            // The first false hit of one assertion, and the other parity.
            (-1, 1, "1 guide, 1 hit"),
            (-1, 0, ""),
        ] {
            assert_eq!(host.call("repeat", (1000, level)), (details_built, calls.to_owned()), "level {level}");
        }
        assert_eq!(host.call("register_codecs", 1000), ((), "2 declare, 1 hit".to_owned()));
        assert_eq!(host.call("register_codecs", 1000), ((), String::new()));
    }
}
