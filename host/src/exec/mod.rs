//! Checks the guests that a command's Node processes use. They are recorded there, and replayed here. It prints nothing.

mod clock;
mod command;
mod corpus;
mod folder;
mod suite;

use crate::catalog::{Run, ScenarioFailure};
use crate::diagnostic::{Diagnostic, Diagnostics, counted};
use crate::gate::Progress;
use crate::guest::Guest;
use crate::limits;
use crate::plan::{self, Plan, Request, load};
use crate::run::{self, DEFAULT_TIMEOUT, Engines, Sandbox};
use crate::runtime::lock;
use crate::runtime::module::replay::Recording;
use crate::spec::discover::spec_paths;
use crate::spec::{Document, Limits, OnError};
use crate::verdict::Recorder;
use crate::weave::Probing;
use crate::weave::recorder::{Reads, check_recordable};
use anyhow::{Context, Result, bail, ensure};
use clock::{Clock, POLL};
use folder::{Folder, stem};
use sha2::{Digest, Sha256};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use suite::Suite;

/// A replay that has diverged may never end. Clauses can be slow, so it is given this many times the command's time.
const SLOWEST_REPLAY: u32 = 100;

pub(crate) struct Options {
    /// Files, or folders to search.
    pub specs: Vec<PathBuf>,
    pub guest: Option<PathBuf>,
    /// Empty if there is a recording to replay.
    pub command: Vec<OsString>,
    pub replay: Option<PathBuf>,
    /// Where the recording of a failure is kept.
    pub recordings: PathBuf,
    pub corpus: Option<SharedCorpus>,
    pub keeps_all_stacks: bool,
    /// The command's standard output goes to standard error.
    pub keeps_stdout: bool,
    pub limits: Limits,
    pub probing: Probing,
    pub interrupted: Arc<AtomicBool>,
}

#[derive(Clone)]
pub(crate) struct SharedCorpus(Arc<Mutex<corpus::Corpus>>);

impl SharedCorpus {
    pub(crate) fn new(folder: PathBuf) -> SharedCorpus {
        SharedCorpus(Arc::new(Mutex::new(corpus::Corpus::new(folder))))
    }

    /// Gives how many inputs were written.
    pub(crate) fn finish(&self) -> Result<usize> {
        lock(&self.0).finish()
    }
}

/// A guest to check, by one spec or by what it carries.
pub(crate) struct Target {
    pub plan: Plan,
    digest: String,
    reads: Reads,
    /// Nothing named it, and it has no file until a failure needs one.
    is_found: bool,
}

impl Target {
    fn new(guest: Result<Arc<Guest>, Diagnostics>, specs: &[Arc<Document>]) -> Result<Target, Diagnostics> {
        // In Node, the call went on.
        let plan = load::plan_for(guest, &Request { specs, on_error: Some(OnError::Record), ..Request::default() })?;
        let refuse = |why: String| Diagnostic::new(format!("`exec` cannot check {}: {why}", plan.guest.name()));
        let Guest::Module(module) = &*plan.guest else {
            let error = refuse("it is a component, which Node does not run".to_owned());
            return Err(error.help("name a core module that jco has made of it").into());
        };
        check_recordable(module).map_err(|why| refuse(why.to_string()))?;
        let errors = run::check_replayed_imports(module);
        errors.with(Ok(Target { digest: digest(&module.bytes), reads: Reads::of(&plan), plan, is_found: false }))
    }

    /// `path` is where Node has put a guest that carries checks.
    fn found(path: &Path, recordings: &Path) -> Result<Target> {
        let content =
            limits::read(path, limits::GUEST_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
        let name = recordings.join(format!("guest-{:.8}.wasm", stem(path)));
        Ok(Target { is_found: true, ..Target::new(plan::read_guest(&name.to_string_lossy(), &content, &[]), &[])? })
    }
}

/// Of a module's sections, apart from the custom ones. `node/guests.cjs` computes the same.
fn digest(module: &[u8]) -> String {
    let mut hash = Sha256::new();
    for (id, extent) in wasmparser::Parser::new(0).parse_all(module).flatten().filter_map(|it| it.as_section()) {
        if id != 0 {
            hash.update([id]);
            hash.update(&module[extent]);
        }
    }
    hex::encode(hash.finalize())
}

/// Makes a guest that Node has found ready to be recorded.
pub(crate) fn prepare(found: &Path) -> Result<()> {
    let target = Target::found(found, Path::new(""))?;
    folder::add_guest(found.parent().unwrap_or(found), &target, target.reads.clone())
}

impl Options {
    /// The error holds all that is wrong with any spec.
    pub(crate) fn targets(&self) -> Result<Vec<Target>, Diagnostics> {
        let (mut errors, mut targets) = (Diagnostics::default(), Vec::new());
        let paths = spec_paths(&self.specs, &mut errors);
        let mut groups: Vec<_> = load::documents(&paths, &mut errors).into_iter().map(|spec| vec![spec]).collect();
        if self.specs.is_empty() && self.guest.is_some() {
            groups.push(Vec::new());
        }
        for specs in groups {
            match Target::new(load::guest(self.guest.as_deref(), &specs), &specs) {
                Ok(target) => targets.push(target),
                Err(more) => errors.extend(more),
            }
        }
        errors.with(Ok(targets))
    }
}

pub(crate) struct Exec<'a> {
    pub options: &'a Options,
    pub engines: Engines,
    pub recorder: &'a Recorder,
    pub progress: &'a dyn Progress,
}

