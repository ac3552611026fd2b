//! Judges calls: runs a contract's checks in order, and records what they find.
//! It knows values, not how a guest passes them.

mod checks;
mod failure;
mod handles;
mod host_call;
mod memory;
mod procedure;
mod stack;
mod steps;

pub(crate) use host_call::{HostCall, HostCallGuard, StepCall};
pub(crate) use memory::MemoryFailure;
pub(crate) use stack::{ActiveCall, Token};
pub(crate) use steps::impure;

use super::InstanceContext;
use super::component::made_handle;
use super::meter::Meter;
use crate::catalog::{CatalogError, GUEST_API};
use crate::expr::Value;
use crate::expr::eval::{CommandInput, Host, Stop, weight};
use crate::expr::tree::{Slot, Stream};
use crate::generate::Random;
use crate::generate::answers::Answers;
use crate::ids::{CalleeId, PropertyId};
use crate::limits::{Limit, LimitReached, VARIABLE_BYTES};
use crate::plan::Plan;
use crate::units::size_text;
use crate::verdict::{PropertyCounter, RunRecorder};
use index_vec::IndexVec;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// The checking of one instance. No lock is held while a clause runs, since a clause may call the guest.
pub(crate) struct Judge {
    pub plan: Arc<Plan>,
    pub context: InstanceContext,
    properties: IndexVec<PropertyId, OnceLock<Option<PropertyCounter>>>,
    state: Mutex<Vec<Value>>,
    calls: Mutex<Vec<ActiveCall>>,
    /// How many `calls` there are, for an embedder's call to read without the lock.
    call_count: AtomicUsize,
    host_calls: Mutex<host_call::HostCalls>,
    /// The bytes that steps have stored since the variables were last weighed.
    stored: AtomicUsize,
    failed: Mutex<HashSet<PropertyId>>,
    handles: Mutex<handles::LiveHandles>,
    /// How many pure calls are running. Beneath one, nothing is checked.
    pure_calls: AtomicU32,
    is_set_up: AtomicBool,
    random: Mutex<Random>,
    /// What the guest's panic hook said, until the trap that follows takes it.
    panic: Mutex<Option<String>>,
    pub answers: Mutex<Answers>,
    /// How many handles the spec has made.
    made: AtomicU32,
    pub meter: Option<Meter>,
}

