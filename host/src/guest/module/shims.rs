//! In a WASI command, wasm-ld exports a shim in place of each function. It runs the constructors, the function and
//! the destructors.

use super::Module;
use std::collections::HashMap;
use wasmparser::{BinaryReader, ExternalKind, FunctionBody, Operator};

impl Module {
    /// The function that the source defines: this one, unless it is a shim.
    pub(crate) fn behind_shim(&self, function: u32) -> u32 {
        self.shims.get_or_init(|| shims(self).unwrap_or_default()).get(&function).copied().unwrap_or(function)
    }
}

/// Names may have been stripped, so shims are known by their shape: every export has it, and they differ in one call.
fn shims(guest: &Module) -> Option<HashMap<u32, u32>> {
    let exports = || guest.exports_of(ExternalKind::Func);
    exports().find(|export| export.name == "_start")?;
    let calls: HashMap<_, _> =
        exports().map(|export| Some((export.index, calls_of_shim(guest, export.index)?))).collect::<Option<_>>()?;
    let is_shared = |called: &u32| calls.values().all(|own| own.contains(called));
    let forwarded = |(&shim, own): (&u32, &Vec<u32>)| {
        let (shared, rest): (Vec<u32>, Vec<u32>) = own.iter().copied().partition(is_shared);
        let [function] = rest[..] else { return None };
        let has_its_type = guest.function(function).type_index == guest.function(shim).type_index;
        (has_its_type && !shared.is_empty()).then_some((shim, function))
    };
    Some(calls.iter().filter_map(forwarded).collect())
}

/// What the function calls, if it only makes calls and passes its parameters on.
fn calls_of_shim(guest: &Module, index: u32) -> Option<Vec<u32>> {
    if guest.function_name(index).is_some_and(|name| !name.contains(".command_export")) {
        return None;
    }
    let body = FunctionBody::new(BinaryReader::new(&guest.bytes[guest.function(index).body.clone()?], 0));
    let (mut calls, mut passed) = (Vec::new(), 0);
    for operator in body.get_operators_reader().ok()? {
        match operator.ok()? {
            Operator::Call { function_index } if calls.len() < 3 => calls.push(function_index),
            Operator::LocalGet { local_index } if local_index == passed => passed += 1,
            Operator::End => {}
            _ => return None,
        }
    }
    Some(calls)
}
