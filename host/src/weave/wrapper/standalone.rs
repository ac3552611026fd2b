//! The policy of a module that checks itself, with no host of ours: it counts, and traps.

use super::body::catching;
use super::counters::Counters;
use super::{Policy, Requirement, WrappedBody, check_compilable};
use crate::abi::ValueType;
use crate::catalog::{Assertion, AssertionKind, SourceLocation};
use crate::diagnostic::Span;
use crate::expr::tree::{Assignee, Node, Op, Slot, Step};
use crate::ids::PropertyId;
use crate::plan::{Check, Clause, Contract};
use crate::spec::OnError;
use crate::weave::UncompiledClauses;
use crate::weave::additions::Extra;
use crate::weave::compile::{Compilation, Core, Emitter, Unsupported};
use crate::weave::purity::Purity;
use std::collections::HashSet;
use wasm_encoder::ValType::I32;

pub(in crate::weave) struct Standalone<'a> {
    contract: &'a Contract,
    counters: &'a mut Counters,
    uncompiled: &'a mut UncompiledClauses,
    purity: &'a Purity,
    /// The local that is set once a clause has been false under `record`: no later one is judged, but steps still run.
    broken: u32,
    /// Why the rest of the checks are left out.
    obstacle: Option<Unsupported>,
    /// `before`, and from the body on `after`.
    steps_key: &'static str,
    /// The variables that a step which was left out would have set.
    lost: HashSet<Slot>,
}

fn calls_guest<'n>(mut nodes: impl Iterator<Item = &'n Node>) -> bool {
    nodes.any(|node| matches!(node.op, Op::PureCall(_)))
}

/// Gives the local that says whether `write` came through.
fn outcome(emitter: &mut Emitter, write: impl FnOnce(&mut Emitter) -> Compilation<()>) -> Compilation<u32> {
    let (held, failed) = (emitter.local(I32), emitter.block());
    let compiled = emitter.attempt(failed, write);
    emitter.op().i32_const(1).local_set(held);
    emitter.close();
    compiled.map(|()| held)
}

/// Nothing runs after a trap. So the code from `start` on is counted as failed beforehand, and that is taken back
/// here, where it has come through.
fn presume_failed(emitter: &mut Emitter, start: usize, counter: u32) {
    let inside = emitter.code.split_off(start);
    emitter.increment(counter);
    emitter.code.extend(inside);
    emitter.decrement(counter);
}

