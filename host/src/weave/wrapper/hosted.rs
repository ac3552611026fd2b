//! The policy of a module in our host: while all holds, the host hears nothing of a call.
//!
//! The checks on each side of the body change nothing until all of them have held. Whatever is false, or does not
//! compile, is handed to the host by a tail call, so the evaluator alone decides what is reported. A wrapper's gate is
//! closed until the host has seen a call pass, so that each property's first hit is logged when it happens.

use super::frame::FrameCode;
use super::{Policy, Requirement, WrappedBody, check_compilable};
use crate::expr::Type;
use crate::expr::tree::{Assignee, Node, Slot, Step};
use crate::ids::{ContractId, PropertyId};
use crate::plan::{Check, Clause, Contract};
use crate::weave::UncompiledClauses;
use crate::weave::additions::Extra;
use crate::weave::compile::{Compilation, Core, Emitter, Label, Unsupported};
use crate::weave::hooks::{SharedGlobal, Tag};
use crate::weave::map::{CLOSED_GATE, CompiledPath};
use crate::weave::routes::Routes;
use std::collections::BTreeSet;
use wasm_encoder::ValType::{I32, I64};

/// A function can take 1,000 parameters, and the host notes the outcomes of `sometimes` in 64 bits.
const MOST_KEPT: usize = 900;
const MOST_SOMETIMES: usize = 64;
/// A module can have a million, and as many exports.
const MOST_GLOBALS: u32 = 400_000;
const TOO_MANY: &str = "the module has too many contracts";

pub(in crate::weave) struct Hosted<'a> {
    id: ContractId,
    contract: &'a Contract,
    routes: &'a Routes,
    uncompiled: &'a mut UncompiledClauses,
    /// Set once the body has been written.
    pub path: Option<CompiledPath>,
    pub premises: Vec<(PropertyId, u32)>,
    /// Where the checks on this side of the body go if one does not hold.
    handed_over: Label,
    /// The function that it wraps.
    target: u32,
    /// The local that says how many checks have held, and how many have been written.
    proven: (u32, usize),
    /// Why the rest of the checks are not compiled.
    obstacle: Option<Unsupported>,
    /// Those that `old` and steps have set.
    variables: BTreeSet<Slot>,
    /// What the host is given if it takes over after the body.
    kept: Vec<Core>,
    /// The local that has each `sometimes`'s outcome.
    outcomes: Vec<u32>,
}

