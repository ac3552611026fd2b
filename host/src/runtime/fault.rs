//! Errors that end a call, and how they cross between the evaluator and wasmtime's frames.

use crate::catalog::{CatalogError, GUEST_API};
use crate::diagnostic::Diagnostic;
use crate::expr::TrapKind;
use crate::expr::eval::{Backtrace, Stop, Trap};
use crate::guest::{FailurePlace, Frame, Guest};
use crate::limits::{BACKTRACE_FRAMES, Limit, LimitReached};
use crate::runtime::Violation;
use std::fmt;
use std::sync::Arc;
use wasmtime::Error;

/// Declares an error that is only its text.
macro_rules! error {
    ($(#[$doc:meta])* $name:ident($($field:ty),*), $this:ident => $($format:tt)*) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub(crate) struct $name($(pub $field),*);

        impl fmt::Display for $name {
            fn fmt(&$this, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, $($format)*)
            }
        }

        impl std::error::Error for $name {}
    };
}

error!(MissingImport(String), self => "the guest called the import `{}`, which nothing provides", self.0);
error!(NeedsThread(String), self => "the guest {}, but a checked module runs on one thread", self.0);
error!(StepFailed(Diagnostic), self => "{}", self.0.summary());
error!(ExpectedViolation(), self => "the expected violation happened");
error!(
    /// A trap that the host raised, of a kind that the engine's own errors cannot say.
    HostTrap(TrapKind, String), self => "{}", self.1
);

impl From<Stop> for Error {
    fn from(stop: Stop) -> Error {
        let unboxed = |cause: Box<dyn std::any::Any + Send + Sync>| {
            *cause.downcast().expect("the runtime boxes only its own errors")
        };
        match stop {
            Stop::NoValue(reason) => Error::new(StepFailed(reason.step_failure())),
            Stop::Failed(diagnostic) | Stop::Aborted(diagnostic) => Error::new(StepFailed(*diagnostic)),
            Stop::Limit(limit) => Error::new(limit),
            Stop::ExpectedViolation => Error::new(ExpectedViolation()),
            Stop::Trap(trap) => unboxed(trap.cause),
            Stop::Halt(cause) => unboxed(cause),
        }
    }
}

/// wasmtime's own caps, which it tells of only in words, and what each means.
const ENGINE_CAPS: [(&str, &str); 8] = [
    ("fuel allocated for hostcalls", "the guest passed more data in one call than the host takes"),
    ("cannot allocate another handle", "the guest holds more handles than the host allows"),
    ("resource table has no free keys", "the guest holds more handles than the host allows"),
    ("GC heap out of memory", "the garbage-collected heap would grow past the memory limit"),
    ("allocation size too large", "an object is too large for the garbage-collected heap"),
    ("out of memory (failed to allocate", "the host is out of memory"),
    ("requested len", "the guest asked for more random bytes in one call than the host gives"),
    ("resource limit exceeded", "the guest has more instances, memories or tables than the host allows"),
];

/// What an error out of wasmtime means for a contract.
pub(crate) fn classify(error: Error, frames: impl FnOnce(&Error) -> Backtrace) -> Stop {
    if error.is::<Violation>() || error.is::<MissingImport>() || error.is::<NeedsThread>() {
        return Stop::Halt(Box::new(error));
    }
    if error.is::<ExpectedViolation>() {
        return Stop::ExpectedViolation;
    }
    if let Some(StepFailed(diagnostic)) = error.downcast_ref() {
        return Stop::failed(diagnostic.clone());
    }
    if let Some(limit) = error.downcast_ref::<LimitReached>() {
        return Stop::Limit(limit.clone());
    }
    match error.downcast_ref::<CatalogError>() {
        Some(limit) if limit.is_limit() => return LimitReached(Limit::Events, limit.to_string()).into(),
        // It may have been a false assertion, so no step may expect it.
        Some(unreadable) => return Stop::failed(Diagnostic::new(format!("bad call of `{GUEST_API}`: {unreadable}"))),
        None => {}
    }
    // Read from its text, so that the library needs no WASI crate, and knows the error of any version of it.
    let cause = error.root_cause().to_string();
    if let Some((_, cap)) = ENGINE_CAPS.iter().find(|(text, _)| !error.is::<HostTrap>() && cause.contains(text)) {
        return LimitReached(Limit::Engine, (*cap).to_owned()).into();
    }
    let status = cause.strip_prefix("Exited with i32 exit status ").and_then(|status| status.parse().ok());
    let kind = match (error.downcast_ref::<wasmtime::Trap>(), error.downcast_ref::<HostTrap>()) {
        (Some(wasmtime::Trap::OutOfFuel | wasmtime::Trap::Interrupt), _) => return Stop::Halt(Box::new(error)),
        (Some(trap), _) => kind_of(*trap),
        (_, Some(HostTrap(kind, _))) => kind.clone(),
        _ if status.is_some() => TrapKind::Exit,
        _ if error.is::<wasmtime::ThrownException>() => TrapKind::Exception(Vec::new()),
        _ => TrapKind::Other,
    };
    let description = match status {
        Some(status) => format!("the guest exited with status {status}"),
        None => cause.trim_start_matches("wasm trap: ").to_owned(),
    };
    Stop::Trap(Box::new(Trap { kind, description, status, frames: frames(&error), cause: Box::new(error) }))
}

