//! `--coverage`: what is refused before a guest runs, and what is written after.

use super::diagnostics;
use super::files::InputFiles;
use super::results::Results;
use crate::coverage::{Coverage, LineTable, lcov};
use crate::plan::Plan;
use crate::run::Sandbox;
use crate::spec::Limits;
use crate::weave::Probing;
use anyhow::ensure;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(clap::Args)]
pub(super) struct CoverageArgs {
    /// Write the lines, branches and functions that ran to this file, as LCOV
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,

    /// Keep standard libraries in the coverage
    #[arg(long, requires = "coverage")]
    coverage_std: bool,
}

/// Does nothing without `--coverage`.
pub(super) struct Counting {
    path: Option<PathBuf>,
    /// For each plan, one for each module of its guest.
    tables: Vec<Vec<LineTable>>,
}

impl CoverageArgs {
    pub(super) fn output(&self) -> Option<&Path> {
        self.coverage.as_deref()
    }

    pub(super) fn probing(&self) -> Probing {
        Probing { guides_search: false, counts_blocks: self.coverage.is_some() }
    }

    /// Reads each guest's lines. `limits` are those of the command line.
    pub(super) fn prepare<'p>(
        &self,
        plans: impl IntoIterator<Item = &'p Plan>,
        limits: Limits,
        inputs: &mut InputFiles,
    ) -> anyhow::Result<Counting> {
        let mut tables = Vec::new();
        for plan in plans.into_iter().filter(|_| self.coverage.is_some()) {
            let name = plan.guest.name();
            ensure!(
                limits.or(plan.limits).fuel.is_none(),
                "`--coverage` cannot be used with a fuel limit, since counting would use the fuel of {name}"
            );
            let own = plan.guest.modules().into_iter().map(|module| LineTable::read(module, self.coverage_std));
            let own = own.collect::<anyhow::Result<Vec<_>>>()?;
            if own.iter().all(LineTable::is_empty) {
                diagnostics::warn(&format!(
                    "{name} has no lines of its own in DWARF or in a source map beside it, so its coverage is by function"
                ));
            }
            inputs.files.extend(own.iter().filter_map(|table| table.source_map.clone()));
            tables.push(own);
        }
        Ok(Counting { path: self.coverage.clone(), tables })
    }
}

impl Counting {
    /// `sandboxes` are in the order of the plans.
    pub(super) fn collect(&self, sandboxes: &[Arc<Sandbox>]) -> Coverage {
        let mut coverage = Coverage::default();
        for (tables, sandbox) in self.tables.iter().zip(sandboxes) {
            let Some(totals) = &sandbox.totals else { continue };
            let (modules, counts) = (sandbox.plan().guest.modules(), totals.counts());
            for ((module, table), probes) in modules.into_iter().zip(tables).zip(&totals.probes.modules) {
                coverage.add(module, table, probes, &counts);
            }
        }
        coverage
    }

    pub(super) fn write(&self, coverage: &Coverage, results: &Results) -> anyhow::Result<()> {
        self.path.as_deref().map_or(Ok(()), |path| results.write_report(path, &lcov::render(coverage)))
    }
}
