//! Evidence has an owner: a gate's verdict does not depend on how its work is split, and no newcomer excuses a failure.

mod model;
mod project;

use crate::gate::support::{Folder, Ran};
use model::Verdict;
use project::{Clause, KINDS, Project, Site, Spec, Step, any_project};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use std::collections::VecDeque;

/// Random numbers, used one after another.
struct Choices(std::iter::Cycle<std::vec::IntoIter<usize>>);

impl Choices {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next().unwrap() % bound
    }
}

fn judge(folder: &Folder, command: &str) -> Verdict {
    let ran = folder.run(&format!("{command} --format json"));
    assert!(ran.code < 2, "{command}: {ran:#?}");
    let report = ran.json();
    let items = |key: &str| report[key].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let is_broken = |it: &&Value| matches!(it["status"].as_str(), Some("failed" | "never_hit" | "never_true"));
    let mut verdict = Verdict {
        passed: ran.code == 0,
        broken: items("properties").filter(is_broken).map(|it| text(&it["id"])).collect(),
        scenarios: items("scenarios").map(|it| (text(&it["name"]), it["passed"] == true)).collect(),
    };
    verdict.broken.sort();
    verdict.scenarios.sort();
    verdict
}

/// Commands that run each scenario once between them.
fn split(project: &Project, choices: &mut Choices) -> Vec<String> {
    let mut groups = [Vec::new(), Vec::new(), Vec::new()];
    (0..project.specs.len()).for_each(|spec| groups[choices.below(3)].push(spec));
    let mut commands = Vec::new();
    for group in groups.iter().filter(|group| !group.is_empty()) {
        let test = group.iter().fold("test".to_owned(), |line, spec| format!("{line} s{spec}.toml"));
        let names = group.iter().map(|&spec| project.specs[spec].scenarios.len()).max().unwrap();
        match choices.below(5) {
            0 if names > 0 => commands.extend((0..names).map(|name| format!("{test} --scenario n{name}"))),
            1 => commands.push(format!("{test} --partial")),
            count @ (2 | 3) => commands.extend((1..=count).map(|shard| format!("{test} --shard {shard}/{count}"))),
            _ => commands.push(test),
        }
    }
    commands
}

/// The logs of the commands: some of one each, one that several append to in turn, and one in which they overlap.
fn run_into_logs(folder: &Folder, commands: &[String], choices: &mut Choices) -> Vec<String> {
    let (mut logs, mut overlapping) = (Vec::new(), Vec::<VecDeque<String>>::new());
    for (number, line) in commands.iter().enumerate() {
        let (mut command, own) = (folder.command(line), format!("{number}.jsonl"));
        let sharing = choices.below(3);
        match sharing {
            0 => command.env("ANTITHESIS_SDK_LOCAL_OUTPUT", "shared.jsonl"),
            _ => command.args(["--events", &own]),
        };
        let ran = Ran::of(&mut command);
        assert!(ran.code < 2, "{line}: {ran:#?}");
        match sharing {
            0 => logs.push("shared.jsonl".to_owned()),
            1 => logs.push(own),
            _ => overlapping.push(folder.read(&own).split_inclusive('\n').map(str::to_owned).collect()),
        }
    }
    let mut mixed = String::new();
    while !overlapping.is_empty() {
        let writer = choices.below(overlapping.len());
        mixed.extend(overlapping[writer].pop_front());
        overlapping.retain(|lines| !lines.is_empty());
    }
    if !mixed.is_empty() {
        folder.write("mixed.jsonl", mixed);
        logs.push("mixed.jsonl".to_owned());
    }
    logs.sort();
    logs.dedup();
    let first = choices.below(logs.len());
    logs.rotate_left(first);
    logs
}

/// Adds specs that pass, and bring no hit of the project's own code. One meets every message in a guest of its own,
/// and the others waive all there is in the project's guests. Gives their files.
fn add_newcomers(project: &mut Project) -> String {
    let first = project.specs.len();
    let spec = |guest, waives, steps| Spec { guest, waives, clause: Clause::Absent, scenarios: vec![steps] };
    for guest in project.specs.iter().map(|spec| spec.guest).collect::<std::collections::BTreeSet<_>>() {
        project.specs.push(spec(guest, [true; 5], vec![Step::Expect(true)]));
    }
    let meets_all = (0..KINDS.len()).filter(|&kind| KINDS[kind] != "Unreachable").map(|kind| Step::Assert(kind, true));
    project.specs.push(spec(project.guests.len(), [false; 5], meets_all.collect()));
    project.guests.push([Site::Own; 5]);
    (first..project.specs.len()).map(|spec| format!(" s{spec}.toml")).collect()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1), cases: 40, max_shrink_iters: 100, failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_split_gate_gives_the_verdict_of_one_test(project in any_project(), choices in vec(0..60usize, 50)) {
        let (folder, choices) = (Folder::new(), &mut Choices(choices.into_iter().cycle()));
        project.write(&folder);
        let expected = model::verdict(&project);
        prop_assert_eq!(&judge(&folder, "test ."), &expected);
        let commands = split(&project, choices);
        let logs = run_into_logs(&folder, &commands, choices);
        prop_assert_eq!(judge(&folder, &format!("report {}", logs.join(" "))), expected, "{:?}", commands);
    }

    #[test]
    fn a_newcomer_excuses_no_failure(mut project in any_project()) {
        let (folder, alone) = (Folder::new(), model::verdict(&project));
        let specs: String = (0..project.specs.len()).map(|spec| format!(" s{spec}.toml")).collect();
        let newcomers = add_newcomers(&mut project);
        project.write(&folder);
        folder.run(&format!("test {specs} --events own.jsonl")).exits(i32::from(!alone.passed));
        folder.run(&format!("test {newcomers} --events new.jsonl")).exits(0);
        for command in ["test .", "report new.jsonl own.jsonl"] {
            let together = judge(&folder, command);
            prop_assert_eq!((together.passed, &together.broken), (alone.passed, &alone.broken), "{}", command);
        }
    }
}
