//! The flags that every command that runs a guest takes.

use super::coverage::CoverageArgs;
use super::diagnostics;
use super::files::InputFiles;
use super::gate::Reporter;
use super::results::Results;
use crate::catalog;
use crate::run::Engines;
use crate::spec::Limits;
use crate::units;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub(super) struct RunOptions {
    /// Write the event log to this file, replacing it
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,

    #[command(flatten)]
    pub coverage: CoverageArgs,

    /// Make the guest's clocks and randomness follow this number
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// Stop a run or a scenario after this long: a number with ms, s or m
    #[arg(long, value_name = "T", value_parser = units::parse_duration)]
    timeout: Option<Duration>,

    /// Stop when the guest grows past this: bytes, or a number with KiB, MiB or GiB [default: 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_memory: Option<u64>,

    /// Stop after about this many instructions
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,

    /// Evaluate every clause on the host, compiling none
    #[arg(long)]
    pub interpret: bool,

    /// Neither read nor write wasmtime's cache of compiled modules
    #[arg(long)]
    no_cache: bool,
}

impl RunOptions {
    /// Those that the command line sets.
    pub(super) fn limits(&self) -> Limits {
        Limits { timeout: self.timeout, memory: self.max_memory, fuel: self.fuel }
    }

    pub(super) fn engines(&self) -> Engines {
        Engines::new(!self.no_cache, !self.interpret)
    }

    /// Opens the logs, once it is known that no result would replace an input.
    pub(super) fn claim(
        &self,
        results: &Results,
        mut inputs: InputFiles,
        gate: Option<&Reporter>,
    ) -> anyhow::Result<()> {
        inputs.files.extend(gate.and_then(Reporter::baseline_file));
        let mut reports = gate.map(Reporter::outputs).unwrap_or_default();
        reports.extend(self.coverage.output());
        results.claim(self.events.as_deref(), &reports, inputs)?;
        let listed = diagnostics::warn_of_skipped(catalog::assertions()?)?;
        Ok(listed
            .iter()
            .filter(|entry| entry.assertion.is_some())
            .try_for_each(|entry| results.recorder.list(entry))?)
    }
}
