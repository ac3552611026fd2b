//! `[memory] checks`: their properties, and what the guest must have for each.

use super::properties::Properties;
use super::{Allocator, Callee, Plan};
use crate::catalog::{AssertionKind, ClauseText};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expr::tree::{Node, Op, Slot};
use crate::guest::Guest;
use crate::guest::module::{Entry, HeapAllocator, Service, Stack};
use crate::ids::{CalleeId, PropertyId};
use crate::spec::{Document, MemoryCheck, OnError};
use index_vec::IndexVec;
use wasmparser::ValType;

#[derive(Default)]
pub(crate) struct MemoryChecks {
    asked: Vec<Asked>,
    /// Set if a check needs it.
    pub heap: Option<HeapAllocator>,
    /// Set if there is a check, and the guest has one.
    pub stack: Option<Stack>,
    /// The exports that are meant to leave the stack pointer elsewhere.
    pub stack_movers: Vec<u32>,
}

/// One spec's request for one check.
pub(crate) struct Asked {
    pub check: MemoryCheck,
    pub property: PropertyId,
    pub on_error: OnError,
}

impl MemoryChecks {
    pub(super) fn add(&mut self, document: &Document, on_error: OnError, properties: &mut Properties) {
        for (position, &(check, ref place)) in document.memory_checks.iter().enumerate() {
            if document.memory_checks[..position].iter().all(|(earlier, _)| *earlier != check) {
                let text = ClauseText { text: check.claim().to_owned(), is_vacuous: false };
                let property =
                    properties.add(document, Some("memory"), check.name(), AssertionKind::Always, place, text);
                self.asked.push(Asked { check, property, on_error });
            }
        }
    }

    /// Finds what the checks need in the guest, and refuses each that cannot be made.
    pub(super) fn resolve(
        &mut self,
        guest: &Guest,
        allocator: Option<&Allocator>,
        callees: &IndexVec<CalleeId, Callee>,
        properties: &Properties,
        errors: &mut Diagnostics,
    ) {
        if self.asked.is_empty() {
            return;
        }
        let parts = Parts::of(guest, &declared(guest, allocator, callees));
        for Asked { check, property, .. } in &self.asked {
            if let Some(why) = parts.obstacle(*check) {
                let message = format!("`{}` cannot be checked on {}, because {why}", check.name(), guest.name());
                errors.push(Diagnostic::at(&properties.all[*property].place, message).help("remove it from `checks`"));
            }
        }
        self.heap = parts.heap.ok().filter(|_| self.asked.iter().any(|it| it.check != MemoryCheck::Stack));
        self.stack = parts.stack.ok();
        if let Guest::Module(module) = guest {
            let named = allocator.iter().flat_map(|it| &it.stack).flat_map(Node::walk);
            let named =
                named.filter_map(|node| if let Op::Call(callee) = node.op { Some(&callees[callee]) } else { None });
            let shaped = callees.iter().filter(|it| it.export.is_some() && module.moves_the_stack(it.function));
            self.stack_movers = named.chain(shaped).map(|callee| callee.function).collect();
        }
    }

    pub(crate) fn all(&self) -> &[Asked] {
        &self.asked
    }

    pub(crate) fn of(&self, check: MemoryCheck) -> impl Iterator<Item = &Asked> {
        self.asked.iter().filter(move |asked| asked.check == check)
    }

    pub(crate) fn has(&self, check: MemoryCheck) -> bool {
        self.of(check).next().is_some()
    }
}

/// Each part of a guest that a check may need, or why it has none.
struct Parts {
    heap: Result<HeapAllocator, String>,
    stack: Result<Stack, String>,
}

impl Parts {
    fn of(guest: &Guest, declared: &[Entry]) -> Parts {
        let lacking = |why: &str| Parts { heap: Err(why.to_owned()), stack: Err(why.to_owned()) };
        let Guest::Module(module) = guest else { return lacking("it is a component, whose memories are its own") };
        match module.address_type {
            None => lacking("it has no memory"),
            Some(ValType::I64) => lacking("its memory has 64-bit addresses"),
            Some(_) => Parts {
                heap: module.heap_allocator(declared),
                stack: module.memory_layout().stack.ok_or("no stack pointer was found in it".to_owned()),
            },
        }
    }

    fn obstacle(&self, check: MemoryCheck) -> Option<&str> {
        match (check, &self.heap) {
            (MemoryCheck::Stack, _) => self.stack.as_ref().err().map(String::as_str),
            (_, Err(why)) => Some(why),
            (MemoryCheck::Free | MemoryCheck::Leak, Ok(heap)) if !heap.frees() => {
                Some("no function that frees was found in it")
            }
            _ => None,
        }
    }
}

/// The exports that `alloc` and `free` call, where each is one plain call.
fn declared(guest: &Guest, allocator: Option<&Allocator>, callees: &IndexVec<CalleeId, Callee>) -> Vec<Entry> {
    let (Guest::Module(module), Some(allocator)) = (guest, allocator) else { return Vec::new() };
    let entry = |node: &Option<Node>, is_free: bool| {
        let Some(Node { op: Op::Call(callee), operands, .. }) = node else { return None };
        let function = Some(&callees[*callee]).filter(|it| !it.layout.is_procedure())?.function;
        let (ty, function) = (module.function(function), module.behind_shim(function));
        let position =
            |wanted: Slot| operands.iter().position(|it| matches!(it.op, Op::Variable(slot) if slot == wanted));
        let service = match (is_free, &operands[..]) {
            (true, _) => Service::Free { block: position(Allocator::POINTER)?, size: position(Allocator::SIZE) },
            (false, [first, _]) if first.is_constant() && position(Allocator::SIZE) == Some(1) => return None,
            (false, _) => Service::allocate(position(Allocator::SIZE)?),
        };
        (ty.parameters.len() == operands.len() && ty.results.len() == usize::from(!is_free))
            .then_some(Entry { function, service })
    };
    entry(&allocator.alloc, false).into_iter().chain(entry(&allocator.free, true)).collect()
}

impl Plan {
    /// Each check, with why it cannot be made on this guest if it cannot.
    #[cfg(feature = "cli")]
    pub(crate) fn possible_memory_checks(&self) -> Vec<(MemoryCheck, Option<String>)> {
        let parts = Parts::of(&self.guest, &declared(&self.guest, self.allocator.as_ref(), &self.callees));
        MemoryCheck::ALL.map(|check| (check, parts.obstacle(check).map(str::to_owned))).into()
    }

    /// Whether a failure of this check can let the guest go on.
    pub(crate) fn may_pass_over(&self, check: MemoryCheck) -> bool {
        self.memory.of(check).all(|asked| {
            let property = &self.properties[asked.property];
            asked.on_error == OnError::Record || property.is_waived || !property.waived_places.is_empty()
        })
    }
}
