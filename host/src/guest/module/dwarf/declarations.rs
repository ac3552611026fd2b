//! The types that DWARF declares, as it declares them. They are read in one pass, when the first is asked for.

use super::{DebugEntry, Module, Slice, load};
use crate::limits::{DWARF_ENTRIES, DWARF_NAME_BYTES};
use gimli::{AttributeValue, DwAt, DwAte, DwTag, constants as dw};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::sync::Arc;

/// An entry's offset in `.debug_info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeId(usize);

/// A reference that leads nowhere, which must not pass for `void`.
const DANGLING: TypeId = TypeId(usize::MAX);

#[derive(Default)]
pub(in crate::guest::module) struct Declarations {
    pub(super) types: IndexMap<TypeId, Declaration>,
    /// Each file that uses a type declares it again. A struct or an enum is also under `struct NAME` or `enum NAME`.
    pub by_name: HashMap<String, Vec<TypeId>>,
    /// `None` where enums disagree.
    pub constants: HashMap<Arc<str>, Option<i128>>,
    /// It went past the limit, so nothing is known.
    pub is_too_large: bool,
}

/// A type, or one of its parts: a field, a dimension or a constant.
pub(super) struct Declaration {
    pub tag: DwTag,
    pub name: Option<Arc<str>>,
    /// What it points to, holds or stands for. `None` is `void`.
    pub inner: Option<TypeId>,
    pub size: Option<u64>,
    pub align: Option<u64>,
    pub encoding: Option<DwAte>,
    /// A field's offset, a dimension's length or a constant's value.
    pub number: Option<i128>,
    pub is_incomplete: bool,
    /// C++ passes it by address, however small it is.
    pub is_passed_by_reference: bool,
    /// What makes its layout one that we do not read, as in "is a bit-field".
    pub oddity: Option<&'static str>,
    pub parts: Vec<Declaration>,
}

const TYPE_TAGS: [DwTag; 14] = [
    dw::DW_TAG_base_type,
    dw::DW_TAG_structure_type,
    dw::DW_TAG_class_type,
    dw::DW_TAG_union_type,
    dw::DW_TAG_enumeration_type,
    dw::DW_TAG_array_type,
    dw::DW_TAG_pointer_type,
    dw::DW_TAG_reference_type,
    dw::DW_TAG_rvalue_reference_type,
    dw::DW_TAG_typedef,
    dw::DW_TAG_const_type,
    dw::DW_TAG_volatile_type,
    dw::DW_TAG_restrict_type,
    dw::DW_TAG_atomic_type,
];

const PART_TAGS: [DwTag; 5] = [
    dw::DW_TAG_member,
    dw::DW_TAG_subrange_type,
    dw::DW_TAG_enumerator,
    dw::DW_TAG_inheritance,
    dw::DW_TAG_variant_part,
];

const ODDITIES: [(DwAt, &str); 7] = [
    (dw::DW_AT_bit_size, "is a bit-field"),
    (dw::DW_AT_data_bit_offset, "is a bit-field"),
    (dw::DW_AT_artificial, "is the compiler's own"),
    (dw::DW_AT_GNU_vector, "is a vector"),
    (dw::DW_AT_byte_stride, "has gaps between its items"),
    (dw::DW_AT_bit_stride, "has gaps between its items"),
    (dw::DW_AT_endianity, "has a byte order of its own"),
];

impl Declaration {
    pub(super) fn is_struct(&self) -> bool {
        matches!(self.tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type)
    }

    pub(super) fn is_pointer(&self) -> bool {
        matches!(self.tag, dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type)
    }

    /// Whether it is another type under a name or a qualifier.
    pub(super) fn is_alias(&self) -> bool {
        matches!(
            self.tag,
            dw::DW_TAG_typedef | dw::DW_TAG_const_type | dw::DW_TAG_volatile_type | dw::DW_TAG_restrict_type
        )
    }
}

/// The type that an entry's `DW_AT_type` refers to.
pub(super) fn type_id(unit: &gimli::Unit<Slice>, entry: &DebugEntry) -> Option<TypeId> {
    Some(match entry.attr_value(dw::DW_AT_type)? {
        AttributeValue::UnitRef(offset) => {
            offset.to_debug_info_offset(&unit.header).map_or(DANGLING, |it| TypeId(it.0))
        }
        AttributeValue::DebugInfoRef(offset) => TypeId(offset.0),
        _ => DANGLING,
    })
}

impl Declarations {
    pub(super) fn read(guest: &Module) -> Declarations {
        let dwarf = load(guest);
        let (mut all, mut headers, mut room) = (Declarations::default(), dwarf.units(), DWARF_ENTRIES);
        while let Ok(Some(header)) = headers.next() {
            let (Ok(unit), known) = (dwarf.unit(header), all.types.len()) else { continue };
            // A struct that is cut short would lack fields, so none of its unit counts.
            match all.read_unit(&dwarf, &unit, &mut room) {
                _ if room == 0 => return Declarations { is_too_large: true, ..Declarations::default() },
                Ok(is_rust) => all.index_from(known, is_rust),
                Err(_) => all.types.truncate(known),
            }
        }
        all
    }

