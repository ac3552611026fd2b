//! The assertions that are found in Rust source.

use proviso::catalog::{AssertionKind, Guidance, scan_source};

fn found(source: &str) -> Vec<String> {
    scan_source(source, "a.rs").unwrap().iter().map(|it| format!("{} {}", it.kind, it.message)).collect()
}

#[test]
fn every_way_to_import_a_macro_is_followed() {
    for (import, call) in [
        ("", "antithesis_sdk::assert_always"),
        ("", "::wasm_proviso_guest::prelude::assert_always"),
        ("use antithesis_sdk::assert_always;", "assert_always"),
        ("use antithesis_sdk::{assert_always as must, random};", "must"),
        ("use antithesis_sdk::prelude::*;", "assert_always"),
        ("use antithesis_sdk as sdk;", "sdk::assert_always"),
        ("use antithesis_sdk::{self as sdk}; use sdk::assert_always as a; use a as b;", "b"),
        ("use antithesis_sdk::prelude as p; use p::*;", "assert_always"),
        ("#[macro_use] extern crate antithesis_sdk;", "assert_always"),
        ("cfg_if! { if #[cfg(unix)] { pub use antithesis_sdk::assert_always as must; } }", "must"),
        ("", "return ::antithesis_sdk::assert_always"),
        ("extern crate antithesis_sdk as sdk;", "sdk::assert_always"),
        ("mod util { pub use antithesis_sdk::assert_always as must; }", "crate::util::must"),
        ("mod util { pub use antithesis_sdk::*; } use util as u;", "u::assert_always"),
    ] {
        assert_eq!(found(&format!(r#"{import} fn f() {{ {call}!(true, "m"); }}"#)), ["Always m"], "{import}");
        assert_eq!(found(&format!(r#"{import} fn f() {{ wrap! {{ x: {call}!(true, "m") }} }}"#)), ["Always m"]);
    }
}

#[test]
fn a_namesake_is_not_an_assertion() {
    for source in [
        r#"fn f() { assert_always!(true, "m"); }"#,
        r#"use antithesis_sdk::*; fn f() { other::assert_always!(true, "m"); }"#,
        r#"use antithesis_sdk::*; use other::assert_always; fn f() { assert_always!(true, "m"); }"#,
        r#"macro_rules! assert_always { ($($t:tt)*) => {} } fn f() { assert_always!(true, "m"); }"#,
        r#"use antithesis_sdk::*; /* assert_reachable!("m") */ const S: &str = "assert_reachable!(\"m\")";"#,
    ] {
        assert_eq!(found(source), [""; 0], "{source}");
    }
}

#[test]
fn an_alias_means_what_its_own_scope_says() {
    let source = r#"
        fn f() { use antithesis_sdk::assert_always as check; check!(true, "a"); }
        fn g() { use antithesis_sdk::assert_sometimes as check; check!(true, "b"); }"#;
    assert_eq!(found(source), ["Always a", "Sometimes b"]);
}

#[test]
fn the_message_is_found_past_any_operand() {
    let source = r##"use antithesis_sdk::prelude::*;
        macro_rules! guard { ($ok:expr) => { assert_always!(!($ok), "in a macro") } }
        fn f() {
            assert_always!(same::<u8, u16>("no", |a, b| a < b), "tab\there", &json!({"k": 1}));
            assert_sometimes_less_than!("x", "y", r#"raw "text""#);
            assert_always_some!({a: true, b: false}, "some",);
            assert_reachable!(MESSAGE, "details");
        }"##;
    assert_eq!(found(source), ["Always in a macro", "Always tab\there", "Sometimes raw \"text\"", "Always some"]);
    let less = &scan_source(source, "a.rs").unwrap()[2];
    assert_eq!((less.kind, less.guidance), (AssertionKind::Sometimes, Some(Guidance::Numeric { maximize: false })));
    assert_eq!((less.location.to_string().as_str(), less.location.function.as_str()), ("a.rs:5:13", "f"));
}

#[test]
fn source_that_does_not_parse_is_an_error_with_its_place() {
    assert!(scan_source("\nfn f( = 1) {}", "a.rs").unwrap_err().to_string().starts_with("a.rs:2:7: "));
}
