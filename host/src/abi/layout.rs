//! A function's values as expressions see them, and the slots that they take in a call.

use super::{ComponentFunction, Signature, ValueType, Wit};
use crate::expr::check::{Buffer, Parameter, Passed};
use crate::expr::tree::Slot;
use crate::expr::{Key, Type, Value};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// A call's first slots are the parameters, the addresses of those that are buffers, the result and its address.
pub(crate) struct Layout {
    pub parameters: Vec<Parameter>,
    pub result_type: Type,
    pub result: Slot,
    pub abi: Abi,
}

/// How the values are passed.
pub(crate) enum Abi {
    Core(Signature),
    Component(Arc<ComponentFunction>),
    /// They are not: its steps are given the values themselves.
    Procedure(Signature),
}

impl Layout {
    pub(crate) fn of_core(signature: Signature) -> Layout {
        let mut layout = Layout::of_procedure(signature.clone());
        for (own, declared) in
            layout.parameters.iter_mut().zip(signature.parameter_types()).filter(|(_, ty)| ty.is_buffer())
        {
            let inner =
                if let ValueType::Option(inner, _) | ValueType::Sized(inner, _) = declared { inner } else { declared };
            let is_text = matches!(inner, ValueType::String | ValueType::CString | ValueType::Json { .. });
            own.buffer = Some(Buffer {
                address: layout.result,
                has_length: declared.has_length(),
                is_text,
                needs_allocator: !matches!(inner, ValueType::Custom(_)),
            });
            layout.result += 1;
        }
        Layout { abi: Abi::Core(signature), ..layout }
    }

    pub(crate) fn of_procedure(signature: Signature) -> Layout {
        let parameters = signature.parameters.iter().map(|parameter| Parameter {
            name: parameter.name.clone(),
            ty: parameter.ty.ty(),
            declared: parameter.declared(),
            passed: parameter.passed(),
            buffer: None,
        });
        Layout {
            parameters: parameters.collect(),
            result_type: signature.result_type(),
            result: signature.parameters.len(),
            abi: Abi::Procedure(signature),
        }
    }

    pub(crate) fn of_component(function: &Arc<ComponentFunction>) -> Layout {
        let parameter = |(name, ty): &(String, Wit)| Parameter {
            name: name.clone(),
            ty: ty.ty(),
            declared: ty.to_string(),
            passed: Passed::Value,
            buffer: None,
        };
        Layout {
            parameters: function.parameters.iter().map(parameter).collect(),
            result_type: function.result.as_ref().map_or(Type::Nothing, Wit::ty),
            result: function.parameters.len(),
            abi: Abi::Component(function.clone()),
        }
    }

    /// `None` for a component's function.
    pub(crate) fn written(&self) -> Option<&Signature> {
        match &self.abi {
            Abi::Core(signature) | Abi::Procedure(signature) => Some(signature),
            Abi::Component(_) => None,
        }
    }

    /// Of a core function or a procedure.
    pub(crate) fn signature(&self) -> &Signature {
        self.written().expect("a core module has only core functions")
    }

    pub(crate) fn is_procedure(&self) -> bool {
        matches!(self.abi, Abi::Procedure(_))
    }

