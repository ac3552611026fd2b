//! What happens when a clause is false: the message, the event, and whether the call goes on.

use super::stack::Origin;
use super::{ActiveCall, Judge, lock};
use crate::catalog::Assertion;
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::{Machine, Reason, Stop, Trap};
use crate::ids::PropertyId;
use crate::plan::{ClauseKind, Contract, Raises};
use crate::runtime::fault::{backtrace_text, place_of_trap};
use crate::runtime::{Blame, Violation};
use crate::spec::{OnError, Section};

pub(super) struct FailedCheck<'a> {
    pub property: PropertyId,
    pub kind: ClauseKind,
    pub cause: Cause<'a>,
}

pub(super) enum Cause<'a> {
    Clause(&'a Reason),
    Type(&'a str),
    /// With the condition that would have allowed it, if there is one.
    Trap {
        trap: &'a Trap,
        raises: &'a Raises,
        unmet: Option<&'a Reason>,
    },
}

/// A call's values, as messages show them.
#[derive(Default)]
pub(super) struct CallValues {
    arguments: Vec<(String, Value)>,
    result: Option<Value>,
}

impl CallValues {
    pub(super) fn of(contract: &Contract, slots: &[Value]) -> CallValues {
        let parameters = contract.layout.parameters.iter();
        CallValues {
            arguments: parameters
                .zip(slots)
                .map(|(parameter, value)| (parameter.name.clone(), value.clone()))
                .collect(),
            result: Some(slots[contract.layout.result].clone()).filter(|result| !matches!(result, Value::Nothing)),
        }
    }

    pub(super) fn named_arguments(&self) -> String {
        self.arguments.iter().map(|(name, value)| format!("{name}={}", value.brief())).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn plain_arguments(&self) -> String {
        self.arguments.iter().map(|(_, value)| value.brief()).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn equals_result(&self) -> String {
        self.result.as_ref().map(|result| format!(" = {}", result.brief())).unwrap_or_default()
    }

    fn all(&self) -> String {
        let parts =
            [Some(self.named_arguments()), self.result.as_ref().map(|result| format!("ret={}", result.brief()))];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }
}

impl FailedCheck<'_> {
    fn reason(&self) -> String {
        match self.cause {
            Cause::Clause(reason) => reason.why.clone(),
            Cause::Type(why) => why.to_owned(),
            Cause::Trap { trap, unmet: Some(reason), .. } => {
                format!("the condition for {} is false: {}", trap.kind, reason.why)
            }
            Cause::Trap { trap, raises, unmet: None } => {
                let allowed: Vec<_> = raises.allowed.iter().map(|(kind, _)| kind.to_string()).collect();
                let allowed =
                    if allowed.is_empty() { "no trap".to_owned() } else { format!("only {}", allowed.join(", ")) };
                format!("{}, and `raises` allows {allowed}", trap.description)
            }
        }
    }

    fn sentence(&self, function: &str, values: &CallValues) -> String {
        let failed = |what: &str| format!("{what} function {function} failed.");
        let opening = match (self.kind, &self.cause) {
            (_, Cause::Trap { trap, .. }) => format!("Unexpected exception {} for function {function}.", trap.kind),
            (ClauseKind::Function, _) => {
                let all = values.all();
                return format!(
                    "{} Arguments: {}",
                    failed("fn constraint for"),
                    if all.is_empty() { "none" } else { &all }
                );
            }
            (ClauseKind::FunctionPredicate, _) => failed("fn_p constraint for"),
            (ClauseKind::Invariant, _) => failed("Invariant after"),
            (ClauseKind::Parameter, _) => failed("Parameter predicate for"),
            _ => failed("Return predicate for"),
        };
        format!("{opening} Reason: {}", self.reason())
    }

    fn diagnostic(&self, function: &str, values: &CallValues, contract: Option<&Contract>) -> Diagnostic {
        let sentence = self.sentence(function, values);
        let shown: Vec<_> = values.arguments.iter().map(|(name, _)| name.as_str()).chain(["it", "ret"]).collect();
        let diagnostic = match self.cause {
            Cause::Clause(reason) | Cause::Trap { unmet: Some(reason), .. } => reason.diagnostic(sentence, &shown),
            Cause::Trap { raises, trap, .. } => {
                Diagnostic::at(&raises.place, sentence).label(format!("{} is not allowed", trap.kind))
            }
            Cause::Type(why) => {
                let place = contract.and_then(|contract| contract.span.as_ref()).map(|span| span.place());
                Diagnostic { place, ..Diagnostic::new(sentence) }.label(why)
            }
        };
        match values.all() {
            all if all.is_empty() || self.kind == ClauseKind::Function => diagnostic,
            all => diagnostic.note("values", all),
        }
    }
}

/// The word for who is to blame.
fn culprit(blame: Blame, is_import: bool) -> &'static str {
    match blame {
        Blame::Caller => "caller",
        Blame::Callee if is_import => "host",
        Blame::Callee | Blame::Guest => "guest",
    }
}

impl Judge {
    fn is_expected(&self, failure: &FailedCheck, origin: Origin) -> bool {
        let id = &self.plan.properties[failure.property].assertion.id;
        (failure.kind == ClauseKind::Parameter && origin == Origin::Host { expects_refusal: true })
            || lock(&self.host_calls).expects(&self.plan, id, None)
    }

    pub(super) fn fail_call(
        &self,
        machine: &mut dyn Machine,
        call: &mut ActiveCall,
        failure: FailedCheck,
    ) -> Result<(), Stop> {
        if self.is_expected(&failure, call.origin) {
            return Err(Stop::ExpectedViolation);
        }
        let contract = &self.plan.contracts[call.contract];
        let values = CallValues::of(contract, &call.slots);
        call.all_held = false;
        let callers = machine.backtrace();
        let is_from_host = self.is_from_host(call, &callers);
        let blame = if failure.kind == ClauseKind::Parameter { Blame::Caller } else { Blame::Callee };
        let mut diagnostic = failure.diagnostic(&contract.label, &values, Some(contract));
        let (guest, broken) = (&self.plan.guest, &self.plan.properties[failure.property]);
        // Only a property's first failure is shown, and a call that goes on may fail very often.
        let is_repeated = contract.on_error == OnError::Record && lock(&self.failed).contains(&failure.property);
        let (frames, place) = match failure.cause {
            _ if is_repeated && broken.waived_places.is_empty() => (&[][..], None),
            Cause::Trap { trap, .. } => (&trap.frames[..], place_of_trap(guest, trap)),
            _ if !is_from_host => (&callers[..], guest.failure_place(&callers, false)),
            _ => (&[][..], None),
        };
        diagnostic.notes.extend(backtrace_text(guest, frames).map(|text| ("backtrace", text)));
        let property = place.as_ref().and_then(|place| broken.waived_at(place)).unwrap_or(failure.property);
        let violation = self.violation(Some(contract), values, property, blame, diagnostic);
        let violation = Violation { reason: failure.reason(), place: place.map(|place| place.name), ..violation };
        if !self.record(violation, property, contract.on_error)? {
            self.note_broken(call, is_from_host);
        }
        Ok(())
    }

    /// Whether the checks go on.
    pub(super) fn fail_invariant(
        &self,
        function: &str,
        arguments: Vec<(String, Value)>,
        on_error: OnError,
        failure: FailedCheck,
    ) -> Result<bool, Stop> {
        if self.is_expected(&failure, Origin::Guest) {
            return Err(Stop::ExpectedViolation);
        }
        let values = CallValues { arguments, result: None };
        let diagnostic = failure.diagnostic(function, &values, None);
        let violation = self.violation(None, values, failure.property, Blame::Guest, diagnostic);
        let violation = Violation { function: function.to_owned(), reason: failure.reason(), ..violation };
        self.record(violation, failure.property, on_error)
    }

    /// The steps have stopped halfway, so the call goes on only if they are waived.
    pub(super) fn fail_steps(
        &self,
        contract: &Contract,
        slots: &[Value],
        property: PropertyId,
        diagnostic: Diagnostic,
        blame: Blame,
    ) -> Result<(), Stop> {
        if !self.plan.properties[property].is_waived {
            self.note_for_embedder(&format!("{}: steps", contract.id), diagnostic.summary());
        }
        let violation = self.violation(Some(contract), CallValues::of(contract, slots), property, blame, diagnostic);
        self.record(violation, property, OnError::Fail).map(drop)
    }

    /// A woven module has trapped because one of its clauses is false, or against its `raises`. It keeps no values.
    pub(crate) fn fail_woven(&self, clause: &Assertion, is_raises: bool, trap: &Trap) -> Stop {
        let key = clause.id.strip_prefix(&clause.location.function).unwrap_or_default();
        let is_precondition =
            key != ": type.ret" && [": args.", ": requires", ": type."].iter().any(|it| key.starts_with(it));
        let prefix = format!("{}/", clause.location.class);
        let function = clause.location.function.strip_prefix(&prefix).unwrap_or(&clause.location.function);
        if lock(&self.host_calls).expects(&self.plan, &clause.id, Some(function).filter(|_| is_precondition)) {
            return Stop::ExpectedViolation;
        }
        let blame = if is_precondition || key == ": before" { Blame::Caller } else { Blame::Callee };
        let culprit = culprit(blame, function.starts_with("import "));
        let mut diagnostic = Diagnostic::new(format!("the woven clause `{}` is false", clause.id))
            .note("at", clause.location.to_string());
        if is_raises {
            diagnostic = diagnostic.note("cause", &trap.description);
        }
        // An optimiser may have merged the functions that are named for the clauses.
        let is_own = |(function, _): &(u32, _)| {
            let name = self.plan.module().function_name(*function);
            !self.plan.assertions.iter().any(|clause| Some(clause.id.as_str()) == name)
        };
        let frames: Vec<_> = trap.frames.iter().copied().filter(is_own).collect();
        diagnostic.notes.extend(backtrace_text(&self.plan.guest, &frames).map(|text| ("backtrace", text)));
        let violation = Violation {
            function: function.to_owned(),
            property: clause.id.clone(),
            arguments: Vec::new(),
            result: None,
            reason: trap.description.clone(),
            blame,
            culprit,
            // Nothing can undo the trap, so a waiver does not let the call go on.
            is_waived: false,
            diagnostic: diagnostic.note("blame", format!("the {culprit}")),
            place: None,
            step_call: self.step_call(),
        };
        if let Ok(property) = self.recorder().declare(clause) {
            property.hit(false, || Some(violation.details(self.context.observer.replay())));
        }
        self.context.observer.violation(&violation);
        Stop::Halt(Box::new(wasmtime::Error::new(violation)))
    }

    pub(super) fn violation(
        &self,
        contract: Option<&Contract>,
        values: CallValues,
        property: PropertyId,
        blame: Blame,
        diagnostic: Diagnostic,
    ) -> Violation {
        let property = &self.plan.properties[property];
        let culprit = culprit(blame, contract.is_some_and(|contract| contract.section == Section::Imports));
        Violation {
            function: contract.map(|contract| contract.label.clone()).unwrap_or_default(),
            property: property.assertion.id.clone(),
            arguments: values.arguments,
            result: values.result,
            reason: diagnostic.label.clone().unwrap_or_else(|| diagnostic.message.clone()),
            blame,
            culprit,
            is_waived: property.is_waived,
            diagnostic: diagnostic.note("blame", format!("the {culprit}")),
            place: None,
            step_call: self.step_call(),
        }
    }

    /// Whether the checks go on. They do after a waived clause, or a waiver would hide all that follow it.
    pub(super) fn record(&self, violation: Violation, index: PropertyId, on_error: OnError) -> Result<bool, Stop> {
        let observer = &self.context.observer;
        lock(&self.failed).insert(index);
        if let Some(property) = self.property(index) {
            property.hit(false, || Some(violation.details(observer.replay())));
        }
        observer.violation(&violation);
        if violation.is_waived {
            return Ok(true);
        }
        match observer.decide(&violation).unwrap_or(on_error) {
            OnError::Record => Ok(false),
            OnError::Fail => Err(Stop::Halt(Box::new(wasmtime::Error::new(violation)))),
        }
    }
}
