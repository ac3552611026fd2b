//! `proviso fuzz`: inputs generated from the contracts.

use super::exit::Exit;
use super::files::InputFiles;
use super::gate::GateArgs;
use super::options::RunOptions;
use super::results::Results;
use super::{diagnostics, output};
use crate::diagnostic::{Diagnostic, Diagnostics, counted};
use crate::plan::{Plan, Request, load};
use crate::report::Extent;
use crate::run::replay::Command;
use crate::run::{self, DEFAULT_TIMEOUT, Sandbox};
use crate::runtime::Random;
use crate::search::{Budget, Finding, Fuzzer, Progress, Summary};
use crate::spec::Limits;
use crate::terminal::printable;
use crate::units;
use crate::verdict::RunRecorder;
use crate::weave::Probing;
use anyhow::Context;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const DEFAULT_CASES: u64 = 100_000;
const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// The status of a process that SIGINT ended.
const INTERRUPTED: i32 = 130;

const AFTER_HELP: &str = "\
With neither --cases nor --time, it ends after 100,000 cases or 60 s. Ctrl-C ends it with a report.

Examples:
  proviso fuzz specs/max.toml --guest specs/max_buggy.wat
  proviso fuzz specs/bank.toml --time 5m --events fuzz.jsonl
  proviso fuzz specs/adder.toml --only add --cases 1000 --seed 7

Exit status:
  0  all held
  1  a property or a scenario failed, no input met a precondition, or nothing could be driven
  2  the command line, the spec or the guest is unusable, and nothing ran";

/// Generate inputs from the contracts, and shrink what fails to a scenario
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The spec whose functions, and scenarios with `given`, are driven
    spec: PathBuf,

    /// Use this guest instead of the one that the spec names
    #[arg(long, value_name = "FILE")]
    guest: Option<PathBuf>,

    /// Stop after this many cases, each a call or a run of a scenario
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroU64>,

    /// Stop after this long: a number with ms, s or m
    #[arg(long, value_name = "T", value_parser = units::parse_duration)]
    time: Option<Duration>,

    /// Drive only the functions and scenarios of these names
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,

    /// Start from the inputs in this folder, and add those that reach more of the guest
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,

    /// Append the scenario of each failure to the spec
    #[arg(long)]
    save: bool,

    /// How many threads search [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    options: RunOptions,

    #[command(flatten)]
    gate: GateArgs,
}

