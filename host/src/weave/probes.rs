//! Where a guest's code is counted, and which of its comparisons are watched.
//!
//! The probes write to a memory of their own, which is appended to the module. It has a 32-bit counter for each edge,
//! then one for each other block, and then the last operands of each comparison. The modules of a component each have
//! such a memory, and use different parts of it.

use crate::guest::module::Module;
use std::collections::HashMap;
use std::ops::Range;
use wasm_encoder::MemoryType;
use wasmparser::{Operator, ValType};

const PAGE_BYTES: usize = 1 << 16;
/// The functions that compare memory at their first two arguments. A third is a length.
const COMPARERS: [&str; 6] = ["memcmp", "bcmp", "strcmp", "strncmp", "strcasecmp", "strncasecmp"];

/// What the probes are wanted for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Probing {
    /// Edges and comparisons.
    pub guides_search: bool,
    /// Edges and every block.
    pub counts_blocks: bool,
}

#[derive(Default)]
pub(crate) struct Probes {
    /// For each of the guest's modules, by function index. An import has none.
    pub modules: Vec<Vec<FunctionProbes>>,
    /// The counters below this are those of edges. They are the same whatever else is probed.
    pub edges: usize,
    pub counters: usize,
    /// In the order of their edges.
    pub comparisons: Vec<ComparisonSite>,
}

#[derive(Default)]
pub(crate) struct FunctionProbes {
    /// Each with the position of its instruction in the function.
    pub(super) probes: Vec<(u32, Probe)>,
    /// From each of these offsets in the module on, the code runs as often as the counter says, or with `None` never.
    /// The first is the function's entry. They are complete only if blocks are counted.
    pub blocks: Vec<(usize, Option<u32>)>,
    /// The offset of each instruction that branches, and the counter of each way that it can go.
    pub branches: Vec<(usize, Range<u32>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Probe {
    /// Before the instruction.
    Count(u32),
    /// This counter if the i32 on the stack is zero, and else the next.
    Condition(u32),
    /// One counter for each target of a `br_table`, by the index on the stack.
    Targets { first: u32, count: u32 },
    /// By its position in `comparisons`.
    Operands(u32),
}

pub(crate) struct ComparisonSite {
    /// The first counter of the branch that follows it.
    pub edge: u32,
    pub kind: Compared,
}

#[derive(Clone)]
pub(crate) enum Compared {
    /// Of this many bytes. `is_magic` says that the second is a constant that mutation is unlikely to hit.
    /// The first is `base` less than what the source compares, as in a test of a range.
    Integers { bytes: usize, is_magic: bool, base: u64 },
    /// Two addresses of 32 bits, and perhaps a length.
    Memory { has_length: bool },
    /// The index of a `br_table`, which is `base` less than what the source switches on. Each of the table's counters
    /// has an index that leads to it.
    Switch { base: u32, indices: Vec<u32> },
}

/// What the instructions before one have left on the stack.
#[derive(Clone, Copy, Default)]
struct Recent {
    constant: Option<i64>,
    /// What has been taken from the value on top, or under that constant.
    base: u64,
    /// That value comes straight from memory.
    is_loaded: bool,
}

impl Recent {
    fn after(self, operator: &Operator) -> Recent {
        use Operator::*;
        let beneath = if self.constant.is_none() { self } else { Recent::default() };
        let constant = |value| Recent { constant: Some(value), ..beneath };
        match (operator, self.constant) {
            (I32Const { value }, _) => constant((*value).into()),
            (I64Const { value }, _) => constant(*value),
            (I32Add | I64Add, Some(added)) => Recent { base: added.wrapping_neg() as u64, ..Recent::default() },
            (I32Sub | I64Sub, Some(taken)) => Recent { base: taken as u64, ..Recent::default() },
            (LocalTee { .. }, None) => self,
            (
                I32Load { .. }
                | I32Load8U { .. }
                | I32Load16U { .. }
                | I64Load { .. }
                | I64Load8U { .. }
                | I64Load16U { .. }
                | I64Load32U { .. },
                _,
            ) => Recent { is_loaded: true, ..Recent::default() },
            _ => Recent::default(),
        }
    }
}

impl Probing {
    pub(crate) fn is_wanted(self) -> bool {
        self.guides_search || self.counts_blocks
    }
}

impl Probes {
    pub(crate) const COUNTER_BYTES: usize = 4;
    /// Two integers of 64 bits, or three of 32.
    pub(crate) const OPERANDS_BYTES: usize = 16;

    pub(crate) fn new(modules: &[&Module], probing: Probing) -> Probes {
        let (mut probes, mut all) = (Probes::default(), Vec::new());
        for module in modules {
            let mut functions: Vec<_> = module.functions.iter().map(|_| FunctionProbes::default()).collect();
            let comparers = probing.guides_search.then(|| comparers(module));
            for function in module.defined_functions() {
                functions[function as usize] = probes.add_edges(module, function, comparers.as_ref());
            }
            all.push(functions);
        }
        probes.edges = probes.counters;
        for (module, functions) in modules.iter().zip(&mut all).filter(|_| probing.counts_blocks) {
            for function in module.defined_functions() {
                probes.add_blocks(module, function, &mut functions[function as usize]);
            }
        }
        Probes { modules: all, ..probes }
    }

    /// Where the operands of a comparison are.
    pub(crate) fn operands_at(&self, comparison: usize) -> usize {
        (self.counters * Probes::COUNTER_BYTES).next_multiple_of(64) + comparison * Probes::OPERANDS_BYTES
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.operands_at(self.comparisons.len())
    }

    /// The size of their memory. A component describes it to the host in the last eight bytes.
    pub(crate) fn bytes(&self) -> usize {
        (self.used_bytes() + 8).next_multiple_of(PAGE_BYTES)
    }

    pub(super) fn memory_type(&self) -> MemoryType {
        let pages = (self.bytes() / PAGE_BYTES) as u64;
        MemoryType { minimum: pages, maximum: Some(pages), memory64: false, shared: false, page_size_log2: None }
    }

    /// The counters, from the content of their memory.
    pub(crate) fn counts<'m>(&self, memory: &'m [u8]) -> impl Iterator<Item = u32> + use<'m> {
        memory.as_chunks().0.iter().take(self.counters).copied().map(u32::from_le_bytes)
    }

