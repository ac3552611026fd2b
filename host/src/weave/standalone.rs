//! The wrappers of a module that checks itself, with no host of ours.

use super::Findings;
use super::additions::Extra;
use super::compile::{Compiled, Core, Emitter, Label, Unsupported};
use super::framed::check_compilable;
use super::inline::Target;
use super::ledger::Ledger;
use super::purity::Purity;
use crate::catalog::{Assertion, AssertionKind, SourceLocation};
use crate::diagnostic::Span;
use crate::expr::tree::{Node, Op, Slot, Step, Target as Assigned};
use crate::plan::{Clause, Contract, PropertyIndex, Steps};
use crate::spec::{OnError, ValueType};
use std::collections::HashSet;
use wasm_encoder::ValType::I32;

pub(super) struct Standalone<'a, 'e> {
    pub emitter: &'a mut Emitter<'e>,
    pub ledger: &'a mut Ledger,
    pub findings: &'a mut Findings,
    pub purity: &'a Purity,
    pub contract: &'e Contract,
    /// The variables that a step which was left out would have set.
    pub lost: HashSet<Slot>,
}

fn calls_guest<'n>(mut nodes: impl Iterator<Item = &'n Node>) -> bool {
    nodes.any(|node| matches!(node.op, Op::PureCall(_)))
}

/// Whether there is a value to go on with when the check of the type has failed.
fn outlives_its_check(ty: ValueType) -> bool {
    !ty.is_buffer() && !matches!(ty, ValueType::Bool | ValueType::Char)
}

impl Standalone<'_, '_> {
    pub(super) fn wrapper(&mut self, target: &mut Target) {
        let (contract, module) = (self.contract, self.emitter.plan.module());
        let (layout, function) = (&contract.layout, module.function(contract.function));
        let arguments: Vec<Core> = (0..).zip(function.parameters.iter().copied()).collect();
        if let Err(why) = check_compilable(self.emitter, contract) {
            self.findings.leave_all(contract, &why);
            for (key, steps) in [("before", &contract.before), ("after", &contract.after)] {
                steps.iter().for_each(|step| self.omit(key, step, why.clone()));
            }
            return self.finish_unchecked(target, &arguments);
        }
        // Set once a clause has been false under `record`: no later one is judged, but steps still run.
        let broken = self.emitter.local(I32);

        let types = layout.signature().parameter_types();
        for (position, (check, ty)) in contract.parameter_checks.iter().zip(types).enumerate() {
            self.type_check(*check, broken, (!outlives_its_check(ty)).then_some(position), |emitter| {
                emitter.bind_parameter(layout, position, &arguments)
            });
        }
        self.unless(broken, |this| {
            let judged = this.emitter.block();
            this.clauses(&contract.preconditions, broken, judged);
            this.emitter.close();
        });
        self.olds();
        self.steps("before", &contract.before, broken);
        self.emitter.forget_buffers();

        let result_types = &layout.signature().results;
        let is_done = contract.postconditions.is_empty() && contract.sometimes.is_empty() && contract.after.is_empty();
        if module.has_tail_calls && is_done && result_types.iter().all(|ty| ty.takes_any_bits()) {
            self.unless(broken, |this| this.count(contract.result_check, true));
            return self.finish_unchecked(target, &arguments);
        }
        if contract.ends_at_exit && self.emitter.plan.guest.imports_any(&["proc_exit"]) {
            let why = Unsupported("the command may end in `proc_exit`, after which no wasm runs".to_owned());
            for clause in contract.postconditions.iter().chain(&contract.sometimes) {
                self.findings.note(clause.property, Err(why.clone()));
            }
            contract.after.iter().for_each(|step| self.omit("after", step, why.clone()));
            return self.finish_unchecked(target, &arguments);
        }
        let results = target.run(self.emitter, &arguments, &function.results);
        let always_has_value = matches!(result_types[..], [only] if outlives_its_check(only));
        self.type_check(contract.result_check, broken, (!always_has_value).then_some(layout.result), |emitter| {
            emitter.bind_result(layout, &results)
        });
        self.unless(broken, |this| {
            let judged = this.emitter.block();
            this.clauses(&contract.postconditions, broken, judged);
            contract.sometimes.iter().for_each(|clause| this.sometimes(clause));
            this.emitter.close();
        });
        self.steps("after", &contract.after, broken);
        self.emitter.push_all(&results);
    }

    /// Nothing follows the body, so a loop of tail calls need not begin to use stack.
    fn finish_unchecked(&mut self, target: &mut Target, arguments: &[Core]) {
        let module = self.emitter.plan.module();
        if module.has_tail_calls {
            self.emitter.push_all(arguments);
            self.emitter.op().return_call(target.function);
        } else {
            let results = target.run(self.emitter, arguments, &module.function(self.contract.function).results);
            self.emitter.push_all(&results);
        }
    }