impl Exec<'_> {
    /// Gives the sandboxes of `targets`, and then of the guests that were found.
    pub(crate) fn run(&mut self, targets: Vec<Target>) -> Result<Vec<Arc<Sandbox>>> {
        let options = self.options;
        let suites = match &options.replay {
            Some(path) => self.replay(targets, path)?,
            None => self.record_and_replay(targets)?,
        };
        ensure!(!options.interrupted.load(Relaxed), "interrupted");
        Ok(suites.into_iter().map(|suite| suite.sandbox).collect())
    }

    fn suite(&mut self, target: Target) -> Result<Suite> {
        target.plan.warnings.sorted().into_iter().for_each(|warning| self.progress.tell(warning));
        Suite::new(target, self.options, &mut self.engines, self.recorder)
    }

    fn replay(&mut self, targets: Vec<Target>, path: &Path) -> Result<Vec<Suite>> {
        let cannot = || format!("cannot replay {}", path.display());
        let (recording, clock) = (Recording::open(path, Arc::new(true.into())).with_context(cannot)?, Clock::default());
        ensure!(!targets.is_empty(), "{}: give its spec with `--spec`, or its guest with `--guest`", cannot());
        let mut suites = Vec::new();
        for target in targets {
            if target.digest != recording.header.guest {
                bail!("{}: it is a recording of another guest than {}", cannot(), target.plan.guest.name());
            }
            let suite = self.suite(target)?;
            suite.check_fit(&recording).with_context(cannot)?;
            suites.push(suite);
        }
        clock.end(self.options.limits.timeout.unwrap_or(DEFAULT_TIMEOUT * 10));
        for suite in &mut suites {
            suite.judge(path, &clock, self.options, self.progress)?;
        }
        Ok(suites)
    }

    fn record_and_replay(&mut self, targets: Vec<Target>) -> Result<Vec<Suite>> {
        let options = self.options;
        let folder = Folder::new(&targets, options.keeps_all_stacks)?;
        let mut suites = targets.into_iter().map(|target| self.suite(target)).collect::<Result<Vec<_>>>()?;
        let clock = Clock::default();
        let (ran, first) = std::thread::scope(|scope| {
            let command = scope.spawn(|| {
                let ran = command::run(options, &folder);
                let time = ran.as_ref().map(|ran| ran.time).unwrap_or_default();
                clock.end(options.limits.timeout.unwrap_or(DEFAULT_TIMEOUT + time.saturating_mul(SLOWEST_REPLAY)));
                ran
            });
            let first = self.follow_first(&folder, &mut suites, &clock);
            (command.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), first)
        });
        let (ran, first) = (ran?, first?);
        for path in folder.files("found")? {
            suites.push(self.suite(Target::found(&path, &options.recordings)?)?);
        }
        self.judge_rest(&folder, &mut suites, first, &clock)?;

        let program = options.command[0].display();
        if suites.is_empty() {
            let error = Diagnostic::new("no guest that carries assertions or contracts was loaded");
            self.fail("the guests", &error.help("name a spec with `--spec`"));
        }
        if !ran.lost.is_empty() {
            let (count, ids) = (counted(ran.lost.len(), "Node process"), ran.lost.join(", "));
            let error = Diagnostic::new(format!("{count} with a guest did not end: killed, or still running"));
            self.fail("the processes", &error.note("pid", ids));
        }
        if !folder.files("unrecorded")?.is_empty() {
            self.fail(
                "the guests",
                &Diagnostic::new("a guest ran unrecorded, since Node could not have it made ready"),
            );
        }
        if !ran.status.success() {
            self.fail("the command", &Diagnostic::new(format!("{program} failed ({})", ran.status)));
        }
        Ok(suites)
    }

    /// Replays the first instance beside the command, since one instance often does all the work. Gives its recording.
    fn follow_first(&self, folder: &Folder, suites: &mut [Suite], clock: &Clock) -> Result<Option<PathBuf>> {
        while !clock.has_ended() && !suites.is_empty() {
            if let Some(path) = folder.files("recording")?.into_iter().next() {
                return self.judge(&path, suites, clock).map(|()| Some(path));
            }
            std::thread::sleep(POLL * 4);
        }
        Ok(None)
    }

    fn judge(&self, path: &Path, suites: &mut [Suite], clock: &Clock) -> Result<()> {
        let mut own = suites.iter_mut().filter(|suite| stem(path).starts_with(&suite.digest));
        own.try_for_each(|suite| suite.judge(path, clock, self.options, self.progress))
    }

    fn judge_rest(&self, folder: &Folder, suites: &mut [Suite], first: Option<PathBuf>, clock: &Clock) -> Result<()> {
        for path in folder.files("recording")?.into_iter().filter(|path| Some(path) != first.as_ref()) {
            if clock.is_overdue.load(Relaxed) {
                self.fail("the replays", &Diagnostic::new("the time ran out before every instance was replayed"));
                return Ok(());
            }
            self.judge(&path, suites, clock)?;
        }
        for suite in suites.iter_mut().filter(|suite| suite.instances == 0) {
            let error = Diagnostic::new(format!("the guest {} was never loaded", suite.guest_name()));
            let help = "no Node process below the command instantiated a module with the same code and data";
            suite.fail(&error.help(help), None, self.progress);
        }
        Ok(())
    }

    /// For what is no one guest's failure.
    fn fail(&self, name: &str, error: &Diagnostic) {
        let failure = ScenarioFailure { reason: error.summary(), notes: Vec::new(), replay: None };
        self.recorder.begin(Run::default()).result(name, Some(failure));
        self.progress.tell(error);
    }
}
