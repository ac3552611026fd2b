//! Reads `[fuzz]`.

use super::keys;
use super::reader::{Reader, Toml};
use crate::confine;
use crate::diagnostic::{Diagnostic, Text};
use crate::limits::{self, SOURCE_BYTES};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Search {
    /// It need not exist yet.
    pub corpus: Option<PathBuf>,
    /// Files and folders.
    pub seeds: Vec<PathBuf>,
    pub tokens: Vec<Vec<u8>>,
    pub skipped: Vec<Arc<Text>>,
}

impl Search {
    pub(crate) fn skips(&self, name: &str) -> bool {
        self.skipped.iter().any(|it| it.value == name || wildmatch::WildMatch::new(&it.value).matches(name))
    }
}

impl Reader {
    pub(super) fn search(&mut self, table: &Toml, folder: Option<&Path>) -> Search {
        let mut search = Search::default();
        for (key, value) in self.entries(table, "fuzz") {
            match key.value.as_str() {
                "corpus" => search.corpus = self.text(value, "corpus").and_then(|it| self.open(&it, folder, corpus)),
                "seeds" => {
                    for name in self.texts(value, "seeds") {
                        search
                            .seeds
                            .extend(self.open(&name, folder, |folder, name| Ok(confine::inside(folder, name)?)));
                    }
                }
                "tokens" => search.tokens.extend(self.texts(value, "tokens").iter().map(|it| it.value.clone().into())),
                "dictionary" => {
                    let tokens = self.text(value, "dictionary").and_then(|it| self.open(&it, folder, dictionary));
                    search.tokens.extend(tokens.unwrap_or_default());
                }
                "skip" => search.skipped = self.texts(value, "skip"),
                _ => self.unknown_key(&key, "`[fuzz]`", keys::FUZZ),
            }
        }
        search
    }

    fn open<T>(&mut self, name: &Text, folder: Option<&Path>, open: fn(&Path, &Path) -> Result<T>) -> Option<T> {
        let folder = folder.context("this spec is not a file, so it has no folder of its own");
        let refuse = |why| Diagnostic::at(&name.place, format!("cannot use `{}`: {why:#}", name.value));
        self.errors.keep(folder.and_then(|folder| open(folder, Path::new(&name.value))).map_err(refuse))
    }
}

/// As much of it as exists must be under the spec's folder, and the rest must stay there.
fn corpus(folder: &Path, name: &Path) -> Result<PathBuf> {
    let existing = name.ancestors().find(|part| folder.join(part).symlink_metadata().is_ok()).unwrap_or(Path::new(""));
    confine::inside(folder, existing)?;
    anyhow::ensure!(name.strip_prefix(existing)?.iter().all(|part| part != ".."), "it is outside the spec's folder");
    Ok(folder.join(name))
}

/// Each line is a comment, or has a token in quotes, perhaps after a name.
fn dictionary(folder: &Path, name: &Path) -> Result<Vec<Vec<u8>>> {
    let content = limits::read(&confine::inside(folder, name)?, SOURCE_BYTES)?;
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content);
    let lines = (1..).zip(content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"));
    let wanted = r#"is not a token in quotes, whose only escapes are \\, \" and \xNN"#;
    lines.map(|(number, line)| token(line).with_context(|| format!("line {number} {wanted}"))).collect()
}

fn token(line: &[u8]) -> Option<Vec<u8>> {
    let (mut rest, mut token) = (line[memchr::memchr(b'"', line)? + 1..].strip_suffix(b"\"")?, Vec::new());
    loop {
        let (byte, length) = match rest {
            [] => return Some(token),
            [b'\\', b'x', high, low, ..] => (hex::decode([*high, *low]).ok()?[0], 4),
            [b'\\', byte @ (b'\\' | b'"'), ..] => (*byte, 2),
            [b'\\', ..] => return None,
            [byte, ..] => (*byte, 1),
        };
        token.push(byte);
        rest = &rest[length..];
    }
}
