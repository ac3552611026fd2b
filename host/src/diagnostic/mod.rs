//! Errors and warnings that point at the text that caused them.

mod source;

pub(crate) use source::{Place, Source, Span, Text};

use crate::terminal::{printable, quotable};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

/// How much of a long line is shown on either side of a place. All of it would make many errors take quadratic time.
const CONTEXT_BYTES: usize = 400;
/// How many suggestions one spec gets, since each costs a look at every name.
const SUGGESTIONS: usize = 100;

thread_local! {
    static SUGGESTED: Cell<usize> = const { Cell::new(0) };
}

/// Call it when beginning on another spec.
pub(crate) fn allow_more_suggestions() {
    SUGGESTED.set(0);
}

#[derive(Clone, Debug)]
pub(crate) struct Diagnostic {
    pub is_warning: bool,
    pub message: String,
    pub place: Option<Place>,
    pub label: Option<String>,
    /// Shown below the source as `= name: text`.
    pub notes: Vec<(&'static str, String)>,
}

impl Diagnostic {
    pub(crate) fn new(message: impl Into<String>) -> Diagnostic {
        Diagnostic { is_warning: false, message: message.into(), place: None, label: None, notes: Vec::new() }
    }

    pub(crate) fn at(place: impl Into<Place>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { place: Some(place.into()), ..Diagnostic::new(message) }
    }

    pub(crate) fn warning(self) -> Diagnostic {
        Diagnostic { is_warning: true, ..self }
    }

    pub(crate) fn label(self, label: impl Into<String>) -> Diagnostic {
        Diagnostic { label: Some(label.into()), ..self }
    }

    pub(crate) fn note(mut self, name: &'static str, text: impl Into<String>) -> Diagnostic {
        self.notes.push((name, text.into()));
        self
    }

    pub(crate) fn help(self, text: impl Into<String>) -> Diagnostic {
        self.note("help", text)
    }

    /// Names the valid name that is nearest to `written`.
    pub(crate) fn suggest<S: AsRef<str>>(self, written: &str, valid: impl IntoIterator<Item = S>) -> Diagnostic {
        if SUGGESTED.replace(SUGGESTED.get() + 1) >= SUGGESTIONS {
            return self;
        }
        // The cost is the product of the lengths.
        let compared = |name: &str| name[..name.floor_char_boundary(200)].to_lowercase();
        let lowered = compared(written);
        let distance = |name: &str| {
            let name = compared(name);
            let edits = strsim::osa_distance(&lowered, &name);
            let is_part = name.len().min(lowered.len()) >= 3 && (name.contains(&lowered) || lowered.contains(&name));
            if is_part { edits.min(2) } else { edits }
        };
        match valid.into_iter().map(|name| (distance(name.as_ref()), name)).min_by_key(|(edits, _)| *edits) {
            Some((edits, name)) if edits <= written.len().div_ceil(3).max(2) => {
                self.help(format!("did you mean `{}`?", name.as_ref()))
            }
            Some((_, name)) => self.help(format!("the nearest valid name is `{}`", name.as_ref())),
            None => self,
        }
    }

    /// The message, its place and its label on one line, for logs.
    pub(crate) fn summary(&self) -> String {
        let place = self.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
        let label = self.label.as_ref().filter(|label| !self.message.contains(*label));
        format!("{place}{}{}", self.message, label.map(|label| format!(" ({label})")).unwrap_or_default())
    }

    /// As a compiler would show it, with ANSI colours if `styled`.
    pub(crate) fn render(&self, styled: bool) -> String {
        let level = if self.is_warning { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(printable(&self.message)));
        if let Some(place @ Place { source, range }) = &self.place {
            let (first_line, first) = source.line_at(range.start);
            let (_, last) = source.line_at(range.end);
            let start = source.text.floor_char_boundary(first.start.max(range.start.saturating_sub(CONTEXT_BYTES)));
            let end = source.text.ceil_char_boundary(last.end.min(range.end + CONTEXT_BYTES));
            let marked = AnnotationKind::Primary.span(range.start - start..range.end - start);
            let snippet = Snippet::source(quotable(&source.text[start..end]))
                .line_start(first_line)
                .annotation(marked.label(self.label.as_deref().map(printable)));
            let path = printable(&source.name);
            // The renderer would count the column from where the line was cut.
            group = match start == first.start {
                true => group.element(snippet.path(path)),
                false => {
                    let (line, column) = place.line_and_column();
                    group.element(Origin::path(path).line(line).char_column(column)).element(snippet)
                }
            };
        }
        for (name, text) in &self.notes {
            let lines: Vec<_> = text.split('\n').map(printable).collect();
            group = group.element(Level::NOTE.with_name(*name).message(lines.join("\n")));
        }
        let groups = [group];
        let plain = Renderer::plain().render(&groups);
        // The renderer has no setting for the empty `|` line that it puts above the notes.
        let mut pairs = plain.lines().zip(plain.lines().skip(1));
        let gap = pairs.position(|(line, next)| line.trim() == "|" && next.trim_start().starts_with("= "));
        let rendered = if styled { Renderer::styled().render(&groups) } else { plain };
        let kept = rendered.lines().enumerate().filter(|(number, _)| Some(*number) != gap);
        kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}

/// All that a pass found wrong. As an error, it shows every one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostics {
    all: Vec<Diagnostic>,
    seen: HashSet<String>,
    errors_pushed: usize,
}

impl Diagnostics {
    /// A clause under a pattern is checked once for each function, so a repeat is kept only once.
    pub(crate) fn push(&mut self, diagnostic: Diagnostic) {
        self.errors_pushed += usize::from(!diagnostic.is_warning);
        if self.seen.insert(diagnostic.summary()) {
            self.all.push(diagnostic);
        }
    }

    pub(crate) fn extend(&mut self, others: impl IntoIterator<Item = Diagnostic>) {
        others.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }

    /// The value of `result`, keeping its error here.
    pub(crate) fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    /// The value of `result`, unless it or anything here is an error.
    pub(crate) fn with<T>(mut self, result: Result<T, Diagnostics>) -> Result<T, Diagnostics> {
        match result {
            Ok(value) if !self.has_errors() => return Ok(value),
            Ok(_) => {}
            Err(more) => self.extend(more),
        }
        Err(self)
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors_pushed > 0
    }

    /// By file and position.
    pub(crate) fn sorted(&self) -> Vec<&Diagnostic> {
        let mut sorted: Vec<_> = self.all.iter().collect();
        sorted.sort_by_key(|d| d.place.as_ref().map(|place| (&place.source.name, place.range.start)));
        sorted
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.all.into_iter()
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        diagnostics.push(diagnostic);
        diagnostics
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rendered: Vec<_> = self.sorted().iter().map(|diagnostic| diagnostic.render(false)).collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// `1 item`, `2 items`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
