//! Calls from the host into the guest.

use super::allocator::Resource;
use super::lift::Lifter;
use super::lower::Lowerer;
use super::memory::WatchedCall;
use super::slots::Subject;
use super::values::{CoreValue, CoreValues};
use super::{Mark, ModuleInstance, ModuleMachine};
use crate::abi::{Direction, Layout, ValueType};
use crate::expr::eval::{Argument, Call, Stop};
use crate::expr::{TrapKind, Value};
use crate::ids::CalleeId;
use crate::runtime::CallMode;
use crate::runtime::fault::HostTrap;
use crate::runtime::judge::{HostCall, HostCallGuard};
use crate::weave::hooks::SharedGlobal;
use smallvec::{SmallVec, smallvec};
use wasmtime::{AsContextMut, StoreContextMut, Val, ValType};

/// A call's arguments, ready for the guest.
struct Passed {
    values: Vec<Val>,
    core: CoreValues,
    unfit: Vec<(usize, Value, String)>,
    /// What is to be given back after the call.
    lent: Vec<Resource>,
}

/// A call that the host makes with no step.
pub(crate) struct OutsideCall<'a> {
    guard: HostCallGuard<'a>,
    mark: Mark,
    watched: Option<WatchedCall>,
}

impl ModuleInstance {
    /// `callee` is `None` for the start function.
    pub(crate) fn begin_call<T>(
        &self,
        mut store: StoreContextMut<T>,
        callee: Option<CalleeId>,
    ) -> Result<OutsideCall<'_>, Stop> {
        let guard = self.judge.begin_host_call(HostCall { callee, ..HostCall::default() })?;
        let watched = self.machine(store.as_context_mut(), CallMode::SYNC).watch_call(callee);
        Ok(OutsideCall { guard, mark: self.open_call(&mut store), watched })
    }
}

