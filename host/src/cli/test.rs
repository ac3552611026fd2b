//! `proviso test`: the CI contract run.

use super::exit::Exit;
use super::files::Inputs;
use super::gate::GateArgs;
use super::options::{DEFAULT_TIMEOUT, RunOptions};
use super::results::Results;
use super::{diagnostics, load};
use crate::catalog::{RunRecorder, ScenarioId};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::drive::fuzz::{Finding, Fuzzer};
use crate::drive::replay::Command;
use crate::drive::{self, Ending, Outcome, Sandbox, Session, Work};
use crate::plan::Plan;
use crate::report::Extent;
use crate::runtime::Violation;
use crate::spec::{Document, Limits};
use indicatif::{ProgressBar, ProgressStyle};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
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

    /// Run only the scenarios of this name; implies --partial
    #[arg(long, value_name = "NAME")]
    scenario: Vec<String>,

    /// Run only the Kth of N shares of the scenarios; implies --partial
    #[arg(long, value_name = "K/N", value_parser = Shard::parse)]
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

#[derive(Clone, Copy)]
struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    fn parse(text: &str) -> Result<Shard, &'static str> {
        let numbers = text.split_once('/').and_then(|(k, n)| k.parse::<usize>().ok().zip(n.parse().ok()));
        match numbers {
            Some((k, count)) if (1..=count).contains(&k) => Ok(Shard { index: k - 1, count }),
            _ => Err("write K/N, with K from 1 to N"),
        }
    }
}

struct Suite {
    spec: Arc<Document>,
    recorder: RunRecorder,
    sandbox: Arc<Sandbox>,
}

struct Job<'a> {
    suite: &'a Suite,
    scenario: usize,
    id: &'a ScenarioId,
    /// As reports show it.
    name: String,
    recorder: RunRecorder,
    replay: String,
}

pub(super) fn run(args: Args, results: &Results) -> anyhow::Result<Exit> {
    let (plans, gate) = (args.plans(), args.gate.prepare());
    if let (Err(_), Err(error)) = (&plans, &gate) {
        diagnostics::print_error(error);
    }
    let (plans, gate) = (plans?, gate?);
    let mut inputs = Inputs::default();
    plans.iter().for_each(|(_, plan)| inputs.add_plan(plan));
    args.options.claim(results, inputs, Some(&gate))?;
    let recorders = plans.iter().map(|(_, plan)| plan.begin(&results.recorder, true)).collect::<Result<Vec<_>, _>>()?;
    let mut engines = args.options.engines();
    let mut suites = Vec::new();
    for ((spec, plan), recorder) in plans.into_iter().zip(recorders) {
        diagnostics::print_all(&plan.warnings);
        if let Some(path) = spec.path.as_ref().filter(|_| plan.script.scenarios.is_empty()) {
            diagnostics::print(
                &Diagnostic::new(format!("{} has no scenario, so nothing of it runs", path.display())).warning(),
            );
        }
        let limits =
            args.options.limits().or(plan.limits).or(Limits { timeout: Some(DEFAULT_TIMEOUT), ..Limits::default() });
        suites.push(Suite {
            spec,
            recorder,
            sandbox: Arc::new(Sandbox::new(&mut engines, plan, limits, Some(args.seed()))?),
        });
    }
    let jobs = args.jobs(&suites);

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} scenarios, {elapsed}")?;
    let progress = ProgressBar::new(jobs.len() as u64).with_style(style);
    progress.enable_steady_tick(Duration::from_millis(250));
    let mut is_unusable = false;
    let run_job = |job: &Job| {
        let verdict = args.run_generated(job).unwrap_or_else(|| args.run_written(job));
        job.recorder.close();
        progress.inc(1);
        verdict
    };
    drive::in_order(&jobs, args.threads(&suites), run_job, |_, (explanation, could_not_link)| {
        progress.suspend(|| explanation.iter().for_each(diagnostics::print));
        is_unusable |= could_not_link;
    });
    progress.finish_and_clear();

    let finished = results.recorder.finish();
    let exit = gate.conclude(results.recorder.verdict(), args.extent(), results)?;
    finished?;
    Ok(if is_unusable { Exit::Unusable } else { exit })
}

impl Args {
    fn seed(&self) -> u64 {
        self.options.seed.unwrap_or(0)
    }

    fn extent(&self) -> Extent {
        match self.shard {
            Some(_) => Extent::Shard,
            None if self.partial || !self.scenario.is_empty() => Extent::Partial,
            None => Extent::Whole,
        }
    }

    fn plans(&self) -> Result<Vec<(Arc<Document>, Plan)>, Diagnostics> {
        let plans = load::plan_each(&self.specs, self.guest.as_deref())?;
        let mut errors = Diagnostics::default();
        errors.extend(plans.iter().flat_map(|(_, plan)| drive::check_imports(plan)));
        let scenarios = plans
            .iter()
            .flat_map(|(spec, plan)| plan.script.scenarios.iter().map(move |scenario| (spec, &scenario.id.name)));
        let names: Vec<_> = scenarios.flat_map(|(spec, name)| [name.clone(), spec.id(name)]).collect();
        for wanted in self.scenario.iter().filter(|wanted| !names.contains(wanted)) {
            errors.push(Diagnostic::new(format!("no scenario is named `{wanted}`")).suggest(wanted, &names));
        }
        errors.with(Ok(plans))
    }

