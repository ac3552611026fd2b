//! The type of a wrapper's result, from how it reads what the export gave.

use super::Enums;
use super::parameters::{list_of, sentinel};
use super::wrapper::Wrapper;
use crate::init::declarations::without_null;
use crate::init::draft::plain_type;
use crate::init::script::{groups, matches, regex};
use wasmparser::ValType;

/// Empty if there is none.
pub(super) fn read(wrapper: &Wrapper, enums: &Enums) -> Result<String, String> {
    // Both conventions then name the values `r0`, `r1` and so on.
    let text = regex(r"\bret\[(\d)\]").replace_all(&wrapper.after, "r$1");
    let mut text = regex(r"\bret\b").replace_all(&text, "r0").into_owned();
    // Old glue reads the return area where it uses it.
    let reads = regex(r"memi32\[retptr/4\+(\d)\]");
    if reads.is_match(&text) {
        text = format!("r0=getInt32Memory()[];r1=getInt32Memory()[];{}", reads.replace_all(&text, "r$1"));
    }
    let mut core = wrapper.core_results.clone();
    if wrapper.has_return_pointer() {
        let loads = regex(r"\br\d=get(?:DataViewMemory\(\)\.get)?(\w+?)(?:Memory\(\)\[|\()");
        core = loads.captures_iter(&text).map(|load| loaded_type(&load[1])).collect();
    }
    let can_fail = matches(r"throw take\w+\(r\d\)", &text);
    let count = core.len().saturating_sub(if can_fail { 2 } else { 0 });
    let text = regex(r"throw take\w+\(r\d\)").replace_all(&text, "");
    let value = match &core[..count] {
        [] if !wrapper.has_return_pointer() || can_fail => Some(String::new()),
        core => optional(wrapper, &text, core, enums),
    };
    let value = value.ok_or("the glue reads its result in a way that Proviso does not know")?;
    Ok(match (can_fail, value.as_str()) {
        (true, "") => "result<_, owned js>".to_owned(),
        (true, _) => format!("result<{value}, owned js>"),
        (false, _) => value,
    })
}

fn loaded_type(view: &str) -> ValType {
    match view {
        "Float64" => ValType::F64,
        "Float32" => ValType::F32,
        "BigInt64" => ValType::I64,
        _ => ValType::I32,
    }
}

fn optional(wrapper: &Wrapper, text: &str, core: &[ValType], enums: &Enums) -> Option<String> {
    if let Some([item]) = groups(r"get(?:Clamped)?(?:Array)?(\w+)FromWasm\(", text).filter(|_| core.len() == 2) {
        let ty = match item {
            "String" => "string".to_owned(),
            "JsValue" => "list<js>".to_owned(),
            _ if matches(r"^[UIF]\d+$", item) => list_of(&item.to_lowercase().replace('i', "s")),
            _ => return None,
        };
        let ty = if text.contains("if(r0!==0)") || text.contains("r0===0?") { format!("option<{ty}>") } else { ty };
        return Some(if matches(r"wasm\.\w+\((r0|deferred\w+|ptr\d+),", text) { format!("owned {ty}") } else { ty });
    }
    if text.contains("u32CvtShim[0]=r0;") && core.len() == 2 {
        return Some("(u32, u32)".to_owned());
    }
    if matches(r"this\.ptr=r0", text) && core.len() == 1 {
        return Some(format!("handle<{}>", wrapper.class));
    }
    if core.len() == 1 && wrapper.before.ends_with("return ") {
        return required(wrapper, "r0", core[0], enums);
    }
    let [returned] = groups(r"return ([^;]*);", text)?;
    let Some([null, inner]) = groups(r"^r0===([\w.]+)\?undefined:(.*)$", returned) else {
        return required(wrapper, returned, *core.first().filter(|_| core.len() == 1)?, enums);
    };
    match core {
        [_, value] if null == "0" => Some(format!("option<{}>", required(wrapper, inner, *value, enums)?)),
        [value] => match required(wrapper, inner, *value, enums)?.as_str() {
            "owned js" => Some("owned option<js>".to_owned()),
            handle if handle.starts_with("handle<") => Some(format!("option<{handle}>")),
            ty => Some(format!("option<{ty}, {}>", sentinel(null)?)),
        },
        _ => None,
    }
}

fn required(wrapper: &Wrapper, returned: &str, core: ValType, enums: &Enums) -> Option<String> {
    if let Some([class]) = groups(r"^([\w$]+)\.__wrap\(r\d\)$", returned) {
        // A bundler gives a class a second name for use inside itself.
        let is_own = class.strip_prefix('_') == Some(&wrapper.class);
        return Some(format!("handle<{}>", if is_own { &wrapper.class } else { class }));
    }
    if let Some([name]) = groups(r"^__wbindgen_enum_([\w$]+)\[r\d\]$", returned) {
        return Some(name.to_owned());
    }
    let declared = without_null(&wrapper.declared.result);
    let ty = match regex(r"\br\d\b").replace(returned, "r").as_ref() {
        "r" | "r>>>0" if enums.contains_key(declared) => declared,
        "takeObject(r)" | "takeFromExternrefTable(r)" => "owned js",
        "r!==0" => "bool",
        "r>>>0" => "u32",
        "BigInt.asUintN(64,r)" => "u64",
        "String.fromCodePoint(r)" => "char",
        "r" => plain_type(core),
        _ => return None,
    };
    Some(ty.to_owned())
}
