//! Loops over ranges, bytes and short lists.

use super::{Compilation, Emitter, Int, Val, unsupported};
use crate::expr::syntax::{Arithmetic, Comparison};
use crate::expr::tree::{Comprehension, Node, Number, Op, Slot};
use crate::expr::{Builtin, IntType};
use wasm_encoder::{BlockType, ValType};

/// The longest list whose loop is written out.
const UNROLLED: usize = 256;

impl Emitter<'_> {
    /// Its start and end, if it is a range.
    pub(super) fn range(&mut self, collection: &Node) -> Compilation<Option<(Int, Int)>> {
        match (&collection.op, &collection.operands[..]) {
            (Op::Builtin(Builtin::Range), [start, end]) => Ok(Some((self.integer(start)?, self.integer(end)?))),
            _ => Ok(None),
        }
    }

    fn count_up(
        &mut self,
        start: Int,
        end: Int,
        turn: &mut dyn FnMut(&mut Self, Int) -> Compilation<()>,
    ) -> Compilation<()> {
        let counter = self.int_variable(start.min, start.max.max(end.max));
        self.assign_int(counter, start);
        self.compare_ints(Comparison::Less, counter, end);
        self.when(None);
        self.op().loop_(BlockType::Empty);
        let again = self.opened();
        turn(self, counter)?;
        let next = self.arithmetic(Arithmetic::Add, counter, Int::constant(1));
        self.assign_int(counter, next);
        self.compare_ints(Comparison::Less, counter, end);
        self.jump_if(again);
        self.close();
        self.close();
        Ok(())
    }

    pub(super) fn for_each(
        &mut self,
        collection: &Node,
        turn: &mut dyn FnMut(&mut Self, Val) -> Compilation<()>,
    ) -> Compilation<()> {
        if let Some((start, end)) = self.range(collection)? {
            return self.count_up(start, end, &mut |emitter, n| turn(emitter, Val::Int(n)));
        }
        match self.value(collection)? {
            Val::Bytes(bytes) => {
                let bytes = bytes.extent()?;
                let end = self.arithmetic(Arithmetic::Add, bytes.address, bytes.length);
                self.count_up(bytes.address, end, &mut |emitter, address| {
                    let byte = emitter.load(Number::Int(IntType { signed: false, bits: 8 }), address);
                    turn(emitter, byte)
                })
            }
            Val::List(items) if items.len() <= UNROLLED => items.into_iter().try_for_each(|item| turn(self, item)),
            _ => {
                unsupported(&collection.span, &format!("is not a range, bytes, or a list of at most {UNROLLED} items"))
            }
        }
    }

    /// Leaves whether `test`, which leaves an i32, is true of any item. It stops at the first.
    pub(super) fn any(
        &mut self,
        collection: &Node,
        test: &mut dyn FnMut(&mut Self, Val) -> Compilation<()>,
    ) -> Compilation<()> {
        self.op().block(BlockType::Result(ValType::I32));
        let answered = self.opened();
        self.for_each(collection, &mut |emitter, item| {
            emitter.op().i32_const(1);
            test(emitter, item)?;
            emitter.jump_if(answered);
            emitter.op().drop();
            Ok(())
        })?;
        self.op().i32_const(0);
        self.close();
        Ok(())
    }

    /// The sum of what `term` gives for each item, where that is from 0 to 255.
    pub(super) fn total(
        &mut self,
        collection: &Node,
        term: &mut dyn FnMut(&mut Self, Val) -> Compilation<Int>,
    ) -> Compilation<Int> {
        // No loop lasts long enough to fill a word.
        let total = self.int_variable(0, (i64::MAX - 255).into());
        self.assign_int(total, Int::constant(0));
        self.for_each(collection, &mut |emitter, item| {
            let term = term(emitter, item)?.within(0, 255);
            let sum = emitter.arithmetic(Arithmetic::Add, total, term);
            emitter.assign_int(total, sum);
            Ok(())
        })?;
        Ok(total)
    }

    /// Leaves an i32.
    pub(super) fn quantifier(&mut self, kind: Comprehension, slot: Slot, node: &Node) -> Compilation<()> {
        let (collection, condition) = (&node.operands[0], &node.operands[1]);
        let test = |emitter: &mut Self, item| {
            emitter.slots.insert(slot, item);
            emitter.truth(condition)
        };
        match kind {
            Comprehension::Exists => self.any(collection, &mut { test })?,
            Comprehension::All => {
                self.any(collection, &mut |emitter, item| test(emitter, item).map(|()| _ = emitter.op().i32_eqz()))?;
                self.op().i32_eqz();
            }
            Comprehension::ExistsOne => {
                let count = self.total(collection, &mut |emitter, item| {
                    test(emitter, item)?;
                    emitter.op().i64_extend_i32_u();
                    Ok(emitter.int_within(0, 1))
                })?;
                self.compare_ints(Comparison::Equal, count, Int::constant(1));
            }
            Comprehension::Map | Comprehension::Filter => return unsupported(&node.span, "builds a list"),
        }
        Ok(())
    }
}
