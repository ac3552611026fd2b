//! Components: the same `max_int` called with `Val`s, and a resource's method called through `bindgen!`.

use crate::scalar::MAX_SPEC;
use crate::{Group, Subject};
use proviso::Spec;
use proviso::component::CheckedComponent;
use std::hint::black_box;
use wasmtime::component::{Component, Instance, Linker, Val, bindgen};
use wasmtime::error::Context;
use wasmtime::{Config, Engine, Result, Store, ensure};

const GUEST: &str = r#"(component
  (core module $m (func (export "max_int") (param $x i32) (param $y i32) (result i32)
    (select (local.get $x) (local.get $y) (i32.ge_s (local.get $x) (local.get $y)))))
  (core instance $i (instantiate $m))
  (func (export "max-int") (param "x" s32) (param "y" s32) (result s32) (canon lift (core func $i "max_int"))))"#;

pub(crate) fn calls(supports_concurrency: bool) -> Result<Group> {
    let engine = Engine::new(Config::new().concurrency_support(supports_concurrency))?;
    let linker = Linker::new(&engine);

    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate(&mut store, &Component::new(&engine, wat::parse_str(GUEST)?)?)?;
    let max = instance.get_func(&mut store, "max-int").context("it is exported")?;
    let unchecked = Subject::repeating("unchecked dynamic call", move || {
        max.call(&mut store, black_box(&[Val::S32(3), Val::S32(4)]), &mut [Val::S32(0)])
    });

    let mut store = Store::new(&engine, ());
    // A component's names are in kebab case.
    let spec = Spec::parse("max", &MAX_SPEC.replace("functions.max_int", "functions.max-int"))?;
    let instance = CheckedComponent::new(&engine, GUEST, &spec)?.instantiate(&mut store, &linker)?;
    let max = instance.get_func(&mut store, "max-int").context("it is exported")?;
    ensure!(
        max.call(&mut store, &[Val::S32(-1), Val::S32(0)], &mut [Val::S32(0)]).is_err(),
        "the contract is not being checked"
    );
    let checked = Subject::repeating("Proviso", move || {
        max.call(&mut store, black_box(&[Val::S32(3), Val::S32(4)]), &mut [Val::S32(0)])
    });

    let name = if supports_concurrency { "component" } else { "component, concurrency off" };
    Ok(Group { name, subjects: vec![unchecked, checked] })
}

bindgen!("tally" in "../host/examples/tally");

pub(crate) fn bindings() -> Result<Group> {
    let guest = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../host/examples/tally/tally.wat"));
    let engine = Engine::new(Config::new().concurrency_support(false))?;
    let linker = Linker::new(&engine);
    let subject = |name, instantiate: &dyn Fn(&mut Store<()>) -> Result<Instance>| {
        let mut store = Store::new(&engine, ());
        let world = instantiate(&mut store).and_then(|instance| Tally::new(&mut store, &instance))?;
        let counter = world.example_tally_counters().counter().call_constructor(&mut store, 0)?;
        wasmtime::error::Ok(Subject::repeating(name, move || {
            world.example_tally_counters().counter().call_add(&mut store, counter, black_box(0)).map(drop)
        }))
    };
    let plain = Component::new(&engine, wat::parse_file(guest)?)?;
    let [bare, checked] = [Spec::parse("none", "")?, Spec::load(guest.with_extension("toml"))?]
        .map(|spec| CheckedComponent::from_file(&engine, guest, &spec));
    let (bare, checked) = (bare?, checked?);
    let subjects = vec![
        subject("unchecked bindings", &|store| linker.instantiate(store, &plain))?,
        subject("Proviso, with no contract", &|store| bare.instantiate_for_bindings(store, &linker))?,
        subject("Proviso", &|store| checked.instantiate_for_bindings(store, &linker))?,
    ];
    Ok(Group { name: "`bindgen!`, concurrency off", subjects })
}
