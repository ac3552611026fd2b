//! Puts a plan together, gathering every error on the way.

use super::contract::Draft;
use super::properties::Properties;
use super::select::{Subject, Written, select};
use super::{Callee, Contract, Layout, Plan, Raises, component, connect, names, signature};
use crate::catalog::{self, Assertion, AssertionKind};
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::check::{GuestNames, SpecNames};
use crate::guest::Guest;
use crate::limits::PROPERTIES;
use crate::spec::{self, Calls, Document, Limits, OnError, Section, Signature, Wasi};
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub specs: &'a [Arc<Document>],
    pub invocations: &'a [Arc<Text>],
    /// Overrides what the specs say.
    pub on_error: Option<OnError>,
    /// Makes a guest that lost its catalog a warning.
    pub accepts_stripped: bool,
    /// Makes an absent `raises` count as `[]`, on the guest's own functions.
    pub forbids_traps: bool,
}

/// Reads a guest that must have the digest that any of the specs pins.
pub(crate) fn read_guest(name: &str, content: &[u8], specs: &[Arc<Document>]) -> Result<Arc<Guest>, Diagnostics> {
    let mut errors = Diagnostics::default();
    for pin in specs.iter().filter_map(|spec| spec.sha256.as_ref()) {
        let digest = hex::encode(Sha256::digest(content));
        if !pin.value.trim().eq_ignore_ascii_case(&digest) {
            errors.push(
                Diagnostic::at(&pin.place, format!("{name} is not the guest that this `sha256` pins"))
                    .note("its digest", digest),
            );
        }
    }
    errors.with(Guest::read(name, content).map(Arc::new).map_err(Diagnostics::from))
}

/// With no guest, the error is why there is none, followed by all that can be found without it.
pub(crate) fn build(guest: Result<Arc<Guest>, Diagnostics>, request: &Request) -> Result<Plan, Diagnostics> {
    let (guest, mut errors) = match guest {
        Ok(guest) => (Some(guest), Diagnostics::default()),
        Err(errors) => (None, errors),
    };
    let embedded = guest.iter().flat_map(|guest| {
        let distinct: IndexSet<_> = guest.embedded_specs().iter().collect();
        (1..)
            .zip(distinct)
            .map(|(number, text)| Document::embedded(format!("{} (proviso.spec {number})", guest.name()), text))
    });
    let embedded: Vec<_> = embedded.collect();
    let documents: Vec<&Document> = request.specs.iter().map(|spec| &**spec).chain(&embedded).collect();
    documents.iter().for_each(|document| errors.extend(document.errors.clone()));
    if documents.iter().any(|document| document.is_unreadable) {
        return Err(errors);
    }
    let subjects = guest.as_ref().map(|guest| select(guest, &documents, &mut errors)).unwrap_or_default();
    if let Some(Guest::Component(_)) = guest.as_deref() {
        component::refuse_what_cannot_apply(&documents, &mut errors);
    }
    let (spec_names, state) = names::spec_names(&documents, &mut errors);
    let guest_names = guest.as_deref().map(names::guest_names).unwrap_or_default();
    let mut builder = Builder { request, documents, spec_names, guest_names, unknown_guest: GuestNames::default() };

    let layouts: Vec<_> = guest.iter().flat_map(|guest| builder.layouts(guest, &subjects, &mut errors)).collect();
    let mut callees = builder.callees(&subjects, &layouts);
    let command = callees.iter().position(Callee::is_command);
    builder.guest_names.command = command;
    builder.check_predicates(&mut errors);
    let mut properties = Properties::default();
    let drafts = builder.drafts(&subjects, &layouts, &mut properties);
    let invariants = builder.invariants(&mut properties, &mut errors);
    if let Some(past) = properties.all.get(PROPERTIES) {
        errors.push(Diagnostic::at(&past.place, catalog::too_many_properties().to_string()));
        return Err(errors);
    }
    let clause_ids = properties.violable_ids();
    let (mut contracts, watched): (Vec<_>, Vec<_>) =
        drafts.into_iter().map(|draft| draft.finish(&clause_ids, &mut errors)).unzip();
    builder.check_unapplied(&subjects, &mut errors);
    let allocator = builder.allocator(&mut errors);
    let script = Arc::new(builder.script(&clause_ids, &mut errors));
    let (limits, wasi) = builder.environment();

    let Some(guest) = guest else { return Err(errors) };
    connect::connect(&guest, &mut callees, &mut contracts, &watched.concat(), &mut errors);
    let assertions = assertions(&guest, request, &mut errors);
    properties.check_kinds(&assertions, &mut errors);
    let mut waivers = properties.waive(&builder.documents, &assertions, &mut errors);
    if let Guest::Module(module) = &*guest {
        waivers.extend(module.woven.iter().flat_map(|woven| woven.waivers.clone()));
    }
    if errors.has_errors() {
        return Err(errors);
    }
    let exported = builder.guest_names.functions.into_iter().filter(|(_, callee)| callee.is_exported);
    let export_names = exported.map(|(name, callee)| (name, callee.index)).collect();
    let globals = builder.guest_names.globals.into_keys().collect();
    let (properties, warnings) = (properties.all, errors);
    Ok(Plan {
        guest,
        spec_paths: request.specs.iter().filter_map(|spec| spec.path.clone()).collect(),
        assertions,
        properties,
        waivers,
        contracts,
        callees,
        export_names,
        command,
        globals,
        state,
        invariants,
        allocator,
        script,
        limits,
        wasi,
        warnings,
    })
}

