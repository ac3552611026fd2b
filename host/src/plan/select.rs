//! Which contract applies to which function.

use crate::catalog::GUEST_API;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::guest::component::Function;
use crate::guest::module::{COUNT_EXPORT, shorter_names};
use crate::spec::{Contract, Document, Section};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use wasmparser::ExternalKind;
use wildmatch::WildMatch;

/// Each costs a look at every name, which adds up when a large spec meets the wrong guest.
const MOST_SUGGESTIONS: usize = 100;

/// A contract, and the position of the document that holds it.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub document: usize,
    pub contract: &'a Contract,
}

/// A function under one of its names.
pub(super) struct Subject<'a> {
    pub section: Section,
    /// As the binary spells it.
    pub name: String,
    /// The names that stand for it alone, shortest first. The last is `name`.
    pub spellings: Vec<String>,
    /// Names that a contract can use too, though they may stand for others as well.
    loose_names: Vec<String>,
    /// As ids and messages call it.
    pub shown: String,
    pub function: u32,
    /// All that match it, the winner first.
    pub matches: Vec<Written<'a>>,
}

impl<'a> Subject<'a> {
    fn new(section: Section, name: String, function: u32) -> Subject<'a> {
        Subject {
            section,
            spellings: vec![name.clone()],
            loose_names: Vec::new(),
            shown: name.clone(),
            name,
            function,
            matches: Vec::new(),
        }
    }

    pub(super) fn winner(&self) -> Option<Written<'a>> {
        self.matches.first().copied()
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.spellings.iter().chain(&self.loose_names)
    }

    /// Its alias, or else the spelling that its contract matched.
    fn choose_shown_name(&mut self) {
        let Some(contract) = self.winner().map(|won| won.contract) else {
            return self.shown = self.spellings[0].clone();
        };
        let pattern = WildMatch::new(&contract.name.value);
        let matched = self.spellings.iter().find(|spelling| pattern.matches(spelling)).unwrap_or(&self.spellings[0]);
        self.shown = if contract.alias_of.is_some() { &contract.name.value } else { matched }.clone();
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
        attach(guest, &contracts, &mut subjects, errors);
        for subject in &mut subjects {
            rank(subject, documents, errors);
            subject.choose_shown_name();
        }
        check_aliases(&subjects, errors);
        selected.extend(
            subjects.into_iter().filter(|subject| section == Section::Functions || !subject.matches.is_empty()),
        );
    }
    selected
}

fn subjects<'a>(guest: &Guest, section: Section) -> Vec<Subject<'a>> {
    let subject = |name: String, function| Subject::new(section, name, function);
    match (guest, section) {
        (Guest::Module(module), Section::Functions) => {
            let own = module.exports_of(ExternalKind::Func).filter(|export| export.name != COUNT_EXPORT);
            own.map(|export| subject(export.name.clone(), export.index)).collect()
        }
        (Guest::Module(module), Section::Imports) => {
            module.imports.iter().filter_map(|import| Some(subject(import.dotted_name(), import.function?))).collect()
        }
        (Guest::Module(module), Section::Internal) => {
            let named = |index| {
                let name = module.function_name(index)?;
                Some(Subject { loose_names: shorter_names(name), ..subject(name.to_owned(), index) })
            };
            module.defined_functions().filter_map(named).collect()
        }
        (Guest::Component(component), Section::Functions) => component_subjects(section, &component.exports, 0),
        (Guest::Component(component), Section::Imports) => {
            component_subjects(section, &component.imports, component.exports.len() as u32)
        }
        (Guest::Component(_), Section::Internal) => Vec::new(),
    }
}

fn component_subjects<'a>(section: Section, functions: &[Arc<Function>], first_index: u32) -> Vec<Subject<'a>> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    functions
        .iter()
        .flat_map(|function| function.spellings())
        .for_each(|spelling| *uses.entry(spelling).or_default() += 1);
    let subject = |(index, function): (u32, &Arc<Function>)| {
        let name = function.full_name();
        let (spellings, mut loose_names): (Vec<_>, Vec<_>) =
            function.spellings().into_iter().partition(|spelling| *spelling == name || uses[spelling] == 1);
        // As a core module's imports are written.
        loose_names.extend(
            function
                .spellings()
                .iter()
                .filter(|spelling| section == Section::Imports && spelling.contains('#'))
                .map(|spelling| spelling.replace('#', ".")),
        );
        Subject { spellings, loose_names, ..Subject::new(section, name, index) }
    };
    (first_index..).zip(functions).map(subject).collect()
}

