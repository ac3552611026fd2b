//! The types of a core function's values: the core values that carry each, and its layout in memory.

use crate::expr::eval::{Evaluator, Machine, Stop};
use crate::expr::syntax::{Expr, spell};
use crate::expr::tree::Node;
use crate::expr::{IntType, Value};
use std::fmt;
use std::sync::{Arc, OnceLock};
use wasmparser::ValType;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ValueType {
    Int(IntType),
    /// A narrow integer whose core value may have anything in its upper bits, as under Rust's own ABI.
    Low(IntType),
    /// An i32 or i64 that nothing declares. It is read as signed, and a step may also give it unsigned.
    Undeclared {
        bits: u32,
    },
    F32,
    F64,
    Bool,
    Char,
    Pointer,
    V128,
    Ref,
    Bytes,
    String,
    CString,
    List(Arc<ValueType>),
    /// Bytes, a string or a list that is passed as an address alone, with its length.
    Sized(Arc<ValueType>, Arc<Formula>),
    /// So many items, in place.
    Array(Arc<ValueType>, usize),
    PointerTo(Arc<ValueType>),
    Struct(Arc<Struct>),
    Enum(Arc<Enum>),
    Handle(Arc<str>),
    /// Text, in a `String` or a `CString`, that parses to this shape.
    Json {
        shape: Arc<ValueType>,
        text: Arc<ValueType>,
    },
    /// With the number that stands for null, if one does.
    Option(Arc<ValueType>, Option<i128>),
    Result(Option<Arc<ValueType>>, Arc<ValueType>),
    /// A JavaScript value: an externref, or else an index.
    Js {
        shape: Arc<ValueType>,
        is_reference: bool,
    },
    Custom(Arc<Custom>),
    /// These two are only ever shapes of JSON.
    Map(Arc<ValueType>),
    Any,
    /// A component's own type, as a spec has written it. No core function passes one.
    Component(Arc<str>, super::Wit),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Struct {
    /// Empty for one that is written in place.
    pub name: String,
    pub fields: Vec<Field>,
    pub size: usize,
    pub align: usize,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Field {
    pub name: Arc<str>,
    pub ty: ValueType,
    pub offset: usize,
}

/// An integer with names for some of its values. As in C, it may have others.
#[derive(Debug, PartialEq)]
pub(crate) struct Enum {
    pub name: String,
    pub repr: IntType,
    pub constants: Vec<(String, i128)>,
}

/// An address that stands for a value, by a convention that a spec describes.
#[derive(Debug, PartialEq)]
pub(crate) struct Custom {
    pub name: String,
    pub value: ValueType,
    pub read: Formula,
    /// The procedure that makes one.
    pub write: Option<String>,
}

/// An expression inside a type. It is checked once the types of the names that it sees are known.
pub(crate) struct Formula {
    pub(super) syntax: Expr,
    /// With the number of its slots.
    pub(super) checked: OnceLock<(Node, usize)>,
}

impl Formula {
    pub(crate) fn node(&self) -> Option<&Node> {
        self.checked.get().map(|(node, _)| node)
    }

    /// `seen` are the other parameters or fields, in order.
    pub(crate) fn value(&self, machine: &mut dyn Machine, seen: &[Value]) -> Result<Value, Stop> {
        let (node, slots) = self.checked.get().expect("a plan has only checked types");
        let mut slots: Vec<_> = (0..*slots).map(|slot| seen.get(slot).cloned().unwrap_or_default()).collect();
        Evaluator::new(machine, &mut slots).value(node)
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Formula) -> bool {
        self.syntax.span.as_str() == other.syntax.span.as_str()
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.syntax.span.one_line())
    }
}

/// One of the core values that carry a type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// Or a length, which is as wide.
    Address,
    Number(ValType),
    Reference,
    JsReference,
}

impl Part {
    pub(crate) fn is(self, core: ValType, address: ValType) -> bool {
        match self {
            Part::Address => core == address,
            Part::Number(own) => core == own,
            Part::Reference => core.is_reference_type(),
            Part::JsReference => core == ValType::EXTERNREF,
        }
    }

