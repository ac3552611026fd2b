//! The code of a wrapper. It calls the body as a function, so every way out of the body, by `br`,
//! `return` or a tail call, comes back through it.

use super::routes::{Role, Routes};
use super::{Added, HOOK_WORDS, TAIL_CALLED, words_in};
use crate::guest::module::{self, Module};
use anyhow::Result;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Catch, Function, InstructionSink};
use wasmparser::ValType;

struct Wrapper<'a> {
    code: InstructionSink<'a>,
    routes: &'a Routes,
    function: &'a module::Function,
    /// The type of `Spill`, `Enter` and `Leave`. That of `Threw` follows it.
    hook_type: u32,
}

pub(super) fn wrapper(
    guest: &Module,
    routes: &Routes,
    function: &module::Function,
    contract: usize,
    target: u32,
) -> Result<Function> {
    let mut locals = vec![wasm_encoder::ValType::I32; 2];
    for result in &function.results {
        locals.push(RoundtripReencoder.val_type(*result)?);
    }
    locals.extend(guest.has_tags.then_some(wasm_encoder::ValType::EXNREF));
    let mut encoded = Function::new_with_locals_types(locals);
    Wrapper { code: encoded.instructions(), routes, function, hook_type: guest.type_count }
        .write(contract as i32, target);
    Ok(encoded)
}

pub(super) fn thunk(guest: &Module, routes: &Routes, import: u32) -> Function {
    let mut encoded = Function::new([]);
    let mut thunk =
        Wrapper { code: encoded.instructions(), routes, function: guest.function(import), hook_type: guest.type_count };
    thunk.prepare_call(import);
    thunk.code.return_call(import).end();
    encoded
}

impl Wrapper<'_> {
    fn write(&mut self, contract: i32, target: u32) {
        let function = self.function;
        let token = function.parameters.len() as u32;
        let (was_tail_called, first_result) = (token + 1, token + 2);
        let exception = first_result + function.results.len() as u32;
        let flag = self.routes.global(Added::ReturnsToWrapper);

        if let Some(flag) = flag {
            self.code.global_get(flag).local_set(was_tail_called).i32_const(0).global_set(flag);
        }
        self.call_hook(Added::Enter, 0, &function.parameters, |code| {
            code.i32_const(contract | TAIL_CALLED).i32_const(contract).local_get(was_tail_called).select();
        });
        self.code.local_set(token);
        if flag.is_some() {
            self.code.local_get(was_tail_called).if_(BlockType::Empty);
            self.prepare_call(target);
            self.code.return_call(target).end();
        }

        let threw = self.routes.global(Added::Threw);
        if threw.is_some() {
            self.code.block(BlockType::Result(wasm_encoder::ValType::EXNREF));
            self.code.try_table(BlockType::Empty, [Catch::AllRef { label: 0 }]);
        }
        self.prepare_call(target);
        self.code.call(target);
        (first_result..exception).rev().for_each(|result| _ = self.code.local_set(result));
        self.call_hook(Added::Leave, first_result, &function.results, |code| _ = code.local_get(token));
        self.code.drop();
        (first_result..exception).for_each(|result| _ = self.code.local_get(result));
        if let Some(threw) = threw {
            self.code.return_().end().unreachable().end().local_set(exception);
            self.code.local_get(token).local_get(exception).global_get(threw).call_ref(self.hook_type + 1);
            self.code.local_get(exception).throw_ref();
        }
        self.code.end();
    }

    fn prepare_call(&mut self, target: u32) {
        if let Some(flag) = self.routes.global(Added::ReturnsToWrapper) {
            let is_ours = !matches!(self.routes.roles[target as usize], Role::Import);
            self.code.i32_const(is_ours.into()).global_set(flag);
        }
        (0..self.function.parameters.len() as u32).for_each(|parameter| _ = self.code.local_get(parameter));
    }

    /// Hands the locals from `first` on to a hook, and leaves its result on the stack.
    fn call_hook(&mut self, hook: Added, first: u32, types: &[ValType], push_tag: impl FnOnce(&mut InstructionSink)) {
        let words =
            (first..).zip(types).flat_map(|(local, ty)| (0..words_in(*ty)).map(move |lane| (local, *ty, lane as u8)));
        let words: Vec<_> = words.collect();
        let mut chunks = words.chunks(HOOK_WORDS);
        let last = chunks.next_back().unwrap_or_default();
        for chunk in chunks {
            self.code.i32_const(0);
            self.pass(Added::Spill, chunk);
            self.code.drop();
        }
        push_tag(&mut self.code);
        self.pass(hook, last);
    }

    fn pass(&mut self, hook: Added, words: &[(u32, ValType, u8)]) {
        for &(local, ty, lane) in words {
            let code = self.code.local_get(local);
            match ty {
                ValType::I32 => code.i64_extend_i32_u(),
                ValType::I64 => code,
                ValType::F32 => code.i32_reinterpret_f32().i64_extend_i32_u(),
                ValType::F64 => code.i64_reinterpret_f64(),
                ValType::V128 => code.i64x2_extract_lane(lane),
                ValType::Ref(_) => code.ref_is_null().i64_extend_i32_u(),
            };
        }
        (words.len()..HOOK_WORDS).for_each(|_| _ = self.code.i64_const(0));
        let global = self.routes.global(hook).expect("a module with wrappers has these hooks");
        self.code.global_get(global).call_ref(self.hook_type);
    }
}
