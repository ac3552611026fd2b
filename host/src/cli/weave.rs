//! `proviso weave`: a module that checks itself.

use super::exit::Exit;
use super::files::InputFiles;
use super::{diagnostics, logs, output};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::plan::Request;
use crate::plan::load;
use crate::spec::OnError;
use crate::weave::{Mode, weave};
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso weave lib.wasm --spec lib.toml -o lib.checked.wasm
  proviso weave lib.wasm --spec lib.toml --on-error record --skip-unweavable -o lib.counted.wasm

Exit status:
  0  the module was written
  2  a spec or the guest is unusable, a clause cannot be woven, or the module cannot be written";

/// Write a module that checks its own contracts, in any runtime
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// The .wasm or .wat file of a core module; by default the spec's guest
    guest: Option<PathBuf>,

    /// A spec to weave in, besides the contracts that the guest carries
    #[arg(long, value_name = "FILE")]
    spec: Vec<PathBuf>,

    /// Where to write the module
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// What a violation does, whatever the spec says
    #[arg(long, value_name = "MODE", value_parser = ["fail", "record"])]
    on_error: Option<String>,

    /// Leave out what cannot be woven, and list it
    #[arg(long)]
    skip_unweavable: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    let mut errors = Diagnostics::default();
    let specs = load::documents(&args.spec, &mut errors);
    let on_error = args.on_error.as_deref().map(OnError::named);
    let guest = load::guest(args.guest.as_deref(), &specs);
    match guest.as_deref() {
        Ok(Guest::Component(guest)) => {
            anyhow::bail!("{} is a component, and only a core module can be woven", guest.name)
        }
        Ok(Guest::Module(guest)) if guest.woven.is_some() => {
            anyhow::bail!("{} is woven already: weave its original", guest.name)
        }
        _ => {}
    }
    let plan = errors.with(load::plan_for(guest, &Request { specs: &specs, on_error, ..Request::default() }))?;
    let (name, module) = (plan.guest.name(), plan.module());
    let mut inputs = InputFiles { files: logs::shared(), ..InputFiles::default() };
    inputs.add_plan(&plan);
    // A build may weave its own binary in place, if it says so plainly.
    if !module.is_from_text && args.guest.as_ref() == Some(&args.output) {
        inputs.files.retain(|file| *file != args.output);
    }
    inputs.keep_apart(&[&args.output])?;
    anyhow::ensure!(
        !plan.contracts.is_empty() || !plan.invariants.is_empty() || !plan.memory.all().is_empty(),
        "there is no contract to weave into {name}"
    );
    diagnostics::print_all(&plan.warnings);

    let woven = weave(&plan, Mode::Standalone)?;
    let mut omissions = Diagnostics::default();
    for omission in &woven.omissions {
        let said = |message| Diagnostic { place: omission.place.clone(), ..Diagnostic::new(message) };
        omissions.push(match args.skip_unweavable {
            true => Diagnostic::new(format!("left out `{}`: {}", omission.id, omission.why)).warning(),
            false => said(format!("`{}` cannot be woven: {}", omission.id, omission.why))
                .help("`--skip-unweavable` leaves it out"),
        });
    }
    omissions.clone().with(Ok(()))?;
    diagnostics::print_all(&omissions);
    // Of a text module, the debug information was our own.
    if !woven.stale_sections.is_empty() && !module.is_from_text {
        let dropped = woven.stale_sections.join(", ");
        diagnostics::print(
            &Diagnostic::new(format!("dropped the debug information that weaving made stale: {dropped}")).warning(),
        );
    }
    // Wrappers can take a module that was near one of wasm's limits past it.
    let validated =
        wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::all()).validate_all(&woven.bytes);
    validated.map_err(|error| anyhow::anyhow!("{name} would not be valid once woven: {}", error.message()))?;
    output::replace_file(&args.output, &woven.bytes, None)?;
    Ok(Exit::Held)
}
