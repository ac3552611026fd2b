//! Specs and a guest, resolved into one typed plan. All that can be wrong with them is found here.

mod bare_exports;
mod build;
mod checks;
mod component;
mod connect;
mod contract;
mod given;
mod globals;
mod guests;
mod host;
pub(crate) mod load;
mod memory;
mod mutation;
mod names;
pub(crate) mod packed;
mod properties;
#[cfg(feature = "cli")]
mod prototype;
mod script;
mod search;
mod select;
mod signature;
mod toolchain;
mod types;

pub(crate) use build::{Request, build, read_guest};
pub(crate) use checks::{Check, Checks, Clause, ClauseKind, Raises};
pub(crate) use given::Given;
pub(crate) use mutation::Mutation;
#[cfg(feature = "cli")]
pub(crate) use prototype::{Prototype, prototypes};
pub(crate) use signature::infer_signature;

use crate::abi::{Abi, Layout, Resource};
use crate::catalog::{Assertion, CatalogError, Run, ScenarioId};
use crate::diagnostic::{Diagnostics, Place, Span};
use crate::expr::Type;
use crate::expr::tree::{Node, Op, Slot, Step};
use crate::guest::module::Module;
use crate::guest::{FailurePlace, Guest};
use crate::ids::{CalleeId, ContractId, PropertyId};
use crate::spec::{Js, Limits, OnError, Search, Section, Wasi};
use crate::verdict::{Recorder, RunRecorder};
use index_vec::IndexVec;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub(crate) struct Plan {
    pub guest: Arc<Guest>,
    /// The files of its specs, and their names.
    pub spec_paths: Vec<std::path::PathBuf>,
    pub spec_names: Vec<String>,
    /// The guest's own assertions, and the clauses that were woven into it.
    pub assertions: Vec<Assertion>,
    /// The other places at which it asserts the same messages.
    pub other_sites: Vec<Assertion>,
    pub properties: IndexVec<PropertyId, Property>,
    pub waivers: BTreeMap<String, String>,
    pub contracts: IndexVec<ContractId, Contract>,
    pub callees: IndexVec<CalleeId, Callee>,
    /// Each name under which an export can be called.
    pub export_names: HashMap<String, CalleeId>,
    /// The callee that runs a WASI command.
    pub command: Option<CalleeId>,
    /// The exported globals that expressions index.
    pub globals: Vec<String>,
    /// The values that specs give imported ones, by `MODULE.NAME`.
    pub imported_globals: HashMap<String, crate::expr::Value>,
    pub state: Vec<Type>,
    /// Whether a spec declares some of that, and not only a toolchain for its stubs.
    pub has_own_state: bool,
    pub invariants: Vec<Invariant>,
    pub allocator: Option<Allocator>,
    pub memory: memory::MemoryChecks,
    pub js: Js,
    pub script: Arc<Script>,
    pub search: Search,
    /// The further guests that its steps can call.
    pub guests: Vec<Arc<Plan>>,
    /// In the order of their offsets. Only `proviso mutate` adds any.
    pub mutations: Vec<Mutation>,
    pub limits: Limits,
    pub wasi: Wasi,
    pub warnings: Diagnostics,
    /// Its calls are those that Node recorded.
    pub is_replayed: bool,
    /// The imported resources whose handles the spec makes, in place of any host.
    pub made_resources: Vec<Arc<Resource>>,
}

#[derive(Clone)]
pub(crate) struct Property {
    pub assertion: Assertion,
    pub place: Place,
    /// False for the range of a `ptr`. Only a step can break that, so it is in no catalog until one does.
    pub is_listed: bool,
    pub is_waived: bool,
    /// A failure at one of these places in the guest counts for the property beside it, which is waived.
    pub waived_places: Vec<(String, PropertyId)>,
}

impl Property {
    pub(crate) fn waived_at(&self, place: &FailurePlace) -> Option<PropertyId> {
        self.waived_places.iter().find(|(waived, _)| place.is_at(waived)).map(|(_, property)| *property)
    }
}

/// In place of the index of a function, for a procedure, which is none of the guest's.
pub(crate) const NO_FUNCTION: u32 = u32::MAX;

