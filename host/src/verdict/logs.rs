//! One verdict from any number of logs, in memory that does not grow with their length.

use super::ledger::{AccountIndex, Ledger, RunIndex};
use super::{DeadRun, Verdict};
use crate::catalog::line::{End, Line, Start};
use crate::catalog::lines::{for_each_line, open};
use crate::catalog::{Assertion, CatalogError, Entry, GuestId, Run, SourceLocation};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

#[derive(Default)]
pub(crate) struct LogReader {
    ledger: Ledger,
    /// Runs that are described alike share their accounts.
    known_runs: HashMap<Run, RunIndex>,
    /// By id.
    running: HashMap<String, OpenRun>,
    dead_runs: Vec<DeadRun>,
}

struct OpenRun {
    start: SourceLocation,
    /// `None` for a run of version 1, whose lines do not name it.
    index: Option<RunIndex>,
    /// By message.
    accounts: HashMap<String, AccountIndex>,
}

/// The lines of one log that name no run: another SDK's, and ours of version 1. They count as one program's.
#[derive(Default)]
struct Anonymous {
    log: String,
    /// The waivers of each run of version 1 that has not ended.
    waivers: HashMap<String, BTreeMap<String, String>>,
    /// Whose such a line is now.
    current: Option<RunIndex>,
    all: Vec<RunIndex>,
    accounts: HashMap<String, AccountIndex>,
    /// Without a sign that a program ran, its declarations are a catalog.
    has_run: bool,
}

impl LogReader {
    /// Adds properties and scenarios that the logs may never mention.
    pub(crate) fn list(&mut self, catalog: &[Entry]) -> Result<(), CatalogError> {
        catalog.iter().try_for_each(|entry| self.ledger.list(entry).map(drop))
    }

    /// Adds a log. Any line that is not understood is an error, since it may have been a failure.
    pub(crate) fn read(&mut self, path: &Path) -> Result<(), CatalogError> {
        self.read_from(path, open(path)?)
    }

    /// `path` only names it.
    pub(crate) fn read_from(&mut self, path: &Path, content: impl std::io::Read) -> Result<(), CatalogError> {
        let mut anonymous = Anonymous { log: path.display().to_string(), ..Anonymous::default() };
        let place = |line: u64| SourceLocation {
            file: path.display().to_string(),
            begin_line: line.try_into().unwrap_or(0),
            ..Default::default()
        };
        let (mut is_empty, mut has_owner) = (true, false);
        // The lines of our headers that no start has followed, by run. Processes that share a log interleave.
        let mut headers = HashMap::<Option<String>, Vec<u64>>::new();
        for_each_line(path, content, |number, line| {
            let line = line?;
            is_empty = false;
            has_owner |= !matches!(line, Line::Other | Line::ForeignHeader | Line::GuidanceDeclaration(_));
            match line {
                Line::Declaration(entry) => self.declare(entry, &mut anonymous)?,
                Line::Hit { run, site, condition, details } => {
                    anonymous.has_run |= run.is_none();
                    let account = self.account_of(run.as_deref(), &site, &mut anonymous)?;
                    self.ledger.account(account).hit(&site, condition, details.as_ref());
                }
                Line::ForeignHeader => anonymous.has_run = true,
                Line::Header(run) => headers.entry(run).or_default().push(number),
                Line::Start(start) => {
                    take_header(&mut headers, Some(start.id.clone()).filter(|_| start.version > 1));
                    self.start(start, place(number), &mut anonymous);
                }
                Line::Scenario { run, id, failure } => {
                    let index = self.running.get(&run).and_then(|open| open.index);
                    let index = index.unwrap_or_else(|| self.owner(&mut anonymous));
                    self.ledger.scenario(index, id, failure);
                }
                Line::End(end) => self.end(end, &mut anonymous)?,
                Line::Refused { run, reason } => {
                    take_header(&mut headers, Some(run.clone()));
                    self.running.retain(|id, _| !id.starts_with(&run));
                    self.dead_runs.push(DeadRun { run: Some(run), location: place(number), refusal: Some(reason) });
                }
                Line::GuidanceDeclaration(_) | Line::Other => {}
            }
            Ok(())
        })?;
        anonymous.all.iter().for_each(|&run| self.ledger.run_mut(run).is_catalog = !anonymous.has_run);
        if !has_owner && !is_empty {
            self.owner(&mut anonymous);
        }
        let unnamed = headers.into_values().flatten().chain(is_empty.then_some(0));
        self.dead_runs.extend(unnamed.map(|line| DeadRun { run: None, location: place(line), refusal: None }));
        Ok(())
    }

    fn index_of(&mut self, run: Run) -> RunIndex {
        *self.known_runs.entry(run).or_insert_with_key(|run| self.ledger.begin(run.clone()))
    }

