//! Finds a module's allocator: every function by which the rest of the code gets or returns a block.
//!
//! A way in that was missed would make good code look bad. So the functions that change the allocator's variables are
//! followed up through their callers, and each path must end at an entry.

mod dlmalloc;
mod names;

use super::Module;
use super::outline::Variable;
use std::collections::BTreeSet;
use std::ops::Range;
use wasmparser::Operator::*;
use wasmparser::ValType;

/// How many parameters an entry can have.
pub(crate) const ENTRY_PARAMETERS: usize = 4;

/// The numbers are positions of parameters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    Allocate {
        size: usize,
        count: Option<usize>,
        is_zeroed: bool,
    },
    /// `posix_memalign`.
    AllocateInto,
    Reallocate {
        block: usize,
        old_size: Option<usize>,
        size: usize,
    },
    Free {
        block: usize,
        size: Option<usize>,
    },
    UsableSize,
    Housekeeping,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub function: u32,
    pub service: Service,
}

pub(crate) struct HeapAllocator {
    pub entries: Vec<Entry>,
    /// Its own variables, whose pointers keep no block alive.
    pub state: Range<u32>,
    /// It has a header between any two blocks. Another allocator is asked for more than the guest wants.
    pub is_dlmalloc: bool,
    /// Code that was inlined from it may read the header of a live block.
    pub may_be_inlined: bool,
    /// It gets more memory as it needs it.
    pub grows: bool,
    /// Nothing else does, so all that lies between its blocks is its own.
    pub grows_alone: bool,
}

impl Service {
    pub(crate) fn allocate(size: usize) -> Service {
        Service::Allocate { size, count: None, is_zeroed: false }
    }

    pub(crate) fn allocates(self) -> bool {
        matches!(self, Service::Allocate { .. } | Service::Reallocate { .. })
    }
}

impl HeapAllocator {
    pub(crate) fn frees(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry.service, Service::Free { .. }))
    }
}

/// How many parameters and results a function has, if it could be an entry.
fn arity(module: &Module, function: u32) -> Option<(usize, usize)> {
    let function = module.function(function);
    let has_addresses = function.parameters.iter().chain(&function.results).all(|ty| *ty == ValType::I32);
    let counts @ (parameters, results) = (function.parameters.len(), function.results.len());
    (has_addresses && function.body.is_some() && parameters <= ENTRY_PARAMETERS && results <= 1).then_some(counts)
}

impl Module {
    /// `declared` are the functions that a spec calls to allocate and to free. The error completes "because ...".
    pub(crate) fn heap_allocator(&self, declared: &[Entry]) -> Result<HeapAllocator, String> {
        if let Some(language) = names::collected_language(self) {
            return Err(format!("its heap belongs to {language}'s garbage collector"));
        }
        let malloc = self.defined_functions().find(|&function| dlmalloc::is_malloc(self, function));
        let mut entries = self.known_entries(malloc, declared);
        let parts = self.beneath(entries.iter().filter(|it| it.service.allocates()).map(|entry| entry.function));
        if parts.is_empty() {
            return Err("no allocator was found in it".to_owned());
        }
        let state = malloc.and_then(|malloc| dlmalloc::state(self, malloc));
        let inner = self.inner_functions(&entries, &parts, malloc.is_some(), state.clone());
        for entry in declared.iter().map(|entry| self.forwarded(entry)) {
            let is_new = entries.iter().all(|known| known.function != entry.function);
            entries.extend(
                (is_new && inner.contains(&entry.function) && arity(self, entry.function).is_some()).then_some(entry),
            );
        }
        let inner = self.find_other_entries(&mut entries, inner, malloc.is_some())?;
        let has_c_name = |function| {
            self.function_name(function).is_some_and(|name| name.ends_with("malloc") && !name.contains("::"))
        };
        let growers = || parts.iter().filter(|&&part| self.outline(part).sizes_memory);
        let is_own = |function: &u32| inner.contains(function) || parts.contains(function);
        let is_private = |&function: &u32| {
            entries.iter().any(|entry| entry.function == function)
                || (self.outline(function).callers.iter().all(is_own) && !self.export_names().contains_key(&function))
        };
        Ok(HeapAllocator {
            state: state.unwrap_or_default(),
            is_dlmalloc: malloc.is_some(),
            may_be_inlined: malloc.is_some_and(|malloc| !has_c_name(malloc)),
            grows: malloc.is_some() || growers().next().is_some(),
            grows_alone: malloc.is_some() && growers().next().is_some() && growers().all(is_private),
            entries,
        })
    }

