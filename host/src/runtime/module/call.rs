//! Calls from the host into the guest, and the buffers that they pass.

use super::values::{Lifter, lower};
use super::{Mark, ModuleInstance, ModuleMachine};
use crate::abi::ValueType;
use crate::diagnostic::{Diagnostic, Span, counted};
use crate::expr::eval::{Argument, Call, Evaluator, Machine, Stop, memory};
use crate::expr::tree::{Node, Op};
use crate::expr::{TrapKind, Value};
use crate::ids::CalleeId;
use crate::plan::Allocator;
use crate::runtime::fault::HostTrap;
use crate::runtime::judge::{HostCall, HostCallGuard};
use crate::weave::hooks::SharedGlobal;
use wasmtime::{AsContextMut, StoreContextMut, Val, ValType};

/// Memory that the host allocated in the guest.
#[derive(Clone, Copy)]
pub(super) struct Allocation {
    address: i128,
    size: usize,
}

/// The core values of a call's arguments, or of a stub's results.
#[derive(Default)]
pub(super) struct Lowered {
    pub values: Vec<Val>,
    /// Each value that its core value cannot carry: its position, itself and why.
    pub unfit: Vec<(usize, Value, String)>,
    /// By position.
    allocations: Vec<(usize, Allocation)>,
}

/// A call that the host makes with no step.
pub(crate) struct OutsideCall<'a> {
    guard: HostCallGuard<'a>,
    mark: Mark,
}

impl ModuleInstance {
    /// `callee` is `None` for the start function.
    pub(crate) fn begin_call<T>(
        &self,
        mut store: StoreContextMut<T>,
        callee: Option<CalleeId>,
    ) -> Result<OutsideCall<'_>, Stop> {
        let guard = self.judge.begin_host_call(HostCall { callee, ..HostCall::default() })?;
        Ok(OutsideCall { guard, mark: self.open_call(&mut store) })
    }
}

