//! Has the code that pure calls can run tell the host what it is about to change, so that the host can change it back.

use super::{NewBody, Pass};
use crate::guest::module::Module;
use crate::weave::additions::{Additions, Extra, encoded};
use crate::weave::hooks::{HOOK_WORDS, Hook, SharedGlobal, push_word};
use crate::weave::purity::{Effect, Lasting, effect};
use wasm_encoder::{BlockType, Function, InstructionSink};
use wasmparser::{Operator, ValType};

/// The tag of `Overwrite` for a write to memory. Otherwise it is the discriminant of a `Lasting`.
pub(crate) const WRITES_MEMORY: i64 = -1;

pub(super) struct Undo<'a>(pub &'a Module);

impl Pass for Undo<'_> {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        let is_pure = body.additions.shared(SharedGlobal::InPureCall);
        let address = self.0.address_type.unwrap_or(ValType::I32);
        let (operands, offset, bytes) = match effect(self.0, operator) {
            None | Some(Effect::Global(_)) => return,
            Some(Effect::Store { place, value, bytes }) => (vec![address, value], place.offset, bytes),
            Some(Effect::Bulk([source, length])) => (vec![address, source, length], 0, 0),
            Some(Effect::Lasting(change)) => return refuse(&mut body.code, body.additions, change),
        };
        let block = body.additions.function_type(operands.iter().map(encoded), operands.iter().map(encoded));
        let notice = body.additions.function(Extra::Overwrite(operands));
        body.op().global_get(is_pure).if_(BlockType::FunctionType(block));
        body.op().i64_const(offset as i64).i64_const(bytes.into()).call(notice).end();
    }
}

/// Writes code that has the host end a pure call, if one is running.
pub(in crate::weave) fn refuse(code: &mut Vec<u8>, additions: &mut Additions, change: Lasting) {
    let mut op = InstructionSink::new(code);
    op.global_get(additions.shared(SharedGlobal::InPureCall)).if_(BlockType::Empty).i64_const(change as i64);
    (0..HOOK_WORDS).for_each(|_| _ = op.i64_const(0));
    additions.call_hook(code, Hook::Overwrite);
    InstructionSink::new(code).drop().end();
}

/// Takes a write's operands, its offset and its width, tells the host, and gives the operands back.
pub(in crate::weave) fn notice(additions: &mut Additions, operands: &[ValType]) -> (u32, Function) {
    let parameters = [operands, &[ValType::I64; 2]].concat();
    let (mut bytes, count) = (Vec::new(), operands.len());
    let mut code = InstructionSink::new(&mut bytes);
    code.i64_const(WRITES_MEMORY);
    let length = if count == 3 { 2 } else { count + 1 };
    for local in [0, count, length] {
        push_word(&mut code, (local as u32, parameters[local]), 0);
    }
    code.i64_const(0);
    additions.call_hook(&mut bytes, Hook::Overwrite);
    let mut function = Function::new([]);
    function.raw(bytes).instructions().drop();
    (0..count as u32).for_each(|local| _ = function.instructions().local_get(local));
    function.instructions().end();
    (additions.function_type(parameters.iter().map(encoded), operands.iter().map(encoded)), function)
}
