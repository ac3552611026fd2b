//! The specs that a `toolchain` stands for, and which of their parts a guest gets.
//!
//! Each file here is a series of specs. One begins at a line `#when A B`, and applies if all of those hold: `f/2` says
//! that the guest exports `f` with two parameters, `f` that it exports it at all, and `!f` that it does not.

use super::select::{Subject, Written};
use super::signature;
use crate::abi::TypeScope;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::guest::Guest;
use crate::guest::module::Module;
use crate::spec::{Contract, Document, Section, Toolchain};
use std::sync::Arc;
use wasmparser::ExternalKind;
use wildmatch::WildMatch;

fn source(toolchain: Toolchain) -> &'static str {
    match toolchain {
        Toolchain::WasmBindgen => include_str!("wasm-bindgen.toml"),
        Toolchain::Emscripten => include_str!("emscripten.toml"),
        Toolchain::AssemblyScript => include_str!("assemblyscript.toml"),
    }
}

/// The parts that apply to this guest, of the toolchain that the specs name. With no guest, it is taken to export all.
pub(super) fn documents(guest: Option<&Guest>, specs: &[Arc<Document>], errors: &mut Diagnostics) -> Vec<Document> {
    let mut named = specs.iter().filter_map(|spec| spec.toolchain.as_ref());
    let Some((toolchain, place)) = named.next() else { return Vec::new() };
    if let Some((_, other)) = named.find(|(other, _)| other != toolchain) {
        errors.push(Diagnostic::at(other, format!("this toolchain differs from the one at {place}")));
    }
    let module = match guest {
        Some(Guest::Module(module)) if module.address_type == Some(wasmparser::ValType::I32) => Some(&**module),
        None => None,
        _ => {
            errors.push(Diagnostic::at(place, "`toolchain` is for a core module with a 32-bit memory"));
            return Vec::new();
        }
    };
    let mut parts: Vec<(bool, String)> = Vec::new();
    for (number, line) in source(*toolchain).lines().enumerate() {
        if let Some(conditions) = line.strip_prefix("#when") {
            let applies = conditions.split_whitespace().all(|condition| holds(condition, module, specs));
            // Empty lines keep each place where it is in the file.
            parts.push((applies, "\n".repeat(number)));
        }
        if let Some((_, text)) = parts.last_mut() {
            text.extend([line, "\n"]);
        }
    }
    parts.iter().filter(|(applies, _)| *applies).map(|(_, text)| Document::bundled(*toolchain, text)).collect()
}

fn holds(condition: &str, module: Option<&Module>, specs: &[Arc<Document>]) -> bool {
    if let Some(opposite) = condition.strip_prefix('!') {
        return !holds(opposite, module, specs);
    }
    let Some(module) = module else { return true };
    let (name, arity) = condition.split_once('/').unwrap_or((condition, ""));
    // An alias gives a minified export its real name.
    let mut contracts = specs.iter().flat_map(|spec| &spec.contracts);
    let aliased = contracts.find(|it| it.section == Section::Functions && it.name.value == name);
    let name = aliased.and_then(|it| it.alias_of.as_ref()).map_or(name, |real| &real.value);
    module.exports.iter().any(|export| {
        let has_arity = || arity == module.function(export.index).parameters.len().to_string();
        export.name == name && (arity.is_empty() || (export.kind == ExternalKind::Func && has_arity()))
    })
}

/// Gives an import that the specs do not answer the first bundled stub that has its name and its type.
pub(super) fn answer<'a>(module: &Module, types: &TypeScope, subject: &mut Subject<'a>, bundled: &[Written<'a>]) {
    if subject.winners.iter().any(|won| won.contract.stub.is_some()) || subject.name.starts_with("wasi_") {
        return;
    }
    let Some(import) = module.imports.iter().find(|import| import.function == Some(subject.function)) else { return };
    let alias = subject.shown.strip_prefix("env.").filter(|_| subject.shown != subject.name);
    let own = comparable(alias.unwrap_or(&import.name));
    let fits = |contract: &Contract| match &contract.signature {
        Some(text) => signature::fits(module, types, text, subject.function),
        None => module.function(subject.function).results.is_empty(),
    };
    let found = bundled.iter().find(|Written { contract, .. }| {
        let name = contract.alias_of.as_ref().unwrap_or(&contract.name);
        WildMatch::new(&comparable(&name.value)).matches(&own) && fits(contract)
    });
    subject.winners.extend(found);
    subject.matches.extend(found);
}

/// A name without what differs between versions: its underscores, and the prefix and hash that wasm-bindgen adds.
fn comparable(name: &str) -> String {
    let hashed = name.strip_prefix("__wbg_").and_then(|rest| rest.rsplit_once('_'));
    hashed.map_or(name, |(name, _)| name).replace('_', "")
}