impl<'a> Hosted<'a> {
    pub(in crate::weave) fn new(
        emitter: &mut Emitter<'a>,
        id: ContractId,
        target: u32,
        routes: &'a Routes,
        uncompiled: &'a mut UncompiledClauses,
    ) -> Hosted<'a> {
        let (contract, handed_over) = (&emitter.plan.contracts[id], emitter.block());
        Hosted {
            id,
            contract,
            routes,
            uncompiled,
            path: None,
            premises: Vec::new(),
            handed_over,
            target,
            proven: (emitter.local(I32), 0),
            obstacle: check_compilable(emitter.plan, contract).err(),
            variables: BTreeSet::new(),
            kept: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// Writes one check, unless it or an earlier one does not compile.
    fn check(
        &mut self,
        emitter: &mut Emitter,
        property: Option<PropertyId>,
        write: impl FnOnce(&mut Emitter) -> Compilation<()>,
    ) {
        let written = match &self.obstacle {
            Some(why) => Err(why.clone()),
            None => emitter.attempt(self.handed_over, write),
        };
        match written {
            Ok(()) => self.mark_proven(emitter),
            Err(why) => {
                self.uncompiled.note(property, &why);
                let follows = Unsupported("it follows a clause that is not compiled".to_owned());
                self.obstacle.get_or_insert(if property.is_some() { follows } else { why });
            }
        }
    }

    fn mark_proven(&mut self, emitter: &mut Emitter) {
        let (local, count) = &mut self.proven;
        *count += 1;
        emitter.op().i32_const((*count).min(Tag::MOST_PROVEN) as i32).local_set(*local);
    }

    /// Why the host must see each call begin, if it must.
    fn check_unseen(&self, emitter: &Emitter, body: &WrappedBody) -> Compilation<()> {
        let Contract { checks, layout, .. } = self.contract;
        let reads_buffers = checks.body_and_after().iter().any(|check| check.reads_buffers(layout));
        let function = emitter.plan.module().function(self.contract.function);
        let values = function.parameters.len() + function.results.len() + self.variables.len();
        let obstacles = [
            (self.contract.ends_at_exit, "a command may exit instead of returning"),
            (self.contract.is_watched, "`outer` needs the host to follow each call"),
            (
                reads_buffers && !body.keeps_memory,
                "the contract needs a buffer's content as it was at entry, which takes a copy",
            ),
            (self.routes.follows_tail_calls, "the guest makes tail calls"),
            (checks.sometimes().count() > MOST_SOMETIMES, "there are too many `sometimes`"),
            (2 * values > MOST_KEPT, "it has too many values"),
            (emitter.additions.next_global() > MOST_GLOBALS, TOO_MANY),
        ];
        match obstacles.into_iter().find(|(applies, _)| *applies) {
            Some((_, why)) => Err(Unsupported(why.to_owned())),
            None => Ok(()),
        }
    }

    /// Ends the block that `handed_over` leaves.
    fn hand_over(&self, emitter: &mut Emitter, values: &[Core], to: Extra) {
        let (proven, function) = (emitter.additions.shared(SharedGlobal::Proven), emitter.additions.function(to));
        emitter.close();
        emitter.op().local_get(self.proven.0).global_set(proven);
        emitter.push_all(values);
        emitter.op().return_call(function);
    }

    fn hand_over_whole_call(&self, emitter: &mut Emitter) {
        let arguments = emitter.arguments(self.contract.function);
        self.hand_over(emitter, &arguments, Extra::HostPath { contract: self.id, target: self.target });
    }

    /// Copies the arguments and the variables, which the body and later steps may assign to.
    fn keep_values(&mut self, emitter: &mut Emitter, arguments: &[Core]) -> Vec<(Slot, Type)> {
        let (mut values, mut variables) = (arguments.to_vec(), Vec::new());
        for &slot in &self.variables {
            if let Some((ty, words)) = emitter.scalar_in(slot) {
                variables.push((slot, ty));
                values.extend(words);
            }
        }
        emitter.push_all(&values);
        self.kept = emitter.keep_all(&values.iter().map(|(_, ty)| *ty).collect::<Vec<_>>());
        variables
    }
}

impl Policy for Hosted<'_> {
    fn require(
        &mut self,
        emitter: &mut Emitter,
        requirement: Requirement,
        write: impl FnOnce(&mut Emitter) -> Compilation<()>,
    ) {
        let implication = requirement.node.and_then(Node::implication).filter(|_| self.obstacle.is_none());
        let Some((property, (premise, conclusion))) = requirement.property.zip(implication) else {
            return self.check(emitter, requirement.property, write);
        };
        if emitter.additions.next_global() > MOST_GLOBALS {
            return self.check(emitter, Some(property), |_| Err(Unsupported(TOO_MANY.to_owned())));
        }
        let flag = emitter.additions.flag(0);
        self.premises.push((property, flag));
        self.check(emitter, Some(property), |emitter| emitter.require_implied(premise, conclusion, Some(flag)));
    }

    fn keep(&mut self, emitter: &mut Emitter, slot: Slot, node: &Node) {
        self.variables.insert(slot);
        self.check(emitter, None, |emitter| emitter.snapshot(node).map(|value| _ = emitter.slots.insert(slot, value)));
    }

    fn steps(&mut self, emitter: &mut Emitter, property: PropertyId, steps: &[Step]) {
        for target in steps.iter().flat_map(Step::targets) {
            if let Assignee::Variable(slot) = target {
                self.variables.insert(slot);
            }
        }
        let failed = self.handed_over;
        self.check(emitter, Some(property), |emitter| {
            emitter.stage_state(steps);
            steps.iter().try_for_each(|step| emitter.step(step, failed))
        });
    }

