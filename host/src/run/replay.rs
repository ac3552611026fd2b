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
        let quote = quoting_of(std::env::var_os("SHELL").as_deref().map(Path::new));
        f.write_str(&self.0.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
    }
}

/// Windows sets no `SHELL`, unless a POSIX one is running there.
fn quoting_of(shell: Option<&Path>) -> fn(&str) -> String {
    match shell.and_then(Path::file_stem).and_then(|name| name.to_str()) {
        Some("fish") => quote_for_fish,
        Some("pwsh" | "powershell") => quote_for_powershell,
        None if cfg!(windows) => quote_for_powershell,
        _ => quote_for_posix,
    }
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c))
}

/// Its escapes count only outside quotes.
fn quote_for_fish(word: &str) -> String {
    let escape = |c: char| match c {
        '\'' | '\\' => format!("\\{c}"),
        _ if is_invisible(c) => format!("'\\U{:08x}'", u32::from(c)),
        _ => c.to_string(),
    };
    if is_plain(word) { word.to_owned() } else { format!("'{}'", word.chars().map(escape).collect::<String>()) }
}

/// It takes typographic quotes for plain ones.
fn quote_for_powershell(word: &str) -> String {
    let escape = |c: char| match c {
        '"' | '$' | '`' | '\u{201c}'..='\u{201e}' => format!("`{c}"),
        _ if is_invisible(c) => format!("$([char]::ConvertFromUtf32({}))", u32::from(c)),
        _ => c.to_string(),
    };
    if is_plain(word) { word.to_owned() } else { format!("\"{}\"", word.chars().map(escape).collect::<String>()) }
}

/// A control character can be neither shown nor pasted, so `printf` spells it, which every POSIX shell has.
fn quote_for_posix(word: &str) -> String {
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
