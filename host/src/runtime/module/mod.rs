//! Checked instances of core modules.

mod call;
mod counts;
mod guest_api;
mod hooks;
mod machine;
mod repeat;
mod stub;
mod undo;
mod values;
mod woven;

pub(crate) use guest_api::check_import as check_guest_api_import;
pub(crate) use machine::InstanceMachine;

use super::judge::{Begun, HostCall};
use super::{Entry, Judge, Surroundings, fault};
use crate::catalog::Assertion;
use crate::expr::eval::Stop;
use crate::plan::Plan;
use crate::weave::{Added, Mode, WovenMap, weave, words_in};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use wasmparser::ExternalKind;
use wasmtime::{
    AsContextMut, Engine, Extern, Func, Global, ImportType, Instance, Memory, Module, Result, StoreContextMut, Tag,
    WasmBacktrace,
};

pub(crate) const LEGACY_EXCEPTIONS: &str = "it uses the legacy `try` and `catch`, which wasmtime cannot run; rebuild it with \
    `-mllvm -wasm-use-legacy-eh=false`, or convert it with `wasm-opt --translate-to-exnref`";

/// A plan with its woven module, ready for any number of instances.
pub(crate) struct Compiled {
    pub plan: Arc<Plan>,
    pub module: Module,
    pub map: WovenMap,
    /// The contract that has each stubbed import's stub, by function index.
    stubs: HashMap<u32, usize>,
    woven_clauses: Vec<(Assertion, bool)>,
    /// By contract.
    shapes: Vec<Shape>,
}

/// What the hooks need to know of a contract on every call.
struct Shape {
    parameter_words: usize,
    result_words: usize,
    needs_content_later: bool,
}

impl Compiled {
    pub(crate) fn new(engine: &Engine, plan: Arc<Plan>, mode: Mode) -> Result<Arc<Compiled>> {
        wasmtime::ensure!(!plan.module().has_legacy_exceptions, LEGACY_EXCEPTIONS);
        let woven = weave(&plan, mode).map_err(wasmtime::Error::from_anyhow)?;
        let module = Module::new(engine, &woven.bytes)?;
        let stubs = plan
            .contracts
            .iter()
            .enumerate()
            // A spec's stub comes first, and wins.
            .rev()
            .filter(|(_, c)| c.stub.is_some())
            .map(|(index, c)| (c.function, index))
            .collect();
        let shape = |contract: &crate::plan::Contract| {
            let function = plan.module().function(contract.function);
            let [parameter_words, result_words] =
                [&function.parameters, &function.results].map(|types| types.iter().copied().map(words_in).sum());
            Shape { parameter_words, result_words, needs_content_later: contract.needs_content_later() }
        };
        let shapes = plan.contracts.iter().map(shape).collect();
        Ok(Arc::new(Compiled { woven_clauses: woven::clauses(&plan)?, plan, module, map: woven.map, stubs, shapes }))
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
    pub judge: Arc<Judge>,
    handles: OnceLock<Handles>,
    /// The words that a wrapper has sent ahead of its hook.
    spilled: Mutex<Vec<u64>>,
    /// The counters that quick wrappers may use.
    armed: Box<[OnceLock<Global>]>,
    /// What the recorder has been told of a woven module's own counts.
    woven_counts: Mutex<HashMap<usize, u64>>,
    undo: Mutex<Option<undo::Undo>>,
}

struct Handles {
    instance: Instance,
    memory: Option<Memory>,
    globals: Vec<Global>,
    tags: Vec<(Arc<str>, Tag)>,
    returns_to_wrapper: Option<Global>,
    careful: Option<Global>,
    in_pure_call: Option<Global>,
    undone_globals: Vec<Global>,
    /// The globals that hold each variable of the state. The judge holds one that has none.
    state: Vec<Vec<Global>>,
    callees: Box<[OnceLock<Func>]>,
}

impl Checked {
    pub(crate) fn new(compiled: &Arc<Compiled>, surroundings: Surroundings) -> Arc<Checked> {
        Arc::new(Checked {
            compiled: compiled.clone(),

            judge: Arc::new(Judge::new(compiled.plan.clone(), surroundings)),
            handles: OnceLock::new(),

            spilled: Mutex::default(),
            armed: compiled.map.counters.iter().map(|_| OnceLock::new()).collect(),
            woven_counts: Mutex::default(),
            undo: Mutex::default(),
        })
    }

