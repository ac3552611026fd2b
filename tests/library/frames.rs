//! `raises`, once a wrapper keeps its calls to itself, in a host that calls back in.

use proviso::wasmtime::{Caller, Engine, Linker, Result, Store};
use proviso::{CheckedModule, CheckedTypedFunc, Spec};

/// `outer` has the host call `inner`, which traps on 0.
const GUEST: &str = r#"(module
  (import "host" "call_inner" (func $call_inner (param i32)))
  (func (export "inner") (param i32) (drop (i32.div_u (i32.const 1) (local.get 0))))
  (func (export "outer") (param i32) (call $call_inner (local.get 0))))"#;

type Data = Option<CheckedTypedFunc<i32, ()>>;

/// The properties that fail when the host swallows a trap of `inner`, after calls that pass.
fn failed(spec: &str, call_inner: fn(&mut Caller<Data>, i32) -> Result<()>) -> Result<Vec<String>> {
    let engine = Engine::default();
    let (mut store, mut linker) = (Store::new(&engine, None), Linker::new(&engine));
    linker.func_wrap("host", "call_inner", move |mut caller: Caller<Data>, n: i32| _ = call_inner(&mut caller, n))?;
    let module = CheckedModule::new(&engine, GUEST, &Spec::parse("s", spec)?)?;
    let instance = module.instantiate(&mut store, &linker)?;
    *store.data_mut() = Some(instance.get_typed_func(&mut store, "inner")?);
    let outer = instance.get_typed_func::<i32, ()>(&mut store, "outer")?;
    [1, 2, 0, 3].into_iter().try_for_each(|n| outer.call(&mut store, n))?;
    Ok(module.verdict().failed().map(str::to_owned).collect())
}

const NO_TRAPS: &str = "on_error = 'record'\nfunctions.inner.raises = []\nfunctions.outer.raises = []";

#[test]
fn a_trap_that_the_host_swallows_ends_only_the_calls_above_it() -> Result<()> {
    let checked = |caller: &mut Caller<Data>, n| caller.data().clone().unwrap().call(caller, n);
    assert_eq!(failed(NO_TRAPS, checked)?, ["s/inner: raises"]);
    Ok(())
}

#[test]
fn a_trap_that_only_the_host_saw_is_found_by_the_call_beneath() -> Result<()> {
    let raw = |caller: &mut Caller<Data>, n| {
        caller.get_export("inner").unwrap().into_func().unwrap().typed::<i32, ()>(&*caller)?.call(caller, n)
    };
    assert_eq!(failed(NO_TRAPS, raw)?, ["s/inner: raises"]);
    Ok(())
}
