//! Runs a scenario of any kind again and again, only to learn whether it fails, and how.

use super::batch::{Batch, cases_in};
use super::pool::Pool;
use super::sequence::{CaseFailure, FailureKey, RunSettings, Trace, failure};
use super::steer::Corpus;
use super::{Fuzzer, StoredCorpus};
use crate::diagnostic::Diagnostic;
use crate::run::{Sandbox, Session, Work};
use crate::runtime::module::Selection;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::time::Duration;

pub(crate) enum ScenarioRunner {
    Written(Arc<Sandbox>, usize),
    /// With its number of cases.
    Generated(Arc<Fuzzer>, u64),
    Corpus(Arc<Fuzzer>, StoredCorpus),
}

impl ScenarioRunner {
    pub(crate) fn new(sandbox: &Arc<Sandbox>, index: usize) -> anyhow::Result<ScenarioRunner> {
        let (plan, fuzzer) = (sandbox.plan(), Fuzzer::of_scenario(sandbox.clone(), index, String::new()));
        let scenario = &plan.script.scenarios[index];
        if let Some(folder) = plan.search.corpus.as_ref().filter(|_| scenario.replays_corpus) {
            let fuzzer = Fuzzer::of_all(sandbox.clone(), String::new());
            let corpus = fuzzer.open_corpus(folder)?;
            return Ok(ScenarioRunner::Corpus(fuzzer, corpus));
        }
        Ok(match fuzzer.zip(scenario.given.as_ref()) {
            Some((fuzzer, given)) => ScenarioRunner::Generated(fuzzer, given.cases),
            None => ScenarioRunner::Written(sandbox.clone(), index),
        })
    }

    /// Runs what `proviso test` does, and shrinks nothing. The calling thread must be one of `run::threads`.
    pub(crate) fn run(
        &self,
        recorder: &RunRecorder,
        selection: &Arc<Selection>,
        timeout: Option<Duration>,
    ) -> Option<CaseFailure> {
        let selection = Some(selection.clone());
        let setting =
            |fuzzer: &Fuzzer| RunSettings { selection: selection.clone(), timeout, ..fuzzer.setting(recorder.clone()) };
        match self {
            ScenarioRunner::Written(sandbox, index) => {
                let session = Session::new(sandbox.clone(), recorder.clone(), String::new(), sandbox.seed.unwrap_or(0));
                let outcome = Session { selection, timeout, ..session }.run_written(Work::Scenario(*index));
                let broken =
                    recorder.broken_sites().into_iter().find(|it| !sandbox.plan().waivers.contains_key(&it.id));
                failure(outcome, &Trace { broken, ..Trace::default() })
            }
            ScenarioRunner::Generated(fuzzer, cases) => {
                let (corpus, pool, seed) = (&Corpus::default(), &Pool::default(), fuzzer.sandbox.seed.unwrap_or(0));
                let result = fuzzer.run_batch(Batch::of_scenario(seed, *cases, corpus, pool), &setting(fuzzer));
                let never_ran =
                    || CaseFailure { key: FailureKey::Step(None), diagnostic: Diagnostic::new("no case ran") };
                result.failed.map_or_else(|| (cases_in(&result.counts) == 0).then(never_ran), |failed| failed.failure)
            }
            ScenarioRunner::Corpus(fuzzer, corpus) => {
                corpus.inputs.iter().find_map(|input| fuzzer.run(input.sequence.clone(), &setting(fuzzer)).failure)
            }
        }
    }
}
