//! A corpus on disk. `DIR/NAME/` has raw files, each the bytes or the string that a target takes. `DIR/NAME@calls/` has
//! every other input, as the choices that made it and the calls before it.

use super::Fuzzer;
use super::pool::{Entry, Pool};
use super::seeds::FileReader;
use super::sequence::{PlannedCall, Sequence};
use super::targets::FuzzTarget;
use crate::generate::inputs::LONGEST_TEXT;
use crate::generate::tape::{Choice, Tape};
use crate::limits::CORPUS_BYTES;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

const CALLS_SUFFIX: &str = "@calls";
const VERSION: u32 = 1;

/// What has been read from a folder, and where more can go.
pub(crate) struct StoredCorpus {
    pub(super) folder: PathBuf,
    pub(super) inputs: Vec<StoredInput>,
    /// The folders in it that are no target's.
    pub(super) strays: Vec<PathBuf>,
    /// Each file's folder and digest, whatever it is named.
    known: HashSet<PathBuf>,
}

pub(super) struct StoredInput {
    pub path: PathBuf,
    pub sequence: Sequence,
    /// Whether the sequence is all that the file holds.
    pub is_whole: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredCalls {
    version: u32,
    seed: u64,
    calls: Vec<StoredCall>,
}

#[derive(Serialize, Deserialize)]
struct StoredCall {
    name: String,
    /// Each with its section.
    choices: Vec<(usize, i128)>,
    /// By part, in hex.
    texts: BTreeMap<usize, String>,
}

fn folder_name(target: &FuzzTarget) -> String {
    escaped_name(&target.name)
}

/// Where in a corpus the bytes or the string that a function takes belong.
pub(crate) fn raw_input_path(function: &str, content: &[u8]) -> PathBuf {
    Path::new(&escaped_name(function)).join(file_name(content))
}

/// A name is the user's text, so what a path would take for more than a name is written in hex.
pub(crate) fn escaped_name(name: &str) -> String {
    let is_plain = |at: usize, c: char| c.is_alphanumeric() || "_- ".contains(c) || (c == '.' && at > 0);
    name.char_indices()
        .map(|(at, c)| if is_plain(at, c) { c.to_string() } else { format!("%{:02X}", u32::from(c)) })
        .collect()
}

/// Each file is named for its content, so copying files merges two corpora.
fn file_name(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..20])
}

impl Fuzzer {
    pub(crate) fn open_corpus(&self, folder: &Path) -> Result<StoredCorpus> {
        let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
        let mut strays = list().with_context(|| format!("cannot read the corpus {}", folder.display()))?;
        strays.retain(|path| path.is_dir());
        strays.sort();
        let (mut reader, mut inputs, mut known) = (FileReader::default(), Vec::new(), HashSet::new());
        let mut files_in = |name: String, longest| {
            let own = folder.join(name);
            let Some(position) = strays.iter().position(|path| *path == own) else { return Ok(Vec::new()) };
            let files = reader.read(&strays.remove(position), longest)?;
            known.extend(files.iter().map(|(_, content)| own.join(file_name(content))));
            anyhow::Ok(files)
        };
        for (target, own) in self.targets.iter().enumerate() {
            // A function that has gained a parameter keeps its raw files.
            if let Some(part) = own.inputs.texts().next() {
                for (path, text) in files_in(folder_name(own), LONGEST_TEXT as usize)? {
                    let is_whole = text.len() < LONGEST_TEXT as usize;
                    inputs.push(StoredInput { path, sequence: Sequence::of_text(target, part, text), is_whole });
                }
            }
            for (path, json) in files_in(folder_name(own) + CALLS_SUFFIX, CORPUS_BYTES)? {
                let read = self.read_calls(&json).with_context(|| format!("cannot read {}", path.display()));
                inputs.push(read.map(|(sequence, is_whole)| StoredInput { path, sequence, is_whole })?);
            }
        }
        Ok(StoredCorpus { folder: folder.to_owned(), inputs, strays, known })
    }

    /// Calls of what is no longer driven are left out. Also gives whether none was.
    fn read_calls(&self, json: &[u8]) -> Result<(Sequence, bool)> {
        let StoredCalls { version, seed, calls } = serde_json::from_slice(json)?;
        ensure!(version == VERSION, "it is of version {version}, and this Proviso reads version {VERSION}");
        let mut planned = Vec::new();
        for StoredCall { name, choices, texts } in &calls {
            let Some(target) = self.targets.iter().position(|target| target.name == *name) else { continue };
            let choices = choices.iter().map(|&(section, value)| Choice { value, low: value, high: value, section });
            let texts = texts.iter().map(|(part, text)| Ok((*part, hex::decode(text)?.into())));
            let tape = Tape { choices: choices.collect(), items: Vec::new(), texts: texts.collect::<Result<_>>()? };
            planned.push(PlannedCall { target, tape });
        }
        let length = planned.len();
        Ok((Sequence { guest_seed: seed, planned, length, ..Sequence::default() }, length == calls.len()))
    }

    /// The name of an entry's folder, and the content of its file.
    fn stored_form(&self, entry: &Entry) -> Result<(String, Vec<u8>)> {
        let target = &self.targets[entry.last().target];
        if let ([_], [(_, text)], Some(_)) = (&entry.calls[..], &entry.last().tape.texts[..], target.inputs.only_text())
            && !entry.last().tape.has_answers()
        {
            return Ok((folder_name(target), text.to_vec()));
        }
        let calls = entry.calls.iter().map(|PlannedCall { target, tape }| StoredCall {
            name: self.targets[*target].name.clone(),
            choices: tape.choices.iter().map(|choice| (choice.section, choice.value)).collect(),
            texts: tape.texts.iter().map(|(part, text)| (*part, hex::encode(text))).collect(),
        });
        let seed = if self.varies_seed { entry.guest_seed } else { 0 };
        let json = serde_json::to_vec(&StoredCalls { version: VERSION, seed, calls: calls.collect() })?;
        Ok((folder_name(target) + CALLS_SUFFIX, json))
    }
}

impl StoredCorpus {
    /// Adds the pool's inputs that it lacks.
    pub(super) fn extend(&mut self, fuzzer: &Fuzzer, pool: &Pool) -> Result<()> {
        for entry in pool.entries.iter() {
            let (name, content) = fuzzer.stored_form(entry)?;
            let folder = self.folder.join(name);
            let path = folder.join(file_name(&content));
            if !self.known.insert(path.clone()) {
                continue;
            }
            // Another search may be reading the folder, so a file is whole before it is there.
            let write = || -> std::io::Result<()> {
                fs::create_dir_all(&folder)?;
                let mut file = tempfile::Builder::new().make_in(&self.folder, |name| fs::File::create_new(name))?;
                file.write_all(&content)?;
                Ok(file.persist(path).map(drop)?)
            };
            write().with_context(|| format!("cannot add to the corpus {}", folder.display()))?;
        }
        Ok(())
    }
}
