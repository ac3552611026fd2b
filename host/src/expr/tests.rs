//! Properties of the language, over inputs that are generated from a fixed seed.

use super::Value;
use super::check::{Checker, GuestNames, SpecNames};
use super::eval::{Evaluator, NoGuest, Stop};
use super::tree::Node;
use crate::diagnostic::{Diagnostic, Text};
use crate::limits::NESTING;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use std::sync::Arc;

/// What a process's main thread has on Linux and macOS.
const MAIN_STACK: usize = 8 << 20;

fn with_checker<T>(check: impl FnOnce(&mut Checker) -> T) -> Result<(T, Vec<Value>), Vec<Diagnostic>> {
    let (guest, spec) = (GuestNames { is_known: true, ..GuestNames::default() }, SpecNames::default());
    let mut checker = Checker::new(&guest, &spec, Default::default(), Default::default());
    let checked = check(&mut checker);
    if checker.errors.is_empty() {
        Ok((checked, vec![Value::Nothing; checker.frame.slots]))
    } else {
        Err(checker.errors)
    }
}

fn compile(text: &str) -> Result<(Node, Vec<Value>), Vec<Diagnostic>> {
    with_checker(|checker| checker.expression(&Text::standalone("test", text)))
}

/// `None` if it has no value.
fn evaluate(text: &str) -> Option<Value> {
    let (node, mut slots) = compile(text).unwrap_or_else(|errors| panic!("{}", errors[0]));
    match Evaluator::new(&mut NoGuest, &mut slots).value(&node) {
        Err(Stop::NoValue(_)) => None,
        other => Some(other.unwrap()),
    }
}

/// Takes any text through every pass, as an expression and as steps, and gives whether it was either.
fn is_accepted(text: &str) -> bool {
    let are_shown = |errors: Vec<Diagnostic>| assert!(errors.iter().all(|e| e.render(false).starts_with("error: ")));
    let expression = compile(text).map_err(are_shown).map(|(node, mut slots)| {
        let mut guest = NoGuest;
        let mut evaluator = Evaluator::new(&mut guest, &mut slots);
        _ = evaluator.value(&node).map(|value| value.to_string());
        if node.ty == super::Type::Bool {
            _ = evaluator.why_false(&node).map(|reason| reason.map(|reason| reason.step_failure().render(false)));
        }
    });
    let steps = with_checker(|checker| checker.steps(&Text::standalone("test", text))).map_err(are_shown);
    let steps = steps.map(|(steps, mut slots)| _ = Evaluator::new(&mut NoGuest, &mut slots).steps(&steps));
    expression.is_ok() || steps.is_ok()
}

fn integer() -> impl Strategy<Value = i128> + Clone {
    let near_a_power = (0..128u32, -2..3i128, any::<bool>()).prop_map(|(power, offset, is_negative)| {
        let n = (1i128 << power).wrapping_add(offset);
        if is_negative { n.wrapping_neg() } else { n }
    });
    prop_oneof![-130..130i128, any::<i64>().prop_map(i128::from), any::<i128>(), near_a_power]
}

fn value() -> impl Strategy<Value = Value> {
    let text = || vec(any::<char>(), 0..12).prop_map(|chars| Value::String(String::from_iter(chars).into()));
    let scalars = vec![
        any::<bool>().prop_map(Value::Bool).boxed(),
        integer().prop_map(Value::Int).boxed(),
        (prop::num::f64::ANY).prop_map(Value::Double).boxed(),
        text().boxed(),
        vec(any::<u8>(), 0..12).prop_map(|bytes| Value::Bytes(bytes.into())).boxed(),
    ];
    select(scalars).prop_flat_map(move |scalar| {
        let list = vec(scalar.clone(), 0..4).prop_map(Value::list);
        let map = btree_map(text().prop_map(|key| key.key().unwrap()), list.clone(), 0..3);
        prop_oneof![scalar, list, map.prop_map(|entries| Value::Map(Arc::new(entries)))]
    })
}

