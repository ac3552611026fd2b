//! Builders for guests and logs, and the oracles in Python.

pub use proviso_tests::{Folder, Ran};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

/// A `proviso.catalog` section in the text format. Each record has `|` between its fields.
pub fn section(records: &[&str]) -> String {
    let bytes = records.iter().flat_map(|record| format!("{record}|").replace('|', "\0").into_bytes());
    format!(r#"(@custom "proviso.catalog" "{}")"#, bytes.map(|byte| format!("\\{byte:02x}")).collect::<String>())
}

pub fn guest(records: &[&str]) -> String {
    format!("(module {})", section(records))
}

pub fn declared(kind: &str, message: &str) -> Value {
    let location = json!({"file": "a.rs", "function": "f", "class": "", "begin_line": 6, "begin_column": 5});
    json!({"antithesis_assert": {"hit": false, "message": message, "display_type": kind, "location": location}})
}

pub fn hit(kind: &str, message: &str, condition: bool) -> Value {
    let mut line = declared(kind, message);
    line["antithesis_assert"]["hit"] = true.into();
    line["antithesis_assert"]["condition"] = condition.into();
    line
}

pub fn start(run: &str) -> Value {
    json!({"proviso_start": {"run": run, "waivers": {}}})
}

pub fn end(run: &str) -> Value {
    json!({"proviso_end": {"run": run, "counts": {}}})
}

pub fn log(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Text that is markup, an escape sequence or a command in one format or another.
pub const HOSTILE: &str = "</code></table><img src=x onerror=\"document.title='owned'\"> ]]> &amp; *b* `c` 100%0A, \
                           \u{1b}[2J\u{9b}\u{202e}\u{ffff}\n\n::error::forged\r##[error]forged";

/// A log with `HOSTILE` in every place that holds users' text.
pub fn hostile_log() -> String {
    let mut failure = hit("Always", HOSTILE, false);
    failure["antithesis_assert"]["location"] = json!({"file": HOSTILE, "function": HOSTILE, "begin_line": 1});
    failure["antithesis_assert"]["details"] = json!({
        "message": HOSTILE, "arguments": {HOSTILE: HOSTILE}, "blame": HOSTILE, "replay": HOSTILE, HOSTILE: 1,
    });
    log(&[
        json!({"proviso_start": {"run": HOSTILE, "waivers": {"waived": HOSTILE}}}),
        failure,
        declared("Always", "waived"),
        json!({"proviso_scenario": {"name": HOSTILE, "passed": false, "reason": HOSTILE, "replay": HOSTILE}}),
    ])
}

/// A log with a property of each status that `report` can give, and a scenario of each.
pub fn mixed_log() -> String {
    let place = |mut line: Value, function: &str| {
        line["antithesis_assert"]["location"] =
            json!({"file": "specs/max.toml", "function": function, "begin_line": 6, "begin_column": 7});
        line
    };
    let mut violation = place(hit("Always", "max/max_int: fn", false), "max/max_int");
    violation["antithesis_assert"]["details"] = json!({
        "message": "fn constraint for function max_int failed.",
        "arguments": {"x": 3, "y": 4},
        "result": 3,
        "reason": "3 is not greater or equal to 4",
        "blame": "guest",
        "replay": "proviso run max.wat --invoke 'max_int(3, 4)'",
    });
    let counts = json!({"max/max_int: fn": [11, 2], "max/max_int: args.x": [13, 0]});
    log(&[
        json!({"proviso_start": {"run": "r", "waivers": {"old bug": "fixed upstream"}}}),
        declared("Reachable", "retried"),
        hit("Sometimes", "cache is hit", false),
        hit("Always", "old bug", false),
        place(hit("Always", "max/max_int: args.x", true), "max/max_int"),
        violation,
        json!({"proviso_scenario": {"run": "r", "name": "equal", "passed": true, "reason": null}}),
        json!({"proviso_scenario": {"run": "r", "name": "larger", "passed": false, "reason": "a violation"}}),
        json!({"proviso_end": {"run": "r", "counts": counts}}),
    ])
}

pub fn oracle(name: &str) -> PathBuf {
    proviso_tests::root().join("tests/gate/oracles").join(name)
}

/// Runs a script of `oracles/` on `files`, and gives the JSON that it prints. `None` if the test is skipped.
pub fn ask_python(script: &str, files: &[PathBuf]) -> Option<Value> {
    static PACKAGES: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let packages = PACKAGES.get_or_init(install_packages).as_ref().inspect_err(|why| proviso_tests::skip(why)).ok()?;
    let mut python = Command::new("python3");
    proviso_tests::isolate(&mut python);
    Some(Ran::of(python.env("PYTHONPATH", packages).arg(oracle(script)).args(files)).exits(0).json())
}

fn install_packages() -> Result<PathBuf, String> {
    let requirements = oracle("requirements.txt");
    let digest = <sha2::Sha256 as sha2::Digest>::digest(std::fs::read(&requirements).unwrap());
    let packages = proviso_tests::target().join(format!("python-{}", hex::encode(&digest[..4])));
    if !packages.exists() {
        let draft = tempfile::tempdir_in(proviso_tests::target()).unwrap();
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(draft.path()).arg("-r").arg(requirements);
        let output = pip.output().map_err(|error| format!("no python3: {error}"))?;
        if !output.status.success() {
            return Err(format!("pip failed: {}", String::from_utf8_lossy(&output.stderr)));
        }
        // Another test process may have got there first.
        assert!(std::fs::rename(draft.path(), &packages).is_ok() || packages.exists());
    }
    Ok(packages)
}
