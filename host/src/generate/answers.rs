//! What `any()` gives in a stub: an answer that a step has queued, or else one that meets the import's postconditions.

use super::Random;
use super::constants::Constants;
use super::draw::{Drawer, DrawnText};
use super::history::History;
use super::inputs::Inputs;
use super::tape::{ANSWER_STRIDE, Chooser, Tape};
use crate::abi::{Abi, Parameter, Wit};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Value;
use crate::expr::eval::{Evaluator, Machine, Reason, Stop};
use crate::expr::tree::{Node, Op};
use crate::ids::ContractId;
use crate::limits::{ANSWERS, Limit, LimitReached};
use crate::plan::{Contract, Plan};
use crate::spec::Section;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// How many answers in a row may break a postcondition.
const PATIENCE: usize = 1000;

/// Of one instance.
#[derive(Default)]
pub(crate) struct Answers {
    /// By the label of the stub. Each has whether it was queued before the case began.
    queued: HashMap<Arc<str>, VecDeque<(Value, bool)>>,
    /// By the index of the import.
    imports: HashMap<u32, Arc<Import>>,
    /// With none, each answer is the simplest.
    case: Option<Case>,
}

/// A case of the search, whose tape goes on with its answers.
pub(crate) struct Case {
    old: HashMap<usize, Tape>,
    random: Option<Random>,
    constants: Arc<Constants>,
    /// How many have been drawn, by the index of the import.
    drawn: HashMap<u32, usize>,
    pub tape: Tape,
    pub texts: Vec<DrawnText>,
    /// Those that a scenario must queue in order to do the same, each with the label of its stub.
    pub given: Vec<(Arc<str>, Value)>,
}

struct Import {
    /// The first is the one whose stub answers.
    contracts: Vec<ContractId>,
    label: Arc<str>,
    result: Inputs,
}

fn too_many() -> LimitReached {
    LimitReached(Limit::Variables, format!("more than {ANSWERS} answers wait for one stub, or were given in one case"))
}

/// The postconditions that say something of the result, and can be judged before it has an address.
fn conditions(contract: &Contract) -> impl Iterator<Item = &Node> {
    let reads = |node: &Node, slot| node.walk().any(|part| matches!(part.op, Op::Variable(own) if Some(own) == slot));
    let (result, address) = (Some(contract.layout.result), contract.layout.result_address());
    let all = contract.checks.postconditions().map(|clause| &clause.node);
    all.filter(move |node| reads(node, result) && !reads(node, address))
}

/// Puts in their slots the values that postconditions want from before the body.
pub(crate) fn keep_olds(machine: &mut dyn Machine, contract: &Contract, slots: &mut [Value]) -> Result<(), Stop> {
    for (slot, node) in contract.checks.olds() {
        slots[slot] = Evaluator::new(machine, slots).value_or_missing(node)?;
    }
    Ok(())
}

impl Import {
    fn new(plan: &Plan, function: u32) -> Import {
        let is_its = |it: &Contract| it.section == Section::Imports && it.function == function;
        let mut contracts: Vec<_> = plan.contracts.indices().filter(|&it| is_its(&plan.contracts[it])).collect();
        contracts.sort_by_key(|&it| plan.contracts[it].stub.is_none());
        let own = &plan.contracts[contracts[0]];
        let types =
            |it: &Contract| (Vec::from_iter(it.layout.parameters.iter().map(|it| it.ty.clone())), it.layout.result);
        contracts.retain(|&it| {
            types(&plan.contracts[it]) == types(own) && plan.contracts[it].layout.result_type == own.layout.result_type
        });

        let (slot, bits) = (own.layout.result, plan.address_bits());
        let mut result = Inputs { answers: Some(own.layout.parameters.len()), ..Inputs::default() };
        match &own.layout.abi {
            Abi::Component(function) => function.result.iter().for_each(|ty| result.declare(slot, ty)),
            Abi::Core(signature) | Abi::Procedure(signature) => match &signature.results[..] {
                [only] => result.declare_core(slot, &Parameter::new("ret".to_owned(), only.clone()), bits),
                several => result.declare(slot, &Wit::Tuple(several.iter().map(|ty| ty.shape(bits, true)).collect())),
            },
        }
        // The stub has the slots of its own contract's `old`, and of no other's.
        let all = contracts.iter().map(|&it| &plan.contracts[it]);
        let aiming = all.filter(|it| std::ptr::eq(*it, own) || it.checks.olds().next().is_none());
        let wished = own.checks.sometimes().map(|clause| &clause.node);
        result.constrain(aiming.flat_map(conditions), wished);
        Import { label: own.label.as_str().into(), contracts, result }
    }

