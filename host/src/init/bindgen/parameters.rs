//! The types of a wrapper's parameters, from how it passes each one.

use super::Enums;
use super::wrapper::Wrapper;
use crate::init::declarations::{item_type, without_null};
use crate::init::draft::plain_type;
use crate::init::script::{groups, matches};
use wasmparser::ValType;

/// Ends the name of the parameter that stands for the array behind a mutable slice.
pub(super) const TAG: &str = "_tag";

struct Parameter<'a> {
    name: &'a str,
    ty: String,
    /// `owned`, `inout` or nothing, with its space.
    mode: &'static str,
    /// How many arguments it takes up.
    width: usize,
}

/// Each name with its type.
pub(super) fn read(wrapper: &Wrapper, enums: &Enums) -> Result<Vec<(String, String)>, String> {
    let mut all: Vec<(String, String)> = Vec::new();
    let mut at = usize::from(wrapper.has_return_pointer());
    while let Some(argument) = wrapper.arguments.get(at) {
        if let Some(name) = split_integer(wrapper, argument) {
            all.extend(["low", "high"].map(|half| (format!("{name}_{half}"), "u32".to_owned())));
            at += 2;
            continue;
        }
        let Some(Parameter { name, ty, mode, width }) = optional(wrapper, at, enums) else {
            return Err(format!("the glue passes `{argument}` in a way that Proviso does not know"));
        };
        let name = match name {
            "this" => "self",
            "arg0" if wrapper.name.contains(".set_") => "value",
            name => name,
        };
        match all.last() {
            // The guest copies a mutable slice back into the array that follows it.
            Some((last, _)) if last == name => all.push((format!("{name}{TAG}"), "owned js".to_owned())),
            _ => all.push((name.to_owned(), format!("{mode}{ty}"))),
        }
        at += width;
    }
    Ok(all)
}

/// Old glue passes a 64-bit integer as two halves.
fn split_integer<'a>(wrapper: &'a Wrapper, argument: &str) -> Option<&'a str> {
    let (earlier, _) = wrapper.before.split_once(&format!("{argument}=u32CvtShim[0];"))?;
    groups(r"int64CvtShim\[0\]=([\w$]+);$", earlier).map(|[name]| name)
}

/// What was last assigned to a variable before the call, or else the expression itself.
fn value<'a>(wrapper: &'a Wrapper, expression: &'a str) -> &'a str {
    let mut statements = wrapper.before.rsplit([';', '{', '}']);
    statements.find_map(|statement| statement.strip_prefix(expression)?.strip_prefix('=')).unwrap_or(expression)
}

fn optional<'a>(wrapper: &'a Wrapper, at: usize, enums: &Enums) -> Option<Parameter<'a>> {
    let argument = &wrapper.arguments[at];
    let passed = value(wrapper, argument);
    let has_flag = matches(r"^!isLikeNone\([\w$]+\)$", passed);
    let (at, passed) = if has_flag { (at + 1, value(wrapper, wrapper.arguments.get(at + 1)?)) } else { (at, passed) };
    let Some([null, inner]) = groups(r"^isLikeNone\([\w$]+\)\?([\w.()]+):(.*)$", passed) else {
        let parameter = required(wrapper, passed, wrapper.core_parameters[at], enums).filter(|_| !has_flag)?;
        let starts_null = wrapper.before.contains(&format!("{argument}=0;if(!isLikeNone("));
        return Some(if starts_null {
            Parameter { ty: format!("option<{}>", parameter.ty), ..parameter }
        } else {
            parameter
        });
    };
    let parameter = required(wrapper, value(wrapper, inner), wrapper.core_parameters[at], enums)?;
    let is_address = matches(r"^(string|bytes|list<|handle<|js)", &parameter.ty);
    let ty = match has_flag || (is_address && null == "0") {
        true => format!("option<{}>", parameter.ty),
        false => format!("option<{}, {}>", parameter.ty, sentinel(null)?),
    };
    Some(Parameter { ty, width: parameter.width + usize::from(has_flag), ..parameter })
}

