//! Where a command's events go: `--events` and the `ANTITHESIS_*` variables.

use crate::catalog::{self, Assertion, Event, Loaded, Recorder, Sink};
use anyhow::Context;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A recorder that writes to every log that is asked for. `events` is replaced, the others are appended to.
pub(crate) fn open(events: Option<&Path>) -> anyhow::Result<Recorder> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = variable("ANTITHESIS_SDK_LOCAL_OUTPUT");
    let platform = variable("ANTITHESIS_OUTPUT_DIR").map(|folder| folder.join("sdk.jsonl"));

    let mut logs = Vec::<LogFile>::new();
    for (path, replace) in [(events, true), (shared.as_deref(), false), (platform.as_deref(), false)] {
        let Some(path) = path else { continue };
        let log = LogFile::open(path, replace).with_context(|| cannot_write(path))?;
        if logs.iter().all(|other| other.identity != log.identity) {
            logs.push(log);
        }
    }
    Ok(if logs.is_empty() { Recorder::new() } else { Recorder::with_sink(LogFiles(logs)) })
}

/// Declares the catalog that `ANTITHESIS_ASSERTION_CATALOG` names.
pub(crate) fn declare_environment(recorder: &Recorder) -> anyhow::Result<()> {
    Ok(catalog::register(recorder, &warn_of_skipped(catalog::assertions()?))?)
}

/// The assertions of a catalog, after a warning for each line that was skipped.
pub(super) fn warn_of_skipped(catalog: Loaded) -> Vec<Assertion> {
    for error in catalog.skipped {
        anstream::eprintln!("warning: {error}; skipped");
    }
    catalog.assertions
}

struct LogFile {
    file: File,
    path: PathBuf,
    /// Tells two names of one file apart from two files, so that no line is written twice.
    identity: PathBuf,
}

impl LogFile {
    fn open(path: &Path, replace: bool) -> io::Result<Self> {
        super::output::create_folder_of(path)?;
        let file = OpenOptions::new().create(true).append(true).open(path)?;
        if replace && file.metadata()?.len() > 0 {
            File::create(path)?;
        }
        // A pipe has no canonical name.
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok(LogFile { file, path: path.to_owned(), identity })
    }
}

struct LogFiles(Vec<LogFile>);

impl Sink for LogFiles {
    fn write(&mut self, event: &Event) -> io::Result<()> {
        // One unbuffered write in append mode: other processes cannot cut into it, and a kill loses nothing.
        self.0.iter_mut().try_for_each(|log| {
            let named =
                |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", cannot_write(&log.path)));
            log.file.write_all(event.line().as_bytes()).map_err(named)
        })
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the event log {}", path.display())
}
