//! Replays what Node recorded of one instance: its calls are made as an embedder's are, and its imports answer as they did.

mod items;
mod recording;
mod setup;
mod values;

pub(crate) use recording::{Event, Header, MAGIC, Recording};

use super::{CompiledModule, ModuleInstance, ModuleMachine};
use crate::abi::ValueType;
use crate::catalog::GUEST_API;
use crate::diagnostic::Diagnostic;
use crate::expr::TrapKind;
use crate::expr::eval::{Machine, Stop, memory};
use crate::ids::CalleeId;
use crate::limits::{HANDLES, Limit, LimitReached};
use crate::plan::Plan;
use crate::runtime::fault::HostTrap;
use crate::runtime::{CallMode, InstanceContext, MissingImport, Violation, lock};
use crate::weave::recorder::{Boundary, Entry, Way};
use recording::malformed;
use setup::Setup;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::{fmt, io};
use values::{Values, agree, listed};
use wasmparser::{ExternalKind, ValType};
use wasmtime::{AsContextMut, Error, Extern, Func, FuncType, Instance, Result, RootScope, StoreContextMut, Val};

/// What all the replays of one plan share.
pub(crate) struct ReplayedGuest {
    boundary: Boundary,
    /// For each entry. The start function has none.
    callees: Vec<Option<CalleeId>>,
    /// Is given the argument of each call whose only input is bytes or a string.
    pub on_input: Option<Box<InputListener>>,
}

type InputListener = dyn Fn(&str, &[u8]) + Send + Sync;

/// Why a replay did not reach the end of its recording.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    Diverged(String),
    /// The recorder met what it cannot record.
    Refused(String),
    Unreadable(String),
    /// The recording ends inside a call.
    CutShort,
    /// The process exited inside an import, which is no fault.
    Exited,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Diverged(how) => write!(f, "the replay diverged: {how}"),
            Failure::Refused(why) => write!(f, "the guest could not be recorded: {why}"),
            Failure::Unreadable(why) => write!(f, "the recording cannot be read: {why}"),
            Failure::CutShort => f.write_str("the recording ends inside a call"),
            Failure::Exited => f.write_str("the process exited inside a call"),
        }
    }
}

impl std::error::Error for Failure {}

/// A call that JavaScript made.
pub(crate) struct CallSite {
    pub call: String,
    pub stack: Option<String>,
}

pub(crate) struct Player {
    guest: Arc<ReplayedGuest>,
    state: Mutex<State>,
    checked: OnceLock<Arc<ModuleInstance>>,
    imports: OnceLock<Vec<Extern>>,
}

/// It is never locked while the guest runs.
struct State {
    recording: Recording,
    running: Vec<RunningCall>,
    /// For the next call, or the trap that comes next.
    stack: Option<String>,
    callbacks: HashMap<u32, Func>,
    failure: Option<Failure>,
}

struct RunningCall {
    entry: u32,
    arguments: Values,
    stack: Option<String>,
}

impl ReplayedGuest {
    /// `plan` must have been made ready by `Plan::for_replay`.
    pub(crate) fn new(plan: &Plan) -> anyhow::Result<ReplayedGuest> {
        let (module, boundary) = (plan.module(), Boundary::of(plan.module())?);
        let mut by_function = HashMap::new();
        // As for the guest's own calls, which use no name either.
        for (id, callee) in plan.callees.iter_enumerated() {
            let judges = callee.contracts.iter().any(|&it| plan.contracts[it].covers_inner_calls);
            by_function
                .entry(callee.function)
                .and_modify(|known| *known = if judges { id } else { *known })
                .or_insert(id);
        }
        let by_export: HashMap<_, _> =
            plan.callees.iter_enumerated().map(|(id, it)| (it.export.as_ref(), id)).collect();
        let callee = |entry: &Entry| match entry.way {
            Way::Export(position) => by_export.get(&Some(&module.exports[position].name)).copied(),
            Way::Table => by_function.get(&entry.function).copied(),
            Way::Start => None,
        };
        Ok(ReplayedGuest { callees: boundary.entries.iter().map(callee).collect(), boundary, on_input: None })
    }
}

