//! `proviso init`: a first spec for a guest.

use super::exit::Exit;
use super::starter::starter_spec;
use super::{diagnostics, output};
use crate::plan::Request;
use crate::plan::load;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso init guest.wasm > guest.toml

The spec names the guest by the path that is given here, so save it in this folder.

Exit status:
  0  the spec was printed
  2  the guest is unusable";

/// Print a starter spec with every export and import of a guest
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The .wasm or .wat file
    guest: PathBuf,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let plan = load::plan(Some(&args.guest), &Request::default())?;
    diagnostics::print_all(&plan.warnings);
    output::print(starter_spec(&plan, &args.guest.to_string_lossy()).as_bytes())?;
    Ok(Exit::Held)
}