impl<'a> Standalone<'a> {
    pub(in crate::weave) fn new(
        emitter: &mut Emitter,
        contract: &'a Contract,
        counters: &'a mut Counters,
        uncompiled: &'a mut UncompiledClauses,
        purity: &'a Purity,
    ) -> Standalone<'a> {
        let (broken, obstacle) = (emitter.local(I32), check_compilable(emitter.plan, contract).err());
        Standalone {
            contract,
            counters,
            uncompiled,
            purity,
            broken,
            obstacle,
            steps_key: "before",
            lost: HashSet::new(),
        }
    }

    fn check_weavable<'n>(&self, nodes: impl Iterator<Item = &'n Node>) -> Compilation<()> {
        self.obstacle.clone().map_or_else(|| self.purity.check(nodes), Err)
    }

    /// Only `record` lets a broken call go on.
    fn can_be_broken(&self) -> bool {
        self.contract.on_error == OnError::Record
    }

    fn unless_broken(&mut self, emitter: &mut Emitter, inside: impl FnOnce(&mut Self, &mut Emitter)) {
        if !self.can_be_broken() {
            return inside(self, emitter);
        }
        emitter.op().local_get(self.broken).i32_eqz();
        emitter.when(None);
        inside(self, emitter);
        emitter.close();
    }

    fn traps(&self, emitter: &Emitter, property: PropertyId) -> bool {
        let declared = &emitter.plan.properties[property];
        !self.can_be_broken() && !declared.is_waived && declared.assertion.kind != AssertionKind::Sometimes
    }

    fn counter(&mut self, emitter: &mut Emitter, property: PropertyId, condition: bool) -> u32 {
        let traps = self.traps(emitter, property);
        self.counters.of(emitter.additions, &emitter.plan.properties[property].assertion, traps, condition)
    }

    fn count(&mut self, emitter: &mut Emitter, property: PropertyId, condition: bool) {
        let counter = self.counter(emitter, property, condition);
        emitter.increment(counter);
    }

    /// Counts what is no clause, and yet can stop a call, so that the log of such a run fails.
    fn stop_counter(&mut self, emitter: &mut Emitter, key: &str, span: &Span) -> u32 {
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
        self.counters.of(emitter.additions, &assertion, true, false)
    }

    fn id(&self, key: &str) -> String {
        format!("{}: {key}", self.contract.id)
    }

    fn trap(emitter: &mut Emitter, name: String, counter: u32) {
        let function = emitter.additions.function(Extra::Trap { name, counter });
        emitter.op().call(function).unreachable();
    }

    /// Counts a property as the local `held` says, and does what a false one does.
    fn judge(&mut self, emitter: &mut Emitter, property: PropertyId, held: u32) {
        let declared = &emitter.plan.properties[property];
        emitter.op().local_get(held);
        emitter.when(None);
        self.count(emitter, property, true);
        emitter.op().else_();
        let counter = self.counter(emitter, property, false);
        if self.traps(emitter, property) {
            Self::trap(emitter, declared.assertion.id.clone(), counter);
        } else {
            emitter.increment(counter);
            if !declared.is_waived && declared.assertion.kind != AssertionKind::Sometimes {
                emitter.op().i32_const(1).local_set(self.broken);
            }
        }
        emitter.close();
    }

    fn clause(
        &mut self,
        emitter: &mut Emitter,
        property: PropertyId,
        node: Option<&Node>,
        write: impl FnOnce(&mut Emitter) -> Compilation<()>,
    ) {
        let nodes = || node.into_iter().flat_map(Node::walk);
        self.unless_broken(emitter, |this, emitter| {
            let start = emitter.code.len();
            match this.check_weavable(nodes()).and_then(|()| outcome(emitter, write)) {
                Err(why) => this.uncompiled.note(Some(property), &why),
                Ok(held) => {
                    if calls_guest(nodes()) {
                        let counter = this.counter(emitter, property, false);
                        presume_failed(emitter, start, counter);
                    }
                    this.judge(emitter, property, held);
                }
            }
        });
    }

    /// Whether there is a value to go on with when the check of a slot's type has failed.
    fn outlives_its_check(&self, slot: Slot) -> bool {
        let signature = self.contract.layout.signature();
        let ty = match (signature.parameters.get(slot), &signature.results[..]) {
            (Some(parameter), _) => &parameter.ty,
            (None, [only]) => only,
            _ => return false,
        };
        !ty.is_buffer() && !matches!(ty, ValueType::Bool | ValueType::Char)
    }

    /// `raises = []` is counted false for as long as the body runs.
    fn run_under_raises(&mut self, emitter: &mut Emitter, property: PropertyId, run: impl FnOnce(&mut Emitter)) {
        let (module, counter) = (emitter.plan.module(), self.counter(emitter, property, false));
        self.counters.counted[&emitter.plan.properties[property].assertion.id].is_raises = true;
        self.unless_broken(emitter, |_, emitter| emitter.increment(counter));
        if module.has_exceptions && !module.has_legacy_exceptions && self.traps(emitter, property) {
            let results = &module.function(self.contract.function).results;
            catching(emitter, results, run, |emitter| _ = emitter.op().unreachable());
        } else {
            run(emitter);
        }
        self.unless_broken(emitter, |this, emitter| {
            emitter.decrement(counter);
            this.count(emitter, property, true);
        });
    }

    /// Otherwise a step that sets a lost variable on one path would leave it zero on the others.
    fn check_targets(&self, step: &Step) -> Compilation<()> {
        let is_lost = |target: &Assignee| matches!(target, Assignee::Variable(slot) if self.lost.contains(slot));
        match step.targets().iter().any(is_lost) {
            true => Err(Unsupported("it sets a variable of a step that is not woven".to_owned())),
            false => Ok(()),
        }
    }

    fn omit(&mut self, emitter: &mut Emitter, step: &Step, why: Unsupported) {
        self.counters.omitted_steps.push((self.id(self.steps_key), step.span.place(), why));
        for target in step.targets() {
            match target {
                Assignee::State(index) => _ = self.counters.stale_state.insert(index),
                Assignee::Variable(slot) => {
                    emitter.slots.remove(&slot);
                    self.lost.insert(slot);
                }
            }
        }
    }
}