    /// A line of runs that overlap could be any one's, so it has only the waivers that all of them have.
    fn owner(&mut self, anonymous: &mut Anonymous) -> RunIndex {
        *anonymous.current.get_or_insert_with(|| {
            let mut waivers = anonymous.waivers.values().next().cloned().unwrap_or_default();
            waivers.retain(|id, _| anonymous.waivers.values().all(|own| own.contains_key(id)));
            let guest = GuestId { key: anonymous.log.clone(), ..GuestId::default() };
            let count = self.ledger.runs.len();
            let index = self.index_of(Run { guest, waivers, ..Run::default() });
            anonymous.all.extend((index.0 == count).then_some(index));
            index
        })
    }

    fn declare(&mut self, entry: Entry, anonymous: &mut Anonymous) -> Result<(), CatalogError> {
        let Some(site) = entry.assertion.as_ref().filter(|_| entry.guest.is_none() && !entry.is_listed) else {
            return self.ledger.list(&entry).map(drop);
        };
        let account = self.account_of(entry.run.as_deref(), site, anonymous)?;
        self.ledger.account(account).add_site(&site.location);
        Ok(())
    }

    fn account_of(
        &mut self,
        run: Option<&str>,
        site: &Assertion,
        anonymous: &mut Anonymous,
    ) -> Result<AccountIndex, CatalogError> {
        let Some(run) = run else {
            let owner = self.owner(anonymous);
            let account = self.ledger.open(owner, site)?;
            self.ledger.account(account).add_site(&site.location);
            anonymous.accounts.insert(site.message.clone(), account);
            return Ok(account);
        };
        let Some(OpenRun { index: Some(index), accounts, .. }) = self.running.get_mut(run) else {
            return Err(CatalogError::new(format_args!("run {run} is not running here, so lines are missing")));
        };
        // A hit does not repeat the text of its clause.
        match accounts.get(&site.message) {
            Some(&account) if self.ledger.account(account).assertion.kind == site.kind => Ok(account),
            _ => {
                let account = self.ledger.open(*index, site)?;
                accounts.insert(site.message.clone(), account);
                Ok(account)
            }
        }
    }

    fn start(&mut self, Start { id, version, run }: Start, start: SourceLocation, anonymous: &mut Anonymous) {
        let index = if version > 1 {
            Some(self.index_of(run))
        } else {
            anonymous.waivers.insert(id.clone(), run.waivers);
            (anonymous.current, anonymous.has_run) = (None, true);
            None
        };
        if let Some(namesake) = self.running.insert(id.clone(), OpenRun { start, index, accounts: HashMap::new() }) {
            self.dead_runs.push(DeadRun { run: Some(id), location: namesake.start, refusal: None });
        }
    }

    fn end(
        &mut self,
        End { id, counts, premises, expects }: End,
        anonymous: &mut Anonymous,
    ) -> Result<(), CatalogError> {
        let Some(open) = self.running.remove(&id) else {
            return Err(CatalogError::new(format_args!("run {id} ends but never started, so lines are missing")));
        };
        let index = open.index.unwrap_or_else(|| self.owner(anonymous));
        let accounts = if open.index.is_some() { &open.accounts } else { &anonymous.accounts };
        for (id, counts) in counts {
            let undeclared = || CatalogError::new(format_args!("`{id}` has counts but was never declared"));
            let account = self.ledger.account(*accounts.get(&id).ok_or_else(undeclared)?);
            account.is_exact = true;
            account.add_totals(counts, premises.get(&id).copied());
        }
        for &account in open.accounts.values() {
            self.ledger.account(account).ends += 1;
        }
        let run = self.ledger.run_mut(index);
        run.ends += u64::from(open.index.is_some());
        run.expects = run.expects.saturating_add(expects);
        if anonymous.waivers.remove(&id).is_some() {
            anonymous.current = None;
        }
        Ok(())
    }

    pub(crate) fn into_verdict(self) -> Verdict {
        let mut dead_runs = self.dead_runs;
        let died = |(run, open): (String, OpenRun)| DeadRun { run: Some(run), location: open.start, refusal: None };
        dead_runs.extend(self.running.into_iter().map(died));
        dead_runs.sort_by_cached_key(|dead| (dead.location.file.clone(), dead.location.begin_line));
        let mut verdict = Verdict { dead_runs, ..self.ledger.verdict() };
        if !verdict.dead_runs.is_empty() {
            verdict.properties.iter_mut().for_each(|property| property.exact = false);
        }
        verdict
    }
}

fn take_header(headers: &mut HashMap<Option<String>, Vec<u64>>, run: Option<String>) {
    if headers.get_mut(&run).is_some_and(|lines| lines.pop().is_some() && lines.is_empty()) {
        headers.remove(&run);
    }
}
