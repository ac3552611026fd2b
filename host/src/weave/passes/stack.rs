//! Tells the host each time that the stack in memory is about to be deeper than it has ever been.

use super::bounds::tell_host;
use super::{NewBody, Pass};
use crate::weave::hooks::SharedGlobal;
use crate::weave::shadow::MemoryEvent;
use wasm_encoder::{BlockType, ValType};
use wasmparser::Operator;

pub(super) struct StackDepth {
    pointer: u32,
    /// A function that has not read the pointer makes no frame. It moves to another stack, as for a coroutine.
    has_read_pointer: bool,
    local: Option<u32>,
}

impl StackDepth {
    pub(super) fn new(pointer: u32) -> StackDepth {
        StackDepth { pointer, has_read_pointer: false, local: None }
    }
}

impl Pass for StackDepth {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        self.has_read_pointer |= *operator == Operator::GlobalGet { global_index: self.pointer };
        if !self.has_read_pointer || *operator != (Operator::GlobalSet { global_index: self.pointer }) {
            return;
        }
        let new = *self.local.get_or_insert_with(|| body.local(ValType::I32));
        let lowest = body.additions.shared(SharedGlobal::LowestStack);
        // A stack that is first in memory overflows to a negative address.
        body.op().local_tee(new).local_get(new).global_get(lowest).i32_lt_s().if_(BlockType::Empty);
        body.op().i64_const(MemoryEvent::StackDeepens as i64).global_get(self.pointer).i64_extend_i32_u();
        body.op().local_get(new).i64_extend_i32_u();
        tell_host(body);
        body.op().end();
    }
}
