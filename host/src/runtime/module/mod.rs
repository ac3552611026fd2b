//! Checked instances of core modules.

mod allocator;
mod call;
mod counts;
mod frames;
mod function;
mod guest_api;
mod hooks;
mod js;
mod lift;
mod lower;
mod machine;
mod memory;
mod mutant;
#[cfg(feature = "cli")]
pub(crate) mod replay;
mod slots;
mod start;
mod stub;
mod table;
mod threads;
mod undo;
mod values;
mod woven;

pub(crate) use frames::Mark;
pub(crate) use guest_api::check_import as check_guest_api_import;
pub(crate) use machine::ModuleMachine;
pub(crate) use mutant::Selection;

use super::{CallMode, Judge, fault};
use crate::abi::Part;
use crate::expr::Value;
use crate::expr::eval::{Backtrace, Stop};
use crate::ids::{CalleeId, ContractId};
use crate::plan::{Check, Contract, Plan};
use crate::weave::hooks::words_in;
use crate::weave::{Linkage, Mode, Probing, WovenMap, weave};
use function::CoreFunction;
use index_vec::IndexVec;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock};
use wasmtime::{
    AsContextMut, Engine, Func, Global, Instance, Memory, Module, Result, StoreContextMut, Tag, WasmBacktrace,
};

pub(crate) const LEGACY_EXCEPTIONS: &str = "it uses the legacy `try` and `catch`, which wasmtime cannot run; rebuild it with \
    `-mllvm -wasm-use-legacy-eh=false`, or convert it with `wasm-opt --translate-to-exnref`";

/// A plan with its woven module, ready for any number of instances.
pub(crate) struct CompiledModule {
    pub plan: Arc<Plan>,
    pub module: Module,
    pub map: WovenMap,
    /// The contract that has each stubbed import's stub, by function index.
    stubs: HashMap<u32, ContractId>,
    woven_clauses: Vec<woven::WovenClause>,
    shapes: IndexVec<ContractId, CallShape>,
}

/// What the hooks need to know of a contract on every call.
#[derive(Default)]
struct CallShape {
    parameters: Vec<Part>,
    results: Vec<Part>,
    /// Its core arguments say where to read what it wrote.
    keeps_arguments: bool,
    parameter_words: usize,
    result_words: usize,
    /// Once compiled code has come through this many checks, the host needs no more of a buffer than messages show.
    content_needed_until: usize,
}

impl CallShape {
    fn of(plan: &Plan, contract: &Contract) -> CallShape {
        if contract.layout.is_procedure() {
            return CallShape::default();
        }
        let (function, layout) = (plan.module().function(contract.function), &contract.layout);
        let [parameter_words, result_words] =
            [&function.parameters, &function.results].map(|types| types.iter().copied().map(words_in).sum());
        let signature = layout.signature();
        let mut content_needed_until =
            if contract.is_watched || !signature.is_plain() { usize::MAX } else { layout.parameters.len() };
        for (position, check) in contract.checks.all().iter().enumerate() {
            if check.reads_buffers(layout) {
                // The host does all but clauses again.
                let until = if matches!(check, Check::Clause(_)) { position + 1 } else { usize::MAX };
                content_needed_until = content_needed_until.max(until);
            }
        }
        CallShape {
            parameters: signature.flat_parameters(),
            results: signature.flat_results(),
            keeps_arguments: !signature.is_plain(),
            parameter_words,
            result_words,
            content_needed_until,
        }
    }
}

