//! Reads the glue that wasm-bindgen wrote.

mod imports;
mod parameters;
mod result;
mod wrapper;

use super::draft::key;
use super::script::{Script, groups, regex, walk};
use super::starter::string;
use super::{Package, declarations};
use crate::expr::syntax::spell;
use crate::guest::module::Module;
use crate::spec::Toolchain;
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use tree_sitter::Node;
use wasmparser::ExternalKind;

/// Each enum's constants, with their numbers.
type Enums = IndexMap<String, Vec<(String, String)>>;

pub(super) fn built(module: &Module) -> bool {
    let imports = module.imports.iter().map(|import| &import.name);
    let mut names = imports.chain(module.exports.iter().map(|export| &export.name));
    names.any(|name| name.starts_with("__wbindgen_") || name.starts_with("__wbg_"))
}

/// Whether there was glue to read.
pub(super) fn describe(package: &mut Package) -> Result<bool> {
    package.begin(Toolchain::WasmBindgen);
    let exports = &package.exports;
    // A package may hold the glue of an earlier build too, whose imports have other hashes.
    let hashed = package.module.imports.iter().map(|import| &import.name).filter(|name| name.starts_with("__wbg_"));
    let hashed: Vec<_> = hashed.take(50).collect();
    let found = package.candidates.find(
        |text| (text.contains("wasm.") || text.contains("wasm$")) && hashed.iter().all(|name| text.contains(*name)),
        |script| Some(wrapper::find_all(script, exports)).filter(|wrappers| !wrappers.is_empty()),
    )?;
    let Some((script, mut wrappers)) = found else {
        package.draft.comment("No glue was found beside the guest, so these are wasm types. `--glue` names the file.");
        raw_exports(package, &HashSet::new(), "its glue was not found");
        package.list_unanswered(|import| import.name.clone());
        return Ok(false);
    };
    let declared = declarations::read(&package.candidates.declarations(Some(&script.path)));
    wrappers.iter_mut().for_each(|wrapper| wrapper.add_declaration(&declared));
    let enums = enums(&script);
    let signatures: Vec<_> = wrappers.iter().map(|wrapper| wrapper.signature(&enums)).collect();
    if signatures.iter().flatten().any(|it| it.split(" -> ").next().is_some_and(has_plain_integer)) {
        package.draft.comment(
            "The glue does not give the sign or the width of an integer parameter, so each is `s32` or `s64` here. \
             Narrow those that you know.",
        );
    }
    if signatures.iter().flatten().any(|it| it.contains(&format!("{}: owned js", parameters::TAG))) {
        package.draft.comment(
            "A mutable slice is followed by a tag, which can be any value. After the call, `written_back(TAG)` gives \
             the slice's bytes.",
        );
    }
    memory(package, &script);
    js_values(package, &script);

    types(package, &enums, &signatures);

    let (mut described, mut names) = (HashSet::new(), HashSet::new());
    for (wrapper, signature) in wrappers.iter().zip(signatures) {
        let export = own_export(package, wrapper);
        if !described.insert(export.name) {
            package.draft.comment(&format!("`{}` is also the export `{}`.", wrapper.name, export.name));
            continue;
        }
        let name = if names.insert(&wrapper.name) { &wrapper.name } else { export.name };
        package.draft.function(package.module, name, &export, signature);
    }
    raw_exports(package, &described, "the glue has no function for it");
    imports::describe(package, &script);
    package.list_unanswered(|import| import.name.clone());
    Ok(true)
}

/// Where the linker merged equal functions, the glue calls them all by one name. Each still has an export of its own.
fn own_export<'a>(package: &Package<'a>, wrapper: &wrapper::Wrapper) -> super::Export<'a> {
    let (called, class) = (package.exports[wrapper.export.as_str()], wrapper.class.to_lowercase());
    let member = wrapper.name.split_once('.').map_or("new", |(_, member)| member);
    let names = [
        wrapper.name.clone(),
        format!("{class}_{member}"),
        format!("__wbg_{class}_{member}"),
        format!("__wbg_get_{class}_{member}"),
        format!("__wbg_set_{class}_{}", member.trim_start_matches("set_")),
    ];
    let mut namesakes = names.iter().filter_map(|name| package.exports.get(name.as_str()));
    namesakes.find(|export| export.function == called.function).copied().unwrap_or(called)
}

fn has_plain_integer(parameters: &str) -> bool {
    super::script::matches(r"(: |option<)s(32|64)\b", parameters)
}

/// Whether an export is there for the glue's own use.
fn is_internal(export: &str) -> bool {
    let prefixes = ["__wbindgen", "__externref", "__wasm_bindgen", "wasm_bindgen_", "_dyn_", "closure", "__abort_"];
    prefixes.iter().any(|prefix| export.starts_with(prefix))
}

fn raw_exports(package: &mut Package, described: &HashSet<&str>, why: &str) {
    let mut unused = Vec::new();
    for export in package.exports.values().filter(|it| !is_internal(it.name) && !described.contains(it.name)) {
        let carried = package.plan.callees.iter().find(|callee| callee.export.as_deref() == Some(export.name));
        if carried.is_some_and(|callee| !callee.contracts.is_empty()) {
            package.draft.comment(&format!("The guest carries a contract for `{}`.", export.name));
        } else if described.is_empty() {
            package.draft.function(package.module, export.name, export, Err(why.to_owned()));
        } else {
            unused.push(export.name.to_owned());
        }
    }
    package.draft.list("These exports are left out, because the glue has no public function for them", &unused);
}

