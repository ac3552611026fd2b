//! Finds what the functions that clauses call can do, besides giving a result.
//!
//! In a standalone module, a clause calls a copy whose direct calls pass no wrapper. An indirect call could still reach
//! one, and would be judged and counted as if the guest had made it. Nor is there a host to undo a change.

use super::compile::{Compilation, Unsupported};
use super::routes::{Role, Routes};
use crate::expr::tree::{Node, Op};
use crate::guest::module::Module;
use crate::ids::CalleeId;
use crate::plan::Plan;
use std::collections::{BTreeSet, HashMap};
use wasmparser::{MemArg, Operator, ValType};

/// What an instruction changes.
pub(super) enum Effect {
    Global(u32),
    /// Of a value of this type, or a part of one.
    Store {
        place: MemArg,
        value: ValType,
        bytes: u8,
    },
    /// A run of memory 0. Its operands are an address, and values of these types, of which the last is its length.
    Bulk([ValType; 2]),
    Lasting(Lasting),
}

/// A change that the host cannot undo.
#[derive(Clone, Copy)]
pub(crate) enum Lasting {
    Growth,
    OtherMemory,
    Table,
    Segment,
    Object,
    Wasi,
    Atomic,
}

impl Lasting {
    /// By discriminant. Each completes "it ...".
    pub(crate) const DEEDS: [&str; 7] = [
        "grows its memory",
        "writes to another memory than the first",
        "changes a table",
        "drops a segment",
        "changes a garbage-collected object",
        "calls WASI",
        "makes an atomic write",
    ];
}

pub(super) fn effect(module: &Module, operator: &Operator) -> Option<Effect> {
    use Operator::*;
    let address = module.address_type.unwrap_or(ValType::I32);
    let store = |place: MemArg, value, bytes| match place.memory {
        0 => Effect::Store { place, value, bytes },
        _ => Effect::Lasting(Lasting::OtherMemory),
    };
    Some(match *operator {
        GlobalSet { global_index } => Effect::Global(global_index),
        I32Store8 { memarg } => store(memarg, ValType::I32, 1),
        I32Store16 { memarg } => store(memarg, ValType::I32, 2),
        I32Store { memarg } => store(memarg, ValType::I32, 4),
        I64Store8 { memarg } => store(memarg, ValType::I64, 1),
        I64Store16 { memarg } => store(memarg, ValType::I64, 2),
        I64Store32 { memarg } => store(memarg, ValType::I64, 4),
        I64Store { memarg } => store(memarg, ValType::I64, 8),
        F32Store { memarg } => store(memarg, ValType::F32, 4),
        F64Store { memarg } => store(memarg, ValType::F64, 8),
        V128Store8Lane { memarg, .. } => store(memarg, ValType::V128, 1),
        V128Store16Lane { memarg, .. } => store(memarg, ValType::V128, 2),
        V128Store32Lane { memarg, .. } => store(memarg, ValType::V128, 4),
        V128Store64Lane { memarg, .. } => store(memarg, ValType::V128, 8),
        V128Store { memarg } => store(memarg, ValType::V128, 16),
        MemoryCopy { dst_mem: 0, src_mem: 0 } => Effect::Bulk([address; 2]),
        MemoryFill { mem: 0 } => Effect::Bulk([ValType::I32, address]),
        MemoryInit { mem: 0, .. } => Effect::Bulk([ValType::I32; 2]),
        MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. } => Effect::Lasting(Lasting::OtherMemory),
        MemoryGrow { .. } => Effect::Lasting(Lasting::Growth),
        TableSet { .. } | TableGrow { .. } | TableFill { .. } | TableCopy { .. } | TableInit { .. } => {
            Effect::Lasting(Lasting::Table)
        }
        DataDrop { .. } | ElemDrop { .. } => Effect::Lasting(Lasting::Segment),
        StructSet { .. }
        | ArraySet { .. }
        | ArrayFill { .. }
        | ArrayCopy { .. }
        | ArrayInitData { .. }
        | ArrayInitElem { .. } => Effect::Lasting(Lasting::Object),
        _ if is_atomic_write(operator) => Effect::Lasting(Lasting::Atomic),
        _ => return None,
    })
}

pub(super) fn is_call(operator: &Operator) -> bool {
    use Operator::*;
    matches!(
        operator,
        Call { .. }
            | CallIndirect { .. }
            | CallRef { .. }
            | ReturnCall { .. }
            | ReturnCallIndirect { .. }
            | ReturnCallRef { .. }
    )
}

