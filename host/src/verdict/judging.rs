//! Turns a ledger into a verdict.

use super::disputed::Disputed;
use super::identity;
use super::ledger::{Account, Ledger, RunAccount};
use super::matching::{Listing, Matcher};
use super::results::{BareExport, Holders, Outcome, PropertyResult, ScenarioResult, Verdict};
use crate::catalog::AssertionKind;
use crate::catalog::run::file_name;
use indexmap::{IndexMap, IndexSet};
use std::collections::HashSet;

impl Ledger {
    pub(crate) fn verdict(&self) -> Verdict {
        let guests = identity::guests(self);
        let mut groups = IndexMap::<usize, Vec<&Account>>::new();
        for (account, group) in self.accounts.iter().zip(identity::properties(self, &guests)) {
            groups.entry(group).or_default().push(account);
        }
        let mut properties: Vec<_> = groups.values().map(|accounts| self.property(accounts)).collect();
        let checked = groups.values().zip(&properties).filter(|(_, property)| property.was_checked());
        let failed = self.scenarios.iter().filter(|(_, scenario)| scenario.failure.is_some());
        let telling = checked.flat_map(|(accounts, _)| accounts).map(|account| account.run.0);
        let unchecked = self.unchecked(&guests, &telling.chain(failed.map(|((run, _), _)| run.0)).collect());

        let names_of = |is_catalog: bool| -> IndexSet<String> {
            let runs = self.runs.iter().filter(|account| account.is_catalog == is_catalog);
            runs.map(|account| account.run.guest.name.clone()).filter(|name| !name.is_empty()).collect()
        };
        let (ran, listed) = (names_of(false), names_of(true));
        let mut scenarios = self.scenario_results(&guests);
        drop_listed_properties(&mut properties, &Matcher { ran: &ran, listed: &listed });
        drop_listed_scenarios(&mut scenarios, &Matcher { ran: &ran, listed: &listed });
        properties.sort_by(|a, b| {
            a.assertion.catalog_order(&b.assertion).then_with(|| a.holders.guest().cmp(&b.holders.guest()))
        });
        let expects = self.runs.iter().fold(0, |sum: u64, account| sum.saturating_add(account.expects));
        let disputed = Disputed::of(self, &guests);
        let bare_exports = self.bare_exports(&guests);
        Verdict { properties, scenarios, guests: ran, unchecked, bare_exports, disputed, expects, ..Verdict::default() }
    }

    fn property(&self, accounts: &[&Account]) -> PropertyResult {
        // The lines of a guest that is known say the most.
        let known = accounts.iter().find(|account| self.run(account.run).run.guest.is_known());
        let assertion = known.unwrap_or(&accounts[0]).assertion.clone();
        let waiver_of = |account: &Account| self.run(account.run).run.waivers.get(&account.assertion.id);
        let unwaived: Vec<_> = accounts.iter().copied().filter(|account| waiver_of(account).is_none()).collect();
        let total = |accounts: &[&Account], side: usize| {
            accounts.iter().fold(0, |sum: u64, account| sum.saturating_add(account.counts()[side]))
        };
        let (trues, falses) = (total(accounts, 0), total(accounts, 1));
        // A run that does not waive it may be helped by any true hit, and answers for its own false ones.
        let unwaived_outcome = outcome(assertion.kind, trues, total(&unwaived, 1));
        let fails = !unwaived.is_empty() && unwaived_outcome != Outcome::Passed;
        let witnesses = if fails { &unwaived } else { accounts };
        let waived_by: IndexSet<_> = (accounts.iter())
            .filter_map(|account| Some((self.run(account.run).run.specs.clone(), waiver_of(account)?.clone())))
            .collect();
        let sites = accounts.iter().flat_map(|account| &account.sites);
        PropertyResult {
            holders: Holders {
                guests: witnesses.iter().chain(accounts).map(|it| self.run(it.run).run.guest.name.clone()).collect(),
                files: sites.map(|site| file_name(&site.file).to_owned()).collect(),
                is_in_build: !self.run(accounts[0].run).is_catalog,
            },
            outcome: if fails { unwaived_outcome } else { outcome(assertion.kind, trues, falses) },
            trues,
            falses,
            exact: accounts.iter().any(|account| account.is_exact),
            is_idle: trues > 0
                && falses == 0
                && accounts.iter().all(|it| it.counts()[0] == 0 || it.premise == Some(false)),
            first_failure: witnesses.iter().find_map(|account| account.first_failure.clone()),
            waiver: waived_by.first().filter(|_| !fails).map(|(_, reason)| reason.clone()),
            waived_by: waived_by.into_iter().collect(),
            assertion,
        }
    }

