//! The small functions of `guest.c`, where the cost of a check shows most.

use crate::{Group, Subject};
use cel::{Context, Program, Value};
use proviso::{CheckedModule, CheckedTypedFunc, Spec};
use std::hint::black_box;
use wasmtime::error::Context as _;
use wasmtime::{Engine, Instance, Linker, Module, Result, Store, TypedFunc, WasmParams, ensure};

pub(crate) const MAX_SPEC: &str = include_str!("../../specs/max.toml");

fn guest() -> Result<Vec<u8>> {
    Ok(std::fs::read(std::env::var_os("GUEST").context("use benches/run")?)?)
}

fn plain<Params: WasmParams>(name: &str) -> Result<(Store<()>, TypedFunc<Params, i32>)> {
    let mut store = Store::new(&Engine::default(), ());
    let module = Module::new(store.engine(), guest()?)?;
    let function = Instance::new(&mut store, &module, &[])?.get_typed_func(&mut store, name)?;
    Ok((store, function))
}

/// The function `name` under a spec, compiled and interpreted. `arguments` must reach every property.
fn checked<Params: WasmParams + Copy + 'static>(
    spec: &str,
    (name, arguments): (&str, Params),
    subject: impl Fn(&'static str, Store<()>, CheckedTypedFunc<Params, i32>) -> Subject,
) -> Result<Vec<Subject>> {
    let spec = Spec::parse("bench", spec)?;
    let instantiate = |(label, spec): (&'static str, Spec)| {
        let engine = Engine::default();
        let (mut store, module) = (Store::new(&engine, ()), CheckedModule::new(&engine, guest()?, &spec)?);
        let function = module.instantiate(&mut store, &Linker::new(&engine))?.get_typed_func(&mut store, name)?;
        function.call(&mut store, arguments)?;
        ensure!(module.verdict().passed(), "the contract is not being checked: {}", module.verdict());
        Ok(subject(label, store, function))
    };
    [("Proviso", spec.clone()), ("Proviso, interpreted", spec.interpreted())].into_iter().map(instantiate).collect()
}

pub(crate) fn host_to_guest() -> Result<Group> {
    let (mut store, max) = plain("max_int")?;
    let unchecked = Subject::repeating("unchecked typed call", move || {
        max.call(&mut store, black_box((3, 4))).map(|ret| _ = black_box(ret))
    });

    let (mut store, max) = plain("max_int")?;
    let by_hand = Subject::repeating("checks written in Rust", move || {
        let (x, y) = black_box((3, 4));
        ensure!(x >= 0 && y >= 0, "precondition");
        let ret = max.call(&mut store, (x, y))?;
        ensure!(ret >= x && ret >= y, "postcondition");
        Ok(())
    });

    let (mut store, max) = plain("max_int")?;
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
    subjects.extend(checked(MAX_SPEC, ("max_int", (3, 4)), |label, mut store, max| {
        Subject::repeating(label, move || max.call(&mut store, black_box((3, 4))).map(|ret| _ = black_box(ret)))
    })?);
    subjects.push(by_cel);
    Ok(Group { name: "host to guest", subjects })
}

pub(crate) fn guest_to_guest() -> Result<Vec<Group>> {
    let on_bytes = |function: &str| {
        format!(
            "[functions.{function}]\nsignature = '(data: bytes) -> u32'\nargs.data = 'size(it) <= 4096'\nfn = 'ret <= size(data)'\nraises = []"
        )
    };
    let cases = [
        ("guest to guest, `max_int`", "repeat_max_int", MAX_SPEC.to_owned()),
        ("guest to guest, `note`", "repeat_note", on_bytes("note")),
        ("guest to guest, `shout`", "repeat_shout", on_bytes("shout")),
    ];
    let group = |(name, function, spec): (&'static str, &str, String)| {
        let (mut store, repeat) = plain(function)?;
        let mut subjects = vec![Subject::new("unchecked call", move |times| repeat.call(&mut store, times).map(drop))];
        subjects.extend(checked(&spec, (function, 1024u64), |label, mut store, repeat| {
            Subject::new(label, move |times| repeat.call(&mut store, times).map(drop))
        })?);
        Ok(Group { name, subjects })
    };
    cases.into_iter().map(group).collect()
}
