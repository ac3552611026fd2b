//! Annotations and a step summary for GitHub Actions.

use super::escape::{console, html};
use super::finding::ReportItem;
use super::{Report, Status};

/// GitHub drops a whole summary that is over 1 MiB.
const SUMMARY_BYTES: usize = 512 << 10;

/// GitHub shows no more errors of one step.
const ANNOTATIONS: usize = 10;

/// One `::error` command for each thing to fix. `locate` gives a file's path from the root of the repository.
pub(crate) fn annotations(report: &Report, locate: &dyn Fn(&str) -> String) -> String {
    let mut findings = report.to_fix();
    if findings.len() > ANNOTATIONS {
        // What only repeats another finding is the first to go.
        findings.retain(|finding| finding.told_by.is_none());
    }
    if findings.len() > ANNOTATIONS {
        let subject = format!("{} more things to fix", findings.split_off(ANNOTATIONS - 1).len());
        findings.push(ReportItem::new(
            "failed",
            &subject,
            None,
            "GitHub shows only ten. The job's summary has them all.",
        ));
    }
    findings.iter().map(|finding| annotation(finding, locate)).collect()
}

fn annotation(finding: &ReportItem, locate: &dyn Fn(&str) -> String) -> String {
    let data = |text: &str| console(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut place = String::new();
    if let Some(location) = &finding.location {
        place = format!("file={},", property(&locate(&location.file)));
        for (name, number) in [("line", location.begin_line), ("col", location.begin_column)] {
            if number > 0 {
                place += &format!("{name}={number},");
            }
        }
    }
    let title = format!("{}: {}", finding.label, finding.subject);
    // The title is repeated because the job's log shows only the message.
    let lines: Vec<_> = [title.clone()].into_iter().chain(finding.lines()).map(|line| data(&line)).collect();
    format!("::error {place}title={}::{}\n", property(&title), lines.join("%0A"))
}

/// Markdown for `GITHUB_STEP_SUMMARY`. Users' text is inside one HTML block, where Markdown means nothing.
pub(crate) fn step_summary(report: &Report) -> String {
    let mut out = format!("## Proviso: {}\n\n", report.conclusion());
    for line in report.totals() {
        out += &format!("- {line}\n");
    }
    let findings: Vec<_> = report.to_fix().into_iter().chain(report.findings(Status::Waived)).collect();
    if findings.is_empty() {
        return out + "\n";
    }
    out += "\n<table>\n<tr><th>Status</th><th>What</th><th>Why</th></tr>\n";
    let mut left_out = 0;
    for row in findings.iter().map(row) {
        if out.len() + row.len() <= SUMMARY_BYTES {
            out += &row;
        } else {
            left_out += 1;
        }
    }
    out += "</table>\n\n";
    if left_out > 0 {
        out += &format!("And {left_out} more, which are in the job's log.\n\n");
    }
    out
}

fn row(finding: &ReportItem) -> String {
    let code = |text: String| format!("<code>{}</code>", html(&text));
    let what = [finding.subject.clone()].into_iter().chain(finding.location.iter().map(ToString::to_string));
    let (what, why): (Vec<_>, Vec<_>) = (what.map(code).collect(), finding.lines().map(code).collect());
    format!("<tr><td>{}</td><td>{}</td><td>{}</td></tr>\n", finding.label, what.join("<br>"), why.join("<br>"))
}
