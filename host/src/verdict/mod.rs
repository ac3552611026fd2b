//! Records the hits of runs, or reads them from logs, and judges them.

mod baseline;
mod disputed;
mod guidance;
mod identity;
mod judging;
mod ledger;
mod logs;
mod matching;
mod recorder;
mod redact;
mod results;

pub use recorder::{Recorder, register};

pub(crate) use baseline::{Baseline, Change, Dropped};
pub(crate) use ledger::Ledger;
pub(crate) use logs::LogReader;
pub(crate) use recorder::{PropertyCounter, RunRecorder, Signal};
pub(crate) use results::{DeadRun, Outcome, PropertyResult, ScenarioResult, Verdict};
