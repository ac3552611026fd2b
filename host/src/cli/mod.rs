//! The command line: the only code that prints or exits.

mod events;
mod exit;
mod output;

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
enum Command {}

/// Runs the `proviso` binary.
pub fn main() -> ExitCode {
    let outcome: anyhow::Result<Exit> = match Cli::parse().command {};
    let exit = outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::Unusable
    });
    ExitCode::from(exit.code())
}
