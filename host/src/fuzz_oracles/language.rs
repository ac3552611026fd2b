//! The parsers of expressions, steps and signatures, and all that follows them.

use super::{assert_is_plain, assert_valid};
use crate::abi::TypeScope;
use crate::diagnostic::{Diagnostic, Text};
use crate::expr::check::{Checker, GuestNames, SpecNames};
use crate::expr::eval::{Evaluator, Host, Machine, Stop};
use crate::expr::{Type, Value};
use crate::guest::Guest;
use crate::limits::{Limit, LimitReached};
use crate::plan::{self, Request};
use crate::spec::Document;
use crate::weave::{Linkage, Mode, weave};
use std::cell::Cell;
use std::sync::{Arc, LazyLock};

/// A memory and nothing else. It ends a loop after a number of turns, so that a run is the same each time.
struct OnlyMemory {
    memory: [u8; 64],
    patience: Cell<u32>,
}

impl Machine for OnlyMemory {
    fn memory(&mut self) -> &mut [u8] {
        &mut self.memory
    }

    fn host(&self) -> &dyn Host {
        self
    }
}

impl Host for OnlyMemory {
    fn check_deadline(&self) -> Result<(), LimitReached> {
        let left = self.patience.get().checked_sub(1).ok_or(LimitReached(Limit::Time, "too many turns".to_owned()))?;
        self.patience.set(left);
        Ok(())
    }
}

fn is_shown(errors: impl IntoIterator<Item = Diagnostic>) {
    errors.into_iter().take(8).for_each(|error| assert_is_plain(&error.render(false)));
}

fn show_stop(stop: Stop) {
    match stop {
        Stop::NoValue(reason) => is_shown([reason.step_failure()]),
        Stop::Failed(error) | Stop::Aborted(error) => is_shown([*error]),
        _ => {}
    }
}

/// `None` if the text is refused.
fn check_and_run<Tree, T>(
    text: &str,
    check: impl FnOnce(&mut Checker, &Arc<Text>) -> Tree,
    run: impl FnOnce(&mut Evaluator, &Tree) -> Result<T, Stop>,
) -> Option<Result<T, ()>> {
    let (guest, spec) =
        (GuestNames { is_known: true, has_memory: true, ..GuestNames::default() }, SpecNames::default());
    let mut checker = Checker::new(&guest, &spec, Default::default(), Default::default());
    let tree = check(&mut checker, &Text::standalone("input", text));
    if !checker.errors.is_empty() {
        is_shown(checker.errors);
        return None;
    }
    let mut machine = OnlyMemory { memory: std::array::from_fn(|at| 3 * at as u8), patience: Cell::new(2) };
    let mut slots = vec![Value::Nothing; checker.frame.slots];
    Some(run(&mut Evaluator::new(&mut machine, &mut slots), &tree).map_err(show_stop))
}

fn evaluate(text: &str) -> Option<Result<Value, ()>> {
    check_and_run(
        text,
        |checker, text| checker.expression(text),
        |evaluator, node| {
            let value = evaluator.value(node)?;
            if node.ty == Type::Bool {
                let reason = evaluator.why_false(node)?;
                assert_eq!(reason.is_none(), value.equals(&Value::Bool(true)), "there is a reason just for a false");
                is_shown(reason.map(|reason| reason.step_failure()));
            }
            Ok(value)
        },
    )
}

/// A value's literal gives that value again.
pub fn expression(data: &[u8]) -> bool {
    let Some(outcome) = evaluate(&String::from_utf8_lossy(data)) else { return false };
    if let Some(literal) = outcome.ok().and_then(|value| value.literal_for_event()) {
        assert_is_plain(&literal);
        let again = evaluate(&literal).and_then(Result::ok).map(|value| value.to_string());
        assert_eq!(again, Some(literal));
    }
    true
}

/// Steps are refused or run.
pub fn steps(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(data);
    check_and_run(&text, |checker, text| checker.steps(text), |evaluator, steps| evaluator.steps(steps)).is_some()
}

/// A signature reads back as it is written.
pub fn signature(data: &[u8]) -> bool {
    let parse = |text: &str| {
        TypeScope::new([].into_iter(), None, 4)
            .parse_signature(&Text::standalone("input", text), true)
            .map(|parsed| parsed.to_string())
    };
    let Ok(written) = parse(&String::from_utf8_lossy(data)).map_err(|error| is_shown([error])) else { return false };
    assert_eq!(parse(&written).ok(), Some(written));
    true
}

const GUEST: &str = r#"(module
    (import "env" "log" (func $log (param $at i32) (param $length i32)))
    (memory (export "memory") 1)
    (global (export "g") (mut i64) (i64.const 0))
    (func $inner (param $x f64) (param $y f32) (result f64) (local.get $x))
    (func (export "f") (param $a i32) (param $b i32) (param $c i64) (result i32) (local.get $a))
    (func (export "two") (param $v v128) (param $r externref) (result i32 i64) (i32.const 0) (i64.const 0))
    (func (export "malloc") (param $size i32) (result i32) (i32.const 16))
    (func (export "free") (param $p i32)))"#;

/// A spec is refused, or it can be woven in every way into a module that is valid.
pub fn spec(data: &[u8]) -> bool {
    static READ: LazyLock<Arc<Guest>> =
        LazyLock::new(|| Arc::new(Guest::read("guest", GUEST.as_bytes()).expect("the guest is valid")));
    let specs = &[Arc::new(Document::parse("input", &String::from_utf8_lossy(data)))];
    let Ok(plan) = plan::build(Ok(READ.clone()), &Request { specs, ..Request::default() }).map_err(is_shown) else {
        return false;
    };
    for mode in [Mode::Standalone, Mode::Hosted { linkage: Linkage::Alone, compiles: true }] {
        assert_valid(&weave(&plan, mode).expect("a plan can be woven").bytes);
    }
    true
}
