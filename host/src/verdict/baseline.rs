//! Finds what a change has taken away: a property, its meaning, or a scenario.

use super::Verdict;
use super::matching::{Listing, Matcher};
use crate::catalog::run::file_name;
use crate::catalog::{Assertion, AssertionKind, CatalogError, Entry, SourceLocation, load, merge};
use crate::expr::syntax::same_tokens;
use indexmap::{IndexMap, IndexSet};
use std::collections::HashMap;
use std::path::Path;

#[derive(Default)]
pub(crate) struct Baseline {
    entries: Vec<Entry>,
}

/// A way in which the gate asks for less than its baseline does.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dropped {
    pub(crate) id: String,
    pub(crate) guest: Option<String>,
    /// `None` for a scenario.
    pub(crate) kind: Option<AssertionKind>,
    pub(crate) location: SourceLocation,
    pub(crate) change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    Gone,
    /// Some runs of its guest have it, and others do not.
    Disputed,
    Kind(AssertionKind),
    Text {
        old: String,
        new: String,
    },
    /// With the reason.
    Waived(String),
}

impl Change {
    pub(crate) fn label(&self) -> &'static str {
        if matches!(self, Change::Text { .. } | Change::Waived(_)) { "changed" } else { "dropped" }
    }
}

impl Dropped {
    fn of(assertion: &Assertion, guest: Option<&str>, change: Change) -> Dropped {
        let Assertion { id, kind, location, .. } = assertion.clone();
        Dropped { id, guest: guest.map(str::to_owned), kind: Some(kind), location, change }
    }
}

impl Baseline {
    /// A line skipped here would be a property no longer guarded, so none is.
    pub(crate) fn load(path: &Path) -> Result<Baseline, CatalogError> {
        let loaded = load(path)?;
        if let Some(error) = loaded.skipped.into_iter().next() {
            return Err(error);
        }
        if loaded.entries.is_empty() {
            return Err(CatalogError::in_file(path, "the baseline is empty, so it would guard nothing"));
        }
        merge(loaded.assertions).map_err(|error| error.at(path.display()))?;
        Ok(Baseline { entries: loaded.entries })
    }

    /// Also makes each scenario of the baseline due.
    pub(crate) fn compare(&self, verdict: &mut Verdict) -> Vec<Dropped> {
        let listed: IndexSet<_> = self.entries.iter().filter_map(|entry| entry.guest.clone()).collect();
        let matcher = Matcher { ran: &verdict.guests.clone(), listed: &listed };
        let mut dropped = self.compare_properties(verdict, &matcher);
        dropped.extend(self.compare_scenarios(verdict, &matcher));
        // Joined catalogs list a guest's assertions once for each of its specs.
        let key = |it: &Dropped| (it.id.clone(), it.guest.clone(), std::mem::discriminant(&it.change));
        dropped.into_iter().map(|it| (key(&it), it)).collect::<IndexMap<_, _>>().into_values().collect()
    }

    fn compare_properties(&self, verdict: &Verdict, matcher: &Matcher) -> Vec<Dropped> {
        let properties = &verdict.properties;
        let mut by_id = HashMap::<&str, Vec<usize>>::new();
        for (position, property) in properties.iter().enumerate().filter(|(_, it)| it.holders.is_in_build) {
            by_id.entry(&property.assertion.id).or_default().push(position);
        }
        let (mut dropped, mut listings) = (Vec::new(), vec![Vec::new(); properties.len()]);
        for (entry, old) in self.entries.iter().filter_map(|entry| Some((entry, entry.assertion.as_ref()?))) {
            let guest = entry.guest.as_deref();
            // With one guest, a property that has moved to another file cannot be another guest's.
            let may_move = guest.is_none() && matcher.ran.len() <= 1;
            let listing = Listing { guest, file: if may_move { "" } else { file_name(&old.location.file) } };
            let mut found = by_id.get(old.id.as_str()).cloned().unwrap_or_default();
            found.retain(|&position| matcher.matches(listing, &properties[position].holders));
            if found.is_empty() {
                dropped.push(Dropped::of(old, guest, Change::Gone));
            } else if guest.is_some_and(|guest| verdict.disputed.has_property(guest, &old.id)) {
                dropped.push(Dropped::of(old, guest, Change::Disputed));
            }
            for position in found {
                listings[position].push(entry);
                dropped.extend(changed(old, &properties[position].assertion, guest));
            }
        }
        // A catalog that names no guest does not record waivers either.
        let records_waivers = |entry: &Entry| entry.guest.is_some();
        let has_any_record = self.entries.iter().any(records_waivers);
        for (property, listings) in properties.iter().zip(listings) {
            let is_recorded =
                if listings.is_empty() { has_any_record } else { listings.iter().copied().any(records_waivers) };
            let new = property.waived_by.iter().find(|(specs, _)| !listings.iter().any(|entry| entry.waives_in(specs)));
            if is_recorded && let Some((_, reason)) = new {
                dropped.push(Dropped::of(
                    &property.assertion,
                    property.holders.guest(),
                    Change::Waived(reason.clone()),
                ));
            }
        }
        dropped
    }

    fn compare_scenarios(&self, verdict: &mut Verdict, matcher: &Matcher) -> Vec<Dropped> {
        let mut by_name = HashMap::<String, Vec<usize>>::new();
        for (position, scenario) in verdict.scenarios.iter().enumerate().filter(|(_, it)| it.holders.is_in_build) {
            by_name.entry(scenario.id.full_name()).or_default().push(position);
        }
        let mut dropped = Vec::new();
        for (entry, id) in self.entries.iter().flat_map(|entry| entry.scenarios.iter().map(move |id| (entry, id))) {
            let listing = Listing { guest: entry.guest.as_deref(), file: "" };
            let mut namesakes = by_name.get(&id.full_name()).into_iter().flatten();
            let change = match namesakes.find(|&&at| matcher.matches(listing, &verdict.scenarios[at].holders)) {
                None => Change::Gone,
                Some(_) if listing.guest.is_some_and(|guest| verdict.disputed.has_scenario(guest, &id.full_name())) => {
                    Change::Disputed
                }
                Some(&position) => {
                    verdict.scenarios[position].is_due = true;
                    continue;
                }
            };
            let (id, guest) = (format!("scenario {}", id.full_name()), entry.guest.clone());
            dropped.push(Dropped { id, guest, kind: None, location: SourceLocation::default(), change });
        }
        dropped
    }
}

fn changed(old: &Assertion, new: &Assertion, guest: Option<&str>) -> Option<Dropped> {
    if old.kind != new.kind {
        return Some(Dropped::of(old, guest, Change::Kind(new.kind)));
    }
    let is_same = old.text().is_empty() || new.text().is_empty() || same_tokens(old.text(), new.text());
    let change = || Change::Text { old: old.text().to_owned(), new: new.text().to_owned() };
    (!is_same).then(|| Dropped::of(new, guest, change()))
}
