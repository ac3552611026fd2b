//! Reading and writing a guest's memory, within its bounds.

use super::{Machine, Refusal, Stop, within_bytes};
use crate::diagnostic::Span;
use crate::expr::nan;
use crate::expr::tree::{MemoryOp, Number};
use crate::expr::{IntType, Value};
use std::ops::Range;

pub(crate) fn extent(memory: &[u8], address: i128, length: i128) -> Result<Range<usize>, Refusal> {
    match address.checked_add(length) {
        Some(end) if address >= 0 && length >= 0 && end <= memory.len() as i128 => Ok(address as usize..end as usize),
        _ => Err(format!(
            "{length} bytes at address {address} are out of bounds of memory, which has {} bytes",
            memory.len()
        )
        .into()),
    }
}

fn view(memory: &[u8], address: i128, length: i128) -> Result<&[u8], Refusal> {
    let extent = extent(memory, address, length)?;
    within_bytes(extent.len())?;
    Ok(&memory[extent])
}

pub(super) fn utf8(bytes: &[u8]) -> Result<Value, Refusal> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(Value::String(text.into())),
        Err(error) => Err(format!("the bytes are not valid UTF-8 at offset {}", error.valid_up_to()).into()),
    }
}

pub(crate) fn bytes(memory: &[u8], address: i128, length: i128) -> Result<Value, Refusal> {
    Ok(Value::Bytes(view(memory, address, length)?.into()))
}

pub(crate) fn string(memory: &[u8], address: i128, length: i128) -> Result<Value, Refusal> {
    utf8(view(memory, address, length)?)
}

pub(crate) fn c_string(memory: &[u8], address: i128) -> Result<Value, Refusal> {
    let start = extent(memory, address, 1)?.start;
    let length = memchr::memchr(0, &memory[start..]);
    let length = length.ok_or_else(|| format!("there is no NUL between address {address} and the end of memory"))?;
    string(memory, address, length as i128)
}

fn utf16(memory: &[u8], address: i128, length: i128) -> Result<Value, Refusal> {
    let (units, []) = view(memory, address, length)?.as_chunks() else {
        return Err(format!("UTF-16 takes an even number of bytes, not {length}").into());
    };
    let text: Result<String, _> = char::decode_utf16(units.iter().map(|unit| u16::from_le_bytes(*unit))).collect();
    Ok(Value::String(text.map_err(|error| format!("the bytes are not valid UTF-16: {error}"))?.into()))
}

fn load(memory: &[u8], number: Number, address: i128) -> Result<Value, Refusal> {
    let mut bytes = [0; 8];
    bytes[..number.bytes()].copy_from_slice(view(memory, address, number.bytes() as i128)?);
    let bits = u64::from_le_bytes(bytes);
    Ok(match number {
        Number::Int(int) => Value::Int(int.wrap(bits.into())),
        Number::F32 => Value::Double(nan::widen(f32::from_bits(bits as u32))),
        Number::F64 => Value::Double(f64::from_bits(bits)),
    })
}

fn store(memory: &mut [u8], number: Number, address: i128, value: &Value) -> Result<Value, Refusal> {
    let bits = match (number, value) {
        (Number::Int(int), Value::Int(n)) if int.holds(*n) => *n as u64,
        (Number::Int(int), _) => return Err(out_of_range(value, int).into()),
        (Number::F32, Value::Double(x)) => nan::narrow(*x).to_bits().into(),
        (Number::F64, Value::Double(x)) => x.to_bits(),
        _ => return Err(Refusal::mistyped()),
    };
    write(memory, address, &bits.to_le_bytes()[..number.bytes()])
}

pub(crate) fn out_of_range(value: &Value, int: IntType) -> String {
    format!("{value} is not in the range of {int}, {} to {}", int.min(), int.max())
}

pub(crate) fn write(memory: &mut [u8], address: i128, content: &[u8]) -> Result<Value, Refusal> {
    let extent = extent(memory, address, content.len() as i128)?;
    memory[extent].copy_from_slice(content);
    Ok(Value::Nothing)
}

pub(super) fn apply(machine: &mut dyn Machine, op: MemoryOp, operands: &[Value], span: &Span) -> Result<Value, Stop> {
    use Value::Int;
    let memory = machine.memory();
    let applied = match (op, operands) {
        (MemoryOp::Size, []) => Ok(Int(memory.len() as i128)),
        (MemoryOp::Load(number), [Int(address)]) => load(memory, number, *address),
        (MemoryOp::Bytes, [Int(address), Int(length)]) => bytes(memory, *address, *length),
        (MemoryOp::String, [Int(address), Int(length)]) => string(memory, *address, *length),
        (MemoryOp::Utf16, [Int(address), Int(length)]) => utf16(memory, *address, *length),
        (MemoryOp::CString, [Int(address)]) => c_string(memory, *address),
        (MemoryOp::Store(number), [Int(address), value]) => store(memory, number, *address, value),
        (MemoryOp::Write, [Int(address), content]) => {
            content.as_bytes().ok_or_else(Refusal::mistyped).and_then(|content| write(memory, *address, content))
        }
        (MemoryOp::Grow, [Int(pages)]) => match u64::try_from(*pages) {
            Ok(pages) => Ok(Int(machine.grow(pages)?.map_or(-1, i128::from))),
            Err(_) => Err(format!("memory cannot grow by {pages} pages").into()),
        },
        _ => Err(Refusal::mistyped()),
    };
    applied.map_err(|refusal| refusal.at(span))
}