fn attach<'a>(guest: &Guest, contracts: &[Written<'a>], subjects: &mut [Subject<'a>], errors: &mut Diagnostics) {
    let is_component = matches!(guest, Guest::Component(_));
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, subject) in subjects.iter().enumerate() {
        subject.names().for_each(|name| by_name.entry(name.clone()).or_default().push(position));
    }
    let mut unmatched = 0;
    for &written in contracts {
        let name = written.contract.alias_of.as_ref().unwrap_or(&written.contract.name);
        let mut matched = if written.contract.is_pattern() {
            let pattern = WildMatch::new(&name.value);
            // A stub in place of the SDK's functions would silence the guest's assertions.
            let is_spared = |subject: &Subject| written.contract.stub.is_some() && subject.name.starts_with(GUEST_API);
            let is_match = |subject: &Subject| !is_spared(subject) && subject.names().any(|name| pattern.matches(name));
            (0..subjects.len()).filter(|&position| is_match(&subjects[position])).collect()
        } else {
            by_name.get(&name.value).cloned().unwrap_or_default()
        };
        if is_component && written.contract.section == Section::Internal {
            errors.push(Diagnostic::at(
                &name.place,
                "`[internal]` cannot be checked for a component: only the calls across its boundary can",
            ));
        } else if matched.is_empty() {
            unmatched += 1;
            errors.push(matches_nothing(written.contract, subjects, unmatched <= MOST_SUGGESTIONS));
        } else if is_component && !written.contract.is_pattern() && matched.len() > 1 {
            let candidates: Vec<_> = matched.iter().map(|&position| subjects[position].spellings[0].clone()).collect();
            matched.retain(|&position| subjects[position].name == name.value);
            if matched.is_empty() {
                let error = Diagnostic::at(&name.place, format!("`{}` could be any of several functions", name.value));
                errors.push(error.help(format!("write `{}`", candidates.join("` or `"))));
            }
        }
        matched.into_iter().for_each(|position| subjects[position].matches.push(written));
    }
}

fn matches_nothing(contract: &Contract, subjects: &[Subject], suggests: bool) -> Diagnostic {
    let name = contract.alias_of.as_ref().unwrap_or(&contract.name);
    let what = match contract.section {
        Section::Functions => "exported function",
        Section::Imports => "imported function",
        Section::Internal => "function in its name section",
    };
    let relation = if contract.is_pattern() { "that matches" } else { "named" };
    let error = Diagnostic::at(&name.place, format!("the guest has no {what} {relation} `{}`", name.value));
    match contract.section {
        _ if !suggests => error,
        Section::Internal if subjects.is_empty() => {
            error.help("the guest names none of its functions: build it without stripping")
        }
        Section::Internal => error
            .suggest(&name.value, subjects.iter().map(|s| &s.name))
            .note("note", "a function that was inlined everywhere is gone"),
        _ => error.suggest(&name.value, subjects.iter().flat_map(|subject| &subject.spellings)),
    }
}

/// An exact name in a file, then an exact name in the guest, then the pattern with the most literal characters.
fn rank(subject: &mut Subject, documents: &[&Document], errors: &mut Diagnostics) {
    let strength = |written: &Written| match written.contract {
        pattern if pattern.is_pattern() => (0, pattern.name.value.chars().filter(|c| !matches!(c, '*' | '?')).count()),
        exact => {
            // Of the names that an internal function shares with others, the longer says more.
            let length = if exact.section == Section::Internal { exact.name.value.len() } else { 0 };
            (if documents[written.document].is_embedded { 1 } else { 2 }, length)
        }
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
    let mut taken: HashSet<&str> = subjects.iter().flat_map(|subject| &subject.spellings).map(String::as_str).collect();
    let mut aliased = HashSet::new();
    for subject in
        subjects.iter().filter(|subject| !subject.spellings.contains(&subject.shown) && aliased.insert(&subject.name))
    {
        if let Some(won) = subject.winner().filter(|_| !taken.insert(&subject.shown)) {
            let message = format!("the alias `{}` is already the name of another function", subject.shown);
            errors.push(Diagnostic::at(&won.contract.name.place, message));
        }
    }
}
