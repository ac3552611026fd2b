//! Turns what DWARF declares into the types of signatures, with DWARF's own offsets. What cannot be read exactly is
//! refused, with the reason.

use super::declarations::{Declaration, Declarations, TypeId};
use super::{HOPS, Module};
use crate::abi::{Enum, Field, Struct, ValueType, is_type_word};
use crate::expr::IntType;
use crate::limits::{DWARF_ENTRIES, DWARF_VISITS, TYPE_NESTING, TYPE_PARTS, VALUE_BYTES};
use gimli::constants as dw;
use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

/// The error completes "it ...".
type Converted<T = ValueType> = Result<T, String>;

/// A guest's types.
pub(crate) struct SourceTypes<'a> {
    declared: &'a Declarations,
    address_bytes: usize,
    /// How many declarations have been looked at, which bounds the time that a hostile guest can take.
    visits: &'a Cell<usize>,
}

/// What a pointer points to.
pub(crate) struct Pointee {
    /// `None` for `void`, a function and the like.
    pub id: Option<TypeId>,
    pub is_const: bool,
    /// C's plain `char`.
    pub is_char: bool,
    /// Set for a struct.
    pub struct_name: Option<Arc<str>>,
    pub is_incomplete: bool,
}

/// How far one conversion has come.
#[derive(Clone, Copy)]
struct Position<'p> {
    depth: usize,
    parts: &'p Cell<usize>,
    follows_pointers: bool,
    /// The innermost struct.
    inside: Option<TypeId>,
}

impl Module {
    pub(crate) fn source_types<'a>(&'a self, visits: &'a Cell<usize>) -> SourceTypes<'a> {
        let declared = self.declarations.get_or_init(|| Declarations::read(self));
        SourceTypes {
            declared,
            address_bytes: if self.address_type == Some(wasmparser::ValType::I64) { 8 } else { 4 },
            visits,
        }
    }
}

impl<'a> SourceTypes<'a> {
    pub(crate) fn constant(&self, name: &str) -> Option<i128> {
        *self.declared.constants.get(name)?
    }

    pub(crate) fn named(&self, name: &str) -> Option<Result<ValueType, String>> {
        if self.declared.is_too_large {
            return Some(Err(format!("its DWARF has more than {DWARF_ENTRIES} types and fields, which is the limit")));
        }
        let all = self.declared.by_name.get(name)?;
        let is_complete = |id: &&TypeId| self.unaliased(**id).is_none_or(|(_, ty, _)| !ty.is_incomplete);
        let mut complete: Vec<_> = all.iter().filter(is_complete).copied().collect();
        if complete.is_empty() {
            complete.push(all[0]);
        }
        // One file may know what a field points to, and another only its name.
        let agreed = self.agreed(&complete, true).or_else(|| self.agreed(&complete, false));
        let agreed = agreed.unwrap_or_else(|| Err("is the name of several different types".to_owned()));
        Some(self.visit().and(agreed).map_err(|why| format!("it {why}")))
    }

    /// `None` if they differ.
    fn agreed(&self, ids: &[TypeId], follows_pointers: bool) -> Option<Converted> {
        let first = self.whole(ids[0], follows_pointers);
        ids[1..].iter().all(|id| self.whole(*id, follows_pointers) == first).then_some(first)
    }

    pub(crate) fn value_type(&self, id: TypeId) -> Option<ValueType> {
        let ty = self.whole(id, true).ok()?;
        // A signature will have only its name.
        let name = match &ty {
            ValueType::Struct(own) => &own.name,
            ValueType::Enum(own) => &own.name,
            _ => return Some(ty),
        };
        match (self.named(name).and_then(Result::ok), &ty) {
            (None, ValueType::Enum(own)) => Some(ValueType::Int(own.repr)),
            (named, _) => named,
        }
    }

