//! The command line: the only code that prints or exits.

mod catalog;
mod check;
mod diagnostics;
mod discover;
mod eval;
mod events;
mod exit;
mod fuzz;
mod gate;
mod init;
mod load;
mod man;
mod options;
mod output;
mod report;
mod run;
mod test;
mod weave;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use exit::Exit;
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
    Catalog(catalog::Args),
    Report(report::Args),
    Check(check::Args),
    Init(init::Args),
    Fuzz(fuzz::Args),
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
    let outcome = match Cli::try_parse() {
        Ok(cli) => dispatch(cli.command),
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        // Clap's own exit would ignore an error.
        Err(help) => help.print().map(|()| Exit::Held).context("cannot write to standard output"),
    };
    let exit = outcome.unwrap_or_else(|error| {
        diagnostics::print_error(&error);
        Exit::Unusable
    });
    ExitCode::from(exit.code())
}

fn dispatch(command: Command) -> anyhow::Result<Exit> {
    let print = |text: &[u8]| output::print(text).map(|()| Exit::Held);
    match command {
        Command::Run(args) => run::run(args),
        Command::Test(args) => test::run(args),
        Command::Catalog(args) => catalog::run(args),
        Command::Report(args) => report::run(args),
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
        Command::Fuzz(args) => fuzz::run(args),
        Command::Weave(args) => weave::run(args),
    }
}
