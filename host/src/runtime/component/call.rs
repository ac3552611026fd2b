//! Calls across a component's boundary. A call's values are held by whoever makes it, from `open` to
//! `close`, so calls that interleave each keep their own.

use super::ComponentInstance;
use super::made::passes_made;
use super::values::{Handle, Lowering, Passed, lift};
use crate::abi::{ComponentFunction, http};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Value;
use crate::expr::eval::{self, Argument, Backtrace, Host, Machine, Stop};
use crate::ids::{CalleeId, ContractId};
use crate::runtime::judge::{ActiveCall, HostCall, Mistyped, Token, impure};
use crate::runtime::{CallMode, Judge};
use smallvec::SmallVec;
use std::sync::Arc;
use wasmtime::component::Val;
use wasmtime::{AsContextMut, StoreContextMut, WasmBacktrace, format_err};

pub(crate) struct ComponentMachine<'a, T: 'static> {
    pub(super) checked: &'a ComponentInstance,
    pub(super) mode: &'static CallMode<T>,
    pub(super) store: StoreContextMut<'a, T>,
    /// Room to add up the probes of several core instances.
    pub(super) probes: Vec<u8>,
    /// The work that it has been charged for.
    pub(super) spent: u64,
}

/// A call whose preconditions have been judged.
pub(crate) struct OpenCall {
    pub(super) call: ActiveCall,
    watched: Option<Watched>,
}

/// A call's contracts, outermost first. Most functions have one.
pub(crate) type PendingCall = SmallVec<[OpenCall; 1]>;

/// While this lives, `outer` sees the call. A cancelled future drops it too.
struct Watched {
    judge: Arc<Judge>,
    token: Token,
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
    #[inline]
    pub(super) fn open_all(
        &mut self,
        contracts: &[ContractId],
        arguments: &[impl Passed],
        by_embedder: bool,
    ) -> Result<PendingCall, Stop> {
        let mut open = PendingCall::new();
        if !self.checked.judge.is_muted() {
            for &contract in contracts {
                open.push(self.open(contract, arguments, by_embedder)?);
            }
        }
        Ok(open)
    }

    /// Whether every clause held.
    #[inline]
    pub(super) fn close_all(
        &mut self,
        mut open: PendingCall,
        outcome: Result<&[impl Passed], Stop>,
    ) -> Result<bool, Stop> {
        let mut has_held = true;
        for OpenCall { call, watched } in open.iter_mut().rev() {
            *watched = None;
            match &outcome {
                Ok(results) => self.close(call, results)?,
                Err(Stop::Trap(trap)) => self.checked.judge.trapped(self, call, trap)?,
                Err(_) => break,
            }
            has_held &= !call.is_broken;
        }
        outcome.map(|_| has_held)
    }

    #[inline]
    fn open(&mut self, index: ContractId, arguments: &[impl Passed], by_embedder: bool) -> Result<OpenCall, Stop> {
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[index];
        let types = &contract.layout.wit().parameters;
        let (mut slots, mut owned) = (Vec::with_capacity(contract.slots), Vec::new());
        for ((_, ty), argument) in types.iter().zip(arguments) {
            slots.push(argument.lift(ty, &mut owned).ok_or_else(|| mistyped("the parameters", &contract.label))?);
        }
        if arguments.len() != types.len() {
            return Err(mistyped("the parameters", &contract.label));
        }
        slots.resize_with(contract.slots, Value::default);
        let mut faults = Mistyped::new();
        let mut call =
            if by_embedder { ActiveCall::by_embedder(index, slots) } else { judge.arrive(index, slots, &mut faults) };
        judge.before_body(self, &mut call, &faults)?;
        owned.iter().for_each(|handle| _ = handle.give_away());
        let mut watched = None;
        if contract.is_watched {
            watched = Some(Watched { judge: judge.clone(), token: judge.push(call.clone())? });
        }
        Ok(OpenCall { call, watched })
    }