    fn observe(&mut self, emitter: &mut Emitter, clause: &Clause) {
        let (outcome, first_outcome) = (emitter.local(I32), self.path.as_ref().map_or(0, |path| path.first_outcome));
        let (if_false, handed_over) = (first_outcome + 2 * self.outcomes.len() as u32, self.handed_over);
        self.outcomes.push(outcome);
        self.check(emitter, Some(clause.property), |emitter| {
            let untrue = emitter.block();
            emitter.attempt(untrue, |emitter| emitter.require(&clause.node))?;
            emitter.op().i32_const(1).local_set(outcome);
            emitter.close();
            // A count is 0 until the host has seen that outcome.
            emitter.op().global_get(if_false + 1).global_get(if_false).local_get(outcome).select().i64_eqz();
            emitter.jump_rarely_if(handed_over);
            Ok(())
        });
    }

    fn body(&mut self, emitter: &mut Emitter, body: &mut WrappedBody, arguments: &[Core]) -> Option<Vec<Core>> {
        let Contract { checks, layout, function, .. } = self.contract;
        if let Some(why) = self.obstacle.clone().or(self.check_unseen(emitter, body).err()) {
            let has_steps = |check: &&Check| matches!(check, Check::Steps { .. });
            for check in checks.before_body().iter().filter(has_steps).chain(checks.body_and_after()) {
                self.uncompiled.note(check.property(), &why);
            }
            self.hand_over_whole_call(emitter);
            return None;
        }
        let shows_buffers = checks.outlast_entry(layout) && layout.parameters.iter().any(|it| it.buffer.is_some());
        let keeps_excerpts = shows_buffers && !body.keeps_memory;
        let has_frame = checks.raises().is_some() || keeps_excerpts;

        let gate = emitter.additions.flag(CLOSED_GATE);
        emitter.op().global_get(gate);
        if self.routes.can_force_host_path {
            let forced = emitter.additions.shared(SharedGlobal::ForceHostPath);
            emitter.op().global_get(forced).i32_or();
        }
        emitter.jump_rarely_if(self.handed_over);
        let frame =
            has_frame.then(|| FrameCode::push(emitter, self.id, gate, arguments, keeps_excerpts, self.handed_over));
        let [entered, left] = [(); 2].map(|()| emitter.additions.global(I64));
        let first_outcome = emitter.additions.next_global();
        (0..2 * checks.sometimes().count()).for_each(|_| _ = emitter.additions.global(I64));
        emitter.commit_state();
        if frame.is_none() {
            emitter.increment(entered);
        }
        let variables = self.keep_values(emitter, arguments);

        let result_types = &emitter.plan.module().function(*function).results;
        match &frame {
            Some(frame) => frame.run(emitter, body, arguments),
            None => body.run(emitter, arguments, result_types),
        }
        let results = emitter.keep_all(result_types);
        self.mark_proven(emitter);
        self.handed_over = emitter.block();
        if let Some(frame) = &frame {
            if self.routes.has_foreign_callers && !body.is_leaf {
                frame.require_on_top(emitter, self.handed_over);
            }
            frame.pop(emitter);
        }
        let frame = frame.map(|code| code.frame);
        self.path = Some(CompiledPath { gate, entered, left, first_outcome, variables, frame });
        Some(results)
    }

    fn finish(&mut self, emitter: &mut Emitter, results: &[Core]) {
        if let (None, Some(path)) = (&self.obstacle, &self.path) {
            for (&outcome, if_false) in self.outcomes.iter().zip((path.first_outcome..).step_by(2)) {
                emitter.op().local_get(outcome);
                emitter.when(None);
                emitter.increment(if_false + 1);
                emitter.op().else_();
                emitter.increment(if_false);
                emitter.close();
            }
            emitter.commit_state();
            emitter.increment(path.left);
            emitter.push_all(results);
            emitter.op().return_();
        }
        let values = [&self.kept, results].concat();
        let kept = values.iter().map(|(_, ty)| *ty).collect();
        self.hand_over(emitter, &values, Extra::ResumeOnHost { contract: self.id, kept });
        self.hand_over_whole_call(emitter);
    }
}
