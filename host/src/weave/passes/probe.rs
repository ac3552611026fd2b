//! Writes a function's probes.

use super::{NewBody, Pass};
use crate::weave::probes::{Compared, FunctionProbes, Probe, Probes, distinct_targets};
use wasm_encoder::{BlockType, MemArg, ValType};
use wasmparser::Operator;

pub(in crate::weave) struct Probed<'a> {
    all: &'a Probes,
    memory: u32,
    unwritten: &'a [(u32, Probe)],
    position: u32,
    /// The first locals of three i32 and of two i64, once they are needed.
    narrow: Option<u32>,
    wide: Option<u32>,
}

fn locals(first: &mut Option<u32>, ty: ValType, count: usize, body: &mut NewBody) -> u32 {
    *first.get_or_insert_with(|| (0..count).map(|_| body.local(ty)).min().unwrap_or_default())
}

impl<'a> Probed<'a> {
    /// `memory` is the index of the probes' memory.
    pub(in crate::weave) fn new(all: &'a Probes, own: &'a FunctionProbes, memory: u32) -> Probed<'a> {
        Probed { all, memory, unwritten: &own.probes, position: 0, narrow: None, wide: None }
    }

    fn at(&self, offset: usize) -> MemArg {
        MemArg { offset: offset as u64, align: 2, memory_index: self.memory }
    }

    /// The address on the stack, which is there twice, counts from this counter's.
    fn increment(&self, counter: u32, body: &mut NewBody) {
        let place = self.at(counter as usize * Probes::COUNTER_BYTES);
        body.op().i32_load(place).i32_const(1).i32_add().i32_store(place);
    }

    fn count(&self, counter: u32, body: &mut NewBody) {
        body.op().i32_const(0).i32_const(0);
        self.increment(counter, body);
    }

    fn condition(&mut self, first: u32, body: &mut NewBody) {
        let local = locals(&mut self.narrow, ValType::I32, 3, body);
        body.op().local_tee(local).i32_const(Probes::COUNTER_BYTES as i32).i32_const(0).local_get(local).select();
        body.op().local_tee(local + 1).local_get(local + 1);
        self.increment(first, body);
    }

    /// A copy of the table leads to the counters.
    fn targets(&mut self, first: u32, count: u32, table: &wasmparser::BrTable, body: &mut NewBody) {
        let (local, mut ways) = (locals(&mut self.narrow, ValType::I32, 3, body), distinct_targets(table).0);
        let default = ways.pop().unwrap_or_default();
        body.op().local_tee(local);
        (0..=count).for_each(|_| _ = body.op().block(BlockType::Empty));
        body.op().local_get(local).br_table(ways, default);
        for way in 0..count {
            body.op().end();
            self.count(first + way, body);
            body.op().br(count - 1 - way);
        }
        body.op().end();
    }

    fn operands(&mut self, comparison: usize, body: &mut NewBody) {
        let start = self.all.operands_at(comparison);
        let (is_wide, count) = match self.all.comparisons[comparison].kind {
            Compared::Integers { bytes, .. } => (bytes == 8, 2),
            Compared::Memory { has_length } => (false, 2 + u32::from(has_length)),
            Compared::Switch { .. } => (false, 1),
        };
        let first = if is_wide {
            locals(&mut self.wide, ValType::I64, 2, body)
        } else {
            locals(&mut self.narrow, ValType::I32, 3, body)
        };
        (0..count).rev().for_each(|operand| _ = body.op().local_set(first + operand));
        for operand in 0..count {
            body.op().local_get(first + operand).i32_const(0).local_get(first + operand);
            match is_wide {
                true => body.op().i64_store(self.at(start + 8 * operand as usize)),
                false => body.op().i32_store(self.at(start + 4 * operand as usize)),
            };
        }
    }
}

impl Pass for Probed<'_> {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        while let [(position, probe), rest @ ..] = self.unwritten
            && *position == self.position
        {
            self.unwritten = rest;
            match (*probe, operator) {
                (Probe::Count(counter), _) => self.count(counter, body),
                (Probe::Targets { first, count }, Operator::BrTable { targets }) => {
                    self.targets(first, count, targets, body)
                }
                (Probe::Condition(first) | Probe::Targets { first, .. }, _) => self.condition(first, body),
                (Probe::Operands(comparison), _) => self.operands(comparison as usize, body),
            }
        }
        self.position += 1;
    }
}
