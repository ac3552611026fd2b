//! Reads the probes after each case, and tells whether it did anything that no case has done.

use crate::expr::eval::Machine;
use crate::guest::Guest;
use crate::run::Sandbox;
use crate::weave::Probes;
use crate::weave::probes::Compared;
use std::ops::Range;
use std::sync::Arc;

/// Counters are compared with their earlier values this many at a time.
const STRIDE: usize = 8;
const STRIDE_BYTES: usize = STRIDE * Probes::COUNTER_BYTES;
/// How much of two buffers that were compared is kept.
const COMPARED_BYTES: usize = 32;
const KEPT_OPERANDS: usize = 96;
/// How many cases of one switch are aimed at.
const KEPT_CASES: usize = 8;

/// The probes of a guest, arranged for reading.
pub(super) struct Feedback {
    probes: Arc<Probes>,
    /// The edges of each function. The first is its entry.
    functions: Vec<Range<usize>>,
    /// By edge, the comparisons that lead to its branch, and all the edges of that branch.
    branches: Vec<(Vec<u32>, Range<u32>)>,
    /// By edge, whether a distance is measured for one of those comparisons.
    has_distance: Vec<bool>,
    /// A component's memory cannot be read, but the constants that it compares with lie in its data.
    data: Vec<(usize, Vec<u8>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Feature {
    /// An edge, and a bit for how often it was taken.
    Edge(u32, u8),
    /// A comparison, and by how many bits its operands differed.
    Distance(u32, u8),
}

/// All the features so far.
#[derive(Clone, Default)]
pub(super) struct Seen {
    buckets: Vec<u8>,
    distances: Vec<u8>,
    pub edges: usize,
}

/// The two sides of a comparison.
#[derive(Clone, PartialEq)]
pub(super) enum Operands {
    Integers { sides: [u64; 2], bytes: usize },
    Memory([Vec<u8>; 2]),
}

/// What a case is worth keeping for.
#[derive(Clone)]
pub(super) struct News {
    pub features: Vec<Feature>,
    /// How many edges it took in all, which stands for its time.
    pub cost: u64,
    pub operands: Vec<Operands>,
    /// How many of those, from the first, are of a branch that has not gone every way.
    pub open_operands: usize,
}

/// Follows the counters of one instance.
pub(super) struct Reader<'a> {
    feedback: &'a Feedback,
    seen: Arc<Seen>,
    earlier: Vec<[u8; STRIDE_BYTES]>,
    /// How often each function had been called.
    calls: Vec<u32>,
    /// Each edge that the last case took, and how often.
    taken: Vec<(u32, u32)>,
}

fn integers(slot @ [both, _]: [u64; 2], bytes: usize) -> [u64; 2] {
    if bytes == 8 { slot } else { [both & 0xffff_ffff, both >> 32] }
}

/// A bit for each of 1, 2, 3, 4 to 7, 8 to 15, 16 to 31, 32 to 127, and more.
fn bucket(count: u32) -> u8 {
    const BY_BITS: [u8; 9] = [1, 1, 2, 8, 16, 32, 64, 64, 128];
    BY_BITS[(u32::BITS - count.leading_zeros()).min(8) as usize] << u32::from(count == 3)
}

impl Feedback {
    /// With none, the guest has no probes.
    pub(super) fn of(sandbox: &Sandbox) -> Option<Feedback> {
        Some(Feedback::new(sandbox.probes()?.clone(), &sandbox.plan().guest))
    }

    fn new(probes: Arc<Probes>, guest: &Guest) -> Feedback {
        let mut branches: Vec<_> = (0..probes.edges as u32).map(|edge| (Vec::new(), edge..edge + 1)).collect();
        for (_, edges) in probes.modules.iter().flatten().flat_map(|function| &function.branches) {
            edges.clone().for_each(|edge| branches[edge as usize].1 = edges.clone());
        }
        let mut has_distance = vec![false; probes.edges];
        for (index, site) in (0..).zip(&probes.comparisons) {
            for edge in branches[site.edge as usize].1.clone().map(|edge| edge as usize) {
                branches[edge].0.push(index);
                has_distance[edge] |= matches!(site.kind, Compared::Integers { is_magic: true, .. });
            }
        }
        let entries = probes.modules.iter().flatten().filter_map(|function| function.blocks.first()?.1);
        let bounds: Vec<_> = entries.map(|entry| entry as usize).chain([probes.edges]).collect();
        let functions = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let main = match guest {
            Guest::Component(component) => component.modules().map(|(_, it)| it).max_by_key(|it| it.bytes.len()),
            Guest::Module(_) => None,
        };
        let segments = main.iter().flat_map(|module| module.data_segments());
        let data = segments.map(|(address, bytes)| (address as usize, bytes.to_vec())).collect();
        Feedback { probes, functions, branches, has_distance, data }
    }

