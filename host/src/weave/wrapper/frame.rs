//! The record of a running call that a wrapper keeps in globals, where the host can still read it after a trap.
//!
//! A contract has one frame. While that is in use, its gate holds the link to the frame beneath, and so is closed: a
//! recursive call goes to the host.

use super::body::{WrappedBody, catching};
use super::host_path::rethrow;
use crate::ids::ContractId;
use crate::weave::compile::{Core, Emitter, Label};
use crate::weave::hooks::{FIRST_FRAME_LINK, SharedGlobal, Tag, push_word, words_in};
use crate::weave::map::Frame;
use wasm_encoder::ValType::{I32, I64};

pub(super) struct FrameCode {
    pub frame: Frame,
    id: ContractId,
    gate: u32,
    top: u32,
    /// The local that holds the link to the frame beneath.
    beneath: u32,
}

impl FrameCode {
    /// Goes to `handed_over`, with nothing changed that the host can see, if a buffer is too near the end of memory.
    pub(super) fn push(
        emitter: &mut Emitter,
        id: ContractId,
        gate: u32,
        arguments: &[Core],
        keeps_excerpts: bool,
        handed_over: Label,
    ) -> FrameCode {
        let first_word = emitter.additions.next_global();
        let mut globals = Vec::new();
        for &argument in arguments {
            globals.push(emitter.additions.next_global());
            (0..words_in(argument.1)).for_each(|_| _ = emitter.additions.global(I64));
        }
        let mut frame = Frame { arguments: first_word..emitter.additions.next_global(), excerpts: Vec::new() };
        let (layout, mut position) = (&emitter.plan.contracts[id].layout, 0);
        for (slot, ty) in layout.signature().parameter_types().enumerate() {
            if keeps_excerpts && ty.is_buffer() {
                let length_global = ty.has_length().then(|| globals[position + 1]);
                frame.excerpts.push(emitter.keep_excerpt(slot, length_global, handed_over));
            }
            position += ty.width();
        }
        for (&argument, first) in arguments.iter().zip(globals) {
            for lane in 0..words_in(argument.1) {
                push_word(&mut emitter.op(), argument, lane);
                emitter.op().global_set(first + lane as u32);
            }
        }
        let (top, beneath) = (emitter.additions.shared(SharedGlobal::TopFrame), emitter.local(I32));
        emitter.op().global_get(top).local_tee(beneath).global_set(gate).i32_const(link_to(id)).global_set(top);
        FrameCode { frame, id, gate, top, beneath }
    }

    /// Leaves the body's results on the stack.
    pub(super) fn run(&self, emitter: &mut Emitter, body: &mut WrappedBody, arguments: &[Core]) {
        let module = emitter.plan.module();
        let results = &module.function(emitter.plan.contracts[self.id].function).results;
        if !module.has_exceptions {
            return body.run(emitter, arguments, results);
        }
        let tag = i64::from(self.id.raw()) | Tag::IS_FRAME;
        let caught = |emitter: &mut Emitter| rethrow(emitter, |emitter| _ = emitter.op().i64_const(tag));
        catching(emitter, results, |emitter| body.run(emitter, arguments, results), caught);
    }

    /// Goes to `handed_over` if calls above this one never ended, as when an import has swallowed their trap.
    pub(super) fn require_on_top(&self, emitter: &mut Emitter, handed_over: Label) {
        emitter.op().global_get(self.top).i32_const(link_to(self.id)).i32_ne();
        emitter.jump_rarely_if(handed_over);
    }

    pub(super) fn pop(&self, emitter: &mut Emitter) {
        emitter.op().local_get(self.beneath).global_set(self.top).i32_const(0).global_set(self.gate);
    }
}

fn link_to(id: ContractId) -> i32 {
    FIRST_FRAME_LINK + id.raw() as i32
}
