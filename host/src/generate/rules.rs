//! Reads conditions as rules that a generator can follow. A rule only aims the generator: the evaluator
//! still tests every input, so a condition that gives no rule is met by trying again.

use crate::abi::{ValueType, Wit};
use crate::expr::builtin::Builtin;
use crate::expr::syntax::{Arithmetic, Comparison, Unary};
use crate::expr::tree::{Comprehension, MemoryOp, Node, Op, Slot};
use crate::expr::{Type, Value};
use regex_syntax::hir::Hir;
use std::sync::Arc;

/// The least and the greatest value of an integer, or size of a collection.
pub(crate) type Bounds = (i128, i128);

/// An input, or something inside one: a field, a payload, or every item of a list.
pub(crate) struct Part {
    pub ty: Wit,
    /// As `Wit::parts` orders them.
    pub children: Vec<usize>,
    /// The position of the input that holds it.
    pub input: usize,
    pub is_in_list: bool,
    /// The core type that it is of, without what only says how it is passed.
    pub declared: Option<ValueType>,
    /// It, or a part of it, has a length that sees the values beside it.
    pub is_sized: bool,
    /// For an integer in such a length, how many there are in it.
    pub factors: u32,
    /// What HTTP allows there, for a part of a message.
    pub syntax: Option<super::draw::Syntax>,
}

pub(crate) enum Rule {
    OneOf(Vec<Vec<Rule>>),
    /// A choice that each item of a list, which is this part, makes for itself.
    EachOneOf(usize, Vec<Vec<Rule>>),
    NotPositive(Sum),
    About(usize, Demand),
}

#[derive(Clone, Default)]
pub(crate) struct Sum {
    /// Each part with its coefficient, and an expression that multiplies that.
    pub terms: Vec<(usize, i128, Option<Node>)>,
    /// The expressions that are no part, with their coefficients.
    pub others: Vec<(i128, Node)>,
    pub constant: i128,
}

pub(crate) enum Demand {
    Equal(Node),
    Among(Node),
    /// The modulus, and the remainder.
    Congruent(Node, i128),
    /// For a double.
    Compared(Comparison, Node),
    Finite,
    Truth(bool),
    /// Whether it is of this case.
    Case(Arc<str>, bool),
    Null(bool),
    Pattern(Hir),
    StartsWith(Node),
    EndsWith(Node),
    Contains(Node),
    ItemAt(usize, Node),
    /// A key of a map, and its value.
    Entry(Node, Node),
    Ascii,
    Utf8,
    NoNul,
    Sorted,
    Unique,
}

pub(super) struct RuleReader<'a> {
    pub parts: &'a [Part],
    /// The part that each variable stands for.
    pub bindings: Vec<(Slot, usize)>,
}

fn integer(n: i128, like: &Node) -> Node {
    Node { op: Op::Constant(Value::Int(n)), operands: Vec::new(), ty: Type::Int, span: like.span.clone() }
}

fn constant_of(node: &Node) -> Option<i128> {
    if let Op::Constant(Value::Int(n)) = node.op { Some(n) } else { None }
}

fn negated(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Equal => Comparison::NotEqual,
        Comparison::NotEqual => Comparison::Equal,
        Comparison::Less => Comparison::GreaterOrEqual,
        Comparison::LessOrEqual => Comparison::Greater,
        Comparison::Greater => Comparison::LessOrEqual,
        Comparison::GreaterOrEqual => Comparison::Less,
    }
}

fn mirrored(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        same => same,
    }
}