impl Policy for Standalone<'_> {
    fn require(
        &mut self,
        emitter: &mut Emitter,
        Requirement { property, binds, node }: Requirement,
        write: impl FnOnce(&mut Emitter) -> Compilation<()>,
    ) {
        // Only a step can give a value that is outside a type which is not listed.
        let property = property.filter(|&property| emitter.plan.properties[property].is_listed);
        let Some(slot) = binds else {
            if let Some(property) = property {
                self.clause(emitter, property, node, write);
            }
            return;
        };
        // A variable is bound even in a broken call, for its steps.
        match (self.obstacle.clone().map_or_else(|| outcome(emitter, write), Err), property) {
            (Err(why), _) => self.uncompiled.note(property, &why),
            (Ok(_), None) => {}
            (Ok(held), Some(property)) => {
                self.unless_broken(emitter, |this, emitter| this.judge(emitter, property, held));
                if self.can_be_broken() && !self.outlives_its_check(slot) {
                    emitter.guards.insert(slot, held);
                }
            }
        }
    }

    /// An `old` with no value matters only where it is used. One that cannot be woven leaves out its clause.
    fn keep(&mut self, emitter: &mut Emitter, slot: Slot, node: &Node) {
        let (start, mut value) = (emitter.code.len(), None);
        let has_value = self
            .check_weavable(node.walk())
            .and_then(|()| outcome(emitter, |emitter| emitter.snapshot(node).map(|snapshot| value = Some(snapshot))));
        let Some((has_value, value)) = has_value.ok().zip(value) else { return };
        emitter.slots.insert(slot, value);
        emitter.guards.insert(slot, has_value);
        if calls_guest(node.walk()) {
            let counter = self.stop_counter(emitter, "old", &node.span);
            presume_failed(emitter, start, counter);
        }
    }

    fn steps(&mut self, emitter: &mut Emitter, property: PropertyId, steps: &[Step]) {
        let (start, mut woven) = (emitter.code.len(), Vec::new());
        let (passed, failed, no_value) = (emitter.local(I32), emitter.block(), emitter.block());
        for step in steps {
            let checked = self.check_weavable(step.nodes()).and_then(|()| self.check_targets(step));
            match checked.and_then(|()| emitter.attempt(no_value, |emitter| emitter.step(step, failed))) {
                Ok(()) => woven.push(step),
                Err(why) => self.omit(emitter, step, why),
            }
        }
        emitter.op().i32_const(1).local_set(passed);
        emitter.close();
        // A broken call's values may be unusable, and that has been counted already.
        emitter.op().local_get(passed).local_get(self.broken).i32_or().local_set(passed);
        emitter.close();
        let Some(first) = woven.first() else { return emitter.code.truncate(start) };
        // With a step left out they are not the same property, and a baseline must notice.
        let (declared, is_whole) = (&emitter.plan.properties[property], woven.len() == steps.len());
        let counter = match is_whole {
            true => self.counters.of(emitter.additions, &declared.assertion, !declared.is_waived, false),
            false => self.stop_counter(emitter, self.steps_key, &first.span),
        };
        if calls_guest(woven.iter().flat_map(|step| step.nodes())) {
            presume_failed(emitter, start, counter);
        }
        emitter.op().local_get(passed).i32_eqz();
        emitter.when(None);
        if declared.is_waived {
            emitter.increment(counter)
        } else {
            Self::trap(emitter, self.id(self.steps_key), counter)
        }
        if is_whole {
            emitter.op().else_();
            self.count(emitter, property, true);
        }
        emitter.close();
    }

    fn observe(&mut self, emitter: &mut Emitter, Clause { property, node, .. }: &Clause) {
        self.clause(emitter, *property, Some(node), |emitter| emitter.require(node));
    }

    fn body(&mut self, emitter: &mut Emitter, body: &mut WrappedBody, arguments: &[Core]) -> Option<Vec<Core>> {
        let (Contract { checks, layout, function, .. }, module) = (self.contract, emitter.plan.module());
        let results = &module.function(*function).results;
        self.steps_key = "after";
        // Nothing follows the body, so a loop of tail calls need not begin to use stack.
        if module.has_tail_calls && !checks.outlast_entry(layout) && self.obstacle.is_none() {
            for property in checks.body_and_after().iter().filter_map(Check::property) {
                self.unless_broken(emitter, |this, emitter| this.count(emitter, property, true));
            }
            emitter.push_all(arguments);
            emitter.op().return_call(body.function);
            return None;
        }
        let mut run = |emitter: &mut Emitter| body.run(emitter, arguments, results);
        match checks.raises() {
            Some(raises) if raises.allowed.is_empty() && self.obstacle.is_none() => {
                self.run_under_raises(emitter, raises.property, run)
            }
            unwoven => {
                let why =
                    Unsupported("wasm cannot tell one trap from another, so only `raises = []` is counted".into());
                self.uncompiled.note(unwoven.map(|raises| raises.property), self.obstacle.as_ref().unwrap_or(&why));
                run(emitter);
            }
        }
        if self.contract.ends_at_exit && emitter.plan.guest.imports_any(&["proc_exit"]) {
            let why = "the command may end in `proc_exit`, after which no wasm runs";
            self.obstacle.get_or_insert(Unsupported(why.to_owned()));
        }
        Some(emitter.keep_all(results))
    }

    fn finish(&mut self, emitter: &mut Emitter, results: &[Core]) {
        emitter.push_all(results);
    }
}
