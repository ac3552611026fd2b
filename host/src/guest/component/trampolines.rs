//! The text of a component that imports functions and defines each again, since wasmtime cannot export an import as it is.
//!
//! A lifted export and a lowered import pass parameters alike, so its code only hands them on.

use super::loans::Loans;
use crate::abi::{ComponentFunction, Resource, Wit};
use indexmap::{IndexMap, IndexSet};
use std::fmt::Write;
use std::sync::Arc;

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

pub(super) fn flatten(ty: &Wit) -> Vec<&'static str> {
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

/// The types that must have names to be imported: `$r0`... for resources and `$t0`... for the rest.
#[derive(Default)]
pub(super) struct Named {
    pub resources: IndexSet<Arc<Resource>>,
    /// Their definitions, each after those that it uses.
    pub types: IndexSet<String>,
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

/// The fields of a component that define `$f0`, `$f1` and so on.
pub(super) struct Trampolines {
    pub text: String,
    pub named: Named,
    /// Of each function.
    pub types: Vec<String>,
}

impl Trampolines {
    /// Each function is imported from `interface` under the name beside it. So is each resource that the guest itself
    /// defines, as `r0`, `r1` and so on.
    pub(super) fn new(interface: Option<&str>, functions: &[(String, &ComponentFunction)]) -> Trampolines {
        let mut named = Named::default();
        let type_of = |(_, function): &(String, &ComponentFunction)| {
            let parameters =
                function.parameters.iter().map(|(name, ty)| format!("(param {name:?} {})", named.text(ty)));
            let mut ty: String = parameters.collect();
            ty.extend(function.result.iter().map(|result| format!("(result {})", named.text(result))));
            ty
        };
        let types: Vec<_> = functions.iter().map(type_of).collect();
        let mut text = imports(interface, functions.iter().map(|(name, _)| name).zip(&types), &named) + HEAP;

        let options = "(memory $memory) (realloc $realloc)";
        let (mut given, mut imported, mut defined, mut lifted) = <[String; 4]>::default().into();
        for index in 0..named.resources.len() {
            _ = writeln!(text, "(core func $drop{index} (canon resource.drop $r{index}))");
            _ = write!(given, "(export \"drop{index}\" (func $drop{index}))");
            _ = write!(imported, "(import \"host\" \"drop{index}\" (func $drop{index} (param i32)))");
        }
        let mut loans = Loans::new(&named.resources);
        for (index, ((_, function), ty)) in functions.iter().zip(&types).enumerate() {
            let (import_type, code) = core_function(index, function, &mut loans);
            _ = writeln!(text, "(core func $import{index} (canon lower (func $import{index}) {options}))");
            _ = write!(given, "(export \"import{index}\" (func $import{index}))");
            _ = write!(imported, "(import \"host\" \"import{index}\" (func $import{index} {import_type}))");
            defined += &code;
            _ = writeln!(
                lifted,
                "(func $f{index} {ty} (canon lift (core func $main \"call{index}\") {options}
                   (post-return (core func $main \"after{index}\"))))"
            );
        }
        _ = write!(
            text,
            "(core module $main {imported}
               (import \"heap\" \"realloc\" (func $realloc (param i32 i32 i32 i32) (result i32)))
               (import \"heap\" \"memory\" (memory 1))
               (import \"heap\" \"reset\" (func $reset))
               {defined} {})
             (core instance $main (instantiate $main (with \"heap\" (instance $heap)) (with \"host\" (instance {given}))))
             {lifted}",
            loans.helpers.concat()
        );
        Trampolines { text, named, types }
    }
}

impl Named {
    /// `keyword` is `import`, or `export` in the type of an instance.
    pub(super) fn declare_types(&self, keyword: &str) -> String {
        let declare = |(index, definition)| {
            format!(
                "(type $defined{index} {definition}) ({keyword} \"forwarded-t{index}\" (type $t{index} (eq $defined{index})))\n"
            )
        };
        self.types.iter().enumerate().map(declare).collect()
    }
}

/// `functions` are names with their types.
fn imports<'f>(own: Option<&str>, functions: impl Iterator<Item = (&'f String, &'f String)>, named: &Named) -> String {
    let mut interfaces: IndexMap<&str, Vec<(usize, String)>> = IndexMap::new();
    let mut text = String::new();
    for (index, resource) in named.resources.iter().enumerate() {
        let (interface, name) = match resource.is_imported {
            true => (resource.interface.as_deref(), resource.name.clone()),
            false => (own, format!("r{index}")),
        };
        match interface {
            Some(interface) => interfaces.entry(interface).or_default().push((index, name)),
            None => _ = writeln!(text, "(import {name:?} (type $r{index} (sub resource)))"),
        }
    }
    let own_resources = own.and_then(|own| interfaces.shift_remove(own)).unwrap_or_default();
    let mut import = |instance: &str, interface: &str, resources: &[(usize, String)], rest: &str| {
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
    let functions: Vec<_> = functions.enumerate().collect();
    let Some(own) = own else {
        let imported =
            functions.iter().map(|(index, (name, ty))| format!("(import {name:?} (func $import{index} {ty}))"));
        return text + &named.declare_types("import") + &String::from_iter(imported);
    };
    let exported: String = functions.iter().map(|(_, (name, ty))| format!("(export {name:?} (func {ty}))")).collect();
    import("$own", own, &own_resources, &(named.declare_types("export") + &exported));
    (0..named.types.len())
        .for_each(|index| _ = writeln!(text, "(alias export $own \"forwarded-t{index}\" (type $t{index}))"));
    functions
        .iter()
        .for_each(|(index, (name, _))| _ = writeln!(text, "(alias export $own {name:?} (func $import{index}))"));
    text
}

/// The core type of the import, and the functions that call it and that follow the call.
fn core_function(index: usize, function: &ComponentFunction, loans: &mut Loans) -> (String, String) {
    let all = Wit::Tuple(function.parameters.iter().map(|(_, ty)| ty.clone()).collect());
    let (parameters, drops) = match flatten(&all) {
        flat if flat.len() > FLAT_PARAMETERS => (vec!["i32"], loans.in_memory(&all, 0)),
        flat => (flat.clone(), loans.in_locals(&all, &flat, 0)),
    };
    let arguments: String = (0..parameters.len()).map(|index| format!("(local.get {index})")).collect();
    let (parameters, results) = (parameters.join(" "), function.result.as_ref().map(flatten).unwrap_or_default());
    let (import_type, result, call) = if results.len() > FLAT_RESULTS {
        let area =
            format!("(call $realloc (i32.const 0) (i32.const 0) (i32.const 8) (i32.const {}))", 8 * results.len());
        (
            format!("(param {parameters} i32)"),
            "i32".to_owned(),
            format!("(call $import{index} {arguments} (local.tee $area {area})) (local.get $area)"),
        )
    } else {
        (
            format!("(param {parameters}) (result {})", results.join("")),
            results.join(""),
            format!("(call $import{index} {arguments})"),
        )
    };
    let code = format!(
        "(func (export \"call{index}\") (param {parameters}) (result {result}) (local $area i32) {call} {drops})
         (func (export \"after{index}\") (param {result}) (call $reset))\n"
    );
    (import_type, code)
}
