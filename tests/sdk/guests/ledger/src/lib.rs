use wasm_proviso_guest::catalog::AssertionKind;
use wasm_proviso_guest::prelude::*;
use wasm_proviso_guest::register;

#[contract(args = { amount = "it > 0" }, fn = "ret <= balance")]
#[unsafe(no_mangle)]
pub extern "C" fn withdraw(balance: u32, amount: u32) -> u32 {
    assert_sometimes!(amount > balance, "a withdrawal is refused");
    #[cfg(feature = "limit")]
    assert_always!(amount <= 1000, "withdrawals are small", &[amount]);
    rules::generic::at_most(balance.checked_sub(amount).unwrap_or(balance), rules::inlined::ceiling(balance))
}

/// Hits every sort of assertion `times` times, and returns how often their details were built.
#[unsafe(no_mangle)]
pub extern "C" fn repeat(times: u32, level: i32) -> u32 {
    let mut built = 0;
    let mut details = || {
        built += 1;
        built
    };
    for _ in 0..times {
        assert_always_or_unreachable!(level >= 0, "the level is not negative", &details());
        assert_always_less_than!(level, 100, "the level is low", &details());
        assert_always_some!({ even: level % 2 == 0, odd: level % 2 != 0 }, "the level has a parity", &details());
    }
    built
}

#[unsafe(no_mangle)]
pub extern "C" fn register_codecs(times: u32) {
    let [gzip, _zstd] = ["gzip", "zstd"].map(|name| register(AssertionKind::Reachable, &format!("{name} is used")));
    (0..times).for_each(|_| gzip.hit(true, &()));
}

#[unsafe(no_mangle)]
pub extern "C" fn crash(account: u32) {
    antithesis_init();
    panic!("no account {account}");
}

/// Details that leave early, when `how` is 0, or trap.
#[unsafe(no_mangle)]
pub extern "C" fn spoil_details(how: u32) {
    assert_unreachable!("details go wrong", &if how == 0 { return } else { 1 / (how - 1) });
}

#[allow(dead_code)]
fn never_called<T>(_: T) {
    if false {
        assert_unreachable!("dead code runs");
    }
}
