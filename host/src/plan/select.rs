//! Which contract applies to which function.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::spec::{Contract, Document, Section};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use wasmparser::ExternalKind;
use wildmatch::WildMatch;

/// A contract, and the position of the document that holds it.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub document: usize,
    pub contract: &'a Contract,
}

/// A function under one of its names.
pub(super) struct Subject<'a> {
    pub section: Section,
    pub name: String,
    pub function: u32,
    /// All that match it, the winner first.
    pub matches: Vec<Written<'a>>,
}

impl<'a> Subject<'a> {
    pub(super) fn winner(&self) -> Option<Written<'a>> {
        self.matches.first().copied()
    }

    /// Its alias, if the winner gives it one.
    pub(super) fn shown_name(&self) -> &str {
        self.winner().filter(|won| won.contract.alias_of.is_some()).map_or(&self.name, |won| &won.contract.name.value)
    }
}

/// Every export, and every import or internal function that has a contract.
pub(super) fn select<'a>(guest: &Guest, documents: &[&'a Document], errors: &mut Diagnostics) -> Vec<Subject<'a>> {
    let mut selected = Vec::new();
    for section in Section::ALL {
        let contracts = documents.iter().enumerate().flat_map(|(document, spec)| {
            spec.contracts
                .iter()
                .filter(move |c| c.section == section)
                .map(move |contract| Written { document, contract })
        });
        let contracts: Vec<_> = contracts.collect();
        if contracts.is_empty() && section != Section::Functions {
            continue;
        }
        let mut subjects = subjects(guest, section);
        attach(&contracts, &mut subjects, errors);
        for subject in &mut subjects {
            rank(subject, documents, errors);
        }
        check_aliases(&subjects, errors);
        selected.extend(
            subjects.into_iter().filter(|subject| section == Section::Functions || !subject.matches.is_empty()),
        );
    }
    selected
}

fn subjects<'a>(guest: &Guest, section: Section) -> Vec<Subject<'a>> {
    let subject = |name: String, function| Subject { section, name, function, matches: Vec::new() };
    match section {
        Section::Functions => {
            guest.exports_of(ExternalKind::Func).map(|export| subject(export.name.clone(), export.index)).collect()
        }
        Section::Imports => {
            guest.imports.iter().filter_map(|import| Some(subject(import.dotted_name(), import.function?))).collect()
        }
        Section::Internal => guest
            .defined_functions()
            .filter_map(|index| Some(subject(guest.function_name(index)?.to_owned(), index)))
            .collect(),
    }
}

fn attach<'a>(contracts: &[Written<'a>], subjects: &mut [Subject<'a>], errors: &mut Diagnostics) {
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, subject) in subjects.iter().enumerate() {
        by_name.entry(subject.name.clone()).or_default().push(position);
        // A C++ function can also be named without its parameters.
        if let Some((bare, _)) = subject.name.rsplit_once('(').filter(|_| subject.section == Section::Internal) {
            by_name.entry(bare.to_owned()).or_default().push(position);
        }
    }
    for &written in contracts {
        let name = written.contract.alias_of.as_ref().unwrap_or(&written.contract.name);
        let matched = if written.contract.is_pattern() {
            let pattern = WildMatch::new(&name.value);
            (0..subjects.len()).filter(|&position| pattern.matches(&subjects[position].name)).collect()
        } else {
            by_name.get(&name.value).cloned().unwrap_or_default()
        };
        if matched.is_empty() {
            errors.push(matches_nothing(written.contract, subjects));
        }
        matched.into_iter().for_each(|position| subjects[position].matches.push(written));
    }
}

fn matches_nothing(contract: &Contract, subjects: &[Subject]) -> Diagnostic {
    let name = contract.alias_of.as_ref().unwrap_or(&contract.name);
    let what = match contract.section {
        Section::Functions => "exported function",
        Section::Imports => "imported function",
        Section::Internal => "function in its name section",
    };
    let relation = if contract.is_pattern() { "that matches" } else { "named" };
    let error = Diagnostic::at(&name.place, format!("the guest has no {what} {relation} `{}`", name.value));
    match contract.section {
        Section::Internal if subjects.is_empty() => {
            error.help("the guest names none of its functions: build it without stripping")
        }
        Section::Internal => error
            .suggest(&name.value, subjects.iter().map(|s| &s.name))
            .note("note", "a function that was inlined everywhere is gone"),
        _ => error.suggest(&name.value, subjects.iter().map(|subject| &subject.name)),
    }
}

/// An exact name in a file, then an exact name in the guest, then the pattern with the most literal characters.
fn rank(subject: &mut Subject, documents: &[&Document], errors: &mut Diagnostics) {
    let strength = |written: &Written| match written.contract {
        pattern if pattern.is_pattern() => (0, pattern.name.value.chars().filter(|c| !matches!(c, '*' | '?')).count()),
        _ if documents[written.document].is_embedded => (1, 0),
        _ => (2, 0),
    };
    subject.matches.sort_by_key(|written| Reverse(strength(written)));
    if let [first, second, ..] = &subject.matches[..]
        && strength(first) == strength(second)
    {
        let (first, second) = (&first.contract.name, &second.contract.name);
        let message = format!("`{}` and `{}` tie as the contract of `{}`", first.value, second.value, subject.name);
        errors.push(
            Diagnostic::at(&second.place, message)
                .note("note", format!("the other is at {}", first.place))
                .help("only one contract applies to a function: remove one, or make one more specific"),
        );
    }
}

fn check_aliases(subjects: &[Subject], errors: &mut Diagnostics) {
    let mut taken: HashSet<&str> = subjects.iter().map(|subject| subject.name.as_str()).collect();
    let mut aliased = HashSet::new();
    for subject in
        subjects.iter().filter(|subject| subject.shown_name() != subject.name && aliased.insert(&subject.name))
    {
        if let Some(won) = subject.winner().filter(|_| !taken.insert(subject.shown_name())) {
            let message = format!("the alias `{}` is already the name of another function", subject.shown_name());
            errors.push(Diagnostic::at(&won.contract.name.place, message));
        }
    }
}