    #[inline]
    fn close(&mut self, call: &mut ActiveCall, results: &[impl Passed]) -> Result<(), Stop> {
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[call.contract];
        match (results, &contract.layout.wit().result) {
            ([result], Some(ty)) => {
                call.slots[contract.layout.result] =
                    result.lift(ty, &mut Vec::new()).ok_or_else(|| mistyped("the result", &contract.label))?;
            }
            ([], None) => {}
            _ => return Err(mistyped("the result", &contract.label)),
        }
        judge.after_body(self, call, &Mistyped::new())
    }

    pub(super) fn stopped(&self, error: wasmtime::Error) -> Stop {
        // That is no trap of the call's own, for `raises` to judge or a step to expect.
        if error.downcast_ref() == Some(&wasmtime::Trap::CannotEnterComponent) {
            return Stop::Halt(Box::new(error));
        }
        self.checked.judge.with_panic_message(self.checked.compiled.classify(error))
    }

    #[inline]
    pub(crate) fn open_for_embedder(&mut self, callee: CalleeId, arguments: &[Val]) -> wasmtime::Result<PendingCall> {
        Ok(self.open_all(&self.checked.judge.plan.callees[callee].contracts, arguments, true)?)
    }

    #[inline]
    pub(crate) fn close_for_embedder(
        &mut self,
        callee: CalleeId,
        open: PendingCall,
        outcome: wasmtime::Result<&[Val]>,
    ) -> wasmtime::Result<()> {
        let judge = &self.checked.judge;
        let outcome = outcome.map_err(|error| self.stopped(error));
        if self.close_all(open, outcome)? && !judge.plan.invariants.is_empty() {
            judge.invariants(self, &judge.plan.callees[callee].name, &Vec::new)?;
        }
        Ok(())
    }

    fn call_for_step(
        &mut self,
        callee: CalleeId,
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
        let outcome = self.enter(callee, arguments, &mut results);
        let outcome = outcome.map(|()| &results[..]).map_err(|error| self.stopped_in_step(error, span));
        self.close_all(open, outcome)?;
        Ok(result_type
            .iter()
            .zip(&results)
            .find_map(|(ty, result)| lift(ty, result, &mut Vec::new()))
            .unwrap_or_default())
    }

    fn enter(&mut self, callee: CalleeId, arguments: &[Val], results: &mut [Val]) -> wasmtime::Result<()> {
        let (checked, store) = (self.checked, &mut self.store);
        let (function, types) =
            (checked.function(&mut *store, callee), checked.judge.plan.callees[callee].layout.wit());
        if !passes_made(&checked.judge.plan, types) {
            return (self.mode.component)(function, store.as_context_mut(), arguments, results);
        }
        let (mut arguments, mut lent) = (arguments.to_vec(), Vec::new());
        for ((_, ty), argument) in types.parameters.iter().zip(&mut arguments) {
            checked.hand_over(&mut *store, ty, argument, &mut lent)?;
        }
        (self.mode.component)(function, store.as_context_mut(), &arguments, results)?;
        lent.into_iter().try_for_each(|handle| handle.try_into_resource_dynamic(&mut *store).map(drop))?;
        types.result.iter().zip(results).try_for_each(|(ty, result)| checked.adopt(&mut *store, ty, result))
    }

