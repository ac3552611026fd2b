//! What a recorder and its forks share, and the order in which their entries reach the journal.

use super::journal::{Entry, Journal};
use super::scope::{Counter, Declared, Scope};
use crate::catalog::ledger::too_many_properties;
use crate::catalog::{Assertion, CatalogError};
use crate::limits::PROPERTIES;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// The recorder itself, or one of its forks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ScopeId {
    Root,
    Fork(u64),
}

#[derive(Default)]
pub(super) struct State {
    pub(super) journal: Journal,
    root: Scope,
    /// The first is open and writes through. A fork leaves once it and all before it are closed.
    forks: BTreeMap<u64, Fork>,
    forks_made: u64,
    /// In each scope, the sites at which an unwaived property has failed.
    pub(super) broken: HashMap<ScopeId, Vec<Arc<Assertion>>>,
    ended: bool,
}

struct Fork {
    /// `None` once closed.
    scope: Option<Scope>,
    held: Vec<Entry>,
}

impl State {
    pub(super) fn new(journal: Journal) -> Self {
        State { journal, ..Default::default() }
    }

    /// `None` for a closed fork.
    pub(super) fn scope(&mut self, id: ScopeId) -> Option<&mut Scope> {
        match id {
            ScopeId::Root => Some(&mut self.root),
            ScopeId::Fork(number) => self.forks.get_mut(&number)?.scope.as_mut(),
        }
    }

    pub(super) fn submit(&mut self, id: ScopeId, entry: Entry) {
        if self.scope(id).is_none() {
            return;
        }
        if let Entry::Hit { site, condition, .. } = &entry
            && site.kind.is_broken_by(*condition)
            && !self.journal.ledger.waivers.contains_key(&site.id)
        {
            self.broken.entry(id).or_default().push(site.clone());
        }
        match id {
            ScopeId::Fork(number) if self.forks.keys().next() != Some(&number) => {
                self.forks.entry(number).and_modify(|fork| fork.held.push(entry));
            }
            _ => self.journal.record(entry),
        }
    }

    /// A fork sees the root's declarations and its own, never another fork's, which would depend on timing.
    /// The journal finds the conflicts between forks.
    pub(super) fn declare(
        &mut self,
        id: ScopeId,
        site: &Assertion,
        is_clause: bool,
    ) -> Result<Arc<Counter>, CatalogError> {
        let find = |scope: &Scope| scope.declared.get(&site.message).map(|it| (it.counter.clone(), it.is_clause));
        let Some(own) = self.scope(id).map(|scope| find(scope)) else {
            return Ok(new_counter(Arc::new(site.clone())));
        };
        let known = own.clone().or_else(|| find(&self.root));
        let was_clause = known.as_ref().map(|(_, was_clause)| *was_clause);
        let first_site = known.map_or_else(|| Arc::new(site.clone()), |(counter, _)| counter.site.clone());
        if first_site.kind != site.kind {
            self.submit(id, Entry::Declared { site: Arc::new(site.clone()), is_clause });
            self.broken.entry(id).or_default().push(Arc::new(site.clone()));
            return Err(CatalogError::two_kinds(&first_site, site));
        }
        let is_news = was_clause.is_none_or(|was_clause| is_clause && !was_clause);
        let counter = match own {
            Some((counter, _)) if !is_news => return Ok(counter),
            Some((counter, _)) => counter,
            None => new_counter(first_site.clone()),
        };
        // Before any refusal, so that a property that was refused is still in the verdict, as never hit.
        if is_news {
            self.submit(id, Entry::Declared { site: first_site, is_clause });
        }
        if let Some(scope) = self.scope(id) {
            if scope.declared.len() >= PROPERTIES {
                return Err(too_many_properties());
            }
            let is_clause = is_clause || was_clause == Some(true);
            scope.declared.insert(site.message.clone(), Declared { counter: counter.clone(), is_clause });
            let place = &site.location;
            scope.keep(site.message.len() + place.file.len() + place.class.len() + place.function.len())?;
        }
        Ok(counter)
    }

    pub(super) fn is_clause(&mut self, id: ScopeId, message: &str) -> bool {
        [id, ScopeId::Root]
            .into_iter()
            .any(|id| self.scope(id).and_then(|scope| scope.declared.get(message)).is_some_and(|it| it.is_clause))
    }

    pub(super) fn fork(&mut self) -> ScopeId {
        self.forks_made += 1;
        self.forks.insert(self.forks_made, Fork { scope: Some(Scope::default()), held: Vec::new() });
        ScopeId::Fork(self.forks_made)
    }

    pub(super) fn discard(&mut self, id: ScopeId) {
        if let ScopeId::Fork(number) = id {
            self.forks.remove(&number);
            self.broken.remove(&id);
        }
    }

    pub(super) fn close(&mut self, id: ScopeId) {
        let ScopeId::Fork(number) = id else { return };
        let Some(fork) = self.forks.get_mut(&number) else { return };
        fork.held.extend(fork.scope.take().iter().flat_map(Scope::totals));
        while let Some(mut first) = self.forks.first_entry() {
            for entry in std::mem::take(&mut first.get_mut().held) {
                self.journal.record(entry);
            }
            if first.get().scope.is_some() {
                break;
            }
            first.remove();
        }
    }

    /// The journal as it would be if every fork closed now.
    pub(super) fn draft(&self) -> Journal {
        let mut draft = self.journal.draft();
        for fork in self.forks.values() {
            let totals = fork.scope.iter().flat_map(Scope::totals);
            fork.held.iter().cloned().chain(totals).for_each(|entry| draft.record(entry));
        }
        self.root.totals().into_iter().for_each(|entry| draft.record(entry));
        draft
    }

    pub(super) fn end(&mut self) {
        while let Some(&number) = self.forks.keys().next() {
            self.close(ScopeId::Fork(number));
        }
        if !std::mem::replace(&mut self.ended, true) {
            let whole = self.draft();
            self.journal.end(&whole.ledger);
        }
    }
}

fn new_counter(site: Arc<Assertion>) -> Arc<Counter> {
    Arc::new(Counter { site, counts: Default::default() })
}
