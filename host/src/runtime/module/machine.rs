//! A core instance in its store, as expressions and the judge see it.

use super::{ModuleInstance, values};
use crate::diagnostic::Span;
use crate::expr::eval::{Backtrace, Call, EntryCall, Host, Machine, Retained, Stop};
use crate::expr::{Type, Value};
use crate::limits::LimitReached;
use crate::runtime::CallMode;
use crate::runtime::fault::StepFailed;
use crate::weave::hooks::SharedGlobal;
use wasmtime::{AsContextMut, Global, StoreContextMut, Val, WasmBacktrace};

pub(crate) struct ModuleMachine<'a, T: 'static> {
    pub(super) checked: &'a ModuleInstance,
    pub(super) mode: &'static CallMode<T>,
    pub store: StoreContextMut<'a, T>,
    /// The work that it has been charged for.
    pub(super) spent: u64,
}

impl<T> ModuleMachine<'_, T> {
    fn global_at(&mut self, index: u32) -> Global {
        let checked = self.checked;
        *checked.handles().by_index[index as usize].get_or_init(|| {
            let name = checked.compiled.map.global(index);
            checked.instance().get_global(&mut self.store, &name).expect("the woven module exports what the host reads")
        })
    }

    /// Reads a global that the map names.
    pub(super) fn get(&mut self, index: u32) -> Val {
        self.global_at(index).get(&mut self.store)
    }

    pub(super) fn set(&mut self, index: u32, value: impl Into<Val>) {
        self.global_at(index).set(&mut self.store, value.into()).expect("it is mutable, and of this type");
    }

    /// `None` if no wrapper needs it.
    pub(super) fn flag(&mut self, flag: SharedGlobal) -> Option<i32> {
        Some(self.get(self.checked.compiled.map.shared(flag)?).unwrap_i32())
    }

    pub(super) fn set_flag(&mut self, flag: SharedGlobal, value: i32) {
        if let Some(index) = self.checked.compiled.map.shared(flag) {
            self.set(index, value);
        }
    }
}

impl<T> Machine for ModuleMachine<'_, T> {
    fn host(&self) -> &dyn Host {
        &*self.checked.judge
    }

    fn any(&mut self, import: u32, slots: &[Value], span: &Span) -> Result<Value, Stop> {
        self.checked.judge.any(self, import, slots, span)
    }

    fn is_metered(&self) -> bool {
        self.checked.judge.meter.is_some()
    }

    fn spend(&mut self, work: u64) -> Result<(), Stop> {
        let Some(meter) = &self.checked.judge.meter else { return Ok(()) };
        meter.spend(&mut self.store, self.mode.is_sync, &mut self.spent, work)
    }

    fn call(&mut self, call: Call) -> Result<Value, Stop> {
        let judge = &self.checked.judge;
        judge.around_call(&call, || match judge.plan.callees[call.callee].layout.is_procedure() {
            true => judge.call_procedure(self, &call),
            false => self.call_function(&call),
        })
    }

    fn call_entry(&mut self, call: EntryCall) -> Result<Value, Stop> {
        self.call_table_entry(&call)
    }

    fn hold(&mut self, values: &[Value]) {
        self.hold_addresses(values);
    }

    fn find_leaks(&mut self) -> Result<(), Stop> {
        self.check_leaks()
    }

    fn retained(&mut self) -> Vec<Retained> {
        self.retained_blocks()
    }

    fn refuel(&mut self, fuel: u64) {
        self.store.set_fuel(fuel).expect("a store that has a fuel limit counts fuel");
    }

    fn backtrace(&mut self) -> Backtrace {
        self.checked.compiled.original_frames(&WasmBacktrace::capture(&self.store))
    }

    fn memory(&mut self) -> &mut [u8] {
        self.checked.handles().memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    fn probe_memory(&mut self) -> &[u8] {
        self.checked.handles().probe_memory.map_or(&[], |memory| memory.data(&self.store))
    }

    fn grow(&mut self, pages: u64) -> Result<Option<u64>, Stop> {
        let Some(memory) = self.checked.handles().memory else { return Ok(None) };
        match (self.mode.grow)(memory, self.store.as_context_mut(), pages) {
            Err(error) if error.is::<LimitReached>() || error.is::<StepFailed>() => {
                Err(self.checked.compiled.classify(error))
            }
            grown => Ok(grown.ok()),
        }
    }

    fn with_state(&mut self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        let Some(&Some(global)) = self.checked.compiled.map.state.get(index) else {
            return self.checked.judge.with_state(index, visit);
        };
        let mut value = match self.get(global) {
            Val::I64(low) => Value::Int(i128::from(self.get(global + 1).unwrap_i64()) << 64 | i128::from(low as u64)),
            Val::I32(b) => Value::Bool(b != 0),
            other => values::plain_value(&other),
        };
        visit(&mut value);
        match (value, &self.checked.judge.plan.state[index]) {
            (Value::Int(n), Type::Int) => {
                self.set(global, n as i64);
                self.set(global + 1, (n >> 64) as i64);
            }
            (Value::Bool(b), Type::Bool) => self.set(global, i32::from(b)),
            (Value::Double(x), Type::Double) => self.set(global, x),
            // Only an item of an empty list can have another type than its variable's, and there is none.
            _ => {}
        }
    }

    fn global(&mut self, index: usize) -> Value {
        values::plain_value(&self.checked.handles().globals[index].get(&mut self.store))
    }
}