/// The values that are not of their declared types: each one's slot, and why.
pub(crate) type Mistyped = Vec<(Slot, String)>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Judge {
    pub(crate) fn new(plan: Arc<Plan>, context: InstanceContext) -> Judge {
        Judge {
            properties: plan.properties.iter().map(|_| OnceLock::new()).collect(),
            state: Mutex::new(plan.state.iter().map(Value::zero).collect()),
            calls: Mutex::default(),
            call_count: AtomicUsize::new(0),
            host_calls: Mutex::default(),
            stored: AtomicUsize::new(0),
            failed: Mutex::default(),
            handles: Mutex::default(),
            pure_calls: AtomicU32::new(0),
            is_set_up: AtomicBool::new(false),
            random: Mutex::new(Random::new(context.seed)),
            panic: Mutex::default(),
            answers: Mutex::default(),
            made: AtomicU32::new(0),
            meter: context.is_metered.then(Meter::default),
            plan,
            context,
        }
    }

    /// From now on, invariants are checked.
    pub(crate) fn finish_setup(&self) {
        self.is_set_up.store(true, Relaxed);
    }

    pub(crate) fn is_set_up(&self) -> bool {
        self.is_set_up.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_muted(&self) -> bool {
        self.pure_calls.load(Relaxed) > 0
    }

    /// Whether any clause has been false, waived or not.
    pub(crate) fn has_seen_failure(&self) -> bool {
        !lock(&self.failed).is_empty()
    }

    /// The guest's `random` import.
    pub(crate) fn random(&self) -> u64 {
        let mut random = lock(&self.random);
        if self.is_muted() { random.clone().next() } else { random.next() }
    }

    pub(crate) fn recorder(&self) -> &RunRecorder {
        &self.context.recorder
    }

    /// Ends the guest's call of the SDK's interface.
    pub(crate) fn heard(&self, outcome: Result<(), CatalogError>) -> wasmtime::Result<()> {
        Ok(outcome.inspect_err(|error| self.note_for_embedder(GUEST_API, error.to_string()))?)
    }

    /// The guest's `panic` import.
    pub(crate) fn note_panic(&self, message: String) {
        *lock(&self.panic) = Some(message);
    }

    pub(crate) fn with_panic_message(&self, mut stop: Stop) -> Stop {
        if let Stop::Trap(trap) = &mut stop
            && let Some(message) = lock(&self.panic).take()
        {
            trap.description = message;
        }
        stop
    }

    /// A clash of kinds is kept by the recorder, and fails its verdict.
    #[inline]
    fn property(&self, id: PropertyId) -> Option<&PropertyCounter> {
        let declare = || self.recorder().declare(&self.plan.properties[id].assertion).ok();
        self.properties[id].get_or_init(declare).as_ref()
    }

    fn note_premise(&self, id: PropertyId, is_true: bool) {
        self.property(id).inspect(|property| property.note_premise(is_true));
    }

    /// Whether the left side of a `==>` clause has been seen true.
    pub(crate) fn has_seen_premise(&self, id: PropertyId) -> bool {
        self.properties[id].get().and_then(Option::as_ref).is_some_and(PropertyCounter::has_seen_premise)
    }

    #[inline]
    fn count(&self, id: PropertyId, condition: bool) {
        self.count_many(id, condition, 1);
    }

    #[inline]
    pub(crate) fn count_many(&self, id: PropertyId, condition: bool, hits: u64) {
        if self.plan.properties[id].is_listed
            && let Some(property) = self.property(id)
        {
            property.add(condition, hits);
        }
    }
}

impl Host for Judge {
    fn with_state(&self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        visit(&mut lock(&self.state)[index]);
    }

    fn outer(&self, callee: CalleeId, slot: Option<Slot>) -> Option<Value> {
        let calls = lock(&self.calls);
        let call = calls.iter().rfind(|call| {
            let contract = &self.plan.contracts[call.contract];
            contract.is_watched && contract.callee == Some(callee)
        })?;
        Some(slot.map_or(Value::Nothing, |slot| call.slots[slot].clone()))
    }

    fn output(&self, stream: Stream) -> Arc<[u8]> {
        self.context.observer.output(stream)
    }

    fn new_handle(&self, resource: &Arc<str>) -> Value {
        made_handle(resource.clone(), self.made.fetch_add(1, Relaxed) + 1)
    }

    fn queue_answer(&self, stub: &Arc<str>, answer: Value) -> Result<(), LimitReached> {
        lock(&self.answers).queue(stub, answer)
    }

    fn set_command_input(&self, input: CommandInput) -> bool {
        self.context.observer.set_command_input(input)
    }

    /// Weighing takes as long as the variables are large, so it waits until a good part of the limit has been stored.
    fn note_stored(&self, bytes: usize, variables: &[Value]) -> Result<(), LimitReached> {
        if self.stored.fetch_add(bytes, Relaxed) + bytes < VARIABLE_BYTES / 16 {
            return Ok(());
        }
        self.stored.store(0, Relaxed);
        if weight::total_bytes(variables.iter().chain(&*lock(&self.state))) > VARIABLE_BYTES {
            let limit = size_text(VARIABLE_BYTES as u64);
            let message = format!("the variables and the state hold more than the limit of {limit}");
            return Err(LimitReached(Limit::Variables, message));
        }
        Ok(())
    }

    fn check_deadline(&self) -> Result<(), LimitReached> {
        self.context.deadline.map_or(Ok(()), |deadline| deadline.check())
    }
}
