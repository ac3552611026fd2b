//! The functions and methods of the glue that each call one export.

use super::{Enums, compact, is_internal, parameters, result};
use crate::init::declarations::Declared;
use crate::init::draft::{Export, signature};
use crate::init::script::{Named, Script, arguments, regex, walk};
use indexmap::IndexMap;
use std::collections::HashMap;
use tree_sitter::Node;
use wasmparser::ValType;

pub(super) struct Wrapper {
    /// `name`, `Class` for a constructor, or `Class.name`. A setter is `Class.set_name`.
    pub name: String,
    /// As the declarations name it.
    declared_name: String,
    pub class: String,
    pub export: String,
    pub core_parameters: Vec<ValType>,
    pub core_results: Vec<ValType>,
    /// Its text, in three parts.
    pub before: String,
    pub arguments: Vec<String>,
    pub after: String,
    pub declared: Declared,
}

pub(super) fn find_all(script: &Script, exports: &IndexMap<&str, Export>) -> Vec<Wrapper> {
    let mut wrappers = Vec::new();
    let mut comment = "";
    // A class's name, and where it ends.
    let mut class = ("", 0);
    walk(script.root(), |node| {
        if node.kind() == "comment" {
            comment = script.text(node);
        } else if node.kind() == "class_declaration" {
            class = (script.field_name(node, "name").unwrap_or_default(), node.end_byte());
            comment = "";
        } else if let Some((name, _)) = script.binding(node).filter(|(_, value)| value.kind() == "class") {
            class = (name, node.end_byte());
        } else if let Some(named) = script.named_function(node) {
            let class = if node.start_byte() < class.1 { class.0 } else { "" };
            wrappers.extend(read(script, named, class, std::mem::take(&mut comment), exports));
            return false;
        }
        true
    });
    wrappers
}

fn read(
    script: &Script,
    Named { name, function }: Named,
    class: &str,
    comment: &str,
    exports: &IndexMap<&str, Export>,
) -> Option<Wrapper> {
    if name.starts_with("__wb") || is_internal(name) {
        return None;
    }
    let body = compact(script, function.child_by_field_name("body")?);
    let calls = regex(r"\bwasm(?:\.([\w$]+)|\['([^']+)'\])\(");
    let (call, export) = calls.captures_iter(&body).find_map(|call| {
        let export = exports.get(call.get(1).or(call.get(2))?.as_str()).filter(|it| !is_internal(it.name))?;
        Some((call.get(0)?.range(), export))
    })?;
    let (passed, after) = arguments(&body[call.end..]);
    let declared_name = if class.is_empty() { name.to_owned() } else { format!("{class}.{name}") };
    Some(Wrapper {
        name: match name {
            "constructor" if !class.is_empty() => class.to_owned(),
            _ if is_setter(function) => format!("{class}.set_{name}"),
            _ => declared_name.clone(),
        },
        declared_name,
        class: class.to_owned(),
        export: export.name.to_owned(),
        core_parameters: export.parameters.to_vec(),
        core_results: export.results.to_vec(),
        before: body[..call.start].to_owned(),
        arguments: passed.into_iter().map(str::to_owned).collect(),
        after: after.to_owned(),
        declared: Declared::of_comment(comment),
    })
}

fn is_setter(function: Node) -> bool {
    function.children(&mut function.walk()).any(|child| child.kind() == "set")
}

impl Wrapper {
    /// Adds the types that its comment left out.
    pub(super) fn add_declaration(&mut self, all: &HashMap<String, Declared>) {
        let Some(declared) = all.get(&self.declared_name) else { return };
        self.declared.parameters.extend(declared.parameters.iter().cloned());
        // A property's type is that of its setter's parameter.
        self.declared.parameters.push(("arg0".to_owned(), declared.result.clone()));
        if self.declared.result.is_empty() {
            self.declared.result.clone_from(&declared.result);
        }
    }

    /// The error says what could not be worked out.
    pub(super) fn signature(&self, enums: &Enums) -> Result<String, String> {
        if self.arguments.len() != self.core_parameters.len() {
            return Err("the glue passes it another number of arguments".to_owned());
        }
        Ok(signature(&parameters::read(self, enums)?, &result::read(self, enums)?))
    }

    pub(super) fn has_return_pointer(&self) -> bool {
        // Old glue returns through a fixed address.
        self.arguments.first().is_some_and(|first| first == "retptr" || first == "8")
    }
}
