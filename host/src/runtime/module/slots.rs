//! Fills a call's slots from its core values: its arguments as it begins, and what it gave as it ends.

use super::lift::Lifter;
use super::values::{CoreValue, lift_scalar};
use crate::abi::{Direction, Layout, Parameter, Unfit, ValueType};
use crate::diagnostic::{Span, Text};
use crate::expr::Value;
use crate::expr::eval::{Reason, Stop};
use crate::expr::tree::Slot;
use crate::plan::Contract;
use crate::runtime::judge::Mistyped;
use std::sync::Arc;

/// A function's values, with the place to which the use of an unreadable one points.
#[derive(Clone, Copy)]
pub(super) struct Subject<'p> {
    pub layout: &'p Layout,
    pub span: Option<&'p Span>,
}

impl Subject<'_> {
    pub(super) fn of(contract: &Contract) -> Subject<'_> {
        Subject { layout: &contract.layout, span: contract.span.as_ref() }
    }

    fn missing(&self, why: &str) -> Value {
        let span =
            self.span.cloned().unwrap_or_else(|| Span::whole(&Text::standalone("signature", &self.layout.to_string())));
        Value::Missing(Arc::new(Reason::new(&span, why)))
    }

    /// Also why there is no value, if there is none.
    fn settle(
        &self,
        name: &str,
        ty: &ValueType,
        lifted: Result<Value, Unfit>,
    ) -> Result<(Value, Option<String>), Stop> {
        match lifted {
            Ok(value) => Ok((value, None)),
            Err(unfit) => unfit.explain(name, ty).map(|why| (self.missing(&why), Some(why))),
        }
    }

    /// Each parameter with its position and its core values. Those that have a length come last, as they see the rest.
    fn parameters<'c>(&self, core: &'c [CoreValue]) -> impl Iterator<Item = (Slot, &Parameter, &'c [CoreValue])> {
        let signature = self.layout.signature();
        let in_order = move || {
            let mut rest = &core[usize::from(signature.has_return_area)..];
            let parameters = signature.parameters.iter().enumerate();
            parameters.map(move |(slot, it)| (slot, it, rest.split_off(..it.ty.width()).unwrap_or_default()))
        };
        in_order().filter(|(_, it, _)| !it.ty.is_sized()).chain(in_order().filter(|(_, it, _)| it.ty.is_sized()))
    }
}

impl<T> Lifter<'_, '_, T> {
    fn named(
        &mut self,
        subject: Subject,
        name: &str,
        ty: &ValueType,
        core: &[CoreValue],
        seen: &[Value],
    ) -> Result<(Value, Option<String>), Stop> {
        // A number that is outside its type is still shown.
        if ty.is_scalar() {
            return Ok(lift_scalar(ty, &core[0]));
        }
        subject.settle(name, ty, self.value(ty, core, seen))
    }

    /// `known` are the buffers that memory may no longer hold.
    pub(super) fn arguments(
        &mut self,
        subject: Subject,
        core: &[CoreValue],
        known: &[(Slot, Value)],
        slots: &mut [Value],
    ) -> Result<Mistyped, Stop> {
        let mut mistyped = Vec::new();
        for (slot, parameter, own) in subject.parameters(core) {
            let kept = self.resources.len();
            let (value, fault) = match known.iter().find(|(at, _)| *at == slot) {
                Some((_, value)) => (value.clone(), None),
                None if parameter.direction == Direction::Out => self.unwritten(subject, parameter, own, slots)?,
                None => self.named(subject, &parameter.name, &parameter.ty, own, slots)?,
            };
            slots[slot] = value;
            if let Some(address) = subject.layout.address(slot) {
                slots[address] = Value::Int(own[0].bits().into());
            }
            if !parameter.is_given_away() {
                self.resources.truncate(kept);
            }
            mistyped.extend(fault.map(|why| (slot, why)));
        }
        Ok(mistyped)
    }

    /// What is yet to be written may hold anything, but it must be in memory. A run has a size all the same.
    fn unwritten(
        &mut self,
        subject: Subject,
        parameter: &Parameter,
        core: &[CoreValue],
        seen: &[Value],
    ) -> Result<(Value, Option<String>), Stop> {
        let address_bytes = self.machine.checked.judge.plan.address_bytes();
        let bytes = |ty: &ValueType| ValueType::Array(ValueType::BYTE.into(), ty.size_and_align(address_bytes).0);
        let raw = |run: &ValueType| match run {
            ValueType::List(item) => ValueType::List(bytes(item).into()),
            _ => ValueType::Bytes,
        };
        let room = match &parameter.ty {
            ValueType::PointerTo(inner) => ValueType::PointerTo(bytes(inner).into()),
            ValueType::Sized(run, length) => ValueType::Sized(raw(run).into(), length.clone()),
            run => raw(run),
        };
        let (value, fault) = subject.settle(&parameter.name, &room, self.value(&room, core, seen))?;
        Ok(match (&parameter.ty, value.item_count()) {
            (ValueType::PointerTo(_), _) | (_, None) => (subject.missing("the call has not written it yet"), fault),
            (run, Some(capacity)) => (run.zeroed(capacity), fault),
        })
    }

