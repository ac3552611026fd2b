//! `proviso eval`: the value of one expression.

use super::exit::Exit;
use super::{diagnostics, output};
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::Value;
use crate::expr::check::{Checker, GuestNames, SpecNames};
use crate::expr::eval::{Evaluator, NoGuest, Stop};

const AFTER_HELP: &str = "\
Examples:
  proviso eval '0xffffffff + 1'
  proviso eval \"hex(sha256(b'abc'))\"

Exit status:
  0  the value was printed
  1  the expression has no value
  2  it does not parse or type-check";

/// Print the value of an expression as a literal
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// An expression that needs no guest
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let (guest, spec) = (GuestNames { is_known: true, ..GuestNames::default() }, SpecNames::default());
    let mut checker = Checker::new(&guest, &spec, Default::default(), Default::default());
    let node = checker.expression(&Text::standalone("EXPR", &args.expression));
    let mut errors = Diagnostics::default();
    checker.report(&mut errors);
    errors.with(Ok(()))?;
    let failure = match Evaluator::new(&mut NoGuest, &mut vec![Value::Nothing; checker.frame.slots]).value(&node) {
        Ok(value) => return output::print(format!("{value}\n").as_bytes()).map(|()| Exit::Held),
        Err(Stop::NoValue(reason)) => reason.diagnostic(format!("this has no value: {}", reason.why), &[]),
        Err(other) => Diagnostic::new(wasmtime::Error::from(other).to_string()),
    };
    diagnostics::print(&failure);
    Ok(Exit::Failed)
}
