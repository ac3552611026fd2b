//! Whole contracts: compiled in our host, interpreted, and woven. The first two must agree on every result, message
//! and count, and the third on every result and count. `DIFFERENTIAL_CALLS` sets how many calls are made.

use super::contract_generator::{Generator, MEMORY_BYTES};
use super::{COUNT_EXPORT, SPEC_NAME, counted_ids, weave};
use proviso::{CheckedModule, Decision, Spec, Violation};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::mpsc::channel;
use wasmtime::{Config, Engine, Linker, Memory, Module, Result, Store, ThrownException, Trap};

const CALLS_PER_GUEST: usize = 500;

type Calls = [(usize, [i32; 4])];
type Arguments = (i32, i32, i32, i32);

#[derive(Debug, PartialEq)]
enum Ending {
    Returned(i32),
    Threw,
    Trapped(Trap),
    Violated(String),
}

#[derive(Default)]
struct Seen {
    endings: Vec<Ending>,
    /// For each call.
    messages: Vec<Vec<String>>,
    /// By id, how often it was true and false.
    counts: BTreeMap<String, [u64; 2]>,
    /// By id, the first message. Of a waived property, a host is given no other.
    first_failures: BTreeMap<String, Value>,
    /// The true hits that the host heard of only at the end.
    unseen_hits: u64,
}

fn ending(store: &mut Store<()>, outcome: Result<i32>) -> Ending {
    store.take_pending_exception();
    match outcome {
        Ok(result) => Ending::Returned(result),
        Err(error) if error.is::<Violation>() => Ending::Violated(error.root_cause().to_string()),
        Err(error) if error.is::<ThrownException>() => Ending::Threw,
        Err(error) => Ending::Trapped(*error.downcast_ref().unwrap_or_else(|| panic!("{error:?}"))),
    }
}

fn fill_memory(store: &mut Store<()>, memory: Option<Memory>) -> Result<()> {
    let text: Vec<_> = (0..MEMORY_BYTES).map(|at| if at == 500 { 0xff } else { b'a' + (at % 26) as u8 }).collect();
    Ok(memory.expect("it is exported").write(store, 0, &text)?)
}

/// What the spec's `on_error` says, which a callback has to say in its place.
fn decision(spec: &toml::Table, violation: &Violation) -> Decision {
    // `record` does not cover steps.
    if violation.property().ends_with(": before") || violation.property().ends_with(": after") {
        return Decision::Stop;
    }
    let contract = match violation.function().strip_prefix("import ") {
        Some(import) => &spec["imports"][import],
        None => &spec["functions"][violation.function()],
    };
    match contract.get("on_error").unwrap_or(&spec["on_error"]).as_str() {
        Some("record") => Decision::Continue,
        _ => Decision::Stop,
    }
}

fn properties(module: &CheckedModule) -> Vec<Value> {
    let mut report: Value = serde_json::from_str(&module.verdict().to_json()).unwrap();
    serde_json::from_value(report["properties"].take()).unwrap()
}

fn in_our_host(linker: &Linker<()>, guest: &[u8], text: &str, compiles: bool, calls: &Calls) -> Result<Seen> {
    let (spec, table) = (Spec::parse(SPEC_NAME, text)?, text.parse()?);
    let (mut store, (sender, messages)) = (Store::new(linker.engine(), ()), channel());
    let module = CheckedModule::new(linker.engine(), guest, &if compiles { spec } else { spec.interpreted() })?;
    let module = module.on_error(move |violation| {
        sender
            .send(format!("{}: {violation} ({}, {:?})", violation.property(), violation.reason(), violation.blame()))
            .unwrap();
        decision(&table, violation)
    });
    let instance = module.instantiate(&mut store, linker)?;
    let memory = instance.get_memory(&mut store, "memory");
    fill_memory(&mut store, memory)?;
    let mut seen = Seen::default();
    for &(function, arguments) in calls {
        let function = instance.get_typed_func::<Arguments, i32>(&mut store, &format!("f{function}"))?;
        let outcome = function.call(&mut store, arguments.into());
        seen.endings.push(ending(&mut store, outcome));
        seen.messages.push(messages.try_iter().collect());
    }
    let before = properties(&module);
    instance.flush_counts(&mut store)?;
    for (before, after) in before.iter().zip(properties(&module)) {
        let id = after["id"].as_str().unwrap().to_owned();
        let counts = ["true", "false"].map(|side| after["counts"][side].as_u64().unwrap());
        seen.unseen_hits += counts[0] - before["counts"]["true"].as_u64().unwrap();
        seen.first_failures.insert(id.clone(), after["first_failure"]["details"]["message"].clone());
        seen.counts.insert(id, counts);
    }
    Ok(seen)
}