    /// The first postcondition that the result in the stub's `slots` breaks.
    fn unmet<'p>(&self, plan: &'p Plan, machine: &mut dyn Machine, slots: &[Value]) -> Result<Option<&'p Node>, Stop> {
        for (position, contract) in self.contracts.iter().map(|&it| &plan.contracts[it]).enumerate() {
            let mut slots = slots.to_vec();
            if position > 0 {
                keep_olds(machine, contract, &mut slots)?;
            }
            for node in conditions(contract) {
                if !Evaluator::new(machine, &mut slots).is_met(node)? {
                    return Ok(Some(node));
                }
            }
        }
        Ok(None)
    }
}

impl Case {
    /// `tape` and `texts` are those of its inputs. With no `random`, what `old` leaves open is the simplest.
    pub(crate) fn new(
        old: &Tape,
        random: Option<Random>,
        constants: Arc<Constants>,
        tape: Tape,
        texts: Vec<DrawnText>,
    ) -> Case {
        Case { old: old.answers(), random, constants, drawn: HashMap::new(), tape, texts, given: Vec::new() }
    }

    fn draw(
        &mut self,
        plan: &Plan,
        function: u32,
        import: &Import,
        machine: &mut dyn Machine,
        slots: &[Value],
        span: &Span,
    ) -> Result<Value, Stop> {
        let count = self.drawn.entry(function).or_default();
        // Each keeps its place on the tape, whatever the other imports are asked.
        let start = (1 + import.contracts[0].index() + plan.contracts.len() * *count) * ANSWER_STRIDE;
        *count += 1;
        let (mut old, mut retrying) = (self.old.remove(&start).unwrap_or_default(), Random::new(0));
        let (slot, mut slots, mut unmet) = (import.result.all[0].slot, slots.to_vec(), None);
        let room = import.contracts.iter().map(|&it| plan.contracts[it].slots).max().unwrap_or(0);
        slots.resize(room.max(slots.len()), Value::Nothing);
        let undrawn = Value::Missing(Arc::new(Reason::new(span, "it is not drawn yet")));
        for attempt in 0..PATIENCE {
            let mut own = slots.clone();
            own[slot] = undrawn.clone();
            let mut drawer = Drawer {
                inputs: &import.result,
                constants: &self.constants,
                machine,
                slots: &mut own,
                history: &mut History::default(),
                chooser: Chooser::new(&old, self.random.as_mut().or((attempt > 0).then_some(&mut retrying))),
                fed: Vec::new(),
                texts: Vec::new(),
                bounds: &mut Vec::new(),
                rules: Vec::new(),
                seen: Vec::new(),
            };
            let is_drawn = drawer.draw().is_ok();
            let (tape, texts) = (drawer.chooser.tape, drawer.texts);
            slots[slot] = std::mem::take(&mut own[slot]);
            if is_drawn {
                unmet = import.unmet(plan, machine, &slots)?;
            }
            if is_drawn && unmet.is_none() {
                let end = self.tape.choices.len();
                let moved = |it: DrawnText| DrawnText {
                    part: start + it.part,
                    choices: end + it.choices.start..end + it.choices.end,
                    ..it
                };
                self.texts.extend(texts.into_iter().map(moved));
                self.tape.append(tape, start);
                return Ok(slots.swap_remove(slot));
            }
            old = Tape::default();
        }
        let error = Diagnostic::at(
            unmet.map_or(span, |node| &node.span),
            format!("`any` found no answer for `{}` that meets this", import.label),
        );
        Err(Stop::failed(
            error.help("if no answer can, forbid the call with `requires`; otherwise compute the answer in the stub"),
        ))
    }
}

impl Answers {
    pub(crate) fn queue(&mut self, stub: &Arc<str>, answer: Value) -> Result<(), LimitReached> {
        let queue = self.queued.entry(stub.clone()).or_default();
        queue.push_back((answer, false));
        if queue.len() > ANSWERS { Err(too_many()) } else { Ok(()) }
    }

    pub(crate) fn begin(&mut self, case: Case) {
        self.queued.values_mut().flatten().for_each(|(_, is_earlier)| *is_earlier = true);
        self.case = Some(case);
    }

    pub(crate) fn end(&mut self) -> Option<Case> {
        self.case.take()
    }

    /// `slots` are the variables of the import's stub.
    pub(crate) fn next(
        &mut self,
        plan: &Plan,
        function: u32,
        machine: &mut dyn Machine,
        slots: &[Value],
        span: &Span,
    ) -> Result<Value, Stop> {
        let import = self.imports.entry(function).or_insert_with(|| Arc::new(Import::new(plan, function))).clone();
        let mut simplest = Case::new(&Tape::default(), None, Arc::default(), Tape::default(), Vec::new());
        let case = self.case.as_mut().unwrap_or(&mut simplest);
        let answer = match self.queued.get_mut(&import.label).and_then(VecDeque::pop_front) {
            Some((answer, true)) => return Ok(answer),
            Some((answer, false)) => answer,
            None => case.draw(plan, function, &import, machine, slots, span)?,
        };
        if case.given.len() == ANSWERS {
            return Err(too_many().into());
        }
        case.given.push((import.label.clone(), answer.clone()));
        Ok(answer)
    }
}
