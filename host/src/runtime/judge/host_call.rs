//! The judge's part in a call from the host: what the call expects, its trap, and the invariants.

use super::failure::{Cause, Failure};
use super::{Call, Judge, Mistyped, Origin, Subject, lock};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::eval::{self, Argument, Evaluator, Stop};
use crate::expr::syntax::spell;
use crate::expr::tree::Expected;
use crate::expr::{TrapKind, Value};
use crate::guest::Guest;
use crate::limits::REENTRY;
use crate::plan::{ClauseKind, Plan};
use crate::runtime::LimitReached;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The longest call that a replay command spells out.
const REPLAY_BYTES: usize = 2000;

/// A call that the host is about to make.
#[derive(Default)]
pub(crate) struct HostCall<'a> {
    /// `None` for the start function.
    pub callee: Option<usize>,
    pub is_pure: bool,
    pub expected: Option<&'a Expected>,
    /// Arguments that their core values cannot carry: each one's position, true value and fault.
    pub unfit: Vec<(usize, Value, String)>,
}

/// A call that has reached its wrapper.
pub(crate) struct Entering {
    pub contract: usize,
    pub slots: Vec<Value>,
    pub mistyped: Mistyped,
    pub is_tail_call: bool,
}

#[derive(Default)]
pub(super) struct HostState {
    depth: usize,
    /// Set from when the host calls until the wrappers of that very call have been entered.
    arriving: Option<Arriving>,
    expected_ids: Option<Arc<[String]>>,
    /// A clause of the outermost call was false, which ends its checks.
    pub is_broken: bool,
    /// The step's call that is running, for a replay.
    step_call: Option<StepCall>,
}

/// A call that a step makes.
#[derive(Clone, Debug)]
pub(crate) struct StepCall {
    pub callee: usize,
    pub arguments: Vec<Argument>,
    pub step: Option<Span>,
}

impl StepCall {
    /// As a step, if it can be written as one.
    pub(crate) fn text(&self, plan: &Plan) -> Option<String> {
        let literal = |argument: &Argument| match argument {
            Argument::Value(Value::Ref(_)) => None,
            Argument::Value(value) => value.literal_within(REPLAY_BYTES).ok().filter(|text| !text.contains("<ref>")),
            Argument::At(address, length) => Some(format!("at({address}, {length})")),
        };
        let arguments: Vec<_> = self.arguments.iter().map(literal).collect::<Option<_>>()?;
        Some(format!("{}({})", spell(&plan.callees[self.callee].name), arguments.join(", ")))
    }
}

impl HostState {
    /// Whether a step waits for this clause to fail. `refused` is the function, if it is a woven precondition.
    pub(super) fn expects(&self, plan: &Plan, id: &String, refused: Option<&str>) -> bool {
        let refuses = |it: &Arriving| it.expects_refusal && refused == Some(&plan.callees[it.callee].name);
        self.expected_ids.as_ref().is_some_and(|ids| ids.contains(id)) || self.arriving.as_ref().is_some_and(refuses)
    }

    /// Tells a call that the host made from one that the guest made. Ask once for each call.
    #[inline]
    pub(super) fn origin_of(&mut self, plan: &Plan, contract: usize) -> Origin {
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

    #[inline]
    pub(super) fn has_unfit_arguments(&self) -> bool {
        self.arriving.as_ref().is_some_and(|arriving| !arriving.unfit.is_empty())
    }
}

struct Arriving {
    callee: usize,
    /// How many of its contracts have been entered.
    entered: usize,
    expects_refusal: bool,
    unfit: Vec<(usize, Value, String)>,
}

/// A call from the host that is running. Dropping it, as a cancelled future does, ends it unjudged.
pub(crate) struct Begun<'a> {
    judge: &'a Judge,
    callee: Option<usize>,
    is_pure: bool,
    token: usize,
    /// These two belong to the call around it.
    arriving: Option<Arriving>,
    expected_ids: Option<Arc<[String]>>,
}

impl Begun<'_> {
    /// `values` names the call's arguments, should an invariant fail.
    pub(crate) fn end<R>(
        self,
        subject: &mut dyn Subject,
        outcome: Result<R, Stop>,
        values: &dyn Fn() -> Vec<(String, Value)>,
    ) -> Result<R, Stop> {
        let is_outermost = || {
            let host = &lock(&self.judge.running).host;
            host.depth == 1 && !host.is_broken
        };
        let plan = &self.judge.plan;
        if let Err(Stop::Trap(trap)) = &outcome {
            self.judge.unwind(subject, self.token, trap)?;
        }
        let has_returned = match &outcome {
            // Exiting is how a command gives its status.
            Err(Stop::Trap(trap)) => trap.kind == TrapKind::Exit && self.callee == plan.command,
            other => other.is_ok(),
        };
        if let Some(callee) =
            self.callee.filter(|_| has_returned && !self.is_pure && !plan.invariants.is_empty() && is_outermost())
        {
            self.judge.invariants(subject, &plan.callees[callee].name, values)?;
        }
        outcome
    }
}

