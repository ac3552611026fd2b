//! Correct code whose wasm parameters are not what its source declares.

#![no_std]

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

#[inline(never)]
fn blend(low: u16, high: u16) -> u16 {
    low.wrapping_mul(257).wrapping_add(high)
}

#[inline(never)]
fn tilt(by: i16) -> i64 {
    i64::from(by) * 99_991
}

/// The optimiser passes the numbers in place of their addresses.
#[inline(never)]
fn gap(from: &u32, to: &u32) -> u32 {
    to.wrapping_sub(*from).rotate_left(*from)
}

#[unsafe(no_mangle)]
pub extern "C" fn drive(word: u32) -> i64 {
    let blended = blend(word as u16, (word >> 3) as u16);
    tilt(word as i16) + i64::from(blended) + i64::from(gap(&word, &(word >> 1)))
}