fn assertions(guest: &Guest, request: &Request, errors: &mut Diagnostics) -> Vec<Assertion> {
    catalog::extract(guest.bytes()).unwrap_or_else(|error| {
        let diagnostic = Diagnostic::new(format!("{}: {error}", guest.name()));
        errors.push(if error.is_stripped() && request.accepts_stripped { diagnostic.warning() } else { diagnostic });
        Vec::new()
    })
}

pub(super) struct Builder<'a> {
    pub request: &'a Request<'a>,
    /// The files, then what the guest embeds.
    pub documents: Vec<&'a Document>,
    /// For each document.
    pub spec_names: Vec<Arc<SpecNames>>,
    pub guest_names: GuestNames,
    unknown_guest: GuestNames,
}

impl<'a> Builder<'a> {
    /// What a guest embeds follows the first spec file's settings.
    fn settings(&self, document: &'a Document) -> &'a Document {
        if document.is_embedded { self.documents[0] } else { document }
    }

    pub(super) fn on_error(&self, document: &'a Document, own: Option<OnError>) -> OnError {
        self.request.on_error.or(own).or(self.settings(document).on_error).unwrap_or_default()
    }

    fn layouts(&self, guest: &Guest, subjects: &[Subject], errors: &mut Diagnostics) -> Vec<Option<Arc<Layout>>> {
        let layout = |subject| match guest {
            Guest::Module(module) => signature::resolve(module, subject, &self.documents, errors).map(Layout::of_core),
            Guest::Component(component) => Some(component::layout(component, subject, errors)),
        };
        subjects.iter().map(layout).map(|layout| layout.map(Arc::new)).collect()
    }

    /// The exports come first, in the order of their subjects.
    fn callees(&mut self, subjects: &[Subject], layouts: &[Option<Arc<Layout>>]) -> Vec<Callee> {
        let mut callees = Vec::new();
        // An export often has its internal name too, and then either contract can make it pure.
        let pure = subjects.iter().filter(|subject| subject.winner().is_some_and(|won| won.contract.is_pure));
        let pure: HashSet<_> = pure.map(|subject| (subject.function, &subject.name)).collect();
        for (subject, layout) in subjects.iter().zip(layouts) {
            let is_pure = pure.contains(&(subject.function, &subject.name));
            let is_exported = subject.section == Section::Functions;
            let is_name_taken = self.guest_names.functions.contains_key(&subject.name);
            if !is_exported && (!is_pure || is_name_taken) {
                continue;
            }
            let callee = names::callee(callees.len(), layout.as_deref(), is_pure, is_exported);
            for name in subject.spellings.iter().chain([&subject.shown]) {
                self.guest_names.functions.insert(name.clone(), callee.clone());
            }
            // A resource's name calls its constructor, unless a function has that name.
            if let Some(resource) =
                subject.spellings[0].strip_prefix("[constructor]").filter(|_| self.guest_names.is_component)
            {
                self.guest_names.functions.entry(resource.to_owned()).or_insert(callee);
            }
            callees.push(Callee {
                name: subject.shown.clone(),
                function: subject.function,
                export: is_exported.then(|| subject.name.clone()),
                layout: layout.clone().unwrap_or_else(unknown_layout),
                contracts: Vec::new(),
            });
        }
        callees
    }

    fn draft(
        &self,
        blank: Contract,
        written: Written<'a>,
        has_signature: bool,
        properties: &mut Properties,
    ) -> Draft<'_> {
        let guest = if has_signature { &self.guest_names } else { &self.unknown_guest };
        let document = self.documents[written.document];
        let calls = written
            .contract
            .calls
            .as_ref()
            .or(self.settings(document).calls.as_ref())
            .map_or(Calls::All, |(calls, _)| *calls);
        let contract = Contract {
            id: document.id(&blank.label),
            on_error: self.on_error(document, written.contract.on_error),
            covers_inner_calls: calls == Calls::All || blank.section != Section::Functions,
            ..blank
        };
        let mut draft = Draft::new(contract, written.contract, document, guest, &self.spec_names[written.document]);
        draft.check_clauses(guest, properties);
        let Contract { raises, label, section, callee, .. } = &mut draft.contract;
        // Exiting is how a command gives its status.
        let is_command = callee.is_some() && *callee == self.guest_names.command;
        if self.request.forbids_traps && raises.is_none() && *section != Section::Imports && !is_command {
            let place = written.contract.name.place.clone();
            let property = properties.add(document, Some(label), "raises", AssertionKind::AlwaysOrUnreachable, &place);
            *raises = Some(Raises { property, place, allowed: Vec::new() });
        }
        draft
    }

