//! Gathers the names that expressions see: a spec's predicates and state, and the guest's exports.

use crate::abi::{Layout, TypeScope, ValueType};
use crate::catalog::SDK_MARKER;
use crate::diagnostic::{Diagnostic, Diagnostics, Text};
use crate::expr::check::{Callee, GuestNames, Predicate, SpecNames};
use crate::expr::syntax::{Parser, compact, is_identifier, parse_expression};
use crate::expr::{IntType, Type, Value};
use crate::guest::Guest;
use crate::guest::component::spellings;
use crate::ids::CalleeId;
use crate::spec::Document;
use indexmap::IndexMap;
use std::collections::HashMap;
use std::sync::Arc;
use wasmparser::ExternalKind;

/// Everything but the functions.
pub(super) fn guest_names(guest: &Guest) -> GuestNames {
    let module = match guest {
        Guest::Module(module) => module,
        Guest::Component(component) => {
            let mut names = GuestNames { is_known: true, is_component: true, ..GuestNames::default() };
            for full_name in component.imported_resources.iter().map(|resource| resource.full_name()) {
                for spelling in spellings(&full_name) {
                    names.resources.entry(spelling).or_default().push(full_name.as_str().into());
                }
            }
            return names;
        }
    };
    let global = |index: u32| ValueType::of_core(module.globals[index as usize]).ty();
    let globals = module.exports_of(ExternalKind::Global).filter(|export| !export.name.starts_with(SDK_MARKER));
    GuestNames {
        is_known: true,
        globals: globals.map(|export| (export.name.clone(), global(export.index))).collect(),
        tables: module.exports_of(ExternalKind::Table).map(|export| (export.name.clone(), ())).collect(),
        tags: module.exports_of(ExternalKind::Tag).map(|export| export.name.as_str().into()).collect(),
        has_memory: module.address_type.is_some(),
        ..GuestNames::default()
    }
}

/// With no layout, the signature was unreadable, and any call is taken on trust.
pub(super) fn callee(index: CalleeId, layout: Option<&Layout>, is_pure: bool, is_exported: bool) -> Arc<Callee> {
    let (parameters, result) =
        layout.map_or((Vec::new(), Type::Unknown), |layout| (layout.parameters.clone(), layout.call_type()));
    Arc::new(Callee { index, parameters, result, is_pure, is_exported })
}

/// The names of each document, and the types of all their state. Embedded documents of one name
/// share their predicates, since a guest's source emits one document for each function.
pub(super) fn spec_names(
    documents: &[&Document],
    types: &TypeScope,
    errors: &mut Diagnostics,
) -> (Vec<Arc<SpecNames>>, Vec<Type>) {
    let has_allocator = documents.iter().any(|document| document.alloc.is_some());
    let mut groups: IndexMap<_, SpecNames> = IndexMap::new();
    let mut definitions = HashMap::new();
    let mut state = Vec::new();
    let mut group_of = Vec::new();
    for (position, document) in documents.iter().enumerate() {
        let entry = groups.entry((&document.name, (!document.is_embedded).then_some(position)));
        let group = entry.index();
        group_of.push(group);
        let folder = document.folder().map(Arc::from);
        let names = entry.or_insert_with(|| SpecNames {
            name: document.name.clone(),
            folder,
            has_allocator,
            is_bundled: document.is_bundled,
            ..SpecNames::default()
        });
        for (key, ty) in &document.state {
            if !is_identifier(&key.value) || matches!(key.value.as_str(), "it" | "ret") {
                errors.push(Diagnostic::at(&key.place, format!("`{}` cannot be the name of a variable", key.value)));
            }
            let ty = errors.keep(variable_type(types, ty)).unwrap_or(Type::Unknown);
            names.state.insert(key.value.clone(), (state.len(), ty.clone()));
            state.push(ty);
        }
        for (key, body) in &document.predicates {
            let Some((name, parameters)) = errors.keep(parse_whole(key, predicate_heading)) else { continue };
            let definition = (parameters.clone(), &body.value);
            if *definitions.entry((group, name.clone())).or_insert(definition.clone()) != definition
                || names.state.contains_key(&name)
            {
                errors.push(Diagnostic::at(&key.place, format!("`{name}` is defined twice")));
            }
            let (text, body) = (format!("{} = {}", compact(key), compact(body)), errors.keep(parse_expression(body)));
            names.predicates.insert(name, Arc::new(Predicate { parameters, text, body, is_used: false.into() }));
        }
    }
    let groups: Vec<_> = groups.into_values().map(Arc::new).collect();
    (group_of.into_iter().map(|group| groups[group].clone()).collect(), state)
}

