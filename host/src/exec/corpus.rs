//! Keeps the arguments of recorded calls as a corpus for `proviso fuzz`.

use crate::limits::{RECORDED_INPUT_BYTES, RECORDED_INPUTS};
use crate::search::raw_input_path;
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

pub(super) struct Corpus {
    folder: PathBuf,
    /// By function.
    written: HashMap<String, HashSet<PathBuf>>,
    outcome: Result<()>,
}

impl Corpus {
    pub(super) fn new(folder: PathBuf) -> Corpus {
        Corpus { folder, written: HashMap::new(), outcome: Ok(()) }
    }

    pub(super) fn add(&mut self, function: &str, input: &[u8]) {
        let written = self.written.entry(function.to_owned()).or_default();
        if written.len() == RECORDED_INPUTS || input.len() > RECORDED_INPUT_BYTES || self.outcome.is_err() {
            return;
        }
        let path = self.folder.join(raw_input_path(function, input));
        if written.insert(path.clone()) {
            let outcome = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, input));
            self.outcome = outcome.with_context(|| format!("cannot add to the corpus {}", self.folder.display()));
        }
    }

    /// Gives how many different inputs it was given.
    pub(super) fn finish(&mut self) -> Result<usize> {
        std::mem::replace(&mut self.outcome, Ok(())).map(|()| self.written.values().map(HashSet::len).sum())
    }
}
