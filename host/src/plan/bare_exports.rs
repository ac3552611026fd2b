//! The exports that no contract is on.

use super::{Callee, Plan};
use crate::spec::Section;
use std::collections::HashSet;

/// How the names begin that toolchains and Proviso export for their own use.
const PLUMBING: [&str; 7] = ["__", "_initialize", "cabi_", "_emscripten_", "emscripten_", "proviso:", "proviso-keep:"];

impl Plan {
    pub(super) fn exports_without_contract(&self) -> Vec<String> {
        let written = self.contracts.iter().filter(|it| it.span.is_some() && it.section != Section::Imports);
        let contracted: HashSet<_> = written.map(|contract| contract.function).collect();
        // A woven clause knows its function only by name, after that of its spec.
        let woven: HashSet<_> = (self.assertions.iter().filter(|it| it.clause.is_some()).map(|it| &it.location))
            .map(|at| at.function.strip_prefix(&format!("{}/", at.class)).unwrap_or(&at.function))
            .collect();
        let is_bare = |callee: &&Callee| {
            callee.export.as_deref().is_some_and(|export| {
                !contracted.contains(&callee.function)
                    && !woven.contains(export)
                    && !woven.contains(callee.name.as_str())
                    && !PLUMBING.iter().any(|start| export.starts_with(start))
            })
        };
        self.callees.iter().filter(is_bare).map(|callee| callee.name.clone()).collect()
    }
}
