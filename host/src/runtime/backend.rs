//! What differs between the instances of modules and of components, as the evaluator and the judge need it.

use super::Judge;
use super::judge::Subject;
use crate::diagnostic::Span;
use crate::expr::Value;
use crate::expr::eval::{Call, Machine, NextWords, Stop};
use crate::expr::tree::{Slot, Stream};
use std::sync::Arc;

/// The checker refuses whatever a kind of guest lacks, so the defaults for those are never reached.
pub(crate) trait Backend {
    fn judge(&self) -> &Arc<Judge>;
    fn call_guest(&mut self, call: &Call) -> Result<Value, Stop>;
    fn running_frames(&mut self) -> Vec<(u32, Option<usize>)>;

    fn set_fuel(&mut self, fuel: u64) -> wasmtime::Result<()>;

    fn repeat_guest(&mut self, _callee: usize, _next: NextWords) -> Option<Result<(), Stop>> {
        None
    }

    fn memory_bytes(&mut self) -> &mut [u8] {
        &mut []
    }

    fn grow_memory(&mut self, _pages: u64) -> Result<Option<u64>, Stop> {
        Ok(None)
    }

    fn global_value(&mut self, _index: usize) -> Value {
        Value::Nothing
    }

    fn visit_state(&mut self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        self.judge().with_state(index, visit);
    }

    fn drop_resource(&mut self, _handle: &Value, span: &Span) -> Result<(), Stop> {
        Err(Stop::no_value(span, "this guest has no resources"))
    }
}

impl<B: Backend> Machine for B {
    fn memory(&mut self) -> &mut [u8] {
        self.memory_bytes()
    }

    fn grow(&mut self, pages: u64) -> Result<Option<u64>, Stop> {
        self.grow_memory(pages)
    }

    fn global(&mut self, index: usize) -> Value {
        self.global_value(index)
    }

    fn drop_handle(&mut self, handle: &Value, span: &Span) -> Result<(), Stop> {
        self.drop_resource(handle, span)
    }

    fn with_state(&mut self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        self.visit_state(index, visit);
    }

    fn outer(&mut self, callee: usize, slot: Option<Slot>) -> Option<Value> {
        self.judge().outer(callee, slot)
    }

    fn call(&mut self, call: Call) -> Result<Value, Stop> {
        let judge = self.judge().clone();
        if judge.plan.command == Some(call.callee) {
            judge.surroundings.observer.command_starts();
        }
        let is_noted = !call.is_pure && judge.note_step_call(&call);
        let outcome = self.call_guest(&call);
        if is_noted {
            judge.end_step_call();
        }
        outcome
    }

    fn repeat(&mut self, callee: usize, next: NextWords) -> Option<Result<(), Stop>> {
        self.repeat_guest(callee, next)
    }

    fn output(&mut self, stream: Stream) -> Arc<[u8]> {
        self.judge().surroundings.observer.output(stream)
    }

    fn refuel(&mut self, fuel: u64) {
        self.set_fuel(fuel).expect("a store that has a fuel limit counts fuel");
    }

    fn expectation_held(&mut self) {
        self.judge().surroundings.recorder.expect_held();
    }

    fn note_stored(&mut self, bytes: usize, variables: &[Value]) -> Result<(), Stop> {
        Ok(self.judge().note_stored(bytes, variables)?)
    }

    fn check_deadline(&mut self) -> Result<(), Stop> {
        self.judge().check_deadline()
    }
}

impl<B: Backend> Subject for B {
    fn frames(&mut self) -> Vec<(u32, Option<usize>)> {
        self.running_frames()
    }
}
