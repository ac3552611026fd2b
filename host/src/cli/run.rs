//! `proviso run`: one instance, under its contracts.

use super::exit::Exit;
use super::files::InputFiles;
use super::options::RunOptions;
use super::results::Results;
use super::{diagnostics, output, wave};
use crate::abi::Wit;
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::Value;
use crate::expr::syntax::spell;
use crate::expr::tree::Stream;
use crate::generate::Random;
use crate::guest::Guest;
use crate::plan::{Plan, Request, load};
use crate::run::replay::Command;
use crate::run::{self, Console, Ending, Sandbox, Session, SessionResult, Work};
use crate::runtime::{Violation, lock};
use crate::spec::{GrantedFolder, OnError, Wasi};
use crate::terminal::printable;
use crate::verdict::{Outcome, Verdict};
use anyhow::Context;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const AFTER_HELP: &str = "\
Examples:
  proviso run max.wat --spec max.toml --invoke 'max_int(3, 4)'
  proviso run app.wasm --spec app.toml --dir data::/data -- --verbose input.txt
  CARGO_TARGET_WASM32_WASIP1_RUNNER='proviso run --' cargo test --target wasm32-wasip1

Exit status:
  0  all held
  1  a property or a step failed
  2  the command line, a spec or the guest is unusable, and nothing ran
  3  the guest trapped or met a limit, and no property failed
  When no property failed, a WASI command's own status passes through (0 to 125; higher is 3).";

/// Run a guest, checking every call against its contracts
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The .wasm or .wat file; by default the first word after `--`, or else the spec's guest
    guest: Option<PathBuf>,

    /// A spec to apply, besides the contracts that the guest carries
    #[arg(long, value_name = "FILE")]
    spec: Vec<PathBuf>,

    /// A step to run; with none, the guest runs as a WASI command
    #[arg(long, value_name = "STEP", allow_hyphen_values = true)]
    invoke: Vec<String>,

    /// Call a component, with arguments and result written as `wasmtime run --invoke` has them
    #[arg(long, value_name = "CALL", conflicts_with = "invoke")]
    wave: Option<String>,

    /// Print every checked call to standard error
    #[arg(long)]
    trace: bool,

    /// What a violation does, whatever the spec says
    #[arg(long, value_name = "MODE", value_parser = ["fail", "record"])]
    on_error: Option<String>,

    /// Let the guest read and write a folder, which it sees under the same path or under GUEST
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,

    /// Give the guest a variable; with no VALUE, this process's own
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,

    #[command(flatten)]
    options: RunOptions,

    /// The command's arguments, in place of the spec's
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

