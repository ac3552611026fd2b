//! What became of each mutant, and what that says of the spec.

use super::Mutant;
use crate::diagnostic::counted;

pub(crate) enum Fate {
    /// By a property or by a step, which this names.
    Caught(String),
    /// By a trap or a limit that no contract speaks of.
    Trapped(String),
    Hung,
    /// With a call that it changes, if a scenario makes one.
    Survived(Option<String>),
    Unreached,
}

pub(crate) struct Score {
    pub mutants: Vec<(Mutant, Fate)>,
    /// The ids of the clauses that caught nothing.
    pub idle_clauses: Vec<String>,
}

impl Fate {
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Fate::Caught(_) => "caught",
            Fate::Trapped(_) => "trapped",
            Fate::Hung => "hung",
            Fate::Survived(_) => "survived",
            Fate::Unreached => "never reached",
        }
    }

    pub(crate) fn detail(&self) -> Option<&str> {
        match self {
            Fate::Caught(detail) | Fate::Trapped(detail) | Fate::Survived(Some(detail)) => Some(detail),
            _ => None,
        }
    }
}

impl Score {
    fn count(&self, word: &str) -> usize {
        self.mutants.iter().filter(|(_, fate)| fate.word() == word).count()
    }

    /// Those that trapped or hung count on neither side. `None` if there is no other.
    pub(crate) fn percent(&self) -> Option<f64> {
        let all = self.count("caught") + self.count("survived") + self.count("never reached");
        (all > 0).then(|| 100.0 * self.count("caught") as f64 / all as f64)
    }

    /// Rounded down, so that a score which misses a minimum does not look as if it met it.
    pub(crate) fn percent_text(&self) -> String {
        self.percent().map_or("none".to_owned(), |percent| format!("{:.1}%", (percent * 10.0).floor() / 10.0))
    }

    pub(crate) fn totals(&self) -> String {
        let counts = ["caught", "survived", "never reached", "trapped", "hung"]
            .map(|word| format!("{} {word}", self.count(word)));
        format!("{}: {}", counted(self.mutants.len(), "mutant"), counts.join(", "))
    }
}
