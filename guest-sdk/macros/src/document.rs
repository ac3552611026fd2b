//! A contract as the TOML of a `proviso.spec` section.
//!
//! Each value has a line of its own, which ends in a comment with its place in the Rust source. An error that the host
//! shows with its line therefore leads back there.

use proc_macro2::Span;
use toml_writer::{ToTomlKey, ToTomlValue};

use crate::contract::{Contract, Entry, Value};

/// The document of one export. It ends inside the function's table, so that a signature can follow.
pub fn function(contract: &Contract, export: &str, span: Span) -> String {
    let mut toml = header(contract);
    // As a table's name, these characters would make a pattern.
    let alias = export.replace(['*', '?'], "_");
    toml += &line(format!("[functions.{}]", alias.to_toml_key()), span);
    if alias != export {
        toml += &line(format!("export = {}", export.to_toml_value()), span);
    }
    for entry in &contract.0.0 {
        if !matches!(entry.key.value().as_str(), "name" | "predicates" | "export") {
            toml += &lines("", entry);
        }
    }
    toml
}

/// The predicates as a document of their own, ended, or nothing. Every function of a group repeats it, and the host
/// counts identical documents once.
pub fn predicates(contract: &Contract) -> String {
    let definitions: String = contract.entries("predicates").iter().map(|entry| lines("", entry)).collect();
    if definitions.is_empty() { definitions } else { format!("{}[predicates]\n{definitions}\0", header(contract)) }
}

/// The text, and the comment that ends its line.
pub fn line(text: impl AsRef<str>, span: Span) -> String {
    let span = span.unwrap();
    format!("{} # {}:{}:{}\n", text.as_ref(), span.file().replace(char::is_control, "?"), span.line(), span.column())
}

fn header(contract: &Contract) -> String {
    contract.get("name").map(|name| lines("", name)).unwrap_or_default()
}

fn lines(prefix: &str, entry: &Entry) -> String {
    let key = format!("{prefix}{}", entry.key.value().to_toml_key());
    match &entry.value {
        Value::Text(text) => line(format!("{key} = {}", text.value().to_toml_value()), text.span()),
        Value::Flag(flag) => line(format!("{key} = {}", flag.value), flag.span),
        Value::List(items) => {
            let items = items.iter().map(|item| line(format!("  {},", item.value().to_toml_value()), item.span()));
            line(format!("{key} = ["), entry.key.span()) + &items.collect::<String>() + "]\n"
        }
        // Not the same as an absent key: an empty `raises` allows no trap.
        Value::Table(table) if table.0.is_empty() => line(format!("{key} = {{}}"), entry.key.span()),
        Value::Table(table) => table.0.iter().map(|inner| lines(&format!("{key}."), inner)).collect(),
    }
}
