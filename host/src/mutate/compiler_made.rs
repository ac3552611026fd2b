//! Tells the instructions that a compiler adds from those that a programmer would know as their own.

use crate::guest::module::{Module, access};
use std::collections::{HashMap, HashSet};
use wasmparser::Operator::{self, *};

/// How far a variable is taken to reach from an address in the frame that is passed on.
const LARGEST_LOCAL: usize = 128;

/// By position in a function, whether an instruction only handles the stack frame, computes an address, changes the width of a value,
/// finds the variant of an enum, or leads to a panic.
pub(super) fn find(module: &Module, code: &[(Operator, usize)], is_rust: bool) -> Vec<bool> {
    let opcode = |position: usize| module.bytes[code[position].1];
    let is_constant = |position: usize, value: i32| code[position].0 == I32Const { value };
    // Rust masks a bool each time that it is used. A programmer's `& 1` goes on to be compared, or into arithmetic.
    let is_bool = |position: usize, masked: usize| {
        let is_of_numbers = |at: usize| matches!(opcode(at), 0x46..=0x4f | 0x6a..=0x70 | 0x74..=0x76 | 0xad);
        is_test(opcode(masked)) || (is_rust && !(position + 1..code.len()).take(2).any(is_of_numbers))
    };
    let doomed = doomed(code);
    let mut made: Vec<_> = doomed.iter().map(|it| it.0).collect();
    // Each value is known by the position that gave it. A local is taken to hold what the code above last set it to.
    let (mut stack, mut locals) = (Vec::<usize>::new(), HashMap::new());
    let (mut operands, mut is_frame) = (vec![Vec::<usize>::new(); code.len()], vec![false; code.len()]);
    for (position, (operator, _)) in code.iter().enumerate() {
        let Some((takes, gives)) = arity(module, operator, opcode(position)) else {
            stack.clear();
            continue;
        };
        let mut taken = stack.split_off(stack.len().saturating_sub(takes));
        taken.splice(..0, std::iter::repeat_n(position, takes - taken.len()));
        let mut given = position;
        let mut roots = Vec::new();
        match (operator, opcode(position)) {
            (LocalGet { local_index }, _) => given = locals.get(local_index).copied().unwrap_or(position),
            (LocalSet { local_index } | LocalTee { local_index }, _) => {
                given = taken[0];
                locals.insert(*local_index, given);
            }
            (GlobalGet { global_index }, _) => is_frame[position] = is_stack_pointer(module, *global_index),
            (I32Add | I32Sub | I32And | I32Or, _) if taken.iter().any(|&it| is_frame[it]) => {
                is_frame[position] = true;
                roots.push(position);
            }
            (I32And, _) if is_constant(taken[1], 1) && is_bool(position, taken[0]) => {
                made_too(&mut made, [position, taken[1]]);
                given = taken[0];
            }
            // The variant of an `Option` or a `Result` is 0 or 1, as a field has or has not some value that is spare.
            (Select, _) if is_rust && taken[..2].iter().all(|&it| is_constant(it, 0) || is_constant(it, 1)) => {
                let spare = operands[taken[2]].iter().filter(|&&it| matches!(opcode(it), 0x41 | 0x42));
                spare.chain(&taken[..2]).for_each(|&it| made[it] = true);
            }
            // These two narrow a value to a byte or two.
            (I32And, _) if matches!(code[taken[1]].0, I32Const { value: 0xff | 0xffff }) => {
                made_too(&mut made, [position, taken[1]])
            }
            (I32ShrS, _)
                if let (I32Shl, [_, by]) = (&code[taken[0]].0, &operands[taken[0]][..])
                    && code[*by].0 == code[taken[1]].0 =>
            {
                made_too(&mut made, [position, taken[0], taken[1], *by])
            }
            (_, 0x28..=0x3e) => {
                roots.push(taken[0]);
                made[position] |= is_frame[taken[0]];
            }
            (If { .. } | BrIf { .. }, _) if doomed[position].1 => roots.push(position),
            _ => {}
        }
        operands[position] = taken;
        mark(&mut made, roots, &operands, &opcode, doomed[position].1);
        stack.extend(std::iter::repeat_n(given, gives));
    }
    if is_rust {
        kept_for_debugger(code, &operands, &is_frame).for_each(|position| made[position] = true);
    }
    made
}

/// The constants that are stored in the frame where nothing can read them. Rust does that with the arguments of each call
/// that it inlines.
fn kept_for_debugger(
    code: &[(Operator, usize)],
    operands: &[Vec<usize>],
    is_frame: &[bool],
) -> impl Iterator<Item = usize> {
    let is_base = |position: usize| is_frame[position] && code[position].0 == I32Sub;
    let (mut readable, mut constants) = (HashSet::new(), Vec::new());
    for ((operator, _), taken) in code.iter().zip(operands).filter(|(_, taken)| taken.iter().any(|&it| is_base(it))) {
        let last = taken[taken.len() - 1];
        match (access(operator), operator, &code[last].0) {
            (Some(load), ..) if !load.is_write => {
                readable.extend((0..load.bytes).map(|at| load.offset.wrapping_add(at.into())))
            }
            (Some(store), _, I32Const { .. } | I64Const { .. }) => constants.push((store.offset, last)),
            (Some(_), ..) if !is_base(last) => {}
            (_, LocalSet { .. } | LocalTee { .. } | GlobalSet { .. }, _) => {}
            (_, I32Add, &I32Const { value }) => readable.extend((u64::from(value as u32)..).take(LARGEST_LOCAL)),
            _ => readable.extend((0..).take(LARGEST_LOCAL)),
        }
    }
    constants.into_iter().filter(move |(offset, _)| !readable.contains(offset)).map(|(_, position)| position)
}

