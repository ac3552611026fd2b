//! A compiled guest, with the imports that this host gives it: WASI, and a refusal for every other.

use super::sandbox::Resources;
use super::{http, waiting};
use crate::catalog::GUEST_API;
use crate::coverage::Totals;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expr::eval::{Machine, Stop};
use crate::guest::Guest;
use crate::guest::component::{Component, is_wasi};
use crate::limits::LimitReached;
use crate::plan::Plan;
use crate::runtime::component::{self, define_missing, instance_at};
use crate::runtime::module::{self, check_guest_api_import};
use crate::runtime::{CallMode, InstanceContext, Judge, MissingImport, Violation};
use crate::spec::Section;
use crate::weave::{Linkage, Probes, Probing, probe_component};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};
use wasmparser::ExternalKind;
use wasmtime::component::ResourceType;
use wasmtime::{
    AsContextMut, Engine, Extern, ExternType, Func, ImportType, Instance, Linker, Memory, Ref, Result, Store,
    StoreContextMut, Table, Tag, bail,
};
use wasmtime_wasi::I32Exit;

const WASI_PREVIEW_1: &str = "wasi_snapshot_preview1";
const WASI_PREVIEW_0: &str = "wasi_unstable";

pub(super) enum Linked {
    Module(Arc<module::CompiledModule>, Linker<Resources>),
    Component {
        compiled: Arc<component::CompiledComponent>,
        linker: wasmtime::component::Linker<Resources>,
        is_concurrent: bool,
    },
}

/// Why there is no instance to run steps on.
pub(super) enum NotStarted {
    Unlinkable(wasmtime::Error),
    Stopped(Stop),
}

/// Whether this host answers the imports of a core module's import module, or of an interface.
pub(crate) fn is_provided(name: &str) -> bool {
    name == WASI_PREVIEW_1 || name == WASI_PREVIEW_0 || name == GUEST_API || is_wasi(name)
}

/// What stops this host from running a guest, though an embedder's might.
pub(crate) fn check_imports(plan: &Plan) -> Diagnostics {
    let mut errors = Diagnostics::default();
    errors.extend(plan.guests.iter().flat_map(|further| check_imports(further)));
    let Guest::Module(module) = &*plan.guest else { return errors };
    let refuse = |why: String| Diagnostic::new(format!("{}: {why}", module.name));
    if module.has_legacy_exceptions {
        errors.push(refuse(module::LEGACY_EXCEPTIONS.to_owned()));
    }
    let stubbed: HashSet<_> = plan.contracts.iter().filter(|it| it.stub.is_some()).map(|it| it.function).collect();
    for import in &module.imports {
        if let Some(function) = import.function.filter(|it| is_provided(&import.module) && !stubbed.contains(it))
            && let Some(wanted) = wasi_types().get(&import.dotted_name())
        {
            let function = module.function(function);
            if *wanted != type_text(function.parameters.iter(), function.results.iter()) {
                let why = format!("the guest imports `{}` with the wrong type: it is {wanted}", import.dotted_name());
                errors.push(refuse(why));
            }
        }
        errors.keep(check_guest_api_import(module, import).map_err(refuse));
        if import.kind == ExternalKind::Global && !plan.imported_globals.contains_key(&import.dotted_name()) {
            let name = import.dotted_name();
            let help = format!(
                "give a number in a spec, as in `[globals]` and then `{name:?} = 0`; for a reference or a vector, use the library"
            );
            errors.push(
                refuse(format!("the guest imports the global `{name}`, and nothing gives it a value")).help(help),
            );
        }
    }
    errors
}

/// The same where a recording answers the imports.
pub(crate) fn check_replayed_imports(module: &crate::guest::module::Module) -> Diagnostics {
    let mut errors = Diagnostics::default();
    let legacy = module.has_legacy_exceptions.then(|| module::LEGACY_EXCEPTIONS.to_owned());
    let unknown = module.imports.iter().filter_map(|import| check_guest_api_import(module, import).err());
    errors.extend(legacy.into_iter().chain(unknown).map(|why| Diagnostic::new(format!("{}: {why}", module.name))));
    errors
}

