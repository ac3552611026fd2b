//! A core instance in its store, as expressions and the judge see it.

use super::{Checked, values};
use crate::expr::Value;
use crate::expr::eval::{Call, NextWords, Stop};
use crate::runtime::backend::Backend;
use crate::runtime::fault::StepFailed;
use crate::runtime::{Entry, Judge, LimitReached};
use std::sync::Arc;
use wasmtime::{AsContextMut, StoreContextMut, Val, WasmBacktrace};

pub(crate) struct InstanceMachine<'a, T: 'static> {
    pub(super) checked: &'a Checked,
    pub(super) entry: &'static Entry<T>,
    pub store: StoreContextMut<'a, T>,
}

impl<T> Backend for InstanceMachine<'_, T> {
    fn judge(&self) -> &Arc<Judge> {
        &self.checked.judge
    }

    fn call_guest(&mut self, call: &Call) -> Result<Value, Stop> {
        self.call_with_buffers(call)
    }

    fn repeat_guest(&mut self, callee: usize, next: NextWords) -> Option<Result<(), Stop>> {
        self.repeat_call(callee, next)
    }

    fn set_fuel(&mut self, fuel: u64) -> wasmtime::Result<()> {
        self.store.set_fuel(fuel)
    }

    fn running_frames(&mut self) -> Vec<(u32, Option<usize>)> {
        self.checked.compiled.original_frames(&WasmBacktrace::capture(&self.store))
    }

    fn memory_bytes(&mut self) -> &mut [u8] {
        self.checked.handles().memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    fn grow_memory(&mut self, pages: u64) -> Result<Option<u64>, Stop> {
        match self.checked.handles().memory.map(|memory| (self.entry.grow)(memory, self.store.as_context_mut(), pages))
        {
            Some(Err(error)) if error.is::<LimitReached>() || error.is::<StepFailed>() => {
                Err(self.checked.compiled.classify(error))
            }
            grown => Ok(grown.and_then(Result::ok)),
        }
    }

    fn visit_state(&mut self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        let globals = &self.checked.handles().state[index];
        let mut word = |word: usize| globals.get(word).map(|global| global.get(&mut self.store));
        let mut value = match (word(0), word(1)) {
            (Some(Val::I64(low)), Some(Val::I64(high))) => Value::Int(i128::from(high) << 64 | i128::from(low as u64)),
            (Some(Val::I32(b)), _) => Value::Bool(b != 0),
            (Some(Val::F64(bits)), _) => Value::Double(f64::from_bits(bits)),
            _ => return self.checked.judge.with_state(index, visit),
        };
        visit(&mut value);
        let words = match value {
            Value::Int(n) => [Val::I64(n as i64), Val::I64((n >> 64) as i64)],
            Value::Bool(b) => [Val::I32(b.into()); 2],
            Value::Double(x) => [Val::F64(x.to_bits()); 2],
            _ => return,
        };
        // Only an item of an empty list can have another type than its variable's, and there is none.
        globals.iter().zip(words).for_each(|(global, word)| _ = global.set(&mut self.store, word));
    }

    fn global_value(&mut self, index: usize) -> Value {
        values::plain_value(&self.checked.handles().globals[index].get(&mut self.store))
    }
}
