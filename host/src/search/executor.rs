//! Draws inputs on a live instance, discards those that a condition refuses, and uses the rest.

use super::Fuzzer;
use super::feedback::Reader;
use super::pool::{Burst, Scope};
use super::sequence::{ExecutedCall, Obstacle, PlannedCall, Sequence, Trace};
use super::targets::{FuzzTarget, Kind, handles_of_setup, needs_address};
use crate::abi::{ValueType, check_value};
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::expr::check::Passed;
use crate::expr::eval::{Argument, Call, Evaluator, Machine, Reason, Stop};
use crate::expr::syntax::spell;
use crate::expr::tree::{Expected, Node, Op, Step};
use crate::expr::{TrapKind, Value};
use crate::generate::Random;
use crate::generate::answers::Case;
use crate::generate::draw::{Drawer, Undrawn};
use crate::generate::history::History;
use crate::generate::inputs::{Input, LONGEST_TEXT};
use crate::generate::rules::Bounds;
use crate::generate::tape::{Chooser, Tape};
use crate::guest::Guest;
use crate::ids::PropertyId;
use crate::plan::{Allocator, Contract};
use crate::run::{Ending, Running, StopCause};
use crate::runtime::lock;
use crate::spec::MemoryCheck;
use smallvec::SmallVec;
use std::sync::{Arc, Mutex};

/// How many inputs in a row may be refused before the instance is given up.
const PATIENCE: usize = 100;

/// In a guest that keeps a stack in its memory, each trap leaks frames, and many would make it fail for no fault.
const MOST_TRAPS: usize = 4;

/// Longer sequences are not repeated in search of a heap that grows, since short ones show it at less cost.
const MOST_REPEATED: usize = 8;

enum Attempt {
    Made,
    Refused,
    /// Nothing more can or need be done on this instance.
    Ended,
}

pub(super) struct Executor<'a, 'r> {
    fuzzer: &'a Fuzzer,
    running: &'a mut Running<'r>,
    trace: &'a Mutex<Trace>,
    random: Option<Random>,
    history: History,
    reader: Option<Reader<'a>>,
    burst: Option<Burst>,
    /// The variables of `setup` and of scenarios.
    script_slots: Vec<Value>,
    slots: Vec<Value>,
    bounds: Vec<Bounds>,
    undrawn: Value,
    span: Span,
    /// The calls that are to take the last result.
    passed_on: Vec<PlannedCall>,
    executed: usize,
    traps: usize,
    has_met_waived_trap: bool,
}

impl<'a, 'r> Executor<'a, 'r> {
    pub(super) fn new(
        fuzzer: &'a Fuzzer,
        running: &'a mut Running<'r>,
        trace: &'a Mutex<Trace>,
        sequence: &Sequence,
    ) -> Executor<'a, 'r> {
        let span = Span::whole(&Text::standalone("fuzz", "a generated call"));
        let undrawn = Value::Missing(Arc::new(Reason::new(&span, "it is not drawn yet")));
        let first = sequence.planned.first().map(|it| it.target).or(sequence.targets.first().copied());
        let scope = first.map_or(Scope::Calls, |target| fuzzer.scope(target));
        Executor {
            fuzzer,
            running,
            trace,
            random: sequence.seed.map(Random::new),
            reader: fuzzer
                .feedback
                .as_ref()
                .zip(sequence.pool.as_ref())
                .map(|(feedback, pool)| Reader::new(feedback, pool.seen(scope).clone())),
            burst: sequence.pool.clone().zip(sequence.burst).map(|(pool, parent)| Burst::new(pool, parent)),
            history: History::new(!fuzzer.is_stateless),
            script_slots: vec![undrawn.clone(); fuzzer.sandbox.plan().script.slots],
            slots: Vec::new(),
            bounds: Vec::new(),
            undrawn,
            span,
            passed_on: Vec::new(),
            executed: 0,
            traps: 0,
            has_met_waived_trap: false,
        }
    }

