//! Stubs for the imports whose bodies in the glue are among those of `bodies.toml`.

use super::compact;
use crate::guest::module::Function;
use crate::init::Package;
use crate::init::draft::{plain_type, signature};
use crate::init::script::{Script, groups, matches, regex, walk};
use crate::init::starter::string;
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::LazyLock;
use wasmparser::ValType;

#[derive(Deserialize)]
struct Known {
    bodies: Vec<String>,
    stub: String,
    /// What an i32 result is, if not a `u32`.
    gives: Option<String>,
}

static KNOWN: LazyLock<HashMap<String, Known>> =
    LazyLock::new(|| toml::from_str(include_str!("bodies.toml")).expect("the table of bodies is valid"));

pub(super) fn describe(package: &mut Package, script: &Script) {
    let imports = package.unanswered("toolchain = \"wasm-bindgen\"\n[memory]\nalloc = \"0\"");
    let mut bodies: HashMap<_, _> = imports.iter().map(|import| (import.name.as_str(), None)).collect();
    walk(script.root(), |node| {
        let named = script.named_function(node).map(|named| (named.name, named.function));
        if let Some((name, function)) = named.or_else(|| script.binding(node))
            && let Some(body @ None) = bodies.get_mut(name)
            && script.text(function).contains('{')
        {
            *body = Some(compact(script, function));
            return false;
        }
        true
    });
    let mut has_heading = false;
    for import in imports {
        let (Some(function), Some(text)) = (import.function, &bodies[import.name.as_str()]) else { continue };
        let Some((signature, stub)) = recognise(text, package.module.function(function)) else { continue };
        if !std::mem::replace(&mut has_heading, true) {
            package.draft.line("\n[imports]");
        }
        // A bare name would be ambiguous where the guest exports it too.
        let qualify = |call: &regex::Captures| match package.exports.contains_key(&call[2]) {
            true => format!("{}std.{}(", &call[1], &call[2]),
            false => call[0].to_owned(),
        };
        let stub = regex(r"(^|[^.\w])(\w+)\(").replace_all(&stub, qualify);
        let (name, signature, stub) = (string(&import.dotted_name()), string(&signature), string(&stub));
        let line = format!("{name} = {{ signature = {signature}, stub = {stub} }}");
        package.draft.attempt(&import.name, line, String::new());
    }
}

/// A signature and a stub.
fn recognise(text: &str, function: &Function) -> Option<(String, String)> {
    let (body, frees) = statements(text)?;
    let (action, ending) = match groups(r"^ret=([^;]*);(.*)$", &body) {
        Some([action, ending]) => (action, ending),
        None => (body.trim_end_matches(';'), ""),
    };
    let has_return_pointer = matches(r"\barg0\b", ending);
    let (action, parameters) = name_parameters(action, function, usize::from(has_return_pointer), frees)?;
    let known = KNOWN.values().find(|known| known.bodies.contains(&action));
    let result = match (ending, function.results.as_slice()) {
        ("", []) => "",
        ("return addHeapObject(ret);", _) => "owned js",
        ("return isLikeNone(ret)?0:addHeapObject(ret);" | "return isLikeNone(ret)?0:addToExternrefTable(ret);", _) => {
            "owned option<js>"
        }
        ("return isLikeNone(ret)?0xFFFFFF:ret?1:0;", _) => "option<bool, 0xFFFFFF>",
        ("return ret;", [ValType::I32]) => known.map_or("s32", |it| it.gives.as_deref().unwrap_or("u32")),
        ("return ret;", [core]) => plain_type(*core),
        _ if matches(r"^ptr\d+=passStringToWasm\(ret,", ending) => "owned string",
        _ if matches(r"^ptr\d+=isLikeNone\(ret\)\?0:passStringToWasm\(ret,", ending) => "owned option<string>",
        _ => return None,
    };
    let stub = known.map(|known| known.stub.clone()).or_else(|| property_stub(&action, result))?;
    Some((signature(&parameters, result), stub))
}

