//! The manual is true: its transcripts run, its specs are read, its links lead somewhere, and its workflows lint.
//!
//! A fenced block that is marked `file=NAME` is saved as that file, one marked `append=NAME` is added to it, and a
//! diff marked `patch=NAME` is applied to it. A `console` block is run beside those and a copy of `specs/`, or for a
//! page of [`start`], beside nothing else. `BLESS=1` rewrites output that differs.

mod action;
mod start;

use proviso_tests::corpus::npm_package;
use proviso_tests::{Folder, Ran, root, tool};
use snapbox::filter::NormalizeToExpected;
use snapbox::{Data, Redactions};
use std::path::{Path, PathBuf};
use std::process::Command;

const FENCE: &str = "\n```";

fn pages() -> Vec<(PathBuf, String)> {
    let docs = walkdir::WalkDir::new(root().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let top = ["README.md", "CHANGELOG.md"].map(|name| root().join(name));
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(top);
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each fenced block's info string and content.
fn blocks(page: &str) -> impl Iterator<Item = (&str, String)> {
    let fenced = page.split(FENCE).skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap()).map(|(info, content)| (info, format!("{content}\n")))
}

/// The transcript with the output that its commands give, where that differs from what it shows.
fn replay(shell: impl Fn(&str) -> Command, transcript: &str) -> String {
    let (mut replayed, mut status) = (String::new(), 0);
    for entry in format!("\n{}", transcript.trim_end()).split("\n$ ").skip(1) {
        let (command, shown) = entry.split_once('\n').unwrap_or((entry, ""));
        let ran = Ran::of(&mut shell(&format!("exec 2>&1; (exit {status}); {command}")));
        status = ran.code;
        let (actual, shown) = (Data::text(ran.stdout.trim_end()), Data::text(shown));
        let actual = NormalizeToExpected::new().redact_with(&Redactions::new()).normalize(actual, &shown);
        replayed += format!("$ {command}\n{actual}").trim_end();
        replayed.push('\n');
    }
    replayed
}

/// The text with one hunk applied.
fn patched(text: &str, hunk: &str) -> String {
    let without = |mark: char| -> String {
        let lines = hunk.lines().filter(|line| !line.starts_with(mark));
        lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect()
    };
    assert_eq!(text.matches(&without('+')).count(), 1, "this must apply in one place:\n{hunk}");
    text.replace(&without('+'), &without('-'))
}

/// Stands in for each `npm install NAME@VERSION` of a page, with the corpus's copy. `None` if one cannot be had.
fn install_packages(page: &str, folder: &Folder) -> Option<()> {
    for rest in page.split("npm install ").skip(1) {
        let package = rest.split(['`', ' ', '\n']).next().unwrap();
        let Some((name, _)) = package.split_once('@') else { continue };
        let mut copy = folder.shell(&format!("mkdir -p node_modules && cp -R \"$PACKAGE\" node_modules/{name}"));
        Ran::of(copy.env("PACKAGE", npm_package(package)?)).exits(0);
    }
    Some(())
}

/// Does in `folder` what the page says, with commands from `shell`, and gives the number of its transcripts.
fn follow(path: &Path, folder: &Folder, shell: impl Fn(&str) -> Command) -> usize {
    let page = std::fs::read_to_string(path).unwrap();
    if page.contains("\n$ node ") && tool("node").is_none() || install_packages(&page, folder).is_none() {
        return 0;
    }
    // A reader names the repository where the SDK is; here it is the checkout.
    let sdk = format!("path = '{}'", root().join("guest-sdk").display());
    let mut transcripts = 0;
    let mut pieces: Vec<_> = page.split(FENCE).map(str::to_owned).collect();
    for ((info, content), piece) in blocks(&page).zip(pieces.iter_mut().skip(1).step_by(2)) {
        match info.split_once(' ').and_then(|(_, mark)| mark.split_once('=')) {
            Some(("file", name)) => _ = folder.write(name, content.replace(r#"git = "URL""#, &sdk)),
            Some(("append", name)) => _ = folder.write(name, folder.read(name) + "\n" + &content),
            Some(("patch", name)) => _ = folder.write(name, patched(&folder.read(name), &content)),
            _ if info == "console" => {
                transcripts += 1;
                *piece = format!("{info}\n{}", replay(&shell, &content).trim_end());
            }
            _ => {}
        }
    }
    let true_page = pieces.join(FENCE);
    if true_page != page && std::env::var_os("BLESS").is_some_and(|value| value == "1") {
        std::fs::write(path, true_page).unwrap();
    } else {
        snapbox::assert_data_eq!(true_page, Data::text(page).raw());
    }
    transcripts
}

#[test]
fn every_transcript_shows_what_happens() {
    let (mut transcripts, mut untrue) = (0, Vec::new());
    for (path, _) in pages().into_iter().filter(|(path, _)| !start::has(path)) {
        let folder = Folder::new();
        Ran::of(&mut folder.shell(
            r#"cp -R "$ROOT"/specs . && mkdir node_modules && ln -s "$ROOT"/guest-sdk/js node_modules/wasm-proviso"#,
        ))
        .exits(0);
        match std::panic::catch_unwind(|| follow(&path, &folder, |line| folder.shell(line))) {
            Ok(count) => transcripts += count,
            Err(_) => untrue.push(path),
        }
    }
    assert!(untrue.is_empty(), "these pages do not show what happens: {untrue:#?}");
    assert!(transcripts >= 10, "only {transcripts} transcripts were found");
}

/// A block that stands alone has no guest and no other spec beside it, and all else about it must be right.
#[test]
fn every_spec_is_sound() {
    for (path, page) in pages() {
        for (_, spec) in blocks(&page).filter(|(info, _)| *info == "toml") {
            let folder = Folder::new();
            let ran = folder.write("s.toml", &spec).run("check s.toml --guest missing.wasm").exits(2);
            let errors = ran.stderr.lines().filter_map(|line| line.strip_prefix("error: "));
            let errors = errors.filter(|it| !(it.starts_with("cannot read the spec") && it.ends_with("(os error 2)")));
            assert_eq!(errors.count(), 1, "{}:\n{}", path.display(), ran.stderr);
        }
    }
}

#[test]
fn every_other_command_has_only_flags_that_exist() {
    for (path, page) in pages() {
        let scripts: String = blocks(&page).filter(|(info, _)| ["sh", "yaml"].contains(info)).map(|it| it.1).collect();
        for command in
            scripts.lines().filter_map(|line| line.trim().trim_start_matches("- run: ").strip_prefix("proviso "))
        {
            let command = command.split(' ').take_while(|word| !["#", ">", "|", "--"].contains(word));
            let ran = Folder::new().run(&format!("{} --help", command.collect::<Vec<_>>().join(" ")));
            assert_eq!(ran.code, 0, "{}: {}", path.display(), ran.stderr);
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        heading.trim().to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let prose: String = page.split(FENCE).step_by(2).collect();
        // Code, such as a call of a table's entry, can look like a link.
        let prose = prose.replace("[i](", "");
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == fragment)
            };
            if !(target.exists() && (fragment.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_workflow_lints_against_the_action() {
    let Some(mut actionlint) = tool("actionlint") else { return };
    let folder = Folder::new();
    Ran::of(&mut folder.shell(r#"git init -q && cp -R "$ROOT"/action.yml "$ROOT"/.github ."#)).exits(0);
    let workflows = pages().into_iter().flat_map(|(_, page)| {
        blocks(&page).filter(|(info, _)| *info == "yaml").map(|(_, workflow)| workflow).collect::<Vec<_>>()
    });
    for (number, workflow) in workflows.chain([action::as_workflow()]).enumerate() {
        folder.write(&format!(".github/workflows/{number}.yml"), workflow.replace("OWNER/proviso@COMMIT", "./"));
    }
    Ran::of(actionlint.current_dir(folder.path(""))).exits(0);
}

#[test]
fn there_is_a_manual_page_for_every_command() {
    let folder = Folder::new();
    folder.run("man -o man1").exits(0);
    assert_eq!(folder.run("man").exits(0).stdout, folder.read("man1/proviso.1"));
    let (help, listed) =
        (folder.run("--help").stdout, std::fs::read_to_string(root().join("docs/commands.md")).unwrap());
    let commands = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names =
        commands.lines().filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        assert!(folder.read(&format!("man1/proviso-{name}.1")).contains(".SH SYNOPSIS"));
        assert!(listed.contains(&format!("`{name}")), "docs/commands.md lacks `{name}`");
    }
}
