//! The type checker: syntax to typed trees. It goes on after an error, to report them all.

mod call;
mod command;
mod conform;
mod host;
mod names;
mod namespace;
mod operator;
mod predicate;
mod step;
mod table;

pub(crate) use names::{Buffer, Callee, GuestNames, Parameter, Passed, Predicate, SpecNames, TypeNames, spells};

use super::builtin::Builtin;
use super::syntax::{Expr, ExprKind, Name, parse_expression, spell};
use super::tree::{Node, Op, Slot, Stream};
use super::{Type, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, Text};
use crate::ids::CalleeId;
use crate::limits::{EXPANSION, NESTING, PLAN_PARTS};
use std::sync::Arc;

/// A name in scope.
#[derive(Clone)]
pub(crate) struct Variable {
    name: String,
    /// What the name stands for: a slot, or the argument that a predicate was given.
    meaning: Meaning,
    ty: Type,
    /// The slot of `NAME.ptr`.
    address: Option<Slot>,
    is_assignable: bool,
    /// Of the function under contract, so `args.NAME` is it too.
    is_parameter: bool,
}

#[derive(Clone)]
enum Meaning {
    Slot(Slot),
    Argument(Node),
    /// Not in this kind of clause, for this reason.
    Hidden(&'static str),
}

impl Variable {
    pub(crate) fn new(name: &str, slot: Slot, ty: Type, address: Option<Slot>) -> Variable {
        Variable {
            name: name.to_owned(),
            meaning: Meaning::Slot(slot),
            ty,
            address,
            is_assignable: false,
            is_parameter: false,
        }
    }

    pub(crate) fn parameter(self) -> Variable {
        Variable { is_parameter: true, ..self }
    }

    /// Lets steps change it, if it has one of these slots.
    pub(crate) fn let_assign(&mut self, slots: &[Slot]) {
        self.is_assignable |= matches!(self.meaning, Meaning::Slot(slot) if slots.contains(&slot));
    }

    /// Its name, slot and type, if it has a slot.
    pub(crate) fn stored(&self) -> Option<(String, Slot, Type)> {
        if let Meaning::Slot(slot) = self.meaning { Some((self.name.clone(), slot, self.ty.clone())) } else { None }
    }

    /// A name that other clauses have and this one lacks. Using it is an error that says `why`.
    pub(crate) fn hidden(name: &str, why: &'static str) -> Variable {
        Variable { meaning: Meaning::Hidden(why), ..Variable::new(name, 0, Type::Unknown, None) }
    }
}

/// What the text being checked may see and do.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub variables: Vec<Variable>,
    /// Where `old(E)` is allowed: the slots below this have their values at entry.
    pub entry_slots: Option<Slot>,
    pub sees_outer: bool,
    /// The text belongs to a contract.
    pub is_contract: bool,
    /// The steps drive the guest, and belong to no contract.
    pub is_script: bool,
    /// A component is running, and cannot be called until it returns.
    pub is_inside_component: bool,
    /// Whether a step that is only an expression has a use, because its value is printed.
    pub shows_values: bool,
    /// The type that `return` must give, in a stub.
    pub returns: Option<Type>,
    /// The index of the import that the steps answer.
    pub answers: Option<u32>,
    /// The ids that `expect violation` can name.
    pub clause_ids: Arc<[String]>,
}

/// What the trees of one call, or of one scenario, need at run time.
#[derive(Clone, Default)]
pub(crate) struct SlotTable {
    pub slots: usize,
    /// Evaluated at entry, into these slots.
    pub olds: Vec<(Slot, Node)>,
    /// The exports that `outer` looks at.
    pub watched: Vec<CalleeId>,
}

