//! Calls: of the guest, of predicates, and of built-in functions. A predicate hides the last.

use super::conform::{conform, plain};
use super::names::{Callee, Parameter, Passed, lookup};
use super::{Checker, Variable, constant, leaf, node, raw_output, unknown};
use crate::diagnostic::{Diagnostic, Span, counted};
use crate::expr::builtin::Builtin;
use crate::expr::pattern::compile_pattern;
use crate::expr::syntax::{Expr, ExprKind, Name};
use crate::expr::tree::{Comprehension, Node, Op};
use crate::expr::{Type, Value};

const COMPREHENSIONS: [(&str, Comprehension); 5] = [
    ("all", Comprehension::All),
    ("exists", Comprehension::Exists),
    ("exists_one", Comprehension::ExistsOne),
    ("map", Comprehension::Map),
    ("filter", Comprehension::Filter),
];

fn is_built_in(name: &str) -> bool {
    Builtin::named(name).is_some() || matches!(name, "has" | "old" | "matches" | "json" | "to_json")
}

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, receiver: Option<&Expr>, name: &Name, arguments: &[Expr], span: &Span) -> Node {
        let Some(receiver) = receiver else {
            let (is_check, of_guest) =
                (!self.is_in_step || self.scope.is_contract, ("a function of the guest", "guest"));
            let predicate = self.spec.predicates.get(&name.text);
            let hides_guest = self.spec.is_bundled && (predicate.is_some() || is_built_in(&name.text));
            return match (predicate, if hides_guest { None } else { self.callable(name) }) {
                (Some(predicate), None) => self.predicate(name, predicate, arguments, span),
                // A guess could check the guest against itself. Only a scenario is there to call the guest.
                (Some(_), Some(_)) if is_check => self.ambiguous(name, ("a predicate", "predicates"), of_guest),
                (None, Some(_)) if is_check && is_built_in(&name.text) => {
                    self.ambiguous(name, ("a built-in function", "std"), of_guest)
                }
                (_, Some(callee)) => self.guest_call(name, callee, None, arguments, span),
                _ if !self.guest.is_known && name.text != "has" => {
                    self.values(arguments);
                    unknown(span)
                }
                _ => match self.ambiguity(name) {
                    Some(error) => self.reject(span, error),
                    None => self.standard(name, arguments, span),
                },
            };
        };
        if let Some(callee) = self.static_function(receiver, name) {
            return self.guest_call(name, callee, None, arguments, span);
        }
        match self.namespace(receiver) {
            Some("mem") => return self.memory(name, arguments, span),
            Some("std") => return self.standard(name, arguments, span),
            Some("guest") => return self.call_of_guest(name, arguments, span),
            Some("predicates") => {
                let Some(predicate) = self.spec.predicates.get(&name.text) else {
                    return self.error(&name.span, format!("no predicate is named `{}`", name.text));
                };
                return self.predicate(name, predicate, arguments, span);
            }
            _ => {}
        }
        let receiver = self.operand(receiver);
        if let Type::Handle(resource) = receiver.ty.clone() {
            return self.method(receiver, &resource, name, arguments, span);
        }
        if let Type::CoreHandle(kind) = &receiver.ty
            && let Some(callee) = self.callable(&Name { text: format!("{kind}.{}", name.text), ..name.clone() })
            && !callee.parameters.is_empty()
        {
            let receiver = self.coerce(receiver, &callee.parameters[0].ty, "the receiver");
            return self.guest_call(name, callee, Some(receiver), arguments, span);
        }
        if let Some((_, kind)) = COMPREHENSIONS.iter().find(|(known, _)| *known == name.text) {
            return self.comprehension(*kind, receiver, name, arguments, span);
        }
        let may_be_handle = receiver.ty == Type::Unknown && self.guest.may_be_component();
        let operands = std::iter::once(receiver).chain(self.values(arguments)).collect();
        if may_be_handle {
            return unknown(span);
        }
        self.builtin(name, operands, span).unwrap_or_else(|| {
            let methods = Builtin::names().chain(COMPREHENSIONS.map(|(name, _)| name)).chain(["matches"]);
            self.reject(
                span,
                Diagnostic::at(&name.span, format!("unknown method `{}`", name.text)).suggest(&name.text, methods),
            )
        })
    }

    /// `guest.NAME(...)`.
    fn call_of_guest(&mut self, name: &Name, arguments: &[Expr], span: &Span) -> Node {
        let error = match self.callable(name) {
            Some(callee) => return self.guest_call(name, callee, None, arguments, span),
            None if !self.guest.is_known => return unknown(span),
            None if self.guest.has_function(&name.text) => impure(name),
            None => Diagnostic::at(&name.span, format!("the guest exports no function `{}`", name.text))
                .suggest(&name.text, self.guest.functions.keys()),
        };
        self.reject(span, error)
    }

    /// Several interfaces have a function of this name. A built-in of the name must not answer for them.
    fn ambiguity(&self, name: &Name) -> Option<Diagnostic> {
        let is_namesake =
            |known: &str| known.rsplit_once('#').is_some_and(|(_, function)| super::spells(&name.text, function));
        let mut namesakes: Vec<_> = self.guest.functions.iter().filter(|(known, _)| is_namesake(known)).collect();
        namesakes.retain(|(_, callee)| self.guest.is_component && (callee.is_pure || self.is_in_step));
        namesakes.sort_by_key(|(known, callee)| (callee.index, known.len()));
        namesakes.dedup_by_key(|(_, callee)| callee.index);
        let choices: Vec<_> = namesakes.iter().map(|(known, _)| format!("`{known}`")).collect();
        let error = || Diagnostic::at(&name.span, format!("`{}` could be any of several functions", name.text));
        (!choices.is_empty()).then(|| error().help(format!("write {}", choices.join(" or "))))
    }

    fn static_function(&self, receiver: &Expr, name: &Name) -> Option<&'a Callee> {
        let ExprKind::Name(resource) = &receiver.kind else { return None };
        let prefix = if self.guest.is_component { "[static]" } else { "" };
        let function = Name { text: format!("{prefix}{}.{}", resource.text, name.text), ..name.clone() };
        self.callable(&function).filter(|_| self.variable(&resource.text).is_none())
    }

    /// Whether `receiver.name(...)` is a function of a resource. Asking leaves no trace.
    pub(super) fn is_resource(&mut self, receiver: &Expr, name: &Name) -> bool {
        if !self.guest.is_component {
            return false;
        }
        let (errors, frame, parts) = (self.errors.len(), self.frame.clone(), self.parts);
        let is_handle = matches!(self.operand(receiver).ty, Type::Handle(_));
        self.errors.truncate(errors);
        (self.frame, self.parts) = (frame, parts);
        is_handle || self.static_function(receiver, name).is_some()
    }

    /// `handle.name(...)` calls the resource's method.
    fn method(&mut self, handle: Node, resource: &str, name: &Name, arguments: &[Expr], span: &Span) -> Node {
        let (interface, resource) = resource.split_at(resource.rfind('#').map_or(0, |at| at + 1));
        let prefix = format!("{interface}[method]{resource}.");
        let method = Name { text: format!("{prefix}{}", name.text.replace('_', "-")), ..name.clone() };
        let error = match self.callable(&method) {
            Some(callee) => return self.guest_call(name, callee, Some(handle), arguments, span),
            None if self.guest.functions.contains_key(&method.text) => impure(name),
            None => Diagnostic::at(&name.span, format!("the guest exports no method `{}` of `{resource}`", name.text))
                .suggest(&name.text, self.guest.functions.keys().filter_map(|known| known.strip_prefix(&prefix))),
        };
        self.reject(span, error)
    }

    fn drop_handle(&mut self, arguments: &[Expr], span: &Span) -> Node {
        if !self.has_arity("drop", 1, arguments, span) || !self.may_enter(span) {
            return unknown(span);
        }
        match self.operand(&arguments[0]) {
            handle @ Node { ty: Type::Handle(_) | Type::Unknown, .. } => {
                node(Op::Drop, vec![handle], Type::Nothing, span)
            }
            other => self.error(&other.span, format!("`drop` takes a handle, but this is {}", other.ty)),
        }
    }

    pub(super) fn may_enter(&mut self, span: &Span) -> bool {
        if self.scope.is_inside_component {
            self.error(span, "a component cannot be called while it is calling an import");
        }
        !self.scope.is_inside_component
    }

    /// The guest's function of this name, if it may be called here.
    fn callable(&self, name: &Name) -> Option<&'a Callee> {
        let (_, callee) = lookup(&self.guest.functions, &name.text)?;
        (callee.is_pure || self.is_in_step).then_some(callee)
    }

    /// The arguments, if `expr` calls our own function `wanted`.
    pub(super) fn standard_call<'e>(&self, expr: &'e Expr, wanted: &str) -> Option<&'e [Expr]> {
        let ExprKind::Call { receiver, name, arguments } = &expr.kind else { return None };
        let is_ours = match receiver {
            Some(receiver) => self.namespace(receiver) == Some("std"),
            None => self.callable(name).is_none() && !self.spec.predicates.contains_key(wanted),
        };
        (name.text == wanted && is_ours).then_some(arguments)
    }

    pub(super) fn has_arity(&mut self, function: &str, wanted: usize, arguments: &[Expr], span: &Span) -> bool {
        if arguments.len() != wanted {
            self.error(
                span,
                format!("`{function}` takes {}, but is given {}", counted(wanted, "argument"), arguments.len()),
            );
        }
        arguments.len() == wanted
    }

    fn standard(&mut self, name: &Name, arguments: &[Expr], span: &Span) -> Node {
        let text = name.text.as_str();
        match text {
            "has" => return self.has(arguments, span),
            "old" => return self.old(arguments, span),
            "json" | "to_json" => return self.json(text, arguments, span),
            "start" | "file" | "drop" | "new" | "any" | "answer" if !self.is_in_step => {
                return self.error(span, format!("only a step may use `{text}`"));
            }
            "start" => return self.start(arguments, span),
            "file" => return self.file(arguments, span),
            "drop" => return self.drop_handle(arguments, span),
            "new" => return self.new_handle(arguments, span),
            "any" => return self.any(arguments, span),
            "answer" => return self.answer(arguments, span),
            "fail" => return self.error(span, "`fail` is a step of its own"),
            "at" => return self.error(span, "`at` stands only for an argument of type bytes, string or cstr"),
            _ => {}
        }
        let operands = self.values(arguments);
        self.builtin(name, operands, span).unwrap_or_else(|| {
            let error = if lookup(&self.guest.functions, text).is_some() {
                impure(name)
            } else {
                let callable = self.guest.functions.iter().filter(|(_, callee)| callee.is_pure || self.is_in_step);
                let declared = callable.map(|(name, _)| name).chain(self.spec.predicates.keys()).map(String::as_str);
                let ours = Builtin::names().chain(["has", "old", "matches", "start", "file", "fail"]);
                let valid = declared.chain(ours.map(|name| -> &str { name }));
                Diagnostic::at(&name.span, format!("unknown function `{text}`")).suggest(text, valid)
            };
            self.reject(span, error)
        })
    }

    fn builtin(&mut self, name: &Name, mut operands: Vec<Node>, span: &Span) -> Option<Node> {
        // Flags are a list of an enum, whose cases a literal list must have.
        if let ("subset", [a, b]) = (name.text.as_str(), &mut operands[..]) {
            let (flags, names) = if a.ty.is_of_component() { (a, b) } else { (b, a) };
            if flags.ty.is_of_component() {
                *names = conform(names.clone(), &flags.ty, "the list").unwrap_or_else(|error| self.reject(span, error));
            }
        }
        operands = operands.into_iter().map(plain).collect();
        let types_of = |operands: &[Node]| operands.iter().map(|operand| operand.ty.clone()).collect::<Vec<_>>();
        let takes = if name.text == "matches" {
            if let [text, pattern] = &operands[..]
                && (text.ty.fits(&Type::String) || text.ty == Type::Bytes)
                && pattern.ty.fits(&Type::String)
            {
                return Some(self.matches(operands, span));
            }
            "a string or bytes, and a regular expression"
        } else {
            let (builtin, takes) = Builtin::named(&name.text)?;
            let reads_bytes = matches!(
                builtin,
                Builtin::Bytes | Builtin::Hex | Builtin::Sha256 | Builtin::Crc32 | Builtin::Utf8 | Builtin::Ascii
            );
            if reads_bytes || types_of(&operands).contains(&Type::Bytes) {
                operands = operands.into_iter().map(raw_output).collect();
            }
            // What is not known until it is there fits any built-in, and makes its result as unknown.
            let (mut types, has_any) = (types_of(&operands), operands.iter().any(|operand| operand.ty == Type::Any));
            types.iter_mut().filter(|ty| **ty == Type::Any).for_each(|ty| *ty = Type::Unknown);
            if let Some(ty) = builtin.result(&types) {
                let ty = if has_any && ty == Type::Unknown { Type::Any } else { ty };
                return Some(node(Op::Builtin(builtin), operands, ty, span));
            }
            takes
        };
        let given = Type::Tuple(types_of(&operands).into());
        Some(self.error(span, format!("`{}` takes {takes}, but is given {given}", name.text)))
    }

    fn json(&mut self, function: &str, arguments: &[Expr], span: &Span) -> Node {
        if !self.has_arity(function, 1, arguments, span) {
            return unknown(span);
        }
        let operand = self.structure(&arguments[0], &Type::Any, "its argument");
        match &operand.ty {
            _ if function == "to_json" => node(Op::PrintJson, vec![operand], Type::String, span),
            Type::Bytes => node(Op::ParseJson, vec![operand], Type::Any, span),
            _ => node(
                Op::ParseJson,
                vec![self.coerce(operand, &Type::String, "the argument of `json`")],
                Type::Any,
                span,
            ),
        }
    }

    fn matches(&mut self, operands: Vec<Node>, span: &Span) -> Node {
        let compiled = match &operands[1].op {
            Op::Constant(Value::String(pattern)) => match compile_pattern(pattern, operands[0].ty == Type::Bytes) {
                // In a predicate, the type of what it is for may not be known yet.
                _ if operands[0].ty == Type::Unknown && compile_pattern(pattern, true).is_ok() => None,
                Ok(compiled) => Some(compiled),
                Err(why) => return self.error(&operands[1].span, why),
            },
            _ => None,
        };
        node(Op::Matches(compiled), operands, Type::Bool, span)
    }

    fn comprehension(
        &mut self,
        kind: Comprehension,
        collection: Node,
        name: &Name,
        arguments: &[Expr],
        span: &Span,
    ) -> Node {
        let (variable, bodies) = match arguments {
            [Expr { kind: ExprKind::Name(variable), .. }, bodies @ ..]
                if bodies.len() == 1 || (bodies.len() == 2 && kind == Comprehension::Map) =>
            {
                (variable, bodies)
            }
            _ => {
                return self.error(
                    span,
                    format!("`{0}` takes a variable and an expression, as in `.{0}(x, x > 0)`", name.text),
                );
            }
        };
        let (item, slot) = (self.item_type(&collection), self.new_slot());
        self.scope.variables.push(Variable::new(&variable.text, slot, item.clone(), None));
        let tests = bodies.len() - usize::from(kind == Comprehension::Map);
        let mut operands = vec![collection];
        operands.extend(bodies[..tests].iter().map(|test| self.typed(test, &Type::Bool, "a condition")));
        operands.extend(self.values(&bodies[tests..]));
        self.scope.variables.pop();
        let ty = match kind {
            Comprehension::Map => Type::list(operands[bodies.len()].ty.clone()),
            Comprehension::Filter => Type::list(item),
            _ => Type::Bool,
        };
        node(Op::Comprehension(kind, slot, variable.text.as_str().into()), operands, ty, span)
    }

    fn old(&mut self, arguments: &[Expr], span: &Span) -> Node {
        let Some(entry_slots) = self.scope.entry_slots else {
            let error = Diagnostic::at(span, "`old` has no meaning here");
            return self.reject(span, error.help("`fn`, `fn_p`, `sometimes` and `after` can use it"));
        };
        if !self.has_arity("old", 1, arguments, span) {
            return unknown(span);
        }
        let outside = (std::mem::take(&mut self.is_in_step), std::mem::take(&mut self.checks_calls));
        let earlier = self.value(&arguments[0]);
        (self.is_in_step, self.checks_calls) = outside;
        let own_slots = earlier.walk().filter_map(|node| match node.op {
            Op::Comprehension(_, slot, _) => Some(slot),
            _ => None,
        });
        let known: Vec<_> = own_slots.chain(self.frame.olds.iter().map(|(slot, _)| *slot)).collect();
        let later = earlier
            .walk()
            .find(|node| matches!(node.op, Op::Variable(slot) if slot >= entry_slots && !known.contains(&slot)));
        if let Some(later) = later {
            let error = Diagnostic::at(
                &later.span,
                format!("`{}` has no value at entry, so `old` cannot use it", later.span.as_str()),
            );
            return self
                .reject(span, error.help("take the whole at entry and index it later: `old(mem.bytes(p, n))[i]`"));
        }
        let (slot, ty) = (self.new_slot(), earlier.ty.clone());
        self.frame.olds.push((slot, earlier));
        leaf(Op::Variable(slot), ty, span)
    }

    fn file(&mut self, arguments: &[Expr], span: &Span) -> Node {
        let Some(folder) = self.spec.folder.clone() else {
            return self.error(span, "`file` reads from the folder of a spec file, and there is none here");
        };
        if !self.has_arity("file", 1, arguments, span) {
            return unknown(span);
        }
        node(Op::File(folder), vec![self.typed(&arguments[0], &Type::String, "a file's name")], Type::Bytes, span)
    }

    fn guest_call(
        &mut self,
        name: &Name,
        callee: &Callee,
        receiver: Option<Node>,
        arguments: &[Expr],
        span: &Span,
    ) -> Node {
        let parameters = &callee.parameters[usize::from(receiver.is_some())..];
        if callee.result == Type::Unknown || !self.may_enter(span) {
            return unknown(span);
        }
        let passed: Vec<_> = parameters.iter().filter(|parameter| parameter.passed != Passed::Nothing).collect();
        let optional = passed.iter().rev().take_while(|parameter| parameter.passed == Passed::Optional).count();
        if !self.has_arity(&name.text, arguments.len().clamp(passed.len() - optional, passed.len()), arguments, span) {
            let declared: Vec<_> = callee.parameters.iter().map(|p| format!("{}: {}", p.name, p.declared)).collect();
            if let Some(error) = self.errors.last_mut() {
                error.notes.push(("signature", format!("({})", declared.join(", "))));
            }
            return unknown(span);
        }
        let (mut operands, mut arguments) = (Vec::from_iter(receiver), arguments.iter());
        for parameter in parameters {
            let argument = if parameter.passed == Passed::Nothing { None } else { arguments.next() };
            operands.push(match argument {
                Some(argument) => self.argument(argument, parameter),
                None if parameter.passed == Passed::Nothing => {
                    self.allocated(constant(Value::Null, Type::Null, span), parameter)
                }
                None => constant(Value::Null, Type::Null, span),
            });
        }
        let op = if (self.is_in_step || self.checks_calls) && callee.is_exported {
            Op::Call(callee.index)
        } else {
            Op::PureCall(callee.index)
        };
        node(op, operands, callee.result.clone(), span)
    }

    fn argument(&mut self, argument: &Expr, parameter: &Parameter) -> Node {
        let span = &argument.span;
        let role = format!("the argument for `{}: {}`", parameter.name, parameter.declared);
        let Some(buffer) = parameter.buffer else { return self.typed(argument, &parameter.ty, &role) };
        if let Some(place) = self.standard_call(argument, "at") {
            if place.len() != 1 || buffer.has_length {
                self.has_arity("at", 2, place, span);
            }
            let operands = place.iter().map(|part| self.typed(part, &Type::Int, "an argument of `at`")).collect();
            return node(Op::At, operands, parameter.ty.clone(), span);
        }
        if parameter.passed == Passed::Capacity {
            let capacity = self.typed(argument, &Type::Int, &format!("the capacity of `{}`", parameter.name));
            return self.allocated(capacity, parameter);
        }
        let content = self.value(argument);
        let content = match &content.ty {
            // These are how a step tries a null pointer, and text that is not UTF-8 or not JSON.
            Type::Null if self.is_in_step || parameter.passed == Passed::Optional => return content,
            Type::Bytes | Type::String if buffer.is_text => content,
            _ => self.coerce(content, &parameter.ty, &role),
        };
        self.allocated(content, parameter)
    }

    /// An argument for which memory must be allocated.
    fn allocated(&mut self, content: Node, parameter: &Parameter) -> Node {
        let span = &content.span;
        let error = if !self.is_in_step {
            Diagnostic::at(span, "a clause cannot allocate: pass memory that is already there, as `at(p, n)`")
        } else if !self.spec.has_allocator && parameter.buffer.is_some_and(|buffer| buffer.needs_allocator) {
            Diagnostic::at(span, format!("passing {} needs an allocator", parameter.declared))
                .help("add `[memory]` with `alloc = \"malloc(size)\"` to the spec, or pass `at(p, n)`")
        } else {
            return content;
        };
        self.reject(span, error)
    }
}

fn impure(name: &Name) -> Diagnostic {
    Diagnostic::at(&name.span, format!("a clause cannot call `{}`", name.text))
        .help("if it has no effects, give its contract `pure = true`")
}
