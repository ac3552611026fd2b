//! Calls across a component's boundary. A call's values are held by whoever makes it, from `open` to
//! `close`, so calls that interleave each keep their own.

use super::values::{Handle, Lowering, integer_of, lift};
use super::{Checked, classify, frames};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::eval::{self, Argument, Stop};
use crate::expr::{IntType, Value};
use crate::runtime::backend::Backend;
use crate::runtime::judge::{Call, Entering, HostCall, Words, impure};
use crate::runtime::{Entry, Judge};
use std::sync::Arc;
use wasmtime::component::Val;
use wasmtime::{AsContextMut, StoreContextMut, WasmBacktrace, format_err};

pub(crate) struct ComponentMachine<'a, T: 'static> {
    pub(super) checked: &'a Checked,
    pub(super) entry: &'static Entry<T>,
    pub(super) store: StoreContextMut<'a, T>,
}

/// A call whose preconditions have been judged.
pub(crate) struct Open {
    pub(super) call: Call,
    watched: Option<Watched>,
}

/// An embedder's call whose preconditions have been judged.
pub(crate) enum Begun {
    InLane(usize, Words),
    /// One for each contract.
    Ordinary(Vec<Open>),
}

/// `None` unless the values are of these types.
#[inline]
fn words_of(types: &[IntType], values: &[Val]) -> Option<Words> {
    let mut words = Words::default();
    for ((word, ty), value) in words.iter_mut().zip(types).zip(values) {
        *word = integer_of(value).filter(|(_, own)| own == ty)?.0 as u64;
    }
    (types.len() == values.len()).then_some(words)
}

/// While this lives, `outer` sees the call. A cancelled future drops it too.
struct Watched {
    judge: Arc<Judge>,
    token: usize,
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.judge.forget_calls(self.token);
    }
}

fn mistyped(what: &str, function: &str) -> Stop {
    Stop::Halt(Box::new(format_err!("type mismatch with {what} of `{function}`")))
}

impl<T> ComponentMachine<'_, T> {
    /// `by_embedder` spares the judge the question of who is calling.
    pub(super) fn open_all(
        &mut self,
        contracts: &[usize],
        arguments: &[Val],
        by_embedder: bool,
    ) -> Result<Vec<Open>, Stop> {
        if self.checked.judge.is_muted() {
            return Ok(Vec::new());
        }
        contracts.iter().map(|&contract| self.open(contract, arguments, by_embedder)).collect()
    }

    /// Whether every clause held.
    pub(super) fn close_all(&mut self, open: Vec<Open>, outcome: Result<&[Val], Stop>) -> Result<bool, Stop> {
        let mut has_held = true;
        for Open { mut call, watched } in open.into_iter().rev() {
            drop(watched);
            match &outcome {
                Ok(results) => self.close(&mut call, results)?,
                Err(Stop::Trap(trap)) => self.checked.judge.trapped(self, &mut call, trap)?,
                Err(_) => break,
            }
            has_held &= !call.is_broken;
        }
        outcome.map(|_| has_held)
    }

    fn open(&mut self, index: usize, arguments: &[Val], by_embedder: bool) -> Result<Open, Stop> {
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[index];
        let types = &contract.layout.wit().parameters;
        let (mut slots, mut owned) = (Vec::with_capacity(contract.slots), Vec::new());
        for ((_, ty), argument) in types.iter().zip(arguments) {
            slots.push(lift(ty, argument, &mut owned).ok_or_else(|| mistyped("the parameters", &contract.label))?);
        }
        if arguments.len() != types.len() {
            return Err(mistyped("the parameters", &contract.label));
        }
        slots.resize_with(contract.slots, Value::default);
        let (mut call, faults) = if by_embedder {
            (Call::by_embedder(index, slots), Vec::new())
        } else {
            judge.begin(Entering { contract: index, slots, mistyped: Vec::new(), is_tail_call: false })
        };
        judge.before_body(self, &mut call, &faults)?;
        owned.iter().for_each(|handle| _ = handle.give_away());
        let watched = contract.is_watched.then(|| Watched { judge: judge.clone(), token: judge.show_to_outer(&call) });
        Ok(Open { call, watched })
    }

    fn close(&mut self, call: &mut Call, results: &[Val]) -> Result<(), Stop> {
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[call.contract];
        match (results, &contract.layout.wit().result) {
            ([result], Some(ty)) => {
                call.slots[contract.layout.result] =
                    lift(ty, result, &mut Vec::new()).ok_or_else(|| mistyped("the result", &contract.label))?;
            }
            ([], None) => {}
            _ => return Err(mistyped("the result", &contract.label)),
        }
        judge.leave(self, call, None)
    }

    pub(super) fn stopped(&self, error: wasmtime::Error) -> Stop {
        // That is no trap of the call's own, for `raises` to judge or a step to expect.
        if error.downcast_ref() == Some(&wasmtime::Trap::CannotEnterComponent) {
            return Stop::Halt(Box::new(error));
        }
        self.checked.judge.with_panic_message(classify(error))
    }

    #[inline]
    pub(crate) fn open_for_embedder(&mut self, callee: usize, arguments: &[Val]) -> wasmtime::Result<Begun> {
        let judge = &self.checked.judge;
        let contracts = &judge.plan.callees[callee].contracts;
        if let [contract] = contracts[..]
            && let Some(lane) = judge.lane(contract)
            && let Some(words) = words_of(lane.parameters(), arguments)
            && judge.pass_before_body(lane, &words)
        {
            return Ok(Begun::InLane(contract, words));
        }
        Ok(Begun::Ordinary(self.open_all(contracts, arguments, true)?))
    }

    #[inline]
    pub(crate) fn close_for_embedder(
        &mut self,
        callee: usize,
        begun: Begun,
        outcome: wasmtime::Result<&[Val]>,
    ) -> wasmtime::Result<()> {
        let judge = &self.checked.judge;
        if let (Begun::InLane(contract, words), Ok(results)) = (&begun, &outcome)
            && judge.plan.invariants.is_empty()
            && let Some(lane) = judge.lane(*contract)
            && let Some([result, ..]) = words_of(lane.result().as_slice(), results)
            && judge.pass_after_body(lane, words, result, 0)
        {
            return Ok(());
        }
        self.close_ordinarily(callee, begun, outcome)
    }

    #[inline(never)]
    fn close_ordinarily(
        &mut self,
        callee: usize,
        begun: Begun,
        outcome: wasmtime::Result<&[Val]>,
    ) -> wasmtime::Result<()> {
        let judge = &self.checked.judge;
        let open = match begun {
            Begun::Ordinary(open) => open,
            Begun::InLane(contract, words) => {
                let mut call = Call::by_embedder(contract, Vec::new());
                call.words = Some(words);
                judge.fill_slots(&mut call);
                vec![Open { call, watched: None }]
            }
        };
        let outcome = outcome.map_err(|error| self.stopped(error));
        if self.close_all(open, outcome)? {
            judge.invariants(self, &judge.plan.callees[callee].name, &Vec::new)?;
        }
        Ok(())
    }

    fn call_for_step(
        &mut self,
        callee: usize,
        arguments: &[Val],
        moved: &[Arc<Handle>],
        span: &Span,
    ) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        let target = &judge.plan.callees[callee];
        let open = self.open_all(&target.contracts, arguments, false)?;
        moved.iter().for_each(|handle| _ = handle.give_away());
        let result_type = &target.layout.wit().result;
        let mut results: Vec<_> = result_type.iter().map(|_| Val::Bool(false)).collect();
        let function = self.checked.function(&mut self.store, callee);
        let outcome = (self.entry.component)(function, self.store.as_context_mut(), arguments, &mut results);
        let outcome = outcome.map(|()| &results[..]).map_err(|error| self.stopped_in_step(error, span));
        self.close_all(open, outcome)?;
        Ok(result_type
            .iter()
            .zip(&results)
            .find_map(|(ty, result)| lift(ty, result, &mut Vec::new()))
            .unwrap_or_default())
    }

    fn stopped_in_step(&self, error: wasmtime::Error, span: &Span) -> Stop {
        if error.downcast_ref() == Some(&wasmtime::Trap::CannotEnterComponent) {
            let error = Diagnostic::at(span, "the component cannot be entered again");
            return Stop::failed(
                error.help("a trap or a stopped import ends its instance, so make that call the scenario's last"),
            );
        }
        self.stopped(error)
    }
}

