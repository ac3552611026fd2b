//! Checks a call in a loop at its own site, where the function only computes. There the call itself would cost more
//! than all the checks.
//!
//! Such a body has no effect and cannot trap. So the copy is only a trial: unless everything holds, nothing is
//! counted, and the call is made as it was written.

use super::additions::{Additions, encoded};
use super::body::Edit;
use super::compile::{Compiled, Emitter};
use super::quick;
use super::routes::{Role, Routes};
use crate::plan::{Contract, Plan};
use anyhow::Result;
use std::collections::HashMap;
use std::ops::Range;
use wasm_encoder::Encode;
use wasm_encoder::ValType::I64;
use wasmparser::{BinaryReader, FunctionBody, Operator, OperatorsReader, ValType};

// These keep the growth of a function small, and within the limits of engines.
const BODY_BYTES: usize = 64;
const CLAUSE_PARTS: usize = 40;
const SITES: usize = 16;
const CALLER_LOCALS: u32 = 10_000;

enum Instruction<'a> {
    Parameter(u32),
    Other(&'a [u8]),
}

struct Shortcut<'a> {
    contract: &'a Contract,
    first_counter: u32,
    body: Vec<Instruction<'a>>,
}

struct Loop {
    start: usize,
    /// The calls that get a shortcut: where each is, and its function.
    sites: Vec<(Range<usize>, u32)>,
    /// Whether anything else in it could change the counts.
    runs_other_code: bool,
}

/// By function.
pub(super) struct Shortcuts<'a>(HashMap<u32, Shortcut<'a>>);

impl<'a> Shortcuts<'a> {
    /// `quick` has the first counter of each contract with a quick wrapper.
    pub(super) fn new(plan: &'a Plan, routes: &Routes, quick: &HashMap<usize, u32>) -> Shortcuts<'a> {
        let shortcut = |(function, role): (u32, &Role)| {
            let Role::Wrapper { contract: index, target } = *role else { return None };
            let (contract, first_counter) = (&plan.contracts[index], *quick.get(&index)?);
            let clauses = contract.preconditions.iter().chain(&contract.postconditions);
            let is_simple = matches!(routes.roles[target as usize], Role::Body(own) if own == function)
                && contract.olds.is_empty()
                && contract.sometimes.is_empty()
                && clauses.flat_map(|clause| clause.node.walk()).count() <= CLAUSE_PARTS;
            let body = is_simple.then(|| computation(plan, function)).flatten()?;
            Some((function, Shortcut { contract, first_counter, body }))
        };
        Shortcuts((0..).zip(&routes.roles).filter_map(shortcut).collect())
    }

    /// What to put around the calls in a function, whose body is `original`.
    pub(super) fn edits(
        &self,
        plan: &Plan,
        routes: &Routes,
        additions: &mut Additions,
        parameters: usize,
        original: &[u8],
    ) -> Result<Vec<Edit>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let body = FunctionBody::new(BinaryReader::new(original, 0));
        let locals = body.get_locals_reader()?;
        let (groups, end_of_count) = (locals.get_count(), locals.original_position());
        let taken =
            locals.into_iter().try_fold(parameters as u32, |total, group| group.map(|(count, _)| total + count))?;
        if taken > CALLER_LOCALS {
            return Ok(Vec::new());
        }
        let code = body.get_operators_reader()?;
        let first_instruction = code.original_position();
        let (mut emitter, mut edits) = (Emitter::new(plan, additions, taken as usize), Vec::new());
        'loops: for Loop { start, sites, runs_other_code } in self.loops(code)? {
            let counts = [(); 2].map(|()| emitter.local(I64));
            // A count that went through memory on each turn would make the turns wait for each other.
            let keeps_counts = !runs_other_code && sites.iter().all(|(_, function)| *function == sites[0].1);
            if keeps_counts {
                self.0[&sites[0].1].read_counts(&mut emitter, counts);
                edits.push((start..start, std::mem::take(&mut emitter.code)));
            }
            let mut around = Vec::new();
            for (call, function) in sites {
                let shortcut = &self.0[&function];
                if !keeps_counts {
                    shortcut.read_counts(&mut emitter, counts);
                }
                // The wrapper compiled, so only the room for locals can run out.
                let Ok([before, after]) = shortcut.around_call(&mut emitter, routes, counts) else { break 'loops };
                around.extend([(call.start..call.start, before), (call.end..call.end, after)]);
            }
            edits.extend(around);
        }
        let (added, mut count, mut declared) = (emitter.into_locals(), Vec::new(), Vec::new());
        if !added.is_empty() {
            (groups + added.len() as u32).encode(&mut count);
            for ty in added {
                1u32.encode(&mut declared);
                ty.encode(&mut declared);
            }
            edits.splice(0..0, [(0..end_of_count, count), (first_instruction..first_instruction, declared)]);
        }
        Ok(edits)
    }