    /// `None` unless it is a pointer.
    pub(crate) fn pointee(&self, id: TypeId) -> Option<Pointee> {
        let (_, pointer, _) = self.unaliased(id).filter(|(_, ty, _)| ty.is_pointer())?;
        let target = pointer.inner.and_then(|inner| self.unaliased(inner));
        let Some((id, ty, is_const)) = target else {
            let qualifier = pointer.inner.and_then(|inner| self.declared.types.get(&inner));
            let is_const = qualifier.is_some_and(|it| it.tag == dw::DW_TAG_const_type && it.inner.is_none());
            return Some(Pointee { id: None, is_const, is_char: false, struct_name: None, is_incomplete: false });
        };
        let struct_name = if ty.is_struct() { ty.name.clone() } else { None };
        Some(Pointee { id: Some(id), is_const, is_char: is_char(ty), struct_name, is_incomplete: ty.is_incomplete })
    }

    /// The type behind typedefs and qualifiers, and whether one of them is `const`.
    fn unaliased(&self, mut id: TypeId) -> Option<(TypeId, &'a Declaration, bool)> {
        let mut is_const = false;
        for _ in 0..HOPS {
            let ty = self.declared.types.get(&id)?;
            if !ty.is_alias() {
                return Some((id, ty, is_const));
            }
            is_const |= ty.tag == dw::DW_TAG_const_type;
            id = ty.inner?;
        }
        None
    }

    fn visit(&self) -> Converted<()> {
        self.visits.update(|visits| visits + 1);
        if self.visits.get() > DWARF_VISITS {
            return Err(format!("takes the reading of DWARF's types past {DWARF_VISITS} steps, which is the limit"));
        }
        Ok(())
    }

    fn add_part(&self, at: Position) -> Converted<()> {
        at.parts.update(|parts| parts + 1);
        if at.parts.get() > TYPE_PARTS || at.depth > TYPE_NESTING {
            return Err(format!("has more than {TYPE_PARTS} parts or {TYPE_NESTING} levels, which is the limit"));
        }
        self.visit()
    }

    fn whole(&self, id: TypeId, follows_pointers: bool) -> Converted {
        let parts = Cell::new(0);
        match self.convert(Some(id), Position { depth: 1, parts: &parts, follows_pointers, inside: None }) {
            // It may be small enough without all that it points to.
            Err(_) if follows_pointers => self.whole(id, false),
            converted => converted,
        }
    }

    fn convert(&self, id: Option<TypeId>, at: Position) -> Converted {
        self.add_part(at)?;
        let (id, ty, _) = id.and_then(|id| self.unaliased(id)).ok_or("is `void`, a function or of an unknown kind")?;
        let inside = Position { depth: at.depth + 1, ..at };
        if let Some(oddity) = ty.oddity {
            return Err(oddity.to_owned());
        }
        match ty.tag {
            _ if ty.is_incomplete => Err("is declared and never defined; a pointer to it can be a `handle`".to_owned()),
            _ if ty.is_pointer() => self.pointer(ty, inside),
            _ if ty.is_struct() => self.structure(ty, Position { inside: Some(id), ..inside }),
            dw::DW_TAG_base_type => number(ty),
            dw::DW_TAG_enumeration_type => self.enumeration(ty, inside),
            dw::DW_TAG_array_type => self.array(ty, inside),
            dw::DW_TAG_atomic_type => match self.convert(ty.inner, inside)? {
                scalar if scalar.is_scalar() => Ok(scalar),
                _ => Err("is atomic, and no number".to_owned()),
            },
            _ => Err("is a union".to_owned()),
        }
    }

    /// DWARF does not say whether a `char *` ends in a NUL, or how many numbers an `int *` has. So only a pointer to
    /// a struct is followed, and only if that does not lead back.
    fn pointer(&self, pointer: &Declaration, at: Position) -> Converted {
        if pointer.size.is_some_and(|size| size != self.address_bytes as u64) {
            return Err("is a pointer of an unusual size".to_owned());
        }
        let target = pointer.inner.and_then(|inner| self.unaliased(inner)).filter(|(_, ty, _)| ty.is_struct());
        let (Some((target, ..)), Some(inside), true) = (target, at.inside, at.follows_pointers) else {
            return Ok(ValueType::Pointer);
        };
        if self.leads_to(target, inside)? || self.whole(target, false).is_err() {
            return Ok(ValueType::Pointer);
        }
        self.add_part(at)?;
        let target = self.convert(Some(target), Position { depth: at.depth + 1, ..at })?;
        Ok(ValueType::Option(ValueType::PointerTo(target.into()).into(), None))
    }