impl RuleReader<'_> {
    /// What follows from `node` being `truth`.
    pub(super) fn rules(&mut self, node: &Node, truth: bool) -> Vec<Rule> {
        match (&node.op, &node.operands[..], truth) {
            (Op::Predicate(_), [body], _) => self.rules(body, truth),
            (Op::Unary(Unary::Not), [operand], _) => self.rules(operand, !truth),
            (Op::And, all, true) | (Op::Or, all, false) => all.iter().flat_map(|one| self.rules(one, truth)).collect(),
            (Op::And | Op::Or, any, _) => vec![Rule::OneOf(any.iter().map(|one| self.rules(one, truth)).collect())],
            (Op::Implies, [a, b], true) => {
                vec![Rule::OneOf(vec![self.rules(a, false), self.both((a, true), (b, true))])]
            }
            (Op::Implies, [a, b], false) => self.both((a, true), (b, false)),
            (Op::Conditional, [test, a, b], _) => {
                vec![Rule::OneOf(vec![self.both((test, true), (a, truth)), self.both((test, false), (b, truth))])]
            }
            (Op::Comprehension(kind, slot, _), [collection, body], _)
                if *kind == if truth { Comprehension::All } else { Comprehension::Exists } =>
            {
                let Some(item) = self.item_of(collection) else { return self.readable(collection) };
                self.bindings.push((*slot, item));
                let rules = self.rules(body, truth);
                self.bindings.pop();
                let for_each =
                    |rule| if let Rule::OneOf(branches) = rule { Rule::EachOneOf(item, branches) } else { rule };
                rules.into_iter().map(for_each).collect()
            }
            (Op::Compare(comparison), [left, right], _) => {
                let mut rules = self.readable(node);
                // NaN makes a comparison and its opposite both false.
                if truth || (left.ty != Type::Double && right.ty != Type::Double) {
                    rules.extend(self.comparison(if truth { *comparison } else { negated(*comparison) }, left, right));
                }
                rules
            }
            _ => self.readable(node).into_iter().chain(self.test(node, truth).into_iter().flatten()).collect(),
        }
    }

    fn both(&mut self, a: (&Node, bool), b: (&Node, bool)) -> Vec<Rule> {
        [a, b].into_iter().flat_map(|(node, truth)| self.rules(node, truth)).collect()
    }

    pub(super) fn part_of(&self, node: &Node) -> Option<usize> {
        let inner = |whole: &Node| self.part_of(whole).map(|part| &self.parts[part]);
        match (&node.op, &node.operands[..]) {
            (Op::Variable(slot), _) => self.bindings.iter().rfind(|(own, _)| own == slot).map(|(_, part)| *part),
            (Op::Unwrap, [option]) => {
                inner(option).filter(|part| matches!(part.ty, Wit::Option(_)))?.children.first().copied()
            }
            (Op::Member, [whole, Node { op: Op::Constant(Value::String(name)), .. }]) => {
                let whole = inner(whole)?;
                let position = match &whole.ty {
                    Wit::Record(fields) => fields.iter().position(|(field, _)| field == name),
                    Wit::Variant(cases) | Wit::Result(cases) => {
                        cases.iter().filter(|(_, payload)| payload.is_some()).position(|(case, _)| case == name)
                    }
                    _ => None,
                };
                Some(whole.children[position?])
            }
            (Op::Index, [tuple, index]) => {
                let tuple = inner(tuple).filter(|part| matches!(part.ty, Wit::Tuple(_)))?;
                tuple.children.get(usize::try_from(constant_of(index)?).ok()?).copied()
            }
            _ => None,
        }
    }

    fn item_of(&self, collection: &Node) -> Option<usize> {
        let part = &self.parts[self.part_of(collection)?];
        matches!(part.ty, Wit::List(_)).then(|| part.children[0])
    }

    /// A condition that is no comparison.
    fn test(&self, node: &Node, truth: bool) -> Option<Vec<Rule>> {
        if let Some(part) = self.part_of(node) {
            return Some(vec![Rule::About(part, Demand::Truth(truth))]);
        }
        let (subject, rest) = node.operands.split_first()?;
        let demand = match (&node.op, rest, truth) {
            (Op::Has { is_field: false }, [Node { op: Op::Constant(Value::String(case)), .. }], _) => {
                Demand::Case(case.clone(), truth)
            }
            (Op::Has { is_field: true }, ..) => {
                let field = self.part_of(&Node { op: Op::Member, ..node.clone() })?;
                return Some(vec![Rule::About(field, Demand::Null(!truth))]);
            }
            (Op::Builtin(parity @ (Builtin::Even | Builtin::Odd)), ..) => {
                Demand::Congruent(integer(2, node), ((*parity == Builtin::Odd) == truth).into())
            }
            (.., false) => return None,
            (Op::In, [Node { op: Op::Builtin(Builtin::Range), operands: ends, .. }], _) => {
                let bounds = [self.not_above(&ends[0], subject, 0), self.not_above(subject, &ends[1], 1)];
                return Some(bounds.into_iter().flatten().collect());
            }
            (Op::In, [collection], _) if self.part_of(subject).is_none() => {
                return Some(vec![Rule::About(self.part_of(collection)?, Demand::Contains(subject.clone()))]);
            }
            (Op::In, [collection], _) => Demand::Among(collection.clone()),
            (Op::Builtin(Builtin::Subset), [all], _) => {
                return Some(vec![Rule::About(self.item_of(subject)?, Demand::Among(all.clone()))]);
            }
            (Op::Matches(Some(pattern)), ..) => Demand::Pattern(pattern.syntax()?),
            (Op::Builtin(Builtin::StartsWith), [start], _) => Demand::StartsWith(start.clone()),
            (Op::Builtin(Builtin::EndsWith), [end], _) => Demand::EndsWith(end.clone()),
            (Op::Builtin(Builtin::Contains), [piece], _) => Demand::Contains(piece.clone()),
            (Op::Builtin(Builtin::Finite), ..) => Demand::Finite,
            (Op::Builtin(Builtin::Ascii), ..) => Demand::Ascii,
            (Op::Builtin(Builtin::Utf8), ..) => Demand::Utf8,
            (Op::Builtin(Builtin::Sorted), ..) => Demand::Sorted,
            (Op::Builtin(Builtin::Unique), ..) => Demand::Unique,
            _ => return None,
        };
        let sized = || self.measure_of(subject).filter(|_| matches!(demand, Demand::Congruent(..)));
        Some(vec![Rule::About(self.part_of(subject).or_else(sized)?, demand)])
    }

    fn comparison(&self, comparison: Comparison, left: &Node, right: &Node) -> Vec<Rule> {
        let mut rules = self.one_sided(comparison, left, right).unwrap_or_default();
        rules.extend(self.one_sided(mirrored(comparison), right, left).into_iter().flatten());
        if [left, right].iter().all(|side| matches!(side.ty, Type::Int | Type::Char)) {
            let sides: &[_] = match comparison {
                Comparison::Less => &[(left, right, 1)],
                Comparison::LessOrEqual => &[(left, right, 0)],
                Comparison::Greater => &[(right, left, 1)],
                Comparison::GreaterOrEqual => &[(right, left, 0)],
                Comparison::Equal => &[(left, right, 0), (right, left, 0)],
                Comparison::NotEqual => &[],
            };
            rules.extend(sides.iter().filter_map(|(lesser, greater, gap)| self.not_above(lesser, greater, *gap)));
        }
        rules
    }

    /// What a comparison says of its left side, apart from the bounds of integers.
    fn one_sided(&self, comparison: Comparison, subject: &Node, other: &Node) -> Option<Vec<Rule>> {
        let about = |node, demand| Some(vec![Rule::About(self.part_of(node)?, demand)]);
        let is_equal = comparison == Comparison::Equal;
        match (&subject.op, &subject.operands[..]) {
            (Op::Builtin(Builtin::Abs), [inner])
                if matches!(comparison, Comparison::Less | Comparison::LessOrEqual) =>
            {
                let negative = Node { op: Op::Unary(Unary::Negate), operands: vec![other.clone()], ..other.clone() };
                let mut rules = self.comparison(comparison, inner, other);
                rules.extend(self.comparison(mirrored(comparison), inner, &negative));
                return Some(rules);
            }
            (Op::Arithmetic(Arithmetic::Remainder), [inner, modulus]) if is_equal => {
                return Some(vec![Rule::About(
                    self.measure_of(inner)?,
                    Demand::Congruent(modulus.clone(), constant_of(other)?),
                )]);
            }
            (Op::Arithmetic(Arithmetic::BitAnd), [inner, mask]) if is_equal => {
                let modulus = constant_of(mask)?.checked_add(1).filter(|modulus| modulus.count_ones() == 1)?;
                return about(inner, Demand::Congruent(integer(modulus, mask), constant_of(other)?));
            }
            (Op::Builtin(Builtin::Slice), [whole, start, _]) if is_equal && constant_of(start) == Some(0) => {
                return about(whole, Demand::StartsWith(other.clone()));
            }
            (Op::Index, [whole, index]) if is_equal && self.item_of(whole).is_some() => {
                return about(whole, Demand::ItemAt(constant_of(index)?.try_into().ok()?, other.clone()));
            }
            (Op::Index, [whole, key]) if is_equal && matches!(whole.ty, Type::Map(..)) => {
                return about(whole, Demand::Entry(key.clone(), other.clone()));
            }
            _ => {}
        }
        let part = &self.parts[self.part_of(subject)?];
        match (&part.ty, &other.op) {
            (Wit::Option(_), Op::Constant(Value::Null)) => about(subject, Demand::Null(is_equal)),
            (Wit::Option(_), _) if is_equal => {
                let among = Node { op: Op::List, operands: vec![other.clone()], ..other.clone() };
                let inner = Rule::About(part.children[0], Demand::Among(among));
                Some(about(subject, Demand::Null(false))?.into_iter().chain([inner]).collect())
            }
            (Wit::F32 | Wit::F64, _) => about(subject, Demand::Compared(comparison, other.clone())),
            (Wit::Int(_) | Wit::Char, _) => None,
            _ if is_equal && subject.ty == other.ty => about(subject, Demand::Equal(other.clone())),
            (Wit::Enum(_), Op::Constant(Value::String(case))) => about(subject, Demand::Case(case.clone(), is_equal)),
            _ => None,
        }
    }

    /// `lesser + gap <= greater`.
    fn not_above(&self, lesser: &Node, greater: &Node, gap: i128) -> Option<Rule> {
        let mut sum = Sum { constant: gap, ..Sum::default() };
        self.add(&mut sum, 1, lesser)?;
        self.add(&mut sum, -1, greater)?;
        (!sum.terms.is_empty()).then_some(Rule::NotPositive(sum))
    }

    /// The part whose bounds are those of this integer.
    fn measure_of(&self, node: &Node) -> Option<usize> {
        let of_type = |node, test: fn(&Wit) -> bool| self.part_of(node).filter(|&part| test(&self.parts[part].ty));
        match (&node.op, &node.operands[..]) {
            (Op::Builtin(Builtin::Size), [whole]) => of_type(whole, |ty| matches!(ty, Wit::String | Wit::List(_))),
            _ => of_type(node, |ty| matches!(ty, Wit::Int(_) | Wit::Char)),
        }
    }

    fn add(&self, sum: &mut Sum, scale: i128, node: &Node) -> Option<()> {
        if let Some(part) = self.measure_of(node) {
            sum.terms.push((part, scale, None));
            return Some(());
        }
        match (&node.op, &node.operands[..]) {
            (Op::Constant(Value::Int(n)), _) => sum.constant = sum.constant.checked_add(n.checked_mul(scale)?)?,
            (Op::Predicate(_), [body]) => self.add(sum, scale, body)?,
            (Op::Unary(Unary::Negate), [operand]) => self.add(sum, scale.checked_neg()?, operand)?,
            (Op::Arithmetic(operator @ (Arithmetic::Add | Arithmetic::Subtract)), [a, b]) => {
                self.add(sum, scale, a)?;
                self.add(sum, if *operator == Arithmetic::Add { scale } else { scale.checked_neg()? }, b)?;
            }
            (Op::Arithmetic(Arithmetic::Multiply), [a, b]) => {
                let (factor, last) = if self.measure_of(a) > self.measure_of(b) { (b, a) } else { (a, b) };
                match (constant_of(a), constant_of(b), self.measure_of(last)) {
                    (Some(n), ..) => self.add(sum, scale.checked_mul(n)?, b)?,
                    (_, Some(n), _) => self.add(sum, scale.checked_mul(n)?, a)?,
                    (.., Some(part)) => sum.terms.push((part, scale, Some(factor.clone()))),
                    _ => sum.others.push((scale, node.clone())),
                }
            }
            _ => sum.others.push((scale, node.clone())),
        }
        Some(())
    }

    /// A condition has a value only if the memory that it reads is there.
    fn readable(&self, node: &Node) -> Vec<Rule> {
        let always_evaluated = match node.op {
            Op::And | Op::Or | Op::Implies | Op::Conditional | Op::Comprehension(..) => &node.operands[..1],
            _ => &node.operands[..],
        };
        let mut rules: Vec<_> = always_evaluated.iter().flat_map(|operand| self.readable(operand)).collect();
        let length = match (&node.op, &node.operands[..]) {
            (Op::Memory(MemoryOp::Bytes | MemoryOp::String | MemoryOp::Utf16), [_, length]) => length.clone(),
            (Op::Memory(MemoryOp::Load(number)), [_]) => integer(number.bytes() as i128, node),
            _ => return rules,
        };
        let operands = vec![node.operands[0].clone(), length];
        let end = Node { op: Op::Arithmetic(Arithmetic::Add), operands, ..integer(0, node) };
        rules.extend(self.not_above(&end, &Node { op: Op::Memory(MemoryOp::Size), ..integer(0, node) }, 0));
        rules
    }
}