    fn new_counters(&mut self, count: u32) -> Range<u32> {
        self.counters += count as usize;
        self.counters as u32 - count..self.counters as u32
    }

    fn add_edges(
        &mut self,
        module: &Module,
        function: u32,
        comparers: Option<&HashMap<u32, Compared>>,
    ) -> FunctionProbes {
        let (entry, mut own) = (self.new_counters(1).start, FunctionProbes::default());
        own.probes.push((0, Probe::Count(entry)));
        own.blocks.extend(module.function(function).body.as_ref().map(|body| (body.start, Some(entry))));
        let (mut recent, mut unbranched) = (Recent::default(), self.comparisons.len());
        for (position, (operator, offset)) in (0..).zip(module.operators_with_offsets(function)) {
            if let Some(kind) = comparers.and_then(|comparers| compared(&operator, recent, comparers)) {
                own.probes.push((position, Probe::Operands(self.comparisons.len() as u32)));
                self.comparisons.push(ComparisonSite { edge: entry, kind });
            }
            let ways = match &operator {
                Operator::If { .. } | Operator::BrIf { .. } => 2,
                Operator::BrTable { targets } => distinct_targets(targets).1,
                _ => 0,
            };
            if ways > 0 {
                let counters = self.new_counters(ways);
                let (first, is_table) = (counters.start, matches!(operator, Operator::BrTable { .. }));
                own.probes.push((
                    position,
                    if is_table { Probe::Targets { first, count: ways } } else { Probe::Condition(first) },
                ));
                own.branches.push((offset, counters));
                self.comparisons[unbranched..].iter_mut().for_each(|site| site.edge = first);
                unbranched = self.comparisons.len();
            }
            recent = recent.after(&operator);
        }
        own
    }

