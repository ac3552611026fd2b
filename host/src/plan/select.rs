//! Which contract applies to which function.

use super::{NO_FUNCTION, toolchain};
use crate::abi::{ComponentFunction, TypeScope};
use crate::catalog::GUEST_API;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::guest::module::{COUNT_EXPORT, shorter_names};
use crate::spec::{Contract, Document, Section};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use wasmparser::ExternalKind;
use wildmatch::WildMatch;

/// A contract, and the position of the document that holds it.
#[derive(Clone, Copy)]
pub(super) struct Written<'a> {
    pub document: usize,
    pub contract: &'a Contract,
    pub is_embedded: bool,
    pub is_pattern: bool,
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
    /// All that match it.
    pub matches: Vec<Written<'a>>,
    /// The best match of the specs, then the best that the guest carries. Both apply.
    pub winners: Vec<Written<'a>>,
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
            winners: Vec::new(),
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.spellings.iter().chain(&self.loose_names)
    }

    /// What a contract calls it: its alias, or else the spelling that it matched.
    pub(super) fn name_in(&self, Written { contract, is_pattern, .. }: Written) -> String {
        let pattern = WildMatch::new(&contract.name.value);
        let is_match =
            |spelling: &&String| if is_pattern { pattern.matches(spelling) } else { **spelling == contract.name.value };
        let matched = self.spellings.iter().find(is_match).unwrap_or(&self.spellings[0]);
        if contract.alias_of.is_some() { &contract.name.value } else { matched }.clone()
    }
}

/// Every export, and every import or internal function that has a contract.
pub(super) fn select<'a>(
    guest: &Guest,
    types: &TypeScope,
    documents: &[&'a Document],
    errors: &mut Diagnostics,
) -> Vec<Subject<'a>> {
    let mut selected = Vec::new();
    for section in Section::ALL {
        let contracts = documents.iter().enumerate().flat_map(|(document, spec)| {
            spec.contracts.iter().filter(move |c| c.section == section).map(move |contract| Written {
                document,
                contract,
                is_embedded: spec.is_embedded,
                is_pattern: false,
            })
        });
        let (bundled, mut contracts): (Vec<_>, Vec<_>) = contracts.partition(|it| documents[it.document].is_bundled);
        if contracts.is_empty() && bundled.is_empty() && section != Section::Functions {
            continue;
        }
        let mut subjects = subjects(guest, section);
        if section == Section::Procedures {
            for &written in &bundled {
                if contracts.iter().all(|other| other.contract.name.value != written.contract.name.value) {
                    contracts.push(written);
                }
            }
            subjects = procedures(&contracts, &selected, errors);
        }
        attach(guest, &contracts, &mut subjects, errors);
        for subject in &mut subjects {
            subject.winners =
                [false, true].iter().filter_map(|&is_embedded| best(subject, is_embedded, errors)).collect();
            subject.shown = subject.winners.first().map_or(subject.spellings[0].clone(), |won| subject.name_in(*won));
        }
        check_aliases(&subjects, errors);
        if let (Section::Imports, Guest::Module(module)) = (section, guest)
            && !bundled.is_empty()
        {
            subjects.iter_mut().for_each(|subject| toolchain::answer(module, types, subject, &bundled));
        }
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
        (Guest::Component(_), Section::Internal) | (_, Section::Procedures) => Vec::new(),
    }
}

/// One for each name.
fn procedures<'a>(contracts: &[Written<'a>], exports: &[Subject], errors: &mut Diagnostics) -> Vec<Subject<'a>> {
    let taken: HashSet<_> = exports.iter().flat_map(|export| export.spellings.iter().chain([&export.shown])).collect();
    let (mut subjects, mut seen) = (Vec::new(), HashSet::new());
    for name in contracts.iter().map(|written| &written.contract.name).filter(|name| seen.insert(&name.value)) {
        if taken.contains(&name.value) {
            let error = Diagnostic::at(&name.place, format!("`{}` is already a function of the guest", name.value));
            errors.push(error.help("give the procedure a name of its own"));
        }
        subjects.push(Subject::new(Section::Procedures, name.value.clone(), NO_FUNCTION));
    }
    subjects
}

