//! The files that a command's events go to.

use super::{files, output};
use crate::catalog::{Event, Sink};
use crate::runtime::lock;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Those that many processes may append to.
pub(super) fn shared() -> Vec<PathBuf> {
    let platform = files::from_variable("ANTITHESIS_OUTPUT_DIR").map(|folder| folder.join("sdk.jsonl"));
    files::from_variable("ANTITHESIS_SDK_LOCAL_OUTPUT").into_iter().chain(platform).collect()
}

#[derive(Clone, Default)]
pub(super) struct LogFiles(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    logs: Vec<(PathBuf, File)>,
    /// The first line, which a log that is opened late has missed.
    header: Option<Event>,
}

impl LogFiles {
    pub(super) fn is_open(&self, path: &Path) -> bool {
        lock(&self.0).logs.iter().any(|(other, _)| other == path || files::is_same_file(other, path))
    }

    /// Does nothing if the file is open already, so that no line is written twice.
    pub(super) fn open(&self, path: &Path, replaces: bool) -> io::Result<()> {
        if self.is_open(path) {
            return Ok(());
        }
        let open = &mut *lock(&self.0);
        let opened = output::append_to(path).and_then(|mut file| {
            if replaces && !output::is_stream(path) {
                file.set_len(0)?;
            }
            open.header.iter().try_for_each(|header| file.write_all(header.line().as_bytes())).map(|()| file)
        });
        open.logs.push((path.to_owned(), opened.map_err(|error| named(path, error))?));
        Ok(())
    }
}

impl Sink for LogFiles {
    fn write(&mut self, event: &Event) -> io::Result<()> {
        let open = &mut *lock(&self.0);
        open.header.get_or_insert_with(|| event.clone());
        // One unbuffered write in append mode: other processes cannot cut into it, and a kill loses nothing.
        (open.logs.iter_mut())
            .try_for_each(|(path, file)| file.write_all(event.line().as_bytes()).map_err(|error| named(path, error)))
    }
}

fn named(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the event log {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Run;
    use crate::verdict::{LogReader, Recorder};

    #[test]
    fn eight_writers_of_one_log_tear_no_line() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let write = || {
            let files = LogFiles::default();
            files.open(log.path(), false).unwrap();
            let recorder = Recorder::with_sink(files);
            let run = recorder.begin(Run::default());
            (0..50).for_each(|_| run.event("long", &"x".repeat(20_000)).unwrap());
            recorder.finish().unwrap();
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(write))));
        let mut reader = LogReader::default();
        reader.read(log.path()).unwrap();
        assert_eq!(reader.into_verdict().dead_runs, []);
        assert_eq!(std::fs::read_to_string(log).unwrap().lines().count(), 8 * 53);
    }
}
