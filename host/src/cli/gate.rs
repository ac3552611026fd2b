//! The end of `test` and `report`: the verdict is judged, and every report is written.

use super::exit::Exit;
use super::results::Results;
use super::{diagnostics, files, output};
use crate::catalog::{self};
use crate::coverage::Coverage;
use crate::report::{Extent, Report, github, html, json, junit, summary};
use crate::verdict::{Baseline, Verdict};
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone)]
pub(crate) struct GateArgs {
    /// Fail if a property or a scenario of this catalog is gone, a clause has changed, or a waiver is new
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// What to print on standard output
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,

    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Write a report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub(super) enum Format {
    Human,
    Json,
}

impl GateArgs {
    pub(crate) fn prints_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Reads the baseline, so that an unusable one is found before anything runs.
    pub(crate) fn prepare(&self) -> anyhow::Result<Reporter> {
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?.unwrap_or_default();
        Ok(Reporter {
            args: self.clone(),
            baseline,
            coverage: Coverage::default(),
            step_summary: files::from_variable("GITHUB_STEP_SUMMARY"),
        })
    }
}

pub(crate) struct Reporter {
    args: GateArgs,
    pub baseline: Baseline,
    /// For the page to show.
    pub coverage: Coverage,
    step_summary: Option<PathBuf>,
}

impl Reporter {
    pub(crate) fn baseline_file(&self) -> Option<PathBuf> {
        catalog::catalog_file(self.args.baseline.as_deref()?).ok()
    }

    pub(crate) fn outputs(&self) -> Vec<&Path> {
        self.args.junit.iter().chain(&self.args.html).chain(&self.step_summary).map(PathBuf::as_path).collect()
    }

    pub(super) fn conclude(self, verdict: Verdict, extent: Extent, results: &Results) -> anyhow::Result<Exit> {
        self.write(&Report::new(verdict, &self.baseline, extent), results)
    }

    /// Writes every report that can be written. If one cannot, that is the error.
    pub(super) fn write(&self, report: &Report, results: &Results) -> anyhow::Result<Exit> {
        let written = [
            self.args.junit.as_deref().map_or(Ok(()), |path| results.write_report(path, &junit::render(report))),
            self.args
                .html
                .as_deref()
                .map_or(Ok(()), |path| results.write_report(path, &html::render(report, &self.coverage))),
            self.print(report),
            self.tell_github(report),
        ];
        written.into_iter().collect::<anyhow::Result<()>>()?;
        Ok(match (report.is_usable(), report.passed()) {
            (false, _) => Exit::Unusable,
            (true, false) => Exit::Failed,
            (true, true) => Exit::Held,
        })
    }

    fn print(&self, report: &Report) -> anyhow::Result<()> {
        let text = match self.args.format {
            Format::Human => summary::render(report, AutoStream::choice(&io::stdout()) != ColorChoice::Never),
            Format::Json => json::render(report),
        };
        output::print(text.as_bytes())
    }

    fn tell_github(&self, report: &Report) -> anyhow::Result<()> {
        if diagnostics::is_under_github() {
            let annotations = github::annotations(report, &from_workspace);
            // The runner reads commands from both streams, and JSON must have its own to itself.
            match self.args.format {
                Format::Human => output::print(annotations.as_bytes())?,
                Format::Json => io::stderr().write_all(annotations.as_bytes())?,
            }
        }
        let Some(path) = &self.step_summary else { return Ok(()) };
        output::append_to(path)
            .and_then(|mut file| file.write_all(github::step_summary(report).as_bytes()))
            .with_context(|| format!("cannot write the step summary {}", path.display()))
    }
}

/// GitHub looks for a file from the root of the repository, wherever the step ran. A compiler's path may be from any
/// folder between the two, such as a cargo workspace's.
fn from_workspace(file: &str) -> String {
    let Some(root) = files::from_variable("GITHUB_WORKSPACE").map(|root| files::resolve(&root)) else {
        return file.to_owned();
    };
    let working = files::resolve(Path::new("."));
    let mut places = working.ancestors().map(|folder| files::resolve(&folder.join(file)));
    let found = places.find(|place| place.is_file() && place.starts_with(&root));
    let place = found.unwrap_or_else(|| files::resolve(Path::new(file)));
    place
        .strip_prefix(&root)
        .map_or(file.to_owned(), |path| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}
