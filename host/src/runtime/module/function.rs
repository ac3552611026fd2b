//! A function of an instance, ready for the host to call.

use crate::runtime::CallMode;
use wasmtime::{AsContext, Func, Result, StoreContextMut, TypedFunc, Val, ValType};

pub(super) struct CoreFunction {
    pub func: Func,
    pub parameters: Vec<ValType>,
    pub result_count: usize,
    /// An untyped call looks the type up in the engine, under a lock that all threads share.
    typed: Option<Typed>,
}

/// Declares a case for each number of i32 parameters, with no result and with an i32.
macro_rules! typed {
    ($($nothing:ident $word:ident ($($name:ident: $ty:ty),*);)*) => {
        enum Typed {
            $($nothing(TypedFunc<($($ty,)*), ()>), $word(TypedFunc<($($ty,)*), i32>),)*
        }

        impl Typed {
            fn of(func: Func, store: impl AsContext, parameters: usize, results: usize) -> Option<Typed> {
                $(if parameters == <[&str]>::len(&[$(stringify!($name)),*]) {
                    let typed = if results == 0 { func.typed(store).map(Typed::$nothing) } else { func.typed(store).map(Typed::$word) };
                    return typed.ok();
                })*
                None
            }

            fn call<T>(&self, store: StoreContextMut<T>, arguments: &[Val], results: &mut [Val]) -> Result<()> {
                match (self, arguments) {
                    $((Typed::$nothing(typed), &[$(Val::I32($name)),*]) => typed.call(store, ($($name,)*))?,
                    (Typed::$word(typed), &[$(Val::I32($name)),*]) => results[0] = typed.call(store, ($($name,)*))?.into(),)*
                    _ => wasmtime::bail!("the arguments are not of the function's type"),
                }
                Ok(())
            }
        }
    };
}

typed! {
    Nothing0 Word0 ();
    Nothing1 Word1 (a: i32);
    Nothing2 Word2 (a: i32, b: i32);
    Nothing3 Word3 (a: i32, b: i32, c: i32);
    Nothing4 Word4 (a: i32, b: i32, c: i32, d: i32);
}

impl CoreFunction {
    pub(super) fn new(func: Func, store: impl AsContext) -> CoreFunction {
        let ty = func.ty(&store);
        let (parameters, result_count) = (Vec::from_iter(ty.params()), ty.results().len());
        let is_of_words = ty.params().chain(ty.results()).all(|ty| ty.is_i32());
        let typed = is_of_words.then(|| Typed::of(func, store, parameters.len(), result_count)).flatten();
        CoreFunction { func, parameters, result_count, typed }
    }

    pub(super) fn call<T>(
        &self,
        mode: &CallMode<T>,
        store: StoreContextMut<T>,
        arguments: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        match &self.typed {
            Some(typed) if mode.is_sync => typed.call(store, arguments, results),
            _ => (mode.core)(self.func, store, arguments, results),
        }
    }
}
