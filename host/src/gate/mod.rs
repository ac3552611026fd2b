//! The contract run: every scenario of some specs on a fresh instance, and a report. It prints nothing.

mod job;

use crate::catalog::ScenarioId;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::plan::{Plan, Request, load};
use crate::report::{Extent, Report};
use crate::run::{self, DEFAULT_TIMEOUT, Engines, Sandbox, threads};
use crate::spec::{Document, Limits};
use crate::verdict::{Baseline, Recorder, RunRecorder};
use crate::weave::Probing;
use job::Job;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub(crate) struct GateOptions {
    /// Files, or folders to search.
    pub specs: Vec<PathBuf>,
    /// In place of the one that a spec names.
    pub guest: Option<PathBuf>,
    /// A build that must do the same.
    pub against: Option<PathBuf>,
    /// The names of those to run. With none, all run.
    pub scenarios: Vec<String>,
    pub shard: Option<Shard>,
    pub is_partial: bool,
    pub threads: Option<usize>,
    pub seed: Option<u64>,
    pub limits: Limits,
    pub probing: Probing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

/// Whoever wants to hear of a run while it goes on.
pub(crate) trait Progress: Sync {
    fn scenarios_begin(&self, _count: usize) {}
    /// The scenarios end in any order.
    fn scenario_ended(&self) {}
    /// Warnings and failures, in the order of the scenarios.
    fn tell(&self, _diagnostic: &Diagnostic) {}
}

/// Specs that have been read, and that fit their guests.
pub(crate) struct PlannedGate<'a> {
    options: &'a GateOptions,
    pub plans: Vec<(Arc<Document>, Plan)>,
    /// With `against`, one for each of those.
    rivals: Vec<Plan>,
}

pub(crate) struct FinishedGate {
    pub report: Report,
    /// Whether every guest could be linked.
    pub are_linked: bool,
    /// In the order of the plans.
    pub sandboxes: Vec<Arc<Sandbox>>,
}

struct Suite {
    spec: Arc<Document>,
    recorder: RunRecorder,
    sandbox: Arc<Sandbox>,
}

impl GateOptions {
    /// The error holds all that is wrong with any spec.
    pub(crate) fn plan(&self) -> Result<PlannedGate<'_>, Diagnostics> {
        let plans = load::plan_each(&self.specs, self.guest.as_deref())?;
        let mut errors = Diagnostics::default();
        errors.extend(plans.iter().flat_map(|(_, plan)| run::check_imports(plan)));
        let ids = plans.iter().flat_map(|(_, plan)| &plan.script.scenarios).map(|scenario| &scenario.id);
        let names: Vec<_> = ids.flat_map(|id| [id.name.clone(), id.full_name()]).collect();
        for wanted in self.scenarios.iter().filter(|wanted| !names.contains(wanted)) {
            errors.push(Diagnostic::new(format!("no scenario is named `{wanted}`")).suggest(wanted, &names));
        }
        let mut rivals = Vec::new();
        for (path, (spec, _)) in self.against.iter().flat_map(|path| std::iter::repeat(path).zip(&plans)) {
            let rival = load::rival(path, &Request { specs: std::slice::from_ref(spec), ..Request::default() })?;
            errors.extend(run::check_imports(&rival));
            rivals.push(rival);
        }
        errors.with(Ok(PlannedGate { options: self, plans, rivals }))
    }

    fn extent(&self) -> Extent {
        match self.shard {
            Some(_) => Extent::Shard,
            None if self.is_partial || !self.scenarios.is_empty() => Extent::Partial,
            None => Extent::Whole,
        }
    }

    fn jobs<'a>(&'a self, suites: &'a [Suite]) -> Vec<Job<'a>> {
        let scenarios = suites.iter().flat_map(|suite| {
            suite.sandbox.plan().script.scenarios.iter().enumerate().map(move |(index, it)| (suite, index, &it.id))
        });
        let is_chosen = |id: &ScenarioId| {
            self.scenarios.is_empty() || self.scenarios.contains(&id.name) || self.scenarios.contains(&id.full_name())
        };
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        let chosen = scenarios.filter(|(_, _, id)| is_chosen(id)).skip(index).step_by(count);
        chosen.map(|(suite, scenario, _)| Job::new(self, suite, scenario, suites.len() > 1)).collect()
    }
}

impl PlannedGate<'_> {
    /// The caller finishes `recorder`.
    pub(crate) fn run(
        self,
        engines: &mut Engines,
        recorder: &Recorder,
        baseline: &Baseline,
        progress: &dyn Progress,
    ) -> wasmtime::Result<FinishedGate> {
        let (options, plans, mut rivals) = (self.options, self.plans, self.rivals.into_iter());
        let recorders = plans.iter().map(|(_, plan)| plan.begin(recorder, true)).collect::<Result<Vec<_>, _>>()?;
        let mut suites = Vec::new();
        for ((spec, plan), recorder) in plans.into_iter().zip(recorders) {
            plan.warnings.sorted().into_iter().for_each(|warning| progress.tell(warning));
            if let Some(path) = &spec.path
                && plan.script.scenarios.is_empty()
            {
                progress.tell(
                    &Diagnostic::new(format!("{} has no scenario, so nothing of it runs", path.display())).warning(),
                );
            }
            let limits =
                options.limits.or(plan.limits).or(Limits { timeout: Some(DEFAULT_TIMEOUT), ..Limits::default() });
            let seed = Some(options.seed.unwrap_or(0));
            let mut sandbox = Sandbox::new(engines, plan, limits, seed, options.probing)?;
            let rival = rivals.next().map(|plan| Sandbox::new(engines, plan, limits, seed, Probing::default()));
            sandbox.rival = rival.transpose()?.map(Arc::new);
            suites.push(Suite { spec, recorder, sandbox: Arc::new(sandbox) });
        }
        let jobs = options.jobs(&suites);
        let threads = options.threads.or(suites.iter().map(|suite| suite.sandbox.default_threads()).min());
        progress.scenarios_begin(jobs.len());
        let mut are_linked = true;
        let run = |job: &Job| {
            let ended = job.run();
            progress.scenario_ended();
            ended
        };
        threads::in_order(&jobs, threads.unwrap_or(1), run, |(explanation, is_linked)| {
            explanation.iter().for_each(|diagnostic| progress.tell(diagnostic));
            are_linked &= is_linked;
        })?;
        let report = Report::new(recorder.verdict(), baseline, options.extent());
        Ok(FinishedGate { report, are_linked, sandboxes: suites.iter().map(|suite| suite.sandbox.clone()).collect() })
    }
}
