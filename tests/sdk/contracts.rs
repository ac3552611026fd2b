//! `#[contract]`: what it embeds, what the host makes of that, and what it refuses.

use std::collections::{BTreeMap, BTreeSet};

use proviso_tests::Ran;

use crate::sdk::inspect::{invoke, json_lines, sections};
use crate::sdk::toolchain::{BARE, cargo, guests, rust};

#[test]
fn every_export_gets_its_contract_and_the_signature_of_its_types() {
    let expected = BTreeMap::from([
        ("max_int", Some("(x: s32, y: s32) -> s32")),
        ("all_types", Some("(arg0: u8, in: bool, _c: char, _n: u16, _p: ptr, _f: f64) -> u32")),
        ("greet", Some("(text: string)")),
        ("glued", None),
        ("counter_add", Some("(self: ptr, other: ptr)")),
        ("double", Some("(score: s32) -> s32")),
        ("halve", Some("(score: s32) -> s32")),
        ("negate", Some("(score: s32) -> s32")),
    ]);
    for build in
        [&[][..], &["--release"], &["--release", "--config", "profile.release.lto=true", "--", "-Cstrip=symbols"]]
    {
        let Some(guest) = rust("shapes", BARE, build) else { return };
        let section = String::from_utf8(sections(&guest.bytes()).remove("proviso.spec").unwrap()).unwrap();
        let documents: Vec<toml::Table> = section.split_terminator('\0').map(|text| text.parse().unwrap()).collect();
        let functions = documents.iter().filter_map(|document| document.get("functions")?.as_table()).flatten();
        let signatures: Vec<_> =
            functions.map(|(name, it)| (name.as_str(), it.get("signature").and_then(toml::Value::as_str))).collect();
        assert_eq!(signatures.len(), expected.len(), "{signatures:?}");
        assert_eq!(BTreeMap::from_iter(signatures), expected, "built with {build:?}");
    }
}

#[test]
fn the_host_checks_embedded_contracts_without_a_spec_file() {
    for build in [&[][..], &["--release"]] {
        let Some(guest) = rust("shapes", BARE, build) else { return };
        let passing = ["max_int(3, 4)", "double(50)", "halve(8)", "negate(5)", "glued()"];
        assert_eq!(invoke(&guest, &passing).exits(0).stdout, "4\n100\n4\n-5\n1\n");
        for (step, sentence) in [
            ("max_int(-1, 0)", "Parameter predicate for function max_int failed."),
            ("max_int(0, 1000)", "Parameter predicate for function max_int failed."),
            ("max_int(1, 13)", "fn constraint for function max_int failed."),
            ("max_from_inside(-1)", "Parameter predicate for function max_int failed."),
            ("`all*types`(256, true, 97, 1, 0, 0.0)", "Parameter predicate for function"),
            ("counter_add(0, 0)", "Parameter predicate for function counter_add failed."),
            ("double(51)", "Return predicate for function double failed."),
            ("halve(-2)", "Return predicate for function halve failed."),
            ("negate(101)", "Parameter predicate for function negate failed."),
        ] {
            invoke(&guest, &[step]).exits(1).says(sentence);
        }
    }
}

#[test]
fn a_violation_leads_back_to_the_rust_source() {
    let Some(guest) = rust("shapes", BARE, &[]) else { return };
    let source = std::fs::read_to_string(guests().join("shapes/src/lib.rs")).unwrap();
    let line = source.lines().position(|line| line.contains("ret >= x && ret >= y")).unwrap() + 1;
    invoke(&guest, &["max_int(1, 13)"]).exits(1).says(&format!("shapes/src/lib.rs:{line}:"));
}

#[test]
fn misuse_is_a_compile_error_on_its_line() {
    let Some(mut command) = cargo("build", "misuse", BARE) else { return };
    let messages =
        json_lines(&Ran::of(command.args(["--features=refused", "--message-format=json"])).exits(101).stdout);
    let mut errors = Vec::new();
    for message in messages.iter().map(|line| &line["message"]).filter(|message| message["level"] == "error") {
        let mut span = message["spans"].as_array().unwrap().iter().find(|span| span["is_primary"] == true).unwrap();
        while span["file_name"] != "misuse/src/refused.rs" && !span["expansion"].is_null() {
            span = &span["expansion"]["span"];
        }
        errors.push((span["line_start"].as_u64().unwrap(), message["message"].as_str().unwrap()));
    }

    let source = std::fs::read_to_string(guests().join("misuse/src/refused.rs")).unwrap();
    let marked =
        (1..).zip(source.lines()).filter_map(|(number, line)| Some((number, line.split_once("// error: ")?.1)));
    let expected: BTreeMap<u64, &str> = marked.collect();
    assert_eq!(BTreeSet::from_iter(errors.iter().map(|it| &it.0)), expected.keys().collect(), "{errors:#?}");
    for (line, message) in errors {
        assert!(message.contains(expected[&line]), "line {line}: {message}");
    }
}
