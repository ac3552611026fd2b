//! A linker does not hand out the functions that it defines. To put a contract around one, a small
//! component is made that imports the function and exports it again, so that the host can call it.
//!
//! A lifted export and a lowered import pass parameters alike, so its code only hands them on.

use crate::abi::{ComponentFunction, Resource, Wit};
use indexmap::{IndexMap, IndexSet};
use std::fmt::Write;
use std::sync::Arc;

/// The name of its one exported function.
pub(crate) const FORWARDED_EXPORT: &str = "call";

/// Past these the canonical ABI passes values through memory.
const FLAT_PARAMETERS: usize = 16;
const FLAT_RESULTS: usize = 1;

/// A bump allocator, emptied after each call.
const HEAP: &str = r#"(core module $heap
  (memory (export "memory") 1)
  (global $top (mut i32) (i32.const 8))
  (func (export "reset") (global.set $top (i32.const 8)))
  (func (export "realloc") (param $old i32) (param $old_size i32) (param $align i32) (param $size i32) (result i32)
    (local $new i32) (local $end i64)
    (local.set $new (i32.and (i32.add (global.get $top) (i32.const 7)) (i32.const -8)))
    (local.set $end (i64.add (i64.extend_i32_u (local.get $new)) (i64.extend_i32_u (local.get $size))))
    (if (i64.ge_u (i64.shr_u (local.get $end) (i64.const 16)) (i64.extend_i32_u (memory.size)))
      (then (if (i32.lt_s (memory.grow (i32.add (i32.shr_u (local.get $size) (i32.const 16)) (i32.const 1))) (i32.const 0))
        (then unreachable))))
    (global.set $top (i32.wrap_i64 (local.get $end)))
    (memory.copy (local.get $new) (local.get $old)
      (select (local.get $old_size) (local.get $size) (i32.lt_u (local.get $old_size) (local.get $size))))
    (local.get $new)))
(core instance $heap (instantiate $heap))
(alias core export $heap "memory" (core memory $memory))
(alias core export $heap "realloc" (core func $realloc))
"#;

fn flatten(ty: &Wit) -> Vec<&'static str> {
    let alternatives = |payloads: Vec<&Wit>| {
        let mut joined = vec!["i32"];
        for (position, core) in payloads.into_iter().flat_map(|payload| (1..).zip(flatten(payload))) {
            match joined.get_mut(position) {
                None => joined.push(core),
                Some(same) if *same == core => {}
                Some(other) => *other = if other.ends_with("32") && core.ends_with("32") { "i32" } else { "i64" },
            }
        }
        joined
    };
    match ty {
        Wit::Int(int) if int.bits == 64 => vec!["i64"],
        Wit::F32 => vec!["f32"],
        Wit::F64 => vec!["f64"],
        Wit::String | Wit::List(_) => vec!["i32"; 2],
        Wit::Record(_) | Wit::Tuple(_) => ty.parts().into_iter().flat_map(flatten).collect(),
        Wit::Variant(_) | Wit::Result(_) | Wit::Option(_) => alternatives(ty.parts()),
        _ => vec!["i32"],
    }
}

/// The resource that a parameter lends, where the forwarder can find it: alone, or as the items of a list.
fn lent(ty: &Wit) -> Option<&Arc<Resource>> {
    match if let Wit::List(item) = ty { item } else { ty } {
        Wit::Handle { resource, is_owned: false } => Some(resource),
        _ => None,
    }
}

/// Why no forwarder can be made for an import, if none can.
pub(crate) fn forwarding_obstacle(function: &ComponentFunction) -> Option<&'static str> {
    let is_borrow = |ty: &Wit| matches!(ty, Wit::Handle { is_owned: false, .. });
    let spills = function.parameters.iter().flat_map(|(_, ty)| flatten(ty)).count() > FLAT_PARAMETERS;
    if function.is_async || function.types().any(|ty| ty.any(&|ty| matches!(ty, Wit::Opaque(_)))) {
        Some("it is async, or passes a stream or a future")
    } else if function.types().any(|ty| ty.any(&is_borrow) && (spills || lent(ty).is_none())) {
        Some("it borrows a handle inside another value")
    } else if function.path.len() > 1 {
        Some("it is in a nested instance")
    } else {
        None
    }
}

