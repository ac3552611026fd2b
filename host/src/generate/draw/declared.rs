//! What a core type asks of a value beyond its shape: a length, a constant of an enum, or the keys of a map.

use super::{Drawer, Drawn, Undrawn};
use crate::abi::ValueType;
use crate::expr::{Key, Value};
use crate::generate::inputs::{LONGEST_LIST, LONGEST_TEXT};
use crate::generate::rules::Demand;
use std::collections::BTreeMap;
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
            Some(ValueType::Map(_)) => Some(self.map(part, &[])?),
            Some(ValueType::Any) => Some(Value::Null),
            _ => None,
        })
    }

    /// A part whose shape is a list of pairs.
    pub(super) fn map(&mut self, part: usize, demands: &[&Demand]) -> Drawn<'a> {
        let entry = |pair: &Value| match pair {
            Value::List(pair) => Some((pair[0].key()?, pair[1].clone())),
            _ => None,
        };
        let mut entries = BTreeMap::new();
        if let Value::List(pairs) = self.list(part, &[])? {
            entries.extend(pairs.iter().filter_map(entry));
        }
        for demand in demands {
            let (key, value) = match demand {
                Demand::Entry(key, value) => (self.evaluate(key), self.evaluate(value)),
                Demand::Contains(key) => {
                    let drawn = entry(&self.item(self.inputs.parts[part].children[0])?);
                    (self.evaluate(key), drawn.map(|(_, value)| value))
                }
                _ => continue,
            };
            entries.extend(key.as_ref().and_then(Value::key).zip(value));
        }
        Ok(Value::Map(Arc::new(entries)))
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
