//! The properties of a plan: their ids, their places, and their waivers.

use super::Property;
use crate::catalog::{Assertion, AssertionKind, ClauseText, SourceLocation};
use crate::diagnostic::{Diagnostic, Diagnostics, Place};
use crate::expr::check::SpecNames;
use crate::expr::tree::{Node, Op};
use crate::ids::PropertyId;
use crate::spec::Document;
use index_vec::IndexVec;
use indexmap::IndexSet;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Properties {
    pub all: IndexVec<PropertyId, Property>,
}

impl Properties {
    pub(super) fn add(
        &mut self,
        spec: &Document,
        label: Option<&str>,
        key: &str,
        kind: AssertionKind,
        place: &Place,
        text: ClauseText,
    ) -> PropertyId {
        let (line, column) = place.line_and_column();
        let (file, line, column) = match spec.is_embedded {
            // A guest's path is no part of what it carries.
            true => place_in_guest_source(place).unwrap_or(("proviso.spec".to_owned(), line, column)),
            false => (place.source.name.clone(), line, column),
        };
        let location = SourceLocation {
            file,
            function: spec.id(label.unwrap_or("invariant")),
            class: spec.name.clone().unwrap_or_default(),
            begin_line: line as u32,
            begin_column: column as u32,
        };
        let id = spec.id(&label.map_or(key.to_owned(), |label| format!("{label}: {key}")));
        self.all.push(Property {
            assertion: Assertion { clause: Some(text), ..Assertion::new(id, kind, location) },
            place: place.clone(),
            is_listed: !spec.is_bundled,
            is_waived: false,
            waived_places: Vec::new(),
        })
    }

    pub(super) fn violable_ids(&self, assertions: &[Assertion]) -> Arc<[String]> {
        let woven = assertions.iter().filter(|assertion| assertion.clause.is_some());
        let violable = self
            .all
            .iter()
            .map(|property| &property.assertion)
            .chain(woven)
            .filter(|a| a.kind != AssertionKind::Sometimes);
        violable.map(|assertion| assertion.id.clone()).collect()
    }

    /// Functions of one name share their ids. Two clauses must not, unless they say the same.
    pub(super) fn unify(&mut self, errors: &mut Diagnostics) {
        let mut by_id = HashMap::<String, Vec<PropertyId>>::new();
        for (index, property) in self.all.iter_enumerated() {
            by_id.entry(property.assertion.id.clone()).or_default().push(index);
        }
        for (id, namesakes) in by_id.into_iter().filter(|(_, namesakes)| namesakes.len() > 1) {
            let Property { assertion: mut first, place, .. } = self.all[namesakes[0]].clone();
            let is_vacuous = namesakes.iter().all(|&index| self.all[index].assertion.is_vacuous());
            first.clause.iter_mut().for_each(|clause| clause.is_vacuous = is_vacuous);
            for index in namesakes {
                let other = &mut self.all[index];
                let is_alike = other.assertion.text() == first.text() && other.assertion.kind == first.kind;
                if !is_alike && !Arc::ptr_eq(&other.place.source, &place.source) {
                    let error =
                        Diagnostic::at(&place, format!("`{id}` is also the id of the clause at {}", other.place));
                    errors.push(error.help("give the spec a `name` of its own"));
                }
                other.assertion.clause.clone_from(&first.clause);
            }
        }
    }

    /// If an assertion had a clause's id, the guest could meet the clause by itself.
    pub(super) fn check_kinds(&self, assertions: &[Assertion], errors: &mut Diagnostics) {
        let asserted: HashMap<_, _> = assertions.iter().map(|assertion| (&assertion.id, &assertion.location)).collect();
        for Assertion { id, location, .. } in self.all.iter().map(|property| &property.assertion) {
            if let Some(other) = asserted.get(id) {
                errors.push(Diagnostic::new(format!(
                    "`{id}` is both the id of the clause at {}:{} and the message of the assertion at {}:{}",
                    location.file, location.begin_line, other.file, other.begin_line
                )));
            }
        }
    }

    pub(super) fn waive(
        &mut self,
        documents: &[&Document],
        assertions: &[Assertion],
        errors: &mut Diagnostics,
    ) -> BTreeMap<String, String> {
        let ids: IndexSet<_> = self.all.iter().map(|property| property.assertion.id.clone()).collect();
        let known: IndexSet<_> = ids.iter().chain(assertions.iter().map(|it| &it.id)).map(String::as_str).collect();
        let mut waivers = BTreeMap::new();
        for document in documents {
            for (id, reason) in &document.waivers {
                if reason.value.trim().is_empty() {
                    errors.push(Diagnostic::at(&reason.place, "a waiver needs a reason"));
                }
                let spellings = [document.id(&id.value), id.value.clone()];
                let whole = spellings.iter().find(|id| known.contains(id.as_str())).cloned();
                match whole.or_else(|| spellings.into_iter().find(|id| self.add_waived_place(id, &ids))) {
                    Some(id) => _ = waivers.insert(id, reason.value.clone()),
                    None => {
                        let prefix = document.id("");
                        let valid = known.iter().map(|known| known.strip_prefix(&prefix).unwrap_or(known));
                        errors.push(
                            Diagnostic::at(&id.place, format!("no property has the id `{}`", id.value))
                                .suggest(&id.value, valid),
                        );
                    }
                }
            }
        }
        for property in &mut self.all {
            property.is_waived = waivers.contains_key(&property.assertion.id);
        }
        waivers
    }

    /// Makes a property of `ID at PLACE`, if `written` is that.
    fn add_waived_place(&mut self, written: &str, ids: &IndexSet<String>) -> bool {
        let mut splits = written.rmatch_indices(" at ").map(|(at, word)| (&written[..at], &written[at + word.len()..]));
        let Some((id, place)) = splits.find(|(id, _)| ids.contains(*id)) else { return false };
        let namesakes: Vec<_> = self.all.indices().filter(|&index| self.all[index].assertion.id == id).collect();
        let whole = self.all[namesakes[0]].clone();
        let assertion =
            Assertion::new(written.to_owned(), AssertionKind::AlwaysOrUnreachable, whole.assertion.location.clone());
        let assertion = Assertion { clause: whole.assertion.clause.clone(), ..assertion };
        let part = self.all.push(Property { assertion, waived_places: Vec::new(), ..whole });
        namesakes.into_iter().for_each(|index| self.all[index].waived_places.push((place.to_owned(), part)));
        true
    }
}

/// What is written, followed by each predicate that it uses, since a change in one of those changes its meaning.
pub(super) fn full_text<'n>(mut text: String, nodes: impl Iterator<Item = &'n Node>, names: &SpecNames) -> String {
    let used: IndexSet<_> =
        nodes.filter_map(|node| if let Op::Predicate(name) = &node.op { Some(&**name) } else { None }).collect();
    for predicate in used.into_iter().filter_map(|name| names.predicates.get(name)) {
        text += "; ";
        text += &predicate.text;
    }
    text
}

/// The SDK ends each line that it embeds with `# FILE:LINE:COLUMN`, its place in the guest's source.
fn place_in_guest_source(place: &Place) -> Option<(String, usize, usize)> {
    let (_, comment) = place.source.text[place.range.end..].lines().next()?.rsplit_once("# ")?;
    let mut parts = comment.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((parts.next()?.to_owned(), line, column))
}
