//! Values of random WIT types pass unchanged through a checked export and a checked import.

mod generate;
mod guest;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proviso::component::CheckedComponent;
use proviso_tests::{Folder, Ran};
use wasmtime::component::{Linker, Val};
use wasmtime::{Engine, Store};

use crate::library::support::spec;
use generate::{Ty, literal, typed_values};

const RULES: &str = "functions.echo.fn = 'ret == old(v)'\nimports.mirror.fn = 'ret == v && v == outer.echo.v'\n";

fn through_the_library(guest: &str, interface: Option<&str>, values: &[Val]) -> wasmtime::Result<()> {
    let engine = Engine::default();
    let mut linker = Linker::<Vec<Val>>::new(&engine);
    let mut host = interface.into_iter().try_fold(linker.root(), |root, name| root.into_instance(name))?;
    host.func_new("mirror", |mut store, _, arguments, results| {
        store.data_mut().extend_from_slice(arguments);
        results.clone_from_slice(arguments);
        Ok(())
    })?;
    // The host's own function is reached through a forwarder, and a stub through the evaluator's values.
    for (stub, seen) in [("", values), ("imports.mirror.stub = 'return v'", &[])] {
        let component = CheckedComponent::new(&engine, guest, &spec(&format!("{RULES}{stub}")))?;
        let mut store = Store::new(&engine, Vec::new());
        let echo = component.instantiate(&mut store, &linker)?.get_func(&mut store, "echo").unwrap();
        for value in values {
            let mut result = [Val::Bool(false)];
            echo.call(&mut store, std::slice::from_ref(value), &mut result)?;
            assert_eq!(&result[0], value);
        }
        assert_eq!(store.data(), seen);
        assert!(component.verdict().passed());
    }
    Ok(())
}

/// What `proviso run` prints can be typed in again, and is the value that was given.
fn through_steps(guest: &str, ty: &Ty, values: &[Val]) {
    let folder = Folder::new();
    folder.write("g.wat", guest).write("g.toml", format!("{RULES}imports.mirror.stub = 'return v'"));
    let run = |steps: Vec<String>| {
        let mut command = folder.command("run g.wat --spec g.toml");
        Ran::of(command.args(steps.iter().flat_map(|step| ["--invoke", step]))).exits(0).stdout
    };
    let literals: Vec<_> = values.iter().map(|value| literal(ty, value)).collect();
    let printed = run(literals.iter().map(|literal| format!("echo({literal})")).collect());
    assert_eq!(printed.lines().count(), values.len());
    run(printed.lines().zip(&literals).map(|(printed, given)| format!("expect echo({printed}) == {given}")).collect());
}

proptest! {
    #![proptest_config(Config {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 100, ..Config::default()
    })]

    #[test]
    fn values_of_random_types_pass_unchanged((ty, values) in typed_values(), is_in_interface: bool) {
        let interface = is_in_interface.then_some("test:values/host");
        let guest = guest::echo(&ty, interface);
        through_the_library(&guest, interface, &values).unwrap();
        through_steps(&guest, &ty, &values);
    }
}
