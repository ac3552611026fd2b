use wasm_proviso_guest::{assert_always, assert_sometimes};

#[cfg_attr(feature = "contract", wasm_proviso_guest::contract(ret = "it > 0"))]
#[unsafe(no_mangle)]
pub extern "C" fn share(total: u32, parts: u32) -> u32 {
    assert_sometimes!(total.is_multiple_of(parts), "a total divides evenly");
    assert_sometimes!(total < parts, "a share is empty");
    let share = total / parts;
    assert_always!(share <= total, "a share is at most the total");
    share
}

#[test]
fn even() {
    assert_eq!(share(6, 3), 2);
}