    /// The positions of the parameters that the callee writes.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = usize> {
        let parameters = self.written().into_iter().flat_map(|signature| signature.parameters.iter().enumerate());
        parameters.filter(|(_, parameter)| parameter.is_written()).map(|(position, _)| position)
    }

    /// What a step's call gives: the result, or a record of it and of what the callee wrote.
    pub(crate) fn call_type(&self) -> Type {
        let written = self.outputs().map(|position| &self.parameters[position]);
        let mut fields: Vec<_> = written.map(|it| (Arc::from(it.name.as_str()), it.ty.clone())).collect();
        if fields.is_empty() {
            return self.result_type.clone();
        }
        if self.result_type != Type::Nothing {
            fields.insert(0, ("ret".into(), self.result_type.clone()));
        }
        Type::Record(fields.into())
    }

    /// The value of that type, from a call's slots.
    pub(crate) fn call_value(&self, slots: &[Value]) -> Value {
        if self.outputs().next().is_none() {
            return slots[self.result].clone();
        }
        let field = |name: &str, slot: Slot| (Key::String(name.into()), slots[slot].clone());
        let mut fields: BTreeMap<_, _> = self.outputs().map(|slot| field(&self.parameters[slot].name, slot)).collect();
        fields.extend((self.result_type != Type::Nothing).then(|| field("ret", self.result)));
        Value::Map(Arc::new(fields))
    }

    /// Of one item for each parameter, those that a step writes.
    pub(crate) fn passed<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().zip(&self.parameters).filter(|(_, it)| it.passed != Passed::Nothing).map(|(item, _)| item)
    }

    /// Of a component's function.
    #[inline]
    pub(crate) fn wit(&self) -> &ComponentFunction {
        match &self.abi {
            Abi::Component(function) => function,
            _ => unreachable!("a component's functions have its types"),
        }
    }

    fn core_results(&self) -> &[ValueType] {
        match &self.abi {
            Abi::Core(signature) => &signature.results,
            _ => &[],
        }
    }

    pub(crate) fn address(&self, parameter: usize) -> Option<Slot> {
        self.parameters[parameter].buffer.map(|buffer| buffer.address)
    }

    /// Set if the one result is a buffer.
    pub(crate) fn result_address(&self) -> Option<Slot> {
        matches!(self.core_results(), [only] if only.is_buffer()).then_some(self.result + 1)
    }

    pub(crate) fn returns_a_buffer(&self) -> bool {
        self.core_results()
            .iter()
            .any(|ty| ty.is_buffer() && !matches!(ty, ValueType::Custom(_) | ValueType::Struct(_)))
    }

    pub(crate) fn slots(&self) -> usize {
        self.result + 2
    }

    /// Whether a parameter's type is a check that a catalog lists. `None` if nothing can break it.
    pub(crate) fn lists_check_of(&self, parameter: usize) -> Option<bool> {
        if matches!(self.parameters[parameter].ty, Type::Ref | Type::Handle(_)) {
            return None;
        }
        Some(self.written().is_none_or(|signature| is_check(&signature.parameters[parameter].ty)))
    }

    /// Whether a guest could pass a value that is not of a parameter's type. A step always can.
    pub(crate) fn can_mistype(&self, parameter: usize) -> bool {
        matches!(&self.abi, Abi::Core(signature) if can_mistype(&signature.parameters[parameter].ty))
    }

    pub(crate) fn can_mistype_result(&self) -> bool {
        match &self.abi {
            Abi::Core(signature) => signature.results.iter().any(can_mistype) || self.outputs().next().is_some(),
            // Its steps give an int of any size, and a string only if it is one.
            Abi::Procedure(signature) => {
                signature.results.iter().any(|ty| !ty.is_plain() || matches!(ty, ValueType::Int(_)))
            }
            Abi::Component(_) => false,
        }
    }

    /// As a baseline shows it.
    pub(crate) fn declared_parameter(&self, position: usize) -> String {
        let declared = &self.parameters[position].declared;
        match self.written().map(|signature| &signature.parameters[position]) {
            Some(own) if !own.ty.is_plain() => {
                let definitions = own.ty.in_full().split_off(own.ty.to_string().len());
                format!("{}{declared}{definitions}", if own.is_owned { "owned " } else { "" })
            }
            _ => declared.clone(),
        }
    }

    pub(crate) fn declared_result(&self) -> String {
        match &self.abi {
            Abi::Component(function) => function.result.iter().map(ToString::to_string).collect(),
            _ => self.signature().results.iter().map(ValueType::in_full).collect::<Vec<_>>().join(", "),
        }
    }

    pub(crate) fn checks_result(&self) -> bool {
        match self.written() {
            Some(signature) => signature.results.iter().any(is_check) || self.outputs().next().is_some(),
            None => !matches!(self.result_type, Type::Nothing | Type::Handle(_)),
        }
    }
}

fn is_check(ty: &ValueType) -> bool {
    !matches!(ty, ValueType::Pointer | ValueType::V128 | ValueType::Ref)
}

fn can_mistype(ty: &ValueType) -> bool {
    !ty.takes_any_bits() && ty.ty() != Type::Any
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.abi {
            Abi::Component(function) => function.fmt(f),
            _ => self.signature().fmt(f),
        }
    }
}
