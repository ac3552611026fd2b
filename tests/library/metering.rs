//! The clauses that a guest carries are held to the limits that its host set for the guest.

use proviso::CheckedModule;
use proviso::component::CheckedComponent;
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, Result, Store, Trap};

use crate::library::support::*;

/// Its clause takes n^2 turns.
const CARRIED: &str = r#"(@custom "proviso.spec" "functions.f.requires = 'range(0, arg0).all(i, range(0, arg0).all(j, string(i + j) != \"\"))'\00")"#;

fn component(engine: &Engine) -> Result<CheckedComponent> {
    let guest = format!(
        r#"(component {CARRIED}
          (core module $m (func (export "f") (param i32))) (core instance $i (instantiate $m))
          (func (export "f") (param "arg0" s32) (canon lift (core func $i "f"))))"#
    );
    CheckedComponent::new(engine, guest, &spec(""))
}

/// What a long call gives, of a module and of a component, after a short one has passed. `limit` comes between the two.
fn long_calls(config: &mut Config, limit: impl Fn(&mut Store<()>)) -> Result<[Option<Trap>; 2]> {
    let engine = Engine::new(config)?;
    // A trap closes every component of its store.
    let [mut store, mut other] = [(); 2].map(|()| {
        let mut store = Store::new(&engine, ());
        _ = store.set_fuel(u64::MAX);
        store.set_epoch_deadline(1 << 32);
        store
    });
    let module =
        CheckedModule::new(&engine, format!(r#"(module {CARRIED} (func (export "f") (param i32)))"#), &spec(""))?;
    let core =
        module.instantiate(&mut store, &wasmtime::Linker::new(&engine))?.get_typed_func::<i32, ()>(&mut store, "f")?;
    let lifted = component(&engine)?
        .instantiate(&mut other, &Linker::new(&engine))?
        .get_typed_func::<(i32,), ()>(&mut other, "f")?;
    core.call(&mut store, 300)?;
    lifted.call(&mut other, (300,))?;
    limit(&mut store);
    let of_module = core.call(&mut store, 1 << 30);
    limit(&mut other);
    Ok([of_module, lifted.call(&mut other, (1 << 30,))].map(|outcome| outcome.unwrap_err().downcast_ref().copied()))
}

#[test]
fn fuel_ends_a_clause() -> Result<()> {
    let traps = long_calls(Config::new().consume_fuel(true), |store| store.set_fuel(100_000).unwrap())?;
    assert_eq!(traps, [Some(Trap::OutOfFuel); 2]);
    Ok(())
}

#[test]
fn an_epoch_ends_a_clause() -> Result<()> {
    // The first look at the epoch is the module's own, as its function is entered.
    let limit = |store: &mut Store<()>| {
        let mut looks = 0;
        store.set_epoch_deadline(0);
        store.epoch_deadline_callback(move |_| {
            looks += 1;
            if looks > 5 { Err(Trap::Interrupt.into()) } else { Ok(wasmtime::UpdateDeadline::Continue(0)) }
        });
    };
    assert_eq!(long_calls(Config::new().epoch_interruption(true), limit)?, [Some(Trap::Interrupt); 2]);
    Ok(())
}

#[test]
fn a_clause_that_cannot_yield_is_cut_short() {
    spawn(async {
        let engine = Engine::new(Config::new().epoch_interruption(true))?;
        let mut store = Store::new(&engine, ());
        store.epoch_deadline_async_yield_and_update(1);
        let instance = component(&engine)?.instantiate_async(&mut store, &Linker::new(&engine)).await?;
        let outcome = instance.get_typed_func::<(i32,), ()>(&mut store, "f")?.call_async(&mut store, (1 << 30,)).await;
        assert!(refusal(outcome).contains("checks cannot yield"));
        Ok(())
    });
}
