use antithesis_sdk::prelude::*;
use antithesis_sdk::random::AntithesisRng;
use rand_core::RngCore;
use serde_json::json;

const MESSAGE: &str = concat!("a constant", " message");

fn step(n: i64) {
    assert_always!(n > 0, "always", &json!({ "n": n }));
    assert_always_or_unreachable!(n > 1, MESSAGE);
    antithesis_sdk::assert_sometimes!(n == 1, "sometimes", &json!({}));
    assert_reachable!("reachable", &7);
    if n < 0 {
        assert_unreachable!("unreachable", &[f64::NAN, f64::NEG_INFINITY]);
    }
    assert_always_greater_than!(n, 2, "always >", &json!({ "k": 1, "left": "shadowed" }));
    assert_always_greater_than_or_equal_to!(n, 4, "always >=", &"text");
    assert_always_less_than!(n as f64, 5.5, "always <");
    assert_always_less_than_or_equal_to!(n as u8, 5, "always <=");
    assert_sometimes_greater_than!(n, 5, "sometimes >");
    assert_sometimes_greater_than_or_equal_to!(n, 5, "sometimes >=");
    assert_sometimes_less_than!(n, 1, "sometimes <");
    assert_sometimes_less_than_or_equal_to!(n, 1, "sometimes <=");
    assert_always_greater_than!(f64::INFINITY, 1.0, "infinite operand");
    assert_always_some!({ big: n > 4, odd: n % 2 != 0 }, "some", &json!({ "k": 1 }));
    assert_sometimes_all!({ big: n > 4, even: n % 2 == 0, }, "all");
    raw(n > 0, true);
}

fn raw(condition: bool, hit: bool) {
    let text = String::from;
    assert_raw(
        condition,
        text("raw"),
        &json!({ "from": "an adapter" }),
        text("class"),
        text("function"),
        text("adapter.rs"),
        3,
        4,
        hit,
        false,
        AssertType::Always,
        text("AlwaysOrUnreachable"),
        text("raw"),
    );
}

fn main() {
    antithesis_init();
    raw(false, false);
    lifecycle::setup_complete(&json!({ "nodes": 3 }));
    lifecycle::send_event("object", &json!({ "a": 1 }));
    lifecycle::send_event("list", &[1]);
    lifecycle::send_event("nothing", &json!(null));
    for n in [5, 4, 5, 6, 1, -1] {
        step(n);
    }
    let choice = random::random_choice(&["a", "b", "c"]);
    println!("{} {} {choice:?} {}", random::get_random(), AntithesisRng.next_u64(), antithesis_sdk::LOCAL_OUTPUT);
}
