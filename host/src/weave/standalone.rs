//! The wrappers of a module that checks itself, with no host of ours.

use super::Findings;
use super::additions::{Additions, Extra};
use super::compile::{Compiled, Core, Emitter, Label, Unsupported};
use super::framed::check_compilable;
use super::inline::Target;
use crate::diagnostic::Place;
use crate::expr::tree::{Step, Target as Assigned};
use crate::plan::{Clause, Contract, PropertyIndex};
use crate::spec::OnError;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use wasm_encoder::ValType::{F64, I32, I64};
use wasm_encoder::{BlockType, Function, InstructionSink};

/// What the wrappers of one module share.
#[derive(Default)]
pub(super) struct Ledger {
    /// By id.
    pub counted: IndexMap<String, Counted>,
    /// The steps that were left out: where they belong, and why.
    pub omitted_steps: Vec<(String, Place, Unsupported)>,
    /// The state that those would have changed.
    pub stale_state: BTreeSet<usize>,
}

pub(super) struct Counted {
    pub property: PropertyIndex,
    /// The global that counts it true. The next counts it false.
    global: u32,
    pub traps: bool,
}

pub(super) struct Standalone<'a, 'e> {
    pub emitter: &'a mut Emitter<'e>,
    pub ledger: &'a mut Ledger,
    pub findings: &'a mut Findings,
    pub contract: &'e Contract,
}

