//! Reads a value of any type from its core values, and from the memory that they point to.

use super::ModuleMachine;
use super::allocator::{Allocation, Resource};
use super::values::{CoreValue, CoreValues, lift_scalar};
use crate::abi::{Part, Struct, Unfit, ValueType, from_json, offsets};
use crate::expr::eval::{Machine, Refusal, memory};
use crate::expr::{IntType, Value, json};
use crate::limits::{VALUE_BYTES, VALUE_ITEMS};
use crate::units::size_text;

/// About what a record takes on the host, apart from its fields.
const RECORD_BYTES: usize = 512;

pub(super) struct Lifter<'m, 'a, T: 'static> {
    pub machine: &'m mut ModuleMachine<'a, T>,
    /// The buffers are known to be sound, and nothing will read them.
    pub needs_only_excerpts: bool,
    /// A handle is being given out, where otherwise it must be live.
    pub gives_handles: bool,
    /// What the owner of these values must free: JavaScript values, and the buffers that are in no other.
    pub resources: Vec<Resource>,
    /// How many buffers are around the value that is being read.
    pub depth: isize,
    pub has_met_null: bool,
    /// Many pointers can lead to one place, so what is built is counted.
    room: usize,
}

type Lifted = Result<Value, Unfit>;

/// A value that was not recorded has no shape to check.
fn from_js(shape: &ValueType, value: &Value) -> Lifted {
    if matches!(value, Value::Missing(_)) { Ok(value.clone()) } else { from_json(shape, value) }
}

impl<'m, 'a, T> Lifter<'m, 'a, T> {
    pub(super) fn new(machine: &'m mut ModuleMachine<'a, T>) -> Lifter<'m, 'a, T> {
        Lifter {
            machine,
            needs_only_excerpts: false,
            gives_handles: false,
            resources: Vec::new(),
            depth: 0,
            has_met_null: false,
            room: VALUE_BYTES,
        }
    }

    fn address_bytes(&self) -> usize {
        self.machine.checked.judge.plan.address_bytes()
    }

    fn null(&mut self) -> Unfit {
        self.has_met_null = true;
        Unfit::new("it is a null pointer")
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.room = self.room.checked_sub(bytes).ok_or_else(|| Refusal::TooLarge(size_text(VALUE_BYTES as u64)))?;
        Ok(())
    }

    fn note_buffer(&mut self, address: u64, size: usize, align: usize) {
        if self.gives_handles && self.depth == 0 && address != 0 {
            self.resources.push(Resource::Memory(Allocation { address, size, align }));
        }
    }

