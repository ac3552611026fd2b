//! Specs, guests and logs as people save them give the clean file's result, or a message that names the cause.

use crate::faults::with_examples;
use proviso_tests::{Folder, Ran};
use serde_json::{Value, json};

type Saving = fn(&str) -> String;

const SAVINGS: [(&str, Saving); 6] = [
    ("CRLF", |text| text.replace('\n', "\r\n")),
    ("a byte order mark", |text| format!("\u{feff}{text}")),
    ("both", |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))),
    ("blank lines", |text| format!("\n{}", text.replace('\n', "\n \t\n\n"))),
    ("indents and trailing spaces", |text| text.replace('\n', " \t\n  ")),
    ("no last newline", |text| text.trim_end().to_owned()),
];

/// All of a JSON report but its places.
fn outcome(ran: Ran) -> Value {
    let property = |it: &Value| json!([it["id"], it["status"], it["counts"], it["first_failure"]["details"]["reason"]]);
    let mut properties: Vec<_> = ran.json()["properties"].as_array().unwrap().iter().map(property).collect();
    properties.sort_by_key(Value::to_string);
    json!([ran.code, properties])
}

fn buggy() -> Folder {
    let folder = with_examples(&["max.toml", "max_buggy.wat"]);
    folder.write("max.wat", folder.read("max_buggy.wat"));
    folder
}

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let folder = buggy();
    folder.run("catalog --spec max.toml -o baseline").exits(0);
    let clean = outcome(folder.run("test max.toml --format json --events log").exits(1));
    let files = ["max.toml", "max.wat", "log", "baseline"].map(|name| (name, folder.read(name)));
    for (how, save) in SAVINGS {
        files.iter().for_each(|(name, text)| _ = folder.write(name, save(text)));
        for command in ["test max.toml", "report log"] {
            let ran = folder.run(&format!("{command} --baseline baseline --format json"));
            assert_eq!(ran.json()["dropped"], json!([]));
            assert_eq!(outcome(ran), clean, "`{command}` with {how}");
        }
    }
}

#[test]
fn every_spelling_of_a_table_is_one_spec() {
    let steps = r#""expect max_int(4, 3) == 4\nexpect max_int(3, 4) == 4""#;
    let (signature, clause) = ("'(x: s32, y: s32) -> s32'", "'ret >= x && ret >= y'");
    let folder = buggy();
    let clean = outcome(folder.run("test max.toml --format json").exits(1));
    for spec in [
        format!(
            "functions.max_int.signature = {signature}\nfunctions.max_int.args.x = 'it >= 0'\n\
             functions . 'max_int' . \"args\" . y = '''it >= 0'''\nfunctions.max_int.fn = {clause}\n\
             functions.max_int.raises = [\n]\nfunctions.max_int.sometimes.'y wins' = \"\"\"ret == y \\\n && x != y\"\"\"\n\
             scenario = [{{ name = 's', steps = {steps} }}]"
        ),
        format!(
            "functions = {{ max_int = {{\n signature = {signature}, fn = {clause}, raises = [], # none\n\
             args = {{ y = 'it >= 0', x = 'it >= 0' }}, sometimes = {{ 'y wins' = 'ret == y && x != y' }},\n}} }}\n\
             [[ scenario ]]\nsteps = {steps}\nname = 's'"
        ),
        format!(
            "[functions.max_int.args]\nx = 'it >= 0'\ny = 'it >= 0'\n[[scenario]]\nname = 's'\nsteps = {steps}\n\
             [functions.\"max\\u005fint\"]\nsignature = {signature}\nfn = {clause}\nraises = {{}}\n\
             [functions.max_int.sometimes]\n\"y wins\" = 'ret == y && x != y'"
        ),
    ] {
        folder.write("max.toml", format!("guest = 'max.wat'\n{spec}"));
        assert_eq!(outcome(folder.run("test max.toml --format json").exits(1)), clean, "{spec}");
    }
}

#[test]
fn names_and_paths_may_have_spaces_and_be_in_any_script() {
    let folder = buggy();
    let spec = folder.read("max.toml").replace("max.wat", "гость 1.wat").replace("y wins", "y が勝つ");
    folder.write("my spécs/最大 值.toml", spec.replace("larger of two", "الأكبر"));
    folder.write("my spécs/гость 1.wat", folder.read("max.wat"));
    let ran = folder.run("test 'my spécs' --events 'lögs 1/a b.jsonl'").exits(1);
    let replay = ran.stderr.split("= replay: ").nth(1).unwrap().lines().next().unwrap();
    crate::faults::sh(&folder, replay).exits(1).complains("3 is not greater or equal to 4");
    folder.run("report 'lögs 1/a b.jsonl'").exits(1).prints("最大 值/max_int: sometimes.y が勝つ").prints("الأكبر");
}

#[test]
fn another_encoding_is_named_as_the_cause() {
    let folder = buggy();
    folder.run("test max.toml --events log").exits(1);
    for (name, command) in [("max.wat", "check max.toml"), ("max.toml", "check max.toml"), ("log", "report log")] {
        let text = format!("\u{feff}{}", folder.read(name));
        folder.write(name, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        let complaint = folder.run(command).exits(2).complains(name).stderr;
        assert!(complaint.to_uppercase().contains("UTF-8"), "{complaint}");
    }
}
