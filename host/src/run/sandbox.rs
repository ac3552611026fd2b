//! The store that a guest is run in. It is granted nothing by default.

use super::engines::Engines;
use super::http::Http;
use super::input::GrantedStdin;
use super::limiter::{DEFAULT_MEMORY, Limiter};
use super::linked::Linked;
use super::seeded::{self, Clock};
use super::streams::Streams;
use crate::coverage::Totals;
use crate::expr::eval::CommandInput;
use crate::guest::Guest;
use crate::limits::{HANDLES, HOSTCALL_BYTES, HTTP_HANDLES, LimitReached};
use crate::plan::Plan;
use crate::spec::{GrantedFolder, Limits, Wasi};
use crate::weave::{Probes, Probing, Shadow};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use wasmtime::error::Context;
use wasmtime::{Caller, Engine, Extern, Result, Store, UpdateDeadline};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

/// Of a scenario or a generated case.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The data of a store.
pub(super) struct Resources {
    wasi: WasiP1Ctx,
    command_line: Option<CommandLine>,
    limiter: Limiter,
    clock: Option<Clock>,
    pub http: Http,
    uses_http: bool,
}

impl Resources {
    pub(super) fn empty() -> Resources {
        Resources {
            wasi: WasiCtxBuilder::new().build_p1(),
            command_line: None,
            limiter: Limiter::new(0, Vec::new()),
            clock: None,
            http: Http::default(),
            uses_http: false,
        }
    }

    /// With the arguments and variables that a step has last given.
    pub(super) fn wasi(&mut self) -> &mut WasiP1Ctx {
        if let Some(command_line) = &self.command_line
            && let Some(input) = command_line.streams.input.take_change()
        {
            std::mem::swap(self.wasi.ctx().ctx.cli(), command_line.builder(&input).build().cli());
        }
        &mut self.wasi
    }
}

/// The part of WASI that `start` can change, as the host grants it.
struct CommandLine {
    program: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
    stdin: GrantedStdin,
    streams: Streams,
}

impl CommandLine {
    fn builder(&self, input: &CommandInput) -> WasiCtxBuilder {
        let mut wasi = WasiCtxBuilder::new();
        wasi.arg(&self.program).args(input.args.as_ref().unwrap_or(&self.args));
        wasi.envs(input.env.as_ref().unwrap_or(&self.env));
        self.streams.connect(&mut wasi, self.stdin.clone());
        wasi
    }
}

impl WasiView for Resources {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        if self.uses_http {
            // The limit is reported when the message is next looked at.
            _ = self.http.traffic.pump();
        }
        self.wasi().ctx()
    }
}

impl WasiHttpView for Resources {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http.context, hooks: &mut self.http.traffic, table: self.wasi.ctx().table }
    }
}

/// A compiled guest, and all that each of its instances is given.
pub(crate) struct Sandbox {
    plan: Arc<Plan>,
    pub limits: Limits,
    pub grants: Wasi,
    /// With none, clocks and randomness are the machine's.
    pub seed: Option<u64>,
    /// Set if blocks are counted.
    pub totals: Option<Totals>,
    /// Another build, under the same spec, that must do all that this one does.
    pub rival: Option<Arc<Sandbox>>,
    /// In the order of the plan's.
    pub(super) guests: Vec<Arc<Sandbox>>,
    engine: Engine,
    pub(super) linked: Linked,
}

impl Sandbox {
    pub(crate) fn new(
        engines: &mut Engines,
        plan: impl Into<Arc<Plan>>,
        limits: Limits,
        seed: Option<u64>,
        probing: Probing,
    ) -> Result<Sandbox> {
        let plan: Arc<Plan> = plan.into();
        let further =
            |it: &Arc<Plan>| Sandbox::new(engines, it.clone(), it.limits.or(limits), seed, Probing::default());
        let guests = plan.guests.iter().map(further).map(|it| it.map(Arc::new)).collect::<Result<_>>()?;
        let engine = engines.get(&plan.guest, limits)?;
        // Compiled clauses would use the guest's fuel, and so could change the verdict.
        let compiles = engines.compiles_clauses && limits.fuel.is_none();
        let linked = Linked::new(&engine, &plan, seed.is_some(), compiles, probing)
            .with_context(|| format!("cannot compile {}", plan.guest.name()))?;
        let mut sandbox = Sandbox {
            grants: plan.wasi.clone(),
            plan,
            limits,
            seed,
            totals: None,
            rival: None,
            guests,
            engine,
            linked,
        };
        sandbox.totals = sandbox.probes().filter(|_| probing.counts_blocks).cloned().map(Totals::new);
        Ok(sandbox)
    }

