//! The packed tarballs install with no Rust, and the command in them works under each test runner.

use super::{DOUBLE, project};
use proviso_tests::{Ran, binary, target, tool};

const RUNNERS: &str = "jest@29.7.0 vitest@3.2.7";

#[test]
fn the_installed_command_catches_a_violation_under_each_runner() {
    let (Some(folder), Some(_)) = (project(DOUBLE, ""), tool("npm")) else { return };
    let runners = target().join("exec-runners");
    let install = format!(
        r#"quiet='--no-audit --no-fund --loglevel error --ignore-scripts --prefer-offline'
        [ "$(cat "$RUNNERS/installed")" = '{RUNNERS}' ] ||
          {{ npm install --prefix "$RUNNERS" $quiet {RUNNERS} && echo '{RUNNERS}' >"$RUNNERS/installed"; }} || exit
        strip -o stripped "$BINARY" &&
          "$ROOT"/.github/release/pack-npm tarballs "$(node -p 'process.platform + "-" + process.arch')=stripped" &&
          echo '{{}}' >package.json && npm install $quiet --offline ./tarballs/*.tgz"#
    );
    Ran::of(folder.shell(&install).env("RUNNERS", &runners).env("BINARY", binary())).exits(0);

    // A guest that imports the SDK's interface makes its name resolve.
    let guest = include_str!("guest.wat").replacen(
        "(import",
        r#"(import "proviso:guest/host@1.0.0" "random" (func (result i64))) (import"#,
        1,
    );
    folder.write("guest.wasm", wat::parse_str(guest).unwrap());
    // Two files make each runner use workers.
    let body = |input: &str| {
        format!(
            "host.random(); const compiled = new WebAssembly.Module(readFileSync('guest.wasm'));
            test('doubles', () => {{ new WebAssembly.Instance(compiled, {{ env: {{ ask() {{}}, base: 0 }} }}).exports.double({input}); }});"
        )
    };
    let read = "import { readFileSync } from 'node:fs'; import * as host from 'proviso:guest/host@1.0.0';";
    for (script, suffix, imports) in [
        ("node --test a.node.mjs b.node.mjs", "node.mjs", format!("{read} import {{ test }} from 'node:test';")),
        ("vitest run --globals", "spec.mjs", read.to_owned()),
        (
            "jest --maxWorkers 2 --no-cache --testRegex jest.js",
            "jest.js",
            "const { readFileSync } = require('node:fs'), host = require('proviso:guest/host@1.0.0');".to_owned(),
        ),
    ] {
        folder.write("package.json", format!(r#"{{"scripts": {{"test": "{script}"}}}}"#));
        folder.write(&format!("a.{suffix}"), format!("{imports}\n{}", body("1")));
        folder.write(&format!("b.{suffix}"), format!("{imports}\n{}", body("13")));
        let line = r#"PATH=${PATH#*:}:$RUNNERS/node_modules/.bin npx --no proviso exec --spec s.toml --format json -- npm test"#;
        let ran = Ran::of(folder.shell(line).env("RUNNERS", &runners)).exits(1).complains(&format!("b.{suffix}:3:"));
        let counts = &ran.property("s/double: fn")["counts"];
        assert!(counts["true"] == 1 && counts["false"] == 1, "{ran:#?}");
        // Neither the command nor a process has failed.
        assert_eq!(ran.stderr.lines().filter(|line| line.starts_with("error: ")).count(), 1, "{}", ran.stderr);
    }
}
