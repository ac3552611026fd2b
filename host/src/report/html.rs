//! The report as one page that needs no other file. Only its filter needs a script.

use super::escape::html;
use super::finding::ReportItem;
use super::{Report, Status, listing};
use crate::coverage::Coverage;
use crate::verdict::PropertyResult;
use indexmap::IndexMap;
use std::collections::HashMap;

pub(crate) const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = include_str!("page/filter.js");

pub(crate) const START: &str = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Proviso: "#;

pub(crate) fn render(report: &Report, coverage: &Coverage) -> String {
    let result = if report.passed() { "passed" } else { "failed" };
    let totals: String = report.totals().iter().map(|line| format!("<p>{}</p>", html(line))).collect();
    let partial =
        if report.is_partial() { "<p>A partial run, which does not fail on what it never reached.</p>" } else { "" };

    // The worst come first, and the rest stay in the catalog's order.
    let mut sections = property_sections(report);
    sections.extend(scenario_section(report));
    sections.extend(gate_section(report));
    sections.sort_by_key(|(worst, _)| *worst);
    let options: String = (Status::ALL.iter())
        .map(|status| format!(r#"<option value="{}">{}</option>"#, status.key(), status.label()))
        .collect();
    let sections: String = sections.into_iter().map(|(_, section)| section).collect();
    let (untested, listings) = (untested(report), listing::render(coverage));
    format!(
        r#"{START}{result}</title>
<style>{STYLE}</style>
</head>
<body>
<header><h1>Proviso: <span class="{result}">{result}</span></h1>{totals}{partial}</header>
<search hidden>
<input id="text" type="search" placeholder="Filter by property, function or file" aria-label="Filter by text">
<select id="status" aria-label="Filter by status"><option value="">any status</option>{options}</select>
<output id="shown" aria-live="polite"></output>
</search>
<main>
{sections}{untested}{listings}</main>
<script type="module">{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn untested(report: &Report) -> String {
    let list = |(what, names): (&str, Vec<String>)| {
        let items: String = names.iter().map(|name| format!("<li><code>{}</code></li>", html(name))).collect();
        format!("<p>{}:</p><ul>{items}</ul>", html(what))
    };
    match report.untested().map(list).collect::<String>() {
        lists if lists.is_empty() => lists,
        lists => format!("<article id=\"untested\"><h2>Not checked</h2>{lists}</article>\n"),
    }
}

fn property_sections(report: &Report) -> Vec<(Status, String)> {
    let explained = report.to_fix().into_iter().map(|finding| (finding.subject.clone(), finding)).collect();
    let mut functions = IndexMap::<&str, Vec<(Status, String)>>::new();
    for property in &report.verdict.properties {
        let status = report.status(property);
        functions
            .entry(property.assertion.location.owner())
            .or_default()
            .push((status, property_row(report, property, status, &explained)));
    }
    let columns = ["Property", "Kind", "True", "False"];
    functions.into_iter().filter_map(|(function, rows)| section(function, &columns, rows)).collect()
}

fn property_row(
    report: &Report,
    property: &PropertyResult,
    status: Status,
    explained: &HashMap<String, ReportItem>,
) -> String {
    let assertion = &property.assertion;
    let mut finding = report.property_finding(property, status);
    if !status.fails_the_gate() && status != Status::Waived {
        finding.message.clear();
    }
    if status != Status::Passed && !assertion.text().is_empty() {
        finding.notes.insert(0, ("clause".to_owned(), assertion.text().to_owned()));
    }
    // A scenario keeps the backtrace and the case to paste, which the reader wants beside the clause.
    if let Some(whole) = explained.get(&finding.subject).filter(|it| it.message == finding.message) {
        let more = whole.notes.iter().filter(|(name, _)| matches!(name.as_str(), "backtrace" | "case"));
        finding.notes.extend(more.cloned());
    }
    let count = |hits: u64| if property.exact || hits == 0 { hits.to_string() } else { format!("≥ {hits}") };
    row(status, &finding, &[assertion.kind.to_string(), count(property.trues), count(property.falses)])
}

fn scenario_section(report: &Report) -> Option<(Status, String)> {
    let rows = report.scenarios().map(|(scenario, status)| {
        (status, row(status, &report.scenario_finding(scenario, status), &[scenario.runs.to_string()]))
    });
    section("Scenarios", &["Scenario", "Runs"], rows.collect())
}

fn gate_section(report: &Report) -> Option<(Status, String)> {
    let rows = report.run_findings().into_iter().map(|finding| (Status::Failed, row(Status::Failed, &finding, &[])));
    section("Runs and baseline", &["What"], rows.collect())
}

/// A table with its worst rows first, and the status of the worst. `None` if there are no rows.
fn section(heading: &str, columns: &[&str], mut rows: Vec<(Status, String)>) -> Option<(Status, String)> {
    rows.sort_by_key(|(status, _)| *status);
    let worst = rows.first()?.0;
    let head: String =
        columns.iter().map(|name| format!(r#"<th class="{}">{name}</th>"#, name.to_lowercase())).collect();
    let rows: String = rows.into_iter().map(|(_, row)| row).collect();
    let table =
        format!("<table><thead><tr><th class=\"status\">Status</th>{head}</tr></thead><tbody>\n{rows}</tbody></table>");
    Some((worst, format!("<section><h2>{}</h2>{table}</section>\n", html(heading))))
}

fn html_lines(text: &str) -> String {
    text.lines().map(html).collect::<Vec<_>>().join("\n")
}

fn row(status: Status, finding: &ReportItem, cells: &[String]) -> String {
    let mut what = format!(r#"<code class="subject">{}</code>"#, html(&finding.subject));
    if let Some(location) = &finding.location {
        what += &format!(r#" <span class="place">{}</span>"#, html(&location.to_string()));
    }
    if !finding.message.is_empty() {
        what += &format!("<pre>{}</pre>", html_lines(&finding.message));
    }
    if !finding.notes.is_empty() {
        let note =
            |(name, value): &(String, String)| format!("<dt>{}</dt> <dd>{}</dd> ", html(name), html_lines(value));
        what += &format!("<dl>{}</dl>", finding.notes.iter().map(note).collect::<String>());
    }
    let cells: String = cells.iter().map(|cell| format!(" <td>{cell}</td>")).collect();
    let (key, label) = (status.key(), finding.label);
    format!(
        "<tr data-status=\"{key}\"><td><span class=\"badge {key}\">{label}</span></td> <td>{what}</td>{cells}</tr>\n"
    )
}
