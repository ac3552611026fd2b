//! `proviso test`: the CI contract run.

use super::exit::Exit;
use super::gate::GateArgs;
use super::options::{DEFAULT_TIMEOUT, RunOptions};
use super::{diagnostics, load};
use crate::catalog::Recorder;
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::drive::fuzz::Fuzzer;
use crate::drive::replay::Command;
use crate::drive::{self, Ending, Outcome, Sandbox, Session, Work};
use crate::plan::{self, Plan, Request, Script};
use crate::runtime::Violation;
use crate::spec::{Document, Limits};
use indicatif::{ProgressBar, ProgressStyle};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// How many of its last lines of output a failed scenario shows.
const OUTPUT_LINES: usize = 12;

const AFTER_HELP: &str = "\
Examples:
  proviso test specs
  proviso test specs/max.toml --guest build/max.wasm --junit junit.xml
  proviso test specs --scenario 'larger of two' --events shard.jsonl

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

struct Suite {
    spec: Arc<Document>,
    sandbox: Arc<Sandbox>,
}

struct Job<'a> {
    suite: &'a Suite,
    scenario: usize,
    /// As reports show it.
    name: String,
    recorder: Recorder,
    replay: String,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let (plans, gate) = (args.plans(), args.gate.prepare());
    if let (Err(_), Err(error)) = (&plans, &gate) {
        diagnostics::print_error(error);
    }
    let (plans, gate) = (plans?, gate?);
    let recorder = args.options.recorder(plans.iter().map(|(_, plan)| plan), Some(&gate))?;
    let mut engines = args.options.engines();
    let mut suites = Vec::new();
    for (spec, plan) in plans {
        diagnostics::print_all(&plan.warnings);
        let limits =
            args.options.limits().or(plan.limits).or(Limits { timeout: Some(DEFAULT_TIMEOUT), ..Limits::default() });
        suites.push(Suite { spec, sandbox: Arc::new(Sandbox::new(&mut engines, plan, limits, Some(args.seed()))?) });
    }
    let jobs = args.jobs(&suites, &recorder);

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

    let finished = recorder.finish();
    let exit = gate.conclude(recorder.verdict(), args.partial || !args.scenario.is_empty())?;
    finished?;
    Ok(if is_unusable { Exit::Unusable } else { exit })
}

impl Args {
    fn seed(&self) -> u64 {
        self.options.seed.unwrap_or(0)
    }

    fn plans(&self) -> Result<Vec<(Arc<Document>, Plan)>, Diagnostics> {
        let plans = load::plan_each(&self.specs, self.guest.as_deref())?;
        let mut errors = Diagnostics::default();
        errors.extend(plans.iter().flat_map(|(_, plan)| drive::check_imports(plan)));
        let scenarios = plans
            .iter()
            .flat_map(|(spec, plan)| plan.script.scenarios.iter().map(move |scenario| (spec, &scenario.name)));
        let names: Vec<_> = scenarios.flat_map(|(spec, name)| [name.clone(), spec.id(name)]).collect();
        for wanted in self.scenario.iter().filter(|wanted| !names.contains(wanted)) {
            errors.push(Diagnostic::new(format!("no scenario is named `{wanted}`")).suggest(wanted, &names));
        }
        errors.with(Ok(plans))
    }

