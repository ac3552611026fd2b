//! The lines that a unified diff adds or changes.

use crate::guest::SourceLine;
use anyhow::{Context, Result, ensure};
use std::collections::{HashMap, HashSet};

/// By file, as they are numbered after the change.
pub(crate) struct ChangedLines(HashMap<String, HashSet<u32>>);

/// The first line and the length of one side of a hunk, from such as `+12,3`.
fn extent(text: &str) -> Option<(u32, u32)> {
    let (start, length) = text.get(1..)?.split_once(',').unwrap_or((text.get(1..)?, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

impl ChangedLines {
    pub(crate) fn parse(diff: &str) -> Result<ChangedLines> {
        let (mut files, mut file) = (HashMap::<_, HashSet<_>>::new(), None);
        // The next line's number, and how many lines the hunk has left on each side.
        let (mut next, mut old, mut new) = (0u32, 0u32, 0u32);
        for (number, line) in (1..).zip(diff.trim_start_matches('\u{feff}').lines()) {
            let mark = line.bytes().next().unwrap_or(b' ');
            if (old > 0 || new > 0) && mark != b'\\' {
                // What is removed changes the line that takes its place.
                let lines = files
                    .entry(file.clone().with_context(|| format!("line {number} belongs to no file"))?)
                    .or_default();
                lines.extend((mark != b' ').then_some(next));
                old = old.saturating_sub((mark != b'+').into());
                (new, next) = (new.saturating_sub((mark != b'-').into()), next.saturating_add((mark != b'-').into()));
            } else if let Some(path) = line.strip_prefix("+++ ") {
                let path = path.split('\t').next().unwrap_or(path);
                ensure!(
                    !path.starts_with('"'),
                    "line {number} has a path in quotes: run git with `-c core.quotePath=off`"
                );
                file = Some(path.strip_prefix("b/").unwrap_or(path).to_owned());
            } else if let Some(header) = line.strip_prefix("@@ ") {
                let mut sides = header.split(' ').map(extent);
                let sides = sides.next().flatten().zip(sides.next().flatten());
                ((_, old), (next, new)) = sides.with_context(|| format!("line {number} is not the head of a hunk"))?;
            }
        }
        ensure!(
            file.is_some() || diff.trim().is_empty() || diff.starts_with("diff "),
            "it is not a unified diff without colours"
        );
        Ok(ChangedLines(files))
    }

    /// A diff's paths start at the repository, and a guest's wherever it was built.
    pub(super) fn has(&self, source: &SourceLine) -> bool {
        let ends_with = |long: &str, short: &str| format!("/{long}").ends_with(&format!("/{short}"));
        self.0.iter().any(|(path, lines)| {
            lines.contains(&source.line) && (ends_with(path, &source.file) || ends_with(&source.file, path))
        })
    }
}