    /// `core` has as many values as the type takes. `seen` are the values beside it, for its length.
    pub(super) fn value(&mut self, ty: &ValueType, core: &[CoreValue], seen: &[Value]) -> Lifted {
        let first = core[0].bits();
        match ty {
            ValueType::Bytes | ValueType::String | ValueType::List(_) => {
                // A guest that is written by hand may keep bytes at address 0.
                if first == 0 && core[1].bits() > 0 && (self.depth > 0 || !ty.is_plain()) {
                    return Err(self.null());
                }
                self.run(ty, first, core[1].bits().into(), seen)
            }
            ValueType::Sized(run, length) => match length.length(self.machine, seen)? {
                1.. if first == 0 => Err(self.null()),
                length => self.run(run, first, length, seen),
            },
            ValueType::CString => self.c_string(first),
            ValueType::Struct(own) if ty.only_scalar().is_some() => {
                let field = &own.fields[0];
                Ok(own.record_of(vec![self.only_part(&field.ty, core).map_err(|unfit| unfit.in_field(&field.name))?]))
            }
            ValueType::Array(item, _) if ty.only_scalar().is_some() => match self.only_part(item, core)? {
                Value::Int(byte) if **item == ValueType::BYTE => Ok(Value::Bytes([byte as u8].into())),
                other => Ok(Value::list(vec![other])),
            },
            ValueType::Struct(_) | ValueType::Array(..) => self.pointee(ty, first, seen),
            ValueType::PointerTo(inner) => self.pointee(inner, first, seen),
            ValueType::Handle(kind) => {
                self.has_met_null |= first == 0;
                self.machine.checked.judge.handle(kind, first, self.gives_handles)
            }
            ValueType::Json { shape, text } => {
                let text = self.value(text, core, seen)?;
                self.has_met_null |= first == 0;
                from_json(shape, &json::parse(text.as_bytes().unwrap_or_default())?)
            }
            ValueType::Js { shape, .. } => match &core[0] {
                CoreValue::Reference(value) => from_js(shape, value),
                _ => {
                    self.resources.push(Resource::Js(first as u32));
                    from_js(shape, &self.machine.js_value(first as u32)?)
                }
            },
            ValueType::Option(inner, Some(null)) => self.number_or_null(ty, inner, *null, first),
            ValueType::Option(inner, None) => match &core[0] {
                CoreValue::Bits(0) | CoreValue::Reference(Value::Null) => Ok(Value::Null),
                _ => self.value(inner, &core[usize::from(!inner.has_null())..], seen),
            },
            ValueType::Result(ok, error) => {
                let (is_error, split) = (core[core.len() - 1].bits() != 0, ok.as_ref().map_or(0, |ok| ok.width()));
                let (case, ty, core) = match ok {
                    _ if is_error => ("err", error, &core[split..core.len() - 1]),
                    Some(ok) => ("ok", ok, &core[..split]),
                    None => return Ok(Value::String("ok".into())),
                };
                Ok(Value::case(case, self.value(ty, core, seen).map_err(|unfit| unfit.in_field(case))?))
            }
            ValueType::Custom(_) if first == 0 => Err(self.null()),
            ValueType::Custom(own) => {
                let value = own.read.value(self.machine, &[Value::Int(first.into())])?;
                self.spend(value.as_bytes().map_or(0, <[u8]>::len))?;
                Ok(value)
            }
            scalar => match lift_scalar(scalar, &core[0]) {
                (value, None) => Ok(value),
                (_, Some(why)) => Err(Unfit::new(why)),
            },
        }
    }

    /// C does not extend a small integer that is all of a struct.
    fn only_part(&mut self, ty: &ValueType, core: &[CoreValue]) -> Lifted {
        self.value(&ty.with_open_upper_bits(), core, &[])
    }

    fn number_or_null(&mut self, option: &ValueType, inner: &ValueType, null: i128, bits: u64) -> Lifted {
        let Part::Number(carrier) = option.flat()[0] else {
            return Ok(if i128::from(bits) == null { Value::Null } else { Value::Int(bits.into()) });
        };
        let core = match (carrier, f64::from_bits(bits)) {
            (wasmparser::ValType::F64, x) if x == null as f64 => return Ok(Value::Null),
            (wasmparser::ValType::F64, x) if matches!(inner, ValueType::F32 | ValueType::F64) => {
                return Ok(Value::Double(x));
            }
            (wasmparser::ValType::F64, x) => u64::from(x as i64 as u32),
            (wasmparser::ValType::I32, _) if bits as u32 == null as u32 => return Ok(Value::Null),
            _ if bits == null as u64 => return Ok(Value::Null),
            _ => bits,
        };
        self.value(inner, &[CoreValue::Bits(core)], &[])
    }

    fn c_string(&mut self, address: u64) -> Lifted {
        let text = memory::c_string(self.machine.memory(), address.into())?;
        let size = text.item_count().unwrap_or(0) + 1;
        // A guest that is written by hand may keep text at address 0.
        if address == 0 && size == 1 {
            return Err(self.null());
        }
        self.spend(size)?;
        self.note_buffer(address, size, 1);
        Ok(text)
    }

    /// Bytes, a string or a list.
    fn run(&mut self, ty: &ValueType, address: u64, length: i128, seen: &[Value]) -> Lifted {
        // Nothing is read of an empty run, and some allocators give it an address outside memory.
        let start = if length == 0 { 0 } else { address.into() };
        if let ValueType::List(item) = ty {
            let (size, align) = item.size_and_align(self.address_bytes());
            let extent = memory::extent(self.machine.memory(), start, length.saturating_mul(size as i128))?;
            self.note_buffer(address, extent.len(), align);
            return self.inside(|lifter| lifter.items(item, address, length as usize, seen));
        }
        let extent = memory::extent(self.machine.memory(), start, length)?;
        self.note_buffer(address, extent.len(), 1);
        if self.needs_only_excerpts && Value::is_only_shown_in_part(extent.len()) {
            return Ok(Value::excerpt(&self.machine.memory()[extent], length as usize, *ty == ValueType::String));
        }
        self.spend(extent.len())?;
        let read = if *ty == ValueType::String { memory::string } else { memory::bytes };
        Ok(read(self.machine.memory(), start, length)?)
    }

