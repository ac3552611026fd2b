#![no_std]

use wasm_proviso_guest::prelude::*;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    wasm_proviso_guest::report_panic(info);
    core::arch::wasm32::unreachable()
}

/// Returns how many of its conditions and operands were evaluated.
#[cfg_attr(not(feature = "component"), contract(ret = "it == 2"))]
#[unsafe(no_mangle)]
pub extern "C" fn measure(len: usize) -> u32 {
    let mut evaluated = 0;
    let mut counted = |value| {
        evaluated += 1;
        value
    };
    assert_always!(counted(len) < 100, "bare: short", &[7u8; 600][..len]);
    assert_sometimes_greater_than!(counted(len), 2, "bare: not tiny", &f32::NAN);
    lifecycle::send_event("bare: measured", &len);
    evaluated
}

#[unsafe(no_mangle)]
pub extern "C" fn crash() {
    panic!("out of luck");
}
