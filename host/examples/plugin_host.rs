//! A host that holds its plugins to one spec, collects what they get wrong, and goes on.

use std::sync::mpsc;

use proviso::{CheckedModule, Decision, Spec};
use wasmtime::{Engine, Linker, Result, Store};

const SPEC: &str = r#"
[functions.discount]
signature = "(price: s32) -> s32"
fn = "ret >= 0 && ret <= price"
"#;

const PLUGINS: [(&str, &str); 2] =
    [("half off", "(i32.div_s (local.get 0) (i32.const 2))"), ("ten off", "(i32.sub (local.get 0) (i32.const 10))")];

pub fn main() -> Result<()> {
    let engine = Engine::default();
    let spec = Spec::parse("pricing", SPEC)?;
    let (sender, violations) = mpsc::channel();

    for (name, body) in PLUGINS {
        let wasm = format!(r#"(module (func (export "discount") (param i32) (result i32) {body}))"#);
        let sender = sender.clone();
        let plugin = CheckedModule::new(&engine, wasm, &spec)?.on_error(move |violation| {
            _ = sender.send((name, violation.clone()));
            Decision::Continue
        });
        let mut store = Store::new(&engine, ());
        let instance = plugin.instantiate(&mut store, &Linker::new(&engine))?;
        let discount = instance.get_typed_func::<i32, i32>(&mut store, "discount")?;
        for price in [4, 8, 100] {
            println!("{name}: {price} becomes {}", discount.call(&mut store, price)?);
        }
        println!("{name} kept its contract: {}", plugin.verdict().passed());
    }

    let violations: Vec<_> = violations.try_iter().collect();
    for (name, violation) in &violations {
        println!("{name}: {violation}");
    }
    assert_eq!(violations.iter().map(|(name, _)| *name).collect::<Vec<_>>(), ["ten off", "ten off"]);
    Ok(())
}