    /// Its size and alignment in a return area.
    pub(crate) fn bytes(self, address_bytes: usize) -> usize {
        match self {
            Part::Address => address_bytes,
            Part::Number(ValType::I64 | ValType::F64) => 8,
            Part::Number(ValType::V128) => 16,
            _ => 4,
        }
    }
}

impl Struct {
    /// Lays the fields out as C does.
    pub(crate) fn new(name: String, members: Vec<(Arc<str>, ValueType)>, address_bytes: usize) -> Struct {
        let (mut fields, mut size, mut align) = (Vec::new(), 0usize, 1);
        for (name, ty) in members {
            let (own_size, own_align) = ty.size_and_align(address_bytes);
            let offset = size.next_multiple_of(own_align);
            (size, align) = (offset + own_size, align.max(own_align));
            fields.push(Field { name, ty, offset });
        }
        Struct { name, fields, size: size.next_multiple_of(align), align }
    }
}

pub(super) const NAMED: [(&str, ValueType); 11] = [
    ("f32", ValueType::F32),
    ("f64", ValueType::F64),
    ("bool", ValueType::Bool),
    ("char", ValueType::Char),
    ("ptr", ValueType::Pointer),
    ("bytes", ValueType::Bytes),
    ("string", ValueType::String),
    ("cstr", ValueType::CString),
    ("v128", ValueType::V128),
    ("ref", ValueType::Ref),
    ("any", ValueType::Any),
];

impl ValueType {
    pub(crate) const BYTE: ValueType = ValueType::Int(IntType { signed: false, bits: 8 });

    pub(crate) fn of_core(core: ValType) -> ValueType {
        match core {
            ValType::I32 => ValueType::Undeclared { bits: 32 },
            ValType::I64 => ValueType::Undeclared { bits: 64 },
            ValType::F32 => ValueType::F32,
            ValType::F64 => ValueType::F64,
            ValType::V128 => ValueType::V128,
            ValType::Ref(_) => ValueType::Ref,
        }
    }

    pub(crate) fn is_scalar(&self) -> bool {
        use ValueType::*;
        matches!(self, Int(_) | Low(_) | Undeclared { .. } | F32 | F64 | Bool | Char | Pointer | V128 | Ref | Enum(_))
    }

    /// Whether compiled code can check it.
    pub(crate) fn is_plain(&self) -> bool {
        self.is_scalar() || matches!(self, ValueType::Bytes | ValueType::String | ValueType::CString)
    }

    /// Whether its value is in memory, at an address that is its first core value.
    pub(crate) fn is_buffer(&self) -> bool {
        use ValueType::*;
        match self {
            Bytes | String | CString | List(_) | Sized(..) | PointerTo(_) | Json { .. } | Custom(_) => true,
            Struct(_) | Array(..) => self.only_scalar().is_none(),
            Option(inner, None) => inner.is_buffer(),
            _ => false,
        }
    }

    pub(crate) fn has_length(&self) -> bool {
        self.is_buffer() && self.width() == 2
    }

    /// Whether a first core value of 0 is no value of it, and so can stand for null.
    pub(crate) fn has_null(&self) -> bool {
        self.is_buffer() || matches!(self, ValueType::Handle(_) | ValueType::Js { .. } | ValueType::Pointer)
    }

    /// C passes a struct that holds just one scalar as that scalar.
    pub(crate) fn only_scalar(&self) -> Option<&ValueType> {
        match self {
            ValueType::Struct(own) if own.fields.len() == 1 => own.fields[0].ty.only_scalar(),
            ValueType::Array(item, 1) => item.only_scalar(),
            ValueType::Struct(_) | ValueType::Array(..) => None,
            other => Some(other).filter(|other| other.width() == 1),
        }
    }

    /// Whether every core value is one of this type.
    pub(crate) fn takes_any_bits(&self) -> bool {
        match self {
            ValueType::Int(int) => int.bits >= 32,
            other => other.is_scalar() && !matches!(other, ValueType::Bool | ValueType::Char),
        }
    }

    pub(crate) fn with_open_upper_bits(&self) -> ValueType {
        match self {
            ValueType::Int(int) if int.bits < 32 => ValueType::Low(*int),
            other => other.clone(),
        }
    }

