//! Puts a plan together, gathering every error on the way.

use super::contract::Draft;
use super::properties::Properties;
use super::select::{Subject, Written, select};
use super::{Callee, Contract, Plan, Raises, component, connect, names, search, signature, toolchain, types};
use crate::abi::{Layout, Signature, TypeScope};
use crate::catalog::{self, AssertionKind, ClauseText, Survey};
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::Type;
use crate::expr::check::{GuestNames, SpecNames};
use crate::guest::Guest;
use crate::ids::CalleeId;
use crate::limits::PROPERTIES;
use crate::spec::{self, Calls, Document, Limits, OnError, Section, Wasi};
use index_vec::IndexVec;
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub specs: &'a [Arc<Document>],
    pub invocations: &'a [Arc<Text>],
    /// Overrides what the specs say.
    pub on_error: Option<OnError>,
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
    crate::diagnostic::allow_more_suggestions();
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
    let bundled = toolchain::documents(guest.as_deref(), request.specs, &mut errors);
    let harness = search::harness_document(guest.as_deref(), request.specs);
    let written = request.specs.iter().map(|spec| &**spec).chain(&harness);
    let documents: Vec<&Document> = written.chain(&embedded).chain(&bundled).collect();
    documents.iter().for_each(|document| errors.extend(document.errors.clone()));
    if documents.iter().any(|document| document.is_unreadable) {
        return Err(errors);
    }
    let types = types::scope(guest.as_ref(), &documents, &mut errors);
    let subjects = guest.as_ref().map(|guest| select(guest, &types, &documents, &mut errors)).unwrap_or_default();
    if let Some(Guest::Component(_)) = guest.as_deref() {
        component::refuse_what_cannot_apply(&documents, &mut errors);
    }
    let (spec_names, state) = names::spec_names(&documents, &types, &mut errors);
    let layouts: Vec<_> = guest.iter().flat_map(|guest| layouts(guest, &types, &subjects, &mut errors)).collect();
    let mut signatures = layouts.iter().flatten().flatten().filter_map(|layout| layout.written());
    let has_structures = signatures.any(|it| !it.is_plain()) || documents.iter().any(|it| !it.types.is_empty());
    let guest_names = guest.as_deref().map(names::guest_names).unwrap_or_default();
    let guest_names = GuestNames { has_structures, types: Some(types.clone()), ..guest_names };
    let unknown_guest = GuestNames { types: Some(types.clone()), ..GuestNames::default() };
    let mut builder = Builder { request, documents, spec_names, guest_names, unknown_guest, types };

    let survey = guest.as_deref().and_then(|guest| errors.keep(survey(guest))).unwrap_or_default();
    let mut callees = builder.callees(&subjects, &layouts);
    builder.name_stubs(&subjects, &layouts);
    let guests = builder.further_guests(&mut callees, &mut errors);
    let command = callees.position(Callee::is_command);
    builder.guest_names.command = command;
    builder.check_predicates(&mut errors);
    let mut properties = Properties::default();
    let drafts = builder.drafts(&subjects, &layouts, &mut properties);
    let invariants = builder.invariants(&mut properties, &mut errors);
    let mut memory = super::memory::MemoryChecks::default();
    builder.documents.iter().for_each(|it| memory.add(it, builder.on_error(it, None), &mut properties));
    if let Some(past) = properties.all.raw.get(PROPERTIES) {
        errors.push(Diagnostic::at(&past.place, catalog::too_many_properties().to_string()));
        return Err(errors);
    }
    let clause_ids = properties.violable_ids(&survey.assertions);
    let (mut contracts, watched): (IndexVec<_, _>, Vec<_>) =
        drafts.into_iter().map(|draft| draft.finish(&clause_ids, &mut properties, &mut errors)).unzip();
    builder.check_unapplied(&subjects, &mut errors);
    let allocator = builder.allocator(&mut errors);
    let script = Arc::new(builder.script(&clause_ids, contracts.iter().any(Contract::uses_any), &mut errors));
    builder.check_slips(&mut errors);
    properties.unify(&mut errors);
    let (limits, wasi) = builder.environment();

    let Some(guest) = guest else { return Err(errors) };
    connect::connect(&guest, &mut callees, &mut contracts, &watched.concat(), &mut errors);
    if let Guest::Module(module) = &*guest
        && builder.guest_names.calls_entries.get()
    {
        connect::add_table_entries(module, &mut callees, &contracts);
    }
    memory.resolve(&guest, allocator.as_ref(), &callees, &properties, &mut errors);
    let imported_globals = super::globals::values(&guest, &builder.documents, &mut errors);
    let search = search::settings(request.specs, &contracts.raw, &script, &mut errors);
    let js = types::js(&guest, &builder.documents, &mut errors);
    let callee =
        |name: &str| Some(&callees[builder.guest_names.functions.get(name).filter(|it| it.is_exported)?.index]);
    contracts.iter().for_each(|contract| types::check_needs(contract, allocator.as_ref(), callee, &mut errors));
    let Survey { assertions, other_sites, .. } = survey;
    properties.check_kinds(&assertions, &mut errors);
    let mut waivers = properties.waive(&builder.documents, &assertions, &mut errors);
    waivers.extend(guest.woven().iter().flat_map(|woven| woven.waivers.clone()));
    if errors.has_errors() {
        return Err(errors);
    }
    let exported = builder.guest_names.functions.into_iter().filter(|(_, callee)| callee.is_exported);
    let export_names = exported.map(|(name, callee)| (name, callee.index)).collect();
    let globals = builder.guest_names.globals.into_keys().collect();
    let (properties, warnings) = (properties.all, errors);
    let mut plan = Plan {
        guest,
        spec_paths: request.specs.iter().filter_map(|spec| spec.path.clone()).collect(),
        spec_names: request.specs.iter().filter_map(|spec| spec.name.clone()).collect(),
        assertions,
        other_sites,
        properties,
        waivers,
        contracts,
        callees,
        export_names,
        command,
        globals,
        imported_globals,
        state,
        has_own_state: builder.documents.iter().any(|it| !it.is_bundled && !it.state.is_empty()),
        invariants,
        allocator,
        memory,
        js,
        script,
        search,
        guests,
        mutations: Vec::new(),
        limits,
        wasi,
        warnings,
        is_replayed: false,
        made_resources: Vec::new(),
    };
    plan.made_resources = super::host::made_resources(&plan);
    super::host::check(&plan).with(Ok(plan))
}

