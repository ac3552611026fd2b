//! What must hold of any input. The targets in `fuzz/` call these, and a short seeded run of each is a test.
//!
//! Each gives whether the input was accepted, so that a test can tell a run that got nowhere.

mod language;
mod records;
mod rewriter;
#[cfg(test)]
mod seeded;

pub use language::{expression, signature, spec, steps};
pub use records::{log, record};
pub use rewriter::rewriter;

/// Newlines apart, nothing that is shown may steer a terminal.
fn assert_is_plain(shown: &str) {
    assert!(!shown.contains(|c| c != '\n' && crate::terminal::is_invisible(c)), "{shown:?}");
}

fn assert_valid(wasm: &[u8]) {
    let validated = wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::WASM3).validate_all(wasm);
    validated.map(drop).expect("a woven module is valid");
}
