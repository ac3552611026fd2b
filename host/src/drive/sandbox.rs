//! The engine, the store and the imports that a guest is run in. It is granted nothing by default.

use super::limiter::{DEFAULT_MEMORY, Limiter};
use super::seeded::{self, Clock};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::limits::CAPTURED_OUTPUT;
use crate::plan::Plan;
use crate::runtime::module::{Compiled, check_guest_api_import};
use crate::runtime::{Deadline, MissingImport};
use crate::spec::{Limits, Wasi};
use crate::weave::Company;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use wasmparser::ExternalKind;
use wasmtime::error::Context;
use wasmtime::{
    Cache, Caller, Config, Engine, Extern, ExternType, Func, ImportType, Linker, Memory, Ref, Result, Store,
    StoreContextMut, Table, Tag, UpdateDeadline, bail,
};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

const WASI: &str = "wasi_snapshot_preview1";
/// Wrappers take stack too. With four times wasmtime's default, what recurses safely there does here.
const WASM_STACK: usize = 2 << 20;
/// How often running wasm looks at its deadline.
const EPOCH: Duration = Duration::from_millis(10);

/// Counting time or fuel slows a guest, so an engine does only what its guests' limits need.
pub(crate) struct Engines {
    cache: Option<Cache>,
    made: HashMap<(bool, bool), Engine>,
}

impl Engines {
    /// Where no cache can be kept, modules are compiled each time.
    pub(crate) fn new(uses_cache: bool) -> Engines {
        Engines { cache: uses_cache.then(|| Cache::from_file(None).ok()).flatten(), made: HashMap::new() }
    }

    fn get(&mut self, limits: Limits) -> Result<Engine> {
        let needs @ (has_timeout, has_fuel) = (limits.timeout.is_some(), limits.fuel.is_some());
        if let Some(engine) = self.made.get(&needs) {
            return Ok(engine.clone());
        }
        let mut config = Config::new();
        config
            .cache(self.cache.clone())
            .epoch_interruption(has_timeout)
            .consume_fuel(has_fuel)
            .concurrency_support(false);
        config
            .max_wasm_stack(WASM_STACK)
            .async_stack_size(2 * WASM_STACK)
            .wasm_backtrace_max_frames(NonZeroUsize::new(64));
        let engine = Engine::new(&config)?;
        if has_timeout {
            let engine = engine.weak();
            std::thread::spawn(move || {
                while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                    std::thread::sleep(EPOCH);
                }
            });
        }
        self.made.insert(needs, engine.clone());
        Ok(engine)
    }
}

/// What stops this host from running a guest, though an embedder's might.
pub(crate) fn check_imports(plan: &Plan) -> Diagnostics {
    let mut errors = Diagnostics::default();
    for import in &plan.guest.imports {
        let refuse = |why: String| Diagnostic::new(format!("{}: {why}", plan.guest.name));
        errors.keep(check_guest_api_import(&plan.guest, import).map_err(refuse));
        if import.kind == ExternalKind::Global {
            let why =
                format!("the guest imports the global `{}`, and a spec cannot give it a value", import.dotted_name());
            errors.push(refuse(why).help("run it through the library, in a host that defines the global"));
        }
    }
    errors
}

/// The data of a store.
pub(super) struct Resources {
    wasi: WasiP1Ctx,
    limiter: Limiter,
    clock: Option<Clock>,
}

/// A compiled guest, and all that each of its instances is given.
pub(crate) struct Sandbox {
    pub compiled: Arc<Compiled>,
    pub limits: Limits,
    pub grants: Wasi,
    /// With none, clocks and randomness are the machine's.
    pub seed: Option<u64>,
    linker: Linker<Resources>,
}

/// Where a guest's standard streams lead.
pub(super) struct Streams {
    pub inherits_stdin: bool,
    /// With none, the output is this process's.
    pub captured: Option<[MemoryOutputPipe; 2]>,
}

impl Streams {
    pub(super) fn new(inherits_stdin: bool, captures: bool) -> Streams {
        Streams {
            inherits_stdin,
            captured: captures.then(|| std::array::from_fn(|_| MemoryOutputPipe::new(CAPTURED_OUTPUT))),
        }
    }
}