impl CompiledModule {
    pub(crate) fn new(
        engine: &Engine,
        plan: Arc<Plan>,
        linkage: Linkage,
        compiles: bool,
        probing: Probing,
    ) -> Result<Arc<CompiledModule>> {
        wasmtime::ensure!(!plan.module().has_legacy_exceptions, LEGACY_EXCEPTIONS);
        wasmtime::ensure!(
            linkage == Linkage::Alone || !plan.module().imports_shared_memory,
            "it imports a shared memory, which another of your threads could change between a check and its use; \
             build it without threads, or run it with `Gate` or the commands, which keep it on one"
        );
        // Wrappers copy the start of a buffer in vectors.
        let has_buffers = plan.contracts.iter().flat_map(|it| &it.layout.parameters).any(|it| it.buffer.is_some());
        let lacks_vectors =
            has_buffers && Module::validate(engine, &wat::parse_str("(module (func (param v128)))")?).is_err();
        let mode = Mode::Hosted { linkage, compiles: compiles && !lacks_vectors, probing };
        let woven = weave(&plan, mode).map_err(wasmtime::Error::from_anyhow)?;
        // A spec's stub comes first, and wins.
        let stubbed = plan.contracts.iter_enumerated().rev().filter(|(_, contract)| contract.stub.is_some());
        Ok(Arc::new(CompiledModule {
            module: Module::new(engine, &woven.bytes)?,
            map: woven.map,
            stubs: stubbed.map(|(id, contract)| (contract.function, id)).collect(),
            woven_clauses: woven::clauses(&plan)?,
            shapes: plan.contracts.iter().map(|contract| CallShape::of(&plan, contract)).collect(),
            plan,
        }))
    }

    /// The frames that are the guest's own, as the original module has them.
    fn original_frames(&self, backtrace: &WasmBacktrace) -> Backtrace {
        let own = backtrace.frames().iter().filter(|frame| Module::same(frame.module(), &self.module));
        own.filter_map(|frame| self.map.original_frame(frame.func_index(), frame.module_offset())).collect()
    }

    pub(crate) fn classify(&self, error: wasmtime::Error) -> Stop {
        let error = if self.plan.module().has_shared_memory() { threads::explain_wait(error) } else { error };
        fault::classify(error, |error| {
            error.downcast_ref().map(|backtrace| self.original_frames(backtrace)).unwrap_or_default()
        })
    }
}

/// One instance. Its hooks hold it, and not the store's data, so it works in any embedder's store.
pub(crate) struct ModuleInstance {
    pub compiled: Arc<CompiledModule>,
    pub judge: Arc<Judge>,
    handles: OnceLock<Handles>,
    /// The words and the JavaScript values that a wrapper has sent ahead of its hook.
    spilled: Mutex<Vec<u64>>,
    references: Mutex<Vec<Value>>,
    js: Mutex<js::JsValues>,
    /// Whether each wrapper's gate has been opened.
    is_open: IndexVec<ContractId, AtomicBool>,
    /// While it is 0, no call from outside is running or has been cut off, so the guest has no frames.
    open_calls: AtomicU32,
    /// What the recorder has been told of a woven module's own counts.
    woven_counts: Mutex<HashMap<usize, u64>>,
    undo: Mutex<Option<undo::Undo>>,
    watch: Mutex<memory::Watch>,
}

struct Handles {
    instance: Instance,
    memory: Option<Memory>,
    probe_memory: Option<Memory>,
    shadow: Option<Memory>,
    globals: Vec<Global>,
    tags: Vec<(Arc<str>, Tag)>,
    /// By index, those of the woven module that the host has looked up.
    by_index: Box<[OnceLock<Global>]>,
    callees: IndexVec<CalleeId, OnceLock<CoreFunction>>,
    callees_by_address: OnceLock<table::CalleesByAddress>,
}

impl ModuleInstance {
    fn handles(&self) -> &Handles {
        self.handles.get().expect("no guest code runs before its instance is attached")
    }

    pub(crate) fn instance(&self) -> Instance {
        self.handles().instance
    }

    pub(crate) fn function(&self, store: impl AsContextMut, callee: CalleeId) -> Func {
        self.core_function(store, callee).func
    }

    fn core_function(&self, mut store: impl AsContextMut, callee: CalleeId) -> &CoreFunction {
        self.handles().callees[callee].get_or_init(|| {
            let callee = &self.compiled.plan.callees[callee];
            let name = callee.export.clone().unwrap_or_else(|| self.compiled.map.function(callee.function));
            let func = self.instance().get_func(&mut store, &name).expect("the woven module exports every callee");
            CoreFunction::new(func, store)
        })
    }

    pub(crate) fn machine<'a, T>(
        &'a self,
        store: StoreContextMut<'a, T>,
        mode: &'static CallMode<T>,
    ) -> ModuleMachine<'a, T> {
        ModuleMachine { checked: self, store, mode, spent: 0 }
    }
}