    pub(super) fn execute(mut self, sequence: &Sequence) -> Result<(), Ending> {
        self.steps(&self.fuzzer.sandbox.plan().script.setup)?;
        self.running.judge.finish_setup();
        for value in &self.script_slots {
            if let Value::Int(n) = value {
                self.history.remember((*n).clamp(i64::MIN.into(), u64::MAX.into()));
            }
        }
        for (name, slot, ty) in handles_of_setup(self.fuzzer.sandbox.plan()) {
            self.history.keep(None, spell(name), &ty, &self.script_slots[slot]);
        }
        if let Some(reader) = &mut self.reader {
            reader.catch_up(self.running.machine.probe_memory());
        }
        if let Some((pool, random)) = sequence.pool.as_ref().zip(self.random.as_mut()) {
            pool.telling_text(random).inspect(|text| self.history.remember_text(text));
        }
        let history = self.fuzzer.sandbox.plan().memory.has(MemoryCheck::Leak).then(|| self.history.clone());
        self.make_calls(sequence)?;
        while let Some(history) = history.as_ref().filter(|_| self.is_repeatable())
            && self.running.goes_again()
        {
            (self.history, self.executed) = (history.clone(), 0);
            lock(self.trace).executed.clear();
            self.make_calls(sequence)?;
        }
        Ok(())
    }

    /// Whether the heap ought to stop growing if the calls so far were made over and over.
    fn is_repeatable(&self) -> bool {
        let is_fit = |made: &ExecutedCall| {
            let target = &self.fuzzer.targets[made.planned.target];
            target.is_independent && (!target.is_scenario() || self.fuzzer.sandbox.plan().script.teardown.is_empty())
        };
        self.executed <= MOST_REPEATED && self.traps == 0 && lock(self.trace).executed.iter().all(is_fit)
    }

    fn make_calls(&mut self, sequence: &Sequence) -> Result<(), Ending> {
        for planned in &sequence.planned {
            if self.executed == sequence.length
                || matches!(self.attempt(planned.target, &planned.tape, None)?, Attempt::Ended)
            {
                return Ok(());
            }
        }
        let mut refusals = 0;
        while self.executed < sequence.length && refusals < PATIENCE && !self.fuzzer.is_interrupted() {
            let Some(random) = &mut self.random else { break };
            let attempt = if let Some(next) = self.passed_on.pop().filter(|it| sequence.targets.contains(&it.target)) {
                self.attempt(next.target, &next.tape, None)
            } else if let Some(burst) = &mut self.burst {
                let (mutant, parent) = burst.next(self.fuzzer, &sequence.targets, random);
                self.attempt(mutant.target, &mutant.tape, Some(parent))
            } else {
                let Some(target) = self.pick(&sequence.targets) else { break };
                self.attempt(target, &Tape::default(), None)
            };
            refusals = match attempt? {
                Attempt::Made => 0,
                Attempt::Refused => refusals + 1,
                Attempt::Ended => break,
            };
        }
        Ok(())
    }

    /// Calls meet each other's work more often if there are few handles, and those live long.
    fn pick(&mut self, targets: &[usize]) -> Option<usize> {
        let random = self.random.as_mut()?;
        let (first, second) = (*random.pick(targets)?, *random.pick(targets)?);
        let target = &self.fuzzer.targets[first];
        let is_churn = target.kind == Kind::Drop || (target.gives_handle() && !self.history.handles.is_empty());
        Some(if is_churn { second } else { first })
    }

    fn steps(&mut self, steps: &[Step]) -> Result<(), Ending> {
        self.running.steps(&mut self.script_slots, steps)
    }

    fn ending(&self, stop: Stop) -> Ending {
        self.running.ending(stop)
    }

