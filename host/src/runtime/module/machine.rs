//! A core instance in its store, as expressions and the judge see it.

use super::{Checked, values};
use crate::expr::Value;
use crate::expr::eval::{Call, Machine, Stop};
use crate::expr::tree::{Slot, Stream};
use crate::runtime::LimitReached;
use crate::runtime::judge::Subject;
use std::sync::Arc;
use wasmtime::{StoreContextMut, WasmBacktrace};

pub(crate) struct InstanceMachine<'a, T: 'static> {
    pub(super) checked: &'a Checked,
    pub store: StoreContextMut<'a, T>,
}

impl<T> Machine for InstanceMachine<'_, T> {
    fn memory(&mut self) -> &mut [u8] {
        self.checked.handles().memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    fn grow(&mut self, pages: u64) -> Result<Option<u64>, Stop> {
        match self.checked.handles().memory.map(|memory| memory.grow(&mut self.store, pages)) {
            Some(Err(error)) if error.is::<LimitReached>() => Err(self.checked.compiled.classify(error)),
            grown => Ok(grown.and_then(Result::ok)),
        }
    }

    fn global(&mut self, index: usize) -> Value {
        values::plain_value(&self.checked.handles().globals[index].get(&mut self.store))
    }

    fn with_state(&mut self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        self.checked.judge.with_state(index, visit);
    }

    fn outer(&mut self, callee: usize, slot: Option<Slot>) -> Option<Value> {
        self.checked.judge.outer(callee, slot)
    }

    fn call(&mut self, call: Call) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        if judge.plan.callees[call.callee].export.as_deref() == Some("_start") {
            judge.surroundings.observer.command_starts();
        }
        let is_noted = !call.is_pure && judge.note_step_call(call.callee, call.arguments);
        let outcome = self.call_with_buffers(&call);
        if is_noted {
            judge.end_step_call();
        }
        outcome
    }

    fn output(&mut self, stream: Stream) -> Arc<[u8]> {
        self.checked.judge.surroundings.observer.output(stream)
    }

    fn expectation_held(&mut self) {
        self.checked.judge.surroundings.recorder.expect_held();
    }

    fn check_deadline(&mut self) -> Result<(), Stop> {
        self.checked.judge.check_deadline()
    }
}

impl<T> Subject for InstanceMachine<'_, T> {
    fn frames(&mut self) -> Vec<(u32, Option<usize>)> {
        self.checked.compiled.original_frames(&WasmBacktrace::capture(&self.store))
    }
}