fn kind_of(trap: wasmtime::Trap) -> TrapKind {
    use wasmtime::Trap as T;
    match trap {
        T::UnreachableCodeReached => TrapKind::Unreachable,
        T::MemoryOutOfBounds => TrapKind::MemoryOutOfBounds,
        T::TableOutOfBounds => TrapKind::TableOutOfBounds,
        T::IntegerDivisionByZero => TrapKind::IntegerDivideByZero,
        T::IntegerOverflow => TrapKind::IntegerOverflow,
        T::BadConversionToInteger => TrapKind::InvalidConversion,
        T::IndirectCallToNull | T::BadSignature => TrapKind::IndirectCall,
        T::NullReference => TrapKind::NullReference,
        T::StackOverflow => TrapKind::StackOverflow,
        T::UncaughtException => TrapKind::Exception(Vec::new()),
        _ => TrapKind::Other,
    }
}

/// The numbered frames, with each cycle of a recursion shown once.
pub(crate) fn backtrace_text(guest: &Guest, frames: &[(u32, Option<usize>)]) -> Option<String> {
    frames_text(&guest.frames(frames))
}

/// Where a block was allocated or freed, from the first frame that is the guest's own.
pub(crate) fn origin_text(guest: &Guest, frames: &[(u32, Option<usize>)]) -> String {
    let described = guest.frames(frames);
    let own = described.iter().position(|frame| !frame.is_standard).unwrap_or(0);
    frames_text(&described[own..]).unwrap_or("by the host".to_owned())
}

fn frames_text(described: &[Arc<Frame>]) -> Option<String> {
    let (mut rest, mut lines, mut numbers) = (described, Vec::new(), 0..);
    while !rest.is_empty() {
        let repeats = |period| rest.chunks(period).take_while(|cycle| *cycle == &rest[..period]).count();
        let period = (1..=rest.len() / 2).find(|&period| repeats(period) > 1).unwrap_or(1);
        let count = repeats(period);
        let times = if period == 1 && count > 1 { format!(", {count} times") } else { String::new() };
        lines
            .extend(rest[..period].iter().zip(&mut numbers).map(|(frame, number)| format!("{number}: {frame}{times}")));
        lines.extend((period > 1).then(|| format!("   these {period} frames, {count} times")));
        rest = &rest[period * count..];
    }
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}

pub(crate) fn place_of_trap(guest: &Guest, trap: &Trap) -> Option<FailurePlace> {
    // A stack that is kept in memory runs out of that before the engine's does.
    let is_overflow = trap.kind == TrapKind::StackOverflow
        || (trap.kind == TrapKind::MemoryOutOfBounds && trap.frames.len() >= BACKTRACE_FRAMES);
    guest.failure_place(&trap.frames, is_overflow)
}

pub(crate) fn describe_trap(guest: &Guest, trap: &Trap) -> Diagnostic {
    let mut diagnostic = Diagnostic::new(format!("the guest trapped: {}", trap.kind)).note("cause", &trap.description);
    diagnostic.notes.extend(backtrace_text(guest, &trap.frames).map(|text| ("backtrace", text)));
    diagnostic
}
