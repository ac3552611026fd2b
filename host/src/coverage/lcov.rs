//! LCOV's tracefile, as `geninfo(1)` describes it.

use super::{Coverage, FileCoverage};
use crate::terminal::printable;
use std::collections::HashSet;

pub(crate) const START: &str = "TN:\n";

pub(crate) fn render(coverage: &Coverage) -> String {
    let mut out = START.to_owned();
    for (path, file) in &coverage.files {
        out += &format!("SF:{}\n", printable(path));
        out += &functions(file);
        out += &branches(file);
        out.extend(file.lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")));
        out += &totals("L", file.lines.values());
        out += "end_of_record\n";
    }
    out
}

/// How many were found, and how many were hit.
fn totals<'a>(kind: &str, counts: impl Iterator<Item = &'a u64> + Clone) -> String {
    format!("{kind}F:{}\n{kind}H:{}\n", counts.clone().count(), counts.filter(|count| **count > 0).count())
}

fn functions(file: &FileCoverage) -> String {
    let (mut places, mut calls, mut taken) = (String::new(), String::new(), HashSet::new());
    for ((line, name), count) in &file.functions {
        // Readers end a name at a comma, and know a function by its name alone.
        let mut name = printable(name).replace(',', ";");
        while !taken.insert(name.clone()) {
            name += &format!(" (line {line})");
        }
        places += &format!("FN:{line},{name}\n");
        calls += &format!("FNDA:{count},{name}\n");
    }
    places + &calls + &totals("FN", file.functions.values())
}

fn branches(file: &FileCoverage) -> String {
    let mut out = String::new();
    for ((line, position), ways) in &file.branches {
        let was_reached = ways.iter().any(|count| *count > 0);
        for (way, count) in ways.iter().enumerate() {
            let taken = if was_reached { count.to_string() } else { "-".to_owned() };
            out += &format!("BRDA:{line},{position},{way},{taken}\n");
        }
    }
    out + &totals("BR", file.branches.values().flatten())
}
