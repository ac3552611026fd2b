//! Calls of a procedure, whose body is steps.

use super::{ActiveCall, HostCall, Judge, Mistyped};
use crate::abi::{Direction, Layout, ValueType, check_value};
use crate::expr::eval::{Argument, Call, Machine, Reason, Refusal, Stop, Trap};
use crate::expr::{TrapKind, Value};
use crate::limits::VALUE_ITEMS;
use crate::runtime::fault::HostTrap;
use std::sync::Arc;

impl Judge {
    pub(crate) fn call_procedure(&self, machine: &mut dyn Machine, call: &Call) -> Result<Value, Stop> {
        if self.plan.callees[call.callee].elsewhere.is_some() {
            return self.context.observer.call_elsewhere(call);
        }
        let guard = self.begin_host_call(HostCall {
            callee: Some(call.callee),
            expected: call.expected,
            ..HostCall::default()
        })?;
        let outcome = self.run_procedure(machine, call);
        guard.end(machine, outcome, &|| self.named_arguments(call))
    }

    fn run_procedure(&self, machine: &mut dyn Machine, call: &Call) -> Result<Value, Stop> {
        let id = self.plan.callees[call.callee].contracts[0];
        let (contract, layout) = (&self.plan.contracts[id], &self.plan.contracts[id].layout);
        let mut slots = vec![Value::Nothing; contract.slots];
        let mut mistyped = self.take_arguments(machine, call, layout, &mut slots)?;
        let mut active = self.arrive(id, slots, &mut mistyped);
        self.before_body(machine, &mut active, &mistyped)?;

        let (mut slots, token) = (active.slots.clone(), self.push(active)?);
        let mut result = self.run_stub(machine, contract, &mut slots).map_err(as_a_function_stops)?;
        let (mut active, _) = self.pop(token).expect("the calls that it made have ended");
        self.end_handles(&active);

        let (signature, mut mistyped) = (layout.signature(), Mistyped::new());
        for slot in layout.outputs() {
            active.slots[slot] = slots[slot].clone();
            if let Some(why) = self.conform(
                machine,
                &signature.parameters[slot].name,
                &signature.parameters[slot].ty,
                &mut active.slots[slot],
                &slots,
                true,
            )? {
                mistyped.push((layout.result, why));
            }
        }
        let parts = match &mut result {
            Value::List(parts) if signature.results.len() > 1 => &mut Arc::make_mut(parts)[..],
            only => std::slice::from_mut(only),
        };
        for (ty, part) in signature.results.iter().zip(parts) {
            mistyped.extend(self.conform(machine, "ret", ty, part, &slots, true)?.map(|why| (layout.result, why)));
        }
        active.slots[layout.result] = result;
        self.after_body(machine, &mut active, &mistyped)?;
        let ActiveCall { slots, .. } = active;
        Ok(layout.call_value(&slots))
    }

    fn take_arguments(
        &self,
        machine: &mut dyn Machine,
        call: &Call,
        layout: &Layout,
        slots: &mut [Value],
    ) -> Result<Mistyped, Stop> {
        for (slot, argument) in slots.iter_mut().zip(call.arguments) {
            let Argument::Value(value) = argument else {
                return Err(Stop::no_value(call.span, "a procedure takes no address"));
            };
            *slot = value.clone();
        }
        let (seen, mut mistyped) = (slots.to_vec(), Mistyped::new());
        for (slot, parameter) in layout.signature().parameters.iter().enumerate() {
            match (parameter.direction, &seen[slot]) {
                (Direction::Out, &Value::Int(capacity)) => match usize::try_from(capacity) {
                    Ok(capacity @ ..=VALUE_ITEMS) => slots[slot] = parameter.ty.zeroed(capacity),
                    Ok(_) => return Err(Refusal::TooLarge(format!("{VALUE_ITEMS} items")).at(call.span)),
                    Err(_) => {
                        return Err(Stop::no_value(
                            call.span,
                            format!("the capacity of `{}` cannot be {capacity}", parameter.name),
                        ));
                    }
                },
                (Direction::Out, _) => {
                    slots[slot] = Value::Missing(Arc::new(Reason::new(call.span, "the steps have not set it")))
                }
                _ => mistyped.extend(
                    self.conform(machine, &parameter.name, &parameter.ty, &mut slots[slot], &seen, false)?
                        .map(|why| (slot, why)),
                ),
            }
        }
        Ok(mistyped)
    }

    /// Makes a handle of an address. Gives why the value is not of its type, if it is not.
    fn conform(
        &self,
        machine: &mut dyn Machine,
        name: &str,
        ty: &ValueType,
        value: &mut Value,
        seen: &[Value],
        is_given: bool,
    ) -> Result<Option<String>, Stop> {
        let checked = match (ty, &*value) {
            (_, Value::Missing(_)) => Ok(()),
            (ValueType::Option(inner, None), Value::Int(0)) if matches!(**inner, ValueType::Handle(_)) => {
                *value = Value::Null;
                Ok(())
            }
            (ValueType::Option(inner, None) | ValueType::PointerTo(inner), Value::Int(_)) => {
                return self.conform(machine, name, inner, value, seen, is_given);
            }
            // A function with no signature gives its addresses as signed.
            (ValueType::Handle(kind), &Value::Int(address)) => {
                let address = if address < 0 { u64::from(address as u32) } else { address as u64 };
                self.handle(kind, address, is_given).map(|handle| *value = handle)
            }
            _ => check_value(machine, ty, value, seen),
        };
        checked.err().map(|unfit| unfit.explain(name, ty)).transpose()
    }
}

fn as_a_function_stops(stop: Stop) -> Stop {
    match stop {
        // A caller must not take a failed step for an argument that could not be passed.
        Stop::NoValue(reason) => Stop::failed(reason.step_failure()),
        Stop::Aborted(diagnostic) => {
            let (kind, description) = (TrapKind::Abort, diagnostic.summary());
            let cause = Box::new(wasmtime::Error::new(HostTrap(kind.clone(), description.clone())));
            Stop::Trap(Box::new(Trap { kind, description, status: None, frames: Vec::new(), cause }))
        }
        other => other,
    }
}
