//! An instance of wasmtime's own that stands before a checked one, for generated bindings to call.

use super::made::{each_handle, fresh_tag};
use super::{ComponentInstance, PendingCall};
use crate::abi::{ComponentFunction, Resource};
use crate::guest::Guest;
use crate::guest::component::{FACADE_IMPORT, Facade};
use crate::ids::CalleeId;
use crate::runtime::{CallMode, lock};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use wasmtime::component::{Component, Instance, Linker, ResourceAny, ResourceDynamic, ResourceType, Val};
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Engine, Error, Result, StoreContextMut};

pub(crate) struct CompiledFacade {
    component: Component,
    resources: Vec<Arc<Resource>>,
}

impl CompiledFacade {
    pub(crate) fn new(engine: &Engine, guest: &Guest) -> Result<CompiledFacade> {
        let Guest::Component(guest) = guest else { unreachable!("only a component is compiled as one") };
        let Facade { text, resources } = Facade::of(guest).map_err(Error::msg)?;
        Ok(CompiledFacade { component: Component::from_binary(engine, &wat::parse_str(text)?)?, resources })
    }

    pub(crate) fn instantiate<T>(
        &self,
        mut store: StoreContextMut<T>,
        linker: &Linker<T>,
        checked: Arc<ComponentInstance>,
    ) -> Result<Instance> {
        let (front, mut linker) = (Front::new(self, checked), linker.clone());
        let mut instance = linker.allow_shadowing(true).instance(FACADE_IMPORT)?;
        for (name, ty) in front.stand_ins(self) {
            let front = front.clone();
            instance.resource(&name, ty, move |store, number| front.take(number)?.resource_drop(store))?;
        }
        for (name, callee) in front.exports() {
            let (front, function) = (front.clone(), front.checked.function(&mut store, callee));
            instance.func_new(&name, move |mut store, _, arguments, results| {
                let (open, passed) = front.open(store.as_context_mut(), CallMode::SYNC, callee, arguments)?;
                let outcome = function.call(&mut store, passed.as_deref().unwrap_or(arguments), results);
                front.close(store, CallMode::SYNC, callee, open, passed, outcome.map(|()| results))
            })?;
        }
        linker.instantiate(store, &self.component)
    }

    pub(crate) async fn instantiate_async<T: Send>(
        &self,
        mut store: StoreContextMut<'_, T>,
        linker: &Linker<T>,
        checked: Arc<ComponentInstance>,
    ) -> Result<Instance> {
        let (front, mut linker) = (Front::new(self, checked), linker.clone());
        let mut instance = linker.allow_shadowing(true).instance(FACADE_IMPORT)?;
        for (name, ty) in front.stand_ins(self) {
            let front = front.clone();
            instance.resource_async(&name, ty, move |store, number| {
                let handle = front.take(number);
                Box::new(async move { handle?.resource_drop_async(store).await })
            })?;
        }
        for (name, callee) in front.exports() {
            let (front, function) = (front.clone(), front.checked.function(&mut store, callee));
            instance.func_new_async(&name, move |mut store, _, arguments, results| {
                let front = front.clone();
                Box::new(async move {
                    let (open, passed) = front.open(store.as_context_mut(), CallMode::ASYNC, callee, arguments)?;
                    let outcome =
                        function.call_async(&mut store, passed.as_deref().unwrap_or(arguments), results).await;
                    front.close(store, CallMode::ASYNC, callee, open, passed, outcome.map(|()| results))
                })
            })?;
        }
        linker.instantiate_async(store, &self.component).await
    }
}

/// The host's side of a facade. A component cannot import a resource that another defines without being composed with
/// it, so the bindings hold stand-ins, and this holds the guest's handles.
struct Front {
    checked: Arc<ComponentInstance>,
    tags: HashMap<Arc<Resource>, u32>,
    /// With the numbers that are free again.
    handles: Mutex<(Vec<Option<ResourceAny>>, Vec<u32>)>,
}

