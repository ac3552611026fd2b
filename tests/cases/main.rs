//! Runs every `.case` file under this folder; `case.rs` describes the format.
//!
//! `BLESS=1` rewrites expected output that differs. It never rewrites an exit code.

mod case;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::{Arguments, Trial};
use snapbox::filter::NormalizeToExpected;
use snapbox::{Data, Redactions};
use walkdir::WalkDir;

use case::{Case, Outcome};

fn main() -> Result<ExitCode> {
    let folder = proviso_tests::root().join("tests/cases");
    let mut trials = Vec::new();
    for entry in WalkDir::new(&folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "case") {
            let name = path.strip_prefix(&folder)?.with_extension("").display().to_string();
            trials.push(Trial::test(name, move || check(&path).map_err(|error| format!("{error:#}").into())));
        }
    }
    ensure!(!trials.is_empty(), "no case under {}", folder.display());
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn check(path: &Path) -> Result<()> {
    let text = fs::read_to_string(path)?;
    let mut case = Case::parse(&text)?;
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().canonicalize()?;
    for (name, content) in &case.files {
        let file = folder.join(name);
        fs::create_dir_all(file.parent().context("a file has a folder")?)?;
        fs::write(file, content)?;
    }

    let bless = env::var_os("BLESS").is_some_and(|value| value == "1");
    let mut faults = String::new();
    for step in &mut case.steps {
        let actual = run(&step.command, &folder)?;
        let (command, expected) = (&step.command, &mut step.expected);
        if actual.exit != expected.exit {
            faults += &format!("$ {command}\nexpected exit {}, but got:\n{actual}\n", expected.exit);
            continue;
        }
        for (expected, actual) in [(&mut expected.stdout, actual.stdout), (&mut expected.stderr, actual.stderr)] {
            let pattern = Data::text(&*expected);
            let actual = NormalizeToExpected::new().redact_with(&Redactions::new()).normalize(actual.into(), &pattern);
            if bless {
                *expected = actual.render().context("the output is text")?;
            } else if actual != pattern {
                faults += &format!("$ {command}\n");
                snapbox::report::write_diff(&mut faults, &pattern, &actual, None, None, Default::default())?;
            }
        }
    }
    if bless && case.to_string() != text {
        fs::write(path, case.to_string())?;
    }
    if !faults.is_empty() {
        bail!(faults);
    }
    Ok(())
}

fn run(line: &str, folder: &Path) -> Result<Outcome> {
    let binary = proviso_tests::binary();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let search = binary.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
    let mut shell = Command::new("sh");
    proviso_tests::isolate(&mut shell);
    shell.args(["-c", line]).current_dir(folder).stdin(Stdio::null());
    let output = shell.env("PATH", env::join_paths(search)?).env("ROOT", proviso_tests::root()).output()?;

    let lines = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes)
            .replace(&*folder.to_string_lossy(), "$PWD")
            .replace(&*proviso_tests::root().to_string_lossy(), "$ROOT");
        if text.is_empty() || text.ends_with('\n') { text } else { text + "[no newline]\n" }
    };
    let exit = output.status.code().with_context(|| format!("`{line}` ended with {}", output.status))?;
    Ok(Outcome { stdout: lines(&output.stdout), stderr: lines(&output.stderr), exit })
}
