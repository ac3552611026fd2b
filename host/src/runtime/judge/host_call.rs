//! The judge's part in a call from the host: what the call expects, its trap, and the invariants.

use super::failure::{Cause, FailedCheck};
use super::stack::Origin;
use super::{ActiveCall, Judge, Mistyped, Token, lock};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::eval::{self, Argument, Machine, Stop};
use crate::expr::syntax::spell;
use crate::expr::tree::Expected;
use crate::expr::{TrapKind, Value};
use crate::guest::Guest;
use crate::ids::{CalleeId, ContractId};
use crate::limits::{Limit, LimitReached, REENTRY, REPLAYED_REENTRY};
use crate::plan::{ClauseKind, Plan};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The longest call that a replay command spells out.
const REPLAY_BYTES: usize = 2000;

/// A call that the host is about to make.
#[derive(Default)]
pub(crate) struct HostCall<'a> {
    /// `None` for the start function, and for an entry of a table that has no contract.
    pub callee: Option<CalleeId>,
    /// How a step names the entry of a table that it calls.
    pub entry: Option<&'a str>,
    pub is_pure: bool,
    pub expected: Option<&'a Expected>,
    /// Arguments that their core values cannot carry: each one's position, true value and fault.
    pub unfit: Vec<(usize, Value, String)>,
}

#[derive(Default)]
pub(super) struct HostCalls {
    depth: usize,
    /// Set from when the host calls until the wrappers of that very call have been entered.
    arriving: Option<Arriving>,
    expected_ids: Option<Arc<[String]>>,
    /// A clause of the outermost call was false, which ends its checks.
    pub is_broken: bool,
    /// The last call that trapped has a `raises`, and that did not stop it.
    is_trap_excused: bool,
    /// The step's call that is running, for a replay.
    step_call: Option<StepCall>,
}

/// A call that a step makes.
#[derive(Clone, Debug)]
pub(crate) struct StepCall {
    pub callee: CalleeId,
    pub arguments: Vec<Argument>,
    pub step: Option<Span>,
}

impl StepCall {
    /// As a step, if it can be written as one.
    pub(crate) fn text(&self, plan: &Plan) -> Option<String> {
        let literal = |argument: &Argument| match argument {
            Argument::Value(value) if value.any(&mut |part| matches!(part, Value::Ref(_) | Value::Handle(_))) => None,
            Argument::Value(value) => value.literal_within(REPLAY_BYTES).ok(),
            Argument::At(address, length) => Some(format!("at({address}, {length})")),
        };
        let arguments: Vec<_> =
            plan.callees[self.callee].layout.passed(&self.arguments).map(literal).collect::<Option<_>>()?;
        Some(format!("{}({})", spell(&plan.callees[self.callee].name), arguments.join(", ")))
    }
}

impl HostCalls {
    /// Whether a step waits for this clause to fail. `refused` is the function, if it is a woven precondition.
    pub(super) fn expects(&self, plan: &Plan, id: &String, refused: Option<&str>) -> bool {
        let refuses = |it: &Arriving| it.expects_refusal && refused == Some(&plan.callees[it.callee].name);
        self.expected_ids.as_ref().is_some_and(|ids| ids.contains(id)) || self.arriving.as_ref().is_some_and(refuses)
    }

    /// Tells a call that the host made from one that the guest made. Ask once for each call.
    fn origin_of(&mut self, plan: &Plan, contract: ContractId) -> Origin {
        let Some(arriving) = &mut self.arriving else { return Origin::Guest };
        if plan.callees[arriving.callee].contracts.get(arriving.entered) == Some(&contract) {
            arriving.entered += 1;
            return Origin::Host { expects_refusal: arriving.expects_refusal };
        }
        // Behind a linker's shim, the constructors' calls come before the host's own.
        if arriving.entered > 0 {
            self.arriving = None;
        }
        Origin::Guest
    }
}

struct Arriving {
    callee: CalleeId,
    /// How many of its contracts have been entered.
    entered: usize,
    expects_refusal: bool,
    unfit: Vec<(usize, Value, String)>,
}

/// A call from the host that is running. Dropping it, as a cancelled future does, ends it unjudged.
pub(crate) struct HostCallGuard<'a> {
    judge: &'a Judge,
    callee: Option<CalleeId>,
    entry: Option<Box<str>>,
    is_pure: bool,
    token: Token,
    /// These two belong to the call around it.
    arriving: Option<Arriving>,
    expected_ids: Option<Arc<[String]>>,
}

