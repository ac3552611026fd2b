//! Rewrites a module so that every call of a contracted function passes through a wrapper.
//!
//! No index changes. A function's body moves to a new function at the end, and its wrapper takes its
//! place, so calls, tables and references all reach the wrapper untouched. An import cannot move, so
//! its uses are redirected instead. Wrappers reach the host through appended funcref globals, or in
//! a standalone module need no host.

mod additions;
mod body;
mod compile;
mod custom;
mod framed;
mod functions;
mod inline;
mod ledger;
mod map;
mod purity;
mod quick;
mod routes;
mod sections;
mod shortcut;
mod standalone;
mod undo;

pub(crate) use map::WovenMap;
pub(crate) use purity::Lasting;
pub(crate) use undo::WRITES_MEMORY;

use crate::diagnostic::Place;
use crate::expr::tree::{Step, Target};
use crate::plan::{Contract, Plan, PropertyIndex};
use additions::Additions;
use anyhow::Result;
use compile::{Compiled, Unsupported};
use functions::Functions;
use map::{Counter, Origin};
use purity::Purity;
use routes::Routes;
use std::collections::{BTreeSet, HashMap};
use wasmparser::{Parser, Payload, ValType};

/// How many 64-bit words a hook takes. Those that do not fit go ahead of it, through `Spill`.
pub(crate) const HOOK_WORDS: usize = 4;

/// Set in the first argument of `Enter` when the call has replaced its caller's frame. The `Leave` of
/// the call beneath it then ends this one too.
pub(crate) const TAIL_CALLED: i32 = 1 << 30;

/// Above this bit, the first argument of `Enter` and `Leave` says how many checks compiled code has
/// found true: the types count as one, and then each clause in order.
pub(crate) const PROVEN_SHIFT: u32 = 24;
pub(crate) const MOST_PROVEN: usize = 63;

/// The globals that are appended to a module, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Added {
    /// `(unused, words) -> unused`
    Spill,
    /// `(contract, words of the arguments) -> token`
    Enter,
    /// `(token, words of the results) -> unused`
    Leave,
    /// `(contract, words of the arguments, of each `old` and of the results) -> unused`, for a call that began
    /// in a quick wrapper.
    Late,
    /// An i32: while it is not 0, quick wrappers hand every call to the host.
    Careful,
    /// `(kind of change, address, offset, length) -> unused`, before a change that a pure call makes.
    Overwrite,
    /// An i32: 1 while a pure call runs.
    InPureCall,
    /// `(token, exception)`, in a module that has tags.
    Threw,
    /// In a module that makes tail calls, an i32: 1 while control passes to a function that will
    /// return straight to a wrapper.
    ReturnsToWrapper,
}

/// A vector takes two words. A reference takes one, which says whether it is null.
pub(crate) fn words_in(ty: ValType) -> usize {
    1 + usize::from(ty == ValType::V128)
}

/// Whether another module's functions can get into this one's tables and references.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Company {
    Alone,
    OtherModules,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Hosted {
        company: Company,
        compiles: bool,
    },
    /// Every check is compiled, and a violation traps or is counted.
    Standalone,
}

impl Mode {
    fn is_interpreted(self) -> bool {
        matches!(self, Mode::Hosted { compiles: false, .. })
    }
}

pub(crate) struct Woven {
    pub bytes: Vec<u8>,
    pub map: WovenMap,
    /// What was not compiled. In a standalone module, it is left out.
    pub omissions: Vec<Omission>,
    pub stale_sections: Vec<String>,
}

pub(crate) struct Omission {
    pub id: String,
    pub why: String,
    pub place: Option<Place>,
}

/// Why clauses were not compiled.
#[derive(Default)]
struct Findings(HashMap<PropertyIndex, Unsupported>);

impl Findings {
    fn note(&mut self, property: PropertyIndex, outcome: Compiled<()>) {
        self.0.extend(outcome.err().map(|why| (property, why)));
    }

    fn leave_all(&mut self, contract: &Contract, why: &Unsupported) {
        let clauses = contract.preconditions.iter().chain(&contract.postconditions).chain(&contract.sometimes);
        let derived = contract.parameter_checks.iter().chain([&contract.result_check]).flatten().copied();
        clauses.map(|clause| clause.property).chain(derived).for_each(|property| self.note(property, Err(why.clone())));
    }