    pub(crate) fn flat(&self) -> Vec<Part> {
        use ValueType::*;
        let number = |core| vec![Part::Number(core)];
        let integer = |bits| number(if bits == 64 { ValType::I64 } else { ValType::I32 });
        match self {
            Int(IntType { bits, .. }) | Low(IntType { bits, .. }) | Undeclared { bits } => integer(*bits),
            Enum(own) => integer(own.repr.bits),
            Bool | Char | Js { is_reference: false, .. } => number(ValType::I32),
            F32 => number(ValType::F32),
            F64 => number(ValType::F64),
            V128 => number(ValType::V128),
            Ref => vec![Part::Reference],
            Js { .. } => vec![Part::JsReference],
            Bytes | String | List(_) => vec![Part::Address; 2],
            Pointer | CString | Sized(..) | PointerTo(_) | Handle(_) | Custom(_) => vec![Part::Address],
            Map(_) | Any | Component(..) => vec![Part::Address],
            Struct(_) | Array(..) => self.only_scalar().map_or(vec![Part::Address], ValueType::flat),
            Json { text, .. } => text.flat(),
            Option(inner, Some(null)) if is_wide(*null) && inner.flat() != integer(64) => number(ValType::F64),
            Option(inner, null) if null.is_some() || inner.has_null() => inner.flat(),
            Option(inner, _) => [number(ValType::I32), inner.flat()].concat(),
            Result(ok, error) => {
                [ok.as_ref().map_or(Vec::new(), |ok| ok.flat()), error.flat(), number(ValType::I32)].concat()
            }
        }
    }

    /// How many core values it takes.
    pub(crate) fn width(&self) -> usize {
        match self {
            ValueType::Bytes | ValueType::String | ValueType::List(_) => 2,
            _ if self.is_plain() => 1,
            _ => self.flat().len(),
        }
    }

    /// As a field or an item. Anything but a scalar, a struct or an array is laid out as its core values.
    pub(crate) fn size_and_align(&self, address_bytes: usize) -> (usize, usize) {
        let aligned = |size| (size, size);
        match self {
            ValueType::Int(int) | ValueType::Low(int) => aligned(int.bits as usize / 8),
            ValueType::Enum(own) => aligned(own.repr.bits as usize / 8),
            ValueType::Bool => aligned(1),
            ValueType::Struct(own) => (own.size, own.align),
            ValueType::Array(item, count) => {
                let (size, align) = item.size_and_align(address_bytes);
                (size.saturating_mul(*count), align)
            }
            other => {
                let (offsets, align) = offsets(&other.flat(), address_bytes);
                (offsets[offsets.len() - 1], align)
            }
        }
    }

    /// The types that it is directly made of.
    pub(crate) fn parts(&self) -> Vec<&ValueType> {
        use ValueType::*;
        match self {
            List(inner) | Sized(inner, _) | Array(inner, _) | PointerTo(inner) | Option(inner, _) | Map(inner) => {
                vec![inner]
            }
            Json { shape, .. } | Js { shape, .. } => vec![shape],
            Struct(own) => own.fields.iter().map(|field| &field.ty).collect(),
            Result(ok, error) => ok.iter().chain([error]).map(|part| &**part).collect(),
            Custom(own) => vec![&own.value],
            _ => Vec::new(),
        }
    }