/// What `--invoke` sees: the names of every spec, an earlier one hiding a later.
pub(super) fn merged(all: &[Arc<SpecNames>]) -> SpecNames {
    let mut merged = all.first().map(|first| (**first).clone()).unwrap_or_default();
    for names in all.iter().filter(|names| !names.is_bundled) {
        for (name, predicate) in &names.predicates {
            merged.predicates.entry(name.clone()).or_insert_with(|| predicate.clone());
        }
        for (name, variable) in &names.state {
            merged.state.entry(name.clone()).or_insert_with(|| variable.clone());
        }
    }
    // With no spec, the steps are the user's own, and so is the folder that they are typed in.
    merged.folder.get_or_insert_with(|| std::path::Path::new("").into());
    merged
}

fn parse_whole<T>(text: &Arc<Text>, rule: impl Fn(&mut Parser) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let mut parser = Parser::new(text);
    let parsed = rule(&mut parser)?;
    parser.expect_end("nothing more")?;
    Ok(parsed)
}

/// `name` or `name(a, b)`.
fn predicate_heading(parser: &mut Parser) -> Result<(String, Option<Vec<String>>), Diagnostic> {
    let name = parser.name("a predicate's name")?.text;
    if !parser.eat("(") {
        return Ok((name, None));
    }
    let mut parameters = Vec::new();
    for parameter in parser.separated(")", |parser| parser.name("a parameter's name"))? {
        if parameters.contains(&parameter.text) {
            return Err(Diagnostic::at(&parameter.span, format!("two parameters are named `{}`", parameter.text)));
        }
        parameters.push(parameter.text);
    }
    Ok((name, Some(parameters)))
}

fn variable_type(types: &TypeScope, text: &Arc<Text>) -> Result<Type, Diagnostic> {
    let ty = parse_whole(text, |parser| state_type(types, parser))?;
    if matches!(Value::zero(&ty), Value::Nothing) {
        let error =
            Diagnostic::at(&text.place, format!("a variable of the type `{}` has no value to start with", text.value));
        return Err(error.help(format!("write `option<{}>`, which starts as `null`", text.value)));
    }
    Ok(ty)
}

fn state_type(types: &TypeScope, parser: &mut Parser) -> Result<Type, Diagnostic> {
    let inner = |parser: &mut Parser| parser.nested(|parser| state_type(types, parser));
    let start = parser.next_span();
    let ty = match start.as_str() {
        "list" | "option" | "map" => {
            parser.name("a type").and_then(|_| parser.expect("<")).and_then(|()| inner(parser))?
        }
        // Nothing would keep such a variable within its range.
        narrow if IntType::named(narrow).is_some() || narrow == "f32" || narrow == "f64" => {
            let error = Diagnostic::at(&start, format!("unknown type `{narrow}` for a variable"));
            return Err(error.help(if narrow.starts_with('f') { "write `double`" } else { "write `int`" }));
        }
        _ => return types.variable_type(parser),
    };
    let ty = match start.as_str() {
        "list" => Type::list(ty),
        "option" if matches!(ty, Type::Option(_)) => ty,
        "option" => Type::Option(ty.into()),
        _ if ty.is_key() => Type::map(ty, parser.expect(",").and_then(|()| inner(parser))?),
        _ => {
            let message = "a key must be an int, a bool, a string, bytes or a handle";
            return Err(Diagnostic::at(&parser.since(&start), message));
        }
    };
    parser.close_angle().map(|()| ty)
}
