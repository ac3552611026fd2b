//! What ran of a guest, in terms of its source.

pub(crate) mod lcov;
mod lines;
mod source_map;
mod totals;

pub(crate) use lines::{LineTable, tidy};
pub(crate) use totals::Totals;

use crate::guest::module::Module;
use crate::guest::standard;
use crate::weave::probes::FunctionProbes;
use lines::Line;
use std::collections::{BTreeMap, HashMap};
use wasmparser::Operator;

/// Of any number of guests.
#[derive(Default)]
pub(crate) struct Coverage {
    /// By path.
    pub files: BTreeMap<String, FileCoverage>,
}

/// How often each part of a file ran.
#[derive(Default)]
pub(crate) struct FileCoverage {
    /// By first line and name.
    pub functions: BTreeMap<(u32, String), u64>,
    pub lines: BTreeMap<u32, u64>,
    /// By line and position in it, each way that a branch can go.
    pub branches: BTreeMap<(u32, u32), Vec<u64>>,
    /// It is a guest with no lines, and each "line" is a function's index plus 1.
    pub is_by_function: bool,
}

impl Coverage {
    /// `probes` are by function, and `counts` has a total for each of their counters.
    pub(crate) fn add(&mut self, module: &Module, table: &LineTable, probes: &[FunctionProbes], counts: &[u64]) {
        let exported = module.export_names();
        for function in module.defined_functions() {
            let own = &probes[function as usize];
            let calls = count_at(own, counts, module.function(function).body.as_ref().map_or(0, |body| body.start));
            let export = exported.get(&function).copied();
            let name = module.function_name(function).or(export).filter(|name| !name.is_empty());
            let name = name.map_or_else(|| format!("<function {function}>"), str::to_owned);
            if table.is_empty() {
                if table.keeps_standard || !standard::is_function(&name, export.is_some()) {
                    let file = self.files.entry(table.guest.clone()).or_default();
                    file.is_by_function = true;
                    add(file.functions.entry((function + 1, name)).or_default(), calls);
                    add(file.lines.entry(function + 1).or_default(), calls);
                }
                continue;
            }
            let first = table.first_of(function);
            if let Some(line) = first {
                add(self.file(table, line).functions.entry((line.number, name)).or_default(), calls);
            }
            // A line ran as often as its busiest instruction. The copies of a generic or inlined function add up.
            let mut lines: HashMap<Line, u64> = first.map(|line| (line, calls)).into_iter().collect();
            for (_, offset) in module.operators_with_offsets(function).filter(|(operator, _)| !is_structure(operator)) {
                if let Some(line) = table.at(function, offset) {
                    let most = lines.entry(line).or_default();
                    *most = count_at(own, counts, offset).max(*most);
                }
            }
            for (line, count) in lines {
                add(self.file(table, line).lines.entry(line.number).or_default(), count);
            }
            self.add_branches(table, function, own, counts);
        }
    }

    fn add_branches(&mut self, table: &LineTable, function: u32, own: &FunctionProbes, counts: &[u64]) {
        let mut seen = HashMap::<Line, u32>::new();
        for (offset, counters) in own.branches.iter().filter(|(_, counters)| counters.len() > 1) {
            let Some(line) = table.at(function, *offset) else { continue };
            let position = *seen.entry(line).and_modify(|position| *position += 1).or_default();
            let ways = self.file(table, line).branches.entry((line.number, position)).or_default();
            ways.resize(ways.len().max(counters.len()), 0);
            ways.iter_mut().zip(counters.clone()).for_each(|(way, counter)| add(way, counts[counter as usize]));
        }
    }

    fn file(&mut self, table: &LineTable, line: Line) -> &mut FileCoverage {
        self.files.entry(table.path(line).to_owned()).or_default()
    }
}

fn add(total: &mut u64, count: u64) {
    *total = total.saturating_add(count);
}

/// How often the instruction at this offset was reached.
pub(crate) fn count_at(own: &FunctionProbes, counts: &[u64], offset: usize) -> u64 {
    let begun = &own.blocks[..own.blocks.partition_point(|(start, _)| *start <= offset)];
    begun.last().and_then(|(_, counter)| *counter).map_or(0, |counter| counts[counter as usize])
}

/// These do nothing, and compilers give them the line of whatever is near.
fn is_structure(operator: &Operator) -> bool {
    use Operator::{Block, Else, End, Loop, TryTable};
    matches!(operator, Block { .. } | Loop { .. } | TryTable { .. } | Else | End)
}