    fn refuse(&self, target: usize, rank: usize, property: Option<PropertyId>, why: impl FnOnce() -> Diagnostic) {
        let mut trace = lock(self.trace);
        let Some(count) = trace.counts.get_mut(target) else { return };
        count.refused += 1;
        if count.accepted == 0 && count.obstacle.as_ref().is_none_or(|furthest| rank > furthest.rank) {
            count.obstacle = Some(Obstacle { rank, property, diagnostic: why() });
        }
    }

    fn attempt(&mut self, index: usize, old: &Tape, parent: Option<usize>) -> Result<Attempt, Ending> {
        let (target, plan) = (&self.fuzzer.targets[index], self.fuzzer.sandbox.plan());
        // The limit is on a case. A scenario's takes in its `setup`, as it does under `test`.
        if let Some(fuel) = self.fuzzer.sandbox.limits.fuel.filter(|_| !target.is_scenario()) {
            self.running.machine.refuel(fuel);
        }
        self.slots.clear();
        match target.kind {
            Kind::Call { callee, .. } => {
                let slots = plan.callees[callee].contracts.iter().map(|&contract| plan.contracts[contract].slots);
                self.slots.resize(slots.max().unwrap_or(0), self.undrawn.clone());
            }
            Kind::Drop => self.slots.push(Value::Nothing),
            Kind::Scenario(_) => self.slots.extend_from_slice(&self.script_slots),
        }
        self.history.handles.retain(|it| !matches!(&it.value, Value::Handle(handle) if !handle.is_live()));
        let mut drawer = Drawer {
            inputs: &target.inputs,
            constants: &self.fuzzer.constants,
            machine: self.running.machine,
            slots: &mut self.slots,
            history: &mut self.history,
            chooser: Chooser::new(old, self.random.as_mut()),
            fed: Vec::new(),
            texts: Vec::new(),
            bounds: &mut self.bounds,
            rules: Vec::new(),
            seen: Vec::new(),
        };
        if let Err(undrawn) = drawer.draw() {
            let why = match undrawn {
                Undrawn::Handle(ty) if target.is_scenario() => {
                    format!("no variable of `setup` holds the `{ty}` that it takes")
                }
                Undrawn::Handle(ty) => format!("no call gave the `{ty}` that it takes"),
                Undrawn::Length => "no generated input gives a length that is in range".to_owned(),
            };
            self.refuse(index, 0, None, || Diagnostic::new(why));
            return Ok(Attempt::Refused);
        }
        let (tape, fed, texts) = (drawer.chooser.tape, drawer.fed, drawer.texts);
        let arguments = match self.arguments(target) {
            Ok(arguments) => arguments,
            Err(why) => {
                self.refuse(index, 0, None, || Diagnostic::new(format!("no generated input is of its type: {why}")));
                return Ok(Attempt::Refused);
            }
        };
        let admitted = self.admit(index, target);
        if matches!(admitted, Ok(false)) {
            return Ok(Attempt::Refused);
        }
        let given: Vec<_> = fed.iter().filter(|fed| fed.is_given).map(|fed| fed.produced.value.clone()).collect();
        let planned = PlannedCall { target: index, tape };
        lock(self.trace).executed.push(ExecutedCall {
            planned,
            arguments: arguments.clone(),
            fed,
            expected: None,
            texts,
            answers: Vec::new(),
            news: None,
            news_of_rival: None,
            parent,
        });
        self.executed += 1;
        // A condition that meets a limit fails with the input that it was testing.
        admitted.map_err(|stop| self.ending(stop))?;
        self.history.handles.retain(|live| !given.iter().any(|handle| live.is_handle(handle)));
        self.begin_answers(old);
        let outcome = self.perform(index, target, &arguments);
        let size = self.keep_answers();
        let parent = self.burst.as_ref().zip(parent).map(|(burst, parent)| &burst.pool.entries[parent]);
        let wanted = parent
            .filter(|entry| size < entry.size() && entry.scope != Scope::Rival)
            .map(|entry| &entry.news.features[..]);
        let news = self.reader.as_mut().and_then(|reader| reader.news(self.running.machine, wanted));
        let (mut trace, has_run) = (lock(self.trace), !matches!(outcome, Ok((_, false))));
        if let Some(count) = trace.counts.get_mut(index).filter(|_| has_run && target.kind != Kind::Drop) {
            count.accepted += 1;
        }
        // Most mutants of an input that met a waived trap would meet it too.
        if let Some(news) = news.filter(|_| has_run && !self.has_met_waived_trap) {
            trace.executed.last_mut().into_iter().for_each(|last| last.news = Some(Box::new(news.clone())));
            if let Some(burst) = &mut self.burst {
                burst.pool.learn_last(self.fuzzer, &trace.executed, 0, false);
            }
            if !news.features.is_empty() {
                self.pass_result_on(index);
            }
        }
        outcome.map(|(outcome, _)| if trace.broken.is_some() { Attempt::Ended } else { outcome })
    }

