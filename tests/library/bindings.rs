//! The bindings that `bindgen!` makes, on a checked component.

use proviso::component::CheckedComponent;
use proviso::{Blame, Decision, Spec};
use proviso_tests::root;
use wasmtime::component::{Instance, Linker, ResourceAny, bindgen};
use wasmtime::{Engine, Result, Store};

use crate::library::components::engines;
use crate::library::support::*;

bindgen!("tally" in "../host/examples/tally");

mod waiting {
    wasmtime::component::bindgen!({ world: "tally", path: "../host/examples/tally", exports: { default: async } });
}

fn tally(engine: &Engine) -> Result<CheckedComponent> {
    let folder = root().join("host/examples/tally");
    CheckedComponent::from_file(engine, folder.join("tally.wat"), &Spec::load(folder.join("tally.toml"))?)
}

#[test]
fn a_contract_stops_a_call_through_bindings() -> Result<()> {
    for engine in engines() {
        let (component, mut store) = (tally(&engine)?, Store::new(&engine, ()));
        let instance = component.instantiate_for_bindings(&mut store, &Linker::new(&engine))?;
        let world = Tally::new(&mut store, &instance)?;
        let counters = world.example_tally_counters().counter();
        let (first, second) =
            (counters.call_constructor(&mut store, 1)?, counters.call_constructor(&mut store, u32::MAX)?);
        assert_eq!(counters.call_add(&mut store, first, 2)?, 3);
        assert_eq!(violation(counters.call_add(&mut store, second, 2)).blame(), Blame::Callee);
        assert!(!component.verdict().passed());
    }
    Ok(())
}

#[test]
fn an_async_host_can_record_a_violation_and_go_on() {
    spawn(async {
        let engine = Engine::default();
        let (component, mut store) = (tally(&engine)?.on_error(|_| Decision::Continue), Store::new(&engine, ()));
        let instance = component.instantiate_for_bindings_async(&mut store, &Linker::new(&engine)).await?;
        let world = waiting::Tally::new(&mut store, &instance)?;
        let counters = world.example_tally_counters().counter();
        let counter = counters.call_constructor(&mut store, 1).await?;
        assert_eq!(counters.call_add(&mut store, counter, 101).await?, 102);
        assert!(!component.verdict().passed());
        counter.resource_drop_async(&mut store).await
    });
}

#[test]
fn handles_are_dropped_and_given_away_as_the_guest_counts_them() -> Result<()> {
    let engine = Engine::default();
    let component = CheckedComponent::from_file(&engine, root().join("tests/cases/components/stack.wat"), &spec(""))?;
    let mut store = Store::new(&engine, ());
    let instance: Instance = component.instantiate_for_bindings(&mut store, &Linker::new(&engine))?;
    let [new, remove, live] =
        ["[constructor]stack", "[static]stack.remove", "live"].map(|name| instance.get_func(&mut store, name).unwrap());
    let (new, live) = (new.typed::<(), (ResourceAny,)>(&store)?, live.typed::<(), (u32,)>(&store)?);
    let [kept, given, dropped] = [(); 3].map(|()| new.call(&mut store, ()).unwrap().0);
    dropped.resource_drop(&mut store)?;
    assert_eq!(live.call(&mut store, ())?, (2,));
    remove.typed::<(ResourceAny, ResourceAny), ()>(&store)?.call(&mut store, (kept, given))?;
    assert_eq!(live.call(&mut store, ())?, (1,));
    assert!(given.resource_drop(&mut store).is_err());
    Ok(())
}