/// The values of a call's `broken` local, besides 0.
const CLAUSE_FAILED: i32 = 1;
const TYPE_FAILED: i32 = 2;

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
            let results = target.run(self.emitter, &arguments, &function.results);
            return self.emitter.push_all(&results);
        }
        let broken = self.emitter.local(I32);

        let judged = self.emitter.block();
        for (position, check) in contract.parameter_checks.iter().enumerate() {
            self.check(*check, (broken, TYPE_FAILED, judged), |emitter| {
                emitter.bind_parameter(layout, position, &arguments);
                Ok(())
            });
        }
        self.clauses(&contract.preconditions, broken, judged);
        self.emitter.close();
        self.unless(broken, TYPE_FAILED, |this| {
            this.olds();
            this.steps("before", &contract.before, broken);
        });
        self.emitter.forget_buffers();

        let is_done = contract.postconditions.is_empty() && contract.sometimes.is_empty() && contract.after.is_empty();
        if module.has_tail_calls && is_done && layout.signature().results.iter().all(|ty| ty.takes_any_bits()) {
            // Nothing can fail later, so a loop of tail calls need not begin to use stack.
            self.unless(broken, CLAUSE_FAILED, |this| this.count(contract.result_check, true));
            self.emitter.push_all(&arguments);
            self.emitter.op().return_call(target.function);
            return;
        }
        let results = target.run(self.emitter, &arguments, &function.results);
        let judged = self.emitter.block();
        // `after` needs the result even when an earlier clause has ended the checks.
        let bind = |emitter: &mut Emitter| {
            emitter.bind_result(layout, &results);
            Ok(())
        };
        self.check(contract.result_check, (broken, TYPE_FAILED, judged), bind);
        self.emitter.op().local_get(broken);
        self.emitter.jump_if(judged);
        self.clauses(&contract.postconditions, broken, judged);
        contract.sometimes.iter().for_each(|clause| self.sometimes(clause));
        self.emitter.close();
        self.unless(broken, TYPE_FAILED, |this| this.steps("after", &contract.after, broken));
        self.emitter.push_all(&results);
    }

    /// Runs `inside` unless the call is broken this badly. Only `record` lets a broken call go on.
    fn unless(&mut self, broken: u32, badly: i32, inside: impl FnOnce(&mut Self)) {
        let can_be_broken = self.contract.on_error == OnError::Record;
        if can_be_broken {
            self.emitter.op().local_get(broken).i32_const(badly).i32_lt_u();
            self.emitter.when(None);
        }
        inside(self);
        if can_be_broken {
            self.emitter.close();
        }
    }

    fn count(&mut self, property: Option<PropertyIndex>, condition: bool) {
        let plan = self.emitter.plan;
        let Some(property) = property.filter(|&property| plan.properties[property].is_listed) else { return };
        let declared = &plan.properties[property];
        let counted = self.ledger.counted.entry(declared.assertion.id.clone()).or_insert_with(|| {
            let [global, _] = [(); 2].map(|()| self.emitter.additions.global(I64, None));
            let is_sometimes = self.contract.sometimes.iter().any(|clause| clause.property == property);
            Counted {
                property,
                global,
                traps: self.contract.on_error == OnError::Fail && !declared.is_waived && !is_sometimes,
            }
        });
        self.emitter.increment(counted.global + u32::from(!condition));
    }

    fn trap(&mut self, name: String) {
        let function = self.emitter.additions.function(Extra::Trap(name));
        self.emitter.op().call(function).unreachable();
    }

    /// On failure under `record`, the local `broken` is set to `badly`, and the checks end at `judged`.
    fn check(
        &mut self,
        property: Option<PropertyIndex>,
        (broken, badly, judged): (u32, i32, Label),
        require: impl FnOnce(&mut Emitter) -> Compiled<()>,
    ) {
        let (next, failed) = (self.emitter.block(), self.emitter.block());
        let compiled = self.emitter.attempt(failed, require);
        let woven = property.filter(|_| compiled.is_ok());
        self.unless(broken, CLAUSE_FAILED, |this| this.count(woven, true));
        self.emitter.jump(next);
        self.emitter.close();
        if let Some(declared) = woven.map(|property| &self.emitter.plan.properties[property]) {
            self.unless(broken, CLAUSE_FAILED, |this| this.count(woven, false));
            match self.contract.on_error {
                _ if declared.is_waived => {}
                OnError::Fail => self.trap(declared.assertion.id.clone()),
                OnError::Record => {
                    self.emitter.op().i32_const(badly).local_set(broken);
                    self.emitter.jump(judged);
                }
            }
        }
        self.emitter.close();
        property.into_iter().for_each(|property| self.findings.note(property, compiled.clone()));
    }

    fn clauses(&mut self, clauses: &[Clause], broken: u32, judged: Label) {
        for clause in clauses {
            self.check(Some(clause.property), (broken, CLAUSE_FAILED, judged), |emitter| emitter.require(&clause.node));
        }
    }

    fn sometimes(&mut self, clause: &Clause) {
        let (next, untrue) = (self.emitter.block(), self.emitter.block());
        let compiled = self.emitter.attempt(untrue, |emitter| emitter.require(&clause.node));
        let woven = compiled.is_ok().then_some(clause.property);
        self.count(woven, true);
        self.emitter.jump(next);
        self.emitter.close();
        self.count(woven, false);
        self.emitter.close();
        self.findings.note(clause.property, compiled);
    }

    /// An `old` with no value matters only where it is used.
    fn olds(&mut self) {
        for (slot, earlier) in &self.contract.olds {
            let (has_value, no_value) = (self.emitter.local(I32), self.emitter.block());
            if let Ok(value) = self.emitter.attempt(no_value, |emitter| emitter.snapshot(earlier)) {
                self.emitter.op().i32_const(1).local_set(has_value);
                self.emitter.slots.insert(*slot, value);
                self.emitter.guards.insert(*slot, has_value);
            }
            self.emitter.close();
        }
    }

    fn steps(&mut self, key: &str, steps: &[Step], broken: u32) {
        if steps.is_empty() {
            return;
        }
        let (done, no_value) = (self.emitter.block(), self.emitter.block());
        for step in steps {
            if let Err(why) = self.emitter.attempt(no_value, |emitter| emitter.step(step)) {
                self.omit(key, step, why);
            }
        }
        self.emitter.jump(done);
        self.emitter.close();
        self.emitter.op().local_get(broken);
        self.emitter.jump_if(done);
        self.trap(format!("{}: {key}", self.contract.label));
        self.emitter.close();
    }

    fn omit(&mut self, key: &str, step: &Step, why: Unsupported) {
        self.ledger.omitted_steps.push((format!("{}: {key}", self.contract.label), step.span.place(), why));
        for target in step.targets() {
            match target {
                Assigned::State(index) => _ = self.ledger.stale_state.insert(index),
                Assigned::Variable(slot) => _ = self.emitter.slots.remove(&slot),
            }
        }
    }
}

impl Ledger {
    /// The function that gives a count: of the Nth property true at 2N, and false at 2N + 1. It is a
    /// function, and gives an f64, because an exported global or an i64 would need a newer engine.
    pub(super) fn reader(&self, additions: &mut Additions) -> (u32, Function) {
        fn choose(code: &mut InstructionSink, globals: &[u32], first: usize) {
            match globals {
                [] => _ = code.i64_const(-1),
                [only] => {
                    _ = code.global_get(*only).i64_const(-1).local_get(0).i32_const(first as i32).i32_eq().select()
                }
                _ => {
                    let (low, high) = globals.split_at(globals.len() / 2);
                    code.local_get(0).i32_const((first + low.len()) as i32).i32_lt_u().if_(BlockType::Result(I64));
                    choose(code, low, first);
                    choose(code.else_(), high, first + low.len());
                    code.end();
                }
            }
        }
        let globals: Vec<_> = self.counted.values().flat_map(|counted| [counted.global, counted.global + 1]).collect();
        let mut function = Function::new([]);
        choose(&mut function.instructions(), &globals, 0);
        function.instructions().f64_convert_i64_s().end();
        (additions.function_type([I32], [F64]), function)
    }
}