pub(crate) struct Checker<'a> {
    guest: &'a GuestNames,
    spec: &'a SpecNames,
    pub scope: Scope,
    pub frame: SlotTable,
    pub errors: Vec<Diagnostic>,
    is_in_step: bool,
    /// Whether the parts of a literal may differ in type, as those of a record or a tuple do.
    allows_structures: bool,
    /// Inside a predicate that a script uses. It may call only what a clause may, but those calls are a step's.
    checks_calls: bool,
    /// The predicates whose bodies are being checked, outermost first.
    expanding: Vec<String>,
    depth: usize,
    parts: usize,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(guest: &'a GuestNames, spec: &'a SpecNames, scope: Scope, frame: SlotTable) -> Checker<'a> {
        let (errors, expanding) = (Vec::new(), Vec::new());
        Checker {
            guest,
            spec,
            scope,
            frame,
            errors,
            is_in_step: false,
            allows_structures: guest.may_be_component() || guest.has_structures,
            checks_calls: false,
            expanding,
            depth: 0,
            parts: 0,
        }
    }

    /// An expression of any type.
    pub(crate) fn expression(&mut self, text: &Arc<Text>) -> Node {
        self.parts = 0;
        match parse_expression(text) {
            Ok(expr) => self.value(&expr),
            Err(error) => self.reject(&Span::whole(text), error),
        }
    }

    pub(crate) fn clause(&mut self, text: &Arc<Text>) -> Node {
        let node = self.expression(text);
        self.coerce(node, &Type::Bool, "a clause")
    }

    /// Moves this checker's errors to `all`.
    pub(crate) fn report(&mut self, all: &mut Diagnostics) {
        all.extend(self.errors.drain(..));
    }

    pub(crate) fn has_allocator(&self) -> bool {
        self.spec.has_allocator
    }

    /// Puts a generated variable of a scenario in scope.
    pub(crate) fn declare_given(&mut self, name: &str, ty: Type) -> Slot {
        let slot = self.new_slot();
        self.scope.variables.push(Variable { is_assignable: true, ..Variable::new(name, slot, ty, None) });
        slot
    }

    fn new_slot(&mut self) -> Slot {
        self.frame.slots += 1;
        self.frame.slots - 1
    }

    /// Reports an error, and gives a node that causes no further ones.
    fn reject(&mut self, span: &Span, error: Diagnostic) -> Node {
        self.errors.push(error);
        unknown(span)
    }

    fn error(&mut self, span: &Span, message: impl Into<String>) -> Node {
        self.reject(span, Diagnostic::at(span, message))
    }

    fn check(&mut self, expr: &Expr) -> Node {
        if !self.spend(1, 1, &expr.span) {
            return unknown(&expr.span);
        }
        self.depth += 1;
        let node = self.operator(expr);
        self.depth -= 1;
        if node.ty.depth() > NESTING {
            return self.error(&expr.span, format!("this type is nested more than {NESTING} deep, which is the limit"));
        }
        node
    }

    /// Accounts for a subtree. Predicates can make a tree far larger and deeper than its text.
    fn spend(&mut self, parts: usize, depth: usize, span: &Span) -> bool {
        if self.parts > EXPANSION || self.guest.parts.get() > PLAN_PARTS {
            return false;
        }
        self.parts += parts;
        self.guest.parts.update(|all| all + parts);
        let excess = match () {
            _ if self.guest.parts.get() > PLAN_PARTS => format!("takes all the expressions past {PLAN_PARTS} parts"),
            _ if self.parts > EXPANSION => format!("has more than {EXPANSION} parts"),
            _ if self.depth + depth > NESTING => format!("is nested more than {NESTING} deep"),
            _ => return true,
        };
        self.parts = EXPANSION + 1;
        self.error(span, format!("with its predicates expanded, this {excess}, which is the limit"));
        false
    }

    /// An expression whose value is used.
    fn value(&mut self, expr: &Expr) -> Node {
        let node = self.check(expr);
        if node.ty == Type::Nothing { self.error(&expr.span, "this call has no result") } else { node }
    }

    /// An expression whose value an operator or a built-in function takes.
    fn operand(&mut self, expr: &Expr) -> Node {
        conform::plain(self.value(expr))
    }

    /// An expression in which a literal may be a record, whatever the guest is.
    fn structure(&mut self, expr: &Expr, wanted: &Type, role: &str) -> Node {
        let outside = std::mem::replace(&mut self.allows_structures, true);
        let node = self.typed(expr, wanted, role);
        self.allows_structures = outside;
        node
    }

    fn values(&mut self, exprs: &[Expr]) -> Vec<Node> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    pub(crate) fn typed(&mut self, expr: &Expr, wanted: &Type, role: &str) -> Node {
        // The branches may differ in type until they meet this one, as `{'ok': 1}` and `{'err': 'no'}` do.
        if let ExprKind::Conditional(parts) = &expr.kind
            && wanted.is_of_component()
            && self.spend(1, 1, &expr.span)
        {
            let [condition, then, otherwise] = &**parts;
            self.depth += 1;
            let condition = self.typed(condition, &Type::Bool, "a condition");
            let operands = vec![condition, self.typed(then, wanted, role), self.typed(otherwise, wanted, role)];
            self.depth -= 1;
            return node(Op::Conditional, operands, wanted.clone(), &expr.span);
        }
        let node = self.value(expr);
        self.coerce(node, wanted, role)
    }

    /// `node` as a value of the type that its `role` wants.
    fn coerce(&mut self, node: Node, wanted: &Type, role: &str) -> Node {
        let node = if *wanted == Type::Bytes { raw_output(node) } else { node };
        let span = node.span.clone();
        conform::conform(node, wanted, role).unwrap_or_else(|error| self.reject(&span, error))
    }

    fn variable(&self, name: &str) -> Option<&Variable> {
        self.scope.variables.iter().rev().find(|variable| spells(name, &variable.name))
    }

    /// Each meaning is what the name could be, and the namespace that says so.
    fn ambiguous(&mut self, name: &Name, one: (&str, &str), other: (&str, &str)) -> Node {
        let spelled = spell(&name.text);
        let error = Diagnostic::at(&name.span, format!("`{spelled}` is both {} and {}", one.0, other.0));
        self.reject(&name.span, error.help(format!("write `{}.{spelled}` or `{}.{spelled}`", one.1, other.1)))
    }

    fn name(&mut self, name: &Name) -> Node {
        let (text, span) = (name.text.as_str(), &name.span);
        let variable = self.variable(text).cloned();
        if variable.as_ref().is_some_and(|variable| variable.is_parameter) {
            if self.spec.state.contains_key(text) {
                return self.ambiguous(name, ("a parameter", "args"), ("a variable of `[state]`", "state"));
            }
            if self.spec.predicates.get(text).is_some_and(|predicate| predicate.parameters.is_none()) {
                return self.ambiguous(name, ("a parameter", "args"), ("a predicate", "predicates"));
            }
        }
        match variable.as_ref().map(|variable| (&variable.meaning, &variable.ty)) {
            Some((Meaning::Slot(slot), ty)) => return leaf(Op::Variable(*slot), ty.clone(), span),
            Some((Meaning::Argument(argument), _)) => return self.substitute(argument, span),
            Some((Meaning::Hidden(_), _)) | None => {}
        }
        if let Some((index, ty)) = self.spec.state.get(text) {
            return leaf(Op::State(*index), ty.clone(), span);
        }
        if let Some(predicate) = self.spec.predicates.get(text) {
            return self.bare_predicate(name, predicate);
        }
        if let Some(Variable { meaning: Meaning::Hidden(why), .. }) = variable {
            return self.reject(span, Diagnostic::at(span, format!("`{text}` is not in scope here")).help(why));
        }
        match text {
            "stdout" if self.is_in_step => output(Stream::Stdout, span),
            "stderr" if self.is_in_step => output(Stream::Stderr, span),
            _ if let Some(n) = self.guest.types.as_ref().and_then(|types| types.constant(text)) => {
                constant(Value::Int(n), Type::Int, span)
            }
            _ if !self.guest.is_known => unknown(span),
            _ if self.guest.globals.contains_key(text) => self.reject(
                span,
                Diagnostic::at(span, format!("unknown name `{text}`")).help(format!("the global is `global.{text}`")),
            ),
            _ if Builtin::named(text).is_some() || self.guest.functions.contains_key(text) => {
                self.error(span, format!("`{text}` is a function; call it, as in `{text}(...)`"))
            }
            _ => {
                let visible = self.scope.variables.iter().filter(|v| !matches!(v.meaning, Meaning::Hidden(_)));
                let valid = visible.map(|v| &v.name).chain(self.spec.state.keys()).chain(self.spec.predicates.keys());
                let error = Diagnostic::at(span, format!("unknown name `{text}`")).suggest(text, valid);
                self.reject(span, error)
            }
        }
    }
}

fn node(op: Op, operands: Vec<Node>, ty: Type, span: &Span) -> Node {
    Node { op, operands, ty, span: span.clone() }
}

fn leaf(op: Op, ty: Type, span: &Span) -> Node {
    node(op, Vec::new(), ty, span)
}

fn constant(value: Value, ty: Type, span: &Span) -> Node {
    leaf(Op::Constant(value), ty, span)
}

fn unknown(span: &Span) -> Node {
    constant(Value::Nothing, Type::Unknown, span)
}

/// Output is text where text will do, and its bytes where they are wanted: see `raw_output`.
fn output(stream: Stream, span: &Span) -> Node {
    node(Op::Builtin(Builtin::String), vec![leaf(Op::Output(stream), Type::Bytes, span)], Type::String, span)
}

/// `stdout` or `stderr` as bytes, which it has even when it is not UTF-8. Any other node is unchanged.
fn raw_output(mut node: Node) -> Node {
    let is_output = matches!(node.op, Op::Builtin(Builtin::String)) && matches!(node.operands[0].op, Op::Output(_));
    if is_output { node.operands.swap_remove(0) } else { node }
}