fn survey(guest: &Guest) -> Result<Survey, Diagnostic> {
    let mut survey =
        catalog::survey(guest.bytes()).map_err(|error| Diagnostic::new(format!("{}: {error}", guest.name())))?;
    let woven: HashMap<_, _> = guest.woven().iter().flat_map(|it| &it.properties).map(|it| (&it.id, it)).collect();
    for site in survey.assertions.iter_mut().chain(&mut survey.other_sites) {
        site.clause = woven.get(&site.id).map(|it| ClauseText { text: it.text.clone(), is_vacuous: it.vacuous });
    }
    Ok(survey)
}

/// For each subject: the layout of each of its contracts, or else its own. One that cannot be read is `None`.
type Layouts = Vec<Option<Arc<Layout>>>;

fn layouts(guest: &Guest, types: &TypeScope, subjects: &[Subject], errors: &mut Diagnostics) -> Vec<Layouts> {
    let mut layout = |subject: &Subject, written| match guest {
        _ if subject.section == Section::Procedures => procedure_layout(types, written?, errors),
        Guest::Module(module) => signature::resolve(module, types, subject, written, errors).map(Layout::of_core),
        Guest::Component(component) => Some(component::layout(component, types, subject, written, errors)),
    };
    let mut all = Vec::new();
    for subject @ Subject { winners, .. } in subjects {
        let written = (0..winners.len().max(1)).map(|position| winners.get(position).copied());
        all.push(written.map(|written| layout(subject, written).map(Arc::new)).collect());
    }
    all
}

