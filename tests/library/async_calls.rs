//! Modules and components in an async store, whose imports wait.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use proviso::component::CheckedComponent;
use proviso::{Blame, CheckedModule};
use wasmtime::{Config, Engine, Linker, Result, Store, Val, component};

use crate::library::components::{engines, files};
use crate::library::support::*;

/// The item whose price never comes.
const SLOW: i32 = 9;

async fn price(item: i32) -> i32 {
    if item == SLOW {
        std::future::pending::<()>().await;
    }
    tokio::time::sleep(Duration::from_millis(1)).await;
    item * 10
}

fn waiting_module_linker(engine: &Engine) -> Result<Linker<()>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap_async("env", "price", |_, (item,): (i32,)| Box::new(price(item)))?;
    Ok(linker)
}

fn waiting_component_linker(engine: &Engine) -> Result<component::Linker<()>> {
    let mut linker = component_linker(engine, PRICES);
    let mut prices = linker.allow_shadowing(true).instance(PRICES)?;
    prices.func_wrap_async("price", |_, (item,): (i32,)| Box::new(async move { Ok((price(item).await,)) }))?;
    Ok(linker)
}

/// Runs a call until it waits, and drops it.
fn cancel(call: impl Future) {
    let mut call = pin!(call);
    assert!((0..20).all(|_| call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()));
}

#[test]
fn a_module_is_checked_around_imports_that_wait_and_after_a_cancelled_call() {
    spawn(async {
        let engine = Engine::default();
        let (module, mut store) = (till_module(&engine), Store::new(&engine, ()));
        let instance = module.instantiate_async(&mut store, &waiting_module_linker(&engine)?).await?;
        let buy = instance.get_typed_func::<i32, i32>(&mut store, "buy")?;
        assert_eq!(buy.call_async(&mut store, 2).await?, 20);
        cancel(buy.call_async(&mut store, SLOW));
        assert!(module.verdict().passed());

        let (dynamic, mut cost) = (instance.get_func(&mut store, "buy").unwrap(), [Val::I32(0)]);
        let outcome = dynamic.call_async(&mut store, &[Val::I32(OVERCHARGED)], &mut cost).await;
        assert_eq!(violation(outcome).property(), "till/buy: fn");
        assert_eq!(violation(buy.call_async(&mut store, -1).await).blame(), Blame::Caller);
        assert_eq!(violation(buy.call_async(&mut store, FREE).await).property(), "till/import env.price: ret");
        assert_eq!(violation(buy.call_async(&mut store, 100).await).property(), "till/invariant");
        Ok(())
    });
}

#[test]
fn a_component_is_checked_around_imports_that_wait() {
    spawn(async {
        for engine in engines() {
            let (component, mut store) = (till_component(&engine), Store::new(&engine, ()));
            let instance = component.instantiate_async(&mut store, &waiting_component_linker(&engine)?).await?;
            let buy = instance.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
            assert_eq!(buy.call_async(&mut store, (2,)).await?, (20,));
            assert!(component.verdict().passed());

            let (dynamic, mut cost) = (instance.get_func(&mut store, "buy").unwrap(), [component::Val::Bool(false)]);
            let outcome = dynamic.call_async(&mut store, &[component::Val::S32(OVERCHARGED)], &mut cost).await;
            assert_eq!(violation(outcome).property(), "till/buy: fn");
            assert_eq!(violation(buy.call_async(&mut store, (-1,)).await).blame(), Blame::Caller);
            assert_eq!(violation(buy.call_async(&mut store, (100,)).await).property(), "till/invariant");
            assert_eq!(violation(buy.call_async(&mut store, (FREE,)).await).property(), "till/import price: ret");
            refusal(buy.call_async(&mut store, (1,)).await);
            assert_eq!(component.verdict().failed().count(), 4);
        }
        Ok(())
    });
}

#[test]
fn a_cancelled_call_of_a_component_is_not_judged() {
    spawn(async {
        for engine in engines() {
            let (component, mut store) = (till_component(&engine), Store::new(&engine, ()));
            let instance = component.instantiate_async(&mut store, &waiting_component_linker(&engine)?).await?;
            let buy = instance.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
            cancel(buy.call_async(&mut store, (SLOW,)));
            drop(store);
            assert_eq!(component.verdict().failed().count(), 0);
            assert!(component.verdict().unmet().any(|id| id == "till/buy: fn"));
        }
        Ok(())
    });
}

#[test]
fn a_resource_of_the_host_passes_through_contracts() {
    spawn(async {
        for engine in engines() {
            let ((component, linker), mut store) = (files(&engine)?, Store::new(&engine, Vec::new()));
            let instance = component.instantiate_async(&mut store, &linker).await?;
            let twice = instance.get_typed_func::<(u32,), (u32,)>(&mut store, "twice")?;
            assert_eq!(twice.call_async(&mut store, (3,)).await?, (6,));
            assert_eq!(twice.call_async(&mut store, (4,)).await?, (8,));
            assert_eq!(store.data(), &[3, 4]);
            violation(twice.call_async(&mut store, (10,)).await);
        }
        Ok(())
    });
}

#[test]
fn pure_calls_run_in_a_store_that_yields() {
    spawn(async {
        let engine = Engine::new(Config::new().consume_fuel(true))?;
        let mut store = Store::new(&engine, ());
        store.set_fuel(1_000_000)?;
        store.fuel_async_yield_interval(Some(1))?;
        let module = till_module(&engine).instantiate_async(&mut store, &module_linker(&engine)).await?;
        let buy = module.get_typed_func::<i32, i32>(&mut store, "buy")?;
        assert_eq!(buy.call_async(&mut store, 2).await?, 20);
        assert_eq!(violation(buy.call_async(&mut store, OVERCHARGED).await).property(), "till/buy: fn");

        let linker = component_linker(&engine, PRICES);
        let component = till_component(&engine).instantiate_async(&mut store, &linker).await?;
        let buy = component.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
        assert_eq!(buy.call_async(&mut store, (2,)).await?, (20,));
        assert_eq!(violation(buy.call_async(&mut store, (OVERCHARGED,)).await).property(), "till/buy: fn");
        Ok(())
    });
}

#[test]
fn a_pure_call_that_has_to_wait_is_refused() {
    spawn(async {
        let engine = Engine::default();
        let rules = spec(&format!("functions.buy.pure = true\nfunctions.total.requires = 'buy({SLOW}) > 0'"));
        let mut store = Store::new(&engine, ());
        let module = CheckedModule::new(&engine, include_str!("guests/till.wat"), &rules)?;
        let instance = module.instantiate_async(&mut store, &waiting_module_linker(&engine)?).await?;
        let total = instance.get_typed_func::<(), i32>(&mut store, "total")?;
        assert!(refusal(total.call_async(&mut store, ()).await).contains("has to wait"));

        let mut store = Store::new(&engine, ());
        let component = CheckedComponent::new(&engine, include_str!("guests/till_component.wat"), &rules)?;
        let instance = component.instantiate_async(&mut store, &waiting_component_linker(&engine)?).await?;
        let total = instance.get_typed_func::<(), (i32,)>(&mut store, "total")?;
        assert!(refusal(total.call_async(&mut store, ()).await).contains("has to wait"));
        Ok(())
    });
}