impl Front {
    fn new(facade: &CompiledFacade, checked: Arc<ComponentInstance>) -> Arc<Front> {
        let own = facade.resources.iter().filter(|resource| !resource.is_imported);
        Arc::new(Front { checked, tags: own.map(|it| (it.clone(), fresh_tag())).collect(), handles: Mutex::default() })
    }

    fn stand_ins(&self, facade: &CompiledFacade) -> Vec<(String, ResourceType)> {
        let named = |(index, it)| Some((format!("r{index}"), ResourceType::host_dynamic(*self.tags.get(it)?)));
        facade.resources.iter().enumerate().filter_map(named).collect()
    }

    fn exports(&self) -> Vec<(String, CalleeId)> {
        let plan = &self.checked.compiled.plan;
        let Guest::Component(guest) = &*plan.guest else { return Vec::new() };
        let named =
            |(index, it): (_, &Arc<ComponentFunction>)| (format!("f{index}"), plan.export_names[&it.full_name()]);
        guest.exports.iter().enumerate().map(named).collect()
    }

    fn keep(&self, handle: ResourceAny) -> u32 {
        let (handles, free) = &mut *lock(&self.handles);
        let number = free.pop().unwrap_or_else(|| {
            handles.push(None);
            handles.len() as u32 - 1
        });
        handles[number as usize] = Some(handle);
        number
    }

    fn get(&self, number: u32) -> Result<ResourceAny> {
        lock(&self.handles).0[number as usize].context("the handle has been given away")
    }

    fn take(&self, number: u32) -> Result<ResourceAny> {
        let (handle, (handles, free)) = (self.get(number)?, &mut *lock(&self.handles));
        handles[number as usize] = None;
        free.push(number);
        Ok(handle)
    }

    /// With the arguments as the guest takes them, if they have handles.
    fn open<T>(
        &self,
        mut store: StoreContextMut<T>,
        mode: &'static CallMode<T>,
        callee: CalleeId,
        arguments: &[Val],
    ) -> Result<(PendingCall, Option<Vec<Val>>)> {
        let function = self.checked.compiled.plan.callees[callee].layout.wit();
        let mut passed = function.passes(|_| true).then(|| arguments.to_vec());
        for ((_, ty), argument) in function.parameters.iter().zip(passed.iter_mut().flatten()) {
            each_handle(ty, argument, &mut |resource, is_owned, val| {
                if let (true, Val::Resource(stand_in)) = (self.tags.contains_key(resource), &val) {
                    let number = stand_in.try_into_resource_dynamic(&mut store)?.rep();
                    *val = Val::Resource(if is_owned { self.take(number)? } else { self.get(number)? });
                }
                Ok(())
            })?;
        }
        let open =
            self.checked.machine(store, mode).open_for_embedder(callee, passed.as_deref().unwrap_or(arguments))?;
        Ok((open, passed))
    }

    fn close<T>(
        &self,
        store: StoreContextMut<T>,
        mode: &'static CallMode<T>,
        callee: CalleeId,
        open: PendingCall,
        passed: Option<Vec<Val>>,
        outcome: Result<&mut [Val]>,
    ) -> Result<()> {
        let mut machine = self.checked.machine(store, mode);
        let results = match outcome {
            Ok(results) => results,
            Err(error) => return machine.close_for_embedder(callee, open, Err(error)),
        };
        machine.close_for_embedder(callee, open, Ok(results))?;
        let Some(passed) = passed else { return Ok(()) };
        passed.iter().try_for_each(|argument| machine.return_loans(argument))?;
        for (ty, result) in self.checked.compiled.plan.callees[callee].layout.wit().result.iter().zip(results) {
            each_handle(ty, result, &mut |resource, _, val| {
                if let (Some(&tag), Val::Resource(handle)) = (self.tags.get(resource), &val) {
                    let stand_in = ResourceDynamic::new_own(self.keep(*handle), tag);
                    *val = Val::Resource(stand_in.try_into_resource_any(&mut machine.store)?);
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
