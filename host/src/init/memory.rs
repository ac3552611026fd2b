//! Turns on the memory checks that a guest allows.

use super::draft::comment;
use super::starter::string;
use crate::guest::Guest;
use crate::plan::{self, Plan, Request};
use crate::spec::Document;
use indexmap::IndexMap;
use std::sync::Arc;

const HEADING: &str = "\n[memory]\n";

/// The allocator may be known only from the rest of the spec, so this is added last.
pub(super) fn with_checks(mut spec: String, bare: &Plan) -> String {
    if !matches!(&*bare.guest, Guest::Module(module) if module.address_type.is_some()) {
        return spec;
    }
    let specs = [Arc::new(Document::parse("starter", &spec))];
    let plan = plan::build(Ok(bare.guest.clone()), &Request { specs: &specs, ..Request::default() });
    let (mut allowed, mut refused) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
    for (check, obstacle) in plan.as_ref().unwrap_or(bare).possible_memory_checks() {
        match obstacle {
            Some(why) => refused.entry(why).or_default().push(format!("`{}`", check.name())),
            None => allowed.push(string(check.name())),
        }
    }
    // Neither a stack nor a heap, as in a module that was written by hand.
    if allowed.is_empty() {
        return spec;
    }
    let mut lines = format!("checks = [{}]\n", allowed.join(", "));
    for (why, checks) in refused {
        lines += &(comment(&format!("Not {}, because {why}.", checks.join(", "))) + "\n");
    }
    // The table ends at a blank line, and so do the keys that come before any table.
    let end_from = |start: usize| spec[start..].find("\n\n").map_or(spec.len(), |at| start + at + 1);
    match spec.find(HEADING) {
        Some(start) => spec.insert_str(end_from(start + 1), &lines),
        None => spec.insert_str(
            spec.find("\n[").map_or(end_from(0), |table| spec[..=table].rfind("\n\n").unwrap_or(table) + 1),
            &format!("{HEADING}{lines}"),
        ),
    }
    spec
}