    /// Reads the result, and all that the callee wrote. Gives why one is not of its type, if one is not.
    ///
    /// A call that fails often leaves an `out` unwritten. So an unreadable one just has no value, unless `was_zeroed`
    /// says that it began as zeros and its fault is not a null.
    pub(super) fn outcome(
        &mut self,
        subject: Subject,
        arguments: &[CoreValue],
        results: &[CoreValue],
        slots: &mut [Value],
        was_zeroed: bool,
    ) -> Result<Option<String>, Stop> {
        let (layout, signature) = (subject.layout, subject.layout.signature());
        self.gives_handles = true;
        if !signature.parameters.iter().any(Parameter::is_written) {
            return self.result(subject, arguments, results, slots);
        }
        let written = subject.parameters(arguments).filter(|(_, parameter, _)| parameter.is_written());
        let (sized, others): (Vec<_>, Vec<_>) = written.partition(|(_, parameter, _)| parameter.ty.is_sized());
        let mut fault = None;
        for (slot, parameter, core) in others {
            self.has_met_null = false;
            let own = self.written(subject, slot, parameter, core, slots)?;
            fault =
                fault.or(own.filter(|_| parameter.direction == Direction::InOut || (was_zeroed && !self.has_met_null)));
        }
        let fault = self.result(subject, arguments, results, slots)?.or(fault);
        for (slot, parameter, core) in sized {
            let mut seen = [&slots[..layout.parameters.len()], &slots[layout.result..=layout.result]].concat();
            self.written(subject, slot, parameter, core, &mut seen)?;
            slots[slot] = seen.swap_remove(slot);
        }
        Ok(fault)
    }

    fn written(
        &mut self,
        subject: Subject,
        slot: Slot,
        parameter: &Parameter,
        core: &[CoreValue],
        slots: &mut [Value],
    ) -> Result<Option<String>, Stop> {
        // The outermost buffer is the caller's own.
        let (kept, capacity) = (self.resources.len(), slots[slot].item_count());
        self.depth = -1;
        let lifted = self.named(subject, &parameter.name, &parameter.ty, core, slots);
        self.depth = 0;
        let (value, fault) = lifted?;
        slots[slot] = match (value, capacity) {
            (run, Some(capacity))
                if matches!(parameter.ty, ValueType::Sized(..)) && run.item_count() > Some(capacity) =>
            {
                subject.missing(&format!("its length has grown past the {capacity} that it had room for"))
            }
            (value, _) => value,
        };
        if !parameter.is_owned {
            self.resources.truncate(kept);
        }
        Ok(fault)
    }

    fn result(
        &mut self,
        subject: Subject,
        arguments: &[CoreValue],
        results: &[CoreValue],
        slots: &mut [Value],
    ) -> Result<Option<String>, Stop> {
        let (layout, signature, kept) = (subject.layout, subject.layout.signature(), self.resources.len());
        let (mut address, mut loaded) = (results.first().map_or(0, CoreValue::bits), None);
        let (value, fault) = match signature.returned_struct() {
            Some(ty) => {
                address = arguments[0].bits();
                subject.settle("ret", ty, self.load(ty, address, slots))?
            }
            None if signature.has_return_area => {
                match self.load_parts(&signature.flat_results(), arguments[0].bits()) {
                    Ok(core) => self.results(subject, loaded.insert(core), slots)?,
                    Err(unfit) => subject.settle("ret", &signature.results[0], Err(unfit))?,
                }
            }
            None => self.results(subject, results, slots)?,
        };
        slots[layout.result] = value;
        if let Some(slot) = layout.result_address() {
            slots[slot] = Value::Int(loaded.map_or(address, |core| core[0].bits()).into());
        }
        if !signature.owns_results {
            self.resources.truncate(kept);
        }
        Ok(fault)
    }

    fn results(
        &mut self,
        subject: Subject,
        mut core: &[CoreValue],
        seen: &[Value],
    ) -> Result<(Value, Option<String>), Stop> {
        match &subject.layout.signature().results[..] {
            [] => Ok((Value::Nothing, None)),
            [only] => self.named(subject, "ret", only, core, seen),
            several => {
                let lift = |ty: &ValueType| {
                    self.named(subject, "ret", ty, core.split_off(..ty.width()).unwrap_or_default(), seen)
                };
                let (values, faults): (Vec<_>, Vec<_>) = several.iter().map(lift).collect::<Result<_, _>>()?;
                Ok((Value::list(values), faults.into_iter().flatten().next()))
            }
        }
    }
}