    fn jobs<'a>(&self, suites: &'a [Suite], recorder: &Recorder) -> Vec<Job<'a>> {
        let mut jobs = Vec::new();
        for suite in suites {
            let path = suite.spec.path.as_deref().unwrap_or(Path::new(""));
            let scenarios = &suite.sandbox.plan().script.scenarios;
            if scenarios.is_empty() {
                diagnostics::print(
                    &Diagnostic::new(format!("{} has no scenario, so nothing of it runs", path.display())).warning(),
                );
            }
            for (scenario, name) in scenarios.iter().map(|scenario| &scenario.name).enumerate() {
                let full_name = suite.spec.id(name);
                if self.scenario.is_empty() || self.scenario.contains(name) || self.scenario.contains(&full_name) {
                    let replay = Command::new("test")
                        .path(path)
                        .flags("--guest", self.guest.as_ref().map(|guest| guest.display()))
                        .flags("--seed", self.options.seed)
                        .limits(self.options.limits())
                        .flags("--scenario", [name]);
                    let name = if suites.len() > 1 { full_name } else { name.clone() };
                    jobs.push(Job { suite, scenario, name, recorder: recorder.fork(), replay: replay.to_string() });
                }
            }
        }
        jobs
    }

    /// Scenarios that share a folder could see each other, so unless told otherwise they take turns.
    fn threads(&self, suites: &[Suite]) -> usize {
        let shares_files = suites.iter().any(|suite| !suite.sandbox.grants.dirs.is_empty());
        self.jobs.or(std::thread::available_parallelism().ok().filter(|_| !shares_files)).map_or(1, NonZeroUsize::get)
    }

    /// Gives what to print, and whether the guest could not be linked.
    fn run_written(&self, job: &Job) -> (Vec<Diagnostic>, bool) {
        let script = job.suite.sandbox.plan().script.clone();
        let outcome = self.session(job.suite, script, Work::Scenario(job.scenario), job).run();
        job.recorder.scenario(&job.name, outcome.failure().as_deref(), Some(&job.replay));
        (self.explain(job, &outcome), matches!(outcome.ending, Ending::Unusable(_)))
    }

    /// The same for a scenario with `given`, if this is one.
    fn run_generated(&self, job: &Job) -> Option<(Vec<Diagnostic>, bool)> {
        let sandbox = &job.suite.sandbox;
        let cases = sandbox.plan().script.scenarios[job.scenario].given.as_ref()?.cases;
        let fuzzer = Fuzzer::of_scenario(sandbox.clone(), job.scenario, job.replay.clone())?;
        let (mut diagnostics, failure, is_unusable) = match fuzzer.test(self.seed(), cases, &job.recorder) {
            Ok(mut summary) => match summary.findings.pop() {
                Some(found) => {
                    let case = found.scenario.map(|case| ("case", case.toml().trim_end().to_owned()));
                    let mut failure = found.diagnostic.note("scenario", &job.name).note("replay", &job.replay);
                    failure.notes.extend(case);
                    (summary.warnings, Some(failure), found.is_unusable)
                }
                None => (summary.warnings, None, false),
            },
            Err(error) => (Vec::new(), Some(Diagnostic::new(format!("cannot start a thread: {error}"))), false),
        };
        job.recorder.scenario(&job.name, failure.as_ref().map(Diagnostic::summary).as_deref(), Some(&job.replay));
        diagnostics.extend(failure);
        Some((diagnostics, is_unusable))
    }

    fn session(&self, suite: &Suite, script: Arc<Script>, work: Work, job: &Job) -> Session {
        let (sandbox, recorder, replay) = (suite.sandbox.clone(), job.recorder.clone(), job.replay.clone());
        Session { sandbox, script, work, recorder, replay, seed: self.seed(), console: None, traces: false }
    }

    fn explain(&self, job: &Job, outcome: &Outcome) -> Vec<Diagnostic> {
        let scenario = ("scenario", job.name.clone());
        let violated = outcome.violations.iter().filter(|violation| !violation.is_waived()).map(|violation| {
            let mut diagnostic =
                violation.with_replay(&self.single_call(job, violation).unwrap_or_else(|| job.replay.clone()));
            diagnostic.notes.insert(diagnostic.notes.len() - 1, scenario.clone());
            diagnostic
        });
        let ended = outcome.diagnostic().cloned().map(|mut diagnostic| {
            for (name, bytes) in
                ["stdout", "stderr"].into_iter().zip(&outcome.output).filter(|(_, bytes)| !bytes.is_empty())
            {
                let tail = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(OUTPUT_LINES * 200)..]);
                let lines: Vec<_> = tail.lines().collect();
                diagnostic.notes.push((name, lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n")));
            }
            diagnostic.notes.push(scenario.clone());
            diagnostic.note("replay", &job.replay)
        });
        let is_clause = |id: &str| outcome.violations.iter().any(|violation| violation.property() == id);
        let asserted = job.recorder.broken_sites().into_iter().filter(|site| !is_clause(&site.id)).map(|site| {
            let diagnostic = diagnostics::false_assertion(&site).note("at", site.location.to_string());
            diagnostic.note("scenario", &job.name).note("replay", &job.replay)
        });
        asserted.chain(violated).chain(ended).collect()
    }

    /// A replay of the failing call alone, if that breaks the same property on a fresh instance.
    fn single_call(&self, job: &Job, violation: &Violation) -> Option<String> {
        let Suite { spec, sandbox } = job.suite;
        // Trying it would write to the user's files a second time.
        let call = violation.host_call.as_ref().filter(|_| sandbox.grants.dirs.is_empty())?;
        let request = Request {
            specs: std::slice::from_ref(spec),
            invocations: &[Text::standalone("--invoke", call)],
            ..Request::default()
        };
        let script = plan::build(Ok(sandbox.plan().guest.clone()), &request).ok()?.script;
        let trial = Session { recorder: Recorder::new(), ..self.session(job.suite, script, Work::Invoked, job) }.run();
        trial.violations.iter().find(|again| again.property() == violation.property())?;
        let command = Command::new("run")
            .path(Path::new(sandbox.plan().guest.name()))
            .flags("--spec", spec.path.as_ref().map(|path| path.display()))
            .flags("--seed", sandbox.depends_on_seed().then(|| self.seed()))
            .flags("--invoke", [call]);
        Some(command.to_string())
    }
}