/// A function that steps or clauses can call.
pub(crate) struct Callee {
    /// Its alias, if it has one.
    pub name: String,
    pub function: u32,
    /// `None` for an internal function or a procedure.
    pub export: Option<String>,
    pub layout: Arc<Layout>,
    /// The contracts that a call from the host passes through, outermost first.
    pub contracts: Vec<ContractId>,
    /// Set if it stands for a function of a further guest: that guest's position, and the function there.
    pub elsewhere: Option<(usize, CalleeId)>,
}

/// One contract on one function.
pub(crate) struct Contract {
    /// As ids and messages name the function: `max`, `import env.log`, `internal parse`.
    pub label: String,
    /// The label with its spec's prefix.
    pub id: String,
    pub section: Section,
    pub function: u32,
    /// Set for an export.
    pub callee: Option<CalleeId>,
    /// Whether calls from inside the guest are checked too.
    pub covers_inner_calls: bool,
    /// It says `calls = "all"` itself, which settles which name of a function those calls use.
    pub claims_inner_calls: bool,
    /// It is on a command, whose exit ends it as a return does.
    pub ends_at_exit: bool,
    pub layout: Arc<Layout>,
    /// Its signature or its name. `None` if it exists only for `outer` to look at.
    pub span: Option<Span>,
    /// A toolchain supplies it.
    pub is_bundled: bool,
    /// Whether an import looks at it through `outer`.
    pub is_watched: bool,
    pub on_error: OnError,
    pub slots: usize,
    pub checks: Checks,
    pub stub: Option<Stub>,
}

pub(crate) struct Stub {
    pub steps: Vec<Step>,
    /// Set if it expects something.
    pub property: Option<PropertyId>,
    pub span: Span,
    /// Where it first uses `any()`.
    pub any: Option<Span>,
}

pub(crate) struct Invariant {
    pub clause: Clause,
    pub slots: usize,
    pub on_error: OnError,
}

/// The expressions of `[memory]`.
pub(crate) struct Allocator {
    pub alloc: Option<Node>,
    pub free: Option<Node>,
    pub stack: Option<Node>,
    pub slots: usize,
}

impl Allocator {
    pub(crate) const SIZE: Slot = 0;
    pub(crate) const ALIGN: Slot = 1;
    pub(crate) const POINTER: Slot = 2;
}

/// The steps that drive an instance. They share one set of slots, so `setup`'s variables live on.
#[derive(Default)]
pub(crate) struct Script {
    pub slots: usize,
    pub setup: Vec<Step>,
    /// The variables that `setup` leaves.
    pub variables: Vec<(String, Slot, Type)>,
    pub scenarios: Vec<Scenario>,
    pub teardown: Vec<Step>,
    /// The steps of `--invoke`.
    pub invoked: Vec<Step>,
}

pub(crate) struct Scenario {
    pub id: ScenarioId,
    pub steps: Vec<Step>,
    /// Set if its inputs are generated.
    pub given: Option<Given>,
    /// It has no steps, and runs the inputs of the spec's corpus.
    pub replays_corpus: bool,
}

impl Plan {
    /// JavaScript can call whatever a table holds, so each such function becomes a callee.
    pub(crate) fn for_replay(mut self) -> Plan {
        let guest = self.guest.clone();
        let Guest::Module(module) = &*guest else { return self };
        connect::add_table_entries(module, &mut self.callees, &self.contracts);
        let known: std::collections::HashSet<_> = self.callees.iter().map(|callee| callee.function).collect();
        let layout = Arc::new(Layout::of_core(Default::default()));
        for &function in
            module.referenced_functions().iter().filter(|it| module.shares_functions && !known.contains(it))
        {
            let name = module.function_name(function).map_or_else(|| format!("function {function}"), str::to_owned);
            self.callees.push(Callee {
                name,
                function,
                export: None,
                layout: layout.clone(),
                contracts: Vec::new(),
                elsewhere: None,
            });
        }
        Plan { is_replayed: true, ..self }
    }

    /// The clauses that a catalog lists.
    pub(crate) fn listed_properties(&self) -> impl Iterator<Item = &Assertion> {
        self.properties.iter().filter(|property| property.is_listed).map(|property| &property.assertion)
    }

    /// Every place at which a property is written.
    pub(crate) fn sites(&self) -> impl Iterator<Item = &Assertion> {
        self.listed_properties().chain(&self.assertions).chain(&self.other_sites)
    }

