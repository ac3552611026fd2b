//! Components in a synchronous store.

use proviso::component::CheckedComponent;
use proviso::{Blame, Decision};
use wasmtime::component::{Linker, Resource, ResourceAny, ResourceType, Val};
use wasmtime::{Config, Engine, Result, Store, Trap};

use crate::library::support::*;

/// With concurrency, which is the default, and without: wasmtime calls in two different ways.
pub fn engines() -> [Engine; 2] {
    [true, false].map(|is_on| Engine::new(Config::new().concurrency_support(is_on)).unwrap())
}

#[test]
fn typed_and_dynamic_calls_are_checked() -> Result<()> {
    for engine in engines() {
        let (component, mut store) = (till_component(&engine), Store::new(&engine, ()));
        let instance = component.instantiate(&mut store, &component_linker(&engine, PRICES))?;
        let typed = instance.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
        let (dynamic, mut cost) = (instance.get_func(&mut store, "buy").unwrap(), [Val::Bool(false)]);
        assert_eq!(typed.call(&mut store, (2,))?, (20,));
        dynamic.call(&mut store, &[Val::S32(3)], &mut cost)?;
        assert_eq!(cost, [Val::S32(30)]);
        assert!(component.verdict().passed());

        assert_eq!(violation(typed.call(&mut store, (-1,))).blame(), Blame::Caller);
        assert_eq!(violation(dynamic.call(&mut store, &[Val::S32(OVERCHARGED)], &mut cost)).property(), "till/buy: fn");
        assert_eq!(violation(typed.call(&mut store, (100,))).property(), "till/invariant");
        assert_eq!(violation(typed.call(&mut store, (FREE,))).property(), "till/import price: ret");
    }
    Ok(())
}

#[test]
fn a_call_of_the_wrong_shape_blames_no_contract() -> Result<()> {
    let engine = Engine::default();
    let (component, mut store) = (till_component(&engine), Store::new(&engine, ()));
    let instance = component.instantiate(&mut store, &component_linker(&engine, PRICES))?;
    let (split, mut share) = (instance.get_func(&mut store, "split").unwrap(), [Val::Bool(false)]);
    assert!(refusal(split.call(&mut store, &[Val::U32(1)], &mut share)).contains("type mismatch"));
    assert!(refusal(split.call(&mut store, &[], &mut share)).contains("type mismatch"));
    assert!(refusal(split.call(&mut store, &[Val::S32(1)], &mut [])).contains("expected 1 result"));
    assert!(refusal(instance.get_typed_func::<(), ()>(&mut store, "split")).contains("another type"));
    assert!(instance.get_func(&mut store, "absent").is_none());
    assert_eq!(component.verdict().failed().count(), 0);
    Ok(())
}

#[test]
fn a_call_after_a_trap_is_refused_and_blames_no_contract() -> Result<()> {
    for engine in engines() {
        let (component, mut store) = (till_component(&engine), Store::new(&engine, ()));
        let instance = component.instantiate(&mut store, &component_linker(&engine, PRICES))?;
        let mut call = |name, n| instance.get_typed_func::<(i32,), (i32,)>(&mut store, name)?.call(&mut store, (n,));
        assert_eq!(violation(call("split", 0)).property(), "till/split: raises");
        assert_eq!(call("grow", 1).unwrap_err().downcast_ref(), Some(&Trap::CannotEnterComponent));
        assert!(refusal(call("buy", 1)).contains("cannot be entered again"));
        assert_eq!(component.verdict().failed().collect::<Vec<_>>(), ["till/split: raises"]);
    }
    Ok(())
}

#[test]
fn an_import_that_the_callback_lets_go_on_leaves_the_instance_usable() -> Result<()> {
    let engine = Engine::default();
    let component = till_component(&engine).on_error(|_| Decision::Continue);
    let mut store = Store::new(&engine, ());
    let instance = component.instantiate(&mut store, &component_linker(&engine, PRICES))?;
    let buy = instance.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
    assert_eq!([buy.call(&mut store, (FREE,))?, buy.call(&mut store, (1,))?], [(0,), (10,)]);
    assert_eq!(component.verdict().failed().collect::<Vec<_>>(), ["till/import price: ret"]);
    Ok(())
}

