//! Takes back what a pure call changed, so that a clause leaves the guest as it found it.

use super::InstanceMachine;
use crate::diagnostic::Span;
use crate::expr::eval::{Machine, Stop, memory};
use crate::limits::UNDONE_BYTES;
use crate::runtime::LimitReached;
use crate::runtime::judge::{impure, lock};
use crate::units::size_text;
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

impl<T> InstanceMachine<'_, T> {
    /// Gives whether there may be anything for `undo` to do.
    pub(super) fn begin_undo(&mut self, call: &Span) -> bool {
        let (handles, mut undo) = (self.checked.handles(), lock(&self.checked.undo));
        let Some(flag) = handles.in_pure_call.filter(|_| undo.is_none()) else { return false };
        flag.set(&mut self.store, Val::I32(1)).expect("the flag is a mutable i32");
        let globals = handles.undone_globals.iter().map(|global| global.get(&mut self.store)).collect();
        *undo = Some(Undo { call: call.clone(), globals, writes: Vec::new(), bytes: Vec::new() });
        true
    }

    /// The hook that the guest calls before each change.
    pub(super) fn overwrite(&mut self, change: i32, address: i128, length: u64) -> Result<(), Stop> {
        let Some(undo) = &mut *lock(&self.checked.undo) else { return Ok(()) };
        if change != WRITES_MEMORY {
            return Err(impure(&undo.call, &format!("{}, which cannot be undone", Lasting::DEEDS[change as usize])));
        }
        // A write that is out of bounds traps, and changes nothing.
        let memory = self.memory();
        let Ok(extent) = memory::extent(memory, address, length.into()) else { return Ok(()) };
        if undo.bytes.len() + extent.len() + size_of_val(&undo.writes[..]) > UNDONE_BYTES {
            let limit = size_text(UNDONE_BYTES as u64);
            return Err(LimitReached(format!("a `pure` call wrote more than the {limit} that can be undone")).into());
        }
        undo.bytes.extend(&memory[extent.clone()]);
        undo.writes.push(extent);
        Ok(())
    }

    pub(super) fn undo(&mut self) {
        let Some(Undo { globals, writes, mut bytes, .. }) = lock(&self.checked.undo).take() else { return };
        let (handles, memory) = (self.checked.handles(), self.memory());
        for extent in writes.into_iter().rev() {
            let rest = bytes.len() - extent.len();
            memory[extent].copy_from_slice(&bytes[rest..]);
            bytes.truncate(rest);
        }
        let flag = handles.in_pure_call.iter().zip([Val::I32(0)]);
        for (global, value) in handles.undone_globals.iter().zip(globals).chain(flag) {
            global.set(&mut self.store, value).expect("it held that value before");
        }
    }
}