/// The number that stands for null.
pub(super) fn sentinel(written: &str) -> Option<&str> {
    match written {
        "Number.MAX_SAFE_INTEGER" => Some("9007199254740991"),
        _ if matches(r"^(0x[0-9a-fA-F]+|\d+)$", written) => Some(written),
        _ => None,
    }
}

fn required<'a>(wrapper: &'a Wrapper, passed: &'a str, core: ValType, enums: &Enums) -> Option<Parameter<'a>> {
    let declared = |name: &str| without_null(wrapper.declared.parameter(name).unwrap_or_default());
    let one = |name, ty: &str, mode| Some(Parameter { name, ty: ty.to_owned(), mode, width: 1 });
    if let Some([kind, name]) = groups(r"^pass(String|Array\w+)ToWasm\(([\w$]+)", passed) {
        let ty = buffer_type(kind, declared(name))?;
        // Old glue keeps a borrowed buffer, copies it back if it is mutable, and frees it.
        let own = wrapper.arguments.iter().find(|argument| value(wrapper, argument).ends_with(passed))?;
        let mode = match wrapper.after.split_once("finally{") {
            Some((_, end)) if end.contains(&format!("{name}.set(")) => "inout ",
            Some((_, end)) if end.contains(&format!("({own},")) => "",
            _ => "owned ",
        };
        return Some(Parameter { name, ty, mode, width: 2 });
    }
    if let Some([how, name]) = groups(r"^(addHeapObject|addToExternrefTable|addBorrowedObject)\(([\w$]+)\)$", passed) {
        return one(name, "js", if how == "addBorrowedObject" { "" } else { "owned " });
    }
    if let Some([name, field]) = groups(r"^([\w$]+)\.(ptr|__destroy_into_raw\(\))$", passed) {
        let asserted = wrapper.before.split_once(&format!("_assertClass({name},"));
        let class = if name == "this" { &wrapper.class } else { asserted?.1.split(')').next()? };
        let is_taken = field != "ptr" || wrapper.before.contains(&format!("{name}.ptr=0;"));
        return one(name, &format!("handle<{class}>"), if is_taken { "owned " } else { "" });
    }
    if passed == "0" && wrapper.name.ends_with(".free") {
        // The glue always passes 0, and so does a step that leaves it out.
        return one("allow_delayed", "option<u32, 0>", "");
    }
    if let Some([ty, name]) = groups(r"^\(*__wbindgen_enum_([\w$]+)\.indexOf\(([\w$]+)\)", passed) {
        return one(name, ty, "");
    }
    let conversions = [
        (r"^([\w$]+)\.codePointAt\(0\)$", "char"),
        (r"^([\w$]+)\?1:0$", "bool"),
        (r"^\(?([\w$]+)\)?>>>0$", "u32"),
        (r"^\(?([\w$]+)\)?>>0$", "s32"),
        (r"^Math\.fround\(([\w$]+)\)$", "f32"),
    ];
    for (pattern, ty) in conversions {
        if let Some([name]) = groups(pattern, passed) {
            return one(name, ty, "");
        }
    }
    let [name] = groups(r"^([A-Za-z_$][\w$]*)$", passed).filter(|[name]| *name != "WASM_VECTOR_LEN")?;
    match declared(name) {
        "boolean" if core == ValType::I32 => one(name, "bool", ""),
        ty if enums.contains_key(ty) && core == ValType::I32 => one(name, ty, ""),
        _ => one(name, plain_type(core), ""),
    }
}

/// The helper's name gives the size of an item, and only the declared type gives its sign.
fn buffer_type(helper: &str, declared: &str) -> Option<String> {
    let item = match helper {
        "String" => return Some("string".to_owned()),
        "ArrayJsValue" => "js",
        "Array8" => item_type(declared).unwrap_or("u8"),
        "Array16" => item_type(declared).unwrap_or("u16"),
        "Array32" => item_type(declared).unwrap_or("u32"),
        "Array64" => item_type(declared).unwrap_or("u64"),
        "ArrayF32" => "f32",
        "ArrayF64" => "f64",
        _ => return None,
    };
    Some(list_of(item))
}

pub(super) fn list_of(item: &str) -> String {
    if item == "u8" { "bytes".to_owned() } else { format!("list<{item}>") }
}
