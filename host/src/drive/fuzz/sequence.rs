//! Runs one sequence of generated calls, or one case of a scenario, on a fresh instance.

use super::Fuzzer;
use super::draw::Fed;
use super::player::Player;
use super::tape::Tape;
use crate::catalog::{Assertion, RunRecorder, Signal};
use crate::diagnostic::Diagnostic;
use crate::drive::linked::NotStarted;
use crate::drive::session::{GRACE, THREAD_STACK};
use crate::drive::watcher::Watcher;
use crate::drive::{Ending, Session, Work};
use crate::expr::eval::Argument;
use crate::plan::PropertyIndex;
use crate::runtime::{Deadline, LimitReached, lock};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use wasmtime::{AsContextMut, UpdateDeadline};

/// A call or a case that is yet to be drawn. One that its preconditions refuse is left out.
#[derive(Clone)]
pub(super) struct Intent {
    pub target: usize,
    pub tape: Tape,
}

#[derive(Clone, Default)]
pub(super) struct Recipe {
    /// Of the guest's clocks and randomness.
    pub guest_seed: u64,
    pub intents: Vec<Intent>,
    /// Seeds the choices that the intents leave open. With none, they are the simplest.
    pub seed: Option<u64>,
    /// After the intents, calls of these targets follow until there are `length` in all.
    pub targets: Vec<usize>,
    pub length: usize,
    /// Calls need not be kept, since they neither affect each other nor can teach the search anything.
    pub may_burst: bool,
}

/// A call or a case that was begun.
pub(super) struct Move {
    pub intent: Intent,
    pub arguments: Arc<[Argument]>,
    pub fed: Vec<Fed>,
    /// What a step must expect of it in order to go on: `trap` or `violation`.
    pub expected: Option<&'static str>,
}

/// Why an input was not used.
#[derive(Clone)]
pub(super) struct Obstacle {
    /// How many conditions the input met before this one.
    pub rank: usize,
    pub property: Option<PropertyIndex>,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    pub accepted: u64,
    pub refused: u64,
    /// The furthest that a refused input got.
    pub obstacle: Option<Obstacle>,
    /// Why the first valid input that could not be passed was not.
    pub unpassed: Option<Diagnostic>,
}

/// What has happened so far. It is shared, so that it outlives a thread that is left behind.
#[derive(Default)]
pub(super) struct Trail {
    pub moves: Vec<Move>,
    /// Each with the number of moves that had begun.
    pub signals: Vec<(usize, Signal)>,
    pub broken: Option<Arc<Assertion>>,
    /// By target.
    pub tallies: Vec<Tally>,
}

#[derive(Clone)]
pub(super) struct Failure {
    /// Equal for failures that are the same but for their values.
    pub key: String,
    pub diagnostic: Diagnostic,
    pub is_unusable: bool,
}

impl Failure {
    pub(super) fn is_timeout(&self) -> bool {
        self.key.starts_with("limit reached: the timeout")
    }
}

pub(super) struct Ran {
    pub guest_seed: u64,
    pub trail: Trail,
    pub failure: Option<Failure>,
}

impl Ran {
    /// What does the same again.
    pub(super) fn recipe(&self) -> Recipe {
        let intents: Vec<_> = self.trail.moves.iter().map(|made| made.intent.clone()).collect();
        Recipe { guest_seed: self.guest_seed, length: intents.len(), intents, ..Recipe::default() }
    }
}

/// What one instance may spend, and who hears of it.
#[derive(Clone)]
pub(super) struct Setting {
    pub recorder: RunRecorder,
    pub timeout: Option<Duration>,
    /// Set once its result is no longer wanted.
    pub cancelled: Arc<AtomicBool>,
}

impl Fuzzer {
    pub(super) fn setting(&self, recorder: RunRecorder) -> Setting {
        Setting { recorder, timeout: self.sandbox.limits.timeout, cancelled: Arc::default() }
    }

    /// The calling thread must have a stack of `THREAD_STACK`.
    pub(super) fn run(self: &Arc<Self>, recipe: Recipe, setting: &Setting) -> Ran {
        let tallies = vec![Tally::default(); self.targets.len()];
        let trail = Arc::new(Mutex::new(Trail { tallies, ..Trail::default() }));
        let watcher = Arc::new(Watcher::new(self.replay.clone(), None, true));
        let guest_seed = recipe.guest_seed;
        let deadline = setting.timeout.map(|timeout| Deadline { started: Instant::now(), timeout });
        let play = {
            let (fuzzer, setting, trail, watcher) = (self.clone(), setting.clone(), trail.clone(), watcher.clone());
            move || fuzzer.instantiate_and_play(&recipe, &setting, deadline, &trail, &watcher)
        };
        let ending = match deadline.filter(|_| self.may_block) {
            Some(deadline) => self.on_thread(play, deadline, setting),
            None => play(),
        };
        let trail = std::mem::take(&mut *lock(&trail));
        let was_cut = self.is_interrupted() || setting.cancelled.load(Relaxed);
        let ending = if was_cut && matches!(ending, Ending::Stopped(_)) { Ending::Completed } else { ending };
        let with_output = |it: Failure| Failure { diagnostic: watcher.with_output(it.diagnostic), ..it };
        Ran { guest_seed, failure: failure(ending, &trail, &watcher).map(with_output), trail }
    }

