//! The types that a `.d.ts` file or a documentation comment gives to functions.

use super::script::{Script, parts, regex, walk};
use std::collections::HashMap;
use tree_sitter::Node;

/// Types are as TypeScript writes them.
#[derive(Clone, Default)]
pub(super) struct Declared {
    pub parameters: Vec<(String, String)>,
    pub result: String,
    /// The comment above it.
    pub comment: String,
}

impl Declared {
    /// From the `@param {T} name` and `@returns {T}` of a comment.
    pub(super) fn of_comment(comment: &str) -> Declared {
        let tags = regex(r"@param \{(.*)\} \[?([\w$]+)");
        let parameters = tags.captures_iter(comment).map(|it| (it[2].to_owned(), it[1].to_owned())).collect();
        let result = regex(r"@returns \{(.*)\}").captures(comment).map(|it| it[1].to_owned()).unwrap_or_default();
        Declared { parameters, result, comment: comment.to_owned() }
    }

    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(own, _)| own == name).map(|(_, ty)| ty.as_str())
    }
}

/// By `name` or `Class.name`. A property is a function with no parameters, and a constructor is `Class.constructor`.
pub(super) fn read(scripts: &[Script]) -> HashMap<String, Declared> {
    let mut all = HashMap::new();
    for script in scripts {
        let mut comment = "";
        walk(script.root(), |node| {
            let name = script.field_name(node, "name").unwrap_or_default();
            match node.kind() {
                "comment" => comment = script.text(node),
                "function_signature" => {
                    all.entry(name.to_owned()).or_insert(declared(script, node, std::mem::take(&mut comment)));
                }
                "class_declaration" => {
                    for member in node.child_by_field_name("body").map(parts).unwrap_or_default() {
                        let own = script.field_name(member, "name").unwrap_or_default();
                        all.entry(format!("{name}.{own}")).or_insert(declared(script, member, ""));
                    }
                }
                _ => return true,
            }
            false
        });
    }
    all
}

fn declared(script: &Script, node: Node, comment: &str) -> Declared {
    let annotation = |node: Node, field: &str| {
        Some(script.text(node.child_by_field_name(field)?).trim_start_matches(':').trim().to_owned())
    };
    let mut parameters = Vec::new();
    for parameter in node.child_by_field_name("parameters").map(parts).unwrap_or_default() {
        let name = script.field_name(parameter, "pattern").unwrap_or_default();
        parameters.push((name.to_owned(), annotation(parameter, "type").unwrap_or_default()));
    }
    let result = annotation(node, "return_type").or_else(|| annotation(node, "type")).unwrap_or_default();
    Declared { parameters, result, comment: comment.to_owned() }
}

/// `T` for `T | null | undefined`.
pub(super) fn without_null(ty: &str) -> &str {
    let mut cases = ty.split('|').map(str::trim).filter(|case| !matches!(*case, "null" | "undefined"));
    match (cases.next(), cases.next()) {
        (Some(only), None) => only,
        _ => ty,
    }
}

/// The type of a typed array's items.
pub(super) fn item_type(array: &str) -> Option<&'static str> {
    Some(match array {
        "Uint8Array" | "Uint8ClampedArray" => "u8",
        "Int8Array" => "s8",
        "Uint16Array" => "u16",
        "Int16Array" => "s16",
        "Uint32Array" => "u32",
        "Int32Array" => "s32",
        "BigUint64Array" | "Uint64Array" => "u64",
        "BigInt64Array" | "Int64Array" => "s64",
        "Float32Array" => "f32",
        "Float64Array" => "f64",
        _ => return None,
    })
}