    /// Only `record` lets a broken call go on.
    fn can_be_broken(&self) -> bool {
        self.contract.on_error == OnError::Record
    }

    fn unless(&mut self, broken: u32, inside: impl FnOnce(&mut Self)) {
        if !self.can_be_broken() {
            return inside(self);
        }
        self.emitter.op().local_get(broken).i32_eqz();
        self.emitter.when(None);
        inside(self);
        self.emitter.close();
    }

    fn counter(&mut self, property: PropertyIndex, condition: bool) -> u32 {
        let declared = &self.emitter.plan.properties[property];
        let is_sometimes = declared.assertion.kind == AssertionKind::Sometimes;
        let traps = !self.can_be_broken() && !declared.is_waived && !is_sometimes;
        self.ledger.counter(self.emitter.additions, &declared.assertion, traps, condition)
    }

    fn count(&mut self, property: Option<PropertyIndex>, condition: bool) {
        if let Some(property) = property.filter(|&property| self.emitter.plan.properties[property].is_listed) {
            let counter = self.counter(property, condition);
            self.emitter.increment(counter);
        }
    }

    /// Counts what is no clause, and yet can stop a call, so that the log of such a run fails.
    fn stop_counter(&mut self, key: &str, span: &Span) -> u32 {
        let place = span.place();
        let (line, column) = place.line_and_column();
        let location = SourceLocation {
            file: place.source.name.clone(),
            function: self.contract.id.clone(),
            class: String::new(),
            begin_line: line as u32,
            begin_column: column as u32,
        };
        let assertion = Assertion::new(self.id(key), AssertionKind::Unreachable, location);
        self.ledger.counter(self.emitter.additions, &assertion, true, false)
    }

    fn id(&self, key: &str) -> String {
        format!("{}: {key}", self.contract.id)
    }

    /// A pure call can trap, and nothing runs after that. So the code from `start` on is counted as failed
    /// beforehand, and that is taken back here, where it has come through.
    fn presume_failed(&mut self, start: usize, counter: u32) {
        let inside = self.emitter.code.split_off(start);
        self.emitter.increment(counter);
        self.emitter.code.extend(inside);
        self.emitter.op().global_get(counter).i64_const(1).i64_sub().global_set(counter);
    }

    fn trap(&mut self, name: String, counter: u32) {
        let function = self.emitter.additions.function(Extra::Trap { name, counter });
        self.emitter.op().call(function).unreachable();
    }

    /// Gives the local that says whether `write` came through.
    fn outcome(&mut self, write: impl FnOnce(&mut Emitter) -> Compiled<()>) -> Compiled<u32> {
        let (held, failed) = (self.emitter.local(I32), self.emitter.block());
        let compiled = self.emitter.attempt(failed, write);
        self.emitter.op().i32_const(1).local_set(held);
        self.emitter.close();
        compiled.map(|()| held)
    }

    /// Counts a property as true if the local `held` says so, and otherwise runs `if_false`.
    fn tally(&mut self, property: PropertyIndex, held: u32, if_false: impl FnOnce(&mut Self)) {
        self.emitter.op().local_get(held);
        self.emitter.when(None);
        self.count(Some(property), true);
        self.emitter.op().else_();
        if_false(self);
        self.emitter.close();
    }

    /// Under `record`, the checks end at `judged`.
    fn violate(&mut self, property: PropertyIndex, broken: u32, judged: Option<Label>) {
        let declared = &self.emitter.plan.properties[property];
        match self.contract.on_error {
            _ if declared.is_waived => self.count(Some(property), false),
            OnError::Fail => {
                let counter = self.counter(property, false);
                self.trap(declared.assertion.id.clone(), counter);
            }
            OnError::Record => {
                self.count(Some(property), false);
                self.emitter.op().i32_const(1).local_set(broken);
                judged.into_iter().for_each(|judged| self.emitter.jump(judged));
            }
        }
    }

    /// Binds even in a broken call, for its steps. `guarded` is the slot that has no value if the check fails.
    fn type_check(
        &mut self,
        check: Option<PropertyIndex>,
        broken: u32,
        guarded: Option<Slot>,
        bind: impl FnOnce(&mut Emitter),
    ) {
        let outcome = self.outcome(|emitter| {
            bind(emitter);
            Ok(())
        });
        // Only a step can give a value that is outside a type which is not listed.
        let Some(property) = check.filter(|&it| self.emitter.plan.properties[it].is_listed) else { return };
        if let Ok(held) = outcome {
            self.unless(broken, |this| this.tally(property, held, |this| this.violate(property, broken, None)));
            if self.can_be_broken() {
                self.emitter.guards.extend(guarded.map(|slot| (slot, held)));
            }
        }
        self.findings.note(property, outcome.map(drop));
    }

