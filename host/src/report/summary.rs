//! The summary for a terminal: what to fix, what is waived, what was not checked, then the totals.

use super::escape::{clipped, console};
use super::finding::ReportItem;
use super::{Report, Status};

const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
/// The JSON report and the page have all that was not checked.
const NAMES_SHOWN: usize = 4;
const LONGEST_NAME: usize = 80;

pub(crate) fn render(report: &Report, colored: bool) -> String {
    let paint = |color, text: &str| if colored { format!("\x1b[{color}m{text}\x1b[0m") } else { text.to_owned() };
    let mut out = String::new();
    // Every line starts with text of ours: a CI runner obeys a line that starts with `::`, indented or not.
    let mut show = |finding: ReportItem, color| {
        let heading = format!("{}: {}", paint(color, finding.label), console(&finding.subject));
        if let Some(cause) = &finding.told_by {
            out += &format!("{heading}, by `{}` above\n\n", console(cause));
            return;
        }
        out += &format!("{heading}\n");
        if let Some(location) = &finding.location {
            out += &format!(" --> {}\n", console(&location.to_string()));
        }
        for line in finding.message.lines() {
            out += &format!("  | {}\n", console(line));
        }
        for (name, value) in &finding.notes {
            for (number, line) in format!("{name}: {value}").lines().enumerate() {
                out += &format!("  {} {}\n", if number == 0 { '=' } else { '|' }, console(line));
            }
        }
        out.push('\n');
    };
    report.to_fix().into_iter().for_each(|finding| show(finding, RED));
    report.findings(Status::Waived).for_each(|finding| show(finding, YELLOW));
    for (what, names) in report.untested() {
        let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(|name| clipped(name, LONGEST_NAME)).collect();
        let rest = names.len() - shown.len();
        let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        out += &format!("{what}: {}{more}\n", console(&shown.join(", ")));
    }
    for line in report.totals() {
        out += &format!("{line}\n");
    }
    out + &format!("result: {}\n", paint(if report.passed() { GREEN } else { RED }, report.conclusion()))
}
