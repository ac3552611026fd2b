//! Calls from steps of the entries of an exported table.

use super::ModuleMachine;
use super::memory::WatchedCall;
use super::values::{lower_scalar, plain_value};
use crate::abi::ValueType;
use crate::diagnostic::counted;
use crate::expr::Value;
use crate::expr::eval::{Argument, EntryCall, Reason, Stop};
use crate::ids::CalleeId;
use crate::runtime::judge::HostCall;
use std::collections::HashMap;
use std::sync::Arc;
use wasmtime::{AsContextMut, Func, FuncType, Ref, Val, ValType};

/// The callees that have contracts, by the address of what a table holds for each.
pub(super) type CalleesByAddress = HashMap<usize, Vec<CalleeId>>;

impl<T> ModuleMachine<'_, T> {
    pub(super) fn call_table_entry(&mut self, call: &EntryCall) -> Result<Value, Stop> {
        let name = format!("table.{}[{}]", call.table, call.index);
        let refuse = |why: String| Stop::no_value(call.span, format!("`{name}` {why}"));
        let entry = self.entry(call).map_err(refuse)?;
        let ty = entry.ty(&self.store);
        let values = core_arguments(&ty, call.arguments).map_err(refuse)?;
        let callee = self.callee_behind(entry).map_err(refuse)?;
        // An export's own way in also has the contracts that are for the host's calls alone.
        let function = callee.map_or(entry, |callee| self.checked.function(&mut self.store, callee));
        let mut results = vec![Val::I32(0); ty.results().len()];
        let host_call = HostCall { callee, entry: Some(&name), expected: call.expected, ..HostCall::default() };
        let named = || (0..).zip(&values).map(|(position, it)| (format!("arg{position}"), plain_value(it))).collect();
        let (guard, mark) = (self.checked.judge.begin_host_call(host_call)?, self.checked.open_call(&mut self.store));
        // Compiled code cannot tell these calls from others, so it must leave them to the judge.
        let is_special = call.expected.is_some() || self.checked.judge.host_call_depth() > 1;
        let mut watched = self.watch_call(callee);
        self.force_host_path(is_special.into());
        let outcome = (self.mode.core)(function, self.store.as_context_mut(), &values, &mut results);
        self.force_host_path(-i32::from(is_special));
        self.checked.close_call();
        let outcome = outcome.map_err(|error| self.stopped(error, mark));
        WatchedCall::note_ending(&mut watched, &outcome);
        let outcome = guard.end(self, outcome, &named).map_err(|stop| self.without_pending_exception(stop));
        self.end_watched_call(watched, outcome)?;
        self.hold_addresses(&Vec::from_iter(results.iter().map(plain_value)));
        Ok(match &results[..] {
            [integer @ (Val::I32(_) | Val::I64(_))] => plain_value(integer),
            _ => {
                let why = format!("`{name}` gives ({}), and only one integer can be read", listed(ty.results()));
                Value::Missing(Arc::new(Reason::new(call.span, why)))
            }
        })
    }

    fn entry(&mut self, call: &EntryCall) -> Result<Func, String> {
        let table = self.checked.instance().get_table(&mut self.store, call.table);
        let table = table.expect("the checker lets through only an exported table");
        match u64::try_from(call.index).ok().and_then(|index| table.get(&mut self.store, index)) {
            Some(Ref::Func(Some(function))) => Ok(function),
            Some(Ref::Func(None)) => Err("is null".to_owned()),
            Some(_) => Err("is not a function".to_owned()),
            None => Err(format!("is out of bounds for a size of {}", table.size(&self.store))),
        }
    }

    /// `None` if no contract needs to know that the call is the host's.
    fn callee_behind(&mut self, entry: Func) -> Result<Option<CalleeId>, String> {
        let (checked, address) = (self.checked, entry.to_raw(&mut self.store).addr());
        let plan = &checked.compiled.plan;
        let by_address = checked.handles().callees_by_address.get_or_init(|| self.callees_by_address());
        let callees = by_address.get(&address).map_or(&[][..], Vec::as_slice);
        let own_contracts = |callee: CalleeId| {
            plan.callees[callee].contracts.iter().map(|&it| &plan.contracts[it]).filter(|it| it.callee.is_some())
        };
        let named: Vec<_> = callees.iter().copied().filter(|&it| own_contracts(it).next().is_some()).collect();
        // As for the guest's own calls, which use no name either.
        let judge = named.iter().find(|&&it| own_contracts(it).any(|contract| contract.covers_inner_calls));
        match (judge, &named[..]) {
            (Some(callee), _) | (None, [callee]) => Ok(Some(*callee)),
            (None, []) => Ok(callees.first().copied()),
            (None, [one, other, ..]) => Err(format!(
                "is both `{}` and `{}`, which have different contracts: call it by name",
                plan.callees[*one].name, plan.callees[*other].name
            )),
        }
    }

    fn callees_by_address(&mut self) -> CalleesByAddress {
        let (checked, mut by_address) = (self.checked, CalleesByAddress::new());
        for (id, callee) in checked.compiled.plan.callees.iter_enumerated() {
            if callee.contracts.is_empty() || callee.layout.is_procedure() {
                continue;
            }
            // Where an export leads elsewhere than the guest's own calls, the latter's target is exported too.
            let inner = checked.instance().get_func(&mut self.store, &checked.compiled.map.function(callee.function));
            let function = inner.unwrap_or_else(|| checked.function(&mut self.store, id));
            by_address.entry(function.to_raw(&mut self.store).addr()).or_default().push(id);
        }
        by_address
    }
}

fn listed(types: impl Iterator<Item = ValType>) -> String {
    types.map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ")
}

fn core_arguments(ty: &FuncType, arguments: &[Argument]) -> Result<Vec<Val>, String> {
    let takes = |why: String| format!("takes ({}), but {why}", listed(ty.params()));
    if ty.params().len() != arguments.len() {
        return Err(takes(format!("is given {}", counted(arguments.len(), "argument"))));
    }
    let mut values = Vec::new();
    for (position, (core, argument)) in (1..).zip(ty.params().zip(arguments)) {
        let (ty, value) = match (&core, argument) {
            (ValType::I32, Argument::Value(Value::Int(n))) => (ValueType::Undeclared { bits: 32 }, Value::Int(*n)),
            (ValType::I64, Argument::Value(Value::Int(n))) => (ValueType::Undeclared { bits: 64 }, Value::Int(*n)),
            (ValType::F32, Argument::Value(Value::Int(n))) => (ValueType::F32, Value::Double(*n as f64)),
            (ValType::F64, Argument::Value(Value::Int(n))) => (ValueType::F64, Value::Double(*n as f64)),
            (ValType::F32, Argument::Value(x @ Value::Double(_))) => (ValueType::F32, x.clone()),
            (ValType::F64, Argument::Value(x @ Value::Double(_))) => (ValueType::F64, x.clone()),
            _ => return Err(takes(format!("argument {position} is no {core}"))),
        };
        match lower_scalar(&ty, &value, 32).map_err(takes)? {
            (value, None) => values.push(value.to_val(&core)?),
            (_, Some(why)) => return Err(takes(why)),
        }
    }
    Ok(values)
}