/// The types that must have names to be imported: `$r0`... for resources and `$t0`... for the rest.
#[derive(Default)]
struct Named {
    resources: IndexSet<Arc<Resource>>,
    /// Their definitions, each after those that it uses.
    types: IndexSet<String>,
}

impl Named {
    fn text(&mut self, ty: &Wit) -> String {
        let labels = |names: &[Arc<str>]| names.iter().map(|name| format!(" {name:?}")).collect::<String>();
        let definition = match ty {
            Wit::List(item) => return format!("(list {})", self.text(item)),
            Wit::Option(inner) => return format!("(option {})", self.text(inner)),
            Wit::Tuple(parts) => {
                return format!("(tuple {})", parts.iter().map(|part| self.text(part) + " ").collect::<String>());
            }
            Wit::Result(cases) => {
                let [ok, error] = [0, 1].map(|case| cases[case].1.as_ref().map(|payload| self.text(payload)));
                return format!(
                    "(result {} {})",
                    ok.unwrap_or_default(),
                    error.map(|error| format!("(error {error})")).unwrap_or_default()
                );
            }
            Wit::Handle { resource, is_owned } => {
                return format!(
                    "({} $r{})",
                    if *is_owned { "own" } else { "borrow" },
                    self.resources.insert_full(resource.clone()).0
                );
            }
            Wit::Record(fields) => format!(
                "(record {})",
                fields.iter().map(|(name, ty)| format!("(field {name:?} {})", self.text(ty))).collect::<String>()
            ),
            Wit::Variant(cases) => {
                let case = |(name, payload): &(_, Option<Wit>)| {
                    format!("(case {name:?} {})", payload.as_ref().map(|ty| self.text(ty)).unwrap_or_default())
                };
                format!("(variant {})", cases.iter().map(case).collect::<String>())
            }
            Wit::Enum(cases) => format!("(enum{})", labels(cases)),
            Wit::Flags(names) => format!("(flags{})", labels(names)),
            primitive => return primitive.to_string(),
        };
        format!("$t{}", self.types.insert_full(definition).0)
    }
}