    /// Gives the local that says whether the clause is true, if it can be woven.
    fn truth(&mut self, clause: &Clause) -> Option<u32> {
        let start = self.emitter.code.len();
        let outcome =
            self.purity.check(clause.node.walk()).and_then(|()| self.outcome(|emitter| emitter.require(&clause.node)));
        if outcome.is_ok() && calls_guest(clause.node.walk()) {
            let counter = self.counter(clause.property, false);
            self.presume_failed(start, counter);
        }
        self.findings.note(clause.property, outcome.clone().map(drop));
        outcome.ok()
    }

    fn clauses(&mut self, clauses: &[Clause], broken: u32, judged: Label) {
        for clause in clauses {
            if let Some(held) = self.truth(clause) {
                self.tally(clause.property, held, |this| this.violate(clause.property, broken, Some(judged)));
            }
        }
    }

    fn sometimes(&mut self, clause: &Clause) {
        if let Some(held) = self.truth(clause) {
            self.tally(clause.property, held, |this| this.count(Some(clause.property), false));
        }
    }

    /// An `old` with no value matters only where it is used. One that cannot be woven leaves out its clause.
    fn olds(&mut self) {
        for (slot, earlier) in &self.contract.olds {
            let (start, mut value) = (self.emitter.code.len(), None);
            let outcome = self.purity.check(earlier.walk()).and_then(|()| {
                self.outcome(|emitter| emitter.snapshot(earlier).map(|snapshot| value = Some(snapshot)))
            });
            let Some((has_value, value)) = outcome.ok().zip(value) else { continue };
            self.emitter.slots.insert(*slot, value);
            self.emitter.guards.insert(*slot, has_value);
            if calls_guest(earlier.walk()) {
                let counter = self.stop_counter("old", &earlier.span);
                self.presume_failed(start, counter);
            }
        }
    }

    fn steps(&mut self, key: &str, steps: &Steps, broken: u32) {
        let (start, mut woven) = (self.emitter.code.len(), Vec::new());
        let (finished, no_value) = (self.emitter.local(I32), self.emitter.block());
        for step in steps.iter() {
            let checked = self.check_targets(step).and_then(|()| self.purity.check(step.nodes()));
            match checked.and_then(|()| self.emitter.attempt(no_value, |emitter| emitter.step(step))) {
                Ok(()) => woven.push(step),
                Err(why) => self.omit(key, step, why),
            }
        }
        self.emitter.op().i32_const(1).local_set(finished);
        self.emitter.close();
        let Some(first) = woven.first() else { return self.emitter.code.truncate(start) };
        // With a step left out they are not the same property, and a baseline must notice.
        let whole = steps.property.filter(|_| woven.len() == steps.len()).map(|it| &self.emitter.plan.properties[it]);
        let is_waived = steps.property.is_some_and(|it| self.emitter.plan.properties[it].is_waived);
        let counter = match whole {
            Some(whole) => self.ledger.counter(self.emitter.additions, &whole.assertion, !is_waived, false),
            None => self.stop_counter(key, &first.span),
        };
        if calls_guest(woven.iter().flat_map(|step| step.nodes())) {
            self.presume_failed(start, counter);
        }
        // A broken call's values may be unusable, and that has been counted already.
        self.emitter.op().local_get(finished).local_get(broken).i32_or().i32_eqz();
        self.emitter.when(None);
        if is_waived {
            self.emitter.increment(counter)
        } else {
            self.trap(self.id(key), counter)
        }
        if whole.is_some() {
            self.emitter.op().else_();
            self.count(steps.property, true);
        }
        self.emitter.close();
    }

    /// Otherwise a step that sets a lost variable on one path would leave it zero on the others.
    fn check_targets(&self, step: &Step) -> Compiled<()> {
        let is_lost = |target: &Assigned| matches!(target, Assigned::Variable(slot) if self.lost.contains(slot));
        match step.targets().iter().any(is_lost) {
            true => Err(Unsupported("it sets a variable of a step that is not woven".to_owned())),
            false => Ok(()),
        }
    }

    fn omit(&mut self, key: &str, step: &Step, why: Unsupported) {
        self.ledger.omitted_steps.push((self.id(key), step.span.place(), why));
        for target in step.targets() {
            match target {
                Assigned::State(index) => _ = self.ledger.stale_state.insert(index),
                Assigned::Variable(slot) => {
                    self.emitter.slots.remove(&slot);
                    self.lost.insert(slot);
                }
            }
        }
    }
}
