//! Running steps.

use super::items::{no_such_key, position};
use super::weight;
use super::{Evaluator, Refusal, Stop, within_items};
use crate::diagnostic::Diagnostic;
use crate::expr::tree::{Action, Assignee, Change, Expected, Node, Op, Step};
use crate::expr::{TrapKind, Value};
use std::sync::Arc;

/// How a step ended.
pub(crate) enum Flow {
    Next,
    Return(Value),
    /// A bare `start()` gave a status other than 0.
    Exited(i32),
}

impl Evaluator<'_> {
    pub(crate) fn steps(&mut self, steps: &[Step]) -> Result<Flow, Stop> {
        for step in steps {
            match self.step(step)? {
                Flow::Next => {}
                ending => return Ok(ending),
            }
        }
        Ok(Flow::Next)
    }

    pub(crate) fn step(&mut self, step: &Step) -> Result<Flow, Stop> {
        self.step = Some(step.span.clone());
        match &step.action {
            Action::Change { target, path, change, operand } => {
                let (mut path, mut operand) = (self.values(path)?, self.value(operand)?);
                let (mut outcome, mut stored) = (Ok(()), weight::own_bytes_of(path.iter().chain([&operand])));
                let mut apply = |whole: &mut Value| {
                    if *change != Change::Set || !path.is_empty() {
                        stored += weight::copied_by_change(whole);
                    }
                    outcome = apply_change(whole, &std::mem::take(&mut path), *change, std::mem::take(&mut operand));
                };
                match *target {
                    Assignee::Variable(slot) => apply(&mut self.slots[slot]),
                    Assignee::State(index) => self.machine.with_state(index, &mut apply),
                }
                outcome.map_err(|refusal| refusal.at(&step.span))?;
                self.machine.host().note_stored(stored, self.slots)?;
                self.spend_bytes(stored)?;
            }
            Action::For(slot, collection, body) => {
                for item in self.items(collection)? {
                    self.bind(*slot, item)?;
                    match self.steps(body)? {
                        Flow::Next => {}
                        ending => return Ok(ending),
                    }
                }
            }
            Action::If(condition, then, otherwise) => {
                let branch = if self.truth(condition)? { then } else { otherwise };
                return self.steps(branch);
            }
            Action::Expect(condition) => match self.why_false(condition)? {
                None if condition.is_constant() => {}
                None => self.expectations_held += 1,
                Some(reason) => {
                    return Err(Stop::failed(reason.diagnostic(format!("expect failed: {}", reason.why), &[])));
                }
            },
            Action::ExpectViolation(expected, call) => self.expect_violation(expected, call)?,
            Action::ExpectTrap(kind, call) => self.expect_trap(kind.as_ref(), call)?,
            Action::Return(result) => {
                return Ok(Flow::Return(result.as_ref().map_or(Ok(Value::Nothing), |node| self.value(node))?));
            }
            Action::Fail(message) => {
                let message = self.value(message)?;
                let message = String::from_utf8_lossy(message.as_bytes().unwrap_or_default());
                return Err(Stop::Aborted(Box::new(Diagnostic::at(&step.span, format!("failed: {message}")))));
            }
            // An entry may give nothing, which matters only where its value is used.
            Action::Do(node @ Node { op: Op::CallEntry(_), .. }) => {
                if let result @ Value::Int(_) = self.call(node, None)? {
                    (self.show)(&result);
                }
            }
            Action::Do(node) => match (&node.op, self.value(node)?) {
                (Op::Start(_), Value::Int(0)) | (_, Value::Nothing) => {}
                (Op::Start(_), Value::Int(status)) => return Ok(Flow::Exited(status as i32)),
                (_, value) => (self.show)(&value),
            },
        }
        Ok(Flow::Next)
    }

    fn expect_violation(&mut self, expected: &Expected, call: &Node) -> Result<(), Stop> {
        let happened = match self.call(call, Some(expected)) {
            Err(Stop::ExpectedViolation) => {
                self.expectations_held += 1;
                return Ok(());
            }
            Ok(result) => returned(&result),
            Err(Stop::Trap(trap)) => format!("it trapped: {}", trap.kind),
            Err(other) => return Err(other),
        };
        let wanted = match expected {
            Expected::Precondition => "a precondition".to_owned(),
            Expected::Clause(ids) => format!("`{}`", ids.join("` or `")),
        };
        let message = format!("expected a violation of {wanted}, but there was none");
        Err(Stop::failed(Diagnostic::at(&call.span, message).label(happened)))
    }

    fn expect_trap(&mut self, kind: Option<&TrapKind>, call: &Node) -> Result<(), Stop> {
        // A trap while the arguments are computed is not the one that is expected.
        let arguments = self.arguments(call)?;
        let happened = match self.call_with(call, &arguments, None) {
            Err(Stop::Trap(trap)) if kind.is_none_or(|kind| kind.covers(&trap.kind)) => {
                self.expectations_held += 1;
                return Ok(());
            }
            Err(Stop::Trap(trap)) => format!("it trapped with {}", trap.kind),
            Err(other) => return Err(other),
            Ok(result) => returned(&result),
        };

        let wanted = kind.map_or("a trap".to_owned(), |kind| format!("a trap of kind {kind}"));
        Err(Stop::failed(Diagnostic::at(&call.span, format!("expected {wanted}, but {happened}"))))
    }
}

fn returned(result: &Value) -> String {
    match result {
        Value::Nothing | Value::Missing(_) => "the call returned".to_owned(),
        result => format!("the call returned {}", result.brief()),
    }
}

fn apply_change(whole: &mut Value, path: &[Value], change: Change, operand: Value) -> Result<(), Refusal> {
    let key_of = |value: &Value| value.key().ok_or_else(Refusal::mistyped);
    match (whole, path, change) {
        (whole, [], Change::Set) => *whole = operand,
        (Value::List(items), [], Change::Push) => {
            within_items(items.len() + 1)?;
            Arc::make_mut(items).push(operand);
        }
        (Value::Map(entries), [], Change::Remove) => _ = Arc::make_mut(entries).remove(&key_of(&operand)?),
        (Value::Map(entries), [key], Change::Set) => {
            Arc::make_mut(entries).insert(key_of(key)?, operand);
            within_items(entries.len())?;
        }
        (Value::Map(entries), [key, rest @ ..], _) => {
            let inner = Arc::make_mut(entries).get_mut(&key_of(key)?).ok_or_else(|| no_such_key(key))?;
            apply_change(inner, rest, change, operand)?;
        }
        (Value::List(items), [index, rest @ ..], _) => {
            let position = position(index, items.len())?;
            apply_change(&mut Arc::make_mut(items)[position], rest, change, operand)?;
        }
        _ => return Err(Refusal::mistyped()),
    }
    Ok(())
}
