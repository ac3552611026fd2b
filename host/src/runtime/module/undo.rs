//! Takes back what a pure call changed, so that a clause leaves the guest as it found it.

use super::ModuleMachine;
use crate::diagnostic::Span;
use crate::expr::eval::{Machine, Stop, memory};
use crate::limits::{Limit, LimitReached, UNDONE_BYTES};
use crate::runtime::judge::{impure, lock};
use crate::units::size_text;
use crate::weave::hooks::SharedGlobal::InPureCall;
use crate::weave::{Lasting, WRITES_MEMORY};
use std::ops::Range;
use wasmtime::Val;

/// What was there before the pure call that is running.
pub(super) struct Undo {
    call: Span,
    globals: Vec<Val>,
    writes: Vec<Range<usize>>,
    /// The old content of each write, one after another.
    bytes: Vec<u8>,
}

impl<T> ModuleMachine<'_, T> {
    /// Gives whether there may be anything for `undo` to do.
    pub(super) fn begin_undo(&mut self, call: &Span) -> bool {
        let (map, mut undo) = (&self.checked.compiled.map, lock(&self.checked.undo));
        if undo.is_some() || map.shared(InPureCall).is_none() {
            return false;
        }
        self.set_flag(InPureCall, 1);
        let globals = map.undone_globals.iter().map(|&global| self.get(global)).collect();
        *undo = Some(Undo { call: call.clone(), globals, writes: Vec::new(), bytes: Vec::new() });
        true
    }

    /// The hook that the guest calls before each change.
    pub(super) fn overwrite(&mut self, change: i64, address: i128, length: u64) -> Result<(), Stop> {
        let Some(undo) = &mut *lock(&self.checked.undo) else { return Ok(()) };
        if change != WRITES_MEMORY {
            return Err(impure(&undo.call, &format!("{}, which cannot be undone", Lasting::DEEDS[change as usize])));
        }
        // A write that is out of bounds traps, and changes nothing.
        let memory = self.memory();
        let Ok(extent) = memory::extent(memory, address, length.into()) else { return Ok(()) };
        if undo.bytes.len() + extent.len() + size_of_val(&undo.writes[..]) > UNDONE_BYTES {
            let limit = size_text(UNDONE_BYTES as u64);
            let message = format!("a `pure` call wrote more than the {limit} that can be undone");
            return Err(LimitReached(Limit::Undo, message).into());
        }
        undo.bytes.extend(&memory[extent.clone()]);
        undo.writes.push(extent);
        Ok(())
    }

    pub(super) fn undo(&mut self) {
        let Some(Undo { globals, writes, mut bytes, .. }) = lock(&self.checked.undo).take() else { return };
        let memory = self.memory();
        for extent in writes.into_iter().rev() {
            let rest = bytes.len() - extent.len();
            memory[extent].copy_from_slice(&bytes[rest..]);
            bytes.truncate(rest);
        }
        self.set_flag(InPureCall, 0);
        for (&global, value) in self.checked.compiled.map.undone_globals.iter().zip(globals) {
            self.set(global, value);
        }
    }
}