impl Player {
    pub(crate) fn new(guest: Arc<ReplayedGuest>, recording: Recording) -> Arc<Player> {
        let state = State { recording, running: Vec::new(), stack: None, callbacks: HashMap::new(), failure: None };
        Arc::new(Player { guest, state: Mutex::new(state), checked: OnceLock::new(), imports: OnceLock::new() })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn failure(&self) -> Option<Failure> {
        self.lock().failure.clone()
    }

    /// The innermost that is running, or that was when the replay stopped.
    pub(crate) fn call_site(&self) -> Option<CallSite> {
        let state = self.lock();
        let RunningCall { entry, arguments, stack } = state.running.last()?;
        let name = match self.guest.callees[*entry as usize] {
            Some(callee) => &self.checked.get()?.compiled.plan.callees[callee].name,
            None => "the start function",
        };
        Some(CallSite { call: format!("{name}({})", listed(arguments)), stack: stack.clone() })
    }

    /// Makes the instance, and runs none of it.
    pub(crate) fn instantiate<T: 'static>(
        self: &Arc<Self>,
        compiled: &Arc<CompiledModule>,
        context: InstanceContext,
        store: &mut StoreContextMut<T>,
    ) -> Result<Arc<ModuleInstance>> {
        let (checked, mut imports) =
            ModuleInstance::link(compiled, context, store, CallMode::SYNC, |store, import| {
                let name = format!("{}.{}", import.module(), import.name());
                let ty = import.ty().func().cloned().unwrap_or_else(|| FuncType::new(store.engine(), [], []));
                Ok(Func::new(store, ty, move |_, _, _| Err(MissingImport(name.clone()).into())).into())
            })?;
        let checked = self.checked.get_or_init(|| checked).clone();
        let (module, mut first_of_name) = (compiled.plan.module(), HashMap::new());
        let mut globals = module.globals.iter().copied();
        for (position, (import, own)) in compiled.module.imports().zip(&module.imports).enumerate() {
            let id = *first_of_name.entry((&own.module, &own.name)).or_insert(position as u32);
            imports[position] = match (import.ty(), own.function.map(|it| module.function(it))) {
                _ if own.module == GUEST_API && own.name != "random" => continue,
                (wasmtime::ExternType::Func(ty), Some(own)) => {
                    let types = [own.parameters.clone(), own.results.clone()];
                    self.import(store, ty, id, types, imports[position].clone().into_func()).into()
                }
                (ty, _) => {
                    let global = if own.kind == ExternalKind::Global { globals.next() } else { None };
                    self.lock().recording.import(store, ty, global)?
                }
            };
        }
        let instance = Instance::new(&mut *store, &compiled.module, self.imports.get_or_init(|| imports))?;
        checked.attach(store, CallMode::SYNC, instance)?;
        Ok(checked)
    }