impl Drop for Begun<'_> {
    fn drop(&mut self) {
        let running = &mut *lock(&self.judge.running);
        self.judge.truncate(&mut running.calls, self.token);
        running.host.depth -= 1;
        running.host.arriving = self.arriving.take();
        running.host.expected_ids = self.expected_ids.take();
        self.judge.pure_calls.fetch_sub(self.is_pure.into(), Relaxed);
    }
}

impl Judge {
    /// Notes the call that a step makes, unless another is running. Gives whether it did.
    pub(crate) fn note_step_call(&self, call: &eval::Call) -> bool {
        let host = &mut lock(&self.running).host;
        let is_outermost = host.step_call.is_none() && host.depth == 0;
        if is_outermost {
            host.step_call =
                Some(StepCall { callee: call.callee, arguments: call.arguments.to_vec(), step: call.step.cloned() });
        }
        is_outermost
    }

    pub(crate) fn end_step_call(&self) {
        lock(&self.running).host.step_call = None;
    }

    pub(super) fn step_call(&self) -> Option<StepCall> {
        lock(&self.running).host.step_call.clone()
    }

    pub(crate) fn begin_host_call(
        &self,
        HostCall { callee, is_pure, expected, unfit }: HostCall,
    ) -> Result<Begun<'_>, Stop> {
        let running = &mut *lock(&self.running);
        let host = &mut running.host;
        if host.depth == REENTRY {
            return Err(LimitReached(format!("steps and the guest have called each other {REENTRY} deep")).into());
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
        Ok(Begun {
            judge: self,
            callee,
            is_pure,
            token: running.calls.len(),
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
        subject: &mut dyn Subject,
        function: &str,
        values: &dyn Fn() -> Vec<(String, Value)>,
    ) -> Result<(), Stop> {
        for invariant in self.plan.invariants.iter().filter(|_| self.is_set_up.load(Relaxed)) {
            let (property, mut slots) = (invariant.clause.property, vec![Value::Nothing; invariant.slots]);
            let Some(reason) = Evaluator::new(subject, &mut slots).why_false(&invariant.clause.node)? else {
                self.count(property, true);
                continue;
            };
            let failure = Failure { property, kind: ClauseKind::Invariant, cause: Cause::Clause(&reason) };
            if !self.fail_invariant(function, values(), invariant.on_error, failure)? {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn begin(
        &self,
        Entering { contract, mut slots, mut mistyped, is_tail_call }: Entering,
    ) -> (Call, Mistyped) {
        let host = &mut lock(&self.running).host;
        let origin = host.origin_of(&self.plan, contract);
        // The positions are those of the signature by which the step called.
        if let Some(arriving) = &mut host.arriving
            && origin != Origin::Guest
            && Arc::ptr_eq(&self.plan.contracts[contract].layout, &self.plan.callees[arriving.callee].layout)
        {
            for (position, value, why) in arriving.unfit.drain(..) {
                slots[position] = value;
                mistyped.insert(0, (position, why));
            }
        }
        (Call { is_tail_call, origin, ..Call::begun_unseen(contract, slots) }, mistyped)
    }

    pub(crate) fn is_in_host_call(&self) -> bool {
        lock(&self.running).host.depth > 0
    }

    /// Whether the host made a call, whose callers are `frames`. Quick wrappers leave no record of the
    /// calls around it, so in a module that can have them the frames decide.
    pub(super) fn is_from_host(&self, call: &Call, frames: &[(u32, Option<usize>)]) -> bool {
        let is_noted = call.origin != Origin::Guest;
        match &*self.plan.guest {
            Guest::Module(module) if !module.has_tail_calls => {
                frames.iter().all(|(caller, _)| module.behind_shim(*caller) != *caller)
                    || (is_noted && lock(&self.running).host.depth > 1)
            }
            _ => is_noted,
        }
    }

    pub(super) fn note_broken(&self, call: &mut Call, is_from_host: bool) {
        call.is_broken = true;
        let host = &mut lock(&self.running).host;
        host.is_broken |= host.depth == 1 && is_from_host;
    }
}
