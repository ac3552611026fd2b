use wasm_proviso_guest::{assert_reachable, contract};

#[contract(ret = "it > 0")]
pub fn private() {} // error: `private` is not exported

#[contract(ensures = "ret > 0")] // error: unknown key `ensures`
pub fn unknown_key() {}

#[contract(ret = "it > 0", ret = "it < 9")] // error: `ret` is given twice
pub fn twice() {}

#[contract(calls = "some")] // error: `calls` takes "all" or "boundary"
pub fn bad_choice() {}

#[contract(args = { z = "it > 0" })] // error: `misnamed` has no parameter `z`
#[unsafe(no_mangle)]
pub extern "C" fn misnamed(_x: i32) {}

#[contract]
#[unsafe(no_mangle)]
pub fn wide(_x: u128) {} // error: cannot derive how `u128` is passed

#[contract]
#[unsafe(no_mangle)]
pub fn generic<T>() {} // error: a generic function is not exported

#[contract] // error: goes on a function with a body
pub struct NotAFunction;

#[contract(ret = "it > 0")] // error: no exported function inside
pub mod no_exports {
    pub fn private() {}
}

#[contract(ret = "it > 0")]
pub mod hidden_exports {
    macro_rules! export {
        () => {};
    }
    export!(); // error: cannot see the functions that a macro may export
}

pub fn nul() {
    assert_reachable!("a\0b"); // error: cannot contain a NUL
}
