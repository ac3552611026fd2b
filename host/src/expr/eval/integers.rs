//! A short cut through the evaluator, for the many clauses that only compute with integers. It builds no
//! value and gives no reason: where it has no answer, the evaluator is asked.

use super::arithmetic;
use crate::expr::Value;
use crate::expr::syntax::Unary;
use crate::expr::tree::{Node, Op};

#[inline]
pub(crate) fn plain_truth(node: &Node, slots: &[Value]) -> Option<bool> {
    if matches!(node.op, Op::Compare(_)) { comparison(node, slots) } else { compound(node, slots) }
}

fn compound(node: &Node, slots: &[Value]) -> Option<bool> {
    let first_that_is = |decisive: bool| {
        for operand in &node.operands {
            if plain_truth(operand, slots)? == decisive {
                return Some(decisive);
            }
        }
        Some(!decisive)
    };
    match (&node.op, &node.operands[..]) {
        (Op::And | Op::Predicate(_), _) => first_that_is(false),
        (Op::Or, _) => first_that_is(true),
        (Op::Unary(Unary::Not), [operand]) => plain_truth(operand, slots).map(|truth| !truth),
        (Op::Implies, [premise, conclusion]) => Some(!plain_truth(premise, slots)? || plain_truth(conclusion, slots)?),
        _ => None,
    }
}

#[inline(always)]
fn comparison(node: &Node, slots: &[Value]) -> Option<bool> {
    let (Op::Compare(comparison), [left, right]) = (&node.op, &node.operands[..]) else { return None };
    Some(comparison.accepts(integer(left, slots)?.cmp(&integer(right, slots)?)))
}

#[inline(always)]
fn integer(node: &Node, slots: &[Value]) -> Option<i128> {
    let value = match &node.op {
        Op::Variable(slot) => &slots[*slot],
        Op::Constant(value) => value,
        _ => return computed(node, slots),
    };
    if let Value::Int(n) = value { Some(*n) } else { None }
}

#[inline(never)]
fn computed(node: &Node, slots: &[Value]) -> Option<i128> {
    let (Op::Arithmetic(operator), [left, right]) = (&node.op, &node.operands[..]) else { return None };
    arithmetic::integer(*operator, integer(left, slots)?, integer(right, slots)?).ok()
}
