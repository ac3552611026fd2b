//! Prints errors and warnings.

use crate::catalog::{Entry, Loaded};
use crate::diagnostic::{Diagnostic, Diagnostics, counted};
use crate::terminal::{printable, without_runner_commands};
use std::io::Write;

/// If standard error is gone there is nowhere to say so, and the exit status still tells.
pub(super) fn print_line(text: &str) {
    let mut stderr = anstream::stderr().lock();
    _ = match is_under_github() {
        true => text.split('\n').try_for_each(|line| writeln!(stderr, "{}", without_runner_commands(line))),
        false => writeln!(stderr, "{text}"),
    };
}

pub(super) fn is_under_github() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

pub(super) fn warn(message: &str) {
    print_line(&format!("warning: {}", printable(message)));
}

pub(super) fn print(diagnostic: &Diagnostic) {
    print_line(&format!("{}\n", diagnostic.render(true)));
}

pub(super) fn print_all(diagnostics: &Diagnostics) {
    diagnostics.sorted().into_iter().for_each(print);
}

/// On one line, for a log.
pub(super) fn first_error(error: &anyhow::Error) -> String {
    let listed = error.downcast_ref::<Diagnostics>().and_then(|all| all.sorted().into_iter().find(|it| !it.is_warning));
    listed.or(error.downcast_ref()).map_or_else(|| format!("{error:#}"), Diagnostic::summary)
}

/// The entries of a catalog, after a warning for each line that was skipped.
pub(super) fn warn_of_skipped(catalog: Loaded) -> anyhow::Result<Vec<Entry>> {
    if let Some(first) = catalog.skipped.first().filter(|_| catalog.entries.is_empty()) {
        anyhow::bail!("{first}; nothing in the catalog can be read");
    }
    for error in catalog.skipped {
        warn(&format!("{error}; skipped"));
    }
    Ok(catalog.entries)
}

pub(super) fn print_error(error: &anyhow::Error) {
    if let Some(diagnostics) = error.downcast_ref::<Diagnostics>() {
        print_all(diagnostics);
        let errors = diagnostics.sorted().iter().filter(|diagnostic| !diagnostic.is_warning).count();
        if errors > 1 {
            print_line(&format!("found {}", counted(errors, "error")));
        }
    } else if let Some(diagnostic) = error.downcast_ref() {
        print(diagnostic);
    } else {
        let text = format!("error: {error:#}");
        text.split('\n').for_each(|line| print_line(&printable(line)));
    }
}