    /// A block begins wherever control can arrive, and after a call, which may not return.
    fn add_blocks(&mut self, module: &Module, function: u32, own: &mut FunctionProbes) {
        use Operator::*;
        let (mut branches, mut previous) = (own.branches.iter().map(|(_, counters)| counters.start), None);
        for (position, (operator, offset)) in (0..).zip(module.operators_with_offsets(function)) {
            let counter = match previous.replace(operator) {
                Some(If { .. }) => branches.next().map(|first| first + 1),
                Some(BrIf { .. }) => branches.next(),
                Some(BrTable { .. }) => branches.next().and(None),
                Some(Br { .. } | Return | Unreachable | Throw { .. } | ThrowRef) => None,
                Some(ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. }) => None,
                Some(
                    Loop { .. }
                    | Else
                    | End
                    | Call { .. }
                    | CallIndirect { .. }
                    | CallRef { .. }
                    | BrOnNull { .. }
                    | BrOnNonNull { .. }
                    | BrOnCast { .. }
                    | BrOnCastFail { .. },
                ) => {
                    let counter = self.new_counters(1).start;
                    own.probes.push((position, Probe::Count(counter)));
                    Some(counter)
                }
                _ => continue,
            };
            own.blocks.push((offset, counter));
        }
        own.probes.sort_by_key(|(position, _)| *position);
    }
}

/// For each entry of a `br_table`, with its default last, a number that only the entries with its target have. Also how
/// many such numbers there are.
pub(super) fn distinct_targets(table: &wasmparser::BrTable) -> (Vec<u32>, u32) {
    let mut seen = indexmap::IndexSet::new();
    let labels = table.targets().map_while(Result::ok).chain([table.default()]);
    (labels.map(|label| seen.insert_full(label).0 as u32).collect(), seen.len() as u32)
}

fn comparers(module: &Module) -> HashMap<u32, Compared> {
    let comparer = |function: u32| {
        let parameters = &module.function(function).parameters;
        let name = module.function_name(function)?.rsplit("::").next()?;
        let fits = COMPARERS.contains(&name)
            && matches!(parameters.len(), 2 | 3)
            && parameters.iter().all(|ty| *ty == ValType::I32);
        fits.then_some((function, Compared::Memory { has_length: parameters.len() == 3 }))
    };
    module.defined_functions().filter_map(comparer).collect()
}

/// An order is watched only against a constant, since most others are those of loops and bounds.
fn compared(operator: &Operator, recent: Recent, comparers: &HashMap<u32, Compared>) -> Option<Compared> {
    use Operator::*;
    let Recent { constant, base, is_loaded } = recent;
    let is_large = constant.is_some_and(|constant| !(-256..=256).contains(&constant));
    let integers = |bytes, is_magic| Some(Compared::Integers { bytes, is_magic, base: constant.map_or(0, |_| base) });
    match operator {
        I32Eq | I32Ne => integers(4, is_large),
        I64Eq | I64Ne => integers(8, is_large),
        // A compiler turns a short `memcmp` into one of these for each piece, with no branch between them.
        I32Xor if is_loaded && constant.is_some_and(|it| !(-1..=1).contains(&it)) => integers(4, true),
        I64Xor if is_loaded && constant.is_some_and(|it| !(-1..=1).contains(&it)) => integers(8, true),
        I32Xor if is_large => integers(4, false),
        I64Xor if is_large => integers(8, false),
        I32LtS | I32LtU | I32GtS | I32GtU | I32LeS | I32LeU | I32GeS | I32GeU if constant.is_some() => {
            integers(4, false)
        }
        I64LtS | I64LtU | I64GtS | I64GtU | I64LeS | I64LeU | I64GeS | I64GeU if constant.is_some() => {
            integers(8, false)
        }
        Call { function_index } => comparers.get(function_index).cloned(),
        BrTable { targets } => {
            let mut indices = Vec::new();
            for (index, way) in (0..).zip(distinct_targets(targets).0) {
                indices.extend((way as usize == indices.len()).then_some(index));
            }
            Some(Compared::Switch { base: base as u32, indices })
        }
        _ => None,
    }
}
