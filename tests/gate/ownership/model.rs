//! The verdict that the manual promises for a project, worked out with none of the host's code.

use super::project::{Clause, KINDS, Project, Site, Step};
use std::collections::BTreeMap;

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub passed: bool,
    /// The id of each property that fails the gate, in order. Each guest's own is listed apart.
    pub broken: Vec<String>,
    /// The name of each, in order, and whether it passed.
    pub scenarios: Vec<(String, bool)>,
}

/// What one spec did with a property.
#[derive(Default)]
struct Evidence {
    spec: usize,
    is_waived: bool,
    was_true: bool,
    was_false: bool,
}

/// A property's id, and its guest unless guests share it.
type Key = (String, Option<usize>);

pub fn verdict(project: &Project) -> Verdict {
    let mut verdict = Verdict::default();
    let mut properties = BTreeMap::<Key, Vec<Evidence>>::new();
    let mut has_checked = vec![false; project.specs.len()];
    for (number, spec) in project.specs.iter().enumerate() {
        let mut asserted = spec.waives.map(|is_waived| Evidence { spec: number, is_waived, ..Evidence::default() });
        let mut clause = Evidence { spec: number, is_waived: spec.clause == Clause::Waived, ..Evidence::default() };
        for (position, steps) in spec.scenarios.iter().enumerate() {
            let passed = steps.iter().all(|step| match *step {
                Step::Assert(kind, holds) => {
                    asserted[kind].hit(KINDS[kind] == "Reachable" || (holds && KINDS[kind] != "Unreachable"));
                    true
                }
                Step::Echo(holds) => {
                    clause.hit(holds);
                    holds || spec.clause != Clause::InForce
                }
                Step::Expect(holds) => {
                    has_checked[number] = true;
                    holds
                }
            });
            let prefix = if project.specs.len() > 1 { format!("s{number}/") } else { String::new() };
            verdict.scenarios.push((format!("{prefix}n{position}"), passed));
        }
        for ((kind, site), evidence) in KINDS.iter().zip(project.guests[spec.guest]).zip(asserted) {
            let owner = match site {
                Site::Absent => continue,
                Site::Own => Some(spec.guest),
                Site::Linked => None,
            };
            properties.entry((kind.to_string(), owner)).or_default().push(evidence);
        }
        if spec.clause != Clause::Absent {
            properties.insert((format!("s{number}/echo: ret"), Some(spec.guest)), vec![clause]);
        }
    }
    for ((id, _), evidence) in properties {
        let must_hit = !id.ends_with("Unreachable");
        let is_unmet = must_hit && !evidence.iter().any(|it| it.was_true);
        if evidence.iter().any(|it| !it.is_waived && (is_unmet || (it.was_false && id != "Sometimes"))) {
            verdict.broken.push(id);
        }
        if evidence.iter().any(|it| it.was_true || it.was_false) {
            evidence.iter().for_each(|it| has_checked[it.spec] = true);
        }
    }
    verdict.passed =
        verdict.broken.is_empty() && verdict.scenarios.iter().all(|it| it.1) && !has_checked.contains(&false);
    verdict
}

impl Evidence {
    fn hit(&mut self, condition: bool) {
        self.was_true |= condition;
        self.was_false |= !condition;
    }
}
