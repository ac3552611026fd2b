//! WAVE, the notation in which `wasmtime run --invoke` takes a component's arguments and prints its result.

use crate::abi::{ComponentFunction, Wit};
use crate::expr::Value;
use crate::expr::syntax::spell;
use crate::runtime::component::{Lowering, lift_plain};
use anyhow::{Context, Result, anyhow, bail};
use std::sync::Arc;
use wasm_wave::untyped::UntypedFuncCall;
use wasm_wave::value::{Type, Value as Wave};
use wasm_wave::wasm::{WasmType, WasmValue};
use wasmtime::component::Val;

/// The name in a call, as a spec has it. wasmtime writes `ns:pkg/iface@1.0.0#f` as `ns:pkg/iface.f@1.0.0`.
pub(crate) fn callee_name(call: &str) -> String {
    let name = call.split('(').next().unwrap_or_default().trim().replace('%', "");
    let (path, version) = name.split_at(name.find('@').unwrap_or(name.len()));
    match path.split_once('.').filter(|(interface, _)| !name.contains('#') && !interface.starts_with('[')) {
        Some((interface, function)) => format!("{interface}{version}#{function}"),
        None => name,
    }
}

/// The same call as a step.
pub(crate) fn to_step(call: &str, function: &ComponentFunction) -> Result<String> {
    let types: Vec<_> = function.parameters.iter().map(|(_, ty)| wave_type(ty)).collect::<Result<_>>()?;
    function.result.as_ref().map(wave_type).transpose()?;
    let plain_call = format!("f{}", &call[call.find('(').context("a call needs parentheses")?..]);
    let arguments: Vec<Wave> = UntypedFuncCall::parse(&plain_call)
        .and_then(|call| call.to_wasm_params(&types))
        .map_err(|error| anyhow!("{}: {} takes {function}", error.kind(), function.name))?;
    let literal = |(argument, (_, ty)): (&Wave, &(String, Wit))| {
        lift_plain(ty, &to_val(ty, argument)).map(|value| value.to_string())
    };
    let literals: Vec<_> = arguments
        .iter()
        .zip(&function.parameters)
        .map(literal)
        .collect::<Option<_>>()
        .context("an argument has the wrong type")?;
    Ok(format!("{}({})", spell(&function.full_name()), literals.join(", ")))
}

pub(crate) fn print(ty: &Wit, result: &Value) -> Result<String> {
    let val = Lowering::default().lower(ty, result).map_err(anyhow::Error::msg)?;
    Ok(wasm_wave::to_string(&from_val(&wave_type(ty)?, val)?)?)
}

fn wave_type(ty: &Wit) -> Result<Type> {
    let names = |names: &[Arc<str>]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    let payload = |payload: &Option<Wit>| payload.as_ref().map(wave_type).transpose();
    let made = match ty {
        Wit::Bool => Some(Type::BOOL),
        Wit::Int(int) if int.signed => {
            [Type::S8, Type::S16, Type::S32, Type::S64].into_iter().nth(int.bits.ilog2() as usize - 3)
        }
        Wit::Int(int) => [Type::U8, Type::U16, Type::U32, Type::U64].into_iter().nth(int.bits.ilog2() as usize - 3),
        Wit::F32 => Some(Type::F32),
        Wit::F64 => Some(Type::F64),
        Wit::Char => Some(Type::CHAR),
        Wit::String => Some(Type::STRING),
        Wit::List(item) => Some(Type::list(wave_type(item)?)),
        Wit::Record(fields) => {
            Type::record(fields.iter().map(|(name, ty)| Ok((&**name, wave_type(ty)?))).collect::<Result<Vec<_>>>()?)
        }
        Wit::Tuple(parts) => Type::tuple(parts.iter().map(wave_type).collect::<Result<Vec<_>>>()?),
        Wit::Variant(cases) => {
            Type::variant(cases.iter().map(|(name, ty)| Ok((&**name, payload(ty)?))).collect::<Result<Vec<_>>>()?)
        }
        Wit::Enum(cases) => Type::enum_ty(names(cases)),
        Wit::Flags(flags) => Type::flags(names(flags)),
        Wit::Option(inner) => Some(Type::option(wave_type(inner)?)),
        Wit::Result(cases) => Some(Type::result(payload(&cases[0].1)?, payload(&cases[1].1)?)),
        Wit::Handle { .. } | Wit::Opaque(_) | Wit::Map(_) => None,
    };
    made.with_context(|| format!("WAVE cannot write a value of the type {ty}; use `--invoke`"))
}

