//! Knows dlmalloc with no names. It is the default of wasi-libc, Emscripten and Rust.

use super::{Entry, Service, arity};
use crate::guest::module::Module;
use crate::guest::module::outline::Variable;
use std::ops::Range;
use wasmparser::Operator::{self, *};

/// Its variables are one struct, which is smaller than this.
const STATE_BYTES: u32 = 512;

/// The largest small request, and the next, for an alignment of 8 and of 16.
const SMALL_LIMITS: [i32; 4] = [244, 245, 236, 237];

/// No optimiser makes it shorter.
const LEAST_BYTES: usize = 1500;

/// It begins by asking whether the size is small, has 32 bins for sizes from 256 on, and can get more memory.
pub(super) fn is_malloc(module: &Module, function: u32) -> bool {
    let has = |first: usize, wanted: &[i32]| {
        module.operators(function).take(first).any(|it| matches!(it, I32Const { value } if wanted.contains(&value)))
    };
    let gets_memory = |it| module.outline(it).sizes_memory || is_import(module, it);
    let parameters = match arity(module, function) {
        Some((count @ (1 | 2), 1)) => count,
        _ => return false,
    };
    module.function(function).body.as_ref().is_some_and(|body| body.len() >= LEAST_BYTES)
        && has(400, &SMALL_LIMITS)
        && [&[31][..], &[255, 256], &[-8, -9], &[16_777_215, 16_777_216, 16_777_204, 16_777_205]].iter().all(|it| has(usize::MAX, it))
        // Its variables are at fixed addresses, unless it is given them.
        && (parameters == 2 || module.outline(function).changed.len() >= 4)
        && module.beneath([function].into_iter()).into_iter().any(gets_memory)
}

fn is_import(module: &Module, function: u32) -> bool {
    module.function(function).body.is_none()
}

/// Where its struct is, if the code says.
pub(super) fn state(module: &Module, malloc: u32) -> Option<Range<u32>> {
    let address = |variable: &Variable| if let Variable::At(address) = variable { Some(*address) } else { None };
    let mut addresses: Vec<_> = module.outline(malloc).changed.iter().filter_map(address).collect();
    addresses.sort_unstable();
    let middle = *addresses.get(addresses.len() / 2)?;
    addresses.retain(|address| address.abs_diff(middle) < STATE_BYTES);
    Some(*addresses.first()?..addresses.last()?.saturating_add(4))
}

/// What a function does for its callers, given that it has a hand in the heap. `known` are the entries so far.
pub(super) fn service(
    module: &Module,
    function: u32,
    known: &[Entry],
    is_inner: impl Fn(u32) -> bool,
) -> Option<Service> {
    let outline = module.outline(function);
    let is_its_name = |name: &str| ["alloc", "free", "memalign"].iter().any(|word| name.contains(word));
    // Besides its own parts, it may copy memory, take a lock or abort.
    let is_helper = |&callee: &u32| {
        is_inner(callee)
            || module.outline(callee).callees.iter().any(|&it| is_inner(it))
            || module.never_returns(callee)
            || module.beneath([callee].into_iter()).len() <= 5
    };
    if outline.calls_indirectly
        || !module.function_name(function).is_none_or(is_its_name)
        || !outline.callees.iter().all(is_helper)
    {
        return None;
    }
    let called = || known.iter().filter(|entry| outline.callees.contains(&entry.function));
    let allocates = called().any(|entry| entry.service.allocates());
    let frees = called().any(|entry| matches!(entry.service, Service::Free { .. }));
    let passes_to_malloc = |parameter: usize| {
        let mut pairs = module.operators(function).zip(module.operators(function).skip(1));
        pairs.any(|pair| {
            matches!(pair, (LocalGet { local_index }, Call { function_index })
                if local_index as usize == parameter && is_malloc(module, function_index))
        })
    };
    Some(match arity(module, function)? {
        (1, 0) if !allocates && !frees && takes_a_block(module, function) => Service::Free { block: 0, size: None },
        (count @ 2..=4, 1) if allocates && frees && takes_a_block(module, function) && passes_to_malloc(count - 1) => {
            Service::Reallocate { block: 0, old_size: None, size: count - 1 }
        }
        // Rust takes the size first and C the alignment. Either hands its size to `malloc` if the alignment is small.
        (2, 1) if allocates && !frees && !outline.changed.iter().any(|it| matches!(it, Variable::At(_))) => {
            Service::allocate(usize::from(!passes_to_malloc(0)))
        }
        _ => return None,
    })
}

/// Whether it looks for a header before its first parameter, unlike a function into which the allocator was inlined.
fn takes_a_block(module: &Module, function: u32) -> bool {
    let is_unchanged = |it: &Operator| !matches!(it, LocalSet { local_index: 0 } | LocalTee { local_index: 0 });
    let operators: Vec<_> = module.operators(function).take_while(is_unchanged).collect();
    let steps_back = |operators: &[Operator]| {
        matches!(operators, [I32Const { value: 4 | 8 }, I32Sub, ..] | [I32Const { value: -4 | -8 }, I32Add, ..])
    };
    (0..operators.len()).filter(|&at| operators[at] == LocalGet { local_index: 0 }).any(|at| {
        match operators.get(at + 1) {
            // Older Rust does it in a function of its own.
            Some(&Call { function_index }) => {
                steps_back(&Vec::from_iter(module.operators(function_index).skip(1).take(2)))
            }
            _ => steps_back(&operators[at + 1..]),
        }
    })
}