    /// Whether it, or a type inside it, passes `test`.
    pub(crate) fn any(&self, test: &mut impl FnMut(&ValueType) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.any(test))
    }

    /// Whether it has a length that sees the parameters or fields beside it.
    pub(crate) fn is_sized(&self) -> bool {
        !self.is_plain() && !self.lengths().is_empty()
    }

    pub(crate) fn can_be_a_string(&self) -> bool {
        match self {
            ValueType::Option(inner, _) => inner.can_be_a_string(),
            other => matches!(other, ValueType::String | ValueType::Any),
        }
    }

    /// A run of so many items that nothing has written yet.
    pub(crate) fn zeroed(&self, count: usize) -> Value {
        match self {
            ValueType::Sized(run, _) => run.zeroed(count),
            ValueType::List(item) => Value::list(vec![Value::zero(&item.ty()); count]),
            ValueType::String => Value::String("\0".repeat(count).into()),
            _ => Value::Bytes(vec![0; count].into()),
        }
    }

    /// The lengths in it that see the parameters or fields beside it.
    pub(crate) fn lengths(&self) -> Vec<&Formula> {
        match self {
            ValueType::Struct(_) => Vec::new(),
            ValueType::Sized(inner, length) => inner.lengths().into_iter().chain([&**length]).collect(),
            other => other.parts().into_iter().flat_map(ValueType::lengths).collect(),
        }
    }

    /// With the types that it is made of by their fields, since a change in one of those changes its meaning.
    pub(crate) fn in_full(&self) -> String {
        let mut texts = indexmap::IndexSet::from([self.to_string()]);
        self.any(&mut |ty| {
            match ty {
                ValueType::Struct(own) if !own.name.is_empty() => {
                    _ = texts.insert(format!("{ty} = {}", fields_text(own)))
                }
                ValueType::Custom(own) => _ = texts.insert(format!("{ty} = {} as {:?}", own.value, own.read)),
                _ => {}
            }
            false
        });
        Vec::from_iter(texts).join("; ")
    }
}

/// Whether a number that stands for null needs more than 32 bits.
pub(super) fn is_wide(null: i128) -> bool {
    !(i32::MIN.into()..=u32::MAX.into()).contains(&null)
}

/// Where each core value lies in a C struct of them, followed by its size. Also its alignment.
pub(crate) fn offsets(parts: &[Part], address_bytes: usize) -> (Vec<usize>, usize) {
    let (mut offsets, mut end, mut align) = (Vec::new(), 0usize, 1);
    for size in parts.iter().map(|part| part.bytes(address_bytes)) {
        offsets.push(end.next_multiple_of(size));
        (end, align) = (end.next_multiple_of(size) + size, align.max(size));
    }
    offsets.push(end.next_multiple_of(align));
    (offsets, align)
}

fn fields_text(own: &Struct) -> String {
    let fields: Vec<_> = own.fields.iter().map(|field| format!("{}: {}", spell(&field.name), field.ty)).collect();
    format!("{{ {} }}", fields.join(", "))
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueType::Int(int) => write!(f, "{int}"),
            ValueType::Low(int) => write!(f, "low {int}"),
            ValueType::Undeclared { bits } => write!(f, "i{bits}"),
            ValueType::List(item) => write!(f, "list<{item}>"),
            ValueType::Sized(inner, length) => write!(f, "{inner}[{length:?}]"),
            ValueType::Array(item, count) => write!(f, "{item}[{count}]"),
            ValueType::PointerTo(inner) => write!(f, "*{inner}"),
            ValueType::Struct(own) if own.name.is_empty() => f.write_str(&fields_text(own)),
            ValueType::Struct(own) => f.write_str(&spell(&own.name)),
            ValueType::Enum(own) if own.name.is_empty() => write!(f, "{}", own.repr),
            ValueType::Enum(own) => f.write_str(&spell(&own.name)),
            ValueType::Custom(own) => f.write_str(&spell(&own.name)),
            ValueType::Handle(name) => write!(f, "handle<{}>", spell(name)),
            ValueType::Json { shape, text } if **text == ValueType::String => write!(f, "json<{shape}>"),
            ValueType::Json { shape, text } => write!(f, "json<{shape}, {text}>"),
            ValueType::Option(inner, None) => write!(f, "option<{inner}>"),
            ValueType::Option(inner, Some(null)) => write!(f, "option<{inner}, {null}>"),
            ValueType::Result(Some(ok), error) => write!(f, "result<{ok}, {error}>"),
            ValueType::Result(None, error) => write!(f, "result<_, {error}>"),
            ValueType::Js { shape, .. } if **shape == ValueType::Any => f.write_str("js"),
            ValueType::Js { shape, .. } => write!(f, "js<{shape}>"),
            ValueType::Map(value) => write!(f, "map<string, {value}>"),
            ValueType::Component(written, _) => f.write_str(written),
            named => f.write_str(NAMED.into_iter().find(|(_, ty)| ty == named).map_or("", |(name, _)| name)),
        }
    }
}
