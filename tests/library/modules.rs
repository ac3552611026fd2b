//! Core modules in a synchronous store.

use std::sync::{Arc, Mutex};

use proviso::{Blame, CheckedModule, Decision};
use wasmtime::{Engine, Result, Store, Trap, Val};

use crate::library::support::*;

#[test]
fn a_violation_says_what_broke_and_who_is_to_blame() -> Result<()> {
    let engine = Engine::default();
    let (module, mut store) = (till_module(&engine), Store::new(&engine, ()));
    let instance = module.instantiate(&mut store, &module_linker(&engine))?;
    assert!(!module.verdict().passed());
    let buy = instance.get_typed_func::<i32, i32>(&mut store, "buy")?;
    assert_eq!(buy.call(&mut store, 2)?, 20);
    assert!(module.verdict().passed());

    let refused = violation(buy.call(&mut store, -1));
    assert_eq!((refused.function(), refused.property()), ("buy", "till/buy: args.item"));
    assert_eq!(refused.arguments().collect::<Vec<_>>(), [("item", "-1".to_owned())]);
    assert_eq!((refused.blame(), refused.result()), (Blame::Caller, None));
    assert_eq!(refused.reason(), "-1 is not greater or equal to 0");

    let wrong = violation(buy.call(&mut store, OVERCHARGED));
    assert_eq!((wrong.property(), wrong.blame(), wrong.result()), ("till/buy: fn", Blame::Callee, Some("70".into())));
    assert_eq!(violation(buy.call(&mut store, FREE)).property(), "till/import env.price: ret");
    assert_eq!(violation(buy.call(&mut store, 100)).blame(), Blame::Guest);

    let split = instance.get_func(&mut store, "split").unwrap();
    let mut share = [Val::I32(0)];
    assert_eq!(violation(split.call(&mut store, &[Val::I32(0)], &mut share)).property(), "till/split: raises");
    assert_eq!(module.verdict().failed().count(), 5);
    Ok(())
}

#[test]
fn the_callback_decides_whether_a_call_goes_on() -> Result<()> {
    let engine = Engine::default();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let module = till_module(&engine).on_error(move |violation| {
        log.lock().unwrap().push(violation.property().to_owned());
        if violation.blame() == Blame::Caller { Decision::Stop } else { Decision::Continue }
    });
    let mut store = Store::new(&engine, ());
    let instance = module.instantiate(&mut store, &module_linker(&engine))?;
    let buy = instance.get_typed_func::<i32, i32>(&mut store, "buy")?;

    assert_eq!(buy.call(&mut store, OVERCHARGED)?, 70);
    violation(buy.call(&mut store, -1));
    let error = instance.get_typed_func::<i32, i32>(&mut store, "split")?.call(&mut store, 0).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::IntegerDivisionByZero));
    assert_eq!(*seen.lock().unwrap(), ["till/buy: fn", "till/buy: args.item", "till/split: raises"]);
    assert_eq!(module.verdict().failed().count(), 3);
    Ok(())
}

#[test]
fn a_spec_or_a_guest_that_does_not_fit_is_an_error() {
    let engine = Engine::default();
    let misspelt = CheckedModule::new(&engine, include_str!("guests/till.wat"), &spec("[functions.bye]"));
    assert!(refusal(misspelt).contains("bye"));
    assert!(refusal(CheckedModule::new(&engine, "(component)", &spec(""))).contains("CheckedComponent"));
}

#[test]
fn a_step_that_fails_stays_in_the_verdict() -> Result<()> {
    let (engine, guest) =
        (Engine::default(), r#"(module (func (export "id") (param i32) (result i32) (local.get 0)))"#);
    let module = CheckedModule::new(&engine, guest, &spec("functions.id.after = 'expect ret != 3'"))?;
    let mut store = Store::new(&engine, ());
    let id = module.instantiate(&mut store, &module_linker(&engine))?.get_typed_func::<i32, i32>(&mut store, "id")?;
    assert_eq!(id.call(&mut store, 2)?, 2);
    assert!(module.verdict().passed());
    assert!(violation(id.call(&mut store, 3)).to_string().contains("expect failed"));
    assert!(!module.verdict().passed());
    Ok(())
}

#[test]
fn a_spec_gives_an_imported_global_its_value() -> Result<()> {
    let guest = r#"(module (import "env" "top" (global i32)) (func (export "top") (result i32) (global.get 0)))"#;
    let engine = Engine::default();
    let (mut store, linker) = (Store::new(&engine, ()), module_linker(&engine));
    let module = CheckedModule::new(&engine, guest, &spec("globals.'env.top' = 7"))?;
    let top = module.instantiate(&mut store, &linker)?.get_typed_func::<(), i32>(&mut store, "top")?;
    assert_eq!(top.call(&mut store, ())?, 7);
    assert!(refusal(CheckedModule::new(&engine, guest, &spec(""))?.instantiate(&mut store, &linker)).contains("top"));
    Ok(())
}

#[test]
fn a_shared_memory_is_refused_where_the_embedder_could_have_threads() -> Result<()> {
    let engine = Engine::default();
    let imported = r#"(module (import "env" "memory" (memory 1 1 shared)))"#;
    assert!(refusal(CheckedModule::new(&engine, imported, &spec(""))).contains("imports a shared memory"));

    let mut store = Store::new(&engine, ());
    let own = CheckedModule::new(&engine, r#"(module (memory (export "memory") 1 1 shared))"#, &spec(""))?;
    assert!(own.instantiate(&mut store, &module_linker(&engine))?.get_memory(&mut store, "memory").is_some());
    Ok(())
}

#[test]
fn start_cannot_give_input_to_the_embedder_s_wasi() -> Result<()> {
    let engine = Engine::default();
    let rules = spec(r#"setup = "start({'stdin': 'a'})""#);
    let module = CheckedModule::new(&engine, r#"(module (func (export "_start")))"#, &rules)?;
    let outcome = module.instantiate(Store::new(&engine, ()), &module_linker(&engine));
    assert!(refusal(outcome).contains("cannot give input"));
    Ok(())
}
