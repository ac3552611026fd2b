//! What a search has to say when it ends.

use super::campaign::Progress;
use super::sequence::CaseCounts;
use super::targets::Kind;
use super::{Finding, Fuzzer};
use crate::diagnostic::Diagnostic;

#[derive(Default)]
pub(crate) struct Summary {
    pub progress: Progress,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Diagnostic>,
    pub driven: Vec<Driven>,
}

/// What became of the inputs of a function or a scenario.
pub(crate) struct Driven {
    pub name: String,
    pub cases: u64,
    pub discarded: u64,
    /// How many of the cases ended at an import that nothing answers.
    pub unanswered: u64,
}

impl Driven {
    pub(crate) fn was_judged(&self) -> bool {
        self.cases > self.unanswered
    }
}

impl Fuzzer {
    /// A function or scenario that no input got through to has failed: it must not pass as zero cases.
    pub(super) fn summarise(&self, mut summary: Summary, counts: &[CaseCounts]) -> Summary {
        // A search that was cut short proves nothing of what it did not reach.
        let is_cut_short = self.is_interrupted() || !summary.findings.is_empty();
        for (target, count) in self.targets.iter().zip(counts).filter(|(target, _)| target.kind != Kind::Drop) {
            summary.driven.push(Driven {
                name: target.name.clone(),
                cases: count.accepted,
                discarded: count.refused,
                unanswered: count.unanswered,
            });
            if count.accepted > 0 {
                summary.warnings.extend(count.unpassed.iter().map(|why| {
                    let message =
                        format!("some valid inputs of `{}` could not be passed, and were discarded", target.name);
                    Diagnostic { message, ..why.clone() }.warning()
                }));
                continue;
            }
            let name = &target.name;
            let Some(obstacle) = &count.obstacle else {
                summary
                    .warnings
                    .push(Diagnostic::new(format!("the search ended before `{name}` had a turn")).warning());
                continue;
            };
            let message = format!("`{name}` never ran: {}", obstacle.diagnostic.message);
            let diagnostic = Diagnostic { message, ..obstacle.diagnostic.clone() }
                .note("note", format!("all {} of its inputs were discarded", count.refused));
            if is_cut_short || obstacle.property.is_some_and(|it| self.sandbox.plan().properties[it].is_waived) {
                summary.warnings.push(diagnostic.warning());
            } else {
                summary.findings.push(Finding {
                    target: name.clone(),
                    diagnostic,
                    scenario: None,
                    is_unusable: false,
                    lacks_import: false,
                });
            }
        }
        summary
    }
}
