//! The inputs of a function or a scenario: their parts, and the rules that they must meet.

use super::rules::{Bounds, Demand, Part, Rule, RuleReader, Sum};
use crate::abi::ValueType;
use crate::abi::Wit;
use crate::expr::tree::{Node, Op, Slot};

/// The longest string or bytes, and the longest list of anything else.
pub(super) const LONGEST_TEXT: i128 = 1 << 20;
const LONGEST_LIST: i128 = 1 << 14;

pub(super) struct Input {
    pub slot: Slot,
    pub part: usize,
    pub is_pointer: bool,
}

#[derive(Default)]
pub(super) struct Inputs {
    pub all: Vec<Input>,
    /// Their positions, with integers after what they may measure, and those that are computed from others last.
    pub order: Vec<usize>,
    pub parts: Vec<Part>,
    /// By part.
    pub bounds: Vec<Bounds>,
    pub rules: Vec<Rule>,
    /// No rule but the bounds is required.
    pub has_only_bounds: bool,
}

impl Inputs {
    /// `core` is the type that a signature gave it.
    pub(super) fn declare(&mut self, slot: Slot, ty: &Wit, core: Option<ValueType>) {
        let part = self.add_part(ty, false);
        match core {
            Some(ValueType::CString) => self.rules.push(Rule::About(part, Demand::NoNul)),
            Some(ValueType::V128) => self.bounds[part] = (16, 16),
            _ => {}
        }
        self.order.push(self.all.len());
        self.all.push(Input { slot, part, is_pointer: core == Some(ValueType::Pointer) });
    }

    fn add_part(&mut self, ty: &Wit, is_in_list: bool) -> usize {
        let index = self.parts.len();
        self.parts.push(Part { ty: ty.clone(), children: Vec::new(), input: self.all.len(), is_in_list });
        self.bounds.push(match ty {
            Wit::Int(int) => (int.min(), int.max()),
            Wit::Char => (0, u32::from(char::MAX).into()),
            Wit::List(item) if **item != Wit::BYTE => (0, LONGEST_LIST),
            _ => (0, LONGEST_TEXT),
        });
        let is_in_list = is_in_list || matches!(ty, Wit::List(_));
        self.parts[index].children = ty.parts().into_iter().map(|child| self.add_part(child, is_in_list)).collect();
        index
    }

    /// Every input must meet `required`. Now and then one is aimed at one of `wished` too.
    pub(super) fn constrain<'n>(
        &mut self,
        required: impl Iterator<Item = &'n Node>,
        wished: impl Iterator<Item = &'n Node>,
    ) {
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
        self.has_only_bounds = self.rules.is_empty();
        let wishes: Vec<_> = wished.map(|wish| reader.rules(wish, true)).filter(|rules| !rules.is_empty()).collect();
        if !wishes.is_empty() {
            let unaimed = std::iter::repeat_with(Vec::new).take(7 * wishes.len());
            self.rules.push(Rule::OneOf(unaimed.chain(wishes).collect()));
        }
        let mut is_computed = vec![false; self.all.len()];
        self.mark_computed(&self.rules, &mut is_computed);
        let is_integer = |position: usize| matches!(self.parts[self.all[position].part].ty, Wit::Int(_));
        self.order.sort_by_key(|&position| (is_computed[position], is_integer(position)));
    }

    fn mark_computed(&self, rules: &[Rule], is_computed: &mut [bool]) {
        for rule in rules {
            let (parts, sources): (Vec<usize>, Vec<&Node>) = match rule {
                Rule::OneOf(branches) | Rule::EachOneOf(_, branches) => {
                    branches.iter().for_each(|branch| self.mark_computed(branch, is_computed));
                    continue;
                }
                Rule::NotPositive(sum) => {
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
pub(super) fn narrow(bounds: &mut Bounds, coefficient: i128, limit: i128) -> bool {
    let (low, high) = *bounds;
    let narrowed = match coefficient.signum() {
        1 => (low, high.min(limit.div_euclid(coefficient))),
        -1 => (low.max(limit.div_euclid(coefficient.saturating_neg()).saturating_neg()), high),
        _ => *bounds,
    };
    narrowed.0 <= narrowed.1 && std::mem::replace(bounds, narrowed) != narrowed
}
