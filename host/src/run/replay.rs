//! Commands that a user can paste into a shell to see a failure again.

use crate::spec::Limits;
use crate::terminal::is_invisible;
use crate::units::{duration_text, size_text};
use std::fmt;
use std::path::Path;

#[derive(Clone)]
pub(crate) struct Command(Vec<String>);

impl Command {
    pub(crate) fn new(subcommand: &str) -> Command {
        Command(vec!["proviso".to_owned(), subcommand.to_owned()])
    }

    pub(crate) fn word(mut self, word: impl Into<String>) -> Command {
        self.0.push(word.into());
        self
    }

    pub(crate) fn path(self, path: &Path) -> Command {
        let path = path.to_string_lossy();
        self.word(if path.starts_with('-') { format!("./{path}") } else { path.into_owned() })
    }

    /// The flag once for each value.
    pub(crate) fn flags<V: ToString>(self, flag: &str, values: impl IntoIterator<Item = V>) -> Command {
        values.into_iter().map(|value| value.to_string()).fold(self, |command, value| {
            if value.starts_with('-') {
                command.word(format!("{flag}={value}"))
            } else {
                command.word(flag).word(value)
            }
        })
    }

    pub(crate) fn limits(self, limits: Limits) -> Command {
        self.flags("--timeout", limits.timeout.map(duration_text))
            .flags("--max-memory", limits.memory.map(size_text))
            .flags("--fuel", limits.fuel)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
    }
}

/// A control character can be neither shown nor pasted, so `printf` spells it, which every POSIX shell has.
fn quote(word: &str) -> String {
    if let Some(quoted) = shlex::try_quote(word).ok().filter(|_| !word.contains(is_invisible)) {
        return quoted.into_owned();
    }
    // A substitution would drop it.
    if word.ends_with('\n') {
        return format!("$'{}'", word.as_bytes().escape_ascii());
    }
    let escape = |byte: u8| match byte {
        b'\n' => r"\n".to_owned(),
        b' '..=b'~' if !br"'\".contains(&byte) => char::from(byte).to_string(),
        _ => format!(r"\0{byte:03o}"),
    };
    format!("\"$(printf %b '{}')\"", word.bytes().map(escape).collect::<String>())
}
