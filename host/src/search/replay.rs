//! Runs the inputs of a corpus as they are, each on a fresh instance.

use super::batch::cases_in;
use super::pool::Pool;
use super::sequence::Sequence;
use super::{Finding, Fuzzer, StoredCorpus, Summary};
use crate::diagnostic::{Diagnostic, counted};
use crate::run::threads::on_deep_stack;
use crate::verdict::RunRecorder;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::sync::Arc;

impl Fuzzer {
    /// Ends at the first that fails. The calling thread must be one of `run::threads`.
    pub(crate) fn replay(self: &Arc<Self>, folder: &Path, recorder: &RunRecorder) -> Summary {
        let failed = |message: String| Finding {
            target: String::new(),
            diagnostic: Diagnostic::new(message),
            scenario: None,
            is_unusable: false,
            lacks_import: false,
        };
        let (mut summary, mut discarded) = (Summary::default(), 0);
        let corpus = match self.open_corpus(folder) {
            Ok(corpus) => corpus,
            Err(error) => return Summary { findings: vec![failed(format!("{error:#}"))], ..summary },
        };
        // Its inputs would go unchecked without a word once a function is renamed.
        if let Some(stray) = corpus.strays.first() {
            let message =
                format!("nothing that can be driven takes the inputs in {}; rename or remove it", stray.display());
            return Summary { findings: vec![failed(message)], ..summary };
        }
        for input in &corpus.inputs {
            let execution = self.run(input.sequence.clone(), &self.setting(recorder.clone()));
            if let Some(failure) = execution.failure.clone() {
                let mut finding = self.finding(&execution, failure, &[]);
                finding.diagnostic.notes.push(("input", input.path.display().to_string()));
                return Summary { findings: vec![finding], ..summary };
            }
            discarded += usize::from(cases_in(&execution.trace.counts) == 0);
        }
        if discarded == corpus.inputs.len() {
            summary.findings.push(failed(format!("no input of the corpus {} ran", folder.display())));
        } else if discarded > 0 {
            let message = format!("the preconditions refuse {} of {}", counted(discarded, "input"), folder.display());
            summary.warnings.push(Diagnostic::new(message).warning());
        }
        summary
    }

    /// Removes the files that ran, held, and did nothing that shorter ones do not. Gives how many it removed and kept.
    pub(crate) fn minimize(self: &Arc<Self>, corpus: &StoredCorpus) -> Result<(usize, usize)> {
        ensure!(self.feedback.is_some(), "a corpus cannot be minimized with a fuel limit, which leaves no probes");
        on_deep_stack(|| {
            let (mut pool, mut removed) = (Pool::new(self), 0);
            for input in corpus.inputs.iter().take_while(|_| !self.is_interrupted()) {
                let sequence = Sequence { pool: Some(pool.clone()), ..input.sequence.clone() };
                let execution = self.run(sequence, &self.setting(RunRecorder::trial()));
                let executed = &execution.trace.executed;
                let has_held = execution.failure.is_none() && executed.iter().all(|it| it.expected.is_none());
                let has_run = cases_in(&execution.trace.counts) as usize == input.sequence.length && input.is_whole;
                if has_held && has_run && executed.iter().all(|it| it.news.is_none()) && !self.is_interrupted() {
                    let cannot = || format!("cannot remove {} from {}", input.path.display(), corpus.folder.display());
                    std::fs::remove_file(&input.path).with_context(cannot)?;
                    removed += 1;
                } else if has_held {
                    pool.learn(self, &execution);
                }
            }
            Ok((removed, corpus.inputs.len() - removed))
        })?
    }
}