    /// What lies from an address on, as far as that is known.
    fn bytes_at<'m>(&'m self, memory: &'m [u8], address: usize) -> &'m [u8] {
        let in_data = || self.data.iter().rev().find_map(|(start, bytes)| bytes.get(address.checked_sub(*start)?..));
        memory.get(address..).or_else(in_data).unwrap_or_default()
    }

    pub(super) fn nothing_seen(&self) -> Seen {
        Seen { buckets: vec![0; self.probes.edges], distances: vec![u8::MAX; self.probes.comparisons.len()], edges: 0 }
    }

    pub(super) fn all_edges(&self) -> usize {
        self.probes.edges
    }

    fn slot(&self, memory: &[u8], comparison: u32) -> [u64; 2] {
        let words = memory[self.probes.operands_at(comparison as usize)..].as_chunks().0;
        [words[0], words[1]].map(u64::from_le_bytes)
    }

    /// Buffers are read as the case has left them.
    fn operands(&self, comparison: u32, slot: [u64; 2], memory: &[u8], seen: &Seen) -> Vec<Operands> {
        let site = &self.probes.comparisons[comparison as usize];
        let unequal = |sides: [u64; 2], bytes| (sides[0] != sides[1]).then_some(Operands::Integers { sides, bytes });
        match site.kind {
            Compared::Integers { bytes, base, .. } => {
                let sides = integers(slot, bytes).map(|side| side.wrapping_add(base) & (u64::MAX >> (64 - 8 * bytes)));
                Vec::from_iter(unequal(sides, bytes))
            }
            Compared::Switch { base, ref indices } => {
                let untaken = indices.iter().zip(&seen.buckets[site.edge as usize..]).filter(|(_, seen)| **seen == 0);
                let sides = |index| [slot[0] as u32, index].map(|index| u64::from(index.wrapping_add(base)));
                untaken.filter_map(|(index, _)| unequal(sides(*index), 4)).take(KEPT_CASES).collect()
            }
            Compared::Memory { has_length } => {
                let [both, length] = slot;
                let most = if has_length { COMPARED_BYTES.min(length as usize) } else { COMPARED_BYTES };
                let sides = [both & 0xffff_ffff, both >> 32].map(|address| {
                    let bytes = self.bytes_at(memory, address as usize).iter().copied().take(most);
                    Vec::from_iter(bytes.take_while(|byte| has_length || *byte != 0))
                });
                Vec::from_iter((sides[0] != sides[1]).then_some(Operands::Memory(sides)))
            }
        }
    }
}

impl Seen {
    pub(super) fn edges_with(&self, other: &Seen) -> usize {
        self.buckets.iter().zip(&other.buckets).filter(|(own, other)| **own | **other != 0).count()
    }

    pub(super) fn lacks(&self, feature: Feature) -> bool {
        match feature {
            Feature::Edge(edge, bucket) => self.buckets[edge as usize] & bucket == 0,
            Feature::Distance(comparison, bits) => bits < self.distances[comparison as usize],
        }
    }