impl HostCallGuard<'_> {
    /// `values` names the call's arguments, should an invariant fail.
    pub(crate) fn end<R>(
        self,
        machine: &mut dyn Machine,
        outcome: Result<R, Stop>,
        values: &dyn Fn() -> Vec<(String, Value)>,
    ) -> Result<R, Stop> {
        let is_outermost = || {
            let host = &lock(&self.judge.host_calls);
            host.depth == 1 && !host.is_broken
        };
        let plan = &self.judge.plan;
        if let Err(Stop::Trap(trap)) = &outcome {
            self.judge.unwind(machine, self.token, trap)?;
            let mut contracts = self.callee.iter().flat_map(|&callee| &plan.callees[callee].contracts);
            lock(&self.judge.host_calls).is_trap_excused =
                contracts.any(|&it| plan.contracts[it].checks.raises().is_some());
        }
        let has_returned = match &outcome {
            // Exiting is how a command gives its status.
            Err(Stop::Trap(trap)) => {
                trap.kind == TrapKind::Exit && self.callee.is_some() && self.callee == plan.command
            }
            other => other.is_ok(),
        };
        if has_returned
            && !self.is_pure
            && !plan.invariants.is_empty()
            && let Some(name) = self.callee.map(|callee| plan.callees[callee].name.as_str()).or(self.entry.as_deref())
            && is_outermost()
        {
            self.judge.invariants(machine, name, values)?;
        }
        outcome
    }
}

impl Drop for HostCallGuard<'_> {
    fn drop(&mut self) {
        self.judge.forget_calls(self.token);
        let host = &mut *lock(&self.judge.host_calls);
        host.depth -= 1;
        host.arriving = self.arriving.take();
        host.expected_ids = self.expected_ids.take();
        self.judge.pure_calls.fetch_sub(self.is_pure.into(), Relaxed);
    }
}

impl Judge {
    /// Makes a call for a step or a clause. The outermost is noted, for a replay.
    pub(crate) fn around_call(
        &self,
        call: &eval::Call,
        make: impl FnOnce() -> Result<Value, Stop>,
    ) -> Result<Value, Stop> {
        if self.plan.command == Some(call.callee) {
            self.context.observer.command_starts();
        }
        let mut host = lock(&self.host_calls);
        if call.is_pure || host.step_call.is_some() || host.depth > 0 {
            drop(host);
            return make();
        }
        host.step_call =
            Some(StepCall { callee: call.callee, arguments: call.arguments.to_vec(), step: call.step.cloned() });
        drop(host);
        let outcome = make();
        lock(&self.host_calls).step_call = None;
        self.context.observer.step_call_ended(&self.plan, call, &outcome);
        outcome
    }

    pub(crate) fn is_made_by_a_step(&self, call: &ActiveCall) -> bool {
        call.origin != Origin::Guest && lock(&self.host_calls).step_call.is_some()
    }

    pub(crate) fn has_excused_its_trap(&self) -> bool {
        lock(&self.host_calls).is_trap_excused
    }

    pub(crate) fn step_call(&self) -> Option<StepCall> {
        lock(&self.host_calls).step_call.clone()
    }

