//! The hits that wrappers count by themselves.

use super::ModuleMachine;
use crate::plan::Check;
use crate::runtime::judge::ActiveCall;
use crate::weave::map::CompiledPath;
use std::sync::atomic::Ordering::Relaxed;

impl<T> ModuleMachine<'_, T> {
    /// Lets a wrapper count such hits as the host has now seen for itself.
    pub(super) fn let_wrapper_count(&mut self, call: &ActiveCall) {
        let checked = self.checked;
        for &(property, flag) in &checked.compiled.map.premises[call.contract] {
            if checked.judge.has_seen_premise(property) {
                self.set(flag, 1);
            }
        }
        let Some(path) = &checked.compiled.map.paths[call.contract] else { return };
        if call.is_broken {
            return;
        }
        if call.all_held && !checked.is_open[call.contract].swap(true, Relaxed) {
            self.set(path.gate, 0);
        }
        for position in 0..checked.judge.plan.contracts[call.contract].checks.sometimes().count() as u32 {
            let counter = path.first_outcome + 2 * position + (call.sometimes >> position & 1) as u32;
            if self.get(counter).unwrap_i64() == 0 {
                self.set(counter, 1i64);
            }
        }
    }

    /// Counts a call that had a frame, and that its wrapper will not count as having left.
    pub(super) fn count_entry(&mut self, path: &CompiledPath) {
        let entered = self.get(path.entered).unwrap_i64();
        self.set(path.entered, entered + 1);
    }

    /// What a counter has above `base`, to which it is set back.
    fn take_hits(&mut self, counter: u32, base: i64) -> u64 {
        let hits = self.get(counter).unwrap_i64() - base;
        if hits > 0 {
            self.set(counter, base);
        }
        hits.max(0) as u64
    }

    /// Brings the recorder's counts up to date.
    pub(crate) fn flush_counts(&mut self) -> wasmtime::Result<()> {
        let (checked, judge) = (self.checked, &self.checked.judge);
        for (id, contract) in
            judge.plan.contracts.iter_enumerated().filter(|(id, _)| checked.is_open[*id].load(Relaxed))
        {
            let path = self.path(id);
            let (entered, left) = (self.take_hits(path.entered, 0), self.take_hits(path.left, 0));
            let entered = if path.frame.is_some() { entered + left } else { entered };
            let mut outcomes = path.first_outcome..;
            for (position, check) in contract.checks.all().iter().enumerate() {
                let Some(property) = check.property() else { continue };
                if matches!(check, Check::Sometimes(_)) {
                    for (condition, counter) in [false, true].into_iter().zip(&mut outcomes) {
                        judge.count_many(property, condition, self.take_hits(counter, 1));
                    }
                } else {
                    let hits = if position < contract.checks.body_position() { entered } else { left };
                    judge.count_many(property, true, hits);
                }
            }
        }
        self.read_woven_counts()
    }
}
