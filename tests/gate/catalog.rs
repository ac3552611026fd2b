//! Catalogs of guests, and `--check`.

use crate::gate::support::{Folder, Ran, guest, section};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proviso::catalog::{self, Assertion, AssertionKind, Guidance, SourceLocation};
use serde_json::{Value, json};

const A: &str = "1|Always||a|a.rs|6|5|app|";
const B: &str = "1|Sometimes||b|a.rs|10|5|app|";
const HIT: &str = r#"(import "proviso:guest/host@1.0.0" "hit" (func (param i32 i32 i32 i32 i32)))"#;

#[test]
fn a_line_has_the_documented_shape() {
    let printed = Folder::new().write("g.wat", guest(&[A])).run("catalog g.wat").exits(0);
    let location = json!({"file": "a.rs", "function": "", "class": "app", "begin_line": 6, "begin_column": 5});
    let expected = json!({"antithesis_assert": {
        "hit": false, "condition": false, "must_hit": true, "id": "a", "message": "a",
        "display_type": "Always", "assert_type": "always", "location": location, "guest": "g.wat",
    }});
    assert_eq!(serde_json::from_str::<Value>(&printed.stdout).unwrap(), expected);
}

#[test]
fn a_tree_with_nested_modules_is_one_ordered_catalog() {
    let nested =
        format!("(component (component (core module {} {})))", section(&[B]), section(&["1|Always||a|z.rs|1|1||"]));
    let folder = Folder::new();
    folder.write("tree/deep/nested.wasm", wat::parse_str(nested).unwrap()).write("tree/notes.txt", "no guest");
    folder.write("tree/with space.wat", format!("\u{feff}{}\r\n", guest(&["1|Reachable||c|a.rs|9|1||", A])));
    // Each guest has a line for the message that they share.
    assert_eq!(folder.run("catalog tree").exits(0).ids(), ["a", "c", "b", "a"]);
}

#[test]
fn every_unusable_guest_is_named_at_once() {
    let folder = Folder::new();
    folder.write("tree/cut.wat", guest(&[A, "1|Always||m"])).write("tree/future.wat", guest(&["2|x"]));
    folder.write("tree/text.wasm", "hello").write("tree/short.wasm", b"\0asm\x01\0\0\0\x01\x7f");
    folder.write("tree/stripped.wat", format!("(module {HIT})"));
    let ran = (folder.run("catalog tree").exits(2))
        .complains("cut.wat: section `proviso.catalog` at offset 0x34: the record is cut short in its file field")
        .complains("unknown version `2`")
        .complains("text.wasm: expected `(`")
        .complains("short.wasm: malformed WebAssembly")
        .complains("stripped.wat: the guest was built with a `proviso.catalog` section, which has been stripped");
    assert_eq!(ran.stdout, "");
}

#[test]
fn a_binary_cut_inside_any_section_is_refused() {
    let module = format!("(core module {HIT} (memory 1) (func nop) (data \"abc\") {})", section(&[A]));
    let sections = [module.clone(), format!("(component {module})"), section(&[B])];
    let component = |count: usize| wat::parse_str(format!("(component {})", sections[..count].concat())).unwrap();
    let (wasm, boundaries) = (component(3), [0, 1, 2].map(|count| component(count).len()));
    assert_eq!(catalog::extract(&wasm).unwrap().len(), 2);
    for length in 0..wasm.len() {
        assert_eq!(catalog::extract(&wasm[..length]).is_ok(), boundaries.contains(&length), "{length}");
    }
}

#[test]
fn a_path_with_no_guest_is_unusable() {
    let folder = Folder::new();
    folder.write("empty/notes.txt", "").run("catalog empty").exits(2).complains("no .wasm or .wat file");
    folder.run("catalog missing.wasm").exits(2).complains("missing.wasm");
    folder.run("catalog").exits(2);
}

#[test]
fn a_guest_that_declares_at_run_time_is_not_stripped() {
    let declare = r#"(import "proviso:guest/host@1.0.0" "declare" (func (param i32 i32)))"#;
    assert_eq!(catalog::extract(format!("(module {HIT} {declare})").as_bytes()).unwrap(), []);
}

#[test]
fn a_component_can_be_stripped_too() {
    let component = r#"(component
        (import "proviso:guest/host@1.0.0" (instance $host (export "hit" (func))))
        (core func (canon lower (func $host "hit"))))"#;
    assert!(catalog::extract(component.as_bytes()).unwrap_err().to_string().contains("stripped"));
}

#[test]
fn two_kinds_name_both_places() {
    let folder = Folder::new();
    folder.write("1.wat", guest(&[A])).write("2.wat", guest(&["1|Sometimes||a|b.rs|2|3||"]));
    folder.run("catalog 1.wat 2.wat").exits(2).complains("Always at a.rs:6:5 and Sometimes at b.rs:2:3");
}

#[test]
fn check_fails_on_a_lost_or_changed_property_only() {
    let folder = Folder::new();
    folder.write("g.wat", guest(&[A, B])).run("catalog g.wat -o base.jsonl").exits(0);
    let check = |records: &[&str]| folder.write("g.wat", guest(records)).run("catalog g.wat --check base.jsonl");
    check(&["1|Always||a|moved.rs|1|1||", B, "1|Always||new|a.rs|1|1||"]).exits(0);
    check(&[A]).exits(1).complains("`b` is in the baseline, and now gone\n --> a.rs:10:5");
    check(&[A, "1|Always||b|a.rs|10|5||"]).exits(1).complains("`b` is Sometimes in the baseline, and now Always");
}

