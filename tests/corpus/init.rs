//! The specs that `init` prints for published packages, unedited, against those packages' own JavaScript.

use proviso_tests::corpus::in_package;
use proviso_tests::{Folder, Ran, proviso, tool};
use serde_json::Value;

/// Each pair is one value, as a step and as JavaScript in which `m` is the package and `utf8` encodes a string.
#[track_caller]
fn agrees(name: &str, entry: &str, pairs: &[(&str, &str)]) {
    let (Some(guest), Some(mut node)) = (in_package(name), tool("node")) else { return };
    let folder = Folder::new();
    let spec = Ran::of(proviso().arg("init").arg(&guest)).exits(0).stdout;
    assert!(!spec.contains("is left out") && !spec.contains("no stub"), "{spec}");

    let expressions: Vec<_> = pairs.iter().map(|(_, javascript)| *javascript).collect();
    let script = format!(
        "const m = require(process.argv[1]), utf8 = text => new TextEncoder().encode(text)
         const message = call => {{ try {{ call() }} catch (error) {{ return error.message ?? error }} }}
         console.log(JSON.stringify([{}], (_, it) => ArrayBuffer.isView(it) ? [...it] : it))",
        expressions.join(", ")
    );
    let theirs = Ran::of(node.arg("-e").arg(script).arg(guest.with_file_name(entry))).exits(0).json();

    let mut steps = String::new();
    for ((step, _), expected) in pairs.iter().zip(theirs.as_array().unwrap()) {
        steps += &format!("expect json(to_json({step})) == json({})\n", Value::from(expected.to_string()));
    }
    let spec = format!("{spec}\n[[scenario]]\nname = 'same'\nsteps = '''\n{steps}'''\n");
    folder.write("s.toml", spec).run("test s.toml").exits(0);
}

#[test]
fn lz4() {
    let pairs = [
        ("compress(b'hello hello hello hello')", "m.compress(utf8('hello hello hello hello'))"),
        ("compress(b'')", "m.compress(utf8(''))"),
        ("decompress(compress(b'there and back')).ok", "utf8('there and back')"),
        ("decompress(b'a').err", "message(() => m.decompress(utf8('a')))"),
    ];
    agrees("lz4", "lz4_wasm_nodejs.js", &pairs);
}

#[test]
fn brotli() {
    let pairs = [
        ("compress(b'hello hello hello').ok", "m.compress(utf8('hello hello hello'))"),
        ("compress(b'hello hello hello', {'quality': 1}).ok", "m.compress(utf8('hello hello hello'), {quality: 1})"),
        ("decompress(compress(b'there and back').ok).ok", "utf8('there and back')"),
        ("compress(b'', 3).err", "message(() => m.compress(utf8(''), 3))"),
        ("CompressStream(5).compress(null, 99).ok.buf()", "new m.CompressStream(5).compress(undefined, 99).buf"),
        ("CompressStream().compress(b'abc', 99).ok.code()", "new m.CompressStream().compress(utf8('abc'), 99).code"),
    ];
    agrees("brotli", "brotli_wasm.js", &pairs);
}

#[test]
fn tiktoken() {
    let pairs = [
        ("get_encoding('gpt2').ok.encode('héllo wörld').ok", "m.get_encoding('gpt2').encode('héllo wörld')"),
        (
            "get_encoding('gpt2', {'<x>': 60000}).ok.encode('a<x>', ['<x>']).ok",
            "m.get_encoding('gpt2', {'<x>': 60000}).encode('a<x>', ['<x>'])",
        ),
        ("get_encoding('gpt2').ok.decode([31373, 995])", "m.get_encoding('gpt2').decode(Uint32Array.of(31373, 995))"),
        ("get_encoding('none').err.message", "message(() => m.get_encoding('none'))"),
        ("get_encoding_name_for_model('gpt-4').ok", "m.get_encoding_name_for_model('gpt-4')"),
    ];
    agrees("tiktoken", "tiktoken.cjs", &pairs);
}

#[test]
fn minified_names_are_recovered() {
    let Some(guest) = in_package("markdown") else { return };
    let ran = Ran::of(proviso().arg("init").arg(guest)).exits(0);
    ran.prints("[functions.parseUTF8]\nexport = \"j\"").prints("\"env.emscripten_resize_heap\".import = \"a.a\"");
}