fn procedure_layout(types: &TypeScope, written: Written, errors: &mut Diagnostics) -> Option<Layout> {
    let Some(text) = &written.contract.signature else { return Some(Layout::of_procedure(Signature::default())) };
    errors.keep(types.parse_signature(text, false)).map(Layout::of_procedure)
}

pub(super) struct Builder<'a> {
    pub request: &'a Request<'a>,
    /// The files, then what the guest embeds, then what their toolchain supplies.
    pub documents: Vec<&'a Document>,
    /// For each document.
    pub spec_names: Vec<Arc<SpecNames>>,
    pub guest_names: GuestNames,
    unknown_guest: GuestNames,
    pub types: Rc<TypeScope>,
}

impl<'a> Builder<'a> {
    /// What a guest embeds follows the first spec file.
    pub(super) fn on_error(&self, document: &'a Document, own: Option<OnError>) -> OnError {
        let settings = if document.is_embedded { self.documents[0] } else { document };
        self.request.on_error.or(own).or(settings.on_error).unwrap_or_default()
    }

    /// The exports and the procedures come first, in the order of their subjects.
    fn callees(&mut self, subjects: &[Subject], layouts: &[Layouts]) -> IndexVec<CalleeId, Callee> {
        let mut callees = IndexVec::new();
        // An export often has its internal name too, and then either contract can make it pure.
        let pure = subjects.iter().filter(|subject| subject.winners.iter().any(|won| won.contract.is_pure));
        let pure: HashSet<_> = pure.map(|subject| (subject.function, &subject.name)).collect();
        for (subject, layout) in subjects.iter().zip(layouts.iter().map(|own| &own[0])) {
            let is_pure = pure.contains(&(subject.function, &subject.name));
            let is_exported = is_called_by_steps(subject.section);
            let is_name_taken = self.guest_names.functions.contains_key(&subject.name);
            if !is_exported && (!is_pure || is_name_taken) {
                continue;
            }
            let callee = names::callee(callees.next_idx(), layout.as_deref(), is_pure, is_exported);
            for name in subject.spellings.iter().cloned().chain(subject.winners.iter().map(|won| subject.name_in(*won)))
            {
                self.guest_names.functions.insert(name, callee.clone());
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
                export: (subject.section == Section::Functions).then(|| subject.name.clone()),
                layout: layout.clone().unwrap_or_else(unknown_layout),
                contracts: Vec::new(),
                elsewhere: None,
            });
        }
        callees
    }

    fn name_stubs(&mut self, subjects: &[Subject], layouts: &[Layouts]) {
        for (subject, layouts) in subjects.iter().zip(layouts).filter(|(it, _)| it.section == Section::Imports) {
            let stub = subject.winners.iter().zip(layouts).find(|(won, _)| won.contract.stub.is_some());
            let Some((&won, layout)) = stub else { continue };
            let (shown, result) =
                (subject.name_in(won), layout.as_ref().map_or(Type::Unknown, |it| it.result_type.clone()));
            let stub = (Arc::from(label(subject.section, &shown)), result);
            let names = subject.spellings.iter().cloned().chain([shown]);
            self.guest_names.stubs.extend(names.map(|name| (name, stub.clone())));
        }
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
        let calls = written.contract.calls.as_ref().or(document.calls.as_ref()).map(|(calls, _)| *calls);
        let contract = Contract {
            id: document.id(&blank.label),
            is_bundled: document.is_bundled,
            on_error: self.on_error(document, written.contract.on_error),
            covers_inner_calls: match blank.section {
                Section::Functions => calls != Some(Calls::Boundary),
                other => other != Section::Procedures,
            },
            claims_inner_calls: matches!(written.contract.calls, Some((Calls::All, _))),
            ..blank
        };
        let mut draft = Draft::new(contract, written, document, guest, &self.spec_names[written.document]);
        draft.check_clauses(guest, properties);
        draft
    }

    fn drafts(&self, subjects: &[Subject<'a>], layouts: &[Layouts], properties: &mut Properties) -> Vec<Draft<'_>> {
        let says_traps = |subject: &&Subject| subject.winners.iter().any(|won| won.contract.raises.is_some());
        let with_raises: HashSet<_> = subjects.iter().filter(says_traps).map(|subject| subject.function).collect();
        let mut drafts = Vec::new();
        for (position, (subject, layouts)) in subjects.iter().zip(layouts).enumerate() {
            let callee = is_called_by_steps(subject.section).then_some(CalleeId::new(position));
            // Exiting is how a command gives its status.
            let is_command = callee.is_some() && callee == self.guest_names.command;
            let mut forbids_traps = self.request.forbids_traps
                && !with_raises.contains(&subject.function)
                && subject.section != Section::Imports
                && !subject.winners.iter().any(|won| self.documents[won.document].is_bundled)
                && !is_command;
            for (&won, layout) in subject.winners.iter().zip(layouts) {
                if properties.all.len() > PROPERTIES {
                    return drafts;
                }
                let (label, own) = (label(subject.section, &subject.name_in(won)), layout.clone());
                let blank =
                    Contract::blank(label, subject.section, subject.function, own.unwrap_or_else(unknown_layout));
                let mut draft = self.draft(Contract { callee, ..blank }, won, layout.is_some(), properties);
                if std::mem::take(&mut forbids_traps) {
                    draft.parts.raises = Some(self.no_traps(&draft.contract.label, won, properties));
                }
                drafts.push(draft);
            }
        }
        drafts
    }

    fn no_traps(&self, label: &str, written: Written, properties: &mut Properties) -> Raises {
        let (document, place) = (self.documents[written.document], written.contract.name.place.clone());
        let (kind, text) = (AssertionKind::AlwaysOrUnreachable, ClauseText { text: "[]".into(), is_vacuous: false });
        let property = properties.add(document, Some(label), "raises", kind, &place, text);
        Raises { property, place, allowed: Vec::new() }
    }

    /// A contract that applies to no function is still checked as far as it can be.
    fn check_unapplied(&self, subjects: &[Subject], errors: &mut Diagnostics) {
        let address = |written: &Written| std::ptr::from_ref(written.contract);
        let applied: HashSet<_> = subjects.iter().flat_map(|subject| &subject.winners).map(address).collect();
        let matched: HashSet<_> = subjects.iter().flat_map(|subject| &subject.matches).map(address).collect();
        for (document, spec) in self.documents.iter().enumerate().filter(|(_, spec)| !spec.is_bundled) {
            for contract in spec.contracts.iter().filter(|contract| !applied.contains(&std::ptr::from_ref(*contract))) {
                if contract.has_checks() && matched.contains(&std::ptr::from_ref(contract)) {
                    let message =
                        format!("`{}` applies to no function, because another contract wins", contract.name.value);
                    let error = Diagnostic::at(&contract.name.place, message);
                    errors.push(error.help("contracts do not merge: move its clauses to those that win, or remove it"));
                }
                let signature =
                    contract.signature.as_ref().and_then(|text| errors.keep(self.types.parse_signature(text, false)));
                let has_signature = signature.is_some() && self.guest_names.is_known;
                let layout = Arc::new(Layout::of_core(signature.unwrap_or_default()));
                let blank = Contract::blank(label(contract.section, &contract.name.value), contract.section, 0, layout);
                let written = Written { document, contract, is_embedded: spec.is_embedded, is_pattern: false };
                let unused = &mut Properties::default();
                self.draft(blank, written, has_signature, unused).finish(&Arc::default(), unused, errors);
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

fn is_called_by_steps(section: Section) -> bool {
    matches!(section, Section::Functions | Section::Procedures)
}

fn unknown_layout() -> Arc<Layout> {
    Arc::new(Layout::of_core(Signature::default()))
}

fn label(section: spec::Section, name: &str) -> String {
    match section {
        Section::Functions | Section::Procedures => name.to_owned(),
        Section::Internal => format!("internal {name}"),
        Section::Imports => format!("import {name}"),
    }
}
