//! DWARF: source lines for backtraces, the names and types of parameters, and the types that a guest declares.
//! Debug information is advice, so what cannot be read counts as absent.

mod declarations;
mod layout;

pub(super) use declarations::Declarations;
pub(crate) use declarations::TypeId;
pub(crate) use layout::{Pointee, SourceTypes};

use super::Module;
use super::names::demangle;
use crate::guest::frame::SourceLine;
use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, Operation, UnitOffset, constants as dw};
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use wasmparser::ExternalKind;

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type DebugEntry<'a> = gimli::DebuggingInformationEntry<Slice<'a>>;

/// How many references are followed from one entry. It also ends a cycle.
const HOPS: usize = 32;

/// A function's parameters and result as its source declares them.
#[derive(Clone, Debug)]
pub(crate) struct SourceSignature {
    pub parameters: Vec<SourceParameter>,
    pub result: Option<SourceType>,
    pub result_id: Option<TypeId>,
    pub is_rust: bool,
    /// Then no optimiser can have changed how it is called.
    pub is_exported: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct SourceParameter {
    pub name: Option<String>,
    pub ty: SourceType,
    pub type_id: Option<TypeId>,
    pub passing: Passing,
}

/// Where DWARF first finds a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    Local(u32),
    /// In the frame, as in code that is not optimised.
    Spilled,
    Elsewhere,
    Unused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceType {
    Int {
        signed: bool,
        bytes: u64,
    },
    Float {
        bytes: u64,
    },
    Bool,
    Char,
    Pointer,
    /// Such as a struct: how it is passed is the ABI's affair.
    Other,
}

fn load(guest: &Module) -> gimli::Dwarf<Slice<'_>> {
    let section =
        |id: gimli::SectionId| EndianSlice::new(guest.custom_section(id.name()).unwrap_or_default(), LittleEndian);
    let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, Infallible>(section(id)));
    dwarf
}

pub(super) struct Lines<'a> {
    context: Option<addr2line::Context<Slice<'a>>>,
    code_start: usize,
}

impl<'a> Lines<'a> {
    pub(super) fn new(guest: &'a Module) -> Lines<'a> {
        // The `wat` crate measures from after the number of functions, with which the section begins.
        let count_bytes = || guest.bytes[guest.code_start..].iter().take_while(|byte| **byte >= 0x80).count() + 1;
        let code_start = guest.code_start + if guest.is_from_text { count_bytes() } else { 0 };
        Lines { context: addr2line::Context::from_dwarf(load(guest)).ok(), code_start }
    }

    /// The functions running at a module offset, innermost first, each with its file and line.
    pub(super) fn at(&self, offset: usize) -> Vec<(String, Option<SourceLine>)> {
        let address = offset.saturating_sub(self.code_start) as u64;
        let Some(mut frames) =
            self.context.as_ref().and_then(|context| context.find_frames(address).skip_all_loads().ok())
        else {
            return Vec::new();
        };
        let describe = |frame: addr2line::Frame<Slice>| {
            let name =
                frame.function.as_ref().and_then(|function| function.raw_name().ok()).map(|name| demangle(&name));
            let place = frame.location.and_then(|at| {
                let (file, column) = (at.file?.trim_start_matches("./").to_owned(), at.column.filter(|&it| it > 0));
                Some(SourceLine { file, line: at.line?, column })
            });
            (name.unwrap_or_default(), place)
        };
        std::iter::from_fn(|| frames.next().ok().flatten()).map(describe).collect()
    }
}

impl Module {
    /// Tells, for each function in turn, the offsets in the module from which its code has another file and line.
    pub(crate) fn visit_lines(&self, mut visit: impl FnMut(u32, usize, Option<(&str, u32)>)) {
        let Lines { context: Some(context), code_start } = Lines::new(self) else { return };
        for function in self.defined_functions() {
            let body = self.function(function).body.clone().unwrap_or_default();
            let [low, high] = [body.start, body.end].map(|offset| (offset - code_start) as u64);
            let offset = |address: u64| address.clamp(low, high) as usize + code_start;
            for (address, length, place) in context.find_location_range(low, high).into_iter().flatten() {
                visit(function, offset(address), place.file.zip(place.line));
                visit(function, offset(address.saturating_add(length)), None);
            }
        }
    }

