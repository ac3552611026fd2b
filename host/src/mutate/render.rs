//! A score as terminal text, as a page, and as the JSON of mutation-testing-elements.

use super::{Fate, Mutant, Score};
use crate::limits::LISTED_BYTES;
use crate::report::escape::{console, html};
use crate::report::html::{START, STYLE};
use crate::report::listing::source;
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt::Write;

/// The mutants of one file of source, or those of the guest that have no line.
struct File<'a> {
    text: Option<String>,
    mutants: Vec<&'a (Mutant, Fate)>,
}

pub(crate) struct Rendering<'a> {
    score: &'a Score,
    files: BTreeMap<&'a str, File<'a>>,
}

impl File<'_> {
    fn line_of(&self, mutant: &Mutant) -> Option<&str> {
        self.text
            .as_ref()?
            .trim_start_matches('\u{feff}')
            .lines()
            .nth((mutant.source.as_ref()?.line as usize).checked_sub(1)?)
    }
}

impl<'a> Rendering<'a> {
    pub(crate) fn new(score: &'a Score, guest: &'a str) -> Rendering<'a> {
        let (mut files, mut room) = (BTreeMap::new(), LISTED_BYTES);
        for entry @ (mutant, _) in &score.mutants {
            let path = mutant.source.as_ref().map(|it| it.file.as_str());
            let file = || File { text: path.and_then(|path| source(path, &mut room)), mutants: Vec::new() };
            files.entry(path.unwrap_or(guest)).or_insert_with(file).mutants.push(entry);
        }
        files.values_mut().for_each(|file| file.mutants.sort_by_key(|(mutant, _)| &mutant.source));
        Rendering { score, files }
    }

    /// The survivors, and then what was never reached, by function.
    pub(crate) fn text(&self) -> String {
        let (mut text, mut unreached) = (String::new(), IndexMap::<_, usize>::new());
        for (file, (mutant, fate)) in self.files.values().flat_map(|file| file.mutants.iter().map(move |it| (file, it)))
        {
            match fate {
                Fate::Unreached => *unreached.entry(&mutant.function).or_default() += 1,
                Fate::Survived(changed_call) => {
                    let Mutant { function, description, .. } = mutant;
                    let lines = [format!("survived: {description}, in {function} at {}", mutant.place())].into_iter();
                    let lines =
                        lines.chain(file.line_of(mutant).map(|line| format!("  | {}", line.trim().replace('\t', " "))));
                    lines
                        .chain(changed_call.iter().map(|it| format!("  = {it}")))
                        .for_each(|it| _ = writeln!(text, "{}", console(&it)));
                }
                _ => {}
            }
        }
        let unreached = unreached.iter().map(|(function, count)| format!("never reached: {count} in {function}"));
        let idle = self.score.idle_clauses.iter().map(|id| format!("caught nothing: {id}"));
        let totals = [self.score.totals(), format!("score: {}", self.score.percent_text())];
        unreached.chain(idle).chain(totals).for_each(|line| _ = writeln!(text, "{}", console(&line)));
        text
    }

    pub(crate) fn page(&self) -> String {
        let mut sections = String::new();
        for (path, file) in &self.files {
            let mut mutants = file.mutants.clone();
            mutants.sort_by_key(|(_, fate)| (!matches!(fate, Fate::Survived(_)), !matches!(fate, Fate::Unreached)));
            let rows: String = mutants.iter().map(|(mutant, fate)| row(mutant, fate, file.line_of(mutant))).collect();
            let head = r#"<tr><th class="status">Fate</th><th>Change</th><th>Place</th></tr>"#;
            _ = writeln!(
                sections,
                r#"<section><h2>{}</h2><table class="mutants">{head}{rows}</table></section>"#,
                html(path)
            );
        }
        let idle: String = self
            .score
            .idle_clauses
            .iter()
            .map(|id| format!("<p>Caught nothing: <code>{}</code></p>", html(id)))
            .collect();
        let (score, totals) = (self.score.percent_text(), self.score.totals());
        format!(
            "{START}score {score}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n\
             <header><h1>Proviso: score {score}</h1><p>{totals}</p>{idle}</header>\n<main>\n{sections}</main>\n</body>\n</html>\n"
        )
    }

    /// Mutants whose source cannot be shown stand in a made-up one, with a line for each.
    pub(crate) fn json(&self) -> Value {
        let file = |(path, file): (&&str, &File)| {
            let listing = || {
                file.mutants
                    .iter()
                    .map(|(it, _)| console(&format!("{} at {}", it.function, it.place())) + "\n")
                    .collect()
            };
            let mutants = (1..).zip(&file.mutants).map(|(row, (mutant, fate))| {
                let source = mutant.source.as_ref().filter(|_| file.line_of(mutant).is_some());
                let (line, column) = source.map_or((row, 1), |it| (it.line, it.column.unwrap_or(1)));
                let status = match fate {
                    Fate::Caught(_) => "Killed",
                    Fate::Trapped(_) => "RuntimeError",
                    Fate::Hung => "Timeout",
                    Fate::Survived(_) => "Survived",
                    Fate::Unreached => "NoCoverage",
                };
                json!({
                    "id": mutant.number.to_string(),
                    "mutatorName": mutant.kind,
                    "description": mutant.description,
                    "location": { "start": { "line": line, "column": column }, "end": { "line": line, "column": column.saturating_add(1) } },
                    "status": status,
                    "statusReason": fate.detail().unwrap_or_default(),
                })
            });
            let language = match path.rsplit('.').next().filter(|_| file.text.is_some()) {
                Some("rs") => "rust",
                other => other.unwrap_or("text"),
            };
            let source: String = file.text.clone().unwrap_or_else(listing);
            ((*path).to_owned(), json!({ "language": language, "source": source, "mutants": Vec::from_iter(mutants) }))
        };
        let files: serde_json::Map<_, _> = self.files.iter().map(file).collect();
        json!({ "schemaVersion": "2", "thresholds": { "high": 80, "low": 60 }, "framework": { "name": "Proviso" }, "files": files })
    }
}

fn row(mutant: &Mutant, fate: &Fate, line: Option<&str>) -> String {
    let class = match fate {
        Fate::Caught(_) => "passed",
        Fate::Survived(_) | Fate::Unreached => "failed",
        Fate::Trapped(_) | Fate::Hung => "place",
    };
    let under = |text: Option<&str>| {
        text.map(|it| format!("<br><code>{}</code>", html(&it.trim().replace('\t', " ")))).unwrap_or_default()
    };
    let (change, place) = (html(&mutant.description), html(&format!("{} at {}", mutant.function, mutant.place())));
    format!(
        "<tr><td class=\"{class}\">{}</td><td>{change}{}</td><td>{place}{}</td></tr>\n",
        fate.word(),
        under(fate.detail()),
        under(line)
    )
}
