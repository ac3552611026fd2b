//! Memory, and bytes and strings: either a stretch of memory that is known to be in bounds, or a constant.

use super::{Compilation, Emitter, Helper, Int, Label, Unsupported, Val};
use crate::expr::syntax::{Arithmetic, Comparison};
use crate::expr::tree::{Number, Slot};
use crate::weave::map::Excerpt;
use std::sync::Arc;
use wasm_encoder::{MemArg, ValType};

/// The longest constant that is compared in line.
const CONSTANT_BYTES: usize = 4096;
/// No memory is as large, so the sum of two addresses fits a word.
const ADDRESS_SPACE: i128 = 1 << 60;
const PAGE_BITS: i64 = 16;

#[derive(Clone)]
pub(in crate::weave) enum Bytes {
    Memory(MemoryRange),
    Constant(Arc<[u8]>),
    /// A buffer as it was at entry, of which only the length is kept.
    Gone(Int),
}

#[derive(Clone, Copy)]
pub(in crate::weave) struct MemoryRange {
    pub address: Int,
    pub length: Int,
}

fn at(offset: usize) -> MemArg {
    MemArg { offset: offset as u64, align: 0, memory_index: 0 }
}

impl Bytes {
    pub(super) fn length(&self) -> Int {
        match self {
            Bytes::Memory(MemoryRange { length, .. }) | Bytes::Gone(length) => *length,
            Bytes::Constant(bytes) => Int::constant(bytes.len() as i128),
        }
    }

    pub(super) fn extent(&self) -> Compilation<MemoryRange> {
        match self {
            Bytes::Memory(extent) => Ok(*extent),
            Bytes::Constant(_) => Err(Unsupported("a constant of bytes or a string can only be compared".to_owned())),
            Bytes::Gone(_) => {
                Err(Unsupported("it needs a buffer's content as it was at entry, which takes a copy".to_owned()))
            }
        }
    }
}

