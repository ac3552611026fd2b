//! Random WIT types, their values, and those values as a user would write them.

use proptest::collection::vec;
use proptest::num::{f32, f64};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::Union;
use wasmtime::component::Val;

/// Fields, cases and flags are named by their positions.
#[derive(Clone, Debug)]
pub enum Ty {
    Primitive(&'static str),
    List(Box<Ty>),
    Option(Box<Ty>),
    Tuple(Vec<Ty>),
    Record(Vec<Ty>),
    Variant(Vec<Option<Ty>>),
    /// The payloads of `ok` and `err`.
    Result(Vec<Option<Ty>>),
    Enum(usize),
    Flags(usize),
}

const PRIMITIVES: &[&str] =
    &["bool", "s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64", "f32", "f64", "char", "string"];

pub fn label(position: usize) -> String {
    format!("the-m{position}")
}

pub fn typed_values() -> impl Strategy<Value = (Ty, Vec<Val>)> {
    let leaf = prop_oneof![
        8 => select(PRIMITIVES).prop_map(Ty::Primitive),
        1 => Just(Ty::List(Box::new(Ty::Primitive("u8")))),
        1 => (1..300_usize).prop_map(Ty::Enum),
        1 => (1..=32_usize).prop_map(Ty::Flags),
    ];
    let types = leaf.prop_recursive(4, 48, 4, |inner| {
        prop_oneof![
            inner.clone().prop_map(|item| Ty::List(Box::new(item))),
            inner.clone().prop_map(|some| Ty::Option(Box::new(some))),
            inner.clone().prop_map(|some| Ty::Option(Box::new(Ty::Option(Box::new(some))))),
            vec(inner.clone(), 1..5).prop_map(Ty::Tuple),
            vec(inner.clone(), 1..8).prop_map(Ty::Record),
            vec(option::of(inner.clone()), 1..5).prop_map(Ty::Variant),
            vec(option::of(inner), 2).prop_map(Ty::Result),
        ]
    });
    types.prop_flat_map(|ty| (Just(ty.clone()), vec(value(&ty), 4)))
}

fn value(ty: &Ty) -> BoxedStrategy<Val> {
    let all = |parts: &[Ty]| parts.iter().map(value).collect::<Vec<_>>();
    let case = |payloads: &[Option<Ty>]| {
        Union::new(payloads.iter().enumerate().map(|(position, payload)| match payload {
            Some(ty) => value(ty).prop_map(move |val| (position, Some(Box::new(val)))).boxed(),
            None => Just((position, None)).boxed(),
        }))
    };
    match ty {
        Ty::Primitive(name) => primitive(name),
        Ty::List(item) => vec(value(item), 0..4).prop_map(Val::List).boxed(),
        Ty::Option(some) => option::of(value(some)).prop_map(|val| Val::Option(val.map(Box::new))).boxed(),
        Ty::Tuple(parts) => all(parts).prop_map(Val::Tuple).boxed(),
        Ty::Record(fields) => all(fields).prop_map(|vals| Val::Record((0..).map(label).zip(vals).collect())).boxed(),
        Ty::Variant(cases) => case(cases).prop_map(|(position, val)| Val::Variant(label(position), val)).boxed(),
        Ty::Result(cases) => {
            case(cases).prop_map(|(position, val)| Val::Result(if position == 0 { Ok(val) } else { Err(val) })).boxed()
        }
        Ty::Enum(count) => (0..*count).prop_map(|position| Val::Enum(label(position))).boxed(),
        Ty::Flags(count) => {
            subsequence((0..*count).map(label).collect::<Vec<_>>(), 0..=*count).prop_map(Val::Flags).boxed()
        }
    }
}

/// No NaN, which a clause could not find equal to itself.
fn primitive(name: &str) -> BoxedStrategy<Val> {
    match name {
        "bool" => any::<bool>().prop_map(Val::Bool).boxed(),
        "s8" => any::<i8>().prop_map(Val::S8).boxed(),
        "u8" => any::<u8>().prop_map(Val::U8).boxed(),
        "s16" => any::<i16>().prop_map(Val::S16).boxed(),
        "u16" => any::<u16>().prop_map(Val::U16).boxed(),
        "s32" => any::<i32>().prop_map(Val::S32).boxed(),
        "u32" => any::<u32>().prop_map(Val::U32).boxed(),
        "s64" => any::<i64>().prop_map(Val::S64).boxed(),
        "u64" => any::<u64>().prop_map(Val::U64).boxed(),
        "f32" => f32::ANY.prop_filter("NaN", |x| !x.is_nan()).prop_map(Val::Float32).boxed(),
        "f64" => f64::ANY.prop_filter("NaN", |x| !x.is_nan()).prop_map(Val::Float64).boxed(),
        "char" => any::<char>().prop_map(Val::Char).boxed(),
        _ => vec(any::<char>(), 0..6).prop_map(|text| Val::String(text.into_iter().collect())).boxed(),
    }
}

pub fn literal(ty: &Ty, val: &Val) -> String {
    let listed = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(", ");
    let text =
        |text: &str| format!("'{}'", text.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect::<String>());
    let double = |x: f64| if x.is_finite() { format!("{x:?}") } else { format!("({:?} / 0.0)", x.signum()) };
    let case = |name: &str, ty: &Option<Ty>, payload: &Option<Box<Val>>| match ty.as_ref().zip(payload.as_ref()) {
        Some((ty, payload)) => format!("{{'{name}': {}}}", literal(ty, payload)),
        None => format!("'{name}'"),
    };
    match (ty, val) {
        (Ty::List(item), Val::List(bytes)) if matches!(**item, Ty::Primitive("u8")) => {
            format!("bytes([{}])", listed(&mut bytes.iter().map(|byte| literal(item, byte))))
        }
        (Ty::List(item), Val::List(vals)) => format!("[{}]", listed(&mut vals.iter().map(|val| literal(item, val)))),
        (Ty::Tuple(parts), Val::Tuple(vals)) => {
            format!("[{}]", listed(&mut parts.iter().zip(vals).map(|(ty, val)| literal(ty, val))))
        }
        (Ty::Record(fields), Val::Record(vals)) => {
            let field = |(ty, (name, val)): (&Ty, &(String, Val))| format!("'{name}': {}", literal(ty, val));
            format!("{{{}}}", listed(&mut fields.iter().zip(vals).map(field)))
        }
        (Ty::Option(some), Val::Option(Some(val))) if matches!(**some, Ty::Option(_)) => {
            format!("{{'some': {}}}", literal(some, val))
        }
        (Ty::Option(some), Val::Option(val)) => val.as_ref().map_or("null".to_owned(), |val| literal(some, val)),
        (Ty::Variant(cases), Val::Variant(name, payload)) => {
            case(name, &cases[(0..).position(|position| label(position) == *name).unwrap()], payload)
        }
        (Ty::Result(cases), Val::Result(Ok(payload))) => case("ok", &cases[0], payload),
        (Ty::Result(cases), Val::Result(Err(payload))) => case("err", &cases[1], payload),
        (_, Val::Enum(name)) => format!("'{name}'"),
        (_, Val::Flags(names)) => format!("{names:?}"),
        (_, Val::String(string)) => text(string),
        (_, Val::Char(c)) => text(&c.to_string()),
        (_, Val::Float32(x)) => double((*x).into()),
        (_, Val::Float64(x)) => double(*x),
        // An integer or a bool, which shows as `U8(1)`.
        (_, scalar) => format!("{scalar:?}").split(['(', ')']).nth(1).unwrap().to_owned(),
    }
}
