//! The inputs of a function or a scenario: their parts, and the rules that they must meet.

use super::draw::Syntax;
use super::rules::{Bounds, Demand, Part, Rule, RuleReader, Sum};
use crate::abi::{Direction, Formula, Parameter, Struct, ValueType, Wit};
use crate::expr::Type;
use crate::expr::check::Passed;
use crate::expr::tree::{Node, Op, Slot};

/// The longest string or bytes, and the longest list of anything else.
pub(crate) const LONGEST_TEXT: i128 = 1 << 20;
pub(crate) const LONGEST_LIST: i128 = 1 << 14;

pub(crate) struct Input {
    pub slot: Slot,
    pub part: usize,
    /// The type that a signature or `given` gave it.
    pub declared: Option<ValueType>,
    pub passed: Passed,
}

#[derive(Default)]
pub(crate) struct Inputs {
    pub all: Vec<Input>,
    /// Their positions, with integers after what they may measure, and those that are computed from others last.
    pub order: Vec<usize>,
    pub parts: Vec<Part>,
    /// By part.
    pub bounds: Vec<Bounds>,
    pub rules: Vec<Rule>,
    /// Set for the result of an import, with how many parameters it has. Its handles are made, and its lengths see those.
    pub answers: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Within {
    is_in_list: bool,
    is_json: bool,
}

/// In the order of its shape's parts.
fn declared_parts(ty: &ValueType) -> Vec<ValueType> {
    match ty {
        ValueType::Sized(run, _) => declared_parts(run),
        ValueType::Option(inner, _) if matches!(inner.ty(), Type::Option(_)) => {
            inner.carried().into_iter().flat_map(declared_parts).collect()
        }
        // The shape of an entry is a pair, whose parts are those of a struct.
        ValueType::Map(value) => {
            let members = vec![("key".into(), ValueType::String), ("value".into(), (**value).clone())];
            vec![ValueType::Struct(Struct::new(String::new(), members, 4).into())]
        }
        other => other.parts().into_iter().cloned().collect(),
    }
}

impl Inputs {
    pub(crate) fn declare(&mut self, slot: Slot, ty: &Wit) {
        let part = self.add_part(ty, None, Within::default());
        self.push(Input { slot, part, declared: None, passed: Passed::Value });
    }

    pub(crate) fn declare_core(&mut self, slot: Slot, parameter: &Parameter, address_bits: u32) {
        // Of what the callee is to write, only the length is drawn.
        let drawn = match (&parameter.ty, parameter.direction) {
            (ValueType::PointerTo(_), Direction::Out) => ValueType::Any,
            (ValueType::Sized(_, length), Direction::Out) => ValueType::Sized(ValueType::Bytes.into(), length.clone()),
            (_, Direction::Out) => ValueType::Bytes,
            (ty, _) => ty.clone(),
        };
        let part =
            self.add_part(&drawn.shape(address_bits, parameter.is_given_away()), Some(&drawn), Within::default());
        self.push(Input { slot, part, declared: Some(parameter.ty.clone()), passed: parameter.passed() });
    }

    /// The parts that are bytes or a string, and in no list.
    pub(crate) fn texts(&self) -> impl Iterator<Item = usize> {
        let is_text = |part: &Part| {
            !part.is_in_list
                && matches!(part.ty.ty(), Type::Bytes | Type::String)
                && part.syntax.is_none_or(|it| it == Syntax::Path)
        };
        (0..self.parts.len()).filter(move |&part| is_text(&self.parts[part]))
    }

    /// The part that is the only input, if that is bytes or a string.
    pub(crate) fn only_text(&self) -> Option<usize> {
        self.texts().next().filter(|&part| matches!(&self.all[..], [only] if only.part == part))
    }

    fn push(&mut self, input: Input) {
        self.order.push(self.all.len());
        self.all.push(input);
    }

    fn add_part(&mut self, ty: &Wit, mut declared: Option<&ValueType>, mut within: Within) -> usize {
        while let Some(inner) = declared.and_then(ValueType::carried) {
            within.is_json |= matches!(declared, Some(ValueType::Json { .. }));
            declared = Some(inner);
        }
        let (index, is_sized) = (self.parts.len(), declared.is_some_and(ValueType::is_sized));
        let (input, is_in_list) = (self.all.len(), within.is_in_list);
        self.parts.push(Part {
            ty: ty.clone(),
            children: Vec::new(),
            input,
            is_in_list,
            declared: declared.cloned(),
            is_sized,
            factors: 0,
            syntax: None,
        });
        self.bounds.push(match (ty, declared) {
            (_, Some(ValueType::V128)) => (16, 16),
            (_, Some(&ValueType::Array(_, count))) => (count as i128, count as i128),
            (Wit::Int(int), _) => (int.min(), int.max()),
            (Wit::Char, _) => (0, u32::from(char::MAX).into()),
            (Wit::List(item), _) if **item != Wit::BYTE => (0, LONGEST_LIST),
            (Wit::Map(_), _) => (0, LONGEST_LIST),
            _ => (0, LONGEST_TEXT),
        });
        let demand = match (ty, declared) {
            (_, Some(ValueType::CString)) => Some(Demand::NoNul),
            // Its length is in bytes.
            (Wit::String, Some(ValueType::Sized(..))) => Some(Demand::Ascii),
            (Wit::F32 | Wit::F64, _) if within.is_json => Some(Demand::Finite),
            _ => None,
        };
        self.rules.extend(demand.map(|demand| Rule::About(index, demand)));

        within.is_in_list |= matches!(ty, Wit::List(_) | Wit::Map(_));
        let inner = declared.map_or(Vec::new(), declared_parts);
        let children =
            ty.parts().into_iter().enumerate().map(|(at, child)| self.add_part(child, inner.get(at), within));
        self.parts[index].children = children.collect();
        if matches!(ty, Wit::Record(_)) {
            self.mark_factors(self.parts[index].children.clone());
            self.mark_http(index);
        }
        index
    }

