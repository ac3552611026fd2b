//! Finds the memory that a plan's checks can read.
//!
//! The recorder sees what JavaScript wrote only in the lines that it compares, and a check may read what the guest never
//! does. So it is told where to look, from the words of a call. What those do not say is `All`.

use crate::abi::{Direction, Formula, Signature, ValueType, offsets};
use crate::expr::syntax::Arithmetic;
use crate::expr::tree::{Assignee, MemoryOp, Node, Number, Op, Step};
use crate::expr::{IntType, Value};
use crate::plan::{Check, Contract, Plan};
use crate::weave::passes::touch::place_of;
use crate::weave::purity::Reach;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use wasmparser::Operator;

/// A number modulo 2^32, which is exact for any address or length that is in bounds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Term {
    Constant(u32),
    /// One of a call's core parameters, which its results follow.
    Word(usize),
    /// The address of the innermost `Each`'s item.
    Item,
    Load(Box<Term>),
    Add(Box<Term>, Box<Term>),
    Subtract(Box<Term>, Box<Term>),
    Multiply(Box<Term>, Box<Term>),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Read {
    All,
    /// Items of `size` bytes, and what each of them leads to.
    Each {
        at: Term,
        count: Term,
        size: usize,
        reads: Vec<Read>,
    },
    UntilNul(Term),
    If {
        test: Term,
        nonzero: Vec<Read>,
        zero: Vec<Read>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Moment {
    Entry {
        function: u32,
        is_inner_too: bool,
    },
    Exit {
        function: u32,
        is_inner_too: bool,
    },
    /// Of an outermost call.
    Return,
    Trap,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reads(pub BTreeSet<(Moment, Read)>);

/// The terms of the variables that have one.
type Slots = Vec<Option<Term>>;

impl Reads {
    pub(crate) fn of(plan: &Plan) -> Reads {
        let mut reads = Reads::default();
        if plan.module().memory_count == 0 {
            return reads;
        }
        for contract in plan.contracts.iter().filter(|contract| !contract.layout.is_procedure()) {
            reads.add_contract(plan, contract);
        }
        for invariant in &plan.invariants {
            let mut finder = Finder::new(plan);
            finder.node(&invariant.clause.node, &mut Slots::new());
            reads.add(Moment::Return, finder);
        }
        reads
    }

    /// Whether a recording that was made for these has all that `others` need.
    pub(crate) fn cover(&self, others: &Reads) -> bool {
        others.0.iter().all(|own| self.0.contains(own) || self.0.contains(&(own.0, Read::All)))
    }

    fn add(&mut self, moment: Moment, finder: Finder) {
        self.0.extend(finder.reads.into_iter().map(|read| (moment, read)));
    }

    fn add_contract(&mut self, plan: &Plan, contract: &Contract) {
        let (function, layout, signature) = (contract.function, &contract.layout, contract.layout.signature());
        let is_inner_too = contract.covers_inner_calls || !plan.module().export_names().contains_key(&function);
        let mut words = (0..).map(Term::Word).skip(signature.has_return_area.into());
        let parameters: Vec<Vec<_>> =
            signature.parameter_types().map(|ty| words.by_ref().take(ty.width()).collect()).collect();
        let mut results: Vec<_> = words.take(signature.flat_results().len()).collect();
        if signature.has_return_area {
            results = loaded(&signature.flat_results(), &Term::Word(0));
        }
        let mut slots = vec![None; contract.slots];
        for (slot, (ty, core)) in signature.parameter_types().zip(&parameters).enumerate() {
            slots[slot] = integer(ty, core);
            if let Some(address) = layout.address(slot) {
                slots[address] = Some(core[0].clone());
            }
        }
        for target in contract.checks.steps().flat_map(Step::targets) {
            if let Assignee::Variable(slot) = target {
                slots[slot] = None;
            }
        }
        let (mut entry, mut exit, mut trap) = (Finder::new(plan), Finder::new(plan), Finder::new(plan));
        let mut seen = slots[..parameters.len()].to_vec();
        for (parameter, core) in signature.parameters.iter().zip(&parameters) {
            match &parameter.ty {
                ValueType::Sized(_, length) if parameter.direction == Direction::Out => entry.formula(length, &seen),
                _ if parameter.direction == Direction::Out => {}
                ty => entry.value(ty, core, &seen),
            }
        }
        contract.checks.before_body().iter().for_each(|check| entry.check(check, &mut slots));
        // A call that has trapped has no words.
        trap.check(&contract.checks.body_and_after()[0], &mut Slots::new());
        if let [only] = &signature.results[..]
            && signature.returned_struct().is_none()
        {
            slots[layout.result] = integer(only, &results);
            if let Some(address) = layout.result_address() {
                slots[address] = Some(results[0].clone());
            }
        }
        exit.results(signature, &results, &seen);
        seen.push(slots[layout.result].clone());
        for (parameter, core) in signature.parameters.iter().zip(&parameters).filter(|(it, _)| it.is_written()) {
            exit.value(&parameter.ty, core, &seen);
        }
        contract.checks.body_and_after()[1..].iter().for_each(|check| exit.check(check, &mut slots));
        if contract.ends_at_exit && !(exit.reads.is_empty() && plan.invariants.is_empty()) {
            trap.reads.push(Read::All);
        }
        self.add(Moment::Entry { function, is_inner_too }, entry);
        self.add(Moment::Exit { function, is_inner_too }, exit);
        self.add(Moment::Trap, trap);
    }
}

fn integer(ty: &ValueType, core: &[Term]) -> Option<Term> {
    let is_word = matches!(
        ty,
        ValueType::Int(IntType { bits: ..=32, .. }) | ValueType::Undeclared { bits: 32 } | ValueType::Pointer
    );
    is_word.then(|| core[0].clone())
}

fn plus(at: &Term, offset: usize) -> Term {
    Term::Add(at.clone().into(), Term::Constant(offset as u32).into())
}

fn loaded(parts: &[crate::abi::Part], at: &Term) -> Vec<Term> {
    offsets(parts, 4).0[..parts.len()].iter().map(|&offset| Term::Load(plus(at, offset).into())).collect()
}

struct Finder<'a> {
    plan: &'a Plan,
    reads: Vec<Read>,
}

impl Finder<'_> {
    fn new(plan: &Plan) -> Finder<'_> {
        Finder { plan, reads: Vec::new() }
    }

    fn apart(&self, find: impl FnOnce(&mut Finder)) -> Vec<Read> {
        let mut finder = Finder::new(self.plan);
        find(&mut finder);
        finder.reads
    }

    fn bytes(&mut self, at: Option<Term>, count: Option<Term>, size: usize) {
        self.reads.push(at.zip(count).map_or(Read::All, |(at, count)| Read::Each {
            at,
            count,
            size,
            reads: Vec::new(),
        }));
    }

    fn results(&mut self, signature: &Signature, mut core: &[Term], seen: &[Option<Term>]) {
        if let Some(ty) = signature.returned_struct() {
            return self.items(ty, &Term::Word(0), Some(Term::Constant(1)));
        }
        if signature.has_return_area {
            self.bytes(Some(Term::Word(0)), Some(Term::Constant(1)), signature.return_area(4).0);
        }
        for ty in &signature.results {
            self.value(ty, core.split_off(..ty.width()).unwrap_or_default(), seen);
        }
    }

    /// `seen` are the values beside it, for its length.
    fn value(&mut self, ty: &ValueType, core: &[Term], seen: &[Option<Term>]) {
        let item_of =
            |run: &ValueType| if let ValueType::List(item) = run { (**item).clone() } else { ValueType::BYTE };
        match ty {
            ValueType::Bytes | ValueType::String | ValueType::List(_) => {
                self.items(&item_of(ty), &core[0], Some(core[1].clone()))
            }
            ValueType::Sized(run, length) => {
                self.formula(length, seen);
                self.items(&item_of(run), &core[0], length.node().and_then(|node| term(node, seen)));
            }
            ValueType::CString => self.reads.push(Read::UntilNul(core[0].clone())),
            ValueType::Struct(_) | ValueType::Array(..) => match ty.only_scalar() {
                Some(only) => self.value(only, core, &[]),
                None => self.items(ty, &core[0], Some(Term::Constant(1))),
            },
            ValueType::PointerTo(inner) => self.items(inner, &core[0], Some(Term::Constant(1))),
            ValueType::Json { text, .. } => self.value(text, core, seen),
            ValueType::Option(inner, None) => {
                let nonzero = self.apart(|it| it.value(inner, &core[usize::from(!inner.has_null())..], seen));
                self.branch(&core[0], nonzero, Vec::new());
            }
            ValueType::Result(ok, error) => {
                let split = ok.as_ref().map_or(0, |ok| ok.width());
                let nonzero = self.apart(|it| it.value(error, &core[split..], seen));
                let zero = self.apart(|it| ok.iter().for_each(|ok| it.value(ok, core, seen)));
                self.branch(&core[core.len() - 1], nonzero, zero);
            }
            ValueType::Custom(own) => self.formula(&own.read, &[Some(core[0].clone())]),
            ValueType::Option(_, Some(_)) | ValueType::Handle(_) | ValueType::Js { .. } => {}
            other if other.is_scalar() => {}
            _ => self.reads.push(Read::All),
        }
    }

    fn branch(&mut self, test: &Term, nonzero: Vec<Read>, zero: Vec<Read>) {
        if !nonzero.is_empty() || !zero.is_empty() {
            self.reads.push(Read::If { test: test.clone(), nonzero, zero });
        }
    }

    fn items(&mut self, item: &ValueType, at: &Term, count: Option<Term>) {
        let (size, reads) = (item.size_and_align(4).0, self.apart(|it| it.in_place(item, &Term::Item, &[])));
        self.reads.push(count.map_or(Read::All, |count| Read::Each { at: at.clone(), count, size, reads }));
    }

    /// What a value that is in memory leads to.
    fn in_place(&mut self, ty: &ValueType, at: &Term, seen: &[Option<Term>]) {
        match ty {
            ValueType::Struct(own) => {
                let word = |ty: &ValueType, offset| {
                    integer(ty, &[Term::Load(plus(at, offset).into())]).filter(|_| ty.size_and_align(4).0 == 4)
                };
                let seen: Vec<_> = own.fields.iter().map(|field| word(&field.ty, field.offset)).collect();
                own.fields.iter().for_each(|field| self.in_place(&field.ty, &plus(at, field.offset), &seen));
            }
            ValueType::Array(item, count) => self.items(item, at, Some(Term::Constant(*count as u32))),
            other => self.value(other, &loaded(&other.flat(), at), seen),
        }
    }

    fn formula(&mut self, formula: &Formula, seen: &[Option<Term>]) {
        formula.node().into_iter().for_each(|node| self.node(node, &mut seen.to_vec()));
    }

    fn check(&mut self, check: &Check, slots: &mut Slots) {
        // Parents come first, so what follows a whole tree is the root of another.
        let mut nodes = check.nodes();
        while let Some(root) = nodes.next() {
            self.node(root, slots);
            nodes.by_ref().take(root.walk().count() - 1).for_each(drop);
        }
    }

    fn node(&mut self, node: &Node, slots: &mut Slots) {
        let operand = |position: usize| term(&node.operands[position], slots);
        match node.op {
            Op::Bind(slot) => {
                let mut inner = with_slot(slots, slot, operand(0));
                self.node(&node.operands[0], slots);
                return self.node(&node.operands[1], &mut inner);
            }
            Op::Comprehension(_, slot, _) => {
                let mut inner = with_slot(slots, slot, None);
                return node.operands.iter().for_each(|operand| self.node(operand, &mut inner));
            }
            Op::Memory(MemoryOp::Load(number)) => self.bytes(operand(0), Some(Term::Constant(1)), number.bytes()),
            Op::Memory(MemoryOp::Bytes | MemoryOp::String | MemoryOp::Utf16) => self.bytes(operand(0), operand(1), 1),
            Op::Memory(MemoryOp::CString) => self.reads.push(operand(0).map_or(Read::All, Read::UntilNul)),
            Op::PureCall(callee) | Op::Call(callee) if self.can_read(callee) => self.reads.push(Read::All),
            Op::CallEntry(_) | Op::Start(_) => self.reads.push(Read::All),
            _ => {}
        }
        node.operands.iter().for_each(|operand| self.node(operand, slots));
    }

    fn can_read(&self, callee: crate::ids::CalleeId) -> bool {
        let (callee, module) = (&self.plan.callees[callee], self.plan.module());
        if callee.layout.is_procedure() || !callee.layout.signature().types().all(ValueType::is_scalar) {
            return true;
        }
        let uses_memory = |operator| place_of(&operator).is_some() || matches!(operator, Operator::MemoryCopy { .. });
        let reach = Reach::of(module, [callee.function].into_iter(), true);
        reach.functions.iter().any(|&it| module.function(it).body.is_none() || module.operators(it).any(uses_memory))
    }
}

fn with_slot(slots: &[Option<Term>], slot: usize, value: Option<Term>) -> Slots {
    let mut slots = slots.to_vec();
    slots.resize(slots.len().max(slot + 1), None);
    slots[slot] = value;
    slots
}

fn term(node: &Node, slots: &[Option<Term>]) -> Option<Term> {
    let operand = |position: usize| term(&node.operands[position], slots).map(Box::new);
    Some(match node.op {
        Op::Constant(Value::Int(n)) => Term::Constant(n as u32),
        Op::Variable(slot) => slots.get(slot)?.clone()?,
        Op::Predicate(_) => *operand(0)?,
        Op::Bind(slot) => term(&node.operands[1], &with_slot(slots, slot, operand(0).map(|it| *it)))?,
        Op::Arithmetic(Arithmetic::Add) => Term::Add(operand(0)?, operand(1)?),
        Op::Arithmetic(Arithmetic::Subtract) => Term::Subtract(operand(0)?, operand(1)?),
        Op::Arithmetic(Arithmetic::Multiply) => Term::Multiply(operand(0)?, operand(1)?),
        Op::Memory(MemoryOp::Load(Number::Int(IntType { bits: 32, .. }))) => Term::Load(operand(0)?),
        _ => return None,
    })
}
