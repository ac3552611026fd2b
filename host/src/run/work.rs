//! What a session runs when its steps are written, and not generated.

use super::{Ending, Exchanges, Running, Sandbox, Session, SessionResult};
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::expr::eval::{Call, Evaluator};
use crate::expr::tree::{Node, Op};
use crate::expr::{Type, Value};
use crate::ids::CalleeId;
use crate::runtime::StepCall;
use crate::verdict::RunRecorder;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum Work {
    /// The one at this position, then `teardown`.
    Scenario(usize),
    Invoked,
    /// One call of a scenario's, alone.
    Call(StepCall),
    /// The guest as a WASI command.
    Command(CalleeId),
}

impl Session {
    /// A scenario that passes is compared with the sandbox's rival, if it has one.
    pub(crate) fn run_written(self, work: Work) -> SessionResult {
        let Some(rival) = self.sandbox.rival.clone().filter(|_| matches!(work, Work::Scenario(_))) else {
            return self.run_alone(work);
        };
        let own = Arc::new(Exchanges::default());
        let mut outcome = Session { exchanges: Some(own.clone()), ..self.clone() }.run_alone(work.clone());
        let again = |sandbox: &Arc<Sandbox>, exchanges| {
            let (sandbox, recorder, exchanges) = (sandbox.clone(), RunRecorder::trial(), Some(exchanges));
            Session { sandbox, recorder, exchanges, is_counted: false, ..self.clone() }.run_alone(work.clone());
        };
        if outcome.failure("").is_none() {
            let difference = own.first_difference(&rival, |it| again(&rival, it), |it| again(&self.sandbox, it));
            outcome.ending = difference.unwrap_or(outcome.ending);
        }
        outcome
    }

    fn run_alone(self, work: Work) -> SessionResult {
        let again = work.clone();
        self.run_with_control(move |running| work.run(running), move |running| again.clone().run(running))
    }

    /// What a `pure` call changes in a component cannot be undone. So a run that passed is run again without those
    /// calls, whose answers are known by then, and must pass that way too.
    pub(crate) fn run_with_control(
        self,
        work: impl FnOnce(&mut Running) -> Result<(), Ending> + Send + 'static,
        again: impl Fn(&mut Running) -> Result<(), Ending> + Clone + Send + 'static,
    ) -> SessionResult {
        let (watcher, control) = (self.watcher(), self.clone());
        control.exchanges.iter().for_each(|exchanges| _ = watcher.exchanges.set(exchanges.clone()));
        let outcome = self.run_watched(watcher.clone(), work);
        control.exchanges.iter().for_each(|exchanges| exchanges.end(&watcher, &outcome));
        let outcome = control.rerun_for_memory(&watcher, outcome, again.clone());
        let answers = watcher.take_answers();
        let has_outside_effects = control.console.is_some() || control.sandbox.grants.lets_write();
        if answers.is_empty() || has_outside_effects || outcome.failure("").is_some() {
            return outcome;
        }
        let recorder = RunRecorder::trial();
        let control = Session { recorder: recorder.clone(), ..control };
        let watcher = control.watcher();
        watcher.give_answers(answers);
        let trial = control.clone().run_watched(watcher, again);
        let Some(reason) = control.why_trial_failed(&trial, &recorder) else { return outcome };
        let error = Diagnostic::new(format!("a `pure` call changed the component, and so hid a failure: {reason}"));
        let help = "a clause can call only a function that is truly `pure`; a step can call any";
        SessionResult { ending: Ending::StepFailed(error.help(help)), ..outcome }
    }

    /// `recorder` is the one that heard of the trial alone.
    pub(super) fn why_trial_failed(&self, outcome: &SessionResult, recorder: &RunRecorder) -> Option<String> {
        let waivers = &self.sandbox.plan().waivers;
        let asserted = recorder.broken_sites().into_iter().find(|site| !waivers.contains_key(&site.id));
        outcome.failure("").map(|failure| failure.reason).or(asserted.map(|site| format!("`{}` is false", site.id)))
    }
}

impl Work {
    fn run(self, running: &mut Running) -> Result<(), Ending> {
        let script = &running.judge.plan.script;
        let slots = &mut vec![Value::Nothing; script.slots];
        running.steps(slots, &script.setup)?;
        running.judge.finish_setup();
        match self {
            Work::Scenario(index) => {
                running.steps(slots, &script.scenarios[index].steps)?;
                while running.goes_again() {
                    running.steps(slots, &script.scenarios[index].steps)?;
                }
                running.steps(slots, &script.teardown)
            }
            Work::Invoked => {
                script.invoked.iter().try_for_each(|step| running.step(slots, step, true))?;
                running.machine.hold(slots);
                while running.goes_again() {
                    running.steps(slots, &script.invoked)?;
                }
                Ok(())
            }
            Work::Call(StepCall { callee, arguments, .. }) => {
                let span = Span::whole(&Text::standalone("a call", ""));
                let call =
                    Call { callee, arguments: &arguments, is_pure: false, expected: None, span: &span, step: None };
                running.machine.call(call).map(drop).map_err(|stop| running.ending(stop))
            }
            Work::Command(callee) => {
                let span = Span::whole(&Text::standalone("the command", "start()"));
                let start = Node { op: Op::Start(callee), operands: Vec::new(), ty: Type::Int, span };
                match Evaluator::new(running.machine, &mut []).value(&start) {
                    Ok(Value::Int(status)) if status != 0 => Err(running.exited(status as i32, None)),
                    Ok(_) => Ok(()),
                    Err(stop) => Err(running.ending(stop)),
                }
            }
        }
    }
}
