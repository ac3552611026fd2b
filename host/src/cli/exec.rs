//! `proviso exec`: contracts under a command that uses its guests from Node.

use super::diagnostics;
use super::exit::Exit;
use super::files::InputFiles;
use super::gate::GateArgs;
use super::options::RunOptions;
use super::results::Results;
use crate::diagnostic::{Diagnostic, counted};
use crate::exec::{self, Exec, Options, SharedCorpus};
use crate::gate::Progress;
use crate::report::Extent;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::ffi::OsString;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso exec --spec specs/zstd.toml -- npm test
  proviso exec --junit junit.xml -- node --test
  proviso exec --spec specs/zstd.toml --replay .proviso/zstd-1.recording

With no spec, it checks the assertions and contracts that guests carry.

Exit status:
  0  all held, and the command passed
  1  a property failed or was never met, the command failed, a guest was never loaded, a process was killed, or a replay diverged
  2  the command line, a spec, a guest or the baseline is unusable, or the command cannot be run";

/// Run a command, and check every call that its Node processes make of a guest
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, mut_arg("seed", |seed| seed.hide(true).conflicts_with_all(["command", "replay"])))]
#[command(mut_arg("timeout", |it| it.help("Stop the replays this long after the command has ended: a number with ms, s or m")))]
pub(super) struct Args {
    /// The command and its arguments
    #[arg(last = true, value_name = "COMMAND", required_unless_present_any = ["replay", "prepare"])]
    command: Vec<OsString>,

    /// A spec, or a folder to search for .toml files
    #[arg(long, value_name = "SPEC_OR_DIR")]
    spec: Vec<PathBuf>,

    /// Use this guest instead of the one that a spec names
    #[arg(long, value_name = "FILE")]
    guest: Option<PathBuf>,

    /// Judge the recording of a failure again, with no command and no Node; implies --partial
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    replay: Option<PathBuf>,

    /// Where to keep the recording of a failure, which holds all that the guest was given
    #[arg(long, value_name = "DIR", default_value = ".proviso")]
    recordings: PathBuf,

    /// Add the bytes and strings that the guest is passed to this corpus, for `proviso fuzz`
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,

    /// Take the JavaScript stack of every call, however slow that is
    #[arg(long)]
    all_stacks: bool,

    /// Leave what was never hit to a later `proviso report`
    #[arg(long)]
    partial: bool,

    /// The recorder runs this for a guest that it has found
    #[arg(long, hide = true, exclusive = true)]
    prepare: Option<PathBuf>,

    #[command(flatten)]
    options: RunOptions,

    #[command(flatten)]
    gate: GateArgs,
}

struct Printer;

impl Progress for Printer {
    fn tell(&self, diagnostic: &Diagnostic) {
        diagnostics::print(diagnostic);
    }
}

pub(super) fn run(args: Args, results: &Results) -> anyhow::Result<Exit> {
    if let Some(found) = &args.prepare {
        return exec::prepare(found).map(|()| Exit::Held);
    }
    let options = Options {
        specs: args.spec,
        guest: args.guest,
        command: args.command,
        replay: args.replay,
        recordings: args.recordings,
        corpus: args.corpus.map(SharedCorpus::new),
        keeps_all_stacks: args.all_stacks,
        keeps_stdout: args.gate.prints_json(),
        limits: args.options.limits(),
        probing: args.options.coverage.probing(),
        interrupted: Default::default(),
    };
    let (targets, mut reporter) = (options.targets()?, args.gate.prepare()?);
    let mut inputs = InputFiles { files: options.replay.iter().cloned().collect(), folders: Vec::new() };
    targets.iter().for_each(|target| inputs.add_plan(&target.plan));
    let coverage = &args.options.coverage;
    let mut counting = coverage.prepare(targets.iter().map(|target| &target.plan), options.limits, &mut inputs)?;
    args.options.claim(results, inputs, Some(&reporter))?;

    // Dying at once would leave the recordings behind.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, options.interrupted.clone())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, options.interrupted.clone())?;
    }
    let finds_guests = targets.is_empty();
    let mut exec =
        Exec { options: &options, engines: args.options.engines(), recorder: &results.recorder, progress: &Printer };
    let sandboxes = exec.run(targets)?;
    if finds_guests {
        counting =
            coverage.prepare(sandboxes.iter().map(|it| it.plan()), options.limits, &mut InputFiles::default())?;
    }
    let seeded = options.corpus.as_ref().map(SharedCorpus::finish).transpose();
    if let Ok(Some(count)) = seeded {
        diagnostics::print_line(&format!("corpus: {}", counted(count, "input")));
    }
    let (verdict, finished) = (results.recorder.verdict(), results.recorder.finish());
    reporter.coverage = counting.collect(&sandboxes);
    let covered = counting.write(&reporter.coverage, results);
    let extent = if args.partial || options.replay.is_some() { Extent::Partial } else { Extent::Whole };
    let exit = reporter.conclude(verdict, extent, results)?;
    covered?;
    finished?;
    seeded.map(|_| exit)
}
