//! Signatures: names and types for a core function's values.

use super::{Part, ValueType, offsets};
use crate::expr::Type;
use crate::expr::check::Passed;
use crate::expr::syntax::spell;
use std::fmt;
use std::sync::Arc;
use wasmparser::ValType;

#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    pub parameters: Vec<Parameter>,
    pub results: Vec<ValueType>,
    /// The caller frees the results.
    pub owns_results: bool,
    /// The results are written at an address, which is the first core parameter.
    pub has_return_area: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    /// Of `out T`, this is `*T`, unless T is itself a run of memory.
    pub ty: ValueType,
    /// The callee frees it. Under `out`, the caller frees what the callee gave.
    pub is_owned: bool,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
    InOut,
}

impl Parameter {
    pub(crate) fn new(name: String, ty: ValueType) -> Parameter {
        Parameter { name, ty, is_owned: false, direction: Direction::In }
    }

    pub(crate) fn is_written(&self) -> bool {
        self.direction != Direction::In
    }

    /// Whether a call takes it away from its caller.
    pub(crate) fn is_given_away(&self) -> bool {
        self.is_owned && self.direction != Direction::Out
    }

    pub(crate) fn passed(&self) -> Passed {
        match (&self.ty, self.direction) {
            (ValueType::PointerTo(_) | ValueType::Sized(..), Direction::Out) => Passed::Nothing,
            (_, Direction::Out) => Passed::Capacity,
            (ValueType::Option(..) | ValueType::Js { .. }, _) => Passed::Optional,
            _ => Passed::Value,
        }
    }

    /// As a signature spells its type.
    pub(crate) fn declared(&self) -> String {
        let direction = if self.direction == Direction::Out { "out" } else { "inout" };
        match &self.ty {
            ty if !self.is_written() => ty.to_string(),
            ValueType::PointerTo(inner) if matches!(**inner, ValueType::Sized(..)) => format!("{direction} *{inner}"),
            ValueType::PointerTo(inner) => format!("{direction} {inner}"),
            ty => format!("{direction} {ty}"),
        }
    }
}

impl Signature {
    pub(crate) fn parameter_types(&self) -> impl Iterator<Item = &ValueType> {
        self.parameters.iter().map(|parameter| &parameter.ty)
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &ValueType> {
        self.parameter_types().chain(&self.results)
    }

    /// Whether compiled code can check all of it.
    pub(crate) fn is_plain(&self) -> bool {
        self.types().all(ValueType::is_plain)
            && !self.has_return_area
            && !self.parameters.iter().any(Parameter::is_written)
    }

    /// Rust's own ABI does not extend a small integer.
    pub(crate) fn leave_upper_bits_open(&mut self) {
        for ty in self.parameters.iter_mut().map(|parameter| &mut parameter.ty).chain(&mut self.results) {
            *ty = ty.with_open_upper_bits();
        }
    }

    /// The type of `ret`.
    pub(crate) fn result_type(&self) -> Type {
        match &self.results[..] {
            [] => Type::Nothing,
            [only] => only.ty(),
            several => Type::Tuple(several.iter().map(ValueType::ty).collect()),
        }
    }

    pub(crate) fn flat_parameters(&self) -> Vec<Part> {
        let area = if self.has_return_area { &[Part::Address][..] } else { &[] };
        area.iter().copied().chain(self.parameter_types().flat_map(ValueType::flat)).collect()
    }

    pub(crate) fn flat_results(&self) -> Vec<Part> {
        self.results.iter().flat_map(ValueType::flat).collect()
    }

    /// The struct that is its result, if that is returned in memory.
    pub(crate) fn returned_struct(&self) -> Option<&ValueType> {
        match &self.results[..] {
            [only @ ValueType::Struct(_)] if only.only_scalar().is_none() => Some(only),
            _ => None,
        }
    }

    /// Its size and alignment.
    pub(crate) fn return_area(&self, address_bytes: usize) -> (usize, usize) {
        let (offsets, align) = offsets(&self.flat_results(), address_bytes);
        self.returned_struct().map_or((offsets[offsets.len() - 1], align), |own| own.size_and_align(address_bytes))
    }

    /// Settles what only the wasm type says: whether there is a return area, and which JavaScript values are
    /// references. Gives whether it then fits.
    pub(crate) fn fit_to(&mut self, parameters: &[ValType], results: &[ValType], address: ValType) -> bool {
        self.has_return_area =
            results.is_empty() && (self.flat_results().len() > 1 || self.returned_struct().is_some());
        let own = self.parameters.iter_mut().map(|parameter| &mut parameter.ty);
        find_references(own, parameters.get(usize::from(self.has_return_area)..).unwrap_or_default());
        find_references(self.results.iter_mut(), results);
        let fits = |parts: Vec<Part>, core: &[ValType]| {
            parts.len() == core.len() && parts.iter().zip(core).all(|(part, core)| part.is(*core, address))
        };
        fits(self.flat_parameters(), parameters)
            && (self.has_return_area || (fits(self.flat_results(), results) && self.returned_struct().is_none()))
    }
}

fn find_references<'t>(types: impl Iterator<Item = &'t mut ValueType>, mut core: &[ValType]) {
    for ty in types {
        let own = core.split_off(..ty.width().min(core.len())).unwrap_or_default();
        match ty {
            ValueType::Js { is_reference, .. } => *is_reference = own == [ValType::EXTERNREF],
            ValueType::Result(Some(first), _) | ValueType::Option(first, None) if own.contains(&ValType::EXTERNREF) => {
                find_references(std::iter::once(Arc::make_mut(first)), own)
            }
            _ => {}
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let owned = |is_owned| if is_owned { "owned " } else { "" };
        let parameter = |p: &Parameter| format!("{}: {}{}", spell(&p.name), owned(p.is_owned), p.declared());
        write!(f, "({})", self.parameters.iter().map(parameter).collect::<Vec<_>>().join(", "))?;
        let result = |ty: &ValueType| format!("{}{ty}", owned(self.owns_results && !ty.is_scalar()));
        match &self.results[..] {
            [] => Ok(()),
            [only] => write!(f, " -> {}", result(only)),
            several => write!(f, " -> ({})", several.iter().map(result).collect::<Vec<_>>().join(", ")),
        }
    }
}
