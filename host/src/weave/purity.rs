//! Finds the pure functions that a standalone module cannot run unchecked.
//!
//! A clause calls a copy whose direct calls pass no wrapper. An indirect call could still reach one, and would
//! be judged and counted as if the guest had made it.

use super::compile::{Compiled, Unsupported};
use super::routes::{Role, Routes};
use crate::expr::tree::{Node, Op};
use crate::guest::module::Module;
use crate::plan::Plan;
use anyhow::Result;
use std::cell::LazyCell;
use std::collections::HashSet;
use wasmparser::{BinaryReader, ElementItems, FunctionBody, Operator, OperatorsReader, Parser, Payload, TableInit};

/// The callees that could reach a wrapper.
#[derive(Default)]
pub(super) struct Purity(HashSet<usize>);

impl Purity {
    pub(super) fn new(plan: &Plan, routes: &Routes) -> Result<Purity> {
        let called: HashSet<_> = (plan.contracts.iter().flat_map(|contract| contract.nodes()))
            .filter_map(|node| if let Op::PureCall(callee) = node.op { Some(callee) } else { None })
            .collect();
        let is_wrapped =
            |function: &u32| matches!(routes.roles[routes.entry(*function) as usize], Role::Wrapper { .. });
        let wrapper_is_referenced =
            LazyCell::new(|| referenced(plan.module()).map_or(true, |functions| functions.iter().any(is_wrapped)));
        let mut leaky = HashSet::new();
        for callee in called {
            if calls_indirectly(plan.module(), plan.callees[callee].function)? && *wrapper_is_referenced {
                leaky.insert(callee);
            }
        }
        Ok(Purity(leaky))
    }

    pub(super) fn check<'n>(&self, mut nodes: impl Iterator<Item = &'n Node>) -> Compiled<()> {
        let leaky = nodes.find(|node| matches!(node.op, Op::PureCall(callee) if self.0.contains(&callee)));
        leaky.map_or(Ok(()), |node| {
            let call = node.span.one_line();
            Err(Unsupported(format!("`{call}` makes indirect calls, which could reach a function that has a contract")))
        })
    }
}

fn calls_indirectly(module: &Module, root: u32) -> Result<bool> {
    let (mut seen, mut waiting) = (HashSet::from([root]), vec![root]);
    while let Some(function) = waiting.pop() {
        let Some(extent) = module.function(function).body.clone() else { continue };
        for operator in FunctionBody::new(BinaryReader::new(&module.bytes[extent], 0)).get_operators_reader()? {
            match operator? {
                Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                    waiting.extend(seen.insert(function_index).then_some(function_index))
                }
                Operator::CallIndirect { .. }
                | Operator::ReturnCallIndirect { .. }
                | Operator::CallRef { .. }
                | Operator::ReturnCallRef { .. } => return Ok(true),
                _ => {}
            }
        }
    }
    Ok(false)
}

/// The functions that the module puts in a table or takes a reference to.
fn referenced(module: &Module) -> Result<Vec<u32>> {
    let (mut functions, mut code) = (Vec::new(), Vec::<OperatorsReader>::new());
    for payload in Parser::new(0).parse_all(&module.bytes) {
        match payload? {
            Payload::CodeSectionEntry(body) => code.push(body.get_operators_reader()?),
            Payload::GlobalSection(globals) => {
                code.extend(globals.into_iter().flatten().map(|global| global.init_expr.get_operators_reader()))
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    if let TableInit::Expr(initial) = table?.init {
                        code.push(initial.get_operators_reader());
                    }
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    match segment?.items {
                        ElementItems::Functions(items) => functions.extend(items.into_iter().flatten()),
                        ElementItems::Expressions(_, items) => {
                            code.extend(items.into_iter().flatten().map(|item| item.get_operators_reader()))
                        }
                    }
                }
            }
            _ => {}
        }
    }
    for operator in code.into_iter().flatten() {
        if let Operator::RefFunc { function_index } = operator? {
            functions.push(function_index);
        }
    }
    Ok(functions)
}
