//! Rust components whose whole host is a spec.

use proviso_tests::{Folder, Ran};

use crate::sdk::toolchain::{WASI, guests, rust};

/// A folder with the guest as `g.wasm` and its spec as `s.toml`.
fn built(name: &str, features: &str) -> Option<Folder> {
    let guest =
        rust(name, WASI, &["--release", &format!("--features={features}"), "--", "-Clinker=wasm-component-ld"])?;
    let (folder, spec) =
        (Folder::new(), std::fs::read_to_string(guests().join(format!("{name}/{name}.toml"))).unwrap());
    folder.write("g.wasm", guest.bytes()).write("s.toml", format!("guest = 'g.wasm'\n{spec}"));
    Some(folder)
}

/// Runs the first scenario that a search printed.
fn pasted(folder: &Folder, search: &Ran) -> Ran {
    let printed = search.stdout.split("\n\n").next().unwrap();
    folder.write("pasted.toml", format!("{}\n{printed}\n", folder.read("s.toml")));
    folder.run("test pasted.toml --partial")
}

#[test]
fn a_handler_with_a_backend_and_a_store_is_gated_by_its_spec() {
    let Some(folder) = built("gateway", "") else { return };
    folder.run("test s.toml").exits(0);
    folder.run("fuzz s.toml --seed 1 --cases 5000").exits(0);
    folder.write(
        "bare.toml",
        "guest = 'g.wasm'\nimports.open.stub = 'return any()'\nimports.'*bucket.get'.stub = \"return {'ok': null}\"",
    );
    let unanswered =
        Ran::of(&mut folder.shell("proviso run g.wasm --spec bare.toml --invoke \"handle({'path': '/price/tea'})\""));
    unanswered.exits(3).complains("wasi:http/outgoing-handler@0.2").complains("which nothing provides");
}

#[test]
fn the_search_finds_a_fault_that_needs_a_failing_backend() {
    let Some(folder) = built("gateway", "bug") else { return };
    folder.run("test s.toml").exits(0);
    let search = folder.run("fuzz s.toml --seed 1 --failures 1").exits(1).prints(r#"{"ok": {"status": 5"#);
    pasted(&folder, &search).exits(1).complains("ret.body in quoted");
}

#[test]
fn a_handler_of_wasi_3_waits_writes_and_sends() {
    let Some(folder) = built("relay", "") else { return };
    folder.run("test s.toml").exits(0);
}

#[test]
fn every_seed_finds_a_transfer_from_an_account_to_itself() {
    let (Some(sound), Some(faulty)) = (built("bank", ""), built("bank", "bug")) else { return };
    sound.run("fuzz s.toml --seed 1 --cases 5000").exits(0);
    for seed in 1..=5 {
        let search = faulty.run(&format!("fuzz s.toml --seed {seed} --failures 1")).exits(1).prints("transfer(");
        pasted(&faulty, &search).exits(1).complains("function transfer");
    }
}

mod bindings {
    use example::bank::ledger::{Money, Refusal};
    use exports::example;
    use proviso::component::CheckedComponent;
    use proviso::{Spec, Violation};
    use wasmtime::component::{Linker, ResourceTable, bindgen};
    use wasmtime::{Engine, Result, Store};
    use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

    bindgen!("bank" in "sdk/guests/bank/wit");

    struct Host(WasiCtx, ResourceTable);

    impl WasiView for Host {
        fn ctx(&mut self) -> WasiCtxView<'_> {
            WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
        }
    }

    #[test]
    fn a_compiled_component_is_checked_through_its_bindings() -> Result<()> {
        let Some(folder) = super::built("bank", "bug") else { return Ok(()) };
        let (engine, spec) = (Engine::default(), Spec::load(folder.path("s.toml"))?);
        let (mut linker, host) = (Linker::new(&engine), Host(WasiCtx::builder().build(), ResourceTable::new()));
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        let store = &mut Store::new(&engine, host);
        let component = CheckedComponent::from_file(&engine, folder.path("g.wasm"), &spec)?;
        let instance = component.instantiate_for_bindings(&mut *store, &linker)?;
        let world = Bank::new(&mut *store, &instance)?;
        let (ledger, euros) = (world.example_bank_ledger(), |cents| Money { currency: "EUR".into(), cents });
        let (own, other) = (
            ledger.account().call_constructor(&mut *store, "a")?,
            ledger.account().call_constructor(&mut *store, "b")?,
        );
        assert_eq!(ledger.account().call_deposit(&mut *store, own, &euros(5))?, Ok(()));
        assert_eq!(ledger.call_transfer(&mut *store, own, other, &euros(9))?, Err(Refusal::TooLittle));
        assert_eq!(ledger.call_transfer(&mut *store, own, other, &euros(2))?, Ok(()));
        assert_eq!(ledger.account().call_balance(&mut *store, other, "EUR")?, 2);
        other.resource_drop(&mut *store)?;
        assert!(ledger.call_transfer(&mut *store, own, own, &euros(1)).unwrap_err().is::<Violation>());
        Ok(())
    }
}
