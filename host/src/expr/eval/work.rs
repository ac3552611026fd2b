//! Counts what the evaluator does, so that a timeout, and an embedder's fuel and epochs, can end it.
//! The unit is one operation, one item, or a few bytes.

use super::items::Items;
use super::{Evaluator, Stop};
use crate::expr::tree::{Node, Op};
use crate::expr::{Builtin, Value};

/// How much is done before anyone is told.
const BATCH: u64 = 1024;
const BYTES_IN_UNIT: usize = 16;
/// For compiling a pattern that is not a literal.
const PATTERN: u64 = 1 << 16;

impl Evaluator<'_> {
    #[inline]
    pub(super) fn spend(&mut self, work: u64) -> Result<(), Stop> {
        self.work += work;
        if self.work < BATCH {
            return Ok(());
        }
        self.machine.host().check_deadline()?;
        self.machine.spend(std::mem::take(&mut self.work))
    }

    pub(super) fn spend_bytes(&mut self, bytes: usize) -> Result<(), Stop> {
        self.spend((bytes / BYTES_IN_UNIT) as u64)
    }

    /// It is paid for bit by bit, since a list that repeats another can be far larger than memory.
    #[inline]
    fn pay_for(&mut self, value: &Value) -> Result<(), Stop> {
        match value {
            Value::String(text) => self.spend_bytes(text.len()),
            Value::Bytes(bytes) => self.spend_bytes(bytes.len()),
            Value::List(items) if self.machine.is_metered() => self.pay_for_items(&mut items.iter()),
            Value::Map(entries) if self.machine.is_metered() => self.pay_for_items(&mut entries.values()),
            _ => Ok(()),
        }
    }

    fn pay_for_items(&mut self, items: &mut dyn Iterator<Item = &Value>) -> Result<(), Stop> {
        for item in items {
            self.spend(1)?;
            self.pay_for(item)?;
        }
        Ok(())
    }

    /// The value of an operand, all of which is going to be read.
    #[inline]
    pub(super) fn read(&mut self, operand: &Node) -> Result<Value, Stop> {
        let value = self.value(operand)?;
        self.pay_for(&value).map(|()| value)
    }

    /// The right side of `in`.
    pub(super) fn searched(&mut self, collection: &Node) -> Result<Items, Stop> {
        let items = self.items(collection)?;
        match &items {
            Items::List(list, _) => self.pay_for(&Value::List(list.clone()))?,
            Items::Bytes(bytes, _) => self.spend_bytes(bytes.len())?,
            Items::Range(_) | Items::Keys(..) => {}
        }
        Ok(items)
    }

    pub(super) fn pay_for_operands(&mut self, node: &Node, operands: &[Value]) -> Result<(), Stop> {
        let read = match node.op {
            // A string is counted in characters.
            Op::Builtin(Builtin::Size | Builtin::Slice) if matches!(operands[0], Value::String(_)) => operands,
            Op::Builtin(Builtin::Size | Builtin::Slice | Builtin::Kind) => &[],
            Op::Index | Op::Builtin(Builtin::StartsWith | Builtin::EndsWith) => &operands[1..],
            Op::Matches(None) => return self.spend(PATTERN).and_then(|()| self.pay_for(&operands[0])),
            Op::Builtin(_) | Op::Matches(_) | Op::Memory(_) | Op::ParseJson | Op::PrintJson => operands,
            _ => &[],
        };
        read.iter().try_for_each(|operand| self.pay_for(operand))
    }

    pub(super) fn pay_for_result(&mut self, node: &Node, result: &Value) -> Result<(), Stop> {
        if matches!(node.op, Op::Builtin(_) | Op::Memory(_)) { self.pay_for(result) } else { Ok(()) }
    }
}
