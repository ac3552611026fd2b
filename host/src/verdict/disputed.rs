//! Finds what some runs of a guest have and others lack, as when a log of an earlier build lies among the new ones.
//! Nothing says which build is under test, so neither can vouch for the other.

use super::ledger::{Ledger, RunIndex};
use std::collections::{HashMap, HashSet};

/// Each is the name of a guest, and an id or a scenario's full name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Disputed {
    properties: HashSet<(String, String)>,
    scenarios: HashSet<(String, String)>,
}

impl Disputed {
    /// `guests` has the guest of each run.
    pub(super) fn of(ledger: &Ledger, guests: &[usize]) -> Disputed {
        // Every run of a guest has its assertions. Only those under the same specs have its clauses and scenarios.
        let peers = |run: RunIndex, is_of_spec: bool| (guests[run.0], is_of_spec.then(|| &ledger.run(run).run.specs));
        let mut ends = HashMap::<_, u64>::new();
        for (index, account) in ledger.runs.iter().enumerate() {
            for is_of_spec in [false, true] {
                *ends.entry(peers(RunIndex(index), is_of_spec)).or_default() += account.ends;
            }
        }
        let disputed = |claims: &mut dyn Iterator<Item = (RunIndex, bool, String, u64)>| {
            let mut counts = HashMap::<_, (u64, HashSet<&String>)>::new();
            for (run, is_of_spec, id, count) in claims {
                let (total, names) = counts.entry((peers(run, is_of_spec), id)).or_default();
                *total += count;
                names.insert(&ledger.run(run).run.guest.name);
            }
            counts.retain(|(peers, _), (total, _)| *total < ends[peers]);
            let named = counts.iter().flat_map(|((_, id), (_, names))| names.iter().map(move |&name| (name, id)));
            named.map(|(name, id)| (name.clone(), id.clone())).collect()
        };
        let accounts = ledger.accounts.iter().filter(|account| account.ends > 0);
        let mut properties =
            accounts.map(|it| (it.run, it.assertion.clause.is_some(), it.assertion.id.clone(), it.ends));
        let mut scenarios =
            ledger.scenarios.keys().map(|(run, id)| (*run, true, id.full_name(), ledger.run(*run).ends));
        Disputed { properties: disputed(&mut properties), scenarios: disputed(&mut scenarios) }
    }

    pub(super) fn has_property(&self, guest: &str, id: &str) -> bool {
        self.properties.contains(&(guest.to_owned(), id.to_owned()))
    }

    pub(super) fn has_scenario(&self, guest: &str, name: &str) -> bool {
        self.scenarios.contains(&(guest.to_owned(), name.to_owned()))
    }
}
