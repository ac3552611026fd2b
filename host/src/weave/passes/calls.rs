//! The passes that change where calls and returns go.

use super::{NewBody, Pass};
use crate::weave::additions::Extra;
use crate::weave::routes::Routes;
use wasmparser::Operator;

/// Sends the uses of an import to its wrapper.
pub(super) struct Redirect<'a>(pub &'a Routes);

impl Pass for Redirect<'_> {
    fn replace(&mut self, operator: &Operator, body: &mut NewBody) {
        match *operator {
            Operator::Call { function_index } => _ = body.op().call(self.0.entry(function_index)),
            Operator::ReturnCall { function_index } => _ = body.op().return_call(self.0.entry(function_index)),
            Operator::RefFunc { function_index } => _ = body.op().ref_func(self.0.entry(function_index)),
            _ => {}
        }
    }
}

/// For a copy of a function whose direct calls pass no wrapper.
pub(in crate::weave) struct CallsUnchecked;

impl Pass for CallsUnchecked {
    fn replace(&mut self, operator: &Operator, body: &mut NewBody) {
        let (Operator::Call { function_index } | Operator::ReturnCall { function_index }) = *operator else { return };
        let copy = body.additions.function(Extra::Unchecked(function_index));
        match operator {
            Operator::Call { .. } => body.op().call(copy),
            _ => body.op().return_call(copy),
        };
    }
}

/// For a body that is inlined in a block.
#[derive(Default)]
pub(in crate::weave) struct ReturnsAsBranches {
    depth: u32,
}

impl Pass for ReturnsAsBranches {
    fn replace(&mut self, operator: &Operator, body: &mut NewBody) {
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                self.depth += 1
            }
            Operator::End => self.depth = self.depth.saturating_sub(1),
            Operator::Return => _ = body.op().br(self.depth),
            _ => {}
        }
    }
}
