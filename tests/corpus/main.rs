//! Published modules under the specs in this folder.

use std::path::PathBuf;
use std::process::Command;

use proviso_tests::corpus::{module, names};
use proviso_tests::{proviso, root};

/// A spec of this folder, with its module.
struct Subject {
    spec: PathBuf,
    guest: PathBuf,
}

impl Subject {
    fn new(name: &str) -> Option<Subject> {
        let stem = name.split('_').next().unwrap();
        Some(Subject { spec: root().join(format!("tests/corpus/{stem}.toml")), guest: module(name)? })
    }

    #[track_caller]
    fn passes(&self) {
        let [_, stderr] = exits(0, proviso().arg("test").arg(&self.spec).arg("--guest").arg(&self.guest));
        assert_eq!(stderr, "");
    }

    /// With one more scenario, of these steps, the gate fails on this property alone.
    #[track_caller]
    fn catches(&self, steps: &str, property: &str, blame: &str) {
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join(self.spec.file_name().unwrap());
        let spec = std::fs::read_to_string(&self.spec).unwrap();
        std::fs::write(&copy, format!("{spec}\n[[scenario]]\nname = 'misuse'\nsteps = '''\n{steps}\n'''\n")).unwrap();
        let mut test = proviso();
        test.arg("test").arg(copy).args(["--scenario", "misuse", "--format", "json", "--guest"]).arg(&self.guest);
        let report: serde_json::Value = serde_json::from_str(&exits(1, &mut test)[0]).unwrap();
        let failed = report["properties"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
        let failed: Vec<_> = failed.map(|it| (&it["id"], &it["first_failure"]["details"]["blame"])).collect();
        assert_eq!(failed, [(&property.into(), &blame.into())]);
    }

    /// What the steps print with no contract in the way.
    #[track_caller]
    fn unchecked(&self, steps: &[&str]) -> String {
        let mut run = proviso();
        run.arg("run").arg(&self.guest).args(steps.iter().flat_map(|step| ["--invoke", step]));
        let [stdout, _] = exits(0, &mut run);
        stdout
    }
}

/// Gives stdout and stderr.
#[track_caller]
fn exits(code: i32, command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "stdout: {stdout}\nstderr: {stderr}");
    [stdout, stderr]
}

#[test]
fn xxhash() {
    let Some(xxhash) = Subject::new("xxhash") else { return };
    xxhash.passes();

    assert_eq!(xxhash.unchecked(&["xxh32(0xffffffff, 1, 0) != 0"]), "true\n");
    xxhash.catches("xxh32(0xffffffff, 1, 0)", "xxhash/xxh32: requires", "caller");

    let reuse = ["init64(1024, 0)", "update64(1024, 0, 3)", "init64(1024, 0)", "digest64(1024) == xxh64(0, 0, 0)"];
    assert_eq!(xxhash.unchecked(&reuse), "false\n");
    xxhash.catches(&reuse[..3].join("\n"), "xxhash/init64: args.state.is zeroed", "caller");
}

#[test]
fn hashwasm() {
    let Some(sha256) = Subject::new("hashwasm_sha256") else { return };
    sha256.passes();

    let unstarted =
        ["mem.write(Hash_GetBuffer(), b'abc')", "Hash_Update(3)", "Hash_Final()", "mem.string(Hash_GetBuffer(), 3)"];
    assert_eq!(sha256.unchecked(&unstarted), "\"abc\"\n");
    sha256.catches(&unstarted[..3].join("\n"), "hashwasm/Hash_Update: requires", "caller");

    for (n, is_right) in [(16385, true), (20000, false)] {
        let (input, update) = (format!("let input = mem.bytes(Hash_GetBuffer(), {n})"), format!("Hash_Update({n})"));
        let steps =
            ["Hash_Init(256)", &input, &update, "Hash_Final()", "mem.bytes(Hash_GetBuffer(), 32) == sha256(input)"];
        assert_eq!(sha256.unchecked(&steps), format!("{is_right}\n"));
        sha256.catches(&steps[..3].join("\n"), "hashwasm/Hash_Update: args.n", "caller");
    }
}

