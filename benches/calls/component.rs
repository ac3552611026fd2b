//! The same `max_int`, in a component, called with `Val`s.

use crate::scalar::MAX_SPEC;
use crate::{Group, Subject};
use proviso::Spec;
use proviso::component::CheckedComponent;
use std::hint::black_box;
use wasmtime::component::{Component, Linker, Val};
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
