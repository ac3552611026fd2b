//! The functions that have the host judge a call, or the end of one. They know nothing of its checks.
//!
//! The body is called as a function, so every way out of it, by `br`, `return` or a tail call, comes back here.

use super::body::catching;
use crate::abi::Part;
use crate::ids::ContractId;
use crate::weave::additions::encoded;
use crate::weave::compile::{Core, Emitter};
use crate::weave::hooks::{HOOK_WORDS, HOST_LINK, Hook, SharedGlobal, Tag, push_word, words_in};
use crate::weave::routes::{Role, Routes};
use wasm_encoder::BlockType;
use wasm_encoder::ValType::I32;
use wasmparser::ValType;

pub(in crate::weave) fn whole_call(emitter: &mut Emitter, routes: &Routes, id: ContractId, target: u32) {
    let (module, function) = (emitter.plan.module(), emitter.plan.contracts[id].function);
    let (arguments, result_types) = (emitter.arguments(function), &module.function(function).results);
    let [token, was_tail_called, link] = [(); 3].map(|()| emitter.local(I32));
    let top = emitter.additions.shared.get(&SharedGlobal::TopFrame).copied();
    if routes.follows_tail_calls {
        let flag = emitter.additions.shared(SharedGlobal::ReturnsToWrapper);
        emitter.op().global_get(flag).local_set(was_tail_called).i32_const(0).global_set(flag);
    }
    let signature = emitter.plan.contracts[id].layout.signature();
    send_references(emitter, &arguments, &signature.flat_parameters());
    call_hook(emitter, Hook::Enter, &arguments, |emitter| {
        emitter.op().i64_const(id.raw().into()).local_get(was_tail_called);
        add_to_tag(emitter, Tag::TAIL_CALL_SHIFT);
        add_shared(emitter, SharedGlobal::Proven, Tag::PROVEN_SHIFT);
        add_shared(emitter, SharedGlobal::TopFrame, Tag::LINK_SHIFT);
    });
    emitter.op().local_set(token);
    if routes.follows_tail_calls {
        emitter.op().local_get(was_tail_called).if_(BlockType::Empty);
        prepare_call(emitter, routes, target, &arguments);
        emitter.op().return_call(target).end();
    }
    if let Some(top) = top {
        emitter.op().global_get(top).local_set(link).i32_const(HOST_LINK).global_set(top);
    }
    // The hooks may call the guest, so the link is put back first.
    let push_tag = |emitter: &mut Emitter| {
        emitter.op().local_get(token).i64_extend_i32_u();
        add_shared(emitter, SharedGlobal::TopFrame, Tag::LINK_SHIFT);
        if let Some(top) = top {
            emitter.op().local_get(link).global_set(top);
        }
    };
    let call = |emitter: &mut Emitter| {
        prepare_call(emitter, routes, target, &arguments);
        emitter.op().call(target);
    };
    if module.has_exceptions {
        catching(emitter, result_types, call, |emitter| rethrow(emitter, push_tag));
    } else {
        call(emitter);
    }
    let results = emitter.keep_all(result_types);
    send_references(emitter, &results, &signature.flat_results());
    call_hook(emitter, Hook::Leave, &results, push_tag);
    emitter.op().drop();
    emitter.push_all(&results);
}

/// Takes the values that a wrapper kept, which end with the results, and gives the results back. Gives its type.
pub(in crate::weave) fn end_of_call(emitter: &mut Emitter, id: ContractId, kept: &[ValType]) -> u32 {
    let results = &emitter.plan.module().function(emitter.plan.contracts[id].function).results;
    let values: Vec<Core> = (0..).zip(kept.iter().copied()).collect();
    call_hook(emitter, Hook::ResumeOnHost, &values, |emitter| {
        emitter.op().i64_const(id.raw().into());
        add_shared(emitter, SharedGlobal::Proven, Tag::PROVEN_SHIFT);
    });
    emitter.op().drop();
    emitter.push_all(&values[values.len() - results.len()..]);
    emitter.additions.function_type(kept.iter().map(encoded), results.iter().map(encoded))
}

/// Clears `ReturnsToWrapper` before an import, which could call back.
pub(in crate::weave) fn forward(emitter: &mut Emitter, routes: &Routes, import: u32, target: u32) {
    let arguments = emitter.arguments(import);
    if target == import {
        prepare_call(emitter, routes, import, &arguments)
    } else {
        emitter.push_all(&arguments)
    }
    emitter.op().return_call(target);
}

/// Tells the host of the exception on the stack, and throws it on.
pub(super) fn rethrow(emitter: &mut Emitter, push_tag: impl FnOnce(&mut Emitter)) {
    let exception = emitter.keep(wasm_encoder::ValType::EXNREF);
    push_tag(emitter);
    emitter.op().local_get(exception);
    emitter.additions.call_hook(&mut emitter.code, Hook::Threw);
    emitter.op().local_get(exception).throw_ref();
}

fn send_references(emitter: &mut Emitter, values: &[Core], parts: &[Part]) {
    for ((local, _), _) in values.iter().zip(parts).filter(|(_, part)| **part == Part::JsReference) {
        emitter.op().local_get(*local);
        emitter.additions.call_hook(&mut emitter.code, Hook::Reference);
    }
}

fn prepare_call(emitter: &mut Emitter, routes: &Routes, target: u32, arguments: &[Core]) {
    if routes.follows_tail_calls {
        let flag = emitter.additions.shared(SharedGlobal::ReturnsToWrapper);
        let is_ours = !matches!(routes.roles[target as usize], Role::Import);
        emitter.op().i32_const(is_ours.into()).global_set(flag);
    }
    emitter.push_all(arguments);
}

/// Puts the i32 on the stack into the tag beneath it.
fn add_to_tag(emitter: &mut Emitter, shift: u32) {
    emitter.op().i64_extend_i32_u().i64_const(shift.into()).i64_shl().i64_or();
}

fn add_shared(emitter: &mut Emitter, global: SharedGlobal, shift: u32) {
    if let Some(&global) = emitter.additions.shared.get(&global) {
        emitter.op().global_get(global);
        add_to_tag(emitter, shift);
    }
}

/// Hands values to a hook, and leaves its result on the stack.
fn call_hook(emitter: &mut Emitter, hook: Hook, values: &[Core], push_tag: impl FnOnce(&mut Emitter)) {
    let words: Vec<_> =
        values.iter().flat_map(|&value| (0..words_in(value.1)).map(move |lane| (value, lane))).collect();
    let pass = |emitter: &mut Emitter, hook, words: &[(Core, usize)]| {
        words.iter().for_each(|&(value, lane)| push_word(&mut emitter.op(), value, lane));
        (words.len()..HOOK_WORDS).for_each(|_| _ = emitter.op().i64_const(0));
        emitter.additions.call_hook(&mut emitter.code, hook);
    };
    let mut chunks = words.chunks(HOOK_WORDS);
    let last = chunks.next_back().unwrap_or_default();
    for chunk in chunks {
        emitter.op().i64_const(0);
        pass(emitter, Hook::Spill, chunk);
        emitter.op().drop();
    }
    push_tag(emitter);
    pass(emitter, hook, last);
}
