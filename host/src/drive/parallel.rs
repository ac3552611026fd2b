//! Runs jobs side by side and hands over their results as if they had run in series.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

pub(crate) fn in_order<J: Sync, R: Send>(
    jobs: &[J],
    threads: usize,
    run: impl Fn(&J) -> R + Sync,
    mut take: impl FnMut(&J, R),
) {
    let (next, run) = (&AtomicUsize::new(0), &run);
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, threads.min(jobs.len())) {
            scope.spawn(move || {
                let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < jobs.len());
                std::iter::from_fn(claim).try_for_each(|index| sender.send((index, run(&jobs[index]))).ok())
            });
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            early.insert(index, result);
            while let Some(result) = early.remove(&due) {
                take(&jobs[due], result);
                due += 1;
            }
        }
    });
}
