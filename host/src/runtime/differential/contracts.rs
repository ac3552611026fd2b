//! Whole contracts: compiled in our host, interpreted, and woven. The first two must agree on every result, message
//! and count, and the third on every result and count. `DIFFERENTIAL_CALLS` sets how many calls are made.

use super::contract_generator::{Generator, MEMORY_BYTES};
use super::{counted_ids, hosted, plan_of};
use crate::catalog::COUNT_EXPORT;
use crate::plan::Plan;
use crate::runtime::{CallMode, Observer, Violation, lock};
use crate::verdict::Recorder;
use crate::weave::{Mode, weave};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use wasmtime::{AsContextMut, Config, Engine, Instance, Linker, Module, Result, Store, ThrownException, Trap};

const CALLS_PER_GUEST: usize = 500;

type Calls = [(usize, [i32; 4])];
type Arguments = (i32, i32, i32, i32);

#[derive(Debug, PartialEq)]
enum Ending {
    Returned(i32),
    Threw,
    Trapped(Trap),
    Violated,
}

#[derive(Default)]
struct Seen {
    endings: Vec<Ending>,
    /// For each call.
    messages: Vec<Vec<String>>,
    /// By id, how often it was true and false.
    counts: BTreeMap<String, [u64; 2]>,
}

#[derive(Default)]
struct Messages(Mutex<Vec<String>>);

impl Observer for Messages {
    fn violation(&self, violation: &Violation) {
        lock(&self.0).push(format!("{}: {} {:?}", violation.property(), violation, violation.diagnostic.notes));
    }
}

fn ending(store: &mut Store<()>, outcome: Result<i32>) -> Ending {
    store.take_pending_exception();
    match outcome {
        Ok(result) => Ending::Returned(result),
        Err(error) if error.is::<Violation>() => Ending::Violated,
        Err(error) if error.is::<ThrownException>() => Ending::Threw,
        Err(error) => Ending::Trapped(*error.downcast_ref().unwrap_or_else(|| panic!("{error:?}"))),
    }
}

fn fill_memory(store: &mut Store<()>, instance: Instance) -> Result<()> {
    let text: Vec<_> = (0..MEMORY_BYTES).map(|at| if at == 500 { 0xff } else { b'a' + (at % 26) as u8 }).collect();
    Ok(instance.get_memory(&mut *store, "memory").expect("it is exported").write(store, 0, &text)?)
}

fn in_our_host(linker: &Linker<()>, plan: &Arc<Plan>, compiles: bool, calls: &Calls) -> Result<Seen> {
    let (mut store, recorder, messages) =
        (Store::new(linker.engine(), ()), Recorder::new(), Arc::new(Messages::default()));
    let checked = hosted(&mut store, linker, plan, compiles, plan.begin(&recorder, false)?, messages.clone())?;
    fill_memory(&mut store, checked.instance())?;
    let mut seen = Seen::default();
    for &(function, arguments) in calls {
        let function = checked.instance().get_typed_func::<Arguments, i32>(&mut store, &format!("f{function}"))?;
        let call = checked.begin_call(store.as_context_mut(), None)?;
        let outcome = function.call(&mut store, arguments.into());
        let outcome = checked.machine(store.as_context_mut(), CallMode::SYNC).end_call(call, outcome);
        seen.endings.push(ending(&mut store, outcome.map_err(Into::into)));
        seen.messages.push(std::mem::take(&mut lock(&messages.0)));
    }
    checked.machine(store.as_context_mut(), CallMode::SYNC).flush_counts()?;
    seen.counts =
        recorder.verdict().properties.into_iter().map(|it| (it.assertion.id, [it.trues, it.falses])).collect();
    Ok(seen)
}

/// In plain wasmtime. `None` if some of it cannot be woven.
fn woven(linker: &Linker<()>, plan: &Plan, calls: &Calls) -> Result<Option<Seen>> {
    let woven = weave(plan, Mode::Standalone).map_err(wasmtime::Error::from_anyhow)?;
    if !woven.omissions.is_empty() {
        return Ok(None);
    }
    let mut store = Store::new(linker.engine(), ());
    let instance = linker.instantiate(&mut store, &Module::new(linker.engine(), &woven.bytes)?)?;
    fill_memory(&mut store, instance)?;
    let mut seen = Seen::default();
    for &(function, arguments) in calls {
        let function = instance.get_typed_func::<Arguments, i32>(&mut store, &format!("f{function}"))?;
        let outcome = function.call(&mut store, arguments.into());
        seen.endings.push(ending(&mut store, outcome));
    }
    let count = instance.get_typed_func::<u32, f64>(&mut store, COUNT_EXPORT)?;
    for (first, id) in (0..).step_by(2).zip(counted_ids(&woven.bytes)?) {
        seen.counts.insert(id, [count.call(&mut store, first)? as u64, count.call(&mut store, first + 1)? as u64]);
    }
    Ok(Some(seen))
}

/// Gives how many violations there were, and whether the guest could be woven.
fn compare_one_guest(linker: &Linker<()>, seed: u64) -> Result<(usize, bool)> {
    let mut generator = Generator::new(seed);
    let (guest, spec) = (generator.guest(), generator.spec());
    let calls: Vec<_> = (0..CALLS_PER_GUEST).map(|_| generator.call()).collect();
    let (plan, case) =
        (plan_of(&wat::parse_str(&guest)?, &spec), format!("seed {seed}\n{}\n{spec}", guest.replace("nop ", "")));

    let (compiled, interpreted) =
        (in_our_host(linker, &plan, true, &calls)?, in_our_host(linker, &plan, false, &calls)?);
    for (index, call) in calls.iter().enumerate() {
        assert_eq!(compiled.messages[index], interpreted.messages[index], "call {index}, {call:?}, of {case}");
        assert_eq!(compiled.endings[index], interpreted.endings[index], "call {index}, {call:?}, of {case}");
    }
    assert_eq!(compiled.counts, interpreted.counts, "{case}");
    let violations = interpreted.messages.iter().map(Vec::len).sum();

    let Some(woven) = woven(linker, &plan, &calls)? else { return Ok((violations, false)) };
    for (index, (own, wanted)) in woven.endings.iter().zip(&interpreted.endings).enumerate() {
        let is_alike = own == wanted || matches!((own, wanted), (Ending::Trapped(_), Ending::Violated));
        assert!(is_alike, "woven {own:?}, interpreted {wanted:?}: call {index}, {:?}, of {case}", calls[index]);
    }
    // A woven clause stops a call with a trap, which the calls around it cannot tell from the guest's own.
    let stops = interpreted.endings.iter().filter(|ending| **ending == Ending::Violated).count() as u64;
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
    Ok((violations, true))
}

#[test]
fn whole_contracts_agree() -> Result<()> {
    let calls: usize = std::env::var("DIFFERENTIAL_CALLS").map_or(Ok(40_000), |calls| calls.parse())?;
    let mut linker = Linker::new(&Engine::new(Config::new().wasm_exceptions(true))?);
    linker.func_wrap("env", "echo", |a: i32, d: i32, _: i32, _: i32| a.wrapping_add(d))?;
    let (guests, mut violations, mut woven) = (calls.div_ceil(CALLS_PER_GUEST), 0, 0);
    for seed in 0..guests {
        let (more, is_woven) = compare_one_guest(&linker, seed as u64)?;
        (violations, woven) = (violations + more, woven + usize::from(is_woven));
    }
    println!("{calls} calls of {guests} guests, {woven} of them woven too: {violations} violations");
    assert!((calls / 20..calls).contains(&violations) && woven >= guests / 2, "{violations} violations, {woven} woven");
    Ok(())
}
