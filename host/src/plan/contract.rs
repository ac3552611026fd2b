//! Type-checks one contract for one function, and gives each of its clauses a property.

use super::checks::Parts;
use super::properties::{Properties, full_text};
use super::select::Written;
use super::{Clause, ClauseKind, Contract, Raises, Stub};
use crate::abi::{Layout, ValueType};
use crate::catalog::{AssertionKind, ClauseText};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Span, Text};
use crate::expr::Type;
use crate::expr::check::{Checker, GuestNames, Scope, SlotTable, SpecNames, Variable, spells};
use crate::expr::syntax::compact;
use crate::expr::tree::{Action, Node, Op, Step};
use crate::ids::{CalleeId, PropertyId};
use crate::spec::{self, Document, OnError, Section};
use std::sync::Arc;

/// A contract on its way into the plan. Its steps are checked last, when every clause has its id.
pub(super) struct Draft<'a> {
    pub contract: Contract,
    pub parts: Parts,
    written: &'a spec::Contract,
    is_pattern: bool,
    document: &'a Document,
    names: &'a SpecNames,
    checker: Checker<'a>,
    /// False if the signature is unknown, and with it the parameters.
    has_signature: bool,
}

impl Contract {
    pub(crate) fn uses_any(&self) -> bool {
        self.stub.as_ref().is_some_and(|stub| stub.any.is_some())
    }

    /// A contract that checks nothing.
    pub(super) fn blank(label: String, section: Section, function: u32, layout: Arc<Layout>) -> Contract {
        Contract {
            id: label.clone(),
            label,
            section,
            function,
            callee: None,
            covers_inner_calls: true,
            claims_inner_calls: false,
            ends_at_exit: false,
            span: None,
            is_bundled: false,
            is_watched: false,
            on_error: OnError::Fail,
            slots: layout.slots(),
            checks: Parts::default().lower(&layout),
            layout,
            stub: None,
        }
    }
}

