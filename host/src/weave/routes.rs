//! Decides which function of the woven module holds each body and each wrapper.

use super::{Added, Company, Mode};
use crate::plan::Plan;
use std::collections::{BTreeMap, HashMap};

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
    /// By export name, the wrappers that only the host's calls reach.
    pub boundary: HashMap<String, u32>,
    pub added: Vec<Added>,
    /// Whether an indirect call can reach another module, which knows nothing of `ReturnsToWrapper`.
    pub reaches_other_modules: bool,
    first_added: u32,
}

impl Routes {
    pub(super) fn new(plan: &Plan, mode: Mode) -> Routes {
        let guest = plan.module();
        let role = |(index, function): (u32, &crate::guest::module::Function)| {
            function.body.as_ref().map_or(Role::Import, |_| Role::Body(index))
        };
        let company = if let Mode::Hosted { company, .. } = mode { company } else { Company::OtherModules };
        let wanted = [
            (Added::Spill, true),
            (Added::Enter, true),
            (Added::Leave, true),
            (Added::Late, !mode.is_interpreted()),
            (Added::Careful, !mode.is_interpreted() && (company == Company::Alone || plan.calls_its_guest())),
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
            first_added: guest.globals.len() as u32,
        };
        // Innermost first, so that an export's contract ends up around the others on its function.
        let mut inner: BTreeMap<_, usize> = BTreeMap::new();
        inner.extend(
            plan.contracts
                .iter()
                .enumerate()
                .filter(|(_, c)| c.covers_inner_calls)
                .map(|(i, c)| ((c.function, c.callee), i)),
        );
        for ((function, _), contract) in inner {
            routes.wrap(function, contract);
        }
        if routes.global(Added::ReturnsToWrapper).is_some() {
            for import in guest.imports.iter().filter_map(|import| import.function) {
                if !routes.redirected.contains_key(&import) {
                    let thunk = routes.append(Role::Thunk(import));
                    routes.redirected.insert(import, thunk);
                }
            }
        }
        for (index, contract) in plan.contracts.iter().enumerate().filter(|(_, contract)| !contract.covers_inner_calls)
        {
            let wrapper = routes.append(Role::Wrapper { contract: index, target: routes.entry(contract.function) });
            routes.boundary.extend(
                contract.callee.and_then(|callee| plan.callees[callee].export.clone()).map(|name| (name, wrapper)),
            );
        }
        routes
    }

    fn append(&mut self, role: Role) -> u32 {
        self.roles.push(role);
        self.roles.len() as u32 - 1
    }

    fn wrap(&mut self, function: u32, contract: usize) {
        match self.roles[function as usize] {
            Role::Import => {
                let wrapper = self.append(Role::Wrapper { contract, target: self.entry(function) });
                self.redirected.insert(function, wrapper);
            }
            displaced => self.roles[function as usize] = Role::Wrapper { contract, target: self.append(displaced) },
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
