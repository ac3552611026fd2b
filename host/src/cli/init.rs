//! `proviso init`: a first spec for a guest.

use super::exit::Exit;
use super::{diagnostics, output};
use crate::init::first_spec;
use crate::plan::Request;
use crate::plan::load;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso init guest.wasm > guest.toml
  proviso init pkg/app_bg.wasm --glue dist/app.js > app.toml

For a guest of wasm-bindgen, emscripten or AssemblyScript, names and types are read from the glue, which is never run.
The spec names the guest by the path that is given here, so save it in this folder.

Exit status:
  0  the spec was printed
  2  the guest or the glue is unusable";

/// Print a starter spec with every export and import of a guest
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The .wasm or .wat file
    guest: PathBuf,
    /// The JavaScript that was generated with the guest, if it is not beside it
    #[arg(long, value_name = "FILE")]
    glue: Option<PathBuf>,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let plan = load::plan(Some(&args.guest), &Request::default())?;
    diagnostics::print_all(&plan.warnings);
    output::print(first_spec(&plan, &args.guest, args.glue.as_deref())?.as_bytes())?;
    Ok(Exit::Held)
}