pub(super) fn run(args: Args, results: &Results) -> anyhow::Result<Exit> {
    let (plan, mut gate) = (args.plan()?, args.gate.prepare()?);
    diagnostics::print_all(&plan.warnings);
    let seed = args.options.seed.unwrap_or_else(|| Random::fresh_seed() >> 32);
    let limits =
        args.options.limits().or(plan.limits).or(Limits { timeout: Some(DEFAULT_TIMEOUT), ..Limits::default() });
    let mut inputs = InputFiles::default();
    inputs.add_plan(&plan);
    let counting = args.options.coverage.prepare([&plan], limits, &mut inputs)?;
    args.options.claim(results, inputs, Some(&gate))?;
    let recorder = plan.begin(&results.recorder, false)?;
    // Probes would use the guest's fuel, and so could change the verdict.
    let probing = Probing { guides_search: limits.fuel.is_none(), ..args.options.coverage.probing() };
    let sandbox = Arc::new(Sandbox::new(&mut args.options.engines(), plan, limits, Some(seed), probing)?);
    let (replay, interrupted) = (args.replay(seed), Arc::new(AtomicBool::new(false)));
    let (fuzzer, remarks) = Fuzzer::new(sandbox.clone(), &args.only, replay.clone(), interrupted.clone());
    let mut notices = Diagnostics::default();
    notices.extend(remarks);
    diagnostics::print_all(&notices.clone().with(Ok(notices))?);
    let mut corpus = args.corpus.as_deref().map(|folder| fuzzer.open_corpus(folder)).transpose()?;
    for name in fuzzer.unstored_targets().filter(|_| corpus.is_some()) {
        diagnostics::print(
            &Diagnostic::new(format!(
                "the corpus cannot hold inputs of `{name}`, which takes more than bytes or a string"
            ))
            .warning(),
        );
    }
    // A second Ctrl-C does not wait for the report.
    signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED, interrupted.clone())?;
    signal_hook::flag::register(SIGINT, interrupted.clone())?;

    let style = ProgressStyle::with_template("{spinner} {human_pos} cases, {elapsed}{msg}")?;
    let progress = ProgressBar::new_spinner().with_style(style);
    progress.enable_steady_tick(Duration::from_millis(250));
    let started = Instant::now();
    let show = |now: Progress| {
        progress.set_position(now.cases);
        let failures = (now.failures > 0).then(|| counted(now.failures, "failure"));
        let parts = [rate(now.cases, started.elapsed())].into_iter().chain(edges(now)).chain(failures);
        progress.set_message(parts.map(|part| format!(", {part}")).collect::<String>());
    };
    let summary = fuzzer.search(seed, args.budget(&sandbox), &recorder, corpus.as_mut(), &show)?;
    progress.finish_and_clear();

    summary.warnings.iter().for_each(diagnostics::print);
    let shown = summary.findings.iter().try_for_each(|finding| args.show(finding, &replay));
    record(&summary, &recorder, &replay);
    let saved = if args.save { args.save_scenarios(&summary) } else { Ok(()) };
    let written = sandbox.plan().script.scenarios.iter().filter(|scenario| scenario.given.is_none()).count();
    if written > 0 && args.only.is_empty() {
        diagnostics::print_line(&format!(
            "left out: {} with no `given`, for `proviso test` to run",
            counted(written, "scenario")
        ));
    }
    print_totals(&summary, seed, started.elapsed(), interrupted.load(Relaxed));
    let finished = results.recorder.finish();
    gate.coverage = counting.collect(&[sandbox]);
    let covered = counting.write(&gate.coverage, results);
    let exit = gate.conclude(results.recorder.verdict(), Extent::Partial, results)?;
    covered?;
    shown?;
    saved?;
    finished?;
    Ok(if summary.findings.iter().any(|finding| finding.is_unusable) { Exit::Unusable } else { exit })
}

/// Every finding is a failed scenario, so that it fails a later `report` too.
fn record(summary: &Summary, recorder: &RunRecorder, replay: &str) {
    for finding in &summary.findings {
        recorder.result(&format!("fuzz {}", finding.target), Some(run::as_failure(&finding.with_case(), replay)));
    }
    for (name, ..) in summary.driven.iter().filter(|(_, cases, _)| *cases > 0) {
        if summary.findings.iter().all(|finding| finding.target != *name) {
            recorder.result(&format!("fuzz {name}"), None);
        }
    }
    if summary.findings.is_empty() && summary.driven.iter().all(|(_, cases, _)| *cases == 0) {
        let error = Diagnostic::new("nothing was driven, so no generated input was checked");
        recorder.result("fuzz", Some(run::as_failure(&error, replay)));
        diagnostics::print(
            &error.help("`fuzz` drives the exports that have a contract, and the scenarios that have `given`"),
        );
    }
}

fn rate(cases: u64, elapsed: Duration) -> String {
    format!("{} cases a second", HumanCount((cases as f64 / elapsed.as_secs_f64()) as u64))
}

fn edges(progress: Progress) -> Option<String> {
    let (taken, all, latest) = progress.edges?;
    Some(format!(
        "{} of {} edges, the last new one {} s ago",
        HumanCount(taken as u64),
        HumanCount(all as u64),
        latest.elapsed().as_secs()
    ))
}

