//! Lets clauses see the values of a typed call.

use wasmtime::component::{FutureAny, ResourceAny, StreamAny, Val};

/// A Rust value that can be shown as a component's [`Val`], which is how clauses see the arguments and
/// the result of a typed call.
///
/// It is implemented for the types that wasmtime itself can pass. Implement it for a record, a variant,
/// an enum or flags of your own. A `Val` of another type than the function's fails the call.
///
/// ```
/// use proviso::component::ToVal;
/// use wasmtime::component::Val;
///
/// struct Point { x: i32, y: i32 }
///
/// impl ToVal for Point {
///     fn to_val(&self) -> Val {
///         Val::Record(vec![("x".into(), self.x.to_val()), ("y".into(), self.y.to_val())])
///     }
/// }
/// assert!(matches!(vec![Point { x: 1, y: 2 }].to_val(), Val::List(_)));
/// ```
pub trait ToVal {
    /// This value, as a dynamic call would pass it.
    fn to_val(&self) -> Val;
}

macro_rules! by_variant {
    ($($ty:ty => $variant:ident),*) => {$(
        impl ToVal for $ty {
            fn to_val(&self) -> Val {
                Val::$variant(self.to_owned())
            }
        }
    )*};
}

by_variant!(
    bool => Bool, i8 => S8, u8 => U8, i16 => S16, u16 => U16, i32 => S32, u32 => U32, i64 => S64, u64 => U64, f32 => Float32,
    f64 => Float64, char => Char, str => String, String => String, ResourceAny => Resource, FutureAny => Future, StreamAny => Stream
);

macro_rules! by_target {
    ($($pointer:ty),*) => {$(
        impl<T: ToVal + ?Sized> ToVal for $pointer {
            fn to_val(&self) -> Val {
                (**self).to_val()
            }
        }
    )*};
}

by_target!(&T, Box<T>, std::rc::Rc<T>, std::sync::Arc<T>);

impl<T: ToVal> ToVal for [T] {
    fn to_val(&self) -> Val {
        Val::List(self.iter().map(T::to_val).collect())
    }
}

impl<T: ToVal> ToVal for Vec<T> {
    fn to_val(&self) -> Val {
        self[..].to_val()
    }
}

impl<T: ToVal> ToVal for Option<T> {
    fn to_val(&self) -> Val {
        Val::Option(self.as_ref().map(|some| Box::new(some.to_val())))
    }
}

impl<T: ToVal, E: ToVal> ToVal for Result<T, E> {
    fn to_val(&self) -> Val {
        // A component has no empty tuple, so `()` can only stand for no payload.
        let payload = |val| Some(val).filter(|val| *val != Val::Tuple(Vec::new())).map(Box::new);
        Val::Result(self.as_ref().map(|ok| payload(ok.to_val())).map_err(|error| payload(error.to_val())))
    }
}

macro_rules! tuples {
    () => {
        tuples!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name: ToVal),*> ToVal for ($($name,)*) {
            #[allow(non_snake_case)]
            fn to_val(&self) -> Val {
                let ($($name,)*) = self;
                Val::Tuple(vec![$($name.to_val()),*])
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q);
