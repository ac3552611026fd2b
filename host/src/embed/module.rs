//! Core modules under contracts.

use super::settings::{self, Settings};
use super::{CheckedFunc, CheckedTypedFunc, Decision, Spec, Verdict};
use crate::runtime::module::{CompiledModule, ModuleInstance};
use crate::runtime::{CallMode, Violation};
use crate::verdict::Recorder;
use crate::weave::Linkage;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use wasmtime::error::Context;
use wasmtime::{
    AsContextMut, Engine, Extern, Func, Global, Instance, Linker, Memory, Result, StoreContextMut, Table, WasmParams,
    WasmResults,
};

/// A compiled core module whose calls are checked against a spec and the contracts that it carries.
///
/// It is cheap to clone, and all its instances, on any threads, feed one recorder.
///
/// ```
/// use proviso::{CheckedModule, Spec, Violation};
/// use wasmtime::{Engine, Linker, Store};
///
/// let guest = r#"(module (func (export "half") (param $n i32) (result i32)
///     (i32.div_s (local.get $n) (i32.const 2))))"#;
/// let spec = Spec::parse("half", "[functions.half]\nargs.n = 'even(it)'")?;
/// let engine = Engine::default();
/// let mut store = Store::new(&engine, ());
/// let module = CheckedModule::new(&engine, guest, &spec)?;
/// let instance = module.instantiate(&mut store, &Linker::new(&engine))?;
/// let half = instance.get_typed_func::<i32, i32>(&mut store, "half")?;
///
/// assert_eq!(half.call(&mut store, 8)?, 4);
/// assert!(module.verdict().passed());
/// let error = half.call(&mut store, 3).unwrap_err();
/// assert_eq!(error.downcast_ref::<Violation>().unwrap().reason(), "3 is not even");
/// # wasmtime::error::Ok(())
/// ```
#[derive(Clone)]
pub struct CheckedModule {
    compiled: Arc<CompiledModule>,
    settings: Settings,
}

impl CheckedModule {
    /// Compiles a module, given as a binary or as text.
    ///
    /// # Errors
    ///
    /// If the module is invalid, or the spec does not fit it. The error shows every fault.
    pub fn new(engine: &Engine, wasm: impl AsRef<[u8]>, spec: &Spec) -> Result<CheckedModule> {
        CheckedModule::named(engine, "the guest", wasm.as_ref(), spec)
    }

    /// Compiles a `.wasm` or `.wat` file.
    ///
    /// # Errors
    ///
    /// As for [`CheckedModule::new`], or if the file cannot be read.
    pub fn from_file(engine: &Engine, path: impl AsRef<Path>, spec: &Spec) -> Result<CheckedModule> {
        let (name, wasm) = settings::read(path.as_ref())?;
        CheckedModule::named(engine, &name, &wasm, spec)
    }

    fn named(engine: &Engine, name: &str, wasm: &[u8], spec: &Spec) -> Result<CheckedModule> {
        let settings = Settings::new(name, wasm, spec, false)?;
        // The checks need a memory of their own, and to see every call from outside and the end of a run.
        if let Some(asked) = settings.plan.memory.all().first() {
            wasmtime::bail!(
                "`{}` cannot be checked in an embedder's store: run the spec with `Gate` or the commands, or remove \
                 `checks` from `[memory]`",
                settings.plan.properties[asked.property].assertion.id
            );
        }
        let compiled =
            CompiledModule::new(engine, settings.plan.clone(), Linkage::Shared, !spec.is_interpreted, spec.probing)?;
        Ok(CheckedModule { compiled, settings })
    }

    /// Sends the hits of later instances to `recorder`, after declaring every property to it.
    ///
    /// # Errors
    ///
    /// If the recorder has one of the ids already, with another kind.
    pub fn with_recorder(self, recorder: &Recorder) -> Result<CheckedModule> {
        Ok(CheckedModule { settings: self.settings.with_recorder(recorder)?, ..self })
    }

    /// Has `callback` decide what each violation of later instances does, in place of the spec's
    /// `on_error`. The violation is recorded either way. A waived one is not brought to it.
    pub fn on_error(self, callback: impl Fn(&Violation) -> Decision + Send + Sync + 'static) -> CheckedModule {
        CheckedModule { settings: self.settings.on_error(Box::new(callback)), ..self }
    }

    /// What `proviso check` would warn of, such as calls that no contract can see.
    pub fn warnings(&self) -> Vec<String> {
        self.settings.warnings()
    }

