//! The report as JUnit XML. It holds a failure exactly when the gate fails.

use super::escape::xml;
use super::finding::Finding;
use super::{Report, Status};
use crate::catalog::PropertyResult;
use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

pub(crate) fn render(report: &Report) -> Result<String, SerializeError> {
    let properties = report.verdict.properties.iter().map(|property| property_case(property, report.status(property)));
    let scenarios = report.verdict.scenarios.iter().map(|scenario| {
        let status = Finding::of_scenario(scenario).as_ref().map_or_else(TestCaseStatus::success, failure);
        case(&scenario.name, "scenarios", status)
    });
    let gate = report.run_findings().into_iter().map(|finding| case(&finding.subject, "gate", failure(&finding)));

    let mut junit = quick_junit::Report::new("proviso");
    let suites: [(_, Vec<_>); 3] =
        [("properties", properties.collect()), ("scenarios", scenarios.collect()), ("gate", gate.collect())];
    for (name, cases) in suites.into_iter().filter(|(_, cases)| !cases.is_empty()) {
        let mut suite = TestSuite::new(name);
        suite.add_test_cases(cases);
        junit.add_test_suite(suite);
    }
    junit.to_string()
}

fn property_case(property: &PropertyResult, status: Status) -> TestCase {
    let result = match status {
        Status::Passed => TestCaseStatus::success(),
        Status::Waived | Status::Pending => {
            let mut skipped = TestCaseStatus::skipped();
            let why = property.waiver.as_deref().unwrap_or("left to a later report");
            skipped.set_message(xml(&format!("{}: {why}", status.label())));
            skipped
        }
        Status::Failed | Status::NeverHit | Status::NeverTrue => failure(&Finding::of_property(property, status)),
    };
    case(&property.assertion.id, property.assertion.location.owner(), result)
}

fn case(name: &str, class: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(xml(name), status);
    case.set_classname(xml(class));
    case
}

fn failure(finding: &Finding) -> TestCaseStatus {
    let place = finding.location.iter().map(|location| format!("at {location}"));
    let lines: Vec<_> = finding.lines().chain(place).map(|line| xml(&line)).collect();
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_type(finding.label).set_message(lines.first().map_or("", String::as_str));
    status.set_description(lines.join("\n"));
    status
}
