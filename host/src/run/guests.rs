//! The instances of a spec's further guests. Each lives on a thread of its own, from its first call until the session ends.

use super::{Ending, Running, Sandbox, Session, threads};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Value;
use crate::expr::eval::{Argument, Call, Stop};
use crate::expr::tree::Expected;
use crate::ids::CalleeId;
use crate::runtime::lock;
use crate::verdict::RunRecorder;
use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

struct Request {
    callee: CalleeId,
    arguments: Vec<Argument>,
    expected: Option<Expected>,
    span: Span,
}

type Answer = Result<Value, Stop>;
type Channel = (Sender<Request>, Receiver<Answer>);

pub(super) struct FurtherGuests {
    sandbox: Arc<Sandbox>,
    seed: u64,
    started: Mutex<HashMap<usize, Channel>>,
}

impl FurtherGuests {
    pub(super) fn of(session: &Session) -> FurtherGuests {
        FurtherGuests { sandbox: session.sandbox.clone(), seed: session.seed, started: Mutex::default() }
    }

    pub(super) fn call(&self, call: &Call) -> Answer {
        let (guest, callee) =
            self.sandbox.plan().callees[call.callee].elsewhere.expect("the judge hands over no other call");
        let mut started = lock(&self.started);
        let (requests, answers) = started.entry(guest).or_insert_with(|| start(&self.sandbox.guests[guest], self.seed));
        let (arguments, expected, span) = (call.arguments.to_vec(), call.expected.cloned(), call.span.clone());
        _ = requests.send(Request { callee, arguments, expected, span });
        answers
            .recv()
            .unwrap_or_else(|_| Err(Stop::failed(Diagnostic::at(call.span, "this guest's instance is not running"))))
    }
}

/// Whatever fails there, fails the step that made the call.
fn start(sandbox: &Arc<Sandbox>, seed: u64) -> (Sender<Request>, Receiver<Answer>) {
    let ((requests, requested), (answer, answers)) = (channel(), channel());
    let (recorder, last_answer) = (RunRecorder::trial(), answer.clone());
    let session = Session::new(sandbox.clone(), recorder.clone(), String::new(), seed);
    // If the thread cannot start, the channels close.
    _ = threads::builder().spawn(move || {
        let (served, heard) = (session.clone(), recorder.clone());
        let outcome = served.run_watched(session.watcher(), move |running| serve(running, &heard, &requested, &answer));
        let violated = outcome.violations.iter().find(|it| !it.is_waived()).map(|it| &it.diagnostic);
        let why = violated.or(outcome.diagnostic()).cloned();
        let why = why.or_else(|| session.why_trial_failed(&outcome, &recorder).map(Diagnostic::new));
        why.map(|why| last_answer.send(Err(Stop::failed(why.note("guest", session.sandbox.plan().guest.name())))))
    });
    (requests, answers)
}

fn serve(
    running: &mut Running,
    recorder: &RunRecorder,
    requests: &Receiver<Request>,
    answers: &Sender<Answer>,
) -> Result<(), Ending> {
    let plan = &running.judge.plan;
    running.steps(&mut vec![Value::Nothing; plan.script.slots], &plan.script.setup)?;
    running.judge.finish_setup();
    for Request { callee, arguments, expected, span } in requests {
        let call = Call {
            callee,
            arguments: &arguments,
            is_pure: false,
            expected: expected.as_ref(),
            span: &span,
            step: None,
        };
        let answer = match running.machine.call(call) {
            // Its frames are not those of the guest that hears of it.
            Err(Stop::Trap(mut trap)) => {
                trap.frames.clear();
                Err(Stop::Trap(trap))
            }
            answer @ (Ok(_) | Err(Stop::ExpectedViolation)) => answer,
            Err(stop) => return Err(running.ending(stop)),
        };
        if recorder.broken_sites().iter().any(|site| !plan.waivers.contains_key(&site.id)) {
            return Err(Ending::Violated);
        }
        _ = answers.send(answer);
    }
    Ok(())
}
