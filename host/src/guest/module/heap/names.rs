//! The allocators that are known by the names of their functions.

use super::{Entry, Service};
use crate::guest::module::Module;
use wasmparser::ExternalKind;

const C_PREFIXES: [&str; 6] = ["dl", "emscripten_builtin_", "__libc_", "emmalloc_", "mi_", "_"];

/// With the language of each.
const COLLECTORS: [(&str, &str); 6] = [
    ("runtime.alloc", "TinyGo"),
    ("runtime.mallocgc", "Go"),
    ("getsp", "Go"),
    ("__new", "AssemblyScript"),
    ("__retain", "AssemblyScript"),
    ("~lib/rt/itcms/__new", "AssemblyScript"),
];

/// Each function under each name that it has.
fn named(module: &Module) -> impl Iterator<Item = (u32, &str)> {
    let own = module.defined_functions().filter_map(|function| Some((function, module.function_name(function)?)));
    own.chain(module.exports_of(ExternalKind::Func).map(|it| (module.behind_shim(it.index), it.name.as_str())))
}

pub(super) fn collected_language(module: &Module) -> Option<&'static str> {
    named(module).find_map(|(_, name)| COLLECTORS.iter().find(|(it, _)| *it == name)).map(|(_, language)| *language)
}

pub(super) fn of_c(module: &Module) -> Vec<Entry> {
    entries(module, |name, arity| {
        let name = C_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        Some(match (name, arity) {
            ("malloc" | "valloc", (1, 1)) => Service::allocate(0),
            ("calloc", (2, 1)) => Service::Allocate { size: 1, count: Some(0), is_zeroed: true },
            ("memalign" | "aligned_alloc" | "internal_memalign", (2, 1)) => Service::allocate(1),
            ("posix_memalign", (3, 1)) => Service::AllocateInto,
            ("realloc", (2, 1)) => Service::Reallocate { block: 0, old_size: None, size: 1 },
            ("free", (1, 0)) => Service::Free { block: 0, size: None },
            ("malloc_usable_size", (1, 1)) => Service::UsableSize,
            ("mallinfo" | "malloc_trim" | "malloc_stats" | "mallopt", _) => Service::Housekeeping,
            _ => return None,
        })
    })
}

/// These usually call `malloc` and `free`, and matter only where they do not.
pub(super) fn of_cpp(module: &Module) -> Vec<Entry> {
    entries(module, |name, arity| match (name.split_once('(')?, arity) {
        (("operator new" | "operator new[]", rest), (1.., 1)) if !rest.contains("void*") => Some(Service::allocate(0)),
        (("operator delete" | "operator delete[]", rest), (1.., 0)) if !rest.contains(", void*") => {
            Some(Service::Free { block: 0, size: rest.starts_with("void*, unsigned").then_some(1) })
        }
        _ => None,
    })
}

pub(super) fn of_rust(module: &Module) -> Vec<Entry> {
    entries(module, |name, arity @ (parameters, _)| {
        let last = name.rsplit("::").next()?;
        // An optimiser may have removed `self`.
        if name.contains("dlmalloc::Dlmalloc") {
            return match (last, arity) {
                ("malloc", (1 | 2, 1)) | ("memalign", (2 | 3, 1)) => Some(Service::allocate(parameters - 1)),
                ("free", (1 | 2, 0)) => Some(Service::Free { block: parameters - 1, size: None }),
                _ => None,
            };
        }
        Some(match (["__rust_", "__rdl_", "__rg_"].iter().find_map(|prefix| last.strip_prefix(prefix))?, arity) {
            ("alloc", (2, 1)) => Service::allocate(0),
            ("alloc_zeroed", (2, 1)) => Service::Allocate { size: 0, count: None, is_zeroed: true },
            ("realloc", (4, 1)) => Service::Reallocate { block: 0, old_size: Some(1), size: 3 },
            ("dealloc", (3, 0)) => Service::Free { block: 0, size: Some(1) },
            _ => return None,
        })
    })
}

/// `service` is given a name, and how many parameters and results its function has.
fn entries(module: &Module, service: impl Fn(&str, (usize, usize)) -> Option<Service>) -> Vec<Entry> {
    let entry = |(function, name)| Some(Entry { function, service: service(name, super::arity(module, function)?)? });
    named(module).filter_map(entry).collect()
}