impl<T> ModuleMachine<'_, T> {
    pub(crate) fn end_call<R>(
        &mut self,
        OutsideCall { guard, mark }: OutsideCall,
        outcome: wasmtime::Result<R>,
    ) -> Result<R, Stop> {
        self.checked.close_call();
        let outcome = outcome.map_err(|error| self.stopped(error, mark));
        let outcome = guard.end(self, outcome, &Vec::new);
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

    pub(super) fn call_with_buffers(&mut self, call: &Call) -> Result<Value, Stop> {
        let callee = &self.checked.judge.plan.callees[call.callee];
        let signature = callee.layout.signature();
        let function = self.checked.function(&mut self.store, call.callee);
        let ty = function.ty(&self.store);
        let Lowered { values, unfit, allocations } =
            self.lower_all(signature.parameter_types(), call.arguments, ty.params(), call.span)?;
        if let Some(position) =
            values.iter().zip(ty.params()).position(|(value, ty)| !value.matches_ty(&self.store, &ty).unwrap_or(false))
        {
            return Err(Stop::no_value(
                call.span,
                format!("argument {} is not a reference of the type that the function takes", position + 1),
            ));
        }
        let judge = &self.checked.judge;
        judge.refuse_unjudged(call, &unfit)?;
        let mut results = vec![Val::I32(0); ty.results().len()];
        // Compiled code cannot tell these calls from others, so it must leave them to the judge.
        let is_special = call.is_pure || call.expected.is_some() || !unfit.is_empty() || judge.host_call_depth() > 0;
        let host_call =
            HostCall { callee: Some(call.callee), is_pure: call.is_pure, expected: call.expected, unfit, entry: None };
        let (guard, mark) = (judge.begin_host_call(host_call)?, self.checked.open_call(&mut self.store));
        self.force_host_path(is_special.into());
        let must_undo = call.is_pure && self.begin_undo(call.span);
        let outcome = (self.mode.core)(function, self.store.as_context_mut(), &values, &mut results);
        self.force_host_path(-i32::from(is_special));
        self.checked.close_call();
        let outcome = outcome.map_err(|error| self.stopped(error, mark));
        let outcome = guard.end(self, outcome, &|| judge.named_arguments(call));
        let outcome = outcome.map_err(|stop| self.without_pending_exception(stop)).and_then(|()| {
            let lifter = Lifter::new(self.memory(), Some(call.span));
            match lifter.result(&callee.layout, &mut results.iter())? {
                // No check has seen it, and a `bool` of 2 would be unequal to both true and false.
                (.., Some(why)) if call.is_pure && signature.results.contains(&ValueType::Bool) => {
                    Err(Stop::no_value(call.span, why))
                }
                (result, ..) => Ok(result),
            }
        });
        if must_undo {
            self.undo();
        }
        // After a trap the allocator itself may be broken, so the instance is left as it is.
        if matches!(outcome, Ok(_) | Err(Stop::ExpectedViolation)) {
            for (_, allocation) in
                allocations.iter().rev().filter(|(position, _)| !signature.parameters[*position].is_owned)
            {
                self.free(*allocation)?;
            }
        }
        outcome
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

    pub(super) fn lower_all(
        &mut self,
        types: impl Iterator<Item = ValueType>,
        arguments: &[Argument],
        mut core_types: impl Iterator<Item = ValType>,
        span: &Span,
    ) -> Result<Lowered, Stop> {
        let mut lowered = Lowered::default();
        for (position, (ty, argument)) in types.zip(arguments).enumerate() {
            let place = |address, length| (ValueType::Pointer, vec![Value::Int(address), Value::Int(length)]);
            let (part_type, parts) = match argument {
                Argument::At(address, length) => place(*address, *length),
                Argument::Value(content) if ty.is_buffer() => {
                    let allocation = self.copy_in(ty, content, span)?;
                    lowered.allocations.push((position, allocation));
                    place(allocation.address, allocation.size as i128)
                }
                Argument::Value(value) => (ty, vec![value.clone()]),
            };
            for (part, core) in parts.into_iter().take(ty.width()).zip(core_types.by_ref()) {
                let (value, fault) = lower(part_type, &part, &core).map_err(|why| Stop::no_value(span, why))?;
                lowered.values.push(value);
                lowered.unfit.extend(fault.map(|why| (position, part, why)));
            }
        }
        Ok(lowered)
    }

    fn copy_in(&mut self, ty: ValueType, content: &Value, span: &Span) -> Result<Allocation, Stop> {
        let (Some(allocator), Some(content)) = (&self.checked.judge.plan.allocator, content.as_bytes()) else {
            return Err(Stop::no_value(span, "this buffer cannot be allocated"));
        };
        let terminator: &[u8] = if ty == ValueType::CString { &[0] } else { &[] };
        if ty == ValueType::CString && content.contains(&0) {
            return Err(Stop::no_value(span, "a cstr cannot hold a NUL"));
        }
        let size = content.len() + terminator.len();
        let address = match self.run_allocator(allocator, &allocator.alloc, Allocation { address: 0, size })? {
            Value::Int(0) if size > 0 && matches!(allocator.alloc.op, Op::Call(_)) => {
                return Err(Stop::no_value(
                    &allocator.alloc.span,
                    format!("it gave a null pointer for {}", counted(size, "byte")),
                ));
            }
            // An allocator with no signature gives its addresses as signed.
            Value::Int(address) if (i32::MIN.into()..0).contains(&address) => address + (1 << 32),
            Value::Int(address) => address,
            _ => return Err(Stop::no_value(&allocator.alloc.span, "it gave no address")),
        };
        if size == 0 {
            return Ok(Allocation { address, size });
        }
        let memory = self.memory();
        let written = memory::write(memory, address, content)
            .and_then(|_| memory::write(memory, address + content.len() as i128, terminator));
        written.map_err(|refusal| refusal.at(&allocator.alloc.span))?;
        Ok(Allocation { address, size })
    }

    fn free(&mut self, allocation: Allocation) -> Result<(), Stop> {
        match &self.checked.judge.plan.allocator {
            Some(allocator @ Allocator { free: Some(free), .. }) => {
                self.run_allocator(allocator, free, allocation).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// A trap here is a failure of the step, which `expect trap` must not take for the call's own.
    fn run_allocator(
        &mut self,
        allocator: &Allocator,
        expression: &Node,
        allocation: Allocation,
    ) -> Result<Value, Stop> {
        let mut slots = vec![Value::Nothing; allocator.slots];
        slots[Allocator::SIZE] = Value::Int(allocation.size as i128);
        slots[Allocator::POINTER] = Value::Int(allocation.address);
        Evaluator::new(self, &mut slots).value(expression).map_err(|stop| match stop {
            Stop::Trap(trap) => {
                let described = crate::runtime::describe_trap(&self.checked.judge.plan.guest, &trap);
                Stop::failed(
                    Diagnostic { place: Some(expression.span.place()), ..described }.label("while passing a buffer"),
                )
            }
            other => other,
        })
    }
}