    /// Finds the integers that lengths use, among parts that stand beside each other.
    fn mark_factors(&mut self, siblings: Vec<usize>) {
        let reader = RuleReader { parts: &self.parts, bindings: siblings.iter().copied().enumerate().collect() };
        let lengths = siblings.iter().flat_map(|&part| &self.parts[part].declared).flat_map(ValueType::lengths);
        let integers = |length: &Node| -> Vec<usize> {
            let parts = length.walk().filter_map(|node| reader.part_of(node));
            parts.filter(|&part| matches!(self.parts[part].ty, Wit::Int(_))).collect()
        };
        for factors in lengths.filter_map(Formula::node).map(integers).collect::<Vec<_>>() {
            factors
                .iter()
                .for_each(|&part| self.parts[part].factors = self.parts[part].factors.max(factors.len() as u32));
        }
    }

    /// Every input must meet `required`. Now and then one is aimed at one of `wished` too.
    pub(crate) fn constrain<'n>(
        &mut self,
        required: impl Iterator<Item = &'n Node>,
        wished: impl Iterator<Item = &'n Node>,
    ) {
        self.mark_factors(self.all.iter().map(|input| input.part).collect());
        let bindings = self.all.iter().map(|input| (input.slot, input.part)).collect();
        let mut reader = RuleReader { parts: &self.parts, bindings };
        for rule in required.flat_map(|condition| reader.rules(condition, true)) {
            match &rule {
                // Plain bounds are applied once, here.
                Rule::NotPositive(Sum { terms, others, constant })
                    if let ([(part, coefficient, None)], []) = (&terms[..], &others[..]) =>
                {
                    narrow(&mut self.bounds[*part], *coefficient, constant.saturating_neg());
                }
                _ => self.rules.push(rule),
            }
        }
        let wishes: Vec<_> = wished.map(|wish| reader.rules(wish, true)).filter(|rules| !rules.is_empty()).collect();
        if !wishes.is_empty() {
            let unaimed = std::iter::repeat_with(Vec::new).take(7 * wishes.len());
            self.rules.push(Rule::OneOf(unaimed.chain(wishes).collect()));
        }
        let mut is_computed = vec![false; self.all.len()];
        self.mark_computed(&self.rules, &mut is_computed);
        let is_integer = |position: usize| matches!(self.parts[self.all[position].part].ty, Wit::Int(_));
        let is_sized = |position: usize| self.parts[self.all[position].part].is_sized;
        self.order.sort_by_key(|&position| (is_sized(position), is_computed[position], is_integer(position)));
    }

    fn mark_computed(&self, rules: &[Rule], is_computed: &mut [bool]) {
        for rule in rules {
            let (parts, sources): (Vec<usize>, Vec<&Node>) = match rule {
                Rule::OneOf(branches) | Rule::EachOneOf(_, branches) => {
                    branches.iter().for_each(|branch| self.mark_computed(branch, is_computed));
                    continue;
                }
                Rule::NotPositive(sum) => {
                    // It is easy to make a size fit a product, and hard to find factors for a size.
                    for &(part, ..) in
                        sum.terms.iter().filter(|_| sum.terms.iter().any(|(.., factor)| factor.is_some()))
                    {
                        is_computed[self.parts[part].input] |= !matches!(self.parts[part].ty, Wit::Int(_));
                    }
                    (sum.terms.iter().map(|term| term.0).collect(), sum.others.iter().map(|(_, node)| node).collect())
                }
                Rule::About(
                    part,
                    Demand::Equal(node)
                    | Demand::Among(node)
                    | Demand::Congruent(node, _)
                    | Demand::StartsWith(node)
                    | Demand::EndsWith(node)
                    | Demand::Contains(node),
                ) => (vec![*part], vec![node]),
                Rule::About(..) => continue,
            };
            for position in parts.into_iter().map(|part| self.parts[part].input) {
                let is_other =
                    |slot| slot != self.all[position].slot && self.all.iter().any(|input| input.slot == slot);
                let mut nodes = sources.iter().flat_map(|source| source.walk());
                is_computed[position] |= nodes.any(|node| matches!(node.op, Op::Variable(slot) if is_other(slot)));
            }
        }
    }
}

/// Applies `coefficient * x <= limit`, and gives whether that changed anything. A rule that would leave
/// no value is ignored, so that the test of the input names the condition that it came from.
pub(crate) fn narrow(bounds: &mut Bounds, coefficient: i128, limit: i128) -> bool {
    let (low, high) = *bounds;
    let narrowed = match coefficient.signum() {
        1 => (low, high.min(limit.div_euclid(coefficient))),
        -1 => (low.max(limit.div_euclid(coefficient.saturating_neg()).saturating_neg()), high),
        _ => *bounds,
    };
    narrowed.0 <= narrowed.1 && std::mem::replace(bounds, narrowed) != narrowed
}
