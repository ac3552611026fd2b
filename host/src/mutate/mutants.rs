//! Which faults are planted: those in the guest's own code that the user has asked for.

use super::compiler_made;
use super::diff::ChangedLines;
use super::faults::{Fault, Site};
use crate::coverage::tidy;
use crate::expr::tree::{Node, Op};
use crate::guest::module::{Module, shorter_names};
use crate::guest::{SourceLine, standard};
use crate::limits::MUTANTS;
use crate::plan::{Mutation, NO_FUNCTION, Plan};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use std::collections::HashSet;
use wasmparser::Operator;
use wildmatch::WildMatch;

/// How the SDK's files and functions are known.
const SDK: [&str; 4] = ["proviso_guest", "proviso-guest", "guest-sdk/", "/proviso.h"];

pub(crate) struct Mutant {
    /// The same in every shard.
    pub number: u32,
    pub kind: &'static str,
    pub description: String,
    pub function: String,
    pub source: Option<SourceLine>,
    /// One for each copy that the compiler has made of the code.
    pub mutations: Vec<Mutation>,
}

#[derive(Default)]
pub(crate) struct Filter {
    /// Patterns of functions or files. With none, all of the guest's own code.
    pub only: Vec<String>,
    pub changed: Option<ChangedLines>,
}

impl Mutant {
    pub(crate) fn place(&self) -> String {
        match &self.source {
            Some(SourceLine { file, line, column }) => format!("{file}:{line}:{}", column.unwrap_or(1)),
            None => format!("offset {:#x}", self.mutations[0].offset),
        }
    }
}

/// The functions that `[memory]` calls, and those with no name that they call.
fn allocators(plan: &Plan) -> HashSet<u32> {
    let nodes = plan.allocator.iter().flat_map(|it| [&it.alloc, &it.free, &it.stack]).flatten().flat_map(Node::walk);
    let called = nodes
        .filter_map(|node| if let Op::Call(callee) = node.op { Some(plan.callees[callee].function) } else { None });
    let (module, mut found) = (plan.module(), HashSet::new());
    let mut unread: Vec<_> = called.filter(|function| *function != NO_FUNCTION).collect();
    while let Some(function) = unread.pop() {
        if found.insert(function) {
            let calls = module
                .operators(function)
                .filter_map(|it| if let Operator::Call { function_index } = it { Some(function_index) } else { None });
            unread.extend(calls.filter(|it| module.function_name(*it).is_none()).chain([module.behind_shim(function)]));
        }
    }
    found
}

/// Each with its line, where that is known.
fn faults_of(
    module: &Module,
    function: u32,
    line_at: &dyn Fn(usize) -> Option<SourceLine>,
) -> Vec<(Fault, Option<SourceLine>)> {
    let code: Vec<(Operator, usize)> = module.operators_with_offsets(function).collect();
    let first_line = code.iter().find_map(|(_, offset)| line_at(*offset).filter(|it| it.line > 0));
    let made = compiler_made::find(module, &code, first_line.as_ref().is_some_and(|it| it.file.ends_with(".rs")));
    let site = |position| Site { module, function, code: &code, position };
    // Rust drops a value at the end of its scope. The tests of whether it was moved have the same place as that call.
    let is_drop = |operator: &Operator| {
        matches!(operator, &Operator::Call { function_index }
            if module.function_name(function_index).is_some_and(|name| name.starts_with("core::ptr::drop_")))
    };
    let drops: Vec<_> = code.iter().filter(|it| is_drop(&it.0)).filter_map(|it| line_at(it.1)).collect();
    let mut faults = Vec::from_iter(site(0).early_return().map(|fault| (fault, first_line)));
    for position in (0..code.len()).filter(|&position| !made[position] && !is_drop(&code[position].0)) {
        let placed = site(position).faults().into_iter().map(|fault| (fault, line_at(code[position].1)));
        faults.extend(placed.filter(|(_, line)| !line.as_ref().is_some_and(|it| drops.contains(it))));
    }
    faults
}

