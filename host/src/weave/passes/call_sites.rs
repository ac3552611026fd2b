//! Keeps the ring of running calls, from which the host learns where a block is allocated or freed.
//!
//! A function takes its depth as it is entered, and sets the next before each call. So nothing has to be undone at a
//! return, a trap or an exception.

use super::{NewBody, Pass};
use crate::guest::module::Module;
use crate::weave::hooks::SharedGlobal::CallDepth;
use crate::weave::purity::is_call;
use crate::weave::shadow::Shadow;
use wasm_encoder::ValType;
use wasmparser::Operator;

pub(super) struct CallSites<'a> {
    shadow: &'a Shadow,
    /// Of the function's calls that are still to come.
    offsets: std::vec::IntoIter<usize>,
    /// The local that has the depth.
    depth: u32,
}

impl<'a> CallSites<'a> {
    /// `None` if the function never leads to the allocator.
    pub(super) fn of(module: &Module, shadow: &'a Shadow, function: u32) -> Option<CallSites<'a>> {
        shadow.above_allocator.get(&function)?;
        let calls = module.operators_with_offsets(function).filter(|(operator, _)| is_call(operator));
        Some(CallSites { shadow, offsets: Vec::from_iter(calls.map(|(_, offset)| offset)).into_iter(), depth: 0 })
    }
}

impl Pass for CallSites<'_> {
    fn prologue(&mut self, body: &mut NewBody) {
        let global = body.additions.shared(CallDepth);
        self.depth = body.local(ValType::I32);
        body.op().global_get(global).local_set(self.depth);
    }

    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        let Some(offset) = is_call(operator).then(|| self.offsets.next()).flatten() else { return };
        if matches!(operator, Operator::Call { function_index } if !self.shadow.above_allocator.contains(function_index))
        {
            return;
        }
        let global = body.additions.shared(CallDepth);
        body.op().local_get(self.depth).i32_const(Shadow::CALL_SLOTS as i32 - 1).i32_and().i32_const(2).i32_shl();
        body.op().i32_const(offset as i32).i32_store(self.shadow.at(Shadow::CALLS));
        body.op().local_get(self.depth).i32_const(1).i32_add().global_set(global);
    }
}
