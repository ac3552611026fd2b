//! Fields and functions of namespaces such as `mem` and `state`, and the address of a buffer.

use super::names::{Callee, lookup};
use super::{Checker, Meaning, Variable, leaf, node, unknown};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::syntax::{Expr, ExprKind, Name};
use crate::expr::tree::{MemoryOp, Node, Number, Op};
use crate::expr::{IntType, Type};
use std::sync::Arc;

impl Checker<'_> {
    /// The namespace that `expr` names, unless a variable hides it.
    pub(super) fn namespace<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        let ExprKind::Name(Name { text, .. }) = &expr.kind else { return None };
        let is_hidden = self.variable(text).is_some() || self.spec.state.contains_key(text);
        let is_namespace = match text.as_str() {
            "mem" | "global" | "outer" | "std" => true,
            "args" | "state" | "guest" | "predicates" => !self.spec.predicates.contains_key(text),
            _ => false,
        };
        (is_namespace && !is_hidden).then_some(text)
    }

    fn parameter(&self, name: &Name) -> Option<&Variable> {
        self.scope.variables.iter().find(|it| it.is_parameter && super::spells(&name.text, &it.name))
    }

    /// `args.NAME`, `state.NAME` or `predicates.NAME`, if there is such a name.
    fn qualified(&mut self, space: &str, name: &Name, span: &Span) -> Option<Node> {
        match space {
            "args" => match self.parameter(name)? {
                Variable { meaning: Meaning::Slot(slot), ty, .. } => Some(leaf(Op::Variable(*slot), ty.clone(), span)),
                _ => None,
            },
            "state" => self.spec.state.get(&name.text).map(|(index, ty)| leaf(Op::State(*index), ty.clone(), span)),
            "predicates" => self.spec.predicates.get(&name.text).map(|predicate| self.bare_predicate(name, predicate)),
            _ => None,
        }
    }

    pub(super) fn field(&mut self, receiver: &Expr, name: &Name, span: &Span) -> Node {
        match self.namespace(receiver) {
            Some("mem") if name.text == "size" => return self.memory(name, &[], span),
            Some("global") => return self.global(name, span),
            Some("outer") => {
                return self.error(span, format!("write `has(outer.{0})` or `outer.{0}.PARAMETER`", name.text));
            }
            Some("args") if !self.guest.is_known => return unknown(span),
            Some(space) => {
                if let Some(node) = self.qualified(space, name, span) {
                    return node;
                }
                let error = Diagnostic::at(&name.span, format!("`{space}` has no field `{}`", name.text));
                return self.reject(span, if space == "mem" { error.suggest(&name.text, ["size"]) } else { error });
            }
            None => {}
        }
        if let Some(function) = self.outer_function(receiver) {
            return self.outer_parameter(function, name, false, span);
        }
        if name.text == "ptr" {
            match &receiver.kind {
                ExprKind::Name(buffer) => {
                    if let Some(address) = self.variable(&buffer.text).and_then(|variable| variable.address) {
                        return leaf(Op::Variable(address), Type::Int, span);
                    }
                }
                ExprKind::Field(space, buffer) if self.namespace(space) == Some("args") => {
                    if let Some(address) = self.parameter(buffer).and_then(|variable| variable.address) {
                        return leaf(Op::Variable(address), Type::Int, span);
                    }
                }
                ExprKind::Field(call, parameter) => {
                    if let Some(function) = self.outer_function(call) {
                        return self.outer_parameter(function, parameter, true, span);
                    }
                }
                _ => {}
            }
        }
        let receiver = self.value(receiver);
        self.member(receiver, name, false, span)
    }

    pub(super) fn has(&mut self, arguments: &[Expr], span: &Span) -> Node {
        let [whole @ Expr { kind: ExprKind::Field(receiver, name), .. }] = arguments else {
            return self.error(span, "`has` takes one field, as in `has(m.key)`");
        };
        if let Some(function) = self.outer_function(whole) {
            return self
                .watch(function)
                .map_or(unknown(span), |callee| leaf(Op::IsRunning(callee.index), Type::Bool, span));
        }
        let receiver = self.value(receiver);
        self.member(receiver, name, true, span)
    }

    fn global(&mut self, name: &Name, span: &Span) -> Node {
        match lookup(&self.guest.globals, &name.text) {
            Some((index, ty)) => leaf(Op::Global(index), ty.clone(), span),
            None if !self.guest.is_known => unknown(span),
            None if self.guest.is_component => {
                self.error(span, "`global` cannot be checked for a component, whose globals are its own")
            }
            None => {
                let error = Diagnostic::at(&name.span, format!("the guest exports no global `{}`", name.text));
                self.reject(span, error.suggest(&name.text, self.guest.globals.keys()))
            }
        }
    }

    /// F, if `expr` is `outer.F`.
    fn outer_function<'e>(&self, expr: &'e Expr) -> Option<&'e Name> {
        match &expr.kind {
            ExprKind::Field(receiver, function) if self.namespace(receiver) == Some("outer") => Some(function),
            _ => None,
        }
    }

    fn watch(&mut self, function: &Name) -> Option<Arc<Callee>> {
        if !self.scope.sees_outer {
            self.error(&function.span, "only an import's clauses and stub see `outer`");
            return None;
        }
        let callee = lookup(&self.guest.functions, &function.text).map(|(_, callee)| callee).filter(|c| c.is_exported);
        match callee {
            Some(callee) => self.frame.watched.push(callee.index),
            None if !self.guest.is_known => {}
            None => self.errors.push(
                Diagnostic::at(&function.span, format!("the guest exports no function `{}`", function.text))
                    .suggest(&function.text, self.guest.functions.keys()),
            ),
        }
        callee.cloned()
    }

    fn outer_parameter(&mut self, function: &Name, name: &Name, wants_address: bool, span: &Span) -> Node {
        let Some(callee) = self.watch(function) else { return unknown(span) };
        let Some((slot, parameter)) =
            callee.parameters.iter().enumerate().find(|(_, p)| super::spells(&name.text, &p.name))
        else {
            let error = Diagnostic::at(&name.span, format!("`{}` has no parameter `{}`", function.text, name.text));
            return self.reject(span, error.suggest(&name.text, callee.parameters.iter().map(|p| &p.name)));
        };
        match parameter.buffer {
            _ if !wants_address => leaf(Op::Outer(callee.index, slot), parameter.ty.clone(), span),
            Some(buffer) => leaf(Op::Outer(callee.index, buffer.address), Type::Int, span),
            None => self.error(span, format!("`{}` is {}, which has no address", name.text, parameter.declared)),
        }
    }

    pub(super) fn memory(&mut self, name: &Name, arguments: &[Expr], span: &Span) -> Node {
        let Some((op, parameters, result)) = memory_function(&name.text) else {
            let numbers = IntType::NAMES.into_iter().chain(["f32", "f64"]);
            let accessors = numbers.flat_map(|number| [number.to_owned(), format!("set_{number}")]);
            let others = ["size", "bytes", "string", "utf16", "cstr", "write", "grow"].map(str::to_owned);
            let error = Diagnostic::at(&name.span, format!("`mem` has no function `{}`", name.text));
            return self.reject(span, error.suggest(&name.text, accessors.chain(others)));
        };
        let function = format!("mem.{}", name.text);
        if self.guest.is_component {
            return self
                .error(span, format!("`{function}` cannot be checked for a component, whose memory is its own"));
        }
        if self.guest.is_known && !self.guest.has_memory {
            return self.error(span, format!("`{function}` needs a memory, and the guest has none"));
        }
        if !self.is_in_step && matches!(op, MemoryOp::Store(_) | MemoryOp::Write | MemoryOp::Grow) {
            return self.error(span, format!("`{function}` changes memory, which only a step may do"));
        }
        if !self.has_arity(&function, parameters.len(), arguments, span) {
            return unknown(span);
        }
        let role = format!("this argument of `{function}`");
        let operands = arguments.iter().zip(parameters).map(|(argument, ty)| match self.value(argument) {
            text if ty == Type::Bytes && text.ty == Type::String => text,
            other => self.coerce(other, &ty, &role),
        });
        node(Op::Memory(op), operands.collect(), result, span)
    }
}

/// The operation, its parameters and its result.
fn memory_function(name: &str) -> Option<(MemoryOp, Vec<Type>, Type)> {
    Some(match name {
        "size" => (MemoryOp::Size, vec![], Type::Int),
        "bytes" => (MemoryOp::Bytes, vec![Type::Int, Type::Int], Type::Bytes),
        "string" => (MemoryOp::String, vec![Type::Int, Type::Int], Type::String),
        "utf16" => (MemoryOp::Utf16, vec![Type::Int, Type::Int], Type::String),
        "cstr" => (MemoryOp::CString, vec![Type::Int], Type::String),
        "write" => (MemoryOp::Write, vec![Type::Int, Type::Bytes], Type::Nothing),
        "grow" => (MemoryOp::Grow, vec![Type::Int], Type::Int),
        _ => match name.strip_prefix("set_") {
            Some(stored) => {
                Number::named(stored).map(|n| (MemoryOp::Store(n), vec![Type::Int, n.ty()], Type::Nothing))?
            }
            None => Number::named(name).map(|n| (MemoryOp::Load(n), vec![Type::Int], n.ty()))?,
        },
    })
}
