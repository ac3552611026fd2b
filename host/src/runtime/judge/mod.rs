//! Judges calls: runs a contract's clauses and steps in order, and records what they find.
//! It knows values, not how a guest passes them.

mod failure;
mod host_call;
mod lane;
mod steps;

pub(crate) use host_call::{Begun, Entering, HostCall, StepCall};
pub(crate) use lane::{Lane, Words};
pub(crate) use steps::{impure, run_steps};

use super::fault::LimitReached;
use super::{Blame, Random, Surroundings};
use crate::catalog::{CatalogError, GUEST_API, Property, RunRecorder};
use crate::expr::eval::weight;
use crate::expr::eval::{Evaluator, Machine, Reason, Stop, Trap};
use crate::expr::tree::Slot;
use crate::expr::{TrapKind, Type, Value};
use crate::limits::{VARIABLE_BYTES, WAITING_BYTES};
use crate::plan::{Clause, ClauseKind, Contract, Plan, PropertyIndex};
use crate::units::size_text;
use failure::{Cause, Failure};
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// An instance as the judge sees it.
pub(crate) trait Subject: Machine {
    /// The guest's running functions, innermost first: each one's index and module offset.
    fn frames(&mut self) -> Vec<(u32, Option<usize>)>;
}

/// The checking of one instance. No lock is held while a clause runs, since a clause may call the guest.
pub(crate) struct Judge {
    pub plan: Arc<Plan>,
    pub surroundings: Surroundings,
    properties: Box<[OnceLock<Option<Property>>]>,
    /// By contract.
    lanes: Box<[OnceLock<Option<Lane>>]>,
    state: Mutex<Vec<Value>>,
    running: Mutex<Running>,
    /// How many calls `running` has, for an embedder's call to read without the lock.
    running_count: AtomicUsize,
    /// The bytes that steps have stored since the variables were last weighed.
    stored: AtomicUsize,
    failed: Mutex<HashSet<PropertyIndex>>,
    /// How many pure calls are running. Beneath one, nothing is checked.
    pure_calls: AtomicU32,
    is_set_up: AtomicBool,
    random: Mutex<Random>,
    /// What the guest's panic hook said, until the trap that follows takes it.
    panic: Mutex<Option<String>>,
}

/// A trap skips the wrappers, and a backtrace is cut short, so the judge keeps a stack of its own.
#[derive(Default)]
struct Running {
    calls: Vec<Call>,
    host: host_call::HostState,
}

impl Running {
    /// Gives the token that ends the call.
    #[inline]
    fn push(&mut self, mut call: Call) -> Result<usize, LimitReached> {
        let beneath = self.calls.last().map_or(0, |call| call.kept_bytes);
        if beneath > WAITING_BYTES {
            let limit = size_text(WAITING_BYTES as u64);
            return Err(LimitReached(format!("the checked calls that wait for their results hold more than {limit}")));
        }
        call.kept_bytes = beneath + size_of::<Call>() + weight::own_bytes_of(call.slots.iter());
        self.calls.push(call);
        Ok(self.calls.len() - 1)
    }
}

/// One call of a contracted function.
#[derive(Clone)]
pub(crate) struct Call {
    pub contract: usize,
    pub slots: Vec<Value>,
    /// Its arguments, if it began in a lane and has no slots yet.
    pub words: Option<Words>,
    /// It ends when the call beneath it does, with the same results.
    pub is_tail_call: bool,
    origin: Origin,
    /// A clause was false and the call went on, so no later one is judged.
    pub is_broken: bool,
    /// No clause has been false, not even a waived one.
    pub all_held: bool,
    /// How many of the next checks compiled code has found true: the types, then each clause.
    pub proven: usize,
    /// A bit for each of the first 64 `sometimes` that was true.
    pub sometimes: u64,
    /// What it holds, with the calls beneath it.
    kept_bytes: usize,
}

impl Call {
    pub(crate) fn by_embedder(contract: usize, slots: Vec<Value>) -> Call {
        Call { origin: Origin::Host { expects_refusal: false }, ..Call::begun_unseen(contract, slots) }
    }

