//! What `proviso fuzz` says of its search, while it goes on and when it ends.

use super::diagnostics;
use crate::diagnostic::counted;
use crate::runtime::lock;
use crate::search::{Finding, Listener, Progress, Summary};
use crate::terminal::printable;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub(super) struct Display<'a> {
    bar: ProgressBar,
    started: Instant,
    show: &'a (dyn Fn(&Finding) -> anyhow::Result<()> + Sync),
    /// Why a finding could not be shown.
    error: Mutex<Option<anyhow::Error>>,
}

impl Listener for Display<'_> {
    fn progress(&self, now: Progress) {
        self.bar.set_position(now.cases);
        let failures = (now.failures > 0).then(|| counted(now.failures, "failure"));
        let parts = [rate(now.cases, self.started.elapsed())].into_iter().chain(edges(now)).chain(failures);
        self.bar.set_message(parts.map(|part| format!(", {part}")).collect::<String>());
    }

    fn found(&self, finding: &Finding) {
        if let Err(error) = self.bar.suspend(|| (self.show)(finding)) {
            lock(&self.error).get_or_insert(error);
        }
    }
}

impl<'a> Display<'a> {
    pub(super) fn start(show: &'a (dyn Fn(&Finding) -> anyhow::Result<()> + Sync)) -> anyhow::Result<Display<'a>> {
        let style = ProgressStyle::with_template("{spinner} {human_pos} cases, {elapsed}{msg}")?;
        let bar = ProgressBar::new_spinner().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(250));
        Ok(Display { bar, started: Instant::now(), show, error: Mutex::default() })
    }

    pub(super) fn finish(&self) -> anyhow::Result<()> {
        self.bar.finish_and_clear();
        lock(&self.error).take().map_or(Ok(()), Err)
    }

    pub(super) fn print_totals(&self, summary: &Summary, seed: u64, was_interrupted: bool) {
        for driven in &summary.driven {
            let (name, cases) = (printable(&driven.name), cases(driven.cases));
            let mut line = format!("{name}: {cases}, {} discarded", HumanCount(driven.discarded));
            if driven.unanswered > 0 {
                line += &format!("; {} of the cases ended at a missing import", HumanCount(driven.unanswered));
            }
            diagnostics::print_line(&line);
        }
        let (total, elapsed) = (summary.driven.iter().map(|it| it.cases).sum(), self.started.elapsed());
        let first = summary.progress.first_failure.map(|at| (at - self.started).as_secs_f64());
        let first = first.map(|seconds| format!("the first failure after {seconds:.3} s"));
        let parts: Vec<_> = [rate(total, elapsed)].into_iter().chain(edges(summary.progress)).chain(first).collect();
        diagnostics::print_line(&format!("speed: {}", parts.join(", ")));
        let (cases, ending) = (cases(total), if was_interrupted { "; interrupted" } else { "" });
        diagnostics::print_line(&format!("{cases} in {:.2} s, with --seed {seed}{ending}", elapsed.as_secs_f64()));
    }
}

fn cases(count: u64) -> String {
    if count == 1 { "1 case".to_owned() } else { format!("{} cases", HumanCount(count)) }
}

fn rate(cases: u64, elapsed: Duration) -> String {
    format!("{} cases a second", HumanCount((cases as f64 / elapsed.as_secs_f64()) as u64))
}

fn edges(progress: Progress) -> Option<String> {
    let (taken, all, latest) = progress.edges?;
    Some(format!(
        "{} of {} edges, the last new one {} s ago",
        HumanCount(taken as u64),
        HumanCount(all as u64),
        latest.elapsed().as_secs()
    ))
}