/// `wave` was parsed as a value of `ty`.
fn to_val(ty: &Wit, wave: &Wave) -> Val {
    let payload = |ty: Option<&Wit>, wave: Option<std::borrow::Cow<Wave>>| {
        ty.zip(wave).map(|(ty, wave)| Box::new(to_val(ty, &wave)))
    };
    match ty {
        Wit::Int(int) => match (int.signed, int.bits) {
            (true, 8) => Val::S8(wave.unwrap_s8()),
            (true, 16) => Val::S16(wave.unwrap_s16()),
            (true, 32) => Val::S32(wave.unwrap_s32()),
            (true, _) => Val::S64(wave.unwrap_s64()),
            (false, 8) => Val::U8(wave.unwrap_u8()),
            (false, 16) => Val::U16(wave.unwrap_u16()),
            (false, 32) => Val::U32(wave.unwrap_u32()),
            (false, _) => Val::U64(wave.unwrap_u64()),
        },
        Wit::F32 => Val::Float32(wave.unwrap_f32()),
        Wit::F64 => Val::Float64(wave.unwrap_f64()),
        Wit::Char => Val::Char(wave.unwrap_char()),
        Wit::String => Val::String(wave.unwrap_string().into_owned()),
        Wit::List(item) => Val::List(wave.unwrap_list().map(|wave| to_val(item, &wave)).collect()),
        Wit::Record(fields) => Val::Record(
            fields
                .iter()
                .zip(wave.unwrap_record())
                .map(|((_, ty), (name, wave))| (name.into_owned(), to_val(ty, &wave)))
                .collect(),
        ),
        Wit::Tuple(parts) => {
            Val::Tuple(parts.iter().zip(wave.unwrap_tuple()).map(|(ty, wave)| to_val(ty, &wave)).collect())
        }
        Wit::Variant(cases) => {
            let (name, wave) = wave.unwrap_variant();
            let ty = cases.iter().find(|(case, _)| **case == *name).and_then(|(_, ty)| ty.as_ref());
            Val::Variant(name.into_owned(), payload(ty, wave))
        }
        Wit::Enum(_) => Val::Enum(wave.unwrap_enum().into_owned()),
        Wit::Flags(_) => Val::Flags(wave.unwrap_flags().map(Into::into).collect()),
        Wit::Option(inner) => Val::Option(payload(Some(inner), wave.unwrap_option())),
        Wit::Result(cases) => Val::Result(
            wave.unwrap_result()
                .map(|ok| payload(cases[0].1.as_ref(), ok))
                .map_err(|error| payload(cases[1].1.as_ref(), error)),
        ),
        Wit::Bool | Wit::Handle { .. } | Wit::Opaque(_) | Wit::Map(_) => Val::Bool(wave.unwrap_bool()),
    }
}

fn from_val(ty: &Type, val: Val) -> Result<Wave> {
    let payload =
        |ty: Option<Type>, val: Option<Box<Val>>| ty.zip(val).map(|(ty, val)| from_val(&ty, *val)).transpose();
    let all = |types: &mut dyn Iterator<Item = Type>, vals: Vec<Val>| {
        types.zip(vals).map(|(ty, val)| from_val(&ty, val)).collect::<Result<Vec<_>>>()
    };
    Ok(match val {
        Val::Bool(b) => Wave::make_bool(b),
        Val::S8(n) => Wave::make_s8(n),
        Val::S16(n) => Wave::make_s16(n),
        Val::S32(n) => Wave::make_s32(n),
        Val::S64(n) => Wave::make_s64(n),
        Val::U8(n) => Wave::make_u8(n),
        Val::U16(n) => Wave::make_u16(n),
        Val::U32(n) => Wave::make_u32(n),
        Val::U64(n) => Wave::make_u64(n),
        Val::Float32(x) => Wave::make_f32(x),
        Val::Float64(x) => Wave::make_f64(x),
        Val::Char(c) => Wave::make_char(c),
        Val::String(text) => Wave::make_string(text.into()),
        Val::List(items) => Wave::make_list(ty, all(&mut ty.list_element_type().into_iter().cycle(), items)?)?,
        Val::Tuple(items) => Wave::make_tuple(ty, all(&mut ty.tuple_element_types(), items)?)?,
        Val::Record(fields) => {
            let (names, vals): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
            Wave::make_record(
                ty,
                names.iter().map(String::as_str).zip(all(&mut ty.record_fields().map(|(_, ty)| ty), vals)?),
            )?
        }
        Val::Variant(name, val) => Wave::make_variant(
            ty,
            &name,
            payload(ty.variant_cases().find(|(case, _)| *case == name).and_then(|(_, ty)| ty), val)?,
        )?,
        Val::Enum(name) => Wave::make_enum(ty, &name)?,
        Val::Flags(names) => Wave::make_flags(ty, names.iter().map(String::as_str))?,
        Val::Option(val) => Wave::make_option(ty, payload(ty.option_some_type(), val)?)?,
        Val::Result(outcome) => {
            let (ok, error) = ty.result_types().unwrap_or_default();
            Wave::make_result(
                ty,
                match outcome {
                    Ok(val) => Ok(payload(ok, val)?),
                    Err(val) => Err(payload(error, val)?),
                },
            )?
        }
        _ => bail!("WAVE cannot write a handle"),
    })
}
