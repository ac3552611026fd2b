//! What a Rust guest reports at run time.

use proviso_tests::{Ran, proviso};
use serde_json::{Value, json};

use crate::sdk::inspect::{hits, invoke, statuses};
use crate::sdk::toolchain::{BARE, rust};

#[test]
fn a_false_assertion_fails_the_run_and_the_guest_goes_on() {
    let Some(guest) = rust("ledger", BARE, &[]) else { return };
    let ran = invoke(&guest, &["withdraw(5000, 1)", "withdraw(5000, 2000)"]).exits(1).says("withdrawals are small");
    assert_eq!(ran.stdout, "4999\n3000\n");
    let expected = [(true, json!({ "value": [1] })), (false, json!({ "value": [2000] }))];
    assert_eq!(hits(&guest, "withdrawals are small"), expected);
}

#[test]
fn a_panic_shows_its_message_and_place() {
    let Some(guest) = rust("ledger", BARE, &["--release"]) else { return };
    invoke(&guest, &["crash(7)"]).exits(3).says("no account 7").says("ledger/src/lib.rs:");
}

#[test]
fn a_registered_assertion_must_be_hit() {
    let Some(guest) = rust("ledger", BARE, &[]) else { return };
    invoke(&guest, &["register_codecs(1)"]).exits(0);
    let report = Ran::of(proviso().arg("report").arg(guest.beside("events.jsonl")).args(["--format", "json"])).exits(1);
    let statuses = statuses(&report);
    assert_eq!(hits(&guest, "gzip is used"), [(true, Value::Null)]);
    assert_eq!([&statuses["gzip is used"], &statuses["zstd is used"]], ["passed", "never_hit"]);
}

#[test]
fn details_that_go_wrong_do_not_hide_the_failure() {
    let Some(guest) = rust("ledger", BARE, &[]) else { return };
    for steps in [&["spoil_details(0)"][..], &["expect trap spoil_details(1)", "spoil_details(1)"]] {
        invoke(&guest, steps).exits(1);
        assert_eq!(hits(&guest, "details go wrong"), [(false, Value::Null)], "{steps:?}");
    }
}
