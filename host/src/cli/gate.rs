//! The end of `test` and `report`: the verdict is judged, and every report is written.

use super::exit::Exit;
use super::{diagnostics, output};
use crate::catalog::{self, Assertion, Verdict};
use crate::report::{Report, github, html, json, junit, summary};
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone)]
pub(crate) struct GateArgs {
    /// Fail if a property of this catalog is gone or has changed kind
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
enum Format {
    Human,
    Json,
}

impl GateArgs {
    pub(crate) fn prints_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Reads the baseline, so that an unusable one is found before anything runs.
    pub(crate) fn prepare(&self) -> anyhow::Result<Gate> {
        let baseline = self.baseline.as_deref().map(catalog::load_baseline).transpose()?.unwrap_or_default();
        Ok(Gate { args: self.clone(), baseline })
    }
}

pub(crate) struct Gate {
    args: GateArgs,
    baseline: Vec<Assertion>,
}

impl Gate {
    /// A catalog says what is there now, so the baseline itself must not serve as one: nothing would be dropped.
    pub(crate) fn is_baseline(&self, catalog: &Path) -> bool {
        self.baseline_file()
            .zip(catalog::catalog_file(catalog).ok())
            .is_some_and(|(baseline, catalog)| output::is_same_file(&baseline, &catalog))
    }

    pub(crate) fn baseline_file(&self) -> Option<PathBuf> {
        catalog::catalog_file(self.args.baseline.as_deref()?).ok()
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.args.junit.iter().chain(&self.args.html)
    }

    /// Writes every report that can be written. If one cannot, that is the error.
    pub(crate) fn conclude(self, verdict: Verdict, partial: bool) -> anyhow::Result<Exit> {
        let report = Report::new(verdict, &self.baseline, partial);
        let write_junit = |path| output::replace_file(path, junit::render(&report)?.as_bytes());
        let write_html = |path| output::replace_file(path, html::render(&report).as_bytes());
        let written = [
            self.args.junit.as_deref().map_or(Ok(()), write_junit),
            self.args.html.as_deref().map_or(Ok(()), write_html),
            self.print(&report),
            self.tell_github(&report),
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
            let annotations = github::annotations(report);
            // The runner reads commands from both streams, and JSON must have its own to itself.
            match self.args.format {
                Format::Human => output::print(annotations.as_bytes())?,
                Format::Json => io::stderr().write_all(annotations.as_bytes())?,
            }
        }
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
        let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(github::step_summary(report).as_bytes()))
            .with_context(|| format!("cannot write the step summary {}", Path::new(&path).display()))
    }
}