impl<'a> Draft<'a> {
    /// With `guest` unknown, so are the parameters.
    pub(super) fn new(
        contract: Contract,
        Written { contract: written, is_pattern, .. }: Written<'a>,
        document: &'a Document,
        guest: &'a GuestNames,
        names: &'a SpecNames,
    ) -> Draft<'a> {
        let frame = SlotTable { slots: contract.slots, ..SlotTable::default() };
        let is_import = written.section == Section::Imports;
        let scope = Scope {
            is_contract: true,
            sees_outer: is_import,
            is_inside_component: is_import && guest.is_component,
            ..Scope::default()
        };
        let checker = Checker::new(guest, names, scope, frame);
        Draft {
            contract,
            parts: Parts::default(),
            written,
            is_pattern,
            document,
            names,
            checker,
            has_signature: guest.is_known,
        }
    }

    fn parameter(&self, position: usize, name: &str) -> Variable {
        let layout = &self.contract.layout;
        Variable::new(name, position, layout.parameters[position].ty.clone(), layout.address(position))
    }

    fn result(&self, name: &str) -> Variable {
        let layout = &self.contract.layout;
        match layout.result_type.clone() {
            _ if !self.has_signature => Variable::new(name, layout.result, Type::Unknown, None),
            Type::Nothing => Variable::hidden(name, "the function has no result"),
            ty => Variable::new(name, layout.result, ty, layout.result_address()),
        }
    }

    /// Puts the parameters in scope, then `more`.
    fn see(&mut self, more: impl IntoIterator<Item = Variable>, allows_old: bool) {
        let hidden = [
            Variable::hidden("it", "only `args`, `ret` and `fn_p` have `it`"),
            Variable::hidden(
                "ret",
                "only `fn`, `sometimes` and `after` have `ret`; under `ret` and `fn_p` the result is `it`",
            ),
        ];
        let layout = self.contract.layout.clone();
        let parameters =
            layout.parameters.iter().enumerate().map(|(position, p)| self.parameter(position, &p.name).parameter());
        self.checker.scope.variables = hidden.into_iter().chain(parameters).chain(more).collect();
        self.checker.scope.entry_slots = allows_old.then_some(layout.result);
    }

    fn property(
        &self,
        properties: &mut Properties,
        key: &str,
        kind: AssertionKind,
        place: &Place,
        mut text: ClauseText,
    ) -> PropertyId {
        if !self.contract.covers_inner_calls && self.contract.section == Section::Functions {
            text.text += "; calls = 'boundary'";
        }
        if let Some(real) = &self.written.alias_of {
            text.text += &format!("; of '{}'", real.value);
        }
        properties.add(self.document, Some(&self.contract.label), key, kind, place, text)
    }

    fn always(&self) -> AssertionKind {
        if self.written.is_optional || self.is_pattern {
            AssertionKind::AlwaysOrUnreachable
        } else {
            AssertionKind::Always
        }
    }

    fn clauses(&mut self, written: &[spec::Clause], kind: ClauseKind, properties: &mut Properties) -> Vec<Clause> {
        let property_kind = if kind == ClauseKind::Sometimes { AssertionKind::Sometimes } else { self.always() };
        let clause = |clause: &spec::Clause| {
            let node = self.checker.clause(&clause.text);
            let text = full_text(compact(&clause.text), node.walk(), self.names);
            let text = ClauseText { text, is_vacuous: node.is_constant() };
            Clause {
                property: self.property(properties, &clause.key, property_kind, &clause.text.place, text),
                kind,
                node,
            }
        };
        written.iter().map(clause).collect()
    }

    fn derived_checks(&mut self, properties: &mut Properties) {
        let text = self.written.signature.as_ref().unwrap_or(&self.written.name);
        let layout = self.contract.layout.clone();
        let mut derive = |name: &str, is_listed: bool, declared: ClauseText| {
            let (key, kind) = (format!("type.{name}"), AssertionKind::AlwaysOrUnreachable);
            let index = self.property(properties, &key, kind, &text.place, declared);
            properties.all[index].is_listed &= is_listed;
            index
        };
        let parameter_checks = (layout.parameters.iter().enumerate())
            .map(|(position, parameter)| {
                let text = format!("parameter {}: {}", position + 1, layout.declared_parameter(position));
                let declared = ClauseText { text, is_vacuous: !layout.can_mistype(position) };
                Some(derive(&parameter.name, layout.lists_check_of(position)?, declared))
            })
            .collect();
        let declared = ClauseText { text: layout.declared_result(), is_vacuous: !layout.can_mistype_result() };
        self.parts.result_type = layout.checks_result().then(|| derive("ret", true, declared));
        self.parts.parameter_types = parameter_checks;
        self.contract.span = Some(Span::whole(text));
    }

    fn preconditions(&mut self, properties: &mut Properties) {
        let parameters = &self.contract.layout.clone().parameters;
        let position_of = |name: &str| parameters.iter().position(|parameter| spells(name, &parameter.name));
        let mut args: Vec<_> = self.written.args.iter().collect();
        args.sort_by_key(|(name, _)| position_of(&name.value));
        for (name, clauses) in args {
            let position = position_of(&name.value);
            if position.is_none() && self.has_signature {
                let error =
                    Diagnostic::at(&name.place, format!("`{}` has no parameter `{}`", self.contract.label, name.value));
                let error = error.suggest(&name.value, parameters.iter().map(|parameter| &parameter.name));
                self.checker.errors.push(error.note("signature", self.contract.layout.to_string()));
            }
            let it =
                position.map_or(Variable::new("it", 0, Type::Unknown, None), |position| self.parameter(position, "it"));
            self.see([it], false);
            let clauses = self.clauses(clauses, ClauseKind::Parameter, properties);
            self.parts.preconditions.extend(clauses);
        }
        self.see([], false);
        let required = self.clauses(&self.written.requires, ClauseKind::Parameter, properties);
        self.parts.preconditions.extend(required);
    }

    fn raises(&mut self, guest: &GuestNames, properties: &mut Properties) {
        let Some(written) = &self.written.raises else { return };
        self.see([], false);
        let mut allowed = Vec::new();
        for (kind, condition) in &written.allowed {
            let condition = condition.as_ref().map(|condition| self.checker.clause(condition));
            let calls = condition.iter().flat_map(Node::walk).filter(|node| matches!(node.op, Op::PureCall(_)));
            for call in calls.filter(|_| guest.is_component) {
                self.checker
                    .errors
                    .push(Diagnostic::at(&call.span, "a component cannot be called after it has trapped"));
            }
            match guest.trap_kind(&kind.value, kind.place.clone()) {
                Ok(kind) => allowed.push((kind, condition)),
                Err(error) => self.checker.errors.push(error),
            }
        }
        let spell = |(kind, condition): &(Arc<Text>, Option<Arc<Text>>)| {
            condition
                .as_ref()
                .map_or(kind.value.clone(), |condition| format!("{} if {}", kind.value, compact(condition)))
        };
        let mut kinds: Vec<_> = written.allowed.iter().map(spell).collect();
        kinds.sort();
        let conditions = allowed.iter().flat_map(|(_, condition)| condition).flat_map(Node::walk);
        let text = full_text(format!("[{}]", kinds.join(", ")), conditions, self.names);
        let text = ClauseText { text, is_vacuous: false };
        let property = self.property(properties, "raises", self.always(), &written.place, text);
        self.parts.raises = Some(Raises { property, place: written.place.clone(), allowed });
    }

    fn postconditions(&mut self, properties: &mut Properties) {
        let written = self.written;
        let layout = self.contract.layout.clone();
        if let Some(clause) = written.ret.iter().chain(&written.function_predicate).next()
            && self.has_signature
            && layout.result_type == Type::Nothing
        {
            let error = Diagnostic::at(&clause.text.place, format!("`{}` has no result to check", self.contract.label));
            self.checker.errors.push(error.help("`fn` can state what holds after the call"));
        }
        let it = if layout.result_type == Type::Nothing {
            Variable::new("it", 0, Type::Unknown, None)
        } else {
            self.result("it")
        };
        let hidden = layout
            .parameters
            .iter()
            .map(|p| Variable::hidden(&p.name, "`ret` sees only the result; use `fn_p` or `fn`"));
        self.see(hidden.chain([it.clone()]), false);
        let mut postconditions = self.clauses(&written.ret, ClauseKind::Return, properties);
        self.see([self.result("ret")], true);
        postconditions.extend(self.clauses(&written.function, ClauseKind::Function, properties));
        self.see([it], true);
        postconditions.extend(self.clauses(&written.function_predicate, ClauseKind::FunctionPredicate, properties));
        self.parts.postconditions = postconditions;
        self.see([self.result("ret")], true);
        self.parts.sometimes = self.clauses(&written.sometimes, ClauseKind::Sometimes, properties);
    }

    pub(super) fn check_clauses(&mut self, guest: &GuestNames, properties: &mut Properties) {
        self.derived_checks(properties);
        self.preconditions(properties);
        self.raises(guest, properties);
        self.postconditions(properties);
    }

    /// Steps must be reached as a clause must. A stub need not be, unless it expects something.
    fn steps(&mut self, key: &str, text: &Arc<Text>, properties: &mut Properties) -> (Option<PropertyId>, Vec<Step>) {
        let steps = self.checker.steps(text);
        let has = |test: fn(&Action) -> bool| steps.iter().any(|step| step.has(&test));
        let is_stub = matches!(key, "stub" | "steps");
        if steps.is_empty() || (is_stub && !has(Action::is_expectation)) {
            return (None, steps);
        }
        let is_vacuous = !has(Action::is_expectation) && !has(|action| matches!(action, Action::Fail(_)));
        // Such steps say that the function must not be called.
        let always_fails = !is_stub && steps.iter().any(|step| matches!(step.action, Action::Fail(_)));
        let kind = if always_fails { AssertionKind::AlwaysOrUnreachable } else { self.always() };
        let meaning = full_text(compact(text), steps.iter().flat_map(Step::nodes), self.names);
        let property = self.property(properties, key, kind, &text.place, ClauseText { text: meaning, is_vacuous });
        (Some(property), steps)
    }

    /// Also gives the exports that the contract looks at through `outer`.
    pub(super) fn finish(
        mut self,
        clause_ids: &Arc<[String]>,
        properties: &mut Properties,
        errors: &mut Diagnostics,
    ) -> (Contract, Vec<CalleeId>) {
        let written = self.written;
        self.checker.scope.clause_ids = clause_ids.clone();
        if let Some(before) = &written.before {
            self.see([], false);
            let (property, steps) = self.steps("before", before, properties);
            self.parts.before = property.map(|property| (property, steps));
        }
        if let Some(after) = &written.after {
            self.see([self.result("ret")], true);
            let (property, steps) = self.steps("after", after, properties);
            self.parts.after = property.map(|property| (property, steps));
        }
        if let Some(stub) = &written.stub {
            self.see([], false);
            let is_procedure = written.section == Section::Procedures;
            if is_procedure {
                (self.checker.scope.is_contract, self.checker.scope.is_script) = (false, true);
                let outputs: Vec<_> = self.contract.layout.outputs().collect();
                self.checker.scope.variables.iter_mut().for_each(|variable| variable.let_assign(&outputs));
            } else if let Some(signature) = self.contract.layout.written() {
                let types = signature.parameter_types().enumerate();
                let objects: Vec<_> =
                    types.filter(|(_, ty)| matches!(ty, ValueType::Js { .. })).map(|it| it.0).collect();
                self.checker.scope.variables.iter_mut().for_each(|variable| variable.let_assign(&objects));
            }
            let result = if self.has_signature { self.contract.layout.result_type.clone() } else { Type::Unknown };
            self.checker.scope.returns = Some(result);
            self.checker.scope.answers = (!is_procedure).then_some(self.contract.function);
            let (property, steps) = self.steps(if is_procedure { "steps" } else { "stub" }, stub, properties);
            let any =
                steps.iter().flat_map(Step::nodes).find(|it| matches!(it.op, Op::Any(_))).map(|it| it.span.clone());
            self.contract.stub = Some(Stub { steps, property, span: Span::whole(stub), any });
            // A toolchain's stub may never be called, and says what it lacks if it is.
            let is_own_stub = !is_procedure && !self.contract.is_bundled;
            if is_own_stub && self.contract.layout.returns_a_buffer() && !self.checker.has_allocator() {
                self.checker
                    .errors
                    .push(Diagnostic::at(&stub.place, "a stub that returns a buffer needs `[memory]` to allocate it"));
            }
        }
        let note = format!("checked for `{}{}`", self.contract.label, self.contract.layout);
        let in_context = |error: Diagnostic| {
            if self.is_pattern && self.has_signature { error.note("note", &note) } else { error }
        };
        errors.extend(self.checker.errors.into_iter().map(in_context));
        let SlotTable { slots, olds, watched } = self.checker.frame;
        let checks = Parts { olds, ..self.parts }.lower(&self.contract.layout);
        (Contract { slots, checks, ..self.contract }, watched)
    }
}
