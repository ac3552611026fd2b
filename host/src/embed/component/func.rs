//! The exported functions of a checked component.

use super::ToVal;
use crate::ids::CalleeId;
use crate::runtime::CallMode;
use crate::runtime::component::{ComponentInstance, PendingCall};
use std::fmt;
use std::sync::Arc;
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{AsAccessor, ComponentNamedList, Func, Lift, Lower, TypedFunc, Val};
use wasmtime::{AsContext, AsContextMut, Result, StoreContextMut, ensure};

/// An exported function of a [`CheckedInstance`](super::CheckedInstance), as [`Func`] is of an instance.
///
/// Its arguments are checked before a call starts, and its result when the call ends. If a contract
/// stops a call, the error downcasts to a [`Violation`](crate::Violation).
#[derive(Clone)]
pub struct CheckedFunc {
    pub(super) checked: Arc<ComponentInstance>,
    pub(super) callee: CalleeId,
    pub(super) function: Func,
}

impl CheckedFunc {
    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> ComponentFunc {
        self.function.ty(store)
    }

    /// The same function, called with Rust values.
    ///
    /// # Errors
    ///
    /// If it has another type.
    pub fn typed<Params, Results>(&self, store: impl AsContext) -> Result<CheckedTypedFunc<Params, Results>>
    where
        Params: ComponentNamedList + Lower + ToVal,
        Results: ComponentNamedList + Lift + ToVal,
    {
        Ok(CheckedTypedFunc { typed: self.function.typed(store)?, untyped: self.clone() })
    }

    /// Calls it, as [`Func::call`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    pub fn call(&self, mut store: impl AsContextMut, params: &[Val], results: &mut [Val]) -> Result<()> {
        self.check_room(results)?;
        let open = self.open(store.as_context_mut(), CallMode::SYNC, params)?;
        let outcome = self.function.call(&mut store, params, results);
        self.close(store.as_context_mut(), CallMode::SYNC, open, outcome.map(|()| &*results))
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
        self.check_room(results)?;
        let open = self.open(store.as_context_mut(), CallMode::ASYNC, params)?;
        let outcome = self.function.call_async(&mut store, params, results).await;
        self.close(store.as_context_mut(), CallMode::ASYNC, open, outcome.map(|()| &*results))
    }

    /// Calls it beside other calls, as [`Func::call_concurrent`] does. Each call keeps its own `old`.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it. Also if its contract calls the guest, or an import
    /// looks at it through `outer`: neither can be done while calls interleave.
    pub async fn call_concurrent(
        &self,
        accessor: impl AsAccessor<Data: Send>,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        self.check_room(results)?;
        let accessor = accessor.as_accessor();
        let open = accessor.with(|mut access| self.open_concurrent(access.as_context_mut(), params))?;
        let outcome = self.function.call_concurrent(accessor, params, results).await;
        accessor
            .with(|mut access| self.close(access.as_context_mut(), CallMode::CLOSED, open, outcome.map(|()| &*results)))
    }

    /// The engine's own refusal would read as a trap, which `raises` would blame on the guest.
    #[inline]
    fn check_room(&self, results: &[Val]) -> Result<()> {
        let wanted = self.checked.compiled.plan.callees[self.callee].layout.wit().result.iter().len();
        ensure!(results.len() == wanted, "expected {wanted} result(s), got {}", results.len());
        Ok(())
    }

    #[inline]
    fn open<T>(&self, store: StoreContextMut<T>, mode: &'static CallMode<T>, params: &[Val]) -> Result<PendingCall> {
        self.checked.machine(store, mode).open_for_embedder(self.callee, params)
    }

    fn open_concurrent<T>(&self, store: StoreContextMut<T>, params: &[Val]) -> Result<PendingCall> {
        let plan = &self.checked.compiled.plan;
        let callee = &plan.callees[self.callee];
        ensure!(
            !callee.contracts.iter().any(|&contract| plan.contracts[contract].is_watched),
            "`{}` cannot be called concurrently: `outer` could not tell which call an import belongs to",
            callee.name
        );
        self.open(store, CallMode::CLOSED, params)
    }

    #[inline]
    fn close<T>(
        &self,
        store: StoreContextMut<T>,
        mode: &'static CallMode<T>,
        open: PendingCall,
        outcome: Result<&[Val]>,
    ) -> Result<()> {
        self.checked.machine(store, mode).close_for_embedder(self.callee, open, outcome)
    }

    /// The values of a typed call's tuple, if a contract is there to see them.
    fn values(&self, tuple: &impl ToVal) -> Vec<Val> {
        match (!self.checked.compiled.plan.callees[self.callee].contracts.is_empty()).then(|| tuple.to_val()) {
            Some(Val::Tuple(values)) => values,
            other => other.into_iter().collect(),
        }
    }

    fn close_typed<T, R: ToVal>(
        &self,
        store: StoreContextMut<T>,
        mode: &'static CallMode<T>,
        open: PendingCall,
        outcome: Result<R>,
    ) -> Result<R> {
        match outcome {
            Ok(results) => self.close(store, mode, open, Ok(&self.values(&results))).map(|()| results),
            Err(error) => Err(self.close(store, mode, open, Err(error)).expect_err("a call that failed stays failed")),
        }
    }
}