impl<T> ModuleMachine<'_, T> {
    pub(crate) fn end_call<R>(
        &mut self,
        OutsideCall { guard, mark, mut watched }: OutsideCall,
        outcome: wasmtime::Result<R>,
    ) -> Result<R, Stop> {
        self.checked.close_call();
        let outcome = outcome.map_err(|error| self.stopped(error, mark));
        WatchedCall::note_ending(&mut watched, &outcome);
        let outcome = guard.end(self, outcome, &Vec::new);
        let outcome = self.end_watched_call(watched, outcome);
        // An embedder's verdict must be current, and a woven module tells nobody what it has counted.
        let counted = self.read_woven_counts().map_err(|error| Stop::Halt(Box::new(error)));
        outcome.and_then(|result| counted.map(|()| result))
    }

    /// Judges the calls that an error has ended, where the host's call was made with only a mark.
    #[cold]
    pub(crate) fn end_failed_call(&mut self, mark: Mark, error: wasmtime::Error) -> wasmtime::Error {
        let (judge, stop) = (&self.checked.judge, self.stopped(error, mark));
        let judged = if let Stop::Trap(trap) = &stop { judge.unwind(self, mark.token, trap) } else { Ok(()) };
        judge.forget_calls(mark.token);
        judged.err().unwrap_or(stop).into()
    }

    pub(super) fn force_host_path(&mut self, by: i32) {
        if by != 0
            && let Some(level) = self.flag(SharedGlobal::ForceHostPath)
        {
            self.set_flag(SharedGlobal::ForceHostPath, level + by);
        }
    }

    /// What an error means. The calls that it has ended are then all on the judge's stack.
    pub(super) fn stopped(&mut self, error: wasmtime::Error, mark: Mark) -> Stop {
        self.set_flag(SharedGlobal::ReturnsToWrapper, 0);
        let is_thrown = error.is::<wasmtime::ThrownException>();
        let mut stop = self.checked.compiled.classify(error);
        if let Err(limit) = self.adopt_since(mark) {
            return limit;
        }
        if let Stop::Trap(trap) = &mut stop
            && is_thrown
            && let Some(exception) = self.store.take_pending_exception()
        {
            trap.kind = self.exception_kind(Some(exception));
            // An embedder takes it from the store, as it does from an unchecked call.
            _ = self.store.throw::<()>(exception);
            return self.checked.judge.with_panic_message(stop);
        }
        match self.woven_violation(&stop) {
            Ok(Some(violation)) => violation,
            // Past a limit, the counts may be unreadable for the same reason.
            Err(error) if matches!(stop, Stop::Trap(_)) => Stop::Halt(Box::new(error)),
            _ => self.checked.judge.with_panic_message(stop),
        }
    }

    /// A call that a step or a clause makes.
    pub(super) fn call_function(&mut self, call: &Call) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        let layout = &*judge.plan.callees[call.callee].layout;
        let function = self.checked.core_function(&mut self.store, call.callee);
        let mut slots: SmallVec<[_; 8]> = (0..layout.slots()).map(|_| Value::Nothing).collect();
        let Passed { values, core, unfit, lent } =
            self.pass_arguments(call, layout, &function.parameters, &mut slots)?;
        judge.refuse_unjudged(call, &unfit)?;
        let mut results: SmallVec<[_; 2]> = smallvec![Val::I32(0); function.result_count];
        // Compiled code cannot tell these calls from others, so it must leave them to the judge.
        let is_special = call.is_pure || call.expected.is_some() || !unfit.is_empty() || judge.host_call_depth() > 0;
        let host_call =
            HostCall { callee: Some(call.callee), is_pure: call.is_pure, expected: call.expected, unfit, entry: None };
        let (guard, mark) = (judge.begin_host_call(host_call)?, self.checked.open_call(&mut self.store));
        let mut watched = self.watch_call(Some(call.callee));
        self.force_host_path(is_special.into());
        let must_undo = call.is_pure && self.begin_undo(call.span);
        let outcome = function.call(self.mode, self.store.as_context_mut(), &values, &mut results);
        self.force_host_path(-i32::from(is_special));
        self.checked.close_call();
        let outcome = outcome.map_err(|error| self.stopped(error, mark));
        WatchedCall::note_ending(&mut watched, &outcome);
        let outcome = outcome.and_then(|()| self.read_outcome(call, layout, &core, &results, &mut slots));
        if watched.is_some() && outcome.is_ok() {
            self.note_result(call.callee, &layout.call_value(&slots), &results);
        }
        let outcome = guard.end(self, outcome, &|| judge.named_arguments(call));
        let outcome = outcome.map_err(|stop| self.without_pending_exception(stop));
        if must_undo {
            self.undo();
        }
        let outcome = self.end_watched_call(watched, outcome);
        for &resource in outcome.iter().flatten() {
            if !call.is_pure || matches!(resource, Resource::Js(_)) {
                self.release(resource, "while freeing what the call gave as `owned`", call.span)?;
            }
        }
        // After a trap the allocator itself may be broken, so only the stack is put back.
        let is_sound = matches!(outcome, Ok(_) | Err(Stop::ExpectedViolation));
        let has_trapped = matches!(outcome, Err(Stop::Trap(_)));
        for &resource in lent.iter().rev().filter(|it| is_sound || (has_trapped && matches!(it, Resource::Stack(_)))) {
            self.release(
                resource,
                "while freeing a buffer that was passed; if the call frees it, its type is `owned`",
                call.span,
            )?;
        }
        outcome.map(|_| layout.call_value(&slots))
    }

    fn pass_arguments(
        &mut self,
        call: &Call,
        layout: &Layout,
        types: &[ValType],
        slots: &mut [Value],
    ) -> Result<Passed, Stop> {
        let (signature, plan) = (layout.signature(), &self.checked.judge.plan);
        for (slot, argument) in slots.iter_mut().zip(call.arguments) {
            if let Argument::Value(value) = argument {
                *slot = value.clone();
            }
        }
        let mut lowerer = Lowerer::new(self, call.span);
        if signature.has_return_area {
            let (address, area) =
                lowerer.machine.return_area(signature.return_area(plan.address_bytes()), call.span)?;
            lowerer.core.push(CoreValue::Bits(address));
            lowerer.resources.push(area);
        }
        for (position, (parameter, argument)) in signature.parameters.iter().zip(call.arguments).enumerate() {
            let kept = lowerer.resources.len();
            match argument {
                Argument::Value(capacity) if parameter.direction == Direction::Out => {
                    lowerer.add_room(&parameter.name, &parameter.ty, capacity, slots)?
                }
                _ => lowerer.add(position, &parameter.name, &parameter.ty, argument, slots)?,
            }
            if parameter.is_given_away() {
                // The place that is written, or the copy of a struct, stays the caller's.
                let is_place = parameter.is_written()
                    || (matches!(parameter.ty, ValueType::Struct(_)) && parameter.ty.is_buffer());
                let place = lowerer.resources.drain(kept..).next_back().filter(|_| is_place);
                lowerer.resources.extend(place);
            }
        }
        let (values, Lowerer { core, unfit, resources: lent, .. }) = (lowerer.vals(types)?, lowerer);
        let fits = |(value, ty): (&Val, &ValType)| !ty.is_ref() || value.matches_ty(&self.store, ty).unwrap_or(false);
        if let Some(position) = values.iter().zip(types).position(|pair| !fits(pair)) {
            let why = format!("argument {} is not a reference of the type that the function takes", position + 1);
            return Err(Stop::no_value(call.span, why));
        }
        Ok(Passed { values, core, unfit, lent })
    }

    /// Gives what the caller has come to own.
    fn read_outcome(
        &mut self,
        call: &Call,
        layout: &Layout,
        arguments: &[CoreValue],
        results: &[Val],
        slots: &mut [Value],
    ) -> Result<Vec<Resource>, Stop> {
        let signature = layout.signature();
        let results = match results.iter().any(|it| matches!(it, Val::ExternRef(_))) {
            true => self.core_values(&signature.flat_results(), results),
            false => results.iter().map(CoreValue::of).collect(),
        };
        let mut lifter = Lifter::new(self);
        match lifter.outcome(Subject { layout, span: Some(call.span) }, arguments, &results, slots, true)? {
            // No check has seen it, and a `bool` of 2 would be unequal to both true and false.
            Some(why) if call.is_pure && signature.results.contains(&ValueType::Bool) => {
                Err(Stop::no_value(call.span, why))
            }
            _ => Ok(lifter.resources),
        }
    }

    /// Steps can expect an exception, but cannot hand one back to the guest: past them it is a trap.
    pub(super) fn without_pending_exception(&mut self, mut stop: Stop) -> Stop {
        if self.store.take_pending_exception().is_some()
            && let Stop::Trap(trap) = &mut stop
            && matches!(trap.kind, TrapKind::Exception(_))
        {
            trap.cause = Box::new(wasmtime::Error::new(HostTrap(trap.kind.clone(), trap.description.clone())));
        }
        stop
    }
}
