//! Instances that check their calls against a plan and emit events.

mod call_mode;
pub(crate) mod component;
mod fault;
mod judge;
mod meter;
pub(crate) mod module;
mod violation;

pub(crate) use call_mode::{CallMode, on_the_spot};
pub(crate) use fault::{HostTrap, MissingImport, StepFailed, describe_trap, origin_text, place_of_trap};
pub(crate) use judge::{Judge, MemoryFailure, StepCall, lock};
pub use violation::{Blame, Violation};

use crate::expr::Value;
use crate::expr::eval::{Call, CommandInput, Stop};
use crate::expr::tree::Stream;
use crate::limits::{Limit, LimitReached};
use crate::plan::{Contract, Plan};
use crate::spec::OnError;
use crate::units::duration_text;
use crate::verdict::RunRecorder;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What one instance is given by whoever runs it.
#[derive(Clone)]
pub(crate) struct InstanceContext {
    pub recorder: RunRecorder,
    pub observer: Arc<dyn Observer>,
    pub deadline: Option<Deadline>,
    /// Of the guest's `random` import.
    pub seed: u64,
    pub traces: bool,
    /// Whether clauses use the fuel and the epochs of the store.
    pub is_metered: bool,
    pub selection: Option<Arc<module::Selection>>,
}

pub(crate) trait Observer: Send + Sync {
    /// Told of every violation that was not expected, whether or not it stops the call.
    fn violation(&self, _violation: &Violation) {}

    /// Whether it fails the run itself when a step of a contract fails, as the driver of a scenario does.
    fn judges_failed_steps(&self) -> bool {
        true
    }

    /// What a violation that is not waived does to its call, if that is not for the spec to say.
    fn decide(&self, _violation: &Violation) -> Option<OnError> {
        None
    }

    /// A command that brings the instance to where it is now.
    fn replay(&self) -> Option<String> {
        None
    }

    /// What a component's `pure` call is to give, if it is not to be made.
    fn known_answer(&self) -> Option<Value> {
        None
    }

    /// Told of what one that was made gave.
    fn pure_call_ended(&self, _answer: &Result<Value, Stop>) {}

    /// What freed and unwritten memory is to be set to, if anything.
    fn filler(&self) -> Option<u8> {
        None
    }

    /// Told, where the heap is checked, of what an export gave a step and of what a stub was given.
    fn guest_gave(&self, _function: u32, _values: &[Value]) {}

    /// Told of each call that a step makes itself, and of each call of a stub.
    fn step_call_ended(&self, _plan: &Plan, _call: &Call, _outcome: &Result<Value, Stop>) {}

    fn stub_called(&self, _contract: &Contract, _arguments: &[Value]) {}

    /// Makes a call that stands for one of a further guest.
    fn call_elsewhere(&self, call: &Call) -> Result<Value, Stop> {
        Err(Stop::no_value(call.span, "only the commands and `Gate` can call a further guest"))
    }

    fn trace(&self, _line: &str) {}

    /// Gives whether it provides WASI, and so can.
    fn set_command_input(&self, _input: CommandInput) -> bool {
        false
    }

    /// From here on, the output is that of a WASI command.
    fn command_starts(&self) {}

    fn output(&self, _stream: Stream) -> Arc<[u8]> {
        Arc::default()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub started: Instant,
    pub timeout: Duration,
}

impl Deadline {
    pub(crate) fn check(self) -> Result<(), LimitReached> {
        if self.started.elapsed() < self.timeout { Ok(()) } else { Err(self.limit()) }
    }

    pub(crate) fn limit(self) -> LimitReached {
        LimitReached(Limit::Time, format!("the timeout of {} ran out", duration_text(self.timeout)))
    }
}