/// The type of each function of WASI that a core module can import.
fn wasi_types() -> &'static HashMap<String, String> {
    static TYPES: LazyLock<Result<HashMap<String, String>>> = LazyLock::new(|| {
        let engine = Engine::default();
        let (linker, mut store) = (module_linker(&engine, false)?, Store::new(&engine, Resources::empty()));
        let items: Vec<_> =
            linker.iter(&mut store).map(|(module, name, it)| (format!("{module}.{name}"), it)).collect();
        let typed = items.into_iter().filter_map(|(name, item)| Some((name, item.into_func()?.ty(&store))));
        Ok(typed.map(|(name, ty)| (name, type_text(ty.params(), ty.results()))).collect())
    });
    TYPES.as_ref().expect("WASI links into an empty linker")
}

fn type_text<T: ToString>(parameters: impl Iterator<Item = T>, results: impl Iterator<Item = T>) -> String {
    let listed = |types: Vec<T>| types.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
    format!("({}) -> ({})", listed(parameters.collect()), listed(results.collect()))
}

impl Linked {
    pub(super) fn new(
        engine: &Engine,
        plan: &Arc<Plan>,
        is_seeded: bool,
        compiles: bool,
        probing: Probing,
    ) -> Result<Linked> {
        Ok(match &*plan.guest {
            Guest::Module(_) => Linked::Module(
                module::CompiledModule::new(engine, plan.clone(), Linkage::Alone, compiles, probing)?,
                module_linker(engine, is_seeded)?,
            ),
            Guest::Component(guest) => {
                let probed = probing.is_wanted().then(|| probe_component(guest, probing)).transpose();
                let probed = probed.map_err(wasmtime::Error::from_anyhow)?;
                Linked::Component {
                    compiled: component::CompiledComponent::new(engine, plan.clone(), probed)?,
                    linker: component_linker(engine, plan, guest)?,
                    is_concurrent: guest.is_concurrent,
                }
            }
        })
    }

    /// With how many memories they take.
    pub(super) fn probes(&self) -> Option<(&Arc<Probes>, usize)> {
        match self {
            Linked::Module(compiled, _) => compiled.map.probes.as_ref().map(|probes| (probes, 1)),
            Linked::Component { compiled, .. } => compiled.probed.as_ref().map(|it| (&it.probes, it.views.len())),
        }
    }

    /// Makes an instance, runs what the guest itself starts with, and hands it to `work`.
    pub(super) fn with_instance<R>(
        &self,
        mut store: StoreContextMut<Resources>,
        context: InstanceContext,
        totals: Option<&Totals>,
        work: impl FnOnce(&mut dyn Machine, &Judge) -> R,
    ) -> Result<R, NotStarted> {
        match self {
            Linked::Module(compiled, linker) => {
                let instantiate = || {
                    let (checked, imports) = module::ModuleInstance::link(
                        compiled,
                        context,
                        &mut store,
                        CallMode::SYNC,
                        |store, import| provide(linker, store, import),
                    )?;
                    let instance = Instance::new(&mut store, &compiled.module, &imports)?;
                    Ok((checked.attach(&mut store, CallMode::SYNC, instance)?, checked))
                };
                let (start, checked) =
                    instantiate().map_err(|error| not_started(error, |error| compiled.classify(error)))?;
                let started = checked.start(&mut store, start).map_err(NotStarted::Stopped);
                let mut machine = checked.machine(store.as_context_mut(), CallMode::SYNC);
                let outcome = started.map(|()| work(&mut machine, &checked.judge));
                totals.inspect(|totals| totals.add(machine.probe_memory()));
                machine.count_turns();
                // Reading a woven module's counts runs its code, which the guest's limits must not cut short.
                _ = store.set_fuel(u64::MAX);
                store.set_epoch_deadline(u32::MAX.into());
                let flushed = checked.machine(store, CallMode::SYNC).flush_counts();
                flushed.map_err(|error| not_started(error, |error| compiled.classify(error)))?;
                outcome
            }
            Linked::Component { compiled, linker, is_concurrent } => {
                let (checked, mode) = match is_concurrent {
                    true => (
                        waiting::wait_for(component::ComponentInstance::instantiate_async(
                            compiled,
                            context,
                            store.as_context_mut(),
                            linker,
                        )),
                        waiting::WAITING,
                    ),
                    false => (
                        component::ComponentInstance::instantiate(compiled, context, store.as_context_mut(), linker),
                        waiting::SYNC,
                    ),
                };
                let checked = checked.and_then(|it| it.open_views(&mut store, *is_concurrent).map(|()| it));
                let checked = checked.map_err(|error| not_started(error, |error| compiled.classify(error)))?;
                store.data_mut().http.checked = Arc::downgrade(&checked);
                let mut machine = checked.machine(store, mode);
                let outcome = work(&mut machine, &checked.judge);
                totals.inspect(|totals| totals.add(machine.probe_memory()));
                Ok(outcome)
            }
        }
    }
}

