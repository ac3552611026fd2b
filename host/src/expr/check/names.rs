//! The names that a spec and its guest bring into expressions.

use crate::diagnostic::{Diagnostic, Place, Span};
use crate::expr::syntax::Expr;
use crate::expr::tree::Slot;
use crate::expr::{TrapKind, Type};
use crate::ids::CalleeId;
use indexmap::IndexMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// What the guest offers.
#[derive(Default)]
pub(crate) struct GuestNames {
    /// False when the guest could not be read: then any of its names is taken on trust, so that the
    /// spec's other errors are still found.
    pub is_known: bool,
    /// By real name and by alias.
    pub functions: IndexMap<String, Arc<Callee>>,
    /// For each name of an import that has a stub: the label of that, and the type of its result.
    pub stubs: IndexMap<String, (Arc<str>, Type)>,
    /// For each name of a resource that it imports: the full names of those that it could mean.
    pub resources: IndexMap<String, Vec<Arc<str>>>,
    /// A global's index is its position here.
    pub globals: IndexMap<String, Type>,
    pub tables: IndexMap<String, ()>,
    /// Whether a step calls an entry of one.
    pub calls_entries: std::cell::Cell<bool>,
    pub tags: Vec<Arc<str>>,
    pub has_memory: bool,
    pub is_component: bool,
    /// Whether its functions take or give records and the like, as a component's do.
    pub has_structures: bool,
    pub types: Option<Rc<dyn TypeNames>>,
    /// The callee that `start()` runs.
    pub command: Option<CalleeId>,
    /// How many parts have been checked against these names, in all expressions.
    pub parts: std::cell::Cell<usize>,
}

/// The types that specs and the guest declare.
pub(crate) trait TypeNames {
    fn parse(&self, text: &Span) -> Result<Type, Diagnostic>;
    /// Of an enum.
    fn constant(&self, name: &str) -> Option<i128>;
}

/// A function that steps, and perhaps clauses, can call.
pub(crate) struct Callee {
    pub index: CalleeId,
    pub parameters: Vec<Parameter>,
    /// `Unknown` if its signature could not be read.
    pub result: Type,
    pub is_pure: bool,
    /// False for an internal function, which only clauses can reach.
    pub is_exported: bool,
}

/// A parameter's slot in its own call is its position.
#[derive(Clone)]
pub(crate) struct Parameter {
    pub name: String,
    pub ty: Type,
    /// As the signature spells it.
    pub declared: String,
    pub passed: Passed,
    pub buffer: Option<Buffer>,
}

/// What a step passes for a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passed {
    Value,
    /// A value, which is null if it is left out at the end.
    Optional,
    /// How many items the callee may write.
    Capacity,
    Nothing,
}

/// How a parameter that lives in memory is passed.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub address: Slot,
    pub has_length: bool,
    /// A step may pass its raw bytes instead.
    pub is_text: bool,
    pub needs_allocator: bool,
}

/// What one spec declares.
#[derive(Clone, Default)]
pub(crate) struct SpecNames {
    pub name: Option<String>,
    pub predicates: IndexMap<String, Arc<Predicate>>,
    /// Each variable's index and type.
    pub state: IndexMap<String, (usize, Type)>,
    /// What `file()` may read.
    pub folder: Option<Arc<Path>>,
    pub has_allocator: bool,
    /// It was written for any guest, so no function of this one hides a built-in or a predicate.
    pub is_bundled: bool,
}

pub(crate) struct Predicate {
    /// `None` if its one parameter is `it`.
    pub parameters: Option<Vec<String>>,
    /// As a baseline shows it.
    pub text: String,
    pub is_used: AtomicBool,
    /// `None` if it did not parse.
    pub body: Option<Expr>,
}

/// Whether an identifier can stand for `name`.
pub(crate) fn spells(identifier: &str, name: &str) -> bool {
    identifier == name || identifier.replace('_', "-") == name
}

/// In an identifier, `_` also stands for `-`.
pub(super) fn lookup<'a, T>(table: &'a IndexMap<String, T>, name: &str) -> Option<(usize, &'a T)> {
    let (position, _, found) = table.get_full(name).or_else(|| table.get_full(&name.replace('_', "-")))?;
    Some((position, found))
}

impl GuestNames {
    pub(crate) fn has_function(&self, identifier: &str) -> bool {
        lookup(&self.functions, identifier).is_some()
    }

    pub(super) fn may_be_component(&self) -> bool {
        self.is_component || !self.is_known
    }

    pub(crate) fn trap_kind(&self, name: &str, place: Place) -> Result<TrapKind, Diagnostic> {
        if let Some(kind) = TrapKind::ALL.into_iter().find(|kind| kind.keyword() == name) {
            return Ok(kind);
        }
        if !self.is_known || self.tags.iter().any(|tag| **tag == *name) {
            return Ok(TrapKind::Exception(vec![name.into()]));
        }
        let keywords = TrapKind::ALL.map(|kind| kind.keyword());
        let valid = keywords.into_iter().chain(self.tags.iter().map(|tag| &**tag));
        Err(Diagnostic::at(&place, format!("`{name}` is neither a kind of trap nor an exported tag"))
            .suggest(name, valid))
    }
}
