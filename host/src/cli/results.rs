//! A command's logs and reports, from its first moment: none may still show an earlier run if this one is refused or
//! killed, and none may replace an input.
//!
//! Not every input is known until the specs have been read. So at first only files that are plainly earlier results
//! are touched, and the rest wait for `claim`.

use super::files::{self, InputFiles};
use super::logs::{self, LogFiles};
use super::output;
use crate::catalog::{self};
use crate::coverage::lcov;
use crate::report::{html, junit};
use crate::verdict::Recorder;
use clap::CommandFactory;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Results {
    pub recorder: Recorder,
    logs: LogFiles,
    /// Of each earlier report that was removed, for the one that takes its place.
    permissions: HashMap<PathBuf, Permissions>,
}

impl Results {
    /// Reads the words itself, since a command line that does not parse must not leave results either.
    pub(super) fn begin(words: &[OsString]) -> Results {
        let mut results = Results::default();
        let command = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
        // A command that is misspelt, or comes after its options, may have been meant to run one.
        let is_unknown = words.len() > 1 && super::Cli::command().find_subcommand(command).is_none();
        let is_for_the_recorder = words.get(2).is_some_and(|word| word == "--prepare");
        let runs_a_guest =
            is_unknown || matches!(command, "run" | "test" | "fuzz") || (command == "exec" && !is_for_the_recorder);
        if !runs_a_guest && !matches!(command, "report" | "mutate") {
            return results;
        }
        let CommandLine { events, reports, mut others } = CommandLine::of(&words[if is_unknown { 1 } else { 2 }..]);
        others.extend(files::from_variable(catalog::VARIABLE));
        // A folder may stand for the catalog in it.
        let catalogs: Vec<_> = others.iter().filter_map(|path| catalog::catalog_file(path).ok()).collect();
        others.extend(catalogs);
        let is_free = |path: &&PathBuf| {
            !files::is_standard_input(path) && !others.iter().any(|other| files::is_same_file(path, other))
        };
        for path in reports.iter().filter(is_free) {
            if !output::is_stream(path)
                && [junit::START, html::START, lcov::START, MUTANTS_START].iter().any(|it| starts_with(path, it))
            {
                results.remove(path);
            }
        }
        let shared = logs::shared();
        if !runs_a_guest || (events.is_empty() && shared.is_empty()) {
            return results;
        }
        results.recorder = Recorder::with_sink(results.logs.clone());
        results.recorder.write_header();
        let is_blank = |path: &Path| output::is_stream(path) || path.metadata().map_or(true, |it| it.len() == 0);
        // `claim` tries again, and says what is wrong.
        for path in shared.iter().filter(is_free).filter(|path| is_blank(path) || starts_with(path, EVENT_START)) {
            _ = results.logs.open(path, false);
        }
        for path in events.iter().filter(is_free).filter(|path| is_blank(path) || starts_with(path, LOG_START)) {
            _ = results.logs.open(path, !shared.iter().any(|log| files::is_same_file(log, path)));
        }
        results
    }

    fn remove(&mut self, path: &Path) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        if metadata.is_file() && fs::remove_file(path).is_ok() {
            self.permissions.insert(path.to_owned(), metadata.permissions());
        } else {
            // Should this fail too, so will the writing of the new report.
            _ = File::create(path);
        }
    }

    /// Refuses a result that would replace an input.
    pub(super) fn claim_reports(&self, reports: &[&Path], mut inputs: InputFiles) -> anyhow::Result<()> {
        inputs.files.extend(logs::shared());
        reports.iter().try_for_each(|report| inputs.spare_folders(report))?;
        inputs.keep_apart(reports)
    }

    /// As `claim_reports`, for a command that runs a guest. It opens every log.
    pub(super) fn claim(&self, events: Option<&Path>, reports: &[&Path], mut inputs: InputFiles) -> anyhow::Result<()> {
        inputs.files.extend(files::from_variable(catalog::VARIABLE).and_then(|it| catalog::catalog_file(&it).ok()));
        let shared = logs::shared();
        for log in shared.iter().map(PathBuf::as_path).chain(events) {
            inputs.keep_apart(&[reports, &[log]].concat())?;
            if !self.logs.is_open(log) {
                inputs.spare_folders(log)?;
            }
        }
        self.claim_reports(reports, inputs)?;
        // A shared log holds the results of others, so it is never replaced, even if `--events` names it too.
        shared.iter().try_for_each(|log| self.logs.open(log, false))?;
        Ok(events.map_or(Ok(()), |log| self.logs.open(log, true))?)
    }

    pub(super) fn write_report(&self, path: &Path, text: &str) -> anyhow::Result<()> {
        output::replace_file(path, text.as_bytes(), self.permissions.get(path).cloned())
    }
}

/// Another SDK may have begun a shared log.
const EVENT_START: &str = r#"{"antithesis_"#;
const MUTANTS_START: &str = r#"{"schemaVersion":"#;
const LOG_START: &str = r#"{"antithesis_sdk":"#;

fn starts_with(path: &Path, start: &str) -> bool {
    let mut first = vec![0; start.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok() && first == start.as_bytes()
}

/// The words of a command, taken for paths.
#[derive(Default)]
struct CommandLine {
    events: Vec<PathBuf>,
    reports: Vec<PathBuf>,
    others: Vec<PathBuf>,
}

impl CommandLine {
    fn of(words: &[OsString]) -> CommandLine {
        let (mut line, mut words) = (CommandLine::default(), words.iter());
        while let Some(word) = words.next() {
            let text = word.to_str().unwrap_or_default();
            let (flag, attached) = text.split_once('=').map_or((text, None), |(flag, path)| (flag, Some(path.into())));
            match flag {
                "--" => line.others.extend(words.by_ref().map(PathBuf::from)),
                "--events" | "--junit" | "--html" | "--coverage" | "--json" => {
                    let is_path = |next: &&OsString| !next.as_encoded_bytes().starts_with(b"--");
                    let path = attached
                        .or_else(|| words.clone().next().filter(is_path).and_then(|_| words.next()).map(PathBuf::from));
                    if flag == "--events" { &mut line.events } else { &mut line.reports }.extend(path);
                }
                _ => line.others.extend(attached.into_iter().chain([word.into()])),
            }
        }
        line
    }
}
