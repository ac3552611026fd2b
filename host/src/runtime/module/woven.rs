//! Hears a guest that came woven, and so judges and counts its own clauses.

use super::InstanceMachine;
use crate::catalog::{Assertion, COUNT_EXPORT};
use crate::expr::eval::{Stop, Trap};
use crate::plan::Plan;
use crate::runtime::judge::lock;
use std::collections::HashMap;
use wasmtime::{AsContextMut, Result, Val, format_err};

/// A woven module's clauses, in the order of its counts, and whether each traps when it is false.
pub(super) fn clauses(plan: &Plan) -> Result<Vec<(Assertion, bool)>> {
    let declared: HashMap<_, _> = plan.assertions.iter().map(|assertion| (&assertion.id, assertion)).collect();
    let mut clauses = Vec::new();
    for property in plan.guest.woven().iter().flat_map(|woven| &woven.properties) {
        let missing = || format_err!("`{}` is not in the module's catalog, so it has been stripped", property.id);
        clauses.push(((*declared.get(&property.id).ok_or_else(missing)?).clone(), property.traps));
    }
    Ok(clauses)
}

impl<T> InstanceMachine<'_, T> {
    pub(super) fn read_woven_counts(&mut self) -> Result<()> {
        let checked = self.checked;
        for (position, (clause, _)) in checked.compiled.woven_clauses.iter().enumerate() {
            for condition in [true, false] {
                let hits = self.take_count(position, condition)?;
                if hits > 0 {
                    checked.judge.recorder().declare(clause)?.add(condition, hits);
                }
            }
        }
        Ok(())
    }

    /// The violation that a trap stands for, if it stands for one. Only the counts tell, since names can be lost.
    pub(super) fn woven_violation(&mut self, trap: &Trap) -> Option<Stop> {
        let checked = self.checked;
        for (position, (clause, traps)) in checked.compiled.woven_clauses.iter().enumerate() {
            match traps.then(|| self.take_count(position, false)) {
                None | Some(Ok(0)) => {}
                Some(Ok(_)) => return Some(checked.judge.fail_woven(clause, trap)),
                Some(Err(error)) => return Some(Stop::Halt(Box::new(error))),
            }
        }
        None
    }

    /// How many hits there have been since it was last asked.
    fn take_count(&mut self, position: usize, condition: bool) -> Result<u64> {
        let reader = self.checked.instance().get_func(&mut self.store, COUNT_EXPORT);
        let reader = reader.ok_or_else(|| format_err!("`{COUNT_EXPORT}` is not a function"))?;
        let (index, mut count) = (2 * position + usize::from(!condition), [Val::F64(0)]);
        (self.entry.core)(reader, self.store.as_context_mut(), &[Val::I32(index as i32)], &mut count)?;
        let count = count[0].f64().unwrap_or_default() as u64;
        Ok(count.saturating_sub(lock(&self.checked.woven_counts).insert(index, count).unwrap_or(0)))
    }
}