/// Each `@` of a template takes the next of the parts.
fn filled(templates: &'static [&'static str], part: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (select(templates), vec(part, 3)).prop_map(|(template, parts)| {
        format!("({})", parts.iter().fold(template.to_owned(), |text, part| text.replacen('@', part, 1)))
    })
}

/// A well-typed condition, which may have no value.
fn condition() -> impl Strategy<Value = String> {
    let number = select(&["0", "1", "2", "-1", "x", "x + 1", "1 / x", "[1, 2][x]"][..]).prop_map(|n| format!("({n})"));
    let tests = &[
        "true",
        "false",
        "@ == @",
        "@ != @",
        "@ < @",
        "@ <= @",
        "@ > @",
        "@ >= @",
        "@ in [@, @]",
        "@ in range(@, @)",
        "even(@)",
        "sorted([@, @, @])",
        "double(@) / 0.0 < @",
        "string(@).matches('1')",
        "[true, false][@]",
    ];
    let connectives = &[
        "!@",
        "@ && @",
        "@ || @ || @",
        "@ ==> @",
        "@ ? @ : @",
        "@ == @",
        "[1, 0].all(x, @)",
        "range(0, 3).exists(x, @)",
        "[2, 1].exists_one(x, @)",
    ];
    let nested = filled(tests, number).prop_recursive(4, 24, 3, |inner| filled(connectives, inner));
    (0..3, nested).prop_map(|(x, body)| format!("[{x}].all(x, {body})"))
}

const TOKENS: &[&str] = &[
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ".",
    ":",
    "?",
    ";",
    "=",
    "==",
    "==>",
    "<",
    ">>",
    "&&",
    "||",
    "!",
    "-",
    "+",
    "/",
    "~",
    "in",
    "let",
    "for",
    "if",
    "else",
    "expect",
    "violation",
    "trap",
    "return",
    "x",
    "it",
    "mem",
    "std",
    "global",
    "outer",
    "old",
    "has",
    "all",
    "map",
    "size",
    "range",
    "push",
    "fail",
    "at",
    "null",
    "true",
    "0",
    "1",
    "1.5",
    "0x",
    "1e",
    "'é'",
    "b'\\xff'",
    "'",
    "\"\"\"",
    "r'",
    "\\",
    "'\\u12",
    "`",
    "`a`",
    "//",
    "\n",
    "\r",
    "\t",
    "é",
    "\0",
    "\u{202e}",
    "[]",
    "{}",
];

/// A 256-bit two's complement integer: its high half, then its low.
type Wide = (i128, u128);

fn widen(n: i128) -> Wide {
    (n >> 127, n as u128)
}

fn narrow(wide: Wide) -> Option<i128> {
    Some(wide.1 as i128).filter(|low| widen(*low) == wide)
}

fn add(a: Wide, b: Wide) -> Wide {
    let (low, carry) = a.1.overflowing_add(b.1);
    (a.0.wrapping_add(b.0).wrapping_add(carry.into()), low)
}

fn negate(a: Wide) -> Wide {
    add((!a.0, !a.1), widen(1))
}

/// By doubling and adding, so it shares no instruction with the evaluator.
fn multiply(a: Wide, b: i128) -> Wide {
    let step = |total, bit: u32| add(add(total, total), if b.unsigned_abs() >> bit & 1 == 1 { a } else { widen(0) });
    let product = (0..128).rev().fold(widen(0), step);
    if b < 0 { negate(product) } else { product }
}

