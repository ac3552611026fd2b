//! Types of steps.

use super::operator::list;
use super::{Checker, Meaning, Variable, unknown};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, Text, counted};
use crate::expr::Type;
use crate::expr::syntax::{self, Expr, ExprKind, Name, StepKind, parse_expression, parse_steps};
use crate::expr::tree::{Action, Assignee, Change, Expected, Node, Op, Slot, Step};
use std::sync::Arc;

impl Checker<'_> {
    /// Variables that the steps declare at their top level stay in scope.
    pub(crate) fn steps(&mut self, text: &Arc<Text>) -> Vec<Step> {
        let mut syntax_errors = Diagnostics::default();
        let parsed = parse_steps(text, &mut syntax_errors);
        self.is_in_step = true;
        let errors_before = self.errors.len();
        let steps: Vec<_> = parsed.iter().map(|step| self.step(step)).collect();
        self.is_in_step = false;
        if syntax_errors.has_errors() {
            // A `let` that did not parse would otherwise be reported again at each use.
            let declared = |name: &str| text.value.contains(&format!("let {name}"));
            let mut later = self.errors.split_off(errors_before);
            later.retain(|error| {
                !error.message.strip_prefix("unknown name `").is_some_and(|name| declared(name.trim_end_matches('`')))
            });
            self.errors.extend(later.into_iter().chain(syntax_errors));
        } else if self.scope.returns.as_ref().is_some_and(|ty| !ty.fits(&Type::Nothing)) && !always_ends(&steps) {
            self.errors.push(Diagnostic::at(&text.place, "these steps must `return` a result on every path"));
        }
        steps
    }

    /// An expression that may call the guest, as those of steps may.
    pub(crate) fn step_expression(&mut self, text: &Arc<Text>, wanted: Option<&Type>) -> Node {
        (self.parts, self.is_in_step) = (0, true);
        let node = match (parse_expression(text), wanted) {
            (Ok(expr), Some(wanted)) => self.typed(&expr, wanted, "its value"),
            (Ok(expr), None) => self.check(&expr),
            (Err(error), _) => self.reject(&Span::whole(text), error),
        };
        self.is_in_step = false;
        node
    }

    fn block(&mut self, steps: &[syntax::Step]) -> Vec<Step> {
        let outside = self.scope.variables.len();
        let steps = steps.iter().map(|step| self.step(step)).collect();
        self.scope.variables.truncate(outside);
        steps
    }

    fn declare(&mut self, name: &Name, ty: Type, is_assignable: bool) -> Slot {
        if self.spec.state.contains_key(&name.text) {
            let error = Diagnostic::at(&name.span, format!("`{}` is already a variable of `[state]`", name.text));
            self.errors.push(error.help(format!("to change it, write `{} = ...`", name.text)));
        }
        let slot = self.new_slot();
        self.scope.variables.push(Variable { is_assignable, ..Variable::new(&name.text, slot, ty, None) });
        slot
    }

    fn step(&mut self, step: &syntax::Step) -> Step {
        self.parts = 0;
        let action = match &step.kind {
            StepKind::Let(name, written, value) => {
                let operand = match written.as_ref().map(|written| self.written_type(written)) {
                    Some(ty) => Node { ty: ty.clone(), ..self.structure(value, &ty, "this value") },
                    None => self.value(value),
                };
                let target = Assignee::Variable(self.declare(name, operand.ty.clone(), true));
                Action::Change { target, path: Vec::new(), change: Change::Set, operand }
            }
            StepKind::Assign(place, value) => self.change(place, Change::Set, value),
            StepKind::For(name, collection, body) => {
                let collection = self.operand(collection);
                let item = self.item_type(&collection);
                let slot = self.declare(name, item, false);
                let body = self.block(body);
                self.scope.variables.pop();
                Action::For(slot, collection, body)
            }
            StepKind::If(condition, then, otherwise) => {
                Action::If(self.typed(condition, &Type::Bool, "a condition"), self.block(then), self.block(otherwise))
            }
            StepKind::Expect(condition) => Action::Expect(self.typed(condition, &Type::Bool, "what is expected")),
            StepKind::ExpectViolation(clause, call) => {
                let expected = clause.as_ref().map_or(Expected::Precondition, |id| self.clauses_named(id));
                Action::ExpectViolation(expected, self.whole_call(call, "violation"))
            }
            StepKind::ExpectTrap(kind, call) => {
                let kind = kind.as_ref().map(|kind| self.guest.trap_kind(&kind.text, kind.span.place())).transpose();
                Action::ExpectTrap(
                    kind.map_err(|error| self.errors.push(error)).unwrap_or(None),
                    self.whole_call(call, "trap"),
                )
            }
            StepKind::Return(results) => Action::Return(self.returned(results, &step.span)),
            StepKind::Do(expr) => self.effect(expr),
        };
        Step { action, span: step.span.clone() }
    }

    fn written_type(&mut self, written: &Span) -> Type {
        let parsed = self.guest.types.as_ref().map(|types| types.parse(written));
        let parsed = parsed.unwrap_or_else(|| Err(Diagnostic::at(written, "a type cannot be written here")));
        parsed.unwrap_or_else(|error| self.reject(written, error).ty)
    }

    fn effect(&mut self, expr: &Expr) -> Action {
        if let Some(arguments) = self.standard_call(expr, "fail") {
            let has_message = self.has_arity("fail", 1, arguments, &expr.span);
            return Action::Fail(if has_message {
                self.typed(&arguments[0], &Type::String, "a message")
            } else {
                unknown(&expr.span)
            });
        }
        if let ExprKind::Call { receiver: Some(place), name, arguments } = &expr.kind
            && matches!(name.text.as_str(), "push" | "remove")
            && self.namespace(place).is_none()
            && !self.is_resource(place, name)
        {
            if !self.has_arity(&name.text, 1, arguments, &expr.span) {
                return Action::Do(unknown(&expr.span));
            }
            return self.change(place, if name.text == "push" { Change::Push } else { Change::Remove }, &arguments[0]);
        }
        let node = self.check(expr);

        // `f(1) == 2` on a line of its own looks like a check, and would pass whatever `f` gave.
        if !self.scope.shows_values && node.ty != Type::Unknown && !is_done_for_effect(&node) {
            let error = Diagnostic::at(&expr.span, "nothing uses the value of this step");
            self.errors.push(error.help("check it with `expect`, or keep it with `let`"));
        }
        Action::Do(node)
    }

    fn change(&mut self, place: &Expr, change: Change, operand: &Expr) -> Action {
        let whole = self.value(place);
        let operand = self.value(operand);
        let wanted = match (change, &whole.ty) {
            (Change::Set, ty) | (_, ty @ Type::Unknown) => ty.clone(),
            (Change::Push, Type::List(item)) | (Change::Remove, Type::Map(item, _)) => (**item).clone(),
            (Change::Push, ty) => self.error(&place.span, format!("`push` adds to a list, but this is {ty}")).ty,
            (Change::Remove, ty) => {
                self.error(&place.span, format!("`remove` takes a key out of a map, but this is {ty}")).ty
            }
        };
        let operand = self.coerce(operand, &wanted, "this value");
        // What an empty list or map holds is settled by the first thing put in it.
        let mut settled = match change {
            Change::Set => operand.ty.clone(),
            Change::Push => Type::list(operand.ty.clone()),
            Change::Remove => Type::Unknown,
        };
        let (mut root, mut path) = (whole, Vec::new());
        while let (Op::Index, [container, index]) = (&root.op, &root.operands[..]) {
            settled = match container.ty {
                Type::Map(..) => Type::map(index.ty.clone(), settled),
                Type::List(_) => Type::list(settled),
                _ => {
                    return Action::Do(
                        self.error(&place.span, format!("a part of {} cannot be changed", container.ty)),
                    );
                }
            };
            path.insert(0, index.clone());
            root = container.clone();
        }
        match self.target(&root, &settled) {
            Some(target) => Action::Change { target, path, change, operand },
            None if root.ty == Type::Unknown => Action::Do(root),
            None => Action::Do(self.error(&root.span, "only a `let` variable or one of `[state]` can be changed")),
        }
    }

    fn target(&mut self, root: &Node, settled: &Type) -> Option<Assignee> {
        match root.op {
            Op::State(index) => Some(Assignee::State(index)),
            Op::Variable(slot) => {
                let is_it =
                    |v: &&mut Variable| v.is_assignable && matches!(v.meaning, Meaning::Slot(own) if own == slot);
                let variable = self.scope.variables.iter_mut().find(is_it)?;
                variable.ty = variable.ty.join(settled).unwrap_or(Type::Unknown);
                Some(Assignee::Variable(slot))
            }
            _ => None,
        }
    }

    fn whole_call(&mut self, call: &Expr, form: &str) -> Node {
        let node = self.check(call);
        if matches!(node.op, Op::Call(_) | Op::CallEntry(_) | Op::Start(_)) || node.ty == Type::Unknown {
            return node;
        }
        self.error(&call.span, format!("`expect {form}` takes one call of the guest"))
    }

    /// An id names its own clause, or else those that extend it: `f: args` covers `f: args.x`.
    fn clauses_named(&mut self, id: &Name) -> Expected {
        let prefix = self.spec.name.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        let covered = |wanted: &str| -> Vec<String> {
            if self.scope.clause_ids.iter().any(|known| known == wanted) {
                return vec![wanted.to_owned()];
            }
            let covers = |known: &&String| known.strip_prefix(wanted).is_some_and(|rest| rest.starts_with('.'));
            self.scope.clause_ids.iter().filter(covers).cloned().collect()
        };
        let ids =
            [format!("{prefix}{}", id.text), id.text.clone()].iter().map(|id| covered(id)).find(|ids| !ids.is_empty());
        if ids.is_none() && self.guest.is_known {
            let valid = self.scope.clause_ids.iter().map(|known| known.strip_prefix(&prefix).unwrap_or(known));
            self.errors.push(
                Diagnostic::at(&id.span, format!("no clause that can be violated has the id `{}`", id.text))
                    .suggest(&id.text, valid),
            );
        }
        Expected::Clause(ids.unwrap_or_default().into())
    }

    fn returned(&mut self, results: &[Expr], span: &Span) -> Option<Node> {
        let Some(wanted) = self.scope.returns.clone() else {
            return Some(self.error(span, "only a stub or a procedure can `return`"));
        };
        let (parts, results) = match (&wanted, results) {
            (Type::Unknown, _) => return self.values(results).pop(),

            (Type::Tuple(_), [only]) => return Some(self.typed(only, &wanted, "the result")),
            (Type::Tuple(parts), _) => (&parts[..], results),
            (Type::Nothing, _) => (&[][..], results),
            (only, _) => (std::slice::from_ref(only), results),
        };
        if parts.len() != results.len() {
            return Some(
                self.error(
                    span,
                    format!("this function has {}, not {}", counted(parts.len(), "result"), results.len()),
                ),
            );
        }
        let mut nodes: Vec<_> =
            results.iter().zip(parts).map(|(result, ty)| self.typed(result, ty, "the result")).collect();
        if nodes.len() > 1 { Some(list(nodes, wanted.clone(), span)) } else { nodes.pop() }
    }
}

fn is_done_for_effect(node: &Node) -> bool {
    match node.op {
        Op::Conditional => node.operands[1..].iter().any(is_done_for_effect) && node.ty != Type::Bool,
        _ => node.is_effect(),
    }
}

fn always_ends(steps: &[Step]) -> bool {
    steps.iter().any(|step| match &step.action {
        Action::Return(_) | Action::Fail(_) => true,
        Action::If(_, then, otherwise) => always_ends(then) && always_ends(otherwise),
        _ => false,
    })
}
