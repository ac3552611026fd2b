//! Adds up declarations and hits. A live run and a reader of logs both keep one, so their verdicts cannot differ.

use super::verdict::{Failure, PropertyResult, ScenarioResult, Verdict};
use super::{Assertion, CatalogError};
use crate::limits::PROPERTIES;
use indexmap::IndexMap;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub(super) struct Ledger {
    /// By message.
    accounts: IndexMap<String, Account>,
    scenarios: IndexMap<String, ScenarioResult>,
    pub(super) waivers: BTreeMap<String, String>,
    pub(super) expects: u64,
}

/// One property. Each pair of counts is `[true, false]`.
#[derive(Clone)]
pub(super) struct Account {
    assertion: Assertion,
    /// Hits seen one by one.
    seen: [u64; 2],
    /// Totals given at the ends of runs, which include the hits seen.
    totals: [u64; 2],
    pub(super) is_clause: bool,
    first_failure: Option<Failure>,
}

/// Where a pair of counts keeps `condition`.
pub(super) fn side(condition: bool) -> usize {
    usize::from(!condition)
}

impl Account {
    /// Returns whether this is the first hit with its condition.
    pub(super) fn hit(&mut self, site: &Assertion, condition: bool, details: Option<&Value>) -> bool {
        if self.first_failure.is_none() && self.assertion.kind.is_broken_by(condition) {
            self.first_failure = Some(Failure { location: site.location.clone(), details: details.cloned() });
        }
        self.seen[side(condition)] += 1;
        self.seen[side(condition)] == 1
    }

    pub(super) fn add_totals(&mut self, counts: [u64; 2]) {
        self.totals = [0, 1].map(|side| self.totals[side].saturating_add(counts[side]));
    }

    /// The conditions that the totals count but no hit has shown.
    pub(super) fn untold(&self) -> Vec<bool> {
        let is_untold = |&condition: &bool| self.totals[side(condition)] > 0 && self.seen[side(condition)] == 0;
        [true, false].into_iter().filter(is_untold).collect()
    }

    fn counts(&self) -> [u64; 2] {
        [0, 1].map(|side| self.seen[side].max(self.totals[side]))
    }
}

impl Ledger {
    pub(super) fn find(&mut self, message: &str) -> Option<&mut Account> {
        self.accounts.get_mut(message)
    }

    /// The account of this site's property, opened if need be.
    pub(super) fn declare(&mut self, site: &Assertion) -> Result<&mut Account, CatalogError> {
        let index = match self.accounts.get_index_of(&site.message) {
            Some(index) => index,
            None if self.accounts.len() >= PROPERTIES => return Err(too_many_properties()),
            None => {
                let assertion = site.clone();
                let account =
                    Account { assertion, seen: [0; 2], totals: [0; 2], is_clause: false, first_failure: None };
                self.accounts.insert_full(site.message.clone(), account).0
            }
        };
        let account = &mut self.accounts[index];
        if account.assertion.kind != site.kind {
            return Err(CatalogError::two_kinds(&account.assertion, site));
        }
        Ok(account)
    }

    pub(super) fn scenario(&mut self, name: &str, failure: Option<&str>, replay: Option<&str>) {
        let new = || ScenarioResult { name: name.to_owned(), ..Default::default() };
        let scenario = self.scenarios.entry(name.to_owned()).or_insert_with(new);
        scenario.runs += 1;
        if scenario.failure.is_none() && failure.is_some() {
            scenario.failure = failure.map(str::to_owned);
            scenario.replay = replay.map(str::to_owned);
        }
    }

    pub(super) fn clause_counts(&self) -> impl Iterator<Item = (&str, [u64; 2])> {
        let clauses = self.accounts.values().filter(|account| account.is_clause);
        clauses.map(|account| (account.assertion.id.as_str(), account.counts()))
    }

    pub(super) fn into_verdict(self) -> Verdict {
        let result = |account: Account| {
            let [trues, falses] = account.counts();
            let waiver = self.waivers.get(&account.assertion.id).cloned();
            let Account { assertion, is_clause, first_failure, .. } = account;
            PropertyResult { assertion, trues, falses, exact: is_clause, first_failure, waiver }
        };
        let mut properties: Vec<_> = self.accounts.into_values().map(result).collect();
        properties.sort_by(|a, b| a.assertion.catalog_order(&b.assertion));
        let scenarios = self.scenarios.into_values().collect();
        Verdict { properties, scenarios, expects: self.expects, ..Default::default() }
    }
}

pub(crate) fn too_many_properties() -> CatalogError {
    CatalogError::limit(format_args!("there are more properties than the limit of {PROPERTIES}"))
}
