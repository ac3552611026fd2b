//! The inputs that a spec gives the search to start from.

use super::Fuzzer;
use super::sequence::{PlannedCall, Sequence};
use crate::generate::inputs::LONGEST_TEXT;
use crate::generate::tape::Tape;
use crate::limits::{CORPUS_BYTES, CORPUS_FILES};
use crate::units::size_text;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use walkdir::WalkDir;

/// How many of the spec's literals are tried whole, for each text that a target takes.
const LITERAL_SEEDS: usize = 64;

/// Reads inputs from files, up to the limits of a corpus.
#[derive(Default)]
pub(super) struct FileReader {
    files: usize,
    bytes: usize,
}

impl FileReader {
    /// A file, or all under a folder, with the shortest first. Each is cut to `longest`. Links inside a folder are not
    /// followed, since they could lead out of the spec's.
    pub(super) fn read(&mut self, path: &Path, longest: usize) -> Result<Vec<(PathBuf, Arc<[u8]>)>> {
        let mut files = Vec::new();
        for entry in WalkDir::new(path) {
            let entry = entry.with_context(|| format!("cannot read {}", path.display()))?;
            let shown = entry.path().display();
            ensure!(entry.depth() == 0 || !entry.path_is_symlink(), "cannot read {shown}: it is a link; copy the file");
            if !entry.path().is_file() {
                continue;
            }
            let mut content = Vec::new();
            let read = File::open(entry.path()).and_then(|file| file.take(longest as u64).read_to_end(&mut content));
            (self.files, self.bytes) =
                (self.files + 1, self.bytes + read.with_context(|| format!("cannot read {shown}"))?);
            ensure!(
                self.files <= CORPUS_FILES && self.bytes <= CORPUS_BYTES,
                "with {}, the inputs are over the limit of {CORPUS_FILES} files or {}",
                path.display(),
                size_text(CORPUS_BYTES as u64)
            );
            files.push((entry.into_path(), Arc::<[u8]>::from(content)));
        }
        files.sort_by(|(a_path, a), (b_path, b)| (a.len(), a, a_path).cmp(&(b.len(), b, b_path)));
        Ok(files)
    }
}

impl Sequence {
    pub(super) fn of_text(target: usize, part: usize, text: Arc<[u8]>) -> Sequence {
        Sequence {
            planned: vec![PlannedCall { target, tape: Tape::of_text(part, text) }],
            length: 1,
            ..Sequence::default()
        }
    }
}

impl Fuzzer {
    /// Each of these, as each text that a target takes.
    fn as_every_text(&self, texts: &[Arc<[u8]>]) -> Vec<Sequence> {
        let mut seeds = Vec::new();
        for (target, own) in self.targets.iter().enumerate() {
            for part in own.inputs.texts() {
                seeds.extend(texts.iter().map(|text| Sequence::of_text(target, part, text.clone())));
            }
        }
        seeds
    }

    pub(super) fn literal_seeds(&self) -> Vec<Sequence> {
        self.as_every_text(&Vec::from_iter(self.constants.literals().take(LITERAL_SEEDS).map(Arc::from)))
    }

    pub(super) fn seeds_from_files(&self) -> Result<Vec<Sequence>> {
        let (mut reader, mut texts) = (FileReader::default(), Vec::new());
        for path in &self.sandbox.plan().search.seeds {
            texts.extend(reader.read(path, LONGEST_TEXT as usize)?.into_iter().map(|(_, text)| text));
        }
        Ok(self.as_every_text(&texts))
    }
}
