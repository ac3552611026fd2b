//! Answers `memory.atomic.wait` as it would end on a thread that is alone, but at once.

use super::{NewBody, Pass};
use crate::guest::module::Module;
use crate::weave::additions::encoded;
use wasm_encoder::{BlockType, MemArg, ValType};
use wasmparser::Operator;

const NOT_EQUAL: i32 = 1;
const TIMED_OUT: i32 = 2;

pub(super) struct Waits<'a> {
    module: &'a Module,
    /// One for each operand and type, however many waits there are.
    locals: Vec<((usize, ValType), u32)>,
}

impl Waits<'_> {
    /// `None` if the function never waits.
    pub(super) fn of(module: &Module, function: u32) -> Option<Waits<'_>> {
        let is_wait = |it| matches!(it, Operator::MemoryAtomicWait32 { .. } | Operator::MemoryAtomicWait64 { .. });
        if !module.has_shared_memory() || !module.operators(function).any(is_wait) {
            return None;
        }
        Some(Waits { module, locals: Vec::new() })
    }

    fn local(&mut self, operand: usize, ty: ValType, body: &mut NewBody) -> u32 {
        if let Some((_, local)) = self.locals.iter().find(|(key, _)| *key == (operand, ty)) {
            return *local;
        }
        let local = body.local(ty);
        self.locals.push(((operand, ty), local));
        local
    }
}

impl Pass for Waits<'_> {
    fn replace(&mut self, operator: &Operator, body: &mut NewBody) {
        let (place, ty) = match operator {
            Operator::MemoryAtomicWait32 { memarg } => (memarg, ValType::I32),
            Operator::MemoryAtomicWait64 { memarg } => (memarg, ValType::I64),
            _ => return,
        };
        let Some(address_type) = self.module.shared_memories.get(&place.memory) else { return };
        let place = MemArg { offset: place.offset, align: place.align.into(), memory_index: place.memory };
        let address = self.local(0, encoded(address_type), body);
        let (expected, timeout) = (self.local(1, ty, body), self.local(2, ValType::I64, body));
        let mut op = body.op();
        op.local_set(timeout).local_set(expected).local_tee(address);
        // The load traps where the wait would: out of bounds, or unaligned.
        match ty {
            ValType::I32 => op.i32_atomic_load(place).local_get(expected).i32_ne(),
            _ => op.i64_atomic_load(place).local_get(expected).i64_ne(),
        };
        op.if_(BlockType::Result(ValType::I32)).i32_const(NOT_EQUAL).else_();
        op.local_get(timeout).i64_const(0).i64_ge_s();
        op.if_(BlockType::Result(ValType::I32)).i32_const(TIMED_OUT).else_();
        // This one would never end. It traps, and the host says why.
        op.local_get(address).local_get(expected).local_get(timeout);
        match ty {
            ValType::I32 => op.memory_atomic_wait32(place),
            _ => op.memory_atomic_wait64(place),
        };
        op.end().end();
    }
}
