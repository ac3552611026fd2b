//! No build of a Rust guest loses an assertion unnoticed.

use proviso_tests::{Ran, proviso};

use crate::sdk::inspect::{assert_catalog, catalog, invoke, sections, statuses};
use crate::sdk::toolchain::{BARE, guests, rust};

const LEDGER: &[(&str, &str)] = &[
    ("a withdrawal is refused", "Sometimes"),
    ("withdrawals are small", "Always"),
    ("the level is not negative", "AlwaysOrUnreachable"),
    ("the level is low", "Always"),
    ("the level has a parity", "Always"),
    ("details go wrong", "Unreachable"),
    ("dead code runs", "Unreachable"),
    ("generic code in a dependency", "Always"),
    ("inlined code in a dependency", "Reachable"),
    ("unused module of a dependency", "Reachable"),
    ("one place, expanded twice", "Unreachable"),
    ("withdraw: args.amount", "Always"),
    ("withdraw: fn", "Always"),
];

#[test]
fn every_build_holds_every_assertion() {
    for build in [
        &[][..],
        &["--release"],
        &["--release", "--config", "profile.release.lto=true"],
        &["--release", "--config", "profile.release.lto='thin'"],
        &["--release", "--", "-Cstrip=symbols"],
    ] {
        let Some(guest) = rust("ledger", BARE, build) else { return };
        assert_eq!(sections(&guest.bytes()).contains_key("name"), !build.contains(&"-Cstrip=symbols"));
        assert_catalog(&guest.path, LEDGER, build);
        let sources = ["--source", "ledger", "--source", "rules"];
        Ran::of(proviso().current_dir(guests()).arg("catalog").arg(&guest.path).args(sources)).exits(0);
    }
}

#[test]
fn a_record_has_the_place_of_its_macro() {
    let Some(guest) = rust("ledger", BARE, &[]) else { return };
    let source = std::fs::read_to_string(guests().join("rules/src/lib.rs")).unwrap();
    let (index, line) = source.lines().enumerate().find(|(_, line)| line.contains("generic code in")).unwrap();
    let expected = serde_json::json!({
        "file": "rules/src/lib.rs",
        "begin_line": index + 1,
        "begin_column": line.find("wasm_proviso_guest").unwrap() + 1,
        "class": "rules::generic",
        "function": "",
    });
    assert_eq!(catalog(&guest.path)["generic code in a dependency"]["location"], expected);
}

#[test]
fn source_names_an_assertion_of_a_crate_that_was_not_linked() {
    let Some(guest) = rust("ledger", BARE, &[]) else { return };
    Ran::of(proviso().current_dir(guests()).arg("catalog").arg(&guest.path).args(["--source", "unlinked"]))
        .exits(1)
        .says("`crate that is never named` is in the source, but not in the guest")
        .says("src/lib.rs:2:5");
}

#[test]
fn check_names_a_deleted_assertion() {
    let Some(before) = rust("ledger", BARE, &[]) else { return };
    let Some(after) = rust("ledger", BARE, &["--no-default-features"]) else { return };
    let baseline = before.beside("baseline.jsonl");
    Ran::of(proviso().arg("catalog").arg(&before.path).arg("-o").arg(&baseline)).exits(0);
    Ran::of(proviso().arg("catalog").arg(&before.path).arg("--check").arg(&baseline)).exits(0);
    Ran::of(proviso().arg("catalog").arg(&after.path).arg("--check").arg(&baseline))
        .exits(1)
        .says("withdrawals are small");
}

#[test]
fn report_names_the_assertion_that_no_run_reached() {
    let Some(guest) = rust("ledger", BARE, &[]) else { return };
    invoke(&guest, &["withdraw(5, 9)", "repeat(1, 1)"]).exits(0);
    let report = Ran::of(proviso().arg("report").arg(guest.beside("events.jsonl")).args(["--format", "json"])).exits(1);
    let statuses = statuses(&report);
    let unmet: Vec<_> = statuses.keys().filter(|id| statuses[*id] == "never_hit").collect();
    assert_eq!(unmet, ["unused module of a dependency"], "{statuses:?}");
}
