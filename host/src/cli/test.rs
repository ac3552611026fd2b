//! `proviso test`: the CI contract run.

use super::diagnostics;
use super::exit::Exit;
use super::files::InputFiles;
use super::gate::GateArgs;
use super::options::RunOptions;
use super::results::Results;
use crate::diagnostic::Diagnostic;
use crate::gate::{FinishedGate, GateOptions, Progress, Shard};
use indicatif::{ProgressBar, ProgressStyle};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

const AFTER_HELP: &str = "\
Examples:
  proviso test specs
  proviso test specs/max.toml --guest build/max.wasm --junit junit.xml
  proviso test specs --shard 1/3 --events shard1.jsonl

Exit status:
  0  all held
  1  a property failed, was dropped or was never met, a scenario failed, or nothing was checked
  2  the command line, a spec, a guest or the baseline is unusable, and nothing ran";

/// Run every scenario on a fresh instance, then give a verdict for every property
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// Specs, or folders to search for .toml files
    #[arg(value_name = "SPEC_OR_DIR", required = true)]
    specs: Vec<PathBuf>,

    /// Use this guest instead of the one that a spec names
    #[arg(long, value_name = "FILE")]
    guest: Option<PathBuf>,

    /// Make the same calls of this other build, and fail where the two differ
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,

    /// Run only the scenarios of this name; implies --partial
    #[arg(long, value_name = "NAME")]
    scenario: Vec<String>,

    /// Run only the Kth of N shares of the scenarios; implies --partial
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    shard: Option<Shard>,

    /// Leave what was never hit to a later `proviso report`
    #[arg(long)]
    partial: bool,

    /// How many scenarios run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    options: RunOptions,

    #[command(flatten)]
    gate: GateArgs,
}

pub(super) fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(k, n)| k.parse::<usize>().ok().zip(n.parse().ok()));
    match numbers {
        Some((k, count)) if (1..=count).contains(&k) => Ok(Shard { index: k - 1, count }),
        _ => Err("write K/N, with K from 1 to N"),
    }
}

pub(super) fn run(args: Args, results: &Results) -> anyhow::Result<Exit> {
    let options = GateOptions {
        specs: args.specs,
        guest: args.guest,
        against: args.against,
        scenarios: args.scenario,
        shard: args.shard,
        is_partial: args.partial,
        threads: args.jobs.map(usize::from),
        seed: args.options.seed,
        limits: args.options.limits(),
        probing: args.options.coverage.probing(),
    };
    let (planned, reporter) = (options.plan(), args.gate.prepare());
    if let (Err(_), Err(error)) = (&planned, &reporter) {
        diagnostics::print_error(error);
    }
    let (planned, mut reporter) = (planned?, reporter?);
    let mut inputs = InputFiles::default();
    inputs.files.extend(options.against.clone());
    planned.plans.iter().for_each(|(_, plan)| inputs.add_plan(plan));
    let plans = planned.plans.iter().map(|(_, plan)| plan);
    let counting = args.options.coverage.prepare(plans, options.limits, &mut inputs)?;
    args.options.claim(results, inputs, Some(&reporter))?;

    let bar = Bar(OnceLock::new(), ProgressStyle::with_template("{bar:30} {pos}/{len} scenarios, {elapsed}")?);
    let ran = planned.run(&mut args.options.engines(), &results.recorder, &reporter.baseline, &bar);
    bar.0.get().map(ProgressBar::finish_and_clear);
    let FinishedGate { report, are_linked, sandboxes } = ran?;
    let finished = results.recorder.finish();
    reporter.coverage = counting.collect(&sandboxes);
    let covered = counting.write(&reporter.coverage, results);
    let exit = reporter.write(&report, results)?;
    covered?;
    finished?;
    Ok(if are_linked { exit } else { Exit::Unusable })
}

struct Bar(OnceLock<ProgressBar>, ProgressStyle);

impl Progress for Bar {
    fn scenarios_begin(&self, count: usize) {
        let bar = self.0.get_or_init(|| ProgressBar::new(count as u64).with_style(self.1.clone()));
        bar.enable_steady_tick(Duration::from_millis(250));
    }

    fn scenario_ended(&self) {
        self.0.get().inspect(|bar| bar.inc(1));
    }

    fn tell(&self, diagnostic: &Diagnostic) {
        match self.0.get() {
            Some(bar) => bar.suspend(|| diagnostics::print(diagnostic)),
            None => diagnostics::print(diagnostic),
        }
    }
}
