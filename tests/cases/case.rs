//! The format of a case: a transcript, then the files that it needs.
//!
//! ```text
//! # What the case shows.
//! $ proviso run guest.wat --invoke 'f(1)'
//! what it writes to stdout
//! [stderr]
//! what it writes to stderr
//! [exit 0]
//!
//! --- guest.wat
//! (module ...)
//! ```
//!
//! Each command is one line, run by `sh` in a fresh folder that all the commands of the case share. `$ROOT` is the
//! checkout. In expected output, `[..]` stands for any text within a line, and `...` for any lines.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};

pub struct Case {
    pub steps: Vec<Step>,
    /// The name and the content of each.
    pub files: Vec<(String, String)>,
    /// Comments and blank lines after the last step.
    trailer: String,
}

pub struct Step {
    /// Comments and blank lines before the command.
    preamble: String,
    pub command: String,
    pub expected: Outcome,
}

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    pub exit: i32,
}

impl Case {
    pub fn parse(text: &str) -> Result<Case> {
        let mut case = Case { steps: Vec::new(), files: Vec::new(), trailer: String::new() };
        let mut lines = text.split_inclusive('\n');
        while let Some(line) = lines.next() {
            if let Some(name) = line.strip_prefix("--- ") {
                case.files.push((name.trim().to_owned(), String::new()));
            } else if let Some((_, content)) = case.files.last_mut() {
                content.push_str(line);
            } else if let Some(command) = line.strip_prefix("$ ") {
                let command = command.trim().to_owned();
                let expected = Outcome::parse(&mut lines).with_context(|| format!("after `$ {command}`"))?;
                case.steps.push(Step { preamble: std::mem::take(&mut case.trailer), command, expected });
            } else {
                ensure!(line.starts_with('#') || line.trim().is_empty(), "not a command, comment or file: {line}");
                case.trailer.push_str(line);
            }
        }
        ensure!(!case.steps.is_empty(), "the case has no command");
        Ok(case)
    }
}

impl Outcome {
    fn parse<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Result<Outcome> {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let mut stream = &mut stdout;
        for line in lines.take_while(|line| !line.starts_with("$ ")) {
            if let Some(code) = line.trim_end().strip_prefix("[exit ").and_then(|rest| rest.strip_suffix(']')) {
                return Ok(Outcome { stdout, stderr, exit: code.parse()? });
            } else if line == "[stderr]\n" {
                stream = &mut stderr;
            } else {
                stream.push_str(line);
            }
        }
        bail!("the line `[exit N]` is missing")
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Step { preamble, command, expected } in &self.steps {
            write!(f, "{preamble}$ {command}\n{expected}")?;
        }
        f.write_str(&self.trailer)?;
        self.files.iter().try_for_each(|(name, content)| write!(f, "--- {name}\n{content}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "[stderr]\n{}", self.stderr)?;
        }
        writeln!(f, "[exit {}]", self.exit)
    }
}
