//! Keeps a loop of tail calls from using stack.
//!
//! A wrapper keeps a frame beneath the body that it calls. So each function learns from `ReturnsToWrapper` whether
//! such a frame is directly beneath it, and hands that on in its tail calls. A wrapper that is told so makes a tail
//! call itself.

use super::{NewBody, Pass};
use crate::weave::hooks::SharedGlobal::ReturnsToWrapper;
use wasm_encoder::ValType;
use wasmparser::Operator;

pub(super) struct TailCalls {
    /// Another module knows nothing of the flag, and would leave it set.
    reaches_other_modules: bool,
    /// The local that holds the flag as it was at entry.
    saved: u32,
}

impl TailCalls {
    pub(super) fn new(reaches_other_modules: bool) -> TailCalls {
        TailCalls { reaches_other_modules, saved: 0 }
    }
}

impl Pass for TailCalls {
    fn prologue(&mut self, body: &mut NewBody) {
        let flag = body.additions.shared(ReturnsToWrapper);
        self.saved = body.local(ValType::I32);
        body.op().global_get(flag).local_set(self.saved).i32_const(0).global_set(flag);
    }

    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        let stays_inside = match operator {
            Operator::ReturnCall { .. } => true,
            Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. } => !self.reaches_other_modules,
            _ => false,
        };
        if stays_inside {
            let flag = body.additions.shared(ReturnsToWrapper);
            body.op().local_get(self.saved).global_set(flag);
        }
    }
}
