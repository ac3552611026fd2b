//! Generates inputs from contracts, steers by what they hit, and shrinks what fails.

mod batch;
mod campaign;
mod executor;
mod feedback;
mod finding;
mod follow_up;
mod mutate;
mod pool;
mod replay;
mod rival;
mod scenario;
mod seeds;
mod sequence;
mod shrink;
mod steer;
mod stored;
mod summary;
mod targets;

pub(crate) use campaign::{Budget, Listener, Progress};
pub(crate) use finding::Finding;
pub(crate) use scenario::ScenarioRunner;
pub(crate) use sequence::{CaseFailure, FailureKey};
pub(crate) use stored::{StoredCorpus, escaped_name, raw_input_path};
pub(crate) use summary::Summary;

use crate::diagnostic::Diagnostic;
use crate::generate::constants::Constants;
use crate::guest::Guest;
use crate::plan::Contract;
use crate::run::Sandbox;
use feedback::Feedback;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use targets::{FuzzTarget, Kind};

/// All that is fixed for one search.
pub(crate) struct Fuzzer {
    sandbox: Arc<Sandbox>,
    targets: Vec<FuzzTarget>,
    constants: Arc<Constants>,
    /// With none, the search does not see the guest's code.
    feedback: Option<Feedback>,
    /// Drives the sandbox's rival.
    rival: Option<Arc<Fuzzer>>,
    /// The command that runs this search again.
    replay: String,
    /// Set from outside to end the search at once.
    interrupted: Arc<AtomicBool>,
    /// No call can affect a later one.
    is_stateless: bool,
    /// Whether the guest's clocks and randomness differ from one instance to the next.
    varies_seed: bool,
    /// Whether some stub does.
    uses_any: bool,
}

impl Fuzzer {
    /// Drives every contracted export and every scenario with `given`, but for those that the spec skips, or else those that
    /// `only` names.
    /// Also gives a diagnostic for each export that cannot be driven, and for each name that is none of them.
    pub(crate) fn new(
        sandbox: Arc<Sandbox>,
        only: &[String],
        replay: String,
        interrupted: Arc<AtomicBool>,
    ) -> (Arc<Fuzzer>, Vec<Diagnostic>) {
        let search = &sandbox.plan().search;
        let is_wanted = |name: &String| if only.is_empty() { !search.skips(name) } else { only.contains(name) };
        let (mut targets, mut diagnostics) = targets::of(sandbox.plan(), is_wanted);
        let names: Vec<_> = targets.iter().map(|target| &target.name).collect();
        diagnostics.extend(only.iter().filter(|wanted| !names.contains(wanted)).map(|wanted| {
            Diagnostic::new(format!("nothing that can be driven is named `{wanted}`")).suggest(wanted, &names)
        }));
        targets.retain(|target| is_wanted(&target.name) || target.kind == Kind::Drop);
        if let Some(step) =
            sandbox.plan().script.teardown.first().filter(|_| targets.iter().any(|it| !it.is_scenario()))
        {
            let warning =
                Diagnostic::at(&step.span, "`teardown` follows scenarios, and not generated sequences of calls")
                    .warning();
            diagnostics.push(warning.help("to check it on generated inputs, write a scenario with `given`"));
        }
        let varies_seed = sandbox.depends_on_seed();
        let feedback = Feedback::of(&sandbox);
        (Arc::new(Fuzzer { interrupted, varies_seed, feedback, ..Fuzzer::over(sandbox, targets, replay) }), diagnostics)
    }

    /// For the inputs of a corpus.
    pub(crate) fn of_all(sandbox: Arc<Sandbox>, replay: String) -> Arc<Fuzzer> {
        let (targets, _) = targets::of(sandbox.plan(), |_| false);
        Arc::new(Fuzzer::over(sandbox, targets, replay))
    }

    /// Drives the scenario at this position, if it has `given`.
    pub(crate) fn of_scenario(sandbox: Arc<Sandbox>, index: usize, replay: String) -> Option<Arc<Fuzzer>> {
        let target = FuzzTarget::of_scenario(sandbox.plan(), index)?;
        Some(Arc::new(Fuzzer::over(sandbox, vec![target], replay)))
    }

    fn over(sandbox: Arc<Sandbox>, targets: Vec<FuzzTarget>, replay: String) -> Fuzzer {
        let plan = sandbox.plan();
        let is_stateless = plan.state.is_empty()
            && matches!(&*plan.guest, Guest::Module(module)
                if module.address_type.is_none() && module.globals.is_empty()
                    && !module.has_tables && module.imports.is_empty());
        let (constants, interrupted) =
            (Arc::new(Constants::of(plan, sandbox.rival.as_deref().map(Sandbox::plan))), Arc::default());
        let rival = sandbox.rival.clone().map(|rival| {
            let (feedback, (targets, _)) = (Feedback::of(&rival), targets::of(rival.plan(), |_| false));
            Arc::new(Fuzzer { feedback, ..Fuzzer::over(rival, targets, replay.clone()) })
        });
        Fuzzer {
            uses_any: plan.contracts.iter().any(Contract::uses_any),
            sandbox,
            targets,
            constants,
            feedback: None,
            rival,
            replay,
            interrupted,
            is_stateless,
            varies_seed: false,
        }
    }

    pub(crate) fn target_names(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().filter(|target| target.kind != Kind::Drop).map(|target| target.name.as_str())
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}
