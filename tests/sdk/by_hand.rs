//! The manual's WAT guest does what the manual says.

use proviso_tests::{Ran, proviso, root};

use crate::sdk::inspect::assert_catalog;

#[test]
fn the_wat_of_the_manual_asserts() {
    let manual = std::fs::read_to_string(root().join("docs/guest-sdk.md")).unwrap();
    let (wat, _) = manual.split_once("```wat\n").unwrap().1.split_once("```").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let guest = folder.path().join("half.wat");
    std::fs::write(&guest, wat).unwrap();

    assert_catalog(&guest, &[("n is even", "Always"), ("half: ret", "Always")], &[]);
    let invoke = |step| Ran::of(proviso().arg("run").arg(&guest).args(["--invoke", step]));
    assert_eq!(invoke("half(8)").exits(0).stdout, "4\n");
    invoke("half(7)").exits(1).says("n is even");
    invoke("half(-2)").exits(1).says("Return predicate for function half failed.");
}
