//! A scratch folder to run the binary in, and what came of a run.

use serde_json::Value;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Folder(tempfile::TempDir);

#[derive(Debug, PartialEq)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Folder {
    fn default() -> Self {
        Folder(tempfile::tempdir().unwrap())
    }
}

impl Folder {
    pub fn new() -> Self {
        Folder::default()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = crate::proviso();
        command.current_dir(&self.0).args(shlex::split(arguments).unwrap());
        command
    }

    /// A line for `sh`, in which `proviso` is the binary under test and `$ROOT` the checkout.
    pub fn shell(&self, line: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let search = crate::binary().parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&inherited));
        let mut shell = Command::new("sh");
        crate::isolate(&mut shell);
        shell.args(["-c", line]).current_dir(&self.0).stdin(Stdio::null());
        shell.env("PATH", std::env::join_paths(search).unwrap()).env("ROOT", crate::root());
        shell
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap_or_else(|| panic!("{command:?} ended with {}", output.status)),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no `{text}` in: {}", self.stdout);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in: {}", self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no `{text}` in: {self:#?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The property with this id in the JSON report that was printed.
    #[track_caller]
    pub fn property(&self, id: &str) -> Value {
        let found = self.json()["properties"].as_array().unwrap().iter().find(|it| it["id"] == id).cloned();
        found.unwrap_or_else(|| panic!("no `{id}` in: {}", self.stdout))
    }

    /// The ids of the catalog that was printed.
    pub fn ids(&self) -> Vec<String> {
        let lines = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter_map(|line| line["antithesis_assert"]["id"].as_str().map(str::to_owned)).collect()
    }
}
