//! Named predicates. Each use is expanded in place, so one predicate serves values of any type that
//! its body accepts, and a reason can point inside it.

use super::{Checker, Meaning, Predicate, Variable, node, unknown};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Type;
use crate::expr::syntax::{Expr, ExprKind, Name};
use crate::expr::tree::{Node, Op, Slot};
use std::sync::atomic::Ordering::Relaxed;

impl Checker<'_> {
    /// Finds what is wrong with a predicate whatever it is given, so that an unused one is checked too.
    pub(crate) fn predicate_alone(&mut self, name: &str, predicate: &Predicate) {
        let Some(body) = &predicate.body else { return };
        self.parts = 0;
        let parameters = parameters_of(predicate).map(|name| Variable::new(name, 0, Type::Unknown, None));
        let was_used = predicate.is_used.load(Relaxed);
        self.expand(name, predicate, parameters.collect(), &body.span);
        predicate.is_used.store(was_used, Relaxed);
    }

    /// A predicate's name with no arguments applies it to `it`.
    pub(super) fn bare_predicate(&mut self, name: &Name, predicate: &Predicate) -> Node {
        if predicate.parameters.is_some() {
            return self.predicate(name, predicate, &[], &name.span);
        }
        let absent = || Variable::hidden("it", "this clause has no `it`: give the predicate an argument");
        let it = self.variable("it").cloned().unwrap_or_else(absent);
        self.expand(&name.text, predicate, vec![it], &name.span)
    }

    pub(super) fn predicate(&mut self, name: &Name, predicate: &Predicate, arguments: &[Expr], span: &Span) -> Node {
        if !self.has_arity(&name.text, parameters_of(predicate).count(), arguments, span) {
            return unknown(span);
        }
        let mut calls = Vec::new();
        let parameters =
            parameters_of(predicate).zip(arguments).map(|(name, argument)| self.bind(name, argument, &mut calls));
        let parameters = parameters.collect();
        let expanded = self.expand(&name.text, predicate, parameters, span);
        calls.into_iter().rev().fold(expanded, |body, (slot, call)| {
            let ty = body.ty.clone();
            node(Op::Bind(slot), vec![call, body], ty, span)
        })
    }

    /// The body could use an argument twice or never, so one that calls the guest goes to `calls`,
    /// to be evaluated once beforehand.
    fn bind(&mut self, parameter: &str, argument: &Expr, calls: &mut Vec<(Slot, Node)>) -> Variable {
        let address = match &argument.kind {
            ExprKind::Name(name) => self.variable(&name.text).and_then(|variable| variable.address),
            _ => None,
        };
        let argument = self.value(argument);
        let ty = argument.ty.clone();
        if argument.has_effects() {
            let slot = self.new_slot();
            calls.push((slot, argument));
            return Variable::new(parameter, slot, ty, None);
        }
        Variable { meaning: Meaning::Argument(argument), ..Variable::new(parameter, 0, ty, address) }
    }

    fn expand(&mut self, name: &str, predicate: &Predicate, parameters: Vec<Variable>, span: &Span) -> Node {
        let Some(body) = &predicate.body else { return unknown(span) };
        if self.expanding.iter().any(|outer| outer == name) {
            return self.error(span, format!("the predicate `{name}` uses itself"));
        }
        predicate.is_used.store(true, Relaxed);
        self.expanding.push(name.to_owned());
        let outer_variables = std::mem::replace(&mut self.scope.variables, parameters);
        let was_in_step = std::mem::replace(&mut self.is_in_step, false);
        let checked_calls = self.checks_calls;
        self.checks_calls |= was_in_step && self.scope.is_script;
        let errors_before = self.errors.len();
        let expanded = self.value(body);
        self.scope.variables = outer_variables;
        (self.is_in_step, self.checks_calls) = (was_in_step, checked_calls);
        self.expanding.pop();
        if self.expanding.is_empty() && !body.span.contains(span) {
            let usage = format!("`{name}` is used at {}", span.place());
            self.errors[errors_before..]
                .iter_mut()
                .for_each(|error: &mut Diagnostic| error.notes.push(("note", usage.clone())));
        }
        let ty = expanded.ty.clone();
        node(Op::Predicate(name.into()), vec![expanded], ty, span)
    }

    pub(super) fn substitute(&mut self, argument: &Node, span: &Span) -> Node {
        if self.spend(argument.walk().count(), depth(argument), span) { argument.clone() } else { unknown(span) }
    }
}

fn parameters_of(predicate: &Predicate) -> impl Iterator<Item = &str> {
    let named = predicate.parameters.iter().flatten().map(String::as_str);
    named.chain(predicate.parameters.is_none().then_some("it"))
}

fn depth(node: &Node) -> usize {
    1 + node.operands.iter().map(depth).max().unwrap_or(0)
}