/// The stub of an import that reads or sets one property of a plain object.
fn property_stub(action: &str, result: &str) -> Option<String> {
    let [name, assigned] = groups(r"^js1\.(\w+)(?:=((?:js|text|n)2))?$", action)?;
    // An object or a `Map` inherits these.
    if matches!(name, "size" | "constructor" | "toString" | "valueOf" | "hasOwnProperty" | "__proto__") {
        return None;
    }
    let value = format!("__js_get(js1, '{name}')");
    Some(match result {
        "" if !assigned.is_empty() => format!("js1 = __js_with(js1, '{name}', {assigned})"),
        "" => return None,
        "s32" => format!("let own = {value}; return own == null ? 0 : s32(int(own))"),
        "f32" | "f64" => format!("return double({value})"),
        _ => format!("return {value}"),
    })
}

/// What a function does, without its handling of errors and its temporary variables, and whether it frees a buffer.
fn statements(text: &str) -> Option<(String, bool)> {
    let [mut body] = groups(r"^[^{]*\{(.*)\}\)?$", text)?;
    let wrappers = [
        r"^return (?:handleError|logError)\(function\([\w,]*\)\{(.*)\},arguments\);$",
        r"^try\{(.*)\}catch\(e\)\{(?:handleError|logError)\(e\);\}$",
    ];
    for wrapper in wrappers {
        body = groups(wrapper, body).map_or(body, |[inner]| inner);
    }
    let free = regex(r"wasm\.__wbindgen_(?:free|export\w*)\((?:arg\d+|deferred\w+),[^;]*;");
    let frees = free.is_match(body);
    let mut body = free.replace_all(body, "").replace(").slice();", ");");
    let noise = [
        (r"deferred\d+_\d+(=arg\d+)?;", ""),
        (r"^try\{(.*)\}finally\{\}$", "$1"),
        (r"^result;try\{result=([^;]*);\}catch(\(\w+\))?\{result=false;\}ret=result;", "ret=$1;"),
        (r"\)instanceof", ") instanceof"),
        (r"\?16777215:", "?0xFFFFFF:"),
        (r"getClampedArrayU8", "getArrayU8"),
        (r"_assert(Boolean|Num)\(ret\);", ""),
        (r"typeof\(((?:getObject\(\w+\))|\w+)\)", "typeof $1"),
    ];
    for (pattern, replacement) in noise {
        body = regex(pattern).replace_all(&body, replacement).into_owned();
    }
    if let Some([name, value, rest]) = groups(r"^(val|obj|v\d*)=([^;]{1,60});(.*)$", &body) {
        let substitute = |word: &regex::Captures| if &word[0] == name { value } else { &word[0] }.to_owned();
        body = regex(r"\w+").replace_all(rest, substitute).into_owned();
    }
    Some((body, frees))
}

/// Puts a name such as `text1` or `js2` in place of each use of a parameter, and gives each name's type.
fn name_parameters(
    action: &str,
    function: &Function,
    first: usize,
    frees: bool,
) -> Option<(String, Vec<(String, String)>)> {
    let (mut action, mut parameters, mut at) = (action.to_owned(), Vec::new(), first);
    // No known body has more, and `arg1` must not be taken for the start of `arg10`.
    let core = Some(&function.parameters).filter(|core| core.len() <= 10)?;
    while let Some(&core) = core.get(at) {
        let (own, pair) = (format!("arg{at}"), format!("arg{at},arg{}", at + 1));
        let uses = [
            (format!("getStringFromWasm({pair})"), "text", if frees { "owned string" } else { "string" }, 2),
            (format!("getArrayU8FromWasm({pair})"), "bytes", if frees { "owned bytes" } else { "bytes" }, 2),
            (format!("getObject({own})"), "js", "js", 1),
            (format!("takeObject({own})"), "js", "owned js", 1),
            (format!("BigInt.asUintN(64,{own})"), "n", "u64", 1),
            (format!("{own}>>>0"), "n", "u32", 1),
            (own, if core.is_reference_type() { "js" } else { "n" }, plain_type(core), 1),
        ];
        let (written, kind, ty, width) = uses.into_iter().find(|(written, ..)| action.contains(written))?;
        let name = format!("{kind}{}", parameters.len() + 1);
        action = action.replace(&written, &name);
        parameters.push((name, ty.to_owned()));
        at += width;
    }
    Some((action, parameters))
}
