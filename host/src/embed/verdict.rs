//! The gate's verdict, for an embedder.

use crate::report::{Extent, Report, json, summary};
use crate::verdict::{Baseline, Recorder};
use std::fmt;

/// What the hits so far come to, judged as `proviso test` judges them.
///
/// It displays as the summary that the command prints.
///
/// ```
/// use proviso::catalog::Recorder;
///
/// let verdict = proviso::Verdict::of(&Recorder::new());
/// assert!(!verdict.passed(), "nothing was checked");
/// ```
pub struct Verdict(pub(super) Report);

impl Verdict {
    /// Judges all that `recorder` has been told.
    pub fn of(recorder: &Recorder) -> Verdict {
        Verdict(Report::new(recorder.verdict(), &Baseline::default(), Extent::Whole))
    }

    /// Whether something was checked, nothing failed, and every property that must be hit was.
    pub fn passed(&self) -> bool {
        self.0.is_usable() && self.0.passed()
    }

    /// The ids of the properties that were false, apart from waived ones.
    pub fn failed(&self) -> impl Iterator<Item = &str> {
        self.0.failed_ids()
    }

    /// The ids of the properties that must be hit, or be true once, and were not.
    pub fn unmet(&self) -> impl Iterator<Item = &str> {
        self.0.unmet_ids()
    }

    /// The report that `--format json` prints, with every property's counts and first failure.
    pub fn to_json(&self) -> String {
        json::render(&self.0)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&summary::render(&self.0, false))
    }
}

/// The same as `Display`, so that a failed assertion shows the summary.
impl fmt::Debug for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
