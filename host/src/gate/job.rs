//! Runs one scenario, and explains its failure.

use super::{GateOptions, Suite};
use crate::diagnostic::Diagnostic;
use crate::plan::Scenario;
use crate::run::replay::Command;
use crate::run::{self, Ending, Session, SessionResult, Work};
use crate::runtime::Violation;
use crate::search::{Finding, Fuzzer};
use crate::verdict::RunRecorder;
use std::path::Path;

pub(super) struct Job<'a> {
    suite: &'a Suite,
    /// Its position in the script.
    index: usize,
    scenario: &'a Scenario,
    /// As reports show it.
    name: String,
    recorder: RunRecorder,
    replay: String,
    seed: u64,
}

impl<'a> Job<'a> {
    pub(super) fn new(options: &GateOptions, suite: &'a Suite, index: usize, names_its_spec: bool) -> Job<'a> {
        let scenario = &suite.sandbox.plan().script.scenarios[index];
        let replay = Command::new("test")
            .path(suite.spec.path.as_deref().unwrap_or(Path::new("")))
            .flags("--guest", options.guest.as_ref().map(|guest| guest.display()))
            .flags("--against", options.against.as_ref().map(|guest| guest.display()))
            .flags("--seed", options.seed)
            .limits(options.limits)
            .flags("--scenario", [&scenario.id.name]);
        let name = if names_its_spec { scenario.id.full_name() } else { scenario.id.name.clone() };
        let (recorder, seed) = (suite.recorder.fork(), options.seed.unwrap_or(0));
        Job { suite, index, scenario, name, recorder, replay: replay.to_string(), seed }
    }

    /// Gives what to tell the user, and whether the guest could be linked.
    pub(super) fn run(&self) -> (Vec<Diagnostic>, bool) {
        let ended = self.run_generated().unwrap_or_else(|| self.run_written());
        self.recorder.close();
        ended
    }

    fn session(&self, recorder: RunRecorder) -> Session {
        Session::new(self.suite.sandbox.clone(), recorder, self.replay.clone(), self.seed)
    }

    fn run_written(&self) -> (Vec<Diagnostic>, bool) {
        let outcome = self.session(self.recorder.clone()).run_written(Work::Scenario(self.index));
        self.recorder.scenario(&self.scenario.id, &self.name, outcome.failure(&self.replay));
        (self.explain(&outcome), !matches!(outcome.ending, Ending::Unusable(_)))
    }

    /// `None` unless the scenario has `given`, or stands for the corpus.
    fn run_generated(&self) -> Option<(Vec<Diagnostic>, bool)> {
        let (sandbox, replay) = (self.suite.sandbox.clone(), self.replay.clone());
        let mut summary = if self.scenario.replays_corpus {
            Fuzzer::of_all(sandbox, replay).replay(self.suite.spec.search.corpus.as_ref()?, &self.recorder)
        } else {
            let cases = self.scenario.given.as_ref()?.cases;
            Fuzzer::of_scenario(sandbox, self.index, replay)?.test(self.seed, cases, &self.recorder)
        };
        let found = summary.findings.pop();
        let failure = found.as_ref().map(Finding::with_case);
        self.recorder.scenario(
            &self.scenario.id,
            &self.name,
            failure.as_ref().map(|it| run::as_failure(it, &self.replay)),
        );
        summary.warnings.extend(failure.map(|it| it.note("scenario", &self.name).note("replay", &self.replay)));
        Some((summary.warnings, !found.is_some_and(|it| it.is_unusable)))
    }

    fn explain(&self, outcome: &SessionResult) -> Vec<Diagnostic> {
        let is_told = |id: &str| outcome.violations.iter().any(|violation| violation.property() == id);
        let mut failures = Vec::new();
        for site in self.recorder.broken_sites().into_iter().filter(|site| !is_told(&site.id)) {
            failures.push((run::false_assertion(&site).note("at", site.location.to_string()), None));
        }
        for violation in outcome.violations.iter().filter(|violation| !violation.is_waived()) {
            failures.push((violation.diagnostic.clone(), self.single_call(violation)));
        }
        failures.extend(outcome.diagnostic().map(|diagnostic| (diagnostic.clone(), None)));
        if let Some((last, _)) = failures.last_mut() {
            last.notes.extend(outcome.output.clone());
        }
        let with_replay = |(diagnostic, replay): (Diagnostic, Option<String>)| {
            diagnostic.note("scenario", &self.name).note("replay", replay.as_ref().unwrap_or(&self.replay))
        };
        failures.into_iter().map(with_replay).collect()
    }

    /// A replay of the failing call alone, if that breaks the same property on a fresh instance.
    fn single_call(&self, violation: &Violation) -> Option<String> {
        let Suite { spec, sandbox, .. } = self.suite;
        // Under `run`, the guest could write to the user's files.
        if !sandbox.grants.dirs.is_empty() {
            return None;
        }
        let call = violation.step_call.as_ref()?;
        let text = call.text(sandbox.plan())?;
        let trial =
            Session { is_counted: false, ..self.session(RunRecorder::trial()) }.run_written(Work::Call(call.clone()));
        trial.violations.iter().find(|again| again.property() == violation.property())?;
        let command = Command::new("run")
            .path(Path::new(sandbox.plan().guest.name()))
            .flags("--spec", spec.path.as_ref().map(|path| path.display()))
            .flags("--seed", sandbox.depends_on_seed().then_some(self.seed))
            .flags("--invoke", [text]);
        Some(command.to_string())
    }
}
