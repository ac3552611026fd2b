//! A component's imports: the guest SDK's interface, stubs, and contracts around the host's own functions.

use super::ComponentInstance;
use super::call::{ComponentMachine, PendingCall};
use super::made::passes_made;
use super::values::{Lowering, lift};
use super::versions::Versions;
use crate::abi::{ComponentFunction, http};
use crate::catalog::{GUEST_API, parse_record};
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::Stop;
use crate::ids::ContractId;
use crate::plan::Contract;
use crate::runtime::CallMode;
use std::sync::Arc;
use wasmtime::component::{Func, Linker, Val};
use wasmtime::{AsContextMut, Result, StoreContextMut};

impl ComponentInstance {
    pub(super) fn with_guest_api<T>(self: &Arc<Self>, linker: &Linker<T>) -> Result<Linker<T>> {
        let mut linker = linker.clone();
        let mut api = linker.allow_shadowing(true).instance(GUEST_API)?;
        let [hits, declarations, guidance, events, setup] = [(); 5].map(|()| self.judge.clone());
        api.func_wrap("hit", move |_, (entry, condition, details): (Vec<u8>, bool, String)| {
            hits.heard(parse_record(&entry).and_then(|site| hits.recorder().guest_hit(&site, condition, &details)))
        })?;
        api.func_wrap("declare", move |_, (entry,): (Vec<u8>,)| {
            declarations.heard(parse_record(&entry).and_then(|site| declarations.recorder().declare(&site).map(drop)))
        })?;
        api.func_wrap("guide", move |_, (entry, data): (Vec<u8>, String)| {
            guidance.heard(parse_record(&entry).and_then(|site| guidance.recorder().guide(&site, &data)))
        })?;
        api.func_wrap("event", move |_, (name, details): (String, String)| {
            events.heard(events.recorder().event(&name, &details))
        })?;
        api.func_wrap("setup-complete", move |_, (details,): (String,)| {
            setup.heard(setup.recorder().setup_complete(&details))
        })?;
        let (drawing, panicking) = (self.judge.clone(), self.judge.clone());
        api.func_wrap("random", move |_, ()| Ok((drawing.random(),)))?;
        api.func_wrap("panic", move |_, (message,): (String,)| {
            panicking.note_panic(message);
            Ok(())
        })?;
        Ok(linker)
    }

    fn stubbed(&self) -> impl Iterator<Item = (ContractId, &Contract)> {
        self.compiled
            .answers
            .iter()
            .map(|&index| (index, &self.compiled.plan.contracts[index]))
            .filter(|(_, it)| it.stub.is_some() && !it.layout.wit().is_http)
    }

    fn forwarded(&self) -> impl Iterator<Item = (ContractId, &Contract, Func)> {
        let contracts = self.compiled.plan.contracts.iter_enumerated();
        contracts.filter_map(|(index, contract)| Some((index, contract, *self.forwarded[index].get()?)))
    }

    pub(super) fn define_stubs<T>(
        self: &Arc<Self>,
        linker: &mut Linker<T>,
        versions: &Versions,
        mode: &'static CallMode<T>,
    ) -> Result<()> {
        for (index, contract) in self.stubbed() {
            let (checked, function) = (self.clone(), contract.layout.wit());
            versions.instance_of(linker, &function.path)?.func_new(
                &function.name,
                move |store: StoreContextMut<T>, _, arguments, results| {
                    checked.machine(store, mode).answer(index, arguments, results)
                },
            )?;
        }
        Ok(())
    }

    pub(super) fn define_forwarded<T>(self: &Arc<Self>, linker: &mut Linker<T>, versions: &Versions) -> Result<()> {
        for (index, contract, forwarder) in self.forwarded() {
            let (checked, function) = (self.clone(), contract.layout.wit());
            versions.instance_of(linker, &function.path)?.func_new(
                &function.name,
                move |store, _, arguments, results| {
                    let mut machine = checked.machine(store, CallMode::SYNC);
                    let open = machine.open_import(index, arguments)?;
                    let outcome = forwarder.call(&mut machine.store, arguments, results);
                    machine.close_import(open, arguments, outcome.map(|()| &*results))
                },
            )?;
        }
        Ok(())
    }

    /// In an async store, the host's functions may wait, and an import may be `async` itself.
    pub(super) fn define_async<T: Send>(self: &Arc<Self>, linker: &mut Linker<T>, versions: &Versions) -> Result<()> {
        for (index, contract, forwarder) in self.forwarded() {
            let (checked, function) = (self.clone(), contract.layout.wit());
            versions.instance_of(linker, &function.path)?.func_new_async(
                &function.name,
                move |mut store, _, arguments, results| {
                    let checked = checked.clone();
                    Box::new(async move {
                        let open =
                            checked.machine(store.as_context_mut(), CallMode::ASYNC).open_import(index, arguments)?;
                        let outcome = forwarder.call_async(&mut store, arguments, results).await;
                        checked.machine(store, CallMode::ASYNC).close_import(
                            open,
                            arguments,
                            outcome.map(|()| &*results),
                        )
                    })
                },
            )?;
        }
        for (index, contract) in self.stubbed().filter(|(_, contract)| contract.layout.wit().is_async) {
            let (checked, function) = (self.clone(), contract.layout.wit());
            versions.instance_of(linker, &function.path)?.func_new_concurrent(
                &function.name,
                move |accessor, _, arguments, results| {
                    let checked = checked.clone();
                    Box::pin(async move {
                        accessor.with(|mut access| {
                            checked.machine(access.as_context_mut(), CallMode::CLOSED).answer(index, arguments, results)
                        })
                    })
                },
            )?;
        }
        Ok(())
    }
}