    #[inline]
    pub(crate) fn begun_unseen(contract: usize, slots: Vec<Value>) -> Call {
        Call {
            contract,
            slots,
            words: None,
            is_tail_call: false,
            origin: Origin::Guest,
            is_broken: false,
            all_held: true,
            proven: 0,
            sometimes: 0,
            kept_bytes: 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Guest,
    Host { expects_refusal: bool },
}

/// The values that are not of their declared types: each one's position, and why.
pub(crate) type Mistyped = Vec<(usize, String)>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Judge {
    pub(crate) fn new(plan: Arc<Plan>, surroundings: Surroundings) -> Judge {
        Judge {
            properties: plan.properties.iter().map(|_| OnceLock::new()).collect(),
            lanes: plan.contracts.iter().map(|_| OnceLock::new()).collect(),
            state: Mutex::new(plan.state.iter().map(Value::zero).collect()),
            running: Mutex::default(),
            running_count: AtomicUsize::new(0),
            stored: AtomicUsize::new(0),
            failed: Mutex::default(),
            pure_calls: AtomicU32::new(0),
            is_set_up: AtomicBool::new(false),
            random: Mutex::new(Random::new(surroundings.seed)),
            panic: Mutex::default(),
            plan,
            surroundings,
        }
    }

    /// From now on, invariants are checked.
    pub(crate) fn finish_setup(&self) {
        self.is_set_up.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn is_muted(&self) -> bool {
        self.pure_calls.load(Relaxed) > 0
    }

    pub(crate) fn with_state(&self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        visit(&mut lock(&self.state)[index]);
    }

    pub(crate) fn outer(&self, callee: usize, slot: Option<Slot>) -> Option<Value> {
        let running = lock(&self.running);
        let call = running.calls.iter().rfind(|call| {
            let contract = &self.plan.contracts[call.contract];
            contract.is_watched && contract.callee == Some(callee)
        })?;
        Some(slot.map_or(Value::Nothing, |slot| call.slots[slot].clone()))
    }

    pub(crate) fn check_deadline(&self) -> Result<(), Stop> {
        Ok(self.surroundings.deadline.map_or(Ok(()), |deadline| deadline.check())?)
    }

    /// The guest's `random` import.
    pub(crate) fn random(&self) -> u64 {
        let mut random = lock(&self.random);
        if self.is_muted() { random.clone().next() } else { random.next() }
    }

    pub(crate) fn recorder(&self) -> &RunRecorder {
        &self.surroundings.recorder
    }

    /// Ends the guest's call of the SDK's interface.
    pub(crate) fn heard(&self, outcome: Result<(), CatalogError>) -> wasmtime::Result<()> {
        Ok(outcome.inspect_err(|error| self.note_for_embedder(GUEST_API, error.to_string()))?)
    }

    /// Weighing takes as long as the variables are large, so it waits until a good part of the limit has been stored.
    pub(crate) fn note_stored(&self, bytes: usize, variables: &[Value]) -> Result<(), LimitReached> {
        if self.stored.fetch_add(bytes, Relaxed) + bytes < VARIABLE_BYTES / 16 {
            return Ok(());
        }
        self.stored.store(0, Relaxed);
        if weight::total_bytes(variables.iter().chain(&*lock(&self.state))) > VARIABLE_BYTES {
            let limit = size_text(VARIABLE_BYTES as u64);
            return Err(LimitReached(format!("the variables and the state hold more than the limit of {limit}")));
        }
        Ok(())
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

    /// For a call that no wrapper keeps a record of. Gives the token that forgets it again.
    pub(crate) fn show_to_outer(&self, call: &Call) -> usize {
        let calls = &mut lock(&self.running).calls;
        calls.push(call.clone());
        calls.len() - 1
    }

    /// The token that the next call will get.
    #[inline]
    pub(crate) fn next_token(&self) -> usize {
        self.running_count.load(Relaxed)
    }

    /// Drops the calls from `token` on, unjudged.
    pub(crate) fn forget_calls(&self, token: usize) {
        self.truncate(&mut lock(&self.running).calls, token);
    }

    #[inline]
    fn truncate(&self, calls: &mut Vec<Call>, token: usize) {
        calls.truncate(token);
        self.running_count.store(calls.len(), Relaxed);
    }

    /// A clash of kinds is kept by the recorder, and fails its verdict.
    fn property(&self, index: PropertyIndex) -> Option<&Property> {
        let declare = || self.surroundings.recorder.declare(&self.plan.properties[index].assertion).ok();
        self.properties[index].get_or_init(declare).as_ref()
    }

    fn listed(&self, index: PropertyIndex) -> Option<&Property> {
        self.plan.properties[index].is_listed.then(|| self.property(index)).flatten()
    }

    fn count(&self, index: PropertyIndex, condition: bool) {
        if let Some(property) = self.listed(index) {
            property.hit(condition, || None);
        }
    }

    pub(crate) fn count_many(&self, index: PropertyIndex, condition: bool, hits: u64) {
        if let Some(property) = self.listed(index) {
            property.add(condition, hits);
        }
    }

    /// Checks what precedes the body.
    pub(crate) fn before_body(
        &self,
        subject: &mut dyn Subject,
        call: &mut Call,
        mistyped: &Mistyped,
    ) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.trace(call, |values| format!("-> {}({})", contract.label, values.named_arguments()));
        for (position, check) in contract.parameter_checks.iter().enumerate() {
            let why = mistyped.iter().find(|(at, _)| *at == position).map(|(_, why)| why);
            self.derived_check(subject, call, *check, ClauseKind::Parameter, why)?;
        }
        self.clauses(subject, call, &contract.preconditions)?;
        for (slot, earlier) in &contract.olds {
            call.slots[*slot] = match Evaluator::new(subject, &mut call.slots).value(earlier) {
                Err(Stop::NoValue(reason)) => Value::Missing(reason),
                other => other?,
            };
        }
        self.steps(subject, call, &contract.before, Blame::Caller)
    }

    /// Checks what precedes the body, and keeps the call. Gives the token that ends it.
    pub(crate) fn enter(&self, subject: &mut dyn Subject, entering: Entering, proven: usize) -> Result<usize, Stop> {
        let (mut call, mistyped) = self.begin(entering);
        call.proven = proven;
        self.before_body(subject, &mut call, &mistyped)?;
        let contract = &self.plan.contracts[call.contract];
        let mut running = lock(&self.running);
        let token = running.calls.len();
        if call.is_tail_call && contract.is_done_at_entry() {
            // Keeping nothing lets a loop of tail calls run for ever, as it does unchecked.
            drop(running);
            contract.result_check.into_iter().filter(|_| !call.is_broken).for_each(|check| self.count(check, true));
        } else {
            running.push(call)?;
            self.running_count.store(token + 1, Relaxed);
        }
        Ok(token)
    }

    /// The innermost call that has not ended, if it began at `token` or later, and whether it began at `token`.
    pub(crate) fn pop(&self, token: usize) -> Option<(Call, bool)> {
        let calls = &mut lock(&self.running).calls;
        let mut call = (calls.len() > token).then(|| calls.pop()).flatten()?;
        self.fill_slots(&mut call);
        self.running_count.store(calls.len(), Relaxed);
        Some((call, calls.len() == token))
    }

    /// Checks what follows the body. The call's slots hold its result.
    pub(crate) fn leave(
        &self,
        subject: &mut dyn Subject,
        call: &mut Call,
        mistyped: Option<&String>,
    ) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.trace(call, |values| {
            format!("<- {}({}){}", contract.label, values.plain_arguments(), values.equals_result())
        });
        if let Some(raises) = contract.raises.as_ref().filter(|_| !call.is_broken) {
            self.count(raises.property, true);
        }
        self.after_body(subject, call, mistyped)
    }

    fn after_body(&self, subject: &mut dyn Subject, call: &mut Call, mistyped: Option<&String>) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.derived_check(subject, call, contract.result_check, ClauseKind::Return, mistyped)?;
        self.clauses(subject, call, &contract.postconditions)?;
        for (position, clause) in (0..).zip(&contract.sometimes).filter(|_| !call.is_broken) {
            let truth = match Evaluator::new(subject, &mut call.slots).truth(&clause.node) {
                Err(Stop::NoValue(_)) => false,
                truth => truth?,
            };
            self.count(clause.property, truth);
            call.sometimes |= u64::from(truth).unbounded_shl(position);
        }
        if call.all_held {
            self.open_lane(call.contract);
        }
        self.steps(subject, call, &contract.after, Blame::Callee)
    }

    /// Judges the calls that a trap has ended, innermost first, down to the one that began at `token`.
    pub(crate) fn unwind(&self, subject: &mut dyn Subject, token: usize, trap: &Trap) -> Result<(), Stop> {
        while let Some((mut call, _)) = self.pop(token) {
            self.trapped(subject, &mut call, trap)?;
        }
        Ok(())
    }

    pub(crate) fn trapped(&self, subject: &mut dyn Subject, call: &mut Call, trap: &Trap) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.trace(call, |values| {
            format!("<- {}({}) trapped: {}", contract.label, values.plain_arguments(), trap.kind)
        });
        self.raises(subject, call, trap)?;
        if trap.kind != TrapKind::Exit || !contract.ends_at_exit {
            return Ok(());
        }
        // A component's command says only whether it failed.
        if contract.layout.result_type != Type::Nothing {
            call.slots[contract.layout.result] =
                Value::String(if trap.status == Some(0) { "ok" } else { "err" }.into());
        }
        self.after_body(subject, call, None)
    }

