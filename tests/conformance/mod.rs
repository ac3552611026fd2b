//! Runs the published suites that are kept beside the checkout: CEL's cases and WebAssembly's scripts.

mod cel;
mod wast;

pub(crate) use wast::print_totals;

use anyhow::Result;
use libtest_mimic::{Failed, Trial};

pub(crate) fn trials() -> Result<Vec<Trial>> {
    let Some(folder) = proviso_tests::shared().map(|shared| shared.join("conformance")) else {
        proviso_tests::skip("the conformance suites are not in ../shared/conformance");
        return Ok(Vec::new());
    };
    let mut trials = cel::trials(&folder.join("cel.jsonl"))?;
    trials.extend(wast::trials(&folder.join("wast"))?);
    Ok(trials)
}

fn failed(error: impl std::fmt::Display) -> Failed {
    format!("{error:#}").into()
}
