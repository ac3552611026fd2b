//! Hears a guest that came woven, and so judges and counts its own clauses.

use super::ModuleMachine;
use crate::catalog::{Assertion, COUNT_EXPORT};
use crate::expr::eval::Stop;
use crate::plan::Plan;
use crate::runtime::judge::lock;
use std::collections::HashMap;
use wasmtime::{AsContextMut, Result, Val, format_err};

pub(super) struct WovenClause {
    assertion: Assertion,
    /// Whether it ends the call when it is false.
    traps: bool,
    /// It is counted false for as long as a call runs.
    is_raises: bool,
}

/// In the order of their counts.
pub(super) fn clauses(plan: &Plan) -> Result<Vec<WovenClause>> {
    let declared: HashMap<_, _> = plan.assertions.iter().map(|assertion| (&assertion.id, assertion)).collect();
    let mut clauses = Vec::new();
    for property in plan.guest.woven().iter().flat_map(|woven| &woven.properties) {
        let missing = || format_err!("`{}` is not in the module's catalog, so it has been stripped", property.id);
        let assertion = (*declared.get(&property.id).ok_or_else(missing)?).clone();
        clauses.push(WovenClause { assertion, traps: property.traps, is_raises: property.raises });
    }
    Ok(clauses)
}

impl<T> ModuleMachine<'_, T> {
    pub(super) fn read_woven_counts(&mut self) -> Result<()> {
        let (checked, judge) = (self.checked, &self.checked.judge);
        for (position, clause) in checked.compiled.woven_clauses.iter().enumerate() {
            for condition in [true, false] {
                if clause.is_raises && !condition && judge.host_call_depth() > 0 {
                    continue;
                }
                let hits = self.take_count(position, condition)?;
                if hits > 0 {
                    judge.recorder().declare(&clause.assertion)?.add(condition, hits);
                }
            }
        }
        Ok(())
    }

    /// The violation that a stop stands for, if it stands for one. Only the counts tell, since names can be lost.
    pub(super) fn woven_violation(&mut self, stop: &Stop) -> Result<Option<Stop>> {
        let (clauses, judge) = (&self.checked.compiled.woven_clauses, &self.checked.judge);
        let mut violation = None;
        // Inside another call, those that are still running would be taken for ones that trapped.
        let is_outermost = judge.host_call_depth() <= 1;
        if let Stop::Trap(trap) = stop {
            let (raises, others): (Vec<_>, Vec<_>) = clauses.iter().enumerate().partition(|(_, it)| it.is_raises);
            for (position, clause) in others.into_iter().chain(raises) {
                if clause.traps && (is_outermost || !clause.is_raises) && self.take_count(position, false)? > 0 {
                    violation = Some(judge.fail_woven(&clause.assertion, clause.is_raises, trap));
                    break;
                }
            }
        }
        // What a violation or a limit has ended did not trap.
        if is_outermost && (violation.is_some() || !matches!(stop, Stop::Trap(_))) {
            for position in (0..clauses.len()).filter(|&it| clauses[it].is_raises && clauses[it].traps) {
                self.take_count(position, false)?;
            }
        }
        Ok(violation)
    }

    /// How many hits there have been since it was last asked.
    fn take_count(&mut self, position: usize, condition: bool) -> Result<u64> {
        let reader = self.checked.instance().get_func(&mut self.store, COUNT_EXPORT);
        let reader = reader.ok_or_else(|| format_err!("`{COUNT_EXPORT}` is not a function"))?;
        let (index, mut count) = (2 * position + usize::from(!condition), [Val::F64(0)]);
        (self.mode.core)(reader, self.store.as_context_mut(), &[Val::I32(index as i32)], &mut count)?;
        let count = count[0].f64().unwrap_or_default() as u64;
        Ok(count.saturating_sub(lock(&self.checked.woven_counts).insert(index, count).unwrap_or(0)))
    }
}
