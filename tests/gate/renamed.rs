//! An optimiser merges the functions that a woven module traps in, since they are alike, and keeps one's name.

use crate::gate::support::Folder;
use wasm_encoder::{Module, NameMap, NameSection, RawSection};
use wasmparser::{Parser, Payload};

const GUEST: &str = r#"(module (func (export "open") (param $flags i32)) (func (export "close") (param $handle i32)))"#;
const SPEC: &str = "functions = { open.requires = 'flags < 8', close.requires = 'handle > 2' }";

fn with_every_function_named(module: &[u8], name: &str) -> Vec<u8> {
    let (mut renamed, mut functions) = (Module::new(), NameMap::new());
    for payload in Parser::new(0).parse_all(module).map(Result::unwrap) {
        match &payload {
            Payload::CustomSection(section) if section.name() == "name" => continue,
            Payload::FunctionSection(types) => (0..types.count()).for_each(|index| functions.append(index, name)),
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            renamed.section(&RawSection { id, data: &module[range] });
        }
    }
    let mut names = NameSection::new();
    names.functions(&functions);
    renamed.section(&names);
    renamed.finish()
}

#[test]
fn a_woven_trap_is_not_laid_to_the_clause_whose_name_was_kept() {
    let folder = Folder::new();
    folder.write("g.wat", GUEST).write("s.toml", SPEC).run("weave g.wat --spec s.toml -o woven.wasm").exits(0);
    let woven = std::fs::read(folder.path("woven.wasm")).unwrap();
    folder.write("merged.wasm", with_every_function_named(&woven, "s/open: requires"));
    let ran = folder.run("run merged.wasm --invoke 'close(1)'").exits(1).complains("`s/close: requires` is false");
    assert!(!ran.stderr.contains("s/open"), "{}", ran.stderr);
}
