//! Typed trees: names are resolved, predicates are expanded, and every part has its type.

use super::builtin::Builtin;
use super::pattern::Pattern;
use super::syntax::{Arithmetic, Comparison, Unary};
use super::{IntType, TrapKind, Type, Value};
use crate::diagnostic::Span;
use crate::ids::CalleeId;
use std::path::Path;
use std::sync::Arc;

/// The position of a variable among those of one call or one scenario.
pub(crate) type Slot = usize;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub operands: Vec<Node>,
    pub ty: Type,
    pub span: Span,
}

/// What a node does with its operands.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Constant(Value),
    Variable(Slot),
    State(usize),
    Global(usize),
    /// Whether this export is running.
    IsRunning(CalleeId),
    /// A variable of the innermost running call of this export.
    Outer(CalleeId, Slot),
    List,
    /// Keys and values alternate.
    Map,
    Unary(Unary),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    In,
    And,
    Or,
    Implies,
    Conditional,
    Index,
    /// A field of a record, or the payload of a variant's case. The second operand is its name.
    Member,
    /// Whether `Member` would give a value other than a field's `null`, or the case is that one.
    Has {
        is_field: bool,
    },
    /// An option's value.
    Unwrap,
    /// `handle.ptr`.
    Address,
    ParseJson,
    PrintJson,
    /// `drop(handle)`.
    Drop,
    /// `new(RESOURCE)`, with the resource's full name.
    New(Arc<str>),
    /// `any()`, in the stub of the import that has this index.
    Any(u32),
    /// `answer(IMPORT, value)`, with the label of the import's stub.
    Answer(Arc<str>),
    /// The operands are the collection, then the expressions that see the variable of this slot and name.
    Comprehension(Comprehension, Slot, Arc<str>),
    /// The operand is the expanded body of the predicate with this name.
    Predicate(Arc<str>),
    /// Puts the first operand in the slot, and gives the second.
    Bind(Slot),
    Builtin(Builtin),
    /// With the pattern compiled, where it is a literal.
    Matches(Option<Pattern>),
    Memory(MemoryOp),
    /// A call that contracts do not see.
    PureCall(CalleeId),
    Call(CalleeId),
    /// `table.NAME[i](...)`. The first operand is the index.
    CallEntry(Arc<str>),
    /// `at(p, n)`, which is only ever an argument of a call.
    At,
    /// `start()`, with the index of the command's entry point. Its operand, if it has one, is a map of its input.
    Start(CalleeId),
    Output(Stream),
    File(Arc<Path>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comprehension {
    All,
    Exists,
    ExistsOne,
    /// With two expressions, the first filters.
    Map,
    Filter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Int(IntType),
    F32,
    F64,
}

impl Number {
    pub(crate) fn named(name: &str) -> Option<Number> {
        match name {
            "f32" => Some(Number::F32),
            "f64" => Some(Number::F64),
            _ => IntType::named(name).map(Number::Int),
        }
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Number::Int(int) => int.bits as usize / 8,
            Number::F32 => 4,
            Number::F64 => 8,
        }
    }

    pub(crate) fn ty(self) -> Type {
        if matches!(self, Number::Int(_)) { Type::Int } else { Type::Double }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryOp {
    Size,
    Load(Number),
    Bytes,
    String,
    Utf16,
    CString,
    Store(Number),
    Write,
    Grow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

impl Node {
    /// This node and all below it, parents first.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.operands.iter().rev());
            Some(node)
        })
    }

    /// Whether its value is the same whatever the guest does.
    pub(crate) fn is_constant(&self) -> bool {
        match self.op {
            Op::Constant(_) => true,
            Op::Variable(_) | Op::State(_) | Op::Global(_) | Op::IsRunning(_) | Op::Outer(..) | Op::Memory(_) => false,
            Op::PureCall(_) | Op::Call(_) | Op::Start(_) | Op::Drop | Op::Output(_) => false,
            Op::CallEntry(_) | Op::New(_) | Op::Any(_) | Op::Answer(_) => false,
            // These stop at their first operand when it settles them.
            Op::Or if matches!(self.operands[0].op, Op::Constant(Value::Bool(true))) => true,
            Op::Implies if matches!(self.operands[0].op, Op::Constant(Value::Bool(false))) => true,
            _ => self.operands.iter().all(Node::is_constant),
        }
    }

    /// Its two sides, if it is a `==>`.
    #[inline]
    pub(crate) fn implication(&self) -> Option<(&Node, &Node)> {
        if let (Op::Implies, [premise, conclusion]) = (&self.op, &self.operands[..]) {
            Some((premise, conclusion))
        } else {
            None
        }
    }

    /// Whether evaluating it can change the instance.
    pub(crate) fn has_effects(&self) -> bool {
        self.walk().any(Node::is_effect)
    }

    pub(crate) fn is_effect(&self) -> bool {
        matches!(
            self.op,
            Op::Call(_)
                | Op::CallEntry(_)
                | Op::Start(_)
                | Op::Drop
                | Op::New(_)
                | Op::Any(_)
                | Op::Answer(_)
                | Op::Memory(MemoryOp::Store(_) | MemoryOp::Write | MemoryOp::Grow)
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub action: Action,
    pub span: Span,
}

impl Step {
    /// The variables that it, or a step inside it, can change.
    pub(crate) fn targets(&self) -> Vec<Assignee> {
        match &self.action {
            Action::Change { target, .. } => vec![*target],
            Action::For(_, _, body) => body.iter().flat_map(Step::targets).collect(),
            Action::If(_, then, otherwise) => then.iter().chain(otherwise).flat_map(Step::targets).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it, or a step inside it, is one of these.
    pub(crate) fn has(&self, test: &impl Fn(&Action) -> bool) -> bool {
        match &self.action {
            Action::For(_, _, body) => body.iter().any(|step| step.has(test)),
            Action::If(_, then, otherwise) => then.iter().chain(otherwise).any(|step| step.has(test)),
            action => test(action),
        }
    }

    /// Every node of this step and of the steps inside it.
    pub(crate) fn nodes(&self) -> Box<dyn Iterator<Item = &Node> + '_> {
        let (own, inner): (Vec<&Node>, [&[Step]; 2]) = match &self.action {
            Action::Change { path, operand, .. } => (path.iter().chain([operand]).collect(), [&[], &[]]),
            Action::For(_, collection, body) => (vec![collection], [body, &[]]),
            Action::If(condition, then, otherwise) => (vec![condition], [then, otherwise]),
            Action::Return(result) => (result.iter().collect(), [&[], &[]]),
            Action::Expect(node)
            | Action::ExpectViolation(_, node)
            | Action::ExpectTrap(_, node)
            | Action::Fail(node)
            | Action::Do(node) => (vec![node], [&[], &[]]),
        };
        Box::new(own.into_iter().flat_map(Node::walk).chain(inner.into_iter().flatten().flat_map(Step::nodes)))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// Changes the target, or what these indices lead to inside it.
    Change {
        target: Assignee,
        path: Vec<Node>,
        change: Change,
        operand: Node,
    },
    For(Slot, Node, Vec<Step>),
    If(Node, Vec<Step>, Vec<Step>),
    Expect(Node),
    ExpectViolation(Expected, Node),
    ExpectTrap(Option<TrapKind>, Node),
    Return(Option<Node>),
    Fail(Node),
    Do(Node),
}

impl Action {
    /// Whether it is an `expect` that the guest could fail.
    pub(crate) fn is_expectation(&self) -> bool {
        match self {
            Action::Expect(condition) => !condition.is_constant(),
            other => matches!(other, Action::ExpectViolation(..) | Action::ExpectTrap(..)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Assignee {
    Variable(Slot),
    State(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Set,
    Push,
    Remove,
}

/// The violation that a step waits for.
#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// Any precondition of the call itself.
    Precondition,
    /// A clause with one of these ids, in any call.
    Clause(Arc<[String]>),
}
