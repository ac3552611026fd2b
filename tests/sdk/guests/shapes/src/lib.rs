use core::ffi::c_int;
use core::num::NonZeroU16;

use wasm_proviso_guest::contract;

#[contract(
    args = { x = "it >= 0", y = ["it >= 0", "it < 1000"] },
    fn = "ret >= x && ret >= y",
    raises = [],
    sometimes = { "y \"wins\"" = "ret == y && x != y" },
)]
#[unsafe(no_mangle)]
pub extern "C" fn max_int(x: c_int, y: c_int) -> c_int {
    if y == 13 { x } else { x.max(y) }
}

#[unsafe(no_mangle)]
pub extern "C" fn max_from_inside(x: i32) -> i32 {
    max_int(x, 1)
}

#[contract(optional = true)]
#[allow(improper_ctypes_definitions, clippy::needless_lifetimes)]
#[unsafe(export_name = "all*types")]
pub extern "C" fn types<'a>(_: u8, r#in: bool, _c: char, _n: NonZeroU16, _p: Option<&'a &'a u8>, _f: f64) -> usize {
    r#in.into()
}

#[contract(signature = "(text: string)", requires = "size(text) > 0", on_error = "record")]
#[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
pub const extern "C" fn greet(_address: *const u8, _len: usize) {}

#[contract(export = "glued", ret = "it == 1")]
fn behind_glue() -> i64 {
    1
}

#[unsafe(no_mangle)]
pub extern "C" fn glued() -> i64 {
    behind_glue()
}

pub struct Counter(u64);

mod methods {
    #[super::contract(args = { self = "it != 0" })]
    impl super::Counter {
        #[unsafe(no_mangle)]
        pub extern "C" fn counter_add(&mut self, other: *const Self) {
            self.0 += u64::from(other.is_null());
        }
    }
}

#[contract(name = "scores", predicates = { percent = "it >= 0 && it <= 100" }, ret = "percent")]
pub mod scores {
    #[unsafe(no_mangle)]
    pub extern "C" fn double(score: i32) -> i32 {
        not_exported(score)
    }

    #[cfg_attr(target_family = "wasm", unsafe(export_name = "halve"))]
    pub extern "C" fn half(score: i32) -> i32 {
        score / 2
    }

    #[super::contract(name = "scores", args = { score = "percent" })]
    #[unsafe(no_mangle)]
    pub extern "C" fn negate(score: i32) -> i32 {
        -score
    }

    #[cfg(not(target_family = "wasm"))]
    #[unsafe(no_mangle)]
    pub extern "C" fn native_only() {}

    #[cfg_attr(not(target_family = "wasm"), unsafe(no_mangle))]
    pub extern "C" fn exported_natively() {}

    fn not_exported(score: i32) -> i32 {
        score * 2
    }
}