    fn drafts(
        &self,
        subjects: &[Subject<'a>],
        layouts: &[Option<Arc<Layout>>],
        properties: &mut Properties,
    ) -> Vec<Draft<'_>> {
        let mut drafts = Vec::new();
        for (position, (subject, layout)) in subjects.iter().zip(layouts).enumerate() {
            let Some(won) = subject.winner() else { continue };
            if properties.all.len() > PROPERTIES {
                break;
            }
            let label = label(subject.section, &subject.shown);
            let blank = Contract {
                callee: (subject.section == Section::Functions).then_some(position),
                ..Contract::blank(
                    label,
                    subject.section,
                    subject.function,
                    layout.clone().unwrap_or_else(unknown_layout),
                )
            };
            drafts.push(self.draft(blank, won, layout.is_some(), properties));
        }
        drafts
    }

    /// A contract that applies to no function is still checked as far as it can be.
    fn check_unapplied(&self, subjects: &[Subject], errors: &mut Diagnostics) {
        let address = |written: &Written| std::ptr::from_ref(written.contract);
        let applied: HashSet<_> = subjects.iter().filter_map(Subject::winner).map(|won| address(&won)).collect();
        let matched: HashSet<_> = subjects.iter().flat_map(|subject| &subject.matches).map(address).collect();
        for (document, spec) in self.documents.iter().enumerate() {
            for contract in spec.contracts.iter().filter(|contract| !applied.contains(&std::ptr::from_ref(*contract))) {
                // Overriding what a guest embeds is no slip.
                if !spec.is_embedded && matched.contains(&std::ptr::from_ref(contract)) {
                    let message =
                        format!("`{}` applies to no function, because another contract wins", contract.name.value);
                    errors.push(Diagnostic::at(&contract.name.place, message).warning());
                }
                let signature = contract.signature.as_ref().and_then(|text| errors.keep(Signature::parse(text)));
                let has_signature = signature.is_some() && self.guest_names.is_known;
                let layout = Arc::new(Layout::of_core(signature.unwrap_or_default()));
                let blank = Contract::blank(label(contract.section, &contract.name.value), contract.section, 0, layout);
                let draft =
                    self.draft(blank, Written { document, contract }, has_signature, &mut Properties::default());
                draft.finish(&Arc::default(), errors);
            }
        }
    }

    /// With several specs, the first to set a limit wins, and grants add up.
    fn environment(&self) -> (Limits, Wasi) {
        let (mut limits, mut wasi) = (Limits::default(), Wasi::default());
        for document in &self.documents {
            limits = limits.or(document.limits);
            wasi.args.extend_from_slice(&document.wasi.args);
            wasi.env.extend_from_slice(&document.wasi.env);
            wasi.dirs.extend_from_slice(&document.wasi.dirs);
            wasi.stdin = wasi.stdin.or(document.wasi.stdin.clone());
        }
        (limits, wasi)
    }
}

fn unknown_layout() -> Arc<Layout> {
    Arc::new(Layout::of_core(Signature::default()))
}

fn label(section: spec::Section, name: &str) -> String {
    match section {
        Section::Functions => name.to_owned(),
        Section::Internal => format!("internal {name}"),
        Section::Imports => format!("import {name}"),
    }
}
