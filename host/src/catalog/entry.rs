//! One declaration of a catalog or a log, with the fields that Proviso adds to it.

use super::{Assertion, Run, ScenarioId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    /// `None` on the line that holds the scenarios of a guest with no property.
    #[serde(skip)]
    pub assertion: Option<Assertion>,
    /// In a log, the run that declares it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// In a log, whether it comes from a catalog and not from the guest.
    #[serde(rename = "listed", skip_serializing_if = "std::ops::Not::not")]
    pub is_listed: bool,
    /// In a catalog, the name of the guest that has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Waiver>,
    /// Those of the guest's specs. They share a property's line, since other tools complain of any line but those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scenarios: Vec<ScenarioId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Waiver {
    specs: Vec<String>,
    reason: String,
}

impl Entry {
    pub(crate) fn of(assertion: Assertion) -> Entry {
        Entry { assertion: Some(assertion), ..Entry::default() }
    }

    /// The lines of a catalog for one guest.
    pub(crate) fn all_of(run: &Run, properties: Vec<Assertion>) -> Vec<Entry> {
        let guest = Some(run.guest.name.clone()).filter(|name| !name.is_empty());
        let entry = |assertion: Assertion| {
            let reason = run.waivers.get(&assertion.id).cloned();
            let waiver = reason.map(|reason| Waiver { specs: run.specs.clone(), reason });
            Entry { guest: guest.clone(), waiver, ..Entry::of(assertion) }
        };
        let mut entries: Vec<_> = properties.into_iter().map(entry).collect();
        // Steps may be edited freely.
        let scenarios: Vec<_> =
            run.scenarios.iter().map(|id| ScenarioId { digest: String::new(), ..id.clone() }).collect();
        match entries.first_mut() {
            Some(first) => first.scenarios = scenarios,
            None if scenarios.is_empty() => {}
            None => entries.push(Entry { guest, scenarios, ..Entry::default() }),
        }
        entries
    }

    /// Whether it records the waiver that a run of these specs has. A woven module's own come with no spec.
    pub(crate) fn waives_in(&self, specs: &[String]) -> bool {
        self.waiver.as_ref().is_some_and(|Waiver { specs: own, .. }| {
            own.is_empty() || specs.is_empty() || specs.iter().any(|spec| own.contains(spec))
        })
    }
}
