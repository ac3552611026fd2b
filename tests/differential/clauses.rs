//! Compiled clauses against the evaluator, on generated clauses and inputs.
//!
//! The module is woven standalone, where no evaluator is there to correct a false. Each clause is tried
//! plain and negated, which tells false from having no value. `DIFFERENTIAL_CALLS` sets how many pairs run.

use super::clause_generator::{Generator, Input, SIGNATURE};
use super::{COUNT_EXPORT, SPEC_NAME, counted_ids, weave};
use proviso::{CheckedModule, Spec, Violation};
use wasmtime::{Engine, Instance, Linker, Module, Store, Val};

const CLAUSES_PER_MODULE: usize = 100;
const INPUTS_PER_CLAUSE: usize = 100;

fn guest_and_spec(clauses: &[String], is_memory64: bool) -> (String, String) {
    let address = if is_memory64 { "i64" } else { "i32" };
    let function = |name: String| {
        format!("(func (export {name:?}) (param i32 i32 i64 i64 f64 f32 i32 {address} {address} {address}))")
    };
    let functions: String = (0..2 * clauses.len()).map(|n| function(format!("f{n}"))).collect();
    let guest = format!(
        r#"(module (memory (export "memory") {address} 1) (global (export "g") i64 (i64.const -5000000000)) {functions})"#
    );
    let both_ways = clauses.iter().flat_map(|clause| [clause.clone(), format!("!({clause})")]);
    let contract = |(n, clause)| format!("[functions.f{n}]\nsignature = '{SIGNATURE}'\nrequires = '''{clause} '''\n");
    (guest, both_ways.enumerate().map(contract).collect())
}

/// How many pairs were true, false, and without a value.
fn compare_one_module(engine: &Engine, seed: u64) -> wasmtime::Result<[usize; 3]> {
    let (mut generator, is_memory64) = (Generator::new(seed), seed % 4 == 3);
    let clauses: Vec<_> = (0..CLAUSES_PER_MODULE).map(|_| generator.clause()).collect();
    let (guest, spec) = guest_and_spec(&clauses, is_memory64);
    let guest = wat::parse_str(guest)?;
    let woven = weave(&guest, &format!("on_error = 'record'\n{spec}")).expect("the generator makes only what compiles");
    let mut store = Store::new(engine, ());
    let standalone = Instance::new(&mut store, &Module::new(engine, &woven)?, &[])?;
    let count = standalone.get_typed_func::<u32, f64>(&mut store, COUNT_EXPORT)?;
    let counted = counted_ids(&woven);

    let module = CheckedModule::new(engine, &guest, &Spec::parse(SPEC_NAME, &spec)?.interpreted())?;
    let interpreted = module.instantiate(&mut store, &Linker::new(engine))?;
    let content = generator.memory();
    for memory in [standalone.get_memory(&mut store, "memory"), interpreted.get_memory(&mut store, "memory")] {
        memory.expect("it is exported").write(&mut store, 0, &content)?;
    }

    let mut outcomes = [0; 3];
    for (first, text) in (0..).step_by(2).zip(&clauses) {
        let probes = [first, first + 1].map(|n| {
            let (name, id) = (format!("f{n}"), format!("{SPEC_NAME}/f{n}: requires"));
            let counter = 2 * counted.iter().position(|counted| *counted == id).expect("it is counted") as u32;
            (standalone.get_func(&mut store, &name).unwrap(), counter, interpreted.get_func(&mut store, &name).unwrap())
        });
        for _ in 0..INPUTS_PER_CLAUSE {
            let input = generator.input();
            let (arguments, mut compiled, mut evaluated) = (input.core(is_memory64), Vec::new(), Vec::new());
            for (woven, counter, checked) in &probes {
                let before = count.call(&mut store, *counter)?;
                woven.call(&mut store, &arguments, &mut [])?;
                compiled.push(count.call(&mut store, *counter)? > before);
                // The negation of what is true is false, and a violation is slow to describe.
                let holds = evaluated != [true]
                    && match checked.call(&mut store, &arguments, &mut []) {
                        Err(error) if error.is::<Violation>() => false,
                        outcome => outcome.map(|()| true)?,
                    };
                evaluated.push(holds);
            }
            assert_eq!(compiled, evaluated, "seed {seed}: `{text}` on {input:?}");
            outcomes[evaluated.iter().position(|&holds| holds).unwrap_or(2)] += 1;
        }
    }
    Ok(outcomes)
}

impl Input {
    fn core(&self, is_memory64: bool) -> Vec<Val> {
        let address = |n: u64| if is_memory64 { Val::I64(n as i64) } else { Val::I32(n as i32) };
        let numbers = [
            Val::I32(self.a),
            Val::I32(self.b as i32),
            Val::I64(self.c),
            Val::I64(self.d as i64),
            self.x.into(),
            self.y.into(),
            Val::I32(self.flag.into()),
        ];
        numbers
            .into_iter()
            .chain([self.p.into(), self.data.start as u64, self.data.len() as u64].map(address))
            .collect()
    }
}

#[test]
fn compiled_and_interpreted_clauses_agree() -> wasmtime::Result<()> {
    let pairs: usize = std::env::var("DIFFERENTIAL_CALLS").map_or(Ok(80_000), |pairs| pairs.parse())?;
    let (engine, mut totals) = (Engine::default(), [0; 3]);
    for seed in 0..pairs.div_ceil(CLAUSES_PER_MODULE * INPUTS_PER_CLAUSE) {
        totals.iter_mut().zip(compare_one_module(&engine, seed as u64)?).for_each(|(total, more)| *total += more);
    }
    println!("true, false and with no value: {totals:?}");
    assert!(totals.iter().all(|&total| total > pairs / 10), "each outcome is common: {totals:?}");
    Ok(())
}
