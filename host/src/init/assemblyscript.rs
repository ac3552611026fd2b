//! Reads the declarations that AssemblyScript wrote.

use super::Package;
use super::declarations::{self, Declared, item_type, without_null};
use super::draft::{Export, plain_type, signature};
use super::script::{groups, regex};
use crate::guest::module::Module;
use crate::spec::Toolchain;
use std::collections::HashMap;
use wasmparser::ValType;

pub(super) fn built(module: &Module) -> bool {
    let is_abort = |import: &crate::guest::module::Import| {
        import.dotted_name() == "env.abort"
            && import.function.is_some_and(|it| module.function(it).parameters.len() == 4)
    };
    module.exports.iter().any(|export| export.name == "__rtti_base") || module.imports.iter().any(is_abort)
}

/// Whether there were declarations to read.
pub(super) fn describe(package: &mut Package) -> bool {
    package.begin(Toolchain::AssemblyScript);
    let declared = declarations::read(&package.candidates.declarations(None));
    if declared.is_empty() {
        package.draft.comment("No `.d.ts` file was found beside the guest. `--glue` names one.");
    }
    package.draft.comment(
        "Where a `ptr` is a string or an array, write its type, such as `String`, `ArrayBuffer` or `Uint8Array`.",
    );
    let mut accessors = Vec::new();
    for export in package.exports.values().filter(|export| !export.name.starts_with('_')) {
        if export.name.contains("#get:") || export.name.contains("#set:") {
            accessors.push(export.name.to_owned());
            continue;
        }
        let name = export.name.replace("#constructor", "_new").replace('#', ".");
        package.draft.function(package.module, &name, export, typed(export, &declared));
    }
    package.draft.list("The accessors of fields are left out", &accessors);
    package.list_unanswered(|import| import.dotted_name());
    !declared.is_empty()
}

fn typed(export: &Export, all: &HashMap<String, Declared>) -> Result<String, String> {
    let declared = all.get(&export.name.replace('#', ".")).ok_or("it has no declaration")?;
    let (class, member) = export.name.split_once('#').unwrap_or_default();
    let mut parameters = Vec::new();
    if !class.is_empty() {
        // A constructor allocates its object when this is null.
        let ty = if member == "constructor" { format!("option<handle<{class}>>") } else { format!("handle<{class}>") };
        parameters.push(("self".to_owned(), ty));
    }
    if parameters.len() + declared.parameters.len() != export.parameters.len() {
        return Err("its declaration has another number of parameters".to_owned());
    }
    // The comment has the AssemblyScript types, where the declaration says only `number`.
    let tags = regex(r"@param ([\w$]+) `([^`]+)`");
    let exact: HashMap<_, _> = tags.captures_iter(&declared.comment).map(|it| it.extract().1.into()).collect();
    for ((name, ty), core) in declared.parameters.iter().zip(&export.parameters[parameters.len()..]) {
        parameters.push((name.clone(), value_type(exact.get(name.as_str()).copied().unwrap_or(ty), *core)));
    }
    let result = groups(r"@returns `([^`]+)`", &declared.comment).map_or(declared.result.as_str(), |[ty]| ty);
    let result = match export.results.first() {
        Some(_) if member == "constructor" => format!("handle<{class}>"),
        Some(core) => value_type(result, *core),
        None => String::new(),
    };
    Ok(signature(&parameters, &result))
}

fn value_type(declared: &str, core: ValType) -> String {
    let ty = without_null(declared);
    let name = if ty.contains('<') { ty } else { ty.rsplit('/').next().unwrap_or_default() };
    match name {
        "i8" | "i16" | "i32" | "i64" => name.replace('i', "s"),
        "u8" | "u16" | "u32" | "u64" | "f32" | "f64" | "bool" => name.to_owned(),
        "usize" => "ptr".to_owned(),
        _ if ty == declared && (matches!(name, "String" | "ArrayBuffer") || item_type(name).is_some()) => {
            name.to_owned()
        }
        _ if ty.contains('/') && core == ValType::I32 => "ptr".to_owned(),
        _ if core.is_reference_type() => "ref".to_owned(),
        _ => plain_type(core).to_owned(),
    }
}
