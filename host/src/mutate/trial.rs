//! Runs each mutant through the scenarios that reach it, until one notices.

use super::{Fate, Mutant, Score};
use crate::catalog::Run;
use crate::coverage::count_at;
use crate::diagnostic::Diagnostic;
use crate::limits::Limit;
use crate::run::threads::{in_order, on_deep_stack};
use crate::run::{Sandbox, StopCause};
use crate::runtime::module::Selection;
use crate::search::{CaseFailure, FailureKey, ScenarioRunner};
use crate::verdict::Recorder;
use anyhow::{Result, bail};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A mutant has hung once it takes this many times the original's turns of loops, or its time, and the slack besides.
const SLOWDOWN: u32 = 20;
const SLACK_TURNS: u32 = 100_000;
const SLACK_TIME: Duration = Duration::from_secs(5);

/// A scenario, and how it runs with no mutant.
struct Original {
    name: String,
    mutated: ScenarioRunner,
    /// Runs the guest as it is, against the mutant.
    compared: ScenarioRunner,
    /// By counter of the probes.
    counts: Vec<u64>,
    turns: u32,
    time: Duration,
    /// The properties that must be met, and that it meets.
    met: HashSet<String>,
}

pub(crate) struct Trials {
    counted: Arc<Sandbox>,
    /// The quickest first.
    scenarios: Vec<Original>,
}

/// Gives the properties that must be met and were, or else how it failed.
fn attempt(
    runner: &ScenarioRunner,
    selection: &Arc<Selection>,
    timeout: Option<Duration>,
) -> Result<HashSet<String>, Box<CaseFailure>> {
    let recorder = Recorder::new();
    if let Some(failure) = runner.run(&recorder.begin(Run::default()), selection, timeout) {
        return Err(failure.into());
    }
    let met = recorder.verdict().properties.into_iter().filter(|it| it.trues > 0 && it.assertion.kind.must_hit());
    Ok(met.map(|it| it.assertion.id).collect())
}

impl Original {
    fn selection(&self, mutant: &Mutant) -> Arc<Selection> {
        Arc::new(Selection::new(mutant.number, self.turns.saturating_mul(SLOWDOWN).saturating_add(SLACK_TURNS)))
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.time * SLOWDOWN + SLACK_TIME)
    }
}

impl Trials {
    /// `counted` counts blocks. `plain` is the guest as it is, and its rival has the mutants.
    pub(crate) fn prepare(counted: Arc<Sandbox>, plain: Arc<Sandbox>) -> Result<Trials> {
        let (Some(totals), Some(mutated)) = (&counted.totals, &plain.rival) else { bail!("the guest has no mutants") };
        let original = |index: usize| {
            let (name, timeout) = (counted.plan().script.scenarios[index].id.name.clone(), counted.limits.timeout);
            let (before, none) = (totals.counts(), Arc::new(Selection::new(0, u32::MAX)));
            _ = attempt(&ScenarioRunner::new(&counted, index)?, &none, timeout);
            let counts = totals.counts().iter().zip(before).map(|(after, before)| after - before).collect();
            let (mutated, compared) = (ScenarioRunner::new(mutated, index)?, ScenarioRunner::new(&plain, index)?);
            let started = Instant::now();
            match attempt(&mutated, &none, timeout.map(|it| it * SLOWDOWN)) {
                Ok(met) => Ok(Original {
                    name,
                    mutated,
                    compared,
                    counts,
                    turns: none.most_turns(),
                    time: started.elapsed(),
                    met,
                }),
                Err(failure) => bail!("`{name}` fails with no mutant selected: {}", failure.diagnostic.summary()),
            }
        };
        let count = counted.plan().script.scenarios.len();
        let mut scenarios = on_deep_stack(|| (0..count).map(original).collect::<Result<Vec<_>>>())??;
        // Not by time, or which clause catches a mutant would differ from run to run.
        scenarios.sort_by_key(|it| it.counts.iter().sum::<u64>());
        Ok(Trials { counted, scenarios })
    }

