//! The evaluator: the one definition of what an expression means.

mod arithmetic;
mod builtin;
mod command;
mod integers;
mod items;
mod machine;
pub(crate) mod memory;
mod reason;
mod step;
mod text;
pub(crate) mod weight;
mod work;

pub(crate) use command::CommandInput;
pub(crate) use integers::plain_truth;
pub(crate) use machine::{Argument, Backtrace, Call, EntryCall, Host, Machine, NoGuest, Retained, Stop, Trap};
pub(crate) use reason::Reason;
pub(crate) use step::Flow;

use super::builtin::Builtin;
use super::pattern::compile_pattern;
use super::syntax::Comparison;
use super::tree::{Comprehension, Expected, Node, Op, Slot};
use super::{TrapKind, Value, json};
use crate::diagnostic::Span;
use crate::limits::{Limit, LimitReached, VALUE_BYTES, VALUE_ITEMS};
use crate::units::size_text;
use items::Items;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use weight::Weight;

pub(crate) struct Evaluator<'a> {
    machine: &'a mut dyn Machine,
    slots: &'a mut [Value],
    /// What it has done since it last told the machine.
    work: u64,
    /// How many `expect` steps that could have failed have held.
    pub expectations_held: u64,
    /// The innermost step that began last.
    pub step: Option<Span>,
    /// Given the value of each step that is only an expression.
    pub show: &'a dyn Fn(&Value),
}

/// What an operation on values can say instead of a result. It does not know where it was written.
pub(crate) enum Refusal {
    NoValue(String),
    TooLarge(String),
}

impl<S: Into<String>> From<S> for Refusal {
    fn from(why: S) -> Refusal {
        Refusal::NoValue(why.into())
    }
}

impl Refusal {
    pub(crate) fn at(self, span: &Span) -> Stop {
        match self {
            Refusal::NoValue(why) => Stop::no_value(span, why),
            Refusal::TooLarge(limit) => {
                let message = format!("the value of `{}` would pass the limit of {limit}", span.one_line());
                LimitReached(Limit::Value, message).into()
            }
        }
    }

    /// Only an empty list or map, whose items have no settled type, lets such values past the checker.
    fn mistyped() -> Refusal {
        "these values have the wrong types".into()
    }
}

fn within_bytes(length: usize) -> Result<usize, Refusal> {
    if length <= VALUE_BYTES { Ok(length) } else { Err(Refusal::TooLarge(size_text(VALUE_BYTES as u64))) }
}

fn within_items(length: usize) -> Result<usize, Refusal> {
    if length <= VALUE_ITEMS { Ok(length) } else { Err(Refusal::TooLarge(format!("{VALUE_ITEMS} items"))) }
}

