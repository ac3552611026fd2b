//! Looks each access up in the shadow memory, and tells the host of one that is forbidden.

use super::addresses::outside_the_heap;
use super::{NewBody, Pass};
use crate::guest::module::{Access, Module, access};
use crate::weave::additions::encoded;
use crate::weave::hooks::{Hook, SharedGlobal};
use crate::weave::shadow::{MemoryEvent, Shadow};
use wasm_encoder::{BlockType, MemArg};
use wasmparser::{Operator, ValType};

pub(super) struct Bounds<'a> {
    shadow: &'a Shadow,
    /// If not, the call of the host is known never to return, and so costs the code around it no registers.
    may_go_on: bool,
    /// For each access that is still to come, whether it needs no check.
    are_safe: std::vec::IntoIter<bool>,
    /// One for each operand and type, however many accesses there are.
    locals: Vec<((usize, ValType), u32)>,
}

impl<'a> Bounds<'a> {
    pub(super) fn new(module: &Module, function: u32, shadow: &'a Shadow, may_go_on: bool) -> Bounds<'a> {
        Bounds { shadow, may_go_on, are_safe: outside_the_heap(module, function).into_iter(), locals: Vec::new() }
    }

    fn local(&mut self, operand: usize, ty: ValType, body: &mut NewBody) -> u32 {
        if let Some((_, local)) = self.locals.iter().find(|(key, _)| *key == (operand, ty)) {
            return *local;
        }
        let local = body.local(encoded(&ty));
        self.locals.push(((operand, ty), local));
        local
    }

    /// Leaves the address of the bit for `address` in a map, less the offset that this gives.
    fn push_place(&self, map: usize, address: u32, body: &mut NewBody) -> MemArg {
        body.op().local_get(address).i32_const(3).i32_shr_u();
        // An offset that is larger than the engine's guard pages would cost a check of its own.
        if map != Shadow::UNREADABLE {
            body.op().i32_const((map - Shadow::UNREADABLE) as i32).i32_add();
        }
        self.shadow.at(Shadow::UNREADABLE)
    }

    /// Leaves the bits of the bytes from `address` on, the first of them lowest.
    fn push_bits(&self, map: usize, address: u32, body: &mut NewBody) {
        let place = self.push_place(map, address, body);
        body.op().i32_load(place);
        body.op().local_get(address).i32_const(7).i32_and().i32_shr_u();
    }

    fn single(&mut self, Access { offset, bytes, is_write, operands }: Access, body: &mut NewBody) {
        let kept: Vec<_> = (1..).zip(operands).map(|(operand, ty)| self.local(operand, *ty, body)).collect();
        let address = self.local(0, ValType::I32, body);
        let (event, map) = match is_write {
            true => (MemoryEvent::Write, Shadow::UNWRITABLE),
            false => (MemoryEvent::Read, Shadow::UNREADABLE),
        };
        kept.iter().rev().for_each(|&local| _ = body.op().local_set(local));
        body.op().local_tee(address);
        if offset > 0 {
            body.op().local_get(address).i32_const(offset as i32).i32_add().local_set(address);
        }
        // Most accesses are near nothing that is forbidden, which one load shows.
        let place = self.push_place(map, address, body);
        body.op().i32_load(place).if_(BlockType::Empty);
        self.push_bits(map, address, body);
        body.op().i32_const((1 << bytes) - 1).i32_and().i32_eqz().br_if(0);
        let is_exempt = body.additions.shared(SharedGlobal::InAllocator);
        body.op().global_get(is_exempt).br_if(0);
        // `strlen` and its kin read the whole of an aligned word, of which they need only the start.
        if !is_write && bytes > 1 {
            self.push_bits(map, address, body);
            body.op().i32_const(1).i32_and().local_get(address).i32_const(bytes as i32 - 1).i32_and();
            body.op().i32_or().i32_eqz().br_if(0);
        }
        body.op().i64_const(event as i64).local_get(address).i64_extend_i32_u().i64_const(bytes.into());
        tell_host(body);
        if !self.may_go_on {
            body.op().unreachable();
        }
        body.op().end();
        kept.iter().for_each(|&local| _ = body.op().local_get(local));
    }

    /// Each of `runs` is the operand that has an address. The third has their length.
    fn bulk(&mut self, runs: &[(usize, MemoryEvent)], body: &mut NewBody) {
        let operands = [0, 1, 2].map(|operand| self.local(operand, ValType::I32, body));
        let (length, is_exempt) = (operands[2], body.additions.shared(SharedGlobal::InAllocator));
        operands.iter().rev().for_each(|&local| _ = body.op().local_set(local));
        for &(operand, event) in runs {
            let map = if matches!(event, MemoryEvent::Write) { Shadow::UNWRITABLE } else { Shadow::UNREADABLE };
            body.op().block(BlockType::Empty).global_get(is_exempt).br_if(0);
            // A short run is looked up here, and a long one by the host.
            self.push_bits(map, operands[operand], body);
            body.op().i32_const(1).local_get(length).i32_shl().i32_const(1).i32_sub().i32_and();
            body.op().local_get(length).i32_const(25).i32_gt_u().i32_or().i32_eqz().br_if(0);
            body.op().i64_const(event as i64).local_get(operands[operand]).i64_extend_i32_u();
            body.op().local_get(length).i64_extend_i32_u();
            tell_host(body);
            body.op().end();
        }
        operands.iter().for_each(|&local| _ = body.op().local_get(local));
    }
}

/// The event and two words are on the stack.
pub(super) fn tell_host(body: &mut NewBody) {
    body.op().i64_const(0).i64_const(0);
    body.additions.call_hook(&mut body.code, Hook::Memory);
    body.op().drop();
}

impl Pass for Bounds<'_> {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        let (read, write) = ((1, MemoryEvent::Read), (0, MemoryEvent::Write));
        match *operator {
            Operator::MemoryCopy { dst_mem: 0, src_mem: 0 } => self.bulk(&[read, write], body),
            Operator::MemoryCopy { src_mem: 0, .. } => self.bulk(&[read], body),
            Operator::MemoryCopy { dst_mem: 0, .. }
            | Operator::MemoryFill { mem: 0 }
            | Operator::MemoryInit { mem: 0, .. } => self.bulk(&[write], body),
            _ => {
                if let Some(access) = access(operator)
                    && self.are_safe.next() != Some(true)
                {
                    self.single(access, body);
                }
            }
        }
    }
}
