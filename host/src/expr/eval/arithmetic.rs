//! Operators on numbers, and `+` on sequences.

use super::{Refusal, within_bytes, within_items};
use crate::expr::Value;
use crate::expr::nan;
use crate::expr::syntax::{Arithmetic, Unary};

pub(super) const OVERFLOW: &str = "the result does not fit in 128 bits";

pub(super) fn unary(operator: Unary, operand: &Value) -> Result<Value, Refusal> {
    Ok(match (operator, operand) {
        (Unary::Not, Value::Bool(b)) => Value::Bool(!b),
        (Unary::Negate, Value::Int(n)) => Value::Int(n.checked_neg().ok_or(OVERFLOW)?),
        (Unary::Negate, Value::Double(x)) => Value::Double(-x),
        (Unary::Complement, Value::Int(n)) => Value::Int(!n),
        _ => return Err(Refusal::mistyped()),
    })
}

pub(super) fn binary(operator: Arithmetic, left: &Value, right: &Value) -> Result<Value, Refusal> {
    Ok(match (operator, left, right) {
        (_, Value::Int(a), Value::Int(b)) => Value::Int(integer(operator, *a, *b)?),
        (Arithmetic::Add, Value::Double(a), Value::Double(b)) => Value::Double(nan::plain(a + b)),
        (Arithmetic::Subtract, Value::Double(a), Value::Double(b)) => Value::Double(nan::plain(a - b)),
        (Arithmetic::Multiply, Value::Double(a), Value::Double(b)) => Value::Double(nan::plain(a * b)),
        (Arithmetic::Divide, Value::Double(a), Value::Double(b)) => Value::Double(nan::plain(a / b)),
        (Arithmetic::Add, Value::String(a), Value::String(b)) => {
            within_bytes(a.len() + b.len())?;
            Value::String([&**a, b].concat().into())
        }
        (Arithmetic::Add, Value::Bytes(a), Value::Bytes(b)) => {
            within_bytes(a.len() + b.len())?;
            Value::Bytes([&**a, b].concat().into())
        }
        (Arithmetic::Add, Value::List(a), Value::List(b)) => {
            within_items(a.len() + b.len())?;
            Value::list([&a[..], b].concat())
        }
        _ => return Err(Refusal::mistyped()),
    })
}

pub(super) fn integer(operator: Arithmetic, a: i128, b: i128) -> Result<i128, Refusal> {
    let exact = match operator {
        Arithmetic::Divide | Arithmetic::Remainder if b == 0 => {
            return Err(format!("division by zero: {a} {} 0", operator.symbol()).into());
        }
        Arithmetic::ShiftLeft | Arithmetic::ShiftRight if b < 0 => {
            return Err(format!("a shift by {b} is negative").into());
        }
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::Divide => a.checked_div(b),
        Arithmetic::Remainder => Some(a.wrapping_rem(b)),
        Arithmetic::BitAnd => Some(a & b),
        Arithmetic::BitOr => Some(a | b),
        Arithmetic::BitXor => Some(a ^ b),
        Arithmetic::ShiftLeft if a == 0 => Some(0),
        Arithmetic::ShiftLeft => (b < 128 && (a << b) >> b == a).then(|| a << b),
        Arithmetic::ShiftRight => Some(a >> b.min(127)),
    };
    exact.ok_or_else(|| format!("overflow in {a} {} {b}: {OVERFLOW}", operator.symbol()).into())
}