impl Comparison {
    #[inline]
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }

    fn holds(self, left: &Value, right: &Value) -> bool {
        match self {
            Comparison::Equal => left.equals(right),
            Comparison::NotEqual => !left.equals(right),
            _ => left.compare(right).is_some_and(|order| self.accepts(order)),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(machine: &'a mut dyn Machine, slots: &'a mut [Value]) -> Evaluator<'a> {
        Evaluator { machine, slots, work: 0, expectations_held: 0, step: None, show: &|_| {} }
    }

    pub(crate) fn value(&mut self, node: &Node) -> Result<Value, Stop> {
        let operands = &node.operands[..];
        self.work += 1;
        match &node.op {
            Op::Constant(value) => Ok(value.clone()),
            Op::Variable(slot) => present(self.slots[*slot].clone()),
            Op::Compare(comparison) => {
                Ok(Value::Bool(comparison.holds(&self.read(&operands[0])?, &self.read(&operands[1])?)))
            }
            Op::Arithmetic(operator) => {
                let (left, right) = (self.read(&operands[0])?, self.read(&operands[1])?);
                arithmetic::binary(*operator, &left, &right).map_err(|refusal| refusal.at(&node.span))
            }
            Op::And => Ok(Value::Bool(!self.any_is(false, operands)?)),
            Op::Or => Ok(Value::Bool(self.any_is(true, operands)?)),
            Op::Implies => Ok(Value::Bool(!self.truth(&operands[0])? || self.truth(&operands[1])?)),
            Op::Conditional => {
                let branch = if self.truth(&operands[0])? { 1 } else { 2 };
                self.value(&operands[branch])
            }
            Op::Predicate(_) => self.value(&operands[0]).map_err(|stop| reason::seen_from(node, stop)),
            Op::Bind(slot) => {
                self.slots[*slot] = self.value(&operands[0])?;
                self.value(&operands[1])
            }
            Op::Comprehension(kind, slot, _) => self.comprehension(*kind, *slot, node),
            Op::In => {
                let item = self.read(&operands[0])?;
                Ok(Value::Bool(self.searched(&operands[1])?.holds(&item)))
            }
            Op::Call(_) | Op::PureCall(_) | Op::Start(_) => self.call(node, None),
            Op::CallEntry(_) => present(self.call(node, None)?),
            Op::List => self.parts(node).map(Value::list),
            Op::Map => build_map(&self.parts(node)?).map_err(|refusal| refusal.at(&node.span)),
            Op::Any(import) => self.machine.any(*import, self.slots, &node.span),
            _ => {
                let values = self.values(operands)?;
                self.pay_for_operands(node, &values)?;
                let result = present(self.apply(node, &values)?)?;
                self.pay_for_result(node, &result).map(|()| result)
            }
        }
    }

    fn values(&mut self, nodes: &[Node]) -> Result<Vec<Value>, Stop> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    /// The values of what a list or a map is written with.
    fn parts(&mut self, collection: &Node) -> Result<Vec<Value>, Stop> {
        let mut weight = Weight::default();
        let part = |node| {
            let value = self.value(node)?;
            weight.add(&value).map(|()| value).map_err(|refusal| refusal.at(&collection.span))
        };
        collection.operands.iter().map(part).collect()
    }

    /// The operations that take the values of all their operands.
    fn apply(&mut self, node: &Node, values: &[Value]) -> Result<Value, Stop> {
        let applied = match (&node.op, values) {
            (Op::State(index), _) => {
                let mut current = Value::Nothing;
                self.machine.with_state(*index, &mut |value| current = value.clone());
                Ok(current)
            }
            (Op::Global(index), _) => Ok(self.machine.global(*index)),
            (Op::IsRunning(callee), _) => Ok(Value::Bool(self.machine.host().outer(*callee, None).is_some())),
            (Op::Outer(callee, slot), _) => {
                self.machine.host().outer(*callee, Some(*slot)).ok_or("that export is not running".into())
            }
            (Op::Output(stream), _) => Ok(Value::Bytes(self.machine.host().output(*stream))),
            (Op::Unary(operator), [operand]) => arithmetic::unary(*operator, operand),
            (Op::Index, [collection, index]) => items::index(collection, index),
            (Op::Member, [whole, name]) => {
                items::index(whole, name).map_err(|_| format!("{} is not of the case {name}", whole.brief()).into())
            }
            (Op::Has { is_field: true }, [record, name]) => {
                Ok(Value::Bool(items::index(record, name).is_ok_and(|field| !matches!(field, Value::Null))))
            }
            (Op::Has { .. }, [variant, Value::String(name)]) => {
                Ok(Value::Bool(variant.as_case().is_some_and(|(case, _)| case == name)))
            }
            (Op::Unwrap, [Value::Null]) => Err(format!("`{}` is null", node.span.one_line()).into()),
            (Op::Unwrap, [some]) => Ok(some.clone()),
            (Op::Address, [Value::Handle(handle)]) => Ok(Value::Int(handle.address.into())),
            (Op::Address, [address]) => Ok(address.clone()),
            (Op::ParseJson, [text]) if let Some(text) = text.as_bytes() => json::parse(text),
            (Op::PrintJson, [value]) => json::of(value).map(|json| Value::String(json.to_string().into())),
            (Op::Drop, [handle]) => return self.machine.drop_handle(handle, &node.span).map(|()| Value::Nothing),
            (Op::New(resource), _) => Ok(self.machine.host().new_handle(resource)),
            (Op::Answer(stub), [answer]) => {
                self.machine.host().queue_answer(stub, answer.clone())?;
                Ok(Value::Nothing)
            }
            (Op::Builtin(Builtin::Sum), _) if node.ty == super::Type::Double => {
                builtin::sum(&values[0], Value::Double(0.0))
            }
            (Op::Builtin(function), _) => builtin::apply(*function, values),
            (Op::Matches(compiled), [subject, Value::String(pattern)]) if let Some(text) = subject.as_bytes() => {
                match compiled {
                    Some(compiled) => Ok(Value::Bool(compiled.is_match(text))),
                    None => compile_pattern(pattern, matches!(subject, Value::Bytes(_)))
                        .map(|compiled| Value::Bool(compiled.is_match(text)))
                        .map_err(Refusal::from),
                }
            }
            (Op::Memory(op), _) => return memory::apply(self.machine, *op, values, &node.span),
            (Op::File(folder), [Value::String(name)]) => read_file(folder, name),
            _ => Err(Refusal::mistyped()),
        };
        applied.map_err(|refusal| refusal.at(&node.span))
    }

    /// For an `old`, which fails only the clauses that go on to read it.
    pub(crate) fn value_or_missing(&mut self, node: &Node) -> Result<Value, Stop> {
        match self.value(node) {
            Err(Stop::NoValue(reason)) => Ok(Value::Missing(reason)),
            other => other,
        }
    }

    /// For a condition on a generated value, which is not met if it has no value.
    pub(crate) fn is_met(&mut self, node: &Node) -> Result<bool, Stop> {
        match self.truth(node) {
            Err(Stop::NoValue(_)) => Ok(false),
            other => other,
        }
    }

    pub(crate) fn truth(&mut self, node: &Node) -> Result<bool, Stop> {
        if matches!(node.op, Op::Compare(_))
            && let Some(truth) = plain_truth(node, self.slots)
        {
            return Ok(truth);
        }
        match self.value(node)? {
            Value::Bool(truth) => Ok(truth),
            _ => Err(Refusal::mistyped().at(&node.span)),
        }
    }

    fn integer(&mut self, node: &Node) -> Result<i128, Stop> {
        match self.value(node)? {
            Value::Int(n) => Ok(n),
            _ => Err(Refusal::mistyped().at(&node.span)),
        }
    }

    fn any_is(&mut self, wanted: bool, operands: &[Node]) -> Result<bool, Stop> {
        for operand in operands {
            if self.truth(operand)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A range is walked without being built, so its length has no limit.
    fn items(&mut self, collection: &Node) -> Result<Items, Stop> {
        if let (Op::Builtin(Builtin::Range), [start, end]) = (&collection.op, &collection.operands[..]) {
            return Ok(Items::Range(self.integer(start)?..self.integer(end)?));
        }
        Items::of(&self.value(collection)?).map_err(|refusal| refusal.at(&collection.span))
    }

    /// One turn of a loop.
    fn bind(&mut self, slot: Slot, item: Value) -> Result<(), Stop> {
        self.slots[slot] = item;
        self.spend(1)
    }

    fn comprehension(&mut self, kind: Comprehension, slot: Slot, node: &Node) -> Result<Value, Stop> {
        let (test, mapping) = match (kind, &node.operands[1..]) {
            (Comprehension::Map, [mapping]) => (None, Some(mapping)),
            (_, bodies) => (bodies.first(), bodies.get(1)),
        };
        let (mut kept, mut weight, mut count) = (Vec::new(), Weight::default(), 0u64);
        for item in self.items(&node.operands[0])? {
            self.bind(slot, item)?;
            let passes = test.map_or(Ok(true), |test| self.truth(test))?;
            match kind {
                Comprehension::All if !passes => return Ok(Value::Bool(false)),
                Comprehension::Exists if passes => return Ok(Value::Bool(true)),
                Comprehension::Map | Comprehension::Filter if passes => {
                    let item = match mapping {
                        Some(mapping) => self.value(mapping)?,
                        None => self.slots[slot].clone(),
                    };
                    within_items(kept.len() + 1).and(weight.add(&item)).map_err(|refusal| refusal.at(&node.span))?;
                    kept.push(item);
                }
                _ => count += u64::from(passes),
            }
        }
        Ok(match kind {
            Comprehension::All => Value::Bool(true),
            Comprehension::Exists => Value::Bool(false),
            Comprehension::ExistsOne => Value::Bool(count == 1),
            Comprehension::Map | Comprehension::Filter => Value::list(kept),
        })
    }

    fn arguments(&mut self, call: &Node) -> Result<Vec<Argument>, Stop> {
        let argument = |operand: &Node| match (&operand.op, &operand.operands[..]) {
            (Op::At, [address]) => Ok(Argument::At(self.integer(address)?, 0)),
            (Op::At, [address, length]) => Ok(Argument::At(self.integer(address)?, self.integer(length)?)),
            _ => self.value(operand).map(Argument::Value),
        };
        call.operands.iter().map(argument).collect()
    }

    fn call(&mut self, node: &Node, expected: Option<&Expected>) -> Result<Value, Stop> {
        let arguments = self.arguments(node)?;
        self.call_with(node, &arguments, expected)
    }

    fn call_with(&mut self, node: &Node, arguments: &[Argument], expected: Option<&Expected>) -> Result<Value, Stop> {
        match (&node.op, arguments) {
            (Op::CallEntry(table), [Argument::Value(Value::Int(index)), arguments @ ..]) => {
                return self.machine.call_entry(EntryCall {
                    table,
                    index: *index,
                    arguments,
                    expected,
                    span: &node.span,
                });
            }
            (Op::Start(_), [Argument::Value(input)]) => return self.start_with(node, input, expected),
            _ => {}
        }
        let (Op::Call(callee) | Op::PureCall(callee) | Op::Start(callee)) = node.op else {
            return Err(Refusal::mistyped().at(&node.span));
        };
        let is_pure = matches!(node.op, Op::PureCall(_));
        let outcome = self.machine.call(Call {
            callee,
            arguments,
            is_pure,
            expected,
            span: &node.span,
            step: self.step.as_ref(),
        });
        match (&node.op, outcome) {
            // A component's command can also fail by returning an error.
            (Op::Start(_), Ok(result)) => {
                Ok(Value::Int(result.as_case().is_some_and(|(case, _)| &**case == "err").into()))
            }
            (Op::Start(_), Err(Stop::Trap(trap))) if trap.kind == TrapKind::Exit => {
                trap.status.map(|status| Value::Int(status.into())).ok_or(Stop::Trap(trap))
            }
            (_, Err(Stop::Trap(trap))) if is_pure => {
                Err(Stop::no_value(&node.span, format!("the call trapped: {}", trap.kind)))
            }
            (_, outcome) => outcome.and_then(present),
        }
    }
}

fn present(value: Value) -> Result<Value, Stop> {
    match value {
        Value::Missing(reason) => Err(Stop::NoValue(reason)),
        value => Ok(value),
    }
}

fn build_map(keys_and_values: &[Value]) -> Result<Value, Refusal> {
    let mut entries = BTreeMap::new();
    for pair in keys_and_values.chunks(2) {
        if entries.insert(pair[0].key().ok_or_else(Refusal::mistyped)?, pair[1].clone()).is_some() {
            return Err(format!("the key {} is given twice", pair[0].brief()).into());
        }
    }
    Ok(Value::Map(Arc::new(entries)))
}

fn read_file(folder: &Path, name: &str) -> Result<Value, Refusal> {
    let unreadable = |error: std::io::Error| format!("cannot read `{name}`: {error}");
    let path = crate::confine::inside(folder, Path::new(name)).map_err(unreadable)?;
    within_bytes(path.metadata().map_err(unreadable)?.len().try_into().unwrap_or(usize::MAX))?;
    Ok(Value::Bytes(crate::limits::read(&path, VALUE_BYTES).map_err(unreadable)?.into()))
}
