//! What a plan holds for the search: `[fuzz]`, and the contract of a harness for libFuzzer.

use super::{Contract, Script};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::guest::module::HARNESS;
use crate::spec::{Document, Search, Section};
use std::sync::Arc;

/// With no allocator, an input gets new pages, and ends where they do so that a read past it traps.
const NEW_PAGES: &str = "(mem.grow(size / 65536 + 1) + size / 65536 + 1) * 65536 - size";

/// Unless a spec has a contract for the harness.
pub(super) fn harness_document(guest: Option<&Guest>, specs: &[Arc<Document>]) -> Option<Document> {
    let Guest::Module(module) = guest? else { return None };
    let mut names = specs.iter().flat_map(|spec| &spec.contracts).filter(|it| it.section == Section::Functions);
    let is_written =
        names.any(|it| wildmatch::WildMatch::new(&it.alias_of.as_ref().unwrap_or(&it.name).value).matches(HARNESS));
    if specs.is_empty() || is_written || !module.is_harness() {
        return None;
    }
    let has = |name: &str| module.exported_function(name).is_some();
    let mut text = String::new();
    if has("LLVMFuzzerInitialize") {
        text += "setup = 'LLVMFuzzerInitialize(0, 0)'\n";
    }
    if specs.iter().all(|spec| spec.alloc.is_none() && spec.toolchain.is_none()) {
        text += &match ["wasmfuzz_", ""].into_iter().find(|prefix| has(&format!("{prefix}malloc"))) {
            Some(prefix) if has(&format!("{prefix}free")) => {
                format!("memory = {{ alloc = '{prefix}malloc(size)', free = '{prefix}free(ptr)' }}\n")
            }
            Some(prefix) => format!("memory.alloc = '{prefix}malloc(size)'\n"),
            None => format!("memory.alloc = '{NEW_PAGES}'\n"),
        };
    }
    let result = if module.function(module.exported_function(HARNESS)?).results.is_empty() { "" } else { " -> s32" };
    text += &format!("[functions.{HARNESS}]\nsignature = '(data: bytes){result}'\nraises = []\noptional = true\n");
    Some(Document::parse("libFuzzer", &text))
}

/// Only the commands that take one spec for a guest use it, so it is the first spec's.
pub(super) fn settings(
    specs: &[Arc<Document>],
    contracts: &[Contract],
    script: &Script,
    errors: &mut Diagnostics,
) -> Search {
    let search = specs.first().map(|spec| spec.search.clone()).unwrap_or_default();
    let called = contracts.iter().filter(|contract| contract.callee.is_some()).map(|contract| &contract.label);
    let names: Vec<_> = called.chain(script.scenarios.iter().map(|scenario| &scenario.id.name)).collect();
    for skipped in &search.skipped {
        let alone = Search { skipped: vec![skipped.clone()], ..Search::default() };
        if !names.iter().any(|name| alone.skips(name)) {
            let message = format!("no function with a contract, and no scenario, is named `{}`", skipped.value);
            errors.push(Diagnostic::at(&skipped.place, message).suggest(&skipped.value, &names));
        }
    }
    search
}