    pub(super) fn shared_plan(&self) -> Arc<Plan> {
        self.plan.clone()
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn probes(&self) -> Option<&Arc<Probes>> {
        self.linked.probes().map(|(probes, _)| probes)
    }

    /// Whether the guest can wait in WASI, where nothing interrupts it.
    pub(crate) fn may_block(&self) -> bool {
        self.plan.guest.imports_any(&["poll_oneoff", "poll", "[method]pollable.block"])
            || !self.grants.dirs.is_empty()
            || matches!(&*self.plan.guest, Guest::Component(guest) if guest.is_concurrent || guest.uses_http())
    }

    /// Instances that write to a folder could see each other, so unless told otherwise they take turns.
    pub(crate) fn default_threads(&self) -> usize {
        if self.grants.lets_write() || self.guests.iter().any(|it| it.grants.lets_write()) {
            1
        } else {
            std::thread::available_parallelism().map_or(1, usize::from)
        }
    }

    /// Whether the guest can see the seed.
    pub(crate) fn depends_on_seed(&self) -> bool {
        let randomness = [
            "random",
            "random_get",
            "get-random-bytes",
            "get-random-u64",
            "get-insecure-random-bytes",
            "get-insecure-random-u64",
            "insecure-seed",
        ];
        self.plan.guest.imports_any(&randomness)
            || self.plan.guest.imports_any(&["clock_time_get", "now"])
            || self.guests.iter().any(|guest| guest.depends_on_seed())
    }

    /// `check_running` is asked now and then, if there is a timeout, and its error ends the guest.
    pub(super) fn store(
        &self,
        streams: &Streams,
        seed: Option<u64>,
        check_running: impl Fn() -> Result<(), LimitReached> + Send + Sync + 'static,
    ) -> Result<Store<Resources>> {
        // The rest of the path differs between machines, and is none of the guest's business.
        let program = Path::new(self.plan.guest.name()).file_name().unwrap_or_default().to_string_lossy();
        let command_line = CommandLine {
            program: program.into_owned(),
            args: self.grants.args.clone(),
            env: self.grants.env.clone(),
            stdin: streams.granted_stdin(self.grants.stdin.as_deref()),
            streams: streams.clone(),
        };
        let mut wasi = command_line.builder(&CommandInput::default());
        wasi.max_random_size(HOSTCALL_BYTES as u64).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi.allow_blocking_current_thread(true);
        for GrantedFolder { guest_path, host_path, is_writable } in &self.grants.dirs {
            let access = if *is_writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let granted = wasi.preopened_dir(host_path, guest_path, access);
            granted.with_context(|| format!("cannot grant the folder {}", host_path.display()))?;
        }
        let clock = seed.map(|seed| seeded::seed(&mut wasi, seed));
        let mut own_memories = self.linked.probes().map_or(Vec::new(), |(probes, count)| vec![probes.bytes(); count]);
        own_memories.extend(self.plan.memory.heap.as_ref().map(|_| Shadow::BYTES));
        let limiter = Limiter::new(self.limits.memory.unwrap_or(DEFAULT_MEMORY), own_memories);
        let uses_http = matches!(&*self.plan.guest, Guest::Component(guest) if guest.uses_http());
        let resources = Resources {
            wasi: wasi.build_p1(),
            command_line: Some(command_line),
            limiter,
            clock,
            http: Http::default(),
            uses_http,
        };
        let mut store = Store::new(&self.engine, resources);
        store.limiter(|resources| &mut resources.limiter);
        store.set_hostcall_fuel(HOSTCALL_BYTES);
        store.set_max_component_handles(HANDLES);
        store.data_mut().ctx().table.set_max_capacity(if uses_http { HTTP_HANDLES } else { HANDLES });
        if let Some(fuel) = self.limits.fuel {
            store.set_fuel(fuel)?;
        }
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| Ok(check_running().map(|()| UpdateDeadline::Continue(1))?));
        Ok(store)
    }
}

/// A guest that has slept must find that its seeded clock has moved on as far.
pub(super) fn poll_and_advance_clock(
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
