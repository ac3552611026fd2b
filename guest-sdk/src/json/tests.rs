use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::text::Bounded;
use super::*;

fn parsed(text: Text) -> Value {
    serde_json::from_str(text.as_str()).unwrap()
}

#[derive(Serialize)]
enum Shape {
    Unit,
    Newtype(Option<u8>),
    Tuple(i64, char),
    Struct { text: &'static str, empty: [u8; 0] },
}

#[test]
fn agrees_with_serde_json() {
    let shapes = [
        Shape::Unit,
        Shape::Newtype(None),
        Shape::Tuple(i64::MIN, '"'),
        Shape::Struct { text: "\\ \0\n\u{1f}\u{7f} é 🦀", empty: [] },
    ];
    let keys = (BTreeMap::from([(1, true), (2, false)]), BTreeMap::from([(true, ())]));
    let value = (shapes, keys, [0.5, -0.0, 1.0, 1e21, 1e-7], u64::MAX, json!({ "a": { "b": [1, {}] } }));
    assert_eq!(parsed(details(&value)), serde_json::to_value(&value).unwrap());
}

#[test]
fn names_numbers_that_are_not_finite() {
    let value = (f64::NAN, f64::INFINITY, f32::NEG_INFINITY, 0.1f32);
    assert_eq!(details(&value).as_str(), r#"["NaN","Infinity","-Infinity",0.1]"#);
}

#[test]
fn null_is_no_details() {
    assert_eq!(details(&()).as_str(), "");
    assert_eq!(details("null").as_str(), r#""null""#);
}

#[test]
fn says_why_a_value_has_no_json() {
    let expected = json!({ "details_error": "a map's key is not a string, a number or a bool" });
    assert_eq!(parsed(details(&BTreeMap::from([((1, 2), 3)]))), expected);
}

#[test]
fn operands_join_details_of_every_shape() {
    for (details, operands, expected) in [
        ("", r#"{"a":1}"#, json!({ "a": 1 })),
        ("{}", r#"{"a":1}"#, json!({ "a": 1 })),
        (r#"{"a":0,"b":2}"#, r#"{"a":1}"#, json!({ "a": 1, "b": 2 })),
        (r#""}""#, r#"{"a":1}"#, json!({ "value": "}", "a": 1 })),
        ("[{}]", "{}", json!({ "value": [{}] })),
        (r#"{"b":2}"#, "{}", json!({ "b": 2 })),
    ] {
        assert_eq!(parsed(join(details, operands)), expected, "{details} with {operands}");
    }
}

#[test]
fn bounded_text_is_cut_between_characters() {
    let mut text = Bounded::<4>::new();
    assert!(text.write_str("a").is_ok());
    assert!(text.write_str("éé").is_err());
    assert_eq!(text.as_str(), "aé");
}
