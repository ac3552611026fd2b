//! The threads that guests run on: one queue of work, and one clock for every timeout.

use crate::runtime::lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};
use wasmtime::{Engine, EngineWeak};

/// Room for the guest's stack, and for the evaluator's above it at each level of re-entry.
const STACK_BYTES: usize = 256 << 20;
/// How often running wasm looks at its deadline.
const EPOCH: Duration = Duration::from_millis(10);
/// How long work that should have ended is given to notice that by itself.
const GRACE: Duration = Duration::from_millis(200);

pub(super) fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Runs jobs side by side, and hands over their results as if they had run in series. A job may run a guest.
pub(crate) fn in_order<J: Sync, R: Send>(
    jobs: &[J],
    threads: usize,
    run: impl Fn(&J) -> R + Sync,
    mut take: impl FnMut(R),
) -> io::Result<()> {
    let (next, run) = (&AtomicUsize::new(0), &run);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, threads.min(jobs.len())) {
            builder().spawn_scoped(scope, move || {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    if index >= jobs.len() || sender.send((index, run(&jobs[index]))).is_err() {
                        break;
                    }
                }
            })?;
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            early.insert(index, result);
            while let Some(result) = early.remove(&due) {
                take(result);
                due += 1;
            }
        }
        Ok(())
    })
}

/// Runs `work` where there is stack enough for a guest.
pub(crate) fn on_deep_stack<R: Send>(work: impl FnOnce() -> R + Send) -> io::Result<R> {
    thread::scope(|scope| {
        let thread = builder().spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Nothing can interrupt a guest that is blocked in WASI. So this gives `None`, and leaves the thread behind, if the
/// work goes on when it `should_have_ended`.
pub(super) fn or_leave_behind<R: Send + 'static>(
    work: impl FnOnce() -> R + Send + 'static,
    should_have_ended: impl Fn() -> bool,
) -> io::Result<Option<R>> {
    let (sender, receiver) = mpsc::channel();
    builder().spawn(move || sender.send(work()))?;
    loop {
        let is_late = should_have_ended();
        match receiver.recv_timeout(GRACE) {
            Ok(result) => return Ok(Some(result)),
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("Proviso itself failed; please report it"));
            }
            Err(mpsc::RecvTimeoutError::Timeout) if is_late => return Ok(None),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
        }
    }
}

/// Advances an engine's epoch for as long as it lives. The one thread that does so ends with the last engine.
pub(super) fn tick(engine: &Engine) -> io::Result<()> {
    static ENGINES: Mutex<Vec<EngineWeak>> = Mutex::new(Vec::new());
    let mut engines = lock(&ENGINES);
    if engines.is_empty() {
        thread::Builder::new().spawn(|| {
            loop {
                thread::sleep(EPOCH);
                let mut engines = lock(&ENGINES);
                engines.retain(|engine| engine.upgrade().inspect(Engine::increment_epoch).is_some());
                if engines.is_empty() {
                    break;
                }
            }
        })?;
    }
    engines.push(engine.weak());
    Ok(())
}
