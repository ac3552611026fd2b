//! Decides which function of the woven module holds each body and each wrapper.

use super::purity::Reach;
use super::{Added, Company, Mode};
use crate::plan::Plan;
use std::collections::HashMap;

/// What stands at a function index.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Import,
    /// The body of this original function.
    Body(u32),
    Wrapper {
        contract: usize,
        target: u32,
    },
    /// Clears `ReturnsToWrapper` before this import, which knows nothing of it, and could call back.
    Thunk(u32),
}

pub(super) struct Routes {
    pub roles: Vec<Role>,
    /// The imports whose uses go elsewhere.
    pub redirected: HashMap<u32, u32>,
    /// Where an export leads, if the guest's own calls go elsewhere.
    pub boundary: HashMap<String, u32>,
    pub added: Vec<Added>,
    /// Whether an indirect call can reach another module, which knows nothing of `ReturnsToWrapper`.
    pub reaches_other_modules: bool,
    /// The code whose changes the host undoes after a pure call.
    pub undone: Reach,
    first_added: u32,
}

impl Routes {
    pub(super) fn new(plan: &Plan, mode: Mode) -> Routes {
        let guest = plan.module();
        let role = |(index, function): (u32, &crate::guest::module::Function)| {
            function.body.as_ref().map_or(Role::Import, |_| Role::Body(index))
        };
        let company = if let Mode::Hosted { company, .. } = mode { company } else { Company::OtherModules };
        let undone = if mode == Mode::Standalone { Reach::default() } else { Reach::of_pure_calls(plan) };
        let wanted = [
            (Added::Spill, true),
            (Added::Enter, true),
            (Added::Leave, true),
            (Added::Late, !mode.is_interpreted()),
            (Added::Careful, !mode.is_interpreted() && (company == Company::Alone || plan.calls_its_guest())),
            (Added::Overwrite, undone.has_effects),
            (Added::InPureCall, undone.has_effects),
            (Added::Threw, guest.has_tags),
            (Added::ReturnsToWrapper, guest.has_tail_calls),
        ];
        let mut routes = Routes {
            roles: (0..).zip(&guest.functions).map(role).collect(),
            redirected: HashMap::new(),
            boundary: HashMap::new(),
            added: wanted
                .into_iter()
                .filter(|(_, is_wanted)| *is_wanted && !plan.contracts.is_empty() && mode != Mode::Standalone)
                .map(|(added, _)| added)
                .collect(),
            reaches_other_modules: guest.shares_functions && company == Company::OtherModules,
            undone: if undone.has_effects { undone } else { Reach::default() },
            first_added: guest.globals.len() as u32,
        };
        // Innermost first, so that an export's contract ends up around the others on its function.
        let inner = || plan.contracts.iter().enumerate().rev().filter(|(_, contract)| contract.covers_inner_calls);
        for (index, contract) in inner().filter(|(_, contract)| contract.callee.is_none()) {
            routes.wrap(contract.function, index);
        }
        // By function: the export whose contracts judge the guest's own calls, and what lies beneath those.
        let mut judged = HashMap::new();
        for (index, contract) in inner().filter(|(_, contract)| contract.callee.is_some()) {
            let beneath = routes.wrap(contract.function, index);
            judged.entry(contract.function).or_insert((contract.callee, beneath));
        }
        if routes.global(Added::ReturnsToWrapper).is_some() {
            for import in guest.imports.iter().filter_map(|import| import.function) {
                if !routes.redirected.contains_key(&import) {
                    let thunk = routes.append(Role::Thunk(import));
                    routes.redirected.insert(import, thunk);
                }
            }
        }
        for (index, callee) in plan.callees.iter().enumerate() {
            let (Some(name), entry) = (&callee.export, routes.entry(callee.function)) else { continue };
            // Another name's contracts are not for the host's calls of this one.
            let mut target = match judged.get(&callee.function) {
                Some(&(judge, beneath)) if judge != Some(index) => beneath,
                _ => entry,
            };
            for &contract in callee.contracts.iter().rev().filter(|&&it| !plan.contracts[it].covers_inner_calls) {
                target = routes.append(Role::Wrapper { contract, target });
            }
            if target != entry {
                routes.boundary.insert(name.clone(), target);
            }
        }
        routes
    }

    fn append(&mut self, role: Role) -> u32 {
        self.roles.push(role);
        self.roles.len() as u32 - 1
    }

    /// Gives the function that the new wrapper calls.
    fn wrap(&mut self, function: u32, contract: usize) -> u32 {
        match self.roles[function as usize] {
            Role::Import => {
                let target = self.entry(function);
                let wrapper = self.append(Role::Wrapper { contract, target });
                self.redirected.insert(function, wrapper);
                target
            }
            displaced => {
                let target = self.append(displaced);
                self.roles[function as usize] = Role::Wrapper { contract, target };
                target
            }
        }
    }

    /// Where the guest's uses of an original function go.
    pub(super) fn entry(&self, function: u32) -> u32 {
        self.redirected.get(&function).copied().unwrap_or(function)
    }

    pub(super) fn global(&self, wanted: Added) -> Option<u32> {
        self.added.iter().position(|added| *added == wanted).map(|position| self.first_added + position as u32)
    }
}
