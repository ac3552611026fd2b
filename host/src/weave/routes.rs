//! Decides which function of the woven module holds each body and each wrapper.

use super::purity::{Reach, is_wasi};
use super::{Linkage, Mode, Probes, Shadow};
use crate::ids::ContractId;
use crate::plan::Mutation;
use crate::plan::Plan;
use crate::spec::MemoryCheck;
use std::collections::HashMap;
use std::sync::Arc;

/// What stands at a function index.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Import,
    /// The body of this original function.
    Body(u32),
    Wrapper {
        contract: ContractId,
        target: u32,
    },
    /// Tells the host of the calls of an entry of the guest's allocator, by its position among those.
    Allocator {
        entry: usize,
        target: u32,
    },
    /// Stands before an import, which knows nothing of our flags, however it is called.
    Thunk {
        import: u32,
        target: u32,
        refuses_pure_calls: bool,
    },
}

pub(super) struct Routes {
    pub roles: Vec<Role>,
    /// The imports whose uses go elsewhere.
    pub redirected: HashMap<u32, u32>,
    /// Where an export leads, if the guest's own calls go elsewhere.
    pub boundary: HashMap<String, u32>,
    /// Whether the code keeps `ReturnsToWrapper`.
    pub follows_tail_calls: bool,
    /// Whether a step or a clause can call the guest, and so need `ForceHostPath`.
    pub can_force_host_path: bool,
    /// Whether others than our host can call in, and so see a trap that it does not.
    pub has_foreign_callers: bool,
    /// Whether an indirect call can reach another module, which knows nothing of `ReturnsToWrapper`.
    pub reaches_other_modules: bool,
    /// The code whose changes the host undoes after a pure call.
    pub undone: Reach,
    pub probes: Option<Arc<Probes>>,
    pub mutations: Vec<Mutation>,
    /// Set if the heap is checked.
    pub shadow: Option<Shadow>,
    /// Set if accesses are: whether one that fails may go on.
    pub bounds: Option<bool>,
    /// The global of a stack that is watched.
    pub stack_pointer: Option<u32>,
}

impl Routes {
    pub(super) fn new(plan: &Plan, mode: Mode) -> Routes {
        let guest = plan.module();
        let role = |(index, function): (u32, &crate::guest::module::Function)| {
            function.body.as_ref().map_or(Role::Import, |_| Role::Body(index))
        };
        let linkage = if let Mode::Hosted { linkage, .. } = mode { linkage } else { Linkage::Shared };
        let undone = if mode == Mode::Standalone { Reach::default() } else { Reach::of_pure_calls(plan) };
        let is_hosted = mode != Mode::Standalone && !plan.contracts.is_empty();
        let mut routes = Routes {
            roles: (0..).zip(&guest.functions).map(role).collect(),
            redirected: HashMap::new(),
            mutations: plan.mutations.clone(),
            boundary: HashMap::new(),
            follows_tail_calls: is_hosted && guest.has_tail_calls,
            can_force_host_path: linkage == Linkage::Alone || plan.calls_its_guest(),
            has_foreign_callers: linkage == Linkage::Shared,
            reaches_other_modules: guest.shares_functions && linkage == Linkage::Shared,
            probes: match mode {
                Mode::Hosted { probing, .. } if probing.is_wanted() => Some(Arc::new(Probes::new(&[guest], probing))),
                _ => None,
            },
            undone: if undone.has_effects { undone } else { Reach::default() },
            shadow: None,
            bounds: None,
            stack_pointer: None,
        };
        if mode != Mode::Standalone {
            routes.watch_memory(plan);
        }
        // Innermost first, so that an export's contract ends up around the others on its function.
        let inner = || plan.contracts.iter_enumerated().rev().filter(|(_, contract)| contract.covers_inner_calls);
        for (index, contract) in inner().filter(|(_, contract)| contract.callee.is_none()) {
            routes.wrap(contract.function, index);
        }
        // By function: the export whose contracts judge the guest's own calls, and what lies beneath those.
        let mut judged = HashMap::new();
        for (index, contract) in inner().filter(|(_, contract)| contract.callee.is_some()) {
            let beneath = routes.wrap(contract.function, index);
            judged.entry(contract.function).or_insert((contract.callee, beneath));
        }
        for import in guest.imports.iter().filter_map(|import| import.function) {
            if routes.undone.functions.contains(&import) && is_wasi(guest, import) {
                let guard =
                    routes.append(Role::Thunk { import, target: routes.entry(import), refuses_pure_calls: true });
                routes.redirected.insert(import, guard);
            } else if routes.follows_tail_calls && !routes.redirected.contains_key(&import) {
                let thunk = routes.append(Role::Thunk { import, target: import, refuses_pure_calls: false });
                routes.redirected.insert(import, thunk);
            }
        }
        for (index, callee) in plan.callees.iter_enumerated() {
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

    /// The allocator's wrappers lie beneath any contract's, which then sees each call as the guest made it.
    fn watch_memory(&mut self, plan: &Plan) {
        self.shadow = Shadow::new(plan, plan.module().memory_count + u32::from(self.probes.is_some()));
        self.bounds = plan.memory.has(MemoryCheck::Bounds).then(|| plan.may_pass_over(MemoryCheck::Bounds));
        self.stack_pointer = plan.memory.stack.map(|stack| stack.pointer);
        for (entry, own) in plan.memory.heap.iter().flat_map(|heap| &heap.entries).enumerate() {
            let target = self.append(Role::Body(own.function));
            self.roles[own.function as usize] = Role::Allocator { entry, target };
        }
    }

    fn append(&mut self, role: Role) -> u32 {
        self.roles.push(role);
        self.roles.len() as u32 - 1
    }

    /// Gives the function that the new wrapper calls.
    fn wrap(&mut self, function: u32, contract: ContractId) -> u32 {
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
}
