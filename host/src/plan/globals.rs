//! The values that `[globals]` gives a module's imported globals.

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expr::{IntType, Value};
use crate::guest::Guest;
use crate::spec::{Document, GlobalValue};
use std::collections::HashMap;
use wasmparser::{ExternalKind, ValType};

pub(super) fn values(guest: &Guest, documents: &[&Document], errors: &mut Diagnostics) -> HashMap<String, Value> {
    let mut imported = HashMap::<String, Vec<ValType>>::new();
    if let Guest::Module(module) = guest {
        let imports = module.imports.iter().filter(|import| import.kind == ExternalKind::Global);
        for (import, ty) in imports.zip(&module.globals) {
            imported.entry(import.dotted_name()).or_default().push(*ty);
        }
    }
    let mut values = HashMap::new();
    for given @ GlobalValue { name, place, .. } in documents.iter().flat_map(|document| &document.globals) {
        let Some(types) = imported.get(&name.value) else {
            let mut known: Vec<_> = imported.keys().collect();
            known.sort();
            let error = Diagnostic::at(&name.place, format!("the guest imports no global `{}`", name.value));
            errors.push(error.suggest(&name.value, known));
            continue;
        };
        if types.iter().any(|ty| *ty != types[0]) {
            errors.push(Diagnostic::at(&name.place, format!("the guest imports `{}` with several types", name.value)));
        } else if let Some(value) = errors.keep(fitted(given, types[0]))
            && let Some(earlier) = values.insert(name.value.clone(), value.clone())
            && earlier.to_string() != value.to_string()
        {
            errors.push(Diagnostic::at(place, format!("another spec gives `{}` the value {earlier}", name.value)));
        }
    }
    values
}

fn fitted(GlobalValue { name, value, place }: &GlobalValue, ty: ValType) -> Result<Value, Diagnostic> {
    let holds = |bits, n| [true, false].into_iter().any(|signed| IntType { signed, bits }.holds(n));
    let why = match (ty, value) {
        (ValType::I32, Value::Int(n)) if holds(32, *n) => return Ok(value.clone()),
        (ValType::I64, Value::Int(n)) if holds(64, *n) => return Ok(value.clone()),
        (ValType::F32 | ValType::F64, Value::Int(n)) => return Ok(Value::Double(*n as f64)),
        (ValType::F32, Value::Double(x)) if !x.is_finite() || (*x as f32).is_finite() => return Ok(value.clone()),
        (ValType::F64, Value::Double(_)) => return Ok(value.clone()),
        (ValType::V128 | ValType::Ref(_), _) => "and a spec can give only a number".to_owned(),
        _ => format!("which cannot hold {value}"),
    };
    Err(Diagnostic::at(place, format!("the global `{}` is of the type {ty}, {why}", name.value)))
}
