//! Edits a function's own code, leaving every other byte as it was.
//!
//! A wrapper keeps a frame beneath the body that it calls, so a loop of tail calls through wrappers
//! would use stack where the original used none. To prevent that, each function learns from the
//! global `ReturnsToWrapper` whether a wrapper's frame is directly beneath it, and hands that on in
//! its tail calls. A wrapper that is told so makes a tail call itself.

use super::Added;
use super::routes::Routes;
use anyhow::Result;
use std::borrow::Cow;
use std::ops::Range;
use wasm_encoder::{Encode, InstructionSink, ValType};
use wasmparser::{BinaryReader, FunctionBody, Operator};

pub(super) struct Edited<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Pairs of an offset in the edited body and the same place in the original.
    pub shifts: Vec<(usize, usize)>,
}

/// A range of a body, and what replaces it.
pub(super) type Edit = (Range<usize>, Vec<u8>);

pub(super) fn assemble(write: impl FnOnce(&mut InstructionSink)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut InstructionSink::new(&mut bytes));
    bytes
}

/// Also makes `edits`, which in a module with tail calls must leave the locals alone.
pub(super) fn edit<'a>(
    routes: &Routes,
    parameters: usize,
    original: &'a [u8],
    mut edits: Vec<Edit>,
) -> Result<Edited<'a>> {
    let flag = routes.global(Added::ReturnsToWrapper);
    if routes.redirected.is_empty() && flag.is_none() && edits.is_empty() {
        return Ok(Edited { bytes: original.into(), shifts: Vec::new() });
    }
    let body = FunctionBody::new(BinaryReader::new(original, 0));
    let locals = body.get_locals_reader()?;
    let (groups, end_of_count) = (locals.get_count(), locals.original_position());
    let saved_flag =
        locals.into_iter().try_fold(parameters as u32, |total, group| group.map(|(count, _)| total + count))?;
    let mut code = body.get_operators_reader()?;
    let first_instruction = code.original_position();

    let mut hands_flag_on = false;
    while !code.eof() {
        let (operator, start) = code.read_with_offset()?;
        let stays_inside = match operator {
            Operator::ReturnCall { .. } => true,
            Operator::ReturnCallIndirect { .. } | Operator::ReturnCallRef { .. } => !routes.reaches_other_modules,
            _ => false,
        };
        if let Some(flag) = flag.filter(|_| stays_inside) {
            hands_flag_on = true;
            edits.push((start..start, assemble(|code| _ = code.local_get(saved_flag).global_set(flag))));
        }
        if let Operator::Call { function_index }
        | Operator::ReturnCall { function_index }
        | Operator::RefFunc { function_index } = operator
            && let Some(target) = routes.redirected.get(&function_index)
        {
            let mut index = Vec::new();
            target.encode(&mut index);
            edits.push((start + 1..code.original_position(), index));
        }
    }
    if let Some(flag) = flag {
        let (mut count, mut prologue) = (Vec::new(), Vec::new());
        (groups + u32::from(hands_flag_on)).encode(&mut count);
        if hands_flag_on {
            1u32.encode(&mut prologue);
            ValType::I32.encode(&mut prologue);
            InstructionSink::new(&mut prologue).global_get(flag).local_set(saved_flag);
        }
        InstructionSink::new(&mut prologue).i32_const(0).global_set(flag);
        edits.splice(0..0, [(0..end_of_count, count), (first_instruction..first_instruction, prologue)]);
    }
    edits.sort_by_key(|(replaced, _)| replaced.start);
    Ok(apply(original, edits))
}

/// Replaces each instruction for which `replace` writes anything.
pub(super) fn rewrite<'a>(
    original: &'a [u8],
    mut replace: impl FnMut(&Operator, &mut InstructionSink),
) -> Result<Edited<'a>> {
    let mut code = FunctionBody::new(BinaryReader::new(original, 0)).get_operators_reader()?;
    let mut edits = Vec::new();
    while !code.eof() {
        let (operator, start) = code.read_with_offset()?;
        let replacement = assemble(|sink| replace(&operator, sink));
        if !replacement.is_empty() {
            edits.push((start..code.original_position(), replacement));
        }
    }
    Ok(apply(original, edits))
}

fn apply(original: &[u8], edits: Vec<Edit>) -> Edited<'_> {
    let (mut bytes, mut shifts, mut copied) = (Vec::with_capacity(original.len()), Vec::new(), 0);
    for (replaced, replacement) in edits {
        bytes.extend(&original[copied..replaced.start]);
        bytes.extend(replacement);
        copied = replaced.end;
        shifts.push((bytes.len(), copied));
    }
    bytes.extend(&original[copied..]);
    Edited { bytes: bytes.into(), shifts }
}