pub(super) fn run(mut args: Args, results: &Results) -> anyhow::Result<Exit> {
    let variables = args.variables();
    variables.iter().flat_map(|(_, value)| value).for_each(|value| results.recorder.hide(value));
    // The host sees no call that compiled clauses pass.
    args.options.interpret |= args.trace;
    if args.guest.is_none() && !args.arguments.is_empty() {
        args.guest = Some(args.arguments.remove(0).into());
    }
    let mut plan = args.plan(&args.invoke)?;
    anyhow::ensure!(args.invoke.is_empty() || !plan.script.invoked.is_empty(), "`--invoke` has no step");
    let wave = args.wave.as_ref().map(|call| wave_call(&plan, call)).transpose()?;
    if let Some((step, _)) = &wave {
        plan = args.plan(std::slice::from_ref(step))?;
    }
    diagnostics::print_all(&plan.warnings);
    let work = if args.invoke.is_empty() && wave.is_none() {
        Work::Command(plan.command.ok_or_else(|| not_a_command(&plan))?)
    } else {
        Work::Invoked
    };
    let (limits, grants) = (args.options.limits().or(plan.limits), args.grants(&plan.wasi)?);
    let mut inputs =
        InputFiles { folders: grants.dirs.iter().map(|it| it.host_path.clone()).collect(), ..InputFiles::default() };
    inputs.add_plan(&plan);
    let counting = args.options.coverage.prepare([&plan], limits, &mut inputs)?;
    args.options.claim(results, inputs, None)?;
    let recorder = plan.begin(&results.recorder, false)?;
    let probing = args.options.coverage.probing();
    let mut sandbox = Sandbox::new(&mut args.options.engines(), plan, limits, args.options.seed, probing)?;
    sandbox.grants = grants;
    let sandbox = Arc::new(sandbox);
    let seed = args.options.seed.unwrap_or_else(Random::fresh_seed);
    let replay = args.replay(&sandbox, seed).to_string();
    let wave_result = wave.map(|(_, result)| result);
    let terminal = Arc::new(Terminal {
        wave_result: wave_result.clone().flatten(),
        replay: replay.clone(),
        lost_output: Mutex::default(),
    });
    let (name, is_command) = (format!("run {}", sandbox.plan().guest.name()), matches!(work, Work::Command(_)));
    let session = Session::new(sandbox.clone(), recorder.clone(), replay.clone(), seed);
    let outcome = Session { console: Some(terminal.clone()), traces: args.trace, ..session }.run_written(work);

    if wave_result == Some(None) && matches!(outcome.ending, Ending::Completed) {
        terminal.output(Stream::Stdout, b"()\n");
    }
    let verdict = results.recorder.verdict();
    print_assertions(&verdict, &outcome, &replay);
    let exit = match &outcome.ending {
        Ending::Completed => Exit::Held,
        Ending::Exited(status @ 1..=125, _) => Exit::Status(*status as u8),
        Ending::Exited(..) | Ending::Stopped(..) => Exit::Trapped,
        Ending::Violated | Ending::StepFailed(_) => Exit::Failed,
        Ending::Unusable(_) => Exit::Unusable,
    };
    // A command's own status is its answer, and no fault. Any other early end must fail a later `report`.
    let is_answer = is_command && matches!(exit, Exit::Status(_));
    if let Some(diagnostic) = outcome.diagnostic().filter(|_| !is_answer) {
        diagnostics::print(diagnostic);
    }
    if !is_answer
        && let Some(failure) =
            outcome.failure(&replay).filter(|it| outcome.diagnostic().is_some() || !it.notes.is_empty())
    {
        recorder.result(&name, Some(failure));
    }
    let finished = results.recorder.finish();
    counting.write(&counting.collect(&[sandbox]), results)?;
    finished?;
    if let Some(error) = lock(&terminal.lost_output).take().or(verdict.errors.first().cloned().map(Into::into)) {
        return Err(error);
    }
    Ok(if verdict.any_failed() { Exit::Failed } else { exit })
}

impl Args {
    fn plan(&self, steps: &[String]) -> Result<Plan, Diagnostics> {
        let mut errors = Diagnostics::default();
        let specs = load::documents(&self.spec, &mut errors);
        if specs.len() < self.spec.len() && self.guest.is_none() {
            return Err(errors);
        }
        let invocations: Vec<_> = steps.iter().map(|step| Text::standalone("--invoke", step)).collect();
        let on_error = self.on_error.as_deref().map(OnError::named);
        let planned = load::plan(
            self.guest.as_deref(),
            &Request { specs: &specs, invocations: &invocations, on_error, forbids_traps: false },
        );
        errors.extend(planned.iter().flat_map(run::check_imports));
        errors.with(planned)
    }

    /// Those of `--env`. One that this process lacks has no value.
    fn variables(&self) -> Vec<(String, Option<String>)> {
        let variable = |given: &String| match given.split_once('=') {
            Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
            None => (given.clone(), std::env::var(given).ok()),
        };
        self.env.iter().map(variable).collect()
    }

    fn grants(&self, of_spec: &Wasi) -> anyhow::Result<Wasi> {
        let mut grants = of_spec.clone();
        if !self.arguments.is_empty() {
            grants.args = self.arguments.clone();
        }
        for (name, value) in self.variables() {
            grants.env.retain(|(granted, _)| *granted != name);
            grants.env.extend(value.map(|value| (name, value)));
        }
        // Here the guest is at work, and not under test.
        grants.dirs.iter_mut().for_each(|folder| folder.is_writable = true);
        for folder in &self.dir {
            let (host, guest) = folder.split_once("::").unwrap_or((folder, folder));
            anyhow::ensure!(Path::new(host).is_dir(), "`--dir {folder}`: {host} is not a folder");
            grants.dirs.push(GrantedFolder { guest_path: guest.to_owned(), host_path: host.into(), is_writable: true });
        }
        Ok(grants)
    }

