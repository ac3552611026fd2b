//! `proviso report`: one verdict from the logs of many runs.

use super::events::warn_of_skipped;
use super::exit::Exit;
use super::gate::GateArgs;
use crate::catalog::{self, LogReader};
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso report shard-*.jsonl --baseline catalog.jsonl
  proviso report run.jsonl --junit junit.xml --html report.html

Exit status:
  0  all held
  1  a property failed, was dropped or was never met; a scenario failed; a run died; or nothing was checked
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

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let gate = args.gate.prepare()?;
    let inputs = args.logs.iter().chain(&args.catalog).cloned().chain(gate.baseline_file());
    super::output::keep_apart(gate.outputs(), inputs)?;
    if let Some(log) = args.logs.iter().find(|log| args.logs.len() > 1 && gate.is_baseline(log)) {
        anyhow::bail!("{} is the baseline, and as a log it would hide what was dropped", log.display());
    }
    let mut reader = LogReader::default();
    for path in args.catalog.iter().filter(|path| !gate.is_baseline(path)) {
        let assertions = warn_of_skipped(catalog::load(path)?)?;
        if assertions.is_empty() {
            super::diagnostics::warn(&format!("{}: the catalog declares nothing", path.display()));
        }
        reader.declare(&assertions).map_err(|error| error.at(path.display()))?;
    }
    args.logs.iter().try_for_each(|log| reader.read(log))?;
    gate.conclude(reader.into_verdict(), false)
}