    /// Past the deadline, the thread is left behind.
    fn on_thread(
        &self,
        play: impl FnOnce() -> Ending + Send + 'static,
        deadline: Deadline,
        setting: &Setting,
    ) -> Ending {
        let (sender, receiver) = mpsc::channel();
        let stopped = |why: String| Ending::Stopped(Diagnostic::new(why));
        if let Err(error) = std::thread::Builder::new().stack_size(THREAD_STACK).spawn(move || sender.send(play())) {
            return stopped(format!("cannot start a thread: {error}"));
        }
        loop {
            let is_late = deadline.started.elapsed() > deadline.timeout;
            match receiver.recv_timeout(GRACE) {
                Ok(ending) => return ending,
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return stopped("Proviso itself failed while running this; please report it".into());
                }
                _ if is_late || self.is_interrupted() || setting.cancelled.load(Relaxed) => {
                    return stopped(deadline.limit().to_string());
                }
                _ => {}
            }
        }
    }

    fn instantiate_and_play(
        &self,
        recipe: &Recipe,
        setting: &Setting,
        deadline: Option<Deadline>,
        trail: &Arc<Mutex<Trail>>,
        watcher: &Arc<Watcher>,
    ) -> Ending {
        let (sandbox, own_trail) = (self.sandbox.clone(), trail.clone());
        let recorder = setting.recorder.with_listener(move |signal| {
            let trail = &mut *lock(&own_trail);
            if let Signal::Hit { site, is_failure: true, .. } = &signal
                && !sandbox.plan().waivers.contains_key(&site.id)
            {
                trail.broken.get_or_insert(site.clone());
            }
            trail.signals.push((trail.moves.len(), signal));
        });
        let session = Session {
            sandbox: self.sandbox.clone(),
            work: Work::Invoked,
            recorder,
            seed: recipe.guest_seed,
            replay: String::new(),
            console: None,
            traces: false,
        };
        let store = self.sandbox.seeded_store(&watcher.streams, None, Some(recipe.guest_seed)).map(|mut store| {
            let flags = [self.interrupted.clone(), setting.cancelled.clone()];
            store.set_epoch_deadline(1);
            store.epoch_deadline_callback(move |_| {
                if flags.iter().any(|flag| flag.load(Relaxed)) {
                    return Err(LimitReached("the search has ended".into()).into());
                }
                deadline.map_or(Ok(()), Deadline::check)?;
                Ok(UpdateDeadline::Continue(1))
            });
            store
        });
        let played = store.map_err(NotStarted::Unlinkable).and_then(|mut store| {
            let surroundings = session.surroundings(watcher, deadline);
            self.sandbox.linked.with_instance(store.as_context_mut(), surroundings, |machine, judge| {
                Player::new(self, &session, watcher, trail, machine, recipe.seed).play(recipe, judge)
            })
        });
        session.conclude(played, watcher)
    }
}

fn failure(ending: Ending, trail: &Trail, watcher: &Watcher) -> Option<Failure> {
    let of_property = |id: &str, diagnostic| Some(Failure { key: id.to_owned(), diagnostic, is_unusable: false });
    let is_first = |id: &str| trail.broken.as_ref().is_none_or(|site| site.id == id);
    if let Some(violation) = watcher.violations().iter().find(|it| !it.is_waived() && is_first(it.property())) {
        return of_property(violation.property(), violation.diagnostic.clone());
    }
    if let Some(site) = &trail.broken {
        let message = format!("the guest's {} assertion failed: {}", site.kind, site.message);
        return of_property(&site.id, Diagnostic::new(message).note("at", site.location.to_string()));
    }
    let is_unusable = matches!(ending, Ending::Unusable(_));
    let (diagnostic, is_of_step) = match ending {
        Ending::Completed => return None,
        Ending::Violated => (Diagnostic::new("a contract was broken"), false),
        Ending::StepFailed(diagnostic) | Ending::Exited(_, diagnostic) => (diagnostic, true),
        Ending::Stopped(diagnostic) | Ending::Unusable(diagnostic) => (diagnostic, false),
    };
    let key = match &diagnostic.place {
        Some(place) if is_of_step => format!("the step at line {}", place.line_and_column().0),
        _ => {
            let before_numbers = diagnostic.message.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
            before_numbers.trim_end_matches(" of ").trim_end_matches(" would grow to ").to_owned()
        }
    };
    Some(Failure { key, diagnostic, is_unusable })
}
