//! What a core type asks of a value beyond its shape: a length, a constant of an enum, or the keys of a map.

use super::{Drawer, Drawn, Undrawn};
use crate::abi::ValueType;
use crate::expr::{Key, Value};
use crate::search::inputs::{LONGEST_LIST, LONGEST_TEXT};
use std::sync::Arc;

/// The integers of one length are each drawn so that their product stays near this.
const USUAL_LENGTH: f64 = 4096.0;

impl<'a> Drawer<'a> {
    /// `None` leaves the part to be drawn by its shape.
    pub(super) fn declared_value(&mut self, part: usize) -> Result<Option<Value>, Undrawn<'a>> {
        let about = &self.inputs.parts[part];
        if about.factors > 0 {
            let (low, high) = self.bounds_of(part);
            let low = low.max(0).min(high);
            self.bounds[part] = (low, high.min(low + USUAL_LENGTH.powf(1.0 / f64::from(about.factors)) as i128));
        }
        Ok(match &about.declared {
            Some(ValueType::Sized(run, length)) => {
                let longest = 16 * if matches!(**run, ValueType::List(_)) { LONGEST_LIST } else { LONGEST_TEXT };
                let length = length.length(self.machine, &self.seen).ok().filter(|length| *length <= longest);
                self.bounds[part] = length.map(|length| (length, length)).ok_or(Undrawn::Length)?;
                None
            }
            Some(ValueType::Enum(own)) => {
                let (low, high) = self.bounds_of(part);
                let fitting: Vec<_> =
                    own.constants.iter().map(|(_, n)| *n).filter(|n| (low..=high).contains(n)).collect();
                let chosen = (!fitting.is_empty()).then(|| fitting[self.chooser.index(fitting.len())]);
                self.bounds[part] = chosen.map_or((low, high), |n| (n, n));
                chosen.map(Value::Int)
            }
            Some(ValueType::Map(_)) => {
                let Value::List(pairs) = self.list(part, &[])? else { return Ok(None) };
                let entry = |pair: &Value| match pair {
                    Value::List(pair) => Some((pair[0].key()?, pair[1].clone())),
                    _ => None,
                };
                Some(Value::Map(Arc::new(pairs.iter().filter_map(entry).collect())))
            }
            Some(ValueType::Any) => Some(Value::Null),
            _ => None,
        })
    }

    /// A field that has a length is drawn after the others, which it sees.
    pub(super) fn record(&mut self, names: Vec<Arc<str>>, parts: &[usize]) -> Drawn<'a> {
        let around = std::mem::replace(&mut self.seen, vec![Value::Nothing; parts.len()]);
        for is_sized in [false, true] {
            for (position, &part) in
                parts.iter().enumerate().filter(|(_, part)| self.inputs.parts[**part].is_sized == is_sized)
            {
                self.seen[position] = self.value(part)?;
            }
        }
        let values = std::mem::replace(&mut self.seen, around);
        Ok(Value::Map(Arc::new(names.into_iter().map(Key::String).zip(values).collect())))
    }
}
