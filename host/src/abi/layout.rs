//! A function's values as expressions see them, and the slots that they take in a call.

use super::{ComponentFunction, Signature, ValueType, Wit};
use crate::expr::Type;
use crate::expr::check::{Buffer, Parameter};
use crate::expr::tree::Slot;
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
}

impl Layout {
    pub(crate) fn of_core(signature: Signature) -> Layout {
        let mut next = signature.parameters.len()..;
        let parameters = signature.parameters.iter().map(|parameter| Parameter {
            name: parameter.name.clone(),
            ty: parameter.ty.ty(),
            declared: parameter.ty.to_string(),
            buffer: (parameter.ty.is_buffer().then(|| next.next()).flatten())
                .map(|address| Buffer { address, has_length: parameter.ty.has_length() }),
        });
        Layout {
            parameters: parameters.collect(),
            result_type: signature.result_type(),
            result: next.start,
            abi: Abi::Core(signature),
        }
    }

    pub(crate) fn of_component(function: &Arc<ComponentFunction>) -> Layout {
        let parameter = |(name, ty): &(String, Wit)| Parameter {
            name: name.clone(),
            ty: ty.ty(),
            declared: ty.to_string(),
            buffer: None,
        };
        Layout {
            parameters: function.parameters.iter().map(parameter).collect(),
            result_type: function.result.as_ref().map_or(Type::Nothing, Wit::ty),
            result: function.parameters.len(),
            abi: Abi::Component(function.clone()),
        }
    }

    /// Of a core function.
    pub(crate) fn signature(&self) -> &Signature {
        match &self.abi {
            Abi::Core(signature) => signature,
            Abi::Component(_) => unreachable!("a core module has only core functions"),
        }
    }

    /// Of a component's function.
    #[inline]
    pub(crate) fn wit(&self) -> &ComponentFunction {
        match &self.abi {
            Abi::Component(function) => function,
            Abi::Core(_) => unreachable!("a component's functions have its types"),
        }
    }

    fn core_results(&self) -> &[ValueType] {
        match &self.abi {
            Abi::Core(signature) => &signature.results,
            Abi::Component(_) => &[],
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
        self.core_results().iter().any(|ty| ty.is_buffer())
    }

    pub(crate) fn slots(&self) -> usize {
        self.result + 2
    }

    /// Whether a parameter's type is a check that a catalog lists. `None` if nothing can break it.
    pub(crate) fn lists_check_of(&self, parameter: usize) -> Option<bool> {
        match &self.abi {
            _ if matches!(self.parameters[parameter].ty, Type::Ref | Type::Handle(_)) => None,
            Abi::Core(signature) => Some(is_check(signature.parameters[parameter].ty)),
            Abi::Component(_) => Some(true),
        }
    }

    /// Whether a guest could pass a value that is not of a parameter's type. A step always can.
    pub(crate) fn can_mistype(&self, parameter: usize) -> bool {
        matches!(&self.abi, Abi::Core(signature) if !signature.parameters[parameter].ty.takes_any_bits())
    }

    pub(crate) fn can_mistype_result(&self) -> bool {
        !self.core_results().iter().all(|ty| ty.takes_any_bits())
    }

    /// As a signature spells it.
    pub(crate) fn declared_result(&self) -> String {
        match &self.abi {
            Abi::Core(signature) => signature.results.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
            Abi::Component(function) => function.result.iter().map(ToString::to_string).collect(),
        }
    }

    pub(crate) fn checks_result(&self) -> bool {
        match &self.abi {
            Abi::Core(signature) => signature.results.iter().copied().any(is_check),
            Abi::Component(_) => !matches!(self.result_type, Type::Nothing | Type::Handle(_)),
        }
    }
}

fn is_check(ty: ValueType) -> bool {
    !matches!(ty, ValueType::Pointer | ValueType::V128 | ValueType::Ref)
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.abi {
            Abi::Core(signature) => signature.fmt(f),
            Abi::Component(function) => function.fmt(f),
        }
    }
}
