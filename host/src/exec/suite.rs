//! Judges the recordings of one guest by one spec, and explains what failed.

use super::clock::Clock;
use super::{Options, Target};
use crate::catalog::{Assertion, ScenarioFailure};
use crate::diagnostic::Diagnostic;
use crate::gate::Progress;
use crate::limits::Limit;
use crate::run::replay::Command;
use crate::run::{self, Ending, Engines, Sandbox, Session, StopCause};
use crate::runtime::lock;
use crate::runtime::module::replay::{CallSite, Failure, Player, Recording, ReplayedGuest};
use crate::spec::Limits;
use crate::verdict::{Recorder, RunRecorder, Signal};
use crate::weave::recorder::Reads;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub(super) struct Suite {
    pub sandbox: Arc<Sandbox>,
    pub digest: String,
    /// How many recordings it has been given.
    pub instances: usize,
    spec: Option<PathBuf>,
    is_found: bool,
    reads: Reads,
    guest: Arc<ReplayedGuest>,
    recorder: RunRecorder,
    /// Instances often fail alike, and only the first is shown.
    told: HashSet<String>,
    kept: usize,
}

type Broken = Vec<(Arc<Assertion>, Option<CallSite>)>;

impl Suite {
    pub(super) fn new(target: Target, options: &Options, engines: &mut Engines, recorder: &Recorder) -> Result<Suite> {
        let Target { plan, digest, reads, is_found } = target;
        let (recorder, spec) = (plan.begin(recorder, false)?, plan.spec_paths.first().cloned());
        let mut plan = plan.for_replay();
        // The replay uses none of the machine.
        plan.wasi = Default::default();
        let mut guest = ReplayedGuest::new(&plan)?;
        if let Some(corpus) = options.corpus.clone() {
            guest.on_input = Some(Box::new(move |function, input| lock(&corpus.0).add(function, input)));
        }
        // A spec's own timeout and fuel are those of one scenario.
        let limits = Limits { timeout: None, memory: options.limits.memory.or(plan.limits.memory), ..options.limits };
        let sandbox = Arc::new(Sandbox::new(engines, plan, limits, None, options.probing)?);
        let (guest, told) = (Arc::new(guest), HashSet::new());
        Ok(Suite { sandbox, digest, instances: 0, spec, is_found, reads, guest, recorder, told, kept: 0 })
    }

    pub(super) fn guest_name(&self) -> &str {
        self.sandbox.plan().guest.name()
    }

    /// Fails the gate for what is no property.
    pub(super) fn fail(&mut self, diagnostic: &Diagnostic, replay: Option<&str>, progress: &dyn Progress) {
        let plan = self.sandbox.plan();
        let name = format!("calls of {}", plan.spec_names.first().map_or(self.guest_name(), String::as_str));
        let mut failure = ScenarioFailure { replay: replay.map(str::to_owned), ..run::as_failure(diagnostic, "") };
        let notes = diagnostic.notes.iter().filter(|(name, _)| ["call", "stack"].contains(name));
        failure.notes.extend(notes.map(|(name, text)| ((*name).to_owned(), text.clone())));
        self.recorder.result(&name, Some(failure));
        progress.tell(&replay.iter().fold(diagnostic.clone(), |it, replay| it.note("replay", *replay)));
    }

    /// Refuses a recording that was not made for this suite.
    pub(super) fn check_fit(&self, recording: &Recording) -> Result<()> {
        ensure!(
            recording.header.reads.cover(&self.reads),
            "the spec now reads memory that was not recorded; run the command again"
        );
        Ok(())
    }

