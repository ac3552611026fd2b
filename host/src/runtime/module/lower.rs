//! Turns a value of any type into core values, and into the memory that they point to.

use super::ModuleMachine;
use super::allocator::Resource;
use super::values::{CoreValue, CoreValues, lower_scalar};
use crate::abi::{Part, Unfit, ValueType, check_value, offsets, to_json};
use crate::diagnostic::Span;
use crate::expr::Value;
use crate::expr::eval::{Argument, Call, Machine, Refusal, Stop};
use crate::limits::VALUE_BYTES;
use crate::units::size_text;
use wasmtime::{Val, ValType};

pub(super) struct Lowerer<'m, 'a, T: 'static> {
    pub machine: &'m mut ModuleMachine<'a, T>,
    pub core: CoreValues,
    /// What has been allocated. A buffer comes after those inside it.
    pub resources: Vec<Resource>,
    /// Each value that is not of its type: its position, itself and why.
    pub unfit: Vec<(usize, Value, String)>,
    span: &'m Span,
}

/// Whether a step has given the text itself, as it does to try one that is malformed.
fn is_raw_text(ty: &ValueType, value: &Value) -> bool {
    match (ty, value) {
        (ValueType::Option(inner, _) | ValueType::Sized(inner, _), _) => is_raw_text(inner, value),
        (ValueType::String | ValueType::CString, Value::Bytes(_)) => true,
        (ValueType::Json { shape, .. }, Value::Bytes(_)) => **shape != ValueType::Bytes,
        (ValueType::Json { shape, .. }, Value::String(_)) => !shape.can_be_a_string(),
        _ => false,
    }
}

impl<'m, 'a, T> Lowerer<'m, 'a, T> {
    pub(super) fn new(machine: &'m mut ModuleMachine<'a, T>, span: &'m Span) -> Lowerer<'m, 'a, T> {
        Lowerer { machine, core: CoreValues::new(), resources: Vec::new(), unfit: Vec::new(), span }
    }

    fn address_bytes(&self) -> usize {
        self.machine.checked.judge.plan.address_bytes()
    }

    fn refused(&self, why: impl Into<String>) -> Stop {
        Stop::no_value(self.span, why.into())
    }

    /// Adds an argument or a stub's result. One that is not of its type is passed as nearly as it can be.
    pub(super) fn add(
        &mut self,
        position: usize,
        name: &str,
        ty: &ValueType,
        argument: &Argument,
        seen: &[Value],
    ) -> Result<(), Stop> {
        let value = match argument {
            Argument::At(address, length) => {
                let mut parts = [*address, *length].into_iter().take(ty.width());
                return parts.try_for_each(|part| {
                    self.add(position, name, &ValueType::Pointer, &Argument::Value(Value::Int(part)), seen)
                });
            }
            Argument::Value(value) => value,
        };
        if ty.is_scalar() {
            let (core, fault) = lower_scalar(ty, value, self.machine.checked.judge.plan.address_bits())
                .map_err(|why| self.refused(why))?;
            self.core.push(core);
            self.unfit.extend(fault.map(|why| (position, value.clone(), why)));
            return Ok(());
        }
        // The wrapper finds what is wrong with these.
        let is_judged_there = ty.is_plain() || matches!(value, Value::Null) || is_raw_text(ty, value);
        if !is_judged_there && let Err(unfit) = check_value(self.machine, ty, value, seen) {
            self.unfit.push((position, value.clone(), unfit.explain(name, ty)?));
        }
        let core = self.flat(ty, value)?;
        self.core.extend(core);
        Ok(())
    }

    /// Adds memory for the callee to write. `capacity` is for a run that has no length of its own.
    pub(super) fn add_room(
        &mut self,
        name: &str,
        ty: &ValueType,
        capacity: &Value,
        seen: &[Value],
    ) -> Result<(), Stop> {
        let (run, count) = match (ty, capacity) {
            (ValueType::Sized(run, length), _) => match length.length(self.machine, seen) {
                Ok(count) => (&**run, count),
                Err(unfit) => return Err(self.refused(unfit.explain(name, ty)?)),
            },
            (ValueType::PointerTo(_), _) => (ty, 1),
            (_, &Value::Int(count @ 0..)) => (ty, count),
            _ => return Err(self.refused(format!("the capacity of `{name}` cannot be {capacity}"))),
        };
        let (size, align) = run.parts().first().map_or((1, 1), |item| item.size_and_align(self.address_bytes()));
        let zeros = self.zeros(count, size)?;
        let address = self.place(&zeros, align)?;
        self.core.extend([address, CoreValue::Bits(count as u64)].into_iter().take(ty.width()));
        Ok(())
    }