    fn inside(&mut self, lift: impl FnOnce(&mut Self) -> Lifted) -> Lifted {
        self.depth += 1;
        let lifted = lift(self);
        self.depth -= 1;
        lifted
    }

    fn items(&mut self, item: &ValueType, address: u64, count: usize, seen: &[Value]) -> Lifted {
        if count > VALUE_ITEMS {
            return Err(Refusal::TooLarge(format!("{VALUE_ITEMS} items")).into());
        }
        self.spend(count * size_of::<Value>())?;
        let size = item.size_and_align(self.address_bytes()).0;
        let load = |index| self.load(item, address + (index * size) as u64, seen).map_err(|unfit| unfit.in_item(index));
        (0..count).map(load).collect::<Result<_, _>>().map(Value::list)
    }

    fn pointee(&mut self, ty: &ValueType, address: u64, seen: &[Value]) -> Lifted {
        if address == 0 {
            return Err(self.null());
        }
        let (size, align) = ty.size_and_align(self.address_bytes());
        memory::extent(self.machine.memory(), address.into(), size as i128)?;
        self.note_buffer(address, size, align);
        self.inside(|lifter| lifter.load(ty, address, seen))
    }

    /// The value that lies at an address.
    pub(super) fn load(&mut self, ty: &ValueType, address: u64, seen: &[Value]) -> Lifted {
        let mut number = |int: IntType| {
            let memory = self.machine.memory();
            Ok::<_, Unfit>(CoreValue::from_bytes(
                &memory[memory::extent(memory, address.into(), (int.bits / 8).into())?],
            ))
        };
        match ty {
            ValueType::Int(int) | ValueType::Low(int) => Ok(lift_scalar(&ValueType::Low(*int), &number(*int)?).0),
            ValueType::Enum(own) => Ok(lift_scalar(ty, &number(own.repr)?).0),
            ValueType::Bool => {
                let byte = number(IntType { signed: false, bits: 8 })?;
                self.value(ty, &[byte], seen)
            }
            ValueType::Struct(own) => self.fields(own, address),
            ValueType::Array(item, count) if **item == ValueType::BYTE => {
                self.spend(*count)?;
                Ok(memory::bytes(self.machine.memory(), address.into(), *count as i128)?)
            }
            ValueType::Array(item, count) => self.items(item, address, *count, seen),
            _ => {
                let core = self.load_parts(&ty.flat(), address)?;
                self.value(ty, &core, seen)
            }
        }
    }

    pub(super) fn load_parts(&mut self, parts: &[Part], address: u64) -> Result<CoreValues, Unfit> {
        let address_bytes = self.address_bytes();
        let (memory, (offsets, _)) = (self.machine.memory(), offsets(parts, address_bytes));
        let bytes = &memory[memory::extent(memory, address.into(), offsets[parts.len()] as i128)?];
        let load =
            |(part, offset): (&Part, usize)| CoreValue::from_bytes(&bytes[offset..][..part.bytes(address_bytes)]);
        Ok(parts.iter().zip(offsets).map(load).collect())
    }

    fn fields(&mut self, own: &Struct, address: u64) -> Lifted {
        self.spend(RECORD_BYTES + own.fields.len() * 2 * size_of::<Value>())?;
        let mut values = vec![Value::Nothing; own.fields.len()];
        for is_sized in [false, true] {
            for (position, field) in own.fields.iter().enumerate().filter(|(_, field)| field.ty.is_sized() == is_sized)
            {
                let loaded = self.load(&field.ty, address.saturating_add(field.offset as u64), &values);
                values[position] = loaded.map_err(|unfit| unfit.in_field(&field.name))?;
            }
        }
        Ok(own.record_of(values))
    }
}