    fn leads_to(&self, from: TypeId, wanted: TypeId) -> Converted<bool> {
        let (mut pending, mut seen) = (vec![from], HashSet::from([from]));
        while let Some(id) = pending.pop() {
            let Some(ty) = self.declared.types.get(&id) else { continue };
            for inner in ty.parts.iter().chain([ty]).filter_map(|it| it.inner) {
                self.visit()?;
                if seen.insert(inner) {
                    pending.push(inner);
                }
            }
        }
        Ok(seen.contains(&wanted))
    }

    fn enumeration(&self, ty: &Declaration, at: Position) -> Converted {
        let mut constants = Vec::new();
        for part in &ty.parts {
            self.visit()?;
            let (Some(name), Some(value)) = (&part.name, part.number) else {
                return Err("has a constant that cannot be read".to_owned());
            };
            constants.push((name.to_string(), value));
        }
        let repr = match (ty.inner.map(|inner| self.convert(Some(inner), at)).transpose()?, ty.size) {
            (Some(ValueType::Int(int)), size) if size.is_none_or(|size| size == u64::from(int.bits / 8)) => int,
            (None, Some(size @ (1 | 2 | 4 | 8))) => {
                IntType { signed: constants.iter().any(|(_, value)| *value < 0), bits: size as u32 * 8 }
            }
            _ => return Err("is an enum that is no integer of 8 to 64 bits".to_owned()),
        };
        Ok(ValueType::Enum(Arc::new(Enum { name: spelling("enum", ty), repr, constants })))
    }

    fn array(&self, ty: &Declaration, at: Position) -> Converted {
        let at = Position { depth: at.depth + ty.parts.len(), ..at };
        let is_text = ty.inner.and_then(|item| self.unaliased(item)).is_some_and(|(_, item, _)| is_char(item));
        let item = self.convert(ty.inner, at)?;
        let mut whole = if is_text { ValueType::BYTE } else { item };
        for dimension in ty.parts.iter().rev() {
            self.add_part(at)?;
            let count = dimension.number.filter(|count| *count > 0 && dimension.oddity.is_none());
            let count = count.ok_or("is an array of no fixed length")?;
            if count.saturating_mul(whole.size_and_align(self.address_bytes).0 as i128) > VALUE_BYTES as i128 {
                return Err("is larger than the limit of a value".to_owned());
            }
            whole = ValueType::Array(whole.into(), count as usize);
        }
        if ty.parts.is_empty() { Err("is an array of no fixed length".to_owned()) } else { Ok(whole) }
    }

