//! A guest whose dependencies bring two copies of the SDK.

use proviso_tests::{Folder, Ran, root};

use crate::sdk::toolchain::{BARE, cargo, rust_tool};

const SOURCE: &str = r#"
#[unsafe(no_mangle)]
pub extern "C" fn weigh(grams: u32) {
    first::assert_always!(grams > 0, "has weight");
    second::assert_always!(grams < 500, "is light");
}"#;

/// A lock file tells two packages of one name and version apart only if one is from a repository.
fn copy_sdk(folder: &Folder) {
    let manifest = std::fs::read_to_string(root().join("Cargo.toml")).unwrap();
    folder.write("copy/Cargo.toml", manifest.replace(r#", "host", "tests"]"#, "]"));
    let commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm copy";
    Ran::of(&mut folder.shell(&format!(r#"cd copy && cp -R "$ROOT"/guest-sdk . && {commit}"#))).exits(0);
}

#[test]
fn two_copies_of_the_sdk_link_into_a_module_and_into_a_component() {
    let (Some(_), Some(_)) = (cargo("build", "bare", BARE), proviso_tests::tool("git")) else { return };
    let folder = Folder::new();
    copy_sdk(&folder);
    let sdk = r#"package = "wasm-proviso-guest", default-features = false, features = ["enabled"]"#;
    let manifest = format!(
        "workspace = {{}}\npackage = {{ name = 'scales', edition = '2024' }}\nlib.crate-type = ['cdylib']\n\
         dependencies.first = {{ {sdk}, path = '{}' }}\ndependencies.second = {{ {sdk}, git = 'file://{}' }}",
        root().join("guest-sdk").display(),
        folder.path("copy").display()
    );
    folder.write("scales/Cargo.toml", manifest).write("scales/src/lib.rs", SOURCE);
    folder.write("scales/Cargo.lock", std::fs::read(crate::sdk::toolchain::guests().join("Cargo.lock")).unwrap());
    let guest = crate::sdk::toolchain::output_folder().join(BARE).join("debug/scales.wasm");
    let build = |flags: &[&str]| {
        let mut cargo = rust_tool("cargo");
        Ran::of(cargo.current_dir(folder.path("scales")).args(["rustc", "--target", BARE, "--"]).args(flags)).exits(0);
        let bytes = std::fs::read(&guest).unwrap();
        assert_eq!(folder.write("scales.wasm", &bytes).run("catalog scales.wasm").ids(), ["has weight", "is light"]);
        bytes
    };
    build(&[]);
    folder
        .run("run scales.wasm --invoke 'weigh(0); weigh(900)'")
        .exits(1)
        .complains("has weight")
        .complains("is light");
    assert!(wasmparser::Parser::is_component(&build(&["-Clinker=wasm-component-ld"])));
}
