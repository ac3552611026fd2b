//! `max(x, y)` with two preconditions and a postcondition.

use crate::{Group, Subject};
use cel::{Context, Program, Value};
use proviso::{CheckedModule, Spec};
use std::hint::black_box;
use wasmtime::{Engine, Instance, Linker, Module, Result, Store, TypedFunc, ensure};

const GUEST: &str = r#"(module
  (func $max (export "max") (param $x i32) (param $y i32) (result i32)
    (select (local.get $x) (local.get $y) (i32.ge_s (local.get $x) (local.get $y))))
  (func (export "repeat") (param $times i64) (result i32)
    (local $last i32)
    (loop $again
      (local.set $last (call $max (i32.and (i32.wrap_i64 (local.get $times)) (i32.const 1023)) (i32.const 512)))
      (br_if $again (i64.ne (local.tee $times (i64.sub (local.get $times) (i64.const 1))) (i64.const 0))))
    (local.get $last)))"#;

pub(crate) const CONTRACT: &str = r#"
[functions.max]
args = { x = "it >= 0", y = "it >= 0" }
fn = "ret >= x && ret >= y"
"#;

fn plain<Params: wasmtime::WasmParams>(name: &str) -> Result<(Store<()>, TypedFunc<Params, i32>)> {
    let mut store = Store::new(&Engine::default(), ());
    let module = Module::new(store.engine(), wat::parse_str(GUEST)?)?;
    let function = Instance::new(&mut store, &module, &[])?.get_typed_func(&mut store, name)?;
    Ok((store, function))
}

/// The compiled, the interpreted, and the compiled with `raises`, which the host must follow.
fn checked<Params: wasmtime::WasmParams + 'static>(
    name: &str,
    subject: impl Fn(&'static str, Store<()>, proviso::CheckedTypedFunc<Params, i32>) -> Subject,
) -> Result<Vec<Subject>> {
    let spec = Spec::parse("max", CONTRACT)?;
    let with_raises = Spec::parse("max", &format!("{CONTRACT}raises = []"))?;
    let specs = [
        ("Proviso", spec.clone()),
        ("Proviso with `raises`", with_raises),
        ("Proviso, interpreted", spec.interpreted()),
    ];
    let instantiate = |(label, spec): (&'static str, Spec)| {
        let engine = Engine::default();
        let mut store = Store::new(&engine, ());
        let instance = CheckedModule::new(&engine, GUEST, &spec)?.instantiate(&mut store, &Linker::new(&engine))?;
        let is_refused =
            instance.get_typed_func::<(i32, i32), i32>(&mut store, "max")?.call(&mut store, (-1, 0)).is_err();
        ensure!(is_refused, "the contract is not being checked");
        let function = instance.get_typed_func(&mut store, name)?;
        Ok(subject(label, store, function))
    };
    specs.into_iter().map(instantiate).collect()
}

pub(crate) fn host_to_guest() -> Result<Group> {
    let (mut store, max) = plain("max")?;
    let unchecked = Subject::repeating("unchecked typed call", move || {
        max.call(&mut store, black_box((3, 4))).map(|ret| _ = black_box(ret))
    });

    let (mut store, max) = plain("max")?;
    let by_hand = Subject::repeating("checks written in Rust", move || {
        let (x, y) = black_box((3, 4));
        ensure!(x >= 0 && y >= 0, "precondition");
        let ret = max.call(&mut store, (x, y))?;
        ensure!(ret >= x && ret >= y, "postcondition");
        Ok(())
    });

    let (mut store, max) = plain("max")?;
    let [x_valid, y_valid, result_valid] =
        ["x >= 0", "y >= 0", "ret >= x && ret >= y"].map(|clause| Program::compile(clause).expect("it is CEL"));
    let functions = Context::default();
    let by_cel = Subject::repeating("the `cel` crate", move || {
        let ((x, y), mut scope) = (black_box((3, 4)), functions.new_inner_scope());
        scope.add_variable_from_value("x", i64::from(x));
        scope.add_variable_from_value("y", i64::from(y));
        ensure!(
            x_valid.execute(&scope)? == Value::Bool(true) && y_valid.execute(&scope)? == Value::Bool(true),
            "precondition"
        );
        scope.add_variable_from_value("ret", i64::from(max.call(&mut store, (x, y))?));
        ensure!(result_valid.execute(&scope)? == Value::Bool(true), "postcondition");
        Ok(())
    });

    let mut subjects = vec![unchecked, by_hand];
    subjects.extend(checked("max", |label, mut store, max| {
        Subject::repeating(label, move || max.call(&mut store, black_box((3, 4))).map(|ret| _ = black_box(ret)))
    })?);
    subjects.push(by_cel);
    Ok(Group { name: "host to guest", subjects })
}

pub(crate) fn guest_to_guest() -> Result<Group> {
    let (mut store, repeat) = plain("repeat")?;
    let mut subjects = vec![Subject::new("unchecked call", move |times| repeat.call(&mut store, times).map(drop))];
    subjects.extend(checked("repeat", |label, mut store, repeat| {
        Subject::new(label, move |times| repeat.call(&mut store, times).map(drop))
    })?);
    Ok(Group { name: "guest to guest", subjects })
}