    pub(crate) fn source_signature(&self, function: u32) -> Option<&SourceSignature> {
        self.source_signatures.get_or_init(|| source_signatures(self)).get(&function)
    }
}

fn source_signatures(guest: &Module) -> HashMap<u32, SourceSignature> {
    let dwarf = load(guest);
    let mut headers = dwarf.units();
    let units =
        std::iter::from_fn(|| headers.next().ok().flatten()).filter_map(|header| dwarf.unit(header).ok()).collect();
    let units = Units { dwarf: &dwarf, units };
    let body_address = |index| Some(((guest.function(index).body.as_ref()?.start - guest.code_start) as u64, index));
    let by_address: HashMap<_, _> = guest.defined_functions().filter_map(body_address).collect();
    let exported: HashSet<_> = guest.exports_of(ExternalKind::Func).map(|it| guest.behind_shim(it.index)).collect();
    let mut signatures = HashMap::new();
    for (position, unit) in units.units.iter().enumerate() {
        let mut entries = unit.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() == dw::DW_TAG_subprogram
                && let Some(low_pc) = entry.attr_value(dw::DW_AT_low_pc)
                && let Ok(Some(address)) = dwarf.attr_address(unit, low_pc)
                && let Some(&function) = by_address.get(&address)
                && let Some(signature) = units.signature(&Located { unit: position, entry: entry.clone() })
            {
                signatures
                    .entry(function)
                    .or_insert(SourceSignature { is_exported: exported.contains(&function), ..signature });
            }
        }
    }
    signatures
}

struct Units<'a> {
    dwarf: &'a gimli::Dwarf<Slice<'a>>,
    units: Vec<gimli::Unit<Slice<'a>>>,
}

#[derive(Clone)]
struct Located<'a> {
    unit: usize,
    entry: DebugEntry<'a>,
}

impl<'a> Units<'a> {
    fn follow(&self, from: &Located<'a>, attribute: DwAt) -> Option<Located<'a>> {
        let (unit, offset): (usize, UnitOffset) = match from.entry.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => (from.unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let unit = self
                    .units
                    .partition_point(|unit| unit.header.debug_info_offset() <= Some(offset))
                    .checked_sub(1)?;
                (unit, offset.to_unit_offset(&self.units[unit].header)?)
            }
            _ => return None,
        };
        Some(Located { unit, entry: self.units[unit].entry(offset).ok()? })
    }

    /// The entry that holds an attribute: this one, or the declaration that it refines.
    fn holder(&self, entry: &Located<'a>, attribute: DwAt) -> Option<Located<'a>> {
        let refined = |entry: &Located<'a>| {
            self.follow(entry, dw::DW_AT_abstract_origin).or_else(|| self.follow(entry, dw::DW_AT_specification))
        };
        std::iter::successors(Some(entry.clone()), refined).take(HOPS).find(|holder| holder.entry.has_attr(attribute))
    }

    fn name(&self, entry: &Located<'a>) -> Option<String> {
        let holder = self.holder(entry, dw::DW_AT_name)?;
        let name = self.dwarf.attr_string(&self.units[holder.unit], holder.entry.attr_value(dw::DW_AT_name)?).ok()?;
        Some(name.to_string_lossy().into_owned())
    }