    /// Those that a name, dlmalloc's code or the spec gives away. `malloc` is dlmalloc's.
    fn known_entries(&self, malloc: Option<u32>, declared: &[Entry]) -> Vec<Entry> {
        let mut entries = names::of_c(self);
        // Rust often exports functions of its own under C's names. They are the allocator's callers, or no kin of it.
        let is_real = |entry: &Entry, malloc| {
            let beneath = self.beneath([entry.function].into_iter());
            entry.service.allocates()
                && (self.forwarded(entry).function == malloc || entry.function == malloc || !beneath.contains(&malloc))
        };
        if malloc.is_some_and(|malloc| !entries.iter().any(|entry| is_real(entry, malloc))) {
            entries.clear();
        }
        entries.extend(names::of_rust(self));
        let last = |function| Service::allocate(self.function(function).parameters.len() - 1);
        entries.extend(malloc.map(|function| Entry { function, service: last(function) }));
        if !entries.iter().any(|entry| entry.service.allocates()) {
            entries = names::of_cpp(self);
        }
        if !entries.iter().any(|entry| entry.service.allocates()) {
            entries = declared.iter().copied().filter(|entry| arity(self, entry.function).is_some()).collect();
        }
        entries.extend(Vec::from_iter(entries.iter().map(|entry| self.forwarded(entry))));
        entries.sort_by_key(|entry| entry.function);
        entries.dedup_by_key(|entry| entry.function);
        entries
    }

    fn forwarded(&self, entry: &Entry) -> Entry {
        Entry { function: self.forwards_to(entry.function).unwrap_or(entry.function), ..*entry }
    }

    /// The function to which this one hands its parameters, if it does nothing else.
    fn forwards_to(&self, function: u32) -> Option<u32> {
        let count = self.function(function).parameters.len();
        let mut operators = self.operators(function);
        let passes_all = (0..count as u32).all(|local_index| operators.next() == Some(LocalGet { local_index }));
        let (Call { function_index } | ReturnCall { function_index }) = operators.next()? else { return None };
        let is_last = operators.all(|it| matches!(it, Return | End));
        (passes_all && is_last && arity(self, function_index) == arity(self, function)).then_some(function_index)
    }

    /// Those that must run only beneath an entry.
    fn inner_functions(
        &self,
        entries: &[Entry],
        parts: &BTreeSet<u32>,
        is_dlmalloc: bool,
        state: Option<Range<u32>>,
    ) -> BTreeSet<u32> {
        let stack = self.memory_layout().stack.map(|stack| Variable::Global(stack.pointer));
        let returning = parts.iter().filter(|&&part| !is_dlmalloc && !self.never_returns(part));
        let variables: BTreeSet<_> = returning.flat_map(|&part| &self.outline(part).changed).collect();
        let is_state = |variable: &Variable| match (variable, &state) {
            (Variable::At(address), Some(state)) => state.contains(address),
            _ => variables.contains(variable) && Some(*variable) != stack,
        };
        let mut inner: BTreeSet<_> =
            self.defined_functions().filter(|&it| self.outline(it).changed.iter().any(is_state)).collect();
        // An entry that touches no memory itself leaves the work to what it calls.
        for entry in entries.iter().filter(|it| !is_dlmalloc && !self.outline(it.function).uses_memory) {
            let callees = self.outline(entry.function).callees.iter();
            let is_worker = |&&it: &&u32| self.outline(it).uses_memory && !self.never_returns(it);
            if !matches!(entry.service, Service::Allocate { is_zeroed: true, .. } | Service::Reallocate { .. }) {
                inner.extend(callees.filter(is_worker));
            }
        }
        inner
    }

    /// Gives all the functions that were found to be the allocator's.
    fn find_other_entries(
        &self,
        entries: &mut Vec<Entry>,
        mut inner: BTreeSet<u32>,
        is_dlmalloc: bool,
    ) -> Result<BTreeSet<u32>, String> {
        // Each with the function that changes the variables, from which it was reached.
        let (exported, mut waiting) = (self.export_names(), Vec::from_iter(inner.iter().map(|&it| (it, it))));
        inner.extend(entries.iter().map(|entry| entry.function));
        for distance in 0.. {
            // `free` is settled first, since calling it tells `realloc` from `memalign`.
            waiting.sort_by_key(|&(function, _)| (self.function(function).parameters.len(), function));
            let mut callers = Vec::new();
            for &(function, origin) in &waiting {
                if entries.iter().any(|entry| entry.function == function) {
                    continue;
                }
                let own_callers = &self.outline(function).callers;
                let is_public = exported.contains_key(&function) || self.referenced_functions().contains(&function);
                let is_called_from_outside = is_public || own_callers.iter().any(|it| !inner.contains(it));
                let service = (is_dlmalloc && is_called_from_outside && distance < 2)
                    .then(|| dlmalloc::service(self, function, entries, |it| inner.contains(&it)));
                match service.flatten() {
                    Some(service) => entries.push(Entry { function, service }),
                    None if is_public => {
                        let name = &self.frames_at(origin, None)[0].function;
                        return Err(format!(
                            "its allocator is also entered through `{name}`, which is not understood; an optimiser may \
                             have inlined it there"
                        ));
                    }
                    None => callers.extend(own_callers.iter().map(|&caller| (caller, origin))),
                }
            }
            callers.retain(|&(caller, _)| inner.insert(caller));
            waiting = callers;
            if waiting.is_empty() {
                break;
            }
        }
        Ok(inner)
    }
}
