//! `proviso catalog`: every property of a guest, without running it.

use super::exit::Exit;
use super::files::{self, InputFiles};
use super::{diagnostics, logs, output};
use crate::catalog::{self, Assertion, Entry, GuestId, Run, Scan, SourceLocation};
use crate::diagnostic::Diagnostics;
use crate::plan::{load, packed};
use crate::report::describe_dropped;
use crate::terminal::printable;
use crate::verdict::{Baseline, Ledger};
use anyhow::ensure;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const AFTER_HELP: &str = "\
Examples:
  proviso catalog guest.wasm -o catalog.jsonl
  proviso catalog guest.wasm --check catalog.jsonl --source src
  proviso catalog --spec specs/max.toml

Exit status:
  0  the catalog was written, and every check held
  1  something of the baseline or of the source is missing or has changed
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

    /// Fail if a property or a scenario of this catalog is gone, a clause has changed, or a waiver is new
    #[arg(long, value_name = "BASELINE")]
    check: Option<PathBuf>,

    /// Fail if this Rust source declares an assertion that the guests lack; with no guest, print the source's
    #[arg(long, value_name = "DIR")]
    source: Vec<PathBuf>,
}

/// A guest under its specs, and every place at which one of its properties is written.
type CatalogLines = (Run, Vec<Assertion>);

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let baseline = args.check.as_deref().map(Baseline::load).transpose()?.unwrap_or_default();
    let scans = args.source.iter().map(|root| scan(root)).collect::<anyhow::Result<Vec<_>>>()?;
    let mut inputs = InputFiles { files: logs::shared(), ..InputFiles::default() };
    inputs.files.extend(scans.iter().flat_map(|scan| scan.files.clone()));
    let listings = match args.paths.is_empty() && args.spec.is_empty() {
        true => vec![(Run::default(), scans.iter().map(Scan::catalog).collect::<Result<Vec<_>, _>>()?.concat())],
        false => list_guests(&args, &mut inputs)?,
    };
    inputs.keep_apart(args.output.as_deref().as_slice())?;

    let (mut ledger, mut entries) = (Ledger::default(), Vec::new());
    for (run, sites) in listings {
        entries.extend(Entry::all_of(&run, catalog::merge(sites.clone())?));
        ledger.add_planned(run, &sites)?;
    }
    entries.sort_by(|a, b| match (&a.assertion, &b.assertion) {
        (Some(a), Some(b)) => a.catalog_order(b),
        (a, b) => a.is_some().cmp(&b.is_some()),
    });

    let dropped = args.check.iter().flat_map(|_| baseline.compare(&mut ledger.verdict())).collect::<Vec<_>>();
    for dropped in &dropped {
        let (state, notes) = describe_dropped(dropped);
        diagnose("error", &dropped.id, &dropped.location, &state);
        notes.iter().for_each(|(name, text)| diagnostics::print_line(&format!("  = {name}: {}", printable(text))));
    }
    let mut held = dropped.is_empty();
    for scan in &scans {
        held &= check_source(scan, &entries);
    }

    let mut lines = Vec::new();
    catalog::write_entries(&entries, &mut lines)?;
    let baseline_file = args.check.as_deref().map(catalog::catalog_file).transpose()?;
    match &args.output {
        // Replacing the baseline would let the same command pass the second time.
        Some(path) if !held && baseline_file.is_some_and(|baseline| files::is_same_file(path, &baseline)) => {}
        Some(path) => output::replace_file(path, &lines, None)?,
        None => output::print(&lines)?,
    }
    Ok(if held { Exit::Held } else { Exit::Failed })
}

fn scan(root: &Path) -> anyhow::Result<Scan> {
    let scan = Scan::of_tree(root)?;
    for error in &scan.skipped {
        diagnostics::warn(&format!("{error}; skipped"));
    }
    for location in &scan.computed {
        diagnostics::warn(&format!("{location}: the message is not a literal, so --source cannot check it"));
    }
    Ok(scan)
}

/// Whether the guests have every assertion of the source.
fn check_source(scan: &Scan, entries: &[Entry]) -> bool {
    let built: HashMap<_, _> = entries.iter().flat_map(|it| &it.assertion).map(|it| (&it.id, it.kind)).collect();
    let is_missing = |site: &&Assertion| built.get(&site.id) != Some(&site.kind);
    for site in scan.test_sites.iter().filter(is_missing) {
        diagnose("warning", &site.id, &site.location, "only in test code, so the guest need not have it");
    }
    let missing: Vec<_> = scan.sites.iter().filter(is_missing).collect();
    for site in &missing {
        let state = match built.get(&site.id) {
            Some(now) => format!("{} in the source, but {now} in the guest", site.kind),
            None => "in the source, but not in the guest: a `cfg` left it out, the guest is stale, or the linker \
                     dropped it (if nothing names its crate, add `use CRATE as _;`)"
                .to_owned(),
        };
        diagnose("error", &site.id, &site.location, &state);
    }
    missing.is_empty()
}

fn diagnose(level: &str, id: &str, location: &SourceLocation, state: &str) {
    diagnostics::print_line(&format!("{level}: `{}` is {state}", printable(id)));
    if !location.file.is_empty() {
        diagnostics::print_line(&format!(" --> {}", printable(&location.to_string())));
    }
}

fn list_guests(args: &Args, inputs: &mut InputFiles) -> anyhow::Result<Vec<CatalogLines>> {
    let mut guests = Vec::new();
    for path in &args.paths {
        guests.extend(guests_at(path)?);
    }
    if args.paths.is_empty() {
        guests.push(guest_of(&args.spec)?);
    }
    let (mut listings, mut errors) = (Vec::<CatalogLines>::new(), Vec::new());
    for guest in guests {
        match list_guest(&guest, &args.spec, inputs) {
            Ok((run, _)) if listings.iter().any(|(listed, _)| *listed == run) => {}
            Ok(listing) => listings.push(listing),
            Err(error) => errors.push(error),
        }
    }
    let Some(last) = errors.pop() else { return Ok(listings) };
    errors.iter().for_each(diagnostics::print_error);
    Err(last)
}

fn list_guest(guest: &Path, specs: &[PathBuf], inputs: &mut InputFiles) -> anyhow::Result<CatalogLines> {
    // A script is unpacked as its plan is made.
    let survey = (!packed::is_script(guest)).then(|| catalog::survey_file(guest)).transpose()?;
    if let Some(survey) = survey.filter(|survey| !survey.has_contracts && specs.is_empty()) {
        inputs.files.push(guest.to_owned());
        let run = Run { guest: GuestId::new(guest, ""), ..Run::default() };
        return Ok((run, [survey.assertions, survey.other_sites].concat()));
    }
    let plan = load::plan_of_files(guest, specs)?;
    inputs.add_plan(&plan);
    Ok((plan.run(), plan.sites().cloned().collect()))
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
