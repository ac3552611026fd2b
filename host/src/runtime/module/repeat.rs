//! Many calls of one function of integers, at the cost of typed calls.

use super::InstanceMachine;
use crate::expr::eval::{NextWords, Stop};
use wasmtime::{Func, Result, WasmParams, WasmResults};

impl<T> InstanceMachine<'_, T> {
    pub(super) fn repeat_call(&mut self, callee: usize, next: NextWords) -> Option<Result<(), Stop>> {
        let judge = &self.checked.judge;
        // The wrappers check all but these.
        if !judge.plan.invariants.is_empty() {
            return None;
        }
        let (function, token) = (self.checked.function(&mut self.store, callee), judge.next_token());
        let outcome = None
            .or_else(|| self.with_parameters(function, next, |[a, ..]| a as i32))
            .or_else(|| self.with_parameters(function, next, |[a, b, _]| (a as i32, b as i32)))
            .or_else(|| self.with_parameters(function, next, |[a, b, c]| (a as i32, b as i32, c as i32)))
            .or_else(|| self.with_parameters(function, next, |[a, ..]| a))
            .or_else(|| self.with_parameters(function, next, |[a, b, _]| (a, b)))
            .or_else(|| self.with_parameters(function, next, |[a, b, c]| (a, b, c)))?;
        Some(outcome.map_err(|error| {
            let error = self.end_failed_call(token, error);
            self.store.take_pending_exception();
            self.checked.compiled.classify(error)
        }))
    }

    fn with_parameters<P: WasmParams>(
        &mut self,
        function: Func,
        next: NextWords,
        parameters: impl Fn([i64; 3]) -> P,
    ) -> Option<Result<()>> {
        let mut next = || next().map(&parameters);
        self.typed_loop::<P, i32>(function, &mut next)
            .or_else(|| self.typed_loop::<P, i64>(function, &mut next))
            .or_else(|| self.typed_loop::<P, ()>(function, &mut next))
    }

    fn typed_loop<P: WasmParams, R: WasmResults>(
        &mut self,
        function: Func,
        next: impl FnMut() -> Option<P>,
    ) -> Option<Result<()>> {
        let typed = function.typed::<P, R>(&self.store).ok()?;
        Some(std::iter::from_fn(next).try_for_each(|parameters| typed.call(&mut self.store, parameters).map(drop)))
    }
}
