//! A corpus on disk. `DIR/NAME/` has a raw file for each input of a target that takes only bytes or a string.

use super::Fuzzer;
use super::inputs::LONGEST_TEXT;
use super::pool::Pool;
use super::sequence::PlannedCall;
use super::tape::Tape;
use super::targets::FuzzTarget;
use crate::limits::CORPUS_BYTES;
use crate::units::size_text;
use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What has been read from a folder, and where more can go.
pub(crate) struct StoredCorpus {
    folder: PathBuf,
    pub(super) seeds: Vec<PlannedCall>,
    known: HashSet<(usize, Arc<[u8]>)>,
}

/// A name is the user's text, so what a path would take for more than a name is written in hex.
fn folder_name(target: &FuzzTarget) -> String {
    let is_plain = |at: usize, c: char| c.is_alphanumeric() || "_- ".contains(c) || (c == '.' && at > 0);
    target
        .name
        .char_indices()
        .map(|(at, c)| if is_plain(at, c) { c.to_string() } else { format!("%{:02X}", u32::from(c)) })
        .collect()
}

impl Fuzzer {
    /// A file that is longer than any input may be is cut short.
    pub(crate) fn open_corpus(&self, folder: &Path) -> Result<StoredCorpus> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make the corpus {}", folder.display()))?;
        let (mut corpus, mut bytes) =
            (StoredCorpus { folder: folder.to_owned(), seeds: Vec::new(), known: HashSet::new() }, 0);
        for (target, own) in self.targets.iter().enumerate() {
            let (Some(part), folder) = (own.inputs.only_text(), folder.join(folder_name(own))) else { continue };
            let listed = match fs::read_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                listed => {
                    listed.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
                }
            };
            let mut texts = Vec::new();
            for path in listed
                .with_context(|| format!("cannot read {}", folder.display()))?
                .iter()
                .filter(|path| path.is_file())
            {
                let mut text = Vec::new();
                let read = fs::File::open(path).and_then(|file| file.take(LONGEST_TEXT as u64).read_to_end(&mut text));
                bytes += read.with_context(|| format!("cannot read {}", path.display()))?;
                ensure!(
                    bytes <= CORPUS_BYTES,
                    "the corpus {} is over the limit of {}",
                    corpus.folder.display(),
                    size_text(CORPUS_BYTES as u64)
                );
                texts.push(Arc::<[u8]>::from(text));
            }
            // Of two that do the same, the shorter is then kept.
            texts.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
            for text in texts.into_iter().filter(|text| corpus.known.insert((target, text.clone()))) {
                corpus.seeds.push(PlannedCall { target, tape: Tape::of_text(part, text) });
            }
        }
        Ok(corpus)
    }

    /// The targets whose inputs a corpus cannot hold.
    pub(crate) fn unstored_targets(&self) -> impl Iterator<Item = &str> {
        let targets = self.targets.iter().filter(|it| it.kind != super::Kind::Drop && !it.inputs.all.is_empty());
        targets.filter(|it| it.inputs.only_text().is_none()).map(|it| it.name.as_str())
    }
}

impl StoredCorpus {
    /// Adds the pool's inputs that it lacks. Each is named for its content, so copying files merges two corpora.
    pub(super) fn extend(&mut self, fuzzer: &Fuzzer, pool: &Pool) -> Result<()> {
        for call in pool.entries.iter().map(|entry| entry.last()) {
            let target = &fuzzer.targets[call.target];
            let ([(_, text)], Some(_)) = (&call.tape.texts[..], target.inputs.only_text()) else { continue };
            if !self.known.insert((call.target, text.clone())) {
                continue;
            }
            let folder = self.folder.join(folder_name(target));
            let write = || -> std::io::Result<()> {
                fs::create_dir_all(&folder)?;
                let mut file = tempfile::Builder::new().make_in(&self.folder, |name| fs::File::create_new(name))?;
                file.write_all(text)?;
                Ok(file.persist(folder.join(&hex::encode(Sha256::digest(text))[..40])).map(drop)?)
            };
            write().with_context(|| format!("cannot add to the corpus {}", folder.display()))?;
        }
        Ok(())
    }
}
