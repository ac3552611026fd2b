//! Runs every `.case` file under this folder; `case.rs` describes the format.
//!
//! Each runs a second time with `--interpret`, and must give the same output. `BLESS=1` rewrites expected output that differs. It never rewrites an exit code.

mod case;

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::Trial;
use proviso_tests::Folder;
use snapbox::filter::NormalizeToExpected;
use snapbox::{Data, Redactions};
use walkdir::WalkDir;

use case::{Case, Outcome};

pub(crate) fn trials() -> Result<Vec<Trial>> {
    let folder = proviso_tests::root().join("tests/cases");
    let mut trials = Vec::new();
    for entry in WalkDir::new(&folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "case") {
            let name = path.strip_prefix(&folder)?.with_extension("").display().to_string();
            for interprets in [false, true].into_iter().filter(|&interprets| !(interprets && is_blessing())) {
                let (name, path) =
                    (format!("cases/{name}{}", if interprets { " interpreted" } else { "" }), path.clone());
                trials.push(Trial::test(name, move || {
                    check(&path, interprets).map_err(|error| format!("{error:#}").into())
                }));
            }
        }
    }
    ensure!(!trials.is_empty(), "no case under {}", folder.display());
    Ok(trials)
}

fn is_blessing() -> bool {
    env::var_os("BLESS").is_some_and(|value| value == "1")
}

fn check(path: &Path, interprets: bool) -> Result<()> {
    let text = fs::read_to_string(path)?;
    let mut case = Case::parse(&text)?;
    let folder = Folder::new();
    case.files.iter().for_each(|(name, content)| _ = folder.write(name, content));

    let bless = is_blessing();
    let mut faults = String::new();
    for step in &mut case.steps {
        let judging = ["run", "test", "fuzz"].into_iter().filter(|_| interprets);
        let line = judging.fold(step.command.clone(), |line, name| {
            line.replace(&format!("proviso {name} "), &format!("proviso {name} --interpret "))
        });
        let actual = run(&line, &folder)?;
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

fn run(line: &str, folder: &Folder) -> Result<Outcome> {
    let output = folder.shell(line).output()?;
    let folder = folder.path("").canonicalize()?;
    let lines = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes)
            .replace(&*folder.to_string_lossy(), "$PWD")
            .replace(&*proviso_tests::root().to_string_lossy(), "$ROOT");
        if text.is_empty() || text.ends_with('\n') { text } else { text + "[no newline]\n" }
    };
    let exit = output.status.code().with_context(|| format!("`{line}` ended with {}", output.status))?;
    Ok(Outcome { stdout: lines(&output.stdout), stderr: lines(&output.stderr), exit })
}
