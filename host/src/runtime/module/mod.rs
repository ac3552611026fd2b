//! Checked instances of core modules.

mod call;
mod guest_api;
mod hooks;
mod machine;
mod stub;
mod values;

pub(crate) use guest_api::check_import as check_guest_api_import;
pub(crate) use machine::InstanceMachine;

use super::judge::HostCall;
use super::{Judge, Random, Surroundings, fault};
use crate::expr::eval::Stop;
use crate::plan::Plan;
use crate::weave::{Added, Company, WovenMap, weave};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use wasmparser::ExternalKind;
use wasmtime::{
    AsContextMut, Engine, Extern, Func, Global, ImportType, Instance, Memory, Module, Result, StoreContextMut, Tag,
    WasmBacktrace,
};

/// A plan with its woven module, ready for any number of instances.
pub(crate) struct Compiled {
    pub plan: Arc<Plan>,
    pub module: Module,
    pub map: WovenMap,
    /// The contract that has each stubbed import's stub, by function index.
    stubs: HashMap<u32, usize>,
}

impl Compiled {
    pub(crate) fn new(engine: &Engine, plan: Arc<Plan>, company: Company) -> Result<Arc<Compiled>> {
        let woven = weave(&plan, company).map_err(wasmtime::Error::from_anyhow)?;
        let module = Module::new(engine, &woven.bytes)?;
        let stubs = plan
            .contracts
            .iter()
            .enumerate()
            .filter(|(_, c)| c.stub.is_some())
            .map(|(index, c)| (c.function, index))
            .collect();
        Ok(Arc::new(Compiled { plan, module, map: woven.map, stubs }))
    }

    /// The frames that are the guest's own, as the original module has them.
    fn original_frames(&self, backtrace: &WasmBacktrace) -> Vec<(u32, Option<usize>)> {
        let own = backtrace.frames().iter().filter(|frame| Module::same(frame.module(), &self.module));
        own.filter_map(|frame| self.map.original_frame(frame.func_index(), frame.module_offset())).collect()
    }

    pub(crate) fn classify(&self, error: wasmtime::Error) -> Stop {
        fault::classify(error, |error| {
            error.downcast_ref().map(|backtrace| self.original_frames(backtrace)).unwrap_or_default()
        })
    }
}

/// One instance. Its hooks hold it, and not the store's data, so it works in any embedder's store.
pub(crate) struct Checked {
    pub compiled: Arc<Compiled>,
    pub judge: Judge,
    handles: OnceLock<Handles>,
    /// The reactor's `_initialize`, once the host has called it unasked.
    initialized: OnceLock<usize>,
    /// The words that a wrapper has sent ahead of its hook.
    spilled: Mutex<Vec<u64>>,
    random: Mutex<Random>,
    /// What the guest's panic hook said, until the trap that follows takes it.
    panic: Mutex<Option<String>>,
}

struct Handles {
    instance: Instance,
    memory: Option<Memory>,
    globals: Vec<Global>,
    tags: Vec<(Arc<str>, Tag)>,
    returns_to_wrapper: Option<Global>,
    callees: Box<[OnceLock<Func>]>,
}

impl Checked {
    pub(crate) fn new(compiled: &Arc<Compiled>, surroundings: Surroundings) -> Arc<Checked> {
        Arc::new(Checked {
            compiled: compiled.clone(),
            random: Mutex::new(Random::new(surroundings.seed)),
            judge: Judge::new(compiled.plan.clone(), surroundings),
            handles: OnceLock::new(),
            initialized: OnceLock::new(),
            spilled: Mutex::default(),
            panic: Mutex::default(),
        })
    }

    /// The module's imports: a stub first, then the guest SDK's interface, then what `provide` gives.
    pub(crate) fn imports<T: 'static>(
        self: &Arc<Self>,
        store: &mut StoreContextMut<T>,
        mut provide: impl FnMut(&mut StoreContextMut<T>, &ImportType) -> Result<Extern>,
    ) -> Result<Vec<Extern>> {
        let declared = self.compiled.module.imports().zip(&self.compiled.plan.guest.imports);
        let resolve = |(import, own): (ImportType, &crate::guest::Import)| {
            let (Some(function), Some(ty)) = (own.function, import.ty().func().cloned()) else {
                return provide(store, &import);
            };
            if let Some(&contract) = self.compiled.stubs.get(&function) {
                return Ok(stub::function(self, store, ty, contract).into());
            }
            match guest_api::check_import(&self.compiled.plan.guest, own).map_err(wasmtime::Error::msg)? {
                Some(entry) => Ok(guest_api::function(self, store, ty, entry).into()),
                None => provide(store, &import),
            }
        };
        declared.map(resolve).collect()
    }

    /// Connects a new instance to its hooks. None of its code has run yet.
    pub(crate) fn attach<T: 'static>(
        self: &Arc<Self>,
        store: &mut StoreContextMut<T>,
        instance: Instance,
    ) -> Result<()> {
        let Compiled { plan, map, .. } = &*self.compiled;
        hooks::install(self, store, instance)?;
        let tag = |export: &crate::guest::Export| {
            Some((export.name.as_str().into(), instance.get_tag(&mut *store, &export.name)?))
        };
        let tags = plan.guest.exports_of(ExternalKind::Tag).filter_map(tag).collect();
        self.handles.get_or_init(|| Handles {
            instance,
            tags,
            memory: instance.get_memory(&mut *store, &map.memory()),
            globals: plan.globals.iter().filter_map(|name| instance.get_global(&mut *store, name)).collect(),
            returns_to_wrapper: instance.get_global(&mut *store, &map.global(Added::ReturnsToWrapper)),
            callees: plan.callees.iter().map(|_| OnceLock::new()).collect(),
        });
        Ok(())
    }

    fn handles(&self) -> &Handles {
        self.handles.get().expect("no guest code runs before its instance is attached")
    }

    pub(crate) fn instance(&self) -> Instance {
        self.handles().instance
    }

    pub(crate) fn function(&self, store: impl AsContextMut, callee: usize) -> Func {
        *self.handles().callees[callee].get_or_init(|| {
            let callee = &self.compiled.plan.callees[callee];
            let name = callee.export.clone().unwrap_or_else(|| self.compiled.map.function(callee.function));
            self.instance().get_func(store, &name).expect("the woven module exports every callee")
        })
    }

    pub(crate) fn machine<'a, T>(&'a self, store: StoreContextMut<'a, T>) -> InstanceMachine<'a, T> {
        InstanceMachine { checked: self, store }
    }
}

impl<T> InstanceMachine<'_, T> {
    pub(crate) fn run_start_function(&mut self) -> Result<(), Stop> {
        let Some(start) = self.checked.instance().get_func(&mut self.store, &self.checked.compiled.map.start()) else {
            return Ok(());
        };
        self.host_call(HostCall::default(), &Vec::new, |store| start.call(store, &[], &mut []))
    }

    pub(crate) fn finish_setup(&self) {
        self.checked.judge.finish_setup();
    }

    /// Runs a WASI reactor's `_initialize`, if the guest is one.
    pub(crate) fn initialize(&mut self) -> Result<(), Stop> {
        let plan = &self.checked.compiled.plan;
        let Some(callee) = plan.initializer() else { return Ok(()) };
        let function = self.checked.function(&mut self.store, callee);
        self.checked.initialized.get_or_init(|| callee);
        self.host_call(HostCall { callee: Some(callee), ..HostCall::default() }, &Vec::new, |store| {
            function.call(store, &[], &mut [])
        })
    }
}
