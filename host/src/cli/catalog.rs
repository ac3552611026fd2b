//! `proviso catalog`: every property of a guest, without running it.

use super::exit::Exit;
use super::{diagnostics, load, output};
use crate::catalog::{self, Assertion, Scan};
use crate::diagnostic::Diagnostics;
use crate::report::describe_dropped;
use crate::terminal::printable;
use anyhow::ensure;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const AFTER_HELP: &str = "\
Examples:
  proviso catalog guest.wasm -o catalog.jsonl
  proviso catalog guest.wasm --check catalog.jsonl --source src
  proviso catalog --spec specs/max.toml

Exit status:
  0  the catalog was written, and every check held
  1  a property of the baseline or of the source is missing, or has another kind
  2  a guest, a spec, the source or the baseline is unusable";

/// Print the properties of guests as JSON lines, running nothing
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// Guests, or folders to search for .wasm and .wat files
    #[arg(value_name = "PATH", required_unless_present_any = ["spec", "source"])]
    paths: Vec<PathBuf>,

    /// Also list the clauses of this spec; with no PATH, for the guest that it names
    #[arg(long, value_name = "FILE")]
    spec: Vec<PathBuf>,

    /// Write the catalog to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Fail if a property of this catalog is gone or has changed kind
    #[arg(long, value_name = "BASELINE")]
    check: Option<PathBuf>,

    /// Fail if this Rust source declares an assertion that the guests lack; with no guest, print the source's
    #[arg(long, value_name = "DIR")]
    source: Vec<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let baseline = args.check.as_deref().map(catalog::load_baseline).transpose()?.unwrap_or_default();
    let scans = args.source.iter().map(|root| scan(root)).collect::<anyhow::Result<Vec<_>>>()?;
    let mut sites = Vec::new();
    if args.paths.is_empty() && args.spec.is_empty() {
        scans.iter().try_for_each(|scan| scan.catalog().map(|found| sites.extend(found)))?;
    } else {
        sites = properties_of_guests(&args)?;
    }
    let properties = catalog::merge(sites)?;

    let mut held = true;
    for dropped in catalog::dropped(&baseline, &properties) {
        held = false;
        diagnose("error", &dropped.expected, &describe_dropped(&dropped));
    }
    for scan in &scans {
        held &= check_source(scan, &properties);
    }

    let mut lines = Vec::new();
    catalog::write(&properties, &mut lines)?;
    match &args.output {
        // Replacing the baseline would let the same command pass the second time.
        Some(path) if !held && args.check.as_ref().is_some_and(|baseline| output::is_same_file(path, baseline)) => {}
        Some(path) => output::replace_file(path, &lines)?,
        None => output::print(&lines)?,
    }
    Ok(if held { Exit::Held } else { Exit::Failed })
}

fn scan(root: &Path) -> anyhow::Result<Scan> {
    let scan = Scan::of_tree(root)?;
    for location in &scan.computed {
        diagnostics::warn(&format!("{location}: the message is not a literal, so --source cannot check it"));
    }
    Ok(scan)
}

/// Whether the guests have every assertion of the source.
fn check_source(scan: &Scan, properties: &[Assertion]) -> bool {
    for missing in catalog::dropped(&scan.test_sites, properties) {
        diagnose("warning", &missing.expected, "only in test code, so the guest need not have it");
    }
    let missing = catalog::dropped(&scan.sites, properties);
    for missing in &missing {
        let state = match missing.now {
            Some(now) => format!("{} in the source, but {now} in the guest", missing.expected.kind),
            None => "in the source, but not in the guest: a `cfg` left it out, the guest is stale, or the linker \
                     dropped it (if nothing names its crate, add `use CRATE as _;`)"
                .to_owned(),
        };
        diagnose("error", &missing.expected, &state);
    }
    missing.is_empty()
}

fn diagnose(level: &str, assertion: &Assertion, state: &str) {
    let place = assertion.location.to_string();
    diagnostics::print_line(&format!("{level}: `{}` is {state}\n --> {}", printable(&assertion.id), printable(&place)));
}

fn properties_of_guests(args: &Args) -> anyhow::Result<Vec<Assertion>> {
    let mut guests = Vec::new();
    for path in &args.paths {
        guests.extend(guests_at(path)?);
    }
    if args.paths.is_empty() {
        guests.push(guest_of(&args.spec)?);
    }
    output::keep_apart(&args.output, guests.iter().chain(&args.spec).cloned())?;
    let (mut sites, mut errors) = (Vec::new(), Vec::new());
    for guest in guests {
        match properties_of_guest(&guest, &args.spec) {
            Ok(found) => sites.extend(found),
            Err(error) => errors.push(error),
        }
    }
    let Some(last) = errors.pop() else { return Ok(sites) };
    errors.iter().for_each(diagnostics::print_error);
    Err(last)
}

fn properties_of_guest(guest: &Path, specs: &[PathBuf]) -> anyhow::Result<Vec<Assertion>> {
    let mut survey = catalog::survey_file(guest)?;
    if survey.embeds_spec || !specs.is_empty() {
        survey.assertions.extend(load::clause_properties(guest, specs)?);
    }
    Ok(survey.assertions)
}

fn guest_of(specs: &[PathBuf]) -> Result<PathBuf, Diagnostics> {
    let mut errors = Diagnostics::default();
    let specs = load::documents(specs, &mut errors);
    specs.iter().for_each(|spec| errors.extend(spec.errors.clone()));
    errors.with(load::guest_path(None, &specs).map_err(Diagnostics::from))
}

fn guests_at(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut guests = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let is_guest = entry
            .path()
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("wasm") || it.eq_ignore_ascii_case("wat"));
        if is_guest && entry.file_type().is_file() {
            guests.push(entry.into_path());
        }
    }
    ensure!(!guests.is_empty(), "{}: there is no .wasm or .wat file here", path.display());
    Ok(guests)
}
