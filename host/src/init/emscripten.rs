//! Reads the glue that emscripten wrote: the real names of minified exports and imports, and the types of `cwrap`.

use super::Package;
use super::draft::{Export, plain_type, signature};
use super::script::{Script, groups, matches, parts, walk};
use super::starter::string;
use crate::guest::module::{Import, Module};
use crate::plan::infer_signature;
use crate::spec::Toolchain;
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use tree_sitter::Node;
use wasmparser::ValType;

const CONSTRUCTORS: &str = "__wasm_call_ctors";

/// Imports whose names a minifier removed, each with a pattern that only its body has.
const BODIES: [(&str, &str); 10] = [
    ("emscripten_memcpy_big", r"^[^{]*[{>][\w$]+\.copyWithin\(([\w$]+,){2}[\w$]+\+[\w$]+\);?\}?$"),
    ("emscripten_resize_heap", r"\+100663296|'OOM'"),
    ("__assert_fail", r"Assertion failed: .*unknown filename"),
    ("abort", r"^(function ?[\w$]*\(\)\{|\(\)=>\{?)[\w$]+\((''|'native code called abort\(\)')?\);?\}?$"),
    ("emscripten_date_now", r"^(function ?[\w$]*\(\)\{return |\(\)=>)Date\.now\(\);?\}?$"),
    ("emscripten_get_now", r"^(function ?[\w$]*\(\)\{return |\(\)=>)performance\.now\(\);?\}?$"),
    ("emscripten_get_heap_max", r"^(function ?[\w$]*\(\)\{return |\(\)=>)2147483648;?\}?$"),
    ("fd_write", r"0===?[\w$]+\|\|10===?[\w$]+|[\w$]+===?0\|\|[\w$]+===?10"),
    ("fd_close", r"^(function ?[\w$]*\([\w$]*\)\{return |\(?[\w$]*\)?=>)52;?\}?$"),
    ("fd_seek", r"^(function ?[\w$]*\([\w$,]*\)\{return |\([\w$,]*\)=>)70;?\}?$"),
];

/// What the glue calls things, by their names in the guest.
#[derive(Default)]
struct Names {
    exports: HashMap<String, String>,
    imports: HashMap<String, String>,
    /// By a function's real name: the types that `cwrap` or `ccall` gives its result and then its parameters.
    wrapped: HashMap<String, Vec<String>>,
    has_assumed_constructors: bool,
    has_read_bodies: bool,
}

fn shows_its_toolchain(module: &Module) -> bool {
    let imports = module.imports.iter().map(|import| &import.name);
    let mut names = imports.chain(module.exports.iter().map(|export| &export.name));
    names.any(|name| matches(r"^_*(emscripten_|embind_)|^stackAlloc$", name))
}

fn is_minified(module: &Module) -> bool {
    module.exports.iter().any(|export| export.name.len() <= 2) && !module.exports.iter().any(|it| it.name == "memory")
}

