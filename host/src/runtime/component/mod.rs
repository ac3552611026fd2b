//! Checked instances of components. Their calls are checked on the host, where they cross the boundary.

mod call;
mod facade;
mod imports;
mod made;
mod values;
mod versions;

pub(crate) use call::{ComponentMachine, PendingCall};
pub(crate) use facade::CompiledFacade;
pub(crate) use made::{define_missing, made_handle, passes_made};
pub(crate) use values::Lowering;
pub(crate) use versions::{held_as, instance_at};

use super::{CallMode, InstanceContext, Judge, fault};
use crate::abi::Wit;
use crate::expr::Value;
use crate::expr::eval::{Backtrace, Stop};
use crate::guest::component::{FORWARDED_EXPORT, forwarder};
use crate::ids::{CalleeId, ContractId};
use crate::plan::Plan;
use crate::spec::Section;
use crate::weave::ProbedComponent;
use index_vec::IndexVec;
use indexmap::IndexMap;
use std::sync::{Arc, OnceLock};
use versions::Versions;
use wasmtime::component::{Component, Func, Instance, Linker, Val, WasmList};
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Engine, Result, StoreContextMut, WasmBacktrace};

/// A plan with its component, ready for any number of instances.
pub(crate) struct CompiledComponent {
    pub plan: Arc<Plan>,
    component: Component,
    pub probed: Option<ProbedComponent>,
    /// By function, outermost first.
    import_contracts: IndexMap<u32, Vec<ContractId>>,
    /// One contract for each of those: the first with a stub, or else the first.
    answers: Vec<ContractId>,
    /// For each answer that has no stub.
    forwarders: Vec<(ContractId, Component)>,
    /// Of the types of the resources that the spec makes.
    made_tags: Vec<u32>,
}

impl CompiledComponent {
    pub(crate) fn new(
        engine: &Engine,
        plan: Arc<Plan>,
        probed: Option<ProbedComponent>,
    ) -> Result<Arc<CompiledComponent>> {
        let component = Component::from_binary(engine, probed.as_ref().map_or(plan.guest.bytes(), |it| &it.bytes))?;
        let mut import_contracts = IndexMap::<u32, Vec<ContractId>>::new();
        for (index, contract) in plan.contracts.iter_enumerated().filter(|(_, it)| it.section == Section::Imports) {
            import_contracts.entry(contract.function).or_default().push(index);
        }
        let answer =
            |own: &Vec<ContractId>| *own.iter().find(|&&it| plan.contracts[it].stub.is_some()).unwrap_or(&own[0]);
        let answers: Vec<_> = import_contracts.values().map(answer).collect();
        let unanswered = answers.iter().map(|&index| (index, &plan.contracts[index])).filter(|(_, it)| {
            it.stub.is_none() && !it.layout.wit().is_http && !made::passes_made(&plan, it.layout.wit())
        });
        let forwarders = unanswered.map(|(index, contract)| {
            let compile = || Component::from_binary(engine, &wat::parse_str(forwarder(contract.layout.wit()))?);
            Ok((index, compile().with_context(|| format!("cannot put a contract around `{}`", contract.label))?))
        });
        Ok(Arc::new(CompiledComponent {
            forwarders: forwarders.collect::<Result<_>>()?,
            made_tags: plan.made_resources.iter().map(|_| made::fresh_tag()).collect(),
            plan,
            component,
            probed,
            import_contracts,
            answers,
        }))
    }

    fn original_frames(&self, backtrace: &WasmBacktrace) -> Backtrace {
        let original = |offset| self.probed.as_ref().map_or(Some(offset), |probed| probed.original_offset(offset));
        backtrace.frames().iter().map(|frame| (frame.func_index(), frame.module_offset().and_then(original))).collect()
    }

    pub(crate) fn classify(&self, error: wasmtime::Error) -> Stop {
        fault::classify(error, |error| {
            error.downcast_ref().map(|backtrace| self.original_frames(backtrace)).unwrap_or_default()
        })
    }
}

/// `None` if `val` is not of the type.
pub(crate) fn lift_plain(ty: &Wit, val: &Val) -> Option<Value> {
    values::lift(ty, val, &mut Vec::new())
}

pub(crate) struct ComponentInstance {
    pub compiled: Arc<CompiledComponent>,
    pub judge: Arc<Judge>,
    instance: OnceLock<Instance>,
    /// The memories of its probes.
    views: OnceLock<Vec<WasmList<u8>>>,
    functions: IndexVec<CalleeId, OnceLock<Func>>,
    forwarded: IndexVec<ContractId, OnceLock<Func>>,
}

