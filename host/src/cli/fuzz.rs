//! `proviso fuzz`: inputs generated from the contracts.

use super::exit::Exit;
use super::files::InputFiles;
use super::fuzz_progress::Display;
use super::gate::GateArgs;
use super::options::RunOptions;
use super::results::Results;
use super::{audit, diagnostics, output};
use crate::diagnostic::{Diagnostic, Diagnostics, counted};
use crate::generate::Random;
use crate::init::Audit;
use crate::plan::{Plan, Request, load};
use crate::report::Extent;
use crate::run::replay::Command;
use crate::run::{self, DEFAULT_TIMEOUT, Sandbox};
use crate::search::{Budget, Finding, Fuzzer, StoredCorpus, Summary};
use crate::spec::Limits;
use crate::terminal::printable;
use crate::units;
use crate::verdict::RunRecorder;
use crate::weave::Probing;
use anyhow::Context;
use signal_hook::consts::SIGINT;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const DEFAULT_CASES: u64 = 100_000;
const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// The status of a process that SIGINT ended.
const INTERRUPTED: i32 = 130;

const AFTER_HELP: &str = "\
Given a guest in place of a spec, it searches under the spec that `proviso init` would print.
With neither --cases nor --time, it ends after 100,000 cases or 60 s. Ctrl-C ends it with a report.

Examples:
  proviso fuzz pkg/app_bg.wasm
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
    /// The spec whose functions, and scenarios with `given`, are driven, or a guest that has none
    #[arg(value_name = "SPEC|GUEST")]
    spec: PathBuf,

    /// Use this guest instead of the one that the spec names
    #[arg(long, value_name = "FILE")]
    guest: Option<PathBuf>,

    /// Make the same calls of this other build, and fail where the two differ
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,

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

    /// Instead of searching, remove the files of the corpus that add nothing to it, and run the rest
    #[arg(long, conflicts_with_all = ["cases", "time"])]
    minimize: bool,

    /// Stop after this many different failures
    #[arg(long, value_name = "N", default_value = "20")]
    failures: NonZeroUsize,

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
    let ((plan, audit), mut gate) = (args.plan()?, args.gate.prepare()?);
    diagnostics::print_all(&plan.warnings);
    let seed = args.options.seed.unwrap_or_else(|| Random::fresh_seed() >> 32);
    let limits =
        args.options.limits().or(plan.limits).or(Limits { timeout: Some(DEFAULT_TIMEOUT), ..Limits::default() });
    let mut inputs = InputFiles::default();
    inputs.add_plan(&plan);
    inputs.files.extend(args.against.clone());
    let rival = args.rival(audit.is_some())?;
    let counting = args.options.coverage.prepare([&plan], limits, &mut inputs)?;
    args.options.claim(results, inputs, Some(&gate))?;
    let recorder = plan.begin(&results.recorder, false)?;
    // Probes would use the guest's fuel, and so could change the verdict.
    let probing = Probing { guides_search: limits.fuel.is_none(), ..args.options.coverage.probing() };
    let engines = &mut args.options.engines();
    let mut sandbox = Sandbox::new(engines, plan, limits, Some(seed), probing)?;
    sandbox.rival =
        rival.map(|plan| Sandbox::new(engines, plan, limits, Some(seed), probing)).transpose()?.map(Arc::new);
    let sandbox = Arc::new(sandbox);
    let (replay, interrupted) = (args.replay(seed), Arc::new(AtomicBool::new(false)));
    let (fuzzer, remarks) = Fuzzer::new(sandbox.clone(), &args.only, replay.clone(), interrupted.clone());
    audit.iter().for_each(|audit| audit::announce(audit, sandbox.plan(), &fuzzer));
    let mut notices = Diagnostics::default();
    notices.extend(remarks);
    diagnostics::print_all(&notices.clone().with(Ok(notices))?);
    let folder = args.corpus.as_deref().or(sandbox.plan().search.corpus.as_deref());
    let mut corpus = folder.map(|folder| open_corpus(&fuzzer, folder)).transpose()?;
    if args.minimize {
        let folder = folder.context("`--minimize` needs `--corpus`, or a `corpus` under `[fuzz]` in the spec")?;
        let (removed, kept) = fuzzer.minimize(&open_corpus(&fuzzer, folder)?)?;
        diagnostics::print_line(&format!("minimized: {} removed, {kept} kept", counted(removed, "file")));
        corpus = Some(open_corpus(&fuzzer, folder)?);
    }
    // A second Ctrl-C does not wait for the report.
    signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED, interrupted.clone())?;
    signal_hook::flag::register(SIGINT, interrupted.clone())?;

    // With no spec, nobody has claimed that the host is complete, so a missing import says nothing of the guest.
    let budget = args.budget(&sandbox, audit.is_some());
    let is_excused = |finding: &Finding| budget.excuses_missing_imports && finding.lacks_import;
    let show = |finding: &Finding| match is_excused(finding) {
        true => {
            diagnostics::print(&finding.diagnostic.clone().warning().note("note", "such inputs are not judged"));
            Ok(())
        }
        false => args.show(finding, &replay, audit.is_some()),
    };
    let display = Display::start(&show)?;
    let mut summary = fuzzer.search(seed, budget, &recorder, corpus.as_mut(), &display)?;
    let shown = display.finish();
    summary.findings.retain(|finding| !is_excused(finding));

    summary.warnings.iter().for_each(diagnostics::print);
    record(&summary, &recorder, &replay);
    let saved = if args.save { args.save_scenarios(&summary) } else { Ok(()) };
    if args.only.is_empty() && audit.is_none() {
        print_left_out(sandbox.plan());
    }
    display.print_totals(&summary, seed, interrupted.load(Relaxed));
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

