//! The suites whose tests are files: our own cases, and the published ones.

mod cases;
mod conformance;

use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    let trials = cases::trials()?.into_iter().chain(conformance::trials()?).collect();
    let conclusion = libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials);
    conformance::print_totals();
    Ok(conclusion.exit_code())
}