    /// Gives whether it is Rust's.
    fn read_unit(
        &mut self,
        dwarf: &gimli::Dwarf<Slice>,
        unit: &gimli::Unit<Slice>,
        room: &mut usize,
    ) -> gimli::Result<bool> {
        let (mut entries, mut is_rust) = (unit.entries(), false);
        // The types that the entry is inside, with their depths.
        let mut around: Vec<(isize, TypeId)> = Vec::new();
        while let Some(entry) = entries.next_dfs()?
            && *room > 0
        {
            is_rust |= entry.attr_value(dw::DW_AT_language) == Some(AttributeValue::Language(dw::DW_LANG_Rust));
            while around.pop_if(|(depth, _)| *depth >= entry.depth()).is_some() {}
            if TYPE_TAGS.contains(&entry.tag())
                && let Some(offset) = entry.offset().to_debug_info_offset(&unit.header)
            {
                *room -= 1;
                self.types.insert(TypeId(offset.0), declaration(dwarf, unit, entry));
                around.push((entry.depth(), TypeId(offset.0)));
            } else if PART_TAGS.contains(&entry.tag())
                && let Some((depth, whole)) = around.last()
                && depth + 1 == entry.depth()
            {
                *room -= 1;
                self.types[whole].parts.push(declaration(dwarf, unit, entry));
            }
        }
        Ok(is_rust)
    }

    /// Notes the names of one unit's types, which start at this position.
    fn index_from(&mut self, first: usize, is_rust: bool) {
        let mut typedefs = Vec::new();
        for (id, ty) in &self.types[first..] {
            // Rust's constants are not names by themselves, and its library has hundreds.
            for part in ty.parts.iter().filter(|part| part.tag == dw::DW_TAG_enumerator && !is_rust) {
                let Some(name) = &part.name else { continue };
                let known = self.constants.entry(name.clone()).or_insert(part.number);
                if *known != part.number {
                    *known = None;
                }
            }
            let Some(name) = &ty.name else { continue };
            let keyword = match ty.tag {
                dw::DW_TAG_structure_type | dw::DW_TAG_class_type => Some("struct"),
                dw::DW_TAG_enumeration_type => Some("enum"),
                dw::DW_TAG_union_type => Some("union"),
                dw::DW_TAG_typedef => None,
                _ => continue,
            };
            match keyword {
                Some(keyword) => self.by_name.entry(format!("{keyword} {name}")).or_default().push(*id),
                None => typedefs.extend(ty.inner.map(|inner| (inner, name.clone()))),
            }
            self.by_name.entry(name.to_string()).or_default().push(*id);
        }
        // In `typedef struct { ... } point`, the struct has no other name.
        for (inner, name) in typedefs {
            if let Some(ty) = self.types.get_mut(&inner)
                && (ty.is_struct() || matches!(ty.tag, dw::DW_TAG_enumeration_type | dw::DW_TAG_union_type))
            {
                ty.name.get_or_insert(name);
            }
        }
    }
}

fn declaration(dwarf: &gimli::Dwarf<Slice>, unit: &gimli::Unit<Slice>, entry: &DebugEntry) -> Declaration {
    let unsigned = |attribute| entry.attr_value(attribute)?.udata_value();
    let name = entry
        .attr_value(dw::DW_AT_name)
        .map(|name| dwarf.attr_string(unit, name).ok().filter(|it| it.len() <= DWARF_NAME_BYTES));
    let number = match (entry.tag(), entry.attr_value(dw::DW_AT_const_value)) {
        (dw::DW_TAG_enumerator, Some(AttributeValue::Sdata(n))) => Some(n.into()),
        (dw::DW_TAG_enumerator, Some(AttributeValue::Udata(n))) => Some(n.into()),
        (dw::DW_TAG_subrange_type, _) if unsigned(dw::DW_AT_lower_bound).is_none_or(|first| first == 0) => {
            unsigned(dw::DW_AT_count).map(i128::from).or_else(|| Some(i128::from(unsigned(dw::DW_AT_upper_bound)?) + 1))
        }
        _ => unsigned(dw::DW_AT_data_member_location).map(i128::from),
    };
    let by_reference = AttributeValue::CallingConvention(dw::DW_CC_pass_by_reference);
    Declaration {
        tag: entry.tag(),
        name: name.flatten().map(|name| name.to_string_lossy().into()),
        inner: type_id(unit, entry),
        size: unsigned(dw::DW_AT_byte_size),
        align: unsigned(dw::DW_AT_alignment),
        encoding: match entry.attr_value(dw::DW_AT_encoding) {
            Some(AttributeValue::Encoding(encoding)) => Some(encoding),
            _ => None,
        },
        number,
        is_incomplete: entry.has_attr(dw::DW_AT_declaration),
        is_passed_by_reference: entry.attr_value(dw::DW_AT_calling_convention) == Some(by_reference),
        oddity: match name {
            Some(None) => Some("has a name that is unreadable or too long"),
            _ => ODDITIES.iter().find(|(attribute, _)| entry.has_attr(*attribute)).map(|(_, oddity)| *oddity),
        },
        parts: Vec::new(),
    }
}
