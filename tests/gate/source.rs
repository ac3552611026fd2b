//! `catalog --source`.

use crate::gate::support::{Folder, guest};

const KEPT: &str = "1|Always||kept|src/lib.rs|1|1||";

fn package() -> Folder {
    let folder = Folder::new();
    let manifest = "\u{feff}[package]\r\nname = 'app'\r\n[target.'cfg(unix)'.dependencies]\r\nmy-sdk.package = 'wasm-proviso-guest'\r\n";
    folder.write("app/Cargo.toml", manifest);
    folder.write(
        "app/src/lib.rs",
        "\u{feff}pub(crate) use my_sdk::assert_always as must;\r\nmod a;\r\n#[cfg(test)] mod tests;",
    );
    folder.write("app/src/a.rs", "use crate::must;\nfn f() { must!(true, \"kept\"); }");
    folder.write("app/target/debug/generated.rs", "not Rust");
    folder
}

#[test]
fn the_source_alone_is_printed_through_renames_and_re_exports() {
    let folder = package();
    assert_eq!(folder.run("catalog --source app").exits(0).prints(r#""file":"src/a.rs""#).ids(), ["kept"]);
    assert_eq!(folder.run("catalog --source app/src").exits(0).ids(), ["kept"]);
}

#[test]
fn an_assertion_that_the_guest_lacks_fails_and_is_named() {
    let folder = package();
    folder.write("g.wat", guest(&[KEPT])).run("catalog g.wat --source app").exits(0);
    folder.write("app/src/b.rs", "#[cfg(not(test))]\nfn g() { my_sdk::assert_reachable!(\"lost\"); }");
    let ran = folder.run("catalog g.wat --source app").exits(1);
    ran.complains("`lost` is in the source, but not in the guest").complains("src/b.rs:2:10");
    folder.write("g.wat", guest(&[KEPT, "1|Unreachable||lost|b.rs|1|1||"]));
    folder
        .run("catalog g.wat --source app")
        .exits(1)
        .complains("Reachable in the source, but Unreachable in the guest");
}

#[test]
fn what_cannot_be_checked_is_warned_of() {
    let folder = package();
    let call = |message: &str| format!("fn t() {{ my_sdk::assert_reachable!({message}); }}");
    folder.write("app/src/tests.rs", call("\"unit\"")).write("app/tests/it.rs", call("\"integration\""));
    folder.write("app/src/b.rs", format!("{}\n#[test] {}", call("MESSAGE"), call("\"inline\"")));
    (folder.write("g.wat", guest(&[KEPT])).run("catalog g.wat --source app").exits(0))
        .complains("warning: src/b.rs:1:10: the message is not a literal")
        .complains("warning: `unit` is only in test code")
        .complains("warning: `integration` is only in test code")
        .complains("warning: `inline` is only in test code");
}

#[test]
fn a_guest_package_under_tests_is_real_source() {
    let folder = package();
    folder.write("app/tests/guest/Cargo.toml", "[package]\nname = 'guest'");
    folder.write("app/tests/guest/src/lib.rs", "fn g() { my_sdk::assert_reachable!(\"lost\"); }");
    folder.write("g.wat", guest(&[KEPT])).run("catalog g.wat --source app").exits(1).complains("`lost`");
}

#[test]
fn source_that_cannot_be_read_is_unusable() {
    let folder = package();
    folder.write("none/notes.txt", "").run("catalog --source none").exits(2).complains("no Rust source");
    folder.run("catalog --source missing").exits(2).complains("missing");
}

#[test]
fn a_file_that_does_not_parse_is_skipped_with_a_warning() {
    let ran = package().write("app/src/b.rs", "fn").run("catalog --source app").exits(0);
    assert_eq!(ran.complains("warning: app/src/b.rs:1:").ids(), ["kept"]);
}
