//! `proviso mutate`: how many planted faults a spec notices.

use super::exit::Exit;
use super::files::InputFiles;
use super::results::Results;
use super::test::parse_shard;
use super::{diagnostics, output};
use crate::diagnostic::Diagnostic;
use crate::gate::{GateOptions, Progress, Shard};
use crate::guest::Guest;
use crate::limits;
use crate::mutate::{ChangedLines, Filter, Mutant, Rendering, Score, Trials, find_mutants, plant};
use crate::plan::{Plan, load};
use crate::run::{Engines, Sandbox};
use crate::verdict::{Baseline, Recorder};
use crate::weave::Probing;
use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

const AFTER_HELP: &str = "\
Examples:
  proviso mutate specs/max.toml
  proviso mutate parser.toml --only 'parse_*' --html mutants.html
  git diff main | proviso mutate parser.toml --in-diff /dev/stdin --min-score 80

Exit status:
  0  the score is at least --min-score, or none is given
  1  it is below
  2  the command line, the spec or the guest is unusable, or the gate fails with no mutant";

/// Plant small faults in the guest, one at a time, and list those that the spec does not notice
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The spec whose scenarios are run
    spec: PathBuf,

    /// Use this guest instead of the one that the spec names
    #[arg(long, value_name = "FILE")]
    guest: Option<PathBuf>,

    /// Fail if less than this percentage of the mutants is caught
    #[arg(long, value_name = "N", value_parser = parse_percent)]
    min_score: Option<f64>,

    /// Mutate only the functions and files of these names or patterns
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,

    /// Mutate only the lines that this unified diff changes
    #[arg(long, value_name = "FILE")]
    in_diff: Option<PathBuf>,

    /// Run only the Kth of N shares of the mutants
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    shard: Option<Shard>,

    /// Write a page with every mutant to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write the JSON of mutation-testing-elements to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Make the guest's clocks and randomness, and generated inputs, follow this number
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// How many mutants run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|it| (0.0..=100.0).contains(it))
        .ok_or("write a number from 0 to 100")
}

struct Failures;

impl Progress for Failures {
    fn tell(&self, diagnostic: &Diagnostic) {
        diagnostics::print(diagnostic);
    }
}

pub(super) fn run(args: Args, results: &Results) -> Result<Exit> {
    let (plan, mut inputs) = (args.plan()?, InputFiles::default());
    let guest = plan.guest.name().to_owned();
    ensure!(
        matches!(*plan.guest, Guest::Module(_)),
        "`mutate` plants faults in a core module, and {guest} is a component"
    );
    ensure!(plan.guest.woven().is_none(), "{guest} is woven, so its own checks would be mutated too: use the original");
    ensure!(
        plan.limits.fuel.is_none(),
        "`mutate` cannot be used with a fuel limit, since the mutants would use the fuel"
    );
    ensure!(
        !plan.wasi.lets_write(),
        "`mutate` cannot be used with a folder that may be written, since a mutant could ruin it"
    );
    inputs.add_plan(&plan);
    inputs.files.extend(args.in_diff.clone());
    results.claim_reports(&Vec::from_iter(args.html.iter().chain(&args.json).map(PathBuf::as_path)), inputs)?;

    let mutants = find_mutants(&plan, &args.filter()?)?;
    ensure!(!mutants.is_empty() || args.in_diff.is_some(), "{guest} has no code of its own to mutate");
    if mutants.iter().any(|mutant| mutant.source.is_none() && mutant.function.starts_with("<function ")) {
        diagnostics::warn(&format!("{guest} has functions with no name, which may be a library's; build it with `-g`"));
    }
    let Shard { index, count } = args.shard.unwrap_or(Shard { index: 0, count: 1 });
    let score = args.score(plan, mutants.into_iter().skip(index).step_by(count).collect())?;

    let rendering = Rendering::new(&score, &guest);
    output::print(rendering.text().as_bytes())?;
    args.html.iter().try_for_each(|path| results.write_report(path, &rendering.page()))?;
    args.json.iter().try_for_each(|path| results.write_report(path, &format!("{}\n", rendering.json())))?;
    // With only traps and hangs, the spec has earned nothing.
    let percent = score.percent().unwrap_or(if score.mutants.is_empty() { 100.0 } else { 0.0 });
    let Some(least) = args.min_score.filter(|least| percent < *least) else { return Ok(Exit::Held) };
    diagnostics::print(&Diagnostic::new(format!("the score is below the minimum of {least}%")));
    Ok(Exit::Failed)
}

impl Args {
    fn plan(&self) -> Result<Plan> {
        ensure!(!self.spec.is_dir(), "`mutate` takes one spec, and {} is a folder", self.spec.display());
        Ok(load::plan_each(std::slice::from_ref(&self.spec), self.guest.as_deref())?.remove(0).1)
    }

    fn filter(&self) -> Result<Filter> {
        let read = |path: &PathBuf| {
            // A diff has the lines of any file, in any encoding.
            let parse = || ChangedLines::parse(&String::from_utf8_lossy(&limits::read(path, limits::SOURCE_BYTES)?));
            parse().with_context(|| format!("cannot read the diff {}", path.display()))
        };
        Ok(Filter { only: self.only.clone(), changed: self.in_diff.as_ref().map(read).transpose()? })
    }

    fn score(&self, plan: Plan, mutants: Vec<Mutant>) -> Result<Score> {
        let (engines, threads) = (&mut Engines::new(true, true), self.jobs.map(usize::from));
        let (specs, probing) = (vec![self.spec.clone()], Probing { guides_search: false, counts_blocks: true });
        let options = GateOptions {
            specs,
            guest: self.guest.clone(),
            seed: self.seed,
            threads,
            probing,
            ..GateOptions::default()
        };
        let mut gate = options.plan()?.run(engines, &Recorder::new(), &Baseline::default(), &Failures)?;
        ensure!(gate.report.passed(), "the gate fails with no mutant, so it would catch every one: see `proviso test`");
        if mutants.is_empty() {
            return Ok(Score { mutants: Vec::new(), idle_clauses: Vec::new() });
        }

        let (counted, mut mutated) = (gate.sandboxes.remove(0), self.plan()?);
        plant(&mut mutated, &mutants);
        let mut sandbox = |plan| Sandbox::new(engines, plan, counted.limits, counted.seed, Probing::default());
        let mut plain = sandbox(plan)?;
        plain.rival = Some(Arc::new(sandbox(mutated)?));
        let threads = threads.unwrap_or(counted.default_threads());
        let trials = Trials::prepare(counted, Arc::new(plain))?;

        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} mutants, {elapsed}")?;
        let bar = ProgressBar::new(mutants.len() as u64).with_style(style);
        let score = trials.run(mutants, threads, &|| bar.inc(1));
        bar.finish_and_clear();
        score
    }
}
