//! Hits that a module counts by itself: in quick wrappers.

use super::InstanceMachine;
use crate::runtime::judge::Call;
use wasmtime::Val;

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
}
