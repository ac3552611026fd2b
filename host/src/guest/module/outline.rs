//! What each function calls, and which static variables it changes.

use super::Module;
use super::access::name_and_place;
use std::collections::{BTreeSet, HashMap};
use wasmparser::Operator::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Variable {
    At(u32),
    Global(u32),
}

#[derive(Default)]
pub(crate) struct Outline {
    pub callees: BTreeSet<u32>,
    pub callers: Vec<u32>,
    pub calls_indirectly: bool,
    /// It grows the memory, or asks for its size in order to have the host do so.
    pub(super) sizes_memory: bool,
    pub(super) uses_memory: bool,
    /// Those that it both reads and, as it seems, writes.
    pub(super) changed: Vec<Variable>,
}

impl Module {
    pub(crate) fn outline(&self, function: u32) -> &Outline {
        let outlines = self.outlines.get_or_init(|| {
            let mut outlines: Vec<_> = (0..self.functions.len() as u32).map(|it| self.read_outline(it)).collect();
            for caller in self.defined_functions() {
                for callee in outlines[caller as usize].callees.clone() {
                    outlines[callee as usize].callers.push(caller);
                }
            }
            outlines
        });
        &outlines[function as usize]
    }

    /// Whether it only computes, so that none of its parameters can be an address or an index.
    #[cfg(feature = "cli")]
    pub(crate) fn only_computes(&self, function: u32) -> bool {
        self.beneath([function].into_iter()).into_iter().all(|it| {
            let outline = self.outline(it);
            self.function(it).body.is_some()
                && !outline.uses_memory
                && !outline.sizes_memory
                && !outline.calls_indirectly
        })
    }

    /// The functions, with all that they call directly, however far down.
    pub(super) fn beneath(&self, functions: impl Iterator<Item = u32>) -> BTreeSet<u32> {
        closure(functions, |function| match self.never_returns(function) {
            true => Vec::new(),
            false => self.outline(function).callees.iter().copied().collect(),
        })
    }

    /// The functions, with all that call them directly, however far up.
    pub(crate) fn above(&self, functions: impl Iterator<Item = u32>) -> BTreeSet<u32> {
        closure(functions, |function| self.outline(function).callers.clone())
    }

    /// A store's address lies beneath its value, out of sight. So a variable is taken to be written if it is
    /// mentioned more often than it is read.
    fn read_outline(&self, function: u32) -> Outline {
        let (mut outline, mut reads, mut mentions) = (Outline::default(), HashMap::new(), Vec::new());
        // Code that is independent of its position adds a global to each address.
        let (mut constant, mut is_based) = (None, false);
        for operator in self.operators(function) {
            let (last, was_based) = (constant.take(), std::mem::take(&mut is_based));
            match operator {
                Call { function_index } | ReturnCall { function_index } => _ = outline.callees.insert(function_index),
                CallIndirect { .. } | CallRef { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {
                    outline.calls_indirectly = true
                }
                MemoryGrow { mem: 0 } | MemorySize { mem: 0 } => outline.sizes_memory = true,
                MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => outline.uses_memory = true,
                I32Const { value } => {
                    (constant, is_based) = (Some(value as u32), was_based);
                    mentions.push(Variable::At(value as u32));
                }
                I32Add if was_based => constant = last,
                GlobalGet { global_index } => {
                    is_based = true;
                    *reads.entry(Variable::Global(global_index)).or_insert(0) += 1;
                    mentions.push(Variable::Global(global_index));
                }
                GlobalSet { global_index } => mentions.push(Variable::Global(global_index)),
                _ => {
                    let Some((_, place)) = name_and_place(&operator) else { continue };
                    outline.uses_memory = true;
                    mentions.push(Variable::At(place.offset as u32));
                    let address = last.map(|base| base.wrapping_add(place.offset as u32));
                    if let (I32Load { .. }, Some(address @ 1..)) = (operator, address) {
                        *reads.entry(Variable::At(address)).or_insert(0) += 1;
                    }
                }
            }
        }
        for variable in mentions.iter().take(if reads.is_empty() { 0 } else { usize::MAX }) {
            reads.entry(*variable).and_modify(|count| *count -= 1);
        }
        outline.changed = reads.into_iter().filter(|(_, count)| *count < 0).map(|(variable, _)| variable).collect();
        outline
    }
}

fn closure(first: impl Iterator<Item = u32>, next: impl Fn(u32) -> Vec<u32>) -> BTreeSet<u32> {
    let (mut reached, mut waiting) = (BTreeSet::new(), Vec::from_iter(first));
    while let Some(function) = waiting.pop() {
        if reached.insert(function) {
            waiting.extend(next(function));
        }
    }
    reached
}
