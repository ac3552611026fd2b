//! The summary, JSON, JUnit and GitHub's formats.

use crate::gate::support::{Folder, HOSTILE, Ran, ask_python, declared, hit, hostile_log, log, mixed_log};
use serde_json::json;

fn under_github(folder: &Folder, arguments: &str) -> Ran {
    Ran::of(folder.command(arguments).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md"))
}

#[test]
fn the_summary_leads_with_what_to_fix() {
    let expected = "\
failed: max/max_int: fn
 --> specs/max.toml:6:7
  | fn constraint for function max_int failed.
  = arguments: x=3, y=4
  = result: 3
  = reason: 3 is not greater or equal to 4
  = blame: the guest
  = replay: proviso run max.wat --invoke 'max_int(3, 4)'

failed: scenario larger
  | a violation

never hit: retried
 --> a.rs:6:5
  | No run reached it.

never true: cache is hit
 --> a.rs:6:5
  | It must be true at least once, and it was only ever false.

waived: old bug
 --> a.rs:6:5
  | It must always be true, and it was false.
  = waiver: fixed upstream

properties: 1 failed, 1 never hit, 1 never true, 1 waived, 1 passed
scenarios: 1 failed, 1 passed
result: failed
";
    assert_eq!(Folder::new().write("log", mixed_log()).run("report log").exits(1).stdout, expected);
}

#[test]
fn json_fits_its_schema_and_keeps_text_exactly() {
    let folder = Folder::new();
    folder.write("mixed", mixed_log()).write("hostile", hostile_log()).write("empty", "");
    folder.write("base", log(&[declared("Always", "gone"), declared("Always", "retried")]));
    let ran = under_github(&folder, "report mixed hostile empty --baseline base --format json").exits(1);
    assert_eq!(ran.json()["scenarios"][2]["reason"], HOSTILE);
    folder.write("report.json", ran.complains("::error ").stdout);
    let schema = proviso_tests::root().join("docs/report.schema.json");
    let Some(errors) = ask_python("validate_json.py", &[schema, folder.path("report.json")]) else { return };
    assert_eq!(errors, json!([]));
}

#[test]
fn junit_has_a_case_for_each_property_and_scenario() {
    let folder = Folder::new();
    folder.write("log", mixed_log()).run("report log --junit out/junit.xml").exits(1);
    let Some(cases) = ask_python("read_junit.py", &[folder.path("out/junit.xml")]) else { return };
    let expected = json!([
        ["f", "cache is hit", ["failure"]],
        ["f", "old bug", ["skipped"]],
        ["f", "retried", ["failure"]],
        ["max/max_int", "max/max_int: args.x", []],
        ["max/max_int", "max/max_int: fn", ["failure"]],
        ["scenarios", "equal", []],
        ["scenarios", "larger", ["failure"]],
    ]);
    assert_eq!(cases, expected);
}

#[test]
fn junit_fails_whenever_the_gate_does() {
    let folder = Folder::new();
    folder.write("log", "").write("base", log(&[declared("Always", "gone")]));
    folder.run("report log --baseline base --junit junit.xml").exits(1);
    let Some(cases) = ask_python("read_junit.py", &[folder.path("junit.xml")]) else { return };
    assert_eq!(cases, json!(["a run", "gone", "nothing was checked"].map(|name| json!(["gate", name, ["failure"]]))));
}

#[test]
fn annotations_point_at_the_place_and_the_summary_is_appended() {
    let folder = Folder::new();
    folder.write("log", mixed_log()).write("summary.md", "earlier\n");
    assert!(!folder.run("report log").stdout.contains("::error"));
    under_github(&folder, "report log").exits(1).prints(
        "\n::error file=specs/max.toml,line=6,col=7,title=failed%3A max/max_int%3A fn::failed: max/max_int: fn%0Afn \
         constraint for function max_int failed.%0Aarguments: x=3, y=4%0A",
    );
    assert!(folder.read("summary.md").starts_with("earlier\n## Proviso: failed\n"));
}

#[test]
fn a_step_summary_stays_under_githubs_limit() {
    let folder = Folder::new();
    let lines: Vec<_> = (0..10_000).map(|number| declared("Always", &format!("property {number}"))).collect();
    under_github(folder.write("log", log(&lines)), "report log").exits(1);
    let summary = folder.read("summary.md");
    assert!(summary.len() < 1 << 20 && summary.contains("more, which are in the job's log"));
}

#[test]
fn hostile_text_steers_neither_a_terminal_nor_a_runner() {
    let folder = Folder::new();
    for format in ["human", "json"] {
        let ran = under_github(folder.write("log", hostile_log()), &format!("report log --format {format}")).exits(1);
        let output = ran.stdout + &ran.stderr;
        assert!(!output.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']) && !output.contains("##["), "{output}");
        let commands: Vec<_> = output.lines().filter(|line| line.trim_start().starts_with("::")).collect();
        assert_eq!(commands.len(), 3, "a property, a scenario and a dead run: {output}");
        assert!(commands.iter().all(|command| command.starts_with("::error ") && command.contains("100%250A")));
    }
}

#[test]
fn hostile_text_stays_text_in_xml_and_markdown() {
    let folder = Folder::new();
    under_github(folder.write("log", hostile_log()), "report log --junit junit.xml").exits(1);
    let Some(cases) = ask_python("read_junit.py", &[folder.path("junit.xml")]) else { return };
    assert!(cases[0][1].as_str().unwrap().starts_with("</code></table><img src=x"), "{cases}");
    let Some(page) = ask_python("render_markdown.py", &[folder.path("summary.md")]) else { return };
    assert_eq!(page["tags"], json!(["br", "code", "h2", "li", "table", "td", "th", "tr", "ul"]));
    assert!(page["text"].as_str().unwrap().contains("]]> &amp; *b* `c`"));
}

#[test]
fn a_report_that_cannot_be_written_is_not_success_and_stops_no_other() {
    let folder = Folder::new();
    folder.write("log", log(&[hit("Always", "m", true)]));
    folder.run("report log --junit log/junit.xml --html page.html").exits(2).complains("cannot write log/junit.xml");
    assert!(folder.read("page.html").contains("Proviso: passed"));

    let (reader, closed_pipe) = std::io::pipe().unwrap();
    drop(reader);
    Ran::of(folder.command("report log").stdout(closed_pipe)).exits(2).complains("standard output");
}