    /// The verdict on all that its recorder has been told.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.settings.recorder)
    }

    /// Makes an instance, and runs its start function, a reactor's `_initialize` and the spec's `setup`. The spec's
    /// stubs and Proviso's guest interface answer their imports, and `linker` the rest.
    ///
    /// # Errors
    ///
    /// As for [`Linker::instantiate`], or if a contract or a step fails.
    pub fn instantiate<T: 'static>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        linker: &Linker<T>,
    ) -> Result<CheckedInstance> {
        let mut store = store.as_context_mut();
        let (checked, imports) = self.prepare(&mut store, linker, CallMode::SYNC)?;
        let instance = Instance::new(&mut store, &self.compiled.module, &imports)?;
        let start = checked.attach(&mut store, CallMode::SYNC, instance)?;
        checked.start(&mut store, start)?;
        checked.judge.set_up(&mut checked.machine(store, CallMode::SYNC))?;
        Ok(CheckedInstance { checked })
    }

    /// As [`CheckedModule::instantiate`], for an async store.
    ///
    /// A call that a clause or a step makes is run on the spot, so it fails if it has to wait for an
    /// async import.
    ///
    /// # Errors
    ///
    /// As for [`Linker::instantiate_async`], or if a contract or a step fails.
    pub async fn instantiate_async<T: Send + 'static>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        linker: &Linker<T>,
    ) -> Result<CheckedInstance> {
        let mut store = store.as_context_mut();
        let (checked, imports) = self.prepare(&mut store, linker, CallMode::ASYNC)?;
        let instance = Instance::new_async(&mut store, &self.compiled.module, &imports).await?;
        for (callee, function) in checked.attach(&mut store, CallMode::ASYNC, instance)? {
            CheckedFunc::new(&checked, callee, function).call_async(&mut store, &[], &mut []).await?;
        }
        checked.judge.set_up(&mut checked.machine(store, CallMode::ASYNC))?;
        Ok(CheckedInstance { checked })
    }

    fn prepare<T>(
        &self,
        store: &mut StoreContextMut<T>,
        linker: &Linker<T>,
        mode: &'static CallMode<T>,
    ) -> Result<(Arc<ModuleInstance>, Vec<Extern>)> {
        ModuleInstance::link(&self.compiled, self.settings.context(), store, mode, |store, import| {
            linker.get(store, import.module(), import.name())
        })
    }
}

/// An instance of a [`CheckedModule`].
#[derive(Clone)]
pub struct CheckedInstance {
    checked: Arc<ModuleInstance>,
}

impl CheckedInstance {
    /// An exported function, by its name or its alias in the spec.
    ///
    /// A reactor's `_initialize` has run already, and calling it again does nothing.
    pub fn get_func(&self, store: impl AsContextMut, name: &str) -> Option<CheckedFunc> {
        let callee = *self.checked.compiled.plan.export_names.get(name)?;
        Some(match self.is_initializer(name) {
            true => CheckedFunc::new(&self.checked, None, Func::wrap(store, || {})),
            false => CheckedFunc::new(&self.checked, Some(callee), self.checked.function(store, callee)),
        })
    }

    fn is_initializer(&self, name: &str) -> bool {
        let plan = &self.checked.compiled.plan;
        plan.export_names.get(name).is_some_and(|&callee| plan.callees[callee].is_initializer())
    }

    /// An exported function that is called with Rust values.
    ///
    /// # Errors
    ///
    /// If there is none of this name, or it has another type.
    pub fn get_typed_func<Params: WasmParams, Results: WasmResults>(
        &self,
        mut store: impl AsContextMut,
        name: &str,
    ) -> Result<CheckedTypedFunc<Params, Results>> {
        let function =
            self.get_func(&mut store, name).with_context(|| format!("the guest exports no function `{name}`"))?;
        function.typed(store).with_context(|| format!("`{name}` has another type"))
    }

    /// Any export, as wasmtime has it, such as to link another module to.
    ///
    /// A function that is called this way still has its arguments and results checked. Only a
    /// [`CheckedFunc`] sees it trap or return to the host, which `raises` and `invariant` need.
    pub fn get_export(&self, mut store: impl AsContextMut, name: &str) -> Option<Extern> {
        if self.checked.compiled.map.is_added(name) {
            return None;
        }
        let export = self.checked.instance().get_export(&mut store, name)?;
        if self.is_initializer(name) {
            return Some(Func::wrap(store, || {}).into());
        }
        if matches!(export, Extern::Func(_) | Extern::Table(_)) {
            self.checked.expect_unseen_calls();
        }
        Some(export)
    }

    /// Adds the calls that compiled clauses have counted inside this instance to the recorder's counts.
    ///
    /// Each property's first true and first false hit reach the recorder when they happen, so the verdict
    /// needs no flush. Only the number of true hits lags.
    ///
    /// # Errors
    ///
    /// If the module came from `proviso weave`, and its counts cannot be read with a synchronous call.
    pub fn flush_counts(&self, mut store: impl AsContextMut) -> Result<()> {
        self.checked.machine(store.as_context_mut(), CallMode::SYNC).flush_counts()
    }

    /// An exported memory.
    pub fn get_memory(&self, store: impl AsContextMut, name: &str) -> Option<Memory> {
        self.get_export(store, name)?.into_memory()
    }

    /// An exported global.
    pub fn get_global(&self, store: impl AsContextMut, name: &str) -> Option<Global> {
        self.get_export(store, name)?.into_global()
    }

    /// An exported table.
    pub fn get_table(&self, store: impl AsContextMut, name: &str) -> Option<Table> {
        self.get_export(store, name)?.into_table()
    }
}

impl fmt::Debug for CheckedModule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CheckedModule").field("guest", &self.compiled.plan.guest.name()).finish_non_exhaustive()
    }
}

impl fmt::Debug for CheckedInstance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CheckedInstance")
            .field("guest", &self.checked.compiled.plan.guest.name())
            .finish_non_exhaustive()
    }
}
