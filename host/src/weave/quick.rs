//! The wrapper of a contract that compiles whole. While all holds, the host hears nothing of its calls.
//!
//! It counts them in globals. A counter is 0 until the host has seen such a hit itself, so each
//! property's first hit is logged when it happens. Whatever is false, or a first, is handed to the host
//! by a tail call, so the evaluator alone decides what is reported.

use super::additions::Extra;
use super::compile::{Compiled, Core, Emitter, Label, Unsupported};
use super::framed::check_compilable;
use super::inline::Target;
use super::routes::Routes;
use super::{Added, Counter};
use crate::plan::{Clause, Contract};
use crate::spec::ValueType;
use wasm_encoder::ValType::{I32, I64};

/// A function can take 1,000 parameters, and the host notes the outcomes of `sometimes` in 64 bits.
const MOST_KEPT: usize = 900;
const MOST_SOMETIMES: usize = 64;

/// Why a contract needs the host to keep a record of each call, if it does.
fn check_frameless(emitter: &Emitter, contract: &Contract) -> Compiled<()> {
    let signature = contract.layout.signature();
    let can_fail_later = !contract.postconditions.is_empty()
        || !contract.sometimes.is_empty()
        || !signature.results.iter().all(|ty| ty.takes_any_bits());
    let obstacles = [
        (contract.raises.is_some(), "`raises` needs the host to follow each call"),
        (contract.ends_at_exit, "a command may exit instead of returning"),
        (contract.is_watched, "`outer` needs the host to follow each call"),
        (!contract.before.is_empty() || !contract.after.is_empty(), "`before` and `after` run on the host"),
        (
            can_fail_later && signature.parameter_types().any(ValueType::is_buffer),
            "a message shows a buffer as it was at entry",
        ),
        (emitter.plan.module().has_tail_calls, "the guest makes tail calls"),
        (contract.sometimes.len() > MOST_SOMETIMES, "there are too many `sometimes`"),
        (
            2 * (signature.parameters.len() + signature.results.len() + contract.olds.len()) > MOST_KEPT,
            "it has too many values",
        ),
    ];
    obstacles.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, why)| Err(Unsupported(why.to_owned())))
}

/// What each of a quick wrapper's counters counts: its entries, its exits, then each `sometimes` false and true.
pub(super) fn counters(contract: &Contract) -> Vec<Counter> {
    let properties = |clauses: &[Clause]| clauses.iter().map(|clause| clause.property).collect::<Vec<_>>();
    let entered = contract.parameter_checks.iter().flatten().copied().chain(properties(&contract.preconditions));
    let left = contract.result_check.into_iter().chain(properties(&contract.postconditions));
    let sometimes = contract
        .sometimes
        .iter()
        .flat_map(|clause| [false, true].map(|condition| Counter { properties: vec![clause.property], condition }));
    [entered.collect(), left.collect()]
        .map(|properties| Counter { properties, condition: true })
        .into_iter()
        .chain(sometimes)
        .collect()
}

/// Goes to `slow` unless the call may be counted here and its preconditions hold. The local `entered` has the count.
pub(super) fn admit(
    emitter: &mut Emitter,
    routes: &Routes,
    contract: &Contract,
    arguments: &[Core],
    entered: u32,
    slow: Label,
) -> Compiled<()> {
    emitter.op().local_get(entered).i64_eqz();
    emitter.jump_rarely_if(slow);
    if let Some(careful) = routes.global(Added::Careful) {
        emitter.op().global_get(careful);
        emitter.jump_rarely_if(slow);
    }
    emitter.attempt(slow, |emitter| {
        (0..contract.layout.parameters.len())
            .for_each(|position| emitter.bind_parameter(&contract.layout, position, arguments));
        contract.preconditions.iter().try_for_each(|clause| emitter.require(&clause.node))
    })
}

pub(super) fn require_postconditions(
    emitter: &mut Emitter,
    contract: &Contract,
    results: &[Core],
    failed: Label,
) -> Compiled<()> {
    emitter.attempt(failed, |emitter| {
        emitter.bind_result(&contract.layout, results);
        contract.postconditions.iter().try_for_each(|clause| emitter.require(&clause.node))
    })
}

/// `first_counter` is the global of the first of `counters`.
pub(super) fn wrapper(
    emitter: &mut Emitter,
    routes: &Routes,
    index: usize,
    target: &mut Target,
    first_counter: u32,
) -> Compiled<()> {
    let plan = emitter.plan;
    let contract = &plan.contracts[index];
    check_compilable(emitter, contract).and(check_frameless(emitter, contract))?;
    let function = plan.module().function(contract.function);
    let arguments: Vec<Core> = (0..).zip(function.parameters.iter().copied()).collect();
    // An inlined body may assign to its parameters.
    emitter.push_all(&arguments);
    let mut kept = emitter.keep_all(&function.parameters);

    let slow = emitter.block();
    emitter.op().global_get(first_counter);
    let entered = emitter.keep(I64);
    admit(emitter, routes, contract, &arguments, entered, slow)?;
    emitter.attempt(slow, |emitter| {
        contract.olds.iter().try_for_each(|(slot, earlier)| {
            let value = emitter.snapshot(earlier)?;
            kept.extend(emitter.words_of(&value));
            emitter.slots.insert(*slot, value);
            Ok(())
        })
    })?;
    emitter.op().local_get(entered).i64_const(1).i64_add().global_set(first_counter);
    emitter.forget_buffers();

    let results = target.run(emitter, &arguments, &function.results);
    let late = emitter.block();
    require_postconditions(emitter, contract, &results, late)?;
    let mut outcomes = Vec::new();
    for (clause, if_false) in contract.sometimes.iter().zip((first_counter + 2..).step_by(2)) {
        let (outcome, untrue) = (emitter.local(I32), emitter.block());
        emitter.attempt(untrue, |emitter| emitter.require(&clause.node))?;
        emitter.op().i32_const(1).local_set(outcome);
        emitter.close();
        emitter.op().global_get(if_false + 1).global_get(if_false).local_get(outcome).select().i64_eqz();
        emitter.jump_rarely_if(late);
        outcomes.push((outcome, if_false));
    }
    for (outcome, if_false) in outcomes {
        emitter.op().local_get(outcome);
        emitter.when(None);
        emitter.increment(if_false + 1);
        emitter.op().else_();
        emitter.increment(if_false);
        emitter.close();
    }
    emitter.increment(first_counter + 1);
    emitter.push_all(&results);
    emitter.op().return_();
    emitter.close();

    kept.extend(results);
    let late =
        emitter.additions.function(Extra::Late { contract: index, kept: kept.iter().map(|(_, ty)| *ty).collect() });
    emitter.push_all(&kept);
    emitter.op().return_call(late);
    emitter.close();

    let framed = emitter.additions.function(Extra::Framed { contract: index, target: target.function });
    emitter.push_all(&arguments);
    emitter.op().return_call(framed);
    Ok(())
}
