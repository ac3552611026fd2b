//! Components under contracts. This mirrors [`wasmtime::component`].

mod func;
mod to_val;

pub use func::{CheckedFunc, CheckedTypedFunc};
pub use to_val::ToVal;

use super::settings::{self, Settings};
use super::{Decision, Spec, Verdict};
use crate::guest::Guest;
use crate::runtime::component::{CompiledComponent, CompiledFacade, ComponentInstance, passes_made};
use crate::runtime::{CallMode, Violation};
use crate::verdict::Recorder;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use wasmtime::component::{ComponentNamedList, Instance, Lift, Linker, Lower};
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Engine, Result, bail};

/// A compiled component whose calls are checked against a spec and the contracts that it carries.
///
/// It is cheap to clone, and all its instances, on any threads, feed one recorder.
///
/// ```
/// use proviso::component::CheckedComponent;
/// use proviso::{Blame, Spec, Violation};
/// use wasmtime::component::Linker;
/// use wasmtime::{Engine, Store};
///
/// let guest = r#"(component
///     (core module $m (func (export "half") (param i32) (result i32) (i32.div_u (local.get 0) (i32.const 2))))
///     (core instance $i (instantiate $m))
///     (func (export "half") (param "n" u32) (result u32) (canon lift (core func $i "half"))))"#;
/// let spec = Spec::parse("half", "[functions.half]\nfn = 'ret * 2 == n'")?;
/// let engine = Engine::default();
/// let mut store = Store::new(&engine, ());
/// let instance = CheckedComponent::new(&engine, guest, &spec)?.instantiate(&mut store, &Linker::new(&engine))?;
/// let half = instance.get_typed_func::<(u32,), (u32,)>(&mut store, "half")?;
///
/// assert_eq!(half.call(&mut store, (8,))?, (4,));
/// let error = half.call(&mut store, (3,)).unwrap_err();
/// assert_eq!(error.downcast_ref::<Violation>().unwrap().blame(), Blame::Callee);
/// # wasmtime::error::Ok(())
/// ```
#[derive(Clone)]
pub struct CheckedComponent {
    compiled: Arc<CompiledComponent>,
    settings: Settings,
    /// Compiled when bindings first want it.
    facade: Arc<OnceLock<CompiledFacade>>,
}

impl CheckedComponent {
    /// Compiles a component, given as a binary or as text.
    ///
    /// # Errors
    ///
    /// If the component is invalid, or the spec does not fit it. The error shows every fault.
    pub fn new(engine: &Engine, wasm: impl AsRef<[u8]>, spec: &Spec) -> Result<CheckedComponent> {
        CheckedComponent::named(engine, "the guest", wasm.as_ref(), spec)
    }

    /// Compiles a `.wasm` or `.wat` file.
    ///
    /// # Errors
    ///
    /// As for [`CheckedComponent::new`], or if the file cannot be read.
    pub fn from_file(engine: &Engine, path: impl AsRef<Path>, spec: &Spec) -> Result<CheckedComponent> {
        let (name, wasm) = settings::read(path.as_ref())?;
        CheckedComponent::named(engine, &name, &wasm, spec)
    }

    fn named(engine: &Engine, name: &str, wasm: &[u8], spec: &Spec) -> Result<CheckedComponent> {
        let settings = Settings::new(name, wasm, spec, true)?;
        let plan = &settings.plan;
        if let Guest::Component(guest) = &*plan.guest
            && let Some(export) = guest.exports.iter().find(|export| passes_made(plan, export))
        {
            bail!(
                "the spec makes the handles that `{}` passes, so the host could not give or use them",
                export.full_name()
            );
        }
        Ok(CheckedComponent {
            compiled: CompiledComponent::new(engine, plan.clone(), None)?,
            settings,
            facade: Arc::default(),
        })
    }

    /// As [`CheckedModule::with_recorder`](crate::CheckedModule::with_recorder).
    ///
    /// # Errors
    ///
    /// If the recorder has one of the ids already, with another kind.
    pub fn with_recorder(self, recorder: &Recorder) -> Result<CheckedComponent> {
        Ok(CheckedComponent { settings: self.settings.with_recorder(recorder)?, ..self })
    }

    /// As [`CheckedModule::on_error`](crate::CheckedModule::on_error).
    pub fn on_error(self, callback: impl Fn(&Violation) -> Decision + Send + Sync + 'static) -> CheckedComponent {
        CheckedComponent { settings: self.settings.on_error(Box::new(callback)), ..self }
    }

