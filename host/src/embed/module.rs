//! Core modules under contracts.

use super::Spec;
use crate::catalog::Recorder;
use crate::expr::Value;
use crate::plan::{self, Request};
use crate::runtime::module::{Checked, Compiled};
use crate::runtime::{Random, Surroundings, run_steps};
use crate::weave::Company;
use std::sync::Arc;
use wasmtime::{AsContext, AsContextMut, Engine, Extern, Func, FuncType, Instance, Linker, Result, Val};

/// A compiled module whose calls are checked against a spec and the contracts that it carries.
///
/// ```
/// use proviso::{CheckedModule, Spec, Violation};
/// use wasmtime::{Engine, Linker, Store, Val};
///
/// let guest = r#"(module (func (export "half") (param $n i32) (result i32)
///     (i32.div_s (local.get $n) (i32.const 2))))"#;
/// let spec = Spec::parse("half", "[functions.half]\nargs.n = 'even(it)'")?;
/// let engine = Engine::default();
/// let mut store = Store::new(&engine, ());
/// let instance = CheckedModule::new(&engine, guest, &spec)?.instantiate(&mut store, &Linker::new(&engine))?;
/// let half = instance.get_func(&mut store, "half").unwrap();
///
/// let error = half.call(&mut store, &[Val::I32(3)], &mut [Val::I32(0)]).unwrap_err();
/// assert_eq!(error.downcast_ref::<Violation>().unwrap().reason(), "3 is not even");
/// # wasmtime::error::Ok(())
/// ```
#[derive(Clone)]
pub struct CheckedModule {
    compiled: Arc<Compiled>,
    recorder: Recorder,
}

impl CheckedModule {
    /// Compiles a module, given as a binary or as text.
    ///
    /// # Errors
    ///
    /// If the module is invalid, or the spec does not fit it. The error shows every fault.
    pub fn new(engine: &Engine, wasm: impl AsRef<[u8]>, spec: &Spec) -> Result<CheckedModule> {
        let specs = std::slice::from_ref(&spec.0);
        let plan =
            plan::build(plan::read_guest("the guest", wasm.as_ref(), specs), &Request { specs, ..Request::default() })?;
        CheckedModule {
            compiled: Compiled::new(engine, Arc::new(plan), Company::OtherModules)?,
            recorder: Recorder::new(),
        }
        .with_recorder(&Recorder::new())
    }

    /// Sends the hits of later instances to `recorder`, after declaring every property to it.
    ///
    /// # Errors
    ///
    /// If the recorder has one of the ids already, with another kind.
    pub fn with_recorder(self, recorder: &Recorder) -> Result<CheckedModule> {
        self.compiled.plan.waivers.iter().for_each(|(id, reason)| recorder.waive(id, reason));
        self.compiled.plan.declare(recorder)?;
        Ok(CheckedModule { recorder: recorder.clone(), ..self })
    }

    /// Makes an instance, and runs its start function and the spec's `setup`. The spec's stubs and
    /// Proviso's guest interface answer their imports, and `linker` the rest.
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
        let recorder = self.recorder.clone();
        let surroundings = Surroundings {
            recorder,
            observer: Arc::new(()),
            deadline: None,
            seed: Random::fresh_seed(),
            traces: false,
        };
        let checked = Checked::new(&self.compiled, surroundings);
        let imports = checked.imports(&mut store, |store, import| linker.get(store, import.module(), import.name()))?;
        let instance = Instance::new(&mut store, &self.compiled.module, &imports)?;
        checked.attach(&mut store, instance)?;
        let mut machine = checked.machine(store);
        machine.run_start_function()?;
        let script = &self.compiled.plan.script;
        if !script.setup.is_empty() {
            machine.initialize()?;
            run_steps(&mut machine, &mut vec![Value::Nothing; script.slots], &script.setup)?;
        }
        machine.finish_setup();
        Ok(CheckedInstance(checked))
    }
}

/// An instance of a [`CheckedModule`].
#[derive(Clone)]
pub struct CheckedInstance(Arc<Checked>);

impl CheckedInstance {
    /// An exported function, by its real name.
    pub fn get_func(&self, store: impl AsContextMut, name: &str) -> Option<CheckedFunc> {
        let callee = self.0.compiled.plan.export(name)?;
        Some(CheckedFunc { checked: self.0.clone(), callee, function: self.0.function(store, callee) })
    }

    /// Any export, as wasmtime has it, to read memory or to link another module to.
    ///
    /// A function that is called this way still has its arguments and results checked. Only a
    /// [`CheckedFunc`] sees it trap or return to the host, which `raises` and `invariant` need.
    pub fn get_export(&self, store: impl AsContextMut, name: &str) -> Option<Extern> {
        self.0.instance().get_export(store, name).filter(|_| !self.0.compiled.map.is_added(name))
    }
}

/// An exported function of a [`CheckedInstance`].
#[derive(Clone)]
pub struct CheckedFunc {
    checked: Arc<Checked>,
    callee: usize,
    function: Func,
}

impl CheckedFunc {
    /// Its wasm type.
    pub fn ty(&self, store: impl AsContext) -> FuncType {
        self.function.ty(store)
    }

    /// Calls it, as [`Func::call`] does.
    ///
    /// # Errors
    ///
    /// If a contract stops the call, the error downcasts to a [`Violation`](crate::Violation). A trap
    /// that the contract allows is wasmtime's own error.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.checked
            .machine(store.as_context_mut())
            .embedder_call(self.callee, |store| self.function.call(store, params, results))
            .map(drop)
    }
}
