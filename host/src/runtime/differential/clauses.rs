//! Compiled clauses against the evaluator, on generated clauses and inputs.
//!
//! The module is woven standalone, where no evaluator is there to correct a false. Each clause is tried
//! plain and negated, which tells false from having no value. `DIFFERENTIAL_CALLS` sets how many pairs run.

use super::clause_generator::{Generator, Input, MEMORY_BYTES, SIGNATURE};
use super::{counted_ids, hosted, plan_of};
use crate::catalog::COUNT_EXPORT;
use crate::expr::Value;
use crate::expr::eval::{Evaluator, Machine, Stop};
use crate::plan::{Clause, Contract, Plan};
use crate::runtime::{CallMode, Observer};
use crate::verdict::RunRecorder;
use crate::weave::{Mode, weave};
use std::sync::Arc;
use wasmtime::{AsContextMut, Engine, Instance, Linker, Module, Store, Val};

const CLAUSES_PER_MODULE: usize = 100;
const INPUTS_PER_CLAUSE: usize = 100;

struct Unobserved;

impl Observer for Unobserved {}

fn plan(clauses: &[String], is_memory64: bool) -> Arc<Plan> {
    let address = if is_memory64 { "i64" } else { "i32" };
    let function = |name: String| {
        format!("(func (export {name:?}) (param i32 i32 i64 i64 f64 f32 i32 {address} {address} {address}))")
    };
    let functions: String = (0..2 * clauses.len()).map(|n| function(format!("f{n}"))).collect();
    let guest = format!(
        r#"(module (memory (export "memory") {address} 1) (global (export "g") i64 (i64.const -5000000000)) {functions})"#
    );
    let both_ways = clauses.iter().flat_map(|clause| [clause.clone(), format!("!({clause})")]);
    let contract = |(n, clause)| {
        format!("[functions.f{n}]\non_error = 'record'\nsignature = '{SIGNATURE}'\nrequires = '''{clause} '''\n")
    };
    plan_of(guest.as_bytes(), &both_ways.enumerate().map(contract).collect::<String>())
}

fn clause_of(contract: &Contract) -> &Clause {
    contract.checks.preconditions().next().expect("each has one")
}

/// How many pairs were false, true, and without a value.
fn compare_one_module(engine: &Engine, seed: u64) -> wasmtime::Result<[usize; 3]> {
    let (mut generator, is_memory64) = (Generator::new(seed), seed % 4 == 3);
    let clauses: Vec<_> = (0..CLAUSES_PER_MODULE).map(|_| generator.clause()).collect();
    let plan = plan(&clauses, is_memory64);
    let woven = weave(&plan, Mode::Standalone).map_err(wasmtime::Error::from_anyhow)?;
    let omitted: Vec<_> = woven.omissions.iter().map(|omission| &omission.why).collect();
    assert!(omitted.is_empty(), "the generator makes only what compiles: {omitted:#?}");
    let mut store = Store::new(engine, ());
    let standalone = Instance::new(&mut store, &Module::new(engine, &woven.bytes)?, &[])?;
    let count = standalone.get_typed_func::<u32, f64>(&mut store, COUNT_EXPORT)?;
    let counted = counted_ids(&woven.bytes)?;

    let checked = hosted(&mut store, &Linker::new(engine), &plan, false, RunRecorder::trial(), Arc::new(Unobserved))?;
    let instance = checked.instance();
    let content = generator.memory();
    [standalone, instance].into_iter().try_for_each(|instance| {
        instance.get_memory(&mut store, "memory").expect("it is exported").write(&mut store, 0, &content)
    })?;

    let mut outcomes = [0; 3];
    for (contracts @ [contract, _], text) in plan.contracts.raw.as_chunks().0.iter().zip(&clauses) {
        let probes = contracts.each_ref().map(|contract| {
            let id = &plan.properties[clause_of(contract).property].assertion.id;
            let counter = 2 * counted.iter().position(|counted| counted == id).expect("it is counted") as u32;
            (standalone.get_func(&mut store, &contract.label).expect("it is exported"), counter)
        });
        for _ in 0..INPUTS_PER_CLAUSE {
            let input = generator.input();
            let mut compiled = Vec::new();
            for (function, counter) in probes {
                let before = count.call(&mut store, counter)?;
                function.call(&mut store, &input.core(is_memory64), &mut [])?;
                compiled.push(count.call(&mut store, counter)? > before);
            }

            let mut machine = checked.machine(store.as_context_mut(), CallMode::SYNC);
            let mut slots = input.slots(&machine.memory()[..MEMORY_BYTES]);
            slots.resize(contract.slots, Value::Nothing);
            let evaluated = match Evaluator::new(&mut machine, &mut slots).truth(&clause_of(contract).node) {
                Err(Stop::NoValue(_)) => None,
                other => Some(other?),
            };
            assert_eq!(
                compiled,
                [evaluated == Some(true), evaluated == Some(false)],
                "seed {seed}: `{text}` on {input:?}"
            );
            outcomes[evaluated.map_or(2, usize::from)] += 1;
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

    fn slots(&self, memory: &[u8]) -> Vec<Value> {
        let integers = [self.a.into(), self.b.into(), self.c.into(), self.d.into()].map(Value::Int);
        let rest =
            [Value::Double(self.x), Value::Double(self.y.into()), Value::Bool(self.flag), Value::Int(self.p.into())];
        integers
            .into_iter()
            .chain(rest)
            .chain([Value::Bytes(memory[self.data.clone()].into()), Value::Int(self.data.start as i128)])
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
    println!("false, true and with no value: {totals:?}");
    assert!(totals.iter().all(|&total| total > pairs / 10), "each outcome is common: {totals:?}");
    Ok(())
}
