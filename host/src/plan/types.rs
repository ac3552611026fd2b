//! The types of a plan: those that its specs declare, and what they need of the guest.

use super::{Allocator, Callee, Contract};
use crate::abi::{GuestTypes, TypeScope, ValueType, Wit};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expr::Type;
use crate::expr::syntax::spell;
use crate::guest::Guest;
use crate::guest::component::{Component, is_wasi, spellings};
use crate::spec::{Document, Js, Section};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use wasmparser::{ExternalKind, ValType};

pub(super) fn scope(guest: Option<&Arc<Guest>>, documents: &[&Document], errors: &mut Diagnostics) -> Rc<TypeScope> {
    let is_wide =
        matches!(guest.map(|guest| &**guest), Some(Guest::Module(module)) if module.address_type == Some(ValType::I64));
    let declarations = documents.iter().flat_map(|document| document.types.iter().cloned());
    let scope = TypeScope::new(declarations, guest.and_then(from_guest), if is_wide { 8 } else { 4 });
    errors.extend(scope.check_declarations());
    scope
}

fn from_guest(guest: &Arc<Guest>) -> Option<Box<dyn GuestTypes>> {
    Some(match &**guest {
        Guest::Module(_) => {
            Box::new(FromDwarf { guest: guest.clone(), visits: Cell::new(0), found: RefCell::default() })
        }
        Guest::Component(component) => Box::new(FromWit::of(component)),
    })
}

/// For each spelling, the different types that it could mean, with their full names.
struct FromWit(BTreeMap<String, Vec<(String, Wit)>>);

impl FromWit {
    fn of(component: &Component) -> FromWit {
        let mut by_spelling = BTreeMap::<_, Vec<(String, Wit)>>::new();
        for (full_name, ty) in &component.named_types {
            for spelling in spellings(full_name) {
                let known = by_spelling.entry(spelling).or_default();
                known.extend(known.iter().all(|(_, other)| other != ty).then(|| (full_name.clone(), ty.clone())));
            }
        }
        FromWit(by_spelling)
    }
}

impl GuestTypes for FromWit {
    fn named(&self, name: &str) -> Option<Result<ValueType, String>> {
        let mut meant: Vec<_> = self.0.get(name).or_else(|| self.0.get(&name.replace('_', "-")))?.iter().collect();
        // WASI has many names that a guest may well use too.
        if meant.iter().any(|(full_name, _)| !is_wasi(full_name)) {
            meant.retain(|(full_name, _)| !is_wasi(full_name));
        }
        let written = if name.contains('#') { spell(name) } else { name.to_owned() };
        Some(match meant[..] {
            [(_, ty)] => Ok(ValueType::Component(written.into(), ty.clone())),
            _ => Err(format!("write {}", Vec::from_iter(meant.iter().map(|(own, _)| spell(own))).join(" or "))),
        })
    }

    fn constant(&self, _name: &str) -> Option<i128> {
        None
    }

    fn is_component(&self) -> bool {
        true
    }

    fn names(&self) -> Vec<String> {
        self.0.keys().filter(|name| !name.contains('#')).cloned().collect()
    }
}

/// Nothing of DWARF is read until a spec uses a name that it does not declare.
struct FromDwarf {
    guest: Arc<Guest>,
    visits: Cell<usize>,
    found: RefCell<HashMap<String, Option<Result<ValueType, String>>>>,
}

impl GuestTypes for FromDwarf {
    fn named(&self, name: &str) -> Option<Result<ValueType, String>> {
        let Guest::Module(module) = &*self.guest else { return None };
        let look_up = || module.source_types(&self.visits).named(name);
        self.found.borrow_mut().entry(name.to_owned()).or_insert_with(look_up).clone()
    }

    fn constant(&self, name: &str) -> Option<i128> {
        let Guest::Module(module) = &*self.guest else { return None };
        module.source_types(&self.visits).constant(name)
    }

    fn is_component(&self) -> bool {
        false
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The first document's `[js]`, whose names must be the guest's.
pub(super) fn js(guest: &Guest, documents: &[&Document], errors: &mut Diagnostics) -> Js {
    let js = documents.iter().find_map(|document| document.js.clone()).unwrap_or_default();
    let names = [
        (&js.table, ExternalKind::Table, "table"),
        (&js.alloc, ExternalKind::Func, "function"),
        (&js.free, ExternalKind::Func, "function"),
    ];
    for (name, kind, what) in names {
        let Some(name) = name else { continue };
        if !matches!(guest, Guest::Module(module) if module.exports_of(kind).any(|export| export.name == name.value)) {
            errors.push(Diagnostic::at(&name.place, format!("the guest exports no {what} `{}`", name.value)));
        }
    }
    js
}

/// What a contract's types need of the rest of the plan.
pub(super) fn check_needs<'p>(
    contract: &Contract,
    allocator: Option<&Allocator>,
    callee: impl Fn(&str) -> Option<&'p Callee>,
    errors: &mut Diagnostics,
) {
    let (Some(signature), Some(span)) = (contract.layout.written(), &contract.span) else { return };
    let outputs = signature.parameters.iter().filter(|it| it.is_owned && !it.is_given_away()).map(|it| &it.ty);
    let mut freed =
        signature.results.iter().filter(|_| signature.owns_results).chain(outputs.flat_map(ValueType::parts));
    if contract.section == Section::Functions
        && allocator.is_some_and(|allocator| allocator.free.is_none())
        && freed.any(|ty| {
            ty.any(&mut |part| part.is_buffer() && !matches!(part, ValueType::Custom(_) | ValueType::Js { .. }))
                && !matches!(ty, ValueType::Js { .. })
        })
    {
        let error = Diagnostic::at(span, "an `owned` result is freed once it is read, but `[memory]` has no `free`");
        errors.push(error);
    }
    for ty in signature.types() {
        ty.any(&mut |part| {
            if let ValueType::Custom(own) = part
                && let Some(write) = &own.write
                && !callee(write)
                    .is_some_and(|it| it.layout.parameters.len() == 1 && it.layout.call_type() == Type::Int)
            {
                let message =
                    format!("`{}` is written by `{write}`, which is no function from a value to its address", own.name);
                errors.push(Diagnostic::at(span, message));
            }
            false
        });
    }
}