/// `None` if emscripten did not build the guest, or else whether there was glue to read.
pub(super) fn describe(package: &mut Package) -> Result<Option<bool>> {
    let (module, exports) = (package.module, &package.exports);
    if !shows_its_toolchain(module) && !is_minified(module) {
        return Ok(None);
    }
    let is_likely = |text: &str| matches(r"onRuntimeInitialized|wasmBinary|instantiateWasm|wasmImports", text);
    let found = package.candidates.find(is_likely, |script| names(script, module, exports))?;
    if found.is_none() && !shows_its_toolchain(module) {
        return Ok(None);
    }
    let has_glue = found.is_some();
    let names = found.map(|(_, names)| names).unwrap_or_default();
    package.begin(Toolchain::Emscripten);
    package.draft.comment(
        "The glue has no C types, so a number below may be an address. Write `bytes`, `cstr` or `*T` where it is one.",
    );
    if names.has_assumed_constructors {
        package
            .draft
            .comment(&format!("`{CONSTRUCTORS}` is known only by its place as the first export, and its type."));
    }
    let real = |export: &Export| match names.exports.get(export.name) {
        Some(name) => Some(name.clone()),
        None if is_minified(module) && export.name.len() <= 2 => None,
        None => Some(export.name.to_owned()),
    };
    let named: IndexMap<_, _> = package.exports.values().filter_map(|it| Some((real(it)?, *it))).collect();
    memory(package, &named);
    for (name, export) in &named {
        if name == CONSTRUCTORS && export.name != name {
            package.draft.line(format!("\n[functions.{name}]\nexport = {}", string(export.name)));
        } else if !is_internal(name) {
            let typed = names.wrapped.get(name).and_then(|types| wrapped_signature(types, export));
            let signature = typed.unwrap_or_else(|| infer_signature(module, export.function).to_string());
            package.draft.function(module, name, export, Ok(signature));
        }
    }
    let unnamed: Vec<_> = package.exports.values().filter(|it| real(it).is_none()).map(|it| it.name.into()).collect();
    package.draft.list("The real names of these exports were not found", &unnamed);

    let real = |import: &Import| names.imports.get(&import.name).filter(|name| **name != import.name);
    let mut seen = HashSet::new();
    for import in module.imports.iter().filter(|import| import.function.is_some()) {
        let Some(name) = real(import).filter(|name| import.name.len() <= 2 && seen.insert(*name)) else { continue };
        if seen.len() == 1 {
            package.draft.line("");
            if names.has_read_bodies {
                package.draft.comment("Where the glue has no name for an import, it is known by what its body does.");
            }
            package.draft.line("[imports]");
        }
        let line = format!("{}.import = {}", string(&format!("env.{name}")), string(&import.dotted_name()));
        package.draft.attempt(name, line, String::new());
    }
    package.list_unanswered(|import| real(import).map_or(import.dotted_name(), |name| format!("env.{name}")));
    if module.imports.iter().any(|import| real(import).unwrap_or(&import.name).contains("embind_register")) {
        package.draft.line("");
        package.draft.comment(
            "The guest uses embind, which registers its API as the guest starts, so no export stands for it. Write a \
             procedure for each function that you need.",
        );
    }
    Ok(Some(has_glue))
}

fn is_internal(name: &str) -> bool {
    matches(r"^(__|_?emscripten_|dynCall_|stack(Save|Restore|Alloc)$|setThrew$|_initialize$)", name)
}

fn memory(package: &mut Package, named: &IndexMap<String, Export>) {
    let find = |pattern: &'static str, parameters: usize, results: usize| {
        let fits = |export: &Export| export.parameters.len() == parameters && export.results.len() == results;
        let mut found: Vec<_> = named.iter().filter(|(name, it)| matches(pattern, name) && fits(it)).collect();
        found.sort_by_key(|(name, _)| name.len());
        found.first().map(|(name, _)| name.as_str())
    };
    let malloc = find(r"^\w*malloc$", 1, 1).map(|name| (name, "size"));
    let Some((alloc, arguments)) = malloc.or(find(r"^\w*realloc$", 2, 1).map(|name| (name, "0, size"))) else {
        return package.draft.comment("No allocator is exported under a usual name, so there is no `[memory]`.");
    };
    let mut text = format!("[memory]\nalloc = \"{alloc}({arguments})\"");
    let free = alloc.replace("malloc", "free").replace("realloc", "free");
    if named.get(&free).is_some_and(|export| export.parameters.len() == 1) {
        text += &format!("\nfree = \"{free}(ptr)\"");
    }
    package.draft.line("");
    if alloc != "malloc" {
        package.draft.comment(&format!("`{alloc}` is taken for the allocator because of its name."));
    }
    package.draft.attempt("[memory]", text, String::new());
}

fn wrapped_signature(types: &[String], export: &Export) -> Option<String> {
    let (result, parameters) = types.split_first().filter(|(_, rest)| rest.len() == export.parameters.len())?;
    let ty = |written: &str, core: ValType| match (written, core) {
        // `cwrap` passes null as 0, and reads 0 as the empty string.
        ("string", ValType::I32) => "option<cstr>",
        ("boolean", ValType::I32) => "bool",
        _ => plain_type(core),
    };
    let typed = parameters.iter().zip(export.parameters).map(|(written, core)| ty(written, *core).to_owned());
    let parameters: Vec<_> = typed.enumerate().map(|(position, ty)| (format!("arg{position}"), ty)).collect();
    Some(signature(&parameters, export.results.first().map_or("", |core| ty(result, *core))))
}

