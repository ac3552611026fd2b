//! A contract as one ordered list of checks. The judge interprets it, and the weaver compiles it.

use crate::abi::Layout;
use crate::diagnostic::Place;
use crate::expr::tree::{Node, Op, Slot, Step};
use crate::expr::{Builtin, TrapKind, Type};
use crate::ids::PropertyId;

pub(crate) enum Check {
    /// Makes a parameter or the result a variable. With a property, it must be of its declared type.
    Type { slot: Slot, property: Option<PropertyId> },
    /// It must be true.
    Clause(Clause),
    /// Keeps a value from before the body.
    Old { slot: Slot, node: Node },
    /// `before` or `after`.
    Steps { property: PropertyId, steps: Vec<Step> },
    /// The function itself runs.
    Body(Option<Raises>),
    /// It is counted, true or false.
    Sometimes(Clause),
}

pub(crate) struct Clause {
    pub property: PropertyId,
    pub kind: ClauseKind,
    pub node: Node,
}

/// Decides a failure's sentence and blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClauseKind {
    Parameter,
    Raises,
    Return,
    Function,
    FunctionPredicate,
    Sometimes,
    Invariant,
}

pub(crate) struct Raises {
    pub property: PropertyId,
    pub place: Place,
    pub allowed: Vec<(TrapKind, Option<Node>)>,
}

/// What the keys of a contract say, in no order yet.
#[derive(Default)]
pub(super) struct Parts {
    /// By parameter.
    pub parameter_types: Vec<Option<PropertyId>>,
    pub preconditions: Vec<Clause>,
    pub olds: Vec<(Slot, Node)>,
    pub before: Option<(PropertyId, Vec<Step>)>,
    pub raises: Option<Raises>,
    pub result_type: Option<PropertyId>,
    pub postconditions: Vec<Clause>,
    pub sometimes: Vec<Clause>,
    pub after: Option<(PropertyId, Vec<Step>)>,
}

pub(crate) struct Checks {
    list: Vec<Check>,
    /// The position of `Check::Body`.
    body: usize,
}

impl Parts {
    pub(super) fn lower(self, layout: &Layout) -> Checks {
        let steps = |(property, steps)| Check::Steps { property, steps };
        let mut list = Vec::new();
        for slot in 0..layout.parameters.len() {
            list.push(Check::Type { slot, property: self.parameter_types.get(slot).copied().flatten() });
        }
        list.extend(self.preconditions.into_iter().map(Check::Clause));
        list.extend(self.olds.into_iter().map(|(slot, node)| Check::Old { slot, node }));
        list.extend(self.before.map(steps));
        let body = list.len();
        list.push(Check::Body(self.raises));
        list.push(Check::Type { slot: layout.result, property: self.result_type });
        list.extend(self.postconditions.into_iter().map(Check::Clause));
        list.extend(self.sometimes.into_iter().map(Check::Sometimes));
        list.extend(self.after.map(steps));
        Checks { list, body }
    }
}

impl Check {
    pub(crate) fn property(&self) -> Option<PropertyId> {
        match self {
            Check::Type { property, .. } => *property,
            Check::Clause(clause) | Check::Sometimes(clause) => Some(clause.property),
            Check::Old { .. } => None,
            Check::Steps { property, .. } => Some(*property),
            Check::Body(raises) => raises.as_ref().map(|raises| raises.property),
        }
    }

    /// Every node that it can evaluate.
    pub(crate) fn nodes(&self) -> Box<dyn Iterator<Item = &Node> + '_> {
        match self {
            Check::Type { .. } | Check::Body(None) => Box::new(std::iter::empty()),
            Check::Clause(Clause { node, .. }) | Check::Sometimes(Clause { node, .. }) | Check::Old { node, .. } => {
                Box::new(node.walk())
            }
            Check::Steps { steps, .. } => Box::new(steps.iter().flat_map(Step::nodes)),
            Check::Body(Some(raises)) => {
                Box::new(raises.allowed.iter().flat_map(|(_, condition)| condition).flat_map(Node::walk))
            }
        }
    }

    /// Whether it needs more of a buffer that is passed than the size of bytes.
    pub(crate) fn reads_buffers(&self, layout: &Layout) -> bool {
        let is_buffer = |node: &Node| match node.op {
            Op::Variable(slot) => layout.parameters.get(slot).is_some_and(|parameter| parameter.buffer.is_some()),
            _ => false,
        };
        let is_size = |node: &&Node| match (&node.op, &node.operands[..]) {
            (Op::Builtin(Builtin::Size), [operand]) => operand.ty == Type::Bytes && is_buffer(operand),
            _ => false,
        };
        self.nodes().filter(|node| is_buffer(node)).count() > self.nodes().filter(is_size).count()
    }
}

impl Checks {
    pub(crate) fn all(&self) -> &[Check] {
        &self.list
    }

    pub(crate) fn body_position(&self) -> usize {
        self.body
    }

    pub(crate) fn before_body(&self) -> &[Check] {
        &self.list[..self.body]
    }

    pub(crate) fn body_and_after(&self) -> &[Check] {
        &self.list[self.body..]
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.list.iter().flat_map(Check::nodes)
    }

    pub(crate) fn preconditions(&self) -> impl Iterator<Item = &Clause> {
        self.before_body()
            .iter()
            .filter_map(|check| if let Check::Clause(clause) = check { Some(clause) } else { None })
    }

    pub(crate) fn postconditions(&self) -> impl Iterator<Item = &Clause> {
        self.body_and_after()
            .iter()
            .filter_map(|check| if let Check::Clause(clause) = check { Some(clause) } else { None })
    }

    pub(crate) fn olds(&self) -> impl Iterator<Item = (Slot, &Node)> {
        self.list
            .iter()
            .filter_map(|check| if let Check::Old { slot, node } = check { Some((*slot, node)) } else { None })
    }

    pub(crate) fn sometimes(&self) -> impl Iterator<Item = &Clause> {
        self.list.iter().filter_map(|check| if let Check::Sometimes(clause) = check { Some(clause) } else { None })
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        self.list.iter().flat_map(|check| if let Check::Steps { steps, .. } = check { &steps[..] } else { &[] })
    }

    pub(crate) fn raises(&self) -> Option<&Raises> {
        if let Check::Body(raises) = &self.list[self.body] { raises.as_ref() } else { None }
    }

    /// Whether anything that happens once the body has begun can fail the call, or needs its values.
    pub(crate) fn outlast_entry(&self, layout: &Layout) -> bool {
        self.body_and_after().iter().any(|check| match check {
            Check::Body(raises) => raises.is_some(),
            Check::Type { .. } => layout.can_mistype_result() || layout.written().is_some_and(|it| !it.is_plain()),
            _ => true,
        })
    }
}