    fn omissions(mut self, plan: &Plan, mode: Mode) -> Vec<Omission> {
        let never = |why: &str| Err(Unsupported(why.to_owned()));
        for raises in plan.contracts.iter().flat_map(|contract| &contract.raises) {
            self.note(raises.property, never("wasm cannot catch a trap"));
        }
        for contract in plan.contracts.iter().filter(|_| mode != Mode::Standalone) {
            let stub = contract.stub.iter().map(|stub| &stub.steps);
            for property in stub.chain([&contract.before, &contract.after]).filter_map(|steps| steps.property) {
                self.note(property, never("steps run on the host"));
            }
        }
        for invariant in &plan.invariants {
            self.note(invariant.clause.property, never("only a host knows when its own call has returned"));
        }
        let found = plan.properties.iter().enumerate().filter(|(_, property)| property.is_listed);
        let omission = |(index, property): (_, &crate::plan::Property)| {
            Some(Omission {
                why: self.0.remove(&index)?.0,
                id: property.assertion.id.clone(),
                place: Some(property.place.clone()),
            })
        };
        found.filter_map(omission).collect()
    }
}

pub(crate) fn weave(plan: &Plan, mode: Mode) -> Result<Woven> {
    let routes = Routes::new(plan, mode);
    let mut stale_state = if mode == Mode::Standalone { state_kept_by_the_host(plan) } else { BTreeSet::new() };
    // Leaving a step out makes state stale, and that can leave out more.
    let mut first_causes = HashMap::new();
    let mut functions = loop {
        let mut functions = write_functions(plan, mode, &routes, &stale_state)?;
        for (id, place, why) in &mut functions.ledger.omitted_steps {
            *why = first_causes.entry((id.clone(), place.range.start)).or_insert(why.clone()).clone();
        }
        if functions.ledger.stale_state.is_subset(&stale_state) {
            break functions;
        }
        stale_state.extend(functions.ledger.stale_state);
    };
    let (bytes, stale_sections) = sections::encode(&functions)?;
    let imported = plan.module().functions.iter().filter(|function| function.body.is_none()).count();
    let mut origins = functions.map.origins.iter_mut().skip(imported);
    for payload in Parser::new(0).parse_all(&bytes) {
        if let Payload::CodeSectionEntry(body) = payload?
            && let Some(Some(origin)) = origins.next()
        {
            origin.woven_start = body.range().start;
        }
    }
    functions.map.undone_globals.extend(&routes.undone.globals_set);
    let mut omissions = functions.findings.omissions(plan, mode);
    omissions.extend(functions.ledger.omitted_steps.into_iter().map(|(id, place, why)| Omission {
        id,
        why: why.0,
        place: Some(place),
    }));
    Ok(Woven { bytes, map: functions.map, omissions, stale_sections })
}

/// Stubs, `setup` and scenarios are no part of a standalone module, so what they keep cannot be known there. A
/// scenario that only adjusts what the contracts keep does not count.
fn state_kept_by_the_host(plan: &Plan) -> BTreeSet<usize> {
    fn changed_by<'s>(steps: impl Iterator<Item = &'s Step>) -> BTreeSet<usize> {
        let as_state = |target| if let Target::State(index) = target { Some(index) } else { None };
        steps.flat_map(Step::targets).filter_map(as_state).collect()
    }
    let stubs = plan.contracts.iter().flat_map(|contract| &contract.stub).flat_map(|stub| stub.steps.iter());
    let by_scenarios = changed_by(plan.script.scenarios.iter().flat_map(|scenario| &scenario.steps));
    let by_contracts = changed_by(plan.contracts.iter().flat_map(|it| it.before.iter().chain(it.after.iter())));
    &changed_by(stubs.chain(&plan.script.setup)) | &(&by_scenarios - &by_contracts)
}

fn write_functions<'a>(
    plan: &'a Plan,
    mode: Mode,
    routes: &'a Routes,
    stale_state: &BTreeSet<usize>,
) -> Result<Functions<'a>> {
    let module = plan.module();
    let hook_types = routes.added.iter().filter(|added| matches!(added, Added::Spill | Added::Threw)).count() as u32;
    let first_global = (module.globals.len() + routes.added.len()) as u32;
    let mut additions = Additions::new(
        mode == Mode::Standalone,
        module.type_count + hook_types,
        first_global,
        routes.roles.len() as u32,
    );
    if !mode.is_interpreted() {
        additions
            .hold_state(plan, |index, word| (mode != Mode::Standalone).then(|| WovenMap::state_suffix(index, word)));
        stale_state.iter().for_each(|&index| {
            additions.state[index] = additions.state[index].and(Err("is changed by a step that is not woven"))
        });
    }
    let (findings, ledger, types, code) = Default::default();
    let purity = if mode == Mode::Standalone { Purity::new(plan, routes) } else { Purity::default() };
    let mut functions =
        Functions { plan, mode, routes, purity, additions, map: WovenMap::new(plan), findings, ledger, types, code };
    functions.write_all()?;
    Ok(functions)
}
