//! Published modules under the specs in this folder.

mod init;

use std::path::PathBuf;

use proviso_tests::corpus::{module, names};
use proviso_tests::{Folder, Ran, proviso, root};

/// A spec of this folder, with its module.
struct Subject {
    spec: PathBuf,
    guest: PathBuf,
}

impl Subject {
    fn new(name: &str) -> Option<Subject> {
        let spec = |stem: &str| root().join(format!("tests/corpus/{stem}.toml"));
        let spec = if spec(name).exists() { spec(name) } else { spec(name.split('_').next().unwrap()) };
        Some(Subject { spec, guest: module(name)? })
    }

    #[track_caller]
    fn passes(&self) {
        assert_eq!(Ran::of(proviso().arg("test").arg(&self.spec).arg("--guest").arg(&self.guest)).exits(0).stderr, "");
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.spec).unwrap()
    }

    /// `proviso test`, as if this were the spec's text.
    fn test_as(&self, text: &str, flags: &str) -> Ran {
        let (folder, name) = (Folder::new(), self.spec.file_name().unwrap().to_str().unwrap());
        Ran::of(folder.write(name, text).command(&format!("test {name} {flags} --guest")).arg(&self.guest))
    }

    /// With one more scenario, of these steps, the gate fails on this property alone.
    #[track_caller]
    fn catches(&self, steps: &str, property: &str, blame: &str) {
        let spec = format!("{}\n[[scenario]]\nname = 'misuse'\nsteps = '''\n{steps}\n'''\n", self.text());
        let report = self.test_as(&spec, "--scenario misuse --format json").exits(1).json();
        let failed = report["properties"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
        let failed: Vec<_> = failed.map(|it| (&it["id"], &it["first_failure"]["details"]["blame"])).collect();
        assert_eq!(failed, [(&property.into(), &blame.into())]);
    }

    /// With the other as the further guest `dec`, this scenario passes, and fails once its `==` is turned round.
    #[track_caller]
    fn round_trips(&self, decoder: &Subject, scenario: &str) {
        let folder = Folder::new();
        let pinned: Vec<_> =
            decoder.text().lines().filter(|line| !line.starts_with("guest =")).map(str::to_owned).collect();
        folder.write("dec.toml", format!("guest = {:?}\n{}", decoder.guest, pinned.join("\n")));
        for (scenario, code) in [(scenario.to_owned(), 0), (scenario.replace(") ==", ") !="), 1)] {
            let added = format!("[[scenario]]\nname = 'both'\ncases = 20\n{scenario}");
            folder.write("enc.toml", format!("guests.dec = 'dec.toml'\n{}\n{added}", self.text()));
            Ran::of(folder.command("test enc.toml --scenario both --guest").arg(&self.guest)).exits(code);
        }
    }

    /// What the steps print with no contract in the way.
    #[track_caller]
    fn unchecked(&self, steps: &[&str]) -> String {
        let mut run = proviso();
        run.arg("run").arg(&self.guest).args(steps.iter().flat_map(|step| ["--invoke", step]));
        Ran::of(&mut run).exits(0).stdout
    }
}

#[test]
fn xxhash() {
    let Some(xxhash) = Subject::new("xxhash") else { return };
    xxhash.passes();

    assert_eq!(xxhash.unchecked(&["xxh32(0xffffffff, 1, 0) != 0"]), "true\n");
    xxhash.catches("xxh32(at(0xffffffff, 1), 0)", "xxhash/xxh32: type.input", "caller");

    let reuse = ["init64(1024, 0)", "update64(1024, 0, 3)", "init64(1024, 0)", "digest64(1024) == xxh64(0, 0, 0)"];
    assert_eq!(xxhash.unchecked(&reuse), "false\n");
    xxhash.catches("init64(update64(init64(fresh(), 0).s, b'abc').s, 0)", "xxhash/init64: args.s.is unused", "caller");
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
    zstd.catches("ZSTD_decompress(at(malloc(8), 47), frame)", "zstddec/ZSTD_decompress: requires.target", "caller");
    zstd.catches("malloc(ZSTD_findDecompressedSize(b'not a frame'))", "zstddec/malloc: args.size", "caller");
}

#[test]
fn llhttp() {
    let Some(llhttp) = Subject::new("llhttp_simd") else { return };
    llhttp.passes();
    let twice = "let parser = llhttp_alloc(RESPONSE)\nllhttp_free(parser)\nllhttp_free(parser)";
    llhttp.catches(twice, "llhttp/llhttp_free: type.parser", "caller");
}