/// Every mutant that the filter lets through, in the order of the guest's code.
pub(crate) fn find_mutants(plan: &Plan, filter: &Filter) -> Result<Vec<Mutant>> {
    let (module, folder) = (plan.module(), std::env::current_dir().unwrap_or_default());
    let (exported, allocators, lines) = (module.export_names(), allocators(plan), module.source_lines());
    let line_at = |offset| {
        let line = lines(offset)?;
        Some(SourceLine { file: tidy(if module.is_from_text { &module.name } else { &line.file }, &folder), ..line })
    };
    let (patterns, mut matched) = (Vec::from_iter(filter.only.iter().map(|it| WildMatch::new(it))), HashSet::new());
    let (mut mutants, mut has_lines) = (IndexMap::<_, Mutant>::new(), false);
    for function in module.defined_functions().filter(|&it| module.behind_shim(it) == it && !allocators.contains(&it)) {
        let export = exported.get(&function).copied();
        let name =
            module.function_name(function).or(export).map_or_else(|| format!("<function {function}>"), str::to_owned);
        let faults = faults_of(module, function, &line_at);
        let knows_lines = faults.iter().any(|(_, line)| line.is_some());
        let names: Vec<_> =
            shorter_names(&name).into_iter().chain([name.clone()]).chain(export.map(str::to_owned)).collect();
        for (Fault { kind, description, mutation }, source) in faults {
            let is_own = match &source {
                Some(line) => {
                    line.line > 0 && !standard::is_file(&line.file) && !SDK.iter().any(|it| line.file.contains(it))
                }
                None => !knows_lines && !standard::is_function(&name, export.is_some()) && !name.contains("proviso_"),
            };
            let is_named =
                |at: &usize| names.iter().chain(source.iter().map(|it| &it.file)).any(|it| patterns[*at].matches(it));
            let naming: Vec<_> = (0..patterns.len()).filter(is_named).collect();
            // A function of a library is mutated if it is asked for by its very name.
            let is_wanted = if patterns.is_empty() {
                is_own
            } else {
                naming.iter().any(|&at| is_own || names.contains(&filter.only[at]))
            };
            has_lines |= is_wanted && source.is_some();
            matched.extend(naming.into_iter().filter(|_| is_wanted));
            let is_changed = |changed: &ChangedLines| source.as_ref().is_some_and(|it| changed.has(it));
            if !is_wanted || !filter.changed.as_ref().is_none_or(is_changed) {
                continue;
            }
            // Inlining and unrolling copy an expression, and a fault in the source would be in every copy.
            let copied = source.clone().filter(|it| it.column.is_some() && kind != "result");
            let key = (copied.ok_or(mutation.offset), description.clone());
            let (number, function) = (mutants.len() as u32 + 1, name.clone());
            let mutant = mutants.entry(key).or_insert(Mutant {
                number,
                kind,
                description,
                function,
                source,
                mutations: Vec::new(),
            });
            mutant.mutations.push(Mutation { mutant: mutant.number, ..mutation });
        }
        ensure!(
            mutants.len() <= MUTANTS,
            "the guest has more mutants than the limit of {MUTANTS}: choose some with `--only`"
        );
    }
    if let Some((_, pattern)) = filter.only.iter().enumerate().find(|(at, _)| !matched.contains(at)) {
        anyhow::bail!("no function or file of the guest that can be mutated is named `{pattern}`");
    }
    ensure!(
        has_lines || filter.changed.is_none(),
        "`--in-diff` needs the guest's lines, and {} has no DWARF for its own code",
        module.name
    );
    Ok(mutants.into_values().collect())
}

/// Puts the mutants in the plan, so that they are woven into its guest.
pub(crate) fn plant(plan: &mut Plan, mutants: &[Mutant]) {
    plan.mutations = mutants.iter().flat_map(|mutant| mutant.mutations.clone()).collect();
    // What runs before an instruction comes before what replaces it.
    plan.mutations.sort_by_key(|mutation| (mutation.offset, mutation.replaces));
}