impl Emitter<'_> {
    fn is_memory64(&self) -> bool {
        self.module.address_type == Some(wasmparser::ValType::I64)
    }

    pub(super) fn memory_size(&mut self) -> Int {
        self.op().memory_size(0);
        if !self.is_memory64() {
            self.op().i64_extend_i32_u();
        }
        self.op().i64_const(PAGE_BITS).i64_shl();
        self.int_within(0, if self.is_memory64() { ADDRESS_SPACE } else { 1 << 32 })
    }

    /// There is no value unless `start` and `length` lie within `size`.
    fn inside(&mut self, start: Int, length: Int, size: Int) -> (Int, Int) {
        let [start, length] = [start, length].map(|n| {
            self.require_ints(Comparison::LessOrEqual, Int::constant(0), n);
            self.require_ints(Comparison::LessOrEqual, n, Int::constant(ADDRESS_SPACE));
            n.within(0, ADDRESS_SPACE)
        });
        let end = self.arithmetic(Arithmetic::Add, start, length);
        self.require_ints(Comparison::LessOrEqual, end, size);
        (start.within(0, size.max), length.within(0, size.max))
    }

    pub(super) fn extent(&mut self, address: Int, length: Int) -> MemoryRange {
        let size = self.memory_size();
        let (address, length) = self.inside(address, length, size);
        MemoryRange { address, length }
    }

    pub(super) fn part_of(&mut self, whole: MemoryRange, start: Int, length: Int) -> MemoryRange {
        let (start, length) = self.inside(start, length, whole.length);
        MemoryRange { address: self.arithmetic(Arithmetic::Add, whole.address, start).within(0, ADDRESS_SPACE), length }
    }

    fn push_address(&mut self, address: Int) {
        self.push(address.low);
        if !self.is_memory64() {
            self.op().i32_wrap_i64();
        }
    }

    /// Copies as much of a buffer as a message shows to new globals. It reads whole chunks, and so goes to `too_near`
    /// if the buffer starts so near the end of memory that they might not all fit.
    pub(in crate::weave) fn keep_excerpt(
        &mut self,
        slot: Slot,
        length_global: Option<u32>,
        too_near: Label,
    ) -> Excerpt {
        let Some(Val::Bytes(Bytes::Memory(MemoryRange { address, length }))) = self.slots.get(&slot).cloned() else {
            unreachable!("a buffer is bound before the body")
        };
        let (size, most) = (self.memory_size(), Int::constant((Excerpt::CHUNKS * Excerpt::CHUNK_BYTES) as i128));
        let end = self.arithmetic(Arithmetic::Add, address, most);
        self.compare_ints(Comparison::Greater, end, size);
        self.jump_rarely_if(too_near);
        let length_global = length_global.unwrap_or_else(|| {
            let global = self.additions.global(ValType::I64);
            self.push(length.low);
            self.op().global_set(global);
            global
        });
        let (first_chunk, done) = (self.additions.next_global(), self.block());
        for offset in (0..Excerpt::CHUNKS).map(|chunk| chunk * Excerpt::CHUNK_BYTES) {
            if offset > 0 {
                self.compare_ints(Comparison::LessOrEqual, length, Int::constant(offset as i128));
                self.jump_if(done);
            }
            let chunk = self.additions.global(ValType::V128);
            self.push_address(address);
            self.op().v128_load(at(offset)).global_set(chunk);
        }
        self.close();
        Excerpt { slot, length_global, first_chunk }
    }

    /// The address must be known to be in bounds.
    pub(super) fn load(&mut self, number: Number, address: Int) -> Val {
        self.push_address(address);
        let mut op = self.op();
        match number {
            Number::F32 => op.f32_load(at(0)).f64_promote_f32(),
            Number::F64 => op.f64_load(at(0)),
            Number::Int(int) => match (int.signed, int.bits) {
                (true, 8) => op.i64_load8_s(at(0)),
                (false, 8) => op.i64_load8_u(at(0)),
                (true, 16) => op.i64_load16_s(at(0)),
                (false, 16) => op.i64_load16_u(at(0)),
                (true, 32) => op.i64_load32_s(at(0)),
                (false, 32) => op.i64_load32_u(at(0)),
                _ => op.i64_load(at(0)),
            },
        };
        match number {
            Number::Int(int) => Val::Int(self.int_of_type(int)),
            _ => Val::Double(self.keep(ValType::F64)),
        }
    }

    /// -1 if it is not UTF-8.
    pub(super) fn characters(&mut self, text: MemoryRange) -> Int {
        self.push(text.address.low);
        self.push(text.length.low);
        self.call_helper(Helper::Characters, 2);
        self.int_within(-1, text.length.max)
    }

    pub(super) fn require_utf8(&mut self, text: MemoryRange) -> MemoryRange {
        let characters = self.characters(text);
        self.require_ints(Comparison::LessOrEqual, Int::constant(0), characters);
        text
    }

    pub(super) fn c_string(&mut self, address: Int) -> MemoryRange {
        let (address, size) = (self.extent(address, Int::constant(1)).address, self.memory_size());
        self.push(address.low);
        self.push(size.low);
        self.call_helper(Helper::Terminator, 2);
        let length = self.int_within(-1, size.max);
        self.require_ints(Comparison::LessOrEqual, Int::constant(0), length);
        self.require_utf8(MemoryRange { address, length: length.within(0, size.max) })
    }

    /// Below, at or above zero, as `a` sorts against `b`.
    pub(super) fn order(&mut self, a: &Bytes, b: &Bytes) -> Compilation<Int> {
        match (a, b) {
            (Bytes::Constant(a), Bytes::Constant(b)) => return Ok(Int::constant(a.cmp(b) as i128)),
            (Bytes::Constant(_), _) => {
                let reversed = self.order(b, a)?;
                return Ok(self.arithmetic(Arithmetic::Subtract, Int::constant(0), reversed));
            }
            (_, Bytes::Constant(constant)) => self.order_against(a.extent()?, constant)?,
            _ => {
                let (a, b) = (a.extent()?, b.extent()?);
                [a.address, a.length, b.address, b.length].iter().for_each(|n| self.push(n.low));
                self.call_helper(Helper::Order, 4);
            }
        }
        Ok(self.int_within(-ADDRESS_SPACE, ADDRESS_SPACE))
    }

    /// Leaves an i64. A woven module has no memory of ours, so the constant is spelled out in code.
    fn order_against(&mut self, bytes: MemoryRange, constant: &[u8]) -> Compilation<()> {
        if constant.len() > CONSTANT_BYTES {
            return Err(Unsupported(format!("it compares with a constant of more than {CONSTANT_BYTES} bytes")));
        }
        let difference = self.local(ValType::I64);
        let decided = self.block();
        for (offset, &byte) in constant.iter().enumerate() {
            self.op().i64_const(-1).local_set(difference);
            self.compare_ints(Comparison::LessOrEqual, bytes.length, Int::constant(offset as i128));
            self.jump_if(decided);
            self.push_address(bytes.address);
            self.op().i64_load8_u(at(offset)).i64_const(byte.into()).i64_sub().local_tee(difference).i32_wrap_i64();
            self.jump_if(decided);
        }
        self.push(bytes.length.low);
        self.op().i64_const(constant.len() as i64).i64_sub().local_set(difference);
        self.close();
        self.op().local_get(difference);
        Ok(())
    }

    /// Leaves whether `whole` starts, or else ends, with `part`.
    pub(super) fn has_affix(&mut self, whole: MemoryRange, part: &Bytes, is_prefix: bool) -> Compilation<()> {
        self.compare_ints(Comparison::LessOrEqual, part.length(), whole.length);
        self.when(Some(ValType::I32));
        let start = if is_prefix {
            Int::constant(0)
        } else {
            self.arithmetic(Arithmetic::Subtract, whole.length, part.length())
        };
        let affix = self.part_of(whole, start, part.length());
        let order = self.order(&Bytes::Memory(affix), part)?;
        self.compare_ints(Comparison::Equal, order, Int::constant(0));
        self.op().else_().i32_const(0);
        self.close();
        Ok(())
    }
}