    pub(super) fn add(&mut self, feature: Feature) {
        match feature {
            Feature::Edge(edge, bucket) => {
                self.edges += usize::from(self.buckets[edge as usize] == 0);
                self.buckets[edge as usize] |= bucket;
            }
            Feature::Distance(comparison, bits) => {
                self.distances[comparison as usize] = bits.min(self.distances[comparison as usize])
            }
        }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn new(feedback: &'a Feedback, seen: Arc<Seen>) -> Reader<'a> {
        let strides = feedback.probes.edges.div_ceil(STRIDE);
        let calls = vec![0; feedback.functions.len()];
        Reader { feedback, seen, earlier: vec![[0; STRIDE_BYTES]; strides], calls, taken: Vec::new() }
    }

    /// Finds the edges that were taken since it was last called.
    pub(super) fn catch_up(&mut self, memory: &[u8]) {
        self.taken.clear();
        let (counters, strides) = (memory.as_chunks().0, memory.as_chunks::<STRIDE_BYTES>().0);
        let count = |counter: &[u8; Probes::COUNTER_BYTES]| u32::from_le_bytes(*counter);
        // Most of a guest's functions have no part in a case.
        for (edges, calls) in self.feedback.functions.iter().zip(&mut self.calls) {
            let now = counters.get(edges.start).map_or(0, count);
            if std::mem::replace(calls, now) == now {
                continue;
            }
            let own = edges.start / STRIDE..edges.end.div_ceil(STRIDE);
            for (index, (now, earlier)) in own.clone().zip(strides[own.clone()].iter().zip(&mut self.earlier[own])) {
                if now == earlier {
                    continue;
                }
                // Which of them changed cannot be predicted, so this has no branch.
                let (mut found, mut length) = ([(0, 0); STRIDE], 0);
                for (edge, (now, earlier)) in
                    (index * STRIDE..).zip(now.as_chunks().0.iter().zip(earlier.as_chunks().0))
                {
                    found[length % STRIDE] = (edge as u32, count(now).wrapping_sub(count(earlier)));
                    length += usize::from((now != earlier) & (edge < self.feedback.probes.edges));
                }
                self.taken.extend_from_slice(&found[..length]);
                *earlier = *now;
            }
        }
    }

    /// Ends a case. `wanted` are the features of a kept input that this one is to replace, if it has them all.
    pub(super) fn news(&mut self, machine: &mut dyn Machine, wanted: Option<&[Feature]>) -> Option<News> {
        let (feedback, memory, mut features) = (self.feedback, machine.probe_memory(), Vec::new());
        self.catch_up(memory);
        for &(edge, count) in &self.taken {
            let feature = Feature::Edge(edge, bucket(count));
            if self.seen.lacks(feature) {
                features.push(feature);
            }
            if feedback.has_distance[edge as usize] {
                let distances =
                    feedback.branches[edge as usize].0.iter().filter_map(|&site| self.distance(memory, site));
                features.extend(distances.filter(|it| self.seen.lacks(*it)));
            }
        }
        if features.is_empty() && !wanted.is_some_and(|wanted| wanted.iter().all(|it| self.has(memory, *it))) {
            return None;
        }
        features.iter().for_each(|feature| Arc::make_mut(&mut self.seen).add(*feature));

        let is_open =
            |edge: &u32| feedback.branches[*edge as usize].1.clone().any(|way| self.seen.buckets[way as usize] == 0);
        let (open, closed): (Vec<_>, Vec<_>) = self.taken.iter().map(|(edge, _)| *edge).partition(is_open);
        let slots = [open, closed].map(|edges| {
            let sites = edges.iter().flat_map(|&edge| &feedback.branches[edge as usize].0);
            Vec::from_iter(sites.map(|&site| (site, feedback.slot(memory, site))))
        });
        let (mut operands, memory) = (Vec::new(), machine.memory());
        let [open_operands, _] = slots.map(|slots| {
            for found in slots.into_iter().flat_map(|(site, slot)| feedback.operands(site, slot, memory, &self.seen)) {
                operands.extend((operands.len() < KEPT_OPERANDS && !operands.contains(&found)).then_some(found));
            }
            operands.len()
        });
        Some(News {
            features,
            cost: self.taken.iter().map(|(_, count)| u64::from(*count)).sum(),
            operands,
            open_operands,
        })
    }

    fn distance(&self, memory: &[u8], comparison: u32) -> Option<Feature> {
        let Compared::Integers { bytes, is_magic: true, .. } =
            self.feedback.probes.comparisons[comparison as usize].kind
        else {
            return None;
        };
        let [left, right] = integers(self.feedback.slot(memory, comparison), bytes);
        Some(Feature::Distance(comparison, (left ^ right).count_ones() as u8))
    }

    fn has(&self, memory: &[u8], feature: Feature) -> bool {
        let count =
            |edge: u32| self.taken.binary_search_by_key(&edge, |(edge, _)| *edge).ok().map(|at| self.taken[at].1);
        match feature {
            Feature::Edge(edge, wanted) => count(edge).map(bucket) == Some(wanted),
            Feature::Distance(comparison, bits) => {
                let mut edges = self.feedback.branches
                    [self.feedback.probes.comparisons[comparison as usize].edge as usize]
                    .1
                    .clone();
                edges.any(|edge| count(edge).is_some())
                    && matches!(self.distance(memory, comparison), Some(Feature::Distance(_, own)) if own <= bits)
            }
        }
    }
}
