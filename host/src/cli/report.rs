//! `proviso report`: one verdict from the logs of many runs.

use super::diagnostics;
use super::exit::Exit;
use super::files::{self, InputFiles};
use super::gate::GateArgs;
use super::results::Results;
use crate::catalog::{self};
use crate::report::Extent;
use crate::verdict::LogReader;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso report shard-*.jsonl --baseline catalog.jsonl
  proviso report run.jsonl --junit junit.xml --html report.html

Exit status:
  0  all held
  1  a property failed, was dropped or was never met; a scenario failed or never ran; a run died or was refused;
     or nothing was checked
  2  a log or the baseline is unusable, or a report could not be written";

/// Give one verdict from the event logs of any number of runs
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// Event logs, written by Proviso or by an Antithesis SDK
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,

    /// Also judge the properties of this catalog, which the logs may never mention
    #[arg(long, value_name = "FILE")]
    catalog: Vec<PathBuf>,

    #[command(flatten)]
    gate: GateArgs,
}

pub(super) fn run(args: Args, results: &Results) -> anyhow::Result<Exit> {
    let gate = args.gate.prepare()?;
    let catalogs = args.catalog.iter().filter_map(|path| catalog::catalog_file(path).ok());
    let files = args.logs.iter().cloned().chain(catalogs).chain(gate.baseline_file()).collect();
    results.claim_reports(&gate.outputs(), InputFiles { files, ..InputFiles::default() })?;
    let is_baseline = |log: &&PathBuf| gate.baseline_file().is_some_and(|it| files::is_same_file(&it, log));
    if let Some(log) = args.logs.iter().find(is_baseline).filter(|_| args.logs.len() > 1) {
        anyhow::bail!("{} is the baseline, and as a log it would hide what was dropped", log.display());
    }
    let mut reader = LogReader::default();
    for path in &args.catalog {
        let entries = diagnostics::warn_of_skipped(catalog::load(path)?)?;
        if entries.is_empty() {
            diagnostics::warn(&format!("{}: the catalog declares nothing", path.display()));
        }
        reader.list(&entries).map_err(|error| error.at(path.display()))?;
    }
    args.logs.iter().try_for_each(|log| reader.read(log))?;
    gate.conclude(reader.into_verdict(), Extent::Whole, results)
}
