#![no_std]

use wasm_proviso_guest::prelude::*;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

#[contract(requires = "people > 0", fn = "ret * people <= cents")]
#[unsafe(no_mangle)]
pub extern "C" fn share(cents: u32, people: u32) -> u32 {
    assert_sometimes!(cents < people, "some get nothing");
    assert_always!(people < 1000, "the party is small");
    cents.checked_div(people).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn tip(cents: u32, percent: u32) -> u32 {
    cents / 100 * percent
}
