//! Why an expression is false. The reason is gathered while evaluating, because a step's calls
//! cannot be made a second time.

use super::{Evaluator, Refusal, Stop};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Value;
use crate::expr::builtin::Builtin;
use crate::expr::syntax::{Comparison, Unary};
use crate::expr::tree::{Comprehension, Node, Op};
use std::sync::Arc;

/// The part of an expression that is false or has no value, and why.
#[derive(Clone, Debug)]
pub(crate) struct Reason {
    pub span: Span,
    pub why: String,
    /// The parts that it was computed from: their text and their value.
    pub parts: Vec<(String, String)>,
    /// The predicate in which it arose, and where.
    pub inside: Option<(Arc<str>, Span)>,
}

impl Reason {
    pub(crate) fn new(span: &Span, why: impl Into<String>) -> Reason {
        Reason { span: span.clone(), why: why.into(), parts: Vec::new(), inside: None }
    }

    /// Points at the false part. Parts named in `shown` are left out, since the caller shows them.
    pub(crate) fn diagnostic(&self, message: impl Into<String>, shown: &[&str]) -> Diagnostic {
        let mut diagnostic = Diagnostic::at(&self.span, message).label(&self.why);
        let parts = self.parts.iter().filter(|(text, _)| !shown.contains(&text.as_str()));
        let parts: Vec<_> = parts.map(|(text, value)| format!("{text} = {value}")).collect();
        if !parts.is_empty() {
            diagnostic = diagnostic.note("where", parts.join(", "));
        }
        if let Some((predicate, span)) = &self.inside {
            diagnostic = diagnostic
                .note("note", format!("in the predicate `{predicate}`: `{}` at {}", span.one_line(), span.place()));
        }
        diagnostic
    }

    pub(crate) fn step_failure(&self) -> Diagnostic {
        self.diagnostic(format!("this step has no value: {}", self.why), &[])
    }

    fn add_part(&mut self, text: String, value: &Value) {
        if self.parts.iter().all(|(known, _)| *known != text) {
            self.parts.push((text, value.brief()));
        }
    }

    /// The reason as the clause that uses a predicate sees it.
    fn seen_from(mut self, usage: &Node) -> Reason {
        if let Op::Predicate(name) = &usage.op
            && !usage.span.contains(&self.span)
        {
            let inner = std::mem::replace(&mut self.span, usage.span.clone());
            self.inside.get_or_insert((name.clone(), inner));
        }
        self
    }
}

pub(super) fn seen_from(usage: &Node, stop: Stop) -> Stop {
    match stop {
        Stop::NoValue(reason) => Stop::NoValue(Arc::new(Arc::unwrap_or_clone(reason).seen_from(usage))),
        other => other,
    }
}

type Judged = Result<Option<Box<Reason>>, Stop>;