    /// After an error, `failure` may say more.
    pub(crate) fn play<T: 'static>(self: &Arc<Self>, machine: &mut ModuleMachine<T>) -> Result<(), Stop> {
        let mut setup = Setup::new(&machine.checked.compiled.plan);
        loop {
            let mut scope = RootScope::new(&mut machine.store);
            let machine = &mut machine.checked.machine(scope.as_context_mut(), CallMode::SYNC);
            match self.noted(self.next_event(machine))? {
                None => return Ok(()),
                Some(Event::Call) => {
                    let (entry, arguments) = self.noted(self.read_call(machine))?;
                    let callee = self.guest.callees[entry as usize];
                    setup.before_call(machine, callee)?;
                    self.call(machine, entry, arguments)?;
                }
                Some(_) => self.noted(Err(malformed("it ends a call that never began").into()))?,
            }
        }
    }

    /// An error of the replay's own must not pass for a trap of the guest's.
    fn noted<R>(&self, outcome: Result<R>) -> Result<R, Stop> {
        outcome.map_err(|error| {
            if let Some(limit) = error.downcast_ref::<LimitReached>() {
                return Stop::Limit(limit.clone());
            }
            let failure = match (error.downcast_ref::<Failure>(), error.downcast_ref::<io::Error>()) {
                (Some(failure), _) => failure.clone(),
                (_, Some(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Failure::CutShort,
                _ => Failure::Unreadable(error.root_cause().to_string()),
            };
            Stop::failed(Diagnostic::new(self.lock().failure.get_or_insert(failure).to_string()))
        })
    }

    /// The next that passes control, once all that JavaScript did before it has been done.
    fn next_event<T: 'static>(self: &Arc<Self>, machine: &mut ModuleMachine<T>) -> Result<Option<Event>> {
        loop {
            let mut state = self.lock();
            let Some(event) = state.recording.peek()? else { return Ok(None) };
            state.recording.advance();
            match event {
                Event::Stack => state.stack = Some(state.recording.text()?),
                Event::Refusal => return Err(Failure::Refused(state.recording.text()?).into()),
                Event::Line => return Err(malformed("it has memory where no call runs").into()),
                Event::Grow | Event::SetEntry | Event::GrowTable | Event::SetGlobal => {
                    if state.callbacks.len() > HANDLES {
                        return Err(
                            LimitReached(Limit::Handles, format!("more than {HANDLES} callbacks were made")).into()
                        );
                    }
                    drop(state);
                    self.change(machine, event)?
                }
                _ => return Ok(Some(event)),
            }
        }
    }

    fn entry(&self, number: u32) -> Result<(&Entry, Option<CalleeId>)> {
        let entry = self
            .guest
            .boundary
            .entries
            .get(number as usize)
            .ok_or_else(|| malformed("it names a function that the guest lacks"))?;
        Ok((entry, self.guest.callees[number as usize]))
    }

    fn function<T>(&self, machine: &mut ModuleMachine<T>, entry: u32) -> Result<Func> {
        let checked = machine.checked;
        let function = match self.entry(entry)? {
            (_, Some(callee)) => Some(checked.function(&mut machine.store, callee)),
            (Entry { way: Way::Start, .. }, _) => {
                checked.instance().get_func(&mut machine.store, &checked.compiled.map.start())
            }
            _ => None,
        };
        Ok(function.ok_or_else(|| malformed("it calls a function that is not the guest's to give"))?)
    }

    fn read_call<T>(&self, machine: &mut ModuleMachine<T>) -> Result<(u32, Values)> {
        let recording = &mut self.lock().recording;
        let entry = recording.word()?;
        let function = machine.checked.compiled.plan.module().function(self.entry(entry)?.0.function);
        Ok((entry, recording.values(&mut machine.store, &function.parameters)?))
    }

    fn call<T: 'static>(
        self: &Arc<Self>,
        machine: &mut ModuleMachine<T>,
        entry: u32,
        arguments: Values,
    ) -> Result<(), Stop> {
        let (checked, callee) = (machine.checked, self.guest.callees[entry as usize]);
        let function = self.noted(self.function(machine, entry))?;
        let types =
            &checked.compiled.plan.module().function(self.guest.boundary.entries[entry as usize].function).results;
        let written = {
            let state = &mut *self.lock();
            state.running.push(RunningCall { entry, arguments: arguments.clone(), stack: state.stack.take() });
            state.recording.write_lines(machine)
        };
        self.noted(written)?;
        self.tell_of_input(machine, callee, &arguments);
        let mut results: Values = types.iter().map(|_| Val::I32(0)).collect();
        let call = checked.begin_call(machine.store.as_context_mut(), callee)?;
        let outcome = function.call(&mut machine.store, &arguments, &mut results);
        // Before the call is judged, since a trap comes with its stack.
        let recorded = self.read_end(machine, types);
        let outcome = machine.end_call(call, outcome).map_err(|stop| machine.without_pending_exception(stop));
        let ours = match outcome {
            Ok(()) => None,
            Err(Stop::Trap(trap)) => Some(trap.description),
            // A woven clause traps in Node too.
            Err(Stop::Halt(cause))
                if checked.compiled.plan.guest.woven().is_some()
                    && cause.downcast_ref::<Error>().is_some_and(Error::is::<Violation>) =>
            {
                Some("a woven clause is false".to_owned())
            }
            Err(stop) => return Err(stop),
        };
        let how = match (ours, self.noted(recorded)?) {
            (None, (Event::Return, theirs)) if !agree(&results, &theirs) => {
                format!("the call gave {}, and in Node {}", listed(&results), listed(&theirs))
            }
            (None, (Event::Return, _)) | (Some(_), (Event::Trap, _)) => {
                self.lock().running.pop();
                return Ok(());
            }
            (None, (theirs, _)) => format!("the call returned, and in Node {}", deed(theirs)),
            (Some(trap), (theirs, _)) => format!("the call trapped ({trap}), and in Node {}", deed(theirs)),
        };
        self.noted(Err(Failure::Diverged(how).into()))
    }

    fn read_end<T: 'static>(
        self: &Arc<Self>,
        machine: &mut ModuleMachine<T>,
        types: &[ValType],
    ) -> Result<(Event, Values)> {
        if let Some(failure) = self.failure() {
            return Err(failure.into());
        }
        let event = self.next_event(machine)?.ok_or(Failure::CutShort)?;
        let state = &mut *self.lock();
        if let (Some(stack), Some(call)) = (state.stack.take(), state.running.last_mut()) {
            call.stack = Some(stack);
        }
        Ok((event, state.recording.values(&mut machine.store, if event == Event::Return { types } else { &[] })?))
    }

    fn tell_of_input<T>(&self, machine: &mut ModuleMachine<T>, callee: Option<CalleeId>, arguments: &[Val]) {
        let (Some(listener), Some(callee)) = (&self.guest.on_input, callee) else { return };
        let callee = &machine.checked.compiled.plan.callees[callee];
        let signature = callee.layout.signature();
        let mut inputs = signature.parameters.iter().filter(|it| it.direction != crate::abi::Direction::Out);
        let (Some(input), None) = (inputs.next(), inputs.next()) else { return };
        let before: usize =
            signature.parameters.iter().take_while(|it| it.name != input.name).map(|it| it.ty.width()).sum();
        let word =
            |at: usize| i128::from(arguments[usize::from(signature.has_return_area) + before + at].unwrap_i32() as u32);
        let value = match input.ty {
            ValueType::Bytes | ValueType::String => memory::bytes(machine.memory(), word(0), word(1)),
            ValueType::CString => memory::c_string(machine.memory(), word(0)),
            _ => return,
        };
        value.iter().filter_map(|value| value.as_bytes()).for_each(|bytes| listener(&callee.name, bytes));
    }

    /// `stub` answers the calls that a clause or a step leads to, of which Node knows nothing.
    fn import<T: 'static>(
        self: &Arc<Self>,
        store: &mut StoreContextMut<T>,
        ty: FuncType,
        id: u32,
        types: [Vec<ValType>; 2],
        stub: Option<Func>,
    ) -> Func {
        let player = self.clone();
        Func::new(store, ty, move |mut caller, arguments, results| {
            let checked = player.checked.get().expect("no guest code runs before it is linked");
            if checked.judge.host_call_depth() != player.lock().running.len() {
                let stub = stub.ok_or_else(|| MissingImport(player.import_name(id)))?;
                return stub.call(caller, arguments, results);
            }
            let machine = &mut checked.machine(caller.as_context_mut(), CallMode::SYNC);
            player.noted(player.expect_import(machine, id, &types[0], arguments))?;
            loop {
                match player.noted(player.next_event(machine))? {
                    Some(Event::Call) => {
                        let (entry, arguments) = player.noted(player.read_call(machine))?;
                        player.call(machine, entry, arguments)?
                    }
                    event => {
                        let answer = player.noted(player.read_answer(machine, id, event, &types[1], arguments))?;
                        return answer.map(|values| results.clone_from_slice(&values));
                    }
                }
            }
        })
    }

    fn import_name(&self, id: u32) -> String {
        let import = self.checked.get().and_then(|it| it.compiled.plan.module().imports.get(id as usize));
        import.map_or("a function that JavaScript put in a table".to_owned(), |import| import.dotted_name())
    }

    fn expect_import<T: 'static>(
        self: &Arc<Self>,
        machine: &mut ModuleMachine<T>,
        id: u32,
        types: &[ValType],
        arguments: &[Val],
    ) -> Result<()> {
        let event = self.next_event(machine)?.ok_or(Failure::CutShort)?;
        let recording = &mut self.lock().recording;
        let theirs = match event {
            Event::Import => match recording.word()? {
                other if other != id => format!("it called `{}`", self.import_name(other)),
                _ => match recording.values(&mut machine.store, types)? {
                    theirs if agree(arguments, &theirs) => return Ok(()),
                    theirs => format!("it passed ({})", listed(&theirs)),
                },
            },
            other => deed(other).to_owned(),
        };
        let ours = format!("the guest called `{}` with ({})", self.import_name(id), listed(arguments));
        Err(Failure::Diverged(format!("{ours}, and in Node {theirs}")).into())
    }

    /// The inner error is the guest's trap.
    fn read_answer<T>(
        &self,
        machine: &mut ModuleMachine<T>,
        id: u32,
        event: Option<Event>,
        types: &[ValType],
        arguments: &[Val],
    ) -> Result<Result<Values>> {
        let recording = &mut self.lock().recording;
        let answer = match event.ok_or(Failure::CutShort)? {
            Event::Answer => Ok(recording.values(&mut machine.store, types)?),
            Event::Throw => Err(HostTrap(TrapKind::Abort, format!("JavaScript threw: {}", recording.text()?)).into()),
            Event::Exit => return Err(Failure::Exited.into()),
            _ => return Err(malformed("an import ends as a call does").into()),
        };
        recording.write_lines(machine)?;
        Ok(answer.map_err(|error: Error| match arguments {
            &[Val::I32(status)] if self.import_name(id).ends_with(".proc_exit") => {
                wasmtime_wasi::I32Exit(status).into()
            }
            _ => error,
        }))
    }
}

fn deed(event: Event) -> &'static str {
    match event {
        Event::Return => "it returned",
        Event::Trap => "it trapped, or ran out of stack",
        Event::Import => "it called an import",
        _ => "it did not run",
    }
}