#[test]
fn brotli() {
    let Some(brotli) = Subject::new("brotli") else { return };
    brotli.passes();
    let call = "compress(text, {'quality': 1.5})";
    brotli.catches(call, "brotli/compress: raises", "guest");
    let goes_on = format!("expect violation 'compress: raises' {call}\ncompress(text)");
    brotli.catches(&goes_on, "brotli/compress: fn.no stack is leaked", "guest");
}

#[test]
fn specs_of_three_toolchains() {
    for subject in ["lz4", "markdown", "rabin", "tiktoken"].into_iter().filter_map(Subject::new) {
        subject.passes();
    }
}

#[test]
fn prism() {
    let Some(prism) = Subject::new("prism") else { return };
    prism.passes();
    let nested = "pm_parse_success_p(repeat(b'[', 1000) + b'1' + repeat(b']', 1000))";
    prism.catches(nested, "prism/pm_parse_success_p: raises", "guest");
}

#[test]
fn nsgif() {
    let Some(nsgif) = Subject::new("nsgif") else { return };
    nsgif.passes();
}

#[test]
fn gofmt() {
    let Some(gofmt) = Subject::new("gofmt") else { return };
    gofmt.passes();
}

#[test]
fn hysnappy() {
    let Some(compress) = Subject::new("hysnappy_compress") else { return };
    compress.passes();
    let Some(uncompress) = Subject::new("hysnappy_uncompress") else { return };
    uncompress.passes();
    let scenario = "given.input = 'bytes'\nwhere = 'size(input) < 128'
        steps = 'expect dec.unsnappy(snappy(input), size(input)) == input'";
    compress.round_trips(&uncompress, scenario);
    let property = "hysnappy_uncompress/unsnappy: requires.is the input's own length";
    uncompress.catches("unsnappy(unhex('0a00611501'), 4)", property, "caller");
}

#[test]
fn lzo() {
    let Some(lzo) = Subject::new("lzo") else { return };
    lzo.passes();
}

#[test]
fn qoi() {
    let Some(encoder) = Subject::new("qoi_enc") else { return };
    encoder.passes();
    encoder.catches("encode(b'four', 2, 2)", "qoi_enc/encode: requires", "caller");
    let Some(decoder) = Subject::new("qoi_dec") else { return };
    decoder.passes();
    let scenario = r#"given = { w = "u8", h = "u8", data = "bytes[4 * w * h]" }
        where = "w > 0 && h > 0"
        steps = "expect dec.decode(encode(data, w, h)) == {'data': data, 'width': w, 'height': h}""#;
    encoder.round_trips(&decoder, scenario);
}

#[test]
fn boolector() {
    let Some(boolector) = Subject::new("boolector") else { return };
    boolector.passes();
}

#[test]
fn arcjet() {
    let Some(arcjet) = Subject::new("arcjet_component") else { return };
    arcjet.passes();

    let spec = arcjet.text();
    let claim = spec.lines().find(|line| line.starts_with("\"offsets count bytes\"")).unwrap();
    let in_characters = r#""offsets count characters" = """ret.denied.all(f, has(f.identified_type.email) ==>
        content.matches('^.{' + string(f.start) + '}[^@ ]+@[^@ ]+.{' + string(max(0, size(content) - f.end)) + '}$')
        && f.end <= size(content))""""#;
    let wrong = spec.replace(claim, in_characters);
    arcjet.test_as(&wrong, "--partial").exits(1).prints("arcjet/detect-sensitive-info: fn.offsets count characters");
    // Where each character is one byte, the same claim holds.
    arcjet.test_as(&wrong.replace("éé😀", "eeeeeeee"), "--partial").exits(0);
}

#[test]
fn every_module_has_a_catalog_and_a_starter_spec_that_checks() {
    let folder = Folder::new();
    for (name, guest) in names().filter_map(|name| Some((name, module(name)?))) {
        let Ran { stdout, stderr, .. } = Ran::of(proviso().arg("catalog").arg(&guest)).exits(0);
        assert_eq!([stdout, stderr], ["", ""]);
        let starter = Ran::of(proviso().arg("init").arg(&guest)).exits(0).stdout;
        let Ran { stdout, stderr, .. } = folder.write("starter.toml", starter).run("check starter.toml").exits(0);
        assert!(stdout.starts_with("ok: ") && stderr.is_empty(), "{name}: {stdout}{stderr}");
    }
}
