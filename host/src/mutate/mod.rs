//! Plants small faults in a guest, one at a time, and finds those that its spec does not notice.

mod compiler_made;
mod diff;
mod faults;
mod mutants;
mod render;
mod score;
mod trial;

pub(crate) use diff::ChangedLines;
pub(crate) use mutants::{Filter, Mutant, find_mutants, plant};
pub(crate) use render::Rendering;
pub(crate) use score::{Fate, Score};
pub(crate) use trial::Trials;
