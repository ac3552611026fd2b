//! The types of a component's values.

use crate::expr::{IntType, Type};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wit {
    Bool,
    Int(IntType),
    F32,
    F64,
    Char,
    String,
    List(Arc<Wit>),
    /// With the tuple of a key and a value. Only HTTP's headers are one.
    Map(Arc<Wit>),
    Record(Arc<[(Arc<str>, Wit)]>),
    Tuple(Arc<[Wit]>),
    Variant(Cases),
    Enum(Arc<[Arc<str>]>),
    Flags(Arc<[Arc<str>]>),
    Option(Arc<Wit>),
    /// Its cases are `ok` and `err`.
    Result(Cases),
    Handle {
        resource: Arc<Resource>,
        is_owned: bool,
    },
    /// A stream or a future, by that word. It passes through unread.
    Opaque(&'static str),
}

pub(crate) type Cases = Arc<[(Arc<str>, Option<Wit>)]>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Resource {
    /// Where it is first named.
    pub interface: Option<String>,
    pub name: String,
    pub is_imported: bool,
}

impl Resource {
    /// The instances that it lies in.
    pub(crate) fn path(&self) -> Vec<String> {
        self.interface.iter().flat_map(|path| path.split('#')).map(str::to_owned).collect()
    }

    pub(crate) fn full_name(&self) -> String {
        super::qualified(self.interface.as_deref(), &self.name)
    }
}

impl Wit {
    pub(crate) const BYTE: Wit = Wit::Int(IntType { signed: false, bits: 8 });
    /// The shape of a core module's `ref`.
    pub(crate) const CORE_REFERENCE: Wit = Wit::Opaque("ref");

    /// Its type in expressions.
    pub(crate) fn ty(&self) -> Type {
        match self {
            Wit::Bool => Type::Bool,
            Wit::Int(_) => Type::Int,
            Wit::F32 | Wit::F64 => Type::Double,
            Wit::Char => Type::Char,
            Wit::String => Type::String,
            Wit::List(item) if **item == Wit::BYTE => Type::Bytes,
            Wit::List(item) => Type::list(item.ty()),
            Wit::Map(entry) => Type::map(entry.parts()[0].ty(), entry.parts()[1].ty()),
            Wit::Record(fields) => {
                Type::Record(fields.iter().map(|(name, field)| (name.clone(), field.ty())).collect())
            }
            Wit::Tuple(parts) => Type::Tuple(parts.iter().map(Wit::ty).collect()),
            Wit::Variant(cases) | Wit::Result(cases) => Type::Variant(
                cases.iter().map(|(name, payload)| (name.clone(), payload.as_ref().map(Wit::ty))).collect(),
            ),
            Wit::Enum(cases) => Type::Enum(cases.clone()),
            Wit::Flags(names) => Type::list(Type::Enum(names.clone())),
            // `null` alone could not tell the two kinds of none apart.
            Wit::Option(inner) if matches!(**inner, Wit::Option(_)) => {
                Type::Option(Arc::new(Type::Variant([("some".into(), Some(inner.ty()))].into())))
            }
            Wit::Option(inner) => Type::Option(Arc::new(inner.ty())),
            Wit::Handle { resource, .. } => Type::Handle(resource.full_name().into()),
            Wit::Opaque(word) => Type::Handle((*word).into()),
        }
    }

    /// The types that it is directly made of.
    pub(crate) fn parts(&self) -> Vec<&Wit> {
        match self {
            Wit::List(inner) | Wit::Map(inner) | Wit::Option(inner) => vec![inner],
            Wit::Record(fields) => fields.iter().map(|(_, field)| field).collect(),
            Wit::Tuple(parts) => parts.iter().collect(),
            Wit::Variant(cases) | Wit::Result(cases) => {
                cases.iter().filter_map(|(_, payload)| payload.as_ref()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether it, or a type inside it, passes `test`.
    pub(crate) fn any(&self, test: &impl Fn(&Wit) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.any(test))
    }
}

impl fmt::Display for Wit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let listed = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
        let case = |(name, payload): &(Arc<str>, Option<Wit>)| {
            payload.as_ref().map_or(name.to_string(), |payload| format!("{name}({payload})"))
        };
        match self {
            Wit::Bool => f.write_str("bool"),
            Wit::Int(int) => write!(f, "{int}"),
            Wit::F32 => f.write_str("f32"),
            Wit::F64 => f.write_str("f64"),
            Wit::Char => f.write_str("char"),
            Wit::String => f.write_str("string"),
            Wit::List(item) => write!(f, "list<{item}>"),
            Wit::Map(entry) => write!(f, "map<{}, {}>", entry.parts()[0], entry.parts()[1]),
            _ if let Some(name) = super::http::name_of(self) => f.write_str(name),
            Wit::Record(fields) => {
                write!(f, "record {{ {} }}", listed(&mut fields.iter().map(|(name, field)| format!("{name}: {field}"))))
            }
            Wit::Tuple(parts) => write!(f, "tuple<{}>", listed(&mut parts.iter().map(Wit::to_string))),
            Wit::Variant(cases) => write!(f, "variant {{ {} }}", listed(&mut cases.iter().map(case))),
            Wit::Enum(cases) => write!(f, "enum {{ {} }}", cases.join(", ")),
            Wit::Flags(names) => write!(f, "flags {{ {} }}", names.join(", ")),
            Wit::Option(inner) => write!(f, "option<{inner}>"),
            Wit::Result(cases) => {
                write!(
                    f,
                    "result<{}>",
                    listed(&mut cases.iter().map(|(_, payload)| payload.as_ref().map_or("_".into(), Wit::to_string)))
                )
            }
            Wit::Handle { resource, is_owned: true } => f.write_str(&resource.name),
            Wit::Handle { resource, is_owned: false } => write!(f, "borrow<{}>", resource.name),
            Wit::Opaque(word) => f.write_str(word),
        }
    }
}