    fn raises(&self, subject: &mut dyn Subject, call: &mut Call, trap: &Trap) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        let Some(raises) = contract.raises.as_ref().filter(|_| !call.is_broken) else { return Ok(()) };
        let mut unmet: Option<Box<Reason>> = None;
        for (_, condition) in raises.allowed.iter().filter(|(kind, _)| kind.covers(&trap.kind)) {
            match condition
                .as_ref()
                .map(|node| Evaluator::new(subject, &mut call.slots).why_false(node))
                .transpose()?
                .flatten()
            {
                Some(reason) => unmet = Some(reason),
                None => {
                    self.count(raises.property, true);
                    return Ok(());
                }
            }
        }
        let cause = Cause::Trap { trap, raises, unmet: unmet.as_deref() };
        self.fail_call(subject, call, Failure { property: raises.property, kind: ClauseKind::Raises, cause })
    }

    fn derived_check(
        &self,
        subject: &mut dyn Subject,
        call: &mut Call,
        check: Option<PropertyIndex>,
        kind: ClauseKind,
        mistyped: Option<&String>,
    ) -> Result<(), Stop> {
        match (check.filter(|_| !call.is_broken), mistyped) {
            (Some(property), Some(why)) => {
                return self.fail_call(subject, call, Failure { property, kind, cause: Cause::Type(why) });
            }
            (Some(property), None) => self.count(property, true),
            (None, _) => {}
        }
        Ok(())
    }

    fn clauses(&self, subject: &mut dyn Subject, call: &mut Call, clauses: &[Clause]) -> Result<(), Stop> {
        for (position, &Clause { property, kind, ref node }) in (1..).zip(clauses) {
            if call.is_broken {
                break;
            }
            // A step's argument may be one that its core value, which compiled code saw, could not carry.
            if position < call.proven && call.all_held {
                self.count(property, true);
                continue;
            }
            match Evaluator::new(subject, &mut call.slots).why_false(node)? {
                None => self.count(property, true),
                Some(reason) => {
                    self.fail_call(subject, call, Failure { property, kind, cause: Cause::Clause(&reason) })?
                }
            }
        }
        Ok(())
    }

    fn trace(&self, call: &Call, line: impl FnOnce(&failure::CallValues) -> String) {
        let contract = &self.plan.contracts[call.contract];
        if self.surroundings.traces && contract.span.is_some() {
            let indent = "  ".repeat(lock(&self.running).calls.len().min(20));
            self.surroundings
                .observer
                .trace(&format!("{indent}{}", line(&failure::CallValues::of(contract, &call.slots))));
        }
    }
}

impl Contract {
    /// Whether nothing that happens after the body has begun could fail it, or needs its values.
    fn is_done_at_entry(&self) -> bool {
        self.raises.is_none()
            && self.postconditions.is_empty()
            && self.sometimes.is_empty()
            && self.after.is_empty()
            && !self.is_watched
            && self.layout.signature().results.iter().all(|ty| ty.takes_any_bits())
    }
}