    fn call_handler(&mut self, call: &eval::Call) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        let ([Argument::Value(request)], false) = (call.arguments, call.is_pure) else {
            return Err(Stop::no_value(call.span, "only a step can call a handler, with one request"));
        };
        let request = [http::complete(&http::REQUEST, request).map_err(|why| Stop::no_value(call.span, why))?];
        let (callee, expected) = (Some(call.callee), call.expected);
        let begun =
            judge.begin_host_call(HostCall { callee, is_pure: false, expected, unfit: Vec::new(), entry: None })?;
        let outcome = self.open_all(&judge.plan.callees[call.callee].contracts, &request, false).and_then(|open| {
            let handler = self.checked.function(&mut self.store, call.callee);
            match (self.mode.request)(handler, self.store.as_context_mut(), self.mode, &request[0]) {
                Ok(response) => self.close_all(open, Ok(std::slice::from_ref(&response))).map(|_| response),
                Err(error) => {
                    let stop = self.stopped_in_step(error, call.span);
                    self.close_all(open, Err::<&[Value], _>(stop)).map(|_| Value::Nothing)
                }
            }
        });
        begun.end(self, outcome, &|| judge.named_arguments(call))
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

    fn call_guest(&mut self, call: &eval::Call) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        let ComponentFunction { parameters, is_http, .. } = judge.plan.callees[call.callee].layout.wit();
        if *is_http {
            return self.call_handler(call);
        }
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
            entry: None,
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
}

impl<T> Machine for ComponentMachine<'_, T> {
    fn host(&self) -> &dyn Host {
        &*self.checked.judge
    }

    fn any(&mut self, import: u32, slots: &[Value], span: &Span) -> Result<Value, Stop> {
        self.checked.judge.any(self, import, slots, span)
    }

    fn is_metered(&self) -> bool {
        self.checked.judge.meter.is_some()
    }

    fn spend(&mut self, work: u64) -> Result<(), Stop> {
        let Some(meter) = &self.checked.judge.meter else { return Ok(()) };
        meter.spend(&mut self.store, self.mode.is_sync, &mut self.spent, work)
    }

    fn call(&mut self, call: eval::Call) -> Result<Value, Stop> {
        let (judge, observer) = (&self.checked.judge, &self.checked.judge.context.observer);
        if judge.plan.callees[call.callee].layout.is_procedure() {
            return judge.around_call(&call, || judge.call_procedure(self, &call));
        }
        if !call.is_pure {
            return judge.around_call(&call, || self.call_guest(&call));
        }
        let answer = observer.known_answer().map_or_else(|| self.call_guest(&call), Ok);
        observer.pure_call_ended(&answer);
        answer
    }

    fn refuel(&mut self, fuel: u64) {
        self.store.set_fuel(fuel).expect("a store that has a fuel limit counts fuel");
    }

    fn backtrace(&mut self) -> Backtrace {
        self.checked.compiled.original_frames(&WasmBacktrace::capture(&self.store))
    }

    fn probe_memory(&mut self) -> &[u8] {
        let views = self.checked.views.get().map_or(&[][..], Vec::as_slice);
        if let [only] = views {
            return only.as_le_slice(&self.store);
        }
        self.probes.clear();
        for memory in views.iter().map(|view| view.as_le_slice(&self.store)) {
            self.probes.resize(memory.len(), 0);
            for (sum, word) in self.probes.as_chunks_mut().0.iter_mut().zip(memory.as_chunks().0) {
                *sum = u32::from_le_bytes(*sum).wrapping_add(u32::from_le_bytes(*word)).to_le_bytes();
            }
        }
        &self.probes
    }

    fn drop_handle(&mut self, handle: &Value, span: &Span) -> Result<(), Stop> {
        if matches!(handle, Value::Ref(reference) if reference.made().is_some()) {
            return Ok(());
        }
        let dropped = match Handle::of(handle).map_err(|why| Stop::no_value(span, why))?.give_away().clone() {
            Val::Resource(resource) => (self.mode.drop)(resource, self.store.as_context_mut()),
            Val::Stream(mut stream) => stream.close(&mut self.store),
            Val::Future(mut future) => future.close(&mut self.store),
            _ => Ok(()),
        };
        dropped.map_err(|error| self.stopped_in_step(error, span))?;
        // The guest's destructor has run.
        let judge = &self.checked.judge;
        if judge.host_call_depth() > 0 { Ok(()) } else { judge.invariants(self, "drop", &Vec::new) }
    }
}
