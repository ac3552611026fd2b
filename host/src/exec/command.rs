//! Runs the user's command, with the recorder in each Node process below it.

use super::Options;
use super::clock::POLL;
use super::folder::{Folder, stem};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long a process may outlive the command, as a service does that ends when its input closes.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Ran {
    pub status: ExitStatus,
    pub time: Duration,
    /// The ids of the processes that had a guest, and were not seen to end.
    pub lost: Vec<String>,
}

pub(super) fn run(options: &Options, folder: &Folder) -> Result<Ran> {
    let (program, started) = (&options.command[0], Instant::now());
    let mut spawned = spawn(program, options, folder);
    // `npm` and its kin are scripts there.
    if cfg!(windows) && spawned.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        spawned = spawn(&[program, &OsString::from(".cmd")].into_iter().cloned().collect(), options, folder);
    }
    let mut child = spawned.with_context(|| format!("cannot run {}", program.display()))?;
    let mut interrupted = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // A terminal has told the command too, so it is given time to end by itself.
        if options.interrupted.load(Relaxed) && interrupted.get_or_insert_with(Instant::now).elapsed() > GRACE {
            child.kill()?;
        }
        std::thread::sleep(POLL);
    };
    ensure!(!options.interrupted.load(Relaxed), "interrupted");
    let time = started.elapsed();
    while !folder.files("running")?.is_empty() && started.elapsed() < time + GRACE {
        std::thread::sleep(POLL);
    }
    Ok(Ran { status, time, lost: folder.files("running")?.iter().map(|path| stem(path)).collect() })
}

fn spawn(program: &OsString, options: &Options, folder: &Folder) -> io::Result<Child> {
    let mut node_options = OsString::from(folder.node_option() + " ");
    node_options.extend(std::env::var_os("NODE_OPTIONS"));
    let mut command = Command::new(program);
    command.args(&options.command[1..]).env("NODE_OPTIONS", node_options);
    if options.keeps_stdout {
        command.stdout(io::stderr());
    }
    command.spawn()
}