    /// What `proviso check` would warn of.
    pub fn warnings(&self) -> Vec<String> {
        self.settings.warnings()
    }

    /// The verdict on all that its recorder has been told.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.settings.recorder)
    }

    /// Makes an instance, and runs the spec's `setup`. The spec's stubs and Proviso's guest interface
    /// answer their imports, and `linker` the rest.
    ///
    /// Each contract on an import of `linker`'s adds one small component instance to the store, with
    /// two core instances and a memory.
    ///
    /// # Errors
    ///
    /// As for [`Linker::instantiate`], or if a contract or a step fails.
    pub fn instantiate<T: 'static>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        linker: &Linker<T>,
    ) -> Result<CheckedInstance> {
        let checked =
            ComponentInstance::instantiate(&self.compiled, self.settings.context(), store.as_context_mut(), linker)?;
        checked.judge.set_up(&mut checked.machine(store.as_context_mut(), CallMode::SYNC))?;
        Ok(CheckedInstance(checked))
    }

    /// As [`CheckedComponent::instantiate`], for an async store or a component with `async` functions.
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
        let checked = ComponentInstance::instantiate_async(
            &self.compiled,
            self.settings.context(),
            store.as_context_mut(),
            linker,
        )
        .await?;
        checked.judge.set_up(&mut checked.machine(store.as_context_mut(), CallMode::ASYNC))?;
        Ok(CheckedInstance(checked))
    }

    /// As [`CheckedComponent::instantiate`], but gives an instance of wasmtime's own, which the `new` function of
    /// `bindgen!`'s world takes. Every call of its exports is checked.
    ///
    /// A call that a contract stops ends the instance, as a trap does.
    ///
    /// # Errors
    ///
    /// As for [`CheckedComponent::instantiate`], or if an export is `async` or passes a stream or a future.
    pub fn instantiate_for_bindings<T: 'static>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        linker: &Linker<T>,
    ) -> Result<Instance> {
        let (facade, checked) = (self.facade(linker.engine())?, self.instantiate(&mut store, linker)?);
        facade.instantiate(store.as_context_mut(), linker, checked.0)
    }

    /// As [`CheckedComponent::instantiate_for_bindings`], for an async store.
    ///
    /// # Errors
    ///
    /// As for [`CheckedComponent::instantiate_for_bindings`].
    pub async fn instantiate_for_bindings_async<T: Send + 'static>(
        &self,
        mut store: impl AsContextMut<Data = T>,
        linker: &Linker<T>,
    ) -> Result<Instance> {
        let (facade, checked) = (self.facade(linker.engine())?, self.instantiate_async(&mut store, linker).await?);
        facade.instantiate_async(store.as_context_mut(), linker, checked.0).await
    }

    fn facade(&self, engine: &Engine) -> Result<&CompiledFacade> {
        if let Some(facade) = self.facade.get() {
            return Ok(facade);
        }
        let facade = CompiledFacade::new(engine, &self.compiled.plan.guest)?;
        Ok(self.facade.get_or_init(|| facade))
    }
}

/// An instance of a [`CheckedComponent`].
#[derive(Clone)]
pub struct CheckedInstance(Arc<ComponentInstance>);

impl CheckedInstance {
    /// An exported function, by any name that a spec could give it: `INTERFACE#NAME`, with the version
    /// optional, and the interface too where that is unambiguous.
    pub fn get_func(&self, store: impl AsContextMut, name: &str) -> Option<CheckedFunc> {
        let callee = *self.0.compiled.plan.export_names.get(name)?;
        Some(CheckedFunc { checked: self.0.clone(), callee, function: self.0.function(store, callee) })
    }

    /// An exported function that is called with Rust values.
    ///
    /// # Errors
    ///
    /// If there is none of this name, or it has another type.
    pub fn get_typed_func<Params, Results>(
        &self,
        mut store: impl AsContextMut,
        name: &str,
    ) -> Result<CheckedTypedFunc<Params, Results>>
    where
        Params: ComponentNamedList + Lower + ToVal,
        Results: ComponentNamedList + Lift + ToVal,
    {
        let function =
            self.get_func(&mut store, name).with_context(|| format!("the guest exports no function `{name}`"))?;
        function.typed(store).with_context(|| format!("`{name}` has another type"))
    }
}

impl fmt::Debug for CheckedComponent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CheckedComponent").field("guest", &self.compiled.plan.guest.name()).finish_non_exhaustive()
    }
}

impl fmt::Debug for CheckedInstance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CheckedInstance").field("guest", &self.0.compiled.plan.guest.name()).finish_non_exhaustive()
    }
}
