//! What is known of the code at an offset, for a backtrace.

use super::{Module, dwarf};
use crate::guest::frame::{Frame, SourceLine};
use crate::guest::standard;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use wasmparser::ExternalKind;
use wasmparser::Operator::*;

/// DWARF is slow to read, and a search meets the same trap many times.
pub(super) type KnownFrames = Mutex<HashMap<(u32, Option<usize>), Vec<Arc<Frame>>>>;

impl Module {
    /// The function, after those that were inlined at `offset`.
    pub(in crate::guest) fn frames_at(&self, function: u32, offset: Option<usize>) -> Vec<Arc<Frame>> {
        let mut known = self.frames.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry((function, offset)).or_insert_with(|| self.read_frames(function, offset)).clone()
    }

    /// Gives the line of the instruction at each offset, which may be that of an inlined function.
    pub(crate) fn source_lines(&self) -> impl Fn(usize) -> Option<SourceLine> {
        let lines = dwarf::Lines::new(self);
        move |offset| lines.at(offset).into_iter().next()?.1
    }

    fn read_frames(&self, function: u32, offset: Option<usize>) -> Vec<Arc<Frame>> {
        let offset = offset.map(|offset| self.unreachable_after_branch(function, offset).unwrap_or(offset));
        let exported = self.exports_of(ExternalKind::Func).find(|export| export.index == function);
        let name = self.function_name(function).or(exported.map(|export| export.name.as_str()));
        let name = name.map_or_else(|| format!("<function {function}>"), str::to_owned);
        let mut places = offset.map(|offset| dwarf::Lines::new(self).at(offset)).unwrap_or_default();
        let own_source = places.pop().and_then(|(_, source)| source);
        let (never_returns, inlined) = (self.never_returns(function), places.len());
        let frames =
            places.into_iter().chain([(name, own_source)]).enumerate().map(|(position, (function, source))| {
                let is_standard = match &source {
                    Some(source) => !self.is_from_text && standard::is_file(&source.file),
                    None => standard::is_function(&function, exported.is_some()),
                };
                Arc::new(Frame { function, source, offset, is_inlined: position < inlined, is_standard, never_returns })
            });
        frames.collect()
    }

    /// Whether its code ends in `unreachable`, and nothing leaves it before that.
    pub(super) fn never_returns(&self, function: u32) -> bool {
        let (mut depth, mut is_after_trap) = (0, false);
        for operator in self.operators(function) {
            match &operator {
                Block { .. } | Loop { .. } | If { .. } => depth += 1,
                End if depth == 0 => return is_after_trap,
                End => depth -= 1,
                Br { relative_depth } | BrIf { relative_depth } if *relative_depth == depth => return false,
                BrTable { targets } if targets.targets().flatten().chain([targets.default()]).any(|it| it == depth) => {
                    return false;
                }
                Return | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } | TryTable { .. } => {
                    return false;
                }
                _ => {}
            }
            is_after_trap = matches!(operator, Unreachable);
        }
        false
    }

    /// Cranelift folds an `unreachable` into the branch before it, be that the guest's own or a check of the deadline,
    /// and wasmtime then gives the branch's offset. This is that of the `unreachable` to which it leads straight.
    fn unreachable_after_branch(&self, function: u32, offset: usize) -> Option<usize> {
        for (operator, start) in self.operators_with_offsets(function).skip_while(|(_, start)| *start < offset) {
            match operator {
                Unreachable => return Some(start),
                Loop { .. } | If { .. } | BrIf { .. } if start == offset => {}
                _ if start == offset => return None,
                If { .. } | Else | Br { .. } | BrIf { .. } | BrTable { .. } | Call { .. } | Return => return None,
                _ => {}
            }
        }
        None
    }
}