fn unfit(contract: &Contract, why: &str) -> Stop {
    let stub = contract.stub.as_ref().expect("only a contract with a stub is answered");
    Stop::failed(Diagnostic::at(&stub.span, format!("this stub's result does not fit: {why}")))
}

impl<T> ComponentMachine<'_, T> {
    fn open_import(&mut self, contract: ContractId, arguments: &[Val]) -> Result<PendingCall> {
        let ComponentInstance { compiled, judge, .. } = self.checked;
        Ok(self.open_all(&compiled.import_contracts[&judge.plan.contracts[contract].function], arguments, false)?)
    }

    fn close_import(&mut self, open: PendingCall, arguments: &[Val], outcome: Result<&[Val]>) -> Result<()> {
        let outcome = outcome.map_err(|error| self.stopped(error));
        self.close_all(open, outcome)?;
        arguments.iter().try_for_each(|argument| self.return_loans(argument))
    }

    /// A function that is lent a handle must drop it before it returns.
    pub(super) fn return_loans(&mut self, argument: &Val) -> Result<()> {
        match argument {
            Val::Resource(resource) if !resource.owned() => (self.mode.drop)(*resource, self.store.as_context_mut()),
            Val::List(items) | Val::Tuple(items) => items.iter().try_for_each(|item| self.return_loans(item)),
            Val::Record(fields) => fields.iter().try_for_each(|(_, field)| self.return_loans(field)),
            Val::Variant(_, Some(inner))
            | Val::Option(Some(inner))
            | Val::Result(Ok(Some(inner)) | Err(Some(inner))) => self.return_loans(inner),
            _ => Ok(()),
        }
    }

    fn answer(&mut self, index: ContractId, arguments: &[Val], results: &mut [Val]) -> Result<()> {
        let (checked, function) = (self.checked, self.checked.judge.plan.contracts[index].layout.wit());
        if !passes_made(&checked.judge.plan, function) {
            return self.answer_adopted(index, arguments, results);
        }
        let mut arguments = arguments.to_vec();
        for ((_, ty), argument) in function.parameters.iter().zip(&mut arguments) {
            checked.adopt(&mut self.store, ty, argument)?;
        }
        self.answer_adopted(index, &arguments, results)?;
        let mut results = function.result.iter().zip(results);
        results.try_for_each(|(ty, result)| checked.hand_over(&mut self.store, ty, result, &mut Vec::new()))
    }

    /// Runs the stub of an import that sends HTTP requests.
    #[cfg(feature = "run")]
    pub(crate) fn answer_request(&mut self, function: &ComponentFunction, request: Value) -> Result<Value> {
        let ComponentInstance { compiled, judge, .. } = self.checked;
        let mut answers = compiled.answers.iter().map(|&index| &judge.plan.contracts[index]);
        let contract =
            answers.find(|it| std::ptr::eq(it.layout.wit(), function)).expect("only an import with a stub is answered");
        let mut slots = vec![request];
        let open = self.open_all(&compiled.import_contracts[&contract.function], &slots, false)?;
        slots.resize_with(contract.slots, Value::default);
        let outcome = judge.run_stub(self, contract, &mut slots).and_then(|returned| {
            let ty = function.result.as_ref().expect("a request has an answer");
            http::complete(ty, &returned).map_err(|why| unfit(contract, &why))
        });
        let answer = outcome.map_err(|stop| judge.stub_error(contract, stop))?;
        self.close_all(open, Ok(std::slice::from_ref(&answer)))?;
        Ok(answer)
    }

    fn answer_adopted(&mut self, index: ContractId, arguments: &[Val], results: &mut [Val]) -> Result<()> {
        let open = self.open_import(index, arguments)?;
        let judge = &self.checked.judge;
        let contract = &judge.plan.contracts[index];
        let outcome = self.run_stub(contract, arguments, results).map_err(|stop| judge.stub_error(contract, stop));
        self.close_import(open, arguments, outcome.map(|()| &*results))
    }

    fn run_stub(&mut self, contract: &Contract, arguments: &[Val], results: &mut [Val]) -> Result<(), Stop> {
        let function = contract.layout.wit();
        let lifted = function
            .parameters
            .iter()
            .zip(arguments)
            .map(|((_, ty), argument)| lift(ty, argument, &mut Vec::new()).unwrap_or_default());
        let mut slots: Vec<Value> = lifted.collect();
        slots.resize_with(contract.slots, Value::default);
        let returned = self.checked.judge.run_stub(self, contract, &mut slots)?;
        for (ty, result) in function.result.iter().zip(results) {
            let mut lowering = Lowering::default();
            let lowered = lowering.lower(ty, &returned).and_then(|val| lowering.fault.take().map_or(Ok(val), Err));
            *result = lowered.map_err(|why| unfit(contract, &why))?;
            lowering.moved.iter().for_each(|handle| _ = handle.give_away());
        }
        Ok(())
    }
}
