//! Runs `proviso fuzz` on a spec in a scratch folder.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    guest: PathBuf,
    spec: String,
}

#[derive(Debug, PartialEq)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn guest(name: &str) -> PathBuf {
    proviso_tests::root().join("tests/fuzz/guests").join(name)
}

impl Project {
    pub fn new(guest: &Path, spec: &str) -> Project {
        let project = Project { folder: tempfile::tempdir().unwrap(), guest: guest.to_owned(), spec: spec.to_owned() };
        fs::write(project.path("s.toml"), spec).unwrap();
        project
    }

    /// A spec and the guest of its name, beside it.
    pub fn beside(spec: &Path) -> Project {
        Project::new(&spec.with_extension("wat"), &fs::read_to_string(spec).unwrap())
    }

    pub fn of_text(guest: &str, spec: &str) -> Project {
        let project = Project::new(Path::new("g.wat"), spec);
        fs::write(project.path("g.wat"), guest).unwrap();
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, subcommand: &str, flags: &str) -> std::process::Command {
        let mut command = proviso_tests::proviso();
        command.current_dir(self.folder.path()).args([subcommand, "s.toml", "--guest"]).arg(&self.guest);
        command.args(shlex::split(flags).unwrap());
        command
    }

    pub fn run(&self, subcommand: &str, flags: &str) -> Run {
        let output = self.command(subcommand, flags).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// The JSON report of a search that finds nothing, and what it said.
    pub fn holds(&self, flags: &str) -> (Value, String) {
        let run = self.run("fuzz", &format!("--format json {flags}"));
        assert_eq!(run.code, 0, "{}\n{}", self.spec, run.stderr);
        (serde_json::from_str(&run.stdout).unwrap(), run.stderr)
    }

    /// The steps of the first scenario that is printed. Pasted into the spec, it must give the same error.
    pub fn finds(&self, flags: &str, error: &str) -> String {
        let (found, pasted, steps) = self.paste(flags, "");
        assert!(found.contains(error), "{found}");
        assert_eq!(pasted, found, "for:\n{steps}");
        steps
    }

    /// The first error of the search, that of its pasted scenario, and the steps. Both commands get `limits`.
    pub fn paste(&self, flags: &str, limits: &str) -> (String, String, String) {
        let run = self.run("fuzz", &format!("{flags} {limits}"));
        assert_eq!(run.code, 1, "{}", run.stderr);
        let printed = run.stdout.split("\n\n").next().unwrap();
        let table: toml::Table = printed.parse().unwrap_or_else(|error| panic!("{error}\n{}", run.stderr));
        let [name, steps] = ["name", "steps"].map(|key| table["scenario"][0][key].as_str().unwrap());
        let seed = printed.split_once("# Run it with ").map_or("", |(_, rest)| rest.split('.').next().unwrap());

        fs::write(self.path("s.toml"), format!("{}\n{printed}\n", self.spec)).unwrap();
        let pasted = self.run("test", &format!("--scenario {} {seed} {limits}", shlex::try_quote(name).unwrap()));
        fs::write(self.path("s.toml"), &self.spec).unwrap();
        assert_eq!(pasted.code, 1, "{printed}\n{}", pasted.stderr);
        (run.first_error(), pasted.first_error(), steps.trim_end().to_owned())
    }
}

impl Run {
    pub fn first_error(&self) -> String {
        self.stderr.lines().find(|line| line.starts_with("error: ")).unwrap_or_default().to_owned()
    }
}

pub fn property<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut properties = report["properties"].as_array().unwrap().iter();
    properties.find(|property| property["id"] == id).unwrap_or_else(|| panic!("no {id} in {report:#}"))
}