impl Sandbox {
    pub(crate) fn new(engines: &mut Engines, plan: Plan, limits: Limits, seed: Option<u64>) -> Result<Sandbox> {
        let engine = engines.get(limits)?;
        let mut linker = Linker::new(&engine);
        p1::add_to_linker_sync(&mut linker, |resources: &mut Resources| &mut resources.wasi)?;
        linker.allow_shadowing(true);
        // The stock function takes a high status for an error, which would hide that the guest exited.
        linker.func_wrap(WASI, "proc_exit", |status: i32| -> Result<()> { Err(I32Exit(status).into()) })?;
        if seed.is_some() {
            linker.func_wrap(WASI, "poll_oneoff", poll_and_advance_clock)?;
        }
        let (grants, name) = (plan.wasi.clone(), plan.guest.name.clone());
        let compiled =
            Compiled::new(&engine, Arc::new(plan), Company::Alone).with_context(|| format!("cannot compile {name}"))?;
        Ok(Sandbox { compiled, limits, grants, seed, linker })
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.compiled.plan
    }

    /// Whether the guest can see the seed.
    pub(crate) fn depends_on_seed(&self) -> bool {
        let is_seeded = |name: &str| matches!(name, "random" | "random_get" | "clock_time_get");
        self.plan().guest.imports.iter().any(|import| is_seeded(&import.name))
    }

    pub(super) fn store(&self, streams: &Streams, deadline: Option<Deadline>) -> Result<Store<Resources>> {
        let mut wasi = WasiCtxBuilder::new();
        // The rest of the path differs between machines, and is none of the guest's business.
        let program = Path::new(&self.plan().guest.name).file_name().unwrap_or_default().to_string_lossy();
        wasi.allow_blocking_current_thread(true).arg(program).args(&self.grants.args).envs(&self.grants.env);
        match &self.grants.stdin {
            Some(text) => _ = wasi.stdin(MemoryInputPipe::new(text.clone())),
            None if streams.inherits_stdin => _ = wasi.inherit_stdin(),
            None => {}
        }
        match streams.captured.clone() {
            Some([stdout, stderr]) => wasi.stdout(stdout).stderr(stderr),
            None => wasi.inherit_stdout().inherit_stderr(),
        };
        for (guest_path, host_path) in &self.grants.dirs {
            let granted = wasi.preopened_dir(host_path, guest_path, FsPerms::ReadWrite);
            granted.with_context(|| format!("cannot grant the folder {}", host_path.display()))?;
        }
        let clock = self.seed.map(|seed| seeded::seed(&mut wasi, seed));
        let limiter = Limiter::new(self.limits.memory.unwrap_or(DEFAULT_MEMORY));
        let mut store = Store::new(self.linker.engine(), Resources { wasi: wasi.build_p1(), limiter, clock });
        store.limiter(|resources| &mut resources.limiter);
        if let Some(fuel) = self.limits.fuel {
            store.set_fuel(fuel)?;
        }
        if let Some(deadline) = deadline {
            store.set_epoch_deadline(1);
            store.epoch_deadline_callback(move |_| Ok(deadline.check().map(|()| UpdateDeadline::Continue(1))?));
        }
        Ok(store)
    }

    /// An import that no stub answers. A memory, a table or a tag is made afresh, as a loader would.
    pub(super) fn provide(&self, store: &mut StoreContextMut<Resources>, import: &ImportType) -> Result<Extern> {
        let name = format!("{}.{}", import.module(), import.name());
        if let Some(provided) = self.linker.try_get_by_import(&mut *store, import)? {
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
}

/// A guest that has slept must find that its seeded clock has moved on as far.
fn poll_and_advance_clock(
    mut caller: Caller<Resources>,
    subscriptions: u32,
    events: u32,
    count: u32,
    ready: u32,
) -> Result<i32> {
    let memory =
        caller.get_export("memory").and_then(Extern::into_memory).context("WASI needs an exported `memory`")?;
    let fuel = wasmtime::AsContextMut::as_context_mut(&mut caller).hostcall_fuel();
    let (bytes, Resources { wasi, clock, .. }) = memory.data_and_store_mut(&mut caller);
    let subscribed = bytes.get(subscriptions as usize..).and_then(|rest| rest.get(..count as usize * 48));
    let wait = clock.as_ref().zip(subscribed).and_then(|(clock, subscribed)| clock.wait_of(subscribed));
    wasi.set_hostcall_fuel(fuel);
    let [subscriptions, events_at, count, ready_at] = [subscriptions, events, count, ready].map(u32::cast_signed);
    let mut view = wiggle::GuestMemory::Unshared(bytes);
    let errno = wasmtime_wasi::runtime::in_tokio(wasi_snapshot_preview1::poll_oneoff(
        wasi,
        &mut view,
        subscriptions,
        events_at,
        count,
        ready_at,
    ))?;
    let first_event_is_clock = errno == 0 && bytes.get(events as usize + 10) == Some(&0);
    if let Some((clock, wait)) = clock.as_ref().zip(wait).filter(|_| first_event_is_clock) {
        clock.advance(wait);
    }
    Ok(errno)
}