/// A module may use these on a memory that is not shared. They are too many to name.
pub(super) fn is_atomic_write(operator: &Operator) -> bool {
    macro_rules! atomic_name {
        ($(@$proposal:ident $op:ident $({ $($fields:tt)* })? => $visit:ident ($($rest:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } if stringify!($proposal) == "threads" => stringify!($op),)*
                _ => "",
            }
        };
    }
    let name = wasmparser::for_each_operator!(atomic_name);
    name.contains("Store") || name.contains("Rmw")
}

pub(super) fn is_wasi(module: &Module, function: u32) -> bool {
    let is_it = |import: &&crate::guest::module::Import| import.function == Some(function);
    module.function(function).body.is_none()
        && module.imports.iter().find(is_it).is_some_and(|it| it.module.starts_with("wasi") && it.name != "proc_exit")
}

/// The functions that some calls can run.
#[derive(Default)]
pub(super) struct Reach {
    pub functions: BTreeSet<u32>,
    pub calls_indirectly: bool,
    pub has_effects: bool,
    pub globals_set: BTreeSet<u32>,
}

impl Reach {
    /// Without `with_panics`, a call that is followed by `unreachable` is left out.
    pub(super) fn of(module: &Module, roots: impl Iterator<Item = u32>, with_panics: bool) -> Reach {
        let (mut reach, mut waiting) = (Reach::default(), roots.collect::<Vec<_>>());
        while let Some(function) = waiting.pop() {
            if !reach.functions.insert(function) {
                continue;
            }
            reach.has_effects |= is_wasi(module, function);
            let mut code = module.operators(function).peekable();
            while let Some(operator) = code.next() {
                if let Some(effect) = effect(module, &operator) {
                    reach.has_effects = true;
                    reach.globals_set.extend(if let Effect::Global(index) = effect { Some(index) } else { None });
                }
                match operator {
                    Operator::Call { .. } if !with_panics && code.peek() == Some(&Operator::Unreachable) => {}
                    Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                        waiting.push(function_index)
                    }
                    Operator::CallIndirect { .. }
                    | Operator::ReturnCallIndirect { .. }
                    | Operator::CallRef { .. }
                    | Operator::ReturnCallRef { .. }
                        if !reach.calls_indirectly =>
                    {
                        reach.calls_indirectly = true;
                        waiting.extend(module.referenced_functions());
                    }
                    _ => {}
                }
            }
        }
        reach
    }

    /// Of all the pure calls of a plan.
    pub(super) fn of_pure_calls(plan: &Plan) -> Reach {
        Reach::of(plan.module(), pure_callees(plan.nodes()).map(|callee| plan.callees[callee].function), true)
    }
}

fn pure_callees<'n>(nodes: impl Iterator<Item = &'n Node>) -> impl Iterator<Item = CalleeId> {
    nodes.filter_map(|node| if let Op::PureCall(callee) = node.op { Some(callee) } else { None })
}

/// The callees that a standalone module cannot call from a clause, and why.
#[derive(Default)]
pub(super) struct Purity(HashMap<CalleeId, &'static str>);

impl Purity {
    pub(super) fn new(plan: &Plan, routes: &Routes) -> Purity {
        let is_wrapped =
            |function: &u32| matches!(routes.roles[routes.entry(*function) as usize], Role::Wrapper { .. });
        let (module, mut obstacles) = (plan.module(), HashMap::new());
        for callee in pure_callees(plan.contracts.iter().flat_map(|it| it.checks.nodes())).collect::<BTreeSet<_>>() {
            // A panic ends the whole call, and is counted as a failure whatever it changed.
            let reach = Reach::of(module, [plan.callees[callee].function].into_iter(), false);
            if reach.calls_indirectly && module.referenced_functions().iter().any(is_wrapped) {
                obstacles.insert(callee, "makes indirect calls, which could reach a function that has a contract");
            } else if reach.has_effects {
                obstacles.insert(callee, "can change the guest, which only a host can undo");
            }
        }
        Purity(obstacles)
    }

    pub(super) fn check<'n>(&self, nodes: impl Iterator<Item = &'n Node>) -> Compilation<()> {
        for node in nodes {
            if let Op::PureCall(callee) = node.op
                && let Some(why) = self.0.get(&callee)
            {
                return Err(Unsupported(format!("`{}` {why}", node.span.one_line())));
            }
        }
        Ok(())
    }
}