/// A [`CheckedFunc`] that is called with Rust values, as [`TypedFunc`] is.
pub struct CheckedTypedFunc<Params, Results> {
    untyped: CheckedFunc,
    typed: TypedFunc<Params, Results>,
}

impl<Params, Results> Clone for CheckedTypedFunc<Params, Results> {
    fn clone(&self) -> Self {
        CheckedTypedFunc { untyped: self.untyped.clone(), typed: self.typed }
    }
}

impl<Params, Results> CheckedTypedFunc<Params, Results>
where
    Params: ComponentNamedList + Lower + ToVal,
    Results: ComponentNamedList + Lift + ToVal,
{
    /// Calls it, as [`TypedFunc::call`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        let open = self.untyped.open(store.as_context_mut(), CallMode::SYNC, &self.untyped.values(&params))?;
        let outcome = self.typed.call(&mut store, params);
        self.untyped.close_typed(store.as_context_mut(), CallMode::SYNC, open, outcome)
    }

    /// Calls it, as [`TypedFunc::call_async`] does.
    ///
    /// # Errors
    ///
    /// If the call fails, or a contract stops it.
    pub async fn call_async(&self, mut store: impl AsContextMut<Data: Send>, params: Params) -> Result<Results>
    where
        Results: 'static,
    {
        let open = self.untyped.open(store.as_context_mut(), CallMode::ASYNC, &self.untyped.values(&params))?;
        let outcome = self.typed.call_async(&mut store, params).await;
        self.untyped.close_typed(store.as_context_mut(), CallMode::ASYNC, open, outcome)
    }

    /// Calls it beside other calls, as [`TypedFunc::call_concurrent`] does.
    ///
    /// # Errors
    ///
    /// As for [`CheckedFunc::call_concurrent`].
    pub async fn call_concurrent(&self, accessor: impl AsAccessor<Data: Send>, params: Params) -> Result<Results>
    where
        Params: 'static,
        Results: 'static,
    {
        let accessor = accessor.as_accessor();
        let open = accessor
            .with(|mut access| self.untyped.open_concurrent(access.as_context_mut(), &self.untyped.values(&params)))?;
        let outcome = self.typed.call_concurrent(accessor, params).await;
        accessor.with(|mut access| self.untyped.close_typed(access.as_context_mut(), CallMode::CLOSED, open, outcome))
    }
}

impl fmt::Debug for CheckedFunc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CheckedFunc")
            .field("name", &self.checked.judge.plan.callees[self.callee].name)
            .finish_non_exhaustive()
    }
}

impl<Params, Results> fmt::Debug for CheckedTypedFunc<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("CheckedTypedFunc").field(&self.untyped).finish()
    }
}
