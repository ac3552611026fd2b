//! A script's arguments as wasmtime's values, and wasmtime's values against a script's patterns.

use wasmtime::error::Context;
use wasmtime::{AnyRef, ExternRef, Result, Rooted, Store, Val, bail};
use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

/// A value in a form that can be compared across stores. Floats are their bits.
#[derive(Debug, PartialEq)]
pub enum Observed {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    Null,
    Function,
    Exception,
    /// With the host's number, unless it holds a value of the guest's.
    Extern(Option<u32>),
    /// The host's number as an `anyref`.
    Host(Option<u32>),
    I31(i32),
    Struct,
    Array,
}

pub fn argument(store: &mut Store<()>, written: &WastArg) -> Result<Val> {
    use AbstractHeapType as Heap;
    let WastArg::Core(written) = written else { bail!("{written:?} is not a core value") };
    Ok(match written {
        WastArgCore::I32(n) => Val::I32(*n),
        WastArgCore::I64(n) => Val::I64(*n),
        WastArgCore::F32(x) => Val::F32(x.bits),
        WastArgCore::F64(x) => Val::F64(x.bits),
        WastArgCore::V128(lanes) => Val::V128(u128::from_le_bytes(lanes.to_le_bytes()).into()),
        WastArgCore::RefNull(HeapType::Abstract { ty, .. }) => match ty {
            Heap::Extern | Heap::NoExtern => Val::ExternRef(None),
            Heap::Func | Heap::NoFunc => Val::FuncRef(None),
            Heap::Exn | Heap::NoExn => Val::ExnRef(None),
            _ => Val::AnyRef(None),
        },
        WastArgCore::RefNull(other) => bail!("this runner has no null of {other:?}"),
        WastArgCore::RefExtern(n) => ExternRef::new(store, *n)?.into(),
        WastArgCore::RefHost(n) => {
            let host = ExternRef::new(&mut *store, *n)?;
            AnyRef::convert_extern(store, host)?.into()
        }
    })
}

pub fn observe(store: &mut Store<()>, value: &Val) -> Result<Observed> {
    let number = |store: &Store<()>, host: Rooted<ExternRef>| -> Result<_> {
        Ok(host.data(store)?.and_then(|data| data.downcast_ref().copied()))
    };
    Ok(match *value {
        Val::I32(n) => Observed::I32(n),
        Val::I64(n) => Observed::I64(n),
        Val::F32(bits) => Observed::F32(bits),
        Val::F64(bits) => Observed::F64(bits),
        Val::V128(lanes) => Observed::V128(lanes.as_u128()),
        Val::FuncRef(Some(_)) => Observed::Function,
        Val::ExnRef(Some(_)) => Observed::Exception,
        Val::ExternRef(Some(host)) => Observed::Extern(number(store, host)?),
        Val::AnyRef(Some(any)) if any.is_i31(&*store)? => Observed::I31(any.unwrap_i31(&*store)?.get_i32()),
        Val::AnyRef(Some(any)) if any.is_struct(&*store)? => Observed::Struct,
        Val::AnyRef(Some(any)) if any.is_array(&*store)? => Observed::Array,
        Val::AnyRef(Some(any)) => {
            let host = ExternRef::convert_any(&mut *store, any)?;
            Observed::Host(number(store, host)?)
        }
        _ => value.ref_().filter(|it| it.is_null()).map(|_| Observed::Null).context("a value of an unknown kind")?,
    })
}

impl Observed {
    pub fn meets(&self, expected: &WastRet) -> bool {
        matches!(expected, WastRet::Core(pattern) if self.fits(pattern))
    }

    fn fits(&self, pattern: &WastRetCore) -> bool {
        use {Observed as O, WastRetCore as P};
        match (self, pattern) {
            (_, P::Either(choices)) => choices.iter().any(|choice| self.fits(choice)),
            (O::I32(n), P::I32(wanted)) => n == wanted,
            (O::I64(n), P::I64(wanted)) => n == wanted,
            (O::F32(bits), P::F32(wanted)) => fits_f32(*bits, wanted),
            (O::F64(bits), P::F64(wanted)) => fits_f64(*bits, wanted),
            (O::V128(bits), P::V128(wanted)) => fits_v128(*bits, wanted),
            (O::Extern(n), P::RefExtern(wanted)) => wanted.is_none() || n == wanted,
            (O::Host(n), P::RefHost(wanted)) => *n == Some(*wanted),
            (O::Null, P::RefNull(_))
            | (O::Function, P::RefFunc(_))
            | (O::Host(_), P::RefAny)
            | (O::I31(_), P::RefI31 | P::RefEq | P::RefAny)
            | (O::Struct, P::RefStruct | P::RefEq | P::RefAny)
            | (O::Array, P::RefArray | P::RefEq | P::RefAny) => true,
            _ => false,
        }
    }
}

fn fits_f32(bits: u32, pattern: &NanPattern<F32>) -> bool {
    const QUIET_NAN: u32 = 0x7fc0_0000;
    match pattern {
        NanPattern::CanonicalNan => bits << 1 == QUIET_NAN << 1,
        NanPattern::ArithmeticNan => bits & QUIET_NAN == QUIET_NAN,
        NanPattern::Value(wanted) => bits == wanted.bits,
    }
}

fn fits_f64(bits: u64, pattern: &NanPattern<F64>) -> bool {
    const QUIET_NAN: u64 = 0x7ff8 << 48;
    match pattern {
        NanPattern::CanonicalNan => bits << 1 == QUIET_NAN << 1,
        NanPattern::ArithmeticNan => bits & QUIET_NAN == QUIET_NAN,
        NanPattern::Value(wanted) => bits == wanted.bits,
    }
}

fn fits_v128(bits: u128, pattern: &V128Pattern) -> bool {
    fn each<T>(bits: u128, lanes: &[T], fits: impl Fn(u128, &T) -> bool) -> bool {
        lanes.iter().enumerate().all(|(lane, wanted)| fits(bits >> (lane * 128 / lanes.len()), wanted))
    }
    match pattern {
        V128Pattern::I8x16(lanes) => each(bits, lanes, |lane, wanted| lane as i8 == *wanted),
        V128Pattern::I16x8(lanes) => each(bits, lanes, |lane, wanted| lane as i16 == *wanted),
        V128Pattern::I32x4(lanes) => each(bits, lanes, |lane, wanted| lane as i32 == *wanted),
        V128Pattern::I64x2(lanes) => each(bits, lanes, |lane, wanted| lane as i64 == *wanted),
        V128Pattern::F32x4(lanes) => each(bits, lanes, |lane, wanted| fits_f32(lane as u32, wanted)),
        V128Pattern::F64x2(lanes) => each(bits, lanes, |lane, wanted| fits_f64(lane as u64, wanted)),
    }
}