/// An optimised build numbers these exports, so each is known by how the glue uses it.
fn helper<'a>(package: &Package<'a>, script: &Script, name: &str, usage: &'static str) -> Option<super::Export<'a>> {
    let used = || groups(usage, &script.source).and_then(|[name]| package.exports.get(name));
    package.exports.get(name).or_else(used).copied()
}

fn memory(package: &mut Package, script: &Script) {
    let alloc = helper(package, script, "__wbindgen_malloc", r"ToWasm\d*\([\w$]+,\s*wasm[$\d]*\.(\w+)");
    let free_usage = r"wasm[$\d]*\.(__wbindgen_export\w*)\((?:r0|ret\[0\]|deferred\w+|ptr\d+|arg\d+),";
    let free = helper(package, script, "__wbindgen_free", free_usage);
    let stack = helper(package, script, "__wbindgen_add_to_stack_pointer", r"retptr = wasm[$\d]*\.(\w+)\(-");
    if alloc.is_none() && free.is_none() && stack.is_none() {
        return;
    }
    let mut lines = vec!["[memory]".to_owned()];
    let all = [
        ("alloc", alloc, &["size", "align"][..]),
        ("free", free, &["ptr", "size", "align"]),
        ("stack", stack, &["-size"]),
    ];
    for (key, export, arguments) in all {
        if let Some(export) = export {
            let arguments = arguments[..export.parameters.len().min(arguments.len())].join(", ");
            lines.push(format!("{key} = {}", string(&format!("{}({arguments})", spell(export.name)))));
        }
    }
    package.draft.line("");
    package.draft.attempt("[memory]", lines.join("\n"), String::new());
}

fn js_values(package: &mut Package, script: &Script) {
    let mut lines = Vec::new();
    if let Some([size]) = groups(r"heap[$\d]* = new Array\((\d{1,6})\)", &script.source) {
        lines.push(format!("undefined = {size}"));
    }
    let table = groups(r"const table = wasm[$\d]*\.(\w+);\s*const offset = table\.grow", &script.source);
    let is_exported = |name: &str| package.module.exports_of(ExternalKind::Table).any(|it| it.name == name);
    if let Some([table]) = table.filter(|[name]| is_exported(name)) {
        lines = vec![format!("table = {}", string(table))];
        let alloc = helper(package, script, "__externref_table_alloc", r"const idx = wasm[$\d]*\.(\w+)\(\)");
        let free = helper(package, script, "__externref_table_dealloc", r"wasm[$\d]*\.(\w+)\(idx\);\s*return value");
        lines.extend(alloc.map(|export| format!("alloc = {}", string(export.name))));
        lines.extend(free.map(|export| format!("free = {}", string(export.name))));
    }
    if !lines.is_empty() {
        package.draft.line("");
        package.draft.attempt("[js]", format!("[js]\n{}", lines.join("\n")), String::new());
    }
}

/// Declares the enums that the signatures use.
fn types(package: &mut Package, enums: &Enums, signatures: &[Result<String, String>]) {
    let word = regex(r"[\w$]+");
    let words: HashSet<_> =
        signatures.iter().flatten().flat_map(|it| word.find_iter(it)).map(|it| it.as_str()).collect();
    let used: Vec<_> = enums.iter().filter(|(name, _)| words.contains(name.as_str())).collect();
    let mut uses = HashMap::<&str, usize>::new();
    used.iter().flat_map(|(_, constants)| *constants).for_each(|(name, _)| *uses.entry(name).or_default() += 1);
    if !used.is_empty() {
        package.draft.line("\n[types]");
    }
    for (name, constants) in used {
        // All enums' constants share one namespace.
        let is_shared = constants.iter().any(|(constant, _)| uses[constant.as_str()] > 1);
        let prefix = if is_shared { format!("{name}_") } else { String::new() };
        let constants =
            constants.iter().map(|(own, number)| format!("{} = {number}", spell(&format!("{prefix}{own}"))));
        let line = |ty: &str| format!("{} = {}", key(name), string(ty));
        package.draft.attempt(
            name,
            line(&format!("enum {{ {} }}", constants.collect::<Vec<_>>().join(", "))),
            line("s32"),
        );
    }
}

fn enums(script: &Script) -> Enums {
    let mut enums = Enums::new();
    walk(script.root(), |node| {
        let Some((name, value)) = script.binding(node) else { return true };
        if let Some(name) = name.strip_prefix("__wbindgen_enum_") {
            let cases = super::script::parts(value).into_iter().filter_map(|case| script.name(case));
            enums
                .insert(name.to_owned(), cases.enumerate().map(|(n, case)| (case.to_owned(), n.to_string())).collect());
        } else if script.text(value).starts_with("Object.freeze(") {
            let (text, case) = (script.compact(value), regex(r"[{,]([A-Za-z_$][\w$]*):(-?\d+)"));
            enums.insert(
                name.to_owned(),
                case.captures_iter(&text).map(|it| (it[1].to_owned(), it[2].to_owned())).collect(),
            );
        } else {
            return true;
        }
        false
    });
    enums.retain(|_, cases| !cases.is_empty());
    enums
}

/// A function's compact text, without what differs between versions and bundlers in the names of helpers.
fn compact(script: &Script, node: Node) -> String {
    let text = script.compact(node);
    let text = regex(r"(Wasm|Table|Memory)\d+\(").replace_all(&text, "$1(");
    regex(r"\bwasm\$?\d+\.").replace_all(&text, "wasm.").replace(".__wbg_ptr", ".ptr")
}
