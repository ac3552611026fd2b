//! Which runs are of one guest, and which of their accounts are of one property.

use super::ledger::{Account, Ledger};
use crate::catalog::run::file_name;
use crate::catalog::{GuestId, SourceLocation};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// Items in groups, each known by its earliest member.
struct Groups(Vec<usize>);

impl Groups {
    fn new(items: usize) -> Groups {
        Groups((0..items).collect())
    }

    fn of(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.of(a), self.of(b));
        self.0[a.max(b)] = a.min(b);
    }

    /// Joins the items that have equal keys.
    fn join_by<K: Eq + Hash>(&mut self, keyed: impl Iterator<Item = (usize, K)>) {
        let mut first = HashMap::new();
        for (item, key) in keyed {
            self.join(*first.entry(key).or_insert(item), item);
        }
    }

    fn into_list(mut self) -> Vec<usize> {
        (0..self.0.len()).map(|item| self.of(item)).collect()
    }
}

/// For each run, the earliest run of the same guest.
pub(super) fn guests(ledger: &Ledger) -> Vec<usize> {
    let ids = || ledger.runs.iter().map(|account| &account.run.guest).enumerate();
    let hashed = || ids().filter(|(_, guest)| !guest.digest.is_empty());
    let mut groups = Groups::new(ledger.runs.len());
    groups.join_by(ids().filter(|(_, guest)| !guest.key.is_empty()).map(|(run, guest)| (run, &guest.key)));
    groups.join_by(hashed().map(|(run, guest)| (run, (file_name(&guest.name), &guest.digest))));
    // An embedder may have given the bytes of a file, and not its name.
    let named: HashMap<_, _> =
        hashed().filter(|(_, guest)| !guest.name.is_empty()).map(|(run, guest)| (&guest.digest, run)).collect();
    for (run, guest) in hashed().filter(|(_, guest)| guest.name.is_empty()) {
        groups.join(run, named.get(&guest.digest).copied().unwrap_or(run));
    }
    groups.into_list()
}

/// SDKs differ in what they call the function, so that is left out.
fn site_key<'a>(account: &'a Account, site: &'a SourceLocation) -> impl Eq + Hash + use<'a> {
    (&account.assertion.message, &site.file, &site.class, site.begin_line, site.begin_column)
}

/// Whether another guest that has this site has the same code there. A path alone, such as `main.c`, does not show
/// that, nor does a clause's, since one spec can be put on any guest.
fn is_linked_code(guest: &GuestId, account: &Account, site: &SourceLocation) -> bool {
    let names_its_crate = !site.class.is_empty() && account.assertion.clause.is_none();
    !site.file.is_empty() && (names_its_crate || guest.is_test_binary())
}

/// For each account, the earliest account of the same property. Those of catalogs stay alone.
pub(super) fn properties(ledger: &Ledger, guests: &[usize]) -> Vec<usize> {
    let accounts = || ledger.accounts.iter().enumerate().filter(|(_, account)| !ledger.run(account.run).is_catalog);
    let guest = |account: &Account| &ledger.run(account.run).run.guest;
    let sites = |is_known: bool| {
        let owned = accounts().filter(move |(_, account)| guest(account).is_known() == is_known);
        owned.flat_map(|(index, account)| account.sites.iter().map(move |site| (index, account, site)))
    };
    let mut groups = Groups::new(ledger.accounts.len());
    groups
        .join_by(accounts().map(|(index, it)| (index, (guests[it.run.0], &it.assertion.message, it.assertion.text()))));
    let linked = sites(true).filter(|(_, account, site)| is_linked_code(guest(account), account, site));
    groups.join_by(linked.map(|(index, account, site)| (index, (site_key(account, site), account.assertion.text()))));
    groups.join_by(sites(false).map(|(index, account, site)| (index, site_key(account, site))));

    // Lines that name no guest count for the one that has their site. If several do, they count for none.
    let mut holders = HashMap::<_, HashSet<usize>>::new();
    for (index, account, site) in sites(true).filter(|(_, _, site)| !site.file.is_empty()) {
        holders.entry(site_key(account, site)).or_default().insert(groups.of(index));
    }
    let mut candidates = HashMap::<usize, HashSet<usize>>::new();
    for (index, account, site) in sites(false) {
        let known = holders.get(&site_key(account, site)).into_iter().flatten();
        candidates.entry(groups.of(index)).or_default().extend(known.take(2));
    }
    for (unknown, known) in candidates.into_iter().filter(|(_, known)| known.len() == 1) {
        known.into_iter().for_each(|known| groups.join(unknown, known));
    }
    groups.into_list()
}