    pub(super) fn vals(&self, types: &[ValType]) -> Result<Vec<Val>, Stop> {
        let mut values = Vec::with_capacity(types.len());
        for (core, ty) in self.core.iter().zip(types) {
            values.push(core.to_val(ty).map_err(|why| self.refused(why))?);
        }
        Ok(values)
    }

    fn zeros(&self, count: i128, size: usize) -> Result<Vec<u8>, Stop> {
        match usize::try_from(count.saturating_mul(size as i128)) {
            Ok(bytes @ ..=VALUE_BYTES) => Ok(vec![0; bytes]),
            _ => Err(Refusal::TooLarge(size_text(VALUE_BYTES as u64)).at(self.span)),
        }
    }

    fn place(&mut self, content: &[u8], align: usize) -> Result<CoreValue, Stop> {
        let allocation = self.machine.copy_in(content, align, self.span)?;
        self.resources.push(Resource::Memory(allocation));
        Ok(CoreValue::Bits(allocation.address))
    }

    fn flat(&mut self, ty: &ValueType, value: &Value) -> Result<CoreValues, Stop> {
        use ValueType as Ty;
        let one = |core| CoreValues::from_iter([core]);
        let zeros = |ty: &ValueType| CoreValues::from_elem(CoreValue::Bits(0), ty.width());
        Ok(match (ty, value) {
            (Ty::Js { is_reference: true, .. }, _) => one(CoreValue::Reference(self.machine.js_reference(value)?)),
            (Ty::Js { .. }, _) => {
                let index = self.machine.js_index(value, self.span)?;
                self.resources.push(Resource::Js(index));
                one(CoreValue::Bits(index.into()))
            }
            (Ty::Option(inner, Some(null)), _) => one(self.number_or_null(ty, inner, *null, value)?),
            (Ty::Json { shape, text }, _)
                if !is_raw_text(ty, value)
                    && (!matches!(value, Value::Null) || matches!(**shape, Ty::Option(..) | Ty::Any)) =>
            {
                match to_json(shape, value) {
                    Ok(json) => self.flat(text, &Value::String(json.to_string().into()))?,
                    Err(Unfit::At { why, .. }) => return Err(self.refused(why)),
                    Err(Unfit::Stopped(stop)) => return Err(stop),
                }
            }
            (_, Value::Null) if !ty.is_scalar() => zeros(ty),
            (Ty::Json { text, .. }, _) => self.flat(text, value)?,
            (Ty::Option(inner, None), _) if inner.has_null() => self.flat(inner, value)?,
            (Ty::Option(inner, None), _) => {
                std::iter::once(CoreValue::Bits(1)).chain(self.flat(inner, value)?).collect()
            }
            (Ty::Result(ok, error), _) if let Some((case, payload)) = value.as_case() => {
                let (is_error, payload) = (&**case != "ok", payload.unwrap_or(&Value::Null));
                let mut core = CoreValues::new();
                for (ty, is_used) in ok.iter().map(|ok| (ok, !is_error)).chain([(error, is_error)]) {
                    core.extend(if is_used { self.flat(ty, payload)? } else { zeros(ty) });
                }
                core.push(CoreValue::Bits(is_error.into()));
                core
            }
            (Ty::Bytes | Ty::String, _) if let Some(content) = value.as_bytes() => {
                [self.place(content, 1)?, CoreValue::Bits(content.len() as u64)].into_iter().collect()
            }
            (Ty::CString, _) if let Some(content) = value.as_bytes() => match content.contains(&0) {
                true => return Err(self.refused("a cstr cannot hold a NUL")),
                false => one(self.place(&[content, &[0]].concat(), 1)?),
            },
            (Ty::List(item), Value::List(items)) => {
                let (size, align) = item.size_and_align(self.address_bytes());
                let mut content = self.zeros(items.len() as i128, size)?;
                items
                    .iter()
                    .zip(content.chunks_mut(size.max(1)))
                    .try_for_each(|(own, bytes)| self.store(item, own, bytes))?;
                [self.place(&content, align)?, CoreValue::Bits(items.len() as u64)].into_iter().collect()
            }
            (Ty::Sized(run, _), _) => one(self.flat(run, value)?.remove(0)),
            (Ty::Struct(own), _)
                if ty.only_scalar().is_some()
                    && let Some(values) = own.values_in(value) =>
            {
                self.flat(&own.fields[0].ty, &values[0])?
            }
            (Ty::Array(item, _), Value::List(items)) if ty.only_scalar().is_some() => {
                self.flat(item, items.first().unwrap_or(&Value::Null))?
            }
            (Ty::Array(..), Value::Bytes(bytes)) if ty.only_scalar().is_some() => {
                one(CoreValue::from_bytes(&bytes[..bytes.len().min(1)]))
            }
            (Ty::Struct(_) | Ty::Array(..), _) => one(self.pointer_to(ty, value)?),
            (Ty::PointerTo(inner), _) => one(self.pointer_to(inner, value)?),
            (Ty::Handle(_), Value::Handle(handle)) => one(CoreValue::Bits(handle.address)),
            (Ty::Handle(_), &Value::Int(address)) => one(CoreValue::Bits(address as u64)),
            (Ty::Custom(own), _) => {
                let plan = &self.machine.checked.judge.plan;
                let Some(callee) = own.write.as_ref().and_then(|write| plan.callee_named(write)) else {
                    return Err(
                        self.refused(format!("a `{}` cannot be passed, since its type has no `write`", own.name))
                    );
                };
                let arguments = &[Argument::Value(value.clone())];
                let call = Call { callee, arguments, is_pure: false, expected: None, span: self.span, step: None };
                let written = self
                    .machine
                    .call(call)
                    .map_err(|stop| self.machine.aside(stop, self.span, "while passing this"))?;
                self.flat(&Ty::Pointer, &written)?
            }
            _ => one(lower_scalar(ty, value, self.machine.checked.judge.plan.address_bits())
                .map_err(|why| self.refused(why))?
                .0),
        })
    }