    /// The module's imports: a stub first, then the guest SDK's interface, then what `provide` gives.
    pub(crate) fn imports<T: 'static>(
        self: &Arc<Self>,
        store: &mut StoreContextMut<T>,
        entry: &'static Entry<T>,
        mut provide: impl FnMut(&mut StoreContextMut<T>, &ImportType) -> Result<Extern>,
    ) -> Result<Vec<Extern>> {
        let declared = self.compiled.module.imports().zip(&self.compiled.plan.module().imports);
        let resolve = |(import, own): (ImportType, &crate::guest::module::Import)| {
            let (Some(function), Some(ty)) = (own.function, import.ty().func().cloned()) else {
                return provide(store, &import);
            };
            if let Some(&contract) = self.compiled.stubs.get(&function) {
                return Ok(stub::function(self, store, entry, ty, contract).into());
            }
            match guest_api::check_import(self.compiled.plan.module(), own).map_err(wasmtime::Error::msg)? {
                Some(service) => Ok(guest_api::function(self, store, ty, service).into()),
                None => provide(store, &import),
            }
        };
        declared.map(resolve).collect()
    }

    /// Connects a new instance to its hooks. None of its code has run yet.
    pub(crate) fn attach<T: 'static>(
        self: &Arc<Self>,
        store: &mut StoreContextMut<T>,
        entry: &'static Entry<T>,
        instance: Instance,
    ) -> Result<()> {
        let Compiled { plan, map, .. } = &*self.compiled;
        hooks::install(self, store, entry, instance)?;
        let tag = |export: &crate::guest::module::Export| {
            Some((export.name.as_str().into(), instance.get_tag(&mut *store, &export.name)?))
        };
        let tags = plan.module().exports_of(ExternalKind::Tag).filter_map(tag).collect();
        self.handles.get_or_init(|| Handles {
            instance,
            tags,
            memory: instance.get_memory(&mut *store, &map.memory()),
            globals: plan.globals.iter().filter_map(|name| instance.get_global(&mut *store, name)).collect(),
            returns_to_wrapper: instance.get_global(&mut *store, &map.global(Added::ReturnsToWrapper)),
            careful: instance.get_global(&mut *store, &map.global(Added::Careful)),
            in_pure_call: instance.get_global(&mut *store, &map.global(Added::InPureCall)),
            undone_globals: (map.undone_globals.iter())
                .filter_map(|&index| instance.get_global(&mut *store, &map.own_global(index)))
                .collect(),
            state: (0..plan.state.len())
                .map(|index| {
                    (0..2).filter_map(|word| instance.get_global(&mut *store, &map.state(index, word))).collect()
                })
                .collect(),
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

    pub(crate) fn machine<'a, T>(
        &'a self,
        store: StoreContextMut<'a, T>,
        entry: &'static Entry<T>,
    ) -> InstanceMachine<'a, T> {
        InstanceMachine { checked: self, store, entry }
    }

    /// What must run before any step: the start function and, with `initializes`, a reactor's `_initialize`.
    pub(crate) fn start_functions(
        &self,
        mut store: impl AsContextMut,
        initializes: bool,
    ) -> Vec<(Option<usize>, Func)> {
        let start = self.instance().get_func(&mut store, &self.compiled.map.start()).map(|start| (None, start));
        let initializer = self.compiled.plan.initializer().filter(|_| initializes);
        start.into_iter().chain(initializer.map(|callee| (Some(callee), self.function(&mut store, callee)))).collect()
    }

    /// `callee` is `None` for the start function.
    pub(crate) fn begin_call(&self, callee: Option<usize>) -> Result<Begun<'_>, Stop> {
        self.judge.begin_host_call(HostCall { callee, ..HostCall::default() })
    }

    pub(crate) fn run_start_functions<T>(&self, store: &mut StoreContextMut<T>, initializes: bool) -> Result<(), Stop> {
        self.start_functions(&mut *store, initializes).into_iter().try_for_each(|(callee, function)| {
            let begun = self.begin_call(callee)?;
            let outcome = function.call(&mut *store, &[], &mut []);
            self.machine(store.as_context_mut(), Entry::SYNC).end_call(begun, outcome)
        })
    }
}