    fn jobs<'a>(&self, suites: &'a [Suite]) -> Vec<Job<'a>> {
        let scenarios = suites.iter().flat_map(|suite| {
            suite.sandbox.plan().script.scenarios.iter().enumerate().map(move |(index, it)| (suite, index, &it.id))
        });
        let is_named = |id: &ScenarioId| self.scenario.contains(&id.name) || self.scenario.contains(&id.full_name());
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        let chosen = scenarios.filter(|(_, _, id)| self.scenario.is_empty() || is_named(id)).skip(index).step_by(count);
        let job = |(suite, scenario, id): (&'a Suite, usize, &'a ScenarioId)| {
            let replay = Command::new("test")
                .path(suite.spec.path.as_deref().unwrap_or(Path::new("")))
                .flags("--guest", self.guest.as_ref().map(|guest| guest.display()))
                .flags("--seed", self.options.seed)
                .limits(self.options.limits())
                .flags("--scenario", [&id.name]);
            let name = if suites.len() > 1 { id.full_name() } else { id.name.clone() };
            Job { suite, scenario, id, name, recorder: suite.recorder.fork(), replay: replay.to_string() }
        };
        chosen.map(job).collect()
    }

    /// Scenarios that write to a folder could see each other, so unless told otherwise they take turns.
    fn threads(&self, suites: &[Suite]) -> usize {
        let shares_files = suites.iter().any(|suite| suite.sandbox.grants.lets_write());
        self.jobs.or(std::thread::available_parallelism().ok().filter(|_| !shares_files)).map_or(1, NonZeroUsize::get)
    }

    /// Gives what to print, and whether the guest could not be linked.
    fn run_written(&self, job: &Job) -> (Vec<Diagnostic>, bool) {
        let outcome = self.session(Work::Scenario(job.scenario), job).run();
        job.recorder.scenario(job.id, &job.name, outcome.failure(&job.replay));
        (self.explain(job, &outcome), matches!(outcome.ending, Ending::Unusable(_)))
    }

    /// The same for a scenario with `given`, if this is one.
    fn run_generated(&self, job: &Job) -> Option<(Vec<Diagnostic>, bool)> {
        let sandbox = &job.suite.sandbox;
        let cases = sandbox.plan().script.scenarios[job.scenario].given.as_ref()?.cases;
        let fuzzer = Fuzzer::of_scenario(sandbox.clone(), job.scenario, job.replay.clone())?;
        let (mut diagnostics, failure, is_unusable) = match fuzzer.test(self.seed(), cases, &job.recorder) {
            Ok(mut summary) => {
                let found = summary.findings.pop();
                (summary.warnings, found.as_ref().map(Finding::with_case), found.is_some_and(|it| it.is_unusable))
            }
            Err(error) => (Vec::new(), Some(Diagnostic::new(format!("cannot start a thread: {error}"))), false),
        };
        job.recorder.scenario(job.id, &job.name, failure.as_ref().map(|it| drive::as_failure(it, &job.replay)));
        diagnostics.extend(failure.map(|failure| failure.note("scenario", &job.name).note("replay", &job.replay)));
        Some((diagnostics, is_unusable))
    }

    fn session(&self, work: Work, job: &Job) -> Session {
        let (sandbox, recorder, replay) = (job.suite.sandbox.clone(), job.recorder.clone(), job.replay.clone());
        Session { sandbox, work, recorder, replay, seed: self.seed(), console: None, traces: false }
    }

    fn explain(&self, job: &Job, outcome: &Outcome) -> Vec<Diagnostic> {
        let is_told = |id: &str| outcome.violations.iter().any(|violation| violation.property() == id);
        let asserted = (job.recorder.broken_sites().into_iter().filter(|site| !is_told(&site.id)))
            .map(|site| (diagnostics::false_assertion(&site).note("at", site.location.to_string()), None));
        let violated = (outcome.violations.iter().filter(|violation| !violation.is_waived()))
            .map(|violation| (violation.diagnostic.clone(), self.single_call(job, violation)));
        let mut failures: Vec<_> =
            asserted.chain(violated).chain(outcome.diagnostic().map(|it| (it.clone(), None))).collect();
        if let Some((last, _)) = failures.last_mut() {
            last.notes.extend(outcome.output.clone());
        }
        let with_replay = |(diagnostic, replay): (Diagnostic, Option<String>)| {
            diagnostic.note("scenario", &job.name).note("replay", replay.as_ref().unwrap_or(&job.replay))
        };
        failures.into_iter().map(with_replay).collect()
    }

    /// A replay of the failing call alone, if that breaks the same property on a fresh instance.
    fn single_call(&self, job: &Job, violation: &Violation) -> Option<String> {
        let Suite { spec, sandbox, .. } = job.suite;
        // Under `run`, the guest could write to the user's files.
        let call = violation.step_call.as_ref().filter(|_| sandbox.grants.dirs.is_empty())?;
        let text = call.text(sandbox.plan())?;
        let trial = Session { recorder: RunRecorder::trial(), ..self.session(Work::Call(call.clone()), job) }.run();
        trial.violations.iter().find(|again| again.property() == violation.property())?;
        let command = Command::new("run")
            .path(Path::new(sandbox.plan().guest.name()))
            .flags("--spec", spec.path.as_ref().map(|path| path.display()))
            .flags("--seed", sandbox.depends_on_seed().then(|| self.seed()))
            .flags("--invoke", [text]);
        Some(command.to_string())
    }
}