impl<T> Backend for ComponentMachine<'_, T> {
    fn judge(&self) -> &Arc<Judge> {
        &self.checked.judge
    }

    fn call_guest(&mut self, call: &eval::Call) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        let parameters = &judge.plan.callees[call.callee].layout.wit().parameters;
        let (mut lowering, mut arguments, mut unfit) = (Lowering::default(), Vec::new(), Vec::new());
        for (position, ((_, ty), argument)) in parameters.iter().zip(call.arguments).enumerate() {
            let Argument::Value(value) = argument else {
                return Err(Stop::no_value(call.span, "a component takes no address"));
            };
            arguments.push(lowering.lower(ty, value).map_err(|why| Stop::no_value(call.span, why))?);
            unfit.extend(lowering.fault.take().map(|why| (position, value.clone(), why)));
        }
        judge.refuse_unjudged(call, &unfit)?;
        if call.is_pure && !lowering.moved.is_empty() {
            return Err(Stop::no_value(call.span, "a clause cannot give a handle away"));
        }
        let begun = judge.begin_host_call(HostCall {
            callee: Some(call.callee),
            is_pure: call.is_pure,
            expected: call.expected,
            unfit,
        })?;
        let mut outcome = self.call_for_step(call.callee, &arguments, &lowering.moved, call.span);
        // Nothing can be undone inside a component, but a call that changes its own answer can be found out.
        if call.is_pure
            && let Ok(first) = &outcome
        {
            let again = self.call_for_step(call.callee, &arguments, &[], call.span)?;
            if again.to_string() != first.to_string() {
                let deed = format!("gave {} and then {}", first.brief(), again.brief());
                outcome = Err(impure(call.span, &deed));
            }
        }
        begun.end(self, outcome, &|| judge.named_arguments(call))
    }

    fn set_fuel(&mut self, fuel: u64) -> wasmtime::Result<()> {
        self.store.set_fuel(fuel)
    }

    fn running_frames(&mut self) -> Vec<(u32, Option<usize>)> {
        frames(&WasmBacktrace::capture(&self.store))
    }

    fn drop_resource(&mut self, handle: &Value, span: &Span) -> Result<(), Stop> {
        let dropped = match Handle::of(handle).map_err(|why| Stop::no_value(span, why))?.give_away().clone() {
            Val::Resource(resource) => (self.entry.drop)(resource, self.store.as_context_mut()),
            Val::Stream(mut stream) => stream.close(&mut self.store),
            Val::Future(mut future) => future.close(&mut self.store),
            _ => Ok(()),
        };
        dropped.map_err(|error| self.stopped_in_step(error, span))?;
        // The guest's destructor has run.
        let judge = &self.checked.judge;
        if judge.is_in_host_call() { Ok(()) } else { judge.invariants(self, "drop", &Vec::new) }
    }
}
