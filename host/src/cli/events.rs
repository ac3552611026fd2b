//! Where a command's events go: `--events` and the `ANTITHESIS_*` variables.

use super::gate::Gate;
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
    open_logs(events, [shared.as_deref(), platform.as_deref()])
}

fn open_logs(replaced: Option<&Path>, appended: [Option<&Path>; 2]) -> anyhow::Result<Recorder> {
    let mut logs = Vec::<LogFile>::new();
    for (path, replace) in [(replaced, true), (appended[0], false), (appended[1], false)] {
        let Some(path) = path else { continue };
        let log = LogFile::open(path, replace).with_context(|| cannot_write(path))?;
        if logs.iter().all(|other| other.identity != log.identity) {
            logs.push(log);
        }
    }
    Ok(if logs.is_empty() { Recorder::new() } else { Recorder::with_sink(LogFiles(logs)) })
}

/// The catalog that `ANTITHESIS_ASSERTION_CATALOG` names.
pub(crate) fn environment(gate: Option<&Gate>) -> anyhow::Result<Vec<Assertion>> {
    let path = std::env::var_os(catalog::VARIABLE);
    if gate.zip(path).is_some_and(|(gate, path)| gate.is_baseline(path.as_ref())) {
        return Ok(Vec::new());
    }
    warn_of_skipped(catalog::assertions()?)
}

/// The assertions of a catalog, after a warning for each line that was skipped.
pub(super) fn warn_of_skipped(catalog: Loaded) -> anyhow::Result<Vec<Assertion>> {
    if let Some(first) = catalog.skipped.first().filter(|_| catalog.assertions.is_empty()) {
        anyhow::bail!("{first}; nothing in the catalog can be read");
    }
    for error in catalog.skipped {
        super::diagnostics::warn(&format!("{error}; skipped"));
    }
    Ok(catalog.assertions)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::LogReader;
    use std::fs;

    #[test]
    fn one_log_is_replaced_and_the_others_get_each_line_once() {
        let folder = tempfile::tempdir().unwrap();
        let [own, shared, same] = ["own", "shared", "./shared"].map(|name| folder.path().join(name));
        fs::write(&own, "old\n").and_then(|()| fs::write(&shared, "old\n")).unwrap();
        open_logs(Some(&own), [Some(&shared), Some(&same)]).unwrap().finish().unwrap();
        let written = fs::read_to_string(own).unwrap();
        assert_eq!(written.lines().count(), 3);
        assert_eq!(fs::read_to_string(shared).unwrap(), format!("old\n{written}"));
    }

    #[test]
    fn eight_writers_of_one_log_tear_no_line() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let write = || {
            let recorder = open_logs(None, [Some(log.path()), None]).unwrap();
            (0..50).for_each(|_| recorder.event("long", &"x".repeat(20_000)).unwrap());
            recorder.finish().unwrap();
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(write))));
        let mut reader = LogReader::default();
        reader.read(log.path()).unwrap();
        assert_eq!(reader.into_verdict().dead_runs, []);
        assert_eq!(fs::read_to_string(log).unwrap().lines().count(), 8 * 53);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_an_error_that_names_the_log() {
        let error = open_logs(Some(Path::new("/dev/full")), [None; 2]).unwrap().finish().unwrap_err();
        assert!(error.to_string().starts_with("cannot write the event log /dev/full: "), "{error}");
    }
}
