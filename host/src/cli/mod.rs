//! The command line: the only code that prints or exits.

mod audit;
mod catalog;
mod check;
mod coverage;
mod diagnostics;
mod eval;
mod exec;
mod exit;
mod files;
mod fuzz;
mod fuzz_progress;
mod gate;
mod init;
mod logs;
mod man;
mod mutate;
mod options;
mod output;
mod report;
mod results;
mod run;
mod test;
mod wave;
mod weave;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use exit::Exit;
use results::Results;
use std::process::ExitCode;

/// Contracts for WebAssembly: check every call against a spec, and fail CI on what broke or never ran
#[derive(Parser)]
#[command(name = "proviso", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Test(test::Args),
    Exec(exec::Args),
    Catalog(catalog::Args),
    Report(report::Args),
    Check(check::Args),
    Init(init::Args),
    Fuzz(fuzz::Args),
    Mutate(mutate::Args),
    Weave(weave::Args),
    Eval(eval::Args),
    Man(man::Args),
    /// Print the JSON Schema of spec files, for an editor
    Schema,
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the `proviso` binary.
pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let parsed = Cli::try_parse_from(&words);
    let wants_help = parsed.as_ref().is_err_and(|error| !error.use_stderr());
    let results = if wants_help { Results::default() } else { Results::begin(&words) };
    let outcome = match parsed {
        Ok(cli) => dispatch(cli.command, &results),
        // Clap's own exit would ignore an error.
        Err(help) if wants_help => help.print().map(|()| Exit::Held).context("cannot write to standard output"),
        Err(misuse) => {
            results.recorder.refuse("its command line is wrong".to_owned());
            misuse.exit()
        }
    };
    let exit = outcome.unwrap_or_else(|error| {
        results.recorder.refuse(diagnostics::first_error(&error));
        diagnostics::print_error(&error);
        Exit::Unusable
    });
    ExitCode::from(exit.code())
}

fn dispatch(command: Command, results: &Results) -> anyhow::Result<Exit> {
    let print = |text: &[u8]| output::print(text).map(|()| Exit::Held);
    match command {
        Command::Run(args) => run::run(args, results),
        Command::Test(args) => test::run(args, results),
        Command::Exec(args) => exec::run(args, results),
        Command::Catalog(args) => catalog::run(args),
        Command::Report(args) => report::run(args, results),
        Command::Check(args) => check::run(args),
        Command::Init(args) => init::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Schema => print(format!("{:#}\n", crate::spec::schema::json_schema()).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "proviso", &mut script);
            print(&script)
        }
        Command::Man(args) => man::run(args, Cli::command()),
        Command::Fuzz(args) => fuzz::run(args, results),
        Command::Mutate(args) => mutate::run(args, results),
        Command::Weave(args) => weave::run(args),
    }
}
