//! Runs a sequence on two builds, and learns from both.

use super::Fuzzer;
use super::pool::Pool;
use super::sequence::{Execution, RunSettings, Sequence, failure};
use crate::run::{Exchanges, SessionResult};
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

impl Fuzzer {
    pub(super) fn run_against(
        self: &Arc<Self>,
        rival: &Arc<Fuzzer>,
        sequence: Sequence,
        setting: &RunSettings,
    ) -> Execution {
        let pool = sequence.pool.as_ref().map(Pool::of_rival);
        let own = Arc::new(Exchanges::default());
        let mut execution = self.run_alone(sequence, &RunSettings { exchanges: Some(own.clone()), ..setting.clone() });
        let trial = |it| RunSettings { recorder: RunRecorder::trial(), exchanges: Some(it), ..setting.clone() };
        if execution.failure.is_some() {
            return execution;
        }
        let (same, mut theirs) = (execution.sequence(), Sequence { pool, ..execution.sequence() });
        // A function that the rival lacks is left out, which is then the difference.
        theirs.planned.retain_mut(|call| {
            let found = rival.targets.iter().position(|it| it.name == self.targets[call.target].name);
            found.map(|target| call.target = target).is_some()
        });
        let run_rival = |exchanges| {
            let executed = rival.run_alone(theirs, &trial(exchanges)).trace.executed;
            execution.trace.executed.iter_mut().zip(executed).for_each(|(own, other)| own.news_of_rival = other.news);
        };
        let difference = own.first_difference(&rival.sandbox, run_rival, |it| _ = self.run_alone(same, &trial(it)));
        // A run that was cut short differs for that reason alone.
        if let Some(ending) = difference.filter(|_| !self.is_interrupted() && !setting.cancelled.load(Relaxed)) {
            let outcome = SessionResult { ending, violations: Vec::new(), output: Vec::new() };
            execution.failure = failure(outcome, &execution.trace);
        }
        execution
    }
}
