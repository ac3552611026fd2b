//! A short cut through the evaluator, for the many clauses that only compute with integers. It builds no
//! value and gives no reason: where it has no answer, the evaluator is asked.

use super::arithmetic;
use crate::expr::Value;
use crate::expr::syntax::Unary;
use crate::expr::tree::{Node, Op, Slot};

/// `variable` gives a slot's value, if that is an integer.
pub(super) fn plain_truth(node: &Node, variable: &impl Fn(Slot) -> Option<i128>) -> Option<bool> {
    let first_that_is = |decisive: bool| {
        for operand in &node.operands {
            if comparison(operand, variable).or_else(|| plain_truth(operand, variable))? == decisive {
                return Some(decisive);
            }
        }
        Some(!decisive)
    };
    match (&node.op, &node.operands[..]) {
        (Op::Compare(_), _) => comparison(node, variable),
        (Op::And | Op::Predicate(_), _) => first_that_is(false),
        (Op::Or, _) => first_that_is(true),
        (Op::Unary(Unary::Not), [operand]) => plain_truth(operand, variable).map(|truth| !truth),
        (Op::Implies, [premise, conclusion]) => {
            Some(!plain_truth(premise, variable)? || plain_truth(conclusion, variable)?)
        }
        _ => None,
    }
}

#[inline(always)]
fn comparison(node: &Node, variable: &impl Fn(Slot) -> Option<i128>) -> Option<bool> {
    let (Op::Compare(comparison), [left, right]) = (&node.op, &node.operands[..]) else { return None };
    Some(comparison.accepts(integer(left, variable)?.cmp(&integer(right, variable)?)))
}

#[inline(always)]
fn integer(node: &Node, variable: &impl Fn(Slot) -> Option<i128>) -> Option<i128> {
    match &node.op {
        Op::Variable(slot) => variable(*slot),
        Op::Constant(Value::Int(n)) => Some(*n),
        _ => computed(node, variable),
    }
}

#[inline(never)]
fn computed(node: &Node, variable: &impl Fn(Slot) -> Option<i128>) -> Option<i128> {
    let (Op::Arithmetic(operator), [left, right]) = (&node.op, &node.operands[..]) else { return None };
    arithmetic::integer(*operator, integer(left, variable)?, integer(right, variable)?).ok()
}
