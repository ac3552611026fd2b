//! The command line: the only code that prints or exits.

mod catalog;
mod events;
mod exit;
mod gate;
mod output;
mod report;

use clap::{Parser, Subcommand};
use exit::Exit;
use std::process::ExitCode;

/// Contracts for WebAssembly
#[derive(Parser)]
#[command(name = "proviso", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Catalog(catalog::Args),
    Report(report::Args),
}

/// Runs the `proviso` binary.
pub fn main() -> ExitCode {
    let outcome: anyhow::Result<Exit> = match Cli::parse().command {
        Command::Catalog(args) => catalog::run(args),
        Command::Report(args) => report::run(args),
    };
    let exit = outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::Unusable
    });
    ExitCode::from(exit.code())
}
