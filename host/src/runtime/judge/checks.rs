//! Interprets a contract's list of checks.

use super::failure::{CallValues, Cause, FailedCheck};
use super::{ActiveCall, Judge, Mistyped, Token};
use crate::expr::eval::{Evaluator, Machine, Reason, Stop, Trap, plain_truth};
use crate::expr::{TrapKind, Type, Value};
use crate::plan::{Check, Clause, ClauseKind, Raises};
use crate::runtime::Blame;
use std::ops::Range;

impl Judge {
    /// Checks what precedes the body.
    #[inline]
    pub(crate) fn before_body(
        &self,
        machine: &mut dyn Machine,
        call: &mut ActiveCall,
        mistyped: &Mistyped,
    ) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.trace(call, |values| format!("-> {}({})", contract.label, values.named_arguments()));
        self.run(machine, call, 0..contract.checks.body_position(), mistyped)
    }

    /// Checks what follows a body that has returned. The call's slots hold its result.
    #[inline]
    pub(crate) fn after_body(
        &self,
        machine: &mut dyn Machine,
        call: &mut ActiveCall,
        mistyped: &Mistyped,
    ) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.trace(call, |values| {
            format!("<- {}({}){}", contract.label, values.plain_arguments(), values.equals_result())
        });
        self.run(machine, call, contract.checks.body_position()..contract.checks.all().len(), mistyped)
    }

    /// Checks what precedes the body, and keeps the call. Gives the token that ends it.
    pub(crate) fn enter(
        &self,
        machine: &mut dyn Machine,
        mut call: ActiveCall,
        mistyped: &Mistyped,
    ) -> Result<Token, Stop> {
        self.before_body(machine, &mut call, mistyped)?;
        let contract = &self.plan.contracts[call.contract];
        let checks = &contract.checks;
        if call.is_tail_call && !contract.is_watched && !checks.outlast_entry(&contract.layout) {
            // Keeping nothing lets a loop of tail calls run for ever, as it does unchecked.
            self.run(machine, &mut call, checks.body_position()..checks.all().len(), &Mistyped::new())?;
            return Ok(self.next_token());
        }
        Ok(self.push(call)?)
    }

    fn run(
        &self,
        machine: &mut dyn Machine,
        call: &mut ActiveCall,
        positions: Range<usize>,
        mistyped: &Mistyped,
    ) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        let mut sometimes_seen = 0;
        for position in positions {
            let is_entry = position < contract.checks.body_position();
            match &contract.checks.all()[position] {
                Check::Old { slot, node } => {
                    call.slots[*slot] = Evaluator::new(machine, &mut call.slots).value_or_missing(node)?;
                }
                Check::Steps { property, steps } => {
                    self.steps(machine, call, *property, steps, if is_entry { Blame::Caller } else { Blame::Callee })?
                }
                // Only steps go on, so that the state keeps up with the guest.
                _ if call.is_broken => {}
                Check::Type { property: None, .. } | Check::Body(None) => {}
                &Check::Type { slot, property: Some(property) } => match mistyped.iter().find(|(at, _)| *at == slot) {
                    None => self.count(property, true),
                    Some((_, why)) => {
                        let kind = if is_entry { ClauseKind::Parameter } else { ClauseKind::Return };
                        self.fail_call(machine, call, FailedCheck { property, kind, cause: Cause::Type(why) })?
                    }
                },
                // A step's argument may be one that its core value, which compiled code saw, could not carry.
                Check::Clause(clause) if position < call.proven && call.all_held => {
                    if clause.node.implication().is_some() {
                        // Had its left side been true for the first time, compiled code would not have come through.
                        self.note_premise(clause.property, false);
                    }
                    self.count(clause.property, true)
                }
                Check::Clause(clause)
                    if clause.node.implication().is_none() && plain_truth(&clause.node, &call.slots) == Some(true) =>
                {
                    self.count(clause.property, true)
                }
                Check::Clause(clause) => {
                    let Clause { property, kind, .. } = *clause;
                    match self.why_false(machine, &mut call.slots, clause)? {
                        None => self.count(property, true),
                        Some(reason) => self.fail_call(
                            machine,
                            call,
                            FailedCheck { property, kind, cause: Cause::Clause(&reason) },
                        )?,
                    }
                }
                Check::Body(Some(raises)) => self.count(raises.property, true),
                Check::Sometimes(clause) => {
                    let plain = plain_truth(&clause.node, &call.slots).map(Ok);
                    let evaluate = || Evaluator::new(machine, &mut call.slots).truth(&clause.node);
                    let truth = match plain.unwrap_or_else(evaluate) {
                        Err(Stop::NoValue(_)) => false,
                        truth => truth?,
                    };
                    self.count(clause.property, truth);
                    call.sometimes |= u64::from(truth).unbounded_shl(sometimes_seen);
                    sometimes_seen += 1;
                }
            }
        }
        Ok(())
    }

    /// `None` if the clause is true.
    pub(super) fn why_false(
        &self,
        machine: &mut dyn Machine,
        slots: &mut [Value],
        clause: &Clause,
    ) -> Result<Option<Box<Reason>>, Stop> {
        let mut evaluator = Evaluator::new(machine, slots);
        let Some((premise, conclusion)) = clause.node.implication() else { return evaluator.why_false(&clause.node) };
        let (reason, premise_is_true) = evaluator.why_not_implied(premise, conclusion)?;
        self.note_premise(clause.property, premise_is_true);
        Ok(reason)
    }

    /// Judges the calls that a trap has ended, innermost first, down to the one that began at `token`.
    pub(crate) fn unwind(&self, machine: &mut dyn Machine, token: Token, trap: &Trap) -> Result<(), Stop> {
        while let Some((mut call, _)) = self.pop(token) {
            self.trapped(machine, &mut call, trap)?;
        }
        Ok(())
    }

    pub(crate) fn trapped(&self, machine: &mut dyn Machine, call: &mut ActiveCall, trap: &Trap) -> Result<(), Stop> {
        let contract = &self.plan.contracts[call.contract];
        self.trace(call, |values| {
            format!("<- {}({}) trapped: {}", contract.label, values.plain_arguments(), trap.kind)
        });
        self.end_handles(call);
        if let Some(raises) = contract.checks.raises()
            && !call.is_broken
        {
            self.raises(machine, call, raises, trap)?;
        }
        if trap.kind != TrapKind::Exit || !contract.ends_at_exit {
            return Ok(());
        }
        // A component's command says only whether it failed.
        if contract.layout.result_type != Type::Nothing {
            call.slots[contract.layout.result] =
                Value::String(if trap.status == Some(0) { "ok" } else { "err" }.into());
        }
        self.run(machine, call, contract.checks.body_position() + 1..contract.checks.all().len(), &Mistyped::new())
    }

    fn raises(
        &self,
        machine: &mut dyn Machine,
        call: &mut ActiveCall,
        raises: &Raises,
        trap: &Trap,
    ) -> Result<(), Stop> {
        let mut unmet: Option<Box<Reason>> = None;
        for (_, condition) in raises.allowed.iter().filter(|(kind, _)| kind.covers(&trap.kind)) {
            unmet = match condition {
                Some(condition) => Evaluator::new(machine, &mut call.slots).why_false(condition)?,
                None => None,
            };
            if unmet.is_none() {
                self.count(raises.property, true);
                return Ok(());
            }
        }
        let cause = Cause::Trap { trap, raises, unmet: unmet.as_deref() };
        self.fail_call(machine, call, FailedCheck { property: raises.property, kind: ClauseKind::Raises, cause })
    }

    #[inline]
    fn trace(&self, call: &ActiveCall, line: impl FnOnce(&CallValues) -> String) {
        let contract = &self.plan.contracts[call.contract];
        if self.context.traces && contract.span.is_some() {
            let indent = "  ".repeat(self.next_token().0.min(20));
            self.context.observer.trace(&format!("{indent}{}", line(&CallValues::of(contract, &call.slots))));
        }
    }
}