    /// Each spec must check something by itself, or one that does would cover for one that does not. `telling` are
    /// the runs that have a checked property or a failed scenario.
    fn unchecked(&self, guests: &[usize], telling: &HashSet<usize>) -> Vec<String> {
        let mut subjects = IndexMap::<_, (bool, &RunAccount)>::new();
        for (index, account) in self.runs.iter().enumerate().filter(|(_, account)| !account.is_catalog) {
            // Cargo makes a binary of every target, whether or not it has tests.
            let guest = Some(guests[index]).filter(|_| !account.run.guest.is_test_binary());
            let (is_checked, _) = subjects.entry((guest, &account.run.specs)).or_insert((false, account));
            *is_checked |= account.expects > 0 || telling.contains(&index);
        }
        let name = |RunAccount { run, .. }: &RunAccount| match (run.specs.join(", "), run.guest.name.as_str()) {
            (specs, "") if specs.is_empty() => run.guest.key.clone(),
            (specs, "") => specs,
            (specs, guest) if specs.is_empty() => guest.to_owned(),
            (specs, guest) => format!("{specs} on {guest}"),
        };
        subjects.into_values().filter(|(is_checked, _)| !is_checked).map(|(_, account)| name(account)).collect()
    }

    fn bare_exports(&self, guests: &[usize]) -> Vec<BareExport> {
        let mut by_guest = IndexMap::<usize, (&str, Vec<&String>)>::new();
        for (RunAccount { run, .. }, guest) in self.runs.iter().zip(guests).filter(|(it, _)| !it.is_catalog) {
            if run.guest.is_known() && !run.guest.is_test_binary() {
                let own: IndexSet<_> = run.exports_without_contract.iter().collect();
                let first = || (run.guest.name.as_str(), own.iter().copied().collect());
                by_guest.entry(*guest).or_insert_with(first).1.retain(|name| own.contains(name));
            }
        }
        let mut bare = Vec::new();
        for (guest, names) in by_guest.into_values() {
            bare.extend(names.into_iter().map(|name| BareExport { guest: guest.to_owned(), name: name.clone() }));
        }
        // The order of the logs must not show.
        bare.sort_by(|a, b| a.guest.cmp(&b.guest));
        bare
    }

    fn scenario_results(&self, guests: &[usize]) -> Vec<ScenarioResult> {
        let specs: HashSet<_> = self.runs.iter().filter(|it| it.run.scenarios_due).map(|it| &it.run.specs).collect();
        let mut results = IndexMap::<_, ScenarioResult>::new();
        for ((index, id), account) in &self.scenarios {
            let RunAccount { run, is_catalog, .. } = self.run(*index);
            let guest = Some(guests[index.0]).filter(|_| run.guest.is_known());
            let result = results.entry((guest, id)).or_insert_with(|| ScenarioResult {
                id: id.clone(),
                name: if specs.len() > 1 || *is_catalog { id.full_name() } else { id.name.clone() },
                ..ScenarioResult::default()
            });
            result.holders.guests.insert(run.guest.name.clone());
            result.holders.is_in_build |= !is_catalog;
            result.is_due |= run.scenarios_due || *is_catalog;
            result.runs += account.runs;
            result.failure = result.failure.take().or_else(|| account.failure.clone());
        }
        results.into_values().collect()
    }
}

fn outcome(kind: AssertionKind, trues: u64, falses: u64) -> Outcome {
    match kind {
        _ if falses > 0 && kind.is_broken_by(false) => Outcome::Failed,
        _ if !kind.must_hit() || trues > 0 => Outcome::Passed,
        _ if falses > 0 => Outcome::NeverTrue,
        _ => Outcome::NeverHit,
    }
}

/// What a catalog lists stays only where no run has it.
fn drop_listed_properties(properties: &mut Vec<PropertyResult>, matcher: &Matcher) {
    let mut built = IndexMap::<String, Vec<Holders>>::new();
    for property in properties.iter().filter(|property| property.holders.is_in_build) {
        built.entry(property.assertion.message.clone()).or_default().push(property.holders.clone());
    }
    properties.retain(|PropertyResult { assertion, holders, .. }| {
        let is_found = |found: &Holders| {
            holders.files.iter().any(|file| matcher.matches(Listing { guest: holders.guest(), file }, found))
        };
        holders.is_in_build || !built.get(&assertion.message).is_some_and(|found| found.iter().any(is_found))
    });
}

fn drop_listed_scenarios(scenarios: &mut Vec<ScenarioResult>, matcher: &Matcher) {
    let (mut built, listed): (Vec<_>, Vec<_>) = scenarios.drain(..).partition(|it| it.holders.is_in_build);
    let mut positions = IndexMap::<String, Vec<usize>>::new();
    for (position, scenario) in built.iter().enumerate() {
        positions.entry(scenario.id.full_name()).or_default().push(position);
    }
    for scenario in listed {
        let listing = Listing { guest: scenario.holders.guest(), file: "" };
        let mut namesakes = positions.get(&scenario.id.full_name()).into_iter().flatten();
        match namesakes.find(|&&position| matcher.matches(listing, &built[position].holders)) {
            Some(&position) => built[position].is_due = true,
            None => built.push(scenario),
        }
    }
    *scenarios = built;
}
