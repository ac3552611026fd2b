//! A component whose `echo(v)` gives what its import `mirror(v)` does.

use super::generate::{Ty, label};

/// The canonical ABI's core values for a type.
fn flat(ty: &Ty) -> Vec<&'static str> {
    let cases = |payloads: Vec<Vec<&'static str>>| {
        let longest = payloads.iter().map(Vec::len).max().unwrap_or(0);
        let widen = |a: &'static str, b| match (a, b) {
            _ if a == b => a,
            ("i32", "f32") | ("f32", "i32") => "i32",
            _ => "i64",
        };
        let joined =
            (0..longest).filter_map(|at| payloads.iter().filter_map(|flat| flat.get(at).copied()).reduce(widen));
        std::iter::once("i32").chain(joined).collect()
    };
    match ty {
        Ty::Primitive("s64" | "u64") => vec!["i64"],
        Ty::Primitive(float @ ("f32" | "f64")) => vec![float],
        Ty::Primitive("string") | Ty::List(_) => vec!["i32", "i32"],
        Ty::Tuple(parts) | Ty::Record(parts) => parts.iter().flat_map(flat).collect(),
        Ty::Option(some) => cases(vec![flat(some)]),
        Ty::Variant(payloads) | Ty::Result(payloads) => cases(payloads.iter().flatten().map(flat).collect()),
        _ => vec!["i32"],
    }
}

/// The type as text. Those that need a name are added to `named`, and are `$t0`, `$t1`...
fn text(ty: &Ty, named: &mut Vec<String>) -> String {
    let labels = |count: usize| (0..count).map(|position| format!(" {:?}", label(position))).collect::<String>();
    let mut payload = |payload: &Option<Ty>| payload.as_ref().map(|ty| text(ty, named));
    let definition = match ty {
        Ty::Primitive(name) => return (*name).to_owned(),
        Ty::Result(cases) => {
            let ok = payload(&cases[0]).unwrap_or_default();
            return format!(
                "(result {ok} {})",
                payload(&cases[1]).map(|ty| format!("(error {ty})")).unwrap_or_default()
            );
        }
        Ty::Variant(cases) => {
            let case = |(position, ty)| format!("(case {:?} {})", label(position), payload(ty).unwrap_or_default());
            format!("(variant {})", cases.iter().enumerate().map(case).collect::<String>())
        }
        Ty::List(item) => return format!("(list {})", text(item, named)),
        Ty::Option(some) => return format!("(option {})", text(some, named)),
        Ty::Tuple(parts) => {
            return format!("(tuple {})", parts.iter().map(|ty| text(ty, named) + " ").collect::<String>());
        }
        Ty::Record(fields) => {
            let field = |(position, ty)| format!("(field {:?} {})", label(position), text(ty, named));
            format!("(record {})", fields.iter().enumerate().map(field).collect::<String>())
        }
        Ty::Enum(count) => format!("(enum{})", labels(*count)),
        Ty::Flags(count) => format!("(flags{})", labels(*count)),
    };
    named.push(definition);
    format!("$t{}", named.len() - 1)
}

fn import(signature: &str, named: &[String], interface: Option<&str>) -> String {
    let keyword = if interface.is_some() { "export" } else { "import" };
    let declare = |(n, definition)| format!("(type $d{n} {definition}) ({keyword} \"t{n}\" (type $t{n} (eq $d{n})))\n");
    let types: String = named.iter().enumerate().map(declare).collect();
    let Some(interface) = interface else { return format!("{types} (import \"mirror\" (func $mirror {signature}))") };
    let aliases: String = (0..named.len()).map(|n| format!("(alias export $host \"t{n}\" (type $t{n}))")).collect();
    format!(
        r#"(import "{interface}" (instance $host {types} (export "mirror" (func {signature}))))
           {aliases} (alias export $host "mirror" (func $mirror))"#
    )
}

pub fn echo(ty: &Ty, interface: Option<&str>) -> String {
    let mut named = Vec::new();
    let signature = format!("(param \"v\" {0}) (result {0})", text(ty, &mut named));
    let import = import(&signature, &named, interface);
    let flat = flat(ty);
    let parameters = if flat.len() > 16 { &["i32"] } else { &flat[..] };
    let arguments: String = (0..parameters.len()).map(|n| format!("(local.get {n})")).collect();
    let parameters = parameters.join(" ");
    // A result of several values is written to memory, at address 0.
    let (lowered, result, call) = match flat[..] {
        [one] => (format!("(param {one}) (result {one})"), one, format!("(call $mirror {arguments})")),
        _ => (
            format!("(param {parameters} i32)"),
            "i32",
            format!("(call $mirror {arguments} (i32.const 0)) (i32.const 0)"),
        ),
    };
    format!(
        r#"(component {import}
          (core module $heap
            (memory (export "memory") 16)
            (global $top (mut i32) (i32.const 65536))
            (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
              (global.get $top)
              (global.set $top (i32.and (i32.add (i32.add (global.get $top) (local.get $size)) (i32.const 7)) (i32.const -8)))))
          (core instance $heap (instantiate $heap))
          (alias core export $heap "memory" (core memory $memory))
          (alias core export $heap "realloc" (core func $realloc))
          (core func $mirror (canon lower (func $mirror) (memory $memory) (realloc $realloc)))
          (core module $m
            (import "" "mirror" (func $mirror {lowered}))
            (func (export "echo") (param {parameters}) (result {result}) {call}))
          (core instance $i (instantiate $m (with "" (instance (export "mirror" (func $mirror))))))
          (func (export "echo") {signature} (canon lift (core func $i "echo") (memory $memory) (realloc $realloc))))"#
    )
}