#[test]
fn the_linker_may_hold_a_later_version_of_an_interface() -> Result<()> {
    let engine = Engine::default();
    let linker = component_linker(&engine, "test:till/prices@1.3.2");
    let stubbed = till_component_under(&engine, "imports.price = { stub = 'return item', ret = 'it > 0' }");
    for (component, cost) in [(till_component(&engine), 20), (stubbed, 2)] {
        let mut store = Store::new(&engine, ());
        let buy = component.instantiate(&mut store, &linker)?.get_typed_func::<(i32,), (i32,)>(&mut store, "buy")?;
        assert_eq!(buy.call(&mut store, (2,))?, (cost,));
        assert_eq!(violation(buy.call(&mut store, (FREE,))).property(), "till/import price: ret");
    }
    Ok(())
}

#[test]
fn two_imports_that_one_host_function_answers_are_refused() -> Result<()> {
    let engine = Engine::default();
    let guest = r#"(component
        (import "test:till/prices@1.0.0" (instance (export "open" (func))))
        (import "test:till/prices@1.1.0" (instance (export "open" (func)))))"#;
    let component = CheckedComponent::new(&engine, guest, &spec("[imports.'test:till/prices@1.0.0#open']"))?;
    let outcome = component.instantiate(Store::new(&engine, ()), &component_linker(&engine, "test:till/prices@1.1.0"));
    assert!(refusal(outcome).contains("answers `test:till/prices@1.1.0#open` with the same function"));
    Ok(())
}

struct File;

/// The store's data is the sizes of the files that have been closed.
pub fn files(engine: &Engine) -> Result<(CheckedComponent, Linker<Vec<u32>>)> {
    let mut linker = Linker::<Vec<u32>>::new(engine);
    let mut host = linker.instance("test:files/store")?;
    host.resource("file", ResourceType::host::<File>(), |mut store, size| {
        store.data_mut().push(size);
        Ok(())
    })?;
    host.func_wrap("[constructor]file", |_, (size,): (u32,)| Ok((Resource::<File>::new_own(size),)))?;
    host.func_wrap("[method]file.size", |_, (file,): (Resource<File>,)| Ok((file.rep(),)))?;
    linker.root().func_wrap("total", |_, (files,): (Vec<Resource<File>>,)| {
        Ok((files.iter().map(Resource::rep).sum::<u32>(),))
    })?;
    let rules = spec("[imports.'*']\nraises = []\n[imports.'[method]file.size']\nret = 'it < 10'");
    Ok((CheckedComponent::new(engine, include_str!("guests/files.wat"), &rules)?, linker))
}

#[test]
fn a_resource_may_be_outside_any_interface() -> Result<()> {
    let guest = r#"(component
        (import "file" (type $file (sub resource)))
        (import "[constructor]file" (func $new (param "size" u32) (result (own $file))))
        (core func $new (canon lower (func $new)))
        (core module $m (import "" "new" (func $new (param i32) (result i32)))
          (func (export "open") (param i32) (result i32) (call $new (local.get 0))))
        (core instance $i (instantiate $m (with "" (instance (export "new" (func $new))))))
        (func (export "open") (param "size" u32) (result (own $file)) (canon lift (core func $i "open"))))"#;
    let engine = Engine::default();
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, ()));
    linker.root().resource("file", ResourceType::host::<File>(), |_, _| Ok(()))?;
    linker.root().func_wrap("[constructor]file", |_, (size,): (u32,)| Ok((Resource::<File>::new_own(size),)))?;
    let component = CheckedComponent::new(&engine, guest, &spec("imports.'*'.args.size = 'it > 0'"))?;
    let open =
        component.instantiate(&mut store, &linker)?.get_typed_func::<(u32,), (ResourceAny,)>(&mut store, "open")?;
    assert_eq!(open.call(&mut store, (5,))?.0.try_into_resource::<File>(&mut store)?.rep(), 5);
    assert_eq!(violation(open.call(&mut store, (0,))).blame(), Blame::Caller);
    Ok(())
}

#[test]
fn a_resource_of_the_host_is_lent_and_dropped_once_through_contracts() -> Result<()> {
    for engine in engines() {
        let ((component, linker), mut store) = (files(&engine)?, Store::new(&engine, Vec::new()));
        let twice =
            component.instantiate(&mut store, &linker)?.get_typed_func::<(u32,), (u32,)>(&mut store, "twice")?;
        assert_eq!([twice.call(&mut store, (3,))?, twice.call(&mut store, (4,))?], [(6,), (8,)]);
        assert_eq!(store.data(), &[3, 4]);
        assert_eq!(violation(twice.call(&mut store, (10,))).property(), "till/import [method]file.size: ret");
    }
    Ok(())
}
