//! What a wrapper runs between its checks. A short body is copied into the wrapper, since there a second call would
//! cost more than the checks.

use crate::guest::module::Module;
use crate::weave::additions::encoded;
use crate::weave::compile::{Core, Emitter};
use crate::weave::map::BodyOrigin;
use crate::weave::passes::{self, Edited, ReturnsAsBranches};
use crate::weave::purity::{Effect, effect, is_call};
use crate::weave::routes::{Role, Routes};
use anyhow::Result;
use wasm_encoder::BlockType;
use wasmparser::ValType;

const INLINED_BYTES: usize = 256;
const INLINED_LOCALS: u32 = 64;

pub(in crate::weave) struct WrappedBody {
    pub function: u32,
    /// It calls nothing.
    pub is_leaf: bool,
    /// It leaves its buffers as they were.
    pub keeps_memory: bool,
    /// The original function, its code, and where the wrapper's code has that.
    inlined: Option<(u32, Edited, usize)>,
}

impl WrappedBody {
    /// Must come before the emitter has other locals, so that those of the body keep their indices.
    pub(in crate::weave) fn new(emitter: &mut Emitter, routes: &Routes, function: u32) -> Result<WrappedBody> {
        let module = emitter.plan.module();
        let mut body = WrappedBody { function, is_leaf: false, keeps_memory: false, inlined: None };
        let Role::Body(index) = routes.roles[function as usize] else { return Ok(body) };
        body.is_leaf = !module.operators(index).any(|operator| is_call(&operator));
        body.keeps_memory = body.is_leaf
            && module
                .operators(index)
                .all(|operator| matches!(effect(module, &operator), None | Some(Effect::Global(_))));
        let size = module.function(index).body.as_ref().map_or(0, ExactSizeIterator::len);
        // An exception is judged in the wrapper, which a backtrace would then take for the function.
        if module.has_tail_calls || module.has_exceptions || module.has_legacy_exceptions || size > INLINED_BYTES {
            return Ok(body);
        }
        let mut passes = passes::needed(module, routes, index);
        passes.push(Box::new(ReturnsAsBranches::default()));
        let edited = passes::edit(module, index, emitter.additions, &mut passes)?;
        if edited.locals.iter().map(|(count, _)| count).sum::<u32>() <= INLINED_LOCALS {
            for &(count, ty) in &edited.locals {
                (0..count).for_each(|_| _ = emitter.local(ty));
            }
            body.inlined = Some((index, edited, 0));
        }
        Ok(body)
    }

    /// Leaves its results on the stack. An inlined body may assign to the parameters.
    pub(super) fn run(&mut self, emitter: &mut Emitter, arguments: &[Core], results: &[ValType]) {
        let Some((_, edited, start)) = &mut self.inlined else {
            emitter.push_all(arguments);
            emitter.op().call(self.function);
            return;
        };
        // The body's own `end` closes this block.
        let ty = block_type(emitter, results);
        emitter.op().block(ty);
        *start = emitter.code.len();
        emitter.code.extend(&edited.code);
    }

    /// `code_start` is where the emitter's code begins in the finished function.
    pub(in crate::weave) fn origin(self, module: &Module, code_start: usize) -> Option<BodyOrigin> {
        let (index, edited, start) = self.inlined.filter(|(_, _, start)| *start > 0)?;
        Some(BodyOrigin::of(module, index, code_start + start, edited.shifts))
    }
}

pub(super) fn block_type(emitter: &mut Emitter, results: &[ValType]) -> BlockType {
    match results {
        [] => BlockType::Empty,
        [only] => BlockType::Result(encoded(only)),
        several => BlockType::FunctionType(emitter.additions.function_type([], several.iter().map(encoded))),
    }
}

/// Runs `inside`, which leaves these results. If it throws, `caught` gets the exception on the stack, and must not
/// come back. Neither may jump out.
pub(super) fn catching(
    emitter: &mut Emitter,
    results: &[ValType],
    inside: impl FnOnce(&mut Emitter),
    caught: impl FnOnce(&mut Emitter),
) {
    let (ty, exception) = (block_type(emitter, results), BlockType::Result(wasm_encoder::ValType::EXNREF));
    emitter.op().block(ty).block(exception).try_table(ty, [wasm_encoder::Catch::AllRef { label: 0 }]);
    inside(emitter);
    emitter.op().end().br(1).end();
    caught(emitter);
    emitter.op().end();
}