#[test]
fn zstddec() {
    let Some(zstd) = Subject::new("zstddec") else { return };
    zstd.passes();
    zstd.catches("ZSTD_decompress(malloc(8), 47, frame)", "zstddec/ZSTD_decompress: requires.target", "caller");
    zstd.catches("malloc(ZSTD_findDecompressedSize(b'not a frame'))", "zstddec/malloc: args.size", "caller");
}

#[test]
fn llhttp() {
    let Some(llhttp) = Subject::new("llhttp_simd") else { return };
    llhttp.passes();
    let twice = "let parser = llhttp_alloc(RESPONSE)\nllhttp_free(parser)\nllhttp_free(parser)";
    llhttp.catches(twice, "llhttp/llhttp_free: args.parser", "caller");
}

#[test]
fn brotli() {
    let Some(brotli) = Subject::new("brotli") else { return };
    brotli.passes();
    let (options, call) = (r#"options_json = '{"quality":1.5}'"#, "compress(out, text, OPTIONS)");
    brotli.catches(&format!("{options}\n{call}"), "brotli/compress: raises", "callee");
    let goes_on = format!("{options}\nexpect violation 'compress: raises' {call}\ncompress(out, text, UNDEFINED)");
    brotli.catches(&goes_on, "brotli/invariant.no stack is leaked", "guest");
}

#[test]
fn prism() {
    let Some(prism) = Subject::new("prism") else { return };
    prism.passes();
    let nested = "pm_parse_success_p(repeat(b'[', 1000) + b'1' + repeat(b']', 1000), 0)";
    prism.catches(nested, "prism/pm_parse_success_p: raises", "callee");
}

#[test]
fn arcjet() {
    let Some(arcjet) = Subject::new("arcjet_component") else { return };
    arcjet.passes();

    let spec = std::fs::read_to_string(&arcjet.spec).unwrap();
    let claim = spec.lines().find(|line| line.starts_with("\"offsets count bytes\"")).unwrap();
    let in_characters = r#""offsets count characters" = """ret.denied.all(f, has(f.identified_type.email) ==>
        content.matches('^.{' + string(f.start) + '}[^@ ]+@[^@ ]+.{' + string(max(0, size(content) - f.end)) + '}$')
        && f.end <= size(content))""""#;
    let folder = tempfile::tempdir().unwrap();
    let test = |code, spec: &str| {
        let copy = folder.path().join("arcjet.toml");
        std::fs::write(&copy, spec).unwrap();
        let [stdout, _] =
            exits(code, proviso().arg("test").arg(copy).arg("--partial").arg("--guest").arg(&arcjet.guest));
        stdout
    };
    let wrong = spec.replace(claim, in_characters);
    assert!(test(1, &wrong).contains("arcjet/detect-sensitive-info: fn.offsets count characters"));
    // Where each character is one byte, the same claim holds.
    test(0, &wrong.replace("éé😀", "eeeeeeee"));
}

#[test]
fn every_module_has_a_catalog_and_a_starter_spec_that_checks() {
    let folder = tempfile::tempdir().unwrap();
    for (name, guest) in names().filter_map(|name| Some((name, module(name)?))) {
        assert_eq!(exits(0, proviso().arg("catalog").arg(&guest)), ["", ""]);
        let spec = folder.path().join(format!("{name}.toml"));
        std::fs::write(&spec, &exits(0, proviso().arg("init").arg(&guest))[0]).unwrap();
        let [stdout, stderr] = exits(0, proviso().arg("check").arg(spec));
        assert!(stdout.starts_with("ok: ") && stderr.is_empty(), "{name}: {stdout}{stderr}");
    }
}
