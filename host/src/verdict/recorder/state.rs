//! What a recorder's runs and forks share, and the order in which what happens in them reaches the journal.

use super::journal::{Journal, Occurrence};
use super::scope::{Counter, HitCounts};
use crate::catalog::{Assertion, CatalogError, Run, too_many_properties};
use crate::limits::PROPERTIES;
use crate::verdict::ledger::RunIndex;
use indexmap::IndexMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A run, or one of its forks.
#[derive(Clone, Copy)]
pub(super) struct ScopeId {
    run: RunIndex,
    pub fork: Option<u64>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) journal: Journal,
    roots: IndexMap<RunIndex, HitCounts>,
    /// The first is open and writes through. A fork leaves once it and all before it are closed.
    forks: BTreeMap<u64, Fork>,
    forks_made: u64,
    ended: bool,
}

struct Fork {
    run: RunIndex,
    /// `None` once closed.
    scope: Option<HitCounts>,
    held: Vec<Occurrence>,
    /// It does not write through, even when it is the first.
    is_held: bool,
}

impl State {
    pub(super) fn new(journal: Journal) -> Self {
        State { journal, ..Default::default() }
    }

    pub(super) fn begin(&mut self, run: Run) -> ScopeId {
        let run = self.journal.begin(run);
        self.roots.insert(run, HitCounts::default());
        ScopeId { run, fork: None }
    }

    /// `None` for a closed fork.
    pub(super) fn scope(&mut self, id: ScopeId) -> Option<&mut HitCounts> {
        match id.fork {
            None => self.roots.get_mut(&id.run),
            Some(number) => self.forks.get_mut(&number)?.scope.as_mut(),
        }
    }

    pub(super) fn submit(&mut self, id: ScopeId, occurrence: Occurrence) {
        let waivers = &self.journal.ledger.run(id.run).run.waivers;
        let broken = match &occurrence {
            Occurrence::Hit { site, condition, .. } if site.kind.is_broken_by(*condition) => {
                Some(site.clone()).filter(|site| !waivers.contains_key(&site.id))
            }
            _ => None,
        };
        let Some(scope) = self.scope(id) else { return };
        scope.broken.extend(broken);
        match id.fork {
            Some(number)
                if self.forks.first_key_value().is_none_or(|(&first, fork)| first != number || fork.is_held) =>
            {
                self.forks.entry(number).and_modify(|fork| fork.held.push(occurrence));
            }
            _ => self.journal.record(id.run, occurrence),
        }
    }

    /// A fork sees its run's declarations and its own, never another fork's, which would depend on timing.
    /// The journal finds the conflicts between forks.
    pub(super) fn declare(&mut self, id: ScopeId, site: &Assertion) -> Result<Arc<Counter>, CatalogError> {
        let Some(own) = self.scope(id).map(|scope| scope.declared.get(&site.message).cloned()) else {
            return Ok(new_counter(Arc::new(site.clone())));
        };
        let known = own.as_ref().or(self.roots[&id.run].declared.get(&site.message)).map(|it| it.site.clone());
        if let Some(first) = &known {
            if first.clause.is_some() != site.clause.is_some() {
                let cause = format_args!("`{}` is the id of a clause, which a guest cannot hit", site.message);
                return Err(CatalogError::new(cause));
            }
            if first.kind != site.kind {
                self.submit(id, Occurrence::Declared(Arc::new(site.clone())));
                return Err(CatalogError::two_kinds(first, site));
            }
        }
        if let Some(counter) = own {
            return Ok(counter);
        }
        // Before any refusal, so that a property that was refused is still in the verdict, as never hit.
        let counter = new_counter(known.unwrap_or_else(|| {
            let site = Arc::new(site.clone());
            self.submit(id, Occurrence::Declared(site.clone()));
            site
        }));
        if let Some(scope) = self.scope(id) {
            if scope.declared.len() >= PROPERTIES {
                return Err(too_many_properties());
            }
            scope.declared.insert(site.message.clone(), counter.clone());
            let place = &site.location;
            scope.keep(site.message.len() + place.file.len() + place.class.len() + place.function.len())?;
        }
        Ok(counter)
    }

    pub(super) fn fork(&mut self, ScopeId { run, .. }: ScopeId) -> ScopeId {
        self.forks_made += 1;
        self.forks
            .insert(self.forks_made, Fork { run, scope: Some(HitCounts::default()), held: Vec::new(), is_held: false });
        ScopeId { run, fork: Some(self.forks_made) }
    }

    pub(super) fn restart(&mut self, id: ScopeId, is_held: bool) {
        if let Some(fork) = id.fork.and_then(|number| self.forks.get_mut(&number)) {
            *fork = Fork { run: id.run, scope: Some(HitCounts::default()), held: Vec::new(), is_held };
        }
    }

    pub(super) fn discard(&mut self, id: ScopeId) {
        id.fork.and_then(|number| self.forks.remove(&number));
    }

    pub(super) fn close(&mut self, id: ScopeId) {
        let Some(fork) = id.fork.and_then(|number| self.forks.get_mut(&number)) else { return };
        fork.is_held = false;
        fork.held.extend(fork.scope.take().iter().flat_map(HitCounts::totals));
        while let Some(mut first) = self.forks.first_entry().filter(|first| !first.get().is_held) {
            for occurrence in std::mem::take(&mut first.get_mut().held) {
                self.journal.record(first.get().run, occurrence);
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
            let totals = fork.scope.iter().flat_map(HitCounts::totals);
            fork.held.iter().cloned().chain(totals).for_each(|occurrence| draft.record(fork.run, occurrence));
        }
        for (run, root) in &self.roots {
            root.totals().into_iter().for_each(|occurrence| draft.record(*run, occurrence));
        }
        draft
    }

    pub(super) fn end(&mut self) {
        while let Some((&number, &Fork { run, .. })) = self.forks.first_key_value() {
            self.close(ScopeId { run, fork: Some(number) });
        }
        if !std::mem::replace(&mut self.ended, true) {
            // A header with no start would read as a run that died.
            if !self.journal.has_runs() {
                self.begin(Run::default());
            }
            let whole = self.draft();
            self.journal.end(&whole.ledger);
        }
    }
}

fn new_counter(site: Arc<Assertion>) -> Arc<Counter> {
    Arc::new(Counter { site, counts: Default::default(), premises: Default::default() })
}
