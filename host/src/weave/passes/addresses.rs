//! Finds the accesses that cannot be to the heap: those of a function's own frame, and of a static variable.

use crate::guest::module::{Module, access};
use std::collections::HashMap;
use wasmparser::Operator::*;
use wasmparser::{BlockType, ContType, FrameKind, FuncType, ModuleArity, RefType, SubType};

#[derive(Clone, Copy)]
enum Known {
    Constant(u32),
    /// The stack pointer, give or take a constant.
    InFrame,
}

/// For each access of the function in turn, whether it is one of them.
pub(super) fn outside_the_heap(module: &Module, function: u32) -> Vec<bool> {
    let layout = module.memory_layout();
    let mut assignments: HashMap<_, _> =
        (0..module.function(function).parameters.len() as u32).map(|it| (it, 1)).collect();
    for operator in module.operators(function) {
        if let LocalSet { local_index } | LocalTee { local_index } = operator {
            *assignments.entry(local_index).or_insert(0) += 1;
        }
    }
    // Of the operands, only those pushed since the last branch, label or call are followed.
    let (mut operands, mut locals, mut answers) = (Vec::<Option<Known>>::new(), HashMap::new(), Vec::new());
    for operator in module.operators(function) {
        let operand = |depth: usize| operands.iter().rev().nth(depth).copied().flatten();
        if let Some(access) = access(&operator) {
            answers.push(match operand(access.operands.len()) {
                Some(Known::Constant(base)) => u64::from(base) + access.offset < layout.static_end.into(),
                other => other.is_some(),
            });
        }
        let result = match (&operator, operand(1), operand(0)) {
            (&I32Const { value }, ..) => Some(Known::Constant(value as u32)),
            (&GlobalGet { global_index }, ..) if layout.stack.is_some_and(|it| it.pointer == global_index) => {
                Some(Known::InFrame)
            }
            (I32Add | I32Sub, Some(Known::InFrame), Some(Known::Constant(_))) => Some(Known::InFrame),
            (LocalGet { local_index }, ..) => locals.get(local_index).copied(),
            (&(LocalSet { local_index } | LocalTee { local_index }), _, value) => {
                locals.extend(value.filter(|_| assignments[&local_index] == 1).map(|value| (local_index, value)));
                value
            }
            _ => None,
        };
        match operator.operator_arity(&Unknown) {
            Some((taken, given)) if !matches!(operator, Unreachable | Else | End) => {
                operands.truncate(operands.len().saturating_sub(taken as usize));
                operands.extend((0..given).map(|_| result));
            }
            _ => operands.clear(),
        }
    }
    answers
}

/// With this, the parser gives the arity of only those instructions that have a fixed one.
struct Unknown;

impl ModuleArity for Unknown {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }

    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> {
        None
    }

    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        0
    }

    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }

    fn block_type_arity(&self, _: BlockType) -> Option<(u32, u32)> {
        None
    }
}