    fn replay(&self, sandbox: &Sandbox, seed: u64) -> Command {
        let draws_from_seed = sandbox.plan().guest.imports_any(&["random"]);
        let command = Command::new("run")
            .path(Path::new(sandbox.plan().guest.name()))
            .flags("--spec", self.spec.iter().map(|spec| spec.display()))
            .flags("--on-error", &self.on_error)
            .flags("--dir", &self.dir)
            // A value may be a secret. With none, the replay takes its own shell's.
            .flags("--env", self.variables().into_iter().map(|(name, _)| name))
            .flags("--seed", self.options.seed.or(draws_from_seed.then_some(seed)))
            .limits(self.options.limits())
            .flags("--wave", &self.wave)
            .flags("--invoke", &self.invoke);
        if self.arguments.is_empty() { command } else { self.arguments.iter().fold(command.word("--"), Command::word) }
    }
}

/// The call as a step, and the type of its result.
fn wave_call(plan: &Plan, call: &str) -> anyhow::Result<(String, Option<Wit>)> {
    anyhow::ensure!(
        matches!(*plan.guest, Guest::Component(_)),
        "`--wave` calls a component, and {} is a core module; use `--invoke`",
        plan.guest.name()
    );
    let name = &wave::callee_name(call);
    let unknown = || {
        Diagnostic::new(format!("`--wave`: the guest exports no function `{name}`"))
            .suggest(name, plan.callees.iter().map(|callee| &callee.name))
    };
    let function = plan.callees[*plan.export_names.get(name).ok_or_else(unknown)?].layout.wit();
    Ok((wave::to_step(call, function).with_context(|| format!("`--wave {call}`"))?, function.result.clone()))
}

fn not_a_command(plan: &Plan) -> Diagnostic {
    let error = Diagnostic::new(format!(
        "{} is not a WASI command: it exports neither `_start` nor `wasi:cli/run`",
        plan.guest.name()
    ));
    match plan.callees.iter().find(|callee| callee.export.is_some() && !callee.name.starts_with('_')) {
        Some(callee) => error.help(format!(
            "give a step, as in `--invoke '{}(...)'`; it takes {}",
            spell(&callee.name),
            callee.layout
        )),
        None => error.help("give a step with `--invoke`"),
    }
}

/// A false assertion does not stop the guest, so it is told of at the end.
fn print_assertions(verdict: &Verdict, outcome: &SessionResult, replay: &str) {
    for property in verdict.properties.iter().filter(|property| property.outcome == Outcome::Failed) {
        let assertion = &property.assertion;
        if outcome.violations.iter().any(|violation| violation.property() == assertion.id) {
            continue;
        }
        let mut diagnostic = run::false_assertion(assertion);
        if let Some(failure) = &property.first_failure {
            diagnostic = diagnostic.note("at", failure.location.to_string());
            diagnostic.notes.extend(failure.details.as_ref().map(|details| ("details", details.to_string())));
        }
        diagnostics::print(&match &property.waiver {
            Some(reason) => diagnostic.warning().note("waived", reason),
            None => diagnostic.note("replay", replay),
        });
    }
}

struct Terminal {
    /// Set if the result is to be written as WAVE.
    wave_result: Option<Wit>,
    replay: String,
    lost_output: Mutex<Option<anyhow::Error>>,
}

impl Console for Terminal {
    fn result(&self, value: &Value) {
        match self.wave_result.as_ref().map_or_else(|| Ok(value.to_string()), |ty| wave::print(ty, value)) {
            Ok(text) => _ = self.output(Stream::Stdout, format!("{text}\n").as_bytes()),
            Err(error) => *lock(&self.lost_output) = Some(error),
        }
    }

    fn violation(&self, violation: &Violation) {
        diagnostics::print(&violation.with_replay(&self.replay));
    }

    fn trace(&self, line: &str) {
        diagnostics::print_line(&printable(line));
    }

    fn output(&self, stream: Stream, bytes: &[u8]) -> bool {
        match stream {
            Stream::Stderr => std::io::stderr().write_all(bytes).is_ok(),
            Stream::Stdout => {
                output::print(bytes).map_err(|error| _ = lock(&self.lost_output).get_or_insert(error)).is_ok()
            }
        }
    }
}