    fn number_or_null(
        &mut self,
        option: &ValueType,
        inner: &ValueType,
        null: i128,
        value: &Value,
    ) -> Result<CoreValue, Stop> {
        let number = match value {
            Value::Null => Value::Int(null),
            Value::Bool(b) => Value::Int((*b).into()),
            other => other.clone(),
        };
        let carrier = match option.flat()[0] {
            Part::Number(wasmparser::ValType::F64) => &ValueType::F64,
            _ if matches!(number, Value::Int(_)) => &ValueType::Pointer,
            _ => inner,
        };
        Ok(self.flat(carrier, &number)?.remove(0))
    }

    fn pointer_to(&mut self, ty: &ValueType, value: &Value) -> Result<CoreValue, Stop> {
        let (size, align) = ty.size_and_align(self.address_bytes());
        let mut content = vec![0; size];
        self.store(ty, value, &mut content)?;
        self.place(&content, align)
    }

    /// `bytes` are as many as the type takes.
    pub(super) fn store(&mut self, ty: &ValueType, value: &Value, bytes: &mut [u8]) -> Result<(), Stop> {
        let address_bytes = self.address_bytes();
        match (ty, value) {
            (ValueType::Struct(own), _) if let Some(values) = own.values_in(value) => {
                for (field, value) in own.fields.iter().zip(&values) {
                    self.store(
                        &field.ty,
                        value,
                        &mut bytes[field.offset..][..field.ty.size_and_align(address_bytes).0],
                    )?;
                }
            }
            (ValueType::Array(..), Value::Bytes(content)) => {
                bytes.iter_mut().zip(content.iter()).for_each(|(to, from)| *to = *from)
            }
            (ValueType::Array(item, _), Value::List(items)) => {
                let places = bytes.chunks_mut(item.size_and_align(address_bytes).0.max(1));
                items.iter().zip(places).try_for_each(|(own, bytes)| self.store(item, own, bytes))?;
            }
            (ValueType::Struct(_) | ValueType::Array(..), _) => {
                return Err(self.refused(format!("{} is not of the type {ty}", value.brief())));
            }
            _ if ty.is_scalar() => self.flat(ty, value)?[0].write_to(bytes),
            _ => {
                let core = self.flat(ty, value)?;
                write_parts(&ty.flat(), &core, address_bytes, bytes);
            }
        }
        Ok(())
    }
}

pub(super) fn write_parts(parts: &[Part], core: &[CoreValue], address_bytes: usize, bytes: &mut [u8]) {
    for ((part, core), offset) in parts.iter().zip(core).zip(offsets(parts, address_bytes).0) {
        core.write_to(&mut bytes[offset..][..part.bytes(address_bytes)]);
    }
}