    /// The outermost loops that have a site.
    fn loops(&self, mut code: OperatorsReader) -> Result<Vec<Loop>> {
        let (mut loops, mut room) = (Vec::<Loop>::new(), SITES);
        // How many blocks are open, from the outermost loop in.
        let mut depth = 0u32;
        while !code.eof() {
            let (operator, start) = code.read_with_offset()?;
            if depth == 0 && matches!(operator, Operator::Loop { .. }) {
                loops.push(Loop { start, sites: Vec::new(), runs_other_code: false });
                depth = 1;
                continue;
            }
            let Some(open) = loops.last_mut().filter(|_| depth > 0) else { continue };
            match operator {
                Operator::Block { .. } | Operator::If { .. } | Operator::Loop { .. } => depth += 1,
                Operator::TryTable { .. } => (depth, open.runs_other_code) = (depth + 1, true),
                Operator::End => depth -= 1,
                Operator::Call { function_index } if room > 0 && self.0.contains_key(&function_index) => {
                    open.sites.push((start..code.original_position(), function_index));
                    room -= 1;
                }
                Operator::Call { .. } | Operator::CallIndirect { .. } | Operator::CallRef { .. } => {
                    open.runs_other_code = true
                }
                _ => {}
            }
        }
        loops.retain(|it| !it.sites.is_empty());
        Ok(loops)
    }
}

impl Shortcut<'_> {
    /// Copies the counts of its entries and its exits to two locals.
    fn read_counts(&self, emitter: &mut Emitter, counts: [u32; 2]) {
        (self.first_counter..)
            .zip(counts)
            .for_each(|(global, local)| _ = emitter.op().global_get(global).local_set(local));
    }

    /// The code that goes before the call, and after it. The locals `counts` must be current, and are left so.
    fn around_call(&self, emitter: &mut Emitter, routes: &Routes, counts: [u32; 2]) -> Compiled<[Vec<u8>; 2]> {
        let (contract, function) = (self.contract, emitter.plan.module().function(self.contract.function));
        let arguments = emitter.keep_all(&function.parameters);
        let kept: Vec<_> = function.results.iter().map(|ty| (emitter.local(encoded(ty)), *ty)).collect();
        let set_kept =
            |emitter: &mut Emitter| kept.iter().rev().for_each(|(local, _)| _ = emitter.op().local_set(*local));
        let (done, slow) = (emitter.block(), emitter.block());
        quick::admit(emitter, routes, contract, &arguments, counts[0], slow)?;
        for instruction in &self.body {
            match instruction {
                Instruction::Parameter(position) => _ = emitter.op().local_get(arguments[*position as usize].0),
                Instruction::Other(bytes) => emitter.code.extend(*bytes),
            }
        }
        set_kept(emitter);
        quick::require_postconditions(emitter, contract, &kept, slow)?;
        for (global, local) in (self.first_counter..).zip(counts) {
            emitter.op().local_get(local).i64_const(1).i64_add().local_tee(local).global_set(global);
        }
        emitter.jump(done);
        emitter.close();
        emitter.push_all(&arguments);
        let before = std::mem::take(&mut emitter.code);
        set_kept(emitter);
        self.read_counts(emitter, counts);
        emitter.close();
        emitter.push_all(&kept);
        emitter.slots.clear();
        Ok([before, std::mem::take(&mut emitter.code)])
    }
}

/// A function's instructions, if they are few, and only compute numbers from its parameters and the globals.
fn computation(plan: &Plan, index: u32) -> Option<Vec<Instruction<'_>>> {
    let function = plan.module().function(index);
    let original = &plan.module().bytes[function.body.clone()?];
    if original.len() > BODY_BYTES
        || function.parameters.iter().chain(&function.results).any(ValType::is_reference_type)
    {
        return None;
    }
    let mut code = FunctionBody::new(BinaryReader::new(original, 0)).get_operators_reader().ok()?;
    let mut instructions = Vec::new();
    loop {
        let (operator, start) = code.read_with_offset().ok()?;
        instructions.push(match operator {
            Operator::End => return Some(instructions),
            Operator::LocalGet { local_index } if (local_index as usize) < function.parameters.len() => {
                Instruction::Parameter(local_index)
            }
            Operator::Select | Operator::Drop | Operator::GlobalGet { .. } => {
                Instruction::Other(&original[start..code.original_position()])
            }
            _ if is_total_arithmetic(original[start]) => Instruction::Other(&original[start..code.original_position()]),
            _ => return None,
        });
    }
}

/// The constants and the scalar numeric instructions, less those that trap: division, and truncation to an integer.
fn is_total_arithmetic(opcode: u8) -> bool {
    matches!(opcode, 0x41..=0xc4) && !matches!(opcode, 0x6d..=0x70 | 0x7f..=0x82 | 0xa8..=0xab | 0xae..=0xb1)
}
