//! `proviso fuzz GUEST`: a search with no spec.

use super::diagnostics;
use crate::init::{self, Audit};
use crate::plan::{Plan, Request, load};
use crate::search::Fuzzer;
use crate::terminal::printable;
use indexmap::IndexMap;
use std::io::Read;
use std::path::Path;

/// How many names one line lists.
const LISTED: usize = 8;

pub(super) fn is_guest(path: &Path) -> bool {
    let has_magic = || {
        let mut magic = [0; 4];
        path.is_file()
            && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"\0asm"
    };
    path.extension().is_some_and(|it| it == "wasm" || it == "wat") || has_magic()
}

pub(super) fn plan(guest: &Path) -> anyhow::Result<(Plan, Audit)> {
    let bare = load::plan(Some(guest), &Request::default())?;
    let audit = init::audit(&bare, guest)?;
    let request = Request { specs: std::slice::from_ref(&audit.spec), forbids_traps: true, ..Request::default() };
    Ok((load::plan_for(Ok(bare.guest), &request)?, audit))
}

/// Says what the search will do, and what it cannot.
pub(super) fn announce(audit: &Audit, plan: &Plan, fuzzer: &Fuzzer) {
    let driven: Vec<_> = fuzzer.target_names().collect();
    diagnostics::print_line(&format!(
        "driving: {}",
        if driven.is_empty() { "nothing".to_owned() } else { listed(&driven) }
    ));
    print_reasons(
        "not driving",
        audit.left_out.iter().map(|(name, why)| (name.as_str(), *why)).filter(|(name, _)| !driven.contains(name)),
    );
    let checks = plan.memory.all().iter().map(|asked| asked.check.name());
    diagnostics::print_line(&format!("checking: {}", listed(&Vec::from_iter(["traps"].into_iter().chain(checks)))));
    print_reasons("not checking", audit.refused_checks.iter().map(|(check, why)| (check.name(), why.as_str())));
}

fn print_reasons<'a>(heading: &str, reasons: impl Iterator<Item = (&'a str, &'a str)>) {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    reasons.for_each(|(name, why)| by_reason.entry(why).or_default().push(name));
    for (why, names) in by_reason {
        diagnostics::print_line(&format!("{heading}: {}, because {}", listed(&names), printable(why)));
    }
}

fn listed(names: &[&str]) -> String {
    let shown = printable(&names[..names.len().min(LISTED)].join(", ")).to_string();
    if names.len() > LISTED { format!("{shown} and {} more", names.len() - LISTED) } else { shown }
}
