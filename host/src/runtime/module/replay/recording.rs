//! Reads the file in which Node has recorded one instance. `docs/formats.md` describes it.

use crate::limits::{self, LINE_BYTES, RECORDED_TEXT_BYTES, RECORDING_BYTES};
use crate::weave::recorder::Reads;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

pub(crate) const MAGIC: &str = "proviso recording 1\n";

/// The first byte of each.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Event {
    Call,
    Return,
    Trap,
    Import,
    Answer,
    Throw,
    Line,
    Grow,
    SetEntry,
    GrowTable,
    SetGlobal,
    Stack,
    Refusal,
    Exit,
}

impl Event {
    pub(crate) const ALL: [Event; 14] = {
        use Event::*;
        [Call, Return, Trap, Import, Answer, Throw, Line, Grow, SetEntry, GrowTable, SetGlobal, Stack, Refusal, Exit]
    };
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    /// The digest of the guest's sections, apart from the custom ones.
    pub guest: String,
    pub reads: Reads,
}

pub(crate) struct Recording {
    pub header: Header,
    file: BufReader<GrowingFile>,
}

/// A file that Node may still be writing.
struct GrowingFile {
    file: File,
    is_final: Arc<AtomicBool>,
}

impl Read for GrowingFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_final = self.is_final.load(SeqCst);
            match self.file.read(bytes)? {
                0 if !is_final && !bytes.is_empty() => std::thread::sleep(Duration::from_millis(5)),
                count => return Ok(count),
            }
        }
    }
}

pub(super) fn malformed(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

impl Recording {
    /// Otherwise its writer was stopped while it had events in hand.
    pub(crate) fn is_whole(path: &Path) -> bool {
        let mut start = [0; MAGIC.len() + 1];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start[MAGIC.len()] == b'I'
    }

    /// Until `is_final` is set, it waits for more where the file ends.
    pub(crate) fn open(path: &Path, is_final: Arc<AtomicBool>) -> io::Result<Recording> {
        if !path.metadata()?.is_file() {
            return Err(malformed("it is not a file"));
        }
        let file = File::open(path)?;
        limits::check_size(file.metadata()?.len(), RECORDING_BYTES.try_into().unwrap_or(usize::MAX))?;
        let mut file = BufReader::with_capacity(1 << 18, GrowingFile { file, is_final });
        let (mut magic, mut header) = (Vec::new(), Vec::new());
        file.by_ref().take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        if magic != MAGIC.as_bytes() {
            let is_other_version = magic.starts_with(b"proviso recording ");
            return Err(malformed(if is_other_version { "it is of another version" } else { "it is not a recording" }));
        }
        file.by_ref().take(LINE_BYTES as u64).read_until(b'\n', &mut header)?;
        let header = header.get(1..).ok_or_else(|| malformed("it has no header"))?;
        Ok(Recording { header: serde_json::from_slice(header)?, file })
    }

    /// `None` at the end.
    pub(super) fn peek(&mut self) -> io::Result<Option<Event>> {
        let Some(&kind) = self.file.fill_buf()?.first() else { return Ok(None) };
        Event::ALL
            .get(usize::from(kind))
            .copied()
            .map(Some)
            .ok_or_else(|| malformed("it has an event of no known kind"))
    }

    /// Passes over the kind that `peek` gave.
    pub(super) fn advance(&mut self) {
        self.file.consume(1);
    }

    pub(super) fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact(bytes)
    }

    pub(super) fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    pub(super) fn word(&mut self) -> io::Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    pub(super) fn text(&mut self) -> io::Result<String> {
        let length = self.word()?;
        limits::check_size(length.into(), RECORDED_TEXT_BYTES)?;
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