    /// From here on, `any()` goes on with the tape of the last call.
    fn begin_answers(&mut self, old: &Tape) {
        if let Some(last) =
            self.fuzzer.uses_any.then(|| lock(self.trace)).as_mut().and_then(|it| it.executed.last_mut())
        {
            let (random, texts) =
                (self.random.as_mut().map(|it| Random::new(it.next())), std::mem::take(&mut last.texts));
            let case = Case::new(old, random, self.fuzzer.constants.clone(), last.planned.tape.clone(), texts);
            lock(&self.running.judge.answers).begin(case);
        }
    }

    /// Gives the bytes in the texts of the last call.
    fn keep_answers(&mut self) -> usize {
        let case = self.fuzzer.uses_any.then(|| lock(&self.running.judge.answers).end()).flatten();
        // A call whose arguments could not be passed has been taken out of the trace.
        let mut trace = lock(self.trace);
        let Some(last) = trace.executed.get_mut(self.executed - 1) else { return 0 };
        if let Some(case) = case {
            (last.planned.tape, last.texts, last.answers) = (case.tape, case.texts, case.given);
        }
        last.planned.tape.text_bytes()
    }

    /// What an encoder gives for a new kind of input is the best start for its decoder. Unlike a result that is fed to a
    /// later call, it is spelt out, so that mutants can change it.
    fn pass_result_on(&mut self, giver: usize) {
        let Some(result) = self.history.results.front().filter(|it| it.step == Some(self.executed - 1)) else { return };
        let Some(text) = result.value.as_bytes().filter(|text| text.len() <= LONGEST_TEXT as usize) else { return };
        let others = self.fuzzer.targets.iter().enumerate().filter(|(at, it)| *at != giver && it.is_independent);
        let call = |(target, own): (usize, &FuzzTarget)| {
            let part = own.inputs.only_text().filter(|&part| own.inputs.parts[part].ty == result.ty)?;
            Some(PlannedCall { target, tape: Tape::of_text(part, text.into()) })
        };
        self.passed_on = others.filter_map(call).collect();
    }

    /// What a step would pass for the inputs in the slots. It leaves there what the contract will see.
    fn arguments(&mut self, target: &FuzzTarget) -> Result<Arc<[Argument]>, String> {
        let seen: SmallVec<[_; 4]> = target.inputs.all.iter().map(|input| self.slots[input.slot].clone()).collect();
        let argument = |(input, drawn): (&Input, &Value)| {
            let count = drawn.item_count();
            Ok(Argument::Value(match (&input.declared, input.passed) {
                (Some(ty), Passed::Nothing | Passed::Capacity) => {
                    self.slots[input.slot] = count.map_or(self.undrawn.clone(), |count| ty.zeroed(count));
                    count
                        .filter(|_| input.passed == Passed::Capacity)
                        .map_or(Value::Null, |count| Value::Int(count as i128))
                }
                // A rule may have asked for a value that its type does not allow.
                (Some(ty), _)
                    if !ty.is_plain()
                        && let Err(unfit) = check_value(self.running.machine, ty, drawn, &seen) =>
                {
                    return Err(unfit.explain("it", ty).unwrap_or_default());
                }
                _ => drawn.clone(),
            }))
        };
        Ok(target.inputs.all.iter().zip(&seen).map(argument).collect::<Result<SmallVec<[_; 4]>, _>>()?[..].into())
    }