    fn structure(&self, ty: &Declaration, at: Position) -> Converted {
        let size = ty.size.filter(|size| *size <= VALUE_BYTES as u64).ok_or("is larger than the limit of a value")?;
        let mut fields = Vec::new();
        for part in &ty.parts {
            self.visit()?;
            // A static member of C++ is only declared here.
            if !part.is_incomplete {
                self.add_field(part, at, &mut fields)?;
            }
        }
        // Rust lists them as they are written, and lays them out as it likes.
        fields.sort_by_key(|field| field.offset);
        let (mut end, mut align, mut names) = (0, 1, HashSet::new());
        for Field { name, ty, offset } in &fields {
            let (own_size, own_align) = ty.size_and_align(self.address_bytes);
            if *offset < end || offset + own_size > size as usize || !names.insert(name) {
                return Err(format!("has a field `{name}` that overlaps another, or lies outside it"));
            }
            (end, align) = (offset + own_size, align.max(own_align));
        }
        let is_aligned = |field: &Field| field.offset.is_multiple_of(field.ty.size_and_align(self.address_bytes).1);
        if !fields.iter().all(is_aligned) || !(size as usize).is_multiple_of(align) {
            align = 1;
        }
        let declared = ty.parts.iter().chain([ty]).filter_map(|it| it.align);
        let align =
            declared.filter(|it| it.is_power_of_two() && *it <= size).fold(align, |all, it| all.max(it as usize));
        if fields.is_empty() {
            return Err("has no field".to_owned());
        }
        let whole =
            ValueType::Struct(Arc::new(Struct { name: spelling("struct", ty), fields, size: size as usize, align }));
        // A signature takes a struct of one number to be passed as that number, and these are not.
        match whole.only_scalar().map(|only| only.size_and_align(self.address_bytes).0) {
            Some(own_size) if own_size != size as usize || ty.is_passed_by_reference => {
                Err("holds one number, and is not passed as that number".to_owned())
            }
            _ => Ok(whole),
        }
    }

    fn add_field(&self, part: &Declaration, at: Position, fields: &mut Vec<Field>) -> Converted<()> {
        match part.tag {
            dw::DW_TAG_member => {}
            dw::DW_TAG_inheritance => return Err("has a base class".to_owned()),
            _ => return Err("is an enum with data".to_owned()),
        }
        let refuse = |why: &str| match &part.name {
            Some(name) if !why.ends_with("the limit") => format!("has a field `{name}` that {why}"),
            None if !why.ends_with("the limit") => format!("has a field with no name that {why}"),
            _ => why.to_owned(),
        };
        if let Some(oddity) = part.oddity {
            return Err(refuse(oddity));
        }
        let offset = part.number.filter(|offset| *offset <= VALUE_BYTES as i128);
        let offset = offset.ok_or_else(|| refuse("has no fixed offset"))? as usize;
        match (&part.name, self.convert(part.inner, at).map_err(|why| refuse(&why))?) {
            (Some(name), ty) => fields.push(Field { name: name.clone(), ty, offset }),
            // As in C, the fields of a struct with no name are those of the one around it.
            (None, ValueType::Struct(own)) => fields.extend(own.fields.iter().map(|it| Field {
                name: it.name.clone(),
                ty: it.ty.clone(),
                offset: offset + it.offset,
            })),
            (None, _) => return Err(refuse("is no struct")),
        }
        Ok(())
    }
}

fn is_char(ty: &Declaration) -> bool {
    ty.tag == dw::DW_TAG_base_type && ty.size == Some(1) && ty.name.as_deref() == Some("char")
}

/// The name by which a signature finds it.
fn spelling(keyword: &str, ty: &Declaration) -> String {
    match ty.name.as_deref() {
        Some(name) if is_type_word(name) => format!("{keyword} {name}"),
        name => name.unwrap_or_default().to_owned(),
    }
}

fn number(ty: &Declaration) -> Converted {
    let name = ty.name.as_deref().unwrap_or("a number");
    let integer = |signed, size: u64| Ok(ValueType::Int(IntType { signed, bits: size as u32 * 8 }));
    match (ty.encoding, ty.size) {
        // Its upper bits are open, and DWARF does not say how many they are.
        _ if name.contains("_BitInt") => Err(format!("is `{name}`, which no type here matches")),
        (Some(dw::DW_ATE_boolean), Some(1)) => Ok(ValueType::Bool),
        (Some(dw::DW_ATE_float), Some(4)) => Ok(ValueType::F32),
        (Some(dw::DW_ATE_float), Some(8)) => Ok(ValueType::F64),
        (Some(dw::DW_ATE_signed | dw::DW_ATE_signed_char), Some(size @ (1 | 2 | 4 | 8))) => integer(true, size),
        (Some(dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF), Some(size @ (1 | 2 | 4 | 8))) => {
            integer(false, size)
        }
        _ => Err(format!("is `{name}`, which no type here matches")),
    }
}
