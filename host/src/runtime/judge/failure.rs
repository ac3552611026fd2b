//! What happens when a clause is false: the message, the event, and whether the call goes on.

use super::{Call, Judge, Origin, Subject, lock};
use crate::diagnostic::Diagnostic;
use crate::expr::Value;
use crate::expr::eval::{Reason, Stop, Trap};
use crate::plan::{ClauseKind, Contract, PropertyIndex, Raises};
use crate::runtime::fault::backtrace_text;
use crate::runtime::{Blame, Violation};
use crate::spec::{OnError, Section};

pub(super) struct Failure<'a> {
    pub property: PropertyIndex,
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

impl Failure<'_> {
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

impl Judge {
    fn is_expected(&self, failure: &Failure, origin: Origin) -> bool {
        let id = &self.plan.properties[failure.property].assertion.id;
        (failure.kind == ClauseKind::Parameter && origin == Origin::Host { expects_refusal: true })
            || lock(&self.running).host.expected_ids.as_ref().is_some_and(|ids| ids.contains(id))
    }

    pub(super) fn fail_call(&self, subject: &mut dyn Subject, call: &mut Call, failure: Failure) -> Result<(), Stop> {
        if self.is_expected(&failure, call.origin) {
            return Err(Stop::ExpectedViolation);
        }
        let contract = &self.plan.contracts[call.contract];
        let values = CallValues::of(contract, &call.slots);
        call.all_held = false;
        let callers = subject.frames();
        let is_from_host = self.is_from_host(call, &callers);
        let (blame, culprit) = match (failure.kind, is_from_host, contract.section) {
            (ClauseKind::Parameter, false, _) => (Blame::Caller, "the caller, inside the guest"),
            (ClauseKind::Parameter, ..) => (Blame::Caller, "the caller"),
            (_, _, Section::Imports) => (Blame::Callee, "the host"),
            _ => (Blame::Callee, "the guest"),
        };
        let mut diagnostic = failure.diagnostic(&contract.label, &values, Some(contract));
        let frames = match failure.cause {
            // Symbols are slow to find, and only a property's first failure is shown.
            _ if lock(&self.failed).contains(&failure.property) && contract.on_error == OnError::Record => Vec::new(),
            Cause::Trap { trap, .. } => trap.frames.clone(),
            _ if !is_from_host => callers,
            _ => Vec::new(),
        };
        diagnostic.notes.extend(backtrace_text(&self.plan.guest, &frames).map(|text| ("backtrace", text)));
        let violation = self.violation(&contract.label, values, &failure, blame, diagnostic.note("blame", culprit));
        if !self.record(violation, failure.property, contract.on_error)? {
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
        failure: Failure,
    ) -> Result<bool, Stop> {
        if self.is_expected(&failure, Origin::Guest) {
            return Err(Stop::ExpectedViolation);
        }
        let values = CallValues { arguments, result: None };
        let diagnostic = failure.diagnostic(function, &values, None).note("blame", "the guest");
        self.record(self.violation(function, values, &failure, Blame::Guest, diagnostic), failure.property, on_error)
    }

    fn violation(
        &self,
        function: &str,
        values: CallValues,
        failure: &Failure,
        blame: Blame,
        diagnostic: Diagnostic,
    ) -> Violation {
        let property = &self.plan.properties[failure.property];
        Violation {
            function: function.to_owned(),
            property: property.assertion.id.clone(),
            arguments: values.arguments,
            result: values.result,
            reason: failure.reason(),
            blame,
            is_waived: property.is_waived,
            diagnostic,
            host_call: self.step_call_text(),
        }
    }

    /// Whether the checks go on. They do after a waived clause, or a waiver would hide all that follow it.
    fn record(&self, violation: Violation, index: PropertyIndex, on_error: OnError) -> Result<bool, Stop> {
        let observer = &self.surroundings.observer;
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
