//! Hits that a module counts by itself: in quick wrappers, or because it came woven.

use super::InstanceMachine;
use crate::expr::eval::Trap;
use crate::guest::module::COUNT_EXPORT;
use crate::runtime::judge::{Call, lock};
use wasmtime::{AsContextMut, Val};

impl<T> InstanceMachine<'_, T> {
    /// Lets a quick wrapper count the hits that the host has now seen for itself.
    pub(super) fn arm_counters(&mut self, call: &Call) {
        let (checked, contract) = (self.checked, &self.checked.judge.plan.contracts[call.contract]);
        let Some(first) = checked.compiled.map.first_counters[call.contract].filter(|_| !call.is_broken) else {
            return;
        };
        let sometimes =
            (0..contract.sometimes.len()).map(|position| 2 + 2 * position + (call.sometimes >> position & 1) as usize);
        for counter in (0..2).filter(|_| call.all_held).chain(sometimes).map(|offset| first + offset) {
            checked.armed[counter].get_or_init(|| {
                let global = checked
                    .instance()
                    .get_global(&mut self.store, &checked.compiled.map.counter(counter))
                    .expect("counters are exported");
                let count = global.get(&mut self.store).unwrap_i64();
                global.set(&mut self.store, Val::I64(count + 1)).expect("a counter is a mutable i64");
                global
            });
        }
    }

    /// Brings the recorder's counts up to date.
    pub(crate) fn flush_counts(&mut self) -> wasmtime::Result<()> {
        let checked = self.checked;
        for (counter, global) in checked
            .compiled
            .map
            .counters
            .iter()
            .zip(&checked.armed)
            .filter_map(|(counter, armed)| Some((counter, armed.get()?)))
        {
            let hits = global.get(&mut self.store).unwrap_i64() as u64 - 1;
            global.set(&mut self.store, Val::I64(1))?;
            counter.properties.iter().for_each(|property| checked.judge.count_many(*property, counter.condition, hits));
        }
        self.read_woven_counts()
    }

    /// A woven clause's trap that a step expected is no failure, as an expected violation is none.
    pub(super) fn excuse_woven_trap(&self, trap: &Trap) {
        if let Some(position) = self.checked.judge.plan.guest.woven_trap(&trap.frames) {
            *lock(&self.checked.woven_counts).entry(2 * position + 1).or_default() += 1;
        }
    }

    fn read_woven_counts(&mut self) -> wasmtime::Result<()> {
        let (checked, plan) = (self.checked, &self.checked.judge.plan);
        let Some((woven, reader)) =
            plan.module().woven.as_ref().zip(checked.instance().get_func(&mut self.store, COUNT_EXPORT))
        else {
            return Ok(());
        };
        let recorder = &checked.judge.surroundings.recorder;
        let declared: std::collections::HashMap<_, _> =
            plan.assertions.iter().map(|assertion| (&assertion.id, assertion)).collect();
        let mut told = lock(&checked.woven_counts);
        for index in 0..2 * woven.properties.len() {
            let told = told.entry(index).or_default();
            let (property, condition) = (&woven.properties[index / 2], index % 2 == 0);
            let mut count = [Val::F64(0)];
            (self.entry.core)(reader, self.store.as_context_mut(), &[Val::I32(index as i32)], &mut count)?;
            let count = count[0].f64().unwrap_or_default() as u64;
            let Some(assertion) = declared.get(&property.id) else {
                wasmtime::bail!("`{}` is not in the module's catalog, so it has been stripped", property.id)
            };
            recorder.declare_clause(assertion)?.add(condition, count.saturating_sub(std::mem::replace(told, count)));
        }
        Ok(())
    }
}