impl Evaluator<'_> {
    /// `None` if `node` is true. Having no value counts as false.
    #[inline]
    pub(crate) fn why_false(&mut self, node: &Node) -> Judged {
        if super::plain_truth(node, self.slots) == Some(true) {
            return Ok(None);
        }
        match self.why_not(true, node) {
            Err(Stop::NoValue(reason)) => Ok(Some(Box::new(Arc::unwrap_or_clone(reason)))),
            judged => judged,
        }
    }

    /// As `why_false` of a `==>`, and also whether its left side is true.
    pub(crate) fn why_not_implied(
        &mut self,
        premise: &Node,
        conclusion: &Node,
    ) -> Result<(Option<Box<Reason>>, bool), Stop> {
        match super::plain_truth(premise, self.slots).map_or_else(|| self.truth(premise), Ok) {
            Ok(true) => Ok((self.why_false(conclusion)?, true)),
            Ok(false) => Ok((None, false)),
            Err(Stop::NoValue(reason)) => Ok((Some(Box::new(Arc::unwrap_or_clone(reason))), false)),
            Err(stop) => Err(stop),
        }
    }

    /// `None` if `node` is `wanted`.
    fn why_not(&mut self, wanted: bool, node: &Node) -> Judged {
        let operands = &node.operands[..];
        match (&node.op, wanted) {
            (Op::Unary(Unary::Not), _) => self.why_not(!wanted, &operands[0]),
            (Op::And, true) | (Op::Or, false) => {
                for operand in operands {
                    if let Some(reason) = self.why_not(wanted, operand)? {
                        return Ok(Some(reason));
                    }
                }
                Ok(None)
            }
            (Op::Or, true) | (Op::And, false) => self.why_none(wanted, node),
            (Op::Implies, true) => {
                if self.truth(&operands[0])? {
                    self.why_not(true, &operands[1])
                } else {
                    Ok(None)
                }
            }
            (Op::Conditional, _) => {
                let branch = if self.truth(&operands[0])? { 1 } else { 2 };
                self.why_not(wanted, &operands[branch])
            }
            (Op::Predicate(_), _) => {
                let inner = self.why_not(wanted, &operands[0]).map_err(|stop| seen_from(node, stop))?;
                Ok(inner.map(|reason| Box::new(reason.seen_from(node))))
            }
            (Op::Bind(slot), _) => {
                self.slots[*slot] = self.value(&operands[0])?;
                self.why_not(wanted, &operands[1])
            }
            (Op::Comprehension(Comprehension::All, ..), true)
            | (Op::Comprehension(Comprehension::Exists, ..), false) => self.counterexample(wanted, node),
            (Op::Compare(comparison), _) => {
                let values = [self.read(&operands[0])?, self.read(&operands[1])?];
                let truth = comparison.holds(&values[0], &values[1]);
                Ok((truth != wanted).then(|| self.reason(node, &values, compared(*comparison, truth, &values))))
            }
            (Op::In, _) => {
                let (item, items) = (self.read(&operands[0])?, self.searched(&operands[1])?);
                Ok((items.holds(&item) != wanted).then(|| {
                    let why =
                        format!("{} is {}in {}", item.brief(), if wanted { "not " } else { "" }, items.describe());
                    self.reason(node, &[item], why)
                }))
            }
            (Op::Builtin(_) | Op::Matches(_) | Op::Has { .. }, _) => {
                let values = self.values(operands)?;
                let Value::Bool(truth) = self.apply(node, &values)? else {
                    return Err(Refusal::mistyped().at(&node.span));
                };
                Ok((truth != wanted).then(|| self.reason(node, &values, tested(&node.op, truth, &values))))
            }
            _ => Ok((self.truth(node)? != wanted).then(|| {
                let why = match node.op {
                    Op::Constant(_) => format!("it is always {}", !wanted),
                    Op::Comprehension(Comprehension::Exists, ..) => "no item meets the condition".to_owned(),
                    Op::Comprehension(Comprehension::ExistsOne, ..) if wanted => {
                        "not exactly one item meets the condition".to_owned()
                    }
                    _ => format!("`{}` is {}", node.span.one_line(), !wanted),
                };
                self.reason(node, &[], why)
            })),
        }
    }

    /// Any one operand would do.
    fn why_none(&mut self, wanted: bool, node: &Node) -> Judged {
        let mut reasons = Vec::new();
        for operand in &node.operands {
            match self.why_not(wanted, operand)? {
                Some(reason) => reasons.push(reason),
                None => return Ok(None),
            }
        }
        let whys: Vec<_> = reasons.iter().map(|reason| reason.why.as_str()).collect();
        let mut all = Reason::new(&node.span, whys.join(", and "));
        for part in reasons.into_iter().flat_map(|reason| reason.parts) {
            if !all.parts.contains(&part) {
                all.parts.push(part);
            }
        }
        Ok(Some(Box::new(all)))
    }

    /// Every item must give `wanted`.
    fn counterexample(&mut self, wanted: bool, node: &Node) -> Judged {
        let Op::Comprehension(_, slot, variable) = &node.op else { return Ok(None) };
        for (position, item) in self.items(&node.operands[0])?.enumerate() {
            self.bind(*slot, item)?;
            if let Some(mut reason) = self.why_not(wanted, &node.operands[1])? {
                reason.add_part(variable.to_string(), &self.slots[*slot]);
                if !matches!(node.operands[0].op, Op::Builtin(Builtin::Range)) {
                    reason.parts.push((format!("the index of {variable}"), position.to_string()));
                }
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    /// `values` are those of the first operands.
    fn reason(&mut self, node: &Node, values: &[Value], why: String) -> Box<Reason> {
        let mut reason = Reason::new(&node.span, why);
        for (operand, value) in node.operands.iter().zip(values) {
            if !matches!(operand.op, Op::Constant(_)) {
                reason.add_part(operand.span.one_line(), value);
            }
        }
        let mut bound = Vec::new();
        for part in node.walk().skip(1) {
            match part.op {
                Op::Comprehension(_, slot, _) => bound.push(slot),
                Op::Variable(slot) if !bound.contains(&slot) => {
                    reason.add_part(part.span.one_line(), &self.slots[slot])
                }
                Op::State(index) => {
                    self.machine.with_state(index, &mut |value| reason.add_part(part.span.one_line(), value))
                }
                _ => {}
            }
        }
        Box::new(reason)
    }
}

fn compared(comparison: Comparison, truth: bool, [left, right]: &[Value; 2]) -> String {
    let (relation, holds) = match comparison {
        Comparison::Equal => ("equal to", truth),
        Comparison::NotEqual => ("equal to", !truth),
        Comparison::Less => ("less than", truth),
        Comparison::LessOrEqual => ("less or equal to", truth),
        Comparison::Greater => ("greater than", truth),
        Comparison::GreaterOrEqual => ("greater or equal to", truth),
    };
    let mut sentence = format!("{} is {}{relation} {}", left.brief(), if holds { "" } else { "not " }, right.brief());
    // Long values are cut, perhaps before they differ.
    if let (Some(a), Some(b)) = (left.as_bytes(), right.as_bytes())
        && a != b
        && a.len().max(b.len()) > 32
    {
        sentence += &format!("; they first differ at byte {}", a.iter().zip(b).take_while(|(a, b)| a == b).count());
    }
    sentence
}

fn tested(op: &Op, truth: bool, values: &[Value]) -> String {
    let other = values.get(1).map(Value::brief).unwrap_or_default();
    let is = |quality: &str| format!("is {}{quality}", if truth { "" } else { "not " });
    let does = |verb: &str| format!("does {}{verb} {other}", if truth { "" } else { "not " });
    let claim = match op {
        Op::Builtin(Builtin::Even) => is("even"),
        Op::Builtin(Builtin::Odd) => is("odd"),
        Op::Builtin(Builtin::Finite) => is("finite"),
        Op::Builtin(Builtin::Nan) => is("NaN"),
        Op::Builtin(Builtin::Utf8) => is("valid UTF-8"),
        Op::Builtin(Builtin::Ascii) => is("ASCII"),
        Op::Builtin(Builtin::Sorted) => is("sorted"),
        Op::Builtin(Builtin::Unique) => is("free of repeats"),
        Op::Builtin(Builtin::Close) => is(&format!("close to {other}")),
        Op::Builtin(Builtin::Subset) => is(&format!("a subset of {other}")),
        Op::Builtin(Builtin::Contains) => does("contain"),
        Op::Builtin(Builtin::StartsWith) => does("start with"),
        Op::Builtin(Builtin::EndsWith) => does("end with"),
        Op::Has { is_field: true } => does("have"),
        Op::Has { .. } => is(&format!("of the case {other}")),
        _ => does("match"),
    };
    format!("{} {claim}", values[0].brief())
}
