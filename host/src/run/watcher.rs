//! Keeps a session's violations and output, and passes them on to whoever is watching.

use super::comparison::Exchanges;
use super::guests::FurtherGuests;
use super::reruns::Trial;
use super::streams::Streams;
use super::transcript::Source;
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::Value;
use crate::expr::eval::{Call, CommandInput, Stop};
use crate::expr::tree::Stream;
use crate::limits::VALUE_ITEMS;
use crate::plan::{Contract, Plan};
use crate::runtime::{Observer, Violation, lock};
use indexmap::IndexMap;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

/// A user who is watching the session as it runs.
pub(crate) trait Console: Send + Sync {
    fn result(&self, value: &Value);
    /// The first of each property.
    fn violation(&self, violation: &Violation);
    fn trace(&self, line: &str);
    /// Gives whether it was written.
    fn output(&self, stream: Stream, bytes: &[u8]) -> bool;
}

/// What the session's thread shares with the one that waits for it.
pub(super) struct Watcher {
    replay: String,
    console: Option<Arc<dyn Console>>,
    pub streams: Streams,
    /// For each stream: where the running command's output starts, and how much the console has had.
    marks: Mutex<[(usize, usize); 2]>,
    violations: Mutex<IndexMap<String, Violation>>,
    /// What each of a component's `pure` calls gave, if it gave anything, in this run and in an earlier one.
    answers: Mutex<VecDeque<Option<Value>>>,
    known_answers: Mutex<VecDeque<Option<Value>>>,
    /// The top-level step that is running.
    pub step: Mutex<Option<Span>>,
    pub trial: Mutex<Trial>,
    pub exchanges: OnceLock<Arc<Exchanges>>,
    guests: FurtherGuests,
}

impl Watcher {
    pub(super) fn new(
        replay: String,
        console: Option<Arc<dyn Console>>,
        steps_read_output: bool,
        guests: FurtherGuests,
    ) -> Watcher {
        let streams = Streams::new(console.clone(), steps_read_output);
        Watcher {
            replay,
            console,
            streams,
            marks: Mutex::default(),
            violations: Mutex::default(),
            answers: Mutex::default(),
            known_answers: Mutex::default(),
            step: Mutex::default(),
            trial: Mutex::default(),
            exchanges: OnceLock::new(),
            guests,
        }
    }

    /// The first of each property.
    pub(super) fn violations(&self) -> Vec<Violation> {
        lock(&self.violations).values().cloned().collect()
    }

    pub(super) fn captured(&self, stream: Stream, from: usize) -> Vec<u8> {
        self.streams
            .captured
            .as_ref()
            .map(|pipes| pipes[stream as usize].contents().split_off(from).into())
            .unwrap_or_default()
    }

    pub(super) fn pass_output_on(&self) {
        let Some(console) = &self.console else { return };
        for (stream, (_, shown)) in [Stream::Stdout, Stream::Stderr].into_iter().zip(&mut *lock(&self.marks)) {
            let fresh = self.captured(stream, *shown);
            *shown += fresh.len();
            console.output(stream, &fresh);
        }
    }

    /// The last of the guest's output, which often says why it failed.
    pub(super) fn last_output(&self) -> Vec<(&'static str, String)> {
        let tails =
            [("stdout", Stream::Stdout), ("stderr", Stream::Stderr)].map(|(name, it)| (name, self.streams.tail(it)));
        tails.into_iter().filter(|(_, tail)| !tail.is_empty()).collect()
    }

    /// Ends the transcript, if there is one, with all that the guest has written.
    pub(super) fn transcribe_output(&self) {
        let Some(transcript) = &mut lock(&self.trial).transcript else { return };
        for (name, stream) in [("stdout", Stream::Stdout), ("stderr", Stream::Stderr)] {
            transcript.add(Source::Stream(name), &[Value::Bytes(self.captured(stream, 0).into())]);
        }
    }

    pub(super) fn take_answers(&self) -> VecDeque<Option<Value>> {
        std::mem::take(&mut lock(&self.answers))
    }

    pub(super) fn give_answers(&self, answers: VecDeque<Option<Value>>) {
        *lock(&self.known_answers) = answers;
    }

    /// Points at the running step, unless it points somewhere in that step already.
    pub(super) fn at_step(&self, mut diagnostic: Diagnostic, step: Option<Span>) -> Diagnostic {
        let Some(step) = step.or_else(|| lock(&self.step).clone()) else { return diagnostic };
        let place = step.place();
        match &diagnostic.place {
            None => diagnostic.place = Some(place),
            Some(own) if Arc::ptr_eq(&own.source, &place.source) && place.range.contains(&own.range.start) => {}
            Some(_) => diagnostic
                .notes
                .push(("step", format!("{place}: {}", step.as_str().lines().next().unwrap_or_default()))),
        }
        diagnostic
    }
}

impl Observer for Watcher {
    fn violation(&self, violation: &Violation) {
        if lock(&self.violations).contains_key(violation.property()) {
            return;
        }
        let mut violation = violation.clone();
        if let Some(console) = &self.console {
            self.pass_output_on();
            console.violation(&violation);
        }
        let step = violation.step_call.as_ref().and_then(|call| call.step.clone());
        violation.diagnostic = self.at_step(violation.diagnostic, step);
        lock(&self.violations).insert(violation.property().to_owned(), violation);
    }

    fn replay(&self) -> Option<String> {
        Some(self.replay.clone())
    }

    fn known_answer(&self) -> Option<Value> {
        lock(&self.known_answers).pop_front().flatten()
    }

    fn pure_call_ended(&self, answer: &Result<Value, Stop>) {
        let mut answers = lock(&self.answers);
        if self.console.is_none() && answers.len() < VALUE_ITEMS {
            answers.push_back(answer.as_ref().ok().cloned());
        }
    }

    fn filler(&self) -> Option<u8> {
        lock(&self.trial).filler
    }

    fn guest_gave(&self, function: u32, values: &[Value]) {
        if let Some(transcript) = &mut lock(&self.trial).transcript {
            transcript.add(Source::Function(function), values);
        }
    }

    fn step_call_ended(&self, plan: &Plan, call: &Call, outcome: &Result<Value, Stop>) {
        self.exchanges.get().inspect(|exchanges| exchanges.add_call(plan, call, outcome));
    }

    fn stub_called(&self, contract: &Contract, arguments: &[Value]) {
        self.exchanges.get().inspect(|exchanges| exchanges.add_import(contract, arguments));
    }

    fn call_elsewhere(&self, call: &Call) -> Result<Value, Stop> {
        self.guests.call(call)
    }

    fn trace(&self, line: &str) {
        self.console.iter().for_each(|console| console.trace(line));
    }

    fn output(&self, stream: Stream) -> Arc<[u8]> {
        let (start, _) = lock(&self.marks)[stream as usize];
        self.captured(stream, start).into()
    }

    fn set_command_input(&self, input: CommandInput) -> bool {
        self.streams.input.set(input);
        true
    }

    fn command_starts(&self) {
        for (stream, (start, _)) in [Stream::Stdout, Stream::Stderr].into_iter().zip(&mut *lock(&self.marks)) {
            *start = self.captured(stream, 0).len();
        }
    }
}
