//! How the host finds things in a module that was woven for it.

use super::Probes;
use super::hooks::SharedGlobal;
use crate::expr::tree::Slot;
use crate::expr::{Type, Value};
use crate::guest::module::Module;
use crate::ids::{ContractId, PropertyId};
use crate::plan::Plan;
use index_vec::IndexVec;
use std::ops::Range;
use std::sync::Arc;

pub(crate) struct WovenMap {
    /// Starts the name of every export that was added, and of none that was there.
    prefix: String,
    /// For each function of the woven module. `None` for one that holds none of the guest's code.
    pub(super) origins: Vec<Option<BodyOrigin>>,
    pub global_count: usize,
    pub shared: Vec<(SharedGlobal, u32)>,
    /// For each variable of the state, its first global. The judge holds one that has none.
    pub state: Vec<Option<u32>>,
    /// The guest's globals that a pure call may set.
    pub undone_globals: Vec<u32>,
    /// Set for a contract whose calls can begin unseen by the host.
    pub paths: IndexVec<ContractId, Option<CompiledPath>>,
    /// Each compiled `==>` clause, with the flag that the host sets once it has seen the left side true.
    pub premises: IndexVec<ContractId, Vec<(PropertyId, u32)>>,
    pub probes: Option<Arc<Probes>>,
}

pub(crate) const CLOSED_GATE: i32 = -1;

/// The globals of one wrapper.
pub(crate) struct CompiledPath {
    /// Calls go to the host unless it is 0.
    pub gate: u32,
    /// These count the calls in which the checks before the body held, and those after it. With a frame, the
    /// host sees each call that does not leave, so `entered` counts only those.
    pub entered: u32,
    pub left: u32,
    /// From here on, each `sometimes` has a count of false and one of true. The host adds 1 once it has seen such a hit.
    pub first_outcome: u32,
    /// Those that `ResumeOnHost` is given.
    pub variables: Vec<(Slot, Type)>,
    pub frame: Option<Frame>,
}

pub(crate) struct Frame {
    /// A global for each word.
    pub arguments: Range<u32>,
    pub excerpts: Vec<Excerpt>,
}

/// The start of a buffer as it was at entry.
pub(crate) struct Excerpt {
    pub slot: Slot,
    pub length_global: u32,
    pub first_chunk: u32,
}

impl Excerpt {
    pub(crate) const CHUNK_BYTES: usize = 16;
    pub(crate) const CHUNKS: usize = Value::EXCERPT_BYTES.div_ceil(Excerpt::CHUNK_BYTES);
}

pub(super) struct BodyOrigin {
    function: u32,
    pub original_start: usize,
    pub woven_start: usize,
    /// From each of these offsets in the woven body on, the original is at the second.
    shifts: Vec<(usize, usize)>,
}

impl BodyOrigin {
    /// The first offset of each shift counts from `code_start`.
    pub(super) fn of(module: &Module, function: u32, code_start: usize, shifts: Vec<(usize, usize)>) -> BodyOrigin {
        let original_start = module.function(function).body.as_ref().map_or(0, |body| body.start);
        let shifts = shifts.into_iter().map(|(edited, original)| (code_start + edited, original)).collect();
        BodyOrigin { function, original_start, woven_start: 0, shifts }
    }

    /// For a body in a component, whose frames keep their function's index.
    pub(super) fn unchanged(original_start: usize) -> BodyOrigin {
        BodyOrigin { function: 0, original_start, woven_start: 0, shifts: vec![(0, 0)] }
    }

    pub(super) fn original_offset(&self, offset: usize) -> usize {
        let offset = offset.saturating_sub(self.woven_start);
        let (earlier, later) = self.shifts.split_at(self.shifts.partition_point(|(from, _)| *from <= offset));
        // What a pass wrote before an instruction counts as that instruction.
        let next = later.first().map_or(usize::MAX, |(_, original)| *original);
        // Before the first instruction comes only what was added at the function's entry.
        self.original_start + earlier.last().map_or(0, |(woven, original)| next.min(original + (offset - woven)))
    }
}

impl WovenMap {
    pub(super) fn new(plan: &Plan) -> WovenMap {
        let mut prefix = "proviso:".to_owned();
        while plan.module().exports.iter().any(|export| export.name.starts_with(&prefix)) {
            prefix = format!("{prefix}{}:", prefix.len());
        }
        let (origins, global_count, shared, state, undone_globals) = Default::default();
        let paths = plan.contracts.iter().map(|_| None).collect();
        let premises = plan.contracts.iter().map(|_| Vec::new()).collect();
        WovenMap { prefix, origins, global_count, shared, state, undone_globals, paths, premises, probes: None }
    }

    /// `None` if no wrapper needs it.
    #[inline]
    pub(crate) fn shared(&self, wanted: SharedGlobal) -> Option<u32> {
        self.shared.iter().find(|(global, _)| *global == wanted).map(|(_, index)| *index)
    }

    pub(crate) fn is_added(&self, export: &str) -> bool {
        export.starts_with(&self.prefix)
    }

    pub(crate) fn memory(&self) -> String {
        format!("{}memory", self.prefix)
    }

    pub(crate) fn probe_memory(&self) -> String {
        format!("{}probes", self.prefix)
    }

    pub(crate) fn shadow_memory(&self) -> String {
        format!("{}shadow", self.prefix)
    }

    /// The start function runs too early to be checked, so it is exported for the host to call.
    pub(crate) fn start(&self) -> String {
        format!("{}start", self.prefix)
    }

    pub(crate) fn function(&self, index: u32) -> String {
        format!("{}function {index}", self.prefix)
    }

    pub(crate) fn global(&self, index: u32) -> String {
        format!("{}global {index}", self.prefix)
    }

    /// A frame of the woven module as one of the original. A wrapper has none.
    pub(crate) fn original_frame(&self, function: u32, offset: Option<usize>) -> Option<(u32, Option<usize>)> {
        let origin = self.origins.get(function as usize)?.as_ref()?;
        Some((origin.function, offset.map(|offset| origin.original_offset(offset))))
    }
}