fn open_corpus(fuzzer: &Fuzzer, folder: &Path) -> anyhow::Result<StoredCorpus> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make the corpus {}", folder.display()))?;
    fuzzer.open_corpus(folder)
}

fn print_left_out(plan: &Plan) {
    let written = plan.script.scenarios.iter().filter(|it| it.given.is_none() && !it.replays_corpus).count();
    if written > 0 {
        let scenarios = counted(written, "scenario");
        diagnostics::print_line(&format!("left out: {scenarios} with no `given`, for `proviso test` to run"));
    }
    let skipped: Vec<_> = plan.search.skipped.iter().map(|name| format!("`{}`", printable(&name.value))).collect();
    if !skipped.is_empty() {
        diagnostics::print_line(&format!("left out: {}, which the spec skips", skipped.join(", ")));
    }
}

/// Every finding is a failed scenario, so that it fails a later `report` too.
fn record(summary: &Summary, recorder: &RunRecorder, replay: &str) {
    for (position, finding) in summary.findings.iter().enumerate() {
        let earlier = summary.findings[..position].iter().filter(|it| it.target == finding.target).count();
        let number = if earlier == 0 { String::new() } else { format!(", {}", earlier + 1) };
        let failure = run::as_failure(&finding.with_case(), replay);
        recorder.result(&format!("fuzz {}{number}", finding.target), Some(failure));
    }
    for name in summary.driven.iter().filter(|it| it.was_judged()).map(|it| &it.name) {
        if summary.findings.iter().all(|finding| finding.target != *name) {
            recorder.result(&format!("fuzz {name}"), None);
        }
    }
    if summary.findings.is_empty() && !summary.driven.iter().any(|it| it.was_judged()) {
        let (message, help) = match summary.driven.iter().any(|it| it.unanswered > 0) {
            true => (
                "every case ended at a missing import, so no generated input was checked",
                "write a spec with `proviso init`, and give the imports stubs",
            ),
            false => (
                "nothing was driven, so no generated input was checked",
                "`fuzz` drives the exports that have a contract, and the scenarios that have `given`",
            ),
        };
        let error = Diagnostic::new(message);
        recorder.result("fuzz", Some(run::as_failure(&error, replay)));
        diagnostics::print(&error.help(help));
    }
}

impl Args {
    fn plan(&self) -> anyhow::Result<(Plan, Option<Audit>)> {
        if audit::is_guest(&self.spec) {
            anyhow::ensure!(self.guest.is_none(), "a guest is given twice: `--guest` goes with a spec");
            anyhow::ensure!(!self.save, "`--save` needs a spec to save in: write one with `proviso init`");
            let (plan, audit) = audit::plan(&self.spec)?;
            return Ok(run::check_imports(&plan).with(Ok((plan, Some(audit))))?);
        }
        let mut errors = Diagnostics::default();
        let specs = load::documents(std::slice::from_ref(&self.spec), &mut errors);
        errors.with(Ok(()))?;
        let plan =
            load::plan(self.guest.as_deref(), &Request { specs: &specs, forbids_traps: true, ..Request::default() })?;
        Ok(run::check_imports(&plan).with(Ok((plan, None)))?)
    }

    fn rival(&self, is_audit: bool) -> anyhow::Result<Option<Plan>> {
        let Some(path) = &self.against else { return Ok(None) };
        anyhow::ensure!(!is_audit, "`--against` needs a spec for both builds: write one with `proviso init`");
        let specs = load::documents(std::slice::from_ref(&self.spec), &mut Diagnostics::default());
        let plan = load::rival(path, &Request { specs: &specs, forbids_traps: true, ..Request::default() })?;
        Ok(Some(run::check_imports(&plan).with(Ok(plan))?))
    }

    fn budget(&self, sandbox: &Sandbox, excuses_missing_imports: bool) -> Budget {
        let threads = self.jobs.map_or(sandbox.default_threads(), usize::from);
        let (cases, time) = match (self.cases, self.time) {
            (None, None) if !self.minimize => (DEFAULT_CASES, Some(DEFAULT_TIME)),
            (cases, time) => (cases.map_or(u64::MAX, NonZeroU64::get), time),
        };
        let (failures, is_spent_whole) = (self.failures.get(), self.time.is_some());
        Budget {
            cases,
            time,
            failures,
            excuses_missing_imports,
            is_spent_whole,
            runs_only_corpus: self.minimize,
            threads,
        }
    }

    fn command(&self, subcommand: &str) -> Command {
        let guest = self.guest.as_deref().map(Path::display);
        Command::new(subcommand)
            .path(&self.spec)
            .flags("--guest", guest)
            .flags("--against", self.against.as_deref().map(Path::display))
            .limits(self.options.limits())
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

    fn show(&self, finding: &Finding, replay: &str, is_audit: bool) -> anyhow::Result<()> {
        let diagnostic = finding.diagnostic.clone().note("replay", replay);
        let Some(scenario) = &finding.scenario else {
            diagnostics::print(&diagnostic);
            return Ok(());
        };
        let test = self.command("test").flags("--seed", scenario.seed).flags("--scenario", [&scenario.name]);
        diagnostics::print(&diagnostic.help(match (is_audit, self.save) {
            (true, _) => format!(
                "to keep it, paste the scenario below after the output of: {}",
                Command::new("init").path(&self.spec)
            ),
            (false, true) => format!("run: {test}"),
            (false, false) => format!("paste the scenario below into the spec, and run: {test}"),
        }));
        if self.gate.prints_json() {
            diagnostics::print_line(&scenario.toml());
            return Ok(());
        }
        output::print(format!("{}\n", scenario.toml()).as_bytes())
    }
}
