//! In a WASI command, wasm-ld exports a shim in place of each function. It runs the constructors, the function and
//! the destructors.

use super::{COUNT_EXPORT, Module};
use std::collections::{HashMap, HashSet};
use wasmparser::{ExternalKind, Operator};

impl Module {
    /// The function that the source defines: this one, unless it is a shim.
    pub(crate) fn behind_shim(&self, function: u32) -> u32 {
        self.shims.get_or_init(|| shims(self).unwrap_or_default()).get(&function).copied().unwrap_or(function)
    }
}

/// Names may have been stripped, so a shim is known by its shape: of its calls, all but one are made by every export.
/// That holds too once an optimiser has inlined some of the functions into their shims, or left only the one call.
fn shims(guest: &Module) -> Option<HashMap<u32, u32>> {
    let exports = || guest.exports_of(ExternalKind::Func).filter(|export| export.name != COUNT_EXPORT);
    exports().find(|export| export.name == "_start")?;
    let calls_of = |index| guest.operators(index).filter_map(|operator| called(&operator)).collect::<HashSet<_>>();
    let mut shared = exports().map(|export| calls_of(export.index)).reduce(|a, b| &a & &b)?;
    shared.retain(|&it| guest.function(it).parameters.is_empty() && guest.function(it).results.is_empty());
    let forwarded = |shim: u32| {
        let is_named = guest.function_name(shim).map(|name| name.contains(".command_export"));
        let calls = calls_of_shim(guest, shim).filter(|_| is_named != Some(false))?;
        let own: Vec<_> = calls.iter().copied().filter(|call| !shared.contains(call)).collect();
        let [function] = own[..] else { return None };
        let has_its_type = {
            let (own, other) = (guest.function(shim), guest.function(function));
            own.parameters == other.parameters && own.results == other.results
        };
        (has_its_type && guest.function(function).body.is_some()).then_some((shim, function))
    };
    Some(exports().filter_map(|export| forwarded(export.index)).collect())
}

/// What the function calls, if it only makes calls, passes its parameters on and keeps a result.
fn calls_of_shim(guest: &Module, index: u32) -> Option<Vec<u32>> {
    let (mut calls, mut passed, mut kept) = (Vec::new(), 0, None);
    for operator in guest.operators(index) {
        match operator {
            _ if calls.len() < 3
                && let Some(function) = called(&operator) =>
            {
                calls.push(function)
            }
            Operator::LocalSet { local_index } if kept.is_none() && !calls.is_empty() => kept = Some(local_index),
            Operator::LocalGet { local_index } if kept == Some(local_index) => {}
            Operator::LocalGet { local_index } if kept.is_none() && local_index == passed => passed += 1,
            Operator::End | Operator::Return | Operator::Nop => {}
            _ => return None,
        }
    }
    Some(calls)
}

fn called(operator: &Operator) -> Option<u32> {
    match operator {
        Operator::Call { function_index } | Operator::ReturnCall { function_index } => Some(*function_index),
        _ => None,
    }
}