fn not_started(error: wasmtime::Error, classify: impl FnOnce(wasmtime::Error) -> Stop) -> NotStarted {
    let has_run = error.is::<wasmtime::WasmBacktrace>()
        || error.is::<wasmtime::Trap>()
        || error.is::<LimitReached>()
        || error.is::<Violation>();
    if has_run { NotStarted::Stopped(classify(error)) } else { NotStarted::Unlinkable(error) }
}

fn module_linker(engine: &Engine, is_seeded: bool) -> Result<Linker<Resources>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, Resources::wasi)?;
    wasmtime_wasi::p0::add_to_linker_sync(&mut linker, Resources::wasi)?;
    linker.allow_shadowing(true);
    // The stock function takes a high status for an error, which would hide that the guest exited.
    for module in [WASI_PREVIEW_0, WASI_PREVIEW_1] {
        linker.func_wrap(module, "proc_exit", |status: i32| -> Result<()> { Err(I32Exit(status).into()) })?;
    }
    if is_seeded {
        linker.func_wrap(WASI_PREVIEW_1, "poll_oneoff", super::sandbox::poll_and_advance_clock)?;
    }
    Ok(linker)
}

/// An import that no stub answers. A memory, a table or a tag is made afresh, as a loader would.
fn provide(linker: &Linker<Resources>, store: &mut StoreContextMut<Resources>, import: &ImportType) -> Result<Extern> {
    let name = format!("{}.{}", import.module(), import.name());
    if let Some(provided) = linker.try_get_by_import(&mut *store, import)? {
        return Ok(provided);
    }
    Ok(match import.ty() {
        ExternType::Func(ty) => Func::new(store, ty, move |_, _, _| Err(MissingImport(name.clone()).into())).into(),
        ExternType::Memory(ty) => Memory::new(store, ty)?.into(),
        ExternType::Table(ty) => Table::new(store, ty.clone(), Ref::null(ty.element().heap_type()))?.into(),
        ExternType::Tag(ty) => Tag::new(store, &ty)?.into(),
        ExternType::Global(_) => bail!("nothing provides the global `{name}`"),
    })
}

fn component_linker(engine: &Engine, plan: &Plan, guest: &Component) -> Result<wasmtime::component::Linker<Resources>> {
    let mut linker = wasmtime::component::Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    if guest.is_concurrent {
        wasmtime_wasi::p3::add_to_linker(&mut linker)?;
    }
    if guest.uses_http() {
        let stubbed: Vec<_> =
            plan.contracts.iter().filter(|it| it.section == Section::Imports && it.stub.is_some()).collect();
        http::add_to_linker(&mut linker, guest, |function| {
            stubbed.iter().any(|it| std::ptr::eq(it.layout.wit(), function))
        })?;
    }
    for (index, resource) in (0..)
        .zip(&guest.imported_resources)
        .filter(|(_, resource)| !resource.interface.as_deref().is_some_and(is_provided))
    {
        instance_at(&mut linker, &resource.path())?.resource(
            &resource.name,
            ResourceType::host_dynamic(index),
            |_, _| Ok(()),
        )?;
    }
    for function in
        guest.imports.iter().filter(|function| !function.path.first().is_some_and(|interface| is_provided(interface)))
    {
        define_missing(&mut instance_at(&mut linker, &function.path)?, function)?;
    }
    Ok(linker)
}
