//! Runs a wrapper's target. A short body is copied into the wrapper, since there a second call would
//! cost more than the checks.

use super::Origin;
use super::additions::encoded;
use super::body::{self, Edited};
use super::compile::{Core, Emitter};
use super::routes::{Role, Routes};
use anyhow::Result;
use wasm_encoder::BlockType;
use wasmparser::{BinaryReader, FunctionBody, Operator, ValType};

const INLINED_BYTES: usize = 256;
const INLINED_LOCALS: u32 = 64;

pub(super) struct Target<'a> {
    pub function: u32,
    inlined: Option<Inlined<'a>>,
}

struct Inlined<'a> {
    origin: Origin,
    code: Edited<'a>,
    /// Where its first instruction is in `code`.
    start: usize,
}

impl<'a> Target<'a> {
    /// Must come before the emitter has other locals, so that those of the body keep their indices.
    pub(super) fn new(emitter: &mut Emitter<'a>, routes: &Routes, function: u32) -> Result<Target<'a>> {
        let module = emitter.plan.module();
        let called = Target { function, inlined: None };
        let Role::Body(index) = routes.roles[function as usize] else { return Ok(called) };
        let extent = module.function(index).body.clone().unwrap_or_default();
        let original = &module.bytes[extent.clone()];
        let body = FunctionBody::new(BinaryReader::new(original, 0));
        let locals: Vec<_> = body.get_locals_reader()?.into_iter().collect::<Result<_, _>>()?;
        if module.has_tail_calls
            || module.has_legacy_exceptions
            || routes.undone.functions.contains(&index)
            || original.len() > INLINED_BYTES
            || locals.iter().map(|(count, _)| count).sum::<u32>() > INLINED_LOCALS
        {
            return Ok(called);
        }
        locals
            .iter()
            .flat_map(|(count, ty)| std::iter::repeat_n(ty, *count as usize))
            .for_each(|ty| _ = emitter.local(encoded(ty)));
        let mut depth = 0u32;
        let code = body::rewrite(original, |operator, code| match *operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                depth += 1
            }
            Operator::End => depth = depth.saturating_sub(1),
            Operator::Return => _ = code.br(depth),
            Operator::Call { function_index } => _ = code.call(routes.entry(function_index)),
            Operator::RefFunc { function_index } => _ = code.ref_func(routes.entry(function_index)),
            _ => {}
        })?;
        let origin = Origin::of(index, extent.start, Vec::new());
        Ok(Target {
            function,
            inlined: Some(Inlined { origin, code, start: body.get_operators_reader()?.original_position() }),
        })
    }

    /// Gives the locals that hold its results.
    pub(super) fn run(&mut self, emitter: &mut Emitter, arguments: &[Core], results: &[ValType]) -> Vec<Core> {
        let Some(Inlined { origin, code, start }) = &mut self.inlined else {
            emitter.push_all(arguments);
            emitter.op().call(self.function);
            return emitter.keep_all(results);
        };
        let ty = match results {
            [] => BlockType::Empty,
            [only] => BlockType::Result(encoded(only)),
            several => BlockType::FunctionType(emitter.additions.function_type([], several.iter().map(encoded))),
        };
        // The body's own `end` closes this block.
        emitter.op().block(ty);
        let shifts = [(*start, *start)].into_iter().chain(code.shifts.iter().copied());
        origin.shifts = shifts.map(|(edited, original)| (emitter.code.len() + edited - *start, original)).collect();
        emitter.code.extend(&code.bytes[*start..]);
        emitter.keep_all(results)
    }

    /// `code_start` is where the emitter's code begins in the finished function.
    pub(super) fn origin(self, code_start: usize) -> Option<Origin> {
        let mut origin = self.inlined?.origin;
        origin.shifts.iter_mut().for_each(|(woven, _)| *woven += code_start);
        Some(origin)
    }
}