    pub(crate) fn begin_host_call(
        &self,
        HostCall { callee, entry, is_pure, expected, unfit }: HostCall,
    ) -> Result<HostCallGuard<'_>, Stop> {
        let host = &mut *lock(&self.host_calls);
        let (deepest, callers) =
            if self.plan.is_replayed { (REPLAYED_REENTRY, "JavaScript") } else { (REENTRY, "steps") };
        if host.depth == deepest {
            let message = format!("{callers} and the guest have called each other {deepest} deep");
            return Err(LimitReached(Limit::Reentry, message).into());
        }
        host.is_broken &= host.depth > 0;
        host.depth += 1;
        self.pure_calls.fetch_add(is_pure.into(), Relaxed);
        let expects_refusal = matches!(expected, Some(Expected::Precondition));
        let arriving = callee.map(|callee| Arriving { callee, entered: 0, expects_refusal, unfit });
        let expected_ids = match expected {
            Some(Expected::Clause(ids)) => Some(ids.clone()),
            Some(Expected::Precondition) => None,
            None => host.expected_ids.clone(),
        };
        Ok(HostCallGuard {
            judge: self,
            callee,
            entry: entry.map(Box::from),
            is_pure,
            token: self.next_token(),
            arriving: std::mem::replace(&mut host.arriving, arriving),
            expected_ids: std::mem::replace(&mut host.expected_ids, expected_ids),
        })
    }

    pub(crate) fn named_arguments(&self, call: &eval::Call) -> Vec<(String, Value)> {
        let shown = |argument: &Argument| match argument {
            Argument::Value(value) => value.clone(),
            Argument::At(address, length) => Value::list(vec![Value::Int(*address), Value::Int(*length)]),
        };
        let parameters = self.plan.callees[call.callee].layout.parameters.iter();
        parameters.zip(call.arguments).map(|(parameter, argument)| (parameter.name.clone(), shown(argument))).collect()
    }

    /// Refuses an argument that is outside its type, where no contract is there to do it.
    pub(crate) fn refuse_unjudged(&self, call: &eval::Call, unfit: &[(usize, Value, String)]) -> Result<(), Stop> {
        let Some((_, _, why)) = unfit.first() else { return Ok(()) };
        let callee = &self.plan.callees[call.callee];
        let mut contracts = callee.contracts.iter().map(|&index| &self.plan.contracts[index]);
        if call.is_pure {
            Err(Stop::no_value(call.span, why))
        } else if contracts.any(|contract| contract.callee.is_some() && contract.span.is_some()) {
            Ok(())
        } else if matches!(call.expected, Some(Expected::Precondition)) {
            Err(Stop::ExpectedViolation)
        } else {
            let message = format!("Parameter predicate for function {} failed. Reason: {why}", callee.name);
            Err(Stop::failed(Diagnostic::at(call.span, message).note("blame", "the caller")))
        }
    }

    pub(crate) fn invariants(
        &self,
        machine: &mut dyn Machine,
        function: &str,
        values: &dyn Fn() -> Vec<(String, Value)>,
    ) -> Result<(), Stop> {
        for invariant in self.plan.invariants.iter().filter(|_| self.is_set_up.load(Relaxed)) {
            let (property, mut slots) = (invariant.clause.property, vec![Value::Nothing; invariant.slots]);
            let Some(reason) = self.why_false(machine, &mut slots, &invariant.clause)? else {
                self.count(property, true);
                continue;
            };
            let failure = FailedCheck { property, kind: ClauseKind::Invariant, cause: Cause::Clause(&reason) };
            if !self.fail_invariant(function, values(), invariant.on_error, failure)? {
                break;
            }
        }
        Ok(())
    }

    /// A call has reached a contract. If a step made it, this gives it the arguments that core values could not carry.
    pub(crate) fn arrive(&self, contract: ContractId, slots: Vec<Value>, mistyped: &mut Mistyped) -> ActiveCall {
        let (host, mut call) = (&mut *lock(&self.host_calls), ActiveCall::new(contract, slots));
        call.origin = host.origin_of(&self.plan, contract);
        // The positions are those of the signature by which the step called.
        if let Some(arriving) = &mut host.arriving
            && call.origin != Origin::Guest
            && Arc::ptr_eq(&self.plan.contracts[contract].layout, &self.plan.callees[arriving.callee].layout)
        {
            for (position, value, why) in arriving.unfit.drain(..) {
                call.slots[position] = value;
                mistyped.insert(0, (position, why));
            }
        }
        call
    }

    /// How many calls from the host are running, inside one another.
    pub(crate) fn host_call_depth(&self) -> usize {
        lock(&self.host_calls).depth
    }

    /// Whether the host made a call, whose callers are `frames`. Compiled wrappers leave the judge no record of
    /// the calls around it, so in a module that can have them the frames decide.
    pub(super) fn is_from_host(&self, call: &ActiveCall, frames: &[(u32, Option<usize>)]) -> bool {
        let is_noted = call.origin != Origin::Guest;
        match &*self.plan.guest {
            Guest::Module(module) if !module.has_tail_calls => {
                frames.iter().all(|(caller, _)| module.behind_shim(*caller) != *caller)
                    || (is_noted && lock(&self.host_calls).depth > 1)
            }
            _ => is_noted,
        }
    }

    pub(super) fn note_broken(&self, call: &mut ActiveCall, is_from_host: bool) {
        call.is_broken = true;
        let host = &mut lock(&self.host_calls);
        host.is_broken |= host.depth == 1 && is_from_host;
    }
}