fn computed(a: i128, operator: &str, b: i128) -> Option<i128> {
    evaluate(&format!("{a} {operator} {b}")).map(|value| match value {
        Value::Int(n) => n,
        other => panic!("{other} is not an integer"),
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_printed_value_reads_back_the_same(value in value()) {
        // The debug form tells -0.0 from 0.0, and takes a NaN for a NaN.
        prop_assert_eq!(format!("{:?}", evaluate(&value.to_string())), format!("{:?}", Some(value)));
    }

    #[test]
    fn there_is_a_reason_exactly_when_a_condition_is_not_true(text in condition()) {
        let (node, mut slots) = compile(&text).unwrap();
        let reason = Evaluator::new(&mut NoGuest, &mut slots).why_false(&node).unwrap();
        prop_assert_eq!(reason.is_none(), matches!(evaluate(&text), Some(Value::Bool(true))));
    }

    #[test]
    fn sums_and_products_are_exact_or_have_no_value(a in integer(), b in integer()) {
        prop_assert_eq!(computed(a, "+", b), narrow(add(widen(a), widen(b))));
        prop_assert_eq!(computed(a, "-", b), narrow(add(widen(a), negate(widen(b)))));
        prop_assert_eq!(computed(a, "*", b), narrow(multiply(widen(a), b)));
    }

    #[test]
    fn division_rounds_towards_zero(a in integer(), b in integer()) {
        match (computed(a, "/", b), computed(a, "%", b)) {
            (Some(quotient), Some(remainder)) => {
                prop_assert_eq!(add(multiply(widen(quotient), b), widen(remainder)), widen(a));
                prop_assert!(remainder.unsigned_abs() < b.unsigned_abs());
                prop_assert!(remainder == 0 || (remainder < 0) == (a < 0));
            }
            (None, None) => prop_assert_eq!(b, 0),
            overflowed => prop_assert_eq!((a, b, overflowed), (i128::MIN, -1, (None, Some(0)))),
        }
    }

    #[test]
    fn shifts_double_and_halve(a in integer(), count in -2..140i128) {
        let doubled = (0..count).try_fold(a, |n, _| narrow(add(widen(n), widen(n))));
        let halved = (0..count).fold(a, |n, _| n.div_euclid(2));
        prop_assert_eq!(computed(a, "<<", count), doubled.filter(|_| count >= 0));
        prop_assert_eq!(computed(a, ">>", count), Some(halved).filter(|_| count >= 0));
    }

    #[test]
    fn bitwise_operators_agree_with_addition(a in integer(), b in integer()) {
        let [and, or, xor] = ["&", "|", "^"].map(|operator| widen(computed(a, operator, b).unwrap()));
        prop_assert_eq!(add(and, or), add(widen(a), widen(b)));
        prop_assert_eq!(add(and, xor), or);
    }

    #[test]
    fn any_tokens_are_evaluated_or_refused_with_a_message(
        tokens in vec(select(TOKENS), 0..12),
        separator in select(&["", " "][..]),
    ) {
        is_accepted(&tokens.join(separator));
    }

    #[test]
    fn a_damaged_condition_is_evaluated_or_refused_with_a_message(
        mut text in condition(),
        at in any::<prop::sample::Index>(),
        token in select(TOKENS),
    ) {
        let at = at.index(text.len());
        text.replace_range(at..=at, token);
        is_accepted(&text);
    }
}

#[test]
fn nesting_is_refused_before_it_exhausts_the_stack() {
    let shapes = [
        ("(", "false", ")"),
        ("!", "false", ""),
        ("[", "1", "]"),
        ("{1: ", "1", "}"),
        ("abs(", "1", ")"),
        ("", "1", " + 1"),
        ("", "'a'", ".slice(0, 1)"),
        ("true ==> ", "false", ""),
        ("false ? true : ", "false", ""),
        ("false || (", "false", ")"),
        ("[1].all(x, ", "false", ")"),
        ("[1].map(x, ", "x", ")"),
        ("if true { ", "expect false", " }"),
        ("for i in [1] { ", "expect false", " }"),
        ("if false { } else ", "{ expect false }", ""),
    ];
    let check = move || {
        for (open, core, close) in shapes {
            let nested = |depth: usize| format!("{}{core}{}", open.repeat(depth), close.repeat(depth));
            let deepest = (1..=NESTING).rfind(|depth| is_accepted(&nested(*depth)));
            assert!(deepest > Some(NESTING / 4), "{} is accepted only {deepest:?} deep", nested(1));
            assert!(!is_accepted(&nested(20_000)), "{} has no limit", nested(1));
        }
    };
    std::thread::Builder::new().stack_size(MAIN_STACK).spawn(check).unwrap().join().unwrap();
}