/// The forwarder, as text.
pub(crate) fn forwarder(function: &ComponentFunction) -> String {
    let mut named = Named::default();
    let mut ty: String =
        function.parameters.iter().map(|(name, ty)| format!("(param {name:?} {})", named.text(ty))).collect();
    ty.extend(function.result.iter().map(|result| format!("(result {})", named.text(result))));
    let options = "(memory $memory) (realloc $realloc)";
    let mut text = format!(
        "(component\n{}{HEAP}(core func $import (canon lower (func $import) {options}))\n",
        imports(function, &named, &ty)
    );
    let mut drops = String::new();
    for index in 0..named.resources.len() {
        _ = writeln!(text, "(core func $drop{index} (canon resource.drop $r{index}))");
        _ = write!(drops, "(export \"drop{index}\" (func $drop{index}))");
    }
    _ = write!(
        text,
        "{}(core instance $main (instantiate $main (with \"heap\" (instance $heap))
           (with \"host\" (instance (export \"import\" (func $import)) {drops}))))
         (func (export {FORWARDED_EXPORT:?}) {ty} (canon lift (core func $main \"call\") {options} (post-return (core func $main \"after\")))))",
        core_module(function, &named)
    );
    text
}

fn imports(function: &ComponentFunction, named: &Named, ty: &str) -> String {
    let declare_types = |keyword: &str| -> String {
        let declare = |(index, definition)| {
            format!(
                "(type $defined{index} {definition}) ({keyword} \"forwarded-t{index}\" (type $t{index} (eq $defined{index})))\n"
            )
        };
        named.types.iter().enumerate().map(declare).collect()
    };
    let mut interfaces: IndexMap<&str, Vec<(usize, &str)>> = IndexMap::new();
    let mut text = String::new();
    for (index, resource) in named.resources.iter().enumerate() {
        match &resource.interface {
            Some(interface) => interfaces.entry(interface).or_default().push((index, &resource.name)),
            None => _ = writeln!(text, "(import {:?} (type $r{index} (sub resource)))", resource.name),
        }
    }
    let own_resources = function.path.first().and_then(|own| interfaces.shift_remove(own.as_str())).unwrap_or_default();
    let mut import = |instance: &str, interface: &str, resources: &[(usize, &str)], rest: &str| {
        let declared: String = resources
            .iter()
            .map(|(index, name)| format!("(export {name:?} (type $r{index} (sub resource)))"))
            .collect();
        _ = writeln!(text, "(import {interface:?} (instance {instance} {declared}\n{rest}))");
        resources
            .iter()
            .for_each(|(index, name)| _ = writeln!(text, "(alias export {instance} {name:?} (type $r{index}))"));
    };
    for (position, (interface, resources)) in interfaces.iter().enumerate() {
        import(&format!("$other{position}"), interface, resources, "");
    }
    let Some(own_interface) = function.path.first() else {
        return format!("{text}{}(import {:?} (func $import {ty}))\n", declare_types("import"), function.name);
    };
    import(
        "$own",
        own_interface,
        &own_resources,
        &format!("{}(export {:?} (func {ty}))", declare_types("export"), function.name),
    );
    (0..named.types.len())
        .for_each(|index| _ = writeln!(text, "(alias export $own \"forwarded-t{index}\" (type $t{index}))"));
    text + &format!("(alias export $own {:?} (func $import))\n", function.name)
}

fn core_module(function: &ComponentFunction, named: &Named) -> String {
    let (mut parameters, mut drops) = (Vec::new(), String::new());
    for (_, ty) in &function.parameters {
        // A callee must drop what it was lent before it returns.
        if let Some(index) = lent(ty).and_then(|resource| named.resources.get_index_of(resource)) {
            let (first, length) = (parameters.len(), parameters.len() + 1);
            drops += &match ty {
                Wit::List(_) => format!(
                    "(loop $next (if (local.get {length}) (then
                       (call $drop{index} (i32.load (local.get {first})))
                       (local.set {first} (i32.add (local.get {first}) (i32.const 4)))
                       (local.set {length} (i32.sub (local.get {length}) (i32.const 1)))
                       (br $next))))"
                ),
                _ => format!("(call $drop{index} (local.get {first}))"),
            };
        }
        parameters.extend(flatten(ty));
    }
    if parameters.len() > FLAT_PARAMETERS {
        parameters = vec!["i32"];
    }
    let arguments: String = (0..parameters.len()).map(|index| format!("(local.get {index})")).collect();
    let (parameters, results) = (parameters.join(" "), function.result.as_ref().map(flatten).unwrap_or_default());
    let (import_type, result, call) = if results.len() > FLAT_RESULTS {
        let area =
            format!("(call $realloc (i32.const 0) (i32.const 0) (i32.const 8) (i32.const {}))", 8 * results.len());
        (
            format!("(param {parameters} i32)"),
            "i32".to_owned(),
            format!("(call $import {arguments} (local.tee $area {area})) (local.get $area)"),
        )
    } else {
        (
            format!("(param {parameters}) (result {})", results.join("")),
            results.join(""),
            format!("(call $import {arguments})"),
        )
    };
    let drop_imports: String = (0..named.resources.len())
        .map(|index| format!("(import \"host\" \"drop{index}\" (func $drop{index} (param i32)))"))
        .collect();
    format!(
        "(core module $main
           (import \"host\" \"import\" (func $import {import_type})) {drop_imports}
           (import \"heap\" \"realloc\" (func $realloc (param i32 i32 i32 i32) (result i32)))
           (import \"heap\" \"memory\" (memory 1))
           (import \"heap\" \"reset\" (func $reset))
           (func (export \"call\") (param {parameters}) (result {result}) (local $area i32) {call} {drops})
           (func (export \"after\") (param {result}) (call $reset)))\n"
    )
}