impl ComponentInstance {
    fn new(compiled: &Arc<CompiledComponent>, context: InstanceContext) -> Arc<ComponentInstance> {
        Arc::new(ComponentInstance {
            compiled: compiled.clone(),
            judge: Arc::new(Judge::new(compiled.plan.clone(), context)),
            instance: OnceLock::new(),
            views: OnceLock::new(),
            functions: compiled.plan.callees.iter().map(|_| OnceLock::new()).collect(),
            forwarded: compiled.plan.contracts.iter().map(|_| OnceLock::new()).collect(),
        })
    }

    pub(crate) fn instantiate<T: 'static>(
        compiled: &Arc<CompiledComponent>,
        context: InstanceContext,
        mut store: StoreContextMut<T>,
        linker: &Linker<T>,
    ) -> Result<Arc<ComponentInstance>> {
        let checked = ComponentInstance::new(compiled, context);
        let mut linker = checked.with_guest_api(linker)?;
        let versions = Versions::of(&linker, &compiled.plan)?;
        for (contract, forwarder) in &compiled.forwarders {
            let instance = linker.instantiate(&mut store, forwarder)?;
            checked.keep_forwarder(&mut store, *contract, instance)?;
        }
        checked.define_made(&mut linker, &versions)?;
        checked.define_stubs(&mut linker, &versions, CallMode::SYNC)?;
        checked.define_forwarded(&mut linker, &versions)?;
        _ = checked.instance.set(linker.instantiate(store, &compiled.component)?);
        Ok(checked)
    }

    pub(crate) async fn instantiate_async<T: Send + 'static>(
        compiled: &Arc<CompiledComponent>,
        context: InstanceContext,
        mut store: StoreContextMut<'_, T>,
        linker: &Linker<T>,
    ) -> Result<Arc<ComponentInstance>> {
        let checked = ComponentInstance::new(compiled, context);
        let mut linker = checked.with_guest_api(linker)?;
        let versions = Versions::of(&linker, &compiled.plan)?;
        for (contract, forwarder) in &compiled.forwarders {
            let instance = linker.instantiate_async(&mut store, forwarder).await?;
            checked.keep_forwarder(&mut store, *contract, instance)?;
        }
        checked.define_made(&mut linker, &versions)?;
        checked.define_stubs(&mut linker, &versions, CallMode::ASYNC)?;
        checked.define_async(&mut linker, &versions)?;
        _ = checked.instance.set(linker.instantiate_async(store, &compiled.component).await?);
        Ok(checked)
    }

    /// It must come before any call, since a component that has trapped cannot be entered.
    #[cfg(feature = "run")]
    pub(crate) fn open_views<T: Send>(&self, store: &mut StoreContextMut<T>, is_concurrent: bool) -> Result<()> {
        let (Some(probed), Some(instance)) = (&self.compiled.probed, self.instance.get()) else { return Ok(()) };
        let mut views = Vec::new();
        for name in &probed.views {
            let view = instance.get_typed_func::<(), (WasmList<u8>,)>(&mut *store, name.as_str())?;
            let called = if is_concurrent {
                super::on_the_spot(view.call_async(&mut *store, ()))
            } else {
                view.call(&mut *store, ())
            };
            views.push(called?.0);
        }
        _ = self.views.set(views);
        Ok(())
    }

    fn keep_forwarder(&self, store: impl AsContextMut, contract: ContractId, instance: Instance) -> Result<()> {
        _ = self.forwarded[contract]
            .set(instance.get_func(store, FORWARDED_EXPORT).context("a forwarder exports its function")?);
        Ok(())
    }

    pub(crate) fn function(&self, mut store: impl AsContextMut, callee: CalleeId) -> Func {
        *self.functions[callee].get_or_init(|| {
            let function = self.compiled.plan.callees[callee].layout.wit();
            let mut names = function.path.iter().chain([&function.name]);
            let index = names.try_fold(None, |parent, name| {
                self.compiled.component.get_export_index(parent.as_ref(), name.as_str()).map(Some)
            });
            let instance = self
                .instance
                .get()
                .expect("only an import's steps run before the instance exists, and they call nothing");
            index
                .flatten()
                .and_then(|index| instance.get_func(&mut store, index))
                .expect("the component exports every callee")
        })
    }

    pub(crate) fn machine<'a, T>(
        &'a self,
        store: StoreContextMut<'a, T>,
        mode: &'static CallMode<T>,
    ) -> ComponentMachine<'a, T> {
        ComponentMachine { checked: self, store, mode, probes: Vec::new(), spent: 0 }
    }
}