    /// Whether the inputs in the slots meet their conditions. Nothing is counted here.
    fn admit(&mut self, index: usize, target: &FuzzTarget) -> Result<bool, Stop> {
        let plan = self.fuzzer.sandbox.plan();
        let unmet = match target.kind {
            Kind::Drop => None,
            Kind::Scenario(scenario) => {
                let conditions = plan.script.scenarios[scenario].given.iter().flat_map(|given| &given.conditions);
                first_false(self.running.machine, &mut self.slots, conditions.map(|node| (node, None)))?
            }
            Kind::Call { contract, may_refuse, .. } => {
                let contract = &plan.contracts[contract];
                match first_false(self.running.machine, &mut self.slots, preconditions(contract, may_refuse))? {
                    None => self.unmet_by_buffers(contract)?,
                    unmet => unmet,
                }
            }
        };
        let Some((rank, node, property)) = unmet else { return Ok(true) };
        self.refuse(index, rank + 1, property, || {
            let name = property.map_or("`where`".to_owned(), |it| format!("`{}`", plan.properties[it].assertion.id));
            Diagnostic::at(&node.span, format!("no generated input meets {name}"))
        });
        Ok(false)
    }

    /// A buffer's size is the allocator's input, so its preconditions must hold too.
    fn unmet_by_buffers(&mut self, contract: &Contract) -> Result<Option<Unmet<'a>>, Stop> {
        let plan = self.fuzzer.sandbox.plan();
        let Some(allocator @ Allocator { alloc: Some(Node { op: Op::Call(callee), operands, .. }), .. }) =
            &plan.allocator
        else {
            return Ok(None);
        };
        let Some(&guard) = plan.callees[*callee].contracts.first().filter(|_| !operands.iter().any(Node::has_effects))
        else {
            return Ok(None);
        };
        let types = contract.layout.signature().parameter_types().enumerate();
        for (position, ty) in types.filter(|(position, _)| contract.layout.address(*position).is_some()) {
            let Some(content) = self.slots[position].as_bytes() else { continue };
            let size = content.len() + usize::from(*ty == ValueType::CString);
            let mut own = vec![Value::Nothing; allocator.slots];
            (own[Allocator::SIZE], own[Allocator::ALIGN]) = (Value::Int(size as i128), Value::Int(1));
            let mut slots = vec![Value::Nothing; plan.contracts[guard].slots];
            for (slot, operand) in slots.iter_mut().zip(operands) {
                *slot = Evaluator::new(self.running.machine, &mut own).value(operand)?;
            }
            if let Some((rank, node, property)) =
                first_false(self.running.machine, &mut slots, preconditions(&plan.contracts[guard], true))?
            {
                return Ok(Some((contract.checks.preconditions().count() + rank, node, property)));
            }
        }
        Ok(None)
    }

    /// Also whether the guest was given the input.
    fn perform(
        &mut self,
        index: usize,
        target: &FuzzTarget,
        arguments: &[Argument],
    ) -> Result<(Attempt, bool), Ending> {
        let plan = self.fuzzer.sandbox.plan();
        let (callee, may_refuse) = match target.kind {
            Kind::Call { callee, may_refuse, .. } => (callee, may_refuse),
            Kind::Drop => {
                self.running.machine.drop_handle(&self.slots[0], &self.span).map_err(|stop| self.ending(stop))?;
                return Ok((Attempt::Made, true));
            }
            Kind::Scenario(scenario) => {
                std::mem::swap(&mut self.slots, &mut self.script_slots);
                match self.steps(&plan.script.scenarios[scenario].steps) {
                    // The rest of its steps were not checked, so it is no case.
                    Err(Ending::Stopped(StopCause::Trap(..), trap)) if self.running.judge.has_excused_its_trap() => {
                        let message =
                            format!("a trap that `raises` allows, or that is waived, ended it: {}", trap.message);
                        self.refuse(index, usize::MAX, None, || Diagnostic { message, ..*trap });
                        return Ok((Attempt::Ended, false));
                    }
                    other => other?,
                }
                return self.steps(&plan.script.teardown).map(|()| (Attempt::Ended, true));
            }
        };
        let expected = may_refuse.then_some(&Expected::Precondition);
        let expect =
            |what| lock(self.trace).executed.last_mut().into_iter().for_each(|last| last.expected = Some(what));
        match self.running.machine.call(Call {
            callee,
            arguments,
            is_pure: false,
            expected,
            span: &self.span,
            step: None,
        }) {
            Ok(result) => {
                if let Some(ty) = target.result.as_ref().filter(|_| self.history.feeds_results) {
                    self.history.keep(Some(self.executed - 1), String::new(), ty, &result);
                }
                Ok((Attempt::Made, true))
            }
            Err(Stop::ExpectedViolation) => {
                expect("violation");
                let why = "every call broke a precondition on a buffer's address, or one of another contract";
                self.refuse(index, usize::MAX, None, || Diagnostic::new(why));
                Ok((Attempt::Refused, false))
            }
            // The arguments could not be passed, as when the allocator has run out.
            Err(Stop::NoValue(reason)) if lock(self.trace).broken.is_none() => {
                let mut trace = lock(self.trace);
                trace.executed.pop();
                if let Some(count) = trace.counts.get_mut(index) {
                    count.unpassed.get_or_insert_with(|| reason.step_failure());
                }
                drop(trace);
                self.refuse(index, usize::MAX, None, || reason.step_failure());
                Ok((Attempt::Ended, false))
            }
            Err(Stop::Trap(trap)) if self.running.judge.has_excused_its_trap() => {
                if lock(self.trace).broken.is_none() {
                    expect("trap");
                }
                self.traps += 1;
                // A known bug may leave the guest in any state.
                self.has_met_waived_trap = self.running.judge.has_seen_failure();
                let goes_on = trap.kind != TrapKind::Exit
                    && !self.has_met_waived_trap
                    && matches!(&*plan.guest, Guest::Module(module)
                        if self.traps < MOST_TRAPS || module.globals.is_empty() || module.address_type.is_none());
                Ok((if goes_on { Attempt::Made } else { Attempt::Ended }, true))
            }
            Err(stop) => Err(self.ending(stop)),
        }
    }
}

/// A condition that is false: its position, itself and its property.
type Unmet<'n> = (usize, &'n Node, Option<PropertyId>);

/// Those that can be judged before the call, which are all of them unless it `may_refuse`.
fn preconditions(contract: &Contract, may_refuse: bool) -> impl Iterator<Item = (&Node, Option<PropertyId>)> {
    let known =
        contract.checks.preconditions().filter(move |clause| !may_refuse || !needs_address(contract, &clause.node));
    known.map(|clause| (&clause.node, Some(clause.property)))
}

fn first_false<'n>(
    machine: &mut dyn Machine,
    slots: &mut [Value],
    conditions: impl Iterator<Item = (&'n Node, Option<PropertyId>)>,
) -> Result<Option<Unmet<'n>>, Stop> {
    for (rank, (node, property)) in conditions.enumerate() {
        if !Evaluator::new(machine, slots).is_met(node)? {
            return Ok(Some((rank, node, property)));
        }
    }
    Ok(None)
}
