//! The seam between the evaluator and whatever runs the guest.

use super::{CommandInput, Reason};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::tree::{Expected, Slot, Stream};
use crate::expr::{TrapKind, Value};
use crate::ids::CalleeId;
use crate::limits::LimitReached;
use std::any::Any;
use std::sync::Arc;

/// Why evaluation gave no value.
#[derive(Debug)]
pub(crate) enum Stop {
    /// In a clause this makes it false; in a step, it fails the step.
    NoValue(Arc<Reason>),
    /// A step failed.
    Failed(Box<Diagnostic>),
    /// A step said `fail`.
    Aborted(Box<Diagnostic>),
    Limit(LimitReached),
    /// The violation that a step was waiting for has happened.
    ExpectedViolation,
    Trap(Box<Trap>),
    /// Something that no step can expect or catch. Only the machine can look inside.
    Halt(Box<dyn Any + Send + Sync>),
}

/// The guest's running functions, innermost first: each one's index and module offset.
pub(crate) type Backtrace = Vec<(u32, Option<usize>)>;

#[derive(Debug)]
pub(crate) struct Trap {
    pub kind: TrapKind,
    pub description: String,
    /// For `exit`, the status.
    pub status: Option<i32>,
    pub frames: Backtrace,
    /// The machine's own error.
    pub cause: Box<dyn Any + Send + Sync>,
}

impl From<LimitReached> for Stop {
    fn from(limit: LimitReached) -> Stop {
        Stop::Limit(limit)
    }
}

impl Stop {
    pub(crate) fn no_value(span: &Span, why: impl Into<String>) -> Stop {
        Stop::NoValue(Arc::new(Reason::new(span, why)))
    }

    pub(crate) fn failed(diagnostic: Diagnostic) -> Stop {
        Stop::Failed(Box::new(diagnostic))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Argument {
    Value(Value),
    /// A buffer that is already in memory: its address and length.
    At(i128, i128),
}

pub(crate) struct Call<'a> {
    pub callee: CalleeId,
    pub arguments: &'a [Argument],
    /// A pure call is neither checked nor counted.
    pub is_pure: bool,
    pub expected: Option<&'a Expected>,
    pub span: &'a Span,
    /// The innermost step that makes it.
    pub step: Option<&'a Span>,
}

/// `table.NAME[index](arguments)`.
pub(crate) struct EntryCall<'a> {
    pub table: &'a str,
    pub index: i128,
    pub arguments: &'a [Argument],
    pub expected: Option<&'a Expected>,
    pub span: &'a Span,
}

/// An instance, as expressions see it. The checker lets through only what the instance has, and the defaults are
/// those of one that has nothing.
pub(crate) trait Machine {
    fn memory(&mut self) -> &mut [u8] {
        &mut []
    }

    /// What the guest's probes have written, if it has any.
    fn probe_memory(&mut self) -> &[u8] {
        &[]
    }

    /// The old number of pages, or `None` if the memory cannot grow so far.
    fn grow(&mut self, _pages: u64) -> Result<Option<u64>, Stop> {
        Ok(None)
    }

    fn global(&mut self, _index: usize) -> Value {
        Value::Nothing
    }

    fn drop_handle(&mut self, _handle: &Value, span: &Span) -> Result<(), Stop> {
        Err(Stop::no_value(span, "there is no guest"))
    }

    fn call(&mut self, call: Call) -> Result<Value, Stop> {
        Err(Stop::no_value(call.span, "there is no guest to call"))
    }

    /// A result for the import of this index, whose stub has these variables.
    fn any(&mut self, _import: u32, _slots: &[Value], span: &Span) -> Result<Value, Stop> {
        Err(Stop::no_value(span, "there is no guest"))
    }

    /// Whether the work of clauses counts against the guest's own limits.
    fn is_metered(&self) -> bool {
        false
    }

    fn spend(&mut self, _work: u64) -> Result<(), Stop> {
        Ok(())
    }

    /// The result is `Missing` unless the entry gives one integer.
    fn call_entry(&mut self, call: EntryCall) -> Result<Value, Stop> {
        Err(Stop::no_value(call.span, "there is no table to call"))
    }

    /// The blocks that these values point to are the host's to free.
    fn hold(&mut self, _values: &[Value]) {}

    /// For when no more calls will be made.
    fn find_leaks(&mut self) -> Result<(), Stop> {
        Ok(())
    }

    /// What the guest has allocated since `setup`, and keeps for itself.
    fn retained(&mut self) -> Vec<Retained> {
        Vec::new()
    }

    fn refuel(&mut self, _fuel: u64) {}

    fn backtrace(&mut self) -> Backtrace {
        Vec::new()
    }

    fn with_state(&mut self, index: usize, visit: &mut dyn FnMut(&mut Value)) {
        self.host().with_state(index, visit);
    }

    fn host(&self) -> &dyn Host;
}

/// The live blocks that one path of calls has allocated.
pub(crate) struct Retained {
    pub bytes: u64,
    pub allocated: Backtrace,
}

/// What the host keeps for an instance, of whatever kind.
pub(crate) trait Host {
    fn with_state(&self, _index: usize, _visit: &mut dyn FnMut(&mut Value)) {}

    /// `None` unless that export is running.
    fn outer(&self, _callee: CalleeId, _slot: Option<Slot>) -> Option<Value> {
        None
    }

    fn output(&self, _stream: Stream) -> Arc<[u8]> {
        Arc::default()
    }

    /// Of the imported resource that has this full name.
    fn new_handle(&self, _resource: &Arc<str>) -> Value {
        Value::Nothing
    }

    /// For the next `any()` in the stub that has this label.
    fn queue_answer(&self, _stub: &Arc<str>, _answer: Value) -> Result<(), LimitReached> {
        Ok(())
    }

    /// Gives whether this host can.
    fn set_command_input(&self, _input: CommandInput) -> bool {
        false
    }

    /// A step has put this many bytes in a variable or the state. It fails if they now hold too much together.
    fn note_stored(&self, _bytes: usize, _variables: &[Value]) -> Result<(), LimitReached> {
        Ok(())
    }

    /// Called now and then from loops, so that a timeout covers them.
    fn check_deadline(&self) -> Result<(), LimitReached> {
        Ok(())
    }
}

/// The machine of an expression with no guest.
pub(crate) struct NoGuest;

impl Host for NoGuest {}

impl Machine for NoGuest {
    fn host(&self) -> &dyn Host {
        self
    }
}
