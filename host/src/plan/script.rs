//! Type-checks what belongs to no one function: invariants, the allocator, and the steps that drive an instance.

use super::build::Builder;
use super::properties::{Properties, full_text};
use super::{Allocator, Clause, ClauseKind, Invariant, Scenario, Script, given, names};
use crate::catalog::{AssertionKind, ClauseText, ScenarioId, short_digest};
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::Type;
use crate::expr::check::{Checker, Scope, SlotTable, SpecNames, Variable};
use crate::expr::syntax::compact;
use crate::expr::tree::{Op, Step};
use crate::spec::{self, Document};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

impl Builder<'_> {
    fn checker<'c>(&'c self, names: &'c SpecNames) -> Checker<'c> {
        Checker::new(&self.guest_names, names, Scope::default(), SlotTable::default())
    }

    pub(super) fn check_predicates(&self, errors: &mut Diagnostics) {
        for (heading, _) in self.documents.iter().filter(|it| !it.is_bundled).flat_map(|document| &document.predicates)
        {
            let name = heading.value.split('(').next().unwrap_or_default().trim();
            if self.guest_names.has_function(name) {
                let message = format!("`{name}` is also a function of the guest, so a scenario calls that");
                errors.push(Diagnostic::at(&heading.place, message).warning());
            }
        }
        let mut groups: Vec<_> = self.spec_names.iter().collect();
        groups.sort_by_key(|names| Arc::as_ptr(names));
        groups.dedup_by_key(|names| Arc::as_ptr(names));
        for names in groups {
            let mut checker = self.checker(names);
            checker.scope = Scope { entry_slots: Some(usize::MAX), sees_outer: true, ..Scope::default() };
            names.predicates.iter().for_each(|(name, predicate)| checker.predicate_alone(name, predicate));
            checker.report(errors);
        }
    }

    /// Call it once everything has been checked.
    pub(super) fn check_slips(&self, errors: &mut Diagnostics) {
        for (document, names) in self.documents.iter().zip(&self.spec_names) {
            let is_used = |name: &String| names.predicates.get(name).is_some_and(|it| it.is_used.load(Relaxed));
            errors.extend(document.slips.iter().filter(|(name, _)| !is_used(name)).map(|(_, error)| error.clone()));
        }
    }

    pub(super) fn invariants(&self, properties: &mut Properties, errors: &mut Diagnostics) -> Vec<Invariant> {
        let mut invariants = Vec::new();
        for (document, names) in self.documents.iter().zip(&self.spec_names) {
            for written in &document.invariants {
                let mut checker = self.checker(names);
                let node = checker.clause(&written.text);
                checker.report(errors);
                let text = full_text(compact(&written.text), node.walk(), names);
                let (text, place) = (ClauseText { text, is_vacuous: node.is_constant() }, &written.text.place);
                let property = properties.add(document, None, &written.key, AssertionKind::Always, place, text);
                let clause = Clause { property, kind: ClauseKind::Invariant, node };
                invariants.push(Invariant {
                    clause,
                    slots: checker.frame.slots,
                    on_error: self.on_error(document, None),
                });
            }
        }
        invariants
    }

    pub(super) fn allocator(&self, errors: &mut Diagnostics) -> Option<Allocator> {
        let declared =
            self.documents.iter().zip(&self.spec_names).filter(|(it, _)| it.alloc.is_some() || it.stack.is_some());
        // A toolchain's is used only if it is the first.
        let declared = declared.enumerate().filter(|(position, (it, _))| *position == 0 || !it.is_bundled);
        let mut declared = declared.map(|(_, (it, names))| ([&it.alloc, &it.free, &it.stack], names));
        let (texts @ [alloc, free, stack], names) = declared.next()?;
        let values = |texts: [&Option<Arc<Text>>; 3]| texts.map(|text| text.as_ref().map(|text| text.value.clone()));
        let place = |texts: [&Option<Arc<Text>>; 3]| texts.into_iter().flatten().next().map(|text| text.place.clone());
        for (other, _) in declared.filter(|(other, _)| values(*other) != values(texts)) {
            errors.push(Diagnostic::at(
                place(other)?,
                format!("this `[memory]` differs from the one at {}", place(texts)?),
            ));
        }
        // Passing a buffer to the allocator would call the allocator.
        let names = SpecNames { has_allocator: false, ..(**names).clone() };
        let mut checker = self.checker(&names);
        checker.frame.slots = Allocator::POINTER + 1;
        checker.scope.variables.push(Variable::new("size", Allocator::SIZE, Type::Int, None));
        let stack = stack.as_ref().map(|stack| checker.step_expression(stack, Some(&Type::Int)));
        checker.scope.variables.push(Variable::new("align", Allocator::ALIGN, Type::Int, None));
        let alloc = alloc.as_ref().map(|alloc| checker.step_expression(alloc, Some(&Type::Int)));
        checker.scope.variables.push(Variable::new("ptr", Allocator::POINTER, Type::Int, None));
        let free = free.as_ref().map(|free| checker.step_expression(free, None));
        checker.report(errors);
        Some(Allocator { alloc, free, stack, slots: checker.frame.slots })
    }

    /// `uses_any` if some stub does.
    pub(super) fn script(&self, clause_ids: &Arc<[String]>, uses_any: bool, errors: &mut Diagnostics) -> Script {
        let mut script = Script::default();
        let mut slots = 0;
        let mut given_errors = Diagnostics::default();
        let mut check = |text: &Arc<Text>, names: &SpecNames, scope: &mut Scope, frame: &mut SlotTable| -> Vec<Step> {
            let mut checker = Checker::new(&self.guest_names, names, std::mem::take(scope), std::mem::take(frame));
            let steps = checker.steps(text);
            checker.report(errors);
            (*scope, *frame) = (checker.scope, checker.frame);
            slots = frame.slots.max(slots);
            steps
        };
        let (mut scope, mut frame) =
            (Scope { is_script: true, clause_ids: clause_ids.clone(), ..Scope::default() }, SlotTable::default());
        let specs = || self.documents.iter().zip(&self.spec_names);
        let (bundled, written): (Vec<_>, Vec<_>) = specs().partition(|(document, _)| document.is_bundled);
        for (document, names) in bundled.into_iter().chain(written) {
            script.setup.extend(document.setup.iter().flat_map(|setup| check(setup, names, &mut scope, &mut frame)));
        }
        script.variables = scope.variables.iter().filter_map(Variable::stored).collect();
        for (document, names) in specs() {
            for scenario in &document.scenarios {
                let mut checker = Checker::new(&self.guest_names, names, scope.clone(), frame.clone());
                let given = given::check(scenario, names, &self.types, &mut checker);
                checker.report(&mut given_errors);
                let steps = check(&scenario.steps, names, &mut checker.scope, &mut checker.frame);
                let gives_answers = steps.iter().flat_map(Step::nodes).any(|node| matches!(node.op, Op::Answer(_)));
                let given = given.or_else(|| (uses_any && !gives_answers).then(|| given::only_answers(scenario)));
                let id = ScenarioId {
                    spec: document.name.clone().unwrap_or_default(),
                    name: scenario.name.value.clone(),
                    digest: scenario_digest(document, scenario),
                };
                script.scenarios.push(Scenario { id, steps, given, replays_corpus: false });
            }
            // As a scenario it is sharded, must run, and cannot be dropped without a baseline noticing.
            if document.search.corpus.is_some() {
                let (spec, name) = (document.name.clone().unwrap_or_default(), "fuzz.corpus".to_owned());
                let id = ScenarioId { spec, digest: short_digest(name.as_bytes()), name };
                script.scenarios.push(Scenario { id, steps: Vec::new(), given: None, replays_corpus: true });
            }
            let after_setup = |text| check(text, names, &mut scope.clone(), &mut frame.clone());
            script.teardown.extend(document.teardown.iter().flat_map(after_setup));
        }
        let all_names = names::merged(&self.spec_names);
        scope.shows_values = true;
        script.invoked =
            self.request.invocations.iter().flat_map(|text| check(text, &all_names, &mut scope, &mut frame)).collect();
        errors.extend(given_errors);
        Script { slots, ..script }
    }
}

/// Of all that the spec says about what the scenario does.
fn scenario_digest(document: &Document, scenario: &spec::Scenario) -> String {
    let steps = document.setup.iter().chain([&scenario.steps]).chain(&document.teardown);
    let given = scenario.given.iter().flat_map(|(name, ty)| [name, ty]);
    let conditions = scenario.conditions.iter().map(|condition| &condition.text);
    let globals = document.globals.iter().map(|global| format!("{} = {}", global.name.value, global.value));
    let lines: Vec<_> = steps.chain(given).chain(conditions).map(compact).chain(globals).collect();
    short_digest(lines.join("\n").as_bytes())
}
