//! The ways of checking, against each other. Compiled code that is wrongly content would pass the gate unseen.

mod clause_generator;
mod clauses;
mod contract_generator;
mod contracts;

use proviso_tests::Folder;
use serde_json::Value;
use wasmparser::{Parser, Payload};

const SPEC_NAME: &str = "generated";
const COUNT_EXPORT: &str = "proviso:count";

/// The module that checks itself, or why some of it cannot be woven.
fn weave(guest: &[u8], spec: &str) -> Result<Vec<u8>, String> {
    let folder = Folder::new();
    folder.write("guest.wasm", guest).write(&format!("{SPEC_NAME}.toml"), spec);
    let ran = folder.run(&format!("weave guest.wasm --spec {SPEC_NAME}.toml -o woven.wasm"));
    if ran.code != 0 {
        return Err(ran.exits(2).complains("cannot be woven").stderr);
    }
    Ok(std::fs::read(folder.path("woven.wasm")).unwrap())
}

/// The ids that a woven module counts, in order.
fn counted_ids(woven: &[u8]) -> Vec<String> {
    let section = Parser::new(0).parse_all(woven).find_map(|payload| match payload.unwrap() {
        Payload::CustomSection(section) if section.name() == "proviso.woven" => Some(section.data()),
        _ => None,
    });
    let section: Value = serde_json::from_slice(section.expect("it is woven")).unwrap();
    section["properties"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

/// SplitMix64, so that a seed means the same case for good.
pub(crate) struct Random(pub u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}