    pub(super) fn judge(
        &mut self,
        path: &Path,
        clock: &Clock,
        options: &Options,
        progress: &dyn Progress,
    ) -> Result<()> {
        self.instances += 1;
        let recording = match Recording::open(path, clock.has_ended.clone()) {
            Ok(recording) => recording,
            Err(error) => {
                self.fail_once(&Diagnostic::new(Failure::Unreadable(error.to_string()).to_string()), progress);
                return Ok(());
            }
        };
        let kept = self.kept_path(path, options);
        let replay = self.replay_command(&kept, options);
        let (player, broken) = (Player::new(self.guest.clone(), recording), Arc::new(Mutex::new(Broken::new())));
        let (own_player, own_broken) = (player.clone(), broken.clone());
        let recorder = self.recorder.with_listener(move |signal| {
            if let Signal::Hit { site, is_failure: true, .. } = signal {
                lock(&own_broken).push((site, own_player.call_site()));
            }
        });
        let mut session = Session::new(self.sandbox.clone(), recorder, replay.clone(), 0);
        session.cancellations = vec![options.interrupted.clone(), clock.is_overdue.clone()];
        let outcome = session.run_recorded(player.clone());
        // A replay that has stopped early must not speak while the command does, or keep half a recording.
        clock.wait_for_end();
        ensure!(!options.interrupted.load(Relaxed), "interrupted");
        let is_whole = Recording::is_whole(path);

        let mut failures = Vec::new();
        for (site, call) in std::mem::take(&mut *lock(&broken)) {
            let diagnostic = match outcome.violations.iter().find(|it| it.property() == site.id) {
                Some(violation) if violation.is_waived() => continue,
                Some(violation) => violation.diagnostic.clone(),
                None if self.sandbox.plan().waivers.contains_key(&site.id) => continue,
                None => run::false_assertion(&site).note("at", site.location.to_string()),
            };
            failures.push(at_call(diagnostic, call));
        }
        let stop = match (player.failure(), &outcome.ending) {
            (Some(Failure::Exited), _) => None,
            (Some(Failure::CutShort), _) if !is_whole => None,
            (Some(failure), _) => Some(Diagnostic::new(failure.to_string())),
            (None, Ending::Stopped(StopCause::Limit(Limit::Time), _)) => Some(
                Diagnostic::new("the replay ran out of time").help("it may have diverged; `--timeout` gives it longer"),
            ),
            (None, Ending::Violated) => {
                Some(Diagnostic::new("a step failed, so the instance's later calls were not checked"))
            }
            (None, _) => outcome.diagnostic().cloned(),
        };
        let kind = |stop: &Diagnostic| stop.message.split(':').next().unwrap_or_default().to_owned();
        failures.extend(stop.filter(|stop| self.told.insert(kind(stop))).map(|stop| at_call(stop, player.call_site())));
        if !failures.is_empty() && options.replay.is_none() {
            self.keep(path, &kept).with_context(|| format!("cannot keep the recording {}", kept.display()))?;
        }
        for failure in &failures {
            self.fail(failure, Some(&replay), progress);
        }
        if !is_whole {
            let message =
                format!("a process was killed, or could not write its recording, while it used {}", self.guest_name());
            self.fail_once(&Diagnostic::new(message).note("cause", "its last calls were not checked"), progress);
        }
        Ok(())
    }

    fn fail_once(&mut self, diagnostic: &Diagnostic, progress: &dyn Progress) {
        if self.told.insert(diagnostic.message.clone()) {
            self.fail(diagnostic, None, progress);
        }
    }

    fn kept_path(&self, path: &Path, options: &Options) -> PathBuf {
        if options.replay.is_some() {
            return path.to_owned();
        }
        let guest = super::folder::stem(Path::new(self.guest_name()));
        let name = self.sandbox.plan().spec_names.first().unwrap_or(&guest);
        let name = crate::search::escaped_name(name);
        options.recordings.join(format!("{name}-{}.recording", self.kept + 1))
    }

    fn replay_command(&self, recording: &Path, options: &Options) -> String {
        let names_guest = options.guest.is_some() || self.spec.is_none();
        let command = Command::new("exec")
            .flags("--spec", self.spec.as_ref().map(|path| path.display()))
            .flags("--guest", names_guest.then(|| self.guest_name()))
            .limits(options.limits);
        command.flags("--replay", [recording.display()]).to_string()
    }

    fn keep(&mut self, recording: &Path, kept: &Path) -> std::io::Result<()> {
        let folder = kept.parent().unwrap_or(kept);
        if !folder.exists() {
            fs::create_dir_all(folder)?;
            // It holds the user's data.
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        if self.is_found {
            fs::write(self.guest_name(), self.sandbox.plan().guest.bytes())?;
        }
        self.kept += 1;
        // The copy has the recording's permissions, and a link that was there is not followed.
        _ = fs::remove_file(kept);
        fs::copy(recording, kept).map(drop)
    }
}

fn at_call(diagnostic: Diagnostic, call: Option<CallSite>) -> Diagnostic {
    let Some(CallSite { call, stack }) = call else { return diagnostic };
    match stack {
        Some(stack) if stack.is_empty() => diagnostic.note("call", call),
        Some(stack) => diagnostic.note("call", call).note("stack", stack),
        None => diagnostic.note("call", call).note("stack", "not taken for this call; `--all-stacks` takes every one"),
    }
}
