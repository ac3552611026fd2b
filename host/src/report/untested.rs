//! What a run did not check. None of it fails the gate.

use super::Report;

impl Report {
    /// Each kind of which there is any, with the names. They are not escaped yet.
    pub(super) fn untested(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let verdict = &self.verdict;
        let exports = verdict.bare_exports.iter().map(|export| match verdict.guests.len() {
            0 | 1 => export.name.clone(),
            _ => format!("{} (in {})", export.name, export.guest),
        });
        let idle = verdict.properties.iter().filter(|property| property.is_idle);
        let clauses = idle.map(|property| self.subject(&property.assertion.id, property.holders.guest()));
        [("exports with no contract", exports.collect::<Vec<_>>()), ("left of `==>` never true", clauses.collect())]
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
    }
}