#[test]
fn a_failed_check_does_not_replace_its_own_baseline() {
    let folder = Folder::new();
    let baseline = folder.write("g.wat", guest(&[A, B])).run("catalog g.wat").stdout;
    folder.write("base.jsonl", &baseline).write("g.wat", guest(&[A]));
    folder.run("catalog g.wat --check base.jsonl -o ./base.jsonl").exits(1);
    assert_eq!(folder.read("base.jsonl"), baseline);
}

#[test]
fn a_baseline_that_could_hide_a_loss_is_unusable() {
    let folder = Folder::new();
    let whole = folder.write("g.wat", guest(&[A])).run("catalog g.wat").stdout;
    let check = |baseline: &str| folder.write("base", baseline).run("catalog g.wat --check base").exits(2);
    check("\n").complains("the baseline is empty");
    check(&format!("{whole}<<<<<<< HEAD\n")).complains("base:2: the line is not JSON");
}

#[test]
fn a_failed_run_leaves_the_old_catalog_whole() {
    let folder = Folder::new();
    folder.write("out.jsonl", "old").write("g.wat", guest(&["2"])).run("catalog g.wat -o out.jsonl").exits(2);
    assert_eq!(folder.read("out.jsonl"), "old");
    folder.write("g.wat", guest(&[A])).run("catalog g.wat -o out.jsonl/below").exits(2).complains("cannot write");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_not_success() {
    let folder = Folder::new();
    folder.write("g.wat", guest(&[A])).run("catalog g.wat -o /dev/full").exits(2).complains("No space left");
    let full = std::fs::File::create("/dev/full").unwrap();
    Ran::of(folder.command("catalog g.wat").stdout(full)).exits(2).complains("standard output");
}

#[test]
#[cfg(unix)]
fn output_goes_through_a_link_and_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    folder.write("g.wat", guest(&[A])).write("real", "old");
    std::fs::set_permissions(folder.path("real"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real", folder.path("link")).unwrap();
    folder.run("catalog g.wat -o link").exits(0);
    assert_eq!(folder.read("real"), folder.run("catalog g.wat").stdout);
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_folder_means_its_catalog_or_its_only_subfolders() {
    let folder = Folder::new();
    let line =
        r#"{"message": "bare", "assert_type": "reachability", "location_info": {"file": "a.py", "begin_line": -1}}"#;
    folder.write("apps/one/assertion_catalog.json", format!("{line}\nnot json\n")).write("apps/other/notes", "");
    let loaded = catalog::load(folder.path("apps")).unwrap();
    let place = SourceLocation { file: "a.py".to_owned(), ..Default::default() };
    assert_eq!(loaded.assertions, [Assertion::new("bare", AssertionKind::Reachable, place)]);
    assert!(loaded.skipped[0].to_string().contains("assertion_catalog.json:2: "));
    for spelling in ["6", "6.0", "\"6\""] {
        folder.write("spelt", line.replace("-1", spelling));
        assert_eq!(catalog::load(folder.path("spelt")).unwrap().assertions[0].location.begin_line, 6);
    }
    folder.write("apps/other/assertion_catalog.json", line);
    assert!(catalog::load(folder.path("apps")).unwrap_err().to_string().contains("2 subfolders"));
}

fn any_assertion() -> impl Strategy<Value = Assertion> {
    use AssertionKind::*;
    let kind = proptest::sample::select(vec![Always, AlwaysOrUnreachable, Sometimes, Reachable, Unreachable]);
    let guidance = proptest::option::of(any::<(bool, bool)>());
    ("(?s).{0,2}", "(?s).{0,8}", any::<(u32, u32)>(), kind, guidance).prop_map(|(id, text, at, kind, guidance)| {
        let (file, function, class) = (text.clone(), id.clone(), text.to_uppercase());
        let place = SourceLocation { file, function, class, begin_line: at.0, begin_column: at.1 };
        let mut assertion = Assertion::new(text, kind, place);
        assertion.id = id;
        assertion.guidance = guidance.map(|(numeric, maximize)| match numeric {
            true => Guidance::Numeric { maximize },
            false => Guidance::Boolean { maximize },
        });
        assertion
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn load_reads_back_what_write_wrote(assertions in proptest::collection::vec(any_assertion(), 0..8)) {
        let file = tempfile::NamedTempFile::new().unwrap();
        catalog::write(&assertions, &file).unwrap();
        let loaded = catalog::load(&file).unwrap();
        prop_assert_eq!((loaded.assertions, loaded.skipped), (assertions, vec![]));
    }

    #[test]
    fn a_damaged_section_never_loses_a_record_unnoticed(at in 0..A.len() + B.len() + 2, byte in any::<u8>()) {
        let mut wasm = wat::parse_str(guest(&[A, B])).unwrap();
        let index = wasm.len() - 1 - at;
        wasm[index] = byte;
        prop_assert!(catalog::extract(&wasm).map_or(true, |found| found.len() == 2));
    }
}
