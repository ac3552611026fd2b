//! Has the code that pure calls can run tell the host what it is about to change, so that the host can change it back.

use super::additions::{Additions, Extra, encoded};
use super::body::{Edit, assemble};
use super::purity::{Effect, effect};
use super::routes::Routes;
use super::{Added, HOOK_WORDS};
use crate::guest::module::Module;
use anyhow::Result;
use wasm_encoder::{BlockType, Function, ValType};
use wasmparser::{BinaryReader, FunctionBody};

/// The first argument of `Overwrite` for a write to memory. Otherwise it is the discriminant of a `Lasting`.
pub(crate) const WRITES_MEMORY: i32 = -1;

pub(super) fn edits(module: &Module, routes: &Routes, additions: &mut Additions, body: &[u8]) -> Result<Vec<Edit>> {
    let (Some(is_pure), Some(hook)) = (routes.global(Added::InPureCall), routes.global(Added::Overwrite)) else {
        return Ok(Vec::new());
    };
    let address = module.address_type.unwrap_or(wasmparser::ValType::I32);
    let mut edits = Vec::new();
    for item in FunctionBody::new(BinaryReader::new(body, 0)).get_operators_reader()?.into_iter_with_offsets() {
        let (operator, start) = item?;
        let (operands, offset, bytes) = match effect(module, &operator) {
            None | Some(Effect::Global(_)) => continue,
            Some(Effect::Store { place, value, bytes }) => (vec![address, value], place.offset, bytes),
            Some(Effect::Bulk([source, length])) => (vec![address, source, length], 0, 0),
            Some(Effect::Lasting(change)) => {
                let refusal = assemble(|code| {
                    code.global_get(is_pure).if_(BlockType::Empty).i32_const(change as i32);
                    (0..HOOK_WORDS).for_each(|_| _ = code.i64_const(0));
                    code.global_get(hook).call_ref(module.type_count).drop().end();
                });
                edits.push((start..start, refusal));
                continue;
            }
        };
        let block = additions.function_type(operands.iter().map(encoded), operands.iter().map(encoded));
        let notice = additions.function(Extra::Overwrite(operands));
        let guard = assemble(|code| {
            code.global_get(is_pure).if_(BlockType::FunctionType(block));
            code.i64_const(offset as i64).i64_const(bytes.into()).call(notice).end();
        });
        edits.push((start..start, guard));
    }
    Ok(edits)
}

/// Takes a write's operands, its offset and its width, tells the host, and gives the operands back.
pub(super) fn notice(
    module: &Module,
    routes: &Routes,
    additions: &mut Additions,
    operands: &[wasmparser::ValType],
) -> (u32, Function) {
    let mut function = Function::new([]);
    let (mut code, count) = (function.instructions(), operands.len() as u32);
    let is_narrow = |position: u32| operands.get(position as usize) == Some(&wasmparser::ValType::I32);
    code.i32_const(WRITES_MEMORY);
    let length = if count == 3 { 2 } else { count + 1 };
    for local in [0, count, length] {
        code.local_get(local);
        if is_narrow(local) {
            code.i64_extend_i32_u();
        }
    }
    let hook = routes.global(Added::Overwrite).expect("only a module with this hook asks for notices");
    code.i64_const(0).global_get(hook).call_ref(module.type_count).drop();
    (0..count).for_each(|local| _ = code.local_get(local));
    code.end();
    let operands = || operands.iter().map(encoded);
    (additions.function_type(operands().chain([ValType::I64; 2]), operands()), function)
}