fn made_too<const N: usize>(made: &mut [bool], positions: [usize; N]) {
    positions.into_iter().for_each(|position| made[position] = true);
}

fn is_stack_pointer(module: &Module, global: u32) -> bool {
    global == 0 && module.address_type.is_some_and(|ty| module.globals.first() == Some(&ty))
}

fn is_test(opcode: u8) -> bool {
    (0x45..=0x66).contains(&opcode)
}

/// Marks the roots, and the constants, sums and scalings that lead to them. For a guard, its tests too.
fn mark(
    made: &mut [bool],
    mut roots: Vec<usize>,
    operands: &[Vec<usize>],
    opcode: &dyn Fn(usize) -> u8,
    is_guard: bool,
) {
    while let Some(position) = roots.pop() {
        // A check of signed overflow joins two tests, or compares with a sign that a shift has spread.
        let is_of_guard = |at: usize| match opcode(at) {
            0x71..=0x73 => operands[at].iter().any(|&it| is_test(opcode(it))),
            0x75 | 0x87 => true,
            other => is_test(other),
        };
        let is_part =
            |at: usize| matches!(opcode(at), 0x41 | 0x42 | 0x6a | 0x6c | 0x74) || (is_guard && is_of_guard(at));
        let is_root = matches!(opcode(position), 0x04 | 0x0d | 0x6b | 0x71 | 0x72) || is_part(position);
        if is_root && !std::mem::replace(&mut made[position], true) {
            // The sum that an overflow check tests is the programmer's.
            let is_own = |at: usize| is_guard && is_test(opcode(position)) && matches!(opcode(at), 0x6a | 0x6c | 0x74);
            roots.extend(operands[position].iter().filter(|&&at| is_part(at) && !is_own(at)));
        }
    }
}

/// How many values it takes and gives. `None` where the stack is not followed.
fn arity(module: &Module, operator: &Operator, opcode: u8) -> Option<(usize, usize)> {
    Some(match (operator, opcode) {
        (&Call { function_index }, _) => {
            let function = module.function(function_index);
            (function.parameters.len(), function.results.len())
        }
        (LocalGet { .. } | GlobalGet { .. }, _) | (_, 0x41..=0x44) => (0, 1),
        (LocalSet { .. } | GlobalSet { .. } | Drop | If { .. } | BrIf { .. }, _) => (1, 0),
        (Select, _) => (3, 1),
        (_, 0x36..=0x3e) => (2, 0),
        (LocalTee { .. }, _)
        | (_, 0x28..=0x35 | 0x45 | 0x50 | 0x67..=0x69 | 0x79..=0x7b | 0x8b..=0x91 | 0x99..=0x9f | 0xa7..=0xc4) => {
            (1, 1)
        }
        (_, 0x46..=0xa6) => (2, 1),
        _ => return None,
    })
}

/// By position: whether straight code leads from there to `unreachable`, and whether it is a branch of which one way does.
fn doomed(code: &[(Operator, usize)]) -> Vec<(bool, bool)> {
    let mut doomed = vec![(false, false); code.len()];
    // For each block that is open, read backwards, whether what follows its end is doomed.
    let (mut ends, mut next) = (Vec::new(), false);
    let mut is_loop = Vec::new();
    let mut opened = vec![false];
    for (operator, _) in code {
        match operator {
            Block { .. } | If { .. } | TryTable { .. } | Loop { .. } => opened.push(matches!(operator, Loop { .. })),
            End => is_loop.push(opened.pop().unwrap_or_default()),
            _ => {}
        }
    }
    for (position, (operator, _)) in code.iter().enumerate().rev() {
        let target = |depth: u32| ends.iter().rev().nth(depth as usize).copied().unwrap_or(false);
        doomed[position] = match operator {
            Unreachable => (true, false),
            BrIf { relative_depth } => (false, next || target(*relative_depth)),
            Br { relative_depth } => (target(*relative_depth), false),
            If { .. } => (false, next),
            Else | BrTable { .. } | Return | ReturnCall { .. } | ReturnCallIndirect { .. } => (false, false),
            _ => (next, false),
        };
        match operator {
            // A branch to a loop goes to its start.
            End => ends.push(!is_loop.pop().unwrap_or_default() && next),
            Block { .. } | If { .. } | TryTable { .. } | Loop { .. } => _ = ends.pop(),
            _ => {}
        }
        next = doomed[position].0;
    }
    doomed
}
