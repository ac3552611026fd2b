//! The wrapper around an entry of the guest's allocator. Only the outermost of its calls goes to the host.

use crate::guest::module::ENTRY_PARAMETERS;
use crate::plan::Plan;
use crate::weave::additions::Additions;
use crate::weave::hooks::{HOOK_WORDS, Hook, SharedGlobal};
use crate::weave::routes::Routes;
use crate::weave::shadow::{MemoryEvent, Shadow};
use wasm_encoder::{BlockType, Catch, Function, InstructionSink, ValType};

/// Also gives its type. `entry` is a position among the allocator's, and `target` has its body.
pub(in crate::weave) fn write(
    plan: &Plan,
    routes: &Routes,
    additions: &mut Additions,
    entry: usize,
    target: u32,
) -> (u32, Function) {
    let (heap, shadow) = plan.memory.heap.as_ref().zip(routes.shadow.as_ref()).expect("only a heap has entries");
    let function = plan.module().function(heap.entries[entry].function);
    let (parameters, has_result) = (function.parameters.len() as u32, !function.results.is_empty());
    let (calls, result) = (parameters, parameters + 1);
    let is_inside = additions.shared(SharedGlobal::InAllocator);
    let tag = |event: MemoryEvent| event as i64 | (entry as i64) << MemoryEvent::ENTRY_SHIFT;
    let mut code = Vec::new();

    let mut op = InstructionSink::new(&mut code);
    if routes.follows_tail_calls {
        op.i32_const(0).global_set(additions.shared(SharedGlobal::ReturnsToWrapper));
    }
    op.global_get(is_inside).if_(BlockType::Empty);
    (0..parameters).for_each(|local| _ = op.local_get(local));
    op.call(target).return_().end().i64_const(tag(MemoryEvent::AllocatorEntered));
    (0..parameters).for_each(|local| _ = op.local_get(local).i64_extend_i32_u());
    (parameters..HOOK_WORDS as u32).for_each(|_| _ = op.i64_const(0));
    additions.call_hook(&mut code, Hook::Memory);

    let mut op = InstructionSink::new(&mut code);
    op.local_set(calls).i32_const(1).global_set(is_inside);
    let may_throw = plan.module().has_exceptions;
    if may_throw {
        op.block(BlockType::Empty).block(BlockType::Result(ValType::EXNREF));
        op.try_table(BlockType::Empty, [Catch::AllRef { label: 0 }]);
    }
    for call in 0..Shadow::MAILBOX_CALLS {
        op.local_get(calls).i32_const(call as i32).i32_gt_u().if_(BlockType::Empty);
        for position in 0..parameters as usize {
            op.i32_const(0).i32_load(shadow.at(Shadow::MAILBOX + 4 * (call * ENTRY_PARAMETERS + position)));
        }
        op.call(target);
        if has_result {
            op.local_set(result);
        }
        op.end();
    }
    if may_throw {
        op.end().br(1).end().i32_const(0).global_set(is_inside).throw_ref().end();
    }
    op.i32_const(0).global_set(is_inside);
    if has_result {
        op.i64_const(tag(MemoryEvent::AllocatorLeft)).local_get(result).i64_extend_i32_u();
        (1..HOOK_WORDS).for_each(|_| _ = op.i64_const(0));
        additions.call_hook(&mut code, Hook::Memory);
    }
    let mut wrapper = Function::new([(2, ValType::I32)]);
    wrapper.raw(code).instructions().end();
    (function.type_index, wrapper)
}
