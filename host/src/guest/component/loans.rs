//! A callee must drop the handles that it was lent before it returns. This writes the code that finds them in a value.

use super::trampolines::flatten;
use crate::abi::{Resource, Wit};
use indexmap::IndexSet;
use std::sync::Arc;

pub(super) struct Loans<'a> {
    /// `$drop0`, `$drop1` and so on drop a handle of each.
    resources: &'a IndexSet<Arc<Resource>>,
    /// A function for each list, which takes its address and its length.
    pub helpers: Vec<String>,
}

fn lends(ty: &Wit) -> bool {
    ty.any(&|part| matches!(part, Wit::Handle { is_owned: false, .. }))
}

/// The payload of each case, if it has cases.
fn payloads(ty: &Wit) -> Option<Vec<Option<&Wit>>> {
    match ty {
        Wit::Variant(cases) | Wit::Result(cases) => Some(cases.iter().map(|(_, payload)| payload.as_ref()).collect()),
        Wit::Option(inner) => Some(vec![None, Some(inner)]),
        Wit::Enum(cases) => Some(vec![None; cases.len()]),
        _ => None,
    }
}

/// The bytes that hold a number below `count`.
fn width(count: usize) -> usize {
    match count {
        ..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}

/// Its size and alignment in the canonical ABI.
fn extent(ty: &Wit) -> (usize, usize) {
    let aligned = |size| (size, size);
    let parts = ty.parts().into_iter().map(extent);
    let (size, align) = match ty {
        _ if let Some(cases) = payloads(ty) => {
            let (size, align) = parts.fold((0, width(cases.len())), |most, own| (most.0.max(own.0), most.1.max(own.1)));
            (align + size, align)
        }
        Wit::Record(_) | Wit::Tuple(_) => {
            parts.fold((0usize, 1), |(end, most), (size, align)| (end.next_multiple_of(align) + size, most.max(align)))
        }
        Wit::Flags(names) => aligned(names.len().div_ceil(8).next_power_of_two()),
        Wit::Int(int) => aligned(int.bits as usize / 8),
        Wit::Bool => aligned(1),
        Wit::F64 => aligned(8),
        Wit::String | Wit::List(_) => (8, 4),
        _ => aligned(4),
    };
    (size.next_multiple_of(align), align)
}

fn in_case(discriminant: &str, case: usize, code: &str) -> String {
    format!("(if (i32.eq {discriminant} (i32.const {case})) (then {code}))")
}

impl<'a> Loans<'a> {
    pub(super) fn new(resources: &'a IndexSet<Arc<Resource>>) -> Loans<'a> {
        Loans { resources, helpers: Vec::new() }
    }

    /// For a value whose core values start at the local `first`. `locals` are the types of all.
    pub(super) fn in_locals(&mut self, ty: &Wit, locals: &[&str], first: usize) -> String {
        // The cases of a variant share locals, which are as wide as the widest.
        let word = |local: usize| match locals[local] {
            "i64" => format!("(i32.wrap_i64 (local.get {local}))"),
            _ => format!("(local.get {local})"),
        };
        match ty {
            _ if !lends(ty) => String::new(),
            Wit::Handle { resource, .. } => self.drop(resource, &word(first)),
            Wit::List(item) => self.in_list(item, &word(first), &word(first + 1)),
            _ if let Some(cases) = payloads(ty) => (cases.into_iter().enumerate())
                .filter_map(|(case, it)| Some(in_case(&word(first), case, &self.in_locals(it?, locals, first + 1))))
                .collect(),
            _ => {
                let mut next = first;
                let part = |part| {
                    let code = self.in_locals(part, locals, next);
                    next += flatten(part).len();
                    code
                };
                ty.parts().into_iter().map(part).collect()
            }
        }
    }

    /// For a value that lies so far past the address in the first local.
    pub(super) fn in_memory(&mut self, ty: &Wit, offset: usize) -> String {
        let load = |bytes, offset: usize| {
            let narrow = if bytes == 4 { String::new() } else { format!("{}_u", 8 * bytes) };
            format!("(i32.load{narrow} offset={offset} (local.get 0))")
        };
        match ty {
            _ if !lends(ty) => String::new(),
            Wit::Handle { resource, .. } => self.drop(resource, &load(4, offset)),
            Wit::List(item) => self.in_list(item, &load(4, offset), &load(4, offset + 4)),
            _ if let Some(cases) = payloads(ty) => {
                let (discriminant, payload) = (load(width(cases.len()), offset), offset + extent(ty).1);
                let cases = cases.into_iter().enumerate();
                cases
                    .filter_map(|(case, it)| Some(in_case(&discriminant, case, &self.in_memory(it?, payload))))
                    .collect()
            }
            _ => {
                let mut end = offset;
                let part = |part| {
                    let (size, align) = extent(part);
                    end = end.next_multiple_of(align) + size;
                    self.in_memory(part, end - size)
                };
                ty.parts().into_iter().map(part).collect()
            }
        }
    }

    fn drop(&self, resource: &Arc<Resource>, handle: &str) -> String {
        let index = self.resources.get_index_of(resource).expect("every resource of the function has been named");
        format!("(call $drop{index} {handle})")
    }

    fn in_list(&mut self, item: &Wit, address: &str, length: &str) -> String {
        let (each, size, index) = (self.in_memory(item, 0), extent(item).0, self.helpers.len());
        self.helpers.push(format!(
            "(func $list{index} (param i32 i32)
               (loop $next (if (local.get 1) (then {each}
                 (local.set 0 (i32.add (local.get 0) (i32.const {size})))
                 (local.set 1 (i32.sub (local.get 1) (i32.const 1)))
                 (br $next)))))"
        ));
        format!("(call $list{index} {address} {length})")
    }
}
