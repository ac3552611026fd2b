//! One verdict from any number of logs, in memory that does not grow with their length.

use super::ledger::Ledger;
use super::line::{End, Line};
use super::lines::{for_each_line, open};
use super::{Assertion, CatalogError, DeadRun, SourceLocation, Verdict};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

#[derive(Default)]
pub(crate) struct LogReader {
    ledger: Ledger,
    /// Where each run that has not ended began.
    running: HashMap<String, SourceLocation>,
    dead_runs: Vec<DeadRun>,
    /// The ids that failed in a run that did not waive them. Another run's waiver does not help those.
    unwaived: HashSet<String>,
}

impl LogReader {
    /// Adds properties that the logs may never mention.
    pub(crate) fn declare(&mut self, catalog: &[Assertion]) -> Result<(), CatalogError> {
        catalog.iter().try_for_each(|assertion| self.ledger.declare(assertion).map(drop))
    }

    /// Adds a log. Any line that is not understood is an error, since it may have been a failure.
    pub(crate) fn read(&mut self, path: &Path) -> Result<(), CatalogError> {
        self.read_from(path, open(path)?)
    }

    /// `path` only names it.
    pub(crate) fn read_from(&mut self, path: &Path, content: impl std::io::Read) -> Result<(), CatalogError> {
        let place = |line: u64| SourceLocation {
            file: path.display().to_string(),
            begin_line: line.try_into().unwrap_or(0),
            ..Default::default()
        };
        let mut is_empty = true;
        // The lines of our headers that no start has followed. Processes that share a log interleave.
        let mut headers = Vec::new();
        // Of this log's runs that have not ended. A hit does not say whose it is.
        let mut waivers = HashMap::<String, BTreeMap<String, String>>::new();
        for_each_line(path, content, |number, line| {
            is_empty = false;
            match line? {
                Line::Declaration(site) => drop(self.ledger.declare(&site)?),
                Line::Hit { site, condition, details } => {
                    self.ledger.declare(&site)?.hit(&site, condition, details.as_ref());
                    let is_waived = || waivers.is_empty() || waivers.values().any(|own| own.contains_key(&site.id));
                    if site.kind.is_broken_by(condition) && !is_waived() {
                        self.unwaived.insert(site.id);
                    }
                }
                Line::Header => headers.push(number),
                Line::Start(start) => {
                    headers.pop();
                    self.ledger.waivers.extend(start.waivers.clone());
                    let run = run_name(start.run);
                    waivers.insert(run.clone(), start.waivers);
                    let namesake = self.running.insert(run.clone(), place(number));
                    self.dead_runs.extend(namesake.map(|location| DeadRun { run: Some(run), location }));
                }
                Line::Scenario(scenario) => {
                    let failure = (!scenario.passed).then(|| scenario.reason.as_deref().unwrap_or("no reason given"));
                    self.ledger.scenario(&scenario.name, failure, scenario.replay.as_deref());
                }
                Line::End(end) => {
                    waivers.remove(&run_name(end.run.clone()));
                    self.end(end)?;
                }
                Line::GuidanceDeclaration(_) | Line::Other => {}
            }
            Ok(())
        })?;
        let unnamed = headers.into_iter().chain(is_empty.then_some(0));
        self.dead_runs.extend(unnamed.map(|line| DeadRun { run: None, location: place(line) }));
        Ok(())
    }

    fn end(&mut self, end: End) -> Result<(), CatalogError> {
        let run = run_name(end.run);
        if self.running.remove(&run).is_none() {
            return Err(CatalogError::new(format_args!("run {run} ends but never started, so lines are missing")));
        }
        for (id, counts) in end.counts {
            let undeclared = || CatalogError::new(format_args!("`{id}` has counts but was never declared"));
            let account = self.ledger.find(&id).ok_or_else(undeclared)?;
            account.is_clause = true;
            account.add_totals(counts);
        }
        self.ledger.expects = self.ledger.expects.saturating_add(end.expects);
        Ok(())
    }

    pub(crate) fn into_verdict(mut self) -> Verdict {
        self.ledger.waivers.retain(|id, _| !self.unwaived.contains(id));
        let mut dead_runs = self.dead_runs;
        dead_runs.extend(self.running.into_iter().map(|(run, location)| DeadRun { run: Some(run), location }));
        dead_runs.sort_by_cached_key(|dead| (dead.location.file.clone(), dead.location.begin_line));
        let mut verdict = Verdict { dead_runs, ..self.ledger.into_verdict() };
        if !verdict.dead_runs.is_empty() {
            verdict.properties.iter_mut().for_each(|property| property.exact = false);
        }
        verdict
    }
}

fn run_name(run: Value) -> String {
    run.as_str().map_or_else(|| run.to_string(), str::to_owned)
}
