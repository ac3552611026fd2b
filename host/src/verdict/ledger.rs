//! Adds up what each run declared and hit. A live run and a reader of logs both keep one, so their verdicts cannot
//! differ.

use super::results::Failure;
use crate::catalog::ScenarioFailure;
use crate::catalog::too_many_properties;
use crate::catalog::{Assertion, CatalogError, Entry, GuestId, Run, ScenarioId, SourceLocation};
use crate::limits::PROPERTIES;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RunIndex(pub usize);

#[derive(Clone, Copy)]
pub(super) struct AccountIndex(usize);

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub(super) runs: Vec<RunAccount>,
    pub(super) accounts: Vec<Account>,
    pub(super) scenarios: IndexMap<(RunIndex, ScenarioId), ScenarioAccount>,
    /// A message has one kind everywhere, since other tools know a property by that alone.
    by_message: HashMap<String, Namesakes>,
    /// By the name of the guest.
    catalogs: HashMap<String, RunIndex>,
}

#[derive(Clone)]
struct Namesakes {
    first: AccountIndex,
    /// By run and text.
    all: HashMap<(RunIndex, String), AccountIndex>,
}

#[derive(Clone)]
pub(super) struct RunAccount {
    pub run: Run,
    /// A catalog asks for its properties to be met, but is no evidence that they exist.
    pub is_catalog: bool,
    pub expects: u64,
    /// In logs, how many runs that are described alike have ended.
    pub ends: u64,
}

/// One property in one run. Each pair of counts is `[true, false]`.
#[derive(Clone)]
pub(super) struct Account {
    pub run: RunIndex,
    pub assertion: Assertion,
    pub sites: IndexSet<SourceLocation>,
    /// Hits seen one by one.
    seen: [u64; 2],
    /// Totals given at the ends of runs, which include the hits seen.
    totals: [u64; 2],
    pub is_exact: bool,
    /// For a `==>` clause that a host has judged, whether its left side was ever true.
    pub premise: Option<bool>,
    /// How many of its run's `ends` had it.
    pub ends: u64,
    pub first_failure: Option<Failure>,
}

#[derive(Clone, Default)]
pub(super) struct ScenarioAccount {
    pub runs: u64,
    pub failure: Option<ScenarioFailure>,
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

    /// Returns whether the site is new.
    pub(super) fn add_site(&mut self, site: &SourceLocation) -> bool {
        !self.sites.contains(site) && self.sites.len() < PROPERTIES && self.sites.insert(site.clone())
    }

    pub(super) fn add_totals(&mut self, counts: [u64; 2], premise: Option<bool>) {
        self.premise = self.premise.max(premise);
        self.totals = [0, 1].map(|side| self.totals[side].saturating_add(counts[side]));
    }

    /// The conditions that the totals count but no hit has shown.
    pub(super) fn untold(&self) -> Vec<bool> {
        let is_untold = |&condition: &bool| self.totals[side(condition)] > 0 && self.seen[side(condition)] == 0;
        [true, false].into_iter().filter(is_untold).collect()
    }

    pub(super) fn counts(&self) -> [u64; 2] {
        [0, 1].map(|side| self.seen[side].max(self.totals[side]))
    }
}

impl Ledger {
    pub(super) fn begin(&mut self, run: Run) -> RunIndex {
        let index = RunIndex(self.runs.len());
        self.scenarios.extend(run.scenarios.iter().map(|id| ((index, id.clone()), ScenarioAccount::default())));
        self.runs.push(RunAccount { run, is_catalog: false, expects: 0, ends: 0 });
        index
    }

    pub(super) fn run(&self, index: RunIndex) -> &RunAccount {
        &self.runs[index.0]
    }

    pub(super) fn run_mut(&mut self, index: RunIndex) -> &mut RunAccount {
        &mut self.runs[index.0]
    }

    pub(super) fn account(&mut self, index: AccountIndex) -> &mut Account {
        &mut self.accounts[index.0]
    }

    /// The account of this site's property in a run, opened if need be.
    pub(super) fn open(&mut self, run: RunIndex, site: &Assertion) -> Result<AccountIndex, CatalogError> {
        let next = AccountIndex(self.accounts.len());
        if !self.by_message.contains_key(&site.message) {
            if self.by_message.len() >= PROPERTIES {
                return Err(too_many_properties());
            }
            self.by_message.insert(site.message.clone(), Namesakes { first: next, all: HashMap::new() });
        }
        let namesakes = self.by_message.get_mut(&site.message).expect("it has been inserted");
        if let Some(first) = self.accounts.get(namesakes.first.0).filter(|first| first.assertion.kind != site.kind) {
            return Err(CatalogError::two_kinds(&first.assertion, site));
        }
        let index = *namesakes.all.entry((run, site.text().to_owned())).or_insert(next);
        if index.0 == next.0 {
            self.accounts.push(Account {
                run,
                assertion: site.clone(),
                sites: IndexSet::new(),
                seen: [0; 2],
                totals: [0; 2],
                is_exact: site.clause.is_some(),
                premise: None,
                ends: 0,
                first_failure: None,
            });
        }
        Ok(index)
    }

    /// Returns whether the site is new to the run.
    pub(super) fn declare(&mut self, run: RunIndex, site: &Assertion) -> Result<bool, CatalogError> {
        let index = self.open(run, site)?;
        Ok(self.account(index).add_site(&site.location))
    }

    /// Adds what a catalog lists. Returns whether it is new.
    pub(super) fn list(&mut self, entry: &Entry) -> Result<bool, CatalogError> {
        let guest = entry.guest.clone().unwrap_or_default();
        let run = self.catalogs.get(&guest).copied().unwrap_or_else(|| {
            let run =
                self.begin(Run { guest: GuestId { name: guest.clone(), ..GuestId::default() }, ..Run::default() });
            self.run_mut(run).is_catalog = true;
            *self.catalogs.entry(guest).or_insert(run)
        });
        for id in &entry.scenarios {
            self.scenarios.entry((run, id.clone())).or_default();
        }
        entry.assertion.as_ref().map_or(Ok(false), |assertion| self.declare(run, assertion))
    }

    /// Adds a run that is only planned, so that its properties can be compared with a baseline.
    pub(crate) fn add_planned(&mut self, run: Run, sites: &[Assertion]) -> Result<(), CatalogError> {
        let run = self.begin(run);
        sites.iter().try_for_each(|site| self.declare(run, site).map(drop))
    }

    pub(super) fn scenario(&mut self, run: RunIndex, id: ScenarioId, failure: Option<ScenarioFailure>) {
        let account = self.scenarios.entry((run, id)).or_default();
        account.runs += 1;
        account.failure = account.failure.take().or(failure);
    }
}