/// `None` if the script is not this guest's glue.
fn names(script: &Script, module: &Module, exports: &IndexMap<&str, Export>) -> Option<Names> {
    let wanted: HashSet<_> = module.imports.iter().filter(|it| it.function.is_some()).map(|it| &*it.name).collect();
    let mut names = Names::default();
    let (mut table, mut functions) = (None, HashMap::new());
    walk(script.root(), |node| {
        if let Some(named) = script.named_function(node).filter(|_| node.kind() != "pair") {
            // A minifier uses one name in many scopes, and then none of them is known to be the one.
            functions.entry(named.name).and_modify(|it| *it = None).or_insert(Some(named.function));
        }
        match node.kind() {
            "object" if table.is_none() && !wanted.is_empty() => table = import_table(script, node, &wanted),
            "call_expression" => names.wrapped.extend(wrapped(script, node)),
            _ => {
                if let Some((export, name)) = exported(script, node).filter(|(it, _)| exports.contains_key(it)) {
                    names.exports.entry(export.to_owned()).or_insert(name.to_owned());
                }
            }
        }
        true
    });
    if table.is_none() && (names.exports.is_empty() || !wanted.is_empty()) {
        return None;
    }
    for (import, value) in table.unwrap_or_default() {
        let name = script.name(value).unwrap_or_default();
        let real = name.strip_prefix('_').filter(|name| name.len() > 2).or_else(|| {
            let body = script.compact(functions.get(name).copied().flatten().unwrap_or(value));
            let known = BODIES.iter().find(|(_, pattern)| matches(pattern, &body)).map(|(name, _)| *name);
            names.has_read_bodies |= known.is_some();
            known.or(Some(name).filter(|name| name.len() > 3))
        });
        names.imports.extend(real.map(|real| (import.to_owned(), real.to_owned())));
    }
    // The linker puts it first, and minified glue may call it without naming it.
    let first = exports.values().next().filter(|it| it.parameters.is_empty() && it.results.is_empty());
    if let Some(first) = first.filter(|it| it.name.len() <= 2 && !names.exports.contains_key(it.name))
        && !names.exports.values().any(|name| name == CONSTRUCTORS)
    {
        names.exports.insert(first.name.to_owned(), CONSTRUCTORS.to_owned());
        names.has_assumed_constructors = true;
    }
    Some(names)
}

/// The entries of an object that has one for each imported function.
fn import_table<'a>(script: &'a Script, object: Node<'a>, wanted: &HashSet<&str>) -> Option<Vec<(&'a str, Node<'a>)>> {
    let entry = |node: Node<'a>| match node.kind() {
        "method_definition" => Some((script.field_name(node, "name")?, node)),
        "shorthand_property_identifier" => Some((script.text(node), node)),
        _ => script.binding(node),
    };
    let mut entries: Vec<_> = parts(object).into_iter().filter_map(entry).collect();
    // A memory and a table may be there too.
    let has_few_others = entries.len() <= wanted.len() + 2 || wanted.iter().any(|name| name.len() > 2);
    entries.retain(|(name, value)| wanted.contains(name) && !matches!(value.kind(), "number" | "string" | "object"));
    (entries.len() == wanted.len() && has_few_others).then_some(entries)
}

/// An export's name in the guest and its real one, from `_f = exports.a`, or from `Module._f = g = exports.a`.
fn exported<'a>(script: &'a Script, node: Node<'a>) -> Option<(&'a str, &'a str)> {
    let (name, mut value) = script.binding(node)?;
    let name = name.strip_prefix('_').filter(|name| name.len() > 1)?;
    for _ in 0..3 {
        value = script.binding(value).map_or(value, |(_, inner)| inner);
    }
    match value.kind() {
        "member_expression" | "subscript_expression" => Some((script.name(value)?, name)),
        "call_expression" => {
            groups(r#"^createExportWrapper\(["']([\w$]+)["']"#, script.text(value)).map(|[export]| (export, name))
        }
        _ => None,
    }
}

/// The name and the types in `cwrap("name", "string", ["number"])`, under whatever name `cwrap` goes.
fn wrapped(script: &Script, call: Node) -> Option<(String, Vec<String>)> {
    let [name, result, parameters, ..] = parts(call.child_by_field_name("arguments")?)[..] else { return None };
    let name = script.name(name).filter(|_| name.kind() == "string")?;
    let written = script.compact(parameters);
    let parameters: Vec<_> = match groups(r"^'([a-z ]+)'\.split\(' '\)$", &written) {
        Some([words]) => words.split(' ').collect(),
        None => groups(r"^\[(.*)\]$", &written).map(|[items]| items)?.split_terminator(',').collect(),
    };
    let types = std::iter::once(script.name(result).unwrap_or("null")).chain(parameters);
    let types: Vec<_> = types.map(|ty| ty.trim_matches('\'').to_owned()).collect();
    let is_known = |ty: &String| matches(r"^(|number|string|boolean|array|null|pointer|bigint)$", ty);
    types.iter().all(is_known).then(|| (name.to_owned(), types))
}
