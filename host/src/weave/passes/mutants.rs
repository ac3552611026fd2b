//! Puts every mutant of a function behind a test of the global that selects one, and counts the turns of its loops.

use super::{NewBody, Pass};
use crate::guest::module::Module;
use crate::plan::Mutation;
use crate::weave::additions::encoded;
use crate::weave::hooks::SharedGlobal;
use wasm_encoder::BlockType;
use wasmparser::Operator;

/// It must be the first pass, so that what the others write for an instruction goes where that does.
pub(super) struct Mutants<'a> {
    unwritten: &'a [Mutation],
    offsets: std::vec::IntoIter<usize>,
    /// How many `else` blocks the last instruction is in.
    open: usize,
    is_after_loop: bool,
}

impl<'a> Mutants<'a> {
    pub(super) fn new(module: &Module, all: &'a [Mutation], function: u32) -> Mutants<'a> {
        let offsets = Vec::from_iter(module.operators_with_offsets(function).map(|(_, offset)| offset)).into_iter();
        Mutants {
            unwritten: &all[all.partition_point(|it| it.function < function)..],
            offsets,
            open: 0,
            is_after_loop: false,
        }
    }
}

impl Pass for Mutants<'_> {
    fn before(&mut self, operator: &Operator, body: &mut NewBody) {
        (0..std::mem::take(&mut self.open)).for_each(|_| _ = body.op().end());
        if std::mem::replace(&mut self.is_after_loop, matches!(operator, Operator::Loop { .. })) {
            let left = body.additions.shared(SharedGlobal::TurnsLeft);
            body.op().global_get(left).i32_const(1).i32_sub().global_set(left);
            body.op().global_get(left).i32_eqz().if_(BlockType::Empty).unreachable().end();
        }
        let offset = self.offsets.next();
        while let [mutation, rest @ ..] = self.unwritten
            && Some(mutation.offset) == offset
        {
            self.unwritten = rest;
            let selected = body.additions.shared(SharedGlobal::Mutant);
            let ty =
                body.additions.function_type(mutation.takes.iter().map(encoded), mutation.gives.iter().map(encoded));
            body.op().global_get(selected).i32_const(mutation.mutant as i32).i32_eq().if_(BlockType::FunctionType(ty));
            body.code.extend(&mutation.code);
            if mutation.replaces {
                body.op().else_();
                self.open += 1;
            } else {
                body.op().end();
            }
        }
    }
}
