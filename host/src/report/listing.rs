//! The page's listing of each source file, with its lines coloured by whether they ran.

use super::escape::html;
use crate::coverage::{Coverage, FileCoverage};
use crate::{confine, limits};
use std::collections::HashSet;
use std::path::{Component, Path};

pub(super) fn render(coverage: &Coverage) -> String {
    if coverage.files.is_empty() {
        return String::new();
    }
    let mut room = limits::LISTED_BYTES;
    let files: String = coverage.files.iter().map(|(path, file)| listing(path, file, &mut room)).collect();
    format!("<article id=\"coverage\"><h2>Coverage</h2>\n{files}</article>\n")
}

fn listing(path: &str, file: &FileCoverage, room: &mut usize) -> String {
    let body = match (!file.is_by_function).then(|| source(path, room)).flatten() {
        Some(text) => lines(&text, file),
        None => file.functions.iter().map(|((line, name), count)| row(*line, Some(*count), false, name)).collect(),
    };
    let (ran, all) = (file.lines.values().filter(|count| **count > 0).count(), file.lines.len());
    let unit = if file.is_by_function { "functions" } else { "lines" };
    format!(
        "<details><summary><code class=\"subject\">{}</code> <meter value=\"{ran}\" max=\"{all}\"></meter> \
         <span class=\"place\">{ran} of {all} {unit} ran</span></summary><div class=\"listing\">\n{body}</div></details>\n",
        html(path)
    )
}

/// A guest can name any file, and the page gets published. So only what is under the working folder, and not hidden,
/// is shown.
pub(crate) fn source(path: &str, room: &mut usize) -> Option<String> {
    let real = confine::inside(Path::new("."), Path::new(path)).ok().filter(|real| real.is_file())?;
    let is_hidden = |part: Component| part.as_os_str().as_encoded_bytes().starts_with(b".");
    if real.strip_prefix(Path::new(".").canonicalize().ok()?).ok()?.components().any(is_hidden) {
        return None;
    }
    let bytes = limits::read(&real, *room).ok()?;
    *room -= bytes.len();
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn lines(text: &str, file: &FileCoverage) -> String {
    let untaken = file.branches.iter().filter(|(_, ways)| ways.contains(&0));
    let partial: HashSet<_> = untaken.map(|((line, _), _)| *line).collect();
    let numbered = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    numbered.map(|(line, text)| row(line, file.lines.get(&line).copied(), partial.contains(&line), text)).collect()
}

fn row(line: u32, count: Option<u64>, is_partial: bool, text: &str) -> String {
    let (class, mark) = match count {
        None => ("", ""),
        Some(0) => (r#" class="missed""#, ""),
        Some(_) if is_partial => (r#" class="partly" title="A branch here never went one of its ways""#, "*"),
        Some(_) => (r#" class="ran""#, ""),
    };
    let count = count.map(|count| count.to_string()).unwrap_or_default();
    format!("<div{class}><i>{line}</i><i>{count}{mark}</i>{}</div>\n", html(&text.replace('\t', "    ")))
}
