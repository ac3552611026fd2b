//! `proviso init`: a first spec for a guest.

use super::exit::Exit;
use super::{diagnostics, output};
use crate::init::first_spec;
use crate::plan::Request;
use crate::plan::load;
use crate::spec::Document;
use std::path::PathBuf;
use std::sync::Arc;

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
    /// The .wasm or .wat file, or JavaScript that has the module in base64
    guest: PathBuf,
    /// The JavaScript that was generated with the guest, if it is not beside it
    #[arg(long, value_name = "FILE")]
    glue: Option<PathBuf>,
    /// The digest of the module, where the JavaScript has several
    #[arg(long, value_name = "DIGEST", value_parser = parse_digest)]
    sha256: Option<String>,
}

fn parse_digest(text: &str) -> Result<String, &'static str> {
    if hex::decode(text).is_ok_and(|bytes| bytes.len() == 32) {
        Ok(text.to_owned())
    } else {
        Err("write 64 hex digits")
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let pin = args.sha256.map(|digest| format!("sha256 = \"{digest}\"\n"));
    let specs: Vec<_> = pin.iter().map(|pin| Arc::new(Document::parse("--sha256", pin))).collect();
    let plan = load::plan_for(load::guest(Some(&args.guest), &specs), &Request::default())?;
    diagnostics::print_all(&plan.warnings);
    let spec = first_spec(&plan, &args.guest, args.glue.as_deref())?;
    output::print((pin.unwrap_or_default() + &spec).as_bytes())?;
    Ok(Exit::Held)
}
