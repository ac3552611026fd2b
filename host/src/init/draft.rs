//! A spec that is being written. Each entry is checked before it is printed, and gives way to a plainer one if it fails.

use super::starter::string;
use crate::expr::syntax::spell;
use crate::guest::Guest;
use crate::guest::module::Module;
use crate::plan::{self, Request, infer_signature};
use crate::spec::Document;
use crate::terminal::printable;
use std::collections::HashSet;
use std::sync::Arc;
use wasmparser::ValType;

#[derive(Default)]
pub(super) struct Draft {
    entries: Vec<Entry>,
}

struct Entry {
    text: String,
    /// What it is about, and the text to print if `text` does not pass.
    fallback: Option<(String, String)>,
}

impl Draft {
    pub(super) fn line(&mut self, text: impl Into<String>) {
        self.entries.push(Entry { text: text.into() + "\n", fallback: None });
    }

    pub(super) fn comment(&mut self, text: &str) {
        self.line(comment(text));
    }

    /// A comment that lists names, if there are any.
    pub(super) fn list(&mut self, heading: &str, names: &[String]) {
        if !names.is_empty() {
            self.line("");
            self.comment(&format!("{heading}: {}.", names.join(", ")));
        }
    }

    /// Text that was worked out from the glue, and so may not fit the guest.
    pub(super) fn attempt(&mut self, subject: &str, text: String, fallback: String) {
        self.entries.push(Entry { text: text + "\n", fallback: Some((subject.to_owned(), fallback)) });
    }

    /// An export under its public name. With no signature, or one that does not fit, it has its wasm type.
    pub(super) fn function(&mut self, module: &Module, name: &str, export: &Export, signature: Result<String, String>) {
        let table = |name: &str, signature: &str| {
            let alias = if name == export.name { String::new() } else { format!("export = {}\n", string(export.name)) };
            // As a heading, a name with one of these characters would be a pattern.
            let heading = key(&name.replace(['*', '?'], "_"));
            format!("[functions.{heading}]\n{alias}signature = {}", string(signature))
        };
        let raw = infer_signature(module, export.function).to_string();
        self.line("");
        match signature {
            Ok(signature) => self.attempt(name, table(name, &signature), table(export.name, &raw)),
            Err(why) => {
                self.comment(&format!("This is the wasm type of `{name}`, because {why}."));
                self.attempt(name, table(name, &raw), table(export.name, &raw));
            }
        }
    }

    /// Makes every entry pass `check`.
    pub(super) fn settle(&mut self, guest: &Arc<Guest>) {
        // An entry can fail because another gave way, but such chains are short.
        for _ in 0..8 {
            if !self.drop_faults(guest) {
                break;
            }
        }
    }

    pub(super) fn text(&self) -> String {
        self.entries.iter().map(|entry| entry.text.as_str()).collect()
    }

    /// Whether anything changed.
    fn drop_faults(&mut self, guest: &Arc<Guest>) -> bool {
        const NAME: &str = "starter";
        let specs = [Arc::new(Document::parse(NAME, &self.text()))];
        let Err(errors) = plan::build(Ok(guest.clone()), &Request { specs: &specs, ..Request::default() }) else {
            return false;
        };
        let mut ends = Vec::new();
        for entry in &self.entries {
            ends.push(ends.last().unwrap_or(&0) + entry.text.len());
        }
        let mut changed = HashSet::new();
        for error in errors.into_iter().filter(|error| !error.is_warning) {
            let Some(place) = error.place.filter(|place| place.source.name == NAME) else { continue };
            let position = ends.partition_point(|&end| end <= place.range.start);
            let Some(entry) = self.entries.get_mut(position).filter(|_| !changed.contains(&position)) else {
                continue;
            };
            let Some((subject, fallback)) = entry.fallback.take() else { continue };
            entry.text = comment(&format!("What the glue says of `{subject}` is left out: {}.", error.message)) + "\n";
            if !fallback.is_empty() {
                entry.text += &format!("{fallback}\n");
                entry.fallback = Some((subject, String::new()));
            }
            changed.insert(position);
        }
        !changed.is_empty()
    }
}

/// An exported function.
#[derive(Clone, Copy)]
pub(super) struct Export<'a> {
    pub name: &'a str,
    pub function: u32,
    pub parameters: &'a [ValType],
    pub results: &'a [ValType],
}

/// Lines of comment that fit the page.
pub(super) fn comment(text: &str) -> String {
    let mut lines = vec!["#".to_owned()];
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() == 1 || line.len() + word.len() < 118 => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n")
}

pub(super) fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare { name.to_owned() } else { string(name) }
}

/// `result` is empty if there is none.
pub(super) fn signature(parameters: &[(String, String)], result: &str) -> String {
    let parameter = |(name, ty): &(String, String)| match name.as_str() {
        "it" | "ret" => format!("{name}_: {ty}"),
        _ => format!("{}: {ty}", spell(name)),
    };
    let parameters: Vec<_> = parameters.iter().map(parameter).collect();
    format!("({}){}{result}", parameters.join(", "), if result.is_empty() { "" } else { " -> " })
}

/// The type that says no more than a core type does.
pub(super) fn plain_type(core: ValType) -> &'static str {
    match core {
        ValType::I32 => "s32",
        ValType::I64 => "s64",
        ValType::F32 => "f32",
        ValType::F64 => "f64",
        ValType::V128 => "v128",
        ValType::Ref(_) => "js",
    }
}