    pub(crate) fn run(&self) -> Run {
        Run {
            guest: self.guest.id(),
            specs: self.spec_names.clone(),
            waivers: self.waivers.clone(),
            scenarios: self.script.scenarios.iter().map(|scenario| scenario.id.clone()).collect(),
            scenarios_due: false,
            exports_without_contract: self.exports_without_contract(),
        }
    }

    /// Begins a run in the log, with every property declared.
    pub(crate) fn begin(&self, recorder: &Recorder, scenarios_due: bool) -> Result<RunRecorder, CatalogError> {
        let recorder = recorder.begin(Run { scenarios_due, ..self.run() });
        recorder.declare_all(self.sites()).map(|()| recorder)
    }

    /// Every node that a check or a step can evaluate.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        let Script { scenarios, teardown, .. } = &*self.script;
        let steps = self.steps_of(&self.script).chain(teardown).chain(scenarios.iter().flat_map(|it| &it.steps));
        let given = scenarios.iter().flat_map(|scenario| &scenario.given).flat_map(|given| &given.conditions);
        let conditions = self.invariants.iter().map(|invariant| &invariant.clause.node).chain(given);
        self.contracts
            .iter()
            .flat_map(|contract| contract.checks.nodes())
            .chain(conditions.flat_map(Node::walk))
            .chain(steps.flat_map(Step::nodes))
    }

    /// The top-level steps that an instance might run, apart from scenarios.
    pub(crate) fn steps_of<'a>(&'a self, script: &'a Script) -> impl Iterator<Item = &'a Step> {
        let stubs = self.contracts.iter().flat_map(|contract| &contract.stub).flat_map(|stub| &stub.steps);
        let around_calls = self.contracts.iter().flat_map(|contract| contract.checks.steps());
        script.setup.iter().chain(&script.invoked).chain(around_calls).chain(stubs)
    }

    /// Whether steps that run beside a console read the guest's output.
    pub(crate) fn reads_output(&self) -> bool {
        self.steps_of(&self.script).flat_map(Step::nodes).any(|node| matches!(node.op, Op::Output(_)))
    }

    /// Whether its clauses, or the steps that an embedder's instance runs, can call the guest.
    pub(crate) fn calls_its_guest(&self) -> bool {
        let mut clauses = self
            .contracts
            .iter()
            .flat_map(|contract| contract.checks.nodes())
            .chain(self.invariants.iter().flat_map(|invariant| invariant.clause.node.walk()));
        clauses.any(|node| matches!(node.op, Op::PureCall(_))) || self.steps_of(&self.script).next().is_some()
    }

    /// An export or a procedure.
    pub(crate) fn callee_named(&self, name: &str) -> Option<CalleeId> {
        self.export_names
            .get(name)
            .copied()
            .or_else(|| self.callees.position(|it| it.layout.is_procedure() && it.name == name))
    }

    pub(crate) fn address_bits(&self) -> u32 {
        8 * self.address_bytes() as u32
    }

    pub(crate) fn address_bytes(&self) -> usize {
        if matches!(&*self.guest, Guest::Module(it) if it.address_type == Some(wasmparser::ValType::I64)) {
            8
        } else {
            4
        }
    }

    /// The guest of a plan that is being woven or run as a core module.
    pub(crate) fn module(&self) -> &Module {
        match &*self.guest {
            Guest::Module(module) => module,
            Guest::Component(_) => unreachable!("a component is never taken for a core module"),
        }
    }

    /// A WASI reactor's `_initialize`.
    pub(crate) fn initializer(&self) -> Option<CalleeId> {
        self.callees.position(Callee::is_initializer)
    }
}

impl Callee {
    fn is_entry_point(&self, name: &str) -> bool {
        self.export.as_deref() == Some(name)
            && self.layout.parameters.is_empty()
            && self.layout.result_type == Type::Nothing
    }

    pub(crate) fn is_initializer(&self) -> bool {
        self.is_entry_point("_initialize")
    }

    fn is_command(&self) -> bool {
        match &self.layout.abi {
            Abi::Core(_) => self.is_entry_point("_start"),
            Abi::Component(function) => function.is_command(),
            Abi::Procedure(_) => false,
        }
    }
}
