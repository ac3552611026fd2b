//! `proviso check`: every error of specs and their guests, without running them.

use super::exit::Exit;
use super::gate::Format;
use super::{diagnostics, output};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, counted};
use crate::guest::Guest;
use crate::plan::Plan;
use crate::plan::load;
use crate::terminal::printable;
use crate::weave::{Linkage, Mode, weave};
use serde_json::json;
use std::collections::HashMap;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Examples:
  proviso check specs
  proviso check specs/max.toml --guest build/max.wasm

Exit status:
  0  every spec fits its guest
  2  a spec or a guest is unusable";

/// Check specs against their guests and list every error, running nothing
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(super) struct Args {
    /// Specs, or folders to search for .toml files
    #[arg(value_name = "SPEC_OR_DIR", required = true)]
    specs: Vec<PathBuf>,

    /// Use this guest instead of the one that a spec names
    #[arg(long, value_name = "FILE")]
    guest: Option<PathBuf>,

    /// Also say which clauses are compiled to wasm, and why the others are left to the host
    #[arg(long)]
    compiled: bool,

    /// With json, print the errors and warnings as one object, for an editor
    #[arg(long, value_enum, default_value = "human", conflicts_with = "compiled")]
    format: Format,
}

pub(super) fn run(args: Args) -> anyhow::Result<Exit> {
    if args.format == Format::Json {
        return print_json(&args);
    }
    for (spec, plan) in load::plan_each(&args.specs, args.guest.as_deref())? {
        diagnostics::print_all(&warnings(&plan));
        let line = format!(
            "ok: {} ({}, {}, {})",
            spec.path.clone().unwrap_or_default().display(),
            counted(
                plan.contracts.iter().filter(|contract| contract.span.is_some() && !contract.is_bundled).count(),
                "contract"
            ),
            counted(plan.listed_properties().chain(&plan.assertions).filter(|it| !it.is_vacuous()).count(), "check"),
            counted(plan.script.scenarios.len(), "scenario"),
        );
        output::print(format!("{}\n", printable(&line)).as_bytes())?;
        if args.compiled {
            output::print(compilation(&plan)?.as_bytes())?;
        }
    }
    Ok(Exit::Held)
}

fn warnings(plan: &Plan) -> Diagnostics {
    let mut warnings = plan.warnings.clone();
    // An embedder can provide what this host cannot, so the spec itself is sound.
    warnings.extend(crate::run::check_imports(plan).into_iter().map(Diagnostic::warning));
    warnings
}

fn print_json(args: &Args) -> anyhow::Result<Exit> {
    let (plans, mut all) = load::plan_sound(&args.specs, args.guest.as_deref());
    all.extend(plans.iter().flat_map(|(_, plan)| warnings(plan)));
    let listed: Vec<_> = all.sorted().into_iter().map(as_json).collect();
    output::print(format!("{:#}\n", json!({ "version": 1, "diagnostics": listed })).as_bytes())?;
    Ok(if all.has_errors() { Exit::Unusable } else { Exit::Held })
}

fn as_json(diagnostic: &Diagnostic) -> serde_json::Value {
    let position = |place: &Place, at: usize| {
        let (line, column) = Place { range: at..at, ..place.clone() }.line_and_column();
        json!({ "line": line, "column": column })
    };
    let place = diagnostic.place.as_ref();
    json!({
        "severity": if diagnostic.is_warning { "warning" } else { "error" },
        "message": diagnostic.message,
        "file": place.map(|place| &place.source.name),
        "start": place.map(|place| position(place, place.range.start)),
        "end": place.map(|place| position(place, place.range.end)),
        "label": diagnostic.label,
        "notes": Vec::from_iter(diagnostic.notes.iter().map(|(kind, text)| json!({ "kind": kind, "text": text }))),
    })
}

/// A line for each clause.
fn compilation(plan: &Plan) -> anyhow::Result<String> {
    let interpreted: HashMap<_, _> = match *plan.guest {
        Guest::Module(_) => {
            let woven =
                weave(plan, Mode::Hosted { linkage: Linkage::Alone, compiles: true, probing: Default::default() })?;
            woven.omissions.into_iter().map(|omission| (omission.id, omission.why)).collect()
        }
        Guest::Component(_) => plan
            .listed_properties()
            .map(|clause| (clause.id.clone(), "a component is checked on the host".to_owned()))
            .collect(),
    };
    let line = |id: &String| match interpreted.get(id) {
        Some(why) => format!("  interpreted  {} ({})\n", printable(id), printable(why)),
        None => format!("  compiled     {}\n", printable(id)),
    };
    Ok(plan.listed_properties().map(|clause| line(&clause.id)).collect())
}
