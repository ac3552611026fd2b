//! The report as JUnit XML, in the dialect of Jenkins's schema. It holds a failure exactly when the gate fails.

use super::escape::xml;
use super::finding::ReportItem;
use super::{Report, Status};
use std::collections::HashMap;

struct Case {
    class: String,
    status: Status,
    finding: ReportItem,
}

pub(crate) fn render(report: &Report) -> String {
    let case = |class: &str, status, finding| Case { class: class.to_owned(), status, finding };
    let properties = report.verdict.properties.iter().map(|property| {
        let status = report.status(property);
        case(property.assertion.location.owner(), status, report.property_finding(property, status))
    });
    let scenarios =
        report.scenarios().map(|(it, status)| case("scenarios", status, report.scenario_finding(it, status)));
    let suites: [(_, Vec<_>); 3] = [
        ("properties", properties.filter(|case| case.status != Status::Vacuous).collect()),
        ("scenarios", scenarios.collect()),
        ("gate", report.run_findings().into_iter().map(|finding| case("gate", Status::Failed, finding)).collect()),
    ];
    let all: Vec<_> = suites.iter().flat_map(|(_, cases)| cases).collect();
    let mut out = format!("{START} {}>\n", totals(&all));
    for (name, cases) in suites.iter().filter(|(_, cases)| !cases.is_empty()) {
        let skipped = cases.iter().filter(|case| is_skipped(case.status)).count();
        out += &format!("  <testsuite name=\"{name}\" {} skipped=\"{skipped}\">\n", totals(&Vec::from_iter(cases)));
        // CI services take cases of one class and name for retries of one.
        let mut uses = HashMap::new();
        for case in cases {
            let count = uses.entry((&case.class, &case.finding.subject)).and_modify(|count| *count += 1).or_insert(1);
            out += &element(case, *count);
        }
        out += "  </testsuite>\n";
    }
    out + "</testsuites>\n"
}

pub(crate) const START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"proviso\"";

fn is_skipped(status: Status) -> bool {
    matches!(status, Status::Waived | Status::Pending)
}

fn totals(cases: &[&Case]) -> String {
    let failures = cases.iter().filter(|case| case.status.fails_the_gate()).count();
    format!(r#"tests="{}" failures="{failures}" errors="0""#, cases.len())
}

fn element(Case { class, status, finding }: &Case, count: usize) -> String {
    let name = if count == 1 { finding.subject.clone() } else { format!("{} ({count})", finding.subject) };
    let start = format!(r#"    <testcase name="{}" classname="{}""#, xml(&name), xml(class));
    let inner = if status.fails_the_gate() {
        let place = finding.location.iter().map(|location| format!("at {location}"));
        let lines: Vec<_> = finding.lines().chain(place).map(|line| xml(&line)).collect();
        let message = lines.first().map_or("", String::as_str);
        format!(r#"<failure message="{message}" type="{}">{}</failure>"#, finding.label, lines.join("\n"))
    } else if is_skipped(*status) {
        let waiver = finding.notes.iter().find(|(name, _)| name == "waiver");
        let why = waiver.map_or("left to a later report", |(_, reason)| reason);
        format!(r#"<skipped message="{}: {}"/>"#, status.label(), xml(why))
    } else {
        return start + "/>\n";
    };
    format!("{start}>\n      {inner}\n    </testcase>\n")
}