/// In plain wasmtime. `None` if some of it cannot be woven.
fn woven(linker: &Linker<()>, guest: &[u8], spec: &str, calls: &Calls) -> Result<Option<Seen>> {
    let Ok(woven) = weave(guest, spec) else { return Ok(None) };
    let mut store = Store::new(linker.engine(), ());
    let instance = linker.instantiate(&mut store, &Module::new(linker.engine(), &woven)?)?;
    let memory = instance.get_memory(&mut store, "memory");
    fill_memory(&mut store, memory)?;
    let mut seen = Seen::default();
    for &(function, arguments) in calls {
        let function = instance.get_typed_func::<Arguments, i32>(&mut store, &format!("f{function}"))?;
        let outcome = function.call(&mut store, arguments.into());
        seen.endings.push(ending(&mut store, outcome));
    }
    let count = instance.get_typed_func::<u32, f64>(&mut store, COUNT_EXPORT)?;
    for (first, id) in (0..).step_by(2).zip(counted_ids(&woven)) {
        seen.counts.insert(id, [count.call(&mut store, first)? as u64, count.call(&mut store, first + 1)? as u64]);
    }
    Ok(Some(seen))
}

/// What shows that the comparison was worth making.
#[derive(Debug, Default)]
struct Totals {
    violations: usize,
    woven_guests: usize,
    true_hits: u64,
    compiled_hits: u64,
}

fn compare_one_guest(linker: &Linker<()>, seed: u64, totals: &mut Totals) -> Result<()> {
    let mut generator = Generator::new(seed);
    let (guest, spec) = (generator.guest(), generator.spec());
    let calls: Vec<_> = (0..CALLS_PER_GUEST).map(|_| generator.call()).collect();
    let (wasm, case) = (wat::parse_str(&guest)?, format!("seed {seed}\n{}\n{spec}", guest.replace("nop ", "")));

    let compiled = in_our_host(linker, &wasm, &spec, true, &calls)?;
    let interpreted = in_our_host(linker, &wasm, &spec, false, &calls)?;
    for (index, call) in calls.iter().enumerate() {
        assert_eq!(compiled.messages[index], interpreted.messages[index], "call {index}, {call:?}, of {case}");
        assert_eq!(compiled.endings[index], interpreted.endings[index], "call {index}, {call:?}, of {case}");
    }
    assert_eq!(compiled.counts, interpreted.counts, "{case}");
    assert_eq!(compiled.first_failures, interpreted.first_failures, "{case}");
    totals.violations += interpreted.messages.iter().map(Vec::len).sum::<usize>();
    totals.true_hits += compiled.counts.values().map(|[held, _]| held).sum::<u64>();
    totals.compiled_hits += compiled.unseen_hits;

    let Some(woven) = woven(linker, &wasm, &spec, &calls)? else { return Ok(()) };
    totals.woven_guests += 1;
    for (index, (own, wanted)) in woven.endings.iter().zip(&interpreted.endings).enumerate() {
        let is_alike = own == wanted || matches!((own, wanted), (Ending::Trapped(_), Ending::Violated(_)));
        assert!(is_alike, "woven {own:?}, interpreted {wanted:?}: call {index}, {:?}, of {case}", calls[index]);
    }
    // A woven clause stops a call with a trap, which the calls around it cannot tell from the guest's own.
    let stops = interpreted.endings.iter().filter(|ending| matches!(ending, Ending::Violated(_))).count() as u64;
    for (id, &[held, broken]) in &interpreted.counts {
        let own = woven.counts.get(id).unwrap_or_else(|| panic!("`{id}` is not counted: {case}"));
        let slack = if id.ends_with(": raises") { 4 * stops } else { 0 };
        // Before a tail call, a result that cannot be mistyped is counted as if it had come.
        let is_early = guest.contains("return_call") && id.ends_with(": type.ret") && own[0] > held;
        assert!(
            (own[0] == held || is_early) && (broken..=broken + slack).contains(&own[1]),
            "`{id}` is {own:?}, not {:?}: {case}",
            [held, broken]
        );
    }
    Ok(())
}

#[test]
fn whole_contracts_agree() -> Result<()> {
    let calls: usize = std::env::var("DIFFERENTIAL_CALLS").map_or(Ok(40_000), |calls| calls.parse())?;
    let mut linker = Linker::new(&Engine::new(Config::new().wasm_exceptions(true))?);
    linker.func_wrap("env", "echo", |a: i32, d: i32, _: i32, _: i32| a.wrapping_add(d))?;
    let (guests, mut totals) = (calls.div_ceil(CALLS_PER_GUEST), Totals::default());
    for seed in 0..guests {
        compare_one_guest(&linker, seed as u64, &mut totals)?;
    }
    println!("{calls} calls of {guests} guests: {totals:?}");
    assert!((calls / 20..calls).contains(&totals.violations), "{totals:?}");
    assert!(totals.woven_guests >= guests / 2 && totals.compiled_hits >= totals.true_hits / 4, "{totals:?}");
    Ok(())
}
