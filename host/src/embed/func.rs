//! The exported functions of a checked core instance.

use crate::ids::CalleeId;
use crate::runtime::CallMode;
use crate::runtime::module::ModuleInstance;
use std::fmt;
use std::sync::Arc;
use wasmtime::{
    AsContext, AsContextMut, Func, FuncType, Result, StoreContextMut, TypedFunc, Val, WasmParams, WasmResults,
};

/// An exported function of a [`CheckedInstance`](crate::CheckedInstance), as [`Func`] is of an instance.
///
/// If a contract stops a call, the error downcasts to a [`Violation`](crate::Violation). A trap that
/// the contract allows is wasmtime's own error.
#[derive(Clone)]
pub struct CheckedFunc {
    checked: Arc<ModuleInstance>,
    callee: Option<CalleeId>,
    function: Func,
    /// Whether there is work to do when a call returns.
    needs_judge: bool,
}

impl CheckedFunc {
    pub(super) fn new(checked: &Arc<ModuleInstance>, callee: Option<CalleeId>, function: Func) -> CheckedFunc {
        CheckedFunc {
            checked: checked.clone(),
            callee,
            function,
            needs_judge: !checked.judge.plan.invariants.is_empty() || checked.judge.plan.guest.woven().is_some(),
        }
    }

    /// Its wasm type.
    pub fn ty(&self, store: impl AsContext) -> FuncType {
        self.function.ty(store)
    }

    /// The same function, called with Rust values.
    ///
    /// # Errors
    ///
    /// If it has another type.
    pub fn typed<Params: WasmParams, Results: WasmResults>(
        &self,
        store: impl AsContext,
    ) -> Result<CheckedTypedFunc<Params, Results>> {
        Ok(CheckedTypedFunc { typed: self.function.typed(store)?, untyped: self.clone() })
    }

    /// Calls it, as [`Func::call`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.around(store.as_context_mut(), |store| self.function.call(store, params, results))
    }

    #[inline]
    fn around<T, R>(
        &self,
        mut store: StoreContextMut<T>,
        call: impl FnOnce(&mut StoreContextMut<T>) -> Result<R>,
    ) -> Result<R> {
        if self.needs_judge {
            let begun = self.checked.begin_call(store.as_context_mut(), self.callee)?;
            let outcome = call(&mut store);
            return Ok(self.checked.machine(store, CallMode::SYNC).end_call(begun, outcome)?);
        }
        // The wrappers do all the checking, so only a failure needs the judge.
        let mark = self.checked.open_call(&mut store);
        let outcome = call(&mut store);
        self.checked.close_call();
        outcome.map_err(|error| self.checked.machine(store, CallMode::SYNC).end_failed_call(mark, error))
    }

    /// Calls it, as [`Func::call_async`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    pub async fn call_async(
        &self,
        mut store: impl AsContextMut<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        let guard = self.checked.begin_call(store.as_context_mut(), self.callee)?;
        let outcome = self.function.call_async(&mut store, params, results).await;
        Ok(self.checked.machine(store.as_context_mut(), CallMode::ASYNC).end_call(guard, outcome)?)
    }
}

/// A [`CheckedFunc`] that is called with Rust values, as [`TypedFunc`] is.
pub struct CheckedTypedFunc<Params, Results> {
    untyped: CheckedFunc,
    typed: TypedFunc<Params, Results>,
}

impl<Params, Results> Clone for CheckedTypedFunc<Params, Results> {
    fn clone(&self) -> Self {
        CheckedTypedFunc { untyped: self.untyped.clone(), typed: self.typed.clone() }
    }
}

impl<Params: WasmParams, Results: WasmResults> CheckedTypedFunc<Params, Results> {
    /// Calls it, as [`TypedFunc::call`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    #[inline]
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        self.untyped.around(store.as_context_mut(), |store| self.typed.call(store, params))
    }

    /// Calls it, as [`TypedFunc::call_async`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    pub async fn call_async(&self, mut store: impl AsContextMut<Data: Send>, params: Params) -> Result<Results>
    where
        Params: Sync,
        Results: Sync,
    {
        let CheckedFunc { checked, callee, .. } = &self.untyped;
        let guard = checked.begin_call(store.as_context_mut(), *callee)?;
        let outcome = self.typed.call_async(&mut store, params).await;
        Ok(checked.machine(store.as_context_mut(), CallMode::ASYNC).end_call(guard, outcome)?)
    }
}

impl fmt::Debug for CheckedFunc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.callee.map(|callee| &self.checked.judge.plan.callees[callee].name);
        f.debug_struct("CheckedFunc").field("name", &name.map_or("", String::as_str)).finish_non_exhaustive()
    }
}

impl<Params, Results> fmt::Debug for CheckedTypedFunc<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("CheckedTypedFunc").field(&self.untyped).finish()
    }
}
