//! Runs `proviso fuzz` on a spec in a scratch folder.

use proviso_tests::{Folder, Ran};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Project {
    folder: Folder,
    guest: PathBuf,
    spec: String,
}

pub fn guest(name: &str) -> PathBuf {
    proviso_tests::root().join("tests/fuzz/guests").join(name)
}

impl Project {
    pub fn new(guest: &Path, spec: &str) -> Project {
        let project = Project { folder: Folder::new(), guest: guest.to_owned(), spec: spec.to_owned() };
        project.folder.write("s.toml", spec);
        project
    }

    /// A spec and the guest of its name, beside it.
    pub fn beside(spec: &Path) -> Project {
        Project::new(&spec.with_extension("wat"), &fs::read_to_string(spec).unwrap())
    }

    pub fn of_text(guest: &str, spec: &str) -> Project {
        let project = Project::new(Path::new("g.wat"), spec);
        project.folder.write("g.wat", guest);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path(name)
    }

    pub fn command(&self, subcommand: &str, flags: &str) -> std::process::Command {
        let mut command = self.folder.command(&format!("{subcommand} s.toml {flags} --guest"));
        command.arg(&self.guest);
        command
    }

    pub fn run(&self, subcommand: &str, flags: &str) -> Ran {
        Ran::of(&mut self.command(subcommand, flags))
    }

    /// The JSON report of a search that finds nothing, and what it said.
    pub fn holds(&self, flags: &str) -> (Value, String) {
        let run = self.run("fuzz", &format!("--format json {flags}"));
        assert_eq!(run.code, 0, "{}\n{}", self.spec, run.stderr);
        (run.json(), run.stderr)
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
        let run = self.run("fuzz", &format!("{flags} {limits}")).exits(1);
        let printed = run.stdout.split("\n\n").next().unwrap();
        let table: toml::Table = printed.parse().unwrap_or_else(|error| panic!("{error}\n{}", run.stderr));
        let [name, steps] = ["name", "steps"].map(|key| table["scenario"][0][key].as_str().unwrap());
        let seed = printed.split_once("# Run it with ").map_or("", |(_, rest)| rest.split('.').next().unwrap());

        self.folder.write("s.toml", format!("{}\n{printed}\n", self.spec));
        let pasted = self.run("test", &format!("--scenario {} {seed} {limits}", shlex::try_quote(name).unwrap()));
        self.folder.write("s.toml", &self.spec);
        assert_eq!(pasted.code, 1, "{printed}\n{}", pasted.stderr);
        (first_error(&run), first_error(&pasted), steps.trim_end().to_owned())
    }
}

fn first_error(ran: &Ran) -> String {
    ran.stderr.lines().find(|line| line.starts_with("error: ")).unwrap_or_default().to_owned()
}

pub fn property<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut properties = report["properties"].as_array().unwrap().iter();
    properties.find(|property| property["id"] == id).unwrap_or_else(|| panic!("no {id} in {report:#}"))
}