    fn signature(&self, function: &Located<'a>) -> Option<SourceSignature> {
        // The optimiser marks a function whose parameters it has changed.
        let convention = self.holder(function, dw::DW_AT_calling_convention);
        if convention.and_then(|c| c.entry.attr_value(dw::DW_AT_calling_convention))
            == Some(AttributeValue::CallingConvention(dw::DW_CC_nocall))
        {
            return None;
        }
        // An out-of-line copy may leave parameters out, or list them in another order.
        let declared = self.follow(function, dw::DW_AT_abstract_origin).unwrap_or_else(|| function.clone());
        let located = self.parameters(function)?;
        let parameter = |declared: Located<'a>| {
            let key = |it: &Located| (it.unit, it.entry.offset());
            let origin = |it: &Located<'a>| key(&self.follow(it, dw::DW_AT_abstract_origin).unwrap_or(it.clone()));
            let passing = located.iter().find(|it| origin(it) == key(&declared)).and_then(|it| self.passing(it));
            let (name, ty) = (self.name(&declared), self.type_of(&declared)?);
            Some(SourceParameter {
                name,
                ty,
                type_id: self.type_id(&declared),
                passing: passing.unwrap_or(Passing::Unused),
            })
        };
        let parameters = self.parameters(&declared)?.into_iter().map(parameter).collect::<Option<_>>()?;
        let (result, is_rust) = (self.type_of(function), self.is_rust(function.unit));
        Some(SourceSignature { parameters, result, result_id: self.type_id(function), is_rust, is_exported: false })
    }

    fn parameters(&self, function: &Located<'a>) -> Option<Vec<Located<'a>>> {
        let mut tree = self.units[function.unit].entries_tree(Some(function.entry.offset())).ok()?;
        let (mut children, mut parameters) = (tree.root().ok()?.children(), Vec::new());
        while let Some(child) = children.next().ok()? {
            if child.entry().tag() == dw::DW_TAG_formal_parameter {
                parameters.push(Located { unit: function.unit, entry: child.entry().clone() });
            }
        }
        Some(parameters)
    }

    fn passing(&self, parameter: &Located<'a>) -> Option<Passing> {
        let (unit, location) = (&self.units[parameter.unit], parameter.entry.attr_value(dw::DW_AT_location)?);
        let expression = match location.exprloc_value() {
            Some(expression) => expression,
            None => self.dwarf.attr_locations(unit, location).ok()??.next().ok()??.data,
        };
        let mut operations = expression.operations(unit.encoding());
        Some(match (operations.next().ok()??, operations.next().ok()?) {
            (Operation::WasmLocal { index }, None | Some(Operation::StackValue)) => Passing::Local(index),
            (Operation::FrameOffset { .. }, None) => Passing::Spilled,
            _ => Passing::Elsewhere,
        })
    }

    fn is_rust(&self, unit: usize) -> bool {
        let root = self.units[unit].entries().next_dfs().ok().flatten().cloned();
        root.and_then(|root| root.attr_value(dw::DW_AT_language)) == Some(AttributeValue::Language(dw::DW_LANG_Rust))
    }

    fn type_id(&self, entry: &Located<'a>) -> Option<TypeId> {
        let holder = self.holder(entry, dw::DW_AT_type)?;
        declarations::type_id(&self.units[holder.unit], &holder.entry)
    }

    fn type_of(&self, entry: &Located<'a>) -> Option<SourceType> {
        let first = self.follow(&self.holder(entry, dw::DW_AT_type)?, dw::DW_AT_type);
        let is_alias = |ty: &Located| {
            use dw::{
                DW_TAG_atomic_type, DW_TAG_const_type, DW_TAG_enumeration_type, DW_TAG_restrict_type, DW_TAG_typedef,
                DW_TAG_volatile_type,
            };
            [
                DW_TAG_typedef,
                DW_TAG_const_type,
                DW_TAG_volatile_type,
                DW_TAG_restrict_type,
                DW_TAG_atomic_type,
                DW_TAG_enumeration_type,
            ]
            .contains(&ty.entry.tag())
        };
        let ty = std::iter::successors(first, |ty| self.follow(ty, dw::DW_AT_type)).take(HOPS).find(|ty| !is_alias(ty));
        Some(ty.map_or(SourceType::Other, |ty| classify(&ty.entry, self.is_rust(ty.unit))))
    }
}

fn classify(ty: &DebugEntry, is_rust: bool) -> SourceType {
    if [dw::DW_TAG_pointer_type, dw::DW_TAG_reference_type, dw::DW_TAG_rvalue_reference_type].contains(&ty.tag()) {
        return SourceType::Pointer;
    }
    let bytes = ty.attr_value(dw::DW_AT_byte_size).and_then(|size| size.udata_value()).unwrap_or(0);
    match ty.attr_value(dw::DW_AT_encoding) {
        Some(AttributeValue::Encoding(encoding)) => match encoding {
            dw::DW_ATE_boolean => SourceType::Bool,
            dw::DW_ATE_float => SourceType::Float { bytes },
            dw::DW_ATE_signed | dw::DW_ATE_signed_char => SourceType::Int { signed: true, bytes },
            // C's `char32_t` has this encoding too, and may hold any number.
            dw::DW_ATE_UTF if bytes == 4 && is_rust => SourceType::Char,
            dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF => SourceType::Int { signed: false, bytes },
            _ => SourceType::Other,
        },
        _ => SourceType::Other,
    }
}
