//! Runs the published suites that are kept beside the checkout: CEL's cases and WebAssembly's scripts.

mod cel;
mod wast;

use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::{Arguments, Failed};

fn main() -> Result<ExitCode> {
    let Some(folder) = proviso_tests::shared().map(|shared| shared.join("conformance")) else {
        proviso_tests::skip("the conformance suites are not in ../shared/conformance");
        return Ok(ExitCode::SUCCESS);
    };
    let mut trials = cel::trials(&folder.join("cel.jsonl"))?;
    trials.extend(wast::trials(&folder.join("wast"))?);
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    wast::print_totals();
    Ok(conclusion.exit_code())
}

fn failed(error: impl std::fmt::Display) -> Failed {
    format!("{error:#}").into()
}
