//! Rewrites a module so that every call of a contracted function passes through a wrapper.
//!
//! No index changes. A function's body moves to a new function at the end, and its wrapper takes its
//! place, so calls, tables and references all reach the wrapper untouched. An import cannot move, so
//! its uses are redirected instead. Wrappers reach the host through appended funcref globals, or in
//! a standalone module need no host.

mod additions;
mod compile;
mod component;
mod custom;
mod functions;
pub(crate) mod hooks;
pub(crate) mod map;
mod passes;
pub(crate) mod probes;
mod purity;
#[cfg(feature = "cli")]
pub(crate) mod recorder;
mod routes;
mod sections;
mod shadow;
mod wrapper;

pub(crate) use component::{ProbedComponent, probe_component};
pub(crate) use map::WovenMap;
pub(crate) use passes::undo::WRITES_MEMORY;
pub(crate) use probes::{Probes, Probing};
pub(crate) use purity::Lasting;
pub(crate) use shadow::{MemoryEvent, Shadow};

use crate::diagnostic::Place;
use crate::expr::tree::{Assignee, Step};
use crate::ids::PropertyId;
use crate::plan::{Check, Plan};
use additions::Additions;
use anyhow::Result;
use compile::Unsupported;
use functions::Functions;
use purity::Purity;
use routes::Routes;
use std::collections::{BTreeSet, HashMap};
use wasmparser::{Parser, Payload};

/// Whether another module's functions can get into this one's tables and references.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    Alone,
    Shared,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Hosted {
        linkage: Linkage,
        compiles: bool,
        probing: Probing,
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

/// Why checks were not compiled.
#[derive(Default)]
struct UncompiledClauses(HashMap<PropertyId, Unsupported>);

impl UncompiledClauses {
    /// A property's first reason stands.
    fn note(&mut self, property: Option<PropertyId>, why: &Unsupported) {
        if let Some(property) = property {
            self.0.entry(property).or_insert_with(|| why.clone());
        }
    }

    fn omissions(mut self, plan: &Plan, mode: Mode) -> Vec<Omission> {
        if mode != Mode::Standalone {
            for stub in plan.contracts.iter().flat_map(|contract| &contract.stub) {
                self.note(stub.property, &Unsupported("a stub runs on the host".to_owned()));
            }
        }
        for procedure in plan.contracts.iter().filter(|contract| contract.layout.is_procedure()) {
            let checks = procedure.checks.all().iter().map(Check::property);
            for property in checks.chain(procedure.stub.iter().map(|steps| steps.property)) {
                self.note(property, &Unsupported("a procedure runs on the host".to_owned()));
            }
        }
        for invariant in &plan.invariants {
            let why = Unsupported("only a host knows when its own call has returned".to_owned());
            self.note(Some(invariant.clause.property), &why);
        }
        for asked in plan.memory.all() {
            self.note(Some(asked.property), &Unsupported("memory is checked by the host".to_owned()));
        }
        let mut omissions = Vec::new();
        for (id, property) in plan.properties.iter_enumerated().filter(|(_, property)| property.is_listed) {
            if let Some(Unsupported(why)) = self.0.remove(&id) {
                omissions.push(Omission {
                    why,
                    id: property.assertion.id.clone(),
                    place: Some(property.place.clone()),
                });
            }
        }
        omissions
    }
}

pub(crate) fn weave(plan: &Plan, mode: Mode) -> Result<Woven> {
    // Whoever runs a standalone module may give it threads.
    if mode == Mode::Standalone && plan.module().has_shared_memory() {
        anyhow::bail!("{} cannot be woven: {}", plan.guest.name(), crate::guest::SHARED_MEMORY);
    }
    let routes = Routes::new(plan, mode);
    let mut stale_state = if mode == Mode::Standalone { state_kept_by_the_host(plan) } else { BTreeSet::new() };
    // Leaving a step out makes state stale, and that can leave out more.
    let mut first_causes = HashMap::new();
    let mut functions = loop {
        let mut functions = write_functions(plan, mode, &routes, &stale_state)?;
        for (id, place, why) in &mut functions.counters.omitted_steps {
            *why = first_causes.entry((id.clone(), place.range.start)).or_insert(why.clone()).clone();
        }
        if functions.counters.stale_state.is_subset(&stale_state) {
            break functions;
        }
        stale_state.extend(functions.counters.stale_state);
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
    functions.map.probes.clone_from(&routes.probes);
    functions.map.global_count = functions.additions.next_global() as usize;
    functions.map.state = functions.additions.state.iter().map(|global| global.ok()).collect();
    functions.map.shared = functions.additions.shared.into_iter().collect();
    let mut omissions = functions.uncompiled.omissions(plan, mode);
    omissions.extend(functions.counters.omitted_steps.into_iter().map(|(id, place, why)| Omission {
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
        let as_state = |target| if let Assignee::State(index) = target { Some(index) } else { None };
        steps.flat_map(Step::targets).filter_map(as_state).collect()
    }
    let stubs = plan.contracts.iter().flat_map(|contract| &contract.stub).flat_map(|stub| stub.steps.iter());
    let by_scenarios = changed_by(plan.script.scenarios.iter().flat_map(|scenario| &scenario.steps));
    let by_contracts = changed_by(plan.contracts.iter().flat_map(|it| it.checks.steps()));
    &changed_by(stubs.chain(&plan.script.setup)) | &(&by_scenarios - &by_contracts)
}

fn write_functions<'a>(
    plan: &'a Plan,
    mode: Mode,
    routes: &'a Routes,
    stale_state: &BTreeSet<usize>,
) -> Result<Functions<'a>> {
    let module = plan.module();
    let (first_global, first_function) = (module.globals.len() as u32, routes.roles.len() as u32);
    let mut additions = Additions::new(mode == Mode::Standalone, module.type_count, first_global, first_function);
    if !mode.is_interpreted() {
        additions.hold_state(plan);
        for &index in stale_state {
            additions.state[index] = additions.state[index].and(Err("is changed by a step that is not woven"));
        }
    }
    let (uncompiled, counters, types, code) = Default::default();
    let purity = if mode == Mode::Standalone { Purity::new(plan, routes) } else { Purity::default() };
    let mut functions = Functions {
        plan,
        mode,
        routes,
        purity,
        additions,
        map: WovenMap::new(plan),
        uncompiled,
        counters,
        types,
        code,
    };
    functions.write_all()?;
    Ok(functions)
}