    pub(crate) fn run(&self, mutants: Vec<Mutant>, threads: usize, ended: &(dyn Fn() + Sync)) -> Result<Score> {
        let mut fates = Vec::new();
        let judge = |mutant: &Mutant| (self.fate(mutant), ended()).0;
        in_order(&mutants, threads, judge, |fate| fates.push(fate))?;
        let catchers: HashSet<_> =
            fates.iter().filter(|it| matches!(it, Fate::Caught(_))).filter_map(Fate::detail).collect();
        let plan = self.counted.plan();
        // That a function is called, and with what its caller may pass, is no claim about the guest.
        let clauses = plan.listed_properties().chain(&plan.assertions).filter(|it| {
            let is_on_caller = [": type.", ": args.", ": requires", ": called"].iter().any(|key| it.id.contains(key));
            !is_on_caller
                && !it.is_vacuous()
                && !plan.waivers.contains_key(&it.id)
                && !catchers.contains(it.id.as_str())
        });
        let idle_clauses = indexmap::IndexSet::<_>::from_iter(clauses.map(|it| it.id.clone())).into_iter().collect();
        Ok(Score { mutants: mutants.into_iter().zip(fates).collect(), idle_clauses })
    }

    fn fate(&self, mutant: &Mutant) -> Fate {
        let probes = self.counted.probes().map_or(&[][..], |probes| &probes.modules[0]);
        let (reaching, others): (Vec<&Original>, Vec<_>) = self.scenarios.iter().partition(|scenario| {
            mutant.mutations.iter().any(|it| count_at(&probes[it.function as usize], &scenario.counts, it.offset) > 0)
        });
        let (mut met, mut unearned) = (HashSet::<String>::from_iter(others.iter().flat_map(|it| it.met.clone())), None);
        for scenario in &reaching {
            let selection = scenario.selection(mutant);
            match attempt(&scenario.mutated, &selection, scenario.timeout()).map_err(|failure| *failure) {
                Ok(own) => met.extend(own),
                Err(_) if selection.has_hung() => return Fate::Hung,
                Err(CaseFailure { key: FailureKey::Stopped(StopCause::Limit(Limit::Time)), .. }) => return Fate::Hung,
                Err(CaseFailure { key: FailureKey::Property(id, _), .. }) => return Fate::Caught(id),
                Err(CaseFailure { key: FailureKey::Step(_), diagnostic }) => {
                    return Fate::Caught(step(&diagnostic, &scenario.name));
                }
                // A contract may yet catch it in another scenario.
                Err(failure) => _ = unearned.get_or_insert(failure.diagnostic.message),
            }
        }
        let waivers = &self.counted.plan().waivers;
        let unmet =
            reaching.iter().flat_map(|it| &it.met).filter(|id| !met.contains(*id) && !waivers.contains_key(*id)).min();
        match (unearned, unmet) {
            (Some(why), _) => Fate::Trapped(why),
            (None, Some(id)) => Fate::Caught(id.clone()),
            _ if reaching.is_empty() => Fate::Unreached,
            _ => Fate::Survived(reaching.iter().find_map(|scenario| changed_call(scenario, mutant))),
        }
    }
}

fn step(failure: &Diagnostic, scenario: &str) -> String {
    failure.place.as_ref().map_or(format!("the scenario `{scenario}`"), |place| format!("the step at {place}"))
}

fn changed_call(scenario: &Original, mutant: &Mutant) -> Option<String> {
    let failure = attempt(&scenario.compared, &scenario.selection(mutant), scenario.timeout()).err()?;
    let FailureKey::Stopped(StopCause::Difference(_)) = failure.key else { return None };
    let [(_, before), (_, after), ..] = &failure.diagnostic.notes[..] else { return None };
    Some(format!("{}: it was {before}, and is now {after}", failure.diagnostic.message))
}