fn print_totals(summary: &Summary, seed: u64, elapsed: Duration, was_interrupted: bool) {
    for (name, cases, discarded) in &summary.driven {
        let (name, cases, discarded) = (printable(name), HumanCount(*cases), HumanCount(*discarded));
        diagnostics::print_line(&format!("{name}: {cases} cases, {discarded} discarded"));
    }
    let cases = summary.driven.iter().map(|(_, cases, _)| cases).sum();
    let parts: Vec<_> = [rate(cases, elapsed)].into_iter().chain(edges(summary.progress)).collect();
    diagnostics::print_line(&format!("speed: {}", parts.join(", ")));
    let cases = HumanCount(cases);
    let ending = if was_interrupted { "; interrupted" } else { "" };
    diagnostics::print_line(&format!("{cases} cases in {:.2} s, with --seed {seed}{ending}", elapsed.as_secs_f64()));
}

impl Args {
    fn plan(&self) -> Result<Plan, Diagnostics> {
        let mut errors = Diagnostics::default();
        let specs = load::documents(std::slice::from_ref(&self.spec), &mut errors);
        errors.with(Ok(()))?;
        let plan =
            load::plan(self.guest.as_deref(), &Request { specs: &specs, forbids_traps: true, ..Request::default() })?;
        run::check_imports(&plan).with(Ok(plan))
    }

    fn budget(&self, sandbox: &Sandbox) -> Budget {
        let threads = self.jobs.map_or(sandbox.default_threads(), usize::from);
        match (self.cases, self.time) {
            (None, None) => Budget { cases: DEFAULT_CASES, time: Some(DEFAULT_TIME), threads },
            (cases, time) => Budget { cases: cases.map_or(u64::MAX, NonZeroU64::get), time, threads },
        }
    }

    fn command(&self, subcommand: &str) -> Command {
        let guest = self.guest.as_deref().map(Path::display);
        Command::new(subcommand).path(&self.spec).flags("--guest", guest).limits(self.options.limits())
    }

    fn replay(&self, seed: u64) -> String {
        let command = self.command("fuzz").flags("--seed", [seed]).flags("--only", &self.only);
        command
            .flags("--corpus", self.corpus.as_deref().map(Path::display))
            .flags("--cases", self.cases)
            .flags("--time", self.time.map(units::duration_text))
            .to_string()
    }

    /// The spec is replaced whole, and only if it is still TOML with them.
    fn save_scenarios(&self, summary: &Summary) -> anyhow::Result<()> {
        let scenarios: Vec<_> = summary.findings.iter().flat_map(|finding| &finding.scenario).collect();
        if scenarios.is_empty() {
            return Ok(());
        }
        let cannot = || format!("cannot add scenarios to {}", self.spec.display());
        let mut text = std::fs::read_to_string(&self.spec).with_context(cannot)?;
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        text += if text.ends_with('\n') { "" } else { newline };
        text.extend(scenarios.iter().map(|scenario| format!("\n{}", scenario.toml()).replace('\n', newline)));
        toml::de::DeTable::parse(text.trim_start_matches('\u{feff}')).with_context(cannot)?;
        output::replace_file(&self.spec, text.as_bytes(), None)?;
        diagnostics::print_line(&format!(
            "saved: {} in {}",
            counted(scenarios.len(), "scenario"),
            printable(&self.spec.to_string_lossy())
        ));
        Ok(())
    }

    fn show(&self, finding: &Finding, replay: &str) -> anyhow::Result<()> {
        let diagnostic = finding.diagnostic.clone().note("replay", replay);
        let Some(scenario) = &finding.scenario else {
            diagnostics::print(&diagnostic);
            return Ok(());
        };
        let test = self.command("test").flags("--seed", scenario.seed).flags("--scenario", [&scenario.name]);
        diagnostics::print(&diagnostic.help(format!(
            "{}run: {test}",
            if self.save { "" } else { "paste the scenario below into the spec, and " }
        )));
        if self.gate.prints_json() {
            diagnostics::print_line(&scenario.toml());
            return Ok(());
        }
        output::print(format!("{}\n", scenario.toml()).as_bytes())
    }
}