fn component_subjects<'a>(
    section: Section,
    functions: &[Arc<ComponentFunction>],
    first_index: u32,
) -> Vec<Subject<'a>> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    functions
        .iter()
        .flat_map(|function| function.spellings())
        .for_each(|spelling| *uses.entry(spelling).or_default() += 1);
    let subject = |(index, function): (u32, &Arc<ComponentFunction>)| {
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
    for &written in contracts {
        let name = written.contract.alias_of.as_ref().unwrap_or(&written.contract.name);
        let may_be_pattern = written.contract.alias_of.is_none() && name.value.contains(['*', '?']);
        let written = Written { is_pattern: may_be_pattern && !by_name.contains_key(&name.value), ..written };
        // Otherwise a guest could shed the contract of all its functions by exporting one more.
        if may_be_pattern && !written.is_pattern && name.value.chars().all(|c| c == '*') && subjects.len() > 1 {
            let error =
                Diagnostic::at(&name.place, format!("`{}` is both a function's name and a pattern", name.value));
            errors.push(error.help(format!("write `{}*` for the pattern, or give the function an alias", name.value)));
        }
        if written.contract.stub.is_some()
            && name.value.strip_prefix(GUEST_API).is_some_and(|rest| rest.get(1..) == Some("hit"))
        {
            let error = Diagnostic::at(&name.place, "a stub for `hit` would silence the guest's assertions");
            errors.push(error.help("`[waive]` excuses one, and says why"));
        }
        let mut matched = if written.is_pattern {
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
            errors.push(matches_nothing(written, subjects));
        } else if is_component && !written.is_pattern && matched.len() > 1 {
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

fn matches_nothing(Written { contract, is_pattern, .. }: Written, subjects: &[Subject]) -> Diagnostic {
    let name = contract.alias_of.as_ref().unwrap_or(&contract.name);
    let what = match contract.section {
        Section::Functions | Section::Procedures => "exported function",
        Section::Imports => "imported function",
        Section::Internal => "function in its name section",
    };
    let relation = if is_pattern { "that matches" } else { "named" };
    let error = Diagnostic::at(&name.place, format!("the guest has no {what} {relation} `{}`", name.value));
    match contract.section {
        Section::Internal if subjects.is_empty() => {
            error.help("the guest names none of its functions: build it without stripping")
        }
        Section::Internal => error
            .suggest(&name.value, subjects.iter().map(|s| &s.name))
            .note("note", "a function that was inlined everywhere is gone"),
        _ => error.suggest(&name.value, subjects.iter().flat_map(|subject| &subject.spellings)),
    }
}

/// Of the specs' contracts or the guest's: an exact name, then the pattern with the most literal characters.
fn best<'a>(subject: &Subject<'a>, is_embedded: bool, errors: &mut Diagnostics) -> Option<Written<'a>> {
    let strength = |written: &Written| match (&written.contract.name.value, written.contract.section) {
        (pattern, _) if written.is_pattern => (0, pattern.chars().filter(|c| !matches!(c, '*' | '?')).count()),
        // Of the names that an internal function shares with others, the longer says more.
        (name, Section::Internal) => (1, name.len()),
        _ => (1, 0),
    };
    let mut matches: Vec<_> = subject.matches.iter().filter(|it| it.is_embedded == is_embedded).copied().collect();
    matches.sort_by_key(|written| Reverse(strength(written)));
    if let [first, second, ..] = &matches[..]
        && strength(first) == strength(second)
    {
        let (first, second) = (&first.contract.name, &second.contract.name);
        let message = format!("`{}` and `{}` tie as the contract of `{}`", first.value, second.value, subject.name);
        errors.push(
            Diagnostic::at(&second.place, message)
                .note("note", format!("the other is at {}", first.place))
                .help("only one of them can apply: remove one, or make one more specific"),
        );
    }
    matches.first().copied()
}

fn check_aliases(subjects: &[Subject], errors: &mut Diagnostics) {
    let mut taken: HashSet<&str> = subjects.iter().flat_map(|subject| &subject.spellings).map(String::as_str).collect();
    let mut aliased = HashSet::new();
    for subject in
        subjects.iter().filter(|subject| !subject.spellings.contains(&subject.shown) && aliased.insert(&subject.name))
    {
        if let Some(won) = subject.winners.first().filter(|_| !taken.insert(&subject.shown)) {
            let message = format!("the alias `{}` is already the name of another function", subject.shown);
            errors.push(Diagnostic::at(&won.contract.name.place, message));
        }
    }
}
